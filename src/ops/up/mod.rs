//! `up`: allocate teammates, all or none.

mod origin;
mod plan;
mod report;
mod roles;

use std::path::PathBuf;
use std::time::Duration;

pub use self::origin::{check_target, root};
use self::plan::Plan;
pub use self::report::{Allocation, Change, LeftBehind, Report};
use crate::carry::Delivery;
use crate::checkout::{self, commit_guard, tasks};
use crate::error::{Code, Error, Result};
use crate::git::RefChange;
use crate::integrate::recover::{abandon, recover};
use crate::names::{Branch, Name};
use crate::ownership::{Mode, Origin, Rights};
use crate::safety;
use crate::store::{Locked, Phase, Purpose, State, Teammate, Worktree, log};
use crate::system::interrupt;
use crate::text;
use crate::workspace::{Effect, Progress, Workspace};

#[derive(Default)]
pub struct Request {
    /// Each with its patterns. With none, the team file's teammates.
    pub teammates: Vec<(Name, Vec<String>)>,
    pub base: Option<String>,
    pub into: Option<Branch>,
    pub mode: Option<Mode>,
    pub after: Vec<Name>,
    pub split: Vec<String>,
    pub file: Option<PathBuf>,
    pub setup: Setup,
    pub no_carry: bool,
    pub for_host: bool,
}

#[derive(Default, PartialEq, Eq)]
pub enum Setup {
    #[default]
    AsDeclared,
    Command(String),
    Skip,
}

impl Request {
    /// One teammate, as the team file has it or else without patterns.
    pub fn just(name: &Name) -> Request {
        Request {
            teammates: vec![(name.clone(), Vec::new())],
            ..Request::default()
        }
    }

    fn purpose(&self) -> Purpose {
        if self.for_host {
            Purpose::Hosted
        } else {
            Purpose::Member
        }
    }
}

pub fn up(ws: &Workspace, request: &Request, effect: Effect) -> Result<Report> {
    let (plan, state) = loop {
        let seen = recover(ws, effect)?;
        // Planning first without the lock keeps bad input from leaving even a lock file behind.
        let draft = match Plan::make(ws, &seen, request, None) {
            Err(_) if ws.store.read()? != seen => continue,
            draft => draft.inspect_err(|error| log_refusal(ws, &seen, error, effect))?,
        };
        if effect == Effect::DryRun {
            return Ok(Report::new(
                &draft,
                &Delivery {
                    written: draft.carry_plan.files().cloned().collect(),
                    notes: draft.carry_plan.notes.clone(),
                },
                effect,
            ));
        }
        ws.run()?;
        let state = ws.store.lock()?;
        let plan = if *state == seen {
            draft
        } else {
            Plan::make(ws, &state, request, Some(draft.lead))?
        };
        match plan.held_elsewhere(ws) {
            None => break (plan, state),
            Some(name) => ws.report(Progress::Working(&format!(
                "Waiting for another command to finish with {name}"
            ))),
        }
        drop(state);
        std::thread::sleep(Duration::from_millis(100));
        interrupt::check()?;
    };
    let delivery = apply(ws, &plan, state)?;
    Ok(Report::new(&plan, &delivery, effect))
}

fn log_refusal(ws: &Workspace, state: &State, error: &Error, effect: Effect) {
    if effect == Effect::Apply && error.code == Code::Ownership && ws.caller(state).is_some() {
        ws.log(state, log::Kind::Refusal, format!("up: {}", error.message));
    }
}

fn apply(ws: &Workspace, plan: &Plan, mut state: Locked) -> Result<Delivery> {
    let (run, settings) = (ws.run()?, &plan.crew.settings);
    *state = plan.after.clone();
    let mut start = |change: Change| -> Result<Vec<Worktree>> {
        let take = |mate: &Teammate| {
            let recorded = state.by_id_mut(mate.id)?;
            recorded.phase = recorded.phase.taken_over(run);
            Ok(recorded.worktree.clone())
        };
        plan.with(change).map(take).collect()
    };
    let (fresh, resumed) = (start(Change::Created)?, start(Change::Resumed)?);
    let registered = checkout::register(ws, &mut state, &fresh, plan.base);
    drop(state);
    let delivery = registered
        .and_then(|()| checkout::fill(ws, &plan.lead, &fresh, plan.base, &plan.carry_plan));
    let delivery = delivery.map_err(|error| {
        roll_back(
            ws,
            plan,
            error,
            fresh.iter().map(|mate| safety::scrap(ws, mate)),
        )
    })?;

    let starting = [&fresh[..], &resumed].concat();
    let activate = || {
        let mut state = ws.store.lock()?;
        if let Some(target) = plan.new_target.as_ref().filter(|target| {
            ws.repo()
                .and_then(|repo| repo.tip(target))
                .is_ok_and(|tip| tip.is_none())
        }) {
            ws.repo()?
                .change_refs([RefChange::Create(target.reference(), plan.base)])?;
        }
        let assessment = plan
            .members()
            .filter(|(mate, _)| mate.is_ready() && ws.admin(mate).is_ok());
        commit_guard::install(
            ws,
            &assessment
                .map(|(mate, _)| &mate.worktree)
                .chain(&starting)
                .cloned()
                .collect::<Vec<_>>(),
        )?;
        checkout::activate(ws, &mut state, &starting)
    };
    checkout::set_up(ws, &starting, settings)
        .and_then(|()| activate())
        .map_err(|error| {
            let remove = |mate: &Worktree| {
                if tasks::setup_of(mate, settings).is_some() {
                    // `setup` may have started services. Its own failure is the one to report.
                    let _ = tasks::run_teardown(ws, mate, settings);
                }
                abandon(ws, plan.after.get(&mate.name)?)
            };
            roll_back(
                ws,
                plan,
                error.hint("To go without `setup`, add --no-setup."),
                fresh.iter().map(remove),
            )
        })?;
    if !fresh.is_empty() {
        ws.log(
            &plan.before,
            log::Kind::Up,
            text::list(fresh.iter().map(|mate| &mate.name)),
        );
    }
    Ok(delivery)
}

/// Runs the removals, and gives the teammates that were there before their old rights back.
fn roll_back(
    ws: &Workspace,
    plan: &Plan,
    error: Error,
    removals: impl Iterator<Item = Result<()>>,
) -> Error {
    let failures: Vec<Error> = removals.filter_map(Result::err).collect();
    let reverted = ws.store.update(|state| {
        for old in plan
            .with(Change::Updated)
            .filter_map(|mate| plan.before.by_id(mate.id))
        {
            let now = state.by_id_mut(old.id)?;
            now.rights
                .claims
                .retain(|claim| claim.origin != Origin::Dealt || old.rights.claims.contains(claim));
            let rights = Rights {
                claims: now.rights.claims.clone(),
                ..old.rights.clone()
            };
            let phase = now.phase.clone();
            *now = Teammate {
                rights,
                ..old.clone()
            };
            now.phase = phase;
        }
        if let Some(old) = plan.before.find_crew(&plan.crew.team, &plan.crew.lead) {
            state.set_crew(old.clone());
        }
        let targets: Vec<_> = state
            .teammates()
            .filter(|mate| mate.phase == Phase::Ready)
            .map(|mate| mate.target.clone())
            .collect();
        targets
            .iter()
            .collect::<std::collections::BTreeSet<_>>()
            .into_iter()
            .try_for_each(|target| state.rank(target))
    });
    match failures.into_iter().chain(reverted.err()).next() {
        None => error.hint("No teammate was made."),
        Some(failure) => error.hint(format!(
            "Taking it back failed too ({}). The next command finishes that.",
            failure.message
        )),
    }
}
