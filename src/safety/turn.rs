//! Tells whether a teammate's agent is at work, so that `cleanup` does not merge half of a change.
//!
//! Looking for a process in the worktree is not enough. An idle agent has one, and a teammate that
//! runs inside its lead's process has none. So the hooks leave a mark for the length of each turn,
//! which is an agent's work from one prompt to its answer. The teammate and each of its subagents
//! have a mark of their own. A mark names the host's process, and holds only while that lives.

use std::path::{Path, PathBuf};

use crate::error::Result;
use crate::names::Name;
use crate::system::disk;
use crate::system::processes::Process;
use crate::team::WorktreeGitDir;

const FOLDER: &str = "turns";

/// The marks of a run's supervisor and of its agent, for as long as hooks cannot be relied on.
pub const RUN_MARKS: [&str; 2] = ["supervisor", "agent"];

fn mark(git_dir: &WorktreeGitDir, agent: &str) -> PathBuf {
    git_dir.note(FOLDER).join(Name::nearest(agent).as_str())
}

fn marked_host(mark: &Path) -> Option<Process> {
    disk::read_json(mark).ok()?
}

/// Marks an agent as at work in the process with the id `host`.
pub fn begin(git_dir: &WorktreeGitDir, agent: &str, host: u32) -> Result<()> {
    let mark = mark(git_dir, agent);
    if marked_host(&mark).is_some_and(|marked| marked.pid == host) {
        return Ok(());
    }
    let Some(host) = Process::find(host) else {
        return Ok(());
    };
    disk::create_folder(&git_dir.note(FOLDER))?;
    disk::write_json(&mark, &host)
}

/// Removes an agent's mark, and returns true if it had one.
pub fn end(git_dir: &WorktreeGitDir, agent: &str) -> Result<bool> {
    let mark = mark(git_dir, agent);
    let was_marked = disk::exists(&mark);
    disk::remove_all(&mark)?;
    Ok(was_marked)
}

/// Returns the process in which the teammate is in the middle of a turn.
pub fn host(git_dir: &WorktreeGitDir) -> Option<Process> {
    host_except(git_dir, &[])
}

/// Like [`host`], but goes only by the marks that hooks have left.
pub fn of_hooks(git_dir: &WorktreeGitDir) -> Option<Process> {
    host_except(git_dir, &RUN_MARKS)
}

fn host_except(git_dir: &WorktreeGitDir, ignored: &[&str]) -> Option<Process> {
    disk::children(&git_dir.note(FOLDER))
        .ok()?
        .iter()
        .filter(|mark| !ignored.iter().any(|name| mark.ends_with(name)))
        .filter_map(|mark| marked_host(mark))
        .find(Process::is_alive)
}
