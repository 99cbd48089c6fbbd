//! Leaves orders in the worktrees, and starts a supervisor for each.

use std::fs::File;
use std::process::Stdio;
use std::time::{Duration, Instant};

use super::plan::{self, Plan, Request, Step};
use super::supervise;
use crate::agents::inbox::Message;
use crate::agents::launch::{self, Launch, Stage};
use crate::agents::tmux::Terminal;
use crate::agents::turns::HookReport;
use crate::agents::{self, command};
use crate::error::{Result, cannot};
use crate::hint::Hint;
use crate::hosts::{Attendance, Host};
use crate::integrate::Survey;
use crate::names::Name;
use crate::ops::run::{self, Job, Writes};
use crate::ops::{send, send_back, sync};
use crate::problem::Agents;
use crate::store::{State, Teammate};
use crate::system::processes::Callers;
use crate::system::{child, disk, interrupt, session};
use crate::workspace::{Effect, Progress, Workspace};

/// `start` waits this long for each host to call a hook, before it says that one has not.
const PATIENCE: Duration = Duration::from_secs(20);

/// Leaves an order for each agent that is to run, and returns their teammates' names.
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
                refusal.map(|it| format!("{} was not synced: {}", mate.name, it.message).into()),
            );
        }
    }
    // The lock keeps two `start`s from both finding a worktree free.
    let state = ws.store.lock()?;
    let mut ordered = Vec::new();
    let mut to_send = Vec::new();
    for assignment in &plan.assignments {
        let mate = state.get(&assignment.identity.name)?;
        match (assignment.step, plan::has_running_agent(ws, mate)) {
            (Step::Running | Step::Finished, _) | (Step::Resume, true) => continue,
            (Step::SendTask, _) | (Step::Start, true) => {
                // Another `start` may have got in first with the same task.
                let is_new = assignment.step == Step::SendTask
                    || agents::activity(ws, mate).is_none_or(|it| it.task != assignment.task);
                let task = assignment.task.clone().filter(|_| is_new);
                to_send.extend(task.map(|task| (mate.clone(), task)));
                continue;
            }
            (Step::Start | Step::Resume, false) => {}
        }
        let mut launch = Launch::new(
            assignment.host,
            request.attendance,
            Some(assignment.order(request)),
        )?;
        if let Some(last) =
            Launch::read(&ws.admin(mate)?).filter(|_| assignment.step == Step::Resume)
        {
            launch = Launch {
                order: launch.order,
                attendance: launch.attendance,
                // A command has no session to resume, so it starts its task anew.
                has_begun: last.has_begun && !assignment.order(request).is_command(),
                ..last
            };
        }
        Launch::forget_sent_task(&ws.admin(mate)?)?;
        file(ws, mate, launch)?;
        ordered.push(mate.name.clone());
    }
    let from = ws.caller(&state).map(|caller| caller.name.clone());
    drop(state);
    for (mate, text) in to_send {
        Launch::note_sent_task(&ws.admin(&mate)?, &text)?;
        send::deliver(
            ws,
            &mate,
            &Message {
                from: from.clone(),
                text,
            },
        )?;
    }
    Ok(ordered)
}

/// Records a launch as requested. The caller holds the lock.
fn file(ws: &Workspace, mate: &Teammate, mut launch: Launch) -> Result<()> {
    let admin = ws.admin(mate)?;
    if let Some(pane) = Launch::read(&admin).and_then(|last| last.pane) {
        pane.close_if_dead(mate);
    }
    HookReport::forget(&admin)?;
    send_back::reset(&admin)?;
    launch.pane = None;
    launch.advance(&admin, Stage::Requested)
}

/// Runs an agent again as it was last ordered. Returns false if `start` has never ordered one.
pub fn resume(ws: &Workspace, mate: &Teammate) -> Result<bool> {
    let state = ws.store.lock()?;
    let Some(last) = Launch::read(&ws.admin(mate)?).filter(|it| it.order.is_some()) else {
        return Ok(false);
    };
    if plan::has_running_agent(ws, mate) {
        return Ok(true);
    }
    let attendance = last.attendance;
    file(ws, mate, last)?;
    drop(state);
    let names = std::slice::from_ref(&mate.name);
    launch(ws, names, attendance, Terminal::Stays)?;
    let admin = ws.admin(mate)?;
    // Until the supervisor takes over, the launch lives only as long as this process.
    await_while(|| Launch::read_live(&admin).is_some_and(|it| it.stage == Stage::Requested));
    Ok(true)
}

/// Refuses a worktree that a host must not start in, and tells whether a sync would bring it hooks.
fn lacks_hooks(ws: &Workspace, mate: &Teammate, host: Host) -> Result<bool> {
    let name = &mate.name;
    let files = &command::unseen_host_settings(ws, mate)?;
    if !files.is_empty() {
        return Err(Agents::UnseenHostSettings { name, files }.into());
    }
    let in_lead = disk::read(&mate.lead_folder().join(host.settings_file()))?;
    let in_worktree = disk::read(&mate.folder().join(host.settings_file()))?;
    Ok(mate.carries && !host.takes_hooks_as_arguments() && in_lead != in_worktree)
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
    let survey = Survey::of(ws, state, &[mate], Callers::Count)?;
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
    let job = Job {
        command: &supervise::command()?,
        writes: Writes::Anywhere,
        variables: None,
        repo: None,
    };
    if attendance == Attendance::Interactive && !names.is_empty() {
        return run::in_tmux(ws, names, &job, terminal);
    }
    for name in names {
        let path = launch::log_file(&ws.store, name);
        disk::create_private_folder(path.parent().unwrap_or(&path))?;
        let open = || {
            File::options()
                .append(true)
                .create(true)
                .open(&path)
                .map_err(cannot("write", &path))
        };
        let mut command = run::run_command(ws, name, &job)?;
        command
            .stdin(Stdio::null())
            .stdout(open()?)
            .stderr(open()?)
            .env_remove(command::MARK);
        let spawned = session::without_terminal(&mut command).spawn();
        spawned.map_err(|cause| child::cannot_start(&command, cause))?;
    }
    Ok(None)
}

/// Waits until each order has been taken up and each running host has called a hook.
pub(super) fn await_guards(ws: &Workspace, state: &State, names: &[Name]) {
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
    let mates: Vec<&Teammate> = names.iter().filter_map(|name| state.find(name)).collect();
    await_while(|| mates.iter().any(|mate| is_starting(mate)));
}

fn await_while(is_pending: impl Fn() -> bool) {
    let began = Instant::now();
    while began.elapsed() < PATIENCE && !interrupt::requested() && is_pending() {
        std::thread::sleep(Duration::from_millis(20));
    }
}
