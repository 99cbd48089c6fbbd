//! `land`, `remove`, `cd` and `list`, and what people type out of habit.

use crate::support::Sandbox;

fn with_work() -> Sandbox {
    Sandbox::new().after("teamtree up w=a/ x=b/; work w a/f 1; work x b/f 2")
}

#[test]
fn list_and_ls_are_status() {
    let repo = with_work();

    assert_eq!(repo.json("list"), repo.json("status"));
    assert_eq!(repo.json("ls"), repo.json("status"));
}

#[test]
fn inside_a_worktree_land_means_that_one_and_the_shell_does_not_keep_it() {
    let repo = with_work();

    repo.run(r#"cd $T/w/a; test "$(teamtree path)" = $T/w; teamtree land; echo"#)
        .exits(0)
        .says("This folder is gone");

    repo.assert_prints("cat a/f b/f; ls $T | xargs", "1\nb\nx x.out");
}

#[test]
fn any_other_program_in_the_worktree_still_keeps_it() {
    let repo = with_work();

    repo.fails("cd $T/w; xargs teamtree remove --force <<< w", 123)
        .says("xargs (pid");
}

#[test]
fn a_removal_that_a_program_holds_up_does_not_advise_a_merge() {
    let repo = with_work();

    for command in [
        "remove --force",
        "remove",
        "cleanup --discard",
        "cleanup --keep-branch",
    ] {
        let refusal = repo.fails(&format!("cd $T/w; xargs teamtree {command} <<< w"), 123);

        refusal.says("leave the folder, and run this again.");
    }
    repo.assert_prints("cat a/f", "a");
}

#[test]
fn status_advises_land_where_only_the_users_own_shell_is_in_the_worktree() {
    let repo = with_work();

    let with_program = repo.sh("cd $T/w; xargs teamtree <<< status");
    let with_shell = repo.sh("cd $T/w; teamtree status; echo");

    assert!(
        with_program.contains("teamtree cleanup w"),
        "{with_program}"
    );
    assert!(with_shell.contains("teamtree land w"), "{with_shell}");
}

#[test]
fn remove_keeps_work_unless_it_is_forced_and_then_rescues_it() {
    for work in ["work w a/f 1", "put $T/w/a/f 1"] {
        let repo = Sandbox::with_w().after(work);
        repo.fails("teamtree remove", 2).says("needs a name");

        repo.sh(&repo.fails("teamtree rm w", 5).hint("all the same"));

        repo.assert_no_trace();
        repo.assert_prints("teamtree restore w > /dev/null; cat a/f $T/w/a/f", "a\n1");
    }
}

/// The shell goes to `w` and back, and then lands `w` from inside it.
fn assert_cd_works(shell: &str, load: &str) {
    let repo = with_work();
    let script = format!(
        "{load}; teamtree cd w; pwd; teamtree cd; pwd; teamtree cd w; teamtree land > /dev/null; pwd; cat a/f"
    );

    let printed = repo.sh(&format!("{shell} -c '{script}' | sed \"s|$S/||\""));

    assert_eq!(printed, "repo.teamtree/w\nrepo\nrepo\n1");
    repo.fails(&format!("{shell} -c '{load}; teamtree cd nobody'"), 2);
}

#[test]
fn cd_moves_bash() {
    assert_cd_works("bash", r#"eval "$(teamtree shell bash)""#);
}

#[test]
#[ignore = "needs zsh and fish"]
fn cd_moves_zsh_and_fish() {
    assert_cd_works("zsh", r#"eval "$(teamtree shell zsh)""#);
    assert_cd_works("fish", "teamtree shell fish | source");
}

#[test]
fn completion_works_through_the_shells_function() {
    with_work().assert_prints(
        r#"eval "$(teamtree shell bash)"; COMP_WORDS=(teamtree cd ''); COMP_CWORD=2; COMP_TYPE=9
        set +eu; _clap_complete_teamtree teamtree '' cd 2> /dev/null; echo "${COMPREPLY[@]:0:2}""#,
        "w x",
    );
}

#[test]
fn without_the_function_cd_opens_a_shell_there() {
    let repo = with_work();

    let ran = repo.run("echo 'echo in ${PWD##*/}; teamtree cd' | teamtree cd w");

    ran.exits(2)
        .says("in w")
        .says("To go back to your own shell: exit");
}

#[test]
fn a_habit_from_another_tool_gets_the_right_pointer() {
    let repo = Sandbox::new();
    for (typed, pointer) in [
        ("cleanup --force", "use --discard"),
        ("merge w --squash", "strategy = \"squash\""),
        ("start 'Fix it'", "teamtree new 'Fix it'"),
        (
            "up feature/login",
            "teamtree up login --branch feature/login",
        ),
        ("switch w", "teamtree cd NAME"),
        ("new go --headless", "no coding agent is installed"),
    ] {
        repo.fails(&format!("teamtree {typed}"), 2).says(pointer);
    }
}

#[test]
fn up_points_to_a_branch_of_the_same_name() {
    let repo = Sandbox::new().after("git branch fix");

    repo.sh(&repo
        .run("teamtree up fix")
        .exits(0)
        .hint("To work on that one"));

    repo.assert_prints("git -C $T/fix branch --show-current", "fix");
}

#[test]
fn land_merges_a_scratch_teammate_that_is_named_or_else_keeps_it() {
    let repo =
        Sandbox::new().after("teamtree up one two --mode scratch; work one a/f 1; work two a/f 2");
    assert_eq!(
        repo.json("land one --dry-run")["teammates"][0]["action"],
        "merge"
    );

    repo.run("teamtree land one")
        .exits(0)
        .says("merged and removed");

    repo.assert_prints("cat a/f", "1");
    repo.fails("teamtree land two", 4);
    repo.assert_prints("cat $T/two/a/f", "2");
}

#[test]
fn land_keeps_a_scratch_teammate_whose_work_goes_by_pull_request() {
    let repo = Sandbox::new()
        .with_origin()
        .after("teamtree up one --mode scratch --into origin/main; work one a/f 1");

    repo.fails("teamtree land one", 2).says("teamtree push");

    repo.assert_prints("cat $T/one/a/f", "1");
}
