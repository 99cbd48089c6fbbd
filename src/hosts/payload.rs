//! A hook's input: one JSON object, whose fields each host has its own names for.

use std::collections::HashMap;
use std::io::Read;
use std::path::PathBuf;

use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use super::event::Event;
use crate::error::Result;
use crate::limits;
use crate::problem::AgentProblem;
use crate::system::disk;

/// The lines of a patch in the `apply_patch` format that name a file.
const PATCH_HEADERS: [&str; 4] = [
    "*** Add File: ",
    "*** Update File: ",
    "*** Delete File: ",
    "*** Move to: ",
];

/// A JSON object. A field is parsed only when it is asked for, since one that nobody needs may
/// hold a whole file, or text that is not valid Unicode.
#[derive(Default)]
pub struct Payload {
    fields: HashMap<String, Box<RawValue>>,
}

impl Payload {
    pub fn read(input: impl Read) -> Result<Payload> {
        let text = disk::read_limited(input, limits::PAYLOAD_BYTES)?;
        match serde_json::from_str(&text) {
            Ok(fields) => Ok(Payload { fields }),
            Err(cause) => Err(AgentProblem::UnreadableCall { cause: &cause }.into()),
        }
    }

    pub(super) fn has(&self, key: &str) -> bool {
        self.fields
            .get(key)
            .is_some_and(|value| value.get() != "null")
    }

    pub(super) fn get<T: DeserializeOwned>(&self, key: &str) -> Option<T> {
        serde_json::from_str(self.fields.get(key)?.get()).ok()
    }

    /// Returns a field that is a string and is not empty.
    pub(super) fn text(&self, key: &str) -> Option<String> {
        self.get(key).filter(|text: &String| !text.is_empty())
    }

    pub(super) fn path(&self, key: &str) -> Option<PathBuf> {
        self.text(key).map(PathBuf::from)
    }

    /// Returns a field that is an object, or a string that holds one. Any other gives no fields.
    pub(super) fn object(&self, key: &str) -> Payload {
        let in_string = || serde_json::from_str(&self.text(key)?).ok();
        Payload {
            fields: self.get(key).or_else(in_string).unwrap_or_default(),
        }
    }

    /// Returns the name of the event. A call that has a tool and no event is `before_tool`.
    pub(super) fn event_name(&self, before_tool: &str) -> Result<String> {
        match self.text("hook_event_name") {
            Some(name) => Ok(name),
            None if self.has("tool_name") => Ok(before_tool.to_owned()),
            None => Err(AgentProblem::CallWithoutEvent.into()),
        }
    }

    /// Returns the files in these fields, for a host that takes `~/` for the home folder.
    pub(super) fn files(&self, keys: &[&str]) -> Vec<PathBuf> {
        let in_home = |file: &str| Some(std::env::home_dir()?.join(file.strip_prefix("~/")?));
        keys.iter()
            .filter_map(|key| self.text(key))
            .map(|file| in_home(&file).unwrap_or_else(|| file.into()))
            .collect()
    }
}

/// Returns every file that a patch in the `apply_patch` format adds, changes, deletes or moves to.
pub(super) fn files_in_patch(patch: Option<String>) -> Vec<PathBuf> {
    let file_of = |line: &str| {
        let mut headers = PATCH_HEADERS.iter();
        let file = headers.find_map(|header| line.trim().strip_prefix(header))?;
        Some(PathBuf::from(file.trim_start()))
    };
    let patch = patch.unwrap_or_default();
    patch.lines().filter_map(file_of).collect()
}

/// Makes the event of an edit. One that names no file cannot be judged.
pub(super) fn edit(tool: &str, files: Vec<PathBuf>) -> Result<Event> {
    if files.is_empty() {
        return Err(AgentProblem::EditWithoutFile { tool }.into());
    }
    Ok(Event::Edit(files))
}
