//! What agents may run, how they end, and `send`, `stop` and `attach`.

use serde_json::{Value, json};
use teamtree::hosts::Allowed;

use crate::support::Sandbox;

/// This agent runs its task as a shell script.
const TEAM: &str = "agent = ['sh', '-ec']\nteammates.w.owns = 'a/'\nteammates.x.owns = 'b/'";
const UNTIL_GO: &str = "touch $S/running; until test -e $S/go -o ! -e $S; do sleep 0.05; done";

fn activity(repo: &Sandbox, name: &str) -> Value {
    repo.status_of(name)["agent"].clone()
}

/// Puts a script in the place of Claude Code. In it, `call EVENT` calls the hook.
fn with_claude(script: &str) -> Sandbox {
    let repo = Sandbox::with_team("agent = 'claude'\nallow = 'make'\nteammates.w.owns = 'a/'");
    let script = format!(
        r#"#!/bin/sh
        call() {{ printf '{{"hook_event_name":"%s","session_id":"s1","cwd":"%s"}}' $1 "$PWD" | teamtree hook claude; }}
        printf '%s\n' "$@" >> $S/arguments; call SessionStart
        echo '{{"type":"system","subtype":"init","session_id":"s1"}}'
        {script}"#
    );
    std::fs::write(repo.top.join("claude"), script).unwrap();
    repo.after("mkdir -p $S/bin; install $S/claude $S/bin")
}

#[test]
fn a_denial_that_leaves_nothing_done_comes_with_the_line_for_allow() {
    let call = json!({"type": "tool_use", "id": "1", "name": "Bash", "input": {"command": "git status && npm test -- -u"}});
    let repo = with_claude(&format!(
        "echo '{}'; echo '{}'",
        json!({"type": "assistant", "message": {"content": [call, {"type": "text", "text": "I may not."}]}}),
        json!({"type": "result", "usage": {"input_tokens": 7, "output_tokens": 5}, "total_cost_usd": 0.25, "permission_denials": [{"tool_use_id": "1"}]}),
    ));

    repo.run("teamtree start --headless --task 'Mend it'");

    let waited = repo
        .fails("teamtree wait", 5)
        .says(r#"allow = ["make", "npm test"]"#);
    waited
        .says("was denied")
        .says("Mend it")
        .says("I may not.")
        .says("24 tokens, $0.25");
    assert!(
        repo.sh("teamtree attach w")
            .contains("$ git status && npm test")
    );
    repo.sh("grep -F 'Bash(make:*)' $S/arguments");
}

#[test]
fn the_work_of_an_agent_that_did_not_finish_lands_only_if_asked_for() {
    for (ending, then, outcome) in [
        ("exit 1", "true", "failed"),
        ("kill -9 $PPID", "true", "failed"),
        (
            UNTIL_GO,
            "until test -e $S/running; do sleep 0.05; done; teamtree stop",
            "stopped",
        ),
    ] {
        let repo = Sandbox::with_team(TEAM);
        repo.run(&format!("teamtree start w --headless --task 'echo half > a/f; git commit -qam half; {ending}'; {then}"));

        repo.fails("teamtree wait", 5);

        assert_eq!(activity(&repo, "w")["outcome"], outcome);
        repo.fails("teamtree merge --commit", 5)
            .says("work is unfinished");
        repo.fails("teamtree cleanup", 5).says("--unfinished");
        repo.assert_prints("teamtree cleanup --unfinished > /dev/null; cat a/f", "half");
    }
}

#[test]
fn nothing_that_an_agent_has_started_outlives_it() {
    let repo = Sandbox::with_team(TEAM);

    repo.sh(
        "teamtree start w --headless --task '(cd /; sleep 600) & nohup sleep 600 &'; teamtree wait",
    );

    assert_eq!(activity(&repo, "w")["outcome"], "changed-nothing");
    repo.sh("teamtree cleanup");
    repo.assert_no_trace();
}

#[test]
fn a_working_agent_gets_a_message_once_through_its_hook() {
    let repo = with_claude(&format!(
        "{UNTIL_GO}; for it in PostToolUse PostToolUse Stop; do call $it >> $S/heard; done; teamtree done"
    ));
    repo.sh("teamtree start --headless --task one; teamtree send w 'Use blue'");
    assert_eq!(activity(&repo, "w")["undelivered"], 1);

    repo.sh("touch $S/go; teamtree wait");

    repo.assert_prints("cat $S/heard $S/arguments | grep -c 'Use blue'", "1");
    assert_eq!(activity(&repo, "w")["undelivered"], 0);
}

#[test]
fn a_finished_host_is_resumed_and_a_teammate_s_message_is_marked() {
    let repo = with_claude("teamtree done")
        .after("teamtree up x=b/; teamtree start w --headless --task one; teamtree wait");

    repo.sh("TEAMTREE_AGENT=1 teamtree run x -- teamtree send w 'Add a field'; teamtree wait");

    let arguments = repo.sh("cat $S/arguments");
    assert!(
        arguments.contains("teammate x, who is not the lead:\n> Add a field"),
        "{arguments}"
    );
    assert!(arguments.ends_with("--resume=s1"));
}

#[test]
fn a_message_that_a_host_fails_to_take_stays_undelivered() {
    let repo = with_claude("test ! -e $S/broken && teamtree done")
        .after("teamtree start --headless --task one; teamtree wait; touch $S/broken");

    repo.fails("teamtree send w Again; teamtree wait", 5)
        .says("Not delivered yet: 1 message");
}

#[test]
fn another_command_runs_again_for_each_task_and_its_log_grows() {
    let repo = Sandbox::with_team(TEAM);

    repo.sh(&format!(
        "teamtree start w --headless --task 'echo one; {UNTIL_GO}'; teamtree start w --headless --task 'echo two'
        touch $S/go; teamtree wait; teamtree send --all 'echo three'; teamtree wait"
    ));

    repo.assert_prints("teamtree attach w | xargs", "one two three");
}

#[test]
fn a_command_that_was_stopped_does_its_task_before_its_messages() {
    let repo = Sandbox::with_team(TEAM);
    repo.sh(&format!(
        "teamtree start w --headless --task '{UNTIL_GO}; echo task'; teamtree send w 'echo message'
        until test -e $S/running; do sleep 0.05; done; teamtree stop; touch $S/go"
    ));

    repo.sh(&repo.fails("teamtree wait", 5).hint("go on"));

    repo.assert_prints(
        "teamtree wait > /dev/null; teamtree attach w | tail -2 | xargs",
        "task message",
    );
}

#[test]
fn agents_do_not_answer_each_other_for_ever() {
    let repo = Sandbox::with_team(
        "teammates.w.agent = ['sh', '-c', 'echo >> $S/runs; teamtree send x thanks']
        teammates.x.agent = ['sh', '-c', 'teamtree send w thanks']",
    );

    repo.sh("teamtree start --headless --task one; teamtree wait --timeout 60");

    assert!(repo.sh("wc -l < $S/runs").trim().parse::<usize>().unwrap() <= 6);
}

#[test]
fn start_syncs_an_idle_teammate_and_does_not_repeat_a_finished_task() {
    let repo = Sandbox::with_team("agent = ['sh', '-ec']\nteammates.w.task = 'cat b/f >> $S/runs'");

    repo.sh("land b/f new; for it in 1 2; do teamtree start --headless; teamtree wait; done");

    repo.assert_prints("cat $S/runs", "new");
}

#[test]
#[ignore = "needs tmux"]
fn an_idle_pane_is_prompted_and_cleanup_closes_it_once_it_is_dead() {
    let repo = with_claude(
        "call Stop; read -r typed; call UserPromptSubmit > $S/heard; call Stop; sleep 600",
    );

    repo.sh(
        "export TMUX_TMPDIR=$S/tmp; teamtree start --task one; teamtree wait
        teamtree send w 'Use blue' | grep 'has it'; grep 'Use blue' $S/heard
        teamtree wait; teamtree stop; teamtree wait; sleep 0.3; teamtree cleanup
        if tmux list-panes -a; then tmux kill-server; false; fi",
    );
}

#[test]
#[ignore = "needs Landlock"]
fn the_fence_stops_no_teammate_from_regenerating_and_trying() {
    let repo = Sandbox::with_team(&format!(
        "{TEAM}\nverify = 'test -f lock'\nregenerate.lock = 'echo both > lock'"
    ));
    repo.sh("land lock old; teamtree sync; teamtree try; work w lock w; land lock lead");

    repo.sh("teamtree run w --fence -- sh -ec 'teamtree sync; teamtree try'; teamtree run w --fence -- teamtree try");

    repo.assert_prints("teamtree cleanup > /dev/null; cat lock", "both");
    repo.assert_no_trace();
}

#[test]
fn sync_writes_nothing_beside_the_config_which_a_sandbox_protects() {
    let repo = Sandbox::with_team(TEAM).after("land b/f new");
    let files = "ls -i .git/config .git/worktrees/w/config.worktree";
    let before = repo.sh(files);

    repo.sh("teamtree sync w");

    repo.assert_prints(files, &before);
}

#[test]
fn an_agent_may_run_each_command_that_a_hint_gives_it() {
    let repo = Sandbox::with_team(
        "teammates.api.owns = 'a/'\nregenerate = { a = 'cargo check', b = 'uv lock' }",
    );
    let state = teamtree::store::Store::at(&repo.lead().join(".git"))
        .read()
        .unwrap();
    let allowed = Allowed::of(&state, state.teammates().next().unwrap());
    // These are the problems that a hook, the commit guard, `sync`, `check` or `--land` shows to an agent.
    let kinds = "may-not-write undone-by-reset secret-committed secret-copied secret-in-message already-owned
        nothing-to-give nothing-to-share conflict conflict-to-resolve may-be-copied brings-back-dropped
        markers-committed changes-dropped same-migration-number nested-repository commit-first mid-operation off-branch
        shared-stash version-lost not-regenerated twin-names";
    let wordings = repo.sh(&format!(
        "cat {}/tests/it/problems/snapshots/*",
        crate::support::PROJECT
    ));

    for kind in kinds.split_whitespace() {
        let examples = wordings
            .split("\n# ")
            .filter(|problem| problem.starts_with(&format!("{kind},")));
        let hints = examples
            .flat_map(str::lines)
            .filter(|line| line.starts_with("hint: "));
        let hints = Vec::from_iter(
            hints.filter(|hint| !hint.contains("the lead") || hint.contains("or the lead")),
        );
        assert!(!hints.is_empty(), "{kind}");
        for (_, line) in hints.iter().filter_map(|hint| hint[6..].split_once(": ")) {
            let line = line.replace(
                "/src/shop.teamtree/api",
                repo.worktree("api").to_str().unwrap(),
            );
            let mut missing = allowed.missing_in(&line);
            missing.retain(|words| words[0] != "mv");
            assert!(missing.is_empty(), "{kind}: {line}");
        }
    }
}
