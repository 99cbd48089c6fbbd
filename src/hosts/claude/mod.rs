//! Claude Code.
//!
//! It is the one host that runs teams itself. Its teammates all start in the lead's folder and get
//! no worktree from it, so the hook must tell them apart (`identity`) and steer their shell
//! commands (`shell`) and reads into their worktrees.

mod identity;
mod output;
mod shell;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde_json::{Value, json};

pub use self::shell::{as_written, entry as shell_entry, prepare_session};
use super::allowed::{Allowed, ON_FILES};
use super::event::{Caller, Event, Identity, Reply, Turn, Verdict};
use super::host::{
    ARGUMENTS, ENLIST_VARIABLE, Fencing, Hooks, HostSpec, HostWorktree, InputLine, Installation,
    Invocation, PROMPT, Permissions, RunMode, Settings, ShellCommand, TurnLog, hook_command,
    user_folder,
};
use super::payload::{Payload, edit};
use super::settings::{merge_into, nested_hooks};
use crate::error::Result;
use crate::names::{Label, Name};
use crate::problem::AgentProblem;
use crate::system::disk;

const AGENT_TEAMS: &str = "CLAUDE_CODE_EXPERIMENTAL_AGENT_TEAMS";
const EVENTS: [&str; 11] = [
    "SessionStart",
    "UserPromptSubmit",
    "PermissionRequest",
    "PostToolUse",
    "SubagentStart",
    "TeammateIdle",
    "TaskCompleted",
    "Stop",
    "StopFailure",
    "SubagentStop",
    "SessionEnd",
];

pub(super) static SPEC: HostSpec = HostSpec {
    name: "claude",
    program: "claude",
    file_name: "claude",
    settings_file: ".claude/settings.local.json",
    project_files: &[".claude", ".mcp.json"],
    interactive: &[PROMPT, ARGUMENTS],
    headless: &[
        "-p",
        PROMPT,
        "--output-format=stream-json",
        "--verbose",
        ARGUMENTS,
    ],
    headless_words: &["-p", "--print"],
    resume: &[
        "-p",
        PROMPT,
        "--output-format=stream-json",
        "--verbose",
        "--resume={session}",
        ARGUMENTS,
    ],
    must_start_alone: false,
    permissions: Permissions::AllowList,
    runs_teams: true,
    input_line: InputLine {
        sign: "❯",
        placeholder: None,
    },
    hooks: Hooks {
        come_as_arguments: true,
        are_run_by_others: true,
        wait_for_a_prompt: false,
        are_heard_at_prompts: true,
        activation: Some(
            "Claude Code runs hooks only in a folder that you trust. To trust this one",
        ),
        settings,
        caller: identity::caller,
        event,
        reply,
        has_sent: None,
    },
    launch_args,
    fencing: |_| Fencing::EachCommand,
    is_read_only: None,
    remarks: output::remarks,
    turn_log: Some(TurnLog {
        file: turn_log,
        entry: turn_in_log,
    }),
};

fn settings(installation: &Installation, theirs: &Value) -> Settings {
    Settings::Json(lead_settings(installation, theirs))
}

fn event(payload: &Payload, cwd: &Path) -> Result<Event> {
    let teammate = payload
        .text("teammate_name")
        .map(|name| Name::nearest(&name));
    let command = || payload.object("tool_input").text("command");
    Ok(match payload.event_name("PreToolUse")?.as_str() {
        "PreToolUse" => before_tool(payload, cwd)?,
        "PostToolUse" => Event::ToolFinished(command()),
        "PermissionRequest" => Event::NeedsUser(command()),
        "SessionStart" => Event::SessionStarted,
        "SubagentStart" => Event::InnerTurnStarted,
        "UserPromptSubmit" => Event::TurnStarted,
        "TeammateIdle" => Event::TurnEnding(teammate),
        "TaskCompleted" => teammate.map_or(Event::Other, Event::TaskEnding),
        // A teammate of Claude Code's own is sent back at TeammateIdle, which follows.
        "Stop" if matches!(identity::caller(payload).identity, Identity::Session) => {
            Event::TurnEnding(None)
        }
        "StopFailure" if !payload.has("agent_id") => {
            let cause = payload
                .text("last_assistant_message")
                .or(payload.text("error"));
            Event::TurnFailed(cause.unwrap_or_default())
        }
        "Stop" | "StopFailure" | "SubagentStop" => Event::TurnEnded,
        "SessionEnd" => Event::SessionEnded,
        "WorktreeCreate" => {
            let name = payload
                .text("name")
                .ok_or(AgentProblem::CallWithoutWorktree)?;
            Event::CreateWorktree(Name::nearest(&name))
        }
        "WorktreeRemove" => {
            let path = payload.path("worktree_path");
            Event::RemoveWorktree(path.ok_or(AgentProblem::CallWithoutWorktree)?)
        }
        _ => Event::Other,
    })
}

fn reply(payload: &Payload, verdict: Verdict) -> Reply {
    let event = payload.event_name("PreToolUse").unwrap_or_default();
    match verdict {
        Verdict::Proceed => Reply::default(),
        // Claude Code would take the text of a denial for the path of the new worktree.
        Verdict::Deny(error) if event.starts_with("Worktree") => Reply::on_stderr(&error, 1),
        Verdict::Deny(reason) => Reply::denial(&reason),
        Verdict::Tell(text) => Reply::context(&event, &text),
        Verdict::SendBack(reason) if event == "Stop" => Reply::block(&reason),
        Verdict::SendBack(reason) => Reply::on_stderr(&reason, 2),
        Verdict::ReadInstead(path) => read_instead(payload, &path).unwrap_or_default(),
        Verdict::WorktreeIsAt(path) => Reply {
            stdout: [path.as_os_str().as_encoded_bytes(), b"\n"].concat(),
            ..Reply::default()
        },
        Verdict::Failed(error) => Reply::on_stderr(&error, 1),
    }
}

fn launch_args(place: &HostWorktree, arguments: &[OsString]) -> Result<Invocation> {
    let other_folders: Vec<_> = place
        .other_folders
        .iter()
        .map(|folder| folder.to_string_lossy())
        .collect();
    let mut ours = json!({
        "hooks": hooks(),
        "permissions": {"additionalDirectories": other_folders},
    });
    if place.attendance == RunMode::Headless {
        ours["permissions"]["allow"] = json!(headless_rules(place));
    }
    with_settings(place.worktree, arguments, |_| ours)
}

/// Lists the permission rules for the commands and the edits that a headless agent is allowed.
fn headless_rules(place: &HostWorktree) -> Vec<String> {
    let Allowed { starts, exact } = &place.allowed;
    let mut rules = Vec::new();
    for start in starts.iter().map(String::as_str).chain(ON_FILES) {
        rules.push(bash_rule(&format!("{start}:*")));
    }
    rules.extend(exact.iter().map(|command| bash_rule(command)));
    rules.push(edit_rule(place.worktree));
    rules.extend(place.other_folders.iter().map(|folder| edit_rule(folder)));
    rules
}

fn bash_rule(pattern: &str) -> String {
    let escaped = pattern
        .replace('\\', "\\\\")
        .replace('(', "\\(")
        .replace(')', "\\)");
    format!("Bash({escaped})")
}

/// Adds what Claude Code needs to lead a team to the user's arguments. Files start at `cwd`.
pub fn launch_args_of_lead(
    installation: &Installation,
    team: &Label,
    cwd: &Path,
    arguments: &[OsString],
) -> Result<Invocation> {
    let mut invocation = with_settings(cwd, arguments, |theirs| {
        let mut ours = lead_settings(installation, theirs);
        ours["env"]["TEAMTREE_TEAM"] = team.as_ref().map_or("", Name::as_str).into();
        ours
    })?;
    invocation.variables.push((AGENT_TEAMS, "1".into()));
    Ok(invocation)
}

/// Answers a teammate's shell command so that it runs in the teammate's worktree.
pub fn redirect_shell(payload: &Payload, command: &ShellCommand) -> Result<Reply> {
    let mut reply = json!({});
    if let Some(line) = shell::rewrite(command) {
        reply = with_input(payload, "command", &line).ok_or(AgentProblem::UnreadableToolInput)?;
    }
    if let Some(warning) = shell::fence_warning(command) {
        reply["systemMessage"] = warning.into();
    }
    if reply == json!({}) {
        return Ok(Reply::default());
    }
    Ok(Reply::json(reply))
}

/// Claude Code calls no hook after Esc or at most dialogs. It keeps its state in this file.
fn turn_log(_payload: &Payload, caller: &Caller) -> Option<PathBuf> {
    let folder = user_folder("CLAUDE_CONFIG_DIR", ".claude")?;
    Some(folder.join(format!("sessions/{}.json", caller.pid?)))
}

fn turn_in_log(entry: &Value) -> Option<(Timestamp, Turn)> {
    let turn = match entry["status"].as_str()? {
        "idle" => Turn::Idle,
        "waiting" => Turn::AtDialog,
        "busy" => Turn::Working,
        _ => return None,
    };
    let time = Timestamp::from_millisecond(entry["statusUpdatedAt"].as_i64()?).ok()?;
    Some((time, turn))
}

fn before_tool(payload: &Payload, cwd: &Path) -> Result<Event> {
    let tool = payload.text("tool_name").unwrap_or_default();
    let input = payload.object("tool_input");
    Ok(match tool.as_str() {
        "Write" | "Edit" | "MultiEdit" | "NotebookEdit" => {
            edit(&tool, input.files(&["file_path", "notebook_path"]))?
        }
        "Read" | "Grep" | "Glob" => {
            let named = input.files(&[read_key(&tool)]).pop();
            Event::Read(named.unwrap_or_else(|| cwd.to_owned()))
        }
        "Bash" => Event::Shell(input.text("command").unwrap_or_default()),
        "EnterWorktree" if payload.has("agent_id") => Event::MoveProcess,
        _ => Event::Other,
    })
}

fn read_key(tool: &str) -> &'static str {
    if tool == "Read" { "file_path" } else { "path" }
}

fn read_instead(payload: &Payload, path: &Path) -> Option<Reply> {
    let key = read_key(&payload.text("tool_name")?);
    with_input(payload, key, path.to_str()?).map(Reply::json)
}

/// Makes the answer that runs the tool with one field of its input replaced.
fn with_input(payload: &Payload, key: &str, value: &str) -> Option<Value> {
    let mut input: serde_json::Map<_, _> = payload.get("tool_input")?;
    input.insert(key.into(), value.into());
    Some(json!({"hookSpecificOutput": {"hookEventName": "PreToolUse", "updatedInput": input}}))
}

/// Makes the permission rule for all edits below a folder. An absolute path has two slashes.
fn edit_rule(folder: &Path) -> String {
    let mut pattern = String::new();
    for character in folder.to_string_lossy().chars() {
        if matches!(character, '*' | '?' | '[' | ']' | '\\') {
            pattern.push('\\');
        }
        pattern.push(character);
    }
    format!("Edit(/{pattern}/**)")
}

/// Returns the hooks that every session needs. Only a failure of the guard stops a tool.
fn hooks() -> Value {
    let command = hook_command("claude");
    let mut hooks = nested_hooks(&EVENTS, &command);
    hooks["PreToolUse"] = json!([
        {
            "matcher": "Write|Edit|MultiEdit|NotebookEdit|Bash|EnterWorktree",
            "hooks": [{"type": "command", "command": command, "onFailure": "block"}],
        },
        {"matcher": "Read|Grep|Glob", "hooks": [{"type": "command", "command": command}]},
    ]);
    hooks
}

fn lead_settings(installation: &Installation, theirs: &Value) -> Value {
    let mut hooks = hooks();
    // Only one hook can make a worktree, and the user's came first.
    if theirs.pointer("/hooks/WorktreeCreate/0").is_none() {
        hooks["WorktreeCreate"] = hooks["SessionStart"].clone();
        hooks["WorktreeRemove"] = hooks["SessionStart"].clone();
    }
    let as_text = |path: &PathBuf| path.to_string_lossy().into_owned();
    let roots: Vec<String> = installation.roots.iter().map(as_text).collect();
    json!({
        "hooks": hooks,
        "env": {AGENT_TEAMS: "1", ENLIST_VARIABLE: as_text(&installation.common)},
        "permissions": {"additionalDirectories": roots},
    })
}

/// Puts our settings in front of the user's arguments.
///
/// A `--settings` of theirs would replace ours and turn the guards off, so it is merged in.
fn with_settings(
    cwd: &Path,
    arguments: &[OsString],
    ours: impl FnOnce(&Value) -> Value,
) -> Result<Invocation> {
    let mut settings = json!({});
    let mut others = Vec::new();
    let mut arguments = arguments.iter();
    while let Some(argument) = arguments.next() {
        let value = match argument.to_str() {
            Some("--settings") => arguments.next().and_then(|value| value.to_str()),
            other => other.and_then(|argument| argument.strip_prefix("--settings=")),
        };
        match value {
            Some(value) => merge_into(&mut settings, &read_settings(cwd, value)?)?,
            None => others.push(argument.clone()),
        }
    }
    let ours = ours(&settings);
    merge_into(&mut settings, &ours)?;
    let option = ["--settings".into(), settings.to_string().into()];
    Ok(Invocation::of(option, &others))
}

/// Reads the value of `--settings`, which is JSON or the name of a file.
fn read_settings(cwd: &Path, value: &str) -> Result<Value> {
    let text = if value.trim_start().starts_with('{') {
        value.to_owned()
    } else {
        disk::read_text(&cwd.join(value))?.ok_or(AgentProblem::NoSettingsFile { file: value })?
    };
    serde_json::from_str(&text)
        .map_err(|cause| AgentProblem::SettingsNotJson { cause: &cause }.into())
}
