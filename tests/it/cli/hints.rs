//! Each kind of refusal: what the user sees, and that its hint gets past it.

use serde_json::{Value, json};

use crate::support::Sandbox;

fn team() -> Sandbox {
    Sandbox::with_team(
        "shared = 'log'
        teammates.w.owns = 'a/'
        teammates.x.owns = 'b/'",
    )
}

/// The kind of a refusal, a script that leads to it, the command that meets it, and words of the
/// hint to follow.
const REFUSALS: &[(&str, &str, &str, &str)] = &[
    ("may-not-write", "sneak w b/f 1", "merge", "hand it over"),
    ("may-not-write", "sneak w free 1", "merge", "To take it"),
    (
        "may-not-write",
        "sneak w b/f 1; put $T/w/b/new 1",
        "merge",
        "To drop",
    ),
    (
        "may-not-write",
        "git init -q $T/w/b/inner",
        "merge",
        "To drop",
    ),
    (
        "secret-committed",
        "git -C $T/w add -f .env; sneak w a/f 1",
        "merge",
        "without it",
    ),
    (
        "secret-copied",
        "put .env PASSWORD=hunter2; cp .env $T/w/a/copy",
        "merge --commit",
        "To drop",
    ),
    (
        "read-only",
        "teamtree up r --mode read-only",
        "claim r free",
        "let it write",
    ),
    ("already-owned", "true", "claim w b/f", "hand it over"),
    (
        "would-strand-work",
        "put $T/x/b/f 1",
        "give w b/f",
        "land them first",
    ),
    ("owner-unknown", "rm $T/x/.git", "give w b/f", "To mend it"),
    ("uncommitted-work", "put $T/w/a/f 1", "cleanup", "To commit"),
    ("uncommitted-work", "put $T/w/a/f 1", "cleanup", "To rescue"),
    (
        "off-branch",
        "git -C $T/w switch -qc side; work w a/f 1",
        "merge",
        "To go back",
    ),
    (
        "branch-gone",
        "git update-ref -d refs/heads/teamtree/w",
        "merge",
        "To mend it",
    ),
    ("out-of-sight", "rm -r $T/w", "merge", "mend it"),
    (
        "mid-operation",
        "work w a/f 1; git -C $T/x merge -q --no-ff --no-commit teamtree/w",
        "merge",
        "To finish it",
    ),
    (
        "mid-operation",
        "git -C $T/w bisect start",
        "merge",
        "call it off",
    ),
    (
        "holds-worktree",
        "git worktree add -q $T/w/scratch/inner",
        "cleanup",
        "move it out",
    ),
    (
        "source-left-out",
        "teamtree up x --after w; work w a/f 1; work x b/f 1",
        "merge x",
        "together",
    ),
    (
        "target-gone",
        "work w a/f 1; git switch -qc trunk; git branch -qD main",
        "merge",
        "To name one",
    ),
    (
        "may-be-copied",
        "work w a/n 1; git cherry-pick -x teamtree/w; git revert HEAD",
        "merge",
        "had landed",
    ),
    (
        "brings-back-dropped",
        "land a/n 1; teamtree sync w; work w a/f 1; git reset -q --hard HEAD~",
        "merge",
        "leave them out",
    ),
    (
        "nested-repository",
        "git init -q $T/w/a/app; (cd $T/w/a/app; put f 1; save); sneak w a/f 1",
        "merge",
        "commit its files",
    ),
    (
        "git-looks-elsewhere",
        "work w a/f 1; git config core.bare true",
        "merge",
        "core.bare",
    ),
    (
        "state-damaged",
        "echo x > .git/teamtree/state.json",
        "status",
        "To rebuild it",
    ),
];

fn kinds(repo: &Sandbox, command: &str) -> Value {
    repo.json(command)["error"]["kinds"].clone()
}

#[test]
fn the_hint_for_uncommitted_work_does_what_the_command_was_to_do() {
    let team = "teamtree up w=a/ x=b/; work w a/f 1; put $T/x/b/f 2";
    let after_hint = |command: &str| {
        let repo = Sandbox::new().after(team);
        let refusal = repo.fails(&format!("teamtree {command}"), 5);
        repo.sh(&refusal.hint("To commit"));
        repo
    };

    after_hint("merge").assert_prints("cat a/f b/f", "1\n2");
    after_hint("cleanup").assert_prints("cat a/f b/f; git branch --list 'teamtree/*'", "1\n2");
    after_hint("merge -m 'My words' -- x").assert_prints("git log -1 --format=%s", "My words");
    after_hint("land --into feat --dry-run").assert_prints("cat a/f b/f", "a\nb");
    after_hint("cleanup --keep-branch")
        .assert_prints("cat a/f b/f; git show teamtree/x:b/f", "a\nb\n2");
}

#[test]
fn a_hint_that_repeats_the_command_works_through_the_shells_function() {
    let repo = Sandbox::with_w().after("put $T/w/a/f 1");
    let load = r#"eval "$(teamtree shell bash)""#;

    let hint = repo
        .fails(&format!("{load}; teamtree land"), 5)
        .hint("To commit");

    assert_eq!(hint, "teamtree land --commit");
}

#[test]
fn a_hint_acts_in_the_repository_that_the_command_has_named() {
    let repo = Sandbox::with_w().after(
        "put $T/w/a/f mine; git clone -q . $S/second; cd $S/second
        teamtree up w=a/; put $S/second.teamtree/w/a/f theirs",
    );
    let remove = "teamtree -C $S/second remove w";

    let hint = repo.fails(remove, 5).hint("all the same");
    let removed = repo.sh(&hint);

    repo.assert_prints("cat $T/w/a/f; test ! -e $S/second.teamtree/w", "mine");
    let (_, restore) = removed.split_once("To bring it back: ").unwrap();
    repo.sh(restore.lines().next().unwrap());
    repo.assert_prints("cat $S/second.teamtree/w/a/f", "theirs");
    let error = &repo.json("-C ../second remove w")["error"];
    assert_eq!(
        error["remedies"][0]["commands"],
        json!([["teamtree", "-C", "../second", "remove", "w", "--force"]])
    );
}

#[test]
fn a_hint_works_after_the_folder_that_the_command_has_named_is_gone() {
    for command in ["remove --force", "cleanup --discard w"] {
        let repo = Sandbox::with_w().after("put $T/w/a/f mine");

        let removed = repo.sh(&format!("teamtree -C $T/w {command} 2>&1"));

        assert!(!removed.contains("This folder is gone"), "{removed}");
        let (_, restore) = removed.split_once("To bring it back: ").unwrap();
        repo.sh(restore.lines().next().unwrap());
        repo.assert_prints("cat $T/w/a/f", "mine");
    }
}

#[test]
fn a_hint_for_the_lead_works_though_the_command_has_named_a_worktree() {
    let repo = team().after("sneak w b/f 1; teamtree up r --mode read-only");

    repo.sh(&repo.fails("teamtree -C $T/w check", 3).hint("hand it over"));
    repo.sh(&repo
        .fails("teamtree -C $T/r claim r free", 3)
        .hint("let it write"));

    repo.sh("teamtree -C $T/w check; teamtree -C $T/r claim r free");
}

#[test]
fn advice_for_the_lead_keeps_to_the_team_of_the_worktree_that_was_named() {
    let repo = Sandbox::with_w()
        .after("teamtree up --team other x=b/ y=c/; work w a/f 1; work x b/f 2; work y c/f 3");

    let status = repo.json("-C $T/x status");
    let mut forecasts = status["forecasts"].as_array().unwrap().iter();
    let forecast = forecasts.find(|forecast| forecast["team"] == "other");
    let (_, cleanup) = forecast.unwrap()["next"]
        .as_str()
        .unwrap()
        .split_once(": ")
        .unwrap();
    repo.sh(cleanup);

    repo.assert_prints("cat a/f b/f c/f | xargs", "a 2 3");
}

#[test]
fn the_hint_to_ship_by_pull_request_retargets_only_whom_the_command_was_about() {
    for (command, hint) in [
        ("push w", "by pull request"),
        ("push --team one", "by pull request"),
        ("-C $T/w push", "by pull request"),
        ("merge --team one --into origin/main", "for review"),
    ] {
        let repo = Sandbox::new()
            .team_file("teammates.unused.owns = 'c/'")
            .with_origin()
            .after("teamtree up --team one w=a/; teamtree up x=b/; work w a/f 1; work x b/f 2");

        repo.sh(&repo.fails(&format!("teamtree {command}"), 2).hint(hint));

        repo.sh("teamtree push w; teamtree merge x; test ! -e $T/unused");
        repo.assert_prints("cat a/f b/f", "a\n2");
    }
}

#[test]
fn the_advice_to_push_works_in_a_team_with_both_kinds_of_targets() {
    let repo = Sandbox::new()
        .with_origin()
        .after("teamtree up x=b/; teamtree up w=a/ --into origin/main; work w a/f 1; work x b/f 2");

    repo.sh(&repo.fails("teamtree merge", 2).hint("for review"));

    let branches = "git -C $S/origin.git branch --format='%(refname:short)' | xargs";
    repo.assert_prints(branches, "main teamtree/w");
}

#[test]
fn up_does_not_advise_init_where_a_team_file_exists() {
    let repo = Sandbox::new().team_file("shared = 'log'");

    let refusal = repo.fails("teamtree up", 2).says("[teammates.NAME]");

    assert!(!refusal.stderr.contains("init"), "{}", refusal.stderr);
}

#[test]
fn status_in_a_worktree_advises_no_command_for_another_team() {
    let repo = Sandbox::with_w().after("teamtree up --team other x=b/; put $T/w/a/f 1");

    let status = repo.sh("cd $T/x; teamtree status");

    let (unlabelled, other) = status.split_once("Team other").unwrap();
    assert!(!unlabelled.contains("    teamtree "), "{status}");
    assert!(other.contains("teamtree cleanup --team other"), "{status}");
}

#[test]
fn status_advises_no_cleanup_of_repositories_that_it_does_not_show() {
    let repo = Sandbox::new().after(
        "mkdir $S/shop; git clone -q . $S/shop/x; git clone -q . $S/shop/y
        teamtree -C $S/shop up --repos x,y api; teamtree -C $S/shop/x up solo=b/",
    );

    let status = repo.sh("cd $S/shop/x; teamtree status");

    assert!(status.contains("teamtree status --team shop"), "{status}");
    assert!(!status.contains("cleanup --team shop"), "{status}");
}

#[test]
fn an_empty_status_advises_commands_for_the_same_repository_and_team() {
    let status = Sandbox::new().sh("teamtree -C a --team two status");

    assert!(status.contains("teamtree -C a --team two new"), "{status}");
    assert!(status.contains("/repo --team two up"), "{status}");
}

#[test]
fn a_hint_pushes_only_what_the_command_was_about() {
    let team = "teamtree up w=a/ x=b/ --into origin/main; work w a/f 1; work x b/f 2
        teamtree up --team other y=c/ --into origin/main; work y c/f 3";
    let draft = "teamtree up z=d/ --into origin/main; put $T/z/d/f 4";
    for (cause, command, status, pushed) in [
        (":", "land w", 5, "main teamtree/w"),
        (":", "merge w", 2, "main teamtree/w"),
        (":", "cleanup", 5, "main teamtree/w teamtree/x"),
        (":", "cleanup --team other", 5, "main teamtree/y"),
        (":", "merge --team other", 2, "main teamtree/y"),
        (draft, "push --together both", 5, "both main"),
        (draft, "push z --dry-run", 5, "main"),
    ] {
        let repo = Sandbox::new().with_origin().after(team).after(cause);

        let refusal = repo.fails(&format!("teamtree {command}"), status);
        let words = if cause == ":" { "review" } else { "To commit" };
        repo.sh(&refusal.hint(words));

        let branches = "git -C $S/origin.git branch --format='%(refname:short)' | xargs";
        assert_eq!(repo.sh(branches), pushed, "{command}");
    }
}

#[test]
fn each_hint_gets_past_its_refusal() {
    for (kind, cause, command, hint) in REFUSALS {
        let repo = team().after(cause);
        let error = &repo.json(command)["error"];
        assert_eq!(error["kinds"][0], *kind, "{cause}: {error}");

        // The structured form runs without a shell.
        let mut remedies = error["remedies"].as_array().unwrap().iter();
        let remedy = remedies.find(|remedy| remedy["text"].as_str().unwrap().contains(hint));
        for argv in remedy.unwrap()["commands"].as_array().unwrap() {
            let words = argv
                .as_array()
                .unwrap()
                .iter()
                .map(|word| word.as_str().unwrap());
            let output = repo
                .command(r#""$@""#)
                .arg("hint")
                .args(words)
                .output()
                .unwrap();
            assert!(output.status.success(), "{cause}: {argv}: {output:?}");
        }

        assert_eq!(kinds(&repo, command), Value::Null, "{cause}");
    }
}

#[test]
fn each_refusal_reads_as_in_its_snapshot() {
    let mut transcript = String::new();
    let mut seen = Vec::new();
    for (kind, cause, command, _) in REFUSALS {
        if !seen.contains(&cause) {
            seen.push(cause);
            let repo = team().after(cause);
            transcript += &format!("# {kind}: {cause}\n{}\n", repo.transcript(&[command]));
        }
    }
    insta::assert_snapshot!(transcript);
}

#[test]
fn hints_do_not_go_in_a_circle() {
    let repo = team().after("teamtree up x --after w; work x b/f theirs; sneak w b/f mine");

    let land_first = repo.fails("teamtree give w b/f", 3).hint("land them first");
    let refusal = repo.fails(&land_first, 3);
    repo.sh(&refusal.hint("To drop"));

    assert!(
        !refusal.stderr.contains("teamtree give w b/f\n"),
        "{}",
        refusal.stderr
    );
    repo.sh(&format!("{land_first}; teamtree give w b/f"));
}

#[test]
fn dropped_changes_are_kept_in_a_rescue() {
    let repo = team().after("sneak w b/f committed; work w a/f own; cd $T/w; put b/new draft");
    repo.sh("git init -q $T/w/b/inner; put $T/w/b/inner/file inside");

    repo.sh("teamtree drop w; teamtree cleanup");

    assert_eq!(repo.sh("cat a/f b/*"), "own\nb");
    let rescued = "cd .git/teamtree/rescues; cat */files/b/f */files/b/new */files/b/inner/file";
    assert_eq!(repo.sh(rescued), "committed\ndraft\ninside");
}

#[test]
fn output_is_bounded_and_its_hints_work_however_many_files_there_are() {
    for (folder, hint) in [
        ("venv", "To take it"),
        ("b/gen", "hand it over"),
        ("venv", "To drop"),
    ] {
        let repo = team().after(&format!(
            "mkdir $T/w/{folder}; cd $T/w/{folder}; touch $(seq 500)"
        ));

        let status = repo.sh("teamtree status");
        let refusal = repo.fails("teamtree cleanup --commit", 3);
        let mended = repo.sh(&refusal.hint(hint));
        let done = repo.sh("teamtree cleanup --commit; teamtree log");

        for output in [status, refusal.stdout, refusal.stderr, mended, done] {
            assert!(output.len() < 2_000, "{output}");
        }
    }
}

#[test]
fn a_file_name_in_a_hint_never_becomes_a_command() {
    let repo = team().after("git init -q \"$T/w/a/x: touch pwned\"");

    let error = &repo.json("merge")["error"];

    assert_eq!(error["remedies"][0]["commands"], json!([]));
}

#[test]
fn one_teammates_problem_does_not_hide_anothers() {
    let repo = Sandbox::new()
        .team_file("shared = 'log'")
        .after("teamtree up web-api api");
    repo.sh("put $T/web-api/log 1; put $T/api/log 1");

    assert_eq!(
        kinds(&repo, "merge"),
        json!(["uncommitted-work", "uncommitted-work"])
    );
}

#[test]
fn the_edit_guard_reads_ignore_rules_as_git_does() {
    let repo = Sandbox::new().after("echo '*.log' >> .gitignore; put b/.gitignore '!keep.log'");
    repo.sh("echo '!scratch/keep' >> .gitignore; save; teamtree up w=a/ x=b/");

    for (file, is_denied) in [
        ("b/keep.log", true),
        ("b/other.log", false),
        ("scratch/keep", false),
    ] {
        let call = json!({
            "hook_event_name": "BeforeTool",
            "tool_name": "write_file",
            "cwd": repo.worktree("w"),
            "tool_input": {"file_path": repo.worktree("w").join(file)},
        });
        let answer = repo.sh(&format!("echo '{call}' | teamtree hook gemini"));

        assert_eq!(answer.contains("deny"), is_denied, "{file}");
    }
}
