//! Tells which of Claude Code's agents a hook call is from.
//!
//! ```text
//! agent_id is "aalice-6fc00132385f20c0"        the in-process teammate alice
//! the process has "--agent-name alice"         the split-pane teammate alice
//! agent_id is "a9efe51a45e75c59e"              a subagent; a file names who started it
//! none of these                                the lead, or a session in a worktree
//! ```
//!
//! Claude Code documents none of this. Where it fails, the caller is unknown, and the path of the
//! file decides whose rules apply.

use std::path::PathBuf;

use serde::Deserialize;

use crate::hosts::event::{Caller, Identity};
use crate::hosts::payload::Payload;
use crate::names::Name;
use crate::system::{disk, processes};

/// A chain of subagents is followed this far, in case the files that link them form a circle.
const DEEPEST_SUBAGENT: usize = 16;

/// What Claude Code notes about a subagent, beside the transcript.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Subagent {
    name: Option<String>,
    parent_agent_id: Option<String>,
    worktree_path: Option<PathBuf>,
}

pub fn caller(payload: &Payload) -> Caller {
    let pid = std::env::var("CLAUDE_PID")
        .ok()
        .and_then(|pid| pid.parse().ok());
    let agent = payload.text("agent_id");
    Caller {
        identity: identity(payload, pid),
        session: payload.text("session_id").unwrap_or_default(),
        is_subagent: agent.as_deref().is_some_and(|id| name_in(id).is_none()),
        agent,
        cwd: payload.path("cwd"),
        project: std::env::var_os("CLAUDE_PROJECT_DIR").map(PathBuf::from),
        pid,
    }
}

fn identity(payload: &Payload, pid: Option<u32>) -> Identity {
    let mut agent = payload.text("agent_id");
    let mut subagent_name = None;
    for _ in 0..DEEPEST_SUBAGENT {
        let Some(id) = agent else { break };
        if let Some(name) = name_in(&id) {
            return Identity::Teammate(name);
        }
        let subagent = read_subagent(payload, &id).unwrap_or_default();
        if subagent.worktree_path.is_some() {
            return Identity::Unknown;
        }
        agent = subagent.parent_agent_id;
        subagent_name = subagent.name.or(subagent_name);
    }
    // A split-pane teammate is a process of its own. Its arguments hold a key, so never log them.
    let arguments = pid.and_then(processes::arguments);
    let mut from_option = arguments
        .iter()
        .flatten()
        .skip_while(|word| *word != "--agent-name");
    match (from_option.nth(1), subagent_name) {
        (Some(name), _) => Identity::Teammate(Name::nearest(&name.to_string_lossy())),
        (None, Some(name)) => Identity::NamedSubagent(Name::nearest(&name)),
        (None, None) if arguments.is_some() && !payload.has("agent_id") => Identity::Session,
        (None, None) => Identity::Unknown,
    }
}

/// Reads the name from an in-process teammate's id, which is `a<name>-<16 hex digits>`.
fn name_in(agent_id: &str) -> Option<Name> {
    let (name, digits) = agent_id.strip_prefix('a')?.rsplit_once('-')?;
    if digits.len() != 16 || !digits.bytes().all(|digit| digit.is_ascii_hexdigit()) {
        return None;
    }
    Some(Name::nearest(name))
}

fn read_subagent(payload: &Payload, id: &str) -> Option<Subagent> {
    let session = payload.path("transcript_path")?.with_extension("");
    disk::read_json(&session.join(format!("subagents/agent-{id}.meta.json"))).ok()?
}
