//! Gemini CLI.
//!
//! It runs hooks only in a folder that the user trusts, and trust in the lead checkout does not
//! cover a worktree beside it. So that trust, and no more, is passed on.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::adapter::{
    Adapter, Attendance, Fencing, Installation, Invocation, NEEDED_COMMANDS, Settings, Workplace,
    hook_command, option, run_once_in, user_folder, words,
};
use super::event::{Caller, Event, Reply, Verdict, signed};
use super::payload::{Payload, edit};
use super::settings::{OR_BLOCK, look_up, nested_hooks};
use crate::error::Result;
use crate::hint::Hint;
use crate::problem::Agents;
use crate::system::disk;

const TRUST_VARIABLE: &str = "GEMINI_CLI_TRUST_WORKSPACE";
const EVENTS: [&str; 6] = [
    "SessionStart",
    "BeforeAgent",
    "Notification",
    "AfterTool",
    "AfterAgent",
    "SessionEnd",
];

/// The adapter for Gemini CLI.
pub struct Gemini;

impl Adapter for Gemini {
    fn name(&self) -> &'static str {
        "gemini"
    }

    fn settings_file(&self) -> &'static str {
        ".gemini/settings.json"
    }

    fn project_files(&self) -> &'static [&'static str] {
        &[".gemini"]
    }

    fn settings(&self, _installation: &Installation, _theirs: &Value) -> Settings {
        let command = hook_command(self.name());
        let mut hooks = nested_hooks(&EVENTS, &command);
        hooks["BeforeTool"] = json!([{
            "matcher": "write_file|replace|run_shell_command",
            "hooks": [{"type": "command", "command": command + OR_BLOCK}],
        }]);
        Settings::Json(json!({"hooks": hooks}))
    }

    fn caller(&self, payload: &Payload) -> Caller {
        Caller {
            session: payload.text("session_id").unwrap_or_default(),
            cwd: payload.path("cwd"),
            project: payload.path("cwd"),
            ..Caller::default()
        }
    }

    fn event(&self, payload: &Payload, cwd: &Path) -> Result<Event> {
        let tool = payload.text("tool_name").unwrap_or_default();
        let input = payload.object("tool_input");
        Ok(match payload.event_name("BeforeTool")?.as_str() {
            "BeforeTool" if tool == "write_file" || tool == "replace" => {
                edit(&tool, edited_files(&tool, &input, cwd)?)?
            }
            "BeforeTool" if tool == "run_shell_command" => {
                Event::Shell(input.text("command").unwrap_or_default())
            }
            "AfterTool" => Event::ToolFinished,
            "Notification" => Event::NeedsUser,
            "SessionStart" => Event::SessionStarted,
            "BeforeAgent" => Event::TurnStarted,
            "AfterAgent" => Event::TurnEnding(None),
            "SessionEnd" => Event::SessionEnded,
            _ => Event::Other,
        })
    }

    fn reply(&self, payload: &Payload, verdict: Verdict) -> Reply {
        let event = payload.text("hook_event_name").unwrap_or_default();
        match verdict {
            Verdict::Deny(why) => Reply::json(json!({"decision": "deny", "reason": signed(&why)})),
            Verdict::Tell(text) => Reply::context(&event, &text),
            Verdict::SendBack(reason) => Reply::block(&reason),
            Verdict::Failed(error) => Reply::on_stderr(&error, 0),
            _ => Reply::default(),
        }
    }

    fn start_command(&self, prompt: Option<&str>, attendance: Attendance) -> Vec<String> {
        match (prompt, attendance) {
            (None, _) => words(["gemini"]),
            (Some(prompt), Attendance::Interactive) => words(["gemini", "-i", prompt]),
            (Some(prompt), Attendance::Headless) => words(["gemini", "-p", prompt]),
        }
    }

    fn equip(&self, place: &Workplace, arguments: &[OsString]) -> Result<Invocation> {
        let mut ours = vec![option("--include-directories", &place.out)];
        if place.attendance == Attendance::Headless {
            // Without these, a headless run has no tool that edits and no shell.
            let commands = NEEDED_COMMANDS.map(|command| format!("run_shell_command({command})"));
            let tools = ["write_file", "replace"].map(String::from);
            for tool in tools.iter().chain(&commands) {
                ours.push(format!("--allowed-tools={tool}").into());
            }
        }
        let mut invocation = Invocation::of(ours, arguments);
        if place.deserves_leads_trust
            && std::env::var_os(TRUST_VARIABLE).is_none()
            && trust_in(place.lead) == Some(true)
            && trust_in(place.worktree) != Some(false)
        {
            invocation.variables.push((TRUST_VARIABLE, "true".into()));
        }
        Ok(invocation)
    }

    fn activation(&self, lead: &Path) -> Option<Hint> {
        let purpose = "Gemini runs hooks only if you trust the lead checkout. To trust it";
        Some(run_once_in(lead, "gemini", purpose))
    }

    fn fencing(&self, worktree: &Path) -> Fencing {
        let is_on = |value: &str| !matches!(value, "" | "0" | "false" | "null");
        let by_variable = std::env::var("GEMINI_SANDBOX").is_ok_and(|value| is_on(&value));
        let folders = user_settings()
            .into_iter()
            .chain([worktree.join(".gemini")]);
        let by_setting = folders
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
        return Err(Agents::ShortPath { file, cwd }.into());
    }
    Ok(vec![file.into()])
}

fn user_settings() -> Option<PathBuf> {
    Some(user_folder("GEMINI_CLI_HOME", "")?.join(".gemini"))
}

/// Looks up whether the user trusts a folder. The longest rule that covers the folder decides.
fn trust_in(folder: &Path) -> Option<bool> {
    let file = match std::env::var_os("GEMINI_CLI_TRUSTED_FOLDERS_PATH") {
        Some(file) => file.into(),
        None => user_settings()?.join("trustedFolders.json"),
    };
    let covers = |(path, level): &(&String, &Value)| {
        let named = Path::new(path);
        let top = if *level == "TRUST_PARENT" {
            named.parent()
        } else {
            Some(named)
        };
        top.is_some_and(|top| top.is_absolute() && folder.starts_with(disk::resolve(top)))
    };
    let rules = look_up(&file);
    let covering = rules.as_object()?.iter().filter(covers);
    let (_, level) = covering.max_by_key(|(path, _)| path.len())?;
    Some(level == "TRUST_FOLDER" || level == "TRUST_PARENT")
}
