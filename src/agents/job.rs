//! A command to run for a teammate, and the `teamtree run` that starts it in the teammate's worktree.

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;

use super::fence;
use super::tmux::{self, Pane, Terminal};
use crate::error::Result;
use crate::hosts::{Fencing, Host};
use crate::names::Name;
use crate::store::{State, Teammate};
use crate::system::child;
use crate::team::{Progress, Repository};

/// Where a command may write.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Writes {
    /// The command is not fenced, unless it is an agent and the team file asks for that.
    Anywhere,
    /// The kernel refuses writes to the lead checkout and to other worktrees.
    Fenced,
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

/// Raises the fence for an agent, if `writes` or the team file asks for it and the host allows.
pub fn fence_agent(
    repository: &Repository,
    state: &State,
    teammate: &Teammate,
    host: Option<Host>,
    writes: Writes,
    command: &mut Command,
) -> Result<()> {
    let fencing = host.map_or(Fencing::WholeProcess, |host| {
        (host.fencing)(&teammate.folder())
    });
    if writes == Writes::Fenced && fencing != Fencing::OwnSandbox {
        return fence::raise(repository, state, teammate, command);
    }
    let is_wanted = writes == Writes::Fenced || state.settings(teammate).fence;
    if !is_wanted || fencing == Fencing::EachCommand {
        return Ok(());
    }
    match fence::obstacle(host, teammate) {
        Some(why) => repository.report(Progress::Output(&teammate.name, why.as_bytes())),
        None => fence::raise(repository, state, teammate, command)?,
    }
    Ok(())
}

/// Returns the words of a `teamtree run` that does the job for one teammate.
fn run_words(
    repository: &Repository,
    name: &Name,
    job: &Job,
    variables: Option<&Path>,
) -> Result<Vec<OsString>> {
    let mut words = vec![
        child::own_program()?.into(),
        "-C".into(),
        repository.here.top.clone().into(),
        "run".into(),
        name.as_str().into(),
    ];
    if job.writes == Writes::Fenced {
        words.push("--fence".into());
    }
    if let Some(repo) = job.repo {
        words.push(format!("--repo={repo}").into());
    }
    if let Some(file) = variables {
        words.extend(["--variables".into(), file.into()]);
    }
    words.push("--".into());
    words.extend_from_slice(job.command);
    Ok(words)
}

/// Builds a `teamtree run` that does the job for one teammate.
pub fn run_command(repository: &Repository, name: &Name, job: &Job) -> Result<Command> {
    let words = run_words(repository, name, job, None)?;
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]);
    Ok(command)
}

/// Gives each teammate a pane. Returns the name of a new session that nobody is attached to.
pub fn in_tmux(
    repository: &Repository,
    names: &[Name],
    job: &Job,
    terminal: Terminal,
) -> Result<Option<String>> {
    let mut panes = Vec::new();
    for name in names {
        let variables = tmux::save_variables(repository)?;
        panes.push(Pane {
            command: run_words(repository, name, job, Some(&variables))?,
            title: name.clone(),
        });
    }
    tmux::open(repository, &panes, terminal)
}
