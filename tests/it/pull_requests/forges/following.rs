//! `--land --follow` stays with a pull request until it is merged or closed.

use super::*;
use crate::support::Running;

/// The agent writes down what it is told, resolves any conflict, and commits one more line each time.
const AGENT: &str = r#"printf '%s\n' "$1" >> $S/heard
    if echo "$1" | grep -q conflicts; then teamtree sync --with origin/main || echo both > list; else echo mine > list; fi
    echo line >> a/f; git commit -qam work"#;

fn team() -> Sandbox {
    on_github("agent = ['agent']").with_program("agent", AGENT)
}

/// Starts following. `$S/status` gets the exit status.
fn follow(repo: &Sandbox, options: &str) -> Running {
    repo.start(&format!(
        "rm -f $S/status
        TEAMTREE_FOLLOW_INTERVAL=0.1 teamtree start --task go --land --follow {options} > $S/said 2>&1 &
        echo $! > $S/pid; wait $! && echo 0 > $S/tmp/status || echo $? > $S/tmp/status; mv $S/tmp/status $S/"
    ))
}

fn until(repo: &Sandbox, condition: &str) {
    repo.sh(&format!(
        "for _ in $(seq 1200); do if {condition}; then exit; fi; sleep 0.1; done 2> /dev/null; cat $S/said; exit 1"
    ));
}

/// Waits until the agent's work of this many runs is pushed, and teamtree is waiting again.
fn until_pushed(repo: &Sandbox, runs: usize) {
    until(
        repo,
        &format!("[ $(git -C $S/origin.git show refs/pull/1/head:a/f | grep -c line) = {runs} ]"),
    );
    until(
        repo,
        &format!("[ $(grep -c 'waits for the merge' $S/said) -ge {runs} ]"),
    );
}

fn exit_status(repo: &Sandbox) -> String {
    repo.await_file("status");
    repo.sh("cat $S/status")
}

#[test]
fn a_check_a_comment_and_a_conflict_each_get_a_round_and_the_merge_cleans_up() {
    let repo = team().after("echo boom > $S/forge/log");
    let _running = follow(&repo, "");
    until_pushed(&repo, 1);

    set(&repo, &checks_of_head(&repo), &[job(1, "test", "FAILURE")]);
    until_pushed(&repo, 2);
    set(&repo, "threads", &[thread("ada", "Rename it", false)]);
    until_pushed(&repo, 3);
    repo.sh("colleague list theirs; echo CONFLICTING > $S/forge/mergeable");
    until_pushed(&repo, 4);
    merge(&repo, "");

    assert_eq!(exit_status(&repo), "0", "{}", repo.sh("cat $S/said"));
    repo.assert_prints(
        "grep -ce boom -e 'Rename it' $S/heard; git show origin/main:list",
        "2\nboth",
    );
    repo.assert_prints("git worktree list | grep -c teamtree/w || :", "0");
}

#[test]
fn an_unchanged_pull_request_costs_one_request_for_each_look_and_no_fetch() {
    let repo = team();
    let _running = follow(&repo, "");
    until_pushed(&repo, 1);
    until(
        &repo,
        "[ $(tail -n 4 $S/forge/requests | grep -c headRefOid) = 4 ]",
    );

    repo.sh("colleague news 1; : > $S/forge/requests");
    until(&repo, "[ $(grep -c . $S/forge/requests) -ge 5 ]");

    repo.sh("kill -TERM $(cat $S/pid)");
    repo.await_file("status");
    repo.assert_prints(
        "grep -vc headRefOid $S/forge/requests || :; git ls-tree origin/main news",
        "0",
    );
}

#[test]
fn a_closed_pull_request_keeps_its_teammate_and_is_not_opened_again() {
    let repo = team();
    let _running = follow(&repo, "");
    until_pushed(&repo, 1);

    repo.sh("echo CLOSED > $S/forge/state");

    assert_eq!(exit_status(&repo), "5");
    repo.fails("teamtree start --task go --land --follow", 5)
        .says("closed without a merge");
    repo.assert_prints("test -d $T/w; grep -c . $S/opened", "1");
}

#[test]
fn running_it_again_after_an_interruption_repeats_nothing() {
    let repo = team();
    let _first = follow(&repo, "");
    until_pushed(&repo, 1);
    set(&repo, "threads", &[thread("ada", "Rename it", false)]);
    until_pushed(&repo, 2);
    repo.sh("kill -TERM $(cat $S/pid)");
    assert_ne!(exit_status(&repo), "0");

    repo.sh("rm $S/said $S/status");
    let _second = follow(&repo, "");
    until(&repo, "grep -q 'waits for the merge' $S/said");
    merge(&repo, "");

    assert_eq!(exit_status(&repo), "0");
    repo.assert_prints(
        "grep -c -e '^go$' -e 'Rename it' $S/heard; grep -c . $S/opened",
        "2\n1",
    );
}

#[test]
fn a_merge_while_nobody_followed_ends_in_a_cleanup() {
    let repo = team().after("teamtree start --task go --land");
    merge(&repo, "put a/f rewritten");

    repo.sh("git fetch -q; teamtree start --task go --land --follow");

    repo.assert_prints("test ! -d $T/w; cat $S/heard", "go");
}

#[test]
fn feedback_past_the_last_round_is_left_to_the_user() {
    let repo = team();
    set(&repo, "reviews", &[request_for_changes("No")]);

    let ran = repo.fails("teamtree start --task go --land --follow --rounds 0", 5);

    ran.says("has a failed check, a comment or a conflict");
    repo.assert_prints("cat $S/heard", "go");
}

#[test]
fn a_local_target_has_nothing_to_follow() {
    let repo = Sandbox::new().team_file("agent = ['true']");

    repo.fails("teamtree new task --land --follow", 2)
        .says("no pull request to follow");

    repo.assert_no_trace();
}
