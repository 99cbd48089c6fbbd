//! `run` runs a command in a teammate's worktree, with the teammate's variables.

use std::io::{self, BufRead, BufReader, Read};
use std::process::Stdio;
use std::thread;

use crate::agents::job::{self, Job, Writes, fence_agent, run_command};
use crate::agents::record::Starter;
use crate::agents::tmux::{self, PaneId, Terminal};
use crate::agents::{AgentRecord, command, fence};
use crate::error::Result;
use crate::hosts::{Host, RunMode};
use crate::names::Name;
use crate::problem::AgentProblem;
use crate::store::Phase;
use crate::system::processes::Process;
use crate::system::{child, interrupt, session};
use crate::team::{Repository, Team};

/// One of the two outputs of a command.
#[derive(Clone, Copy)]
pub enum Stream {
    Out,
    Err,
}

/// Gets each line that a teammate's command prints, and tells whether anyone is still reading.
pub type LineHandler<'a> = &'a (dyn Fn(&Name, Stream, &[u8]) -> bool + Sync);

/// Becomes the command, so that its signals and its status are its own. Returns only on failure.
pub fn exec(team: &Team, name: &Name, job: &Job) -> Result<io::Error> {
    if let Some(file) = job.variables {
        // The variables decide a host's launch arguments, so teamtree starts over with them.
        let mut again = run_command(team.first(), name, job)?;
        return Ok(session::replace_with(
            again.envs(tmux::take_variables(file)?),
        ));
    }
    let repository = match job.repo {
        Some(typed) => team.repository_named(typed)?,
        None => team.first(),
    };
    let state = repository.store.read()?;
    let teammate = state.get(name)?;
    let is_in_flux = matches!(
        teammate.phase,
        Phase::Creating { .. } | Phase::Removing { .. }
    );
    if is_in_flux || !teammate.path.is_dir() {
        return Err(AgentProblem::WorktreeNotWhole { name }.into());
    }
    let (Some(host), None) = (Host::of_program(&job.command[0]), job.repo) else {
        let mut command = command::plain(&state, teammate, job.command);
        if job.repo.is_some() {
            command
                .current_dir(&teammate.path)
                .env("PWD", &*teammate.path)
                .envs(teammate.own_environment(&state));
        }
        if job.writes == Writes::Fenced {
            fence::raise(repository, &state, teammate, &mut command)?;
        }
        return Ok(session::replace_with(&mut command));
    };
    let attendance = RunMode::Interactive;
    let mut command =
        command::for_host(repository, &state, teammate, host, attendance, job.command)?;
    fence_agent(
        repository,
        &state,
        teammate,
        Some(host),
        job.writes,
        &mut command,
    )?;
    let (this_process, pane) = (Process::own()?, PaneId::claim_own(teammate));
    AgentRecord::update(&repository.git_dir_of(teammate)?, |record| {
        if record.run.is_alive() {
            return Err(AgentProblem::SecondAgent { name });
        }
        record.begin_unsupervised(host, Starter::Run, Some(this_process));
        record.run.pane = pane;
        Ok(())
    })??;
    command::mark(&mut command, teammate);
    Ok(session::replace_with(&mut command))
}

/// Returns the names if they are all known, or with none those of the whole team.
fn select(repository: &Repository, names: &[Name]) -> Result<Vec<Name>> {
    let state = repository.store.read()?;
    let teammates = state.select(names, &repository.team_label(&state))?;
    if teammates.is_empty() {
        return Err(AgentProblem::EmptyTeam.into());
    }
    Ok(teammates
        .iter()
        .map(|teammate| teammate.name.clone())
        .collect())
}

/// Runs the job for the whole team at once. Returns the status of the first teammate that failed.
pub fn all(repository: &Repository, job: &Job, on_line: LineHandler) -> Result<u8> {
    let names = select(repository, &[])?;
    // Each command holds two pipes open.
    child::allow_open_files(2 * names.len() as u64 + 64);
    let statuses: Result<Vec<u8>> = interrupt::leave_to_child(|| {
        thread::scope(|scope| {
            let start = |name| scope.spawn(move || run_and_relay(repository, name, job, on_line));
            let running: Vec<_> = names.iter().map(start).collect();
            running
                .into_iter()
                .map(|thread| thread.join().unwrap_or(Ok(1)))
                .collect()
        })
    });
    Ok(statuses?
        .into_iter()
        .find(|status| *status != 0)
        .unwrap_or(0))
}

fn run_and_relay(
    repository: &Repository,
    name: &Name,
    job: &Job,
    on_line: LineHandler,
) -> Result<u8> {
    let mut command = run_command(repository, name, job)?;
    command
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let mut process =
        child::in_turn(|| command.spawn()).map_err(|cause| child::cannot_start(&command, cause))?;
    thread::scope(|scope| {
        if let Some(output) = process.stdout.take() {
            scope.spawn(|| relay(output, |line| on_line(name, Stream::Out, line)));
        }
        if let Some(output) = process.stderr.take() {
            scope.spawn(|| relay(output, |line| on_line(name, Stream::Err, line)));
        }
        child::wait(&mut process)
    })
}

/// Passes lines on until nobody reads them. The command then gets a closed pipe too.
fn relay(output: impl Read, on_line: impl Fn(&[u8]) -> bool) {
    for line in BufReader::new(output).split(b'\n').map_while(Result::ok) {
        if !on_line(&line) {
            return;
        }
    }
}

/// Gives each teammate a pane. Returns the name of a new session that nobody is attached to.
pub fn in_tmux(
    repository: &Repository,
    names: &[Name],
    job: &Job,
    terminal: Terminal,
) -> Result<Option<String>> {
    job::in_tmux(repository, &select(repository, names)?, job, terminal)
}
