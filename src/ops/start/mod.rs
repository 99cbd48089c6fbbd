//! `start` brings teammates up, and starts an agent in each worktree with its brief and its task.
//!
//! `start` itself returns as soon as the agents run. It notes a request in each agent's record,
//! and starts a `teamtree supervise` for it, in a tmux pane or in the background. That process
//! runs the agent and records how it ends, for `status` and `wait`.

pub mod land;
mod naming;
mod one_run;
mod orders;
mod plan;
pub mod supervise;

use schemars::JsonSchema;
use serde::Serialize;

use self::land::LandingNote;
use self::naming::Reservation;
pub(super) use self::orders::resume;
use self::plan::{Assignment, Plan};
pub use self::plan::{Request, Step};
use super::install::{self, Direction};
use super::{Identity, Outcome, up, wait};
use crate::agents::tmux::Terminal;
use crate::agents::{self, Activity, fence};
use crate::error::Result;
use crate::git::Head;
use crate::hint::Hint;
use crate::hosts::Host;
use crate::names::Name;
use crate::paths::{DiskPath, RepoPath};
use crate::system::interrupt;
use crate::workspace::{Effect, Workspace};

/// What `start` has done.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "StartReport")]
pub struct Report {
    pub dry_run: bool,
    /// What `up` did, if any teammate had to be brought up.
    pub up: Option<up::Report>,
    /// The settings files that teamtree's hooks were put in.
    pub installed: Vec<DiskPath>,
    pub teammates: Vec<Entry>,
    /// The tmux session with the panes, if nobody is attached to it.
    pub session: Option<String>,
    pub hints: Vec<Hint>,
    /// What `--land` has done once the agents ran.
    pub land: Option<land::Report>,
}

/// One teammate's agent.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "StartEntry")]
pub struct Entry {
    #[serde(flatten)]
    pub identity: Identity,
    /// The name of the host, or the program.
    pub agent: String,
    pub task: Option<String>,
    /// This is false if an agent was running there already, or had finished the task.
    pub started: bool,
    pub step: Step,
    pub activity: Option<Activity>,
}

pub fn start(ws: &Workspace, request: &Request, effect: Effect) -> Result<Outcome<Report>> {
    let mut report = Report {
        dry_run: effect == Effect::DryRun,
        up: None,
        installed: Vec::new(),
        teammates: Vec::new(),
        session: None,
        hints: Vec::new(),
        land: None,
    };
    if request.rounds.is_some()
        && effect == Effect::Apply
        && let Some(note) = LandingNote::find(ws, request)?
    {
        report
            .hints
            .push("This work had landed already, so no agent was started.".into());
        let names = note.remaining(&ws.store.read()?);
        let failure = land::land(
            ws,
            request,
            &names,
            Some(note),
            report.land.get_or_insert_default(),
        )
        .err();
        return Ok(Outcome::new(report, failure));
    }
    let (request, _reservation) = &with_names(ws, request, effect)?;
    let plan = Plan::make(ws, request)?;
    report.teammates = plan.assignments.iter().map(Entry::planned).collect();
    // The hooks go in first, so that new worktrees carry them.
    for host in plan.hosts() {
        if let Some(file) = install_hooks(ws, host, effect)? {
            report.installed.push(file);
        }
    }
    report.up = plan::bring_up(ws, request, effect)?;
    if effect == Effect::DryRun {
        report
            .hints
            .extend(request.rounds.map(|_| "Their work would then land.".into()));
        return Ok(report.into());
    }

    if request.rounds.is_some() {
        interrupt::catch();
    }
    let ordered = orders::place(ws, request, &plan, &mut report.hints)?;
    report.session = orders::launch(ws, &ordered, request.attendance, Terminal::MayAttach)?;
    let state = ws.store.read()?;
    if request.rounds.is_none() {
        orders::await_guards(ws, &state, &ordered);
    }

    let mut failures = Vec::new();
    for (entry, assignment) in report.teammates.iter_mut().zip(&plan.assignments) {
        let Some(mate) = state.find(&entry.identity.name) else {
            continue;
        };
        entry.started = ordered.contains(&mate.name);
        entry.activity = agents::activity(ws, mate);
        // A dialog in a pane is no failure of `start`.
        let ended = entry
            .activity
            .as_ref()
            .filter(|activity| activity.outcome.is_some());
        failures.push(ended.and_then(|activity| wait::failure(&mate.name, activity, None)));
        if state.settings(mate).fence
            && let Some(obstacle) = fence::obstacle(assignment.host, mate).map(Hint::from)
            && !report.hints.contains(&obstacle)
        {
            report.hints.push(obstacle);
        }
    }
    // A race needs only one to finish.
    if request.race.is_some() && failures.iter().any(Option::is_none) {
        failures.clear();
    }
    if request.rounds.is_some() {
        let names: Vec<Name> = report
            .teammates
            .iter()
            .map(|entry| entry.identity.name.clone())
            .collect();
        let landing = report.land.get_or_insert_default();
        failures = vec![land::land(ws, request, &names, None, landing).err()];
    }
    Ok(Outcome::new(report, failures.into_iter().flatten()))
}

/// Gives a request for new teammates their names. `--land` goes on with those that it has made.
fn with_names(ws: &Workspace, request: &Request, effect: Effect) -> Result<(Request, Reservation)> {
    let (mut request, mut reservation) = (request.clone(), Reservation::default());
    if request.is_new
        && let Some(task) = &request.task
    {
        if request.rounds.is_some() {
            request.names =
                naming::earlier_names(ws, &ws.store.read()?, task, request.race.is_some());
        }
        if request.names.is_empty() {
            reservation = naming::reserve(ws, task, request.race, effect)?;
            request.names.clone_from(&reservation.names);
        }
    }
    Ok((request, reservation))
}

impl Entry {
    fn planned(assignment: &Assignment) -> Entry {
        Entry {
            identity: assignment.identity.clone(),
            agent: assignment.agent_name().to_owned(),
            task: assignment.task.clone(),
            started: assignment.step.launches(),
            step: assignment.step,
            activity: None,
        }
    }
}

/// Installs a host's hooks, and returns the file if it has changed.
///
/// A file that git tracks is the project's, so only `install` edits it. One that does not parse is
/// left alone too. In both cases the guard is not heard from, and the hint for that takes over.
fn install_hooks(ws: &Workspace, host: Host, effect: Effect) -> Result<Option<DiskPath>> {
    let lead = ws.lead(&ws.store.read()?)?;
    let is_tracked = match Head::read(&lead.git_dir)?.commit {
        _ if ws.set.as_ref().is_some_and(|set| set.layout.is_plain()) => false,
        Some(head) => ws
            .repo()?
            .entry(head, &RepoPath::new(host.settings_file))?
            .is_some(),
        None => false,
    };
    if host.hooks.come_as_arguments || is_tracked {
        return Ok(None);
    }
    match install::edit(ws, host, Direction::Install, Effect::DryRun) {
        Ok(needed) if needed.changed => Ok(Some(
            install::edit(ws, host, Direction::Install, effect)?.file,
        )),
        _ => Ok(None),
    }
}
