//! Tells what has become of work that was pushed for review, as far as the last fetch shows.
//!
//! ```text
//! origin/main        A-------S    S is a squash of the pull request.
//!                     \
//! the teammate         B          S differs from B, since a reviewer has changed it.
//!                       \
//! its remote branch      R        But S has all of R, and R has B. So B has landed.
//! ```

use super::{History, Work};
use crate::error::Result;
use crate::git::{Oid, Repo};
use crate::paths::RepoPath;
use crate::store::{Landing, Review, Teammate};

/// How many of a rebased branch's newest commits are searched for the work that was pushed.
const NEWEST_COMMITS: usize = 50;

/// Finds the last known tip of the remote branch that holds the teammate's work.
pub fn remote_tip(repo: &Repo, mate: &Teammate) -> Option<Oid> {
    let review = mate.review.as_ref()?;
    let target = repo.remote_of(mate.target.as_ref()?).ok()??;
    let fetched = repo.tip(&target.beside(&review.branch).tracking()).ok()?;
    let tip = fetched.unwrap_or(review.tip);
    repo.has_commit(tip).then_some(tip)
}

/// Finds the tip of the teammate's own remote branch, if someone else has added to that.
pub fn reviewers_tip(repo: &Repo, mate: &Teammate) -> Result<Option<Oid>> {
    let review = mate
        .review
        .as_ref()
        .filter(|review| review.branch == mate.branch());
    let Some(review) = review else {
        return Ok(None);
    };
    match remote_tip(repo, mate) {
        Some(tip) if !repo.contains(review.pushed, tip)? => Ok(Some(tip)),
        _ => Ok(None),
    }
}

/// Tells whether all of the work up to a commit is on the teammate's target.
pub fn has_landed<'a>(history: &History<'a>, mate: &'a Teammate, commit: Oid) -> Result<bool> {
    if !history.repo.has_commit(commit) {
        return Ok(false);
    }
    // Commits that cancel each other out, as after a reviewer's revert, add nothing and have not
    // landed.
    let work = Work::of(history, mate, commit)?;
    Ok(!work.is_to_land() && (work.unlanded.is_empty() || work.observed_landing(mate).is_some()))
}

/// Tells whether the remote branch at `tip` has landed, with all that the teammate had pushed to it.
/// A reviewer's later commit may have changed that work, but no forced push has taken any away.
pub fn has_landed_whole<'a>(history: &History<'a>, mate: &'a Teammate, tip: Oid) -> Result<bool> {
    Ok(has_landed(history, mate, tip)? && keeps_push(history, mate, tip)?)
}

pub(super) fn keeps_push(history: &History, mate: &Teammate, tip: Oid) -> Result<bool> {
    let Some(review) = mate
        .review
        .as_ref()
        .filter(|it| history.repo.has_commit(it.pushed))
    else {
        return Ok(true);
    };
    Ok(history.merger.holds(tip, review.pushed)? || rebased_push(history, mate, tip)?.is_some())
}

/// Returns the teammate's last push, if a reviewer has rebased it into the history of `tip`.
///
/// The proof is a commit there to which the push would add nothing. The tip itself may not be such
/// a commit, since the reviewer may have gone on to change the same lines.
fn rebased_push(history: &History, mate: &Teammate, tip: Oid) -> Result<Option<Oid>> {
    let repo = history.repo;
    let Some(Review { pushed, .. }) = mate.review else {
        return Ok(None);
    };
    if repo.contains(tip, pushed)? {
        return Ok(None);
    }
    let commits = repo.commits_only_in(tip, &[pushed])?;
    for commit in commits.into_iter().rev().take(NEWEST_COMMITS) {
        if history.merger.added(commit, pushed, &mate.lead)?.is_empty() {
            return Ok(Some(pushed));
        }
    }
    Ok(None)
}

/// Lists the landings that a merged pull request proves.
pub(super) fn merged<'a>(history: &History<'a>, mate: &'a Teammate) -> Result<Vec<Landing>> {
    let repo = history.repo;
    let Some(review) = &mate.review else {
        return Ok(Vec::new());
    };
    let Some(tip) = remote_tip(repo, mate) else {
        return Ok(Vec::new());
    };
    let work = Work::of(history, mate, tip)?;
    if work.is_to_land() {
        return Ok(Vec::new());
    }
    let mut landings = Vec::from_iter(work.observed_landing(mate));
    // A reviewer may have rebased the branch, which then has the pushed work but not its commits.
    if (work.unlanded.is_empty() || !landings.is_empty())
        && !history
            .unlanded(mate, review.pushed, work.target)?
            .is_empty()
        && rebased_push(history, mate, tip)?.is_some()
    {
        let commit = landings
            .first()
            .map_or(work.target, |landing| landing.commit);
        landings.push(Landing::observed(mate, review.pushed, commit));
    }
    Ok(landings)
}

/// Lists the files that the teammate has changed beyond what its remote branch holds.
///
/// Any other change that is there is a reviewer's, unless the teammate pushed it with plain git.
pub(super) fn changed_since(
    history: &History,
    mate: &Teammate,
    work: &Work,
) -> Result<Option<Vec<RepoPath>>> {
    let Some(tip) = remote_tip(history.repo, mate) else {
        return Ok(None);
    };
    let (known, _) = history.merger.join(work.context, tip, &mate.lead)?;
    let mut paths = history.merger.added(known, work.tip, &mate.lead)?;
    for &commit in &work.unlanded {
        if history.has_made(mate, commit) && history.repo.parents(commit)?.len() == 1 {
            paths.extend(history.repo.touched_by(commit)?.iter().cloned());
        }
    }
    Ok(Some(paths))
}

/// Lists the branch's own commits, if it also holds commits that were squashed or dropped since it
/// took them in. `bases` are the tips of the target and of the teammates that it is after.
pub fn own_commits_if_stale(
    history: &History,
    mate: &Teammate,
    work: &Work,
    tip: Oid,
    bases: &[Oid],
) -> Result<Option<Vec<Oid>>> {
    let repo = history.repo;
    let mut known = bases.to_vec();
    for landing in history.landings_since(mate) {
        if bases
            .iter()
            .any(|base| repo.contains(*base, landing.commit) == Ok(true))
        {
            known.push(landing.tip);
        }
    }
    let mut own = repo.commits_only_in(tip, &known)?;
    own.retain(|commit| !work.withdrawn.contains(commit));
    let is_stale = own.len() < repo.commits_only_in(tip, bases)?.len();
    Ok(is_stale.then_some(own))
}
