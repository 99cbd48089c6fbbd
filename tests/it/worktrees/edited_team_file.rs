//! What an edit of the lead's team file changes at once, and what waits for `up`.

use serde_json::json;

use crate::support::Sandbox;

const TEAM: &str = "teammates.w.owns = 'a/'\nteammates.x.owns = 'b/'\n";

fn edited(lines: &str) -> Sandbox {
    Sandbox::with_team(TEAM).team_file(&format!("{TEAM}{lines}"))
}

#[test]
fn a_new_verify_guards_the_next_landing_with_the_new_setup() {
    let repo = edited(
        "setup = 'put() { mkdir -p node_modules; }; put'\nverify = 'test -d node_modules && grep good a/f'",
    );

    repo.fails("work w a/f bad; teamtree cleanup", 4);

    repo.sh("work w a/f good; teamtree cleanup");
}

#[test]
fn strategy_shared_and_allow_hold_at_once() {
    let repo = edited("strategy = 'squash'\nshared = 'b'\nteammates.w.allow = 'make lint'")
        .with_program("claude", r#"echo "$@" > $S/arguments; teamtree done"#);

    repo.sh("work w b/f mine; teamtree start w --task Go --land");

    repo.assert_prints("cat b/f; git rev-list --merges main", "mine");
    repo.sh("grep -F 'Bash(make lint:*)' $S/arguments");
    assert_eq!(repo.json("status")["awaiting_up"], json!([]));
}

#[test]
fn a_missing_file_changes_nothing() {
    let repo = Sandbox::with_team(&format!("{TEAM}verify = 'false'"));

    repo.sh("work w a/f 1; git rm -q teamtree.toml; save; teamtree up y");

    repo.fails("teamtree cleanup", 4);
}

#[test]
fn a_mistake_in_the_file_stops_a_landing_and_nothing_else() {
    let repo = edited("verfy = 'false'");

    repo.sh("work w a/f 1; teamtree diff w");

    repo.run("teamtree status")
        .exits(0)
        .says("unknown key `verfy`");
    repo.fails("teamtree cleanup", 2)
        .says("unknown key `verfy`");
    repo.assert_prints("cat a/f", "a");
}

#[test]
fn status_names_what_waits_for_up() {
    let repo = edited("setup = 'true'\nteammates.w.after = 'x'\nteammates.new.owns = 'c/'");

    repo.run("teamtree status").says("`teamtree up` is due");
    assert_eq!(
        repo.json("status")["awaiting_up"],
        json!(["setup", "teammates.w", "teammates.new"])
    );

    repo.sh("teamtree up");
    assert_eq!(repo.json("status")["awaiting_up"], json!([]));
}

#[test]
fn a_repositorys_own_file_is_read_anew_too() {
    let repo = Sandbox::empty().after(
        "for it in app kit; do git init -q $it; (cd $it; put f 1; save); done
        put teamtree.toml 'repos = [\"app\", \"kit\"]'; teamtree up w; work w/kit f 2",
    );

    repo.sh("put kit/teamtree.toml 'verify = \"false\"'");

    repo.fails("teamtree cleanup", 4);
}

#[test]
fn owner_answers_from_the_file_before_any_up() {
    let repo = Sandbox::new().team_file(TEAM);

    repo.run("teamtree owner a/f")
        .says("a/f  w  by a/")
        .says("No team is up");
}
