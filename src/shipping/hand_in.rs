//! Tells whether a teammate's work is fit to hand in, and commits what its agent has left.

use super::commit;
use crate::error::{Error, Kind, Result};
use crate::integrate::{RepoStatus, TeammateStatus};
use crate::place::TeamPath;
use crate::problem::{CheckoutProblem, SecretProblem};
use crate::store::{State, Teammate};
use crate::system::processes::Callers;
use crate::team::{Effect, InRepository, Repository};

/// Tells why a teammate that says it is done should go back to work, if it should.
pub fn send_back_reason(
    repository: &Repository,
    state: &State,
    mate: &Teammate,
) -> Result<Option<Error>> {
    let reasons = repository.ask_each(state, mate, |repository, state, mate| {
        Ok(reason_in(repository, state, mate)?.map(|reason| reason.in_repository(repository)))
    })?;
    Ok(Error::combine(reasons.into_iter().flatten()))
}

fn reason_in(repository: &Repository, state: &State, mate: &Teammate) -> Result<Option<Error>> {
    let repo_status = RepoStatus::of(repository, state, &[mate], Callers::OnlyTheWork)?;
    let mate_status = repo_status.get(mate)?;
    if let Some(objection) = objection(&repo_status, mate_status)? {
        return Ok(Some(objection));
    }
    let paths = mate_status.worktree.known_uncommitted();
    if paths.is_empty() {
        return Ok(None);
    }
    Ok(Some(CheckoutProblem::CommitFirst { paths }.into()))
}

/// Tells why a teammate's work is not fit to hand in, even if all of it were committed.
fn objection(repo_status: &RepoStatus, mate_status: &TeammateStatus) -> Result<Option<Error>> {
    // A rival may write anything, but its work is meant to land.
    let violations = if mate_status.mate().is_rival {
        repo_status.violations_on_landing(mate_status)
    } else {
        mate_status.violations.clone()
    };
    let refusal = repo_status.refusal(mate_status, &violations)?;
    Ok(refusal.or_else(|| mate_status.worktree.out_of_order()))
}

/// Commits a teammate's uncommitted files in all of its worktrees, and lists them. It fails if the
/// work could not land as it is.
pub fn commit_what_is_left(
    repository: &Repository,
    state: &State,
    mate: &Teammate,
    effect: Effect,
) -> Result<Vec<TeamPath>> {
    let commit_in = |repository: &Repository, state: &State, mate: &Teammate| {
        // Only the others' work shows whether a file that it would claim is contested.
        let mut repo_status = if mate.rights.claims_by_writing() && effect == Effect::DryRun {
            RepoStatus::around(repository, state, &[mate], Callers::OnlyTheWork)?
        } else {
            RepoStatus::of(repository, state, &[mate], Callers::OnlyTheWork)?
        };
        if effect == Effect::Apply && repo_status.get(mate)?.worktree.is_merge_resolved() {
            repo_status.get(mate)?.worktree.prove(repository)?;
            mate.work_tree().conclude_merge()?;
            repo_status = RepoStatus::of(repository, state, &[mate], Callers::OnlyTheWork)?;
        }
        let mate_status = repo_status.get(mate)?;
        Error::all_clear(objection_to_commit(&repo_status, mate_status)?)?;
        let paths = match effect {
            Effect::Apply => {
                commit::commit_for(repository, &repo_status, mate_status, None, effect)?
            }
            Effect::DryRun => mate_status.worktree.known_uncommitted(),
        };
        Ok(repository.place.paths(&paths))
    };
    Ok(repository.ask_each(state, mate, commit_in)?.concat())
}

/// Tells why the uncommitted work could not be committed and handed in.
fn objection_to_commit(
    repo_status: &RepoStatus,
    mate_status: &TeammateStatus,
) -> Result<Option<Error>> {
    if let Some(objection) = objection(repo_status, mate_status)? {
        // An agent that cannot sign can resolve a conflict, but not commit the merge.
        let lacks_only_the_commit =
            objection.is(Kind::MidOperation) && mate_status.worktree.is_merge_resolved();
        if !lacks_only_the_commit {
            return Ok(Some(objection));
        }
    }
    let leaks = &repo_status.uncommitted_secrets(mate_status)?;
    if !leaks.is_empty() {
        let name = mate_status.name();
        return Ok(Some(SecretProblem::SecretCopied { name, leaks }.into()));
    }
    let worktree = &mate_status.worktree;
    if worktree
        .known_changes()
        .iter()
        .all(|change| change.can_be_committed())
    {
        return Ok(None);
    }
    Ok(worktree.unfinished())
}
