//! The log says who did what and who was refused, in one line of JSON for each event.
//!
//! It is there for `teamtree log` to show. No decision depends on it.

use std::collections::VecDeque;
use std::fs::{File, OpenOptions};
use std::io::{BufRead, BufReader, Write};

use bstr::ByteSlice;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Store;
use crate::error::{Result, cannot};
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
    Send,
    Stop,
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

    /// Reads the latest `limit` events, oldest first, and counts the ones before them.
    ///
    /// A line that a crash cut short is left out.
    pub fn events(&self, limit: usize) -> Result<(Vec<Event>, usize)> {
        let path = self.path(FILE);
        if !disk::exists(&path) {
            return Ok((Vec::new(), 0));
        }
        let file = File::open(&path).map_err(cannot("read", &path))?;
        let mut latest = VecDeque::new();
        let mut earlier = 0;
        for line in BufReader::new(file).split(b'\n') {
            latest.push_back(line.map_err(cannot("read", &path))?);
            if latest.len() > limit {
                latest.pop_front();
                earlier += 1;
            }
        }
        let events = latest.into_iter().filter_map(|line| {
            // The next event follows on the same line as one that was cut short.
            let start = line.rfind(r#"{"time":"#)?;
            serde_json::from_slice(&line[start..]).ok()
        });
        Ok((events.collect(), earlier))
    }
}
