//! What `sync` brings into a teammate's branch, and how it leaves a conflict.

use serde_json::json;

use crate::support::Sandbox;

/// `w`, `x` and `t` own a folder each and share `log`. `t` is after `w`.
fn team(strategy: &str) -> Sandbox {
    let file = format!(
        "strategy = '{strategy}'
        shared = 'log'
        teammates.w.owns = 'a/'
        teammates.x.owns = 'b/'
        teammates.t.owns = 't/'
        teammates.t.after = 'w'"
    );
    Sandbox::new()
        .team_file(&file)
        .after("put log 0; save; teamtree up")
}

#[test]
fn it_brings_the_target_and_those_before_and_stashes_nothing() {
    let repo = team("merge").after(
        "work w a/f api
        work x b/f no
        land c lead
        work t t/1 test
        put $T/t/t/2 draft
        git config merge.autoStash true",
    );

    repo.sh("teamtree sync t");

    repo.assert_prints("cd $T/t; cat a/f b/f c t/2 | xargs", "api b lead draft");
    repo.assert_prints("git stash list", "");
    repo.assert_prints("cd $T/t; teamtree diff t --name-only", "t/1\nt/2");

    let tip = repo.sh("git rev-parse teamtree/t");
    repo.sh("teamtree sync t");

    repo.assert_prints("git rev-parse teamtree/t", &tip);
}

#[test]
fn it_overwrites_no_edit_and_no_ignored_file() {
    for file in ["log", "scratch/x"] {
        let repo = team("merge").after("work w a/f 1");
        repo.sh("put log 1; put scratch/x 1; git add -f scratch; save");
        repo.sh(&format!("put $T/w/{file} mine"));

        repo.fails("teamtree sync w", 4).says(file);

        repo.assert_prints(&format!("cat $T/w/{file}"), "mine");
    }
}

#[test]
fn a_conflict_between_teammates_is_resolved_by_following_the_hints() {
    for strategy in ["merge", "squash"] {
        let repo = team(strategy).after("put $T/w/a/f 1; work w log w; work x log x; land c lead");

        let start = repo.fails("teamtree cleanup", 4).hint("sync x --with w");
        let finish = repo.fails(&start, 4).hint("Edit those");

        repo.assert_prints("git -C $T/x status --porcelain", "M  a/f\nUU log");
        repo.assert_prints("grep -c '^[<=>]' $T/x/log", "3");
        repo.sh("teamtree check");
        repo.fails("teamtree cleanup", 5).says("middle of a merge");

        repo.sh(&format!("put $T/x/log both; {finish}"));
        repo.sh("teamtree cleanup");

        repo.assert_prints("cat log a/f", "both\n1");
    }
}

#[test]
fn a_conflict_with_the_target_changes_nothing_until_its_owner_asks_for_it() {
    let state_of_w = "git rev-parse teamtree/w; git -C $T/w status";
    for strategy in ["merge", "squash"] {
        let repo = team(strategy).after(
            "put $T/w/a/tmp 1; work w a/f 1; teamtree merge
            rm $T/w/a/tmp; work w a/f 2
            land a/f lead",
        );
        let before = repo.sh(state_of_w);

        let start = repo.fails("teamtree sync w", 4).hint("To resolve");

        repo.assert_prints(state_of_w, &before);

        repo.sh(&repo.fails(&start, 4).hint("call it off"));

        repo.assert_prints(state_of_w, &before);

        let finish = repo.fails(&start, 4).hint("Edit those");
        repo.sh(&format!("put $T/w/a/f both; {finish}"));
        repo.sh("teamtree cleanup");

        repo.assert_prints("cat a/*", "both");
    }
}

#[test]
fn with_refuses_a_cycle_and_names_the_other_way_round() {
    let repo = team("merge");

    let refusal = repo.fails("teamtree sync w --with t", 2);

    refusal.says("teamtree sync t --with w");
}

#[test]
fn it_follows_a_teammate_that_works_on_after_a_squash() {
    let repo = team("squash").after(
        "work w a/f 1; teamtree merge w
        work t t/1 1; teamtree sync t
        work w a/f 2",
    );

    repo.sh("teamtree sync t");

    repo.assert_prints("cat $T/t/a/f", "2");

    repo.sh("teamtree cleanup");

    repo.assert_prints("cat a/f t/1", "2\n1");
}

#[test]
fn it_refreshes_only_untouched_carried_files() {
    let repo = team("merge").after("put $T/x/.env MINE; put .env NEW; put new.local 1");

    repo.sh("teamtree sync");

    repo.assert_prints("cat $T/w/.env $T/x/.env $T/w/new.local", "NEW\nMINE\n1");
    repo.assert_prints("git -C $T/w status --porcelain", "");
    repo.sh("test -s .git/teamtree/set-aside/*-w-*/.env");
    assert_eq!(repo.json("cleanup w")["teammates"][0]["rescued"], json!([]));
}

#[test]
fn the_repositorys_own_post_merge_hook_runs_wherever_it_lies() {
    for install in [
        "hook post-merge 'touch $S/ran'",
        "hook post-merge 'touch $S/ran'; mv .git/hooks $S/hooks; git config core.hooksPath $S/hooks",
    ] {
        let repo = Sandbox::with_w().after("land notes 1").after(install);

        repo.sh("teamtree sync; test -e $S/ran");
    }
}
