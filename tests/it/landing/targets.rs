//! Which branch the work lands on, when its name is not simply that of a local branch.

use crate::support::Sandbox;

/// Only the remote has `stable`, and `main` is one commit ahead of it.
fn with_stable() -> Sandbox {
    Sandbox::new()
        .with_origin()
        .after("git push -q origin main:stable; land unreleased 1")
}

#[test]
fn a_branch_that_only_the_remote_has_is_made_from_the_remotes() {
    for flag in ["--into", "--base"] {
        let repo = with_stable();

        repo.sh(&format!(
            "teamtree up w=a/ {flag} stable; work w a/f fix; teamtree cleanup"
        ));

        repo.assert_prints("git diff --name-only stable@{upstream} stable", "a/f");
    }
}

#[test]
fn a_merge_into_such_a_branch_brings_no_commit_of_the_leads() {
    let repo = with_stable().after("teamtree up w=a/; work w a/f fix");

    let forecast = repo.run("teamtree merge --into stable --dry-run");
    let refused = repo.run("teamtree merge --into stable");

    assert_ne!(refused.code, 0);
    assert_eq!(forecast.code, refused.code);
    repo.assert_prints("git diff --name-only origin/stable stable", "");
}

#[test]
fn a_tag_outranks_a_remotes_branch_of_the_same_name() {
    let repo = with_stable().after("git tag stable; teamtree up w=a/ --base stable");

    repo.assert_prints("cat $T/w/unreleased; git branch --list stable", "1");
}

#[test]
fn a_renamed_target_is_followed_by_merges_and_by_undo() {
    let repo = Sandbox::new().after("teamtree up w=a/; work w a/f 1; teamtree merge; work w a/f 2");

    repo.sh("git branch -m main trunk; teamtree cleanup");
    repo.assert_prints("git show trunk:a/f; git branch --list main", "2");

    repo.sh("teamtree undo; teamtree undo");
    repo.assert_prints("git log --oneline --merges trunk", "");
}
