//! A push goes where `git push` would, one piece of work has one pull request, and advice works.

use super::rewritten_branches::{review, squash_review};
use crate::support::Sandbox;

/// `on-push` opens a pull request, whose ref follows its branch while `$S/open/NUMBER` names that.
fn team(settings: &str) -> Sandbox {
    let repo = Sandbox::new().team_file(&format!(
        "into = 'origin/main'
        shared = ['list']
        on-push = 'sh $S/open-pull $TEAMTREE_BRANCH'
        {settings}
        teammates.w.owns = 'a/'
        teammates.x.owns = 'b/'"
    ));
    repo.after("put list 0; save").with_origin().after(
        r#"mkdir $S/open
        put $S/open-pull 'echo $1 >> $S/opened; number=$(grep -c . $S/opened); echo $1 > $S/open/$number
            git -C $S/origin.git update-ref refs/pull/$number/head $1'
        put $S/origin.git/hooks/post-receive '#!/bin/sh
            for pull in $(ls $S/open); do git update-ref refs/pull/$pull/head $(cat $S/open/$pull); done'
        chmod +x $S/origin.git/hooks/post-receive
        teamtree up"#,
    )
}

#[test]
fn a_conflict_with_the_target_is_said_and_the_branch_is_verified_as_it_is() {
    let repo = team("verify = 'cat list >> $S/verified'");
    repo.sh("work w list mine; colleague list theirs");

    repo.run("teamtree push w")
        .exits(0)
        .says("conflicts with origin/main");

    repo.assert_prints(
        "git show origin/teamtree/w:list; cat $S/verified",
        "mine\nmine",
    );
}

#[test]
fn a_branch_that_conflicts_still_needs_verify_and_ownership() {
    let repo =
        team("verify = 'test ! -e a/broken'").after("work w list mine; colleague list theirs");

    repo.fails("work w a/broken 1; teamtree push w", 4)
        .says("verify");
    repo.fails(
        "git -C $T/w rm -q a/broken; sneak w b/f 1; teamtree push w",
        3,
    );

    repo.assert_prints("git ls-remote --heads origin 'teamtree/*'", "");
}

#[test]
fn uncommitted_files_stay_behind_and_are_named() {
    for push in ["push", "push --together all"] {
        let repo = team("").after("work w a/f 1; put $T/w/notes.md 1; put $T/w/a/f draft");

        let ran = repo.run(&format!("teamtree {push}")).exits(0);

        ran.says("uncommitted work in a/f, notes.md");
        repo.assert_prints("git -C $S/origin.git show $(cat $S/opened):a/f", "1");
    }
}

#[test]
fn a_teammate_that_has_committed_nothing_is_told_so() {
    team("")
        .fails("put $T/w/a/f 1; teamtree push", 5)
        .says("--commit");
}

#[test]
fn work_on_a_joint_branch_is_not_offered_again() {
    let repo = team("").after("work w a/f 1; work x b/f 1; teamtree push --together all");
    assert_eq!(repo.json("status")["forecasts"][0]["exit"], 0);

    repo.sh("teamtree push; work w a/f 2; teamtree push w; work x b/f 3; teamtree push");

    repo.assert_prints(
        "cat $S/opened; git show origin/all:a/f origin/all:b/f",
        "all\n2\n3",
    );
}

#[test]
fn a_pull_request_from_the_agents_own_branch_stays_the_only_one() {
    let repo = team("").after(
        "git -C $T/w switch -qc feat/orders; work w a/f 1
        git -C $T/w push -qu origin HEAD; sh $S/open-pull feat/orders",
    );

    repo.sh(&repo.fails("teamtree push", 5).hint("To go back"));
    repo.sh("work w a/f 2; teamtree push");

    repo.assert_prints(
        "cat $S/opened; git show origin/feat/orders:a/f",
        "feat/orders\n2",
    );
}

#[test]
fn work_after_a_pull_request_was_closed_gets_a_new_one() {
    let repo = team("").after("work w a/f 1; teamtree push; rm $S/open/1");

    repo.sh("work w a/f 2; teamtree push; teamtree sync");

    assert_eq!(repo.status_of("w")["pull_requests"][0]["state"], "pushed");
    let next = repo.json("status")["forecasts"][0]["next"].clone();
    assert_eq!(next, "To open the pull request: teamtree push w");
    repo.sh("teamtree push; teamtree push");
    assert_eq!(repo.status_of("w")["pull_requests"][0]["number"], 2);
    repo.assert_prints("grep -c . $S/opened", "2");
}

#[test]
fn cleanup_advises_the_command_that_will_work() {
    let repo = team("").after("work w a/f 1; teamtree push; rm $S/open/1");
    review(&repo, "teamtree/w", ":");
    squash_review(&repo, ":teamtree/w");
    repo.sh("work w a/g 1");

    repo.sh(&repo.fails("teamtree cleanup w", 5).hint("teamtree sync"));
    repo.sh(&repo.fails("teamtree cleanup w", 5).hint("teamtree push"));

    assert_eq!(repo.status_of("w")["remote"], "pushed");
}

#[test]
fn the_advice_for_edits_that_are_left_after_a_merge_works() {
    let repo = team("").after("work w a/f 1; put $T/w/a/g 1; teamtree push; rm $S/open/1");
    review(&repo, "teamtree/w", ":");
    squash_review(&repo, ":teamtree/w");

    repo.sh(&repo.fails("teamtree cleanup w", 5).hint("To commit"));

    repo.assert_prints("git diff --name-only origin/main origin/teamtree/w", "a/g");
}

#[test]
fn a_squash_may_take_in_a_reviewers_change_to_anothers_file() {
    let repo = team("").after("work w a/f 1; teamtree push");
    review(&repo, "teamtree/w", "put b/f reviewed; save");

    repo.sh("teamtree sync w; cd $T/w; git reset -q --soft origin/main; git commit -qm all; teamtree push w");

    repo.assert_prints("git log --format=%s origin/main..origin/teamtree/w", "all");
}

#[test]
fn a_remote_that_refuses_the_first_push_leads_to_the_fork() {
    let repo = Sandbox::new().with_origin().after(
        "git init -q --bare $S/fork.git; git remote add fork $S/fork.git
        put $S/origin.git/hooks/pre-receive 'exit 1'; chmod +x $S/origin.git/hooks/pre-receive
        teamtree up w=a/ --into origin/main; work w a/f 1",
    );

    repo.sh(&repo.fails("teamtree push", 1).hint("is your fork"));

    repo.assert_prints("git -C $S/fork.git show teamtree/w:a/f", "1");
}

#[test]
fn a_shell_in_the_worktree_does_not_hide_the_advice_to_push() {
    let repo = Sandbox::new()
        .with_origin()
        .after("teamtree up w=a/ --into origin/main; work w a/f 1");

    let shown = repo.sh("cd $T/w; teamtree status; :");

    assert!(
        shown.contains("teamtree push") && !shown.contains("in use"),
        "{shown}"
    );
}
