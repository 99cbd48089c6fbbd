//! Changes that someone takes back after another branch has them. Each refusal's hints are followed.

use crate::support::Sandbox;

/// `w` and `u` own a folder each. `v` owns nothing, so that no violation would stop it.
fn team(strategy: &str) -> Sandbox {
    Sandbox::with_team(&format!(
        "shared = 'log'\nstrategy = '{strategy}'\n[teammates.w]\nowns = 'a/'\n[teammates.u]\nowns = 'u/'\n\
        [teammates.v]\nafter = ['w', 'u']"
    ))
}

/// Follows a hint of the refused merge, cleans up, and lists the target's files but for the fixture's.
#[track_caller]
fn files_after(repo: &Sandbox, code: i32, hint: &str) -> String {
    let before = repo.sh("git rev-parse main");
    let refusal = repo.fails("teamtree merge", code);
    assert_eq!(repo.sh("git rev-parse main"), before);
    repo.sh(&refusal.hint(hint));
    files(repo)
}

#[track_caller]
fn files(repo: &Sandbox) -> String {
    repo.sh("teamtree cleanup >&2; git ls-files | grep -v -e '/f$' -e gitignore -e toml | xargs")
}

const PULL_REQUEST: &str =
    "git clone -q . $S/o; git -C $S/o merge -q --squash origin/teamtree/w; git -C $S/o commit -qm pr
    git remote add origin $S/o; git fetch -q; git branch -qu origin/main";

#[test]
fn what_the_lead_dropped_from_the_base_does_not_come_back() {
    for (drop, hint, expected) in [
        (
            "git rm -q a/key; git commit -q --amend -m amended",
            "leave them out",
            "a/new a/ok",
        ),
        ("git reset -q --hard HEAD~", "leave them out", "a/new"),
        (
            "git reset -q --hard HEAD~; land c 1; teamtree sync w",
            "leave them out",
            "a/new c",
        ),
        (
            "git reset -q --hard HEAD~; land c 1",
            "its own",
            "a/key a/new a/ok c",
        ),
    ] {
        let repo = Sandbox::new()
            .after("put a/key 1; put a/ok 1; save; teamtree up w=a/; work w a/new 1")
            .after(drop);
        assert_eq!(files_after(&repo, 4, hint), expected, "{drop}");
    }
}

#[test]
fn a_rewritten_target_has_a_way_on() {
    let repo = Sandbox::new()
        .after("land b/f first; teamtree up w=a/; work w a/f 1; put b/f second; git commit -qa --amend -m amended");
    files_after(&repo, 3, "leave them out");
    assert_eq!(repo.sh("cat a/f b/f"), "1\nsecond");
}

#[test]
fn a_target_that_was_only_reworded_or_rebased_stops_nobody() {
    for rewrite in [
        "git commit -q --amend -m reworded",
        "git switch -q --detach HEAD~; land c 1; git rebase -q HEAD main",
    ] {
        let repo = Sandbox::new()
            .after("land a/one 1; teamtree up w=a/; work w a/two 1")
            .after(rewrite);
        assert!(files(&repo).starts_with("a/one a/two"), "{rewrite}");
    }
}

#[test]
fn synced_work_that_its_source_dropped_does_not_land_with_another() {
    for strategy in ["merge", "squash"] {
        for (drop, expected) in [
            ("git -C $T/w reset -q --hard HEAD~", "u/1 v1 v2"),
            ("teamtree cleanup --discard w u", "v1 v2"),
            ("git -C $T/w revert HEAD; teamtree cleanup w", "u/1 v1 v2"),
        ] {
            let repo = team(strategy)
                .after("work v v1 1; work w log 1; work u u/1 1; teamtree sync v; work v v2 1");
            assert_eq!(
                files_after(&repo.after(drop), 4, "leave them out"),
                expected,
                "{strategy}: {drop}"
            );
        }
    }
}

#[test]
fn one_command_clears_the_work_of_two_discarded_teammates() {
    let repo = team("merge")
        .after("work v v1 1; work w a/1 1; work u u/1 1; land c 1; teamtree sync v; work v v2 1");
    let report = repo.json("cleanup --discard w u");
    assert_eq!(report["tainted"].as_array().unwrap().len(), 1);
    repo.sh(report["tainted"][0]["command"].as_str().unwrap());
    assert_eq!(files(&repo), "c v1 v2");
}

#[test]
fn a_teammate_keeps_its_own_share_of_a_merge_that_was_taken_back() {
    for strategy in ["merge", "squash"] {
        let taken_back =
            "teamtree merge; teamtree sync u; work u u/2 1; git reset -q --hard $start";
        let repo = team(strategy).after(&format!(
            "start=$(git rev-parse HEAD); work u u/1 1; {taken_back}"
        ));
        assert_eq!(files(&repo), "u/1 u/2");
        let repo = team(strategy).after(&format!(
            "start=$(git rev-parse HEAD); work u u/1 1; work w log 1; {taken_back}"
        ));
        assert_eq!(
            files_after(
                &repo.after("teamtree cleanup --discard w"),
                4,
                "leave them out"
            ),
            "u/1 u/2"
        );
    }
}

#[test]
fn a_revert_by_the_first_teammate_holds_for_the_one_after_it() {
    for (strategy, file) in [("merge", "a/1"), ("merge", "log"), ("squash", "log")] {
        let repo = team(strategy).after(&format!(
            "work w {file} 1; teamtree sync v; work v v1 1; git -C $T/w revert HEAD"
        ));
        // All in one second, as `--commit` makes a commit and its squash.
        repo.sh("export GIT_AUTHOR_DATE=2026-01-01T00:00Z; work v v2 2; teamtree merge");
        assert_eq!(files(&repo), "v1 v2");
    }
}

#[test]
fn an_amend_of_what_has_landed_is_not_ignored() {
    for strategy in ["merge", "squash"] {
        for (hint, expected) in [
            ("land the rewrite", "a/good"),
            ("keep what", "a/bad a/good"),
        ] {
            let repo = team(strategy).after("put $T/w/a/bad 1; work w a/good 1; teamtree merge");
            repo.sh("cd $T/w; git rm -q a/bad; git commit -q --amend -m amended");
            assert_eq!(repo.status_of("w")["action"], "keep");
            assert_eq!(files_after(&repo, 4, hint), expected);
        }
        let repo = team(strategy)
            .after("work w a/good 1; teamtree merge; git -C $T/w commit -q --amend -m reworded");
        assert_eq!(files(&repo), "a/good");
    }
}

#[test]
fn taking_back_a_commit_that_was_picked_out_of_order_is_not_ignored() {
    for (hint, expected) in [("land that too", "a/1"), ("keep what", "a/1 a/2")] {
        let repo = Sandbox::with_w().after(
            "work w a/1 1; work w a/2 2; git cherry-pick teamtree/w; git -C $T/w revert HEAD",
        );
        assert_eq!(files_after(&repo, 4, hint), expected);
    }
}

#[test]
fn work_on_top_of_a_pull_request_that_is_fetched_but_not_pulled_waits_for_the_pull() {
    let repo = Sandbox::with_w()
        .after("work w a/1 1")
        .after(PULL_REQUEST)
        .after("git -C $T/w revert HEAD");
    repo.fails("teamtree cleanup", 4);
    assert_eq!(files_after(&repo, 4, "up to date"), "");

    let repo = team("merge")
        .after("work w a/1 1; teamtree sync v; work v v1 1")
        .after(PULL_REQUEST);
    assert_eq!(files_after(&repo, 3, "up to date"), "a/1 v1");
}
