//! Sends an agent back to work if it stops with uncommitted changes, or with files not its own.
//!
//! An agent that cannot mend the fault would go round for ever, so this gives up after a few times.

use super::check;
use crate::error::{Error, Result};
use crate::store::{State, Teammate};
use crate::system::disk;
use crate::workspace::{Admin, Workspace};

const MOST_IN_A_ROW: usize = 3;
const COUNTER: &str = "send-backs.json";

/// Returns the reason to send the teammate back now, if there is one, and counts that.
pub fn take(ws: &Workspace, state: &State, mate: &Teammate) -> Result<Option<Error>> {
    let admin = ws.admin(mate)?;
    let Some(reason) = check::send_back_reason(ws, state, mate)? else {
        reset(&admin)?;
        return Ok(None);
    };
    let counter = admin.note(COUNTER);
    let sent: usize = disk::read_json(&counter).ok().flatten().unwrap_or(0);
    if sent >= MOST_IN_A_ROW {
        return Ok(None);
    }
    disk::write_json(&counter, &(sent + 1))?;
    Ok(Some(reason))
}

pub fn reset(admin: &Admin) -> Result<()> {
    disk::remove_all(&admin.note(COUNTER))
}
