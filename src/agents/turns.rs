//! Keeps what a host's hooks have last reported of a teammate's agent.
//!
//! A prompt makes it `Working`, a question to the user `NeedsYou`, and the end of the last open
//! turn `Idle`. Each report also moves the turn marks that `cleanup` goes by.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::launch::Launch;
use crate::error::Result;
use crate::hosts::Host;
use crate::safety::turn;
use crate::system::disk;
use crate::system::processes::Process;
use crate::workspace::Admin;

const FILE: &str = "agent.json";

/// What a hook can report.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reported {
    Working,
    NeedsYou,
    Idle,
    Exited,
}

/// The last thing that the hooks have reported in a worktree.
#[derive(Serialize, Deserialize)]
pub struct HookReport {
    pub host: String,
    pub process: Option<Process>,
    pub session: String,
    pub state: Reported,
    pub since: Timestamp,
}

impl HookReport {
    /// Reads a worktree's report. One that is damaged counts as none.
    pub fn read(admin: &Admin) -> Option<HookReport> {
        disk::read_json(&admin.note(FILE)).ok()?
    }

    /// Drops the report of an earlier agent, so that a new one counts as not heard from.
    pub fn forget(admin: &Admin) -> Result<()> {
        disk::remove_all(&admin.note(FILE))
    }
}

/// The agent that a hook call is from.
pub struct Reporter<'a> {
    pub host: Host,
    pub pid: Option<u32>,
    pub session: &'a str,
    /// The id of an agent that shares the host's process with others.
    pub agent: Option<&'a str>,
}

impl Reporter<'_> {
    fn mark(&self) -> String {
        match self.agent {
            Some(agent) => agent.to_owned(),
            None => format!("host-{}", self.pid.unwrap_or_default()),
        }
    }

    /// Tells whether the last report in the worktree came from the same process.
    pub fn has_reported(&self, admin: &Admin) -> bool {
        HookReport::read(admin).is_some_and(|last| self.has_made(&last))
    }

    fn has_made(&self, report: &HookReport) -> bool {
        report.process.as_ref().map(|process| process.pid) == self.pid
    }

    /// Reports that the agent is in a turn, as `Working` or as `NeedsYou`.
    pub fn in_turn(&self, admin: &Admin, state: Reported) -> Result<()> {
        Launch::forget_if_over(admin)?;
        if let Some(pid) = self.pid {
            turn::begin(admin, &self.mark(), pid)?;
        }
        self.write(admin, state)
    }

    /// Reports a new session that waits for its first prompt.
    pub fn awaits_prompt(&self, admin: &Admin) -> Result<()> {
        Launch::forget_if_over(admin)?;
        self.out_of_turn(admin, Reported::Idle)
    }

    /// Reports that the agent's turn is over, as `Idle` or as `Exited`.
    pub fn out_of_turn(&self, admin: &Admin, state: Reported) -> Result<()> {
        turn::end(admin, &self.mark())?;
        if let Some(launch) = Launch::read(admin) {
            launch.leave_turns_to_hooks(admin)?;
        }
        if state == Reported::Idle && turn::host(admin).is_some() {
            // Another of the teammate's agents is still at work.
            return Ok(());
        }
        self.write(admin, state)
    }

    /// Does as `out_of_turn`, but only in a worktree where this agent has a turn open.
    pub fn out_of_any_turn(&self, admin: &Admin, state: Reported) -> Result<()> {
        if turn::end(admin, &self.mark())? {
            self.out_of_turn(admin, state)?;
        }
        Ok(())
    }

    fn write(&self, admin: &Admin, state: Reported) -> Result<()> {
        let mut report = HookReport {
            host: self.host.name().to_owned(),
            process: None,
            session: self.session.to_owned(),
            state,
            since: Timestamp::now(),
        };
        if let Some(last) = HookReport::read(admin).filter(|last| self.has_made(last)) {
            // A subagent may have a session of its own, which is not the one to resume.
            if self.agent.is_some() {
                report.session = last.session.clone();
            }
            if last.state == state && last.session == report.session {
                return Ok(());
            }
        }
        report.process = self.pid.and_then(Process::find);
        disk::write_json(&admin.note(FILE), &report)
    }
}
