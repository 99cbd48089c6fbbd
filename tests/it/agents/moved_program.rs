//! Hooks outlive the program that installed them, as they must under `uvx` and across upgrades.

use serde_json::json;

use crate::support::Sandbox;

const COPY: &str = "~/.local/share/teamtree/bin/teamtree";
/// This PATH has git and a shell's tools, and no teamtree.
const BARE_PATH: &str = "PATH=$(dirname $(command -v git)):/usr/bin:/bin";

/// Sets up `w` and `x` with a program that is on PATH for that moment only.
fn installed_from_a_cache(host: &str) -> Sandbox {
    Sandbox::new().after(&format!(
        "mkdir $S/cache; cp $(command -v teamtree) $S/cache; PATH=$S/cache:$PATH
        teamtree install {host}; teamtree up w=a/ x=b/; rm -r $S/cache"
    ))
}

/// Runs Claude Code's installed guard for a write, as the host would, and returns its answer.
fn ask_guard(repo: &Sandbox, path_setting: &str, file: &str) -> String {
    let settings = repo.run("cat .claude/settings.local.json").json();
    let guard = &settings["hooks"]["PreToolUse"][0]["hooks"][0]["command"];
    let call = json!({
        "hook_event_name": "PreToolUse",
        "cwd": repo.worktree("w"),
        "tool_name": "Write",
        "tool_input": {"file_path": repo.worktree("w").join(file)},
    });
    repo.sh(&format!(
        "{path_setting}; cd $T/w; echo '{call}' | sh -c '{}'",
        guard.as_str().unwrap()
    ))
}

#[test]
fn the_edit_guard_works_after_the_program_is_gone() {
    let repo = installed_from_a_cache("claude");

    assert_eq!(ask_guard(&repo, BARE_PATH, "a/f"), "");
    assert!(ask_guard(&repo, BARE_PATH, "b/f").contains("x owns it"));
}

#[test]
fn the_commit_guard_works_after_the_program_is_gone() {
    let repo = installed_from_a_cache("claude");

    repo.sh(&format!("{BARE_PATH}; work w a/f 1"));

    let ran = repo.fails(&format!("{BARE_PATH}; work w b/f 1"), 1);
    ran.says("x owns it");
}

#[test]
fn a_commit_goes_through_if_no_teamtree_is_left() {
    let repo = installed_from_a_cache("claude").after(&format!("rm {COPY}"));

    let ran = repo.run(&format!("{BARE_PATH}; work w a/f 1"));

    ran.exits(0).says("checked only at the merge");
}

#[test]
fn hooks_pass_over_a_launcher_on_path() {
    let repo = installed_from_a_cache("claude");
    repo.sh("put $S/bin/teamtree 'exit 9'; chmod +x $S/bin/teamtree");

    assert!(ask_guard(&repo, "true", "b/f").contains("x owns it"));
}

#[test]
fn hooks_use_path_on_a_machine_that_has_no_copy() {
    let repo = installed_from_a_cache("claude").after("rm -r ~/.local");

    assert!(ask_guard(&repo, "true", "b/f").contains("x owns it"));
}

#[test]
fn any_command_of_an_upgraded_program_updates_what_hooks_run() {
    let repo = installed_from_a_cache("codex").after(&format!("echo old > {COPY}"));

    repo.sh("teamtree status");

    repo.sh(&format!("cmp {COPY} $(command -v teamtree)"));
    repo.sh("test .git/teamtree/program -ef $(command -v teamtree)");
}

#[test]
fn an_older_program_replaces_a_newer_copy_only_by_install() {
    let repo = installed_from_a_cache("codex").after(&format!(
        r#"echo newer > {COPY}
        put $(dirname {COPY})/.stamp.json '{{"version": [99, 0, 0], "size": 6, "modified": 0}}'"#
    ));

    repo.sh("teamtree status");
    assert_eq!(repo.sh(&format!("cat {COPY}")), "newer");

    repo.sh("teamtree install codex");
    repo.sh(&format!("cmp {COPY} $(command -v teamtree)"));
}

#[test]
fn install_replaces_the_hooks_that_an_earlier_version_wrote() {
    let old = json!({"hooks": {"Stop": [{"hooks": [{"command": "/gone/teamtree hook codex"}]}]}});
    let repo = Sandbox::new().after(&format!("put .codex/hooks.json '{old}'"));

    repo.sh("teamtree install codex");

    assert!(!repo.sh("cat .codex/hooks.json").contains("/gone/"));
}

#[test]
fn install_refuses_hooks_that_could_find_no_program() {
    let repo = Sandbox::new().after("put ~/.local 'not a folder'");

    let ran = repo.fails(
        &format!("program=$(command -v teamtree); {BARE_PATH}; $program install claude"),
        1,
    );

    ran.says("hooks would not find teamtree");
    repo.sh("test ! -e .claude");
}
