//! Work that landed without a merge commit, so that git's history does not record it.

use crate::support::Sandbox;

const SQUASH_BY_HAND: &str = "git merge -q --squash teamtree/w; save";
const PICK_BY_HAND: &str = "land b/f 1; git cherry-pick ..teamtree/w";

fn squashing() -> Sandbox {
    Sandbox::with_team(
        "strategy = 'squash'
        teammates.w.owns = 'a/'
        teammates.x.owns = 'b/'",
    )
}

/// Expects `cleanup` to stop with a question, answers it, and cleans up.
#[track_caller]
fn clean_up_assuming(repo: &Sandbox, reading: &str) {
    let refusal = repo.fails("teamtree cleanup", 4);
    repo.sh(&refusal.hint(&format!("--assume {reading}")));
    repo.sh("teamtree cleanup");
}

#[test]
fn after_a_squash_a_reverted_change_can_be_made_again() {
    let repo = squashing().after("work w a/f 1; teamtree merge; land a/f a; teamtree sync w");
    assert_eq!(repo.sh("cat $T/w/a/f"), "a");

    repo.sh("work w a/f 1; teamtree cleanup");

    assert_eq!(repo.sh("cat a/f"), "1");
}

#[test]
fn a_landing_outlives_its_teammate_the_undo_history_and_gc() {
    let repo = squashing().after("teamtree up x --after w; work w a/f 1; teamtree sync x");
    repo.sh("work w a/f 2; teamtree cleanup w");
    repo.sh("teamtree gc --older-than 0; git gc -q --prune=now");

    repo.sh("work x b/f 1; teamtree cleanup");

    assert_eq!(repo.sh("cat a/f b/f"), "2\n1");
}

#[test]
fn work_that_landed_by_hand_or_upstream_is_cleaned_up_without_a_question() {
    for landing in [
        SQUASH_BY_HAND,
        PICK_BY_HAND,
        "git merge -q --squash teamtree/w; save; land a/f later",
        "git merge -q --squash teamtree/w; save; git rm -q a/g; save",
        "git clone -q . $S/o; git -C $S/o merge -q --squash origin/teamtree/w
        git -C $S/o commit -qm pr
        git remote add origin $S/o; git fetch -q; git branch -qu origin/main",
    ] {
        let repo = Sandbox::with_w().after("work w a/f 1; put $T/w/a/g 1; work w a/f 2");
        repo.sh(landing);
        let tip = repo.sh("git rev-parse main");

        let report = repo.json("cleanup");

        assert_eq!(report["teammates"][0]["action"], "remove", "{landing}");
        assert_eq!(repo.sh("git rev-parse main"), tip);
    }
}

#[test]
fn a_squash_that_was_reworded_or_rebased_is_a_copy_like_any_other() {
    for rewrite in [
        "git commit -q --amend -m reworded",
        "git switch -q --detach HEAD~1; land c 1; git rebase -q HEAD main",
    ] {
        let repo = squashing().after("put $T/w/a/tmp 1; work w a/f 1; teamtree merge");
        repo.sh(rewrite);
        repo.sh("git reflog expire --all --expire=now; git gc -q --prune=now");
        repo.sh("rm $T/w/a/tmp; work w a/f 2");

        clean_up_assuming(&repo, "landed");

        assert_eq!(repo.sh("cat a/*"), "2");
    }
}

#[test]
fn one_who_synced_a_squash_and_later_work_is_not_blamed_when_that_work_goes_on() {
    let repo = squashing().after("teamtree up x --after w; work w a/f 1; teamtree merge");
    repo.sh("work w a/f 2; teamtree sync x");

    repo.sh("work w a/f 3; work x b/f 1; teamtree cleanup");

    assert_eq!(repo.sh("cat a/f b/f"), "3\n1");
}

#[test]
fn commits_from_the_same_second_are_not_taken_for_one_another() {
    let repo = squashing().after("land c 1; teamtree sync w; work w a/tmp 1; teamtree merge");
    repo.sh("rm $T/w/a/tmp; put $T/x/b/f 1");

    repo.sh("GIT_AUTHOR_DATE=2026-01-01T00:00Z teamtree merge --commit");
    repo.sh("work x b/f 2; teamtree cleanup");

    assert_eq!(repo.sh("git grep . a b c"), "a/f:a\nb/f:2\nc:1");
}

#[test]
fn new_work_after_a_squash_by_hand_lands_without_a_question() {
    let repo = Sandbox::with_w()
        .after("work w a/f 1")
        .after(SQUASH_BY_HAND);

    repo.sh("work w a/g 2; teamtree cleanup");

    assert_eq!(repo.sh("git grep . a"), "a/f:1\na/g:2");
}

#[test]
fn changing_the_same_files_after_a_squash_by_hand_asks_which_is_meant() {
    for landing in [SQUASH_BY_HAND, PICK_BY_HAND] {
        for (later, reading, expected) in [
            ("rm a/tmp", "landed", "a/f:1"),
            ("rm a/tmp", "new", "a/f:1\na/tmp:1"),
            ("put a/f 2; rm a/tmp", "landed", "a/f:2"),
            ("put a/f a; rm a/tmp", "landed", "a/f:a"),
        ] {
            let repo = Sandbox::with_w().after("work w a/f 1; work w a/tmp 1");
            repo.sh(&format!("{landing}; land c 1; cd $T/w; {later}; save"));

            clean_up_assuming(&repo, reading);

            assert_eq!(repo.sh("git grep . a"), expected, "{landing}; {later}");
        }
    }
}

#[test]
fn a_revert_is_noticed_after_a_squash_that_merged_lines() {
    for leads_line in [3, 17] {
        let repo = Sandbox::new().after("seq 20 > a/f; save; teamtree up w=a/");
        repo.sh(r#"work w a/f "$(sed 18s/.*/DEBUG/ a/f)""#);
        repo.sh(&format!(
            r#"land a/f "$(sed -e {leads_line}s/.*/lead/ -e 18s/.*/DEBUG/ a/f)""#
        ));
        repo.sh(r#"work w a/f "$(seq 20)""#);

        repo.fails("teamtree cleanup", 4).says("--assume landed");
    }
}

#[test]
fn a_squash_by_hand_is_remembered_when_its_teammate_goes() {
    let repo = Sandbox::with_w().after("teamtree up x --after w");
    repo.sh("put $T/w/a/tmp 1; work w a/f 1; teamtree sync x; work x b/f 2");
    repo.sh("rm $T/w/a/tmp; work w a/f 3");
    repo.sh(SQUASH_BY_HAND);

    repo.sh("teamtree cleanup w; teamtree cleanup");

    assert_eq!(repo.sh("git grep . a b"), "a/f:3\nb/f:2");
}

#[test]
fn a_deletion_after_a_squash_by_hand_conflicts_with_the_leads_edit() {
    let repo = Sandbox::with_w()
        .after("put $T/w/a/tmp 1; work w a/f 1")
        .after(SQUASH_BY_HAND);
    repo.sh("land a/tmp 2; cd $T/w; rm a/tmp; save");

    let answer = repo.fails("teamtree cleanup", 4).hint("--assume landed");
    let finish = repo.fails(&answer, 4).says("a/tmp").hint("Edit those");
    repo.sh(&format!("{finish}; teamtree cleanup"));

    assert_eq!(repo.sh("git grep . a"), "a/f:1\na/tmp:2");
}

#[test]
fn work_that_was_tried_on_the_target_and_reverted_is_never_taken_for_landed() {
    for trial in [
        "git merge -q --squash teamtree/w; save; git revert HEAD",
        "git merge -q --squash teamtree/w; save; land c 1; git revert HEAD~",
        "git cherry-pick -x ..teamtree/w; git revert HEAD HEAD~",
        "git cherry-pick -x ..teamtree/w; git revert HEAD~",
    ] {
        let repo = Sandbox::with_w()
            .after("work w a/one 1; work w a/two 2")
            .after(trial);

        clean_up_assuming(&repo, "new");

        assert_eq!(repo.sh("cat a/one a/two"), "1\n2", "{trial}");
    }
}

#[test]
fn a_line_that_another_teammate_landed_too_is_no_squash() {
    // With one date, the two teammates' commits even have the same id.
    for date in ["", "2026-01-01T00:00Z"] {
        for first in ["teamtree cleanup x", "true"] {
            let repo = Sandbox::with_team("shared = 'deps'\n[teammates.w]\n[teammates.x]");
            repo.sh(&format!(
                r#"export GIT_AUTHOR_DATE={date} GIT_COMMITTER_DATE={date}
                for name in w x; do
                    (cd $T/$name; put deps serde; save "${{GIT_AUTHOR_DATE:-$name}}")
                done
                work x b/f 1
                {first}"#
            ));

            repo.sh("git -C $T/w revert HEAD; work w a/f 1; teamtree cleanup");

            assert_eq!(repo.sh("cat deps"), "serde");
        }
    }
}

#[test]
fn an_earlier_squash_by_hand_does_not_hide_the_revert_of_a_later_landing() {
    let repo = Sandbox::with_w()
        .after("work w a/f 1")
        .after(SQUASH_BY_HAND);
    repo.sh("work w a/tmp 1; teamtree merge; git -C $T/w revert HEAD");

    repo.sh("teamtree cleanup");

    repo.assert_prints("git grep . a", "a/f:1");
}
