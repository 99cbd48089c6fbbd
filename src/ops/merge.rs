//! `merge`: land the selected teammates' work, all of it or none.

use schemars::JsonSchema;
use serde::Serialize;

use super::{Identity, Outcome};
use crate::error::{Code, Error, Result};
use crate::git::{Oid, RefChange};
use crate::integrate::operation::Recording;
use crate::integrate::recover::recover;
use crate::integrate::{
    Assessment, Landed, Plan, Route, Survey, Uncommitted, Verify, check_nothing_stranded, land,
};
use crate::names::{Branch, Name};
use crate::ownership::Mode;
use crate::paths::RepoPath;
use crate::safety::displaced;
use crate::store::{State, Teammate, log};
use crate::system::processes::Callers;
use crate::workspace::{Effect, Progress, Workspace};

/// How often a target may move under a merge before it gives up.
const ATTEMPTS: usize = 8;

pub struct Options {
    pub uncommitted: Uncommitted,
    pub into: Option<Branch>,
    pub verify: Verify,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "MergeReport")]
pub struct Report {
    pub dry_run: bool,
    pub teammates: Vec<Entry>,
    pub landed: Vec<Landing>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "MergeEntry")]
pub struct Entry {
    #[serde(flatten)]
    pub identity: Identity,
    pub merged: bool,
    /// What `--commit` committed.
    pub committed: Vec<RepoPath>,
}

#[derive(Serialize, JsonSchema)]
pub struct Landing {
    pub target: Branch,
    pub from: Oid,
    /// Null in a dry run.
    pub to: Option<Oid>,
    pub teammates: Vec<Name>,
    pub files: usize,
}

impl Landing {
    fn of(route: &Route, to: Option<Oid>) -> Landing {
        let files: std::collections::HashSet<_> =
            route.steps.iter().flat_map(|step| &step.paths).collect();
        let teammates = route
            .steps
            .iter()
            .map(|step| step.mate.name.clone())
            .collect();
        Landing {
            target: route.target.clone(),
            from: route.from,
            to,
            teammates,
            files: files.len(),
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
    let selected = state.select(names, &ws.team(&state))?;
    if let Some(mate) = selected
        .iter()
        .find(|mate| !names.is_empty() && mate.rights.mode == Mode::ReadOnly)
    {
        return Err(Error::ownership(format!(
            "{} is read-only, so nothing of its can land",
            mate.name
        ))
        .hint(format!(
            "To let it write, the lead runs: teamtree up {} --mode write",
            mate.name
        )));
    }
    // A scratch teammate lands only when it is named.
    let mates: Vec<&Teammate> = selected
        .into_iter()
        .filter(|mate| !names.is_empty() || mate.rights.mode == Mode::Write)
        .collect();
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
    Ok(Outcome::new(
        Report {
            dry_run: effect == Effect::DryRun,
            teammates,
            landed: attempt.landed,
        },
        attempt.stops,
    ))
}

pub(super) fn attempt(
    ws: &Workspace,
    state: &State,
    mates: &[&Teammate],
    options: &Options,
    effect: Effect,
    recording: &mut Recording,
) -> Result<Attempt> {
    let mut attempt = Attempt::default();
    let mut state = retarget(ws, state, mates, options.into.as_ref(), effect)?;
    if options.uncommitted == Uncommitted::Joins {
        attempt.committed = commit_all(ws, &state, mates, effect)?;
    }
    for _ in 0..ATTEMPTS {
        if effect == Effect::Apply {
            state = ws.store.read()?;
        }
        let mates: Vec<&Teammate> = mates
            .iter()
            .filter_map(|mate| state.by_id(mate.id))
            .collect();
        let mut survey = Survey::around(ws, &state, &mates, Callers::Count)?;
        survey.unborn = options.into.clone().filter(|_| effect == Effect::DryRun);
        let uncommitted = if effect == Effect::DryRun {
            options.uncommitted
        } else {
            Uncommitted::Stops
        };
        let plan = Plan::make(ws, &survey, &mates, uncommitted)?;
        if !plan.stops.is_empty() || plan.routes.is_empty() || effect == Effect::DryRun {
            if plan.stops.is_empty() {
                attempt
                    .landed
                    .extend(plan.routes.iter().map(|route| Landing::of(route, None)));
            }
            for refusal in plan
                .stops
                .iter()
                .filter(|stop| stop.code == Code::Ownership && effect == Effect::Apply)
            {
                ws.log(
                    &state,
                    log::Kind::Refusal,
                    format!("merge: {}", refusal.message),
                );
            }
            return Ok(Attempt {
                stops: plan.stops,
                assessments: Some(survey.assessments),
                ..attempt
            });
        }
        ws.report(Progress::Working("Merging"));
        match land(
            ws,
            &survey,
            &plan,
            options.verify,
            recording.id()?,
            &mut |route, to| attempt.landed.push(Landing::of(route, Some(to))),
        ) {
            Ok(Landed::All) => return Ok(attempt),
            Ok(Landed::Overtaken) => {}
            Err(stop) if stop.code == Code::Failed && attempt.landed.is_empty() => {
                return Err(stop);
            }
            Err(stop) => {
                return Ok(Attempt {
                    stops: vec![stop],
                    ..attempt
                });
            }
        }
    }
    let restless = Error::new(
        Code::InTheWay,
        format!("the target moved during each of {ATTEMPTS} attempts"),
    );
    Ok(Attempt {
        stops: vec![restless.hint("Run this again when it is quiet.")],
        ..attempt
    })
}

/// `--into`: ownership holds among those who share a target, so overlap is decided again.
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
    super::up::check_target(ws.repo()?, into)?;
    let target = Some(into.clone());
    let change = |state: &mut State| {
        let before = state.clone();
        if let Some(caller) = ws
            .caller(&before)
            .filter(|_| mates.iter().any(|mate| mate.target != target))
        {
            return Err(Error::ownership(format!(
                "{} is a teammate, and only the lead can change a target",
                caller.name
            )));
        }
        mates.iter().try_for_each(|mate| {
            state
                .by_id_mut(mate.id)
                .map(|mate| mate.target = target.clone())
        })?;
        state.rank(&target)?;
        check_nothing_stranded(
            ws,
            &before,
            state,
            &mates
                .iter()
                .map(|mate| &mate.target)
                .chain([&target])
                .collect::<Vec<_>>(),
        )?;
        Ok(state.clone())
    };
    let state = ws.change_state(effect, change)?;
    // The target stays theirs even if this merge is refused, so that every hint works as printed.
    let repo = ws.repo()?;
    let bases = mates.iter().map(|mate| mate.base);
    if let Some(base) = bases.reduce(|a, b| {
        if repo.contains(b, a).unwrap_or(false) {
            b
        } else {
            a
        }
    }) && effect == Effect::Apply
        && repo.tip(into)?.is_none()
    {
        repo.change_refs([RefChange::Create(into.reference(), base)])?;
    }
    Ok(state)
}

/// `--commit`: the repository's hooks run, as for any commit.
pub(super) fn commit_all(
    ws: &Workspace,
    state: &State,
    mates: &[&Teammate],
    effect: Effect,
) -> Result<Vec<(Name, Vec<RepoPath>)>> {
    let survey = Survey::around(ws, state, mates, Callers::Count)?;
    let mut committed = Vec::new();
    for assessment in survey.select(mates) {
        let (name, paths) = (assessment.name(), survey.committable(assessment));
        if let Some(selection) = assessment
            .status
            .select(|change| paths.contains(&change.path))
        {
            if effect == Effect::Apply {
                displaced::keep_staged(survey.merger.repo, &assessment.status, &paths)?;
                let made = selection.commit(
                    survey.merger.repo,
                    &format!("Commit the remaining work of {name}"),
                );
                made.map_err(|error| error.within(format!("cannot commit for {name}")))?;
            }
            committed.push((name.clone(), paths));
        }
    }
    Ok(committed)
}
