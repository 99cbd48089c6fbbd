//! Problems with the state of a checkout.

use teamtree::problem::{CheckoutProblem, Uncommittable};

use super::*;

#[test]
fn each_reads_as_in_its_snapshot() {
    let mut examples = Examples::default();

    examples.add(CheckoutProblem::WorkWouldGo { names: vec![api()] });

    examples.add(CheckoutProblem::GitLooksElsewhere {
        top: worktree(),
        common: Path::new("/src/shop/.git"),
        is_bare: true,
    });
    examples.add(CheckoutProblem::GitLooksElsewhere {
        top: worktree(),
        common: Path::new("/src/shop/.git"),
        is_bare: false,
    });
    examples.add(CheckoutProblem::Unreadable {
        name: api(),
        top: worktree(),
        path: path(),
    });
    examples.add(CheckoutProblem::Unmovable {
        name: api(),
        top: worktree(),
        path: path(),
    });
    examples.add(CheckoutProblem::OutOfSight {
        name: api(),
        top: worktree(),
    });
    examples.add(CheckoutProblem::CannotInspect {
        name: api(),
        cause: "git status failed: fatal: index file corrupt",
    });
    examples.add(CheckoutProblem::HistoryUnreadable {
        name: api(),
        cause: Error::failed("cannot read the repository: object not found"),
    });
    examples.add(CheckoutProblem::NeverFinished { name: api() });
    examples.add(CheckoutProblem::Busy { name: api() });
    examples.add(CheckoutProblem::AgentAtWork {
        name: api(),
        host: "Claude Code".into(),
    });
    examples.add(CheckoutProblem::InUse {
        name: api(),
        processes: "node (pid 42)".into(),
    });
    examples.add(CheckoutProblem::HoldsWorktree {
        name: api(),
        git: git(),
        inner: Path::new("/src/shop.teamtree/api/inner"),
        outside: Path::new("/src/inner"),
    });
    examples.add(CheckoutProblem::BranchGone { name: api() });
    examples.add(CheckoutProblem::MidOperation {
        name: api(),
        git: git(),
        operation: "rebase",
    });
    examples.add(CheckoutProblem::MidOperation {
        name: api(),
        git: git(),
        operation: "merge",
    });
    examples.add(CheckoutProblem::MidOperation {
        name: api(),
        git: git(),
        operation: "bisect",
    });
    examples.add(CheckoutProblem::OffBranch {
        name: api(),
        git: git(),
        branch: api().branch(),
        on: Some(target()),
        commit: None,
    });
    examples.add(CheckoutProblem::OffBranch {
        name: api(),
        git: git(),
        branch: api().branch(),
        on: None,
        commit: Some(COMMIT.into()),
    });
    examples.add(CheckoutProblem::UncommittedWork {
        name: api(),
        paths: paths(),
        obstacle: None,
        by_push: false,
    });
    examples.add(CheckoutProblem::UncommittedWork {
        name: api(),
        paths: paths(),
        obstacle: Some(Uncommittable::Conflict(path())),
        by_push: false,
    });
    examples.add(CheckoutProblem::UncommittedWork {
        name: api(),
        paths: vec![RepoPath::new("lib")],
        obstacle: Some(Uncommittable::Submodule(&RepoPath::new("lib"))),
        by_push: false,
    });
    examples.add(CheckoutProblem::UncommittedWork {
        name: api(),
        paths: vec![RepoPath::new("lib")],
        obstacle: Some(Uncommittable::Repository(&RepoPath::new("lib"))),
        by_push: false,
    });
    examples.add(CheckoutProblem::CommitFirst { paths: paths() });
    examples.add(CheckoutProblem::CommitRefused {
        name: api(),
        cause: Error::failed("git commit failed: api/routes.rs is not formatted"),
    });
    examples.add(CheckoutProblem::ChangedMeanwhile {
        name: api(),
        during: "the merge",
    });
    examples.add(CheckoutProblem::TeardownFailed {
        name: api(),
        cause: "teardown failed in api with status 1".into(),
    });
    examples.add(CheckoutProblem::BranchHeld {
        branch: target(),
        how: "is being rebased",
        place: lead(),
    });
    examples.add(CheckoutProblem::TargetMidOperation {
        place: lead(),
        operation: "rebase",
    });
    examples.add(CheckoutProblem::FilesInTheWay {
        place: lead(),
        paths: paths(),
    });
    examples.add(CheckoutProblem::TrashStuck {
        folder: Path::new("/src/shop/.git/teamtree/trash"),
        cause: "Permission denied".into(),
    });

    examples.assert_cover(CheckoutProblem::KINDS, "checkout");
}
