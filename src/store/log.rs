//! Who did and who tried what, one line of JSON each. No decision depends on it.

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
    /// A line that cannot be written is no reason to fail what it tells of.
    pub fn log(&self, kind: Kind, by: Option<&Name>, detail: impl Into<String>) {
        let event = Event {
            time: Timestamp::now(),
            kind,
            by: by.cloned(),
            detail: detail.into(),
        };
        if let (Ok(line), Ok(mut file)) = (
            serde_json::to_string(&event),
            OpenOptions::new()
                .append(true)
                .create(true)
                .open(self.path(FILE)),
        ) {
            let _ = file.write_all(format!("{line}\n").as_bytes());
        }
    }

    /// Oldest first, without any line that a crash cut short.
    pub fn events(&self) -> Result<Vec<Event>> {
        let log = disk::read(&self.path(FILE))?.unwrap_or_default();
        Ok(log
            .lines()
            .filter_map(|line| serde_json::from_slice(line).ok())
            .collect())
    }
}
