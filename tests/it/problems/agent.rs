//! Problems with agents and their hosts.

use teamtree::problem::AgentProblem;

use super::*;

#[test]
fn each_reads_as_in_its_snapshot() {
    let mut examples = Examples::default();

    examples.add(AgentProblem::NoAgentInstalled {
        programs: vec!["claude", "codex"],
    });
    examples.add(AgentProblem::GuessedTestsFail {
        script: "npm test",
        cause: teamtree::error::Error::failed("main fails alone"),
        land: teamtree::command!["teamtree", "land", "api", "--no-verify"],
    });
    examples.add(AgentProblem::Publishes {
        command: "npm publish",
    });

    examples.add(AgentProblem::UnreadableCall {
        cause: &"expected value at line 1 column 1",
    });
    examples.add(AgentProblem::UnreadableToolInput);
    examples.add(AgentProblem::CallWithoutEvent);
    examples.add(AgentProblem::CallWithoutWorktree);
    examples.add(AgentProblem::EditWithoutFile { tool: "Edit" });
    examples.add(AgentProblem::ShortPath {
        file: "routes.rs",
        cwd: worktree(),
    });
    examples.add(AgentProblem::HookPanicked);
    examples.add(AgentProblem::SharedStash { git: git() });
    examples.add(AgentProblem::MovesWholeTeam {
        worktree: worktree(),
    });
    examples.add(AgentProblem::WorktreeGone { name: api() });
    examples.add(AgentProblem::WorktreeNotWhole { name: api() });
    examples.add(AgentProblem::ForeignWorktree { path: worktree() });
    examples.add(AgentProblem::WorktreeKept {
        name: api(),
        path: worktree(),
        reason: "it has uncommitted work",
    });
    examples.add(AgentProblem::BadHostSettings {
        file: Path::new("/src/shop/.claude/settings.json"),
        cause: Error::usage("it is not JSON"),
    });
    examples.add(AgentProblem::NoSettingsFile { file: "mine.json" });
    examples.add(AgentProblem::SettingsNotJson {
        cause: &"expected value at line 1 column 1",
    });
    examples.add(AgentProblem::ProgramMissing { program: "claude" });
    examples.add(AgentProblem::EmptyTeam);
    examples.add(AgentProblem::NoTmux);
    examples.add(AgentProblem::TmuxFailed {
        status: &"exit status: 1",
    });
    examples.add(AgentProblem::NoAgent {
        name: api(),
        hosts: vec!["claude", "codex"],
    });
    examples.add(AgentProblem::UnknownHost {
        typed: "claud",
        hosts: vec!["claude", "codex"],
    });
    examples.add(AgentProblem::NoTask { name: api() });
    examples.add(AgentProblem::UnseenHostSettings {
        name: api(),
        files: &[RepoPath::new(".mcp.json")],
    });
    examples.add(AgentProblem::NothingToSupervise);
    examples.add(AgentProblem::WorkCutShort {
        name: api(),
        why: "it was stopped",
        go_on: command!["teamtree", "start", "api", "--headless"],
    });
    examples.add(AgentProblem::WorkAwaitsAnswer { name: api() });
    examples.add(AgentProblem::AgentAsks {
        name: api(),
        why: "it has ended without saying that it is done",
    });
    examples.add(AgentProblem::DoneWithoutTeammate);
    examples.add(AgentProblem::SecondAgent { name: api() });
    examples.add(AgentProblem::HostIsReadOnly {
        host: "codex",
        program: "codex",
        lead: lead(),
    });
    examples.add(AgentProblem::TaskTooLong { name: api() });
    examples.add(AgentProblem::RaceWithoutVerify);
    examples.add(AgentProblem::NowhereToLand);
    examples.add(AgentProblem::NoRivalHasWork);
    examples.add(AgentProblem::AgentDenied {
        name: api(),
        denied: vec![&"npm test".into()],
        allow: Some(r#"allow = ["npm test"]"#),
    });
    examples.add(AgentProblem::NobodyToTell);
    examples.add(AgentProblem::NotOursToStop { name: api() });
    examples.add(AgentProblem::NothingToAttach { name: api() });
    examples.add(AgentProblem::OutOfRounds {
        rounds: 3,
        faults: vec![(
            api().clone(),
            Error::failed("the work of api fails on main"),
        )],
    });
    examples.add(AgentProblem::LandingInterrupted);
    examples.add(AgentProblem::AgentFailed {
        name: api(),
        why: "it exited with status 1",
        log: Some(Path::new("/src/shop/.git/teamtree/logs/api.log")),
        go_on: command!["teamtree", "start", "api", "--headless"],
    });
    examples.add(AgentProblem::AgentNeedsAnswer { name: api() });
    examples.add(AgentProblem::AgentsStillWorking {
        names: vec![api(), web()],
        seconds: 60,
    });

    examples.assert_cover(AgentProblem::KINDS, "agent");
}
