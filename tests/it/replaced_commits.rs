//! An amend or a rebase says what it means: the new commits win over those that were only taken in.

use crate::support::Sandbox;

const STRATEGIES: [&str; 3] = ["merge", "squash", "rebase"];

/// `x` is after `w`. Both have started from a commit with a typo in `notes`, and have committed.
fn team(strategy: &str) -> Sandbox {
    Sandbox::new()
        .team_file(&format!(
            "strategy = '{strategy}'\nteammates.w.owns = 'a/'\nteammates.x = {{ owns = 'b/', after = 'w' }}"
        ))
        .after("save; land notes typo; teamtree up; work w a/f 1; work x b/f 2")
}

#[test]
fn the_leads_amend_or_rebase_wins_without_a_question() {
    for strategy in STRATEGIES {
        for rewrite in [
            "put notes fixed; git commit -qa --amend -m fixed",
            "put notes half; git commit -qa --amend -m half; put notes fixed; git commit -qa --amend -m fixed",
            "put notes fixed; git commit -qa --fixup HEAD; GIT_SEQUENCE_EDITOR=: git rebase -qi --autosquash HEAD~2",
        ] {
            let repo = team(strategy).after(rewrite);

            repo.sh("teamtree sync x; teamtree cleanup");

            repo.assert_prints("cat notes a/f b/f | xargs", "fixed 1 2");
            repo.assert_prints("git log --format=%h -G typo main", "");
        }
    }
}

#[test]
fn a_reset_still_asks() {
    let repo = team("merge").after("git reset -q --hard HEAD~; land other 1");

    repo.fails("teamtree cleanup", 4).says("would bring back");
}

#[test]
fn an_amend_that_takes_out_a_teammates_own_work_still_asks() {
    let repo = team("squash")
        .after("work w a/new 1; teamtree merge w; teamtree sync w; work w a/more 1")
        .after("git rm -q a/new; git commit -q --amend --no-edit");

    repo.fails("teamtree merge w", 4).says("a/new");
}
