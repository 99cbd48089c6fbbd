//! Cursor, as its documentation describes it. This has not been run against the program.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::event::{Caller, Event, Reply, Verdict, signed};
use super::host::{
    ARGUMENTS, Fencing, Hooks, HostSpec, InputLine, Installation, Invocation, PROMPT, Permissions,
    Settings, hook_command,
};
use super::payload::{Payload, edit};
use crate::error::Result;

pub(super) static SPEC: HostSpec = HostSpec {
    name: "cursor",
    program: "agent",
    // Many other programs are called `agent`.
    file_name: "cursor-agent",
    settings_file: ".cursor/hooks.json",
    project_files: &[".cursor"],
    interactive: &[PROMPT, ARGUMENTS],
    // Without `--trust` it would wait for an answer about a folder that it has not seen.
    headless: &["--trust", "-p", PROMPT, ARGUMENTS],
    headless_words: &["-p", "--print"],
    resume: &["--trust", "-p", PROMPT, "--resume={session}", ARGUMENTS],
    must_start_alone: false,
    permissions: Permissions::UsersRules,
    runs_teams: false,
    input_line: InputLine {
        sign: "→",
        placeholder: None,
    },
    hooks: Hooks {
        come_as_arguments: false,
        are_run_by_others: false,
        wait_for_a_prompt: false,
        are_heard_at_prompts: false,
        activation: None,
        settings,
        caller,
        event,
        reply,
        has_sent: Some(|payload| payload.has("cursor_version")),
    },
    launch_args: |_, arguments| Ok(Invocation::of([], arguments)),
    fencing: |_| Fencing::OwnSandbox,
    is_read_only: None,
    remarks: |_| Vec::new(),
    turn_log: None,
};

fn settings(_installation: &Installation, _theirs: &Value) -> Settings {
    let command = hook_command(SPEC.name);
    let guard = json!({"command": command, "matcher": "Write|Delete", "failClosed": true});
    let mut hooks = json!({"preToolUse": [guard]});
    for event in ["sessionStart", "stop"] {
        hooks[event] = json!([{"command": command}]);
    }
    Settings::Json(json!({"version": 1, "hooks": hooks}))
}

fn caller(payload: &Payload) -> Caller {
    let roots: Vec<PathBuf> = payload.get("workspace_roots").unwrap_or_default();
    let project = roots.into_iter().find(|root| root.is_absolute());
    Caller {
        session: payload.text("conversation_id").unwrap_or_default(),
        cwd: payload.path("cwd").or(project.clone()),
        project,
        ..Caller::default()
    }
}

fn event(payload: &Payload, _cwd: &Path) -> Result<Event> {
    let tool = payload.text("tool_name").unwrap_or_default();
    let status = payload.text("status").unwrap_or_default();
    Ok(match payload.event_name("preToolUse")?.as_str() {
        _ if matches!(tool.as_str(), "Write" | "Edit" | "Delete") && is_before_tool(payload) => {
            edit(
                &tool,
                payload.object("tool_input").files(&["file_path", "path"]),
            )?
        }
        "sessionStart" => Event::SessionStarted,
        "stop" if status == "completed" => Event::TurnEnding(None),
        "stop" if status == "error" => Event::TurnFailed(String::new()),
        "stop" => Event::TurnEnded,
        _ => Event::Other,
    })
}

fn reply(payload: &Payload, verdict: Verdict) -> Reply {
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

/// The event's name has a capital if the call comes through Claude Code's hooks.
fn is_before_tool(payload: &Payload) -> bool {
    let event = payload.text("hook_event_name");
    event.is_none_or(|event| event.eq_ignore_ascii_case("preToolUse"))
}
