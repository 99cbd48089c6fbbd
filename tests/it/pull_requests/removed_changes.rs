//! What a teammate or a reviewer takes back stays out, whichever branch the work goes to next.

use super::rewritten_branches::{AMEND, files_on, review, squash_review, with_bad_work};
use crate::support::Sandbox;

/// Main moves on, and a reviewer rebases the joint branch `all` onto it.
fn rebase_joint_branch(repo: &Sandbox) {
    repo.sh("colleague other 1");
    review(repo, "all", "git rebase -q origin/main");
}

#[test]
fn a_take_back_reaches_a_joint_branch_that_a_reviewer_has_rebased() {
    let repo = with_bad_work().after("work x b/f 1; teamtree push --together all");
    rebase_joint_branch(&repo);

    repo.sh("cd $T/w; git rm -q a/bad; save");
    repo.sh("teamtree push --together all");

    assert_eq!(files_on(&repo, "all"), "a/f a/good");
}

#[test]
fn an_amend_or_a_discard_reaches_a_rebased_joint_branch() {
    for (take_back, left) in [
        (&*format!("cd $T/w; {AMEND}"), "a/f a/good"),
        ("teamtree cleanup --discard w", "a/f"),
    ] {
        let repo = with_bad_work().after("work x b/f 1; teamtree push --together all");
        rebase_joint_branch(&repo);

        repo.sh(take_back);
        repo.sh("teamtree push --together all");

        assert_eq!(files_on(&repo, "all"), left);
    }
}

const TAKE_ALL_BACK: [&str; 2] = [
    "git -C $T/w revert --no-edit HEAD",
    "git -C $T/w reset -q --hard HEAD~",
];

#[test]
fn a_teammate_stays_while_its_branch_offers_work_that_it_has_taken_back() {
    for take_back in TAKE_ALL_BACK {
        let repo = with_bad_work().after("teamtree push").after(take_back);

        repo.fails("teamtree push", 5).says("still offers it");
        let refusal = repo.fails("teamtree cleanup w", 5).says("still offers it");
        repo.sh(&refusal.hint("To give up"));

        repo.run("teamtree cleanup w").exits(0).says("removed");
    }
}

#[test]
fn work_that_was_all_taken_back_comes_off_a_joint_branch() {
    for take_back in TAKE_ALL_BACK {
        let repo = with_bad_work().after("work x b/f 1; teamtree push --together all");
        repo.sh(take_back);

        repo.sh(&repo.fails("teamtree cleanup w", 5).hint("To take it off"));
        repo.sh("work x b/f 2; teamtree push --together all; teamtree cleanup w");

        assert_eq!(files_on(&repo, "all"), "a/f");
    }
}

#[test]
fn the_top_of_a_stack_is_not_pushed_with_work_that_the_bottom_has_reverted() {
    let repo = with_bad_work().after("teamtree up x --after w; teamtree sync x; work x b/f 1");
    repo.sh(TAKE_ALL_BACK[0]);

    repo.sh(&repo.fails("teamtree push x", 4).hint("To put"));
    repo.sh("teamtree push x");

    assert_eq!(files_on(&repo, "teamtree/x"), "a/f");
}

#[test]
fn a_review_is_not_undone_by_a_push_to_another_branch() {
    let repo = with_bad_work().after("teamtree push --together all");
    review(&repo, "all", "git rm -q a/bad; save");
    let push = "teamtree push --together next";

    let refusal = repo.fails(push, 4).says("w lacks what others have done");
    repo.sh(&refusal.hint("To bring that in"));
    repo.sh(push);

    assert_eq!(files_on(&repo, "next"), "a/f a/good");
}

#[test]
fn an_amend_of_work_that_was_merged_meanwhile_is_asked_about() {
    for merge in [
        "git merge -q --no-ff --no-edit origin/teamtree/w",
        "git merge -q --ff-only origin/teamtree/w",
        "git merge -q --squash origin/teamtree/w; save",
    ] {
        let repo = with_bad_work().after("teamtree push");
        repo.sh(&format!("cd $S/other; git fetch -q; {merge}; git push -q"));
        repo.sh(&format!("git push -q origin :teamtree/w; cd $T/w; {AMEND}"));

        repo.sh(&repo.fails("teamtree cleanup w", 4).hint("had landed"));
        repo.sh("teamtree push w");

        assert_eq!(files_on(&repo, "teamtree/w"), "a/f a/good", "{merge}");
    }
}

#[test]
fn a_stack_is_pushed_after_its_top_has_synced_before_its_squashed_bottom() {
    let repo = with_bad_work().after("teamtree up x --after w; teamtree push");
    review(&repo, "teamtree/w", "true");
    squash_review(&repo, ":teamtree/w");
    repo.sh("work w a/more 1; work x b/f 1");

    repo.sh("teamtree sync x; teamtree sync; teamtree push");

    let own_commits = "git log --format=%s origin/main..origin/teamtree/x";
    repo.assert_prints(own_commits, "x: b/f\nw: a/more");
}

#[test]
fn drop_goes_back_to_a_reviewers_version_of_anothers_file() {
    for stray_edit in ["put $T/w/b/f stray", "sneak w b/f stray"] {
        let repo = with_bad_work().after("teamtree push");
        review(&repo, "teamtree/w", "put b/f reviewed; save");
        repo.sh(&format!("teamtree sync w; {stray_edit}"));

        repo.fails("teamtree push w", 3).says("b/f");
        repo.sh("teamtree drop w; teamtree push w; teamtree check w");

        repo.assert_prints("git show origin/teamtree/w:b/f", "reviewed");
    }
}

#[test]
fn a_reviewers_commit_stays_the_reviewers_when_the_teammate_rebases_it() {
    let repo = with_bad_work().after("teamtree push");
    review(&repo, "teamtree/w", "put b/f reviewed; save");
    repo.sh("teamtree sync w; colleague other 1; git fetch -q; git -C $T/w rebase -q origin/main");

    repo.sh("teamtree check w; teamtree sync w; teamtree push w");

    repo.assert_prints("git show origin/teamtree/w:b/f", "reviewed");
}

#[test]
fn a_first_push_is_known_after_a_crash_right_behind_it() {
    let joint = with_bad_work();
    let own = with_bad_work().after("work w a/more 1");

    joint.fails("TEAMTREE_CRASH_AT=2 exec teamtree push --together all", -1);
    own.fails("TEAMTREE_CRASH_AT=2 exec teamtree push", -1);
    review(&own, "teamtree/w", "git reset -q --hard HEAD~");

    joint
        .run("teamtree push --together all")
        .exits(0)
        .says("up to date");
    own.fails("work w a/next 1; teamtree push", 4)
        .says("w lacks what others have done");
}

#[test]
fn work_that_is_taken_back_during_verify_is_not_pushed() {
    for take_back in [
        "git -C $T/w reset -q --hard HEAD~",
        "cd $S/repo; env -u TEAMTREE_PATH -u TEAMTREE_NAME teamtree cleanup --discard w",
    ] {
        let file = format!("into = 'origin/main'\nverify = '{take_back}'");
        let repo = Sandbox::new().with_origin().team_file(&file);
        repo.sh("teamtree up w=a/ x=b/; work w a/f 1; work x b/f 1");

        repo.run("teamtree push").says("w changed during the push");

        repo.assert_prints("git ls-remote origin refs/heads/teamtree/w", "");
    }
}

#[test]
fn work_that_is_taken_back_during_verify_does_not_land() {
    let file = "verify = 'git -C $T/w reset -q --hard HEAD~'";
    let repo = Sandbox::new().team_file(file);
    repo.sh("teamtree up w=a/; work w a/good 1; work w a/bad 1");

    repo.run("teamtree merge")
        .says("w changed during the merge");

    repo.assert_prints("ls a", "f");
}

#[test]
fn an_amend_of_work_that_the_lead_has_merged_with_git_is_asked_about() {
    for how in ["--no-ff", "--ff-only"] {
        let repo = Sandbox::with_w().after("put $T/w/a/bad 1; work w a/good 1");
        repo.sh(&format!("git merge -q {how} teamtree/w; cd $T/w; {AMEND}"));

        repo.sh(&repo.fails("teamtree cleanup", 4).hint("had landed"));
        repo.sh("teamtree cleanup");

        repo.assert_prints("ls a | xargs", "f good");
    }
}

#[test]
fn taking_a_review_from_another_branch_keeps_later_work_in_the_same_file() {
    let repo = with_bad_work().after(r#"work w a/list "$(seq 20)"; teamtree push --together all"#);
    review(&repo, "all", "{ echo reviewed; seq 2 20; } > a/list; save");
    repo.sh("cd $T/w; echo later >> a/list; save");

    let push = "teamtree push --together next";
    repo.sh(&repo.fails(push, 4).hint("To bring that in"));
    repo.sh(push);

    repo.assert_prints(
        "git show origin/next:a/list | grep '[a-z]'",
        "reviewed\nlater",
    );
}

#[test]
fn another_teammates_edit_on_a_joint_branch_is_no_review() {
    let repo = Sandbox::new().with_origin().team_file("shared = ['list']");
    repo.sh("teamtree up w=a/ x=b/ --into origin/main; teamtree up x --after w");
    repo.sh("work w list 1; teamtree sync x; work x list 2; teamtree push --together all");

    repo.sh("teamtree push --together next");

    repo.assert_prints("git show origin/next:list", "2");
}

#[test]
fn a_push_that_git_refused_does_not_count_as_one() {
    let repo = with_bad_work().after("git push -q origin main:refs/heads/teamtree/w");
    repo.fails("hook pre-push 'exit 1'; teamtree push", 1);

    repo.sh("rm .git/hooks/pre-push; teamtree push");

    assert_eq!(files_on(&repo, "teamtree/w"), "a/bad a/f a/good");
}

#[test]
fn a_reset_for_the_next_task_takes_nothing_back_that_was_merged() {
    let repo = with_bad_work().after("teamtree push");
    review(&repo, "teamtree/w", "true");
    squash_review(&repo, ":teamtree/w");

    repo.sh("git -C $T/w reset -q --hard origin/main; work w a/next 1");
    repo.sh("teamtree sync w; teamtree push w");

    assert_eq!(files_on(&repo, "teamtree/w"), "a/bad a/f a/good a/next");
}

#[test]
fn a_review_of_anothers_file_outlasts_rebases_and_drops() {
    let repo = with_bad_work().after("teamtree push");
    for round in ["first", "second"] {
        review(&repo, "teamtree/w", &format!("put b/f {round}; save"));
        repo.sh("teamtree sync w; sneak w b/f stray; teamtree drop w; teamtree push w");
    }
    let rebased = with_bad_work().after("teamtree push");
    review(&rebased, "teamtree/w", "put b/f reviewed; save");
    for round in 1..=3 {
        rebased.sh(&format!(
            "teamtree sync w; teamtree push w; colleague other {round}"
        ));
        rebased.sh("git fetch -q; git -C $T/w rebase -q origin/main");
    }

    repo.assert_prints("git show origin/teamtree/w:b/f", "second");
    rebased.sh("teamtree push w");
    rebased.assert_prints("git show origin/teamtree/w:b/f", "reviewed");
}

#[test]
fn one_teammates_take_back_does_not_hold_up_anothers_push() {
    let repo = with_bad_work().after("teamtree push; work x b/f 1");
    repo.sh(TAKE_ALL_BACK[0]);

    repo.fails("teamtree push", 5).says("still offers it");

    repo.assert_prints("git show origin/teamtree/x:b/f", "1");
}

#[test]
fn a_teammate_stays_while_an_older_branch_offers_what_it_has_amended_away() {
    let repo = with_bad_work().after(&format!("teamtree push; cd $T/w; {AMEND}"));
    repo.sh("teamtree push --together all");
    review(&repo, "all", "true");
    squash_review(&repo, ":all");

    let refusal = repo
        .fails("teamtree cleanup w", 5)
        .says("origin/teamtree/w still offers it");
    repo.sh(&refusal.hint("To give up"));

    repo.run("teamtree cleanup w").exits(0).says("removed");
}

#[test]
fn a_discard_stops_the_push_to_a_joint_branch_that_a_reviewer_has_reworked() {
    let repo = with_bad_work().after("work x b/f 1; teamtree push --together all");
    review(
        &repo,
        "all",
        "git reset -q --soft origin/main; put a/good fixed; save",
    );

    repo.sh("teamtree cleanup --discard w; work x b/g 1");

    repo.sh(&repo
        .fails("teamtree push --together all", 4)
        .hint("a new branch"));

    assert_eq!(files_on(&repo, "all-2"), "a/f");
}

#[test]
fn work_that_a_new_teammate_does_again_is_not_taken_for_the_discarded_ones() {
    let repo = with_bad_work().after("teamtree push --together old; teamtree cleanup --discard w");
    repo.sh("teamtree up y=a/ --into origin/main; put $T/y/a/bad 1; work y a/good 1");
    repo.sh("teamtree push --together all");
    review(&repo, "all", "put notes 1; save");

    repo.sh("work y a/more 1; teamtree push --together all");

    assert_eq!(files_on(&repo, "all"), "a/bad a/f a/good a/more");
}
