//! Follows an agent's turns, from what its host's hooks report and from the host's own notes.
//!
//! A prompt makes it `Working`, a question to the user `AtDialog`, and the end of the last open
//! turn `Idle`. Each report also moves the turn marks that `cleanup` goes by.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::record::{AgentRecord, Run, Stage, Starter};
use crate::error::Result;
use crate::hosts::{Host, RunMode, Turn};
use crate::paths::DiskPath;
use crate::safety::turn;
use crate::system::disk;
use crate::system::processes::Process;
use crate::team::WorktreeGitDir;

/// The last thing that the hooks have reported in a run.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct HookReport {
    /// The id of the host's process.
    pub pid: Option<u32>,
    pub turn: Turn,
    pub since: Timestamp,
    /// When the agent last got a prompt.
    pub prompted: Option<Timestamp>,
    pub has_seen_a_turn_end: bool,
    /// The host's own notes on the session.
    pub turn_log: Option<DiskPath>,
}

impl AgentRecord {
    /// Tells where the agent is in its turn, and since when, if its hooks have been heard from.
    ///
    /// Hosts call no hook at some ends of a turn, such as after Esc. So for an agent in a terminal,
    /// a later entry in the host's own notes outranks the report.
    pub fn turn(&self) -> Option<(Turn, Timestamp)> {
        let report = self.run.hooks.as_ref()?;
        let reported = (report.turn.clone(), report.since);
        let Some((time, logged)) = self.last_logged_turn(report) else {
            return Some(reported);
        };
        let is_of_this_turn = report.prompted.is_some_and(|prompted| time > prompted);
        let is_later = is_of_this_turn && time > report.since;
        let outranks = match (&report.turn, &logged) {
            (Turn::Failed(_) | Turn::Exited, _) => false,
            (_, Turn::Failed(_)) => is_of_this_turn,
            (Turn::Working | Turn::Idle, Turn::AtDialog) => true,
            // The hook for a cancelled command comes after the note on the cancelling.
            (Turn::Working | Turn::AtDialog, Turn::Idle) => is_of_this_turn,
            (Turn::AtDialog, Turn::Working) => is_later,
            _ => false,
        };
        Some(if outranks { (logged, time) } else { reported })
    }

    fn last_logged_turn(&self, report: &HookReport) -> Option<(Timestamp, Turn)> {
        if self.attendance == RunMode::Headless {
            return None;
        }
        let entry = self.host?.turn_log.as_ref()?.entry;
        let lines = disk::last_lines(report.turn_log.as_ref()?, usize::MAX);
        // A host may write an old entry again, so the last line need not be the latest.
        let turns = lines
            .iter()
            .filter_map(|line| entry(&serde_json::from_str(line).ok()?));
        turns.max_by_key(|(time, _)| *time)
    }
}

/// The agent that a hook call is from.
pub struct Reporter<'a> {
    pub host: Host,
    pub pid: Option<u32>,
    pub session: &'a str,
    /// The id of an agent that shares the host's process with others.
    pub agent: Option<&'a str>,
    pub turn_log: Option<PathBuf>,
}

impl Reporter<'_> {
    /// Returns the name of this agent's turn mark.
    fn mark_name(&self) -> String {
        match self.agent {
            Some(agent) => agent.to_owned(),
            None => format!("host-{}", self.pid.unwrap_or_default()),
        }
    }

    /// Tells whether the last report in the record came from the same process.
    pub fn has_reported(&self, record: &AgentRecord) -> bool {
        let last = record.run.hooks.as_ref();
        last.is_some_and(|report| report.pid == self.pid)
    }

    /// Reports that the agent has got a prompt.
    pub fn prompted(&self, git_dir: &WorktreeGitDir) -> Result<()> {
        self.in_turn(git_dir, Turn::Working)?;
        AgentRecord::update(git_dir, |record| {
            if let Some(report) = &mut record.run.hooks {
                report.prompted = Some(Timestamp::now());
            }
            if record.attendance == RunMode::Interactive && self.agent.is_none() {
                record.done = None;
            }
        })
    }

    /// Reports that the agent is in a turn, as `Working` or as `AtDialog`.
    pub fn in_turn(&self, git_dir: &WorktreeGitDir, turn: Turn) -> Result<()> {
        if let Some(pid) = self.pid {
            turn::begin(git_dir, &self.mark_name(), pid)?;
        }
        AgentRecord::update(git_dir, |record| {
            self.take_over_if_free(record);
            self.report(record, turn);
        })
    }

    /// Reports a new session that waits for its first prompt.
    pub fn awaits_prompt(&self, git_dir: &WorktreeGitDir) -> Result<()> {
        AgentRecord::update(git_dir, |record| self.take_over_if_free(record))?;
        self.out_of_turn(git_dir, Turn::Idle)
    }

    /// Reports that the agent's turn is over.
    pub fn out_of_turn(&self, git_dir: &WorktreeGitDir, turn: Turn) -> Result<()> {
        turn::end(git_dir, &self.mark_name())?;
        AgentRecord::update(git_dir, |record| {
            if record.run.stage == Stage::NoAgent {
                self.take_over_if_free(record);
            }
            let has_exited = turn == Turn::Exited;
            let is_another_at_work = turn == Turn::Idle && turn::of_hooks(git_dir).is_some();
            // To close a session does not mend its last turn.
            let turn = match record.turn() {
                Some((failed @ Turn::Failed(_), _)) if has_exited => failed,
                _ if is_another_at_work => Turn::Working,
                _ => turn,
            };
            if turn == Turn::Idle && !record.must_say_done() && record.host.is_some() {
                record.inbox.mark_heard();
            }
            self.report(record, turn);
            // The host's process may live on for other sessions.
            if has_exited && record.run.starter == Starter::SomeoneElse {
                record.end_if_unseen();
            }
        })
    }

    /// Does as `out_of_turn`, but only in a worktree where this agent has a turn open.
    pub fn out_of_any_turn(&self, git_dir: &WorktreeGitDir, turn: Turn) -> Result<()> {
        if turn::end(git_dir, &self.mark_name())? {
            self.out_of_turn(git_dir, turn)?;
        }
        Ok(())
    }

    /// Starts a new run in the record, if someone has started this agent where none was running.
    fn take_over_if_free(&self, record: &mut AgentRecord) {
        let run = &record.run;
        let is_known = self.has_reported(record) && !run.stage.is_over();
        if is_known || (run.starter != Starter::SomeoneElse && run.is_alive()) {
            return;
        }
        record.begin_unsupervised(
            self.host,
            Starter::SomeoneElse,
            self.pid.and_then(Process::find),
        );
    }

    fn report(&self, record: &mut AgentRecord, turn: Turn) {
        // A subagent may have a session of its own, which is not the one to resume.
        let is_main = self.agent.is_none();
        if is_main && !self.session.is_empty() && record.host == Some(self.host) {
            record.session = Some(self.session.to_owned());
        }
        let report = record.run.hooks.get_or_insert_with(|| HookReport {
            pid: self.pid,
            turn: turn.clone(),
            since: Timestamp::now(),
            prompted: None,
            has_seen_a_turn_end: false,
            turn_log: None,
        });
        report.pid = self.pid;
        report.has_seen_a_turn_end |= turn.is_over();
        if is_main && let Some(file) = &self.turn_log {
            report.turn_log = Some(file.clone().into());
        }
        if report.turn != turn {
            report.turn = turn;
            report.since = Timestamp::now();
        }
    }
}

impl AgentRecord {
    /// Notes a host that runs in a terminal with no supervisor. How `start` ran it is kept.
    pub fn begin_unsupervised(&mut self, host: Host, starter: Starter, process: Option<Process>) {
        self.end_if_unseen();
        if self.host != Some(host) {
            self.command = None;
            self.session = None;
        }
        self.host = Some(host);
        self.attendance = RunMode::Interactive;
        self.done = None;
        self.run = Run {
            process,
            ..Run::new(Stage::Running, starter)
        };
    }
}
