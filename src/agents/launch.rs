//! Asks for a run of a teammate's agent, and starts the `teamtree supervise` that takes it up.

use std::ffi::OsString;
use std::fs::File;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use super::job::{self, Job};
use super::record::{self, Run, Stage, Starter};
use super::tmux::Terminal;
use super::{AgentRecord, AgentState, activity, command, end_leftovers, send_back};
use crate::error::{Result, cannot};
use crate::hosts::RunMode;
use crate::names::Name;
use crate::store::{State, Teammate};
use crate::system::processes::Process;
use crate::system::{child, disk, interrupt, session};
use crate::team::{Progress, Repository};

/// `start` waits this long for each host to call a hook, before it says that one has not.
const START_TIMEOUT: Duration = Duration::from_secs(20);

/// Asks for a run, unless the worktree has an agent. `prepare` changes the record first.
///
/// The look and the request are under one lock, so two commands never both find the worktree free.
pub fn request_run(
    repository: &Repository,
    state: &State,
    teammate: &Teammate,
    prepare: impl FnOnce(&mut AgentRecord),
) -> Result<bool> {
    let (git_dir, own_process) = (repository.git_dir_of(teammate)?, Process::own()?);
    let last_run = AgentRecord::update(&git_dir, |record| {
        if record.run.is_alive() {
            return None;
        }
        let last_run = record.run.clone();
        record.end_if_unseen();
        prepare(record);
        record.run = Run::new(Stage::Requested, Starter::Supervisor(own_process));
        Some(last_run)
    })?;
    let Some(last_run) = last_run else {
        return Ok(false);
    };
    // A supervisor that was killed has not ended what its agent had started.
    if let Some(killed) = last_run.supervisor()
        && last_run.stage == Stage::Running
    {
        end_leftovers(state, teammate, Some(killed.pid));
    }
    if let Some(pane) = last_run.pane {
        pane.close_if_dead(teammate);
    }
    send_back::reset(&git_dir)?;
    Ok(true)
}

/// Runs an agent again as its record says. Returns false if `start` has never run it.
pub fn resume(repository: &Repository, teammate: &Teammate) -> Result<bool> {
    let git_dir = repository.git_dir_of(teammate)?;
    let record = AgentRecord::read(&git_dir)?;
    if record.command.is_none() {
        return Ok(false);
    }
    if request_run(repository, &repository.store.read()?, teammate, |_| {})? {
        launch(
            repository,
            std::slice::from_ref(&teammate.name),
            record.attendance,
            Terminal::Stays,
        )?;
        // Until the supervisor takes over, the run lives only as long as this process.
        await_while(|| {
            AgentRecord::read(&git_dir).is_ok_and(|record| record.run.stage == Stage::Requested)
        });
    }
    Ok(true)
}

/// Starts the supervisors. Returns the name of a new tmux session that nobody is attached to.
pub fn launch(
    repository: &Repository,
    names: &[Name],
    attendance: RunMode,
    terminal: Terminal,
) -> Result<Option<String>> {
    if attendance == RunMode::Interactive && !names.is_empty() {
        return job::in_tmux(
            repository,
            names,
            &Job::of(&supervisor_words(repository)?),
            terminal,
        );
    }
    for name in names {
        let path = record::log_file(&repository.store, name);
        disk::create_private_folder(path.parent().unwrap_or(&path))?;
        let open = || {
            File::options()
                .append(true)
                .create(true)
                .open(&path)
                .map_err(cannot("write", &path))
        };
        let mut command = supervisor_for(repository, name)?;
        command.stdin(Stdio::null()).stdout(open()?).stderr(open()?);
        let spawned = session::without_terminal(&mut command).spawn();
        spawned.map_err(|cause| child::cannot_start(&command, cause))?;
    }
    Ok(None)
}

/// Builds the command that supervises a teammate's agent.
pub fn supervisor_for(repository: &Repository, name: &Name) -> Result<Command> {
    let mut supervisor =
        job::run_command(repository, name, &Job::of(&supervisor_words(repository)?))?;
    supervisor.env_remove(command::MARK);
    Ok(supervisor)
}

/// Waits until each request has been taken up, and each running host has called a hook or has
/// stopped at a dialog.
pub fn await_guards(repository: &Repository, state: &State, names: &[Name]) {
    let is_starting = |teammate: &&Teammate| {
        activity(repository, teammate).is_some_and(|activity| {
            let is_unheard = activity.hint.is_some() && activity.state != AgentState::NeedsYou;
            activity.is_running() && (activity.stage == Stage::Requested || is_unheard)
        })
    };
    repository.report(Progress::Working("Waiting for the agents to start"));
    let mut starting: Vec<&Teammate> = names.iter().filter_map(|name| state.find(name)).collect();
    await_while(|| {
        starting.retain(is_starting);
        !starting.is_empty()
    });
}

fn await_while(mut is_pending: impl FnMut() -> bool) {
    let began = Instant::now();
    while began.elapsed() < START_TIMEOUT && !interrupt::requested() && is_pending() {
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// Returns the command that, run for a teammate, supervises its agent.
fn supervisor_words(repository: &Repository) -> Result<Vec<OsString>> {
    let mut words = vec![child::own_program()?.into()];
    if repository.options.is_offline {
        words.push("--offline".into());
    }
    words.push("supervise".into());
    Ok(words)
}
