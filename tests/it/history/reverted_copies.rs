//! Changes that someone takes back after another branch has them.

use crate::support::Sandbox;

const LEAVE_OUT: &str = "--assume landed";
const AS_PLAIN_GIT: &str = "--assume new";

/// `w` and `u` own a folder each. `v` owns nothing, so that no violation would stop it.
fn team(strategy: &str) -> Sandbox {
    Sandbox::with_team(&format!(
        "shared = 'log'
        strategy = '{strategy}'
        teammates.w.owns = 'a/'
        teammates.u.owns = 'u/'
        teammates.v.after = ['w', 'u']"
    ))
}

/// Follows a hint of the refused merge, and then lists the files as `files` does.
#[track_caller]
fn files_after(repo: &Sandbox, hint: &str) -> String {
    let before = repo.sh("git rev-parse main");
    let refusal = repo.fails("teamtree merge", 4);
    assert_eq!(repo.sh("git rev-parse main"), before);
    repo.sh(&refusal.hint(hint));
    files(repo)
}

/// Cleans up, and lists the target's files but for those of the fixture.
#[track_caller]
fn files(repo: &Sandbox) -> String {
    repo.sh("teamtree cleanup");
    repo.sh("git ls-files ':!*/f' ':!.gitignore' ':!*.toml' | xargs")
}

#[track_caller]
fn assert_not_in_history(repo: &Sandbox, words: &str) {
    let history = repo.sh("git log -p -m main");
    assert!(!history.contains(words), "{history}");
}

const PULL_REQUEST: &str = "git clone -q . $S/o
    git -C $S/o merge -q --squash origin/teamtree/w; git -C $S/o commit -qm pr
    git remote add origin $S/o; git fetch -q; git branch -qu origin/main";

#[test]
fn what_the_lead_dropped_from_the_base_does_not_come_back() {
    for (drop, hint, expected) in [
        (
            "git reset -q --soft HEAD~; git rm -qf a/key; save",
            LEAVE_OUT,
            "a/new a/ok",
        ),
        ("git reset -q --hard HEAD~", LEAVE_OUT, "a/new"),
        ("git reset -q --hard HEAD~; land c 1", LEAVE_OUT, "a/new c"),
        (
            "git reset -q --hard HEAD~",
            AS_PLAIN_GIT,
            "a/key a/new a/ok",
        ),
    ] {
        let repo = Sandbox::new().after("put a/key 1; put a/ok 1; save; teamtree up w=a/");
        repo.sh("work w a/new 1");
        repo.sh(drop);

        repo.fails("teamtree sync w", 4).says("would bring back");
        assert_eq!(files_after(&repo, hint), expected, "{drop}");
    }
}

#[test]
fn what_the_target_dropped_stays_out_however_the_teammate_took_it_in() {
    // Of a copy, nobody can tell whether the teammate has meant it as its own work.
    for (take_in, is_a_copy) in [
        ("teamtree sync w", false),
        ("git merge -q --no-edit main", false),
        ("git rebase -q main", false),
        ("git cherry-pick main", true),
        ("git merge -q --squash main; git commit -qnm x", true),
        ("git checkout -q main -- a/key; git commit -qnm x", true),
    ] {
        let repo = Sandbox::with_w().after("work w a/one 1; put c 1; put a/key hunter2; save");
        repo.sh(&format!("cd $T/w; {take_in}; work w a/two 2"));
        repo.sh("git rm -q a/key; git commit -q --amend -m clean");

        let landed = if is_a_copy {
            files_after(&repo, LEAVE_OUT)
        } else {
            files(&repo)
        };

        assert_eq!(landed, "a/one a/two c", "{take_in}");
        assert_not_in_history(&repo, "hunter2");
    }
}

#[test]
fn a_dropped_commit_stays_out_of_history_when_its_files_are_gone_already() {
    for strategy in ["merge", "squash"] {
        let repo = team(strategy).after("land a/key hunter2; teamtree sync w; work w a/one 1");
        repo.sh("git reset -q --hard HEAD~; cd $T/w; git rm -q a/key; save");

        repo.sh("teamtree merge; work w a/two 2");

        assert_eq!(files(&repo), "a/one a/two");
        assert_not_in_history(&repo, "hunter2");
    }
}

#[test]
fn only_the_lead_may_bring_back_what_was_dropped() {
    let repo = Sandbox::new().after("land a/key 1; teamtree up w=a/; work w a/new 1");
    repo.sh("git reset -q --hard HEAD~");

    repo.fails("cd $T/w; teamtree sync --assume new", 3)
        .says("only the lead");
}

#[test]
fn a_hint_gets_past_a_rewritten_target() {
    let repo = Sandbox::new().after("land b/f first; teamtree up w=a/; work w a/f 1");
    repo.sh("git reset -q --soft HEAD~; put b/f second; save");

    files_after(&repo, LEAVE_OUT);

    assert_eq!(repo.sh("cat a/f b/f"), "1\nsecond");
}

#[test]
fn a_target_that_was_only_reworded_or_rebased_stops_nobody() {
    for rewrite in [
        "git commit -q --amend -m reworded",
        "git switch -q --detach HEAD~; land c 1; git rebase -q HEAD main",
    ] {
        let repo = Sandbox::new().after("land a/one 1; teamtree up w=a/; work w a/two 1");
        let old = repo.sh("git rev-parse main");
        repo.sh(rewrite);

        assert!(files(&repo).starts_with("a/one a/two"), "{rewrite}");
        assert_not_in_history(&repo, &old);
        assert_eq!(repo.sh("git log -1 --format=%s main^2"), "w: a/two");
    }
}

#[test]
fn synced_work_that_its_source_dropped_does_not_land_with_another() {
    for strategy in ["merge", "squash"] {
        for (drop, expected) in [
            ("git -C $T/w reset -q --hard HEAD~", "u/1 v1 v2"),
            ("teamtree cleanup --discard w u", "v1 v2"),
        ] {
            let repo = team(strategy).after("work v v1 1; work w log 1; work u u/1 1");
            repo.sh("teamtree sync v; work v v2 1");
            repo.sh(drop);

            assert_eq!(
                files_after(&repo, LEAVE_OUT),
                expected,
                "{strategy}: {drop}"
            );
        }
    }
}

#[test]
fn work_that_was_merged_with_git_and_then_discarded_does_not_land() {
    let repo = team("merge").after("work w log 1; work u u/1 1");
    repo.sh("git -C $T/u merge -q --no-edit teamtree/w; teamtree cleanup --discard w");

    assert_eq!(files_after(&repo, LEAVE_OUT), "u/1");
}

#[test]
fn one_command_clears_the_work_of_two_discarded_teammates() {
    let repo = team("merge").after("work v v1 1; work w a/1 1; work u u/1 1; land c 1");
    repo.sh("teamtree sync v; work v v2 1");

    let report = repo.json("cleanup --discard w u");
    repo.sh(report["tainted"][0]["command"].as_str().unwrap());

    assert_eq!(report["tainted"].as_array().unwrap().len(), 1);
    assert_eq!(files(&repo), "c v1 v2");
}

#[test]
fn a_teammate_keeps_its_own_share_of_a_merge_that_was_taken_back() {
    let take_back = "start=$(git rev-parse HEAD); teamtree merge; teamtree sync u
        work u u/2 1; git reset -q --hard $start";
    for strategy in ["merge", "squash"] {
        let alone = team(strategy).after("work u u/1 1").after(take_back);
        let with_w = team(strategy)
            .after("work u u/1 1; work w log 1")
            .after(take_back);
        with_w.sh("teamtree cleanup --discard w");

        assert_eq!(files(&alone), "u/1 u/2");
        assert_eq!(files_after(&with_w, LEAVE_OUT), "u/1 u/2");
    }
}

#[test]
fn a_revert_by_the_first_teammate_holds_for_the_one_after_it() {
    for (strategy, file) in [("merge", "a/1"), ("merge", "log"), ("squash", "log")] {
        for first in ["teamtree merge", "teamtree sync v"] {
            let repo = team(strategy).after(&format!("work w {file} 1; teamtree sync v"));
            repo.sh("work v v1 1; git -C $T/w revert HEAD; work v v2 2");

            repo.sh(first);

            assert_eq!(files(&repo), "v1 v2");
        }
    }
}

#[test]
fn an_amend_of_what_has_landed_is_not_ignored_even_after_gc() {
    for strategy in ["merge", "squash"] {
        for (hint, expected) in [(LEAVE_OUT, "a/good"), (AS_PLAIN_GIT, "a/bad a/good")] {
            let repo = team(strategy).after("put $T/w/a/bad 1; work w a/good 1; teamtree merge");
            repo.sh("cd $T/w; git rm -q a/bad; git commit -q --amend -m amended");
            repo.sh("teamtree gc --older-than 0");

            assert_eq!(repo.status_of("w")["action"], "keep");
            assert_eq!(files_after(&repo, hint), expected);
        }
    }
}

#[test]
fn rewording_what_has_landed_changes_nothing() {
    for strategy in ["merge", "squash"] {
        let repo = team(strategy).after("work w a/good 1; teamtree merge");
        repo.sh("git -C $T/w commit -q --amend -m reworded");

        assert_eq!(files(&repo), "a/good");
    }
}

#[test]
fn taking_back_a_commit_that_was_picked_out_of_order_is_not_ignored() {
    for (hint, expected) in [(LEAVE_OUT, "a/1"), (AS_PLAIN_GIT, "a/1 a/2")] {
        let repo = Sandbox::with_w().after("work w a/1 1; work w a/2 2");
        repo.sh("git cherry-pick teamtree/w; git -C $T/w revert HEAD");

        assert_eq!(files_after(&repo, hint), expected);
    }
}

#[test]
fn a_revert_of_a_pull_request_that_is_fetched_but_not_pulled_waits_for_the_pull() {
    let repo = Sandbox::with_w().after("work w a/1 1").after(PULL_REQUEST);
    repo.sh("git -C $T/w revert HEAD");

    repo.sh(&repo.fails("teamtree cleanup", 4).hint("up to date"));

    assert_eq!(files_after(&repo, LEAVE_OUT), "");
}

#[test]
fn work_on_top_of_such_a_pull_request_waits_for_the_pull_too() {
    let repo = team("merge").after("work w a/1 1; teamtree sync v; work v v1 1");
    repo.sh(PULL_REQUEST);

    assert_eq!(files_after(&repo, "up to date"), "a/1 v1");
}
