//! `start` brings teammates up, and starts an agent in each worktree with its brief and its task.
//!
//! `start` itself returns as soon as the agents run. It leaves an order in each worktree's notes,
//! and starts a `teamtree supervise` for it, in a tmux pane or in the background. That process
//! runs the agent and records how it ends, for `status` and `wait`.

mod plan;
pub mod supervise;

use std::fs::File;
use std::process::Stdio;
use std::time::{Duration, Instant};

use schemars::JsonSchema;
use serde::Serialize;

pub use self::plan::Request;
use self::plan::{Assignment, Plan};
use super::install::{self, Direction};
use super::run::{self, Job, Writes};
use super::{Identity, Outcome, send_back, sync, up, wait};
use crate::agents::launch::{self, Launch, Stage};
use crate::agents::turns::HookReport;
use crate::agents::{self, Activity, command, fence};
use crate::error::{Result, cannot};
use crate::git::Head;
use crate::hint::Hint;
use crate::hosts::{Attendance, Host};
use crate::names::Name;
use crate::paths::{DiskPath, RepoPath};
use crate::problem::Agents;
use crate::store::{State, Teammate};
use crate::system::{child, disk, session};
use crate::workspace::{Effect, Progress, Workspace};

/// `start` waits this long for each host to call a hook, before it says that one has not.
const PATIENCE: Duration = Duration::from_secs(20);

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
    /// This is false if an agent was running there already, and was left alone.
    pub started: bool,
    pub activity: Option<Activity>,
}

pub fn start(ws: &Workspace, request: &Request, effect: Effect) -> Result<Outcome<Report>> {
    let plan = Plan::make(ws, request)?;
    let mut report = Report {
        dry_run: effect == Effect::DryRun,
        up: None,
        installed: Vec::new(),
        teammates: plan.assignments.iter().map(Entry::planned).collect(),
        session: None,
        hints: Vec::new(),
    };
    // The hooks go in first, so that new worktrees carry them.
    for host in plan.hosts() {
        if let Some(file) = install_hooks(ws, host, effect)? {
            report.installed.push(file);
        }
    }
    report.up = plan::bring_up(ws, &request.names, effect)?;
    if effect == Effect::DryRun {
        return Ok(report.into());
    }

    let ordered = place_orders(ws, request, &plan)?;
    if request.attendance == Attendance::Headless {
        start_in_background(ws, &ordered)?;
    } else if !ordered.is_empty() {
        let command = supervise::command()?;
        report.session = run::in_tmux(ws, &ordered, &job(&command))?;
    }
    let state = ws.store.read()?;
    await_guards(ws, &state, &ordered);

    let mut failures = Vec::new();
    for (entry, assignment) in report.teammates.iter_mut().zip(&plan.assignments) {
        let Some(mate) = state.find(&entry.identity.name) else {
            continue;
        };
        entry.started = ordered.contains(&mate.name);
        entry.activity = agents::activity(ws, mate);
        failures.push(wait::failure(&mate.name, entry.activity.as_ref()));
        if state.settings(mate).fence
            && let Some(obstacle) = fence::obstacle(assignment.host, mate).map(Hint::from)
            && !report.hints.contains(&obstacle)
        {
            report.hints.push(obstacle);
        }
    }
    Ok(Outcome::new(report, failures.into_iter().flatten()))
}

impl Entry {
    fn planned(assignment: &Assignment) -> Entry {
        Entry {
            identity: assignment.identity.clone(),
            agent: assignment.agent_name().to_owned(),
            task: assignment.task.clone(),
            started: !assignment.is_running,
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
        Some(head) => ws
            .repo()?
            .entry(head, &RepoPath::new(host.settings_file()))?
            .is_some(),
        None => false,
    };
    if host.takes_hooks_as_arguments() || is_tracked {
        return Ok(None);
    }
    match install::edit(ws, host, Direction::Install, Effect::DryRun) {
        Ok(needed) if needed.changed => Ok(Some(
            install::edit(ws, host, Direction::Install, effect)?.file,
        )),
        _ => Ok(None),
    }
}

/// Leaves an order for each teammate that has no agent running, and returns their names.
fn place_orders(ws: &Workspace, request: &Request, plan: &Plan) -> Result<Vec<Name>> {
    let state = ws.store.read()?;
    for assignment in plan
        .assignments
        .iter()
        .filter(|assignment| !assignment.is_running)
    {
        if let Some(host) = assignment.host {
            prepare_worktree(ws, state.get(&assignment.identity.name)?, host)?;
        }
    }
    // The lock keeps two `start`s from both finding a worktree free.
    let state = ws.store.lock()?;
    let mut ordered = Vec::new();
    for assignment in &plan.assignments {
        let mate = state.get(&assignment.identity.name)?;
        if plan::has_running_agent(ws, mate) {
            continue;
        }
        let admin = ws.admin(mate)?;
        HookReport::forget(&admin)?;
        send_back::reset(&admin)?;
        let order = assignment.order(request, &state, mate);
        let mut launch = Launch::new(assignment.host, request.attendance, Some(order))?;
        launch.advance(&admin, Stage::Requested)?;
        ordered.push(mate.name.clone());
    }
    Ok(ordered)
}

/// Refuses a worktree that a host must not start in, and brings the hooks to one that lacks them.
fn prepare_worktree(ws: &Workspace, mate: &Teammate, host: Host) -> Result<()> {
    let name = &mate.name;
    let files = &command::unseen_host_settings(ws, mate)?;
    if !files.is_empty() {
        return Err(Agents::UnseenHostSettings { name, files }.into());
    }
    let in_lead = disk::read(&mate.lead.join(host.settings_file()))?;
    let in_worktree = disk::read(&mate.path.join(host.settings_file()))?;
    if mate.carries && !host.takes_hooks_as_arguments() && in_lead != in_worktree {
        // If the sync is refused, the agent still starts, and the report says that it has no guard.
        sync::sync(
            ws,
            &sync::Request::of(std::slice::from_ref(name)),
            Effect::Apply,
        )?;
    }
    Ok(())
}

fn job(command: &[std::ffi::OsString]) -> Job<'_> {
    Job {
        command,
        writes: Writes::Anywhere,
        variables: None,
    }
}

fn start_in_background(ws: &Workspace, names: &[Name]) -> Result<()> {
    let supervise = supervise::command()?;
    for name in names {
        let path = launch::log_file(&ws.store, name);
        disk::create_private_folder(path.parent().unwrap_or(&path))?;
        let log = File::create(&path).map_err(cannot("write", &path))?;
        let same_log = log.try_clone().map_err(cannot("write", &path))?;
        let mut command = run::run_command(ws, name, &job(&supervise))?;
        command.stdin(Stdio::null()).stdout(log).stderr(same_log);
        let spawned = session::without_terminal(&mut command).spawn();
        spawned.map_err(|cause| child::cannot_start(&command, cause))?;
    }
    Ok(())
}

/// Waits until each order has been taken up and each running host has called a hook.
fn await_guards(ws: &Workspace, state: &State, names: &[Name]) {
    let is_starting = |mate: &Teammate| {
        let Ok(admin) = ws.admin(mate) else {
            return false;
        };
        Launch::read_live(&admin).is_some_and(|launch| match launch.stage {
            Stage::Requested => true,
            Stage::Running if launch.is_silent_for_now() => false,
            Stage::Running => launch.host.is_some() && HookReport::read(&admin).is_none(),
            _ => false,
        })
    };
    ws.report(Progress::Working("Waiting for the agents to start"));
    let began = Instant::now();
    let mates: Vec<&Teammate> = names.iter().filter_map(|name| state.find(name)).collect();
    while began.elapsed() < PATIENCE && mates.iter().any(|mate| is_starting(mate)) {
        std::thread::sleep(Duration::from_millis(50));
    }
}
