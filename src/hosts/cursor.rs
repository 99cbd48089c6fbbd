//! Cursor, as its documentation describes it. This adapter has not been run against the program.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::adapter::{Adapter, Attendance, Fencing, Installation, Settings, hook_command, words};
use super::event::{Caller, Event, Reply, Verdict, signed};
use super::payload::{Payload, edit};
use crate::error::Result;

/// The adapter for Cursor.
pub struct Cursor;

impl Adapter for Cursor {
    fn name(&self) -> &'static str {
        "cursor"
    }

    fn settings_file(&self) -> &'static str {
        ".cursor/hooks.json"
    }

    fn project_files(&self) -> &'static [&'static str] {
        &[".cursor"]
    }

    fn settings(&self, _installation: &Installation, _theirs: &Value) -> Settings {
        let command = hook_command(self.name());
        let guard = json!({"command": command, "matcher": "Write|Delete", "failClosed": true});
        let mut hooks = json!({"preToolUse": [guard]});
        for event in ["sessionStart", "stop"] {
            hooks[event] = json!([{"command": command}]);
        }
        Settings::Json(json!({"version": 1, "hooks": hooks}))
    }

    fn caller(&self, payload: &Payload) -> Caller {
        let roots: Vec<PathBuf> = payload.get("workspace_roots").unwrap_or_default();
        let project = roots.into_iter().find(|root| root.is_absolute());
        Caller {
            session: payload.text("conversation_id").unwrap_or_default(),
            cwd: payload.path("cwd").or(project.clone()),
            project,
            ..Caller::default()
        }
    }

    fn event(&self, payload: &Payload, _cwd: &Path) -> Result<Event> {
        let tool = payload.text("tool_name").unwrap_or_default();
        let has_completed = payload.text("status").as_deref() == Some("completed");
        Ok(match payload.event_name("preToolUse")?.as_str() {
            _ if matches!(tool.as_str(), "Write" | "Edit" | "Delete")
                && is_before_tool(payload) =>
            {
                edit(
                    &tool,
                    payload.object("tool_input").files(&["file_path", "path"]),
                )?
            }
            "sessionStart" => Event::SessionStarted,
            "stop" if has_completed => Event::TurnEnding(None),
            "stop" => Event::TurnEnded,
            _ => Event::Other,
        })
    }

    fn reply(&self, payload: &Payload, verdict: Verdict) -> Reply {
        Reply::json(match verdict {
            Verdict::Deny(reason) => json!({
                "permission": "deny",
                "agent_message": signed(&reason),
                "user_message": signed(&reason),
            }),
            Verdict::Tell(text) => json!({"additional_context": text}),
            Verdict::SendBack(reason) => json!({"followup_message": signed(&reason)}),
            // Cursor would take silence for a failure of the guard.
            _ if is_before_tool(payload) => json!({"permission": "allow"}),
            _ => json!({}),
        })
    }

    fn start_command(&self, prompt: Option<&str>, attendance: Attendance) -> Vec<String> {
        match (prompt, attendance) {
            (None, _) => words(["agent"]),
            (Some(prompt), Attendance::Interactive) => words(["agent", prompt]),
            // Without `--trust` it would wait for an answer about a folder that it has not seen.
            (Some(prompt), Attendance::Headless) => words(["agent", "--trust", "-p", prompt]),
        }
    }

    fn takes_allowed_commands(&self) -> bool {
        false
    }

    fn hears_hooks_at_prompts(&self) -> bool {
        false
    }

    /// Its program is also called `agent`, but so are many others.
    fn is_program(&self, file_name: &str) -> bool {
        file_name == "cursor-agent"
    }

    fn has_sent(&self, payload: &Payload) -> bool {
        payload.has("cursor_version")
    }

    fn fencing(&self, _worktree: &Path) -> Fencing {
        Fencing::OwnSandbox
    }
}

/// The event's name has a capital if the call comes through Claude Code's hooks.
fn is_before_tool(payload: &Payload) -> bool {
    let event = payload.text("hook_event_name");
    event.is_none_or(|event| event.eq_ignore_ascii_case("preToolUse"))
}
