//! Who a hook call is from.
//!
//! Claude Code documents none of these routes. Where they fail, the caller is unknown and the path
//! of the file decides whose rules apply.

use std::path::PathBuf;

use serde::Deserialize;

use crate::hosts::Call;
use crate::hosts::payload::Payload;
use crate::names::Name;
use crate::ops::guard::Actor;
use crate::store::{Purpose, State, Teammate};
use crate::system::{disk, processes};
use crate::workspace::Workspace;

pub enum Identity {
    /// Or one of its subagents.
    Teammate(Name),
    /// One that was given a name, as happens to teammates under `claude -p`.
    NamedSubagent(Name),
    /// A session that is no teammate of Claude Code's.
    Session,
    Unknown,
}

/// `subagents/agent-ID.meta.json`, beside the transcript.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Meta {
    name: Option<String>,
    parent_agent_id: Option<String>,
    worktree_path: Option<PathBuf>,
}

pub fn host_pid() -> Option<u32> {
    std::env::var("CLAUDE_PID").ok()?.parse().ok()
}

pub fn on_roster<'a>(state: &'a State, name: &Name) -> Option<&'a Teammate> {
    state.teammates().find(|mate| mate.name.clashes_with(name))
}

/// An in-process teammate's id is `a<name>-<16 hex digits>`; a subagent's has no name.
fn name_in(agent_id: &str) -> Option<Name> {
    let (name, digits) = agent_id.strip_prefix('a')?.rsplit_once('-')?;
    (digits.len() == 16 && digits.bytes().all(|digit| digit.is_ascii_hexdigit()))
        .then(|| Name::nearest(name))
}

impl Identity {
    pub fn of(payload: &Payload) -> Identity {
        let meta_of = |id: &str| {
            let file = payload
                .transcript_path
                .as_ref()?
                .with_extension("")
                .join(format!("subagents/agent-{id}.meta.json"));
            disk::read_json::<Meta>(&file).ok()?
        };
        let (mut agent, mut given_name) = (payload.agent_id.clone(), None);
        for _ in 0..16 {
            let Some(id) = agent else { break };
            if let Some(name) = name_in(&id) {
                return Identity::Teammate(name);
            }
            let meta = meta_of(&id).unwrap_or_default();
            if meta.worktree_path.is_some() {
                return Identity::Unknown;
            }
            (agent, given_name) = (meta.parent_agent_id, meta.name.or(given_name));
        }
        // A split-pane teammate is a process of its own. Its arguments hold a key: never log them.
        let arguments = host_pid().and_then(processes::arguments);
        let own_name = arguments
            .iter()
            .flatten()
            .skip_while(|argument| *argument != "--agent-name")
            .nth(1);
        match (own_name, given_name) {
            (Some(name), _) => Identity::Teammate(Name::nearest(&name.to_string_lossy())),
            (None, Some(name)) => Identity::NamedSubagent(Name::nearest(&name)),
            (None, None) if arguments.is_some() && payload.agent_id.is_none() => Identity::Session,
            (None, None) => Identity::Unknown,
        }
    }

    pub fn actor<'a>(&self, ws: &Workspace, state: &'a State, call: &Call) -> Actor<'a> {
        let named = if let Identity::Teammate(name) | Identity::NamedSubagent(name) = self {
            on_roster(state, name)
        } else {
            None
        };
        // A lead whose shell has wandered into a teammate's worktree is still the lead.
        let project =
            std::env::var_os("CLAUDE_PROJECT_DIR").map(|folder| disk::resolve(folder.as_ref()));
        let is_own = |mate: &&Teammate| {
            mate.purpose == Purpose::Hosted
                || project
                    .as_ref()
                    .is_none_or(|project| project.starts_with(&mate.path))
        };
        let placed = || {
            state
                .at(&call.cwd())
                .filter(is_own)
                .or_else(|| state.at(project.as_ref()?))
        };
        match named.or_else(placed).or_else(|| ws.runs_for(state)) {
            Some(mate) => Actor::Teammate(mate),
            None if matches!(self, Identity::Session) => Actor::Lead,
            None => Actor::Unknown,
        }
    }
}
