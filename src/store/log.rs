//! The log says who did what and who was refused, in one line of JSON for each event.
//!
//! It is there for `teamtree log` to show. No decision depends on it.

use std::fs::OpenOptions;
use std::io::Write;

use bstr::ByteSlice;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Store;
use crate::error::Result;
use crate::names::Name;
use crate::system::disk;

const FILE: &str = "log.jsonl";

/// What an event is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    Up,
    Claim,
    Unclaim,
    Give,
    Refusal,
    Sync,
    Merge,
    Remove,
    Rescue,
    Restore,
    Undo,
    Share,
    /// `verify` has failed.
    Verify,
    Push,
}

/// One line of the log.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Event {
    #[schemars(with = "String")]
    pub time: Timestamp,
    pub kind: Kind,
    /// The teammate who acted. Null for the lead.
    pub by: Option<Name>,
    pub detail: String,
}

impl Store {
    /// Adds an event to the log. It ignores a failure, since the event has happened all the same.
    pub fn log(&self, kind: Kind, by: Option<&Name>, detail: impl Into<String>) {
        let event = Event {
            time: Timestamp::now(),
            kind,
            by: by.cloned(),
            detail: detail.into(),
        };
        let opened = OpenOptions::new()
            .append(true)
            .create(true)
            .open(self.path(FILE));
        if let Ok(mut file) = opened
            && let Ok(line) = serde_json::to_string(&event)
        {
            let _ = file.write_all(format!("{line}\n").as_bytes());
        }
    }

    /// Lists the events, oldest first. It leaves out any line that a crash cut short.
    pub fn events(&self) -> Result<Vec<Event>> {
        let log = disk::read(&self.path(FILE))?.unwrap_or_default();
        Ok(log
            .lines()
            .filter_map(|line| serde_json::from_slice(line).ok())
            .collect())
    }
}
