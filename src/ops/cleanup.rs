//! `cleanup`: merge, then remove each teammate that may go.

use schemars::JsonSchema;
use serde::Serialize;

use super::diff::Stat;
use super::fate::{Action, Fate, Finish};
use super::merge::{self, Attempt, Landing};
use super::operation::Recording;
use super::recover::recover;
use super::withdrawn::{self, Taint};
use super::{Identity, Outcome};
use crate::checkout::tasks;
use crate::error::{Error, Result};
use crate::integrate::{Merger, Standing, Survey, Uncommitted};
use crate::names::Name;
use crate::ownership::Mode;
use crate::paths::{DiskPath, RepoPath};
use crate::safety::rescue::Rescue;
use crate::safety::{self, Intent, trash};
use crate::store::{State, Teammate, log};
use crate::system::processes::Callers;
use crate::system::{disk, interrupt};
use crate::workspace::{Effect, Progress, Workspace};

pub struct Request {
    pub names: Vec<Name>,
    pub finish: Finish,
    pub merge: merge::Options,
    pub callers: Callers,
}

impl Request {
    /// Removes those that are unmodified or have landed, and touches no other.
    pub fn without_merging(names: Vec<Name>, callers: Callers) -> Request {
        let merge =
            merge::Options { uncommitted: Uncommitted::Stops, into: None, verify: crate::integrate::Verify::Run };
        Request { names, finish: Finish::NoMerge, merge, callers }
    }
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "CleanupReport")]
pub struct Report {
    pub dry_run: bool,
    pub teammates: Vec<Entry>,
    pub landed: Vec<Landing>,
    /// Teammates that stay, and had synced work that went without landing.
    pub tainted: Vec<Taint>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "CleanupEntry")]
pub struct Entry {
    #[serde(flatten)]
    pub identity: Identity,
    pub action: Action,
    pub merged: bool,
    /// Why it was kept.
    pub reason: Option<String>,
    /// What `--commit` committed.
    pub committed: Vec<RepoPath>,
    /// The files and folders that went into its rescue.
    pub rescued: Vec<RepoPath>,
    /// The folder of its rescue.
    pub rescue: Option<DiskPath>,
    /// Of its work, where that was rescued and not merged.
    pub diffstat: Option<Stat>,
    /// Its `TEAMTREE_OUT`, if it left anything there.
    pub out: Option<DiskPath>,
}

pub fn cleanup(ws: &Workspace, request: &Request, effect: Effect) -> Result<Outcome<Report>> {
    let state = recover(ws, effect)?;
    let mates = select(ws, &state, &request.names)?;
    let mut recording = Recording::new(ws, mates.first().and_then(|mate| mate.team.clone()));
    let outcome = merge_and_remove(ws, &state, &mates, request, effect, &mut recording);
    recording.finish()?;
    if effect == Effect::Apply {
        trash::empty_in_background(&ws.store, &ws.here.common)?;
    }
    outcome
}

/// A name that has gone already is no error, so that a repeat after a crash succeeds.
fn select<'a>(ws: &Workspace, state: &'a State, names: &[Name]) -> Result<Vec<&'a Teammate>> {
    let (present, missing): (Vec<Name>, Vec<Name>) = names.iter().cloned().partition(|name| state.find(name).is_some());
    let removed = if missing.is_empty() { Vec::new() } else { Rescue::all(&ws.store)? };
    match missing.iter().find(|name| removed.iter().all(|rescue| rescue.teammate.name != **name)) {
        Some(unknown) => Err(state.unknown(unknown)),
        None if present.is_empty() && !names.is_empty() => Ok(Vec::new()),
        None => state.select(&present, &ws.team(state)),
    }
}

fn merge_and_remove(
    ws: &Workspace,
    state: &State,
    mates: &[&Teammate],
    request: &Request,
    effect: Effect,
    recording: &mut Recording,
) -> Result<Outcome<Report>> {
    let writers: Vec<&Teammate> = mates.iter().copied().filter(|mate| mate.rights.mode == Mode::Write).collect();
    let mut attempt = Attempt::default();
    if request.finish == Finish::Merge && !writers.is_empty() {
        attempt = merge::attempt(ws, state, &writers, &request.merge, effect, recording)?;
    } else if request.merge.uncommitted == Uncommitted::Joins {
        attempt.committed = merge::commit_all(ws, state, &writers, effect)?;
    }
    let state = &if effect == Effect::Apply { ws.store.read()? } else { state.clone() };
    let mates: Vec<&Teammate> = mates.iter().filter_map(|mate| state.by_id(mate.id)).collect();
    let is_complete = |standings: &Vec<Standing>| {
        mates.iter().all(|mate| standings.iter().any(|standing| standing.mate().id == mate.id))
    };
    let survey = match attempt.standings.take().filter(is_complete) {
        Some(standings) => Survey { state, merger: Merger::new(ws.repo()?, &state.landings), standings, unborn: None },
        None => Survey::around(ws, state, &mates, request.callers)?,
    };

    let (mut teammates, mut errors, mut discarded) = (Vec::new(), attempt.stops.clone(), Vec::new());
    for standing in survey.select(&mates) {
        let (name, merged) = (standing.name(), attempt.has_merged(standing.name()));
        let committed = attempt.committed_by(name);
        let would_be_settled = merged
            || request.finish == Finish::KeepBranch
                && !committed.is_empty()
                && committed == standing.sight.uncommitted();
        let mut fate =
            Fate::of(standing, &survey.standings, request.finish, effect == Effect::DryRun && would_be_settled);
        let mut entry = Entry::new(standing.mate(), merged, committed);
        if let Fate::Goes(action, intent) = fate {
            interrupt::check()?;
            entry.diffstat = (action == Action::Rescue).then(|| Stat::of(&survey, standing).ok()).flatten();
            match remove(ws, state, standing, intent, request.callers, effect, recording, &mut entry) {
                Ok(()) if action != Action::Merge && standing.has_commits_to_land() => {
                    discarded.extend(standing.sight.tip.map(|tip| (standing.mate(), tip)))
                }
                Ok(()) => {}
                Err(error) => fate = Fate::kept_for(error),
            }
        }
        entry.action = if merged && fate.action() == Action::Remove { Action::Merge } else { fate.action() };
        entry.reason = fate.reason();
        errors.extend(fate.untold_error(standing, &attempt.stops));
        if request.finish == Finish::Merge
            && attempt.stops.is_empty()
            && matches!(fate, Fate::Stays { error: None, .. })
        {
            errors.push(
                Error::unfinished(format!("{name} committed more during the merge"))
                    .hint(format!("To land that too: teamtree cleanup {name}")),
            );
        }
        teammates.push(entry);
    }
    let staying = survey.standings.iter().filter(|standing| {
        teammates.iter().all(|entry| entry.identity.name != *standing.name() || entry.action == Action::Keep)
    });
    let tainted = withdrawn::by_discard(&survey, &discarded, staying)?;
    Ok(Outcome::new(Report { dry_run: effect == Effect::DryRun, teammates, landed: attempt.landed, tainted }, errors))
}

impl Entry {
    fn new(mate: &Teammate, merged: bool, committed: Vec<RepoPath>) -> Entry {
        let out = disk::children(&mate.out()).is_ok_and(|reports| !reports.is_empty()).then(|| mate.out().into());
        Entry {
            identity: mate.into(),
            action: Action::Keep,
            merged,
            reason: None,
            committed,
            rescued: Vec::new(),
            rescue: None,
            diffstat: None,
            out,
        }
    }
}

#[expect(clippy::too_many_arguments)]
fn remove(
    ws: &Workspace,
    state: &State,
    standing: &Standing,
    intent: Intent,
    callers: Callers,
    effect: Effect,
    recording: &mut Recording,
    entry: &mut Entry,
) -> Result<()> {
    let (mate, settings) = (standing.mate(), state.settings(standing.mate()));
    if effect == Effect::DryRun {
        let clearance = standing.sight.clear(ws, state, Intent::Discard)?;
        entry.rescued = clearance.to_rescue().iter().filter(|path| !entry.committed.contains(path)).cloned().collect();
        return Ok(());
    }
    let mut sight = standing.sight.clone();
    if sight.worktree.is_ok() && tasks::teardown_of(mate, settings).is_some() {
        if let Err(error) = tasks::run_teardown(ws, mate, settings)
            && intent != Intent::Discard
        {
            return Err(Error::unfinished(error.message)
                .hint(format!("To remove it all the same: teamtree cleanup --discard {}", mate.name)));
        }
        sight = safety::look(ws, &[mate], callers)?.swap_remove(0);
        if intent == Intent::Finished && sight.tip != standing.sight.tip {
            return Err(Error::unfinished(format!("{} committed more during its teardown", mate.name)));
        }
    }
    ws.report(Progress::Working(&format!("Removing {}", mate.name)));
    let clearance = sight.clear(ws, state, intent)?;
    entry.rescued = clearance.to_rescue().to_vec();
    let removed = safety::remove(ws, clearance, Some(recording.id()?)).inspect_err(|_| entry.rescued.clear())?;
    entry.rescued.extend(removed.late);
    entry.rescue = removed.rescue.map(|rescue| rescue.folder(&ws.store).into());
    ws.log(state, log::Kind::Remove, mate.name.as_str());
    Ok(())
}
