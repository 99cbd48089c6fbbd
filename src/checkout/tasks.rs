//! The team file's shell commands: `setup`, `teardown` and `verify`.

use std::process::Stdio;
use std::sync::OnceLock;
use std::thread;

use crate::error::{Error, Result};
use crate::store::Settings;
use crate::store::Worktree;
use crate::system::{child, interrupt};
use crate::workspace::{Progress, Workspace};

pub fn setup_of<'a>(mate: &'a Worktree, settings: &'a Settings) -> Option<&'a str> {
    mate.setup
        .as_deref()
        .or(settings.setup.as_deref())
        .filter(|_| mate.runs_commands)
}

pub fn teardown_of<'a>(mate: &Worktree, settings: &'a Settings) -> Option<&'a str> {
    settings.teardown.as_deref().filter(|_| mate.runs_commands)
}

/// The first failure stops the others.
pub fn run_setups(ws: &Workspace, mates: &[Worktree], settings: &Settings) -> Result<()> {
    let failure = OnceLock::new();
    let stop = || interrupt::requested() || failure.get().is_some();
    thread::scope(|scope| {
        for (mate, script) in mates
            .iter()
            .filter_map(|mate| Some((mate, setup_of(mate, settings)?)))
        {
            let (failure, stop) = (&failure, &stop);
            scope.spawn(move || {
                run(ws, mate, settings, "setup", script, stop)
                    .map_err(|error| failure.set(error).is_ok())
            });
        }
    });
    interrupt::check()?;
    failure.into_inner().map_or(Ok(()), Err)
}

pub fn run_teardown(ws: &Workspace, mate: &Worktree, settings: &Settings) -> Result<()> {
    teardown_of(mate, settings).map_or(Ok(()), |script| {
        run(ws, mate, settings, "teardown", script, &|| false)
    })
}

/// `-e` makes a script of several lines fail at its first failing one.
pub fn run(
    ws: &Workspace,
    mate: &Worktree,
    _settings: &Settings,
    task: &str,
    script: &str,
    stop: &dyn Fn() -> bool,
) -> Result<()> {
    ws.report(Progress::Working(&format!("Running {task}")));
    let mut command = child::command("sh", &mate.path);
    command
        .args(["-e", "-c", script])
        .envs(mate.environment(&ws.store.read()?))
        .stdin(Stdio::null());
    let finished = child::follow(
        &mut command,
        &|line| ws.report(Progress::Output(&mate.name, line)),
        stop,
    )?;
    if finished.status.success() {
        return Ok(());
    }
    let last_words = finished
        .tail
        .lines()
        .last()
        .map(|line| format!(": {line}"))
        .unwrap_or_default();
    Err(Error::failed(format!(
        "{task} failed in {} with status {}{last_words}",
        mate.name,
        child::exit_code(finished.status)
    )))
}
