//! How teamtree behaves towards terminals, pipes and shells.

use crate::support::Sandbox;

#[test]
fn colour_stays_out_of_pipes_and_obeys_no_color() {
    let repo = Sandbox::with_w();

    for (variables, is_coloured) in [
        ("", false),
        ("CLICOLOR_FORCE=1", true),
        ("CLICOLOR_FORCE=1 NO_COLOR=1", false),
    ] {
        let shown = repo.sh(&format!("{variables} teamtree status"));

        assert_eq!(shown.contains('\x1b'), is_coloured, "{variables}");
    }
}

#[test]
fn a_closed_pipe_is_no_error() {
    let repo = Sandbox::with_w().after("work w a/f 1; mkfifo $S/pipe");
    let open_without_reader = "exec 3<> $S/pipe 4> $S/pipe 3<&-";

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
        let ran = repo.run(&format!("{open_without_reader}; teamtree {command} >&4"));

        assert_eq!(ran.exits(0).stderr, "", "{command}");
    }
    repo.assert_prints(
        "(teamtree run --all -- yes || test $? = 141) | head -1",
        "[w] y",
    );
}

#[test]
fn control_characters_in_file_names_are_escaped() {
    let repo = Sandbox::with_w().after(r"put $T/w/$'b/\e[2J\nx' 1");

    for command in ["status", "check", "cleanup", "log", r"owner $'b/\e[2J\nx'"] {
        let ran = repo.run(&format!("CLICOLOR_FORCE=1 teamtree {command}"));

        let output = ran.stdout + &ran.stderr;
        assert!(output.contains(r"b/\x1b[2J\nx"), "{command}: {output}");
        assert!(!output.contains("\x1b[2J"), "{command}");
    }
}

#[test]
fn completions_know_the_teammates() {
    let repo = Sandbox::new().after("teamtree up backend badge web");
    let bash = r#"eval "$(teamtree completions bash)"
        COMP_WORDS=(teamtree merge ba); COMP_CWORD=2; COMP_TYPE=9
        set +eu
        completer=$(complete -p teamtree | sed 's/.*-F \([^ ]*\).*/\1/')
        $completer teamtree ba merge 2>/dev/null
        echo ${COMPREPLY[@]}"#;
    let fish = "TEAMTREE_COMPLETE=fish teamtree -- teamtree";
    let zsh = "_CLAP_COMPLETE_INDEX=2 TEAMTREE_COMPLETE=zsh teamtree -- teamtree";

    repo.assert_prints(bash, "backend badge");
    repo.assert_prints(&format!("{fish} path w"), "web");
    repo.assert_prints(&format!("cd /; {fish} -C $S/repo path w"), "web");
    repo.assert_prints(&format!("{zsh} run w"), "web");
    let script = repo.sh("cd /; teamtree completions zsh");
    assert!(script.starts_with("#compdef teamtree"), "{script}");
}
