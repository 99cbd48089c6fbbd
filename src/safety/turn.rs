//! Whether a teammate's agent is at work.
//!
//! An in-process teammate has no process of its own, so its host's hooks leave a mark for the
//! length of each turn. The mark holds only while that host lives.

use crate::error::Result;
use crate::system::disk;
use crate::system::processes::Process;
use crate::workspace::Admin;

const MARK: &str = "turn.json";

fn marked_host(admin: &Admin) -> Option<Process> {
    disk::read_json(&admin.note(MARK)).ok()?
}

pub fn begin(admin: &Admin, host: u32) -> Result<()> {
    if marked_host(admin).is_some_and(|marked| marked.pid == host) {
        return Ok(());
    }
    Process::find(host).map_or(Ok(()), |host| disk::write_json(&admin.note(MARK), &host))
}

pub fn end(admin: &Admin) -> Result<()> {
    disk::remove_all(&admin.note(MARK))
}

/// The host in which the teammate is mid-turn.
pub fn host(admin: &Admin) -> Option<Process> {
    marked_host(admin).filter(Process::is_alive)
}
