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

#[test]
fn undo_follows_a_rename_after_the_last_teammate_has_gone() {
    let repo = Sandbox::new().after("teamtree up w=a/; work w a/f 1; teamtree cleanup");

    repo.sh("git branch -m main trunk; teamtree undo");
    repo.assert_prints("git log --oneline --merges trunk", "");

    repo.sh("teamtree cleanup");
    repo.assert_prints("git show trunk:a/f; git branch --list main", "1");
}

#[test]
fn undo_says_that_the_target_was_deleted_and_how_to_go_on() {
    let repo = Sandbox::new()
        .after("teamtree up w=a/ --into next; work w a/f 1; teamtree cleanup; git branch -D next");

    let refused = repo.fails("teamtree undo", 4).says("next has been deleted");
    repo.sh(&refused.hint("To make it again"));

    repo.assert_prints("git diff main next; cat $T/w/a/f", "1");
}

#[test]
fn a_team_file_does_not_make_a_renamed_target_again() {
    let repo = Sandbox::new()
        .team_file("into = 'main'")
        .after("save; git branch -m main trunk");

    let refused = repo.fails("teamtree up w=a/", 2).says("renamed to trunk");
    repo.assert_prints("git branch --list main", "");

    repo.sh(&refused.hint("To land on a new main"));
    repo.sh("teamtree up w=a/");
}

#[test]
fn a_name_on_the_command_line_may_be_one_that_a_renamed_branch_had() {
    let repo = Sandbox::new().after("git branch next; git branch -m next old");

    let ran = repo.run("teamtree up w=a/ --into next").exits(0);

    ran.says("next is a new branch");
}

#[test]
fn a_target_that_was_never_fetched_is_not_taken_for_a_new_one() {
    let never_fetched = || with_stable().after("git branch -dr origin/stable");

    let repo = never_fetched();
    repo.sh("teamtree up w=a/ --into stable; work w a/f fix; teamtree cleanup");
    repo.assert_prints("git diff --name-only origin/stable stable", "a/f");

    let repo = never_fetched().after("teamtree up w=a/; work w a/f fix");
    repo.fails("teamtree merge --into stable", 4);
    repo.assert_prints("git diff --name-only origin/stable stable", "");
}

/// A second remote has `stable` too, and there it is one commit further.
fn with_two_stables() -> Sandbox {
    with_stable().after(
        "git init -q --bare ../upstream; git remote add upstream ../upstream
         git push -q upstream main:stable",
    )
}

#[test]
fn remotes_that_differ_about_a_branch_are_not_chosen_between() {
    for flag in ["--into", "--base"] {
        let repo = with_two_stables();
        let up = format!("teamtree up w=a/ {flag} stable");

        let refused = repo.fails(&up, 2).says("origin, upstream differ");
        repo.sh(&refused.hint("on upstream"));
        repo.sh(&up);

        repo.assert_prints("cat $T/w/unreleased", "1");
    }
}

#[test]
fn gits_default_remote_decides_between_them() {
    let repo = with_two_stables().after("git config checkout.defaultRemote upstream");

    repo.sh("teamtree up w=a/ --into stable");

    repo.assert_prints(
        "git rev-parse --abbrev-ref stable@{upstream}",
        "upstream/stable",
    );
}

#[test]
fn a_task_lands_on_the_branch_that_its_command_line_names() {
    let repo = with_stable().team_file("agent = ['sh', '-c', 'echo fix > a/f']");

    repo.sh("teamtree new fix --into stable --land");

    repo.assert_prints("git diff --name-only origin/stable stable", "a/f");
    repo.assert_prints("git diff --name-only origin/main main", "unreleased");
}

#[test]
fn so_does_a_task_that_is_there_already() {
    let repo = Sandbox::new()
        .team_file("agent = ['sh', '-c', 'echo fix > a/f']")
        .after("save; git branch next; teamtree new fix --headless; teamtree wait");

    repo.sh("teamtree new fix --into next --land");

    repo.assert_prints("git diff --name-only main next", "a/f");
}

#[test]
fn a_base_that_was_never_fetched_is_asked_for() {
    for base in ["stable", "origin/stable"] {
        let repo = with_stable().after("git branch -dr origin/stable");

        repo.sh(&format!("teamtree up w=a/ --base {base}"));

        repo.assert_prints("git diff origin/stable teamtree/w", "");
    }
}

#[test]
fn a_remotes_branch_as_the_base_comes_with_the_way_to_land_on_it() {
    let repo = with_stable();

    let ran = repo.run("teamtree up w=a/ --base origin/stable").exits(0);
    repo.sh(&ran.hint("to land on stable"));
    repo.sh("work w a/f fix; teamtree cleanup");

    repo.assert_prints("git diff --name-only origin/stable stable", "a/f");
}

#[test]
fn every_remote_is_asked_for_a_target_even_if_one_is_out_of_reach() {
    let repo = with_two_stables().after(
        "git branch -dr origin/stable upstream/stable; git remote set-url origin ../gone
        land newer 1",
    );

    let ran = repo.run("teamtree up w=a/ --into stable").exits(0);

    ran.says("may have a stable that this clone has not fetched");
    repo.assert_prints("git diff upstream/stable teamtree/w", "");
}
