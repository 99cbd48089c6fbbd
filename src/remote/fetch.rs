//! Fetches a remote target and the teammates' remote branches, and records what that shows.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Once;

use super::answers;
use super::pulls::{self, Waiting};
use crate::error::{Kind, Result};
use crate::git::RemoteBranch;
use crate::integrate::History;
use crate::names::Branch;
use crate::safety::queue;
use crate::store::{PullRequestState, Teammate};
use crate::team::{Member, Progress, Repository, Team, teammates_in};

/// Fetches for these members, in each of the team's repositories.
pub fn fetch_for(team: &Team, members: &[Member]) -> Result<()> {
    team.in_each(|repository| fetch(repository, &teammates_in(members, repository), None))?;
    Ok(())
}

/// Fetches all that these teammates' pull requests depend on. `combined` is the branch of a `--together`.
pub fn fetch(
    repository: &Repository,
    teammates: &[&Teammate],
    combined: Option<&Branch>,
) -> Result<()> {
    let repo = repository.git()?;
    let mut by_target: BTreeMap<RemoteBranch, Vec<&Teammate>> = BTreeMap::new();
    for &teammate in teammates.iter().filter(|teammate| teammate.ships_by_push()) {
        if let Some(target) = &teammate.target
            && let Some(remote) = repo.remote_of(target)?
        {
            by_target.entry(remote).or_default().push(teammate);
        }
    }
    for (target, teammates) in by_target {
        let lead = repository.lead_of(teammates[0])?.top;
        let mut places = vec![target.clone()];
        if let Some(branch) = combined {
            places.push(repo.push_place(branch, &target)?);
        }
        // The fetch deletes a tracking branch that the remote has no more, and its reflog with it.
        let state = repository.store.read()?;
        let history = History::of_pull_requests(repository, &state, &teammates)?;
        history.save(repository)?;
        for teammate in &teammates {
            places.extend(repo.places_of(&teammate.branch(), &target)?);
            let pull_requests = history
                .pull_requests_of(teammate)
                .iter()
                .chain(&teammate.pushing);
            places.extend(pull_requests.map(|pull_request| pull_request.place.clone()));
        }
        if repository.options.is_offline {
            continue;
        }
        fetch_places(repository, &lead, &places)?;
        look_up_pull_requests(repository, &target, &teammates)?;
    }
    Ok(())
}

/// Finds out what has become of these teammates' pull requests, and records that.
pub fn look_up_pull_requests(
    repository: &Repository,
    target: &RemoteBranch,
    teammates: &[&Teammate],
) -> Result<()> {
    let state = repository.store.read()?;
    let mut history = History::of_pull_requests(repository, &state, teammates)?;
    let looked_up = look_up(repository, &mut history, target, teammates);
    history.save(repository)?;
    looked_up
}

/// Asks the forge, or else reads its refs. A forge that fails is named, and stops nothing.
fn look_up(
    repository: &Repository,
    history: &mut History,
    target: &RemoteBranch,
    teammates: &[&Teammate],
) -> Result<()> {
    let mut waiting = Vec::new();
    for teammate in teammates {
        waiting.extend(Waiting::all_of(history, teammate, target)?);
    }
    if waiting.is_empty() {
        return Ok(());
    }
    let mut failure = None;
    let has_answered = match answers::ask(repository, history, target, &mut waiting) {
        Ok(has_answered) => has_answered,
        Err(error) if error.is(Kind::ForgeFailed) || error.is(Kind::NotLoggedIn) => {
            let message = error.message();
            // A command that asks again and again says so only once.
            static TOLD: Once = Once::new();
            let notice = format!("{message}. teamtree goes by git's refs.");
            TOLD.call_once(|| repository.report(Progress::Notice(&notice)));
            failure = Some(message);
            false
        }
        Err(error) => return Err(error),
    };
    if !has_answered {
        pulls::read(repository, history, target, &mut waiting)?;
    }
    for Waiting {
        teammate,
        mut pull_request,
        is_recorded,
        ..
    } in waiting
    {
        pull_request.forge_failure.clone_from(&failure);
        if is_recorded || pull_request.state == PullRequestState::Merged {
            history.put_pull_request(teammate, pull_request);
            history.follow_pull_requests(teammate)?;
        }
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
        let refspecs: Vec<String> = refspecs.into_iter().collect();
        repository.git()?.fetch(lead, remote, &refspecs)?;
    }
    Ok(())
}
