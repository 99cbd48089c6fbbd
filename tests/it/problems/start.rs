//! Problems with starting and restoring teammates.

use teamtree::problem::StartProblem;

use super::*;

#[test]
fn each_reads_as_in_its_snapshot() {
    let mut examples = Examples::default();

    examples.add(StartProblem::TeamFileExists {
        file: Path::new("/src/shop/teamtree.toml"),
    });
    examples.add(StartProblem::NoTeamFile {
        file: Path::new("/src/shop/teamtree.toml"),
    });
    examples.add(StartProblem::NoTeammateNamed {
        has_team_file: false,
    });
    examples.add(StartProblem::TooManyTeammates { total: 300 });
    examples.add(StartProblem::NoCommits);
    examples.add(StartProblem::BranchInWorktree {
        name: api(),
        branch: &Branch::new("fix"),
        path: Path::new("/src/fix"),
    });
    examples.add(StartProblem::CannotAdopt {
        path: lead(),
        why: "it is the main checkout",
    });
    examples.add(StartProblem::ChangedSinceTaken {
        paths: paths(),
        saved: Path::new("/src/shop/.git/teamtree/rescues/ID/files"),
    });
    examples.add(StartProblem::UnknownBase { base: "v2" });
    examples.add(StartProblem::TargetIsReserved {
        target: &api().branch(),
    });
    examples.add(StartProblem::TargetRenamed {
        old: &Branch::new("master"),
        new: target(),
    });
    examples.add(StartProblem::NoRoomForWorktrees { lead: lead() });
    examples.add(StartProblem::RootInsideLead {
        root: Path::new("/src/shop/team"),
    });
    examples.add(StartProblem::NameTaken {
        name: api(),
        existing: name("API"),
    });
    examples.add(StartProblem::NameInAnotherTeam {
        name: api(),
        team: &Some(name("review").clone()),
        lead: lead(),
    });
    examples.add(StartProblem::FolderInTheWay {
        name: api(),
        path: worktree(),
    });
    examples.add(StartProblem::BranchInTheWay {
        name: api(),
        branch: &api().branch(),
    });
    examples.add(StartProblem::WorktreeMissing {
        name: api(),
        path: worktree(),
    });
    examples.add(StartProblem::UnknownPort {
        variable: "API_URL",
        name: name("apii"),
        known: vec!["api", "web"],
    });
    examples.add(StartProblem::PatternWithinClaim {
        name: api(),
        pattern: &pattern("api/*.rs"),
        other: web(),
        claim: &pattern("api/"),
    });
    examples.add(StartProblem::SplitWithoutWriter);
    examples.add(StartProblem::SplitWithoutFiles {
        pattern: &pattern("api/*.rs"),
        doubt: None,
    });
    examples.add(StartProblem::SparseWithoutFolder {
        pattern: &pattern("api/*.rs"),
        doubt: None,
    });
    examples.add(StartProblem::SplitOfOwnedFile {
        pattern: &pattern("api/*.rs"),
        file: path(),
        owner: web(),
    });
    examples.add(StartProblem::ReservedForLead {
        caller: api(),
        action: "restore a teammate",
    });
    examples.add(StartProblem::TaskFailed {
        task: "setup",
        name: api(),
        status: 1,
        last_line: Some("npm: command not found"),
    });
    examples.add(StartProblem::GuardOutranked);
    examples.add(StartProblem::NoSuchRescue {
        which: "apii",
        known: vec!["api", "web"],
    });
    examples.add(StartProblem::TeammateExists {
        is_in_review: false,
        name: api(),
        rescue: "20300101-120000-api-0a1b2c3d",
    });
    examples.add(StartProblem::RescueUnreadable {
        path: Path::new("/src/shop/.git/teamtree/rescues/ID/files/notes"),
    });
    examples.add(StartProblem::DoctorFoundProblems {
        count: 2,
        can_fix: true,
    });

    examples.assert_cover(StartProblem::KINDS, "start");
}
