//! The note that teamtree has started an agent in a worktree, and how far that has got.
//!
//! ```text
//! start:      Requested
//! supervise:  Waiting -> Running -> one of the stages that are over
//! run:                   Running        (the agent replaces teamtree, so nobody sees it exit)
//! ```

use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::tmux::PaneId;
use super::transcript::Summary;
use crate::error::{Error, Result};
use crate::git::Oid;
use crate::hosts::{Attendance, Host};
use crate::names::Name;
use crate::safety::turn;
use crate::store::Store;
use crate::system::disk;
use crate::system::processes::Process;
use crate::workspace::Admin;

const FILE: &str = "launch.json";
const SENT_TASK: &str = "launch-task.json";
const END: &str = "launch-end.json";

/// The name of the turn mark that covers an agent whose hooks cannot be relied on for that.
const TURN: &str = "launch";

/// One start of an agent.
#[derive(Clone, Serialize, Deserialize)]
pub struct Launch {
    /// The name of the agent's host. A program that teamtree does not know has none.
    pub host: Option<String>,
    pub attendance: Attendance,
    /// What `start` has asked for. There is no order if `run` started the agent.
    #[serde(deserialize_with = "order_if_whole")]
    pub order: Option<Order>,
    /// The launch is alive for as long as this process is.
    pub process: Process,
    pub stage: Stage,
    /// The time at which it reached its stage.
    pub since: Timestamp,
    /// The tip of the branch when the agent began.
    #[serde(default)]
    pub start: Option<Oid>,
    /// Whether the agent has had its task.
    #[serde(default)]
    pub has_begun: bool,
    /// How many runs in a row it has had for its teammates' messages alone.
    #[serde(default)]
    pub runs_for_teammates: usize,
    /// Whether it has ended with uncommitted work or a report.
    #[serde(default)]
    pub has_left_files: bool,
    /// The time for which it has run, up to `since`.
    #[serde(default)]
    pub seconds: f64,
    #[serde(default)]
    pub summary: Summary,
    #[serde(default)]
    pub pane: Option<PaneId>,
}

/// The agent that `start` wants run.
#[derive(Clone, Serialize, Deserialize)]
pub struct Order {
    /// The command from the team file. It is empty if the agent was named as a host.
    pub command: Vec<String>,
    /// The user's further arguments.
    pub arguments: Vec<String>,
    pub task: Option<String>,
}

impl Order {
    pub fn is_command(&self) -> bool {
        !self.command.is_empty()
    }
}

/// An order of format 2 had its task inside its command, and so cannot be carried out again.
fn order_if_whole<'de, D: serde::Deserializer<'de>>(stored: D) -> Result<Option<Order>, D::Error> {
    Ok(serde_json::from_value(serde_json::Value::deserialize(stored)?).unwrap_or_default())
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
    /// The agent could not be started, or its host has given up.
    Failed {
        why: String,
    },
    /// The agent has ended with work that cannot land.
    LeftWork {
        why: String,
    },
    /// It has not started, since one of its `after` teammates has not finished.
    HeldUp {
        why: String,
    },
    Stopped,
}

impl Stage {
    pub fn is_over(&self) -> bool {
        !matches!(self, Stage::Requested | Stage::Waiting | Stage::Running)
    }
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
            start: None,
            has_begun: false,
            runs_for_teammates: 0,
            has_left_files: false,
            seconds: 0.0,
            summary: Summary::default(),
            pane: None,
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
        !self.stage.is_over() && self.process.is_alive()
    }

    /// Asks the supervisor to record this end, whatever the agent exits with.
    pub fn request_end(admin: &Admin, end: &Stage) -> Result<()> {
        disk::write_json(&admin.note(END), end)
    }

    pub fn requested_end(admin: &Admin) -> Option<Stage> {
        disk::read_json(&admin.note(END)).ok()?
    }

    /// Notes a task that a running agent gets as a message. Only its supervisor writes the launch.
    pub fn note_sent_task(admin: &Admin, task: &str) -> Result<()> {
        disk::write_json(&admin.note(SENT_TASK), &task)
    }

    pub fn forget_sent_task(admin: &Admin) -> Result<()> {
        disk::remove_all(&admin.note(SENT_TASK))
    }

    /// Returns the latest task that the agent was given.
    pub fn task(&self, admin: &Admin) -> Option<String> {
        let sent = disk::read_json(&admin.note(SENT_TASK)).ok().flatten();
        sent.or_else(|| self.order.as_ref()?.task.clone())
    }

    pub fn host(&self) -> Option<Host> {
        Host::named(self.host.as_deref()?)
    }

    /// Tells whether `start` has given no task to a host that is silent until it gets a prompt.
    pub fn is_silent_for_now(&self) -> bool {
        let has_no_task = self
            .order
            .as_ref()
            .is_some_and(|order| order.task.is_none());
        has_no_task
            && self
                .host()
                .is_some_and(|host| host.is_silent_until_prompted())
    }

    /// Records a stage, and that this process is now in charge. The teammate counts as at work
    /// until the launch is over, or until `leave_turns_to_hooks`.
    pub fn advance(&mut self, admin: &Admin, stage: Stage) -> Result<()> {
        self.process = own_process()?;
        if self.stage == Stage::Running {
            self.seconds += Timestamp::now().duration_since(self.since).as_secs_f64();
        }
        if stage == Stage::Requested || stage.is_over() {
            disk::remove_all(&admin.note(END))?;
        }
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
