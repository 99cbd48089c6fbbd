//! Codex CLI.
//!
//! Its sandbox lets an agent write only in the worktree, and a commit writes in git's directory.
//! So the folders that a commit needs are added to the sandbox, which stays on. Git's `config` and
//! `hooks` are not among them.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde_json::{Value, json};

use super::event::{Caller, Event, Reply, Turn, Verdict};
use super::host::{
    ARGUMENTS, Fencing, Hooks, HostSpec, HostWorktree, InputLine, Installation, Invocation, PROMPT,
    Permissions, SESSION, Settings, TurnLog, hook_command, option, user_folder,
};
use super::output::{Count, OutputEvent, calls, sum, text, time_of};
use super::payload::{Payload, edit, files_in_patch};
use super::settings::nested_hooks;
use crate::error::Result;
use crate::system::disk;
use crate::{shell, tools};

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

const FLAGS_THAT_ALLOW_WRITES: [&str; 5] = [
    "--approve-for-me",
    "--full-auto",
    "--trust",
    "--yolo",
    "--dangerously-bypass-approvals-and-sandbox",
];

pub(super) static SPEC: HostSpec = HostSpec {
    name: "codex",
    program: "codex",
    file_name: "codex",
    settings_file: ".codex/hooks.json",
    project_files: &[".codex"],
    interactive: &[PROMPT, ARGUMENTS],
    headless: &["exec", "--json", PROMPT, ARGUMENTS],
    headless_words: &["exec", "--json"],
    // `resume` itself takes only some of the options of `exec`.
    resume: &["exec", ARGUMENTS, "--json", "resume", SESSION, PROMPT],
    must_start_alone: false,
    permissions: Permissions::Sandbox,
    runs_teams: false,
    input_line: InputLine {
        sign: "›",
        placeholder: None,
    },
    hooks: Hooks {
        come_as_arguments: false,
        are_run_by_others: false,
        wait_for_a_prompt: true,
        are_heard_at_prompts: true,
        activation: Some("Codex runs a hook only once you have reviewed it. To review teamtree's"),
        settings,
        caller,
        event,
        reply,
        has_sent: None,
    },
    launch_args,
    fencing: |_| Fencing::OwnSandbox,
    is_read_only: Some(is_read_only),
    remarks,
    turn_log: Some(TurnLog {
        file: turn_log,
        entry: turn_in_log,
    }),
};

fn settings(_installation: &Installation, _theirs: &Value) -> Settings {
    let command = hook_command(SPEC.name);
    let mut hooks = nested_hooks(&EVENTS, &command);
    let guard = json!({"type": "command", "command": command, "onFailure": "block"});
    hooks["PreToolUse"] = json!([{"matcher": "apply_patch|Bash", "hooks": [guard]}]);
    Settings::Json(json!({"hooks": hooks}))
}

fn caller(payload: &Payload) -> Caller {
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

fn event(payload: &Payload, _cwd: &Path) -> Result<Event> {
    let tool = payload.text("tool_name").unwrap_or_default();
    let command = payload.object("tool_input").text("command");
    Ok(match payload.event_name("PreToolUse")?.as_str() {
        "PreToolUse" if tool == "apply_patch" => edit(&tool, files_in_patch(command))?,
        "PreToolUse" if tool == "Bash" => Event::Shell(command.unwrap_or_default()),
        "PostToolUse" => Event::ToolFinished(command),
        "PermissionRequest" => Event::NeedsUser(command),
        "SessionStart" => Event::SessionStarted,
        "UserPromptSubmit" => Event::TurnStarted,
        "Stop" => Event::TurnEnding(None),
        "SubagentStop" | "Interrupt" => Event::TurnEnded,
        "SessionEnd" => Event::SessionEnded,
        _ => Event::Other,
    })
}

fn reply(payload: &Payload, verdict: Verdict) -> Reply {
    let event = payload.text("hook_event_name").unwrap_or_default();
    match verdict {
        Verdict::Deny(reason) => Reply::denial(&reason),
        Verdict::Tell(text) => Reply::context(&event, &text),
        Verdict::SendBack(reason) => Reply::block(&reason),
        Verdict::Failed(error) => Reply::on_stderr(&error, 0),
        _ => Reply::default(),
    }
}

fn remarks(event: &Value) -> Vec<OutputEvent> {
    let item = &event["item"];
    let remark = match (event["type"].as_str(), item["type"].as_str()) {
        (Some("thread.started"), _) => OutputEvent::Session(text(&event["thread_id"])),
        (Some("turn.completed"), _) => OutputEvent::Tokens(Count::Total(sum(
            &event["usage"],
            &["input_tokens", "output_tokens"],
        ))),
        (Some("turn.failed"), _) => OutputEvent::Failed(text(&event["error"]["message"])),
        (Some("item.started"), Some("command_execution")) => {
            // It reports a command as `bash -lc LINE`.
            let line = shell::commands(&text(&item["command"])).concat().pop();
            calls(&item["id"], &item["type"], &json!({"command": line}))
        }
        (Some("item.completed"), Some("agent_message")) => OutputEvent::Said(text(&item["text"])),
        (Some("item.completed"), Some("file_change")) => {
            calls(&item["id"], &"edit".into(), &item["changes"][0])
        }
        // A command that has no exit status was never started.
        (Some("item.completed"), Some("command_execution")) if item["exit_code"].is_null() => {
            OutputEvent::Denied(text(&item["id"]))
        }
        _ => return Vec::new(),
    };
    vec![remark]
}

fn launch_args(place: &HostWorktree, arguments: &[OsString]) -> Result<Invocation> {
    let mut ours = Vec::new();
    // The daemon would give every teammate the folder and the variables of the first.
    if !arguments.iter().any(|argument| argument == "--no-daemon") {
        ours.push("--no-daemon".into());
    }
    if !is_read_only([place.main_checkout, place.worktree], arguments) {
        for folder in place.git_folders.iter().chain(&place.other_folders) {
            ours.push(option("--add-dir", folder));
        }
    }
    let mut invocation = Invocation::of(ours, arguments);
    // The tools' usual caches lie in the home folder, which the sandbox keeps them from writing.
    for variable in tools::all().flat_map(|tool| tool.cache_variables.iter()) {
        let folder = place.caches.join(variable.to_lowercase());
        invocation.variables.push((variable, folder.into()));
    }
    if place.is_plain {
        adapt_to_plain_folder(place, &mut invocation.arguments);
    }
    Ok(invocation)
}

/// Codex finds no repository around a plain folder, so it neither starts there nor passes on the
/// trust that the user has given to the lead's folder and its hooks.
fn adapt_to_plain_folder(place: &HostWorktree, arguments: &mut Vec<OsString>) {
    if let Some(exec_index) = arguments.iter().position(|argument| argument == "exec") {
        arguments.insert(exec_index + 1, "--skip-git-repo-check".into());
    }
    let config = read_config("config.toml").unwrap_or_default();
    if !place.deserves_leads_trust || !is_trusted(&config, place.lead) {
        return;
    }
    let worktree = place.worktree.to_string_lossy();
    let hooks_of = |folder: &Path| format!("{}/{}:", folder.to_string_lossy(), SPEC.settings_file);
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
        ("projects", json!({worktree: {"trust_level": "trusted"}})),
        ("hooks.state", reviews.collect::<Value>()),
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

/// Follows Codex's own order: its arguments, a profile, the user's config, and then their trust.
///
/// A way to set permissions that is not known here counts as allowing writes. Codex then refuses
/// `--add-dir` if it does not, and so the run fails at once.
fn is_read_only(folders: [&Path; 2], arguments: &[OsString]) -> bool {
    let words: Vec<&str> = arguments.iter().filter_map(|word| word.to_str()).collect();
    let allows_writes = |word: &&str| FLAGS_THAT_ALLOW_WRITES.contains(word);
    if words.iter().any(allows_writes) {
        return false;
    }
    if let Some(mode) = values_of(&words, "-s", "--sandbox").pop() {
        return mode == "read-only";
    }
    let overrides = values_of(&words, "-c", "--config");
    let overrides = overrides
        .iter()
        .filter_map(|setting| setting.split_once('='));
    let overrides: Value = overrides
        .map(|(key, value)| (key.trim(), value.trim().trim_matches(['"', '\''])))
        .collect();
    let profile = values_of(&words, "-p", "--profile").pop();
    let profile = profile.and_then(|name| read_config(&format!("{name}.config.toml")));
    let user_config = read_config("config.toml").unwrap_or_default();
    for layer in [&overrides, &profile.unwrap_or_default(), &user_config] {
        if let Some(mode) = layer["sandbox_mode"].as_str() {
            return mode == "read-only";
        }
        if !layer["default_permissions"].is_null() {
            return false;
        }
    }
    !folders
        .iter()
        .any(|folder| is_trusted(&user_config, folder))
}

/// Lists the values of an option, whether it is written `-s x`, `-sx`, `--sandbox x` or with `=`.
fn values_of<'a>(words: &[&'a str], short: &str, long: &str) -> Vec<&'a str> {
    let mut values = Vec::new();
    for (index, word) in words.iter().enumerate() {
        if *word == short || *word == long {
            values.extend(words.get(index + 1));
        } else if let Some(value) = word.strip_prefix(&format!("{long}=")) {
            values.push(value);
        } else if let Some(value) = word.strip_prefix(short) {
            values.push(value.trim_start_matches('='));
        }
    }
    values
}

fn read_config(name: &str) -> Option<Value> {
    let file = user_folder("CODEX_HOME", ".codex")?.join(name);
    toml::from_str(&disk::read_text(&file).ok()??).ok()
}

/// Codex calls no hook when a turn ends at an error of the API.
fn turn_log(payload: &Payload, _caller: &Caller) -> Option<PathBuf> {
    payload.path("transcript_path")
}

fn turn_in_log(entry: &Value) -> Option<(Timestamp, Turn)> {
    let event = &entry["payload"];
    let turn = match (event["type"].as_str()?, event["error"]["message"].as_str()) {
        ("task_complete", Some(cause)) => Turn::Failed(cause.to_owned()),
        ("task_complete" | "turn_aborted", _) => Turn::Idle,
        _ => return None,
    };
    Some((time_of(entry)?, turn))
}
