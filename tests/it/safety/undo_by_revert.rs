//! `undo` after later commits offers a revert, and the teammates come back with work that lands again.

use crate::support::Sandbox;

/// `x` is after `w`, and has synced its work. Both have landed, and the lead has committed since.
fn landed(strategy: &str, finish: &str) -> Sandbox {
    Sandbox::with_team(&format!(
        "strategy = '{strategy}'\nteammates.w.owns = 'a/'\nteammates.x = {{ owns = 'b/', after = 'w' }}"
    ))
    .after("work w a/f 1; work w a/g 1; teamtree sync x; work x b/f 2")
    .after(&format!("teamtree {finish}; land notes mine"))
}

#[test]
fn the_hint_reverts_the_landing_and_the_work_can_land_again() {
    for strategy in ["merge", "squash", "rebase"] {
        let repo = landed(strategy, "cleanup");

        repo.sh(&repo.fails("teamtree undo", 4).hint("To revert"));

        repo.assert_prints("cat a/* b/* notes | xargs", "a b mine");
        repo.assert_prints("cat $T/x/a/* $T/x/b/* $T/x/notes | xargs", "1 1 2 mine");
        repo.sh("work w a/g better; teamtree cleanup");
        repo.assert_prints("cat a/* b/* notes | xargs", "1 better 2 mine");
    }
}

#[test]
fn a_teammate_keeps_what_it_has_done_since_the_landing() {
    for strategy in ["merge", "squash", "rebase"] {
        let repo = landed(strategy, "merge").after("work w a/f later; put $T/w/a/draft 1");

        repo.sh("teamtree undo --revert");

        repo.assert_prints("cat a/* | xargs", "a");
        repo.sh("teamtree cleanup --commit");
        repo.assert_prints("cat a/* b/* | xargs", "1 later 1 2");
    }
}

#[test]
fn the_leads_commits_do_not_follow_the_work_to_another_target() {
    for strategy in ["merge", "squash", "rebase"] {
        let repo = landed(strategy, "merge").after("git branch old $(git rev-list HEAD | tail -1)");
        repo.sh("teamtree undo --revert");

        let refusal = repo.fails("teamtree merge w --into old", 4);
        repo.sh(&refusal.hint("leave them out"));

        repo.sh("teamtree merge w");
        repo.assert_prints("git show old:a/g; git ls-tree old notes", "1");
    }
}

#[test]
fn a_revert_that_conflicts_changes_nothing() {
    let repo = landed("merge", "cleanup").after("land a/f mine");
    let before = repo.fingerprint();

    repo.fails("teamtree undo --revert", 4).says("a/f");

    assert_eq!(repo.fingerprint(), before);
}

#[test]
fn a_crash_at_any_step_is_finished_by_running_it_again() {
    for step in 1.. {
        let repo = landed("squash", "merge");

        let first = repo.run(&format!("TEAMTREE_CRASH_AT={step} teamtree undo --revert"));
        if first.code != 0 {
            repo.sh("teamtree undo --revert");
        }

        repo.assert_prints(
            "cat a/* b/* | xargs; git log --oneline | grep -c Revert",
            "a b\n1",
        );
        repo.assert_prints("teamtree cleanup > /dev/null; cat a/* b/* | xargs", "1 1 2");
        if first.code == 0 {
            break;
        }
    }
}
