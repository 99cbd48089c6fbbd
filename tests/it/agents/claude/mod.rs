//! Claude Code's hooks, tested by replaying payloads that were recorded from the real program.

mod edits;
mod shell;
mod team;

use std::path::Path;

use serde_json::{Value, json};

use crate::support::{PROJECT, Ran, Running, Sandbox};

const TEAM_FILE: &str = r#"
shared = 'log'
[env]
ODD = "it's {name} $(x)"
[carry]
link = 'scratch/data'
[teammates.alice]
owns = 'a/'
[teammates.bob]
owns = 'b/'
"#;

/// A repository with a stand-in for Claude Code. The recorded teammate is `alice`.
struct Claude {
    repo: Sandbox,
    /// The arguments of this process tell a split-pane teammate from the lead.
    process: Running,
    /// The last word in the names of the teammate's recorded payloads.
    mode: &'static str,
}

fn recorded(name: &str) -> Option<String> {
    std::fs::read_to_string(format!("{PROJECT}/tests/payloads/claude/{name}.json")).ok()
}

fn team() -> Sandbox {
    Sandbox::with_team(TEAM_FILE)
}

impl Claude {
    fn in_process(repo: Sandbox) -> Claude {
        Claude::start(repo, "inprocess", "")
    }

    fn split_pane(repo: Sandbox) -> Claude {
        let arguments = "--agent-id alice@session-1 --agent-name alice --lead-verify-key KEY";
        Claude::start(repo, "splitpane", arguments)
    }

    fn in_both_modes() -> [Claude; 2] {
        [Claude::in_process(team()), Claude::split_pane(team())]
    }

    fn start(repo: Sandbox, mode: &'static str, arguments: &str) -> Claude {
        let process = repo.start(&format!(
            "mkfifo $S/idle
            exec sh -c 'touch $S/host; read -r never < $S/idle' claude {arguments}"
        ));
        repo.await_file("host");
        Claude {
            repo,
            process,
            mode,
        }
    }

    /// Loads a recorded payload, with its paths moved into the sandbox.
    fn payload(&self, name: &str) -> Value {
        let top = self.repo.top.to_str().unwrap();
        let text = recorded(name)
            .unwrap()
            .replace("/rig/wt/", "/rig/repo.teamtree/")
            .replace("/.claude/worktrees/pre", "")
            .replace("/rig/", &format!("{top}/"));
        let payload: Value = serde_json::from_str(&text).unwrap();
        if let Some(context) = recorded(&format!("context.{name}")) {
            write_subagent_file(&payload, &serde_json::from_str(&context).unwrap());
        }
        payload
    }

    /// Calls the hook, and leaves the payload in `$S/payload`.
    fn send(&self, payload: &Value) -> Ran {
        std::fs::write(self.repo.top.join("payload"), payload.to_string()).unwrap();
        self.repo.run(&format!(
            "export CLAUDE_PID={} CLAUDE_PROJECT_DIR=$PWD CLAUDE_ENV_FILE=$S/env
            teamtree hook claude < $S/payload",
            self.process.0.id()
        ))
    }

    fn replay(&self, name: &str) -> Ran {
        self.send(&self.payload(name))
    }

    /// Replays a recorded tool call with some fields of its input replaced.
    fn use_tool(&self, name: &str, input: Value) -> Ran {
        let mut payload = self.payload(name);
        for (key, value) in input.as_object().unwrap() {
            payload["tool_input"][key] = value.clone();
        }
        self.send(&payload)
    }

    /// Sends the teammate's recorded shell call with some of its top fields replaced.
    fn as_teammate(&self, fields: Value) -> Ran {
        let mut payload = self.payload(&format!("PreToolUse.Bash.teammate-{}", self.mode));
        for (key, value) in fields.as_object().unwrap() {
            payload[key] = value.clone();
        }
        self.send(&payload)
    }

    /// Returns the reason for which a tool call is denied, or nothing.
    #[track_caller]
    fn denial(&self, name: &str, input: Value) -> String {
        let output = output(self.use_tool(name, input));
        if output.is_null() {
            return String::new();
        }
        assert_eq!(output["hookEventName"], "PreToolUse");
        assert_eq!(output["permissionDecision"], "deny");
        let reason = output["permissionDecisionReason"].as_str().unwrap();
        reason.replace(self.repo.top.to_str().unwrap(), "")
    }

    /// Returns the reason for which a write is denied, or nothing. The path starts at `$S`.
    #[track_caller]
    fn write(&self, caller: &str, path: &str) -> String {
        let input = json!({"file_path": self.repo.top.join(path)});
        self.denial(&format!("PreToolUse.Write.{caller}"), input)
    }
}

/// Writes the file in which Claude Code says who has started a subagent.
fn write_subagent_file(payload: &Value, context: &Value) {
    let transcript = Path::new(payload["transcript_path"].as_str().unwrap());
    let folder = transcript.with_extension("").join("subagents");
    let id = payload["agent_id"].as_str().unwrap_or("none");
    std::fs::create_dir_all(&folder).unwrap();
    let file = folder.join(format!("agent-{id}.meta.json"));
    std::fs::write(file, context["agent_meta_json"].to_string()).unwrap();
}

/// Returns the hook's `hookSpecificOutput`, or null if it was silent.
#[track_caller]
fn output(ran: Ran) -> Value {
    let ran = ran.exits(0);
    if ran.stdout.is_empty() {
        return Value::Null;
    }
    ran.json()["hookSpecificOutput"].clone()
}
