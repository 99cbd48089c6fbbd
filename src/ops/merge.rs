//! `merge` lands the selected teammates' work, all of it or none.
//!
//! It applies `--into` and `--commit`, plans the landing, and carries the plan out. A dry run stops
//! at the plan. If someone commits to the target meanwhile, perhaps while `verify` runs, the plan
//! is out of date, and `merge` makes a new one.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::Serialize;

use super::commit::commit_all;
use super::{Identity, Outcome, across};
use crate::authority::{self, Scope};
use crate::error::{Code, Error, Result};
use crate::git::{Oid, RefChange};
use crate::integrate::{
    Assessment, Built, Landed, Plan, Planned, Route, Survey, Uncommitted, Verify,
    check_nothing_stranded, land,
};
use crate::names::{Branch, Id, Name};
use crate::ops::across::InRepo;
use crate::ownership::Mode;
use crate::paths::RepoPath;
use crate::problem::{Merge, Rights, Shipping};
use crate::safety::operation::Recording;
use crate::safety::recover::recover;
use crate::safety::{joint, queue};
use crate::store::{State, Teammate, log};
use crate::system::processes::Callers;
use crate::team::{Effect, Progress, Repository};
use crate::tools;

/// A merge gives up when its target has moved under it this many times.
const ATTEMPTS: usize = 8;

/// How a merge is to go.
#[derive(Clone, Default)]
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
    #[serde(skip_serializing_if = "InRepo::is_none")]
    pub repo: InRepo,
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
    /// Whether `verify` has passed on it.
    pub tested: bool,
}

impl Landing {
    pub fn is_untested(&self) -> bool {
        self.to.is_some() && !self.tested
    }

    fn of(route: &Route, built: Option<&Built>) -> Landing {
        let changed = route.steps.iter().flat_map(|step| &step.paths);
        let regenerated = route.regenerate.paths();
        let lock_files = BTreeSet::from_iter(changed.chain(&regenerated));
        let install = |path: &RepoPath| {
            let tool = tools::locking(path).filter(|tool| !tool.install.is_empty())?;
            Some(crate::shell::run_in(
                path.as_path().parent()?.to_str()?,
                &tool.install,
            ))
        };
        Landing {
            repo: InRepo::default(),
            tested: false,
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

/// What became of the merging part of `merge` or `cleanup` in one repository.
#[derive(Default)]
pub(super) struct Attempt {
    pub landed: Vec<Landing>,
    pub committed: Vec<(Name, Vec<RepoPath>)>,
    pub stops: Vec<Error>,
    /// Whether anything has stopped the merge, here or in another repository.
    pub is_stopped: bool,
    /// The last look at the teammates, if nothing has changed since.
    pub assessments: Option<Vec<Assessment>>,
}

/// One repository's side of a `merge` or `cleanup`.
pub(super) struct Side<'a> {
    pub repository: &'a Repository,
    /// The state as the command found it or, in a dry run, as the merge would leave it.
    pub state: State,
    /// The teammates whose work is to land.
    pub writers: Vec<Id>,
    pub recording: Recording<'a>,
    pub attempt: Attempt,
}

impl<'a> Side<'a> {
    pub fn new(repository: &'a Repository, state: &State, mates: &[&Teammate]) -> Side<'a> {
        let team = mates
            .first()
            .map_or(repository.label.clone(), |mate| mate.team.clone());
        Side {
            repository,
            state: state.clone(),
            writers: mates.iter().map(|mate| mate.id).collect(),
            recording: Recording::new(repository, team),
            attempt: Attempt::default(),
        }
    }

    pub fn writers_in<'s>(&self, state: &'s State) -> Vec<&'s Teammate> {
        self.writers
            .iter()
            .filter_map(|id| state.by_id(*id))
            .collect()
    }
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
    repository: &Repository,
    names: &[Name],
    options: &Options,
    effect: Effect,
) -> Result<Outcome<Report>> {
    let _turn = joint::take_turn(repository, effect)?;
    let (parts, mut sides) = (repository.parts()?, Vec::new());
    Error::all_clear(across::whole::orphans(repository, names)?)?;
    let concerned = across::concerned(parts, names)?;
    for part in parts {
        let state = recover(part, effect)?;
        let names = concerned.iter().find(|it| it.0.number == part.number);
        let mates = names.map(|(_, names)| select_writers(part, &state, names));
        sides.push(Side::new(
            part,
            &state,
            &mates.transpose()?.unwrap_or_default(),
        ));
    }
    let attempted = attempt(&mut sides, options, effect);
    let mut outcomes = Vec::new();
    for side in sides {
        let entry = |mate: &Teammate| Entry {
            identity: Identity {
                target: options.into.clone().or(mate.target.clone()),
                ..mate.into()
            },
            merged: side.attempt.has_merged(&mate.name),
            committed: side.attempt.committed_by(&mate.name),
        };
        let teammates = side
            .writers_in(&side.state)
            .into_iter()
            .map(entry)
            .collect();
        side.recording.finish()?;
        let report = Report {
            dry_run: effect == Effect::DryRun,
            teammates,
            landed: side.attempt.landed,
        };
        outcomes.push((
            side.repository,
            Ok(Outcome::new(report, side.attempt.stops)),
        ));
    }
    let stop = attempted?;
    let Outcome { report, error } = across::join(outcomes)?;
    Ok(Outcome::new(report, error.into_iter().chain(stop)))
}

/// Picks the teammates whose work is meant. A scratch teammate is meant only when it is named.
pub(super) fn select_writers<'a>(
    repository: &Repository,
    state: &'a State,
    names: &[Name],
) -> Result<Vec<&'a Teammate>> {
    let mut mates = state.select(names, &repository.team(state))?;
    if names.is_empty() {
        mates.retain(|mate| mate.rights.mode == Mode::Write);
    }
    match mates.iter().find(|mate| mate.rights.mode == Mode::ReadOnly) {
        Some(mate) => Err(Rights::ReadOnly { name: &mate.name }.into()),
        None => Ok(mates),
    }
}

/// Lands the work of all sides, or none. Each side gets its own stops, and one that came up after
/// the plans, such as a failure of `verify`, is returned.
pub(super) fn attempt(
    sides: &mut [Side],
    options: &Options,
    effect: Effect,
) -> Result<Option<Error>> {
    for side in sides.iter() {
        check_can_merge(
            side.repository,
            &side.state,
            &side.writers_in(&side.state),
            options,
        )
        .map_err(|it| side.repository.explain(it))?;
    }
    for side in sides.iter_mut() {
        let (repository, mates) = (side.repository, side.writers_in(&side.state));
        let state = retarget(
            repository,
            &side.state,
            &mates,
            options.into.as_ref(),
            effect,
        );
        let state = state.map_err(|it| repository.explain(it))?;
        let committed = commit_all(repository, &state, &mates, options, effect);
        side.attempt.committed = committed.map_err(|it| repository.explain(it))?;
        side.state = state;
    }
    // All commands take their turns in one order, so no two can wait for each other.
    let mut in_order = Vec::from_iter(sides.iter().filter(|_| effect == Effect::Apply));
    in_order.sort_by_key(|side| &side.repository.here.common);
    let mut turns = Vec::new();
    for side in in_order {
        let targets = side
            .writers_in(&side.state)
            .into_iter()
            .filter_map(|it| it.target.as_ref());
        turns.push(queue::wait_for_turn(side.repository, targets)?);
    }
    let mut stop = Some(Merge::TargetKeepsMoving { attempts: ATTEMPTS }.into());
    for _ in 0..ATTEMPTS {
        match plan_and_land(sides, options, effect) {
            Ok(Landed::Overtaken) => continue,
            Ok(Landed::All) => stop = None,
            Err(error)
                if error.code() == Code::Failed
                    && sides.iter().all(|it| it.attempt.landed.is_empty()) =>
            {
                return Err(error);
            }
            Err(error) => stop = Some(error),
        }
        break;
    }
    let is_stopped = stop.is_some() || sides.iter().any(|it| !it.attempt.stops.is_empty());
    sides
        .iter_mut()
        .for_each(|it| it.attempt.is_stopped = is_stopped);
    Ok(stop)
}

fn check_can_merge(
    repository: &Repository,
    state: &State,
    mates: &[&Teammate],
    options: &Options,
) -> Result<()> {
    // With several repositories, a merge is for those whose target is local.
    let is_all_remote = |mate: &Teammate| {
        Ok::<_, Error>(
            mate.counterparts()?
                .iter()
                .all(|(_, other)| other.ships_by_push()),
        )
    };
    let into = match &options.into {
        Some(into) => Some(repository.git()?.target_named(into)?),
        None => None,
    };
    for mate in mates {
        if let Some(target) = into.as_ref().or(mate.target.as_ref())
            && target.is_remote()
            && (into.is_some() || mate.seat.is_none() || is_all_remote(mate)?)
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

/// Plans the merge of one repository. Among several, one whose target is a remote's only waits.
fn plan(
    repository: &Repository,
    survey: &Survey,
    mates: &[&Teammate],
    uncommitted: Uncommitted,
) -> Result<Plan> {
    let mut mates = mates.to_vec();
    mates.retain(|mate| mate.seat.is_none() || !mate.ships_by_push());
    let mut plan = Plan::make(repository, survey, &mates, uncommitted)?;
    if repository.set.is_some() && plan.routes.len() > 1 {
        plan.stops.extend(super::first_of_one_target(&mates).err());
    }
    Ok(plan)
}

/// Makes the plans, and carries them out unless there are stops or this is a dry run.
fn plan_and_land(sides: &mut [Side], options: &Options, effect: Effect) -> Result<Landed> {
    let read = |side: &Side| match effect {
        Effect::Apply => side.repository.store.read(),
        Effect::DryRun => Ok(side.state.clone()),
    };
    let states: Vec<State> = sides.iter().map(read).collect::<Result<_>>()?;
    let (mut surveys, mut plans) = (Vec::new(), Vec::new());
    for (side, state) in sides.iter().zip(&states) {
        let (repository, mates) = (side.repository, side.writers_in(state));
        let mut survey = Survey::around(repository, state, &mates, Callers::Count)
            .map_err(|it| repository.explain(it))?;
        // A real run has applied `--into` and `--commit` already.
        let mut uncommitted = Uncommitted::Stops;
        if effect == Effect::DryRun {
            (survey.unborn, uncommitted) = (options.into.clone(), options.uncommitted);
        }
        plans.push(
            plan(repository, &survey, &mates, uncommitted).map_err(|it| repository.explain(it))?,
        );
        surveys.push(survey);
    }
    if sides[0].repository.set.is_some() {
        let steps = plans
            .iter()
            .flat_map(|plan| &plan.routes)
            .flat_map(|route| &route.steps);
        let movers = BTreeSet::from_iter(steps.map(|step| step.mate.name.clone()));
        let selected = sides
            .iter()
            .zip(&states)
            .flat_map(|(side, state)| side.writers_in(state));
        let selected = Vec::from_iter(BTreeSet::from_iter(selected.map(|mate| &mate.name)));
        for (survey, plan) in surveys.iter().zip(&mut plans) {
            plan.stops.extend(across::whole::objections(
                survey,
                &Vec::from_iter(&movers),
                &selected,
            )?);
        }
    }
    let is_stopped = plans.iter().any(|plan| !plan.stops.is_empty());
    if effect == Effect::DryRun || is_stopped || plans.iter().all(|plan| plan.routes.is_empty()) {
        for ((side, survey), plan) in sides.iter_mut().zip(surveys).zip(plans) {
            if effect == Effect::Apply {
                log_refusals(side.repository, survey.state, &plan.stops);
            } else if !is_stopped {
                side.attempt.landed = plan.routes.iter().map(|it| Landing::of(it, None)).collect();
            }
            side.attempt.stops = plan.stops;
            side.attempt.assessments = Some(survey.assessments);
        }
        return Ok(Landed::All);
    }
    sides[0].repository.report(Progress::Working("Merging"));
    let mut all = Vec::new();
    for ((side, survey), plan) in sides.iter_mut().zip(&surveys).zip(&plans) {
        let model = survey
            .assessments
            .first()
            .filter(|_| plan.routes.is_empty());
        all.push(Planned {
            repository: side.repository,
            survey,
            plan,
            operation: side.recording.id()?,
            unchanged: model.and_then(|it| Plan::combine(survey, it.mate(), &[]).ok()),
        });
    }
    land(
        &all,
        options.verify,
        options.message.as_deref(),
        &mut |number, route, built| {
            let mates: Vec<&Teammate> = route.steps.iter().map(|step| &step.mate).collect();
            sides[number].attempt.landed.push(Landing {
                tested: options.verify.will_run(&states[number], &mates),
                ..Landing::of(route, Some(built))
            });
        },
    )
}

fn log_refusals(repository: &Repository, state: &State, stops: &[Error]) {
    for refusal in stops.iter().filter(|stop| stop.code() == Code::Ownership) {
        let detail = format!("merge: {}", refusal.message());
        repository.log(state, log::Kind::Refusal, detail);
    }
}

/// Applies `--into`. Ownership holds among those who share a target, so it decides overlap again.
fn retarget(
    repository: &Repository,
    state: &State,
    mates: &[&Teammate],
    into: Option<&Branch>,
    effect: Effect,
) -> Result<State> {
    let Some(into) = into else {
        return Ok(state.clone());
    };
    let repo = repository.git()?;
    super::up::check_target(repo, into)?;
    let target = Some(into.clone());
    let moves_so_far = repo.reflog_length(into)?;
    let state = repository.change_state(effect, |state| {
        let before = state.clone();
        for mate in mates.iter().filter(|mate| mate.target != target) {
            authority::require(repository, &before, "change a target", Scope::Repository)?;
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
        check_nothing_stranded(repository, &before, state, &targets)?;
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
