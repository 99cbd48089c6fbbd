//! The lead runs `git pull --rebase`, which replaces every commit that has landed.

use crate::support::Sandbox;

const PULL: &str = "colleague notes 1; git pull -q --rebase";

fn with_each_strategy(test: impl Fn(Sandbox)) {
    for strategy in ["merge", "squash", "rebase"] {
        let repo = Sandbox::new().team_file(&format!("strategy = '{strategy}'"));
        test(repo.after("save").with_origin().after("teamtree up w=a/"));
    }
}

#[test]
fn work_that_has_landed_is_cleaned_up_and_changes_nothing() {
    with_each_strategy(|repo| {
        repo.sh("work w a/f 1; teamtree merge; teamtree sync; work w a/f 2; teamtree merge");
        let tip = repo.sh(&format!("{PULL}; git rev-parse main"));

        repo.sh("teamtree cleanup");

        repo.assert_prints("git rev-parse main", &tip);
    });
}

#[test]
fn later_work_lands_without_the_replaced_commits_and_without_a_question() {
    with_each_strategy(|repo| {
        repo.sh("work w a/f 1; teamtree merge; teamtree sync; work w a/f 2; teamtree merge");
        repo.sh(PULL);

        repo.sh("work w a/f 1; teamtree cleanup");

        repo.assert_prints("cat a/f; git log --format=%s | grep -c '^w: a/f'", "1\n3");
    });
}

#[test]
fn an_amend_of_landed_work_is_still_asked_about() {
    with_each_strategy(|repo| {
        repo.sh(&format!(
            "put $T/w/a/bad 1; work w a/good 1; teamtree merge; {PULL}"
        ));
        repo.sh("cd $T/w; git rm -q a/bad; git commit -q --amend --no-edit");

        repo.sh(&repo.fails("teamtree cleanup", 4).hint("--assume landed"));
        repo.sh("teamtree cleanup");

        repo.assert_prints("ls a | xargs", "f good");
    });
}

#[test]
fn a_squash_by_hand_is_found_after_two_rebases() {
    let repo = Sandbox::new().with_origin().after("teamtree up w=a/");
    repo.sh("work w a/f 1; work w a/tmp 1; git merge -q --squash teamtree/w; save");
    repo.sh(&format!("{PULL}; colleague notes 2; git pull -q --rebase"));
    repo.sh("rm $T/w/a/tmp; work w a/f 2");

    repo.sh(&repo.fails("teamtree cleanup", 4).hint("--assume landed"));
    repo.sh("teamtree cleanup");

    repo.assert_prints("git grep . a", "a/f:2");
}

#[test]
fn a_revert_does_not_come_back_through_the_teammates_own_merge() {
    let repo = Sandbox::new().team_file("shared = 'list'");
    let repo = repo.after("save").with_origin().after("teamtree up w=a/");
    repo.sh(&format!(
        "land list 1; teamtree sync; work w a/f 1; {PULL}; git revert HEAD"
    ));
    repo.sh("git -C $T/w merge -q --no-edit main; test -e $T/w/list");

    repo.sh(&repo.fails("teamtree cleanup", 4).hint("--assume landed"));
    repo.sh("teamtree cleanup");

    repo.assert_prints("cat a/f; git ls-files list", "1");
}

#[test]
fn a_linear_strategy_makes_no_merge_of_what_a_teammate_has_pulled() {
    for strategy in ["squash", "rebase"] {
        let repo = Sandbox::new()
            .team_file(&format!("strategy = '{strategy}'"))
            .after("save")
            .with_origin()
            .after("teamtree up w=a/; work w a/f 1; land notes 1; colleague news 1")
            .after("git -C $T/w pull -q --rebase origin main");

        repo.sh("teamtree cleanup");

        repo.assert_prints(
            "git rev-list --merges main; cat a/f notes news | xargs",
            "1 1 1",
        );
        repo.assert_prints(
            "git pull -q --rebase; git rev-list --count origin/main..",
            "2",
        );
    }
}
