//! What `status` shows, and that its forecast comes true.

use proptest::prelude::*;
use serde_json::{Value, json};

use crate::support::{Sandbox, seeded};

const TEAM: &str = "shared = ['log', 'list']
    teammates.w.owns = 'a/'
    teammates.x.owns = 'b/'
    teammates.open = {}
    teammates.s.mode = 'scratch'";

fn team() -> Sandbox {
    Sandbox::new()
        .team_file(TEAM)
        .after("put log 0; seq 9 > list; save; put a/old 1; teamtree up")
}

#[test]
fn the_dashboard_shows_trouble_before_it_lands() {
    let repo = team().after(
        "sed s/1/w/ list > $T/w/list; work w log w
        sed s/9/x/ list > $T/x/list; put $T/x/log x
        work open c 1
        sneak open a/f 1
        land d 1
        put b/f wrong-folder",
    );

    let shown = repo.sh("teamtree status | sed 's/=2[0-9]*/=PORT/g'");

    let expected = "\
Team, landing on main
TEAMMATE  STATE      AHEAD  BEHIND  LANDING
w         committed  1      1       will conflict with x
x         editing    -      1       will conflict with w
open      committed  2      1       may not write a/f
s         scratch    -      1       lands if you pick it

Ports
  w=PORT x=PORT open=PORT s=PORT

Claims
  open: c

Shared files
  list: w, x; merges cleanly
  log: w, x; will conflict

Changed in the lead checkout
  b/f, which x owns

In the way of cleanup
  open may not write a/f: w owns it
  x has uncommitted work in list, log

Next
  To hand it over, w or the lead runs:
    teamtree give open a/f
  To ask w for the change:
    teamtree send w 'In a/f, please ...'
  To drop those changes, and keep them in a rescue:
    teamtree drop open";
    assert_eq!(shown, expected);
}

#[test]
fn it_fits_eighty_columns() {
    let repo = Sandbox::new().after(
        "name=$(printf 'long%.0s' $(seq 12))
        teamtree up $name=a/
        cd $T/$name
        git switch -qc side
        touch $(seq -f 'file-number-%g' 30)",
    );

    let shown = repo.sh("teamtree status");

    // A command is indented by four, and stays whole so that it can be copied.
    for line in shown.lines().filter(|line| !line.starts_with("    ")) {
        assert!(line.chars().count() <= 80, "{shown}");
    }
}

#[test]
fn it_takes_no_index_lock() {
    let repo = Sandbox::with_w()
        .after("touch $T/w/a/f .git/worktrees/w/index.lock; cp .git/worktrees/w/index $S/index");

    let while_locked = repo.status_of("w");
    repo.sh("rm .git/worktrees/w/index.lock; teamtree status");

    assert_eq!(while_locked["state"], "clean");
    repo.sh("cmp .git/worktrees/w/index $S/index");
}

#[test]
fn watch_redraws_until_its_reader_leaves() {
    let repo = Sandbox::with_w();

    let frames = repo.sh(r#"teamtree status --watch --json | {
        read -r first; echo "$first"
        put $T/w/a/f 1
        grep -m1 editing
    }"#);

    let states: Vec<Value> = frames
        .lines()
        .map(|frame| serde_json::from_str::<Value>(frame).unwrap()["teammates"][0]["state"].clone())
        .collect();
    assert_eq!(states, [json!("clean"), json!("editing")]);
}

const EVENTS: [&str; 14] = [
    "sneak w a/f 1",
    "sneak x b/f 1",
    "sneak open c 1",
    "sneak s a/f s",
    "sneak w log w",
    "sneak x log x",
    "sneak open b/g 1",
    "put $T/x/b/new 1",
    "put $T/w/.env EDIT",
    "put a/f lead",
    "land b/f lead",
    "land e 1",
    "teamtree merge w || true",
    "git -C $T/open switch -q --detach",
];

fn actions(report: &Value) -> Vec<Value> {
    let teammates = report["teammates"].as_array().unwrap();
    teammates
        .iter()
        .map(|teammate| teammate["action"].clone())
        .collect()
}

proptest! {
    #![proptest_config(seeded(30))]

    #[test]
    fn what_status_forecasts_is_what_cleanup_does(
        events in prop::sample::subsequence(&EVENTS[..], 1..6).prop_shuffle(),
    ) {
        let repo = team().after(&events.join("\n"));

        let forecast = repo.json("status");
        let dry_run = repo.run("teamtree cleanup --json --dry-run");
        let done = repo.run("teamtree cleanup --json");

        prop_assert_eq!(actions(&forecast), actions(&done.json()));
        prop_assert_eq!(&forecast["forecasts"][0]["exit"], done.code);
        prop_assert_eq!(actions(&dry_run.json()), actions(&done.json()));
        prop_assert_eq!(dry_run.code, done.code);
    }
}

#[test]
fn two_who_have_resolved_their_conflict_are_not_told_of_it_again() {
    let repo = Sandbox::new().team_file("shared = ['LOG']").after(
        "put LOG top; save; teamtree up a b c; for it in a b c; do work $it LOG $it; done
        teamtree sync b --with a || work b LOG both",
    );

    let shown = repo.sh("teamtree status | grep -o 'will conflict with.*'");

    assert_eq!(
        shown,
        "will conflict with c\nwill conflict with c\nwill conflict with a, b"
    );
}
