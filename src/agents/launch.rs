//! The note that teamtree has started an agent in a worktree, and how far that has got.
//!
//! ```text
//! start:      Requested
//! supervise:  Waiting -> Running -> Exited or Failed
//! run:                   Running        (the agent replaces teamtree, so nobody sees it exit)
//! ```

use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::hosts::{Attendance, Host};
use crate::names::Name;
use crate::safety::turn;
use crate::store::Store;
use crate::system::disk;
use crate::system::processes::Process;
use crate::workspace::Admin;

const FILE: &str = "launch.json";

/// The name of the turn mark that covers an agent whose hooks cannot be relied on for that.
const TURN: &str = "launch";

/// One start of an agent.
#[derive(Clone, Serialize, Deserialize)]
pub struct Launch {
    /// The name of the agent's host. A program that teamtree does not know has none.
    pub host: Option<String>,
    pub attendance: Attendance,
    /// What `start` has asked for. There is no order if `run` started the agent.
    pub order: Option<Order>,
    /// The launch is alive for as long as this process is.
    pub process: Process,
    pub stage: Stage,
    /// The time at which it reached its stage.
    pub since: Timestamp,
}

/// The agent that `start` wants run.
#[derive(Clone, Serialize, Deserialize)]
pub struct Order {
    pub command: Vec<String>,
    pub has_task: bool,
    /// The prompt holds the brief, so the hook need not give it at the start.
    pub has_brief: bool,
}

/// How far a launch has got.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Stage {
    Requested,
    /// It waits for the agents of its `after` teammates.
    Waiting,
    Running,
    Exited {
        status: u8,
    },
    /// The agent could not be started, or has ended without finishing its work.
    Failed {
        why: String,
    },
}

impl Launch {
    /// Describes a launch that is in this process's hands.
    pub fn new(host: Option<Host>, attendance: Attendance, order: Option<Order>) -> Result<Launch> {
        Ok(Launch {
            host: host.map(|host| host.name().to_owned()),
            attendance,
            order,
            process: own_process()?,
            stage: Stage::Requested,
            since: Timestamp::now(),
        })
    }

    /// Reads a worktree's last launch. A note that is damaged counts as none.
    pub fn read(admin: &Admin) -> Option<Launch> {
        disk::read_json(&admin.note(FILE)).ok()?
    }

    pub fn read_live(admin: &Admin) -> Option<Launch> {
        Launch::read(admin).filter(Launch::is_alive)
    }

    /// Drops the note of a launch that is over, since another agent now works here.
    pub fn forget_if_over(admin: &Admin) -> Result<()> {
        match Launch::read(admin) {
            Some(launch) if !launch.is_alive() => disk::remove_all(&admin.note(FILE)),
            _ => Ok(()),
        }
    }

    pub fn is_alive(&self) -> bool {
        let is_over = matches!(self.stage, Stage::Exited { .. } | Stage::Failed { .. });
        !is_over && self.process.is_alive()
    }

    pub fn host(&self) -> Option<Host> {
        Host::named(self.host.as_deref()?)
    }

    /// Tells whether `start` has given no task to a host that is silent until it gets a prompt.
    pub fn is_silent_for_now(&self) -> bool {
        let has_no_task = self.order.as_ref().is_some_and(|order| !order.has_task);
        has_no_task
            && self
                .host()
                .is_some_and(|host| host.is_silent_until_prompted())
    }

    /// Records a stage, and that this process is now in charge. The teammate counts as at work
    /// until the launch is over, or until `leave_turns_to_hooks`.
    pub fn advance(&mut self, admin: &Admin, stage: Stage) -> Result<()> {
        self.process = own_process()?;
        self.stage = stage;
        self.since = Timestamp::now();
        // The mark changes first, so that `cleanup` agrees with a `wait` that has just returned.
        if self.is_alive() {
            turn::begin(admin, TURN, self.process.pid)?;
        } else {
            turn::end(admin, TURN)?;
        }
        disk::write_json(&admin.note(FILE), self)
    }

    /// Ends the launch's own turn mark, now that the hooks are known to work. A headless agent
    /// keeps it, since it is at work until it exits.
    pub fn leave_turns_to_hooks(&self, admin: &Admin) -> Result<()> {
        if self.attendance == Attendance::Interactive {
            turn::end(admin, TURN)?;
        }
        Ok(())
    }
}

/// Returns the file for a headless agent's output. It outlasts the worktree.
pub fn log_file(store: &Store, name: &Name) -> PathBuf {
    store.path("logs").join(format!("{name}.log"))
}

fn own_process() -> Result<Process> {
    Process::find(std::process::id()).ok_or_else(|| Error::failed("cannot list processes"))
}
