//! Histories that git would merge without a conflict, and wrongly: someone took a change back on one
//! side, and the other side has it through a commit that the two do not share.

use std::collections::BTreeSet;

use super::{Merger, Work};
use crate::error::{Code, Error, Result};
use crate::git::Oid;
use crate::names::Branch;
use crate::ownership::Verdict;
use crate::paths::RepoPath;
use crate::store::{Import, State, Teammate};
use crate::text;

/// What must be put right before the teammate's branch can be merged, if anything.
pub fn find(
    merger: &Merger,
    state: &State,
    mate: &Teammate,
    tip: Oid,
    work: &Work,
) -> Result<Option<Error>> {
    let Some(target) = mate.target.as_ref().filter(|_| tip != mate.base) else {
        return Ok(None);
    };
    let history = History {
        merger,
        state,
        mate,
        target,
        tip,
        work,
    };
    [
        History::unpulled,
        History::withdrawn,
        History::amended,
        History::picked,
    ]
    .into_iter()
    .find_map(|check| check(&history).transpose())
    .transpose()
}

struct History<'a> {
    merger: &'a Merger<'a>,
    state: &'a State,
    mate: &'a Teammate,
    target: &'a Branch,
    tip: Oid,
    work: &'a Work,
}

impl History<'_> {
    /// It has changed files again whose first version only the target's upstream has.
    fn unpulled(&self) -> Result<Option<Error>> {
        let (merger, repo, name) = (self.merger, self.merger.repo, &self.mate.name);
        let Some(upstream) = self.work.upstream else {
            return Ok(None);
        };
        let mut paths = Vec::new();
        for fork in repo.merge_bases(merger.with_pins(upstream, self.tip)?, self.tip)? {
            let later = repo.changed_paths(fork, self.tip)?;
            paths.extend(
                self.added(self.work.target, fork)?
                    .into_iter()
                    .filter(|path| later.contains(path)),
            );
        }
        if paths.is_empty() || self.added(upstream, self.tip)?.is_empty() {
            return Ok(None);
        }
        let (target, paths) = (self.target, text::list(paths));
        Ok(Some(
            stop(format!("{name} has worked on {paths} since a version that only the upstream of {target} has"))
                .hint(pull_hint(target)),
        ))
    }

    /// It started from, or synced, changes that their source has since dropped.
    fn withdrawn(&self) -> Result<Option<Error>> {
        let (merger, repo, mate) = (self.merger, self.merger.repo, self.mate);
        let unlanded = repo.commits_only_in(self.tip, &[self.work.context])?;
        for &Import { commit, onto } in mate
            .imports
            .iter()
            .rev()
            .filter(|import| unlanded.contains(&import.commit))
        {
            // An undone merge holds the teammate's own work too, which is not withdrawn.
            let own = onto.filter(|onto| unlanded.contains(onto));
            let known = own
                .map(|own| merger.join(self.work.context, own, &mate.lead))
                .transpose()?;
            let mut paths = self.added(
                known.map_or(self.work.context, |(joined, _)| joined),
                commit,
            )?;
            paths.retain(|path| self.work.paths.contains(path));
            if !paths.is_empty() {
                return self.refuse_withdrawn(&paths, commit, own).map(Some);
            }
        }
        Ok(None)
    }

    /// `own` is the branch as it was before it took `withdrawn` in.
    fn refuse_withdrawn(
        &self,
        paths: &[RepoPath],
        withdrawn: Oid,
        own: Option<Oid>,
    ) -> Result<Error> {
        let (repo, name, git, target) = (
            self.merger.repo,
            &self.mate.name,
            self.mate.git_hint(),
            self.target,
        );
        let landed = self.merger.with_pins(self.work.target, self.tip)?;
        let own = own.filter(|own| !repo.contains(landed, *own).unwrap_or(false));
        // The rebase must copy nobody else's commits, which would pass for its own from then on.
        let imports = self.mate.imports.iter().map(|import| import.commit);
        let others = imports.filter(|commit| repo.contains(self.tip, *commit).unwrap_or(false));
        let cut = repo
            .tie(&others.chain(own).chain([landed]).collect::<Vec<_>>())?
            .short();
        let onto = own.map_or_else(|| target.quoted(), Oid::short);
        let paths = text::list(paths);
        Ok(stop(format!(
            "{name} took in changes to {paths} that {target} lacks, and that are not its own"
        ))
        .hints(
            self.work
                .upstream_has(self.merger, self.mate, withdrawn)
                .then(|| pull_hint(target)),
        )
        .hint(format!(
            "To leave them out: {git} rebase --onto {onto} {cut} && teamtree sync {name}"
        ))
        .hint(format!(
            "To make them its own: {git} rebase --force-rebase {}",
            target.quoted()
        )))
    }

    /// It has taken something out of commits that teamtree had landed.
    fn amended(&self) -> Result<Option<Error>> {
        let (merger, repo, mate) = (self.merger, self.merger.repo, self.mate);
        let Some(landed) = self.state.last_landed(mate) else {
            return Ok(None);
        };
        let has_it = |commit: Oid| repo.contains(merger.with_pins(commit, landed)?, landed);
        // The commit is gone once the target has dropped it and git has collected it.
        if !has_it(self.work.target).unwrap_or(false) || has_it(self.tip)? {
            return Ok(None);
        }
        let paths = self.added(self.tip, landed)?;
        if !paths.iter().any(|path| self.may_write(path)) {
            return Ok(None);
        }
        // With other people's commits among the dropped ones, this would take those back as well.
        let is_own = |commit: &Oid| {
            repo.parents(*commit)
                .is_ok_and(|parents| parents.len() == 1)
                && mate.imports.iter().all(|import| import.commit != *commit)
        };
        let supersede = repo
            .commits_only_in(landed, &[self.tip])?
            .iter()
            .all(is_own)
            .then(|| {
                format!(
                    "To land the rewrite: {} merge --no-edit --strategy=ours {}",
                    mate.git_hint(),
                    landed.short()
                )
            });
        let message = format!(
            "{} has rewritten its changes to {} after they landed",
            mate.name,
            text::list(paths)
        );
        Ok(Some(stop(message).hints(supersede).hint(self.sync_hint())))
    }

    /// It has taken back a version of a file that the target has, as after a cherry-pick out of order.
    fn picked(&self) -> Result<Option<Error>> {
        let (repo, context) = (self.merger.repo, self.work.context);
        let moved = repo.changed_paths(self.work.baseline(self.merger, self.tip)?, context)?;
        if moved.is_empty() {
            return Ok(None);
        }
        let mut paths = BTreeSet::new();
        for commit in
            repo.commits_only_in(self.tip, &[self.merger.with_pins(context, self.tip)?])?
        {
            let [parent] = repo.parents(commit)?[..] else {
                continue;
            };
            for path in repo.changed_paths(parent, commit)? {
                if moved.binary_search(&path).is_ok()
                    && !self.work.paths.contains(&path)
                    && self.may_write(&path)
                {
                    let theirs = repo.file_entry(context, &path)?;
                    if repo.file_entry(commit, &path)? == theirs
                        && repo.file_entry(self.tip, &path)? != theirs
                    {
                        paths.insert(path);
                    }
                }
            }
        }
        let (name, target) = (&self.mate.name, self.target);
        Ok((!paths.is_empty()).then(|| {
            stop(format!(
                "{name} has taken back changes to {} that {target} has",
                text::list(paths)
            ))
            .hint(format!(
                "To land that too: {} rebase {}",
                self.mate.git_hint(),
                target.quoted()
            ))
            .hint(self.sync_hint())
        }))
    }

    fn added(&self, onto: Oid, commit: Oid) -> Result<Vec<RepoPath>> {
        self.merger.added(onto, commit, &self.mate.lead)
    }

    fn may_write(&self, path: &RepoPath) -> bool {
        !matches!(
            self.state
                .policy(&self.mate.target)
                .may_land(&self.mate.name, path),
            Verdict::Denied(_)
        )
    }

    fn sync_hint(&self) -> String {
        format!(
            "To keep what {} has: teamtree sync {}",
            self.target, self.mate.name
        )
    }
}

fn stop(message: String) -> Error {
    Error::new(Code::Conflict, message)
}

fn pull_hint(target: &Branch) -> String {
    format!("To bring {target} up to date, run this where it is checked out: git pull")
}
