//! `start --land`, with shell scripts in the place of agents.

use crate::support::Sandbox;

/// Each agent runs `first` for its task, and `later` for a message. `$1` is what it was told.
fn team(settings: &str, first: &str, later: &str) -> Sandbox {
    let repo = Sandbox::new().team_file(&format!(
        "agent = ['agent']\n{settings}
        teammates.w = {{ owns = 'a/', task = 'first' }}
        teammates.x = {{ owns = 'b/', task = 'first' }}"
    ));
    let script = format!(
        r#"#!/bin/sh -e
        me=$TEAMTREE_NAME; echo "$me: $1" >> $S/told
        case $me in w) own=a/f ;; x) own=b/f ;; esac
        if [ "$1" = first ]; then {first}; else {later}; fi"#
    );
    std::fs::write(repo.top.join("agent"), script).unwrap();
    repo.after("mkdir -p $S/bin; install $S/agent $S/bin; put notes ''; save")
}

const NO_X: &str = "verify = 'if grep -q ^x b/f; then echo the-cause; false; fi'";

#[test]
fn only_the_agent_whose_work_fails_verify_is_sent_the_output() {
    let repo = team(NO_X, "echo $me > $own", "echo mended > $own");

    assert_eq!(repo.json("start --land")["land"]["rounds"], 1);

    repo.assert_prints("cat a/f b/f", "w\nmended");
    repo.assert_prints("grep -c -e '^w:' -e the-cause $S/told", "2");
    repo.assert_no_trace();
}

#[test]
fn a_conflict_and_a_violation_go_back_to_the_teammate_that_can_mend_them() {
    let resolve = "teamtree sync x --with w || true; echo both > notes; git commit -qam both";
    let conflict = team("shared = 'notes'", "echo $me > notes", resolve);
    let violation = team("", "echo $me > a/f", "teamtree drop $me");

    conflict.assert_prints("teamtree start --land >&2; cat notes", "both");
    violation.assert_prints("teamtree start --land >&2; cat a/f", "w");
}

#[test]
fn when_the_rounds_run_out_nothing_lands_and_a_second_run_goes_on() {
    let repo = team(
        NO_X,
        "echo $me > $own",
        "if test -e $S/go; then echo mended > $own; fi",
    );

    repo.fails("teamtree start --land --rounds 2", 5)
        .says("x is stuck on this: the work of x fails");

    repo.assert_prints("cat a/f; grep -c ^x: $S/told", "a\n3");
    repo.assert_prints(
        "touch $S/go; teamtree start --land >&2; cat b/f; grep -c first $S/told",
        "mended\n2",
    );
}

#[test]
fn an_interrupt_stops_the_agents_and_only_unfinished_tasks_run_again() {
    let first = "echo $me > $own; if [ $me = x -a ! -e $S/running ]; then teamtree wait w; touch $S/running; sleep 600; fi";
    let repo = team("", first, "true");

    let ran = repo.run(
        "teamtree start --land & until test -e $S/running; do sleep 0.05; done; kill $!; wait $!",
    );

    ran.exits(5).says("the agents were stopped");
    repo.assert_prints(
        "teamtree start --land >&2; cut -c1 $S/told | sort | xargs; cat b/f",
        "w x x\nx",
    );
}

#[test]
fn with_a_remote_target_the_work_is_pushed() {
    let repo = team(
        &format!("{NO_X}\ninto = 'origin/main'"),
        "echo $me > $own",
        "echo mended > $own",
    );

    repo.with_origin().assert_prints(
        "teamtree start --land >&2; git show origin/teamtree/x:b/f",
        "mended",
    );
}

#[test]
fn a_conflict_before_a_waiting_teammate_goes_to_the_one_who_has_it() {
    let repo = Sandbox::new().team_file(
        r#"shared = ["LOG"]
        agent = ["sh", "-c", 'case $0 in *conflicts*) teamtree sync b --with a; grep -v "^[<=>]" LOG > $S/log; cp $S/log LOG;; *) echo $TEAMTREE_NAME >> LOG;; esac; git commit -qam w']
        teammates.a.owns = "a/"
        teammates.b.owns = "b/"
        teammates.c = { owns = "c/", after = ["a", "b"] }"#,
    );

    repo.sh("put LOG top; save; teamtree start --land --task go");

    repo.assert_prints("sort LOG | xargs", "a b c top");
}

#[test]
fn after_undo_an_agent_goes_on_with_a_message() {
    let repo = team("", "echo $me > $own", "echo better > $own").after("teamtree start --land");

    repo.sh("teamtree undo; teamtree send w improve; teamtree wait w; teamtree cleanup --commit");

    repo.assert_prints("cat a/f b/f", "better\nx");
}
