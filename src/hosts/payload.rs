//! A hook's input: the fields that teamtree uses, from every host. Others are ignored.

use std::collections::HashMap;
use std::io::Read;
use std::path::PathBuf;

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::Host;
use crate::error::{Error, Result};
use crate::limits;
use crate::system::disk;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Payload {
    pub hook_event_name: String,
    pub session_id: String,
    pub cwd: Option<PathBuf>,
    pub tool_name: Option<String>,
    /// Left unparsed: it may hold a whole file, and half of a surrogate pair in that.
    tool_input: Option<Box<RawValue>>,
    pub transcript_path: Option<PathBuf>,
    pub agent_id: Option<String>,
    pub teammate_name: Option<String>,
    /// Of a worktree to make.
    pub name: Option<String>,
    pub worktree_path: Option<PathBuf>,
    pub cursor_version: Option<Value>,
    pub workspace_roots: Option<Vec<PathBuf>>,
}

const PATCH_HEADERS: [&str; 4] = [
    "*** Add File: ",
    "*** Update File: ",
    "*** Delete File: ",
    "*** Move to: ",
];

impl Payload {
    pub fn read(input: impl Read) -> Result<Payload> {
        let text = disk::read_limited(input, limits::PAYLOAD_BYTES)?;
        let mut payload: Payload = serde_json::from_str(&text)
            .map_err(|cause| Error::usage(format!("it is not the JSON of a hook call: {cause}")))?;
        if payload.hook_event_name.is_empty() {
            payload
                .tool_name
                .as_ref()
                .ok_or_else(|| Error::usage("it names no event and no tool"))?;
            payload.hook_event_name = "PreToolUse".into();
        }
        Ok(payload)
    }

    pub fn tool(&self) -> &str {
        self.tool_name.as_deref().unwrap_or_default()
    }

    pub fn input(&self, key: &str) -> Option<String> {
        let fields: HashMap<String, &RawValue> =
            serde_json::from_str(self.tool_input.as_ref()?.get()).ok()?;
        serde_json::from_str(fields.get(key)?.get())
            .ok()
            .filter(|text: &String| !text.is_empty())
    }

    pub fn whole_input(&self) -> Result<Value> {
        let text = self.tool_input.as_ref().map_or("null", |input| input.get());
        serde_json::from_str(text)
            .map_err(|cause| Error::usage(format!("the tool's input cannot be read: {cause}")))
    }

    pub fn is_edit(&self, host: Host) -> bool {
        let tools: &[&str] = match host {
            Host::Claude => &["Write", "Edit", "MultiEdit", "NotebookEdit"],
            Host::Codex => &["apply_patch"],
            Host::Gemini => &["write_file", "replace"],
            Host::Cursor => &["Write", "Edit", "Delete"],
        };
        tools.contains(&self.tool())
    }

    /// The files that the tool call writes. An edit that names none cannot be judged.
    pub fn edited_files(&self, host: Host) -> Result<Vec<PathBuf>> {
        let files: Vec<String> = match host {
            _ if !self.is_edit(host) => return Ok(Vec::new()),
            Host::Codex => {
                let file_of = |line: &str| {
                    PATCH_HEADERS
                        .iter()
                        .find_map(|header| line.trim().strip_prefix(header))
                        .map(str::to_owned)
                };
                self.input("command")
                    .unwrap_or_default()
                    .lines()
                    .filter_map(file_of)
                    .collect()
            }
            _ => ["file_path", "notebook_path"]
                .iter()
                .filter_map(|key| self.input(key))
                .collect(),
        };
        if files.is_empty() {
            return Err(Error::usage(format!(
                "the call of {} names no file",
                self.tool()
            )));
        }
        let in_home = |file: &str| Some(std::env::home_dir()?.join(file.strip_prefix("~/")?));
        Ok(files
            .into_iter()
            .map(|file| in_home(&file).unwrap_or_else(|| file.into()))
            .collect())
    }
}
