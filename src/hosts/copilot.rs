//! GitHub Copilot CLI.
//!
//! Its calls come in two forms. Those to its own hooks have keys such as `toolName`, and do not
//! name their event. It also runs the hooks in Claude Code's settings, with keys such as
//! `tool_name`. It denies a tool call whose hook fails.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::adapter::{
    Adapter, Attendance, Fencing, Installation, Invocation, Settings, Workplace, hook_command,
    option, run_once_in, user_folder, words,
};
use super::allowed::{Allowed, HEADLESS_VARIABLE, ON_FILES};
use super::event::{Caller, Event, Reply, Verdict, signed};
use super::output::{Remark, calls, text};
use super::payload::{Payload, edit, files_in_patch};
use super::settings::look_up;
use crate::error::Result;
use crate::hint::Hint;
use crate::problem::Agents;

const EVENTS: [&str; 7] = [
    "permissionRequest",
    "sessionStart",
    "userPromptSubmitted",
    "notification",
    "postToolUse",
    "agentStop",
    "sessionEnd",
];

/// A call that does not name its event is known by the first of these keys that it has.
const EVENT_BY_KEY: [(&str, &str); 7] = [
    ("hookName", "PermissionRequest"),
    ("toolResult", "PostToolUse"),
    ("toolName", "PreToolUse"),
    ("stopReason", "Stop"),
    ("source", "SessionStart"),
    ("prompt", "UserPromptSubmit"),
    ("reason", "SessionEnd"),
];

/// The adapter for GitHub Copilot.
pub struct Copilot;

impl Adapter for Copilot {
    fn name(&self) -> &'static str {
        "copilot"
    }

    /// Worktrees carry a file with `.local.` in its name, even if git does not ignore it.
    fn settings_file(&self) -> &'static str {
        ".github/hooks/teamtree.local.json"
    }

    fn project_files(&self) -> &'static [&'static str] {
        &[
            ".github/hooks",
            ".github/copilot",
            ".github/extensions",
            ".github/mcp.json",
        ]
    }

    fn settings(&self, _installation: &Installation, _theirs: &Value) -> Settings {
        let hook = json!([{"type": "command", "bash": hook_command(self.name())}]);
        let mut hooks = json!({"preToolUse": hook});
        hooks["preToolUse"][0]["matcher"] =
            "create|edit|str_replace_editor|apply_patch|bash".into();
        for event in EVENTS {
            hooks[event] = hook.clone();
        }
        Settings::Json(json!({"version": 1, "hooks": hooks}))
    }

    fn caller(&self, payload: &Payload) -> Caller {
        let session = payload.text("sessionId").or(payload.text("session_id"));
        let project = std::env::var_os("COPILOT_PROJECT_DIR").map(PathBuf::from);
        Caller {
            session: session.unwrap_or_default(),
            cwd: payload.path("cwd"),
            project: project.or(payload.path("cwd")),
            ..Caller::default()
        }
    }

    fn event(&self, payload: &Payload, _cwd: &Path) -> Result<Event> {
        let notification = payload.text("notification_type").unwrap_or_default();
        let is_question = matches!(&*notification, "permission_prompt" | "elicitation_dialog");
        Ok(match event_name(payload)?.as_str() {
            "PreToolUse" => before_tool(payload)?,
            "PostToolUse" => Event::ToolFinished,
            "Notification" if is_question => Event::NeedsUser,
            "SessionStart" => Event::SessionStarted,
            "UserPromptSubmit" => Event::TurnStarted,
            "Stop" => Event::TurnEnding(None),
            "SessionEnd" => Event::SessionEnded,
            _ => Event::Other,
        })
    }

    fn reply(&self, payload: &Payload, verdict: Verdict) -> Reply {
        match verdict {
            Verdict::Proceed if asks_for_needed_command(payload) => {
                Reply::json(json!({"behavior": "allow"}))
            }
            Verdict::Deny(reason) => Reply::json(json!({
                "permissionDecision": "deny",
                "permissionDecisionReason": signed(&reason),
            })),
            Verdict::Tell(text) => Reply::json(json!({"additionalContext": text})),
            Verdict::SendBack(reason) => Reply::block(&reason),
            Verdict::Failed(error) => Reply::on_stderr(&error, 0),
            _ => Reply::default(),
        }
    }

    fn start_command(&self, prompt: Option<&str>, attendance: Attendance) -> Vec<String> {
        match (prompt, attendance) {
            (None, _) => words(["copilot"]),
            (Some(prompt), Attendance::Interactive) => words(["copilot", "-i", prompt]),
            (Some(prompt), Attendance::Headless) => {
                words(["copilot", "-p", prompt, "--output-format=json"])
            }
        }
    }

    fn remarks(&self, event: &Value) -> Vec<Remark> {
        let data = &event["data"];
        let remark = match event["type"].as_str().unwrap_or_default() {
            "assistant.message" => Remark::Said(text(&data["content"])),
            "tool.execution_start" => {
                calls(&data["toolCallId"], &data["toolName"], &data["arguments"])
            }
            "tool.execution_complete" if data["error"]["code"] == "denied" => {
                Remark::Denied(text(&data["toolCallId"]))
            }
            "result" => Remark::Session(text(&event["sessionId"])),
            _ => return Vec::new(),
        };
        vec![remark]
    }

    fn hears_hooks_at_prompts(&self) -> bool {
        false
    }

    fn equip(&self, place: &Workplace, arguments: &[OsString]) -> Result<Invocation> {
        let mut ours = Vec::from_iter(place.other_folders.iter().map(|it| option("--add-dir", it)));
        if place.attendance == Attendance::Interactive {
            return Ok(Invocation::of(ours, arguments));
        }
        ours.push("--allow-tool=write".into());
        // Its own rules can name only a program, or one of git's subcommands.
        let is_nameable = |it: &&str| {
            it.strip_prefix("git ")
                .unwrap_or(it)
                .chars()
                .all(|c| c.is_alphanumeric() || c == '-')
        };
        let starts = place.allowed.starts.iter().map(String::as_str);
        for command in starts.filter(is_nameable).chain(ON_FILES) {
            ours.push(format!("--allow-tool=shell({command})").into());
        }
        let mut invocation = Invocation::of(ours, arguments);
        invocation
            .variables
            .push((HEADLESS_VARIABLE, json!(place.allowed).to_string()));
        // Its trust reaches from a repository to its worktrees, but not to a plain folder's copy.
        if place.is_plain && place.deserves_leads_trust && is_trusted(place.lead) {
            invocation
                .variables
                .push(("GITHUB_COPILOT_PROMPT_MODE_REPO_HOOKS", "true".into()));
        }
        Ok(invocation)
    }

    fn activation(&self, lead: &Path) -> Option<Hint> {
        let purpose = "Copilot runs hooks only if you trust the lead checkout. To trust it";
        Some(run_once_in(lead, "copilot", purpose))
    }

    /// Claude Code's own calls have no time in them, and always name a transcript.
    fn has_sent(&self, payload: &Payload) -> bool {
        let is_inside_copilot = std::env::var_os("COPILOT_CLI").is_some();
        payload.has("timestamp") && (is_inside_copilot || !payload.has("transcript_path"))
    }

    fn is_silent_until_prompted(&self) -> bool {
        true
    }

    fn fencing(&self, _worktree: &Path) -> Fencing {
        let folder = user_folder("COPILOT_HOME", ".copilot").unwrap_or_default();
        if look_up(&folder.join("settings.json"))["sandbox"]["enabled"] == true {
            return Fencing::OwnSandbox;
        }
        Fencing::WholeProcess
    }
}

fn is_trusted(folder: &Path) -> bool {
    let home = user_folder("COPILOT_HOME", ".copilot").unwrap_or_default();
    let config = look_up(&home.join("config.json"));
    let mut trusted = config["trustedFolders"].as_array().into_iter().flatten();
    trusted.any(|it| it.as_str().is_some_and(|it| folder.starts_with(it)))
}

/// Tells whether a headless run asks for commands that are allowed, and no more.
///
/// `--allow-tool` cannot tell `npm test` from `npm publish`.
fn asks_for_needed_command(payload: &Payload) -> bool {
    let is_request = payload.text("hookName").as_deref() == Some("permissionRequest");
    let is_shell = payload.text("toolName").as_deref() == Some("bash");
    let allowed = std::env::var(HEADLESS_VARIABLE).unwrap_or_default();
    let line = payload.object("toolInput").text("command");
    match (serde_json::from_str::<Allowed>(&allowed), line) {
        (Ok(allowed), Some(line)) => is_request && is_shell && allowed.covers(&line),
        _ => false,
    }
}

fn event_name(payload: &Payload) -> Result<String> {
    if let Some(name) = payload.text("hook_event_name") {
        return Ok(name);
    }
    match EVENT_BY_KEY.iter().find(|(key, _)| payload.has(key)) {
        Some((_, name)) => Ok(name.to_string()),
        None => Err(Agents::CallWithoutEvent.into()),
    }
}

fn before_tool(payload: &Payload) -> Result<Event> {
    let tool = payload.text("toolName").or(payload.text("tool_name"));
    let tool = tool.unwrap_or_default();
    let input_key = if payload.has("toolArgs") {
        "toolArgs"
    } else {
        "tool_input"
    };
    let input = payload.object(input_key);
    let command = input.text("command").unwrap_or_default();
    match tool.as_str() {
        "bash" | "Bash" => Ok(Event::Shell(command)),
        "str_replace_editor" | "Edit" if command == "view" => Ok(Event::Other),
        "create" | "edit" | "str_replace_editor" | "apply_patch" | "Write" | "Edit" => {
            let patch = input.text("input").or(input.text("patch"));
            let patched = files_in_patch(patch.or(payload.text(input_key)));
            edit(
                &tool,
                [input.files(&["path", "file_path"]), patched].concat(),
            )
        }
        _ => Ok(Event::Other),
    }
}
