//! What a hook call means and what teamtree answers, in words that hold for every host.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::error::Error;
use crate::names::Name;

/// What an agent is about to do, or has done. A turn is its work from one prompt to its answer.
pub enum Event {
    SessionStarted,
    TurnStarted,
    /// An agent inside the host's process starts a turn. It gets its brief each time.
    InnerTurnStarted,
    /// The agent is about to write these files. Relative paths start at the caller's folder.
    Edit(Vec<PathBuf>),
    /// The agent is about to read a file or search a folder.
    Read(PathBuf),
    /// The agent is about to run this command line.
    Shell(String),
    /// The agent is about to move all agents of the host's process to another folder.
    MoveProcess,
    /// A tool has run. Some hosts name the command line, if it was one.
    ToolFinished(Option<String>),
    /// The host is asking the user for a permission or an answer, perhaps about a command line.
    NeedsUser(Option<String>),
    UserAnswered,
    /// The agent wants to end its turn, and can be sent back. The host may say who it is.
    TurnEnding(Option<Name>),
    /// This teammate calls a task done, and can be sent back. Its turn goes on.
    TaskEnding(Name),
    /// The turn is over, and the agent cannot be sent back.
    TurnEnded,
    /// The turn has ended at this error, such as a usage limit.
    TurnFailed(String),
    SessionEnded,
    CreateWorktree(Name),
    RemoveWorktree(PathBuf),
    Other,
}

/// Where an agent is in its turn, as its host last told.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Turn {
    Working,
    /// The host waits for the user's approval or answer.
    AtDialog,
    Idle,
    /// The turn has ended at this error.
    Failed(String),
    /// The session is over.
    Exited,
}

impl Turn {
    pub fn is_over(&self) -> bool {
        !matches!(self, Turn::Working | Turn::AtDialog)
    }
}

/// Who a call is from, as far as the host tells.
#[derive(Default)]
pub struct Caller {
    pub identity: Identity,
    pub session: String,
    /// The id of an agent that shares the host's process with others.
    pub agent: Option<String>,
    /// A subagent works for a teammate, but does not need that teammate's news.
    pub is_subagent: bool,
    /// The folder that relative paths start at.
    pub cwd: Option<PathBuf>,
    /// The folder that the host was started in.
    pub project: Option<PathBuf>,
    /// The id of the host's process.
    pub pid: Option<u32>,
}

/// The part that a caller has in a team which its host runs itself.
#[derive(Default)]
pub enum Identity {
    /// The caller is this teammate, or one of its subagents.
    Teammate(Name),
    /// The caller is a subagent that was given a name, which may be a teammate's.
    NamedSubagent(Name),
    /// The caller is a session that can lead a team, unless it was started in a worktree.
    Session,
    /// The host has no teams, or does not tell.
    #[default]
    Unknown,
}

/// What teamtree has decided about an event.
pub enum Verdict {
    /// There is no objection. That is never a permission, which would skip the user's own prompt.
    Proceed,
    Deny(Error),
    /// The agent is to be given this text.
    Tell(String),
    /// The agent is to go on working, for this reason.
    SendBack(Error),
    ReadInstead(PathBuf),
    WorktreeIsAt(PathBuf),
    /// The hook has failed at an event that need not be stopped for that.
    Failed(Error),
}

/// What a hook hands back to its host.
#[derive(Default)]
pub struct Reply {
    pub stdout: Vec<u8>,
    pub stderr: String,
    pub exit: u8,
}

impl Reply {
    pub(super) fn json(value: Value) -> Reply {
        Reply {
            stdout: format!("{value}\n").into(),
            ..Reply::default()
        }
    }

    pub(super) fn on_stderr(error: &Error, exit: u8) -> Reply {
        Reply {
            stdout: Vec::new(),
            stderr: format!("{}\n", signed(error)),
            exit,
        }
    }

    /// Makes the answer that several hosts understand as text for the model.
    pub(super) fn context(event: &str, text: &str) -> Reply {
        let output = json!({"hookEventName": event, "additionalContext": text});
        Reply::json(json!({"hookSpecificOutput": output}))
    }

    /// Makes the answer that several hosts understand as the denial of a tool call.
    pub(super) fn denial(reason: &Error) -> Reply {
        Reply::json(json!({"hookSpecificOutput": {
            "hookEventName": "PreToolUse",
            "permissionDecision": "deny",
            "permissionDecisionReason": signed(reason),
        }}))
    }

    /// Makes the answer that several hosts understand as "go on working".
    pub(super) fn block(reason: &Error) -> Reply {
        Reply::json(json!({"decision": "block", "reason": signed(reason)}))
    }
}

/// Words an error so that the agent knows where it comes from.
pub(super) fn signed(error: &Error) -> String {
    format!("teamtree: {error}")
}
