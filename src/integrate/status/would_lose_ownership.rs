//! A change of rights must not strand work: leave a teammate with changes that it may not land.
//!
//! If `api` has edited `api/f` and the lead gives that file to `web`, the edit could never land.
//! So the file changes hands only once the edit has landed.

use crate::error::{Error, Result};
use crate::integrate::{RepoStatus, TeammateStatus};
use crate::names::Branch;
use crate::ownership::{Denial, Mode, Pattern, Search, Verdict};
use crate::paths::RepoPath;
use crate::problem::OwnershipProblem;
use crate::store::{Phase, State, Teammate};
use crate::system::processes::Callers;
use crate::team::Repository;

/// Refuses the change from `before` to `after` if it strands work on any of these targets.
pub fn check_ownership_kept(
    repository: &Repository,
    before: &State,
    after: &State,
    targets: &[&Option<Branch>],
) -> Result<()> {
    let may_have_work = |teammate: &&Teammate| {
        let is_whole = matches!(teammate.phase, Phase::Ready | Phase::SettingUp { .. });
        is_whole && teammate.rights.mode == Mode::Write && targets.contains(&&teammate.target)
    };
    let writers: Vec<&Teammate> = before.teammates().filter(may_have_work).collect();
    let repo_status = RepoStatus::of(repository, before, &writers, Callers::Count)?;
    let mut refusals = Vec::new();
    for teammate_status in &repo_status.teammate_statuses {
        let paths = paths_that_lose_their_owner(&repo_status, teammate_status, after)?;
        if !paths.is_empty() {
            let problem = OwnershipProblem::WouldStrandWork {
                name: teammate_status.name(),
                paths,
                to_merge: repo_status.with_prerequisites(teammate_status)?,
                needs_commit: !teammate_status.worktree.known_changes().is_empty(),
                by_push: teammate_status.teammate().ships_by_push(),
            };
            refusals.push(Error::from(problem));
        } else if let Some(cause) = teammate_status.unknown()
            && may_lose_rights(teammate_status.teammate(), before, after)?
        {
            refusals.push(
                OwnershipProblem::OwnerUnknown {
                    name: teammate_status.name(),
                    cause,
                }
                .into(),
            );
        }
    }
    Error::all_clear(refusals)
}

fn paths_that_lose_their_owner<'a>(
    repo_status: &RepoStatus,
    teammate_status: &'a TeammateStatus,
    after: &State,
) -> Result<Vec<&'a RepoPath>> {
    let name = teammate_status.name();
    let teammate_after = after.get(name)?;
    let old_policy = repo_status.state.policy(&teammate_status.teammate().target);
    let new_policy = after.policy(&teammate_after.target);
    let is_lost = |path: &&RepoPath| match (
        old_policy.may_land(name, path),
        new_policy.may_land(name, path),
    ) {
        (Verdict::Denied(_), _) => false,
        _ if teammate_after.rights.mode != Mode::Write => true,
        // Of two who have changed one free file, either may claim it.
        (Verdict::Claims, Verdict::Denied(Denial::Owned { owner })) => !repo_status
            .find(&owner)
            .is_some_and(|rival| rival.unlanded.contains(*path)),
        (old_verdict, new_verdict) => new_verdict != old_verdict && new_verdict != Verdict::Allowed,
    };
    Ok(teammate_status.unlanded.iter().filter(is_lost).collect())
}

/// Tells whether the change could take any file from a teammate whose changes cannot be seen.
fn may_lose_rights(teammate: &Teammate, before: &State, after: &State) -> Result<bool> {
    let teammate_after = after.get(&teammate.name)?;
    let keeps = |old: &Pattern| patterns_of(teammate_after).any(|new| new.text == old.text);
    if teammate_after.rights.mode != Mode::Write || !patterns_of(teammate).all(keeps) {
        return Ok(true);
    }
    let policy = before.policy(&teammate.target);
    let mut search = Search::new(before.case);
    for other in after
        .peers(&teammate_after.target)
        .filter(|other| other.id != teammate.id)
    {
        let known = before
            .by_id(other.id)
            .filter(|known| known.target == teammate.target);
        let is_new = |new: &&Pattern| {
            !known.is_some_and(|known| patterns_of(known).any(|old| old.text == new.text))
        };
        let gained = patterns_of(other).filter(is_new);
        for pattern in gained.filter(|pattern| !pattern.excludes()) {
            let taken = policy.find_owned(&mut search, pattern, |name| *name == teammate.name)?;
            if taken.is_some() {
                return Ok(true);
            }
        }
    }
    Ok(false)
}

fn patterns_of(teammate: &Teammate) -> impl Iterator<Item = &Pattern> {
    let claimed = teammate.rights.claims.iter().map(|claim| &claim.pattern);
    teammate.rights.owns.iter().chain(claimed)
}
