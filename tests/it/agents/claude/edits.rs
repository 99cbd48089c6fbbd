//! Which edits Claude Code's agents are denied, and where their reads go.

use serde_json::{Value, json};

use super::{Claude, output, team};
use crate::support::{PROJECT, Sandbox};

fn teammate_and_its_subagent(claude: &Claude) -> [String; 2] {
    let teammate = format!("teammate-{}", claude.mode);
    [format!("subagent-of-{teammate}"), teammate]
}

#[test]
fn a_teammate_and_its_subagents_write_their_own_files() {
    let own_paths = [
        "alice/a/new/deep",
        "alice/log",
        "alice/.env",
        "alice/b/scratch/x",
        "alice/scratch/data/y",
        "alice.out/report",
        "../elsewhere",
    ];
    for claude in Claude::in_both_modes() {
        claude.repo.sh("put scratch/data/x 1; teamtree sync");

        for caller in teammate_and_its_subagent(&claude) {
            for path in own_paths {
                let reason = claude.write(&caller, &format!("repo.teamtree/{path}"));
                assert_eq!(reason, "", "{caller} on {path}");
            }
        }
    }
}

#[test]
fn a_teammate_and_its_subagents_are_denied_other_files_by_any_path() {
    let use_own_copy = "edit /repo.teamtree/alice/a/f instead";
    let denials = [
        ("repo.teamtree/alice/b/f", "teamtree give alice b/f"),
        ("repo.teamtree/alice/a/none/../../b/f", "bob owns it"),
        ("repo.teamtree/alice/a/to-b/new", "bob owns it"),
        ("repo.teamtree/alice/a/dangling", "bob owns it"),
        ("repo.teamtree/alice/free", "teamtree claim alice free"),
        ("repo.teamtree/alice/a/to-lead/f", use_own_copy),
        ("repo/a/f", use_own_copy),
        ("repo/.env", "lead checkout"),
        ("repo.teamtree/bob/a/f", "bob's worktree"),
    ];
    for claude in Claude::in_both_modes() {
        claude.repo.sh("cd $T/alice/a
            ln -s ../b to-b; ln -s $S/repo/a to-lead; ln -s ../b/new dangling");

        for caller in teammate_and_its_subagent(&claude) {
            for (path, told) in denials {
                let reason = claude.write(&caller, path);
                assert!(reason.contains(told), "{caller} on {path}: {reason}");
            }
        }
        assert!(!claude.repo.sh("teamtree log").contains("KEY"));
    }
}

#[test]
fn the_lead_is_denied_only_what_a_teammate_owns() {
    let claude = Claude::in_process(team());

    for caller in ["main", "subagent"] {
        assert!(claude.write(caller, "repo/a/f").contains("alice owns a/f"));
        for free in ["repo/free", "repo/log", "repo/a/.env"] {
            assert_eq!(claude.write(caller, free), "");
        }
    }
    let in_worktree = claude.write("main", "repo.teamtree/alice/a/f");
    let edit = claude.denial("PreToolUse.Edit.main", json!({"file_path": "a/f"}));
    let notebook = json!({"notebook_path": "b/n.ipynb"});
    let notebook = claude.denial("PreToolUse.NotebookEdit.main", notebook);
    let stash = claude.denial("PreToolUse.Bash.main", json!({"command": "git stash"}));

    assert!(in_worktree.contains("alice's worktree"));
    assert!(edit.contains("alice owns"));
    assert!(notebook.contains("bob owns"));
    assert_eq!(stash, "");
}

#[test]
fn where_the_caller_is_unknown_the_path_decides() {
    let claude = Claude::in_process(team());

    let own = claude.write("subagent", "repo.teamtree/alice/a/f");
    let other = claude.write("subagent", "repo.teamtree/alice/b/f");

    assert_eq!(own, "");
    assert!(other.contains("bob owns it"));
}

#[test]
fn a_teammates_reads_of_the_lead_checkout_go_to_its_worktree() {
    for claude in Claude::in_both_modes() {
        claude
            .repo
            .sh("put $T/alice/a/new 1; rm $T/alice/b/f; put plan.md notes");
        let new_input = |tool: &str, input: Value| {
            let ran = claude.as_teammate(json!({"tool_name": tool, "tool_input": input}));
            output(ran)["updatedInput"].clone()
        };
        let worktree = claude.repo.worktree("alice");

        for path in ["a/f", "a/new", "b/f"] {
            let input = json!({"file_path": claude.repo.lead().join(path), "limit": 5});
            let expected = json!({"file_path": worktree.join(path), "limit": 5});
            assert_eq!(new_input("Read", input), expected);
        }
        for unchanged in [
            "plan.md",
            ".env",
            ".git/config",
            "../repo.teamtree/bob/b/f",
            "/etc",
        ] {
            let input = json!({"file_path": unchanged});
            assert_eq!(new_input("Read", input), Value::Null, "{unchanged}");
        }
        assert_eq!(
            new_input("Grep", json!({"pattern": "x"}))["path"],
            json!(worktree)
        );
    }
}

#[test]
fn where_there_is_no_team_the_hook_says_nothing() {
    let cleaned_up = Sandbox::with_w().after("teamtree cleanup");
    for repo in [Sandbox::empty(), Sandbox::new(), cleaned_up] {
        let claude = Claude::split_pane(repo);

        for file in std::fs::read_dir(format!("{PROJECT}/tests/payloads/claude")).unwrap() {
            let file = file.unwrap().file_name().into_string().unwrap();
            if !file.starts_with("context") && !file.starts_with("WorktreeCreate") {
                let ran = claude.replay(file.trim_end_matches(".json")).exits(0);
                assert_eq!(ran.stdout + &ran.stderr, "", "{file}");
            }
        }
        assert_eq!(claude.repo.sh("echo junk | teamtree hook claude 2>&1"), "");
    }
}

#[test]
fn a_call_that_cannot_be_read_is_denied_with_the_cause() {
    let claude = Claude::in_process(team());
    let inputs = [
        ("echo '{'", "not the JSON"),
        (":", "not the JSON"),
        ("echo '{}'", "names no event"),
        (
            r#"echo '{"tool_name": "Write", "tool_input": {"file_path": 7}}'"#,
            "names no file",
        ),
        ("(head -c 70000000 /dev/zero || true)", "limit of 64 MiB"),
    ];

    for (input, cause) in inputs {
        let ran = claude.repo.run(&format!("{input} | teamtree hook claude"));
        ran.exits(0).says("\"deny\"").says(cause);
    }
}

#[test]
fn content_that_is_not_valid_unicode_does_not_change_the_verdict() {
    let repo = team();
    let write = |path: &str| {
        let input = format!(r#"{{"content": "\ud83d", "file_path": "{path}"}}"#);
        let payload = format!(r#"{{"tool_name": "Write", "tool_input": {input}}}"#);
        repo.sh(&format!("echo '{payload}' | teamtree hook claude"))
    };

    assert_eq!(write("free"), "");
    assert!(write("a/f").contains("alice owns"));
}

#[test]
fn with_a_damaged_state_only_the_leads_shell_stays_open() {
    let claude = Claude::in_process(team().after("echo junk > .git/teamtree/state.json"));

    let teammates_shell = claude.denial("PreToolUse.Bash.teammate-inprocess", json!({}));

    assert!(claude.write("main", "repo/free").contains("doctor --fix"));
    assert!(teammates_shell.contains("damaged"));
    assert_eq!(claude.replay("PreToolUse.Bash.main").stdout, "");
}

#[test]
fn the_edit_guard_starts_no_process() {
    let claude = Claude::in_process(team());
    claude
        .repo
        .sh("put $S/bin/git '#!/bin/sh\ntouch $S/started'; chmod +x $S/bin/git");
    let is_denied = |path: &str| {
        let reason = claude.write("teammate-inprocess", &format!("repo.teamtree/{path}"));
        !reason.is_empty()
    };

    let denials = ["alice/a/f", "alice/b/f", "alice/.env", "../repo/a/f"].map(is_denied);

    assert_eq!(denials, [false, true, false, true]);
    assert!(!claude.repo.top.join("started").exists());
}
