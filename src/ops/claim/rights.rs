//! The rules of each kind of transfer, and how it changes the teammates' rights in the state.

use super::Transfer;
use crate::authority::{self, Scope};
use crate::error::Result;
use crate::hint::Hint;
use crate::integrate::check_ownership_kept;
use crate::names::Name;
use crate::ownership::{Claim, Mode, Origin, Pattern, Search};
use crate::problem::{self, OwnershipProblem};
use crate::store::{State, Teammate};
use crate::team::Repository;
use crate::{command, text};

/// Makes the transfer in `state`, and returns all of the teammate's claims afterwards.
pub(super) fn change_rights(
    repository: &Repository,
    state: &mut State,
    transfer: Transfer,
    name: &Name,
    patterns: &[Pattern],
) -> Result<Vec<String>> {
    let before = state.clone();
    let teammate = before.get(name)?;
    match transfer {
        Transfer::Claim | Transfer::Unclaim => {
            authority::require(repository, &before, "act", Scope::Teammates(vec![name]))?;
        }
        Transfer::Give | Transfer::Share => {
            check_may_give(&before, teammate, repository.caller(&before), patterns)?;
        }
    }
    match transfer {
        Transfer::Claim if teammate.rights.is_task() && repository.caller(&before).is_some() => {
            return Err(OwnershipProblem::TaskClaimsNothing { name }.into());
        }
        Transfer::Claim => claim(&before, state, teammate, patterns)?,
        Transfer::Unclaim => unclaim(state, teammate, patterns)?,
        Transfer::Give => grant(state, name, patterns, Origin::Given)?,
        Transfer::Share => share(&before, state, teammate, patterns)?,
    }
    // Sharing takes nothing from anyone, so it cannot strand a change.
    if transfer != Transfer::Share
        && let Err(mut error) =
            check_ownership_kept(repository, &before, state, &[&teammate.target])
    {
        if transfer == Transfer::Give {
            error = error.hints(share_hint(&before, teammate, patterns));
        }
        return Err(error);
    }
    Ok(state.get(name)?.rights.claimed_patterns())
}

fn check_may_hold(teammate: &Teammate) -> Result<()> {
    if teammate.rights.mode != Mode::ReadOnly {
        return Ok(());
    }
    Err(OwnershipProblem::ReadOnly {
        name: &teammate.name,
    }
    .into())
}

/// Records claims in place of the teammate's earlier ones of the same text.
fn grant(state: &mut State, name: &Name, patterns: &[Pattern], origin: Origin) -> Result<()> {
    let is_repeated = |claim: &Claim| {
        claim.origin != Origin::Dealt && patterns.iter().any(|new| new.text == claim.pattern.text)
    };
    state
        .get_mut(name)?
        .rights
        .claims
        .retain(|claim| !is_repeated(claim));
    state.grant(name, patterns.iter().cloned(), origin)
}

fn claim(
    before: &State,
    state: &mut State,
    teammate: &Teammate,
    patterns: &[Pattern],
) -> Result<()> {
    check_may_hold(teammate)?;
    let name = &teammate.name;
    let policy = before.policy(&teammate.target);
    let mut search = Search::new(before.case);
    for pattern in patterns {
        if let Some((owner, path)) =
            policy.find_owned(&mut search, pattern, |other| other != name)?
        {
            return Err(OwnershipProblem::AlreadyOwned {
                name,
                pattern,
                owner,
                path,
            }
            .into());
        }
    }
    grant(state, name, patterns, Origin::Claimed)
}

fn unclaim(state: &mut State, teammate: &Teammate, patterns: &[Pattern]) -> Result<()> {
    let mut search = Search::new(state.case);
    let mut remaining = teammate.rights.claims.clone();
    for pattern in patterns {
        let mut returned = Vec::new();
        for claim in &teammate.rights.claims {
            if claim.pattern.text == pattern.text || search.is_inside(&claim.pattern, pattern)? {
                returned.push(claim);
            }
        }
        let shares = &mut state.by_id_mut(teammate.id)?.rights.shares;
        let ended = shares
            .extract_if(.., |share| share.text == pattern.text)
            .count();
        if returned.is_empty() && ended == 0 {
            let claims = teammate.rights.claimed_patterns();
            return Err(OwnershipProblem::NoSuchClaim {
                name: &teammate.name,
                pattern,
                claims,
            }
            .into());
        }
        remaining.retain(|claim| !returned.contains(&claim));
    }
    state.by_id_mut(teammate.id)?.rights.claims = remaining;
    Ok(())
}

/// Lets the teammate write files that other teammates own. Free files take a claim, except for a task.
fn share(
    before: &State,
    state: &mut State,
    teammate: &Teammate,
    patterns: &[Pattern],
) -> Result<()> {
    let name = &teammate.name;
    let policy = before.policy(&teammate.target);
    let mut search = Search::new(before.case);
    for pattern in patterns {
        let owned = policy.find_owned(&mut search, pattern, |other| other != name)?;
        if owned.is_none() && !teammate.rights.is_task() {
            return Err(OwnershipProblem::NothingToShare { name, pattern }.into());
        }
    }
    let shares = &mut state.get_mut(name)?.rights.shares;
    shares.retain(|old| !patterns.contains(old));
    shares.extend(patterns.iter().cloned());
    Ok(())
}

/// Suggests `give --share`, for a gift that would leave the owner with changes that cannot land.
fn share_hint(state: &State, teammate: &Teammate, patterns: &[Pattern]) -> Option<Hint> {
    if patterns.len() > text::LISTED {
        return None;
    }
    let policy = state.policy(&teammate.target);
    let found = policy.find_owned(&mut Search::new(state.case), patterns.first()?, |other| {
        *other != teammate.name
    });
    let (owner, _) = found.ok()??;
    let mut give = command!["teamtree", "give", teammate.name];
    for pattern in patterns {
        give = give.pattern(&pattern.text);
    }
    Some(problem::share(owner, give))
}

/// The lead may give anything away, and a teammate only what is its own.
fn check_may_give(
    before: &State,
    teammate: &Teammate,
    caller: Option<&Teammate>,
    patterns: &[Pattern],
) -> Result<()> {
    check_may_hold(teammate)?;
    let name = &teammate.name;
    let policy = before.policy(&teammate.target);
    let mut search = Search::new(before.case);
    let Some(caller) = caller else { return Ok(()) };
    let giver = &caller.name;
    for pattern in patterns {
        if let Some((owner, path)) = policy.find_owned(&mut search, pattern, |other| {
            other != giver && other != name
        })? {
            return Err(OwnershipProblem::NotTheGivers {
                giver,
                name,
                pattern,
                owner,
                path,
            }
            .into());
        }
        if policy
            .find_owned(&mut search, pattern, |other| other == giver)?
            .is_none()
        {
            return Err(OwnershipProblem::NothingToGive {
                giver,
                name,
                pattern,
            }
            .into());
        }
    }
    Ok(())
}
