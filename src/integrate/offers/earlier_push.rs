//! Checks that a push brings back nothing that either side has taken out since the last one.
//!
//! ```text
//! the teammate        A---B---C    A plain push of C would succeed, and would restore B,
//! its remote branch   A            which a reviewer has forced off the branch.
//! ```

use std::collections::BTreeSet;

use crate::command;
use crate::error::{Error, Result};
use crate::git::{Merged, Oid, RemoteBranch};
use crate::hint::Command;
use crate::integrate::{Assessment, Survey, Work, review};
use crate::names::Branch;
use crate::paths::RepoPath;
use crate::problem::Shipping;
use crate::store::{LandingKind, Review, Teammate};

/// What to do with work whose pull request may have been merged with changes that are not known.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum IfUnproven {
    Stop,
    OfferAgain,
}

/// Tells that a remote branch offers work which the teammate has all taken back, if one does.
pub fn retraction(survey: &Survey, assessment: &Assessment) -> Option<Error> {
    if !assessment.has_retracted {
        return None;
    }
    still_offered(survey, assessment.mate(), Vec::new())
}

/// Tells that the last push offers changes that were taken back. No `paths` means all of them.
fn still_offered(survey: &Survey, mate: &Teammate, paths: Vec<RepoPath>) -> Option<Error> {
    let problem = Shipping::StillOffered {
        name: &mate.name,
        remote: &review::tracking(survey.history.repo, mate)?,
        is_joint: went_to_joint_branch(survey, mate),
        paths,
    };
    Some(problem.into())
}

fn went_to_joint_branch(survey: &Survey, mate: &Teammate) -> bool {
    let is_it = |review: &Review| {
        let mut pushes = survey
            .state
            .ledger
            .iter()
            .filter(|it| matches!(it.kind, LandingKind::JointPush { .. }));
        review.branch != mate.branch() && pushes.any(|it| it.tip == review.pushed)
    };
    mate.review.as_ref().is_some_and(is_it)
}

/// Checks what has become of the last push of a teammate whose work is part of this one.
///
/// That includes a teammate lower in a stack, since the branches above it hold its commits too.
/// `joint` is the branch of `--together`.
pub fn check_last_push(
    survey: &Survey,
    mate: &Teammate,
    target: &RemoteBranch,
    joint: Option<&Branch>,
    if_unproven: IfUnproven,
) -> Result<()> {
    let history = &survey.history;
    let repo = history.repo;
    let mate = survey.state.get(&mate.name)?;
    let name = &mate.name;
    let work = survey.get(mate)?.work()?;
    let Some(review) = review::last_push(repo, mate) else {
        return Ok(());
    };
    let tracking = &target.beside(&review.branch).tracking();
    if let Some(reviewed) = review::reviewers_tip(repo, mate)?
        && !history.merger.holds(work.tip, reviewed)?
        && !review::keeps_push(history, mate, reviewed)?
    {
        return Err(Shipping::RemoteHasMore { name, tracking }.into());
    }

    check_none_dropped(survey, mate, work, tracking, review.tip)?;

    let is_open = repo.tip(tracking)?.is_some() && !review::has_landed(history, mate, review.tip)?;
    let goes_elsewhere = review.branch != *joint.unwrap_or(&mate.branch());
    if is_open && goes_elsewhere && if_unproven == IfUnproven::Stop {
        check_no_review_is_undone(survey, mate, work, tracking, review)?;
        // A new joint branch takes the place of the old one. In any other case both stay open.
        if joint.is_none() || !went_to_joint_branch(survey, mate) {
            check_nothing_stays_behind(survey, mate, work, review)?;
        }
    }
    if is_open
        || if_unproven == IfUnproven::OfferAgain
        || review::has_landed(history, mate, review.pushed)?
        || review::has_landed_whole(history, mate, review.tip)?
    {
        return Ok(());
    }
    let Some(&fork) = repo.merge_bases(work.target, review.pushed)?.first() else {
        return Ok(());
    };
    let on_target = repo.changed_paths(fork, work.target)?;
    let mut paths = repo.changed_paths(fork, review.pushed)?;
    paths.retain(|path| on_target.binary_search(path).is_ok());
    if paths.is_empty() {
        return Ok(());
    }
    Err(Shipping::MayBeMerged {
        name,
        tracking,
        paths,
    }
    .into())
}

/// Refuses to leave changes on offer that the teammate has taken back, since teamtree follows only
/// the branch of the last push.
fn check_nothing_stays_behind(
    survey: &Survey,
    mate: &Teammate,
    work: &Work,
    review: &Review,
) -> Result<()> {
    let merger = &survey.history.merger;
    let on_offer = merger.paths_changed_by_merging(work.target, review.tip, &mate.lead)?;
    let mut paths =
        merger.paths_changed_by_merging(work.context.commit, review.pushed, &mate.lead)?;
    paths.retain(|path| on_offer.contains(path) && !work.paths.contains(path));
    if paths.is_empty() {
        return Ok(());
    }
    match still_offered(survey, mate, paths) {
        Some(refusal) => Err(refusal),
        None => Ok(()),
    }
}

/// Refuses to offer on another branch what a review has taken out of the last push.
fn check_no_review_is_undone(
    survey: &Survey,
    mate: &Teammate,
    work: &Work,
    tracking: &Branch,
    review: &Review,
) -> Result<()> {
    let merger = &survey.history.merger;
    let repo = merger.repo;
    let lead = &mate.lead;
    let Some(start) = merger.join_all(&merger.bases(work.target, review.pushed)?, lead)? else {
        return Ok(());
    };
    // Merges two commits from a base, and lists where that changes the first or conflicts.
    let changes = |base: Oid, ours: Oid, theirs: Oid| -> Result<(BTreeSet<RepoPath>, Merged)> {
        let merged = merger.merge_from(base, ours, theirs, lead)?;
        let mut paths = BTreeSet::from_iter(repo.changed_paths(ours, merged.tree)?);
        paths.extend(merged.conflicts.iter().cloned());
        Ok((paths, merged))
    };
    let (taken_off_the_branch, _) = changes(start, review.tip, review.pushed)?;
    let (new_to_the_teammate, merged) = changes(review.pushed, work.tip, review.tip)?;
    let mut paths = Vec::from_iter(&taken_off_the_branch & &new_to_the_teammate);
    // On a joint branch, other teammates change shared files too.
    let others = survey
        .assessments
        .iter()
        .filter(|it| *it.name() != mate.name);
    for other in others.filter_map(|it| it.work.as_ref().ok()) {
        paths.retain(|path| !other.paths.contains(path));
    }
    if paths.is_empty() || merger.holds(work.tip, review.tip)? {
        return Ok(());
    }
    let mut with_review = None;
    if !paths.iter().any(|path| merged.conflicts.contains(path)) {
        with_review = Some(repo.throwaway(merged.tree, &[work.tip])?.short());
    }
    let problem = Shipping::ReviewedElsewhere {
        with_review,
        name: &mate.name,
        git: mate.git(),
        tracking,
        paths,
    };
    Err(problem.into())
}

/// Refuses to restore commits that were forced off a teammate's own branch, now at `remote_tip`.
fn check_none_dropped(
    survey: &Survey,
    mate: &Teammate,
    work: &Work,
    tracking: &Branch,
    remote_tip: Oid,
) -> Result<()> {
    let repo = survey.history.repo;
    let name = &mate.name;
    let Some(review) = mate.own_review() else {
        return Ok(());
    };
    let pushed = review.pushed;
    if repo.contains(pushed, remote_tip)? {
        let dropped = repo.commits_between(&[pushed], &[remote_tip, work.target])?;
        let lacking = repo.commits_between(&dropped, &[work.tip])?;
        if let Some(newest) = dropped.iter().rfind(|it| !lacking.contains(it)) {
            return Err(Shipping::DroppedByReviewer {
                name,
                tracking,
                leave_out: mate.git().args([
                    "rebase",
                    "--onto",
                    &remote_tip.short(),
                    &newest.short(),
                ]),
                rename: rename_command(mate),
            }
            .into());
        }
    }
    Ok(())
}

/// Makes the command that gives a teammate's branch a name which the remote does not have.
pub fn rename_command(mate: &Teammate) -> Command {
    let other_name = format!("{}-{}", mate.branch(), mate.id);
    command!["git", "branch", "--move", mate.branch(), other_name]
}
