//! Pushing again after the teammate or a reviewer has taken something back.

use crate::support::Sandbox;

/// `w` has one commit, with the files `a/good` and `a/bad`.
pub fn with_bad_work() -> Sandbox {
    let repo = Sandbox::new().with_origin();
    repo.sh("teamtree up w=a/ x=b/ --into origin/main");
    repo.after("put $T/w/a/bad 1; work w a/good 1")
}

pub const AMEND: &str = "git rm -q a/bad; git commit -q --amend -m amended";

/// A reviewer runs a script on a pushed branch, and forces the result onto it.
pub fn review(repo: &Sandbox, branch: &str, script: &str) {
    repo.sh(&format!(
        "cd $S/other; git fetch -q; git switch -qC review origin/{branch}
        {script}
        git push -qf origin HEAD:{branch}; git switch -q main"
    ));
}

pub fn files_on(repo: &Sandbox, branch: &str) -> String {
    repo.sh(&format!(
        "git -C $S/origin.git ls-tree -r --name-only {branch} a | xargs"
    ))
}

#[test]
fn a_joint_branch_is_built_anew_after_an_amend_or_a_discard() {
    for (take_back, left) in [
        (format!("cd $T/w; {AMEND}"), "a/f a/good"),
        ("teamtree cleanup --discard w".into(), "a/f"),
    ] {
        let repo = with_bad_work().after("work x b/f 1; teamtree push --together all");
        repo.sh(&take_back);

        repo.sh("teamtree push --together all");

        assert_eq!(files_on(&repo, "all"), left);
    }
}

#[test]
fn a_joint_branch_with_a_reviewers_commit_is_not_built_anew() {
    let repo = with_bad_work().after("teamtree push --together all");
    review(&repo, "all", "put a/note 1; save");
    repo.sh("work w a/more 1; teamtree push --together all");
    repo.sh(&format!("cd $T/w; {AMEND}"));

    repo.sh("teamtree push --together all");

    assert_eq!(files_on(&repo, "all"), "a/f a/good a/more a/note");
}

#[test]
fn syncing_a_review_keeps_the_teammates_amend_or_reset() {
    for (take_back, left) in [
        (AMEND, "a/f a/good a/note"),
        ("git reset -q --hard HEAD~", "a/f a/note"),
    ] {
        let repo = with_bad_work().after("teamtree push");
        review(&repo, "teamtree/w", "put a/note 1; save");
        repo.sh(&format!("cd $T/w; {take_back}"));

        repo.sh("teamtree sync w; teamtree push");

        assert_eq!(files_on(&repo, "teamtree/w"), left);
    }
}

#[test]
fn syncing_a_review_keeps_the_reviewers_amend() {
    let repo = with_bad_work().after("teamtree push");
    review(&repo, "teamtree/w", AMEND);

    repo.sh("teamtree sync w; work w a/more 1; teamtree push");

    assert_eq!(files_on(&repo, "teamtree/w"), "a/f a/good a/more");
}

#[test]
fn a_commit_that_was_forced_off_the_branch_does_not_return() {
    let repo = with_bad_work().after("teamtree push");
    review(&repo, "teamtree/w", "put a/note 1; save");
    repo.sh("teamtree sync w");
    review(&repo, "teamtree/w", "git reset -q --hard HEAD~");
    repo.sh("work w a/more 1");

    repo.sh(&repo.fails("teamtree push", 4).hint("To bring that in"));
    repo.sh("teamtree push");

    assert_eq!(files_on(&repo, "teamtree/w"), "a/bad a/f a/good a/more");
}

#[test]
fn a_branch_that_was_merged_with_unknown_changes_is_not_pushed_again() {
    let repo = with_bad_work().after("teamtree push");
    review(&repo, "teamtree/w", "git rm -q a/bad; save");
    repo.sh("cd $S/other; git merge -q --squash review; save
        git push -q origin main :teamtree/w");

    for command in ["sync w", "push", "push --together all"] {
        repo.fails(&format!("teamtree {command}"), 4)
            .says("The result for a/bad depends");
    }
    repo.sh("teamtree push --again");
    assert_eq!(files_on(&repo, "teamtree/w"), "a/bad a/f a/good");
}

#[test]
fn a_reviewers_edit_of_a_free_file_goes_into_a_joint_branch() {
    let repo = with_bad_work().after("teamtree push");
    review(&repo, "teamtree/w", "put README reviewed; save");

    repo.sh("teamtree sync w; teamtree push --together all");

    assert_eq!(repo.sh("git -C $S/origin.git show all:README"), "reviewed");
}

#[test]
fn a_violation_that_was_pushed_with_plain_git_is_no_review() {
    let repo = with_bad_work().after("teamtree push; sneak w b/f theirs");
    repo.sh("git -C $T/w push -q origin teamtree/w");

    repo.fails("teamtree push", 3).says("w may not write b/f");
}

#[test]
fn a_share_ends_when_its_pull_request_is_merged() {
    let repo = with_bad_work().after("teamtree give x a/f --share; work x a/f 1; teamtree push x");
    repo.sh("git -C $S/origin.git update-ref refs/heads/main teamtree/x");

    repo.sh("teamtree sync x");

    repo.fails("work x a/f 2", 1).says("x may not write a/f");
}

#[test]
fn a_reviewers_revert_of_everything_is_not_taken_for_a_landing() {
    let repo = with_bad_work().after("teamtree push");
    review(&repo, "teamtree/w", "git revert --no-edit HEAD");
    repo.sh("work w a/more 1");

    repo.sh(&repo.fails("teamtree push", 4).hint("To bring that in"));
    repo.sh("teamtree push");

    assert_eq!(files_on(&repo, "teamtree/w"), "a/f a/more");
}

#[test]
fn a_reviewers_revert_on_a_joint_branch_stays() {
    let repo = with_bad_work().after("teamtree push --together all");
    review(&repo, "all", "git rm -q a/bad a/good; save");

    repo.sh("work w a/more 1; teamtree push --together all");

    assert_eq!(files_on(&repo, "all"), "a/f a/more");
}

#[test]
fn work_that_was_forced_off_a_joint_branch_does_not_return() {
    let repo = with_bad_work().after("work x b/new 1; teamtree push --together all");
    review(&repo, "all", "git reset -q --hard HEAD~");
    repo.sh("work w a/more 1");

    repo.sh("teamtree push --together all");

    assert_eq!(
        repo.sh("git ls-tree --name-only origin/all a/more b/new"),
        "a/more"
    );
}

#[test]
fn a_joint_branch_waits_for_the_review_of_a_teammates_own() {
    let repo = with_bad_work().after("teamtree push");
    review(&repo, "teamtree/w", "git rm -q a/bad; save");

    let refusal = repo.fails("teamtree push --together all", 4);
    repo.sh(&refusal.hint("To bring that in"));
    repo.sh("teamtree push --together all");

    assert_eq!(files_on(&repo, "all"), "a/f a/good");
}

/// Squashes what the reviewer has into `main`, and deletes the given branches.
pub fn squash_review(repo: &Sandbox, to_delete: &str) {
    repo.sh(&format!(
        "cd $S/other; git merge -q --squash review; save
        git push -q origin main {to_delete}"
    ));
}

#[test]
fn a_reviewers_amend_still_counts_after_the_merge() {
    let repo = with_bad_work().after("teamtree push");
    review(&repo, "teamtree/w", AMEND);
    squash_review(&repo, "");
    repo.sh("work w a/more 1");

    repo.sh(&repo
        .fails("teamtree push", 4)
        .hint("To put its own commits"));
    repo.sh("teamtree push");

    assert_eq!(files_on(&repo, "teamtree/w-2"), "a/f a/good a/more");
}

#[test]
fn the_top_of_a_stack_does_not_bring_back_what_review_took_from_the_bottom() {
    let repo = with_bad_work().after("teamtree up x --after w; teamtree sync x");
    repo.sh("work x b/f 1; teamtree push");
    review(&repo, "teamtree/w", "git rm -q a/bad; save");
    squash_review(&repo, ":teamtree/w");

    repo.sh(&repo.fails("teamtree sync x", 4).hint("If they had landed"));
    repo.sh("teamtree sync x; teamtree push x");

    assert_eq!(files_on(&repo, "teamtree/x"), "a/f a/good");
}

#[test]
fn a_new_branch_is_not_stacked_on_one_that_the_remote_has_deleted() {
    let repo = with_bad_work().after("teamtree push; teamtree up x --after w; teamtree sync x");
    repo.sh("work x b/f 1; git -C $S/other push -q origin :teamtree/w");

    let refused = repo.fails("teamtree push x", 5).says("x builds on w");

    repo.sh(&refused.hint("together"));
    repo.assert_prints(
        "git ls-remote origin 'refs/heads/teamtree/*' | grep -c .",
        "2",
    );
}

#[test]
fn work_from_a_joint_branch_with_unknown_changes_is_not_pushed_again() {
    let repo = with_bad_work().after("teamtree push --together all");
    review(&repo, "all", "git rm -q a/bad; save");
    squash_review(&repo, ":all");

    let push = "teamtree push --together next";
    repo.sh(&repo
        .fails(&format!("work w a/more 1; {push}"), 4)
        .hint("If they had landed"));
    repo.sh(push);

    assert_eq!(files_on(&repo, "next"), "a/f a/good a/more");
}

#[test]
fn a_commit_that_was_forced_off_returns_through_no_other_branch() {
    let repo = with_bad_work().after("work w a/more 1; teamtree up x --after w; teamtree sync x");
    repo.sh("work x b/f 1; teamtree push");
    review(&repo, "teamtree/w", "git reset -q --hard HEAD~");
    repo.sh("work x b/f 2");

    for push in ["teamtree push x", "teamtree push --together all"] {
        repo.fails(push, 4)
            .says("w lacks what others have done on origin/teamtree/w");
    }
}

#[test]
fn a_reviewers_amend_of_a_joint_branchs_merge_commit_stays() {
    let repo = with_bad_work().after("teamtree push --together all");
    review(&repo, "all", AMEND);

    repo.sh("work w a/more 1; teamtree push --together all");

    assert_eq!(files_on(&repo, "all"), "a/f a/good a/more");
}

#[test]
fn the_top_of_a_stack_does_not_bring_back_a_bottom_that_was_reverted() {
    let repo = with_bad_work().after("teamtree up x --after w; teamtree sync x");
    repo.sh("work x b/f 1; teamtree push");
    review(&repo, "teamtree/w", "true");
    squash_review(&repo, ":teamtree/w");
    repo.sh("cd $S/other; git revert --no-edit HEAD; git push -q");

    repo.sh("teamtree sync x; teamtree push x");

    assert_eq!(files_on(&repo, "teamtree/x"), "a/f");
}

#[test]
fn a_squash_after_a_review_is_pushed_and_the_work_goes_on() {
    for (suggestions, afterwards) in [
        ("put a/good 2; save one", ":"),
        ("put a/good 2; save one; put a/good 3; save two", ":"),
        ("put a/good 2; save one", "put a/good mine; save"),
        ("put b/notes 1; save one", ":"),
    ] {
        let repo = with_bad_work().after("teamtree push");
        review(&repo, "teamtree/w", suggestions);
        repo.sh(&format!(
            "teamtree sync w; cd $T/w; git reset -q --soft origin/main; git commit -qnm all; {afterwards}"
        ));
        let tips = "git rev-parse teamtree/w; git -C $S/origin.git rev-parse teamtree/w";

        repo.sh("teamtree push w");
        repo.assert_prints(&format!("({tips}) | uniq | wc -l"), "1");

        repo.sh("work w a/more 1; teamtree push w");
        repo.assert_prints(
            "git log --format=%s origin/main..teamtree/w | tail -1",
            "all",
        );
    }
}

#[test]
fn a_squash_that_leaves_a_reviewers_change_out_is_not_pushed() {
    let repo = with_bad_work().after("teamtree push");
    review(&repo, "teamtree/w", "put a/note 1; save one");
    repo.sh("teamtree sync w; cd $T/w; git reset -q --soft origin/main; git rm -qf a/note; save");

    repo.run("teamtree push w").says("teamtree sync w");

    assert_eq!(files_on(&repo, "teamtree/w"), "a/bad a/f a/good a/note");
}
