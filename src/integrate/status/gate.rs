//! The merge gate checks a teammate's changes before any of them may land.
//!
//! The edit guard and the commit guard can be skipped. The gate cannot, since it looks at the
//! commits and files themselves. If `api` writes `web/f` from a shell and commits it with
//! `--no-verify`, the gate refuses api's work, and names `web` as the file's owner.

use std::collections::{BTreeMap, BTreeSet};

pub use super::Violation;
use crate::error::{Error, Kind, Result};
use crate::integrate::links::Ambiguity;
use crate::integrate::{Permissions, RepoStatus, TeammateStatus, Work};
use crate::names::Name;
use crate::ownership::{Denial, Mode, Verdict};
use crate::paths::RepoPath;
use crate::problem::{self, Leak, MergeProblem, Owner, OwnershipProblem, SecretProblem};
use crate::store::{State, Teammate};
use crate::system::processes::Callers;
use crate::team::Repository;

/// Names each file and its owner, and says how the teammate can come by it.
///
/// It looks at the owners' work, since a file cannot change hands while its owner is changing it.
pub fn refusal(
    repository: &Repository,
    state: &State,
    name: &Name,
    violations: &[Violation],
) -> Option<Error> {
    let owners_by_name: BTreeMap<&Name, &Teammate> = violations
        .iter()
        .filter_map(|violation| state.find(violation.denial.owner()?))
        .map(|owner| (&owner.name, owner))
        .collect();
    let owners: Vec<&Teammate> = owners_by_name.into_values().collect();
    if owners.is_empty() {
        return refusal_unseen(name, violations);
    }
    // Sharing works whatever the owners have done, so a failed look only costs the other hint.
    let repo_status = RepoStatus::of(repository, state, &owners, Callers::Count).ok();
    refuse(name, violations, repo_status.as_ref())
}

/// Does the same as [`refusal`], without a look at the owners.
pub fn refusal_unseen(name: &Name, violations: &[Violation]) -> Option<Error> {
    refuse(name, violations, None)
}

fn refuse(
    name: &Name,
    violations: &[Violation],
    repo_status: Option<&RepoStatus>,
) -> Option<Error> {
    let mut groups: BTreeMap<&Denial, Vec<&RepoPath>> = BTreeMap::new();
    for violation in violations {
        groups
            .entry(&violation.denial)
            .or_default()
            .push(&violation.path);
    }
    Error::combine(groups.into_iter().map(|(denial, paths)| {
        if let Denial::OwnerIsChanging { owner } = denial {
            return OwnershipProblem::OwnerIsChanging { name, paths, owner }.into();
        }
        let owner = match denial.owner().and_then(|owner| repo_status?.find(owner)) {
            Some(owner) if paths.iter().any(|path| owner.unlanded.contains(*path)) => {
                Owner::HasChangedThem
            }
            Some(owner) if owner.unknown().is_none() => Owner::CanGiveThem,
            _ => Owner::Unseen,
        };
        OwnershipProblem::MayNotWrite {
            name,
            paths,
            denial,
            owner,
        }
        .into()
    }))
}

impl RepoStatus<'_> {
    /// Tells why the teammate's changes may not land as they are, if they may not.
    pub fn refusal(
        &self,
        teammate_status: &TeammateStatus,
        violations: &[Violation],
    ) -> Result<Option<Error>> {
        let teammate = teammate_status.teammate();
        let work = teammate_status.work()?;
        // While it is unclear whose the changes are, nobody is blamed for them.
        if let Some(ambiguity) = ambiguity_problem(teammate, work) {
            return Ok(Some(ambiguity));
        }
        let leaks = &self.committed_secrets(teammate_status)?;
        let mut refusals = Vec::new();
        let name = &teammate.name;
        if !leaks.is_empty() {
            refusals.push(SecretProblem::SecretCommitted { name, leaks }.into());
        }
        refusals.extend(self.secret_in_message(teammate_status)?);
        // To hand over a carried file would only help it on its way into history.
        let mut violations = violations.to_vec();
        violations.retain(|violation| leaks.iter().all(|leak| leak.path != violation.path));
        refusals.extend(self.refuse_violations(teammate_status, &violations)?);
        let undone = self.undone_by_resets(teammate_status, work.tip)?;
        let mut paths: Vec<&RepoPath> = undone.iter().flat_map(|reset| &reset.stale).collect();
        paths.retain(|path| violations.iter().all(|violation| violation.path != **path));
        if !paths.is_empty() {
            refusals.push(
                OwnershipProblem::UndoneByReset {
                    name: &teammate.name,
                    paths,
                }
                .into(),
            );
        }
        let resolutions = self.resolutions(teammate_status)?;
        let conflicts = self.conflicts_of(teammate_status, &resolutions)?;
        refusals.extend(self.committed_markers(teammate_status, &conflicts)?);
        let mut allowed: Vec<&RepoPath> = work.paths.iter().collect();
        allowed.retain(|path| violations.iter().all(|violation| violation.path != **path));
        refusals.extend(self.dropped_changes(teammate_status, &resolutions, &allowed)?);
        refusals.extend(self.nested_repositories(teammate_status)?);
        Ok(Error::combine(refusals))
    }

    fn refuse_violations(
        &self,
        teammate_status: &TeammateStatus,
        violations: &[Violation],
    ) -> Result<Option<Error>> {
        let teammate = teammate_status.teammate();
        let Some(refusal) = refuse(&teammate.name, violations, Some(self)) else {
            return Ok(None);
        };

        let from_base = self.changes_of_the_base(teammate_status)?;
        if violations
            .iter()
            .any(|violation| from_base.contains(&violation.path))
            && let Some(target) = &teammate.target
        {
            let hint = problem::leave_base_out(
                &teammate.name,
                teammate.git_command(),
                target,
                teammate.base.short(),
            );
            return Ok(Some(refusal.first_hint(hint)));
        }
        // A task that has met an owner has done nothing wrong.
        let can_drop =
            teammate_status.worktree.out_of_order().is_none() && !refusal.is(Kind::OwnerIsChanging);
        Ok(Some(refusal.hints(
            can_drop.then(|| problem::drop_changes(&teammate.name)),
        )))
    }

    /// Lists the files that a base ahead of the target has changed. They are someone else's work.
    pub fn changes_of_the_base(&self, teammate_status: &TeammateStatus) -> Result<Vec<RepoPath>> {
        let teammate = teammate_status.teammate();
        let work = teammate_status.work()?;
        if !work.commits_to_land().contains(&teammate.base) {
            return Ok(Vec::new());
        }
        self.history.merger.paths_changed_by_merging(
            work.context.commit,
            teammate.base,
            &teammate.lead,
        )
    }

    /// Finds the secrets in the teammate's unlanded commits.
    pub fn committed_secrets(&self, teammate_status: &TeammateStatus) -> Result<Vec<Leak>> {
        let repo = self.history.repo;
        let work = teammate_status.work()?;
        let mut leaked: Vec<Leak> = Vec::new();
        if !work.is_to_land() || self.secrets().is_empty() {
            return Ok(leaked);
        }
        let tracked = [
            &[work.target, teammate_status.teammate().base],
            &work.context.pulled[..],
        ]
        .concat();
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
                if !is_inherited {
                    let mut found = self.secrets().in_entry(repo, &tracked, &path, entry)?;
                    found.retain(|new| {
                        !leaked
                            .iter()
                            .any(|known| known.path == path && known.name == new.name)
                    });
                    leaked.extend(found);
                }
            }
        }
        Ok(leaked)
    }

    /// Refuses the first commit that would land with a secret value in its message.
    pub fn secret_in_message(&self, teammate_status: &TeammateStatus) -> Result<Option<Error>> {
        let repo = self.history.repo;
        let work = teammate_status.work()?;
        if !work.is_to_land() || self.secrets().is_empty() {
            return Ok(None);
        }
        let public = work.public_tips();
        for commit in repo.commits_only_in(work.tip, &public)? {
            let message = repo.message(commit)?;
            let found = self
                .secrets()
                .values_in(repo, work.target, message.as_bytes())?;
            if !found.is_empty() {
                let problem = SecretProblem::SecretInMessage {
                    name: teammate_status.name(),
                    commit: commit.short(),
                    variables: found.into_iter().filter_map(|(name, _)| name).collect(),
                };
                return Ok(Some(problem.into()));
            }
        }
        Ok(None)
    }

    /// Lists what would be held against the teammate if its work were to land now.
    pub fn violations_on_landing(&self, teammate_status: &TeammateStatus) -> Vec<Violation> {
        match teammate_status.mode() {
            // A scratch teammate may write anything, but may land only what is free or its own.
            Mode::Scratch => self.denied(teammate_status.teammate(), &teammate_status.unlanded),
            _ => teammate_status.violations.clone(),
        }
    }

    /// Picks the paths that the teammate may not land, each with the reason.
    pub(in crate::integrate) fn denied<'p>(
        &self,
        teammate: &Teammate,
        paths: impl IntoIterator<Item = &'p RepoPath> + Clone,
    ) -> Vec<Violation> {
        let permissions = Permissions::of(self.repository, self.state, teammate);
        let violation = |path: &RepoPath| match permissions.may_land(path) {
            Verdict::Denied(denial) => Some(Violation {
                path: path.clone(),
                denial,
            }),
            _ => None,
        };
        let mut violations = self.overlap_with_owners(teammate, paths.clone());
        violations.extend(paths.into_iter().filter_map(violation));
        violations
    }

    /// Lists what `--commit` commits for a teammate.
    pub fn committable(&self, teammate_status: &TeammateStatus) -> Result<BTreeSet<RepoPath>> {
        let worktree = &teammate_status.worktree;
        if worktree.out_of_order().is_some()
            || worktree.at_work().is_some()
            || teammate_status.cut_short.is_some()
        {
            return Ok(BTreeSet::new());
        }
        let mut paths: BTreeSet<RepoPath> = worktree.known_uncommitted().into_iter().collect();
        let denied = self.denied(teammate_status.teammate(), &teammate_status.unlanded);
        for violation in teammate_status.violations.iter().chain(&denied) {
            paths.remove(&violation.path);
        }
        for change in worktree.known_changes() {
            if !change.can_be_committed() {
                paths.remove(&change.path);
            }
        }
        for secret in self.uncommitted_secrets(teammate_status)? {
            paths.remove(&secret.path);
        }
        Ok(paths)
    }

    /// Finds the secrets in the uncommitted files, which therefore cannot be committed.
    pub fn uncommitted_secrets(&self, teammate_status: &TeammateStatus) -> Result<Vec<Leak>> {
        self.leaks_among(
            teammate_status,
            &teammate_status.worktree.known_uncommitted(),
        )
    }
}

/// Puts an ambiguity that stops the teammate's landing into words, if there is one.
pub fn ambiguity_problem(teammate: &Teammate, work: &Work) -> Option<Error> {
    match (&work.ambiguity_on_upstream, &teammate.target) {
        (Some(ambiguity), Some(target)) => {
            let (name, paths) = (&teammate.name, &ambiguity.paths);
            Some(
                MergeProblem::AwaitsPull {
                    name,
                    target,
                    paths,
                }
                .into(),
            )
        }
        _ => Some(question(teammate, work, work.ambiguity()?)),
    }
}

/// Asks the user which assumption holds.
pub fn question(teammate: &Teammate, work: &Work, ambiguity: &Ambiguity) -> Error {
    let name = &teammate.name;
    let paths = &ambiguity.paths;
    let commit = ambiguity.commit.short();
    match &teammate.target {
        None => MergeProblem::NoTarget { names: vec![name] }.into(),
        Some(target) if work.suspected.unanswered.is_empty() => MergeProblem::MayBeCopied {
            name,
            target,
            paths,
            commit,
        }
        .into(),
        Some(target) => MergeProblem::BringsBackDropped {
            names: &ambiguity.teammates,
            target,
            paths,
            commit,
            can_pull: work.upstream_has_dropped,
        }
        .into(),
    }
}
