//! `enter` restarts a host's shell in a teammate's worktree, for the length of one command.
//!
//! Claude Code runs its teammates in the lead's folder, and its shell calls this. The hook has
//! marked the command with the folder that it belongs in.

use std::ffi::OsStr;
use std::io;
use std::path::Path;
use std::process::Command;

use crate::agents::fence;
use crate::error::Result;
use crate::hosts::claude;
use crate::problem::AgentProblem;
use crate::store::{State, Teammate};
use crate::system::{child, disk, session};
use crate::team::{Options, Progress, Repository, Team, TeamLookup};

/// This note says that the teammate has been told that it has no fence.
const HAS_WARNED: &str = "warned-of-fence";

/// Becomes `shell -c script`. Returns only on failure.
pub fn exec(shell: &OsStr, script: &OsStr, options: Options) -> Result<io::Error> {
    let entry = claude::shell_entry(script.as_encoded_bytes());
    let mut command = match &entry.folder {
        Some(folder) => in_worktree(shell, folder, entry.host_file.as_deref(), options)?,
        None => Command::new(shell),
    };
    command.arg("-c").arg(script).envs(entry.variables);
    Ok(session::replace_with(&mut command))
}

fn in_worktree(
    shell: &OsStr,
    folder: &Path,
    host_file: Option<&Path>,
    options: Options,
) -> Result<Command> {
    let team = Team::open(folder, None, TeamLookup::Current(&[]), options)?;
    let repository = team.first();
    let state = repository.store.read()?;
    let teammate = state
        .at_home(folder)
        .ok_or(AgentProblem::ForeignWorktree { path: folder })?;
    let mut command = child::command(shell, folder);
    command.envs(teammate.environment(&state));
    if state.settings(teammate).fence {
        // The fence lets a file be written that exists, even in a folder where none can be made.
        if let Some(file) = host_file.filter(|file| file.is_absolute()) {
            let _ = std::fs::File::create_new(file);
        }
        fence_or_warn(repository, &state, teammate, &mut command);
    }
    Ok(command)
}

/// A fence that cannot be raised must not break the teammate's shell.
fn fence_or_warn(
    repository: &Repository,
    state: &State,
    teammate: &Teammate,
    command: &mut Command,
) {
    let Err(error) = fence::raise(repository, state, teammate, command) else {
        return;
    };
    if let Ok(git_dir) = repository.git_dir_of(teammate) {
        if disk::exists(&git_dir.note(HAS_WARNED)) {
            return;
        }
        // If the note cannot be written, the warning only comes more often.
        let _ = disk::replace(&git_dir.note(HAS_WARNED), b"");
    }
    let warning = format!(
        "teamtree: your shell is not fenced, since {}",
        error.message()
    );
    repository.report(Progress::Output(&teammate.name, warning.as_bytes()));
}
