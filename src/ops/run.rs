//! `run` runs a command in a teammate's worktree, with the teammate's variables.

use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;
use std::process::{Command, Stdio};
use std::thread;

use crate::agents::record::Starter;
use crate::agents::tmux::{self, Pane, PaneId, Terminal};
use crate::agents::{AgentRecord, command, fence};
use crate::error::Result;
use crate::hosts::{Attendance, Fencing, Host};
use crate::names::Name;
use crate::problem::Agents;
use crate::store::{Phase, State, Teammate};
use crate::system::processes::Process;
use crate::system::{child, interrupt, session};
use crate::workspace::{Progress, Workspace};

/// Where a command may write.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Writes {
    /// The command is not fenced, unless it is an agent and the team file asks for that.
    Anywhere,
    /// The kernel refuses writes to the lead checkout and to other worktrees.
    Fenced,
}

/// One of the two outputs of a command.
#[derive(Clone, Copy)]
pub enum Stream {
    Out,
    Err,
}

/// A command to run for teammates.
pub struct Job<'a> {
    /// The program and its arguments.
    pub command: &'a [OsString],
    pub writes: Writes,
    /// In a tmux pane, this file has the variables of the teamtree that opened the pane.
    pub variables: Option<&'a Path>,
    /// The repository in whose worktree it runs, in place of the team's folder.
    pub repo: Option<&'a str>,
}

impl Job<'_> {
    /// Runs a command in the team's folder, with no fence of its own.
    pub fn of(command: &[OsString]) -> Job<'_> {
        Job {
            command,
            writes: Writes::Anywhere,
            variables: None,
            repo: None,
        }
    }
}

/// Gets each line that a teammate's command prints, and tells whether anyone is still reading.
pub type LineHandler<'a> = &'a (dyn Fn(&Name, Stream, &[u8]) -> bool + Sync);

/// Becomes the command, so that its signals and its status are its own. Returns only on failure.
pub fn exec(ws: &Workspace, name: &Name, job: &Job) -> Result<io::Error> {
    if let Some(file) = job.variables {
        // The variables decide how a host is equipped, so teamtree starts over with them.
        let mut again = run_command(ws, name, job)?;
        return Ok(session::replace_with(
            again.envs(tmux::take_variables(file)?),
        ));
    }
    let ws = job.repo.map_or(Ok(ws), |typed| ws.part_named(typed))?;
    let state = ws.store.read()?;
    let mate = state.get(name)?;
    let is_in_flux = matches!(mate.phase, Phase::Creating { .. } | Phase::Removing { .. });
    if is_in_flux || !mate.path.is_dir() {
        return Err(Agents::WorktreeNotWhole { name }.into());
    }
    let Some(host) = Host::of_program(&job.command[0]).filter(|_| job.repo.is_none()) else {
        let mut command = command::plain(&state, mate, job.command);
        if job.repo.is_some() {
            command
                .current_dir(&mate.path)
                .env("PWD", &*mate.path)
                .envs(mate.own_environment(&state));
        }
        if job.writes == Writes::Fenced {
            fence::raise(ws, &state, mate, &mut command)?;
        }
        return Ok(session::replace_with(&mut command));
    };
    let attendance = Attendance::Interactive;
    let mut command = command::for_host(ws, &state, mate, host, attendance, job.command)?;
    fence_agent(ws, &state, mate, Some(host), job.writes, &mut command)?;
    let (own, pane) = (Process::own()?, PaneId::claim_own(mate));
    AgentRecord::update(&ws.admin(mate)?, |record| {
        if record.run.is_alive() {
            return Err(Agents::SecondAgent { name });
        }
        record.begin_unsupervised(host, Starter::Run, Some(own));
        record.run.pane = pane;
        Ok(())
    })??;
    command::mark(&mut command, mate);
    Ok(session::replace_with(&mut command))
}

/// Raises the fence for an agent, if `writes` or the team file asks for it and the host allows.
pub(super) fn fence_agent(
    ws: &Workspace,
    state: &State,
    mate: &Teammate,
    host: Option<Host>,
    writes: Writes,
    command: &mut Command,
) -> Result<()> {
    let fencing = host.map_or(Fencing::WholeProcess, |host| (host.fencing)(&mate.folder()));
    if writes == Writes::Fenced && fencing != Fencing::OwnSandbox {
        return fence::raise(ws, state, mate, command);
    }
    let is_wanted = writes == Writes::Fenced || state.settings(mate).fence;
    if !is_wanted || fencing == Fencing::EachCommand {
        return Ok(());
    }
    match fence::obstacle(host, mate) {
        Some(why) => ws.report(Progress::Output(&mate.name, why.as_bytes())),
        None => fence::raise(ws, state, mate, command)?,
    }
    Ok(())
}

/// Returns the words of a `teamtree run` that does the job for one teammate.
fn run_words(
    ws: &Workspace,
    name: &Name,
    job: &Job,
    variables: Option<&Path>,
) -> Result<Vec<OsString>> {
    let mut words = vec![
        child::own_program()?.into(),
        "-C".into(),
        ws.here.top.clone().into(),
        "run".into(),
        name.as_str().into(),
    ];
    if job.writes == Writes::Fenced {
        words.push("--fence".into());
    }
    words.extend(job.repo.map(|it| format!("--repo={it}").into()));
    if let Some(file) = variables {
        words.extend(["--variables".into(), file.into()]);
    }
    words.push("--".into());
    words.extend_from_slice(job.command);
    Ok(words)
}

/// Builds a `teamtree run` that does the job for one teammate.
pub(super) fn run_command(ws: &Workspace, name: &Name, job: &Job) -> Result<Command> {
    let words = run_words(ws, name, job, None)?;
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]);
    Ok(command)
}

/// Returns the names if they are all known, or with none those of the whole team.
fn select(ws: &Workspace, names: &[Name]) -> Result<Vec<Name>> {
    let state = ws.store.read()?;
    let mates = state.select(names, &ws.team(&state))?;
    if mates.is_empty() {
        return Err(Agents::EmptyTeam.into());
    }
    Ok(mates.iter().map(|mate| mate.name.clone()).collect())
}

/// Runs the job for the whole team at once. Returns the status of the first teammate that failed.
pub fn all(ws: &Workspace, job: &Job, on_line: LineHandler) -> Result<u8> {
    let names = select(ws, &[])?;
    // Each command holds two pipes open.
    child::allow_open_files(2 * names.len() as u64 + 64);
    let statuses: Result<Vec<u8>> = interrupt::leave_to_child(|| {
        thread::scope(|scope| {
            let start = |name| scope.spawn(move || run_and_relay(ws, name, job, on_line));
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

fn run_and_relay(ws: &Workspace, name: &Name, job: &Job, on_line: LineHandler) -> Result<u8> {
    let mut command = run_command(ws, name, job)?;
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
    ws: &Workspace,
    names: &[Name],
    job: &Job,
    terminal: Terminal,
) -> Result<Option<String>> {
    let mut panes = Vec::new();
    for name in select(ws, names)? {
        let variables = tmux::save_variables(ws)?;
        panes.push(Pane {
            command: run_words(ws, &name, job, Some(&variables))?,
            title: name,
        });
    }
    tmux::open(ws, &panes, terminal)
}
