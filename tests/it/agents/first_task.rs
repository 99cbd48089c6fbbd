//! One task with no team file: what teamtree guesses, and what it says of that.

use crate::support::Sandbox;

/// A project whose tests are `make test`, which fail while `a/f` has the word BROKEN.
fn with_tests() -> Sandbox {
    Sandbox::new().after(r"printf 'test:\n\t! grep BROKEN a/f\n' > Makefile; save")
}

/// `npm` here only runs the lines of `$S/npm-COMMAND`, and `claude` does as `script` says.
fn with_npm(script: &str) -> Sandbox {
    Sandbox::new()
        .after(r#"put package.json '{"scripts":{"test":"jest"}}'; put package-lock.json {}; save"#)
        .with_program("npm", ". $S/npm-$1")
        .with_program("claude", script)
}

#[test]
fn the_projects_tests_send_the_agent_back_and_its_second_attempt_lands() {
    let repo = with_npm(
        r#"test -d node_modules; echo "$@" > $S/arguments
        if grep -q BROKEN a/f; then echo mended > a/f; else echo BROKEN > a/f; fi; teamtree done"#,
    );
    repo.sh("put $S/npm-install 'mkdir node_modules'; put $S/npm-test 'test -d node_modules && ! grep BROKEN a/f'");

    let ran = repo.run("teamtree new 'Fix it' --land").exits(0);

    let ran = ran.says("Tests: `npm test`").says("sent back");
    assert!(!ran.stdout.contains("not tested"), "{ran:?}");
    repo.assert_prints("cat a/f; git status --short", "mended");
    repo.sh("grep -F 'Bash(npm test:*)' $S/arguments");
}

#[test]
fn a_guessed_setup_that_fails_stops_nothing() {
    let repo = with_npm("echo fixed > a/f; teamtree done");
    repo.sh("put $S/npm-install 'echo no network; exit 1'; put $S/npm-test true");

    repo.run("teamtree new 'Fix it' --land")
        .exits(0)
        .says("going on, though the guessed setup failed");

    repo.assert_prints("cat a/f", "fixed");
}

#[test]
fn guessed_tests_that_fail_without_the_work_cost_no_round() {
    let repo = with_tests().with_program(
        "claude",
        "echo run >> $S/runs; echo fixed > b/f; teamtree done",
    );
    repo.sh("land a/f BROKEN");

    let stop = repo
        .fails("teamtree new 'Fix it' --land", 4)
        .says("`make test` fails even without the work");

    repo.assert_prints("cat $S/runs b/f", "run\nb");
    repo.run(&stop.hint("untested"))
        .exits(0)
        .says("The work was not tested");
    repo.assert_prints("cat b/f", "fixed");
}

#[test]
fn work_that_no_test_has_seen_is_said_to_be_so() {
    for (repo, option) in [
        (Sandbox::new(), ""),
        (with_tests().team_file(""), ""),
        (with_tests(), "--no-verify"),
    ] {
        let repo = repo.with_program("claude", "echo BROKEN > a/f; teamtree done");

        let ran = repo.run(&format!("teamtree new 'Fix it' --land {option}"));

        ran.exits(0).says("The work was not tested");
    }
}

#[test]
fn a_plain_up_guesses_nothing_even_beside_a_task() {
    let repo = with_tests().with_program("claude", "teamtree done");

    repo.sh("teamtree new idle --headless; teamtree wait; teamtree up w; work w a/f BROKEN");

    repo.assert_prints("teamtree cleanup w > /dev/null; cat a/f", "BROKEN");
}

#[test]
fn a_team_file_takes_the_place_of_the_guess_and_undo_brings_the_guess_back() {
    let repo = with_tests().with_program("claude", "echo BROKEN > a/f; teamtree done");
    repo.sh("teamtree new go --headless; teamtree wait");
    repo.fails("teamtree land", 4);

    repo.sh("teamtree remove go --force; teamtree undo");
    repo.fails("teamtree land", 4);

    repo.fails(
        "put teamtree.toml 'strategy = \"squash\"'; teamtree land",
        4,
    );

    repo.sh("put teamtree.toml 'verify = \"true\"'; teamtree land");
}

#[test]
fn a_task_that_could_not_land_is_not_started() {
    let repo = Sandbox::new().with_program("claude", "touch $S/ran");

    repo.fails("git switch -q --detach; teamtree new go --land", 2)
        .says("on no branch");

    repo.sh("test ! -e $S/ran; test ! -e $T");
}

#[test]
fn a_conflict_is_forecast_only_for_the_tasks_that_have_it() {
    let repo = Sandbox::new()
        .after("seq 30 > a/f; save")
        .with_program("claude", "case $TEAMTREE_NAME in bottom) echo x >> a/f;; *) { echo $TEAMTREE_NAME; seq 2 30; } > a/f;; esac; teamtree done");
    repo.sh("for task in top bottom clash; do teamtree new $task --headless; done; teamtree wait");

    repo.assert_prints(
        "teamtree list | grep -o 'will conflict with.*' | sort",
        "will conflict with clash\nwill conflict with top",
    );
    repo.fails("teamtree land --commit", 4)
        .says("clash conflicts with top");
}

#[test]
fn the_rest_of_a_pipeline_does_not_keep_a_worktree() {
    for with_function in ["true", r#"eval "$(teamtree shell bash)""#] {
        let repo = Sandbox::new().after("teamtree up w");

        repo.sh(&format!(
            "{with_function}; cd $T/w; set -m; teamtree land | cat; test ! -e $T/w"
        ));
    }
}

#[test]
fn new_runs_the_agent_in_this_terminal_and_then_says_how_to_land() {
    let repo =
        Sandbox::new().with_program("claude", "echo in $(git branch --show-current); cat > a/f");

    let ran = repo
        .run("echo typed | teamtree new 'Fix it'")
        .exits(0)
        .says("in teamtree/fix");

    repo.sh(&ran.hint("To land"));
    repo.assert_prints("cat a/f", "typed");
}

#[test]
fn a_headless_agent_may_publish_only_what_allow_names_in_full() {
    let ask = r#"printf '{"hook_event_name":"PreToolUse","session_id":"s","cwd":"%s","tool_name":"Bash",
        "tool_input":{"command":"pnpm -r publish"}}' $PWD | teamtree hook claude > $S/answer; teamtree done"#;
    for (allow, is_denied) in [("pnpm", true), ("pnpm -r publish", false)] {
        let repo = Sandbox::new()
            .team_file(&format!("allow = '{allow}'"))
            .with_program("claude", ask);

        repo.sh("teamtree new go --land");

        assert_eq!(
            repo.sh("cat $S/answer").contains("deny"),
            is_denied,
            "{allow}"
        );
    }
}

#[test]
fn a_team_without_a_file_is_told_which_tests_have_not_run() {
    for command in ["merge", "cleanup", "land"] {
        let repo = Sandbox::new().after(
            r#"put package.json '{"scripts": {"test": "node check.js"}}'; save
            teamtree up w=a/; work w a/f 1"#,
        );

        let ran = repo.run(&format!("teamtree {command}")).exits(0);

        ran.says("was not tested")
            .says("`npm test` run before each merge: teamtree init");
    }
}
