//! Where the shell commands of Claude Code's teammates run, and what they may write.

use serde_json::json;

use super::{Claude, TEAM_FILE, output, team};
use crate::support::{Ran, Sandbox};

impl Claude {
    /// Returns a teammate's command as the hook has rewritten it.
    fn rewrite(&self, command: &str) -> String {
        let call = format!("PreToolUse.Bash.teammate-{}", self.mode);
        let output = output(self.use_tool(&call, json!({"command": command})));
        assert_eq!(output["updatedInput"]["description"], "rig");
        assert_eq!(output.get("permissionDecision"), None);
        output["updatedInput"]["command"]
            .as_str()
            .unwrap()
            .to_owned()
    }

    fn start_session(&self) {
        self.as_teammate(json!({"hook_event_name": "SessionStart"}))
            .exits(0);
    }

    /// Runs a command as Claude Code does: after the session's script, and then noting its folder.
    fn shell(&self, command: &str) -> Ran {
        let quoted = command.replace('\'', r#"'"'"'"#);
        let last_line = format!(
            "eval '{quoted}' && pwd -P >| {}/cwd",
            self.repo.top.display()
        );
        std::fs::write(self.repo.top.join("last-line"), last_line).unwrap();
        self.repo
            .run(r#"rm -f $S/cwd; bash -c "$(cat $S/env $S/env $S/last-line)""#)
    }
}

const SHOW_PLACE: &str = "true & echo \"$PWD $TEAMTREE_NAME $ODD\" # note";

fn place_of_alice(claude: &Claude) -> String {
    format!(
        "{} alice it's alice $(x)",
        claude.repo.worktree("alice").display()
    )
}

#[test]
fn a_command_runs_in_the_worktree_with_only_a_comment_in_front() {
    for claude in Claude::in_both_modes() {
        claude.start_session();

        let rewritten = claude.rewrite(SHOW_PLACE);

        let (first_line, rest) = rewritten.split_once('\n').unwrap();
        assert!(first_line.starts_with("# "));
        assert_eq!(rest, SHOW_PLACE);
        assert_eq!(
            claude.shell(&rewritten).exits(0).stdout.trim(),
            place_of_alice(&claude)
        );
    }
}

#[test]
fn a_worktree_with_an_odd_path_is_entered_too() {
    let file = format!("root = \"../it's 100% $odd\"{TEAM_FILE}");
    let claude = Claude::in_process(Sandbox::with_team(&file));
    claude.start_session();

    let ran = claude.shell(&claude.rewrite("pwd"));

    ran.exits(0).says("/it's 100% $odd/alice\n");
}

#[test]
fn the_leads_commands_stay_in_the_lead_checkout() {
    let claude = Claude::in_process(team());
    claude.start_session();

    let ran = claude.shell("echo ${PWD##*/} ${TEAMTREE_NAME-lead} # teamtree-worktree=/nowhere");

    assert_eq!(ran.exits(0).stdout, "repo lead\n");
}

#[test]
fn a_session_without_the_script_gets_a_cd_in_front() {
    for claude in Claude::in_both_modes() {
        let rewritten = claude.rewrite(SHOW_PLACE);

        assert_eq!(claude.repo.sh(&rewritten), place_of_alice(&claude));
    }
}

fn fenced_team() -> Sandbox {
    Sandbox::with_team(&format!("fence = true{TEAM_FILE}"))
}

#[test]
fn the_fence_stops_writes_to_other_checkouts_and_never_breaks_the_shell() {
    for claude in [
        Claude::in_process(fenced_team()),
        Claude::split_pane(fenced_team()),
    ] {
        claude.start_session();
        let has_landlock = claude.repo.run("teamtree run alice --fence -- true").code == 0;

        let own = claude.shell(&claude.rewrite("echo 1 > a/f; mktemp; git commit -qam work"));
        let leads = claude.shell(&claude.rewrite("echo 1 > $S/repo/a/f"));
        let bobs = claude.shell(&claude.rewrite("rm $T/bob/b/f"));

        assert_eq!(own.exits(0).stderr.contains("not fenced"), !has_landlock);
        assert_eq!(leads.code != 0, has_landlock);
        assert_eq!(bobs.code != 0, has_landlock);
        assert!(!leads.stderr.contains("not fenced"));
    }
}

#[test]
fn a_session_that_cannot_be_fenced_is_told_so_once() {
    let claude = Claude::in_process(fenced_team());

    let first = claude.replay("PreToolUse.Bash.teammate-inprocess").json();
    let second = claude.replay("PreToolUse.Bash.teammate-inprocess").json();

    assert!(
        first["systemMessage"]
            .as_str()
            .unwrap()
            .contains("not fenced")
    );
    assert_eq!(second.get("systemMessage"), None);
}

#[test]
fn stash_and_moving_the_whole_team_are_denied() {
    let claude = Claude::in_process(team());

    let stash = json!({"command": "make && git stash -u"});
    let stash = claude.denial("PreToolUse.Bash.teammate-inprocess", stash);
    let moving = claude.denial("PreToolUse.EnterWorktree.teammate-inprocess", json!({}));

    assert!(stash.contains("Commit instead"));
    assert!(moving.contains("whole team"));
}
