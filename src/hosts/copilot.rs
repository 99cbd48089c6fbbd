//! GitHub Copilot CLI.
//!
//! Its calls come in two forms. Those to its own hooks have keys such as `toolName`, and do not
//! name their event. It also runs the hooks in Claude Code's settings, with keys such as
//! `tool_name`. It denies a tool call whose hook fails.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde_json::{Value, json};

use super::allowed::{Allowed, HEADLESS_VARIABLE, ON_FILES};
use super::event::{Caller, Event, Reply, Turn, Verdict, signed};
use super::host::{
    ARGUMENTS, Fencing, Hooks, HostSpec, HostWorktree, InputLine, Installation, Invocation, PROMPT,
    Permissions, RunMode, Settings, TurnLog, hook_command, option, user_folder,
};
use super::output::{OutputEvent, calls, text, time_of};
use super::payload::{Payload, edit, files_in_patch};
use super::settings::look_up;
use crate::error::Result;
use crate::problem::AgentProblem;
use crate::system::disk;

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

pub(super) static SPEC: HostSpec = HostSpec {
    name: "copilot",
    program: "copilot",
    file_name: "copilot",
    // Worktrees carry a file with `.local.` in its name, even if git does not ignore it.
    settings_file: ".github/hooks/teamtree.local.json",
    project_files: &[
        ".github/hooks",
        ".github/copilot",
        ".github/extensions",
        ".github/mcp.json",
    ],
    interactive: &["-i", PROMPT, ARGUMENTS],
    headless: &["-p", PROMPT, "--output-format=json", ARGUMENTS],
    headless_words: &["-p", "--prompt"],
    resume: &[
        "-p",
        PROMPT,
        "--output-format=json",
        "--resume={session}",
        ARGUMENTS,
    ],
    must_start_alone: false,
    permissions: Permissions::AllowList,
    runs_teams: false,
    input_line: InputLine {
        sign: "❯",
        placeholder: None,
    },
    hooks: Hooks {
        come_as_arguments: false,
        are_run_by_others: false,
        wait_for_a_prompt: true,
        are_heard_at_prompts: false,
        activation: Some("Copilot runs hooks only if you trust the lead checkout. To trust it"),
        settings,
        caller,
        event,
        reply,
        has_sent: Some(has_sent),
    },
    launch_args,
    fencing,
    is_read_only: None,
    remarks,
    turn_log: Some(TurnLog {
        file: turn_log,
        entry: turn_in_log,
    }),
};

fn settings(_installation: &Installation, _theirs: &Value) -> Settings {
    Settings::Json(hooks_file())
}

fn hooks_file() -> Value {
    let hook = json!([{"type": "command", "bash": hook_command(SPEC.name)}]);
    let mut hooks = json!({"preToolUse": hook});
    hooks["preToolUse"][0]["matcher"] = "create|edit|str_replace_editor|apply_patch|bash".into();
    for event in EVENTS {
        hooks[event] = hook.clone();
    }
    json!({"version": 1, "hooks": hooks})
}

/// Writes a plugin that has only the hooks, and returns its folder.
fn write_plugin(notes: &Path) -> Result<PathBuf> {
    let folder = notes.join("copilot-plugin");
    disk::create_private_folder(&folder)?;
    disk::write_json(&folder.join("hooks.json"), &hooks_file())?;
    disk::write_json(
        &folder.join("plugin.json"),
        &json!({"name": "teamtree", "hooks": "hooks.json"}),
    )?;
    Ok(folder)
}

fn caller(payload: &Payload) -> Caller {
    let session = payload.text("sessionId").or(payload.text("session_id"));
    let project = std::env::var_os("COPILOT_PROJECT_DIR").map(PathBuf::from);
    Caller {
        session: session.unwrap_or_default(),
        cwd: payload.path("cwd"),
        project: project.or(payload.path("cwd")),
        ..Caller::default()
    }
}

fn event(payload: &Payload, _cwd: &Path) -> Result<Event> {
    let notification = payload.text("notification_type").unwrap_or_default();
    let is_question = matches!(&*notification, "permission_prompt" | "elicitation_dialog");
    Ok(match event_name(payload)?.as_str() {
        "PreToolUse" => before_tool(payload)?,
        "PostToolUse" => Event::ToolFinished(None),
        "Notification" if is_question => Event::NeedsUser(None),
        "SessionStart" => Event::SessionStarted,
        "UserPromptSubmit" => Event::TurnStarted,
        "Stop" => Event::TurnEnding(None),
        "SessionEnd" => Event::SessionEnded,
        _ => Event::Other,
    })
}

fn reply(payload: &Payload, verdict: Verdict) -> Reply {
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

fn remarks(event: &Value) -> Vec<OutputEvent> {
    let data = &event["data"];
    let remark = match event["type"].as_str().unwrap_or_default() {
        "assistant.message" => OutputEvent::Said(text(&data["content"])),
        "tool.execution_start" => calls(&data["toolCallId"], &data["toolName"], &data["arguments"]),
        "tool.execution_complete" if data["error"]["code"] == "denied" => {
            OutputEvent::Denied(text(&data["toolCallId"]))
        }
        "session.error" => OutputEvent::Failed(text(&data["message"])),
        "result" => OutputEvent::Session(text(&event["sessionId"])),
        _ => return Vec::new(),
    };
    vec![remark]
}

fn launch_args(place: &HostWorktree, arguments: &[OsString]) -> Result<Invocation> {
    let mut ours: Vec<OsString> = place
        .other_folders
        .iter()
        .map(|folder| option("--add-dir", folder))
        .collect();
    if place.attendance == RunMode::Interactive {
        return Ok(Invocation::of(ours, arguments));
    }
    // Only a hook can allow `teamtree done`, and a worktree may have none, as with `--no-carry`.
    if !place.worktree.join(SPEC.settings_file).exists() {
        ours.push(option("--plugin-dir", &write_plugin(&place.notes)?));
    }
    ours.push("--allow-tool=write".into());
    // Copilot's rules can name only a program, or one of git's subcommands.
    let is_nameable = |command: &&str| {
        command
            .strip_prefix("git ")
            .unwrap_or(command)
            .chars()
            .all(|character| character.is_alphanumeric() || character == '-')
    };
    let starts = place.allowed.starts.iter().map(String::as_str);
    for command in starts.filter(is_nameable).chain(ON_FILES) {
        ours.push(format!("--allow-tool=shell({command})").into());
    }
    let mut invocation = Invocation::of(ours, arguments);
    invocation
        .variables
        .push((HEADLESS_VARIABLE, json!(place.allowed).to_string().into()));
    // Copilot's trust reaches from a repository to its worktrees, but not to a plain folder's copy.
    if place.is_plain && place.deserves_leads_trust && is_trusted(place.lead) {
        invocation
            .variables
            .push(("GITHUB_COPILOT_PROMPT_MODE_REPO_HOOKS", "true".into()));
    }
    Ok(invocation)
}

/// Claude Code's own calls have no time in them, and always name a transcript.
fn has_sent(payload: &Payload) -> bool {
    let is_inside_copilot = std::env::var_os("COPILOT_CLI").is_some();
    payload.has("timestamp") && (is_inside_copilot || !payload.has("transcript_path"))
}

fn fencing(_worktree: &Path) -> Fencing {
    let folder = user_folder("COPILOT_HOME", ".copilot").unwrap_or_default();
    if look_up(&folder.join("settings.json"))["sandbox"]["enabled"] == true {
        return Fencing::OwnSandbox;
    }
    Fencing::WholeProcess
}

/// Copilot calls no hook after Esc, and none that tells an error which ends a turn from others.
fn turn_log(_payload: &Payload, caller: &Caller) -> Option<PathBuf> {
    let sessions = user_folder("COPILOT_HOME", ".copilot")?.join("session-state");
    Some(sessions.join(&caller.session).join("events.jsonl"))
}

fn turn_in_log(entry: &Value) -> Option<(Timestamp, Turn)> {
    let turn = match entry["type"].as_str()? {
        "session.error" => Turn::Failed(text(&entry["data"]["message"])),
        "abort" => Turn::Idle,
        "assistant.turn_start" => Turn::Working,
        _ => return None,
    };
    Some((time_of(entry)?, turn))
}

fn is_trusted(folder: &Path) -> bool {
    let home = user_folder("COPILOT_HOME", ".copilot").unwrap_or_default();
    let config = look_up(&home.join("config.json"));
    let mut trusted = config["trustedFolders"].as_array().into_iter().flatten();
    trusted.any(|entry| entry.as_str().is_some_and(|top| folder.starts_with(top)))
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
        None => Err(AgentProblem::CallWithoutEvent.into()),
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
