use proptest::prelude::*;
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
        "shared = '**/lock'\n[teammates.api]\nowns = ['a', 'a/t/unit/']\n[teammates.tests]\nowns = ['!a/t/data/', 'a/t/']",
    );
    assert_eq!(
        owners(&repo, "a/f a/t/x a/t/unit/x a/t/data/x a/t/lock b/f a"),
        "api tests api api shared nobody api"
    );
    assert_eq!(
        repo.sh("cd a; teamtree owner t/x $T/api/a/f"),
        "a/t/x  tests  by a/t/\na/f    api    by a"
    );
}

#[test]
fn crossing_patterns_are_refused_with_an_example_and_the_line_that_settles_it() {
    let repo = Sandbox::new();
    repo.fails("teamtree up p=a/ q=./a", 3).says("overlap");
    repo.fails("teamtree up p=a/ 'q=**/*.spec.ts'", 3)
        .says("a/x.spec.ts")
        .says(r#"add "!**/*.spec.ts" to the `owns` of p"#);
    repo.sh("teamtree up 'p=a/,!**/*.spec.ts' 'q=**/*.spec.ts'");
    assert_eq!(owners(&repo, "a/x.spec.ts a/f"), "q p");
}

#[test]
fn a_pattern_that_matches_nothing_gets_a_hint() {
    let repo = Sandbox::new().after("land docs/x.md 1");
    repo.run("teamtree up 'p=*.md' q=doc/")
        .exits(0)
        .says("Did you mean `**/*.md`?")
        .says("Did you mean `docs`?");
}

#[test]
fn letter_case_follows_git() {
    let repo = Sandbox::new().after("git config core.ignoreCase true; teamtree up p=A/");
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
        repo.fails("teamtree check w", 3)
            .says("b/")
            .says("x owns it");
        repo.fails("teamtree cleanup --no-verify", 3);
        assert_eq!(
            repo.sh("git log --oneline main | wc -l").trim(),
            "1",
            "{change}"
        );
    }
}

#[test]
fn what_a_teammate_merged_or_picked_from_the_target_is_not_its_own() {
    for how in [
        "merge -q --no-edit main",
        "cherry-pick main",
        "rebase -q main",
    ] {
        let repo = Sandbox::with_w().after("work w a/f mine; land b/f lead");
        repo.sh(&format!(
            "git -C $T/w {how}; teamtree check; teamtree cleanup"
        ));
        assert_eq!(repo.sh("cat a/f b/f"), "mine\nlead");
    }
}

#[test]
fn undoing_what_was_merged_in_is_a_violation() {
    let repo = Sandbox::new().after("teamtree up api=a/; teamtree up t=b/ --after api; work api a/f new; land c lead; teamtree sync t; sneak t a/f a");
    repo.fails("teamtree check t", 3).says("a/f");
}

#[test]
fn an_edit_that_a_rename_carries_into_anothers_folder_is_stopped() {
    let repo = Sandbox::new().after("seq 20 > a/f; save; teamtree up w=a/ x=b/; git mv a/f b/g; save; seq 21 > $T/w/a/f; git -C $T/w commit -qam more");
    repo.sh(&repo.fails("teamtree merge", 3).says("b/g").hint("To drop"));
    assert_eq!(repo.sh("teamtree cleanup >&2; tail -1 b/g"), "20");
}

#[test]
fn two_who_reach_the_gate_with_one_free_file_are_both_named() {
    let repo = Sandbox::new().after("teamtree up p q; sneak p a/f 1; sneak q a/f 2");
    let refused = repo
        .fails("teamtree merge p", 3)
        .says("p may not write a/f")
        .says("q has changed it too");
    repo.sh(&refused.hint("claim"));
    repo.sh(&repo.fails("teamtree cleanup", 3).hint("To drop"));
    assert_eq!(repo.sh("teamtree cleanup >&2; cat a/f"), "1");
}

#[test]
fn an_unmodified_owner_stays_while_another_has_changed_its_files() {
    let repo = Sandbox::with_w().after("teamtree up open idle=c/; sneak open a/f stray");
    for _ in 0..2 {
        repo.fails("teamtree cleanup", 3);
        assert_eq!(
            repo.sh("cat a/f; ls $T | xargs"),
            "a\nopen open.out w w.out"
        );
    }
}

#[test]
fn a_carried_file_in_any_commit_stops_the_merge_until_the_hint_is_followed() {
    let repo = Sandbox::new().after("put a/.env TOKEN; teamtree up w=a/; work w a/f 1");
    repo.sh("cd $T/w; git add -f a/.env; git commit -qn -m oops; git rm -q --cached a/.env; git commit -qm untrack; work w a/g 2");
    repo.sh(&repo
        .fails("teamtree cleanup", 3)
        .says("a/.env")
        .hint("without it"));
    assert_eq!(
        repo.sh("teamtree cleanup >&2; cat a/f a/g; git log --format=%s main -- a/.env"),
        "1\n2"
    );
}

#[test]
fn a_carried_file_cannot_land_through_a_teammate_that_synced_it() {
    let repo = Sandbox::with_w().after("teamtree up v=b/ --no-carry --after w; git -C $T/w add -f .env; sneak w a/f 1; git -C $T/w rm -q --cached .env; sneak w a/g 1
        land c lead; teamtree sync; work v b/f 1");
    for name in ["w", "v"] {
        repo.sh(&repo
            .fails("teamtree cleanup", 3)
            .hint(&format!("drop {name}")));
    }
    assert_eq!(
        repo.sh(
            "teamtree cleanup >&2; cat a/f b/f c; git log --full-history --format=%s main -- .env"
        ),
        "1\n1\nlead"
    );
}

#[test]
fn read_only_and_scratch_teammates_never_stop_the_merge() {
    let repo = Sandbox::with_w().after("teamtree up r --mode read-only; teamtree up s --mode scratch; work w a/f 1; sneak r b/f r; work s a/f s; put $T/s/new 1");
    repo.fails("teamtree check r", 3).says("read-only");
    let report = repo.run("teamtree cleanup --json").exits(0).json();
    assert_eq!(
        report["teammates"][2]["diffstat"],
        json!({"files": 2, "added": 2, "removed": 1})
    );
    assert_eq!(
        repo.sh("cat a/f b/f; teamtree restore s >&2; cat $T/s/a/f $T/s/new"),
        "1\nb\ns\n1"
    );
}

#[test]
fn merging_a_scratch_winner_claims_its_files() {
    let repo = Sandbox::new().after(
        "teamtree up x=b/; teamtree up s t u --mode scratch; work s a/f s; work t a/f t; work u b/f u; teamtree merge",
    );
    assert_eq!(repo.sh("cat a/f; teamtree merge s >&2; cat a/f"), "a\ns");
    assert_eq!(owners(&repo, "a/f"), "s");
    repo.fails("teamtree merge u", 3).says("x owns it");
    assert_eq!(
        repo.sh("teamtree undo >&2; teamtree merge t >&2; cat a/f"),
        "t"
    );
}

#[test]
fn into_checks_overlap_again() {
    let repo = Sandbox::with_w().after("teamtree up x=a/ --into other");
    repo.fails("teamtree merge x --into main", 3)
        .says("overlap");
    assert_eq!(repo.status_of("x")["target"], "other");
}

const PATTERNS: [&str; 9] = [
    "a/", "b", "a/t/", "**/*.md", "a/*", "!a/t/", "{a,b}/t/", "*.md", "b/f",
];
const PATHS: [&str; 8] = [
    "a/f",
    "b/f",
    "a/t/x",
    "b/t/x.md",
    "top.md",
    "c/new",
    "a/n.md",
    "a/t/[id].ts",
];

proptest! {
    #![proptest_config(seeded(40))]

    #[test]
    fn owner_both_guards_check_and_the_gate_agree(
        own in prop::sample::subsequence(&PATTERNS[..], 0..3),
        other in prop::sample::subsequence(&PATTERNS[..], 1..3),
        shared in prop::sample::subsequence(&PATTERNS[..], 0..2),
        path in prop::sample::select(&PATHS[..]),
    ) {
        let repo = Sandbox::new().team_file(&format!("shared = {shared:?}\n[teammates.w]\nowns = {own:?}\n[teammates.x]\nowns = {other:?}"));
        if repo.run("teamtree up").code == 3 {
            return Ok(());
        }
        let by_owner = repo.json(&format!("owner '{path}'"))["paths"][0]["writers"].as_array().unwrap().contains(&json!("w"));
        repo.sh(&format!("put \"$T/w/{path}\" new; git -C $T/w add -A"));
        let by_check = repo.run("teamtree check w").code == 0;
        let by_commit = repo.run("git -C $T/w commit -qm try").code == 0;
        let by_gate = repo.run("git -C $T/w commit -qn --allow-empty -m force; teamtree merge").code == 0;
        let payload = json!({"tool_name": "write_file", "cwd": repo.worktree("w"), "tool_input": {"file_path": path}});
        let by_edit = repo.sh(&format!("echo '{payload}' | teamtree hook gemini")).is_empty();
        prop_assert_eq!([by_check, by_commit, by_edit, by_gate], [by_owner; 4]);
    }
}
