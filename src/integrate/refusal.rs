//! What the merge gate holds against a teammate, with the commands that put its branch right.

use super::gate::{self, Violation, git_on};
use super::{Assessment, Survey};
use crate::error::{Error, Result};
use crate::git::{ChangeKind, Oid};
use crate::names::Branch;
use crate::paths::RepoPath;
use crate::text;

impl Survey<'_> {
    pub fn refusal(
        &self,
        assessment: &Assessment,
        violations: &[Violation],
    ) -> Result<Option<Error>> {
        let Some(tip) = assessment.status.tip else {
            return Ok(None);
        };
        let secrets = if assessment.has_commits_to_land() {
            self.check_secrets(assessment, tip)?
        } else {
            None
        };
        // Handing over a carried file would only help it on its way into history.
        let is_told = |violation: &Violation| {
            secrets.is_some() && self.is_secret(assessment, &violation.path)
        };
        let violations: Vec<Violation> = violations
            .iter()
            .filter(|violation| !is_told(violation))
            .cloned()
            .collect();
        let Some(mut refusal) = gate::refusal(assessment.mate(), &violations) else {
            return Ok(secrets);
        };
        if let Some(tangle) = &assessment.tangle {
            refusal.message = format!("{}\n{}", refusal.message, tangle.message);
        }
        refusal.hints.splice(
            ..0,
            self.history_hints(assessment)?.into_iter().map(Into::into),
        );
        Ok(Error::combine(secrets.into_iter().chain([
            refusal.hint(self.take_back(assessment, tip, &violations)?),
        ])))
    }

    /// The commands that make the violations as if they had never been.
    fn take_back(
        &self,
        assessment: &Assessment,
        tip: Oid,
        violations: &[Violation],
    ) -> Result<String> {
        let (mate, repo, work) = (assessment.mate(), self.merger.repo, &assessment.work);
        let paths = || violations.iter().map(|violation| &violation.path);
        let changes = assessment
            .status
            .changes()
            .iter()
            .filter(|change| paths().any(|path| *path == change.path));
        let (new, edited): (Vec<_>, Vec<_>) = changes.partition(|change| {
            matches!(change.kind, ChangeKind::Untracked | ChangeKind::Repository)
        });
        let [new, edited] = [new, edited].map(|changes| {
            changes
                .into_iter()
                .map(|change| &change.path)
                .collect::<Vec<_>>()
        });
        let committed: Vec<&RepoPath> = paths()
            .filter(|path| work.paths.contains(path) || !assessment.unlanded.contains(*path))
            .collect();
        // An edit that follows a rename on the target has no such path in the branch until it syncs.
        let baseline = work.baseline(&self.merger, tip)?;
        let needs_sync = committed
            .iter()
            .any(|path| repo.file_entry(tip, path).ok() == repo.file_entry(baseline, path).ok());
        let source = if needs_sync { work.context } else { baseline };
        let on = |paths: &[&RepoPath], command: &str| {
            let (git, words) = git_on(mate, paths.iter().copied());
            (!paths.is_empty()).then(|| format!("{git} {command} -- {words}"))
        };
        let commands = [
            on(&new, "clean --force -d"),
            on(&edited, "restore --source=HEAD --staged --worktree"),
            needs_sync.then(|| format!("teamtree sync {}", mate.name)),
            on(
                &committed,
                &format!("restore --source={} --staged --worktree", source.short()),
            ),
            on(&committed, "commit -m 'Take back changes outside my files'"),
        ];
        Ok(format!(
            "To drop those changes: {}",
            text::join(commands.into_iter().flatten(), " && ")
        ))
    }

    /// Where the branch holds other people's commits that the target lacks, those look like its own.
    pub(super) fn history_hints(&self, assessment: &Assessment) -> Result<Vec<String>> {
        if let Some(tangle) = &assessment.tangle {
            return Ok(tangle.hints.iter().map(ToString::to_string).collect());
        }
        let (mate, repo, target) = (assessment.mate(), self.merger.repo, assessment.work.target);
        let Some((branch, tip)) = mate.target.as_ref().zip(assessment.status.tip) else {
            return Ok(Vec::new());
        };
        let (name, onto, mut hints) = (&mate.name, Branch::quoted(branch), Vec::new());
        if let Some(upstream) = assessment.work.upstream
            && repo.share_beyond(upstream, tip, target)?
        {
            hints.push(format!(
                "{name} builds on commits that only the upstream of {branch} has. With {branch} checked out, run: git pull"
            ));
        }
        if !repo.contains(target, mate.base)? && repo.contains(tip, mate.base)? {
            let command = format!(
                "{} rebase --onto {onto} {}",
                mate.git_hint(),
                mate.base.short()
            );
            hints.push(format!(
                "The target lacks {name}'s base. To move just its commits over: {command}"
            ));
        }
        Ok(hints)
    }

    /// Refuses a branch on which any commit that the target lacks holds a carried file.
    fn check_secrets(&self, assessment: &Assessment, tip: Oid) -> Result<Option<Error>> {
        let (mate, repo, target) = (assessment.mate(), self.merger.repo, assessment.work.target);
        let (mut leaked, mut last_clean, mut has_merges) = (Vec::new(), None, false);
        for commit in repo.commits_only_in(tip, &[target])? {
            let parents = repo.parents(commit)?;
            let parent = parents.first().copied().unwrap_or(target);
            has_merges |= parents.len() > 1;
            for path in repo.changed_paths(parent, commit)? {
                if self.is_secret(assessment, &path)
                    && !leaked.contains(&path)
                    && repo.file_entry(commit, &path)?.is_some()
                {
                    leaked.push(path);
                    last_clean.get_or_insert(parent);
                }
            }
        }
        let Some(last_clean) = last_clean else {
            return Ok(None);
        };
        // Going back past a sync would make the target's changes the teammate's own.
        let start = repo
            .merge_bases(target, tip)?
            .first()
            .copied()
            .filter(|_| has_merges)
            .unwrap_or(last_clean);
        let ((git, words), name) = (git_on(mate, &leaked), &mate.name);
        let commands = [
            format!("{git} reset --soft {}", start.short()),
            format!("{git} rm --quiet --cached --ignore-unmatch -- {words}"),
            format!("{git} commit --allow-empty --no-verify -m 'Work of {name}'"),
        ];
        let message = format!(
            "{name} has committed {}, which was carried in and must stay out of history",
            text::list(&leaked)
        );
        Ok(Some(Error::ownership(message).hint(format!(
            "To make its commits again without it: {}",
            commands.join(" && ")
        ))))
    }
}
