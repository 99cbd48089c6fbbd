//! Fetches a remote target and the teammates' remote branches, and records what that shows.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::pulls;
use crate::error::Result;
use crate::git::RemoteBranch;
use crate::integrate::History;
use crate::names::Branch;
use crate::safety::queue;
use crate::store::Teammate;
use crate::team::{Progress, Repository};

/// Fetches all that these teammates' offers depend on. `joint` is the branch of a `--together`.
pub fn fetch(repository: &Repository, mates: &[&Teammate], joint: Option<&Branch>) -> Result<()> {
    let repo = repository.git()?;
    let mut by_target: BTreeMap<RemoteBranch, Vec<&Teammate>> = BTreeMap::new();
    for &mate in mates.iter().filter(|mate| mate.ships_by_push()) {
        if let Some(target) = &mate.target
            && let Some(remote) = repo.remote_of(target)?
        {
            by_target.entry(remote).or_default().push(mate);
        }
    }
    for (target, mates) in by_target {
        let lead = repository.lead_of(mates[0])?.top;
        let mut places = vec![target.clone()];
        places.extend(joint.map(|it| repo.push_place(it, &target)).transpose()?);
        // The fetch deletes a tracking branch that the remote has no more, and its reflog with it.
        let state = repository.store.read()?;
        let history = History::of_offers(repository, &state, &mates)?;
        history.save(repository)?;
        for mate in &mates {
            places.extend(repo.places_of(&mate.branch(), &target)?);
            let offers = history.offers_of(mate).iter().chain(&mate.pushing);
            places.extend(offers.map(|offer| offer.place.clone()));
        }
        if repository.options.is_offline {
            continue;
        }
        fetch_places(repository, &lead, &places)?;

        let state = repository.store.read()?;
        let mut history = History::of_offers(repository, &state, &mates)?;
        let looked_up = pulls::look_up(repository, &mut history, &lead, &target, &mates);
        history.save(repository)?;
        looked_up?;
    }
    Ok(())
}

/// Fetches these branches, and all whose names start with theirs. The first one's remote comes
/// last, so that a branch which is gone from a fork has its merge in what is fetched.
pub fn fetch_places(repository: &Repository, lead: &Path, places: &[RemoteBranch]) -> Result<()> {
    if repository.options.is_offline {
        return Ok(());
    }
    let mut by_remote: BTreeMap<(bool, &str), BTreeSet<String>> = BTreeMap::new();
    for RemoteBranch { remote, branch } in places {
        // A plain name would be an error once the branch is deleted, where a pattern matches nothing.
        let refspec = format!("+refs/heads/{branch}*:refs/remotes/{remote}/{branch}*");
        by_remote
            .entry((*remote == places[0].remote, remote))
            .or_default()
            .insert(refspec);
    }
    // Two fetches at once would fail on each other's locks.
    let _turn = queue::wait_for_remote(repository)?;
    for ((_, remote), refspecs) in by_remote {
        repository.report(Progress::Working(&format!("Fetching from {remote}")));
        repository
            .git()?
            .fetch(lead, remote, &Vec::from_iter(refspecs))?;
    }
    Ok(())
}
