//! The hooks of the hosts that run one agent in each worktree. The payloads of Codex, Gemini and
//! Copilot were recorded from the real programs, with the teammate `a`.

use serde_json::{Value, json};

use crate::support::{PROJECT, Sandbox};

/// A host, with the recorded calls that start a session, start a turn and end a turn.
const SESSIONS: [(&str, [&str; 3]); 3] = [
    ("codex", ["SessionStart", "UserPromptSubmit", "Stop"]),
    ("gemini", ["SessionStart", "BeforeAgent", "AfterAgent"]),
    (
        "copilot",
        ["sessionStart", "preToolUse.create", "agentStop"],
    ),
];

fn team() -> Sandbox {
    Sandbox::new().after("land b/f.txt one; land b/theirs.txt one; teamtree up a=a/ b=b/")
}

fn recorded(repo: &Sandbox, host: &str, name: &str) -> Value {
    let text = std::fs::read_to_string(format!("{PROJECT}/tests/payloads/{host}/{name}.json"));
    let text = text
        .unwrap()
        .replace("/rig/", &format!("{}/", repo.top.display()));
    serde_json::from_str(&text).unwrap()
}

/// Sends a payload to a hook command, and returns the answer. Silence is null.
fn ask(repo: &Sandbox, hook: &str, payload: &Value) -> Value {
    std::fs::write(repo.top.join("payload"), format!("\u{feff}{payload}\r\n")).unwrap();
    let ran = repo.run(&format!("{hook} < $S/payload")).exits(0);
    if ran.stdout.is_empty() {
        Value::Null
    } else {
        ran.json()
    }
}

fn replay(repo: &Sandbox, host: &str, name: &str) -> Value {
    ask(
        repo,
        &format!("teamtree hook {host}"),
        &recorded(repo, host, name),
    )
}

#[track_caller]
fn assert_says(answer: &Value, words: &str) {
    assert!(
        answer.to_string().contains(words),
        "no `{words}` in {answer}"
    );
}

#[test]
fn each_host_gets_its_brief_for_the_worktree_whatever_variables_it_has_inherited() {
    let repo = team();

    for (host, [session_starts, ..]) in SESSIONS {
        let hook = format!("teamtree run b -- teamtree hook {host}");
        let answer = ask(&repo, &hook, &recorded(&repo, host, session_starts));

        assert_says(&answer, r#""additionalContext":"You are the teammate a,"#);
    }
}

#[test]
fn cleanup_keeps_a_teammate_until_its_turn_has_ended() {
    for (host, [_, turn_starts, turn_ends]) in SESSIONS {
        let repo = team().after("work a a/f 1");

        assert_eq!(replay(&repo, host, turn_starts), Value::Null);
        repo.fails("teamtree cleanup a", 5)
            .says("a's agent is at work");

        assert_eq!(replay(&repo, host, turn_ends), Value::Null);
        assert_eq!(repo.sh("teamtree cleanup a >&2; cat a/f"), "1");
    }
}

#[test]
fn an_agent_that_stops_with_uncommitted_work_is_sent_back_three_times() {
    for (host, [.., turn_ends]) in SESSIONS {
        let repo = team().after("put $T/a/a/f draft");

        let answers = [(); 4].map(|()| replay(&repo, host, turn_ends));

        assert_eq!(answers[2]["decision"], "block");
        assert_says(&answers[2]["reason"], "uncommitted work in a/f");
        assert_eq!(answers[3], Value::Null);
    }
}

#[test]
fn an_edit_is_denied_if_the_state_is_damaged() {
    let repo = team().after("echo junk > .git/teamtree/state.json");
    let edits = [
        ("codex", "PreToolUse.apply_patch.add"),
        ("gemini", "BeforeTool.write_file"),
        ("copilot", "preToolUse.create"),
    ];

    for (host, edit) in edits {
        assert_says(&replay(&repo, host, edit), "\"deny\"");
    }
}

#[test]
fn a_teammate_is_told_once_of_new_commits_on_its_target_and_of_those_that_it_is_after() {
    let repo = Sandbox::new().after("teamtree up b=b/; teamtree up a=a/ --after b");
    let news = || replay(&repo, "codex", "UserPromptSubmit");
    assert_eq!(news(), Value::Null);

    repo.sh("land notes 1; work b b/first 1");
    let first = news();
    assert_says(&first, "main has new commits, which change notes.");
    assert_says(&first, "b has new commits, which change b/first.");
    assert_says(&first, "teamtree sync a");
    assert_eq!(news(), Value::Null);

    repo.sh("work b b/second 1");
    assert_says(&news(), "b has new commits, which change b/second.");

    replay(&repo, "codex", "Stop");
    repo.sh("teamtree sync a; work a a/f 1; teamtree merge");
    assert_eq!(news(), Value::Null);
}

#[test]
fn codex_is_judged_on_every_path_of_a_patch() {
    let repo = team();
    let patch = |line: &str| {
        let mut payload = recorded(&repo, "codex", "PreToolUse.apply_patch.add");
        let patch = format!("*** Begin Patch\n*** Update File: a/f\n{line}\n*** End Patch");
        payload["tool_input"]["command"] = patch.into();
        ask(&repo, "teamtree hook codex", &payload)
    };

    assert_eq!(patch("+*** Add File: b/quoted"), Value::Null);
    for header in ["Add File", "Update File", "Delete File", "Move to"] {
        let answer = patch(&format!("*** {header}: b/f"));
        assert_eq!(answer["hookSpecificOutput"]["permissionDecision"], "deny");
    }
    for name in ["from-shell-after-cd", "subagent"] {
        let answer = replay(&repo, "codex", &format!("PreToolUse.apply_patch.{name}"));
        assert_says(&answer, "b owns it");
    }
}

#[test]
fn codex_stays_who_it_is_after_a_cd_into_another_worktree() {
    let repo = team();
    let mut payload = recorded(&repo, "codex", "PreToolUse.apply_patch.from-shell-after-cd");
    payload["cwd"] = json!(repo.worktree("b").join("b"));

    let answer = ask(&repo, "teamtree hook codex", &payload);

    assert_says(&answer, "is in b's worktree");
}

#[test]
fn gemini_cannot_get_past_the_guard_with_a_short_path_or_an_at_sign() {
    let repo = Sandbox::new().after("land b/theirs.txt one; teamtree up a b=b/");
    let write = |path: &str| {
        let mut payload = recorded(&repo, "gemini", "BeforeTool.write_file");
        payload["tool_input"]["file_path"] = path.into();
        ask(&repo, "teamtree hook gemini", &payload)
    };

    let short = replay(&repo, "gemini", "BeforeTool.replace.short-path");

    assert_eq!(short["decision"], "deny");
    assert_says(&short, "Give the whole path");
    for path in ["@b/theirs.txt", "@/b/new", "b\0/new"] {
        assert_says(&write(path), "b owns it");
    }
    assert_eq!(write("@a/f"), Value::Null);
    assert_eq!(repo.status_of("a")["claims"], json!(["a/f"]));
}

#[test]
fn a_host_outside_any_worktree_has_its_identity_from_run() {
    let repo = team();
    let mut payload = recorded(&repo, "gemini", "BeforeTool.write_file");
    payload["cwd"] = json!(repo.lead());
    payload["tool_input"]["file_path"] = "free".into();

    let alone = ask(&repo, "teamtree hook gemini", &payload);
    let for_teammate = ask(&repo, "teamtree run a -- teamtree hook gemini", &payload);

    assert_eq!(alone, Value::Null);
    assert_says(&for_teammate, "lead checkout");
}

#[test]
fn copilot_gets_its_own_answers_from_both_its_own_hooks_and_claudes() {
    let repo = team();
    let calls = [
        ("copilot", "preToolUse.create", "preToolUse.edit"),
        (
            "claude",
            "claude-settings.PreToolUse.Write",
            "claude-settings.PreToolUse.Edit",
        ),
    ];

    for (hook, own, others) in calls {
        let hook = format!("teamtree hook {hook}");
        let own = ask(&repo, &hook, &recorded(&repo, "copilot", own));
        let others = ask(&repo, &hook, &recorded(&repo, "copilot", others));

        assert_eq!(own, Value::Null);
        assert_eq!(others["permissionDecision"], "deny");
        assert_says(&others["permissionDecisionReason"], "b owns it");
    }
}

#[test]
fn copilot_with_both_sets_of_hooks_gets_its_brief_once() {
    let repo = team();
    let start = recorded(&repo, "copilot", "claude-settings.SessionStart");
    assert_says(
        &ask(&repo, "teamtree hook claude", &start),
        "You are the teammate a",
    );

    repo.sh("teamtree install copilot; teamtree sync");

    assert_eq!(ask(&repo, "teamtree hook claude", &start), Value::Null);
}

#[test]
fn headless_copilot_is_allowed_the_teamtree_commands_that_it_needs_and_no_others() {
    let repo = team();
    let request = |variables: &str, command: &str| {
        let payload = json!({
            "hookName": "permissionRequest",
            "cwd": repo.worktree("a"),
            "toolName": "bash",
            "toolInput": {"command": command},
        });
        ask(
            &repo,
            &format!("{variables} teamtree hook copilot"),
            &payload,
        )
    };
    let headless =
        r#"TEAMTREE_HEADLESS='{"starts": ["teamtree claim", "teamtree check"], "exact": []}'"#;

    assert_eq!(
        request(headless, "teamtree claim a 'x y'"),
        json!({"behavior": "allow"})
    );
    assert_eq!(
        request(headless, "CI=1 timeout 9 teamtree check"),
        json!({"behavior": "allow"})
    );
    assert_eq!(request("", "teamtree claim a x"), Value::Null);
    for other in [
        "PATH=. teamtree check",
        "teamtree run a -- sh",
        "teamtree check a; sh",
        "teamtree check $(sh)",
        "sh",
    ] {
        assert_eq!(request(headless, other), Value::Null, "{other}");
    }
}

#[test]
fn opencodes_plugin_is_told_to_deny_others_files_and_the_stash() {
    let repo = team();
    let call = |tool: &str, input: Value| {
        let payload = json!({
            "hook_event_name": "tool.execute.before",
            "cwd": repo.worktree("a"),
            "tool_name": tool,
            "tool_input": input,
        });
        ask(&repo, "teamtree hook opencode", &payload)
    };

    let patch = json!({"patchText": "*** Delete File: b/f"});
    assert_eq!(call("write", json!({"filePath": "a/new"})), Value::Null);
    assert_says(
        &call("edit", json!({"filePath": "b/f"}))["deny"],
        "b owns it",
    );
    assert_says(&call("apply_patch", patch)["deny"], "b owns it");
    assert_says(
        &call("bash", json!({"command": "git stash"}))["deny"],
        "Commit instead",
    );
}

#[test]
fn cursor_gets_its_own_answers_from_claudes_hook_too() {
    let repo = team();
    for hook in ["cd /; teamtree hook cursor", "teamtree hook claude"] {
        let delete = |path: &str| {
            let payload = json!({
                "hook_event_name": "preToolUse",
                "cursor_version": "2",
                "cwd": "",
                "tool_name": "Delete",
                "tool_input": {"file_path": repo.worktree("a").join(path)},
            });
            ask(&repo, hook, &payload)
        };

        assert_eq!(delete("a/f"), json!({"permission": "allow"}));
        assert_eq!(delete("b/f")["permission"], "deny");
        assert_says(&delete("b/f")["agent_message"], "b owns it");
    }
}

#[test]
fn cursor_gets_its_brief_and_is_sent_back_unless_the_user_has_stopped_it() {
    let repo = team().after("put $T/a/a/f draft");
    let call = |event: &str, status: &str| {
        let roots = [repo.worktree("a")];
        let payload = json!({"hook_event_name": event, "workspace_roots": roots, "status": status});
        ask(&repo, "teamtree hook cursor", &payload)
    };

    assert_says(
        &call("sessionStart", "")["additional_context"],
        "You are the teammate a",
    );
    assert_says(
        &call("stop", "completed")["followup_message"],
        "uncommitted work",
    );
    assert_eq!(call("stop", "aborted"), json!({}));
}
