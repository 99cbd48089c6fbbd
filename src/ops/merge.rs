//! `merge` lands the selected teammates' work, all of it or none.
//!
//! It applies `--into` and `--commit`, plans the landing, and carries the plan out. A dry run stops
//! at the plan. If someone commits to the target meanwhile, perhaps while `verify` runs, the plan
//! is out of date, and `merge` makes a new one.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::Serialize;

use super::{Identity, Outcome};
use crate::authority::{self, Scope};
use crate::error::{Code, Error, Result};
use crate::git::{Oid, RefChange};
use crate::integrate::{
    Assessment, Built, Landed, Plan, Route, Survey, Uncommitted, Verify, check_nothing_stranded,
    land,
};
use crate::names::{Branch, Name};
use crate::ownership::Mode;
use crate::paths::RepoPath;
use crate::problem::{Merge, Rights, Shipping};
use crate::safety::operation::Recording;
use crate::safety::recover::recover;
use crate::safety::{displaced, queue};
use crate::store::{State, Teammate, log};
use crate::system::processes::Callers;
use crate::tools;
use crate::workspace::{Effect, Progress, Workspace};

/// A merge gives up when its target has moved under it this many times.
const ATTEMPTS: usize = 8;

/// How a merge is to go.
#[derive(Default)]
pub struct Options {
    pub uncommitted: Uncommitted,
    pub into: Option<Branch>,
    pub verify: Verify,
    /// The message of each commit that teamtree makes.
    pub message: Option<String>,
}

/// What landed, and whose work it was.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "MergeReport")]
pub struct Report {
    pub dry_run: bool,
    pub teammates: Vec<Entry>,
    pub landed: Vec<Landing>,
}

/// What became of one teammate's work.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "MergeEntry")]
pub struct Entry {
    #[serde(flatten)]
    pub identity: Identity,
    pub merged: bool,
    /// What `--commit` committed.
    pub committed: Vec<RepoPath>,
}

/// The work that landed on one target.
#[derive(Serialize, JsonSchema)]
pub struct Landing {
    pub target: Branch,
    pub from: Oid,
    /// The target's new tip. It is null in a dry run.
    pub to: Option<Oid>,
    pub teammates: Vec<Name>,
    pub files: usize,
    /// The teammates whose commits were made again, to leave out history that had been dropped.
    pub rewritten: Vec<Name>,
    /// The files that `[regenerate]` made again.
    pub regenerated: Vec<RepoPath>,
    /// The commands that install from the lock files that have changed.
    pub install: Vec<String>,
}

impl Landing {
    fn of(route: &Route, built: Option<&Built>) -> Landing {
        let changed = route.steps.iter().flat_map(|step| &step.paths);
        let regenerated = route.regenerate.paths();
        let lock_files = BTreeSet::from_iter(changed.chain(&regenerated));
        let install = |path: &RepoPath| {
            let tool = tools::locking(path).filter(|tool| !tool.install.is_empty())?;
            Some(super::init::run_in(
                path.as_path().parent()?.to_str()?,
                &tool.install,
            ))
        };
        Landing {
            install: lock_files.into_iter().filter_map(install).collect(),
            target: route.target.clone(),
            from: route.from,
            to: built.map(|built| built.tip),
            teammates: route
                .steps
                .iter()
                .map(|step| step.mate.name.clone())
                .collect(),
            files: route.files,
            regenerated,
            rewritten: built
                .map(|built| built.rewritten.clone())
                .unwrap_or_default(),
        }
    }
}

/// What became of the merging part of `merge` or `cleanup`.
#[derive(Default)]
pub(super) struct Attempt {
    pub landed: Vec<Landing>,
    pub committed: Vec<(Name, Vec<RepoPath>)>,
    pub stops: Vec<Error>,
    /// The last look at the teammates, if nothing has changed since.
    pub assessments: Option<Vec<Assessment>>,
}

impl Attempt {
    pub fn has_merged(&self, name: &Name) -> bool {
        self.landed
            .iter()
            .any(|landing| landing.teammates.contains(name))
    }

    pub fn committed_by(&self, name: &Name) -> Vec<RepoPath> {
        self.committed
            .iter()
            .filter(|(by, _)| by == name)
            .flat_map(|(_, paths)| paths.clone())
            .collect()
    }
}

pub fn merge(
    ws: &Workspace,
    names: &[Name],
    options: &Options,
    effect: Effect,
) -> Result<Outcome<Report>> {
    let state = recover(ws, effect)?;
    let mates = select_writers(ws, &state, names)?;
    let mut recording = Recording::new(ws, mates.first().and_then(|mate| mate.team.clone()));
    let attempt = attempt(ws, &state, &mates, options, effect, &mut recording);
    recording.finish()?;
    let attempt = attempt?;

    let entry = |mate: &&Teammate| Entry {
        identity: Identity {
            target: options.into.clone().or(mate.target.clone()),
            ..(*mate).into()
        },
        merged: attempt.has_merged(&mate.name),
        committed: attempt.committed_by(&mate.name),
    };
    let teammates = mates.iter().map(entry).collect();
    let report = Report {
        dry_run: effect == Effect::DryRun,
        teammates,
        landed: attempt.landed,
    };
    Ok(Outcome::new(report, attempt.stops))
}

/// Picks the teammates whose work is meant. A scratch teammate is meant only when it is named.
pub(super) fn select_writers<'a>(
    ws: &Workspace,
    state: &'a State,
    names: &[Name],
) -> Result<Vec<&'a Teammate>> {
    let mut mates = state.select(names, &ws.team(state))?;
    if names.is_empty() {
        mates.retain(|mate| mate.rights.mode == Mode::Write);
    }
    match mates.iter().find(|mate| mate.rights.mode == Mode::ReadOnly) {
        Some(mate) => Err(Rights::ReadOnly { name: &mate.name }.into()),
        None => Ok(mates),
    }
}

pub(super) fn attempt(
    ws: &Workspace,
    state: &State,
    mates: &[&Teammate],
    options: &Options,
    effect: Effect,
    recording: &mut Recording,
) -> Result<Attempt> {
    check_can_merge(ws, state, mates, options)?;
    let state = retarget(ws, state, mates, options.into.as_ref(), effect)?;
    let mut attempt = Attempt {
        committed: commit_all(ws, &state, mates, options, effect)?,
        ..Attempt::default()
    };
    match effect {
        Effect::DryRun => attempt.foresee(ws, &state, mates, options)?,
        Effect::Apply => {
            let targets = still_there(&state, mates)
                .into_iter()
                .filter_map(|mate| mate.target.as_ref());
            let _turn = queue::wait_for_turn(ws, targets)?;
            attempt.land(ws, mates, options, recording)?;
        }
    }
    Ok(attempt)
}

fn check_can_merge(
    ws: &Workspace,
    state: &State,
    mates: &[&Teammate],
    options: &Options,
) -> Result<()> {
    let into = match &options.into {
        Some(into) => Some(ws.repo()?.target_named(into)?),
        None => None,
    };
    for mate in mates {
        if let Some(target) = into.as_ref().or(mate.target.as_ref())
            && target.is_remote()
        {
            return Err(Shipping::TargetIsRemote {
                target,
                is_new: into.is_some(),
            }
            .into());
        }
        let has_no_use = !state.settings(mate).strategy.takes_message()
            && options.uncommitted == Uncommitted::Stops;
        if options.message.is_some() && has_no_use {
            return Err(Shipping::MessageWithRebase.into());
        }
    }
    Ok(())
}

/// Looks the teammates up in a newer state, and leaves out those that have been removed.
pub(super) fn still_there<'a>(state: &'a State, mates: &[&Teammate]) -> Vec<&'a Teammate> {
    mates
        .iter()
        .filter_map(|mate| state.by_id(mate.id))
        .collect()
}

impl Attempt {
    fn foresee(
        &mut self,
        ws: &Workspace,
        state: &State,
        mates: &[&Teammate],
        options: &Options,
    ) -> Result<()> {
        let mates = still_there(state, mates);
        let mut survey = Survey::around(ws, state, &mates, Callers::Count)?;
        survey.unborn = options.into.clone();
        let plan = Plan::make(ws, &survey, &mates, options.uncommitted)?;
        if plan.stops.is_empty() {
            self.landed = plan
                .routes
                .iter()
                .map(|route| Landing::of(route, None))
                .collect();
        }
        self.stops = plan.stops;
        self.assessments = Some(survey.assessments);
        Ok(())
    }

    /// Plans and lands, and does both again if someone commits to a target meanwhile.
    fn land(
        &mut self,
        ws: &Workspace,
        mates: &[&Teammate],
        options: &Options,
        recording: &mut Recording,
    ) -> Result<()> {
        for _ in 0..ATTEMPTS {
            let state = ws.store.read()?;
            let mates = still_there(&state, mates);
            let survey = Survey::around(ws, &state, &mates, Callers::Count)?;
            let plan = Plan::make(ws, &survey, &mates, Uncommitted::Stops)?;
            if !plan.stops.is_empty() || plan.routes.is_empty() {
                log_refusals(ws, &state, &plan.stops);
                self.stops = plan.stops;
                self.assessments = Some(survey.assessments);
                return Ok(());
            }
            ws.report(Progress::Working("Merging"));
            let mut on_move =
                |route: &Route, built: &Built| self.landed.push(Landing::of(route, Some(built)));
            match land(
                ws,
                &survey,
                &plan,
                options.verify,
                options.message.as_deref(),
                recording.id()?,
                &mut on_move,
            ) {
                Ok(Landed::All) => return Ok(()),
                Ok(Landed::Overtaken) => {}
                Err(stop) if stop.code == Code::Failed && self.landed.is_empty() => {
                    return Err(stop);
                }
                Err(stop) => {
                    self.stops.push(stop);
                    return Ok(());
                }
            }
        }
        self.stops
            .push(Merge::TargetKeepsMoving { attempts: ATTEMPTS }.into());
        Ok(())
    }
}

fn log_refusals(ws: &Workspace, state: &State, stops: &[Error]) {
    for refusal in stops.iter().filter(|stop| stop.code == Code::Ownership) {
        let detail = format!("merge: {}", refusal.message);
        ws.log(state, log::Kind::Refusal, detail);
    }
}

/// Applies `--into`. Ownership holds among those who share a target, so it decides overlap again.
fn retarget(
    ws: &Workspace,
    state: &State,
    mates: &[&Teammate],
    into: Option<&Branch>,
    effect: Effect,
) -> Result<State> {
    let Some(into) = into else {
        return Ok(state.clone());
    };
    let repo = ws.repo()?;
    super::up::check_target(repo, into)?;
    let target = Some(into.clone());
    let moves_so_far = repo.reflog_length(into)?;
    let state = ws.change_state(effect, |state| {
        let before = state.clone();
        for mate in mates.iter().filter(|mate| mate.target != target) {
            authority::require(ws, &before, "change a target", Scope::Repository)?;
            let recorded = state.by_id_mut(mate.id)?;
            recorded.target = target.clone();
            recorded.earlier_target_moves = Some(moves_so_far);
        }
        state.rank(&target)?;
        let targets: Vec<_> = mates
            .iter()
            .map(|mate| &mate.target)
            .chain([&target])
            .collect();
        check_nothing_stranded(ws, &before, state, &targets)?;
        Ok(state.clone())
    })?;

    // The target stays theirs even if this merge is refused, so that every hint works as printed.
    let bases: Vec<Oid> = mates.iter().map(|mate| mate.base).collect();
    if let Some(&base) = repo.newest_of(&bases)?.first()
        && effect == Effect::Apply
        && repo.tip(into)?.is_none()
    {
        repo.change_refs([RefChange::Create(into.reference(), base)])?;
    }
    Ok(state)
}

/// Applies `--commit`, if it was given. The repository's hooks run, as for any commit.
pub(super) fn commit_all(
    ws: &Workspace,
    state: &State,
    mates: &[&Teammate],
    options: &Options,
    effect: Effect,
) -> Result<Vec<(Name, Vec<RepoPath>)>> {
    let mut committed = Vec::new();
    if options.uncommitted == Uncommitted::Stops {
        return Ok(committed);
    }
    let repo = ws.repo()?;
    let survey = Survey::around(ws, state, mates, Callers::Count)?;
    for assessment in survey.select(mates) {
        let name = assessment.name();
        let paths = survey.committable(assessment)?;
        let Some(selection) = assessment
            .status
            .select(|change| paths.contains(&change.path))
        else {
            continue;
        };
        if effect == Effect::Apply {
            assessment.status.prove(ws)?;
            displaced::keep_staged(repo, &assessment.status, &paths)?;
            let usual = format!("Commit the remaining work of {name}");
            let made = selection.commit(repo, options.message.as_ref().unwrap_or(&usual));
            made.map_err(|error| error.within(format!("cannot commit for {name}")))?;
        }
        committed.push((name.clone(), Vec::from_iter(paths)));
    }
    Ok(committed)
}
