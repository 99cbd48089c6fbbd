//! The merge gate checks a teammate's changes before any of them may land.
//!
//! The edit guard and the commit guard can be skipped. The gate cannot, since it looks at the
//! commits and files themselves. If `api` writes `web/f` from a shell and commits it with
//! `--no-verify`, the gate refuses api's work, and names `web` as the file's owner.

use std::collections::{BTreeMap, BTreeSet};

pub use super::Violation;
use crate::error::{Error, Result};
use crate::git::Oid;
use crate::integrate::{Assessment, Survey, Work};
use crate::names::Name;
use crate::ownership::{Denial, Mode, Verdict};
use crate::paths::RepoPath;
use crate::problem::{self, Merge, Rights};
use crate::store::Teammate;

/// Names each file and its owner, and says how the teammate can come by it.
pub fn refusal(mate: &Teammate, violations: &[Violation]) -> Option<Error> {
    refusal_of(&mate.name, violations)
}

/// Does the same as [`refusal`], for a caller that has only the name.
pub fn refusal_of(name: &Name, violations: &[Violation]) -> Option<Error> {
    refuse(name, violations, |_, _| true)
}

fn refuse(
    name: &Name,
    violations: &[Violation],
    can_hand_over: impl Fn(&Denial, &[&RepoPath]) -> bool,
) -> Option<Error> {
    let mut groups: BTreeMap<&Denial, Vec<&RepoPath>> = BTreeMap::new();
    for violation in violations {
        groups
            .entry(&violation.denial)
            .or_default()
            .push(&violation.path);
    }
    Error::combine(groups.into_iter().map(|(denial, paths)| {
        let can_hand_over = can_hand_over(denial, &paths);
        Rights::MayNotWrite {
            name,
            paths,
            denial,
            can_hand_over,
        }
        .into()
    }))
}

impl Survey<'_> {
    /// Tells why the teammate's changes may not land as they are, if they may not.
    pub fn refusal(
        &self,
        assessment: &Assessment,
        violations: &[Violation],
    ) -> Result<Option<Error>> {
        let mate = assessment.mate();
        let work = assessment.work()?;
        // While it is unclear whose the changes are, nobody is blamed for them.
        if let Some(doubt) = doubt_problem(mate, work) {
            return Ok(Some(doubt));
        }
        let leaked = self.committed_secrets(assessment)?;
        let mut refusals = Vec::new();
        if !leaked.is_empty() {
            refusals.push(
                Rights::SecretCommitted {
                    name: &mate.name,
                    paths: leaked.iter().collect(),
                }
                .into(),
            );
        }
        if let Some(commit) = self.message_with_secret(assessment)? {
            let name = &mate.name;
            let commit = commit.short();
            refusals.push(Rights::SecretInMessage { name, commit }.into());
        }
        // To hand over a carried file would only help it on its way into history.
        let mut violations = violations.to_vec();
        violations.retain(|violation| !leaked.contains(&violation.path));
        refusals.extend(self.refuse_violations(assessment, &violations)?);
        Ok(Error::combine(refusals))
    }

    fn refuse_violations(
        &self,
        assessment: &Assessment,
        violations: &[Violation],
    ) -> Result<Option<Error>> {
        let mate = assessment.mate();
        // A file cannot change hands while its owner has unlanded changes to it.
        let can_hand_over = |denial: &Denial, paths: &[&RepoPath]| match denial {
            Denial::Owned { owner } => !self
                .find(owner)
                .is_some_and(|owner| paths.iter().any(|path| owner.unlanded.contains(*path))),
            _ => true,
        };
        let Some(mut refusal) = refuse(&mate.name, violations, can_hand_over) else {
            return Ok(None);
        };

        let from_base = self.changes_of_the_base(assessment)?;
        if violations
            .iter()
            .any(|violation| from_base.contains(&violation.path))
            && let Some(target) = &mate.target
        {
            refusal.hints.insert(
                0,
                problem::leave_base_out(&mate.name, mate.git(), target, mate.base.short()),
            );
            return Ok(Some(refusal));
        }
        Ok(Some(refusal.hint(problem::drop_changes(&mate.name))))
    }

    /// Lists the files that a base ahead of the target has changed. They are someone else's work.
    pub fn changes_of_the_base(&self, assessment: &Assessment) -> Result<Vec<RepoPath>> {
        let mate = assessment.mate();
        let work = assessment.work()?;
        if !work.unlanded.contains(&mate.base) || work.withdrawn.contains(&mate.base) {
            return Ok(Vec::new());
        }
        self.history
            .merger
            .added(work.context, mate.base, &mate.lead)
    }

    /// Lists the files in the teammate's unlanded commits that are carried or have such content.
    pub fn committed_secrets(&self, assessment: &Assessment) -> Result<BTreeSet<RepoPath>> {
        let repo = self.history.repo;
        let work = assessment.work()?;
        let mut leaked = BTreeSet::new();
        if !work.is_to_land() || self.secrets().is_empty() {
            return Ok(leaked);
        }
        let tracked = [&[work.target, assessment.mate().base], &work.pulled[..]].concat();
        let public = work.public_tips();
        for commit in repo.commits_only_in(work.tip, &public)? {
            let parents = repo.parents(commit)?;
            let before = parents.first().copied().unwrap_or(work.target);
            for path in repo.changed_paths(before, commit)? {
                let Some(entry) = repo.file_entry(commit, &path)? else {
                    continue;
                };
                // What a merge takes from its other side is judged where it was committed.
                let mut is_inherited = false;
                for parent in parents.iter().skip(1) {
                    is_inherited |= repo.file_entry(*parent, &path)? == Some(entry);
                }
                if !is_inherited && self.secrets().is_in_entry(repo, &tracked, &path, entry)? {
                    leaked.insert(path);
                }
            }
        }
        Ok(leaked)
    }

    /// Finds a commit that would land with a carried password or key in its message.
    pub fn message_with_secret(&self, assessment: &Assessment) -> Result<Option<Oid>> {
        let repo = self.history.repo;
        let work = assessment.work()?;
        if !work.is_to_land() || self.secrets().is_empty() {
            return Ok(None);
        }
        let public = work.public_tips();
        for commit in repo.commits_only_in(work.tip, &public)? {
            let message = repo.message(commit)?;
            if self
                .secrets()
                .has_value(repo, work.target, message.as_bytes())?
            {
                return Ok(Some(commit));
            }
        }
        Ok(None)
    }

    /// Lists what would be held against the teammate if its work were to land now.
    pub fn violations_on_landing(&self, assessment: &Assessment) -> Vec<Violation> {
        match assessment.mode() {
            // A scratch teammate may write anything, but may land only what is free or its own.
            Mode::Scratch => self.denied(assessment.mate(), &assessment.unlanded),
            _ => assessment.violations.clone(),
        }
    }

    /// Picks the paths that the teammate may not land, each with the reason.
    pub(in crate::integrate) fn denied<'p>(
        &self,
        mate: &Teammate,
        paths: impl IntoIterator<Item = &'p RepoPath>,
    ) -> Vec<Violation> {
        let policy = self.state.policy(&mate.target);
        let violation = |path: &RepoPath| match policy.may_land(&mate.name, path) {
            Verdict::Denied(denial) => Some(Violation {
                path: path.clone(),
                denial,
            }),
            _ => None,
        };
        paths.into_iter().filter_map(violation).collect()
    }

    /// Lists what `--commit` commits for a teammate.
    pub fn committable(&self, assessment: &Assessment) -> BTreeSet<RepoPath> {
        let status = &assessment.status;
        if status.out_of_order().is_some() || status.at_work().is_some() {
            return BTreeSet::new();
        }
        let mut paths = BTreeSet::from_iter(status.known_uncommitted());
        let denied = self.denied(assessment.mate(), &assessment.unlanded);
        for violation in assessment.violations.iter().chain(&denied) {
            paths.remove(&violation.path);
        }
        for change in status.known_changes() {
            if !change.can_be_committed() {
                paths.remove(&change.path);
            }
        }
        paths.retain(|path| self.is_secret_on_disk(assessment, path) == Ok(false));
        paths
    }

    /// Lists the uncommitted files that are carried or have such content, and so cannot be
    /// committed.
    pub fn uncommitted_secrets(&self, assessment: &Assessment) -> Vec<RepoPath> {
        let mut paths = assessment.status.known_uncommitted();
        paths.retain(|path| self.is_secret_on_disk(assessment, path) == Ok(true));
        paths
    }
}

/// Puts a doubt about the teammate's branch into words, if there is one.
pub fn doubt_problem(mate: &Teammate, work: &Work) -> Option<Error> {
    let name = &mate.name;
    let target = mate.target.as_ref()?;
    if let Some(doubt) = &work.doubt_on_upstream {
        return Some(
            Merge::AwaitsPull {
                name,
                target,
                paths: &doubt.paths,
            }
            .into(),
        );
    }
    let doubt = work.doubt()?;
    let paths = &doubt.paths;
    let commit = doubt.commit.short();
    if doubt.is_about_dropped {
        let can_pull = work
            .upstream
            .as_ref()
            .is_some_and(|upstream| upstream.is_same_branch);
        return Some(
            Merge::BringsBackDropped {
                name,
                target,
                paths,
                commit,
                can_pull,
            }
            .into(),
        );
    }
    Some(
        Merge::MayBeCopied {
            name,
            target,
            paths,
            commit,
        }
        .into(),
    )
}
