//! A hook's input: the fields that teamtree uses, from every host. Others are ignored.

use std::io::Read;
use std::path::PathBuf;

use serde::Deserialize;
use serde_json::Value;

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
    pub tool_input: Value,
    pub transcript_path: Option<PathBuf>,
    pub agent_id: Option<String>,
    pub teammate_name: Option<String>,
    /// Of a worktree to make.
    pub name: Option<String>,
    pub worktree_path: Option<PathBuf>,
    pub cursor_version: Option<Value>,
    pub workspace_roots: Option<Vec<PathBuf>>,
}

const PATCH_HEADERS: [&str; 4] = ["*** Add File: ", "*** Update File: ", "*** Delete File: ", "*** Move to: "];

impl Payload {
    pub fn read(input: impl Read) -> Result<Payload> {
        let text = disk::read_limited(input, limits::PAYLOAD_BYTES)?;
        let payload: Payload = serde_json::from_str(&text)
            .map_err(|cause| Error::usage(format!("it is not the JSON of a hook call: {cause}")))?;
        if payload.hook_event_name.is_empty() && payload.tool_name.is_none() {
            return Err(Error::usage("it names no event and no tool"));
        }
        Ok(payload)
    }

    pub fn tool(&self) -> &str {
        self.tool_name.as_deref().unwrap_or_default()
    }

    pub fn input(&self, key: &str) -> Option<&str> {
        self.tool_input.get(key)?.as_str().filter(|text| !text.is_empty())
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
        let files: Vec<&str> = match host {
            _ if !self.is_edit(host) => return Ok(Vec::new()),
            Host::Codex => {
                let lines = self.input("command").unwrap_or_default().lines();
                lines
                    .filter_map(|line| PATCH_HEADERS.iter().find_map(|header| line.trim().strip_prefix(header)))
                    .collect()
            }
            _ => ["file_path", "notebook_path"].iter().filter_map(|key| self.input(key)).collect(),
        };
        if files.is_empty() {
            return Err(Error::usage(format!("the call of {} names no file", self.tool())));
        }
        let in_home = |file: &str| Some(std::env::home_dir()?.join(file.strip_prefix("~/")?));
        Ok(files.into_iter().map(|file| in_home(file).unwrap_or_else(|| file.into())).collect())
    }
}
