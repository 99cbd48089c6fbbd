//! Runs the team file's shell commands: `setup`, `teardown` and `verify`.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::process::{Command, Stdio};
use std::sync::OnceLock;

use indexmap::IndexSet;

use super::setup_run::{SetupRun, Stage};
use crate::error::Kind;
use crate::error::{Error, Result};
use crate::inventory::SetupState;
use crate::problem::StartProblem;
use crate::store::{Lock, Settings, Worktree};
use crate::system::{child, interrupt, threads};
use crate::team::{Progress, Repository, WorktreeGitDir};
use crate::text;

/// How many of its last lines are shown of a `setup` that fails.
pub(super) const LINES_SHOWN: usize = 100;

/// This note of a worktree is locked while its `setup` runs.
const SETUP_LOCK: &str = "setup.lock";

pub(super) fn is_setup_running(git_dir: &WorktreeGitDir) -> bool {
    let file = git_dir.note(SETUP_LOCK);
    file.exists() && Lock::try_existing(&file).is_none()
}

pub fn setup_of<'a>(worktree: &'a Worktree, settings: &'a Settings) -> Option<&'a str> {
    let script = worktree.setup.as_deref().or(settings.setup.as_deref());
    if worktree.runs_commands { script } else { None }
}

pub fn teardown_of<'a>(worktree: &Worktree, settings: &'a Settings) -> Option<&'a str> {
    let script = settings.teardown.as_deref();
    if worktree.runs_commands { script } else { None }
}

/// One worktree in which `setup` is to run, if it has one.
pub struct SetupJob<'a> {
    pub repository: &'a Repository,
    pub worktree: &'a Worktree,
    pub settings: &'a Settings,
}

/// Runs `setup` in the worktrees side by side. The first failure stops the others.
pub fn run_setups(jobs: &[SetupJob], stage: Stage) -> Result<()> {
    let Some(first) = jobs.first() else {
        return Ok(());
    };
    let names: IndexSet<_> = jobs.iter().map(|job| &job.worktree.name).collect();
    let message = format!("Running setup in {}", text::list(names));
    first.repository.report(Progress::Working(&message));
    let failure = OnceLock::new();
    // Each command holds a lock and a log open.
    child::allow_open_files(2 * jobs.len() as u64 + 64);
    threads::side_by_side(jobs, |job| {
        if let Some(script) = setup_of(job.worktree, job.settings) {
            run_setup(job, script, stage, &failure);
        }
    });
    interrupt::check()?;
    match failure.into_inner() {
        Some(error) => Err(error),
        None => Ok(()),
    }
}

/// Prints one line if the script succeeds, and its output if it is the first to fail.
fn run_setup(job: &SetupJob, script: &str, stage: Stage, first_failure: &OnceLock<Error>) {
    let SetupJob {
        repository,
        worktree,
        settings,
    } = *job;
    let output = RefCell::new(VecDeque::new());
    let remember = |line: &[u8]| {
        let mut output = output.borrow_mut();
        if output.len() == LINES_SHOWN {
            output.pop_front();
        }
        output.push_back(line.to_vec());
    };
    let must_stop = || interrupt::requested() || first_failure.get().is_some();
    let run_and_record = || {
        let git_dir = repository.git_dir_of(worktree)?;
        let _one_at_a_time = Lock::wait(&git_dir.note(SETUP_LOCK))?;
        let run = SetupRun::start(repository, repository.git()?, worktree, git_dir, stage)?;
        let outcome = run_script(repository, worktree, "setup", script, &remember, &must_stop);
        let recorded = run.finish(match outcome {
            Ok(()) => SetupState::Succeeded {
                script: script.to_owned(),
            },
            Err(_) => SetupState::Due,
        });
        outcome.and(recorded)
    };
    let Err(error) = run_and_record() else {
        let message = worktree.place().sentence("setup finished");
        return repository.report(Progress::Output(&worktree.name, message.as_bytes()));
    };
    if settings.is_guessed && !interrupt::requested() {
        let message = format!("going on, though the guessed {}", error.message());
        return repository.report(Progress::Output(&worktree.name, message.as_bytes()));
    }
    if first_failure.set(error.at(&repository.place)).is_ok() {
        for line in output.take() {
            repository.report(Progress::Output(&worktree.name, &line));
        }
    }
}

pub fn run_teardown(
    repository: &Repository,
    worktree: &Worktree,
    settings: &Settings,
) -> Result<()> {
    match teardown_of(worktree, settings) {
        Some(script) => run_and_show_output(repository, worktree, "teardown", script, &|| false),
        None => Ok(()),
    }
}

fn run_and_show_output(
    repository: &Repository,
    worktree: &Worktree,
    task: &str,
    script: &str,
    must_stop: &dyn Fn() -> bool,
) -> Result<()> {
    repository.report(Progress::Working(&format!("Running {task}")));
    let show = |line: &[u8]| repository.report(Progress::Output(&worktree.name, line));
    run_script(repository, worktree, task, script, &show, must_stop)
}

/// Runs a script in a worktree, and passes on each line that it prints.
pub fn run_script(
    repository: &Repository,
    worktree: &Worktree,
    task: &str,
    script: &str,
    on_line: &dyn Fn(&[u8]),
    must_stop: &dyn Fn() -> bool,
) -> Result<()> {
    let mut shell = child::command("sh", &worktree.path);
    shell.envs(worktree.own_environment(&repository.store.read()?));
    check_exit_status(
        &run_in_shell(shell, script, on_line, must_stop)?,
        worktree,
        task,
    )
}

/// Like [`run_script`], but runs in the teammate's counterpart of the team file's folder.
pub fn run_in_folder(
    repository: &Repository,
    worktree: &Worktree,
    task: &str,
    script: &str,
    on_line: &dyn Fn(&[u8]),
    must_stop: &dyn Fn() -> bool,
) -> Result<()> {
    let mut shell = child::command("sh", &worktree.folder());
    shell.envs(worktree.environment(&repository.store.read()?));
    let finished = run_in_shell(shell, script, on_line, must_stop)?;
    let outcome = check_exit_status(&finished, worktree, task);
    // A shell exits with these if it cannot find or start a program.
    match finished.status.code() {
        Some(126 | 127) => outcome.map_err(|error| error.with_kind(Kind::CannotVerify)),
        _ => outcome,
    }
}

fn run_in_shell(
    mut command: Command,
    script: &str,
    on_line: &dyn Fn(&[u8]),
    must_stop: &dyn Fn() -> bool,
) -> Result<child::Finished> {
    // With `-e`, a script of several lines fails at the first line that does.
    command.args(["-e", "-c", script]).stdin(Stdio::null());
    child::follow(&mut command, on_line, must_stop)
}

fn check_exit_status(finished: &child::Finished, worktree: &Worktree, task: &str) -> Result<()> {
    if finished.status.success() {
        return Ok(());
    }
    let problem = StartProblem::TaskFailed {
        task,
        name: &worktree.name,
        status: child::exit_code(finished.status),
        last_line: finished.tail.lines().last(),
    };
    Err(problem.into())
}
