//! opencode.
//!
//! It has plugins in place of hook commands. So `install` writes the plugin in `opencode.js`, which
//! passes opencode's events to `teamtree hook opencode` and acts on the answer.

use std::ffi::OsString;
use std::path::Path;

use serde_json::{Value, json};

use super::allowed::HEADLESS_VARIABLE;
use super::event::{Caller, Event, Reply, Verdict, signed};
use super::host::{
    ARGUMENTS, Fencing, Hooks, HostSpec, HostWorktree, InputLine, Installation, Invocation, PROMPT,
    Permissions, RunMode, SESSION, Settings,
};
use super::output::{Count, OutputEvent, calls, sum, text};
use super::payload::{Payload, edit, files_in_patch};
use crate::error::Result;
use crate::system::program;

const PLUGIN: &str = include_str!("opencode.js");
const PERMISSION_VARIABLE: &str = "OPENCODE_PERMISSION";

pub(super) static SPEC: HostSpec = HostSpec {
    name: "opencode",
    program: "opencode",
    file_name: "opencode",
    // Worktrees carry a file with `.local.` in its name, even if git does not ignore it.
    settings_file: ".opencode/plugins/teamtree.local.js",
    project_files: &[".opencode", "opencode.json", "opencode.jsonc"],
    interactive: &["--prompt", PROMPT, ARGUMENTS],
    headless: &["run", "--format=json", PROMPT, ARGUMENTS],
    headless_words: &["run"],
    resume: &[
        "run",
        "--format=json",
        "--session",
        SESSION,
        PROMPT,
        ARGUMENTS,
    ],
    // After an install or an upgrade, each process would try to create the same database tables.
    must_start_alone: true,
    permissions: Permissions::AllowList,
    runs_teams: false,
    input_line: InputLine {
        sign: "┃",
        placeholder: Some("Ask anything"),
    },
    hooks: Hooks {
        come_as_arguments: false,
        are_run_by_others: false,
        wait_for_a_prompt: false,
        are_heard_at_prompts: true,
        activation: None,
        settings,
        caller,
        event,
        reply,
        has_sent: None,
    },
    launch_args,
    fencing: |_| Fencing::WholeProcess,
    is_read_only: None,
    remarks,
    turn_log: None,
};

fn settings(_installation: &Installation, _theirs: &Value) -> Settings {
    Settings::WholeFile(PLUGIN.replace("FOLDER", program::FOLDER))
}

fn caller(payload: &Payload) -> Caller {
    Caller {
        session: payload.text("session_id").unwrap_or_default(),
        agent: payload.text("agent_id"),
        is_subagent: payload.has("agent_id"),
        cwd: payload.path("cwd"),
        project: payload.path("cwd"),
        ..Caller::default()
    }
}

fn event(payload: &Payload, _cwd: &Path) -> Result<Event> {
    Ok(match payload.event_name("tool.execute.before")?.as_str() {
        "tool.execute.before" => before_tool(payload)?,
        "tool.execute.after" => Event::ToolFinished(None),
        "permission.asked" | "question.asked" => Event::NeedsUser(None),
        "permission.replied" | "question.replied" => Event::UserAnswered,
        "plugin.loaded" => Event::SessionStarted,
        "chat.message" => Event::TurnStarted,
        "session.idle" if !payload.has("agent_id") => Event::TurnEnding(None),
        "session.failed" if !payload.has("agent_id") => {
            Event::TurnFailed(payload.text("error").unwrap_or_default())
        }
        "session.idle" | "session.interrupted" | "session.failed" => Event::TurnEnded,
        _ => Event::Other,
    })
}

fn reply(_payload: &Payload, verdict: Verdict) -> Reply {
    match verdict {
        Verdict::Deny(reason) => Reply::json(json!({"deny": signed(&reason)})),
        Verdict::Tell(text) => Reply::json(json!({"tell": text})),
        Verdict::SendBack(reason) => Reply::json(json!({"sendBack": signed(&reason)})),
        Verdict::Failed(error) => Reply::on_stderr(&error, 0),
        _ => Reply::default(),
    }
}

fn launch_args(place: &HostWorktree, arguments: &[OsString]) -> Result<Invocation> {
    let mut invocation = Invocation::of([], arguments);
    if std::env::var_os(PERMISSION_VARIABLE).is_none() {
        let folders: serde_json::Map<_, _> = place
            .other_folders
            .iter()
            .map(|folder| (format!("{}/*", folder.to_string_lossy()), json!("allow")))
            .collect();
        let rules = json!({"external_directory": folders});
        invocation
            .variables
            .push((PERMISSION_VARIABLE, rules.to_string().into()));
    }
    // The plugin adds these to the user's rules, which that variable would replace.
    if place.attendance == RunMode::Headless {
        invocation
            .variables
            .push((HEADLESS_VARIABLE, json!(place.allowed).to_string().into()));
    }
    Ok(invocation)
}

fn remarks(event: &Value) -> Vec<OutputEvent> {
    let part = &event["part"];
    match event["type"].as_str().unwrap_or_default() {
        "step_start" => vec![OutputEvent::Session(text(&event["sessionID"]))],
        "text" => vec![OutputEvent::Said(text(&part["text"]))],
        "tool_use" => {
            let error = text(&part["state"]["error"]);
            let is_denied = error.starts_with("The user rejected")
                || error.starts_with("The user has specified a rule");
            let call = calls(&part["callID"], &part["tool"], &part["state"]["input"]);
            let mut remarks = vec![call];
            if is_denied {
                remarks.push(OutputEvent::Denied(text(&part["callID"])));
            }
            remarks
        }
        "step_finish" => vec![
            OutputEvent::Tokens(Count::More(sum(&part["tokens"], &["total"]))),
            OutputEvent::Dollars(Count::More(part["cost"].as_f64().unwrap_or_default())),
        ],
        "error" => vec![
            OutputEvent::Session(text(&event["sessionID"])),
            OutputEvent::Failed(text(&event["error"]["data"]["message"])),
        ],
        _ => Vec::new(),
    }
}

fn before_tool(payload: &Payload) -> Result<Event> {
    let tool = payload.text("tool_name").unwrap_or_default();
    let input = payload.object("tool_input");
    match tool.as_str() {
        "write" | "edit" | "multiedit" => edit(&tool, input.path("filePath").into_iter().collect()),
        "apply_patch" | "patch" => edit(&tool, files_in_patch(input.text("patchText"))),
        "bash" => Ok(Event::Shell(input.text("command").unwrap_or_default())),
        _ => Ok(Event::Other),
    }
}
