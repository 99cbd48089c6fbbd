//! The agent hosts that teamtree knows, such as Claude Code and Codex.
//!
//! Every host calls a hook before it edits a file, but each has its own words for that:
//!
//! ```text
//! {"tool_name": "apply_patch", …}  ->  Event::Edit([b/f])  ->  ops::hook decides
//! {"permissionDecision": "deny", …}  <-  Verdict::Deny(…)  <-
//! ```
//!
//! A [`HostSpec`] does the translating, and knows no use case. To add a host:
//!
//! 1. Write its `SPEC` in a file here. `cursor.rs` is a short one to start from.
//! 2. Add it to `ALL`.
//! 3. Name its settings file and its folder in `tools/table.toml`. Otherwise hooks that git does not
//!    track stay in the lead checkout, and the teammates' edits may go unguarded.

mod allowed;
pub mod claude;
mod codex;
mod copilot;
mod cursor;
mod event;
mod gemini;
mod host;
mod opencode;
mod output;
mod payload;
mod publishing;
pub mod settings;

use std::borrow::Cow;
use std::ffi::OsStr;
use std::ops::Deref;
use std::path::Path;

use clap::builder::PossibleValue;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

pub use self::allowed::Allowed;
pub use self::event::{Caller, Event, Identity, Reply, Turn, Verdict};
pub use self::host::{
    ENLIST_VARIABLE, Fencing, HostSpec, HostWorktree, InputLine, Installation, Invocation,
    Permissions, RunMode, Settings, ShellCommand, ShellEntry, Start,
};
pub use self::output::{Call, Count, OutputEvent};
pub use self::payload::Payload;

/// One of the agent hosts.
#[derive(Clone, Copy)]
pub struct Host(&'static HostSpec);

static ALL: &[Host] = &[
    Host::CLAUDE,
    Host(&codex::SPEC),
    Host(&gemini::SPEC),
    Host(&copilot::SPEC),
    Host(&opencode::SPEC),
    Host(&cursor::SPEC),
];

impl Host {
    /// The host of the command `teamtree claude`.
    pub const CLAUDE: Host = Host(&claude::SPEC);

    pub fn all() -> impl Iterator<Item = Host> {
        ALL.iter().copied()
    }

    pub fn named(name: &str) -> Option<Host> {
        Host::all().find(|host| host.name == name)
    }

    /// Finds the host that a program is, by the program's file name.
    pub fn of_program(program: &OsStr) -> Option<Host> {
        let name = Path::new(program).file_name()?.to_str()?;
        Host::all().find(|host| host.file_name == name)
    }

    /// Finds the host that made a call to this host's hook. Some run the hooks of others too.
    pub fn or_sender_of(self, payload: &Payload) -> Host {
        let sender = Host::all().find(|host| {
            host.hooks
                .has_sent
                .is_some_and(|has_sent| has_sent(payload))
        });
        match sender {
            Some(sender) if self.hooks.are_run_by_others => sender,
            _ => self,
        }
    }
}

impl Deref for Host {
    type Target = HostSpec;

    fn deref(&self) -> &Self::Target {
        self.0
    }
}

impl PartialEq for Host {
    fn eq(&self, other: &Host) -> bool {
        self.name == other.name
    }
}

impl clap::ValueEnum for Host {
    fn value_variants<'a>() -> &'a [Host] {
        ALL
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        Some(PossibleValue::new(self.name))
    }
}

impl Serialize for Host {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name)
    }
}

impl<'de> Deserialize<'de> for Host {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Host, D::Error> {
        let name = String::deserialize(deserializer)?;
        Host::named(&name).ok_or_else(|| serde::de::Error::custom(format!("unknown host {name}")))
    }
}

impl JsonSchema for Host {
    fn schema_name() -> Cow<'static, str> {
        "Host".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        let names: Vec<&str> = Host::all().map(|host| host.name).collect();
        json_schema!({"type": "string", "enum": names})
    }
}
