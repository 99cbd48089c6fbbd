//! `done`, and what becomes of an agent that ends without it.

use serde_json::Value;

use crate::support::Sandbox;

/// Puts a script in the place of Claude Code. `$prompt` is what it was told, `say TEXT` is a
/// message of the agent's, and `first NAME` succeeds only the first time.
fn with_claude(settings: &str, turn: &str) -> Sandbox {
    let script = format!(
        r#"prompt=$4; printf '%s\n' "$@" > $S/arguments; echo "$TEAMTREE_NAME" >> $S/runs
        say() {{ printf '{{"type":"assistant","message":{{"content":[{{"type":"text","text":"%s"}}]}}}}\n' "$1"; }}
        first() {{ mkdir $S/$1 2> /dev/null; }}
        case "$*" in *--resume=lost*) echo 'No conversation found'; exit 1 ;; esac
        echo '{{"type":"system","subtype":"init","session_id":"'"${{SESSION:-s1}}"'"}}'
        {turn}
        echo '{{"type":"result","is_error":false}}'"#
    );
    Sandbox::new()
        .team_file(&format!("agent = 'claude'\n{settings}"))
        .with_program("claude", &script)
        .after("save")
}

fn with_command(settings: &str, script: &str) -> Sandbox {
    Sandbox::new()
        .team_file(&format!("agent = ['agent']\n{settings}"))
        .with_program(
            "agent",
            &format!("echo \"$TEAMTREE_NAME\" >> $S/runs\n{script}"),
        )
        .after("save")
}

fn agent(repo: &Sandbox, name: &str) -> Value {
    repo.status_of(name)["agent"].clone()
}

#[test]
fn what_is_left_at_done_lands_under_the_summary_or_else_the_task() {
    let long =
        "Keep the page that the user had asked for, and go back there after a successful login";
    let cut = "Keep the page that the user had asked for, and go back there after a…";
    for (summary, subject) in [
        ("'Keep the page'", "Keep the page"),
        (&format!("'{long}'"), &*format!("{cut}\n\n{long}")),
        ("", "Fix the redirect"),
    ] {
        let turn =
            format!("echo fixed > a/f; teamtree done {summary} > $S/said; git status -s > $S/left");
        let repo = with_claude("", &turn);

        repo.sh("teamtree start --new 'Fix the redirect\n\nIt goes home.' --land");

        repo.assert_prints(
            "cat a/f; git log -1 --format=%B a/f",
            &format!("fixed\n{subject}"),
        );
        repo.assert_prints(
            "grep -c a/f $S/said; cat $S/left $S/runs",
            "1\n M a/f\nfix-redirect-goes",
        );
    }
}

#[test]
fn done_refuses_work_that_could_not_land() {
    let repo =
        Sandbox::new().after("put .env KEY=carried-secret-0123456789; teamtree up w=a/ x=b/");
    let done = |change: &str| {
        repo.run(&format!(
            "cd $T/w; git checkout -q .; git clean -qfd; {change}; teamtree done"
        ))
    };

    done("put b/f stray").exits(3).says("may not write b/f");
    done("cp .env a/copy")
        .exits(3)
        .says("must stay out of history");
    repo.fails("teamtree done", 2)
        .says("no teammate's worktree");

    done("put a/f own").exits(0).says("Committed: a/f");
    repo.assert_prints("git show teamtree/w:a/f", "own");
}

#[test]
fn the_lead_is_told_why_done_was_refused_until_the_next_run() {
    let repo = with_claude(
        "[teammates.w]\nowns = 'a/'\n[teammates.x]\nowns = 'b/'",
        r#"case $prompt in
        *'Take it back'*) git checkout -q b/f ;;
        *'without saying'*) ;;
        *) echo stray > b/f; teamtree done ;;
        esac"#,
    )
    .after("teamtree up");

    repo.fails("teamtree start w --task Fix --land", 5)
        .says("its `done` was refused: w may not write b/f");

    repo.fails("teamtree send w 'Take it back'; teamtree wait", 5)
        .says("needs you: it has ended without saying that it is done");
}

#[test]
fn a_refused_done_is_named_when_the_agent_then_fails() {
    let repo = with_command("", "echo stray > b/f; teamtree done").after("teamtree up w=a/ x=b/");

    repo.fails("teamtree start w --task Fix --land", 5)
        .says("status 3, after its `done` was refused: w may not write b/f");
}

#[test]
fn giving_up_work_is_not_advised_to_wait_for_its_landing() {
    let repo = with_command("", "echo 1 > a/f; sleep 30")
        .after("teamtree new Fix --headless; until grep -q 1 $T/fix/a/f; do sleep 0.05; done");

    let refusal = repo.fails("teamtree remove fix --force", 5);

    assert!(!refusal.stderr.contains("teamtree wait"), "{refusal:?}");
    repo.sh(&refusal.hint("To end it"));
    repo.assert_prints("teamtree remove fix --force > /dev/null; cat a/f", "a");
}

#[test]
fn a_task_that_cannot_be_done_is_removed_without_force_unless_it_has_work() {
    let give_up = |work: &str| {
        let repo = with_claude("", &format!("{work}; say 'I cannot do this.'"));
        repo.fails("teamtree new Fix --land", 5);
        repo.run("teamtree remove fix")
    };

    give_up("true").exits(0);
    give_up("echo stub > a/f").exits(5);
    give_up("echo stub > a/f; git commit -qam stub").exits(5);
}

#[test]
fn an_agent_that_asks_is_reminded_once_and_lands_after_its_answer() {
    let repo = with_claude(
        "",
        r#"case $prompt in
        *'The login page'*) echo whole > a/f; teamtree done ;;
        *'without saying'*) say 'As I said.' ;;
        *) echo stub > a/f; say 'I made a stub.\nWhich page do you mean?' ;;
        esac"#,
    );

    let asked = repo
        .fails("teamtree start --new Fix --land", 5)
        .says("Which page do you mean?");

    assert_eq!(agent(&repo, "fix")["state"], "needs-you");
    repo.fails("teamtree start fix --land", 5);
    repo.fails("teamtree cleanup --commit", 5)
        .says("needs an answer");
    repo.assert_prints("git show teamtree/fix:a/f; wc -l < $S/runs | xargs", "a\n2");

    repo.sh(&asked
        .hint("To answer")
        .replace("ANSWER", "'The login page'"));
    repo.sh(&asked.hint("to land"));

    repo.assert_prints("cat a/f", "whole");
}

#[test]
fn a_teammate_that_has_only_asked_stays() {
    let repo = with_claude("", "say 'Which page?'");
    repo.fails("teamtree start --new Fix --land", 5);

    repo.fails("teamtree cleanup", 5);

    repo.sh("test -d $T/fix; teamtree cleanup --unfinished");
    repo.assert_no_trace();
}

#[test]
fn a_message_opens_the_work_again() {
    let repo = with_claude("", "if first run; then echo 1 > a/f; teamtree done; fi");
    repo.sh("teamtree start w --headless --task one; teamtree wait");

    repo.fails("teamtree send w More; teamtree wait", 5);

    repo.fails("teamtree merge", 5).says("unfinished");
}

#[test]
fn only_a_rival_that_is_done_can_win() {
    let repo = with_claude(
        "verify = 'true'",
        "case $TEAMTREE_NAME in *1) echo stub > a/f; git commit -qam stub ;; *) seq 9 > a/f; teamtree done ;; esac",
    );

    repo.sh("teamtree start --new Fix --race 2 --land");

    repo.assert_prints("tail -1 a/f", "9");
    repo.assert_no_trace();
}

#[test]
fn no_second_rival_lands_after_the_first() {
    let repo = with_command("verify = 'true'", "echo x > a/$TEAMTREE_NAME");
    repo.sh("teamtree start --new Fix --race 2 --headless; teamtree wait; teamtree merge fix-2; teamtree cleanup fix-2");

    repo.sh("teamtree start --new Fix --race 2 --land");

    repo.assert_prints("ls a | xargs", "f fix-2");
    repo.assert_no_trace();
}

#[test]
fn a_landing_that_is_killed_at_any_step_repeats_no_task() {
    let team =
        "teammates.w = { owns = 'a/', task = 'go' }\nteammates.x = { owns = 'b/', task = 'go' }";
    let script = "case $TEAMTREE_NAME in w) echo line >> a/f ;; x) echo line >> b/f ;; esac";
    for step in 1.. {
        let repo = with_command(team, script).after("teamtree start --headless; teamtree wait");
        if repo
            .run(&format!("TEAMTREE_CRASH_AT={step} teamtree start --land"))
            .code
            == 0
        {
            assert!(step > 5);
            break;
        }

        repo.sh("teamtree start --land");

        repo.assert_prints(
            "cat a/f b/f | xargs; sort $S/runs | xargs",
            "a line b line\nw x",
        );
    }
}

#[test]
fn going_on_keeps_the_host_its_arguments_and_the_task() {
    let repo = with_claude(
        "teammates.w = { agent = ['false'], task = 'Other' }",
        r#"if first run; then echo '{"type":"result","is_error":true,"result":"API Error: 429"}'; exit 1; fi
        echo 1 > a/f; teamtree done"#,
    );
    let failed = repo.fails(
        "teamtree start w --agent claude --task Fix --land -- --max-budget-usd 2",
        5,
    );

    repo.sh(&failed.says("429").hint("go on"));

    repo.assert_prints(
        "tail -3 $S/arguments | xargs; git log -1 --format=%s a/f",
        "--resume=s1 --max-budget-usd 2\nFix",
    );
}

#[test]
fn a_lost_session_starts_anew_with_the_task_and_all_answers() {
    let repo = with_claude(
        "",
        r#"say Hm; case $prompt in *Second*) teamtree done ;; esac"#,
    );
    repo.fails("teamtree start w --headless --task Fix; teamtree wait", 5);
    repo.fails("SESSION=lost teamtree send w First; teamtree wait", 5);

    repo.sh("teamtree send w Second; teamtree wait");

    repo.sh("grep -A9 'could not be resumed' .git/teamtree/logs/w.log > $S/new; grep -qx Fix $S/new; grep -qx First $S/new");
}

#[test]
fn a_command_that_was_stopped_goes_on_with_its_message() {
    let repo = with_command(
        "",
        r#"if [ "$1" = second ] && mkdir $S/once; then exec sleep 600; fi; echo "$1" >> a/f"#,
    );
    repo.sh("teamtree start w --headless --task first; teamtree wait; teamtree send w second");
    repo.await_file("once");

    repo.sh("teamtree stop; teamtree start --land");

    repo.assert_prints("xargs < a/f", "a first second");
}

#[test]
fn a_denial_is_reported_after_later_rounds_too() {
    let repo = with_claude(
        "",
        r#"if first run; then echo '{"hook_event_name":"PermissionRequest","tool_input":{"command":"npm install pad"}}' | teamtree hook claude
        else echo 1 > a/f; teamtree done; fi"#,
    );

    repo.run("teamtree start --new Pad --land")
        .exits(0)
        .says("Denied: npm install pad");
}

#[test]
fn a_teammate_that_another_is_after_is_sent_back_too() {
    let repo = with_command(
        "teammates.w.owns = 'a/'\nteammates.x = { owns = 'b/', after = 'w' }",
        "case $TEAMTREE_NAME:$1 in w:go) echo 1 > a/f; echo 1 > stray ;; w:*) rm stray ;; *) cp a/f b/f ;; esac",
    );

    repo.sh("teamtree start --task go --land");

    repo.assert_prints("cat a/f b/f | xargs; xargs < $S/runs", "1 1\nw w x");
}

#[test]
fn a_hook_that_refuses_the_commit_goes_back_to_the_agent() {
    let repo = with_claude(
        "",
        r#"case $prompt in *untidy*) echo tidy > a/f ;; *) echo mess > a/f ;; esac; teamtree done"#,
    );
    repo.sh("hook pre-commit '! grep -q mess a/f || { echo untidy; exit 1; }'");

    repo.sh("teamtree start --new Fix --land");

    repo.assert_prints("cat a/f", "tidy");
}

#[test]
fn no_round_is_spent_on_what_no_agent_can_mend() {
    for (settings, obstacle, cause) in [
        ("verify = 'no-such-program'", "true", "main fails alone"),
        ("", "put a/f mine", "a/f"),
        (
            "",
            "git config commit.gpgsign true; git config gpg.program false",
            "cannot commit",
        ),
    ] {
        let repo = with_command(settings, "echo 1 > a/f").after(obstacle);

        let ran = repo.run("teamtree start --new Fix --land").says(cause);

        assert_ne!(ran.code, 0);
        repo.assert_prints("cat $S/runs", "fix");
    }
}

#[test]
fn no_output_of_verify_jams_an_agent() {
    for output in [
        r#"printf "a\000b\n""#,
        "head -c 300000 /dev/zero | tr \"\\0\" x",
        "seq 100000",
    ] {
        let verify = format!("verify = 'test ! -e a/bad || {{ {output}; false; }}'");
        let repo = with_command(
            &verify,
            "case $1 in Fix) touch a/bad ;; *) rm a/bad; echo 1 > a/f ;; esac",
        );

        repo.assert_prints("teamtree start --new Fix --land >&2; cat a/f", "1");
    }
}

#[test]
fn any_number_of_messages_gets_through_and_a_task_has_a_limit() {
    let repo =
        with_command("", r#"echo "$1" | grep -c ^x >> $S/counts; true"#).after("teamtree up w");
    repo.sh(
        "long=$(printf '%08000d' 0 | tr 0 x); for _ in $(seq 20); do teamtree send w $long; done",
    );

    repo.sh("teamtree start w --headless --task go; teamtree wait");

    repo.assert_prints("awk '{ sum += $1 } END { print sum }' $S/counts", "20");
    repo.fails(
        "teamtree start w --headless --task $(printf '%0100001d' 0)",
        2,
    )
    .says("100000 bytes");
}

#[test]
fn a_host_that_has_given_its_result_is_not_waited_for() {
    let repo = with_claude(
        "",
        r#"echo 1 > a/f; teamtree done; echo '{"type":"result"}'; exec sleep 6000"#,
    );

    repo.assert_prints("teamtree start --new Fix --land >&2; cat a/f", "1");
}

#[test]
fn an_agent_that_outlives_its_supervisor_gets_no_second_one() {
    let repo = with_command(
        "",
        "sleep 0.5; kill -9 $PPID; touch $S/running; exec sleep 600",
    )
    .with_program("codex", "true");
    repo.sh("teamtree start w --headless --task go");
    repo.await_file("running");

    repo.run("teamtree start w --headless")
        .exits(0)
        .says("running already");
    repo.fails("teamtree run w -- codex", 5)
        .says("a worktree has only one");

    repo.assert_prints("teamtree stop >&2; teamtree cleanup >&2; cat $S/runs", "w");
}

#[test]
fn new_tasks_that_start_at_once_get_a_teammate_each() {
    let repo = with_command("setup = 'sleep 0.2'", "true");

    repo.sh("for n in 1 2 3 4; do teamtree start --headless --new \"Add unit tests $n\" & done; wait; teamtree wait");

    repo.assert_prints("sort -u $S/runs | wc -l | xargs", "4");
}

#[test]
fn codex_gets_its_options_in_each_run_and_caches_that_it_can_write() {
    let script = r#"echo "$*" | tr '\n' ' ' >> $S/lines; echo >> $S/lines; echo $UV_CACHE_DIR > $S/cache
        echo '{"type":"thread.started","thread_id":"s1"}'; teamtree done"#;
    let repo = Sandbox::new()
        .team_file("agent = ['codex', 'exec', '--model', 'small']")
        .with_program("codex", script);
    repo.fails("teamtree start w --headless --task go", 2)
        .says("would run read-only");

    repo.sh("teamtree start w --headless --task go -- -s workspace-write; teamtree wait; teamtree send w More; teamtree wait");

    repo.sh(
        "grep -q 'exec --json You are.* --model small -s workspace-write $' $S/lines
        grep -q 'exec --model small -s workspace-write --json resume s1 Message' $S/lines
        grep -q $S/repo/.git/teamtree/ $S/cache",
    );
    repo.assert_prints("grep -c -e 'Your ports' -e 'TEAMTREE_' $S/lines || :", "0");
}

#[test]
#[ignore = "needs Landlock"]
fn the_fence_stops_a_daemon_from_serving_others() {
    let script = "echo $GRADLE_OPTS > $S/tmp/options; cd /; setsid sh -c 'echo $$ > $S/tmp/pid; exec sleep 600' & sleep 0.5";
    let repo = with_command("fence = true", script).after("touch $S/runs $S/tmp/pid");

    repo.sh("teamtree start w --headless --task go; teamtree wait");

    repo.fails("kill -0 $(cat $S/tmp/pid)", 1);
    repo.sh("grep daemon.registry.base $S/tmp/options");
}

/// A stand-in for Claude Code in a pane. `call EVENT [FIELDS]` calls the hook.
fn in_pane(script: &str) -> Sandbox {
    let script = format!(
        r#"export CLAUDE_PID=$$
        call() {{ printf '{{"hook_event_name":"%s","session_id":"s1"%s}}' $1 "${{2-}}" | teamtree hook claude; }}
        {script}
        touch $S/ready; read -r typed; echo "$typed" > $S/typed; sleep 600"#
    );
    let repo = Sandbox::with_w().with_program("claude", &script);
    repo.run("TMUX_TMPDIR=$S/tmp teamtree start --task go");
    repo.await_file("ready");
    repo
}

const CLOSE_PANES: &str = "TMUX_TMPDIR=$S/tmp tmux kill-server";
const HALF: &str =
    "call SessionStart; call UserPromptSubmit; echo half > a/f; git commit -qam half";

#[test]
#[ignore = "needs tmux"]
fn a_turn_in_a_pane_that_ends_at_an_error_has_failed() {
    let repo = in_pane(&format!(
        r#"{HALF}; call StopFailure ',"error":"rate_limit"'"#
    ));

    let [waited, merged] =
        ["wait", "merge"].map(|command| repo.run(&format!("teamtree {command}")));
    repo.sh(CLOSE_PANES);

    waited.exits(5).says("rate_limit");
    merged.exits(5).says("unfinished");
}

#[test]
#[ignore = "needs tmux"]
fn after_esc_an_agent_is_idle_and_at_a_dialog_it_needs_you() {
    let note = |status: &str| {
        format!(
            r#"{HALF}; mkdir -p ~/.claude/sessions; echo '{{"status":"{status}","statusUpdatedAt":'$(($(date +%s) + 2))000}} > ~/.claude/sessions/$$.json"#
        )
    };
    for (script, state) in [
        (note("idle"), "idle"),
        (note("waiting"), "needs-you"),
        ("echo 'Enter to confirm'".into(), "needs-you"),
    ] {
        let repo = in_pane(&script);

        let (seen, merged) = (agent(&repo, "w"), repo.run("teamtree merge"));
        repo.sh(CLOSE_PANES);

        assert_eq!(seen["state"], state);
        assert_eq!(merged.code == 0, state == "idle");
    }
}

#[test]
#[ignore = "needs tmux"]
fn send_types_nothing_after_a_draft() {
    let repo = in_pane(&format!("{HALF}; call Stop; printf '> Please also delete'"));

    let sent = repo.run("teamtree send w More; test ! -e $S/typed");
    repo.sh(CLOSE_PANES);

    sent.exits(0).says("has a draft or a dialog");
}

#[test]
#[ignore = "needs tmux"]
fn in_a_pane_what_is_left_at_done_is_committed_when_the_turn_ends() {
    let repo =
        in_pane("call UserPromptSubmit; echo 1 > a/f; teamtree done Fixed; call Stop > $S/answer");
    repo.sh(CLOSE_PANES);

    repo.assert_prints("cat $S/answer; git log -1 --format=%s teamtree/w", "Fixed");
}

#[test]
fn teamtree_commits_a_merge_that_the_agent_has_resolved() {
    let repo = Sandbox::with_w()
        .after("work w a/f mine; land a/f theirs; teamtree sync w --with main || true");
    repo.fails("cd $T/w; teamtree done", 5)
        .says("in the middle of a merge");

    repo.sh("cd $T/w; put a/f both; git add a/f; put a/new new; teamtree done Resolved");

    repo.assert_prints("teamtree cleanup > /dev/null; cat a/f a/new", "both\nnew");
}

#[test]
fn the_hint_for_unfinished_work_takes_its_uncommitted_files_too() {
    let repo = Sandbox::with_w().with_program("claude", "echo half > a/f");
    repo.fails("teamtree start w --task Go --land", 5);

    let refusal = repo
        .fails("teamtree merge", 5)
        .says("give --unfinished --commit");

    assert!(!refusal.stderr.contains("merge --commit"), "{refusal:?}");
    repo.assert_prints(
        "teamtree cleanup --unfinished --commit > /dev/null; cat a/f",
        "half",
    );
}

#[test]
fn copilot_gets_its_hooks_even_where_nothing_is_carried() {
    let repo = Sandbox::new().with_program(
        "copilot",
        r#"for word; do case $word in --plugin-dir=*) cp "${word#*=}/hooks.json" $S/;; esac; done; teamtree done"#,
    );

    repo.sh("teamtree up w --no-carry; teamtree start w --task Go --land");

    repo.sh("grep 'hook copilot' $S/hooks.json");
}
