use crate::support::Sandbox;

fn team(strategy: &str) -> Sandbox {
    let file = format!(
        "strategy = '{strategy}'\nshared = 'log'\n[teammates.w]\nowns = 'a/'\n[teammates.x]\nowns = 'b/'\n[teammates.t]\nowns = 't/'\nafter = 'w'"
    );
    Sandbox::new()
        .team_file(&file)
        .after("put log 0; save; teamtree up")
}

#[test]
fn it_brings_the_target_and_those_before_and_stashes_nothing() {
    let repo = team("merge").after("work w a/f api; work x b/f no; land c lead; work t t/1 test; put $T/t/t/2 draft; git config merge.autoStash true; teamtree sync t");
    assert_eq!(
        repo.sh("cd $T/t; cat a/f b/f c t/2 | xargs; git stash list; teamtree diff t --name-only"),
        "api b lead draft\nt/1\nt/2"
    );
    let tip = repo.sh("git rev-parse teamtree/t");
    assert_eq!(
        repo.sh("teamtree sync t >&2; git rev-parse teamtree/t"),
        tip
    );
}

#[test]
fn it_overwrites_no_edit_and_no_ignored_file() {
    for (mine, file) in [
        ("put $T/w/log mine", "log"),
        ("put $T/w/scratch/x mine", "scratch/x"),
    ] {
        let repo = team("merge")
            .after("work w a/f 1; put log 1; put scratch/x 1; git add -f scratch; save")
            .after(mine);
        repo.fails("teamtree sync w", 4).says(file);
        assert_eq!(repo.sh(&format!("cat $T/w/{file}")), "mine");
    }
}

#[test]
fn a_conflict_between_teammates_is_settled_by_following_the_hints() {
    for strategy in ["merge", "squash"] {
        let repo = team(strategy).after("put $T/w/a/f 1; work w log w; work x log x; land c lead");
        let settle = repo.fails("teamtree cleanup", 4).hint("sync x --with w");
        let finish = repo.fails(&settle, 4).hint("Edit those");
        assert_eq!(
            repo.sh(
                "git -C $T/x status --porcelain; grep -c '^[<=>]' $T/x/log; teamtree check >&2"
            ),
            "M  a/f\nUU log\n3"
        );
        repo.fails("teamtree cleanup", 5).says("middle of a merge");
        assert_eq!(
            repo.sh(&format!(
                "put $T/x/log both; {finish} >&2; teamtree cleanup >&2; cat log a/f"
            )),
            "both\n1"
        );
    }
}

#[test]
fn a_conflict_with_the_target_changes_nothing_until_its_owner_asks_for_it() {
    for strategy in ["merge", "squash"] {
        let repo = team(strategy)
            .after("put $T/w/a/tmp 1; work w a/f 1; teamtree merge; rm $T/w/a/tmp; work w a/f 2; land a/f lead");
        let before = repo.sh("git rev-parse teamtree/w; git -C $T/w status");
        let settle = repo.fails("teamtree sync w", 4).hint("settle");
        assert_eq!(
            repo.sh("git rev-parse teamtree/w; git -C $T/w status"),
            before
        );
        repo.sh(&repo.fails(&settle, 4).hint("call it off"));
        assert_eq!(
            repo.sh("git rev-parse teamtree/w; git -C $T/w status"),
            before
        );
        let finish = repo.fails(&settle, 4).hint("Edit those");
        assert_eq!(
            repo.sh(&format!(
                "put $T/w/a/f both; {finish} >&2; teamtree cleanup >&2; cat a/*"
            )),
            "both"
        );
    }
}

#[test]
fn with_refuses_a_cycle_and_names_the_other_way_round() {
    team("merge")
        .fails("teamtree sync w --with t", 2)
        .says("teamtree sync t --with w");
}

#[test]
fn it_follows_a_teammate_that_works_on_after_a_squash() {
    let repo = team("squash")
        .after("work w a/f 1; teamtree merge w; work t t/1 1; teamtree sync t; work w a/f 2; teamtree sync t");
    assert_eq!(
        repo.sh("cat $T/t/a/f; teamtree cleanup >&2; cat a/f t/1"),
        "2\n2\n1"
    );
}

#[test]
fn it_refreshes_only_untouched_carried_files() {
    let repo =
        team("merge").after("put $T/x/.env MINE; put .env NEW; put new.local 1; teamtree sync");
    assert_eq!(
        repo.sh("cat $T/w/.env $T/x/.env $T/w/new.local; git -C $T/w status --porcelain"),
        "NEW\nMINE\n1"
    );
    assert_eq!(
        repo.json("cleanup w")["teammates"][0]["rescued"],
        serde_json::json!([])
    );
}
