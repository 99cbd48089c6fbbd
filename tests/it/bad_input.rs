use crate::support::Sandbox;

#[test]
fn a_refusal_names_its_cause_and_changes_nothing() {
    let long_name = format!("teamtree up {}", "x".repeat(65));
    for (before, command, code, cause) in [
        ("", "teamtree up a/b", 2, "not a valid name"),
        ("", &long_name, 2, "not a valid name"),
        ("", "teamtree up w W", 2, "is taken"),
        ("", "teamtree up w=", 2, "is empty"),
        ("", "teamtree up w=../x", 2, "has `..`"),
        ("", "teamtree up 'w={a,b'", 2, "never closed"),
        ("", "teamtree up", 2, "teamtree init"),
        ("", "teamtree up w --base nowhere", 2, "names no commit"),
        (
            "",
            "teamtree up w --into 'a b'",
            2,
            "not a valid branch name",
        ),
        (
            "",
            "teamtree up w --after nobody",
            2,
            "no teammate named nobody",
        ),
        ("", "teamtree up w --after w", 2, "cycle"),
        ("", "teamtree up w --file none.toml", 2, "no team file"),
        ("", "teamtree up w --split '*.none'", 2, "no file to deal"),
        (
            "git branch teamtree/q",
            "teamtree up p q",
            1,
            "git branch -m teamtree/q",
        ),
        (
            "git branch teamtree",
            "teamtree up p",
            1,
            "the branch teamtree is in the way",
        ),
        ("put $T/q/mine 1", "teamtree up p q", 1, "is in the way"),
        (
            r"head -c 2000000 /dev/zero | tr '\0' '#' > teamtree.toml",
            "teamtree up w",
            2,
            "limit of 1 MiB",
        ),
        (
            r"printf '\377\376s\0' > teamtree.toml",
            "teamtree up w",
            2,
            "not UTF-8",
        ),
        ("", "teamtree up $(seq -f 'w%g' 257)", 2, "limit of 256"),
        (
            "",
            "teamtree up w=$(seq -s, -f 'd%g/' 5001 | sed 's/,$//')",
            2,
            "limit of 5000",
        ),
        (
            "",
            "teamtree up \"w=$(printf '{a,b}%.0s' $(seq 40))\"",
            2,
            "limit of 256",
        ),
    ] {
        let repo = Sandbox::new().after(before);
        let fingerprint = repo.fingerprint();
        repo.fails(command, code).says(cause);
        assert_eq!(repo.fingerprint(), fingerprint, "{command}");
        assert!(!repo.lead().join(".git/teamtree").exists(), "{command}");
    }
}

#[test]
fn a_fault_in_the_team_file_has_its_line_and_a_suggestion() {
    for (file, told) in [
        (
            "\n[teammates.w]\nown = ['a/']",
            &["line 3", "unknown key `own`", "Did you mean `owns`?"][..],
        ),
        ("[teamates.w]", &["line 1", "Did you mean `teammates`?"]),
        ("strategy = 'sqash'", &["Did you mean `squash`?"]),
        (
            "[teammates.api]\n[teammates.w]\nafter = 'apii'",
            &["line 3", "Did you mean `api`?"],
        ),
        (
            "[teammates.p]\nafter = 'q'\n[teammates.q]\nafter = 'p'",
            &["p after q after p"],
        ),
        ("[teammates.w]\nowns = 'a/, b/'", &["line 2", "comma"]),
        ("[teammates.w]\nowns = [“a/”]", &["line 2", "curly"]),
        ("[teammates.'a b']", &["line 1", "not a valid name"]),
        ("[env]\nPORT = '{port+10}'", &["line 2", "{port+9}"]),
        ("[env]\n'A;B' = 'x'", &["line 2", "not a variable's name"]),
        (
            "root = 'inside'\n[teammates.w]",
            &["inside the lead checkout"],
        ),
    ] {
        told.iter().fold(
            Sandbox::new().team_file(file).fails("teamtree up", 2),
            |ran, words| ran.says(words),
        );
    }
}

#[test]
fn files_as_people_save_them_mean_the_same() {
    let repo =
        Sandbox::new().team_file("\u{feff}shared = 'b/f'\r\n[teammates.w]\r\nowns = './a '\r\n");
    repo.sh(r"put scratch/x 1; put scratch/y 1; printf '\357\273\277./scratch/x\r\n  scratch/y \r\n' > .worktreeinclude; teamtree up");
    assert_eq!(
        repo.sh("teamtree owner a/f b/f; ls $T/w/scratch"),
        "a/f  w       by ./a\nb/f  shared  by b/f\nx\ny"
    );
}

#[test]
fn patterns_that_would_take_forever_to_compare_are_refused() {
    let tangle = format!("**a{}", "/*".repeat(24));
    Sandbox::new()
        .fails(&format!("teamtree up 'p={tangle}' 'q={tangle}'"), 2)
        .says("too intricate");
}

#[test]
fn outside_a_repository_or_before_its_first_commit_it_says_so() {
    let repo = Sandbox::empty();
    repo.fails("teamtree status", 1)
        .says("not in a git repository");
    repo.sh(&repo
        .fails("git init -q; teamtree up w", 1)
        .says("no commits")
        .hint("first"));
    repo.sh("teamtree up w; teamtree cleanup");
}

#[test]
fn an_old_git_is_refused() {
    let repo = Sandbox::new()
        .after("put $S/bin/git '#!/bin/sh\necho git version 2.38.1'; chmod +x $S/bin/git");
    repo.fails("teamtree up w", 1)
        .says("2.38.1 is too old")
        .says("2.39");
}

#[test]
fn with_json_a_failure_is_one_object() {
    let repo = Sandbox::with_w();
    for (arguments, code) in [
        ("path ww", "usage"),
        ("up x=a/", "ownership"),
        ("up --no-such-flag", "usage"),
        ("undo", "failed"),
    ] {
        let error = &repo.json(arguments)["error"];
        assert_eq!(error["code"], code);
        assert!(error["message"].is_string() && error["hints"].is_array());
    }
    repo.fails("teamtree path ww", 2).says("Did you mean `w`?");
}
