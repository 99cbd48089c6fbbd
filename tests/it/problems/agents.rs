//! Problems with agents and their hosts.

use teamtree::problem::Agents;

use super::*;

#[test]
fn each_reads_as_in_its_snapshot() {
    let mut examples = Examples::default();

    examples.add(Agents::NoAgentInstalled {
        programs: vec!["claude", "codex"],
    });
    examples.add(Agents::GuessedTestsFail {
        script: "npm test",
        cause: teamtree::error::Error::failed("main fails alone"),
        land: teamtree::command!["teamtree", "land", "api", "--no-verify"],
    });
    examples.add(Agents::Publishes {
        command: "npm publish",
    });

    examples.add(Agents::UnreadableCall {
        cause: &"expected value at line 1 column 1",
    });
    examples.add(Agents::UnreadableToolInput);
    examples.add(Agents::CallWithoutEvent);
    examples.add(Agents::CallWithoutWorktree);
    examples.add(Agents::EditWithoutFile { tool: "Edit" });
    examples.add(Agents::ShortPath {
        file: "routes.rs",
        cwd: worktree(),
    });
    examples.add(Agents::HookPanicked);
    examples.add(Agents::SharedStash { git: git() });
    examples.add(Agents::MovesWholeTeam {
        worktree: worktree(),
    });
    examples.add(Agents::WorktreeGone { name: api() });
    examples.add(Agents::WorktreeNotWhole { name: api() });
    examples.add(Agents::ForeignWorktree { path: worktree() });
    examples.add(Agents::WorktreeKept {
        name: api(),
        path: worktree(),
        reason: "it has uncommitted work",
    });
    examples.add(Agents::BadHostSettings {
        file: Path::new("/src/shop/.claude/settings.json"),
        cause: Error::usage("it is not JSON"),
    });
    examples.add(Agents::NoSettingsFile { file: "mine.json" });
    examples.add(Agents::SettingsNotJson {
        cause: &"expected value at line 1 column 1",
    });
    examples.add(Agents::ProgramMissing { program: "claude" });
    examples.add(Agents::EmptyTeam);
    examples.add(Agents::NoTmux);
    examples.add(Agents::TmuxFailed {
        status: &"exit status: 1",
    });
    examples.add(Agents::NoAgent {
        name: api(),
        hosts: vec!["claude", "codex"],
    });
    examples.add(Agents::UnknownHost {
        typed: "claud",
        hosts: vec!["claude", "codex"],
    });
    examples.add(Agents::NoTask { name: api() });
    examples.add(Agents::UnseenHostSettings {
        name: api(),
        files: &[RepoPath::new(".mcp.json")],
    });
    examples.add(Agents::NothingToSupervise);
    examples.add(Agents::WorkCutShort {
        name: api(),
        why: "it was stopped",
        go_on: command!["teamtree", "start", "api", "--headless"],
    });
    examples.add(Agents::WorkAwaitsAnswer { name: api() });
    examples.add(Agents::AgentAsks { name: api() });
    examples.add(Agents::DoneWithoutTeammate);
    examples.add(Agents::SecondAgent { name: api() });
    examples.add(Agents::HostIsReadOnly {
        host: "codex",
        program: "codex",
        lead: lead(),
    });
    examples.add(Agents::TaskTooLong { name: api() });
    examples.add(Agents::RaceWithoutVerify);
    examples.add(Agents::NowhereToLand);
    examples.add(Agents::NoRivalHasWork);
    examples.add(Agents::AgentDenied {
        name: api(),
        denied: vec![&"npm test".into()],
        allow: Some(r#"allow = ["npm test"]"#),
    });
    examples.add(Agents::NobodyToTell);
    examples.add(Agents::NotOursToStop { name: api() });
    examples.add(Agents::NothingToAttach { name: api() });
    examples.add(Agents::OutOfRounds {
        rounds: 3,
        faults: vec![(
            api().clone(),
            Error::failed("the work of api fails on main"),
        )],
    });
    examples.add(Agents::LandingInterrupted);
    examples.add(Agents::AgentFailed {
        name: api(),
        why: "it exited with status 1",
        log: Some(Path::new("/src/shop/.git/teamtree/logs/api.log")),
        go_on: command!["teamtree", "start", "api", "--headless"],
    });
    examples.add(Agents::AgentNeedsAnswer { name: api() });
    examples.add(Agents::AgentsStillWorking {
        names: vec![api(), web()],
        seconds: 60,
    });

    examples.assert_cover(Agents::KINDS, "agents");
}
