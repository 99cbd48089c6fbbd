//! Codex CLI.
//!
//! Its sandbox lets an agent write only in the worktree, and a commit writes in git's directory.
//! So the folders that a commit needs are added to the sandbox, which stays on. Git's `config` and
//! `hooks` are not among them.

use std::ffi::OsString;
use std::path::Path;

use serde_json::{Value, json};

use super::adapter::{
    Adapter, Attendance, Fencing, Installation, Invocation, Settings, Workplace, hook_command,
    option, run_once_in, user_folder, words,
};
use super::event::{Caller, Event, Reply, Verdict};
use super::output::{Count, Remark, calls, sum, text};
use super::payload::{Payload, edit, files_in_patch};
use super::settings::nested_hooks;
use crate::error::Result;
use crate::hint::Hint;
use crate::shell;
use crate::system::disk;

const EVENTS: [&str; 8] = [
    "SessionStart",
    "UserPromptSubmit",
    "PermissionRequest",
    "PostToolUse",
    "Stop",
    "SubagentStop",
    "Interrupt",
    "SessionEnd",
];

/// The adapter for Codex.
pub struct Codex;

impl Adapter for Codex {
    fn name(&self) -> &'static str {
        "codex"
    }

    fn settings_file(&self) -> &'static str {
        ".codex/hooks.json"
    }

    fn project_files(&self) -> &'static [&'static str] {
        &[".codex"]
    }

    fn settings(&self, _installation: &Installation, _theirs: &Value) -> Settings {
        let command = hook_command(self.name());
        let mut hooks = nested_hooks(&EVENTS, &command);
        let guard = json!({"type": "command", "command": command, "onFailure": "block"});
        hooks["PreToolUse"] = json!([{"matcher": "apply_patch|Bash", "hooks": [guard]}]);
        Settings::Json(json!({"hooks": hooks}))
    }

    fn caller(&self, payload: &Payload) -> Caller {
        Caller {
            session: payload.text("session_id").unwrap_or_default(),
            agent: payload.text("agent_id"),
            is_subagent: payload.has("agent_id"),
            cwd: payload.path("cwd"),
            // The two differ for a patch that a shell command applies after a `cd`.
            project: payload.path("workspace_cwd").or(payload.path("cwd")),
            ..Caller::default()
        }
    }

    fn event(&self, payload: &Payload, _cwd: &Path) -> Result<Event> {
        let tool = payload.text("tool_name").unwrap_or_default();
        let command = payload.object("tool_input").text("command");
        Ok(match payload.event_name("PreToolUse")?.as_str() {
            "PreToolUse" if tool == "apply_patch" => edit(&tool, files_in_patch(command))?,
            "PreToolUse" if tool == "Bash" => Event::Shell(command.unwrap_or_default()),
            "PostToolUse" => Event::ToolFinished,
            "PermissionRequest" => Event::NeedsUser,
            "SessionStart" => Event::SessionStarted,
            "UserPromptSubmit" => Event::TurnStarted,
            "Stop" => Event::TurnEnding(None),
            "SubagentStop" | "Interrupt" => Event::TurnEnded,
            "SessionEnd" => Event::SessionEnded,
            _ => Event::Other,
        })
    }

    fn reply(&self, payload: &Payload, verdict: Verdict) -> Reply {
        let event = payload.text("hook_event_name").unwrap_or_default();
        match verdict {
            Verdict::Deny(reason) => Reply::denial(&reason),
            Verdict::Tell(text) => Reply::context(&event, &text),
            Verdict::SendBack(reason) => Reply::block(&reason),
            Verdict::Failed(error) => Reply::on_stderr(&error, 0),
            _ => Reply::default(),
        }
    }

    fn start_command(&self, prompt: Option<&str>, attendance: Attendance) -> Vec<String> {
        match (prompt, attendance) {
            (None, _) => words(["codex"]),
            (Some(prompt), Attendance::Interactive) => words(["codex", prompt]),
            (Some(prompt), Attendance::Headless) => words(["codex", "exec", "--json", prompt]),
        }
    }

    fn resume_command(&self, session: &str, prompt: &str) -> Vec<String> {
        words(["codex", "exec", "resume", "--json", session, prompt])
    }

    fn remarks(&self, event: &Value) -> Vec<Remark> {
        let item = &event["item"];
        let remark = match (event["type"].as_str(), item["type"].as_str()) {
            (Some("thread.started"), _) => Remark::Session(text(&event["thread_id"])),
            (Some("turn.completed"), _) => Remark::Tokens(Count::Total(sum(
                &event["usage"],
                &["input_tokens", "output_tokens"],
            ))),
            (Some("turn.failed"), _) => Remark::Failed(text(&event["error"]["message"])),
            (Some("item.started"), Some("command_execution")) => {
                // It reports a command as `bash -lc LINE`.
                let line = shell::commands(&text(&item["command"])).concat().pop();
                calls(&item["id"], &item["type"], &json!({"command": line}))
            }
            (Some("item.completed"), Some("agent_message")) => Remark::Said(text(&item["text"])),
            (Some("item.completed"), Some("file_change")) => {
                calls(&item["id"], &"edit".into(), &item["changes"][0])
            }
            // A command that has no exit status was never started.
            (Some("item.completed"), Some("command_execution")) if item["exit_code"].is_null() => {
                Remark::Denied(text(&item["id"]))
            }
            _ => return Vec::new(),
        };
        vec![remark]
    }

    /// Its rules would run a command outside the sandbox, and inside it any command may run.
    fn takes_allowed_commands(&self) -> bool {
        false
    }

    fn equip(&self, place: &Workplace, arguments: &[OsString]) -> Result<Invocation> {
        let mut ours = Vec::new();
        // The daemon would give every teammate the folder and the variables of the first.
        if !arguments.iter().any(|argument| argument == "--no-daemon") {
            ours.push("--no-daemon".into());
        }
        if may_write(place, arguments) {
            for folder in place.git_folders.iter().chain(&place.other_folders) {
                ours.push(option("--add-dir", folder));
            }
        }
        let mut invocation = Invocation::of(ours, arguments);
        if place.is_plain {
            adapt_to_plain_folder(place, &mut invocation.arguments);
        }
        Ok(invocation)
    }

    fn activation(&self, lead: &Path) -> Option<Hint> {
        let purpose = "Codex runs a hook only once you have reviewed it. To review teamtree's";
        Some(run_once_in(lead, "codex", purpose))
    }

    fn is_silent_until_prompted(&self) -> bool {
        true
    }

    fn fencing(&self, _worktree: &Path) -> Fencing {
        Fencing::OwnSandbox
    }
}

/// Codex finds no repository around a plain folder, so it neither starts there nor passes on the
/// trust that the user has given to the lead's folder and its hooks.
fn adapt_to_plain_folder(place: &Workplace, arguments: &mut Vec<OsString>) {
    if let Some(at) = arguments.iter().position(|it| it == "exec") {
        arguments.insert(at + 1, "--skip-git-repo-check".into());
    }
    let config = user_config().unwrap_or_default();
    if !place.deserves_leads_trust || !is_trusted(&config, place.lead) {
        return;
    }
    let own = place.worktree.to_string_lossy();
    let hooks_of =
        |folder: &Path| format!("{}/{}:", folder.to_string_lossy(), Codex.settings_file());
    // A review has the hash of its hook, so it does not cover a copy that was changed.
    let for_copy = |(hook, review): (&String, &Value)| {
        let hook = hooks_of(place.worktree) + hook.strip_prefix(&hooks_of(place.lead))?;
        Some((hook, review.clone()))
    };
    let reviews = config["hooks"]["state"]
        .as_object()
        .into_iter()
        .flatten()
        .filter_map(for_copy);
    let settings = [
        ("projects", json!({own: {"trust_level": "trusted"}})),
        ("hooks.state", Value::from_iter(reviews)),
    ];
    for (key, value) in settings {
        if let Ok(value) = toml::Value::try_from(value) {
            arguments.insert(0, format!("--config={key}={value}").into());
        }
    }
}

fn is_trusted(config: &Value, folder: &Path) -> bool {
    config["projects"][&*folder.to_string_lossy()]["trust_level"] == "trusted"
}

/// Tells whether the sandbox will allow writes. If not, Codex refuses to start with `--add-dir`.
fn may_write(place: &Workplace, arguments: &[OsString]) -> bool {
    let config = user_config().unwrap_or_default();
    let mut mode = config["sandbox_mode"].as_str();
    for argument in arguments.iter().filter_map(|argument| argument.to_str()) {
        let value = argument.strip_prefix("--sandbox=").unwrap_or(argument);
        if matches!(value, "read-only" | "workspace-write") {
            mode = Some(value);
        }
    }
    match mode {
        Some(mode) => mode != "read-only",
        None => [place.worktree, place.main_checkout]
            .iter()
            .any(|folder| is_trusted(&config, folder)),
    }
}

fn user_config() -> Option<Value> {
    let file = user_folder("CODEX_HOME", ".codex")?.join("config.toml");
    toml::from_str(&disk::read_text(&file).ok()??).ok()
}
