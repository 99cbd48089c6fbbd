//! Carries out a plan: it makes the commits, checks them, and moves each target once.
//!
//! A target must never hold half of a team's work. So the commits for `api` and `web` are made
//! beside `main`, and `main` moves past both in one step, once the audit and `verify` have passed.

mod commits;
mod migrations;
mod plan;
mod route;
pub mod twins;
pub mod verify;

use std::collections::BTreeMap;

pub use self::commits::Built;
pub use self::plan::{Plan, Uncommitted};
pub use self::route::{Route, Step};
use crate::error::{Error, Result};
use crate::git::{Oid, RefChange, Repo};
use crate::integrate::audit;
use crate::integrate::gate::{self, Violation};
use crate::integrate::verify::{Tried, run_verify, scripts};
use crate::integrate::{Assessment, Survey};
use crate::names::{Id, Name};
use crate::ownership::{Origin, Pattern, Verdict};
use crate::problem::Checkout;
use crate::safety::branch::{Moved, move_branch};
use crate::safety::joint;
use crate::store::journal::step;
use crate::store::{JointMove, Landing, LandingKind, State, TargetMove, Teammate, log};
use crate::team::Repository;
use crate::text;

/// Whether the team's `verify` runs before a target moves.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Verify {
    #[default]
    Run,
    Skip,
}

impl Verify {
    /// Tells whether any script will run on these teammates' work.
    pub fn will_run(self, state: &State, mates: &[&Teammate]) -> bool {
        self == Verify::Run && !scripts(state, mates).is_empty()
    }
}

/// How far a plan got.
pub enum Landed {
    /// Every target has moved.
    All,
    /// Someone moved a target meanwhile, so the plan must be made again.
    Overtaken,
}

/// The plan for one repository, which has no stops.
pub struct Planned<'a> {
    pub repository: &'a Repository,
    pub survey: &'a Survey<'a>,
    pub plan: &'a Plan,
    pub operation: Id,
    /// Among several repositories, one that gains nothing has the route of its target alone.
    pub unchanged: Option<Route>,
}

/// A route with its commits, and the number of its plan.
type Made<'a> = (usize, &'a Route, Built);

/// Lands the plans of a team's repositories, all or none. It calls `on_move` for each target that
/// has moved, with the number of its plan.
pub fn land(
    all: &[Planned],
    verify: Verify,
    message: Option<&str>,
    on_move: &mut dyn FnMut(usize, &Route, &Built),
) -> Result<Landed> {
    // `[regenerate]` in one repository may read the others.
    for Planned {
        repository,
        plan,
        unchanged,
        ..
    } in all
    {
        let merged = plan
            .routes
            .iter()
            .chain(unchanged)
            .map(|route| route.merged);
        repository
            .shared()
            .on_trial
            .extend(repository.number.into_iter().zip(merged));
    }
    let mut results = Vec::new();
    for (
        number,
        Planned {
            repository,
            survey,
            plan,
            ..
        },
    ) in all.iter().enumerate()
    {
        for route in &plan.routes {
            let built = build_and_audit(repository, survey, route, message);
            results.push((number, route, built.map_err(|it| repository.explain(it))?));
        }
    }
    if verify == Verify::Run {
        verify_all(all, &results)?;
    }
    for (number, route, _) in &results {
        let repository = all[*number].repository;
        let check = |step: &Step| step.check_still_offered(repository, "the merge");
        route
            .steps
            .iter()
            .try_for_each(check)
            .map_err(|it| repository.explain(it))?;
    }
    match &all[0].repository.set {
        Some(set) => move_jointly(all, &set.layout.team, &results, on_move),
        None => move_all(all, &results, on_move),
    }
}

/// Each target of one repository is verified by itself, and several repositories are so together.
fn verify_all(all: &[Planned], results: &[Made]) -> Result<()> {
    let tried = |number: usize, route, commit| Tried {
        repository: all[number].repository,
        state: all[number].survey.state,
        route,
        commit,
    };
    let mut work = Vec::from_iter(
        results
            .iter()
            .map(|(number, route, built)| tried(*number, route, built.tip)),
    );
    if all[0].repository.set.is_none() {
        return work.chunks(1).try_for_each(run_verify);
    }
    for (number, planned) in all.iter().enumerate() {
        work.extend(
            planned
                .unchanged
                .iter()
                .map(|route| tried(number, route, route.from)),
        );
    }
    work.sort_by_key(|it| it.repository.number);
    run_verify(&work)
}

fn move_all(
    all: &[Planned],
    results: &[Made],
    on_move: &mut dyn FnMut(usize, &Route, &Built),
) -> Result<Landed> {
    for (number, route, built) in results {
        let Planned {
            repository,
            survey,
            operation,
            ..
        } = all[*number];
        step();
        if move_target(repository, route, built, operation).map_err(|it| repository.explain(it))?
            == Moved::Overtaken
        {
            return Ok(Landed::Overtaken);
        }
        let names = text::list(route.steps.iter().map(|step| &step.mate.name));
        repository.log(
            survey.state,
            log::Kind::Merge,
            format!("{names} into {} at {}", route.target, built.tip.short()),
        );
        on_move(*number, route, built);
    }
    Ok(Landed::All)
}

/// Moves the targets of several repositories. If one does not move, the others go back.
fn move_jointly(
    all: &[Planned],
    team: &Name,
    results: &[Made],
    on_move: &mut dyn FnMut(usize, &Route, &Built),
) -> Result<Landed> {
    let parts = Vec::from_iter(all.iter().map(|it| it.repository));
    let steps = results.iter().flat_map(|(number, route, _)| {
        route
            .steps
            .iter()
            .map(move |it| (*number, it.mate.name.clone()))
    });
    let record = JointMove {
        team: team.clone(),
        operation: all[0].operation,
        teammates: steps.collect(),
        moves: results
            .iter()
            .map(|(number, route, built)| (*number, route.move_to(built)))
            .collect(),
    };
    joint::begin(parts[0], &record)?;
    let outcome = move_all(all, results, &mut |_, _, _| {});
    match outcome {
        Ok(Landed::All) => joint::end(parts[0], &record)?,
        _ => joint::settle(&parts)?,
    }
    for (number, route, built) in results {
        if joint::has_happened(parts[*number], &route.move_to(built))? {
            on_move(*number, route, built);
        }
    }
    outcome
}

impl Route {
    fn move_to(&self, built: &Built) -> TargetMove {
        TargetMove {
            branch: self.target.clone(),
            from: self.from,
            to: built.tip,
        }
    }
}

/// Makes the commits of a route, and checks their result. `message` is that of `-m`.
pub fn build_and_audit(
    repository: &Repository,
    survey: &Survey,
    route: &Route,
    message: Option<&str>,
) -> Result<Built> {
    let built = commits::build(repository, survey, route, message)?;
    let mut parts = Vec::new();
    for step in &route.steps {
        parts.push((&step.mate, step.tip));
        parts.extend(step.idle.iter().map(|(mate, tip)| (mate, *tip)));
    }
    record(repository, &survey.history.observed)?;
    audit::landing(repository, route.from, &parts, built.tip)?;
    Ok(built)
}

/// Checks that a teammate with nothing to land really has all of its work on the target.
pub fn confirm_landed(repository: &Repository, assessment: &Assessment) -> Result<()> {
    let work = assessment.work()?;
    if !work.has_committed || repository.git()?.contains(work.target, work.tip)? {
        return Ok(());
    }
    // What it has only taken from other teammates is for them to land, and is in the context.
    let result = match &work.upstream {
        Some(upstream) if work.is_on_upstream => upstream.tip,
        _ => work.context.commit,
    };
    audit::landing(repository, result, &[(assessment.mate(), work.tip)], result)
}

fn move_target(
    repository: &Repository,
    route: &Route,
    built: &Built,
    operation: Id,
) -> Result<Moved> {
    keep_tips(repository.git()?, &built.landings)?;
    let change = route.move_to(built);
    move_branch(repository, &change, |state| {
        for step in &route.steps {
            claim_for(state, step)?;
        }
        state.ledger.extend(built.landings.iter().cloned());
        if let Some(operation) = state
            .operations
            .iter_mut()
            .find(|known| known.id == operation)
        {
            operation.moves.push(change.clone());
            operation.landed.extend(
                route
                    .steps
                    .iter()
                    .map(|step| (step.mate.name.clone(), step.tip)),
            );
        }
        Ok(())
    })
}

/// Keeps git from collecting the tips that only the ledger will name.
fn keep_tips(repo: &Repo, landings: &[Landing]) -> Result<()> {
    let unreachable = landings
        .iter()
        .filter(|landing| !matches!(landing.kind, LandingKind::Merged { .. }));
    let refs: BTreeMap<String, Oid> = unreachable
        .map(|landing| (landing.ref_name(), landing.tip))
        .collect();
    repo.change_refs(
        refs.into_iter()
            .map(|(name, tip)| RefChange::Set(name, tip)),
    )
}

/// Adds landings that teamtree has observed to the ledger.
pub fn record(repository: &Repository, landings: &[Landing]) -> Result<()> {
    if landings.is_empty() {
        return Ok(());
    }
    keep_tips(repository.git()?, landings)?;
    repository.store.update(|state| {
        for landing in landings {
            let is_same =
                |known: &Landing| known.tip == landing.tip && known.commit == landing.commit;
            if !state.ledger.iter().any(is_same) {
                state.ledger.push(landing.clone());
            }
        }
        Ok(())
    })
}

/// Asks the policy once more, under the lock, and records what the teammate claims by landing it.
fn claim_for(state: &mut State, Step { mate, paths, .. }: &Step) -> Result<()> {
    let changed = || {
        Error::from(Checkout::ChangedMeanwhile {
            name: &mate.name,
            during: "the merge",
        })
    };
    let is_same = state
        .by_id(mate.id)
        .is_some_and(|now| now.phase == mate.phase && now.target == mate.target);
    if !is_same {
        return Err(changed());
    }
    let policy = state.policy(&mate.target);
    let mut claimed = Vec::new();
    for path in paths {
        match policy.may_land(&mate.name, path) {
            Verdict::Allowed => {}
            Verdict::Claims => claimed.push(Pattern::exact(path)),
            Verdict::Denied(denial) => {
                let violation = Violation {
                    path: path.clone(),
                    denial,
                };
                return Err(gate::refusal_unseen(&mate.name, &[violation]).unwrap_or_else(changed));
            }
        }
    }
    // A scratch teammate keeps what it has landed, so that a rival cannot land on top of it.
    let origin = match mate.rights.mode {
        crate::ownership::Mode::Scratch => Origin::Claimed,
        _ => Origin::Written,
    };
    state.grant(&mate.name, claimed, origin)
}
