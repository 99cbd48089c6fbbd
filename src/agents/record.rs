//! The one record of a teammate's agent: how it is run, what it has to do, and how far it has got.
//!
//! Every way of going on starts from this record, whether that is `send`, another `start` or a
//! round of `--land`. So an agent that was started with a budget and has hit a usage limit goes on
//! with that budget, in its session, and with the messages that it had not acted on.
//!
//! ```text
//! start:      Requested
//! supervise:  Waiting -> Running -> Ended      or  Waiting -> HeldUp
//! run:                   Running               (the agent replaces teamtree, so nobody sees it exit)
//! ```

use std::path::PathBuf;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::inbox::Inbox;
use super::migrate;
use super::tmux::PaneId;
use super::transcript::Account;
use super::turns::HookReport;
use crate::error::Result;
use crate::git::Oid;
use crate::hosts::{Host, RunMode};
use crate::names::Name;
use crate::safety::turn;
use crate::store::{Agent, Lock, Store};
use crate::system::disk;
use crate::system::processes::Process;
use crate::team::WorktreeGitDir;
use crate::text;

const FILE: &str = "agent-record.json";
const LOCK: &str = "agent-record.lock";

/// A commit's subject is cut off after this many characters of the task.
const SUBJECT_WIDTH: usize = 72;

/// All that teamtree knows of a teammate's agent.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct AgentRecord {
    /// A program that teamtree does not know has no host.
    pub host: Option<Host>,
    /// How `start` runs the agent. There is none if only `run` or the user has ever started it.
    pub command: Option<AgentCommand>,
    pub attendance: RunMode,
    /// The latest task that the agent was given.
    pub task: Option<String>,
    /// What the team file said at the last `start`. A later change there outranks this record.
    pub from_team_file: TeamFileChoice,
    /// The host's id for the conversation, with which it is resumed.
    pub session: Option<String>,
    pub inbox: Inbox,
    /// The teammates that it has sent messages to. It cannot wake them from inside its sandbox.
    pub recipients: Vec<Name>,
    /// The ids of the failed checks and review comments that have gone into its inbox.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub feedback_ids: Vec<String>,
    /// The teammates that have the same task, if it is in a race.
    pub rivals: Vec<Name>,
    /// This is set once the agent has run `done`, until a message or a task opens the work again.
    pub done: Option<Done>,
    /// Why the agent's latest `done` in this run was refused.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refusal_of_done: Option<String>,
    /// The tip of the branch when the agent began on its task.
    pub first_tip: Option<Oid>,
    /// The time for which the agent has run, up to the start of its last stage.
    pub seconds: f64,
    pub account: Account,
    pub run: Run,
}

/// An agent's program, with the arguments that the user has chosen for it.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct AgentCommand {
    pub program: String,
    /// The further words of `agent` in the team file.
    pub options: Vec<String>,
    /// The words after `--` on the command line.
    pub arguments: Vec<String>,
}

/// The agent and the task that the team file has for a teammate.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct TeamFileChoice {
    pub agent: Option<Agent>,
    pub task: Option<String>,
}

/// An agent's word that its task is finished.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Done {
    pub summary: Option<String>,
}

/// The agent's latest run.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Run {
    pub stage: Stage,
    /// The time at which it reached its stage.
    pub since: Timestamp,
    /// Why it is held up, or has ended without finishing.
    pub why: Option<String>,
    pub starter: Starter,
    /// The agent's own process, which may outlive its supervisor.
    pub process: Option<Process>,
    pub pane: Option<PaneId>,
    /// What the hooks have last reported. Hosts skip hooks in silence, and then there is nothing.
    pub hooks: Option<HookReport>,
    /// `stop` has asked for the run to end like this, whatever the agent exits with.
    pub requested_ending: Option<Ending>,
}

/// Who has started a run.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Starter {
    /// The process that records the end of the run: `start`, until the supervisor takes over.
    Supervisor(Process),
    /// `teamtree run` has become the agent.
    Run,
    /// teamtree knows of the agent only through its hooks.
    #[default]
    SomeoneElse,
}

/// How far a run has got.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Stage {
    /// The teammate has had no agent, though messages may wait for one.
    #[default]
    NoAgent,
    Requested,
    /// It waits for the agents of its `after` teammates.
    Waiting,
    /// It has not started, since the work of its `after` teammates is not ready.
    HeldUp,
    Running,
    Ended(Ending),
}

/// How a run has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Ending {
    Done,
    /// It is done, and has made nothing.
    ChangedNothing,
    /// It has not said that it is done, although it was reminded.
    NeedsYou,
    /// It needs you too: it was refused something, and has made nothing.
    Denied,
    Failed,
    Stopped,
}

impl Ending {
    pub fn is_done(self) -> bool {
        matches!(self, Ending::Done | Ending::ChangedNothing)
    }

    /// Tells whether the agent has ended by its own choice, and waits for an answer.
    pub fn is_question(self) -> bool {
        matches!(self, Ending::NeedsYou | Ending::Denied)
    }
}

impl Stage {
    pub fn is_over(self) -> bool {
        !matches!(self, Stage::Requested | Stage::Waiting | Stage::Running)
    }
}

impl Run {
    /// Describes a run that begins now.
    pub fn new(stage: Stage, starter: Starter) -> Run {
        Run {
            stage,
            since: Timestamp::now(),
            starter,
            ..Run::default()
        }
    }

    pub fn supervisor(&self) -> Option<&Process> {
        match &self.starter {
            Starter::Supervisor(process) => Some(process),
            Starter::Run | Starter::SomeoneElse => None,
        }
    }

    /// Returns a process that keeps the run going, unless the run is over.
    pub fn live_process(&self) -> Option<&Process> {
        if self.stage.is_over() {
            return None;
        }
        let mut processes = self.supervisor().into_iter().chain(&self.process);
        processes.find(|process| process.is_alive())
    }

    pub fn is_alive(&self) -> bool {
        self.live_process().is_some()
    }
}

impl AgentRecord {
    /// Reads a worktree's record. Without one, it returns that of a teammate with no agent.
    pub fn read(git_dir: &WorktreeGitDir) -> Result<AgentRecord> {
        match disk::read_json(&git_dir.note(FILE))? {
            Some(record) => Ok(record),
            None => migrate::from_format_3(git_dir),
        }
    }

    /// Gives a restored teammate the task, session and messages that its rescue has. No run comes back.
    pub fn restore(saved: &WorktreeGitDir, git_dir: &WorktreeGitDir) -> Result<()> {
        let mut record = AgentRecord::read(saved)?;
        let stage = match record.run.stage {
            Stage::NoAgent | Stage::Ended(_) => record.run.stage,
            _ => Stage::Ended(Ending::Stopped),
        };
        record.run = Run {
            stage,
            since: record.run.since,
            why: record.run.why,
            hooks: record.run.hooks,
            ..Run::default()
        };
        AgentRecord::update(git_dir, |new| *new = record)
    }

    /// Changes the record under its lock. `start`, the supervisor, hooks and `send` all write it.
    pub fn update<T>(
        git_dir: &WorktreeGitDir,
        change: impl FnOnce(&mut AgentRecord) -> T,
    ) -> Result<T> {
        let _lock = Lock::wait(&git_dir.note(LOCK))?;
        // A damaged record has nothing left to keep, and must not stop a new agent.
        let before = AgentRecord::read(git_dir).unwrap_or_default();
        let mut record = before.clone();
        let value = change(&mut record);
        if record != before {
            // The marks change first, so that `cleanup` agrees with a `wait` that has just returned.
            record.mark_turn(git_dir)?;
            disk::write_json(&git_dir.note(FILE), &record)?;
        }
        Ok(value)
    }

    /// Marks the teammate as at work while no hook can be relied on to do that. A headless agent is
    /// at work until it exits.
    fn mark_turn(&self, git_dir: &WorktreeGitDir) -> Result<()> {
        let run = &self.run;
        let is_left_to_hooks = self.attendance == RunMode::Interactive
            && run
                .hooks
                .as_ref()
                .is_some_and(|hooks| hooks.has_seen_a_turn_end);
        let is_at_work =
            !run.stage.is_over() && run.starter != Starter::SomeoneElse && !is_left_to_hooks;
        for (mark, process) in turn::RUN_MARKS
            .into_iter()
            .zip([run.supervisor(), run.process.as_ref()])
        {
            match process {
                Some(process) if is_at_work => turn::begin(git_dir, mark, process.pid)?,
                _ => {
                    turn::end(git_dir, mark)?;
                }
            }
        }
        Ok(())
    }

    pub fn advance(&mut self, stage: Stage) {
        let now = Timestamp::now();
        if self.run.stage == Stage::Running {
            self.seconds += now.duration_since(self.run.since).as_secs_f64();
        }
        self.run.stage = stage;
        self.run.since = now;
    }

    /// Records how the run has ended.
    pub fn end(&mut self, ending: Ending, why: Option<String>) {
        self.settle_messages(ending);
        self.run.why = why;
        self.advance(Stage::Ended(ending));
    }

    /// Decides what is left of the messages that the agent got in a run that has ended like this.
    pub fn settle_messages(&mut self, ending: Ending) {
        if ending.is_done() || self.done.is_some() {
            self.inbox.drop_delivered();
        } else if ending.is_question() {
            self.inbox.mark_heard();
        } else {
            self.inbox.put_back();
        }
    }

    /// Tells whether the agent is a host that nobody watches, and so must say when it is done.
    pub fn must_say_done(&self) -> bool {
        self.host.is_some() && self.attendance == RunMode::Headless
    }

    /// Tells whether `start` has given no task to a host that is silent until it gets a prompt.
    pub fn is_silent_for_now(&self) -> bool {
        self.run.supervisor().is_some()
            && self.task.is_none()
            && self.host.is_some_and(|host| host.hooks.wait_for_a_prompt)
    }

    /// Returns the message for a commit of what the agent has left: its summary, or else its task.
    pub fn commit_message(&self) -> Option<String> {
        let summary = self.done.as_ref().and_then(|done| done.summary.clone());
        let subject = text::headline(summary.as_ref().or(self.task.as_ref())?, SUBJECT_WIDTH);
        match summary {
            Some(summary) if summary.trim().starts_with(&subject) => Some(summary),
            Some(summary) => Some(format!("{subject}\n\n{summary}")),
            None => Some(subject).filter(|subject| !subject.is_empty()),
        }
    }
}

/// Returns the file for a headless agent's output. It outlasts the worktree.
pub fn log_file(store: &Store, name: &Name) -> PathBuf {
    store.path("logs").join(format!("{name}.log"))
}
