//! Bad input gets an error that names its cause, and changes nothing.

use crate::support::Sandbox;

#[track_caller]
fn assert_refused(repo: &Sandbox, arguments: &str, code: i32, cause: &str) {
    let before = repo.fingerprint();

    repo.fails(&format!("teamtree up {arguments}"), code)
        .says(cause);

    assert_eq!(repo.fingerprint(), before, "{arguments}");
    assert!(!repo.lead().join(".git/teamtree").exists(), "{arguments}");
}

#[test]
fn a_bad_argument_is_refused() {
    let repo = Sandbox::new();
    for (arguments, cause) in [
        ("a/b", "not a valid name"),
        (&"x".repeat(65), "not a valid name"),
        ("w W", "is taken"),
        ("w=", "is empty"),
        ("w=../x", "has `..`"),
        ("'w={a,b'", "never closed"),
        ("", "teamtree init"),
        ("w --base nowhere", "names no commit"),
        ("w --into 'a b'", "not a valid branch name"),
        ("w --after nobody", "no teammate named nobody"),
        ("w --after w", "cycle"),
        ("w --file none.toml", "no team file"),
        ("w --split '*.none'", "no file to deal"),
        ("$(seq -f 'w%g' 257)", "limit of 256"),
        ("w=$(seq -s, -f 'd%g/' 5001)", "limit of 5000"),
        ("\"w=$(printf '{a,b}%.0s' $(seq 40))\"", "limit of 256"),
    ] {
        assert_refused(&repo, arguments, 2, cause);
    }
}

#[test]
fn a_branch_or_folder_in_the_way_is_refused() {
    for (obstacle, cause) in [
        ("git branch teamtree/q", "git branch -m teamtree/q"),
        ("git branch teamtree", "the branch teamtree is in the way"),
        ("put $T/q/mine 1", "is in the way"),
    ] {
        assert_refused(&Sandbox::new().after(obstacle), "p q", 1, cause);
    }
}

#[test]
fn a_team_file_that_is_too_large_or_not_text_is_refused() {
    for (content, cause) in [
        (r"head -c 2000000 /dev/zero | tr '\0' '#'", "limit of 1 MiB"),
        (r"printf '\377\376s\0'", "not UTF-8"),
    ] {
        let repo = Sandbox::new().after(&format!("{content} > teamtree.toml"));

        assert_refused(&repo, "w", 2, cause);
    }
}

#[test]
fn a_fault_in_the_team_file_has_its_line_and_a_suggestion() {
    let faults: [(&str, &[&str]); 13] = [
        (
            "\n[teammates.w]\nown = ['a/']",
            &["line 3", "unknown key `own`", "mean `owns`?"],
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
        (
            "[env]\nPORT = '{port:api + 1}'",
            &["line 2", "{port:NAME+1}"],
        ),
        (
            "[env]\nPORT = '{port:apii}'\n[teammates.api]",
            &["PORT", "Did you mean `api`?"],
        ),
        ("[env]\n'A;B' = 'x'", &["line 2", "not a variable's name"]),
        (
            "root = 'inside'\n[teammates.w]",
            &["inside the lead checkout"],
        ),
    ];
    for (file, told) in faults {
        let repo = Sandbox::new().team_file(file);

        let mut ran = repo.fails("teamtree up", 2);

        for words in told {
            ran = ran.says(words);
        }
    }
}

#[test]
fn files_as_people_save_them_mean_the_same() {
    let repo = Sandbox::new()
        .team_file("\u{feff}shared = 'b/f'\r\n[teammates.w]\r\nowns = './a '\r\n")
        .after(r"printf '\357\273\277./scratch/x\r\n  scratch/y \r\n' > .worktreeinclude");

    repo.sh("put scratch/x 1; put scratch/y 1; teamtree up");

    assert_eq!(
        repo.sh("teamtree owner a/f b/f"),
        "a/f  w       by ./a\nb/f  shared  by b/f"
    );
    assert_eq!(repo.sh("ls $T/w/scratch"), "x\ny");
}

#[test]
fn patterns_that_would_take_forever_to_compare_are_refused() {
    let pattern = format!("**a{}", "/*".repeat(24));

    assert_refused(
        &Sandbox::new(),
        &format!("'p={pattern}' 'q={pattern}'"),
        2,
        "too intricate",
    );
}

#[test]
fn outside_a_repository_it_says_so() {
    Sandbox::empty()
        .fails("teamtree status", 1)
        .says("not in a git repository");
}

#[test]
fn before_the_first_commit_it_says_how_to_make_one() {
    let repo = Sandbox::empty().after("git init -q");

    let refusal = repo.fails("teamtree up w", 1).says("no commits");
    repo.sh(&refusal.hint("first"));

    repo.sh("teamtree up w; teamtree cleanup");
}

#[test]
fn an_old_git_is_refused() {
    let repo = Sandbox::new();

    repo.sh("put $S/bin/git '#!/bin/sh\necho git version 2.38.1'; chmod +x $S/bin/git");

    repo.fails("teamtree up w", 1)
        .says("2.38.1 is too old")
        .says("2.39");
}

#[test]
fn a_misspelt_teammate_gets_a_suggestion() {
    Sandbox::with_w()
        .fails("teamtree path ww", 2)
        .says("Did you mean `w`?");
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
}
