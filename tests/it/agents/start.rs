//! `start` and `wait`, with shell scripts in the place of agents.

use serde_json::Value;

use crate::support::Sandbox;

/// This agent runs its task as a shell script.
const SHELL_AGENT: &str = "agent = ['sh', '-ec']";

/// This task goes on until the file `$S/go` exists, or the sandbox is gone.
const UNTIL_GO: &str = "until test -e $S/go -o ! -e $S; do sleep 0.05; done";

fn with_tasks(task_of_a: &str, task_of_b: &str) -> Sandbox {
    let file = format!(
        "{SHELL_AGENT}
        [teammates.a]
        owns = 'a/'
        task = '{task_of_a}'
        [teammates.b]
        owns = 'b/'
        after = 'a'
        task = '{task_of_b}'"
    );
    Sandbox::new().team_file(&file).after("save")
}

fn activity(repo: &Sandbox, name: &str) -> Value {
    repo.json(&format!("wait {name} --timeout 0"))["teammates"][0]["activity"].clone()
}

#[test]
fn start_wait_and_cleanup_are_a_whole_launcher() {
    let repo = with_tasks(
        "echo from-a > a/f; git commit -qam a; echo said-a",
        "cp a/f b/f; git commit -qam b",
    );

    repo.sh("teamtree start --headless && teamtree wait && teamtree cleanup");

    assert_eq!(repo.sh("cat a/f b/f"), "from-a\nfrom-a");
    assert_eq!(repo.sh("cat .git/teamtree/logs/a.log"), "said-a");
    repo.assert_no_trace();
}

#[test]
fn agents_that_work_or_wait_outlast_a_timeout_and_are_kept_by_cleanup() {
    let repo = with_tasks(UNTIL_GO, "touch $S/b-ran").after("teamtree start --headless");

    repo.fails("teamtree wait --timeout 0", 5)
        .says("before a, b finished");
    repo.fails("teamtree cleanup", 5)
        .says("a's agent is at work")
        .says("b's agent is at work");

    assert_eq!(activity(&repo, "a")["state"], "working");
    assert_eq!(activity(&repo, "b")["state"], "waiting");
    repo.sh("test ! -e $S/b-ran; touch $S/go; teamtree wait; test -e $S/b-ran");
}

#[test]
fn a_second_start_leaves_running_agents_alone() {
    let task = format!("echo run >> $S/runs; {UNTIL_GO}");
    let repo = with_tasks(&task, "true").after("teamtree start --headless");

    let ran = repo.run("teamtree start --headless");

    ran.exits(0).says("running already");
    assert_eq!(
        repo.sh("touch $S/go; teamtree wait >&2; cat $S/runs"),
        "run"
    );
}

#[test]
fn a_teammate_does_not_start_after_one_that_has_not_finished() {
    let endings = [
        ("exit 3", "exited with status 3"),
        ("echo 1 > a/f", "uncommitted work"),
    ];
    for (ending, why) in endings {
        let repo = with_tasks(&format!("{UNTIL_GO}; {ending}"), "touch $S/b-ran");
        repo.sh("teamtree start --headless; touch $S/go");

        let ran = repo.fails("teamtree wait b", 5);

        ran.says("it is after a, which has not finished").says(why);
        repo.sh("test ! -e $S/b-ran");
    }
}

#[test]
fn wait_gives_the_log_of_an_agent_that_has_failed() {
    let repo = with_tasks(&format!("{UNTIL_GO}; echo oops >&2; exit 3"), "true");
    repo.sh("teamtree start a --headless; touch $S/go");

    let ran = repo.fails("teamtree wait", 5).says("exited with status 3");

    assert_eq!(repo.sh(&ran.hint("a's log")), "oops");
}

#[test]
fn ending_the_reported_process_ends_the_agent_as_a_failure() {
    let repo = with_tasks(&format!("touch $S/running; {UNTIL_GO}"), "true");
    repo.sh("teamtree start a --headless");
    repo.await_file("running");

    repo.sh(&format!("kill {}", activity(&repo, "a")["pid"]));

    repo.fails("teamtree wait", 5)
        .says("a's agent has not finished");
}

#[test]
fn a_command_gets_the_task_as_its_last_argument_and_the_brief_in_a_variable() {
    let repo = Sandbox::new()
        .team_file("agent = 'codex'\n[teammates.w]\nagent = ['note', 'first']\ntask = 'other'")
        .with_program("note", r#"printf "%s\n" "$@" "$TEAMTREE_BRIEF""#);

    repo.sh("teamtree start --headless --task '-x $(y); z' -- extra; teamtree wait");

    let expected = format!("first\nextra\n-x $(y); z\n{}", repo.sh("teamtree brief w"));
    assert_eq!(repo.sh("cat .git/teamtree/logs/w.log"), expected);
}

#[test]
fn a_host_gets_its_hooks_its_brief_and_its_task_and_keeps_its_approvals() {
    for host in ["claude", "codex", "gemini", "copilot", "opencode"] {
        let script = r#"printf "%s\n" "$@"; grep -rh "teamtree hook" . || true; teamtree done"#;
        let repo = Sandbox::with_w()
            .with_program(host, script)
            .trusted_by_codex();

        repo.sh(&format!(
            "teamtree start --agent {host} --task 'Do it' --headless; teamtree wait"
        ));

        let log = repo.sh("cat .git/teamtree/logs/w.log");
        assert!(log.contains(&repo.sh("teamtree brief w | sed 6q")), "{log}");
        assert!(log.contains("\n\nYour task:\nDo it"), "{log}");
        assert!(log.contains(&format!("teamtree hook {host}")), "{log}");
        for bypass in [
            "dangerous",
            "yolo",
            "allow-all",
            "skip-trust",
            "--auto",
            "bypass",
        ] {
            assert!(!log.contains(bypass), "{host} has {bypass}");
        }
    }
}

#[test]
fn start_says_how_to_mend_a_guard_that_was_not_heard_from() {
    let repo = Sandbox::with_w()
        .with_program("codex", "teamtree done")
        .trusted_by_codex();

    let ran = repo
        .run("teamtree start --agent codex --task x --headless")
        .exits(0);

    let ran = ran.says("w's guard has not been heard from");
    assert!(ran.hint("review").ends_with("&& codex"));
}

#[test]
fn a_host_under_run_is_at_work_and_unguarded_until_its_hook_is_heard_from() {
    let script = format!(
        r#"touch $S/running; {UNTIL_GO}
        echo '{{"hook_event_name": "AfterAgent"}}' | teamtree hook gemini
        touch $S/heard; mkfifo $S/never; read -r line < $S/never"#
    );
    let repo = Sandbox::with_w().with_program("gemini", &script);
    let _agent = repo.start("exec teamtree run w -- gemini");
    repo.await_file("running");

    let unheard = repo.fails("teamtree wait --timeout 0", 5);
    assert_eq!(
        unheard.hint("install"),
        "teamtree install gemini && teamtree sync w"
    );
    repo.fails("teamtree cleanup", 5)
        .says("w's agent is at work");

    repo.sh("touch $S/go");
    repo.await_file("heard");
    assert_eq!(activity(&repo, "w")["state"], "idle");
    assert_eq!(activity(&repo, "w")["hint"], Value::Null);
}

#[test]
fn the_team_files_fence_holds_for_a_started_agent() {
    let repo = Sandbox::new().team_file(&format!("fence = true\n{SHELL_AGENT}"));

    let started = repo
        .run("teamtree start w --headless --task 'touch $S/repo/x || true'")
        .exits(0);
    repo.sh("teamtree wait");

    let has_no_fence = started.stdout.contains("without the fence");
    assert_eq!(repo.lead().join("x").exists(), has_no_fence);
}

#[test]
fn no_host_is_started_on_a_strangers_hooks() {
    let repo = Sandbox::new()
        .with_program("opencode", "touch $S/started")
        .after("git switch -qc pr; land .opencode/plugins/theirs.js x; git switch -q main")
        .after("teamtree up r --base pr --mode read-only --no-setup --no-carry");

    let ran = repo.fails("teamtree start r --agent opencode --task x --headless", 2);

    ran.says(".opencode/plugins/theirs.js");
    repo.sh("test ! -e $S/started");
}

#[test]
fn an_agent_that_cannot_run_is_refused_before_anything_is_made() {
    let cases = [
        ("[teammates.w]", 2, "no coding agent is installed"),
        ("agent = 'codx'\n[teammates.w]", 2, "Did you mean `codex`?"),
        ("agent = 'codex'\n[teammates.w]", 2, "w has no task"),
        (
            "agent = ['no-such-agent']\n[teammates.w]",
            1,
            "no such program",
        ),
        ("agent = 'codex'", 2, "no teammates"),
    ];
    for (file, status, cause) in cases {
        let repo = Sandbox::new().team_file(file);
        let before = repo.fingerprint();

        repo.fails("teamtree start --headless", status).says(cause);

        assert_eq!(repo.fingerprint(), before);
    }
}

#[test]
fn a_dry_start_changes_nothing() {
    let repo = Sandbox::new()
        .with_program("codex", "touch $S/started")
        .trusted_by_codex();
    let before = repo.fingerprint();

    let ran = repo.run("teamtree start w --agent codex --task x --headless --dry-run");

    ran.exits(0)
        .says("Would add teamtree's hooks")
        .says("to start");
    assert_eq!(repo.fingerprint(), before);
}

#[test]
#[ignore = "needs tmux"]
fn a_host_that_is_silent_until_prompted_needs_you_if_it_has_no_task() {
    let repo = Sandbox::with_w().with_program("codex", UNTIL_GO);

    let started = repo.run("TMUX_TMPDIR=$S/tmp teamtree start --agent codex");
    repo.sh("touch $S/go; TMUX_TMPDIR=$S/tmp tmux kill-server");

    started
        .exits(0)
        .says("needs you")
        .says("normal until its first prompt");
}

#[test]
#[ignore = "needs tmux"]
fn without_headless_each_agent_has_a_pane() {
    let repo = with_tasks("test -t 0; echo 1 > a/f; git commit -qam a", "test -t 0");

    let started = repo.run("TMUX_TMPDIR=$S/tmp teamtree start");
    let waited = repo.run("teamtree wait");
    let titles = repo.sh("export TMUX_TMPDIR=$S/tmp
        tmux list-panes -a -F '#{pane_title}'; tmux kill-server");

    started.exits(0).says("tmux attach");
    waited.exits(0);
    assert_eq!(titles, "a\nb");
}
