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
    teammate: &Teammate,
) -> Result<Option<Error>> {
    let reasons = repository.ask_each(state, teammate, |repository, state, teammate| {
        Ok(reason_in(repository, state, teammate)?.map(|reason| reason.in_repository(repository)))
    })?;
    Ok(Error::combine(reasons.into_iter().flatten()))
}

fn reason_in(repository: &Repository, state: &State, teammate: &Teammate) -> Result<Option<Error>> {
    let repo_status = RepoStatus::of(repository, state, &[teammate], Callers::OnlyTheWork)?;
    let teammate_status = repo_status.get(teammate)?;
    if let Some(objection) = objection(&repo_status, teammate_status)? {
        return Ok(Some(objection));
    }
    let paths = teammate_status.worktree.known_uncommitted();
    if paths.is_empty() {
        return Ok(None);
    }
    Ok(Some(CheckoutProblem::CommitFirst { paths }.into()))
}

/// Tells why a teammate's work is not fit to hand in, even if all of it were committed.
fn objection(repo_status: &RepoStatus, teammate_status: &TeammateStatus) -> Result<Option<Error>> {
    // A rival may write anything, but its work is meant to land.
    let violations = if teammate_status.teammate().is_rival {
        repo_status.violations_on_landing(teammate_status)
    } else {
        teammate_status.violations.clone()
    };
    let refusal = repo_status.refusal(teammate_status, &violations)?;
    Ok(refusal.or_else(|| teammate_status.worktree.out_of_order()))
}

/// Commits a teammate's uncommitted files in all of its worktrees, and lists them. It fails if the
/// work could not land as it is.
pub fn commit_what_is_left(
    repository: &Repository,
    state: &State,
    teammate: &Teammate,
    effect: Effect,
) -> Result<Vec<TeamPath>> {
    let commit_in = |repository: &Repository, state: &State, teammate: &Teammate| {
        // Only the others' work shows whether a file that it would claim is contested.
        let mut repo_status = if teammate.rights.claims_by_writing() && effect == Effect::DryRun {
            RepoStatus::around(repository, state, &[teammate], Callers::OnlyTheWork)?
        } else {
            RepoStatus::of(repository, state, &[teammate], Callers::OnlyTheWork)?
        };
        if effect == Effect::Apply && repo_status.get(teammate)?.worktree.is_merge_resolved() {
            repo_status.get(teammate)?.worktree.prove(repository)?;
            teammate.work_tree().conclude_merge()?;
            repo_status = RepoStatus::of(repository, state, &[teammate], Callers::OnlyTheWork)?;
        }
        let teammate_status = repo_status.get(teammate)?;
        Error::all_clear(objection_to_commit(&repo_status, teammate_status)?)?;
        let paths = match effect {
            Effect::Apply => {
                commit::commit_for(repository, &repo_status, teammate_status, None, effect)?
            }
            Effect::DryRun => teammate_status.worktree.known_uncommitted(),
        };
        Ok(repository.place.paths(&paths))
    };
    Ok(repository.ask_each(state, teammate, commit_in)?.concat())
}

/// Tells why the uncommitted work could not be committed and handed in.
fn objection_to_commit(
    repo_status: &RepoStatus,
    teammate_status: &TeammateStatus,
) -> Result<Option<Error>> {
    if let Some(objection) = objection(repo_status, teammate_status)? {
        // An agent that cannot sign can resolve a conflict, but not commit the merge.
        let lacks_only_the_commit =
            objection.is(Kind::MidOperation) && teammate_status.worktree.is_merge_resolved();
        if !lacks_only_the_commit {
            return Ok(Some(objection));
        }
    }
    let leaks = &repo_status.uncommitted_secrets(teammate_status)?;
    if !leaks.is_empty() {
        let name = teammate_status.name();
        return Ok(Some(SecretProblem::SecretCopied { name, leaks }.into()));
    }
    let worktree = &teammate_status.worktree;
    if worktree
        .known_changes()
        .iter()
        .all(|change| change.can_be_committed())
    {
        return Ok(None);
    }
    Ok(worktree.unfinished())
}
