//! `start` brings teammates up, and starts an agent in each worktree with its brief and its task.
//!
//! `start` itself returns as soon as the agents run. It notes a request in each agent's record,
//! and starts a `teamtree supervise` for it, in a tmux pane or in the background. That process
//! runs the agent and records how it ends, for `status` and `wait`.

mod agent_requests;
pub mod foreground;
pub mod land;
mod naming;
mod plan;

use std::fmt::{self, Display};

use schemars::JsonSchema;
use serde::Serialize;

use self::land::LandingNote;
use self::naming::Reservation;
pub use self::plan::{AgentStep, Request};
use self::plan::{Assignment, StartPlan};
use super::install::{self, Direction};
use super::{Identity, Outcome, up, wait};
use crate::agents::launch;
use crate::agents::tmux::Terminal;
use crate::agents::{self, Activity, fence};
use crate::error::{Error, Result};
use crate::git::Head;
use crate::hint::Hint;
use crate::hosts::Host;
use crate::names::Name;
use crate::paths::{DiskPath, RepoPath, TEAM_FILE};
use crate::project;
use crate::store::State;
use crate::system::interrupt;
use crate::team::{Effect, Progress, Team};
use crate::text;

/// What `start` has done.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "StartReport")]
pub struct Report {
    pub dry_run: bool,
    /// What teamtree has found out about the project, if the team has no file.
    pub guessed: Option<Guessed>,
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

/// The commands that a task uses for lack of a team file.
#[derive(Serialize, JsonSchema)]
pub struct Guessed {
    pub setup: Option<String>,
    pub verify: Option<String>,
}

impl Display for Guessed {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shown = |script: &String| text::printable(script.replace('\n', "; ").as_bytes());
        write!(
            formatter,
            "There is no {TEAM_FILE}, so teamtree goes by the project's files."
        )?;
        match &self.setup {
            Some(script) => write!(formatter, "\nSetup: `{}`. ", shown(script))?,
            None => writeln!(formatter)?,
        }
        match &self.verify {
            Some(script) => write!(formatter, "Tests: `{}`.", shown(script)),
            None => write!(formatter, "It has found no tests that it can run."),
        }
    }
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
    pub step: AgentStep,
    pub activity: Option<Activity>,
}

pub fn start(team: &Team, request: &Request, effect: Effect) -> Result<Outcome<Report>> {
    let mut report = Report {
        dry_run: effect == Effect::DryRun,
        guessed: None,
        up: None,
        installed: Vec::new(),
        teammates: Vec::new(),
        session: None,
        hints: Vec::new(),
        land: None,
    };
    if request.rounds.is_some()
        && effect == Effect::Apply
        && let Some(note) = LandingNote::find(team, request)?
    {
        report
            .hints
            .push("This work had landed already, so no agent was started.".into());
        let names = note.remaining(&team.first().store.read()?);
        let failure = land::land(
            team,
            request,
            &names,
            Some(note),
            report.land.get_or_insert_default(),
        )
        .err();
        return Ok(Outcome::new(report, failure));
    }
    let (mut request, _reservation) = with_names(team, request, effect)?;
    if let Some(guess) = guess_for_new_teammates(team, &request)? {
        report
            .hints
            .extend(guess.advice.into_iter().map(Hint::from));
        report.guessed = Some(Guessed {
            setup: guess.file.setup.clone(),
            verify: guess.file.verify.clone(),
        });
        request.guess = Some(guess.file);
    }
    let request = &request;
    let plan = StartPlan::make(team, request)?;
    if let Some(guessed) = &report.guessed {
        team.report(Progress::Notice(&guessed.to_string()));
    }
    report.teammates = plan.assignments.iter().map(Entry::planned).collect();
    // The hooks go in first, so that new worktrees carry them.
    for host in plan.hosts() {
        if let Some(file) = install_hooks(team, host, effect)? {
            report.installed.push(file);
        }
    }
    report.up = plan::bring_up(team, request, effect)?;
    if effect == Effect::DryRun {
        if request.rounds.is_some() {
            report.hints.push("Their work would then land.".into());
        }
        return Ok(report.into());
    }

    if request.rounds.is_some() {
        interrupt::catch();
    }
    let requested = agent_requests::record(team, request, &plan, &mut report.hints)?;
    if request.in_this_terminal {
        return Ok(report.into());
    }
    report.session = launch::launch(
        team.first(),
        &requested,
        request.attendance,
        Terminal::MayAttach,
    )?;
    let state = team.first().store.read()?;
    if request.rounds.is_none() {
        launch::await_guards(team.first(), &state, &requested);
    }

    let mut failures = report_on_agents(team, &state, &plan, &requested, &mut report);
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
        failures = vec![land::land(team, request, &names, None, landing).err()];
    }
    Ok(Outcome::new(report, failures.into_iter().flatten()))
}

/// Fills in how each agent is doing after the launch. Returns each agent's failure, if it has one.
fn report_on_agents(
    team: &Team,
    state: &State,
    plan: &StartPlan,
    requested: &[Name],
    report: &mut Report,
) -> Vec<Option<Error>> {
    let mut failures = Vec::new();
    for (entry, assignment) in report.teammates.iter_mut().zip(&plan.assignments) {
        let Some(teammate) = state.find(&entry.identity.name) else {
            continue;
        };
        entry.started = requested.contains(&teammate.name);
        entry.activity = agents::activity(team.first(), teammate);
        // A dialog in a pane is no failure of `start`.
        let ended = entry
            .activity
            .as_ref()
            .filter(|activity| activity.outcome.is_some());
        failures.push(ended.and_then(|activity| wait::failure(&teammate.name, activity, None)));
        if state.settings(teammate).fence
            && let Some(obstacle) = fence::obstacle(assignment.host, teammate).map(Hint::from)
            && !report.hints.contains(&obstacle)
        {
            report.hints.push(obstacle);
        }
    }
    failures
}

/// Works out what `init` would write, if teammates are to be made and nothing says how.
fn guess_for_new_teammates(team: &Team, request: &Request) -> Result<Option<project::Guess>> {
    let state = team.first().store.read()?;
    let makes_any = request.is_new && request.names.iter().any(|name| state.find(name).is_none());
    if !makes_any {
        return Ok(None);
    }
    project::guess_without_team_file(team)
}

/// Names the new teammates of a request. With `--land`, the teammates that an earlier run has made
/// for the same task are used again.
fn with_names(team: &Team, request: &Request, effect: Effect) -> Result<(Request, Reservation)> {
    let (mut request, mut reservation) = (request.clone(), Reservation::default());
    if request.is_new
        && let Some(task) = &request.task
    {
        if request.rounds.is_some() {
            request.names = naming::earlier_names(
                team,
                &team.first().store.read()?,
                task,
                request.race.is_some(),
            );
        }
        if request.names.is_empty() {
            reservation = naming::reserve(team, task, request.race, effect)?;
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
/// left alone too. In both cases no hook reports back, and the user gets the hint about that.
fn install_hooks(team: &Team, host: Host, effect: Effect) -> Result<Option<DiskPath>> {
    let lead = team.first().lead(&team.first().store.read()?)?;
    let is_tracked = match Head::read(&lead.git_dir)?.commit {
        _ if team.set().is_some_and(|set| set.layout.is_plain()) => false,
        Some(head) => team
            .first()
            .git()?
            .entry(head, &RepoPath::new(host.settings_file))?
            .is_some(),
        None => false,
    };
    if host.hooks.come_as_arguments || is_tracked {
        return Ok(None);
    }
    match install::edit(team.first(), host, Direction::Install, Effect::DryRun) {
        Ok(needed) if needed.changed => Ok(Some(
            install::edit(team.first(), host, Direction::Install, effect)?.file,
        )),
        _ => Ok(None),
    }
}
