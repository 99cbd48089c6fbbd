//! Tells what has become of work that was pushed for review, as far as the last fetch shows.
//!
//! ```text
//! origin/main        A-------S    S is a squash of the pull request.
//!                     \
//! the teammate         B          S differs from B, since a reviewer has changed it.
//!                       \
//! its remote branch      R        But S has all of R, and R has B. So B has landed.
//! ```

use std::collections::BTreeSet;

use crate::error::{Error, Result};
use crate::git::{Entry, Oid, RemoteBranch, Repo};
use crate::integrate::links::Link;
use crate::integrate::{History, Sides, Work};
use crate::paths::RepoPath;
use crate::store::{Review, Teammate};

/// How many of a rebased branch's newest commits are searched for the work that was pushed.
const NEWEST_COMMITS: usize = 50;

/// Returns the teammate's last push, unless git has collected the commit that was pushed.
pub(in crate::integrate) fn last_push<'a>(repo: &Repo, mate: &'a Teammate) -> Option<&'a Review> {
    mate.review.as_ref().filter(|it| repo.has_commit(it.pushed))
}

/// Finds the last known tip of the remote branch that holds the teammate's work.
pub fn remote_tip(repo: &Repo, mate: &Teammate) -> Option<Oid> {
    let fetched = repo.tip(&tracking(repo, mate)?.tracking()).ok()?;
    let tip = fetched.unwrap_or(mate.review.as_ref()?.tip);
    repo.has_commit(tip).then_some(tip)
}

/// Finds the tip of the teammate's own remote branch, if someone else has added to that.
pub fn reviewers_tip(repo: &Repo, mate: &Teammate) -> Result<Option<Oid>> {
    let Some(review) = mate.own_review() else {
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
    Ok(holder(history, mate, commit)?.is_some())
}

/// Finds a commit of the teammate's target that has all of the work up to `tip`.
fn holder(history: &History, mate: &Teammate, tip: Oid) -> Result<Option<Oid>> {
    let target = history.target_of(mate)?;
    if history.merger.holds(target, tip)? {
        return Ok(Some(target));
    }
    if let Some(link) = history
        .proof_of_landing(Sides { mate, tip, target })?
        .last()
    {
        return Ok(Some(link.holder));
    }
    let observed = Work::of(history, mate, tip)?.observed_landing(history, mate)?;
    Ok(observed.map(|landing| landing.commit))
}

/// Tells whether the remote branch at `tip` has landed, with all that the teammate had pushed to it.
/// A reviewer's later commit may have changed that work, but no forced push has taken any away.
pub fn has_landed_whole<'a>(history: &History<'a>, mate: &'a Teammate, tip: Oid) -> Result<bool> {
    Ok(has_landed(history, mate, tip)? && keeps_push(history, mate, tip)?)
}

pub(in crate::integrate) fn keeps_push(
    history: &History,
    mate: &Teammate,
    tip: Oid,
) -> Result<bool> {
    let Some(review) = last_push(history.repo, mate) else {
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
    Ok(find_copy(history, mate, &commits, pushed)?.map(|_| pushed))
}

/// Finds the newest of these commits, given parents first, to which `pushed` would add nothing.
pub(in crate::integrate) fn find_copy(
    history: &History,
    mate: &Teammate,
    commits: &[Oid],
    pushed: Oid,
) -> Result<Option<Oid>> {
    for &commit in commits.iter().rev().take(NEWEST_COMMITS) {
        if history
            .merger
            .paths_changed_by_merging(commit, pushed, &mate.lead)?
            .is_empty()
        {
            return Ok(Some(commit));
        }
    }
    Ok(None)
}

/// Returns the remote branch of the teammate's last push, as this clone tracks it.
pub fn tracking(repo: &Repo, mate: &Teammate) -> Option<RemoteBranch> {
    let target = repo.remote_of(mate.target.as_ref()?).ok()??;
    Some(target.beside(&mate.review.as_ref()?.branch))
}

/// Tells whether the teammate has taken back all of its work, and a remote branch still offers it.
pub(in crate::integrate) fn has_retracted<'a>(
    history: &History<'a>,
    mate: &'a Teammate,
    work: &Work,
) -> Result<bool> {
    let repo = history.repo;
    let (Some(review), Some(remote)) = (last_push(repo, mate), tracking(repo, mate)) else {
        return Ok(false);
    };
    let Some(open) = repo.tip(&remote.tracking())? else {
        return Ok(false);
    };
    let offers_work = |tip| Ok::<_, Error>(Work::of(history, mate, tip)?.is_to_land());
    Ok(mate.ships_by_push()
        && !work.is_to_land()
        && offers_work(review.pushed)?
        && offers_work(open)?
        && keeps_push(history, mate, open)?)
}

/// Finds a file's version with what reviewers have done to it on the teammate's own remote branch.
///
/// It is `None` if they have not touched the file, and `Some(None)` if they have deleted it.
pub fn reviewed_version(
    history: &History,
    mate: &Teammate,
    work: &Work,
    path: &RepoPath,
) -> Result<Option<Option<Entry>>> {
    let repo = history.repo;
    let is_own_branch = mate.own_review().is_some();
    let Some(tip) = remote_tip(repo, mate).filter(|_| is_own_branch) else {
        return Ok(None);
    };
    // The teammate may have rebased a reviewer's commit since, and then only the reflog has it.
    let mut tips = vec![tip];
    if let Some(remote) = tracking(repo, mate) {
        let moves = repo.reflog(&remote.tracking().reference())?;
        let since_up = moves
            .iter()
            .filter(|it| it.time >= mate.created.as_second());
        tips.extend(since_up.filter_map(|it| it.commits.last()));
    }
    tips.reverse();
    let open = repo.commits_between(&tips, &[work.context.commit])?;
    for commit in repo
        .commits_touching(&open, |it| it == path)?
        .into_iter()
        .rev()
    {
        let is_a_reviewers = history.maker(commit).is_none()
            && repo.parents(commit)?.len() == 1
            && !work.suspicion.dropped.contains(&commit);
        if is_a_reviewers {
            let merged = history
                .merger
                .merge(work.baseline(history, mate)?, commit, &mate.lead)?;
            let version = repo.file_entry(merged.tree, path)?;
            return Ok(Some(version).filter(|_| !merged.conflicts.contains(path)));
        }
    }
    Ok(None)
}

/// Adds the links that these teammates' merged pull requests prove.
pub(in crate::integrate) fn observe_merged(
    history: &mut History,
    mates: &[&Teammate],
) -> Result<()> {
    let state = history.state;
    let mates: Vec<&Teammate> = mates.iter().filter_map(|it| state.by_id(it.id)).collect();
    for mate in state.with_predecessors(&mates)? {
        let Some(tip) = remote_tip(history.repo, mate) else {
            continue;
        };
        let Some(holder) = holder(history, mate, tip)? else {
            continue;
        };
        // A reviewer may have rebased the branch, which then has the pushed work but not its commits.
        for held in [Some(tip), rebased_push(history, mate, tip)?]
            .into_iter()
            .flatten()
        {
            if !history.merger.holds(history.target_of(mate)?, held)? {
                history.observe(mate, Link { holder, held })?;
            }
        }
    }
    Ok(())
}

/// Lists the files that the teammate has changed beyond what its remote branch holds.
///
/// Any other change that is there is a reviewer's, unless the teammate pushed it with plain git.
pub(in crate::integrate) fn changed_since(
    history: &History,
    mate: &Teammate,
    work: &Work,
    is_in_question: impl Fn(&RepoPath) -> bool,
) -> Result<Option<Vec<RepoPath>>> {
    let Some(tip) = remote_tip(history.repo, mate) else {
        return Ok(None);
    };
    let (known, _) = history.merger.join(work.context.commit, tip, &mate.lead)?;
    let mut paths = history
        .merger
        .paths_changed_by_merging(known, work.tip, &mate.lead)?;
    let mut touched = BTreeSet::new();
    for &commit in &work.unlanded {
        if history.has_made(mate, commit) && history.repo.parents(commit)?.len() == 1 {
            touched.extend(history.repo.touched_by(commit)?.iter().cloned());
        }
    }
    // Its own commits may only repeat a reviewer's, as after a rebase, or go back to that version.
    for path in touched.into_iter().filter(is_in_question) {
        let version = history.repo.file_entry(work.tip, &path)?;
        if reviewed_version(history, mate, work, &path)? != Some(version) {
            paths.push(path);
        }
    }
    Ok(Some(paths))
}
