//! `start --new`, alone and as a race.

use crate::support::Sandbox;

#[test]
fn one_line_goes_from_a_task_to_merged_work_with_the_only_host() {
    let repo = Sandbox::new().with_program("claude", "echo fixed > a/f; teamtree done");

    repo.sh(
        "teamtree start --new 'Fix the login redirect' --land | grep 'Merged fix-login-redirect'",
    );

    repo.assert_prints("cat a/f", "fixed");
}

#[test]
fn each_new_task_gets_a_free_name() {
    let repo = Sandbox::new().team_file("agent = ['true']\nteammates.fix.owns = 'a/'");

    repo.sh("git branch teamtree/fix-2; for it in 1 2; do teamtree start --new fix --headless; done; teamtree wait");

    repo.assert_prints("ls $T | grep -v out | xargs", "fix-3 fix-4 task.1 task.2");
}

/// The first rival fails `verify`, the second crashes, the third does nothing, and the others pass.
const RACE: &str = r#"verify = '! grep bad a/f'
agent = ['sh', '-c', 'case $TEAMTREE_NAME in *1) echo bad > a/f;; *2) exit 1;; *4) seq 9 > a/f;; *6) head -c 999 /dev/zero > a/blob;; *5) echo ok > a/f;; esac']"#;

#[test]
fn wait_ranks_the_rivals_and_its_hint_lands_the_best() {
    let repo = Sandbox::new().team_file(RACE);

    repo.sh("teamtree start --new go --race 5 --headless");

    let table = "teamtree wait 2> /dev/null | grep -A3 ^RIVAL | awk '{print $1, $2}' | xargs";
    repo.assert_prints(table, "RIVAL VERIFY go-5 passed go-4 passed go-1 failed");
    repo.sh(&repo.sh("teamtree wait 2> /dev/null | sed -n 's/^hint: To land.*: //p'"));
    repo.assert_prints(
        "cat a/f; teamtree restore go-4 > /dev/null; wc -l < $T/go-4/a/f | xargs",
        "ok\n9",
    );
}

#[test]
fn land_picks_the_smallest_change_that_passes_and_one_undo_takes_it_all_back() {
    let repo = Sandbox::new().team_file(RACE);

    repo.sh("teamtree start --new go --race 6 --land");

    repo.assert_prints("cat a/f; git worktree list | wc -l | xargs", "ok\n1");
    repo.sh(
        "teamtree undo; test -d $T/go-1 -a -d $T/go-5; teamtree cleanup; test $(cat a/f) != ok",
    );
}

#[test]
fn a_race_without_verify_cannot_land_and_hosts_take_turns() {
    let repo = Sandbox::new()
        .with_program("claude", "true")
        .with_program("codex", "true")
        .trusted_by_codex();
    repo.fails("teamtree start --new go --race 2 --land --agent claude", 2)
        .says("no `verify`");
    repo.fails("teamtree start --new go --headless", 2)
        .says("has no agent");

    let planned = repo.json("start --new go --race 3 --agent claude,codex --headless --dry-run");

    let agents = planned["teammates"]
        .as_array()
        .unwrap()
        .iter()
        .map(|teammate| teammate["agent"].as_str().unwrap());
    assert_eq!(Vec::from_iter(agents), ["claude", "codex", "claude"]);
}

#[test]
fn a_new_task_goes_by_pull_request_if_the_team_does() {
    let repo = Sandbox::new()
        .team_file("agent = ['sh', '-c', 'echo new > b/f']")
        .with_origin();

    repo.sh("teamtree up w=a/ --into origin/main; teamtree start --new go --land");

    repo.assert_prints(
        "git show origin/teamtree/go:b/f; git diff origin/main main",
        "new",
    );
}

#[test]
fn a_task_can_take_over_the_leads_half_done_edits() {
    let repo = Sandbox::new()
        .team_file("agent = ['sh', '-c', 'echo finished >> a/f']")
        .after("save; put a/f begun; put b/new begun");

    repo.sh("teamtree new finish --take-changes --land");

    repo.assert_prints(
        "git status --short; git show main:a/f main:b/new | xargs",
        "begun finished begun",
    );
}
