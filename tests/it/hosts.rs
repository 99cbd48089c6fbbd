use serde_json::{Value, json};

use crate::support::Sandbox;

const FILES: [(&str, &str); 4] = [
    ("claude", ".claude/settings.local.json"),
    ("codex", ".codex/hooks.json"),
    ("gemini", ".gemini/settings.json"),
    ("cursor", ".cursor/hooks.json"),
];

#[test]
fn install_is_repeatable_and_uninstall_gives_the_file_back_to_the_byte() {
    let theirs = r#"{ "z": 1,  "hooks": {"PreToolUse": [{"hooks": [{"command": "mine; teamtree hook claude"}]}]}, "env": {"CLAUDE_CODE_EXPERIMENTAL_AGENT_TEAMS": "1"} }"#;
    for (host, file) in FILES {
        let repo = Sandbox::new().after(&format!(
            "put {file} '{theirs}'; chmod 600 {file}; teamtree install {host}"
        ));
        let installed = repo.sh(&format!("cat {file}"));
        assert!(
            installed.starts_with("{\n  \"z\": 1")
                && installed.contains("\"mine; ")
                && installed.contains(&format!("\"teamtree hook {host}\""))
        );
        assert_eq!(repo.json(&format!("install {host}"))["changed"], false);
        assert_eq!(
            repo.sh(&format!(
                "teamtree uninstall {host} >&2; teamtree uninstall {host} >&2; cat {file}; ls -l {file} | cut -c1-10"
            )),
            format!("{theirs}\n-rw-------")
        );
        assert_eq!(
            repo.sh(&format!("rm {file}; teamtree install {host} >&2; teamtree uninstall {host} >&2; ls -A | xargs")),
            ".env .git .gitignore a b"
        );
    }
}

#[test]
fn uninstall_keeps_what_was_added_since() {
    let repo = Sandbox::new().after(r#"teamtree install claude; f=.claude/settings.local.json; sed 's/"permissions": {/&"allow": ["Edit"],/' $f > $S/f; mv $S/f $f"#);
    assert_eq!(
        repo.run("teamtree uninstall claude >&2; cat .claude/*")
            .json(),
        json!({"permissions": {"allow": ["Edit"]}})
    );
}

#[test]
fn uninstall_works_after_a_move() {
    assert_eq!(Sandbox::new().sh("teamtree install claude >&2; mv $S/repo $S/moved; cd $S/moved; teamtree uninstall claude >&2; ls -A | xargs"), ".env .git .gitignore a b");
}

#[test]
fn a_file_that_does_not_parse_is_left_alone() {
    for content in ["{ // mine", "[]", r#"{"hooks": 3}"#] {
        let repo = Sandbox::new().after(&format!("put .claude/settings.local.json '{content}'"));
        repo.fails("teamtree install claude", 2)
            .says("settings.local.json")
            .says("left as it is");
        assert_eq!(repo.sh("cat .claude/*"), content);
    }
}

#[test]
fn installed_hooks_reach_the_worktrees() {
    let repo = Sandbox::new().after(
        "for host in claude codex gemini cursor; do teamtree install $host; done; teamtree up w",
    );
    assert_eq!(
        repo.sh("cd $T/w; grep -rl 'teamtree hook' . | wc -l | xargs; git status --porcelain"),
        "4"
    );
}

fn ask(repo: &Sandbox, how: &str, payload: &Value) -> Value {
    std::fs::write(repo.top.join("payload"), format!("\u{feff}{payload}\r\n")).unwrap();
    let answer = repo.sh(&format!("{how} < $S/payload"));
    serde_json::from_str(&answer).unwrap_or_else(|_| json!(answer))
}

#[test]
fn codex_is_judged_on_every_path_of_a_patch() {
    let repo = Sandbox::new().after("teamtree up w=a/ x=b/");
    let patch = |lines: &str| {
        let command = format!("*** Begin Patch\n*** Update File: f\n{lines}\n*** End Patch");
        let payload = json!({"hook_event_name": "PreToolUse", "tool_name": "apply_patch", "cwd": repo.worktree("w").join("a"), "tool_input": {"command": command}});
        ask(&repo, "teamtree hook codex", &payload)
    };
    assert_eq!(patch("+*** Add File: ../b/quoted"), "");
    for header in ["Add File", "Update File", "Delete File", "Move to"] {
        assert_eq!(
            patch(&format!("*** {header}: ../b/f"))["hookSpecificOutput"]["permissionDecision"],
            "deny"
        );
    }
}

#[test]
fn gemini_has_its_identity_from_run() {
    let repo = Sandbox::with_w();
    let write = |how, path: &str| {
        ask(
            &repo,
            how,
            &json!({"hook_event_name": "BeforeTool", "tool_name": "replace", "cwd": repo.lead(), "tool_input": {"file_path": path}}),
        )
    };
    assert_eq!(write("teamtree hook gemini", "b/f"), "");
    let answer = write("teamtree run w -- teamtree hook gemini", "b/f");
    assert!(
        answer["decision"] == "deny"
            && answer["reason"].as_str().unwrap().contains("lead checkout")
    );
}

#[test]
fn cursor_gets_its_own_answers_from_claudes_hook_too() {
    let repo = Sandbox::with_w();
    for hook in ["cd /; teamtree hook cursor", "teamtree hook claude"] {
        let delete = |path: &str| {
            let input = json!({"file_path": repo.worktree("w").join(path)});
            ask(
                &repo,
                hook,
                &json!({"hook_event_name": "preToolUse", "cursor_version": "2", "tool_name": "Delete", "cwd": "", "tool_input": input}),
            )
        };
        assert_eq!(delete("a/f"), json!({"permission": "allow"}));
        assert!(
            delete("b/f")["permission"] == "deny" && delete("b/f")["agent_message"].is_string()
        );
    }
}
