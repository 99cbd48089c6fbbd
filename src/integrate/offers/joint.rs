//! Finds out how a push with `--together` can go on from the branch that an earlier one has made.
//!
//! ```text
//! the teammate       A---B---C    C takes back a line of B. B was pushed, and a reviewer has
//! the joint branch   A---M---B'   rebased it. Only a merge from B takes that line out of B'.
//! ```
//!
//! The ledger has an entry for each teammate's part in each such push.

use std::collections::BTreeMap;

use crate::error::Result;
use crate::git::{Oid, RemoteBranch, Repo};
use crate::integrate::links::Link;
use crate::integrate::{Survey, review};
use crate::paths::RepoPath;
use crate::problem::Shipping;
use crate::store::{Landing, LandingKind, Teammate};

/// Finds the tip of a joint branch that was pushed before and is still open, to go on from there.
///
/// If work on it has been amended or dropped since, the branch is built anew. That is refused where
/// it would take a reviewer's commit, or the work of a teammate who is not in `mates`, with it.
pub fn open_tip(
    survey: &mut Survey,
    mates: &[&Teammate],
    joint: &RemoteBranch,
) -> Result<Option<Oid>> {
    let repo = survey.history.repo;
    for mate in mates {
        check_review_is_merged(survey, mate, joint)?;
    }
    let tracking = &joint.tracking();
    let Some(tip) = repo.tip(tracking)? else {
        return Ok(None);
    };
    if review::has_landed(&survey.history, survey.state.get(&mates[0].name)?, tip)? {
        return Ok(None);
    }
    let is_on_it = |mate: &&Teammate| {
        let review = mate.review.as_ref();
        review.is_some_and(|it| it.branch == joint.branch)
    };
    let members: Vec<&Teammate> = survey.state.teammates().filter(is_on_it).collect();
    if members.is_empty() {
        let rename = None;
        return Err(Shipping::RemoteBranchTaken { tracking, rename }.into());
    }

    let target = survey.select(mates)[0].work()?.target;
    let open = repo.commits_only_in(tip, &[target])?;
    let all_pushes = survey
        .state
        .ledger
        .iter()
        .filter(|it| matches!(it.kind, LandingKind::JointPush { .. }));
    let pushes: Vec<&Landing> = all_pushes.filter(|it| open.contains(&it.commit)).collect();
    let mut rebased = Vec::new();
    let mut reworked = Vec::new();
    for (push, paths) in pushes_elsewhere(survey, mates[0], target, &open)? {
        match review::find_copy(&survey.history, mates[0], &open, push.tip)? {
            Some(commit) => rebased.push(Landing {
                commit,
                kind: LandingKind::Observed,
                ..push.clone()
            }),
            None if has_a_file_of(repo, tip, push, &paths)? => reworked.push(push),
            None => {}
        }
    }
    for push in &rebased {
        let link = Link {
            holder: push.commit,
            held: push.tip,
        };
        survey.history.observe(mates[0], link)?;
    }
    check_none_forced_off(survey, mates, joint, tip)?;

    let mut withdrawn = Vec::new();
    for push in pushes.iter().copied().chain(reworked).chain(&rebased) {
        if !is_still_offered(survey, push)? {
            withdrawn.extend(&push.teammate);
        }
    }
    if withdrawn.is_empty() {
        return Ok(Some(tip));
    }

    let is_ours =
        |commit: Oid| !open.contains(&commit) || pushes.iter().any(|it| it.commit == commit);
    let starts = pushes
        .iter()
        .map(|it| it.start(repo))
        .collect::<Result<Vec<_>>>()?;
    let is_unreviewed = is_ours(tip) && starts.into_iter().all(is_ours);
    let leaves_nobody_out = members
        .iter()
        .all(|member| mates.iter().any(|it| it.id == member.id));
    let has_work = survey
        .select(mates)
        .iter()
        .any(|it| it.has_commits_to_land());
    if is_unreviewed && leaves_nobody_out && has_work {
        return Ok(None);
    }
    withdrawn.sort();
    withdrawn.dedup();
    Err(Shipping::JointHoldsWithdrawn { joint, withdrawn }.into())
}

/// Finds each teammate's last push that has not landed, and whose commit is not among `open`. A
/// reviewer may have made those commits out of it. Each comes with the files that it changes.
fn pushes_elsewhere<'a>(
    survey: &Survey<'a>,
    model: &Teammate,
    target: Oid,
    open: &[Oid],
) -> Result<Vec<(&'a Landing, Vec<RepoPath>)>> {
    let merger = &survey.history.merger;
    let pushes = survey
        .state
        .ledger
        .iter()
        .filter(|it| matches!(it.kind, LandingKind::JointPush { .. }));
    let last_of_each: BTreeMap<_, &Landing> = pushes.map(|it| (&it.teammate, it)).collect();
    let mut found = Vec::new();
    for push in last_of_each.into_values() {
        if push.target != model.target
            || open.contains(&push.commit)
            || !merger.repo.has_commit(push.tip)
            || merger.holds(target, push.tip)?
        {
            continue;
        }
        let mut paths = merger.paths_changed_by_merging(target, push.tip, &model.lead)?;
        // Another teammate may have done the same work since.
        let others = survey
            .assessments
            .iter()
            .filter(|it| !push.is_of(it.mate()));
        for other in others {
            paths.retain(|path| !other.unlanded.contains(path));
        }
        if !paths.is_empty() {
            found.push((push, paths));
        }
    }
    Ok(found)
}

/// Tells whether the commit `tip` has any of these files just as a push has it.
fn has_a_file_of(repo: &Repo, tip: Oid, push: &Landing, paths: &[RepoPath]) -> Result<bool> {
    for path in paths {
        if repo.file_entry(push.tip, path)? == repo.file_entry(tip, path)? {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Refuses to go on without what a reviewer has done on the teammate's own branch.
fn check_review_is_merged(survey: &Survey, mate: &Teammate, joint: &RemoteBranch) -> Result<()> {
    let history = &survey.history;
    let mate = survey.state.get(&mate.name)?;
    let own = survey.get(mate)?.work()?.tip;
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
        let own = survey.get(mate)?.work()?.tip;
        if let Some(review) = mate.review.as_ref().filter(|it| it.branch == joint.branch)
            && history.merger.holds(own, review.pushed)?
            && !history.merger.holds(tip, review.pushed)?
            && !history
                .merger
                .paths_changed_by_merging(tip, review.pushed, &mate.lead)?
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
    if survey.find(&mate.name).is_some_and(|it| it.has_retracted) {
        return Ok(false);
    }
    match history.repo.tip(&mate.branch())? {
        Some(tip) => history.merger.holds(tip, push.tip),
        None => Ok(false),
    }
}
