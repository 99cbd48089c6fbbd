//! How the teammates that Claude Code spawns come up, take turns and go.

use serde_json::{Value, json};

use super::{Claude, output, team};
use crate::support::Sandbox;

const TEAMMATE_STARTS: &str = "SubagentStart.teammate-inprocess";
const TEAMMATE_STOPS: &str = "SubagentStop.teammate-inprocess";

#[test]
fn a_teammate_is_told_its_brief() {
    let starts = [TEAMMATE_STARTS, "SessionStart.teammate-splitpane"];
    for (claude, start) in Claude::in_both_modes().iter().zip(starts) {
        let told = output(claude.replay(start));

        assert_eq!(
            told["additionalContext"],
            claude.repo.sh("teamtree brief alice")
        );
    }
}

#[test]
fn the_lead_is_told_its_roster_and_its_subagents_nothing() {
    let claude = Claude::in_process(team());

    let lead = claude.replay("SessionStart.main");
    let subagent = claude.replay("SubagentStart.subagent");

    lead.says("- bob: owns b/").says("teamtree cleanup");
    assert_eq!(output(subagent), Value::Null);
}

#[test]
fn one_that_is_not_on_the_roster_gets_a_worktree_and_claims_by_writing() {
    let claude = Claude::in_process(Sandbox::with_w());

    claude.replay(TEAMMATE_STARTS).says("repo.teamtree/alice");
    let denial = claude.write("teammate-inprocess", "repo.teamtree/alice/b/f");

    assert_eq!(denial, "");
    assert_eq!(claude.repo.status_of("alice")["claims"], json!(["b/f"]));
}

#[test]
fn a_newcomer_to_a_review_team_is_a_reviewer() {
    let repo = Sandbox::new()
        .team_file("setup = 'touch $S/set-up'")
        .after("git switch -qc pr; land a/f pr; git switch -q main")
        .after("teamtree up r --base pr --mode read-only --no-setup --no-carry");
    let claude = Claude::in_process(repo);

    claude.replay(TEAMMATE_STARTS).says("You are read-only");

    claude.repo.sh("test ! -e $S/set-up -a ! -e $T/alice/.env");
    assert_eq!(claude.repo.sh("cat $T/alice/a/f"), "pr");
}

#[test]
fn a_message_does_not_bring_back_a_teammate_that_was_cleaned_up() {
    let claude = Claude::in_process(team());
    claude.replay(TEAMMATE_STARTS).exits(0);
    claude.replay(TEAMMATE_STOPS).exits(0);
    claude.repo.sh("teamtree cleanup alice");

    claude.replay(TEAMMATE_STARTS).exits(0);

    assert!(!claude.repo.worktree("alice").exists());
    assert!(
        claude
            .write("teammate-inprocess", "repo/a/f")
            .contains("lead checkout")
    );
}

#[test]
fn once_installed_the_first_teammate_brings_up_the_whole_team() {
    let repo = team().after("teamtree install claude; teamtree cleanup; test -d $T");
    let claude = Claude::in_process(repo);
    let settings = claude.repo.run("cat .claude/*").json();
    claude.replay(TEAMMATE_STARTS).exits(0);

    let variable = &settings["env"]["TEAMTREE_ENLIST"];
    claude.repo.sh(&format!(
        "TEAMTREE_ENLIST={variable} teamtree hook claude < $S/payload"
    ));

    assert_eq!(
        claude.repo.sh("ls $T | xargs"),
        "alice alice.out bob bob.out"
    );
}

#[test]
fn an_idle_teammate_with_unfinished_work_is_sent_back_three_times() {
    for claude in Claude::in_both_modes() {
        let goes_idle = || claude.replay(&format!("TeammateIdle.teammate-{}", claude.mode));
        let completed = format!("TaskCompleted.teammate-{}", claude.mode);
        claude.repo.sh("put $T/alice/a/f 1");

        claude
            .replay(&completed)
            .exits(2)
            .says("uncommitted work in a/f");
        assert_eq!([(); 4].map(|()| goes_idle().code), [2, 2, 0, 0]);

        claude.repo.sh("work alice a/f 2");
        goes_idle().exits(0);

        claude.repo.sh("sneak alice b/f 1");
        goes_idle().exits(2).says("bob owns it");
    }
}

#[test]
fn cleanup_keeps_a_teammate_that_is_mid_turn_in_a_live_host() {
    let claude = Claude::in_process(team().after("work bob b/f 1"));

    claude.replay(TEAMMATE_STARTS).exits(0);
    claude
        .repo
        .fails("teamtree cleanup", 5)
        .says("alice's agent is at work");

    claude.replay(TEAMMATE_STOPS).exits(0);
    assert_eq!(claude.repo.status_of("alice")["action"], "remove");

    claude.write("teammate-inprocess", "repo.teamtree/alice/a/f");
    assert_eq!(claude.repo.status_of("alice")["state"], "at-work");

    drop(claude.process);
    assert_eq!(claude.repo.sh("teamtree cleanup >&2; cat b/f"), "1");
}

#[test]
fn a_teammate_needs_you_from_a_permission_request_until_its_tool_has_run() {
    for claude in Claude::in_both_modes() {
        claude
            .as_teammate(json!({"hook_event_name": "PermissionRequest"}))
            .exits(0);
        claude
            .repo
            .fails("teamtree wait", 5)
            .says("alice's agent needs an answer");

        claude
            .as_teammate(json!({"hook_event_name": "PostToolUse"}))
            .exits(0);
        claude
            .repo
            .fails("teamtree wait --timeout 0", 5)
            .says("working");

        claude
            .replay(&format!("TeammateIdle.teammate-{}", claude.mode))
            .exits(0);
        claude.repo.run("teamtree wait").exits(0).says("idle");
    }
}

#[test]
fn a_worktree_that_the_host_asks_for_is_carried_and_goes_only_without_work() {
    let claude = Claude::in_process(Sandbox::new());

    let created = claude.replay("WorktreeCreate.flag").exits(0);
    assert_eq!(
        created.stdout,
        format!("{}\n", claude.repo.worktree("feat").display())
    );

    claude
        .repo
        .sh("test -f $T/feat/.env; put $T/feat/a/f draft");
    claude
        .replay("WorktreeRemove.session-exit")
        .exits(1)
        .says("uncommitted");

    claude
        .repo
        .sh("cd $T/feat; git checkout -q a/f; teamtree hook claude < $S/payload");
    claude.repo.assert_no_trace();
}

#[test]
fn an_isolated_subagent_writes_in_its_worktree_which_cleanup_removes() {
    let claude = Claude::in_process(Sandbox::new());
    claude.replay("WorktreeCreate.subagent").exits(0);

    let file = "repo.teamtree/agent-a9efe51a45e75c59e/c.txt";
    assert_eq!(claude.write("subagent-isolated-named", file), "");

    drop(claude.process);
    claude.repo.sh("teamtree cleanup");
    claude.repo.assert_no_trace();
}

#[test]
fn teamtree_claude_starts_the_team_edits_no_file_and_tidies_up() {
    let repo = Sandbox::new()
        .team_file("[teammates.alice]\nowns = 'a/'\n[teammates.bob]\nowns = 'b/'")
        .after("save")
        .with_program(
            "claude",
            r#"printf "%s\n" "$@"; echo 1 > $T/alice/a/f; exit 7"#,
        );

    let ran = repo.fails(
        r#"teamtree claude -- 'a $prompt' --settings '{"model": "m"}'"#,
        7,
    );

    let ran = ran
        .says("alice has uncommitted work")
        .says("teamtree cleanup");
    let ["--settings", settings, "a $prompt"] = ran.stdout.lines().collect::<Vec<_>>()[..] else {
        panic!("unexpected arguments: {}", ran.stdout);
    };
    let settings: Value = serde_json::from_str(settings).unwrap();
    let root = repo.top.join("repo.teamtree");
    let command = r#"PATH="$HOME/.local/share/teamtree/bin:$PATH" teamtree hook claude"#;
    let guard = json!({"type": "command", "command": command, "onFailure": "block"});
    assert_eq!(settings["model"], "m");
    assert_eq!(
        settings["permissions"]["additionalDirectories"],
        json!([root])
    );
    assert_eq!(settings["hooks"]["PreToolUse"][0]["hooks"][0], guard);
    assert_eq!(settings["env"]["CLAUDE_CODE_EXPERIMENTAL_AGENT_TEAMS"], "1");
    assert_eq!(
        repo.sh("ls $T | xargs; git status --porcelain"),
        "alice alice.out"
    );
    assert_eq!(repo.sh("ls -A ~"), ".gitconfig\n.local");
}
