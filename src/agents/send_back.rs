//! Limits how often a hook sends an agent back to work for what it has left undone.
//!
//! An agent that cannot fix the fault would go round for ever, so this gives up after a few times.

use crate::error::{Error, Result};
use crate::store::Teammate;
use crate::system::disk;
use crate::team::{Repository, WorktreeGitDir};

const MOST_IN_A_ROW: usize = 3;
const COUNTER: &str = "send-backs.json";

/// Counts a reason to send the teammate back, and returns it unless there have been too many.
pub fn count(
    repository: &Repository,
    teammate: &Teammate,
    reason: Option<Error>,
) -> Result<Option<Error>> {
    let git_dir = repository.git_dir_of(teammate)?;
    let Some(reason) = reason else {
        reset(&git_dir)?;
        return Ok(None);
    };
    let counter = git_dir.note(COUNTER);
    let sent: usize = disk::read_json(&counter).ok().flatten().unwrap_or(0);
    if sent >= MOST_IN_A_ROW {
        return Ok(None);
    }
    disk::write_json(&counter, &(sent + 1))?;
    Ok(Some(reason))
}

pub fn reset(git_dir: &WorktreeGitDir) -> Result<()> {
    disk::remove_all(&git_dir.note(COUNTER))
}
