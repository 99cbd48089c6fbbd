//! Fetching a remote target, and what reviewers have done to the teammates' branches.

use std::collections::BTreeMap;
use std::path::Path;

use crate::error::Result;
use crate::git::{Oid, RemoteBranch, Repo};
use crate::integrate::{History, review};
use crate::names::Branch;
use crate::safety::queue;
use crate::store::{Review, Teammate};
use crate::workspace::{Progress, Workspace};

/// Where hosts keep the last commit of each pull request, even once its branch is deleted.
const PULL_REQUESTS: [&str; 2] = ["refs/pull/*/head", "refs/merge-requests/*/head"];
/// How many of the newest pull requests are searched.
const NEWEST_PULL_REQUESTS: usize = 50;

/// Fetches one target, if it is a remote's branch.
pub fn fetch_target(ws: &Workspace, lead: &Path, target: &Branch) -> Result<()> {
    match ws.repo()?.remote_of(target)? {
        Some(remote) if target.is_remote() => {
            fetch_branches(ws, lead, &remote.remote, &[remote.branch])
        }
        _ => Ok(()),
    }
}

/// Fetches the remote targets of these teammates and their branches, and notes where those are.
pub fn fetch(ws: &Workspace, mates: &[&Teammate], more: Option<&Branch>) -> Result<()> {
    let repo = ws.repo()?;
    let mut by_target: BTreeMap<RemoteBranch, Vec<&Teammate>> = BTreeMap::new();
    for &mate in mates.iter().filter(|mate| mate.ships_by_push()) {
        if let Some(target) = &mate.target
            && let Some(remote) = repo.remote_of(target)?
        {
            by_target.entry(remote).or_default().push(mate);
        }
    }
    for (target, mates) in by_target {
        let mut branches = vec![target.branch.clone()];
        branches.extend(more.cloned());
        for mate in &mates {
            branches.push(mate.branch());
            let pushes = mate.review.iter().chain(&mate.pushing);
            branches.extend(pushes.map(|review| review.branch.clone()));
        }
        fetch_branches(ws, &ws.lead_of(mates[0])?.top, &target.remote, &branches)?;
        for mate in mates {
            note_review(ws, &target, mate)?;
            if !mate.rights.shares.is_empty() {
                end_merged_shares(ws, mate)?;
            }
        }
    }
    Ok(())
}

fn fetch_branches(ws: &Workspace, lead: &Path, remote: &str, branches: &[Branch]) -> Result<()> {
    if ws.is_offline {
        return Ok(());
    }
    // Two fetches at once would fail on each other's locks.
    let _turn = queue::wait_for_remote(ws)?;
    ws.report(Progress::Working(&format!("Fetching from {remote}")));
    // A plain name would be an error once the branch is deleted, where a pattern matches nothing.
    let mut refspecs: Vec<String> = branches
        .iter()
        .map(|branch| format!("+refs/heads/{branch}*:refs/remotes/{remote}/{branch}*"))
        .collect();
    refspecs.sort();
    refspecs.dedup();
    ws.repo()?.fetch(lead, remote, &refspecs)
}

/// Returns a push that was cut short, if the remote shows that it got through.
fn unrecorded_push<'a>(
    repo: &Repo,
    target: &RemoteBranch,
    mate: &'a Teammate,
) -> Result<Option<&'a Review>> {
    let Some(push) = &mate.pushing else {
        return Ok(None);
    };
    let Some(tip) = repo.tip(&target.beside(&push.branch).tracking())? else {
        return Ok(None);
    };
    // A reviewer may have forced commits off a first push since.
    let is_cut_back = mate.review.is_none()
        && repo.contains(push.tip, tip)?
        && !repo.contains(repo.tip(&target.tracking())?.unwrap_or(mate.base), tip)?;
    let is_through = is_cut_back || repo.contains(tip, push.tip)?;
    Ok(Some(push).filter(|_| is_through))
}

fn note_review(ws: &Workspace, target: &RemoteBranch, mate: &Teammate) -> Result<()> {
    let repo = ws.repo()?;
    let unrecorded = unrecorded_push(repo, target, mate)?;
    let review = match unrecorded.or(mate.review.as_ref()) {
        Some(review) => {
            let tip = match repo.tip(&target.beside(&review.branch).tracking())? {
                Some(tip) => tip,
                None => merged_pull_request(ws, target, mate, review)?.unwrap_or(review.tip),
            };
            // From a review that it has merged onwards, both sides' changes are told apart.
            let has_merged_review = review.branch == mate.branch()
                && !repo.contains(review.pushed, review.tip)?
                && repo.contains(repo.tip(&review.branch)?.unwrap_or(mate.base), review.tip)?;
            Some(Review {
                tip,
                pushed: if has_merged_review {
                    review.tip
                } else {
                    review.pushed
                },
                ..review.clone()
            })
        }
        None => pushed_with_git(repo, target, mate)?,
    };
    if review == mate.review && unrecorded.is_none() {
        return Ok(());
    }
    ws.store.update(|state| {
        let mate = state.by_id_mut(mate.id)?;
        mate.review = review;
        mate.pushing.take_if(|push| Some(&*push) == unrecorded);
        Ok(())
    })
}

/// Ends what was shared with a teammate for a pull request that has been merged.
fn end_merged_shares(ws: &Workspace, mate: &Teammate) -> Result<()> {
    let state = ws.store.read()?;
    let mate = state.get(&mate.name)?;
    let Some(review) = mate.review.as_ref().filter(|it| !it.shares.is_empty()) else {
        return Ok(());
    };
    if !review::has_landed(&History::gather(ws, &state, &[mate])?, mate, review.tip)? {
        return Ok(());
    }
    ws.store.update(|state| {
        let mate = state.by_id_mut(mate.id)?;
        if let Some(review) = &mut mate.review {
            let ended = std::mem::take(&mut review.shares);
            mate.rights.shares.retain(|share| !ended.contains(share));
        }
        Ok(())
    })
}

/// Recognises a remote branch that holds the teammate's work, though teamtree has not pushed it.
fn pushed_with_git(repo: &Repo, target: &RemoteBranch, mate: &Teammate) -> Result<Option<Review>> {
    let branch = mate.branch();
    let remote_tip = repo.tip(&target.beside(&branch).tracking())?;
    let (Some(tip), Some(own_tip)) = (remote_tip, repo.tip(&branch)?) else {
        return Ok(None);
    };
    for pushed in repo.merge_bases(tip, own_tip)? {
        if !repo.contains(mate.base, pushed)?
            && !repo.contains(repo.tip(&target.tracking())?.unwrap_or(mate.base), pushed)?
        {
            return Ok(Some(Review {
                branch,
                pushed,
                tip,
                shares: mate.rights.shares.clone(),
            }));
        }
    }
    Ok(None)
}

/// Looks for what a reviewer added to a branch that was merged and deleted between two fetches.
fn merged_pull_request(
    ws: &Workspace,
    target: &RemoteBranch,
    mate: &Teammate,
    review: &Review,
) -> Result<Option<Oid>> {
    let repo = ws.repo()?;
    let state = ws.store.read()?;
    let mate = state.get(&mate.name)?;
    let history = History::gather(ws, &state, &[mate])?;
    if ws.is_offline || review::has_landed(&history, mate, review.tip)? {
        return Ok(None);
    }
    let lead = ws.lead_of(mate)?.top;
    let mut heads = repo.remote_refs(&lead, &target.remote, &PULL_REQUESTS)?;
    let number = |name: &str| {
        name.split('/')
            .nth(2)
            .and_then(|number| number.parse::<u64>().ok())
    };
    heads.sort_by_key(|(name, _)| std::cmp::Reverse(number(name)));
    heads.truncate(NEWEST_PULL_REQUESTS);

    let missing: Vec<String> = heads
        .iter()
        .filter(|(_, head)| !repo.has_commit(*head))
        .map(|(name, _)| name.clone())
        .collect();
    if !missing.is_empty() {
        repo.fetch(&lead, &target.remote, &missing)?;
    }
    for (_, head) in heads.into_iter().rev() {
        if repo.contains(head, review.pushed)? && review::has_landed(&history, mate, head)? {
            return Ok(Some(head));
        }
    }
    Ok(None)
}
