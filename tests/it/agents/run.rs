//! `run`: commands and agent hosts in a teammate's worktree, and the fence.

use crate::support::Sandbox;

#[test]
fn the_command_keeps_its_arguments_input_and_status() {
    let repo = Sandbox::with_w();

    let printed = repo.sh("echo in | teamtree run w -- sh -c 'cat; echo \"$1\"' - '$x; --json'");

    assert_eq!(printed, "in\n$x; --json");
    repo.fails("teamtree run w -- sh -c 'exit 42'", 42);
    repo.fails("teamtree run w -- no-such-program", 127)
        .says("no-such-program");
}

#[test]
fn an_inherited_git_dir_does_not_reach_the_command() {
    let repo = Sandbox::with_w();

    let branch = repo.sh("GIT_DIR=$PWD/.git teamtree run w -- git branch --show-current");

    assert_eq!(branch, "teamtree/w");
}

#[test]
#[cfg(target_os = "linux")]
fn the_command_may_use_huge_pages_as_its_caller_may() {
    let repo = Sandbox::with_w();
    let setting = "sed -n /THP_enabled/p /proc/self/status";

    let inside = repo.sh(&format!("teamtree run w -- {setting}"));

    assert_eq!(inside, repo.sh(setting));
}

#[test]
fn all_runs_one_each_with_names_in_front() {
    let repo = Sandbox::new()
        .after("teamtree up p q; teamtree up r --team other")
        .with_program(
            "job",
            "printf %s ${PWD##*/}; echo e >&2; test $TEAMTREE_NAME = p || exit 9",
        );

    let ran = repo.fails("teamtree run --all -- job", 9).says("[q] e");

    let mut lines: Vec<&str> = ran.stdout.lines().collect();
    lines.sort();
    assert_eq!(lines, ["[p] p", "[q] q"]);
}

#[test]
#[ignore = "needs tmux"]
fn tmux_gives_each_a_pane_with_our_variables() {
    let note = r#"echo "$PWD $KEY $1" > $TEAMTREE_OUT/t; mv $TEAMTREE_OUT/t $S/$TEAMTREE_NAME"#;
    let repo = Sandbox::new()
        .after("teamtree up p q r")
        .with_program("note", note);
    let with_tmux = |script: &str| repo.sh(&format!("export TMUX_TMPDIR=$S/tmp; {script}"));
    with_tmux("tmux new-session -d -s earlier cat -");

    with_tmux("KEY=k teamtree run --all --tmux -- note 'a #{b};'");

    for name in ["p", "q", "r"] {
        repo.await_file(name);
    }
    let titles = with_tmux(
        "tmux kill-session -t earlier; tmux list-panes -a -F '#{pane_title}'; tmux kill-server",
    );
    assert_eq!(titles, "p\nq\nr");
    assert_eq!(
        repo.sh("cat $S/q"),
        format!("{} k a #{{b}};", repo.worktree("q").display())
    );
}

#[test]
#[ignore = "needs Linux with Landlock"]
fn the_fence_stops_a_shell_from_writing_other_checkouts_yet_lets_it_commit_and_build() {
    let repo = Sandbox::new()
        .team_file("[carry]\nlink = 'scratch'")
        .after("put scratch/x 1; ln -s repo $S/alias; git worktree add -q $S/mine")
        .after("teamtree up w x=b/");
    let fenced = |script: &str| repo.run(&format!("teamtree run w --fence -- sh -ec '{script}'"));
    fenced("true").exits(0);

    for write in [
        "echo x > $S/repo/a/f",
        ": > $S/alias/a/f",
        "touch $S/repo/new",
        "rm $T/x/a/f",
        "mv $T/x/b $T/w/taken",
        "mkdir $S/mine/d",
    ] {
        assert_ne!(fenced(write).code, 0, "{write}");
    }
    fenced("echo \"int main(){}\" > a/m.c; cc a/m.c -o $TEAMTREE_OUT/m").exits(0);
    fenced("echo 2 > scratch/x; touch ~/cache; git add a; git commit -qm c").exits(0);

    repo.sh("teamtree merge");
    assert_eq!(repo.sh("cat a/f scratch/x; ls a | xargs"), "a\n2\nf m.c");
}

const PRINT_ARGUMENTS: &str = r#"printf "%s\n" "$@""#;
const TRUST_IN_CODEX: &str = r#"put ~/.codex/config.toml "[projects.'$PWD']
trust_level = 'trusted'""#;

#[test]
fn codex_runs_without_its_daemon_and_may_write_only_what_a_commit_needs() {
    let repo = Sandbox::with_w()
        .with_program("codex", PRINT_ARGUMENTS)
        .after(TRUST_IN_CODEX);

    let arguments = repo.sh("teamtree run w -- codex exec task | sed \"s|$S/||\"");

    let expected = [
        "--no-daemon",
        "--add-dir=repo/.git/worktrees/w",
        "--add-dir=repo/.git/objects",
        "--add-dir=repo/.git/worktrees",
        "--add-dir=repo/.git/teamtree",
        "--add-dir=repo/.git/refs/heads/teamtree",
        "--add-dir=repo/.git/logs/refs/heads/teamtree",
        "--add-dir=repo/.git/refs/teamtree",
        "--add-dir=repo.teamtree/w.out",
        "exec",
        "task",
    ];
    assert_eq!(arguments, expected.join("\n"));
}

#[test]
fn a_read_only_codex_is_given_no_folders() {
    let repo = Sandbox::with_w().with_program("codex", PRINT_ARGUMENTS);

    let untrusted = repo.sh("teamtree run w -- codex --no-daemon");
    repo.sh(TRUST_IN_CODEX);
    let by_option = repo.sh("teamtree run w -- codex -s read-only");

    assert_eq!(untrusted, "--no-daemon");
    assert_eq!(by_option, "--no-daemon\n-s\nread-only");
}

#[test]
fn a_host_with_its_own_sandbox_is_not_fenced_and_the_user_is_told() {
    let repo = Sandbox::with_w().with_program("codex", "touch $S/repo/written");

    let ran = repo.run("teamtree run w --fence -- codex");

    ran.exits(0).says("Its own sandbox takes that place");
}

#[test]
fn gemini_gets_trust_in_a_worktree_only_if_the_lead_checkout_has_it() {
    let repo = Sandbox::with_w().with_program("gemini", "echo ${GEMINI_CLI_TRUST_WORKSPACE-no}");
    let cases = [
        ("", "no"),
        ("'$PWD': 'TRUST_FOLDER'", "true"),
        ("'$PWD/a': 'TRUST_PARENT'", "true"),
        ("'$S': 'TRUST_FOLDER', '$PWD': 'DO_NOT_TRUST'", "no"),
        ("'$PWD': 'TRUST_FOLDER', '$T': 'DO_NOT_TRUST'", "no"),
    ];

    for (rules, expected) in cases {
        let rules = rules.replace('\'', "\\\"");
        repo.sh(&format!(
            "put ~/.gemini/trustedFolders.json \"{{{rules}}}\""
        ));

        assert_eq!(repo.sh("teamtree run w -- gemini"), expected, "{rules}");
    }
}
