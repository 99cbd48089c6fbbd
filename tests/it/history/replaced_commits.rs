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
fn a_teammates_amend_wins_in_the_branches_of_those_after_it() {
    for strategy in STRATEGIES {
        for sync in [":", "teamtree sync x"] {
            let repo = team(strategy)
                .after("work w a/slip 1; teamtree sync x")
                .after("cd $T/w; git rm -q a/slip; put a/f fixed; git commit -qa --amend -m fixed");

            repo.sh(&format!("{sync}; teamtree cleanup"));

            repo.assert_prints("cat a/* b/f | xargs", "fixed 2");
        }
    }
}

#[test]
fn a_sync_replaces_commits_that_were_merged_by_hand_and_amended_since() {
    for strategy in STRATEGIES {
        let repo = team(strategy)
            .after(
                "teamtree up y=c/; work w a/slip 1; git -C $T/y merge -q teamtree/w; work y c/f 3",
            )
            .after("cd $T/w; git rm -q a/slip; put a/f fixed; git commit -qa --amend -m fixed");

        repo.sh("teamtree sync y");

        repo.assert_prints("cd $T/y; cat a/* c/f | xargs", "fixed 3");
        repo.assert_prints(
            "teamtree cleanup > /dev/null; cat a/* c/f | xargs",
            "fixed 3",
        );
    }
}

#[test]
fn a_branch_that_sync_has_made_again_still_holds_what_others_merged_from_it() {
    let repo = team("merge")
        .after("teamtree up y=c/; land slip 1; teamtree sync w")
        .after("git rm -q slip; put other 1; git add other; git commit -q --amend -m other")
        .after("git -C $T/w merge -q main; work w a/g 1; git -C $T/y merge -q teamtree/w")
        .after("teamtree sync w --assume landed");

    repo.sh("teamtree sync y");

    repo.assert_prints("cd $T/y; test ! -e slip; cat a/f other | xargs", "1 1");
}

#[test]
fn a_rebase_by_hand_after_a_sync_brings_no_replaced_commit_back() {
    let repo = team("merge")
        .after("work w a/slip 1; teamtree sync x")
        .after("cd $T/w; git rm -q a/slip; put a/new 1; save; git commit -q --amend -m x")
        .after(
            "teamtree sync x; cd $T/w; git rm -q a/new; put a/f fixed; git commit -qa --amend -m x",
        );

    repo.sh("teamtree sync x; land other 1; git -C $T/x rebase -q main");

    repo.assert_prints("ls $T/x/a", "f");
}

#[test]
fn a_reset_asks_once_for_the_whole_team() {
    let repo = team("merge").after("git reset -q --hard HEAD~; land other 1");

    let question = repo
        .fails("teamtree cleanup", 4)
        .says("w, x would bring back");
    assert_eq!(question.stderr.matches("would bring back").count(), 1);
    repo.sh(&question.hint("leave them out"));

    repo.assert_prints(
        "teamtree cleanup > /dev/null; ls | xargs",
        "a b other teamtree.toml",
    );
}

#[test]
fn an_amend_that_takes_out_a_teammates_own_work_still_asks() {
    let repo = team("squash")
        .after("work w a/new 1; teamtree merge w; teamtree sync w; work w a/more 1")
        .after("git rm -q a/new; git commit -q --amend --no-edit");

    repo.fails("teamtree merge w", 4).says("a/new");
}

#[test]
fn a_plain_rebase_that_copies_a_replaced_commit_does_not_land_it() {
    let repo = team("merge")
        .after("land slip 1; teamtree sync w; git rm -q slip; put notes fixed; git commit -qa --amend -m fixed")
        .after("git -C $T/w rebase -q --no-fork-point main");

    repo.sh(&repo.fails("teamtree merge w", 4).hint("leave them out"));

    repo.assert_prints(
        "teamtree merge w > /dev/null; ls | xargs; cat a/f",
        "a b notes teamtree.toml\n1",
    );
}

/// Some of `w`'s work has landed and was undone, and a sync has then made its branch again.
fn with_a_rebuilt_branch() -> Sandbox {
    team("merge").after(
        "teamtree merge w; teamtree undo
        put notes fixed; git commit -qa --amend -m fixed
        work w a/new one; teamtree sync w; teamtree sync x",
    )
}

const AMEND: &str = "amend() ( cd $T/w; put a/new $1; git commit -qa --amend -m $1 )";

#[test]
fn an_amend_of_a_rebuilt_branch_replaces_only_its_last_commit() {
    let repo = with_a_rebuilt_branch();

    repo.sh(&format!("{AMEND}; amend two; teamtree sync x"));

    repo.assert_prints("cd $T/x; cat a/f a/new notes | xargs", "1 two fixed");
}

#[test]
fn a_commit_that_is_amended_before_and_after_it_lands_gets_a_question_and_no_conflict() {
    let repo = with_a_rebuilt_branch();
    repo.sh(&format!(
        "{AMEND}; amend two; teamtree sync x; teamtree merge; amend three"
    ));

    let asked = repo.fails("teamtree merge", 4);
    repo.sh(&asked.hint("--assume landed"));

    repo.assert_prints("teamtree merge > /dev/null; cat a/new", "three");
}

#[test]
fn work_that_is_left_only_in_an_undone_squash_is_still_its_teammates() {
    let repo = team("squash").after(
        "teamtree merge; work w a/g 3; teamtree sync w; teamtree undo
        land later typo; teamtree sync w; teamtree sync x
        put later fixed; git commit -qa --amend -m fixed; teamtree sync x
        work w a/h 4; teamtree sync w; teamtree sync x",
    );

    repo.sh("teamtree cleanup");

    repo.assert_prints("cat a/f b/f a/g a/h later | xargs", "1 2 3 4 fixed");
}
