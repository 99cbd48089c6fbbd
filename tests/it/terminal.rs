use crate::support::Sandbox;

#[test]
fn colour_stays_out_of_pipes_and_obeys_no_color() {
    let repo = Sandbox::with_w();
    let is_coloured = |variables: &str| {
        repo.sh(&format!("{variables} teamtree status"))
            .contains('\x1b')
    };
    assert_eq!(
        ["", "CLICOLOR_FORCE=1", "CLICOLOR_FORCE=1 NO_COLOR=1"].map(is_coloured),
        [false, true, false]
    );
}

#[test]
fn a_closed_pipe_is_no_error() {
    let repo = Sandbox::with_w().after("work w a/f 1; mkfifo $S/pipe");
    for command in [
        "status",
        "status --json",
        "log",
        "diff",
        "path w",
        "completions bash",
        "--help",
        "run --all -- echo",
    ] {
        let ran = repo
            .run(&format!(
                "exec 3<> $S/pipe 4> $S/pipe 3<&-; teamtree {command} >&4"
            ))
            .exits(0);
        assert_eq!(ran.stderr, "", "{command}");
    }
    assert_eq!(repo.sh("teamtree run --all -- yes | head -1"), "[w] y");
}

#[test]
fn control_characters_in_file_names_are_escaped() {
    let repo = Sandbox::with_w().after(r"put $T/w/$'b/\e[2J\nx' 1");
    for command in ["status", "check", "cleanup", "log", r"owner $'b/\e[2J\nx'"] {
        let ran = repo
            .run(&format!("CLICOLOR_FORCE=1 teamtree {command}"))
            .says(r"b/\x1b[2J\nx");
        assert!(!(ran.stdout + &ran.stderr).contains("\x1b[2J"), "{command}");
    }
}

#[test]
fn completions_know_the_teammates() {
    let repo = Sandbox::new().after("teamtree up backend badge web");
    let bash = "source <(teamtree completions bash); COMP_WORDS=(teamtree merge ba); COMP_CWORD=2; COMP_TYPE=9; set +eu
        $(complete -p teamtree | sed 's/.*-F \\([^ ]*\\).*/\\1/') teamtree ba merge 2>/dev/null; echo ${COMPREPLY[@]}";
    assert_eq!(repo.sh(bash), "backend badge");
    assert_eq!(
        repo.sh("TEAMTREE_COMPLETE=fish teamtree -- teamtree path w"),
        "web"
    );
    assert_eq!(
        repo.sh("cd /; TEAMTREE_COMPLETE=fish teamtree -- teamtree -C $S/repo path w"),
        "web"
    );
    assert_eq!(
        repo.sh("_CLAP_COMPLETE_INDEX=2 TEAMTREE_COMPLETE=zsh teamtree -- teamtree run w"),
        "web"
    );
    assert!(
        repo.sh("cd /; teamtree completions zsh")
            .starts_with("#compdef teamtree")
    );
}
