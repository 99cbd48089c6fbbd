//! Notes in the agents' records that they are to run, and starts a supervisor for each.

use std::fs::File;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use super::plan::{Assignment, Plan, Request, Step};
use super::supervise;
use crate::agents::inbox::Source;
use crate::agents::record::{self, Run, Stage, Starter};
use crate::agents::tmux::Terminal;
use crate::agents::{self, AgentRecord, AgentState, command};
use crate::error::{Result, cannot};
use crate::hint::Hint;
use crate::hosts::{Attendance, Host};
use crate::integrate::Survey;
use crate::names::Name;
use crate::ops::run::{self, Job};
use crate::ops::{send, send_back, sync};
use crate::problem::Agents;
use crate::store::{State, Teammate};
use crate::system::processes::{Callers, Process};
use crate::system::{child, disk, interrupt, session};
use crate::workspace::{Effect, Progress, Workspace};

/// `start` waits this long for each host to call a hook, before it says that one has not.
const PATIENCE: Duration = Duration::from_secs(20);

/// Asks for each agent that is to run, and returns their teammates' names.
pub(super) fn place(
    ws: &Workspace,
    request: &Request,
    plan: &Plan,
    hints: &mut Vec<Hint>,
) -> Result<Vec<Name>> {
    let state = ws.store.read()?;
    for assignment in plan.assignments.iter().filter(|it| it.step.launches()) {
        let mate = state.get(&assignment.identity.name)?;
        let lacks_hooks = assignment
            .host
            .map(|host| lacks_hooks(ws, mate, host))
            .transpose()?;
        if lacks_hooks == Some(true)
            || ws
                .ask_each(&state, mate, is_idle_and_behind)?
                .contains(&true)
        {
            // If the sync is refused, the agent still starts.
            let request = sync::Request::of(std::slice::from_ref(&mate.name));
            let refusal = sync::sync(ws, &request, Effect::Apply)?.error;
            hints.extend(
                refusal.map(|it| format!("{} was not synced: {}", mate.name, it.message()).into()),
            );
        }
    }
    let state = ws.store.read()?;
    let source = ws
        .caller(&state)
        .map_or(Source::Task, |caller| Source::Teammate(caller.name.clone()));
    let rivals = if request.race.is_some() {
        &request.names[..]
    } else {
        &[]
    };
    let mut ordered = Vec::new();
    for assignment in &plan.assignments {
        let mate = state.get(&assignment.identity.name)?;
        let assign =
            |record: &mut AgentRecord| assignment.write_into(record, request.attendance, rivals);
        if assignment.step.launches() && request_run(ws, &state, mate, assign)? {
            ordered.push(mate.name.clone());
        } else if let Some(task) = update_without_launch(ws, mate, assignment, request)? {
            send::deliver(ws, mate, source.clone(), &task)?;
        }
    }
    Ok(ordered)
}

impl Assignment {
    /// Prepares the record for this agent's next run.
    fn write_into(&self, record: &mut AgentRecord, attendance: Attendance, rivals: &[Name]) {
        if self.step == Step::Start {
            *record = AgentRecord {
                task: self.task.clone(),
                inbox: record.inbox.for_new_task(self.task.as_deref()),
                rivals: if rivals.is_empty() {
                    record.rivals.clone()
                } else {
                    rivals.to_vec()
                },
                ..AgentRecord::default()
            };
        }
        if record.host != self.host {
            record.session = None;
        }
        record.host = self.host;
        record.command = Some(self.command.clone());
        record.attendance = attendance;
        record.from_team_file = self.from_team_file.clone();
    }
}

/// Keeps what this `start` has said for the agent's next run. Returns a task that is new to it.
fn update_without_launch(
    ws: &Workspace,
    mate: &Teammate,
    assignment: &Assignment,
    request: &Request,
) -> Result<Option<String>> {
    AgentRecord::update(&ws.admin(mate)?, |record| {
        if record.run.stage.is_over() && request.rounds.is_some() {
            assignment.write_into(record, request.attendance, &[]);
        } else if record.host == assignment.host && record.command.is_some() {
            record.command = Some(assignment.command.clone());
        }
        // Another `start` may have got in first, with the same task or another.
        if assignment.step != Step::SendTask
            && (record.task == assignment.task || assignment.step != Step::Start)
        {
            return None;
        }
        record
            .from_team_file
            .task
            .clone_from(&assignment.from_team_file.task);
        record.task = assignment.task.clone().or(record.task.take());
        assignment.task.clone()
    })
}

/// Asks for a run, unless the worktree has an agent. `prepare` changes the record first.
///
/// The look and the request are under one lock, so two commands never both find the worktree free.
fn request_run(
    ws: &Workspace,
    state: &State,
    mate: &Teammate,
    prepare: impl FnOnce(&mut AgentRecord),
) -> Result<bool> {
    let (admin, own) = (ws.admin(mate)?, Process::own()?);
    let last_run = AgentRecord::update(&admin, |record| {
        if record.run.is_alive() {
            return None;
        }
        let last_run = record.run.clone();
        record.end_if_unseen();
        prepare(record);
        record.run = Run::new(Stage::Requested, Starter::Supervisor(own));
        Some(last_run)
    })?;
    let Some(last_run) = last_run else {
        return Ok(false);
    };
    // A supervisor that was killed has not ended what its agent had started.
    if let Some(killed) = last_run.supervisor()
        && last_run.stage == Stage::Running
    {
        agents::end_leftovers(state, mate, Some(killed.pid));
    }
    if let Some(pane) = last_run.pane {
        pane.close_if_dead(mate);
    }
    send_back::reset(&admin)?;
    Ok(true)
}

/// Runs an agent again as its record says. Returns false if `start` has never run it.
pub fn resume(ws: &Workspace, mate: &Teammate) -> Result<bool> {
    let admin = ws.admin(mate)?;
    let record = AgentRecord::read(&admin)?;
    if record.command.is_none() {
        return Ok(false);
    }
    if request_run(ws, &ws.store.read()?, mate, |_| {})? {
        launch(
            ws,
            std::slice::from_ref(&mate.name),
            record.attendance,
            Terminal::Stays,
        )?;
        // Until the supervisor takes over, the run lives only as long as this process.
        await_while(|| {
            AgentRecord::read(&admin).is_ok_and(|record| record.run.stage == Stage::Requested)
        });
    }
    Ok(true)
}

/// Refuses a worktree that a host must not start in, and tells whether a sync would bring it hooks.
fn lacks_hooks(ws: &Workspace, mate: &Teammate, host: Host) -> Result<bool> {
    let name = &mate.name;
    let files = &command::unseen_host_settings(ws, mate)?;
    if !files.is_empty() {
        return Err(Agents::UnseenHostSettings { name, files }.into());
    }
    let in_lead = disk::read(&mate.lead_folder().join(host.settings_file))?;
    let in_worktree = disk::read(&mate.folder().join(host.settings_file))?;
    Ok(mate.carries && !host.hooks.come_as_arguments && in_lead != in_worktree)
}

/// Tells whether a teammate has nothing to land, and its target has moved on.
fn is_idle_and_behind(ws: &Workspace, state: &State, mate: &Teammate) -> Result<bool> {
    let repo = ws.repo()?;
    let target = mate
        .target
        .as_ref()
        .map(|it| repo.tip(it))
        .transpose()?
        .flatten();
    let (Some(target), Some(tip)) = (target, repo.tip(&mate.branch())?) else {
        return Ok(false);
    };
    // A reviewer is to see the very commit that it was given.
    if mate.rights.mode == crate::ownership::Mode::ReadOnly || repo.contains(tip, target)? {
        return Ok(false);
    }
    let survey = Survey::of(ws, state, &[mate], Callers::OnlyTheWork)?;
    let assessment = survey.get(mate)?;
    Ok(assessment.unlanded.is_empty() && !assessment.has_commits_to_land())
}

/// Starts the supervisors. Returns the name of a new tmux session that nobody is attached to.
pub(super) fn launch(
    ws: &Workspace,
    names: &[Name],
    attendance: Attendance,
    terminal: Terminal,
) -> Result<Option<String>> {
    if attendance == Attendance::Interactive && !names.is_empty() {
        return run::in_tmux(ws, names, &Job::of(&supervise::command()?), terminal);
    }
    for name in names {
        let path = record::log_file(&ws.store, name);
        disk::create_private_folder(path.parent().unwrap_or(&path))?;
        let open = || {
            File::options()
                .append(true)
                .create(true)
                .open(&path)
                .map_err(cannot("write", &path))
        };
        let mut command = supervisor_for(ws, name)?;
        command.stdin(Stdio::null()).stdout(open()?).stderr(open()?);
        let spawned = session::without_terminal(&mut command).spawn();
        spawned.map_err(|cause| child::cannot_start(&command, cause))?;
    }
    Ok(None)
}

/// Builds the command that supervises a teammate's agent.
pub(super) fn supervisor_for(ws: &Workspace, name: &Name) -> Result<Command> {
    let mut supervisor = run::run_command(ws, name, &Job::of(&supervise::command()?))?;
    supervisor.env_remove(command::MARK);
    Ok(supervisor)
}

/// Waits until each request has been taken up, and each running host has called a hook or has
/// stopped at a dialog.
pub(super) fn await_guards(ws: &Workspace, state: &State, names: &[Name]) {
    let is_starting = |mate: &&Teammate| {
        agents::activity(ws, mate).is_some_and(|activity| {
            let is_unheard = activity.hint.is_some() && activity.state != AgentState::NeedsYou;
            activity.is_running() && (activity.stage == Stage::Requested || is_unheard)
        })
    };
    ws.report(Progress::Working("Waiting for the agents to start"));
    let mut starting: Vec<&Teammate> = names.iter().filter_map(|name| state.find(name)).collect();
    await_while(|| {
        starting.retain(is_starting);
        !starting.is_empty()
    });
}

fn await_while(mut is_pending: impl FnMut() -> bool) {
    let began = Instant::now();
    while began.elapsed() < PATIENCE && !interrupt::requested() && is_pending() {
        std::thread::sleep(Duration::from_millis(20));
    }
}
