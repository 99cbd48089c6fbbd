//! Problems with starting and restoring teammates.

use teamtree::problem::Start;

use super::*;

#[test]
fn each_reads_as_in_its_snapshot() {
    let mut examples = Examples::default();

    examples.add(Start::TeamFileExists {
        file: Path::new("/src/shop/teamtree.toml"),
    });
    examples.add(Start::NoTeamFile {
        file: Path::new("/src/shop/teamtree.toml"),
    });
    examples.add(Start::NoTeammateNamed);
    examples.add(Start::TooManyTeammates { total: 300 });
    examples.add(Start::NoCommits);
    examples.add(Start::BranchInWorktree {
        name: api(),
        branch: &Branch::new("fix"),
        path: Path::new("/src/fix"),
    });
    examples.add(Start::CannotAdopt {
        path: lead(),
        why: "it is the main checkout",
    });
    examples.add(Start::ChangedSinceTaken {
        paths: paths(),
        saved: Path::new("/src/shop/.git/teamtree/rescues/ID/files"),
    });
    examples.add(Start::UnknownBase { base: "v2" });
    examples.add(Start::TargetIsReserved {
        target: &api().branch(),
    });
    examples.add(Start::NoRoomForWorktrees { lead: lead() });
    examples.add(Start::RootInsideLead {
        root: Path::new("/src/shop/team"),
    });
    examples.add(Start::NameTaken {
        name: api(),
        twin: name("API"),
    });
    examples.add(Start::NameInAnotherTeam {
        name: api(),
        team: &Some(name("review").clone()),
        lead: lead(),
    });
    examples.add(Start::FolderInTheWay {
        name: api(),
        path: worktree(),
    });
    examples.add(Start::BranchInTheWay {
        name: api(),
        branch: &api().branch(),
    });
    examples.add(Start::WorktreeMissing {
        name: api(),
        path: worktree(),
    });
    examples.add(Start::UnknownPort {
        variable: "API_URL",
        name: name("apii"),
        known: vec!["api", "web"],
    });
    examples.add(Start::PatternWithinClaim {
        name: api(),
        pattern: &pattern("api/*.rs"),
        other: web(),
        claim: &pattern("api/"),
    });
    examples.add(Start::SplitWithoutWriter);
    examples.add(Start::SplitWithoutFiles {
        pattern: &pattern("api/*.rs"),
        doubt: None,
    });
    examples.add(Start::SparseWithoutFolder {
        pattern: &pattern("api/*.rs"),
        doubt: None,
    });
    examples.add(Start::SplitOfOwnedFile {
        pattern: &pattern("api/*.rs"),
        file: path(),
        owner: web(),
    });
    examples.add(Start::ReservedForLead {
        caller: api(),
        action: "restore a teammate",
    });
    examples.add(Start::TaskFailed {
        task: "setup",
        name: api(),
        status: 1,
        last_line: Some("npm: command not found"),
    });
    examples.add(Start::GuardOutranked);
    examples.add(Start::NoSuchRescue {
        which: "apii",
        known: vec!["api", "web"],
    });
    examples.add(Start::TeammateExists {
        is_in_review: false,
        name: api(),
        rescue: "20300101-120000-api-0a1b2c3d",
    });
    examples.add(Start::RescueUnreadable {
        path: Path::new("/src/shop/.git/teamtree/rescues/ID/files/notes"),
    });
    examples.add(Start::DoctorFoundProblems {
        count: 2,
        can_fix: true,
    });

    examples.assert_cover(Start::KINDS, "starting");
}
