//! Who owns a file, and that nobody else's change to it lands.

use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use serde_json::json;

use crate::support::{Sandbox, seeded};

fn owners(repo: &Sandbox, paths: &str) -> String {
    repo.sh(&format!(
        "teamtree owner {paths} | awk '{{print $2}}' | xargs"
    ))
}

#[test]
fn the_narrower_pattern_wins_and_shared_beats_both() {
    let repo = Sandbox::with_team(
        "shared = '**/lock'
        teammates.api.owns = ['a', 'a/t/unit/']
        teammates.tests.owns = ['!a/t/data/', 'a/t/']",
    );

    let found = owners(&repo, "a/f a/t/x a/t/unit/x a/t/data/x a/t/lock b/f a");
    let from_a_folder = repo.sh("cd a; teamtree owner t/x $T/api/a/f");

    assert_eq!(found, "api tests api api shared nobody api");
    assert_eq!(from_a_folder, "a/t/x  tests  by a/t/\na/f    api    by a");
}

#[test]
fn crossing_patterns_are_refused_with_an_example_and_the_line_that_resolves_it() {
    let repo = Sandbox::new();

    let same = repo.fails("teamtree up p=a/ q=./a", 3);
    let crossing = repo.fails("teamtree up p=a/ 'q=**/*.spec.ts'", 3);
    repo.sh("teamtree up 'p=a/,!**/*.spec.ts' 'q=**/*.spec.ts'");

    same.says("overlap");
    crossing
        .says("a/x.spec.ts")
        .says(r#"add "!**/*.spec.ts" to the `owns` of p"#);
    assert_eq!(owners(&repo, "a/x.spec.ts a/f"), "q p");
}

#[test]
fn a_pattern_that_matches_nothing_gets_a_hint() {
    let repo = Sandbox::new().after("land docs/x.md 1");

    let up = repo.run("teamtree up 'p=*.md' q=doc/").exits(0);

    up.says("Did you mean `**/*.md`?")
        .says("Did you mean `docs`?");
}

#[test]
fn letter_case_follows_git() {
    let repo = Sandbox::new().after("git config core.ignoreCase true");

    repo.sh("teamtree up p=A/");

    assert_eq!(owners(&repo, "a/f"), "p");
    repo.fails("teamtree up q=a/", 3);
}

#[test]
fn every_kind_of_change_to_anothers_file_stops_the_whole_team() {
    for change in [
        "put b/f 2",
        "git mv b/f a/g",
        "rm b/f",
        "chmod +x b/f",
        "ln -s f b/link",
        "git init -q b/sub; git -C b/sub commit -q --allow-empty -m s",
    ] {
        let repo = Sandbox::new().after("teamtree up w=a/ x=b/ y=c/; work y c/f fine");
        repo.sh(&format!(
            "cd $T/w; {change}; git add -A; git commit -qn -m stray"
        ));

        let check = repo.fails("teamtree check w", 3);
        repo.fails("teamtree cleanup --no-verify", 3);

        check.says("b/").says("x owns it");
        assert_eq!(repo.sh("git rev-list --count main"), "1", "{change}");
    }
}

#[test]
fn what_a_teammate_merged_or_picked_from_the_target_is_not_its_own() {
    for how in ["merge -q --no-edit", "cherry-pick", "rebase -q"] {
        let repo = Sandbox::with_w().after("work w a/f mine; land b/f lead");
        repo.sh(&format!("git -C $T/w {how} main"));

        repo.sh("teamtree check; teamtree cleanup");

        repo.assert_prints("cat a/f b/f", "mine\nlead");
    }
}

#[test]
fn undoing_what_was_merged_in_is_a_violation() {
    let repo = Sandbox::new().after(
        "teamtree up api=a/
        teamtree up t=b/ --after api
        work api a/f new
        land c lead
        teamtree sync t",
    );

    repo.sh("sneak t a/f a");

    repo.fails("teamtree check t", 3).says("a/f");
}

#[test]
fn an_edit_that_a_rename_carries_into_anothers_folder_is_stopped() {
    let repo = Sandbox::new().after(
        "seq 20 > a/f; save
        teamtree up w=a/ x=b/
        git mv a/f b/g; save
        seq 21 > $T/w/a/f; git -C $T/w commit -qam more",
    );

    let refusal = repo.fails("teamtree merge", 3).says("b/g");
    repo.sh(&refusal.hint("To drop"));
    repo.sh("teamtree cleanup");

    repo.assert_prints("tail -1 b/g", "20");
}

#[test]
fn drop_takes_back_just_the_changes_that_a_rename_carries_out_of_bounds() {
    let repo = Sandbox::new().after(
        "mkdir a/old; seq 20 > a/old/one; seq 40 60 > a/old/two; seq 70 90 > a/kept; save
        teamtree up w=a/ x=b/
        git mv a/old b/old; git mv a/kept a/renamed; save
        cd $T/w; put a/old/new 1; seq 21 > a/old/one; seq 70 91 > a/kept; save",
    );

    let report = repo.json("drop w");
    repo.sh("teamtree cleanup");

    assert_eq!(report["dropped"], json!(["a/old/new", "a/old/one"]));
    repo.assert_prints(
        "ls b/old; tail -qn1 b/old/one a/renamed",
        "one\ntwo\n20\n91",
    );
    repo.assert_prints(
        &format!("find {} -name new | grep -c .", report["rescue"]),
        "1",
    );
}

#[test]
fn two_who_reach_the_gate_with_one_free_file_are_both_named() {
    let repo = Sandbox::new().after("teamtree up p q; sneak p a/f 1; sneak q a/f 2");

    let refusal = repo.fails("teamtree merge p", 3);
    repo.sh(&refusal.hint("claim"));
    repo.sh(&repo.fails("teamtree cleanup", 3).hint("To drop"));
    repo.sh("teamtree cleanup");

    refusal
        .says("p may not write a/f")
        .says("q has changed it too");
    repo.assert_prints("cat a/f", "1");
}

#[test]
fn an_unmodified_owner_stays_while_another_has_changed_its_files() {
    let repo = Sandbox::with_w().after("teamtree up open idle=c/; sneak open a/f stray");

    for _ in 0..2 {
        repo.fails("teamtree cleanup", 3);

        repo.assert_prints("cat a/f", "a");
        repo.assert_prints("ls $T | xargs", "open open.out w w.out");
    }
}

#[test]
fn a_carried_file_in_any_commit_stops_the_merge_until_the_hint_is_followed() {
    let repo = Sandbox::new().after(
        "put a/.env TOKEN; teamtree up w=a/
        work w a/f 1
        cd $T/w
        git add -f a/.env; git commit -qn -m oops
        git rm -q --cached a/.env; git commit -qm untrack
        work w a/g 2",
    );

    let refusal = repo.fails("teamtree cleanup", 3).says("a/.env");
    repo.sh(&refusal.hint("without it"));
    repo.sh("teamtree cleanup");

    repo.assert_prints("cat a/f a/g", "1\n2");
    repo.assert_prints("git log --format=%s main -- a/.env", "");
}

#[test]
fn a_carried_file_cannot_land_through_a_teammate_that_synced_it() {
    let repo = Sandbox::with_w().after(
        "teamtree up v=b/ --no-carry --after w
        git -C $T/w add -f .env; sneak w a/f 1
        git -C $T/w rm -q --cached .env; sneak w a/g 1
        land c lead
        teamtree sync
        work v b/f 1",
    );

    repo.sh(&repo.fails("teamtree cleanup", 3).hint("drop w"));
    repo.sh(&repo.fails("teamtree cleanup", 3).hint("drop v"));
    repo.sh("teamtree cleanup");

    repo.assert_prints("cat a/f b/f c", "1\n1\nlead");
    repo.assert_prints("git log --full-history --format=%s main -- .env", "");
}

#[test]
fn read_only_and_scratch_teammates_never_stop_the_merge() {
    let repo = Sandbox::with_w().after(
        "teamtree up r --mode read-only
        teamtree up s --mode scratch
        work w a/f 1
        sneak r b/f r
        work s a/f s; put $T/s/new 1",
    );
    repo.fails("teamtree check r", 3).says("read-only");

    let report = repo.run("teamtree cleanup --json").exits(0).json();
    repo.sh("teamtree restore s");

    let diffstat = &report["teammates"][2]["diffstat"];
    assert_eq!(
        *diffstat,
        json!({"files": 2, "added": 2, "removed": 1, "binary_bytes": 0})
    );
    repo.assert_prints("cat a/f b/f", "1\nb");
    repo.assert_prints("cat $T/s/a/f $T/s/new", "s\n1");
}

#[test]
fn merging_a_scratch_winner_claims_its_files() {
    let repo = Sandbox::new().after(
        "teamtree up x=b/
        teamtree up s t u --mode scratch
        work s a/f s
        work t a/f t
        work u b/f u",
    );

    repo.sh("teamtree merge");

    repo.assert_prints("cat a/f", "a");

    repo.sh("teamtree merge s");

    repo.assert_prints("cat a/f", "s");
    assert_eq!(owners(&repo, "a/f"), "s");
    repo.fails("teamtree merge u", 3).says("x owns it");

    repo.sh("teamtree undo; teamtree merge t");

    repo.assert_prints("cat a/f", "t");
}

#[test]
fn into_checks_overlap_again() {
    let repo = Sandbox::with_w().after("teamtree up x=a/ --into other");

    let refusal = repo.fails("teamtree merge x --into main", 3);

    refusal.says("overlap");
    assert_eq!(repo.status_of("x")["target"], "other");
}

const PATTERNS: &[&str] = &[
    "a/", "b", "a/t/", "**/*.md", "a/*", "!a/t/", "{a,b}/t/", "*.md", "b/f",
];
const PATHS: &[&str] = &[
    "a/f",
    "b/f",
    "a/t/x",
    "b/t/x.md",
    "top.md",
    "c/new",
    "a/n.md",
    "a/t/[id].ts",
];

/// Has `w` write the path, and expects each guard to decide as `teamtree owner` said it would.
fn assert_all_agree(repo: &Sandbox, path: &str) {
    let report = repo.json(&format!("owner '{path}'"));
    let writers = report["paths"][0]["writers"].as_array().unwrap();
    let may_write = writers.contains(&json!("w"));
    let succeeds = |script: &str| repo.run(script).code == 0;
    let edit = json!({
        "tool_name": "write_file",
        "cwd": repo.worktree("w"),
        "tool_input": {"file_path": path},
    });

    repo.sh(&format!(r#"put "$T/w/{path}" new; git -C $T/w add -A"#));
    let by_check = succeeds("teamtree check w");
    let by_commit = succeeds("git -C $T/w commit -qm try");
    let by_gate = succeeds("git -C $T/w commit -qn --allow-empty -m force; teamtree merge");
    let objection = repo.sh(&format!("echo '{edit}' | teamtree hook gemini"));
    let by_edit = objection.is_empty();

    assert_eq!([by_check, by_commit, by_edit, by_gate], [may_write; 4]);
}

proptest! {
    #![proptest_config(seeded(40))]

    #[test]
    fn owner_both_guards_check_and_the_gate_agree(
        own in subsequence(PATTERNS, 0..3),
        other in subsequence(PATTERNS, 1..3),
        shared in subsequence(PATTERNS, 0..2),
        path in select(PATHS),
    ) {
        let repo = Sandbox::new().team_file(&format!(
            "shared = {shared:?}
            teammates.w.owns = {own:?}
            teammates.x.owns = {other:?}"
        ));
        let patterns_cross = repo.run("teamtree up").code == 3;

        if !patterns_cross {
            assert_all_agree(&repo, path);
        }
    }
}
