//! The launchers, the demo, and the commands in the README and the manual.

use serde_json::json;

use crate::support::{PROJECT, Sandbox};

const TEXT: &str = r#"it's "$(touch $S/injected)" `x` \n -- *"#;

/// A `claude` that notes its prompt and the team as it finds it.
fn with_fake_claude() -> Sandbox {
    let repo = Sandbox::new().after("put $S/bin/claude '#!/bin/sh\nprintf %s \"$3\" > $S/prompt; teamtree status --json > $S/team; eval \"${DURING-}\"'; chmod +x $S/bin/claude");
    std::fs::write(repo.top.join("text"), TEXT).unwrap();
    repo
}

fn seen(repo: &Sandbox, field: &str) -> serde_json::Value {
    repo.run("cat $S/team").json()["teammates"]
        .as_array()
        .unwrap()
        .iter()
        .map(|mate| mate[field].clone())
        .collect()
}

#[test]
fn the_build_team_has_owners_by_layer_and_gets_the_text_as_text() {
    let repo = with_fake_claude()
        .after(r#"cd a; $PROJECT/scripts/launch-build-team.sh --feature "$(cat $S/text)""#);
    assert_eq!(
        (seen(&repo, "owns"), seen(&repo, "after")),
        (
            json!([["a/"], ["b/"], ["tests/"]]),
            json!([[], [], ["a", "b"]])
        )
    );
    assert!(
        repo.sh("test ! -e $S/injected -a ! -e teamtree.toml; cat $S/prompt")
            .ends_with(TEXT)
    );
    repo.assert_no_trace();
}

#[test]
fn a_team_file_takes_over_from_the_launchers_and_from_leftover_teammates() {
    let repo = with_fake_claude().after("put teamtree.toml 'spares = 0'; DURING='echo 1 > $T/a/a/f; teamtree up extra; touch $T/extra/x' $PROJECT/scripts/launch-build-team.sh --feature x");
    assert_eq!(seen(&repo, "name"), json!(["a", "b", "tests"]));
    let repo = repo
        .team_file("[teammates.new]")
        .after("teamtree claude; teamtree cleanup --discard a; teamtree claude");
    assert_eq!(seen(&repo, "name"), json!(["extra", "new"]));
}

#[test]
fn the_debug_team_is_scratch_whatever_the_team_file_says() {
    let repo = with_fake_claude()
        .team_file("[teammates.other]")
        .after(r#"$PROJECT/scripts/launch-debug-team.sh --bug "$(cat $S/text)""#);
    assert_eq!(
        seen(&repo, "mode"),
        json!(["scratch", "scratch", "scratch"])
    );
    assert!(repo.sh("cat $S/prompt").ends_with(TEXT));
}

fn with_pull_requests() -> Sandbox {
    with_fake_claude().team_file("setup = 'touch $S/set-up'").after(
        "git clone -q . $S/o; git remote add origin $S/o; cd $S/o; for n in 7 8; do put a/f pr$n; save; git update-ref refs/pull/$n/head HEAD; done",
    )
}

#[test]
fn two_reviews_run_at_once_at_their_heads_without_setup_or_secrets() {
    let repo = with_pull_requests();
    repo.sh(r#"export DURING='DURING="cat \$T/*-tests/a/f > \$S/heads; find \$T -name .env > \$S/secrets; echo 1 > \$(echo \$T/pr-7-*-tests.out)/findings.md" $PROJECT/scripts/launch-review-team.sh --pr 8'
        $PROJECT/scripts/launch-review-team.sh --pr 7"#);
    assert_eq!(seen(&repo, "mode"), json!(vec!["read-only"; 6]));
    assert_eq!(
        repo.sh("test ! -e $S/set-up; cat $S/heads $S/secrets $T/*/findings.md"),
        "pr7\npr8\n1"
    );
    repo.fails("$PROJECT/scripts/launch-review-team.sh --pr 9", 1)
        .says("no pull request 9");
}

#[test]
fn a_dry_launch_starts_and_changes_nothing() {
    let repo = with_pull_requests().after("rm teamtree.toml");
    let before = repo.fingerprint();
    for launch in [
        "build-team.sh --feature x",
        "review-team.sh --pr 7",
        "debug-team.sh --bug x",
    ] {
        repo.run(&format!("$PROJECT/scripts/launch-{launch} --dry-run"))
            .exits(0)
            .says("to create")
            .says("claude --settings");
        repo.fails(
            &format!(
                "$PROJECT/scripts/launch-{}",
                launch.rsplit_once(' ').unwrap().0
            ),
            2,
        )
        .says("usage");
    }
    assert_eq!(repo.fingerprint(), before);
}

fn blocks(file: &str, language: &str) -> Vec<String> {
    let text = std::fs::read_to_string(format!("{PROJECT}/{file}")).unwrap();
    text.split(&format!("```{language}\n"))
        .skip(1)
        .map(|block| block.split("```").next().unwrap().to_owned())
        .collect()
}

#[test]
fn the_readme_shows_what_the_demo_prints() {
    let repo = Sandbox::empty();
    // Folders, ids and times differ from run to run.
    let steady = |text: &str| -> Vec<String> {
        let is_port = |word: &str| word.len() == 5 && word.parse::<u16>().is_ok();
        let is_steady =
            |word: &&str| !word.starts_with('/') && !word.contains("..") && !is_port(word);
        text.lines()
            .map(|line| {
                line.split_whitespace()
                    .filter(is_steady)
                    .collect::<Vec<_>>()
                    .join(" ")
            })
            .collect()
    };
    let printed = steady(&repo.sh("$PROJECT/scripts/demo.sh"));
    for line in steady(&blocks("README.md", "console").concat()) {
        assert!(
            printed.contains(&line),
            "`{line}` is not in\n{}",
            printed.join("\n")
        );
    }
    assert_eq!(repo.sh("ls $S/tmp"), "");
}

#[test]
fn the_readmes_commands_work() {
    let repo = with_fake_claude().after("put backend/f 1; put frontend/f 1; save");
    let commands = blocks("README.md", "sh").concat();
    let ours: Vec<&str> = commands
        .lines()
        .filter(|line| line.contains("teamtree "))
        .collect();
    assert!(ours.len() > 4);
    repo.sh(&ours.join("\n"));
    assert_eq!(
        repo.sh("ls $T | xargs; teamtree cleanup >&2"),
        "backend backend.out frontend frontend.out"
    );
    repo.assert_no_trace();
}

#[test]
fn the_team_file_in_the_manual_is_accepted() {
    let repo = Sandbox::new().team_file(&blocks("docs/team-file.md", "toml")[0]);
    assert_eq!(
        repo.run("teamtree up --no-setup --json").exits(0).json()["teammates"]
            .as_array()
            .unwrap()
            .len(),
        3
    );
}
