//! Claude Code's hooks, by replaying payloads that were recorded from the real program.

use serde_json::{Value, json};

use crate::support::{PROJECT, Ran, Running, Sandbox};

struct Host {
    repo: Sandbox,
    /// Stands in for the host's process, whose arguments tell a split-pane teammate.
    process: Running,
}

fn recorded(name: &str) -> String {
    std::fs::read_to_string(format!("{PROJECT}/tests/payloads/{name}.json")).unwrap()
}

fn team() -> Sandbox {
    Sandbox::with_team(
        "shared = 'log'\n[env]\nODD = \"it's {name} $(x)\"\n[carry]\nlink = 'scratch/data'\n[teammates.alice]\nowns = 'a/'\n[teammates.bob]\nowns = 'b/'",
    )
}

impl Host {
    fn new(repo: Sandbox, arguments: &str) -> Host {
        let process = repo.start(&format!(
            "mkfifo $S/idle; exec sh -c 'touch $S/host; read -r never < $S/idle' claude {arguments}"
        ));
        repo.await_file("host");
        Host { repo, process }
    }

    fn in_process() -> Host {
        Host::new(team(), "")
    }

    fn split_pane() -> Host {
        Host::new(
            team(),
            "--agent-id alice@session-1 --agent-name alice --lead-verify-key KEY",
        )
    }

    /// Replays a payload here, with some fields of its `tool_input` replaced.
    fn call(&self, name: &str, input: Value) -> Ran {
        let top = self.repo.top.to_str().unwrap();
        let text = recorded(name)
            .replace("/rig/wt/", "/rig/repo.teamtree/")
            .replace("/.claude/worktrees/pre", "")
            .replace("/rig/", &format!("{top}/"));
        let mut payload: Value = serde_json::from_str(&text).unwrap();
        input
            .as_object()
            .unwrap()
            .iter()
            .for_each(|(key, value)| payload["tool_input"][key] = value.clone());
        if let Ok(context) =
            std::fs::read_to_string(format!("{PROJECT}/tests/payloads/context.{name}.json"))
        {
            let folder = std::path::Path::new(payload["transcript_path"].as_str().unwrap())
                .with_extension("")
                .join("subagents");
            std::fs::create_dir_all(&folder).unwrap();
            let meta = &serde_json::from_str::<Value>(&context).unwrap()["agent_meta_json"];
            std::fs::write(
                folder.join(format!(
                    "agent-{}.meta.json",
                    payload["agent_id"].as_str().unwrap_or("none")
                )),
                meta.to_string(),
            )
            .unwrap();
        }
        std::fs::write(self.repo.top.join("payload"), payload.to_string()).unwrap();
        self.repo.run(&format!(
            "CLAUDE_PID={} CLAUDE_PROJECT_DIR=$PWD teamtree hook claude < $S/payload",
            self.process.0.id()
        ))
    }

    /// The reason for a denial, or nothing.
    #[track_caller]
    fn denial(&self, name: &str, input: Value) -> String {
        let ran = self.call(name, input).exits(0);
        if ran.stdout.is_empty() {
            return String::new();
        }
        let output = &ran.json()["hookSpecificOutput"];
        assert_eq!(
            (&output["hookEventName"], &output["permissionDecision"]),
            (&json!("PreToolUse"), &json!("deny"))
        );
        output["permissionDecisionReason"]
            .as_str()
            .unwrap()
            .replace(self.repo.top.to_str().unwrap(), "")
    }

    #[track_caller]
    fn write(&self, name: &str, path: &str) -> String {
        self.denial(
            &format!("PreToolUse.Write.{name}"),
            json!({"file_path": self.repo.top.join(path)}),
        )
    }

    fn output(&self, name: &str, input: Value) -> Value {
        self.call(name, input).exits(0).json()["hookSpecificOutput"].clone()
    }
}

#[test]
fn a_teammate_and_its_subagents_write_only_their_own_files() {
    for (host, mode) in [
        (Host::in_process(), "inprocess"),
        (Host::split_pane(), "splitpane"),
    ] {
        host.repo.sh("put scratch/data/x 1; teamtree sync; cd $T/alice/a; ln -s ../b to-b; ln -s $S/repo/a to-lead; ln -s ../b/new dangling");
        for caller in [
            format!("teammate-{mode}"),
            format!("subagent-of-teammate-{mode}"),
        ] {
            for own in [
                "alice/a/new/deep",
                "alice/log",
                "alice/.env",
                "alice/b/scratch/x",
                "alice/scratch/data/y",
                "alice.out/report",
                "../elsewhere",
            ] {
                assert_eq!(
                    host.write(&caller, &format!("repo.teamtree/{own}")),
                    "",
                    "{caller} on {own}"
                );
            }
            for (path, told) in [
                (
                    "repo.teamtree/alice/b/f",
                    "bob owns it\nhint: To hand it over, bob or the lead runs: teamtree give alice b/f",
                ),
                ("repo.teamtree/alice/a/none/../../b/f", "bob owns it"),
                ("repo.teamtree/alice/a/to-b/new", "bob owns it"),
                ("repo.teamtree/alice/a/dangling", "bob owns it"),
                ("repo.teamtree/alice/free", "teamtree claim alice free"),
                (
                    "repo.teamtree/alice/a/to-lead/f",
                    "edit /repo.teamtree/alice/a/f instead",
                ),
                ("repo/a/f", "edit /repo.teamtree/alice/a/f instead"),
                ("repo/.env", "lead checkout"),
                ("repo.teamtree/bob/a/f", "bob's worktree"),
            ] {
                let reason = host.write(&caller, path);
                assert!(reason.contains(told), "{caller} on {path}: {reason}");
            }
        }
        assert!(!host.repo.sh("teamtree log").contains("KEY"));
    }
}

#[test]
fn the_lead_is_denied_what_a_teammate_owns() {
    let host = Host::in_process();
    for caller in ["main", "subagent"] {
        assert!(host.write(caller, "repo/a/f").contains("alice owns a/f"));
        assert_eq!(
            [
                host.write(caller, "repo/free"),
                host.write(caller, "repo/log"),
                host.write(caller, "repo/a/.env")
            ],
            ["", "", ""]
        );
    }
    assert!(
        host.write("main", "repo.teamtree/alice/a/f")
            .contains("alice's worktree")
    );
    assert!(
        host.denial("PreToolUse.Edit.main", json!({"file_path": "a/f"}))
            .contains("alice owns")
    );
    assert!(
        host.denial(
            "PreToolUse.NotebookEdit.main",
            json!({"notebook_path": "b/n.ipynb"})
        )
        .contains("bob owns")
    );
    assert_eq!(
        host.denial("PreToolUse.Bash.main", json!({"command": "git stash"})),
        ""
    );
}

#[test]
fn where_the_caller_is_unknown_the_path_decides() {
    let host = Host::in_process();
    assert_eq!(host.write("subagent", "repo.teamtree/alice/a/f"), "");
    assert!(
        host.write("subagent", "repo.teamtree/alice/b/f")
            .contains("bob owns it")
    );
}

#[test]
fn shell_commands_run_in_the_worktree_with_its_variables() {
    for (host, mode) in [
        (Host::in_process(), "inprocess"),
        (Host::split_pane(), "splitpane"),
    ] {
        let command = "true & echo \"$PWD $TEAMTREE_NAME $ODD\" # note";
        let rewritten = || {
            let output = host.output(
                &format!("PreToolUse.Bash.teammate-{mode}"),
                json!({"command": command}),
            );
            assert_eq!(
                (
                    &output["updatedInput"]["description"],
                    output.get("permissionDecision")
                ),
                (&json!("rig"), None)
            );
            output["updatedInput"]["command"]
                .as_str()
                .unwrap()
                .to_owned()
        };
        let expected = format!(
            "{} alice it's alice $(x)",
            host.repo.worktree("alice").display()
        );
        assert_eq!(host.repo.sh(&rewritten()), expected);

        // With the session's script, only a `cd` is left for the user's permission rules to meet.
        host.repo.sh("sed 's/PreToolUse/SessionStart/' $S/payload | CLAUDE_ENV_FILE=$S/env teamtree hook claude");
        assert_eq!(
            rewritten(),
            format!("cd {}/.\n{command}", host.repo.worktree("alice").display())
        );
        assert_eq!(
            host.repo.sh(&format!(". $S/env; {}", rewritten())),
            expected
        );
        assert_eq!(
            host.repo
                .sh(". $S/env; cd $T/alice; echo ${TEAMTREE_NAME-lead}"),
            "lead"
        );
    }
}

#[test]
fn stash_and_moving_the_whole_team_are_denied() {
    let host = Host::in_process();
    assert!(
        host.denial(
            "PreToolUse.Bash.teammate-inprocess",
            json!({"command": "make && git stash -u"})
        )
        .contains("Commit instead")
    );
    assert!(
        host.denial("PreToolUse.EnterWorktree.teammate-inprocess", json!({}))
            .contains("whole team")
    );
}

#[test]
fn a_teammate_is_told_its_brief_and_the_lead_its_roster() {
    let (host, pane) = (Host::in_process(), Host::split_pane());
    assert_eq!(
        host.output("SubagentStart.teammate-inprocess", json!({}))["additionalContext"],
        host.repo.sh("teamtree brief alice")
    );
    assert_eq!(
        pane.output("SessionStart.teammate-splitpane", json!({}))["additionalContext"],
        pane.repo.sh("teamtree brief alice")
    );
    host.call("SessionStart.main", json!({}))
        .says("- bob: owns b/")
        .says("teamtree cleanup");
    assert_eq!(
        host.call("SubagentStart.subagent", json!({}))
            .exits(0)
            .stdout,
        ""
    );
}

#[test]
fn one_that_is_not_on_the_roster_gets_a_worktree_and_claims_by_writing() {
    let host = Host::new(Sandbox::with_w(), "");
    host.call("SubagentStart.teammate-inprocess", json!({}))
        .says("repo.teamtree/alice");
    assert_eq!(
        host.write("teammate-inprocess", "repo.teamtree/alice/b/f"),
        ""
    );
    assert_eq!(host.repo.status_of("alice")["claims"], json!(["b/f"]));
}

#[test]
fn a_newcomer_to_a_review_team_is_a_reviewer() {
    let repo = Sandbox::new()
        .team_file("setup = 'touch $S/set-up'")
        .after("git switch -qc pr; land a/f pr; git switch -q main");
    let host = Host::new(
        repo.after("teamtree up r --base pr --mode read-only --no-setup --no-carry"),
        "",
    );
    host.call("SubagentStart.teammate-inprocess", json!({}))
        .says("You are read-only");
    assert_eq!(
        host.repo
            .sh("test ! -e $S/set-up -a ! -e $T/alice/.env; cat $T/alice/a/f"),
        "pr"
    );
}

#[test]
fn a_message_does_not_bring_back_a_teammate_that_was_cleaned_up() {
    let host = Host::in_process();
    for event in ["SubagentStart", "SubagentStop"] {
        host.call(&format!("{event}.teammate-inprocess"), json!({}))
            .exits(0);
    }
    host.repo.sh("teamtree cleanup alice");
    host.call("SubagentStart.teammate-inprocess", json!({}))
        .exits(0);
    assert!(!host.repo.worktree("alice").exists());
    assert!(
        host.write("teammate-inprocess", "repo/a/f")
            .contains("lead checkout")
    );
}

#[test]
fn once_installed_the_first_teammate_brings_up_the_whole_team() {
    let host = Host::new(
        team().after("teamtree install claude; teamtree cleanup; test -d $T"),
        "",
    );
    host.call("SubagentStart.teammate-inprocess", json!({}))
        .exits(0);
    let variable = &host.repo.run("cat .claude/*").json()["env"]["TEAMTREE_ENLIST"];
    assert_eq!(
        host.repo.sh(&format!(
            "TEAMTREE_ENLIST={variable} teamtree hook claude < $S/payload >&2; ls $T | xargs"
        )),
        "alice alice.out bob bob.out"
    );
}

#[test]
fn an_idle_teammate_with_unfinished_work_is_sent_back_three_times() {
    for (host, mode) in [
        (Host::in_process(), "inprocess"),
        (Host::split_pane(), "splitpane"),
    ] {
        let (idle, completed) = (
            format!("TeammateIdle.teammate-{mode}"),
            format!("TaskCompleted.teammate-{mode}"),
        );
        host.repo.sh("put $T/alice/a/f 1");
        host.call(&completed, json!({}))
            .exits(2)
            .says("uncommitted work in a/f");
        assert_eq!(
            [0; 4].map(|_| host.call(&idle, json!({})).code),
            [2, 2, 0, 0]
        );
        host.repo.sh("work alice a/f 2");
        host.call(&idle, json!({})).exits(0);
        host.repo.sh("sneak alice b/f 1");
        host.call(&idle, json!({})).exits(2).says("bob owns it");
    }
}

#[test]
fn cleanup_keeps_a_teammate_that_is_mid_turn_in_a_live_host() {
    let host = Host::in_process();
    host.call("SubagentStart.teammate-inprocess", json!({}))
        .exits(0);
    host.repo
        .fails("work bob b/f 1; teamtree cleanup", 5)
        .says("alice's agent is at work");
    host.call("SubagentStop.teammate-inprocess", json!({}))
        .exits(0);
    assert_eq!(host.repo.status_of("alice")["action"], "remove");
    host.write("teammate-inprocess", "repo.teamtree/alice/a/f");
    assert_eq!(host.repo.status_of("alice")["state"], "at-work");
    drop(host.process);
    assert_eq!(host.repo.sh("teamtree cleanup >&2; cat b/f"), "1");
}

#[test]
fn the_hosts_own_worktrees_are_carried_and_removed_safely() {
    let host = Host::new(Sandbox::new(), "");
    assert_eq!(
        host.call("WorktreeCreate.flag", json!({})).exits(0).stdout,
        format!("{}\n", host.repo.worktree("feat").display())
    );
    host.repo.sh("test -f $T/feat/.env; put $T/feat/a/f draft");
    host.call("WorktreeRemove.session-exit", json!({}))
        .exits(1)
        .says("uncommitted");
    host.repo.sh("git -C $T/feat checkout -q a/f; cd $T/feat; teamtree hook claude < $S/payload; test ! -e $T");
    host.call("WorktreeCreate.subagent", json!({})).exits(0);
    assert_eq!(
        host.write(
            "subagent-isolated-named",
            "repo.teamtree/agent-a9efe51a45e75c59e/c.txt"
        ),
        ""
    );
    drop(host.process);
    host.repo.sh("teamtree cleanup");
    host.repo.assert_no_trace();
}

#[test]
fn where_there_is_no_team_it_says_nothing() {
    for repo in [
        Sandbox::empty(),
        Sandbox::new(),
        Sandbox::with_w().after("teamtree cleanup"),
    ] {
        let host = Host::new(repo, "--agent-name alice");
        for file in std::fs::read_dir(format!("{PROJECT}/tests/payloads")).unwrap() {
            let name = file
                .unwrap()
                .path()
                .file_stem()
                .unwrap()
                .to_str()
                .unwrap()
                .to_owned();
            if !name.starts_with("context") && !name.starts_with("WorktreeCreate") {
                let ran = host.call(&name, json!({})).exits(0);
                assert_eq!(ran.stdout + &ran.stderr, "", "{name}");
            }
        }
        assert_eq!(host.repo.sh("echo junk | teamtree hook claude 2>&1"), "");
    }
}

#[test]
fn where_it_cannot_decide_it_denies_and_says_why() {
    let host = Host::in_process();
    assert!(
        host.denial("PreToolUse.Write.main", json!({"file_path": 7}))
            .contains("names no file")
    );
    for (input, cause) in [
        ("echo '{'", "not the JSON"),
        (":", "not the JSON"),
        ("head -c 70000000 /dev/zero", "limit of 64 MiB"),
    ] {
        host.repo
            .run(&format!("{input} | teamtree hook claude"))
            .exits(0)
            .says("\"deny\"")
            .says(cause);
    }
    let odd = |path: &str| {
        format!(
            r#"echo '{{"tool_name": "Write", "tool_input": {{"content": "\ud83d", "file_path": "{path}"}}}}' | teamtree hook claude"#
        )
    };
    assert_eq!(
        (
            host.repo.sh(&odd("free")).as_str(),
            host.repo.sh(&odd("a/f")).contains("alice owns")
        ),
        ("", true)
    );
    host.repo.sh("echo junk > .git/teamtree/state.json");
    assert!(host.write("main", "repo/free").contains("doctor --fix"));
    assert!(
        host.denial("PreToolUse.Bash.teammate-inprocess", json!({}))
            .contains("damaged")
    );
    assert_eq!(host.call("PreToolUse.Bash.main", json!({})).stdout, "");
}

#[test]
fn the_edit_guard_starts_no_process() {
    let host = Host::in_process();
    host.repo
        .sh("put $S/bin/git '#!/bin/sh\ntouch $S/started'; chmod +x $S/bin/git");
    let denials = ["alice/a/f", "alice/b/f", "alice/.env", "../repo/a/f"].map(|path| {
        !host
            .write("teammate-inprocess", &format!("repo.teamtree/{path}"))
            .is_empty()
    });
    assert_eq!(
        (denials, host.repo.top.join("started").exists()),
        ([false, true, false, true], false)
    );
}

#[test]
fn teamtree_claude_starts_the_team_edits_no_file_and_tidies_up() {
    let repo = Sandbox::new()
        .team_file("[teammates.alice]\nowns = 'a/'\n[teammates.bob]\nowns = 'b/'")
        .after("save");
    repo.sh(
        "put $S/bin/claude '#!/bin/sh\nprintf \"%s\\n\" \"$@\"; echo 1 > $T/alice/a/f; exit 7'; chmod +x $S/bin/claude",
    );
    let ran = repo
        .fails(
            r#"teamtree claude -- 'a $prompt' --settings '{"model": "m"}'"#,
            7,
        )
        .says("alice has uncommitted work")
        .says("teamtree cleanup");
    let arguments: Vec<&str> = ran.stdout.lines().collect();
    let settings: Value = serde_json::from_str(arguments[1]).unwrap();
    assert_eq!(
        (arguments[0], &arguments[2..], &settings["model"]),
        ("--settings", &["a $prompt"][..], &json!("m"))
    );
    assert_eq!(
        settings["permissions"]["additionalDirectories"],
        json!([repo.top.join("repo.teamtree")])
    );
    assert_eq!(
        settings["hooks"]["PreToolUse"][0]["hooks"][0],
        json!({"type": "command", "command": "teamtree hook claude", "onFailure": "block"})
    );
    assert_eq!(settings["env"]["CLAUDE_CODE_EXPERIMENTAL_AGENT_TEAMS"], "1");
    assert_eq!(
        repo.sh("ls $T | xargs; git status --porcelain; ls -A ~"),
        "alice alice.out\n.gitconfig"
    );
}
