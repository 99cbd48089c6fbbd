//! Whether a teammate's agent is at work.
//!
//! An in-process teammate has no process of its own, so its host's hooks leave a mark for the
//! length of each turn, one for it and one for each of its subagents. A mark holds only while its
//! host lives.

use std::path::{Path, PathBuf};

use crate::error::Result;
use crate::names::Name;
use crate::system::disk;
use crate::system::processes::Process;
use crate::workspace::Admin;

const FOLDER: &str = "turns";

fn mark(admin: &Admin, agent: &str) -> PathBuf {
    admin.note(FOLDER).join(Name::nearest(agent).as_str())
}

fn marked_host(mark: &Path) -> Option<Process> {
    disk::read_json(mark).ok()?
}

pub fn begin(admin: &Admin, agent: &str, host: u32) -> Result<()> {
    let mark = mark(admin, agent);
    if marked_host(&mark).is_some_and(|marked| marked.pid == host) {
        return Ok(());
    }
    disk::create_folder(&admin.note(FOLDER))?;
    Process::find(host).map_or(Ok(()), |host| disk::write_json(&mark, &host))
}

pub fn end(admin: &Admin, agent: &str) -> Result<()> {
    disk::remove_all(&mark(admin, agent))
}

/// The host in which the teammate is mid-turn.
pub fn host(admin: &Admin) -> Option<Process> {
    disk::children(&admin.note(FOLDER))
        .ok()?
        .iter()
        .filter_map(|mark| marked_host(mark))
        .find(Process::is_alive)
}
