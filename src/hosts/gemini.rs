//! Gemini CLI.
//!
//! It runs hooks only in a folder that the user trusts, and trust in the lead checkout does not
//! cover a worktree beside it. So that trust, and no more, is passed on.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde_json::{Value, json};

use super::allowed::{Allowed, ON_FILES};
use super::event::{Caller, Event, Reply, Turn, Verdict, signed};
use super::host::{
    ARGUMENTS, Fencing, Hooks, HostSpec, HostWorktree, InputLine, Installation, Invocation, PROMPT,
    Permissions, RunMode, Settings, TurnLog, hook_command, option, user_folder,
};
use super::output::{Count, OutputEvent, calls, sum, text, time_of};
use super::payload::{Payload, edit};
use super::settings::{OR_BLOCK, look_up, nested_hooks};
use crate::error::Result;
use crate::problem::AgentProblem;
use crate::system::disk;

const TRUST_VARIABLE: &str = "GEMINI_CLI_TRUST_WORKSPACE";
const TRUST_FILE_VARIABLE: &str = "GEMINI_CLI_TRUSTED_FOLDERS_PATH";
const EVENTS: [&str; 6] = [
    "SessionStart",
    "BeforeAgent",
    "Notification",
    "AfterTool",
    "AfterAgent",
    "SessionEnd",
];

pub(super) static SPEC: HostSpec = HostSpec {
    name: "gemini",
    program: "gemini",
    file_name: "gemini",
    settings_file: ".gemini/settings.json",
    project_files: &[".gemini"],
    interactive: &["-i", PROMPT, ARGUMENTS],
    headless: &["-p", PROMPT, "--output-format=stream-json", ARGUMENTS],
    headless_words: &["-p", "--prompt"],
    resume: &[
        "-p",
        PROMPT,
        "--output-format=stream-json",
        "--resume={session}",
        ARGUMENTS,
    ],
    must_start_alone: false,
    permissions: Permissions::AllowList,
    runs_teams: false,
    input_line: InputLine {
        sign: ">",
        placeholder: Some("Type your message"),
    },
    hooks: Hooks {
        come_as_arguments: false,
        are_run_by_others: false,
        wait_for_a_prompt: false,
        are_heard_at_prompts: true,
        activation: Some("Gemini runs hooks only if you trust the lead checkout. To trust it"),
        settings,
        caller,
        event,
        reply,
        has_sent: None,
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
    let command = hook_command(SPEC.name);
    let mut hooks = nested_hooks(&EVENTS, &command);
    hooks["BeforeTool"] = json!([{
        "matcher": "write_file|replace|run_shell_command",
        "hooks": [{"type": "command", "command": command + OR_BLOCK}],
    }]);
    Settings::Json(json!({"hooks": hooks}))
}

fn caller(payload: &Payload) -> Caller {
    Caller {
        session: payload.text("session_id").unwrap_or_default(),
        cwd: payload.path("cwd"),
        project: payload.path("cwd"),
        ..Caller::default()
    }
}

fn event(payload: &Payload, cwd: &Path) -> Result<Event> {
    let tool = payload.text("tool_name").unwrap_or_default();
    let input = payload.object("tool_input");
    Ok(match payload.event_name("BeforeTool")?.as_str() {
        "BeforeTool" if tool == "write_file" || tool == "replace" => {
            edit(&tool, edited_files(&tool, &input, cwd)?)?
        }
        "BeforeTool" if tool == "run_shell_command" => {
            Event::Shell(input.text("command").unwrap_or_default())
        }
        "AfterTool" => Event::ToolFinished(None),
        "Notification" => Event::NeedsUser(None),
        "SessionStart" => Event::SessionStarted,
        "BeforeAgent" => Event::TurnStarted,
        "AfterAgent" => Event::TurnEnding(None),
        "SessionEnd" => Event::SessionEnded,
        _ => Event::Other,
    })
}

fn reply(payload: &Payload, verdict: Verdict) -> Reply {
    let event = payload.text("hook_event_name").unwrap_or_default();
    match verdict {
        Verdict::Deny(why) => Reply::json(json!({"decision": "deny", "reason": signed(&why)})),
        Verdict::Tell(text) => Reply::context(&event, &text),
        Verdict::SendBack(reason) => Reply::block(&reason),
        Verdict::Failed(error) => Reply::on_stderr(&error, 0),
        _ => Reply::default(),
    }
}

fn remarks(event: &Value) -> Vec<OutputEvent> {
    match event["type"].as_str().unwrap_or_default() {
        "init" => vec![OutputEvent::Session(text(&event["session_id"]))],
        "message" if event["role"] == "assistant" => {
            vec![OutputEvent::SaidMore(text(&event["content"]))]
        }
        "tool_use" => vec![calls(
            &event["tool_id"],
            &event["tool_name"],
            &event["parameters"],
        )],
        "tool_result" if event["error"]["type"] == "policy_violation" => {
            vec![OutputEvent::Denied(text(&event["tool_id"]))]
        }
        // Gemini reports an error when it has ended a run that repeats itself.
        "error" => vec![OutputEvent::Said(text(&event["message"]))],
        "result" => {
            let tokens = OutputEvent::Tokens(Count::More(sum(&event["stats"], &["total_tokens"])));
            let mut remarks = vec![tokens];
            if event["status"] == "error" {
                remarks.push(OutputEvent::Failed(text(&event["error"]["message"])));
            }
            remarks
        }
        _ => Vec::new(),
    }
}

fn launch_args(place: &HostWorktree, arguments: &[OsString]) -> Result<Invocation> {
    let mut ours: Vec<OsString> = place
        .other_folders
        .iter()
        .map(|folder| option("--include-directories", folder))
        .collect();
    if place.attendance == RunMode::Headless {
        // Without these rules, a headless run has no tool that edits and no shell.
        let file = place.notes.join("gemini-policy.toml");
        disk::replace(&file, policy(&place.allowed).as_bytes())?;
        ours.push(option("--policy", &file));
        // That option replaces the user's policies, so those are named again.
        for path in users_policies(place.worktree) {
            ours.push(option("--policy", &path));
        }
    }
    let mut invocation = Invocation::of(ours, arguments);
    if place.deserves_leads_trust
        && std::env::var_os(TRUST_VARIABLE).is_none()
        && trust_in(place.lead) == Some(true)
        && trust_in(place.worktree) != Some(false)
    {
        invocation.variables.push((TRUST_VARIABLE, "true".into()));
        if place.attendance == RunMode::Interactive {
            invocation
                .variables
                .push((TRUST_FILE_VARIABLE, extend_trust(place)?.into()));
        }
    }
    Ok(invocation)
}

fn fencing(worktree: &Path) -> Fencing {
    let is_on = |value: &str| !matches!(value, "" | "0" | "false" | "null");
    let by_variable = std::env::var("GEMINI_SANDBOX").is_ok_and(|value| is_on(&value));
    let by_setting = settings_folders(worktree)
        .map(|folder| look_up(&folder.join("settings.json")))
        .any(|settings| {
            is_on(&settings["tools"]["sandbox"].to_string())
                || settings["security"]["toolSandboxing"] == true
        });
    if by_variable || by_setting {
        return Fencing::OwnSandbox;
    }
    Fencing::WholeProcess
}

/// Writes the rules at the lowest priorities, so that any rule of the user's outranks them.
fn policy(allowed: &Allowed) -> String {
    let shell_rule = |decision: &str, priority: u8, key: &str, value: Value| {
        json!({
            "toolName": "run_shell_command",
            "decision": decision,
            "priority": priority,
            "allowRedirection": true,
            key: value,
        })
    };
    let mut rules = vec![
        json!({"toolName": ["write_file", "replace"], "decision": "allow", "priority": 0}),
        shell_rule("allow", 0, "commandPrefix", json!(allowed.starts)),
        shell_rule("allow", 0, "commandPrefix", json!(ON_FILES)),
    ];
    // Gemini does not look at a command's paths, so they must be plain and stay below its folder.
    // It drops a rule in whose pattern a group is repeated or optional.
    for path_outside in ["[/~]", r#".*[ '"=>][/~]"#, r".*\.\.", r".*\$"] {
        let pattern = format!("(?:{}) {path_outside}", ON_FILES.join("|"));
        rules.push(shell_rule("ask_user", 1, "commandRegex", json!(pattern)));
    }
    for command in &allowed.exact {
        // The pattern is tried on the command as a JSON string, up to its closing quote.
        let quoted = json!(command).to_string();
        let escape = |character: char| {
            if character.is_ascii_punctuation() {
                format!("\\x{:02x}", character as u8)
            } else {
                character.into()
            }
        };
        let pattern: String = quoted[1..].chars().map(escape).collect();
        rules.push(shell_rule("allow", 0, "commandRegex", json!(pattern)));
    }
    toml::to_string(&json!({"rule": rules})).unwrap_or_default()
}

/// Lists the policy paths in the user's settings, or else the default folder for policies.
fn users_policies(worktree: &Path) -> Vec<PathBuf> {
    let mut paths = Vec::new();
    for folder in settings_folders(worktree) {
        let listed = look_up(&folder.join("settings.json"))["policyPaths"].take();
        paths.extend(serde_json::from_value::<Vec<PathBuf>>(listed).unwrap_or_default());
    }
    if paths.is_empty()
        && let Some(folder) = user_settings_folder()
    {
        paths.push(folder.join("policies"));
    }
    paths
}

/// Lists the folders whose settings count in a worktree: the user's, and the worktree's.
fn settings_folders(worktree: &Path) -> impl Iterator<Item = PathBuf> {
    user_settings_folder()
        .into_iter()
        .chain([worktree.join(".gemini")])
}

/// Finds the file that Gemini will write, which is not always the one that the call names.
fn edited_files(tool: &str, input: &Payload, cwd: &Path) -> Result<Vec<PathBuf>> {
    let Some(named) = input.text("file_path") else {
        return Ok(Vec::new());
    };
    let named = named.replace('\0', "");
    // It drops a leading `@`, unless a file or a folder has the name with it.
    let first_segment = named.split('/').next().unwrap_or_default();
    let file = match named.strip_prefix('@') {
        Some(rest) if !cwd.join(first_segment).exists() => rest.trim_start_matches(['/', '\\']),
        _ => &named,
    };
    // `replace` would look for a file of this name in every folder, and edit what it finds.
    let changes_a_file = tool == "replace" && input.text("old_string").is_some();
    if changes_a_file && Path::new(file).is_relative() && !cwd.join(file).exists() {
        return Err(AgentProblem::ShortPath { file, cwd }.into());
    }
    Ok(vec![file.into()])
}

fn user_settings_folder() -> Option<PathBuf> {
    Some(user_folder("GEMINI_CLI_HOME", "")?.join(".gemini"))
}

fn trust_rules() -> Option<Value> {
    let file = match std::env::var_os(TRUST_FILE_VARIABLE) {
        Some(file) => file.into(),
        None => user_settings_folder()?.join("trustedFolders.json"),
    };
    Some(look_up(&file))
}

/// Writes a copy of the user's rules that also trusts the teammate's other folders. Gemini would
/// otherwise open a dialog about each.
fn extend_trust(place: &HostWorktree) -> Result<PathBuf> {
    let mut rules = trust_rules().unwrap_or_default();
    for folder in &place.other_folders {
        if trust_in(folder).is_none() {
            rules[&*folder.to_string_lossy()] = "TRUST_FOLDER".into();
        }
    }
    let file = place.notes.join("gemini-trust.json");
    disk::write_json(&file, &rules)?;
    Ok(file)
}

/// Gemini calls no hook after Esc, and its `AfterAgent` does not tell of an error.
fn turn_log(payload: &Payload, _caller: &Caller) -> Option<PathBuf> {
    payload.path("transcript_path")
}

fn turn_in_log(entry: &Value) -> Option<(Timestamp, Turn)> {
    let content = text(&entry["content"]);
    let turn = match entry["type"].as_str()? {
        "error" if content.starts_with("[API Error") => Turn::Failed(content),
        "info" if content == "Request cancelled." => Turn::Idle,
        "gemini" => Turn::Working,
        _ => return None,
    };
    Some((time_of(entry)?, turn))
}

/// Looks up whether the user trusts a folder. The longest rule that covers the folder decides.
fn trust_in(folder: &Path) -> Option<bool> {
    let covers = |(path, level): &(&String, &Value)| {
        let named = Path::new(path);
        let top = if *level == "TRUST_PARENT" {
            named.parent()
        } else {
            Some(named)
        };
        top.is_some_and(|top| top.is_absolute() && folder.starts_with(disk::resolve(top)))
    };
    let rules = trust_rules()?;
    let covering = rules.as_object()?.iter().filter(covers);
    let (_, level) = covering.max_by_key(|(path, _)| path.len())?;
    Some(level == "TRUST_FOLDER" || level == "TRUST_PARENT")
}
