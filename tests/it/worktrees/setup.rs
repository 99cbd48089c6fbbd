//! `setup` and `teardown`, and the variables that a teammate's commands get.

use serde_json::json;

use crate::support::Sandbox;

const COUNTING_TEAM: &str = "setup = 'echo ran >> $S/setups'\n[teammates.w]\nowns = ['a/']";

fn setups(repo: &Sandbox) -> String {
    repo.sh("xargs < $S/setups")
}

fn variable(repo: &Sandbox, name: &str, variable: &str) -> String {
    repo.sh(&format!("teamtree run {name} -- printenv {variable}"))
}

fn port(repo: &Sandbox, name: &str) -> u16 {
    variable(repo, name, "TEAMTREE_PORT").parse().unwrap()
}

#[test]
fn setups_run_side_by_side() {
    let repo = Sandbox::new().team_file(
        "setup = '''
        touch $S/$TEAMTREE_NAME
        for i in $(seq 3000); do test -e $S/p -a -e $S/q && exit; sleep 0.02; done
        false'''",
    );

    assert_eq!(repo.json("up p q")["teammates"][1]["change"], "created");
}

#[test]
fn the_output_of_setup_is_shown_only_if_it_fails() {
    let repo = Sandbox::new();

    let passed = repo.run("teamtree up p --setup 'echo chatter'").exits(0);
    let failed = repo.fails("teamtree up q --setup 'echo cause; echo last; false'", 1);

    assert_eq!(passed.stderr, "[p] setup finished\n");
    failed.says("[q] cause\n[q] last\n");
}

#[test]
fn up_runs_setup_again_when_it_has_changed_or_is_given() {
    let repo = Sandbox::with_team(COUNTING_TEAM);

    repo.sh("teamtree up; sed -i.bak s/ran/changed/ teamtree.toml; teamtree up --no-setup");
    assert_eq!(setups(&repo), "ran");
    repo.run("teamtree up").exits(0).says("set up again");
    repo.sh("teamtree up; for i in 1 2; do teamtree up w --setup 'echo given >> $S/setups'; done");

    assert_eq!(setups(&repo), "ran changed given given");
}

#[test]
fn a_setup_that_fails_the_second_time_harms_no_work_and_is_tried_again() {
    let repo = Sandbox::with_team(COUNTING_TEAM).after("put $T/w/a/f draft");

    repo.fails("teamtree up w --setup false", 1);
    repo.sh("teamtree doctor; teamtree up");

    assert_eq!(setups(&repo), "ran ran");
    assert_eq!(repo.status_of("w")["uncommitted"], json!(["a/f"]));
}

#[test]
fn the_commit_guard_is_off_whenever_setup_runs() {
    let repo = Sandbox::new().team_file("setup = 'test -z \"$(git config core.hooksPath)\"'");

    repo.sh("teamtree up w=a/; echo '# changed' >> teamtree.toml");
    repo.sh(r#"teamtree up w --setup 'test -z "$(git config core.hooksPath)"'"#);

    repo.fails("work w b/f stray", 1).says("may not write");
}

#[test]
fn a_copy_that_setup_edited_counts_as_untouched() {
    let repo = Sandbox::with_team("setup = 'echo PORT=1 >> .env'\n[teammates.w]");

    repo.sh("teamtree sync");

    assert_eq!(repo.sh("cat $T/w/.env"), "SECRET=1\nPORT=1");
    assert_eq!(repo.json("cleanup")["teammates"][0]["rescued"], json!([]));
}

#[test]
fn teardown_runs_before_removal_and_its_failure_keeps_the_worktree() {
    let repo = Sandbox::with_team("teardown = 'cat a/f > $S/seen; test -e $S/ok'\n[teammates.w]");

    repo.fails("teamtree cleanup", 5).says("teardown failed");
    repo.sh("touch $S/ok; teamtree cleanup");

    assert_eq!(repo.sh("cat $S/seen"), "a");
    repo.assert_no_trace();
}

#[test]
fn no_setup_runs_none_of_the_checked_out_code() {
    let repo = Sandbox::new()
        .team_file("setup = 'touch $S/ran'\nteardown = 'touch $S/ran'")
        .after(
            "git config core.hooksPath hooks; git switch -qc pr
            put hooks/post-checkout 'touch $S/ran'; chmod +x hooks/*
            git add hooks; git commit -qm pr; git switch -q main",
        );

    repo.sh("teamtree up r --base pr --mode read-only --no-setup --no-carry; teamtree cleanup");

    assert!(!repo.top.join("ran").exists());
}

#[test]
fn each_teammate_has_its_own_ports_and_variables() {
    let repo = Sandbox::with_team(
        r#"[env]
        URL = 'x:{port+1}/{name} {"a": $HOME}'
        N = 3
        [teammates.p]
        [teammates.Q]"#,
    );

    let path = repo.worktree("p").display().to_string();
    let url = format!(r#"x:{}/p {{"a": $HOME}}"#, port(&repo, "p") + 1);
    assert!(port(&repo, "p").abs_diff(port(&repo, "Q")) >= 10);
    assert_eq!(repo.sh("teamtree run p -- pwd"), path);
    assert_eq!(variable(&repo, "p", "URL"), url);
    assert_eq!(variable(&repo, "p", "N"), "3");
    assert_eq!(variable(&repo, "p", "TEAMTREE_NAME"), "p");
    assert_eq!(variable(&repo, "p", "TEAMTREE_PATH"), path);
    assert_eq!(variable(&repo, "p", "TEAMTREE_OUT"), format!("{path}.out"));
    assert_eq!(
        variable(&repo, "p", "TEAMTREE_LEAD"),
        repo.lead().to_str().unwrap()
    );
    assert!(variable(&repo, "Q", "COMPOSE_PROJECT_NAME").starts_with("q-"));
    repo.run("teamtree up").says(&port(&repo, "Q").to_string());
}

#[test]
fn a_teammates_own_variables_outrank_the_teams_and_can_have_anothers_port() {
    let repo = Sandbox::new().team_file(
        "[env]
        ROLE = 'any'
        [teammates.api-1]
        [teammates.web]
        env = { ROLE = 'web', API = '{port:api-1} {port:api-1+2}' }",
    );

    let alone = repo.run("teamtree up web").exits(0);
    repo.fails("teamtree run web -- printenv API", 1);
    repo.sh(&alone.hint("API has the port of api-1"));

    let api = port(&repo, "api-1");
    assert_eq!(variable(&repo, "web", "API"), format!("{api} {}", api + 2));
    assert_eq!(variable(&repo, "web", "ROLE"), "web");
    assert_eq!(variable(&repo, "api-1", "ROLE"), "any");
}

#[test]
fn inherited_variables_name_the_worktree_in_place_of_the_lead() {
    let repo = Sandbox::new().team_file("setup = 'echo $VIRTUAL_ENV > $S/seen'");
    let activate = "export VIRTUAL_ENV=$PWD/.venv TOOLS=$PWD/bin:$PWD-old:/bin";

    repo.sh(&format!("{activate}; teamtree up q; teamtree up p"));

    let shown = |script: &str| repo.sh(&format!("{activate}; {script} | sed \"s|$S||g\""));
    assert_eq!(shown("cat $S/seen"), "/repo.teamtree/p/.venv");
    assert_eq!(
        shown("teamtree run p -- printenv TOOLS"),
        "/repo.teamtree/p/bin:/repo-old:/bin"
    );
    assert_eq!(
        shown("teamtree run p -- teamtree run q -- printenv VIRTUAL_ENV"),
        "/repo.teamtree/q/.venv"
    );
}

#[test]
fn run_without_a_command_opens_a_shell_in_the_worktree() {
    let repo = Sandbox::with_w();

    let shown = repo.sh("echo 'echo $TEAMTREE_NAME; pwd' | SHELL=/bin/sh teamtree run w");

    assert_eq!(shown, format!("w\n{}", repo.worktree("w").display()));
    repo.fails("teamtree run --all", 2);
}
