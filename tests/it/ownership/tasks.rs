//! What a task may write, beside other tasks and beside a team.

use crate::support::Sandbox;

/// The agent does nothing, so that the tests can work in its place.
fn with_tasks(names: &str, team: &str) -> Sandbox {
    let repo = Sandbox::new().team_file("agent = ['true']");
    repo.after(&format!(
        "seq 9 > a/f; save; {team}; for name in {names}; do teamtree new $name --headless; done; teamtree wait"
    ))
}

#[test]
fn two_tasks_change_opposite_ends_of_one_file() {
    let repo = with_tasks("one two", "true");

    repo.sh(r#"work one a/f "$(seq 0 9)"; work two a/f "$(seq 10)""#);

    repo.run("teamtree status")
        .says("a/f: one, two; merges cleanly");
    repo.assert_prints(
        "teamtree land two > /dev/null; teamtree land > /dev/null; xargs < a/f",
        "0 1 2 3 4 5 6 7 8 9 10",
    );
}

#[test]
fn a_conflict_between_tasks_is_forecast_and_goes_back_to_the_agent() {
    let resolve = "if [ -e $S/again ]; then teamtree sync --with main; echo both > a/f; git add a/f; fi; touch $S/again; teamtree done";
    let repo = with_tasks("one two", "true").with_program("claude", resolve);
    repo.sh("work one a/f 1; work two a/f 2");
    repo.run("teamtree status").says("will conflict with two");

    repo.sh("teamtree land one; teamtree start two --agent claude --task Again --land");

    repo.assert_prints("cat a/f", "both");
}

#[test]
fn a_task_writes_the_files_of_an_idle_owner_and_claims_nothing() {
    let repo = with_tasks("fix", "teamtree up w=a/");

    repo.sh("work fix a/f fixed; work fix free new");

    assert_eq!(repo.status_of("fix")["claims"], serde_json::json!([]));
    repo.fails("cd $T/fix; teamtree claim fix free", 3)
        .says("claims nothing");
    repo.assert_prints("teamtree land fix > /dev/null; cat a/f", "fixed");
}

#[test]
fn a_change_by_the_owner_stops_a_task_at_once_until_the_file_is_shared() {
    for team in ["teamtree up w=a/", "teamtree up w"] {
        let repo = with_tasks("", team).with_program(
            "claude",
            "echo run >> $S/runs; echo 10 >> a/f; git commit -qam more; teamtree done",
        );
        repo.sh("seq 0 9 > $T/w/a/f");

        let stop = repo
            .fails("teamtree new fix --land --agent claude", 3)
            .says("w owns and is changing too");

        assert_eq!(stop.stderr.matches("hint: ").count(), 1, "{stop:?}");
        repo.sh(&stop.hint("both"));
        repo.sh("teamtree new fix --land --agent claude; teamtree land w --commit");
        repo.assert_prints("xargs < a/f; cat $S/runs", "0 1 2 3 4 5 6 7 8 9 10\nrun");
    }
}

#[test]
fn an_owner_that_cannot_be_inspected_may_be_changing_its_files() {
    let repo = with_tasks("fix", "teamtree up w=a/").after("work fix a/f fixed");

    repo.sh("echo junk > .git/worktrees/w/index");

    repo.fails("teamtree land fix", 3);
}

#[test]
fn a_task_changes_the_team_file_only_if_the_lead_lets_it() {
    let repo = with_tasks("fix", "true");

    repo.fails("work fix teamtree.toml '# mine'", 1)
        .says("leaves the team file to the lead");

    repo.sh(&repo.fails("teamtree land --commit", 3).hint("this once"));
    repo.assert_prints(
        "teamtree land --commit > /dev/null; cat teamtree.toml",
        "# mine",
    );
}

#[test]
fn a_member_of_a_team_does_not_get_past_its_rules_by_making_a_task() {
    let repo = with_tasks("", "teamtree up w=a/ x=b/");

    repo.sh("teamtree run w -- teamtree new helper --headless; teamtree wait");

    repo.fails("work helper b/f mine", 1).says("x owns it");
}

#[test]
fn a_task_that_gets_patterns_is_a_member_like_any_other() {
    let repo = with_tasks("fix", "true");

    repo.sh("teamtree up fix=a/");

    repo.fails("work fix b/f mine", 1)
        .says("outside fix's patterns");
}
