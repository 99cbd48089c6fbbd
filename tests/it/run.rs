use crate::support::Sandbox;

#[test]
fn the_command_keeps_its_arguments_input_and_status() {
    let repo = Sandbox::with_w();
    assert_eq!(
        repo.sh("echo in | teamtree run w -- sh -c 'cat; echo \"$1\"' - '$x; --json'"),
        "in\n$x; --json"
    );
    repo.fails("teamtree run w -- sh -c 'exit 42'", 42);
    repo.fails("teamtree run w -- no-such-program", 127)
        .says("no-such-program");
    assert_eq!(
        repo.sh("GIT_DIR=$PWD/.git teamtree run w -- git branch --show-current"),
        "teamtree/w"
    );
}

#[test]
fn all_runs_one_each_with_names_in_front() {
    let repo = Sandbox::new().after("teamtree up p q; teamtree up r --team other");
    let ran = repo
        .fails("teamtree run --all -- sh -c 'printf %s ${PWD##*/}; echo e >&2; test $TEAMTREE_NAME = p || exit 9'", 9)
        .says("[q] e");
    let mut lines: Vec<&str> = ran.stdout.lines().collect();
    lines.sort();
    assert_eq!(lines, ["[p] p", "[q] q"]);
}

#[test]
fn tmux_gives_each_a_pane() {
    let repo = Sandbox::new().after("teamtree up p q r");
    repo.sh("export TMUX_TMPDIR=$S/tmp; tmux new-session -d -s earlier; KEY=k teamtree run --all --tmux -- sh -c 'echo \"$PWD $KEY $1\" > $TEAMTREE_OUT/t; mv $TEAMTREE_OUT/t $S/$TEAMTREE_NAME' - 'a #{b};'");
    ["p", "q", "r"]
        .iter()
        .for_each(|name| repo.await_file(name));
    let panes =
        repo.sh("export TMUX_TMPDIR=$S/tmp; tmux kill-session -t earlier; tmux list-panes -a -F '#{pane_title}' | xargs; tmux kill-server; cat $S/q");
    assert_eq!(
        panes,
        format!("p q r\n{} k a #{{b}};", repo.worktree("q").display())
    );
}

#[test]
fn the_fence_stops_a_shell_from_writing_other_checkouts_yet_lets_it_commit_and_build() {
    let repo = Sandbox::new().team_file("[carry]\nlink = 'scratch'").after(
        "put scratch/x 1; ln -s repo $S/alias; git worktree add -q $S/mine; teamtree up w x=b/",
    );
    let probe = repo.run("teamtree run w --fence -- true");
    if probe.code != 0 {
        probe.exits(1).says("cannot enforce");
        return;
    }
    for write in [
        "echo x > $S/repo/a/f",
        ": > $S/alias/a/f",
        "touch $S/repo/new",
        "rm $T/x/a/f",
        "mv $T/x/b $T/w/taken",
        "mkdir $S/mine/d",
    ] {
        assert_ne!(
            repo.run(&format!("teamtree run w --fence -- sh -c '{write}'"))
                .code,
            0,
            "{write}"
        );
    }
    repo.sh("teamtree run w --fence -- sh -ec 'echo \"int main(){}\" > a/m.c; cc a/m.c -o $TEAMTREE_OUT/m; echo 2 > scratch/x; touch ~/cache; git add a; git commit -qm c'");
    assert_eq!(
        repo.sh("teamtree merge >&2; cat a/f scratch/x; ls a | xargs"),
        "a\n2\nf m.c"
    );
}
