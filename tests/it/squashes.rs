//! Work that landed without a merge commit, so that git's history does not record it.

use proptest::prelude::*;

use crate::support::{Sandbox, seeded};

fn squashing() -> Sandbox {
    Sandbox::with_team(
        "strategy = 'squash'\n[teammates.w]\nowns = 'a/'\n[teammates.x]\nowns = 'b/'",
    )
}

#[test]
fn after_a_squash_a_reverted_change_can_be_made_again() {
    let repo = squashing().after("work w a/f 1; teamtree merge; land a/f a; teamtree sync w");
    assert_eq!(
        repo.sh("cat $T/w/a/f; work w a/f 1; teamtree cleanup >&2; cat a/f"),
        "a\n1"
    );
}

#[test]
fn a_squashed_teammates_pin_outlives_it() {
    let repo = squashing().after(
        "teamtree up x --after w; work w a/f 1; teamtree sync x; work w a/f 2; teamtree cleanup w",
    );
    assert_eq!(
        repo.sh(
            "teamtree gc --older-than 0 >&2; git gc -q --prune=now; work x b/f 1; teamtree cleanup >&2; cat a/f b/f"
        ),
        "2\n1"
    );
}

#[test]
fn work_that_landed_by_hand_or_upstream_counts_as_landed() {
    for landing in [
        "git merge -q --squash teamtree/w; save",
        "git merge -q --squash teamtree/w; save; land a/f later",
        "land b/f 1; git cherry-pick ..teamtree/w",
        "git clone -q . $S/o; git -C $S/o merge -q --squash origin/teamtree/w; git -C $S/o commit -qm pr; git remote add origin $S/o; git fetch -q; git branch -qu origin/main",
    ] {
        let repo = Sandbox::with_w()
            .after("work w a/f 1; work w a/f 2")
            .after(landing);
        let tip = repo.sh("git rev-parse main");
        assert_eq!(
            repo.json("cleanup")["teammates"][0]["action"],
            "remove",
            "{landing}"
        );
        assert_eq!(repo.sh("git rev-parse main"), tip);
    }
}

#[test]
fn a_squash_that_was_reworded_or_rebased_still_counts() {
    for rewrite in [
        "git commit -q --amend -m reworded",
        "git switch -q --detach HEAD~1; land c 1; git rebase -q HEAD main",
    ] {
        let repo = squashing()
            .after("put $T/w/a/tmp 1; work w a/f 1; teamtree merge")
            .after(rewrite);
        repo.sh("git reflog expire --all --expire=now; git gc -q --prune=now; rm $T/w/a/tmp; work w a/f 2; teamtree cleanup");
        assert_eq!(repo.sh("cat a/*"), "2");
    }
}

#[test]
fn one_who_synced_a_squash_and_later_work_is_not_blamed_when_that_work_goes_on() {
    let repo = squashing().after(
        "teamtree up x --after w; work w a/f 1; teamtree merge; work w a/f 2; teamtree sync x",
    );
    assert_eq!(
        repo.sh("work w a/f 3; work x b/f 1; teamtree cleanup >&2; cat a/f b/f"),
        "3\n1"
    );
}

#[test]
fn a_commit_from_the_same_second_is_not_taken_for_a_rewritten_squash() {
    let repo = squashing().after(
        "land c 1; teamtree sync w; work w a/tmp 1; teamtree merge; rm $T/w/a/tmp; put $T/x/b/f 1",
    );
    repo.sh(
        "GIT_AUTHOR_DATE=2026-01-01T00:00Z teamtree merge --commit; work x b/f 2; teamtree cleanup",
    );
    assert_eq!(repo.sh("git grep . a b c"), "a/f:a\nb/f:2\nc:1");
}

#[test]
fn a_teammate_can_work_on_after_a_squash_by_hand() {
    for landing in [
        "git merge -q --squash teamtree/w; save",
        "land b/f 1; git cherry-pick ..teamtree/w",
    ] {
        for (later, expected) in [
            ("rm a/tmp", "a/f:1"),
            ("put a/f 2; rm a/tmp", "a/f:2"),
            ("put a/f a; rm a/tmp", "a/f:a"),
        ] {
            let repo = Sandbox::with_w()
                .after("work w a/f 1; work w a/tmp 1")
                .after(landing)
                .after("land c 1");
            repo.sh(&format!("(cd $T/w; {later}; save); teamtree cleanup"));
            assert_eq!(repo.sh("git grep . a"), expected, "{landing}; {later}");
        }
    }
}

#[test]
fn a_squash_by_hand_is_remembered_when_its_teammate_goes() {
    let repo = Sandbox::with_w()
        .after("teamtree up x --after w; put $T/w/a/tmp 1; work w a/f 1; teamtree sync x");
    repo.sh("work x b/f 2; rm $T/w/a/tmp; work w a/f 3; git merge -q --squash teamtree/w; save; teamtree cleanup w");
    assert_eq!(
        repo.sh("teamtree cleanup >&2; git grep . a b"),
        "a/f:3\nb/f:2"
    );
}

#[test]
fn a_squash_by_hand_is_remembered_when_its_teammate_syncs_or_lands() {
    for next in [
        "work w a/f 1; teamtree sync w",
        "teamtree merge w; work w a/f 1",
    ] {
        let repo = Sandbox::with_w().after(
            "teamtree up x=b/ --after w; work w a/f 1; git merge -q --squash teamtree/w; save",
        );
        repo.sh(&format!(
            "work w a/f a; teamtree sync x; {next}; teamtree cleanup"
        ));
        assert_eq!(repo.sh("cat a/f"), "1", "{next}");
    }
}

#[test]
fn a_deletion_after_a_squash_by_hand_conflicts_with_the_leads_edit() {
    let repo = Sandbox::with_w()
        .after("put $T/w/a/tmp 1; work w a/f 1; git merge -q --squash teamtree/w; save");
    repo.fails(
        "land a/tmp 2; (cd $T/w; rm a/tmp; save); teamtree cleanup",
        4,
    )
    .says("conflicts with main in a/tmp");
}

#[test]
fn work_that_was_tried_on_the_target_and_reverted_still_lands() {
    let edit = r#"land a/f "$(cat a/f; echo 6)""#;
    for (trial, end) in [
        ("git revert HEAD".into(), "5"),
        (format!("git revert HEAD; {edit}"), "5 6"),
        (format!("{edit}; git revert HEAD~"), "5 6"),
    ] {
        let repo = Sandbox::new().after(
            r#"land a/f "$(seq 5)"; teamtree up w=a/; put $T/w/a/g 1; work w a/f "$(seq 0 5)""#,
        );
        repo.sh(&format!(
            "git merge -q --squash teamtree/w; save; {trial}; teamtree cleanup"
        ));
        assert_eq!(
            repo.sh("cat a/g a/f | xargs"),
            format!("1 0 1 2 3 4 {end}"),
            "{trial}"
        );
    }
}

const MOVES: [&str; 13] = [
    "work w a/f a",
    "work w a/f 1",
    "work w a/f 2",
    "work w a/g new",
    "(cd $T/w; rm -f a/g; save)",
    "work x b/f b",
    "work x b/f 3",
    "teamtree merge w",
    "teamtree merge",
    "teamtree sync w",
    "teamtree sync x",
    "git restore --source teamtree/w --staged --worktree a; save",
    "land c $(git rev-parse HEAD)",
];

proptest! {
    #![proptest_config(seeded(12))]

    #[test]
    fn however_their_work_lands_the_target_ends_with_the_owners_files(
        is_squashing: bool,
        moves in prop::collection::vec(prop::sample::select(&MOVES[..]), 8..18),
    ) {
        let repo = if is_squashing { squashing() } else { Sandbox::with_w() }.after("teamtree up x=b/ --after w");
        let start = "export GIT_AUTHOR_DATE=2026-01-01T00:00Z; save() { git add -A; git commit -q --allow-empty -m work; }";
        repo.sh(&format!("{start}\n{}", moves.join("\n")));
        let owned = repo.sh("git -C $T/w grep . a; git -C $T/x grep . b");
        prop_assert_eq!(repo.sh("teamtree cleanup >&2; git grep . a b"), owned);
    }
}
