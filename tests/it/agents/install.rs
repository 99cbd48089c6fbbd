//! `install` and `uninstall`, for every host.

use serde_json::json;

use crate::support::Sandbox;

const JSON_FILES: [(&str, &str); 5] = [
    ("claude", ".claude/settings.local.json"),
    ("codex", ".codex/hooks.json"),
    ("gemini", ".gemini/settings.json"),
    ("copilot", ".github/hooks/teamtree.local.json"),
    ("cursor", ".cursor/hooks.json"),
];
const HOSTS: &str = "claude codex gemini copilot opencode cursor";
const FIRST_FILES: &str = ".env .git .gitignore a b";

const THEIR_SETTINGS: &str = r#"{ "z": 1,
  "hooks": {"PreToolUse": [{"hooks": [{"command": "mine; teamtree hook claude"}]}]},
  "env": {"CLAUDE_CODE_EXPERIMENTAL_AGENT_TEAMS": "1"} }"#;

fn with_their_settings(file: &str) -> Sandbox {
    Sandbox::new().after(&format!("put {file} '{THEIR_SETTINGS}'; chmod 600 {file}"))
}

#[test]
fn install_keeps_the_users_settings_and_is_repeatable() {
    for (host, file) in JSON_FILES {
        let repo = with_their_settings(file);

        repo.sh(&format!("teamtree install {host}"));

        let installed = repo.sh(&format!("cat {file}"));
        assert!(installed.contains("\"z\": 1"));
        assert!(installed.contains("\"mine; "));
        assert!(installed.contains(&format!("$PATH\\\" teamtree hook {host}\"")));
        assert_eq!(repo.json(&format!("install {host}"))["changed"], false);
    }
}

#[test]
fn uninstall_gives_the_file_back_to_the_byte() {
    for (host, file) in JSON_FILES {
        let repo = with_their_settings(file).after(&format!("teamtree install {host}"));

        repo.sh(&format!(
            "teamtree uninstall {host}; teamtree uninstall {host}"
        ));

        assert_eq!(repo.sh(&format!("cat {file}")), THEIR_SETTINGS);
        assert_eq!(repo.sh(&format!("ls -l {file} | cut -c1-10")), "-rw-------");
    }
}

#[test]
fn uninstall_removes_the_files_that_install_made_even_after_a_move_and_without_receipts() {
    let repo = Sandbox::new().after(&format!("for h in {HOSTS}; do teamtree install $h; done"));

    let left = repo.sh(&format!(
        "mv $S/repo $S/moved; cd $S/moved; rm .git/teamtree/installed-gemini.json
        for h in {HOSTS}; do teamtree uninstall $h >&2; done
        cat .gemini/*; rm -r .gemini; ls -A | xargs"
    ));

    assert_eq!(left, format!("{{}}\n{FIRST_FILES}"));
}

#[test]
fn uninstall_keeps_what_was_added_since() {
    let repo = Sandbox::new().after("teamtree install claude").after(
        r#"file=.claude/settings.local.json
        sed 's/"permissions": {/&"allow": ["Edit"],/' $file > $S/edited; mv $S/edited $file"#,
    );

    repo.sh("teamtree uninstall claude");

    let left = repo.run("cat .claude/*").json();
    assert_eq!(left, json!({"permissions": {"allow": ["Edit"]}}));
}

#[test]
fn a_dry_install_changes_nothing() {
    let repo = Sandbox::new();

    let ran = repo.run(&format!(
        "for h in {HOSTS}; do teamtree install $h --dry-run; done"
    ));

    ran.exits(0).says("Would add");
    assert_eq!(
        repo.sh("test ! -e .git/teamtree; ls -A | xargs"),
        FIRST_FILES
    );
}

#[test]
fn a_file_that_does_not_parse_is_left_alone() {
    for content in ["{ // mine", "[]", r#"{"hooks": 3}"#] {
        let repo = Sandbox::new().after(&format!("put .claude/settings.local.json '{content}'"));

        let ran = repo.fails("teamtree install claude", 2);

        ran.says("settings.local.json").says("left as it is");
        assert_eq!(repo.sh("cat .claude/*"), content);
    }
}

#[test]
fn installed_hooks_reach_the_worktrees() {
    let repo = Sandbox::new().after(&format!("for h in {HOSTS}; do teamtree install $h; done"));

    repo.sh("teamtree up w");

    assert_eq!(
        repo.sh("grep -rl 'teamtree hook' $T/w | wc -l | xargs"),
        "6"
    );
    assert_eq!(repo.sh("git -C $T/w status --porcelain"), "");
}

#[test]
fn geminis_guard_blocks_if_teamtree_is_missing() {
    let repo = Sandbox::new().after("teamtree install gemini");
    let settings = repo.run("cat .gemini/settings.json").json();

    let guard = &settings["hooks"]["BeforeTool"][0]["hooks"][0]["command"];

    repo.fails(
        &format!(
            "HOME=/nowhere PATH=/nowhere /bin/sh -c '{}'",
            guard.as_str().unwrap()
        ),
        2,
    );
}
