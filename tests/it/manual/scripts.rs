//! The launchers, the demo, and the commands in the README and the manual.

use serde_json::{Value, json};

use crate::support::{PROJECT, Sandbox};

const TEXT: &str = r#"it's "$(touch $S/injected)" `x` \n -- *"#;

/// This `claude` notes its prompt and the team as it finds it, and then runs `$DURING`.
const FAKE_CLAUDE: &str = r#"printf %s "$3" > $S/prompt
teamtree status --json > $S/team
eval "${DURING-}""#;

/// This `codex` reports its prompt, and changes a file if its teammate owns a folder of its name.
const FAKE_CODEX: &str = r#"for prompt; do :; done; printf %s "$prompt" > $TEAMTREE_OUT/prompt
if test -d $TEAMTREE_NAME; then echo built > $TEAMTREE_NAME/f; fi; teamtree done"#;

fn with_fake_hosts() -> Sandbox {
    let repo = Sandbox::new()
        .with_program("claude", FAKE_CLAUDE)
        .with_program("codex", FAKE_CODEX)
        .trusted_by_codex();
    std::fs::write(repo.top.join("text"), TEXT).unwrap();
    repo
}

fn launcher(team: &str, arguments: &str) -> String {
    format!("$PROJECT/scripts/launch-{team}-team.sh {arguments}")
}

/// Returns one field of each teammate, as the fake `claude` saw it.
fn seen(repo: &Sandbox, field: &str) -> Value {
    let status = repo.run("cat $S/team").json();
    let teammates = status["teammates"].as_array().unwrap();
    teammates
        .iter()
        .map(|teammate| teammate[field].clone())
        .collect()
}

#[test]
fn the_build_team_has_owners_by_layer_and_gets_the_text_as_text() {
    let repo = with_fake_hosts();

    repo.sh(&format!(
        "cd a; {}",
        launcher("build", r#"--feature "$(cat $S/text)""#)
    ));

    assert_eq!(seen(&repo, "owns"), json!([["a/"], ["b/"], ["tests/"]]));
    assert_eq!(seen(&repo, "after"), json!([[], [], ["a", "b"]]));
    assert!(repo.sh("cat $S/prompt").ends_with(TEXT));
    repo.sh("test ! -e $S/injected -a ! -e teamtree.toml");
    repo.assert_no_trace();
}

#[test]
fn with_an_agent_the_build_team_works_headless_and_lands() {
    let repo = with_fake_hosts();

    repo.sh(&launcher(
        "build",
        r#"--agent codex --feature "$(cat $S/text)""#,
    ));

    assert_eq!(repo.sh("cat a/f b/f"), "built\nbuilt");
    assert!(repo.sh("cat $T/tests.out/prompt").ends_with(TEXT));
}

#[test]
fn a_team_file_takes_over_from_the_launchers_and_from_leftover_teammates() {
    let repo = with_fake_hosts().team_file("spares = 0");
    let during = "DURING='echo 1 > $T/a/a/f; teamtree up extra; touch $T/extra/x'";
    repo.sh(&format!("{during} {}", launcher("build", "--feature x")));
    assert_eq!(seen(&repo, "name"), json!(["a", "b", "tests"]));

    let repo = repo.team_file("[teammates.new]");
    repo.sh("teamtree claude; teamtree cleanup --discard a; teamtree claude");

    assert_eq!(seen(&repo, "name"), json!(["extra", "new"]));
}

#[test]
fn the_debug_team_is_scratch_whatever_the_team_file_says() {
    let repo = with_fake_hosts().team_file("[teammates.other]");

    repo.sh(&launcher("debug", r#"--bug "$(cat $S/text)""#));

    assert_eq!(
        seen(&repo, "mode"),
        json!(["scratch", "scratch", "scratch"])
    );
    assert!(repo.sh("cat $S/prompt").ends_with(TEXT));
}

#[test]
fn with_an_agent_each_of_the_debug_team_takes_another_hypothesis() {
    let repo = with_fake_hosts();

    repo.sh(&launcher("debug", "--agent codex --count 2 --bug x"));

    assert_eq!(
        repo.sh("grep -ho 'only number .' $T/*/prompt"),
        "only number 1\nonly number 2"
    );
}

fn with_pull_requests() -> Sandbox {
    with_fake_hosts()
        .team_file("setup = 'touch $S/set-up'")
        .after(
            "git clone -q . $S/o; git remote add origin $S/o; cd $S/o
        for n in 7 8; do put a/f pr$n; save; git update-ref refs/pull/$n/head HEAD; done",
        )
}

#[test]
fn two_reviews_run_at_once_at_their_heads_without_setup_or_secrets() {
    let look_around = "cat $T/*-tests/a/f > $S/heads
        find $T -name .env > $S/secrets
        echo 1 > $(echo $T/pr-7-*-tests.out)/findings.md";
    let second_review = format!("DURING=look-around {}", launcher("review", "--pr 8"));
    let repo = with_pull_requests()
        .with_program("look-around", look_around)
        .with_program("second-review", &second_review);

    repo.sh(&format!(
        "DURING=second-review {}",
        launcher("review", "--pr 7")
    ));

    assert_eq!(seen(&repo, "mode"), json!(vec!["read-only"; 6]));
    assert_eq!(repo.sh("cat $S/heads"), "pr7\npr8");
    assert_eq!(repo.sh("test ! -e $S/set-up; cat $S/secrets"), "");
    assert_eq!(repo.sh("cat $T/*/findings.md"), "1");
}

#[test]
fn with_an_agent_the_reviewers_go_and_their_reports_stay() {
    let repo = with_pull_requests();

    repo.sh(&launcher("review", "--agent codex --pr 7"));

    assert_eq!(
        repo.sh("grep -l 'Review pull request 7' $T/*/prompt | wc -l | xargs"),
        "3"
    );
    assert_eq!(repo.json("status")["teammates"], json!([]));
}

#[test]
fn a_review_of_an_unknown_pull_request_fails() {
    let repo = with_pull_requests();

    repo.fails(&launcher("review", "--pr 9"), 1)
        .says("no pull request 9");
}

#[test]
fn a_dry_launch_starts_and_changes_nothing() {
    let repo = with_pull_requests().after("rm teamtree.toml");
    let before = repo.fingerprint();

    for (team, option) in [
        ("build", "--feature"),
        ("review", "--pr"),
        ("debug", "--bug"),
    ] {
        let dry_run = launcher(team, &format!("{option} 7 --dry-run"));

        repo.run(&dry_run)
            .exits(0)
            .says("to create")
            .says("claude --settings");
        repo.run(&format!("{dry_run} --agent codex"))
            .exits(0)
            .says("Would start codex");
        repo.fails(&launcher(team, option), 2).says("usage");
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
fn the_demo_shows_a_refusal_a_merge_and_a_rescue_and_leaves_nothing_behind() {
    let repo = Sandbox::empty();

    repo.run("$PROJECT/scripts/demo.sh")
        .exits(0)
        .says("frontend may not write backend/api.py")
        .says("Merged backend, frontend into main")
        .says("Rescued from backend: .env");

    assert_eq!(repo.sh("ls $S/tmp"), "");
}

#[test]
fn the_readmes_commands_work() {
    let repo = Sandbox::new();
    let blocks = blocks("README.md", "sh");
    let commands = blocks.iter().find(|it| it.starts_with("teamtree init"));

    repo.sh(commands.unwrap());

    assert_eq!(repo.sh("ls $T | grep -v out | xargs"), "a b tests");
}

#[test]
fn the_team_files_in_the_manual_are_accepted() {
    for page in ["docs/worktrees.md", "docs/agents.md"] {
        let file = &blocks(page, "toml")[0];
        let repo = Sandbox::new().team_file(file);

        let report = repo.run("teamtree up --no-setup --json").exits(0).json();

        let teammates = report["teammates"].as_array().unwrap();
        assert_eq!(teammates.len(), file.matches("[teammates.").count());
    }
}
