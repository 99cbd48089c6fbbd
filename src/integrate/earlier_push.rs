//! Checks that a push brings back nothing that either side has taken out since the last one.
//!
//! ```text
//! the teammate        A---B---C    A plain push of C would succeed, and would restore B,
//! its remote branch   A            which a reviewer has forced off the branch.
//! ```

use super::{Survey, Work, review};
use crate::command;
use crate::error::Result;
use crate::git::{Oid, RemoteBranch};
use crate::hint::Command;
use crate::names::Branch;
use crate::problem::Shipping;
use crate::store::{Evidence, Landing, Teammate};

/// What to do with work whose pull request may have been merged with changes that are not known.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum IfUnproven {
    Stop,
    OfferAgain,
}

/// Checks what has become of the last push of a teammate whose work is part of this one.
///
/// That includes a teammate lower in a stack, since the branches above it hold its commits too.
pub fn check_last_push(
    survey: &Survey,
    mate: &Teammate,
    target: &RemoteBranch,
    if_unproven: IfUnproven,
) -> Result<()> {
    let history = &survey.history;
    let repo = history.repo;
    let mate = survey.state.get(&mate.name)?;
    let name = &mate.name;
    let work = survey.select(&[mate])[0].work()?;
    let Some(review) = mate.review.as_ref().filter(|it| repo.has_commit(it.pushed)) else {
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
    let Some(review) = mate.review.as_ref().filter(|it| it.branch == mate.branch()) else {
        return Ok(());
    };
    let pushed = review.pushed;
    if repo.contains(pushed, remote_tip)? {
        let dropped = repo.commits_between(&[pushed], &[remote_tip, work.target])?;
        if let Some(newest) = dropped
            .iter()
            .rfind(|it| repo.contains(work.tip, **it) == Ok(true))
        {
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

/// Finds the tip of a joint branch that was pushed before and is still open, to go on from there.
///
/// If work on it has been amended or dropped since, the branch is built anew. That is refused where
/// it would take a reviewer's commit, or the work of a teammate who is not in `mates`, with it.
pub fn joint_tip(
    survey: &Survey,
    mates: &[&Teammate],
    joint: &RemoteBranch,
) -> Result<Option<Oid>> {
    let history = &survey.history;
    let repo = history.repo;
    for mate in mates {
        check_review_is_merged(survey, mate, joint)?;
    }
    let tracking = &joint.tracking();
    let Some(tip) = repo.tip(tracking)? else {
        return Ok(None);
    };
    if review::has_landed(history, survey.state.get(&mates[0].name)?, tip)? {
        return Ok(None);
    }
    let is_on_it = |mate: &&Teammate| {
        mate.review
            .as_ref()
            .is_some_and(|it| it.branch == joint.branch)
    };
    let members: Vec<&Teammate> = survey.state.teammates().filter(is_on_it).collect();
    if members.is_empty() {
        let rename = None;
        return Err(Shipping::RemoteBranchTaken { tracking, rename }.into());
    }

    check_none_forced_off(survey, mates, joint, tip)?;

    let selected = survey.select(mates);
    let open = repo.commits_only_in(tip, &[selected[0].work()?.target])?;
    let is_a_push = |it: &&Landing| {
        it.evidence == Evidence::Observed && it.from.is_some() && open.contains(&it.commit)
    };
    let pushes: Vec<&Landing> = survey.state.ledger.iter().filter(is_a_push).collect();
    let mut withdrawn = Vec::new();
    for push in &pushes {
        if !is_still_offered(survey, push)? {
            withdrawn.extend(&push.teammate);
        }
    }
    if withdrawn.is_empty() {
        return Ok(Some(tip));
    }

    let is_ours =
        |commit: Oid| !open.contains(&commit) || pushes.iter().any(|it| it.commit == commit);
    let is_unreviewed = is_ours(tip) && pushes.iter().filter_map(|it| it.from).all(is_ours);
    let leaves_nobody_out = members
        .iter()
        .all(|member| mates.iter().any(|it| it.id == member.id));
    if is_unreviewed && leaves_nobody_out && selected.iter().any(|it| it.has_commits_to_land()) {
        return Ok(None);
    }
    withdrawn.sort();
    withdrawn.dedup();
    Err(Shipping::JointHoldsWithdrawn { joint, withdrawn }.into())
}

/// Refuses to go on without what a reviewer has done on the teammate's own branch.
fn check_review_is_merged(survey: &Survey, mate: &Teammate, joint: &RemoteBranch) -> Result<()> {
    let history = &survey.history;
    let mate = survey.state.get(&mate.name)?;
    let own = survey.select(&[mate])[0].work()?.tip;
    if let Some(reviewed) = review::reviewers_tip(history.repo, mate)?
        && !history.merger.holds(own, reviewed)?
        && !review::has_landed_whole(history, mate, reviewed)?
    {
        let name = &mate.name;
        let tracking = &joint.beside(&mate.branch()).tracking();
        return Err(Shipping::RemoteHasMore { name, tracking }.into());
    }
    Ok(())
}

/// Refuses to restore work that was pushed to a joint branch and has been forced off it.
fn check_none_forced_off(
    survey: &Survey,
    mates: &[&Teammate],
    joint: &RemoteBranch,
    tip: Oid,
) -> Result<()> {
    let history = &survey.history;
    let mut dropped = Vec::new();
    let mut others = Vec::new();
    for mate in mates {
        let mate = survey.state.get(&mate.name)?;
        let own = survey.select(&[mate])[0].work()?.tip;
        if let Some(review) = mate.review.as_ref().filter(|it| it.branch == joint.branch)
            && history.merger.holds(own, review.pushed)?
            && !history.merger.holds(tip, review.pushed)?
            && !history
                .merger
                .added(tip, review.pushed, &mate.lead)?
                .is_empty()
        {
            dropped.push(&mate.name);
        } else {
            others.push(&mate.name);
        }
    }
    if dropped.is_empty() {
        return Ok(());
    }
    let branch = &joint.branch;
    Err(Shipping::DroppedFromJoint {
        branch,
        dropped,
        others,
    }
    .into())
}

fn is_still_offered(survey: &Survey, push: &Landing) -> Result<bool> {
    let history = &survey.history;
    let Some(mate) = survey.state.teammates().find(|mate| push.is_of(mate)) else {
        return Ok(false);
    };
    match history.repo.tip(&mate.branch())? {
        Some(tip) => history.merger.holds(tip, push.tip),
        None => Ok(false),
    }
}
