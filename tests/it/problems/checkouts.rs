//! Problems with the state of a checkout.

use teamtree::problem::{Checkout, Uncommittable};

use super::*;

#[test]
fn each_reads_as_in_its_snapshot() {
    let mut examples = Examples::default();

    examples.add(Checkout::WorkWouldGo { names: vec![api()] });

    examples.add(Checkout::GitLooksElsewhere {
        top: worktree(),
        common: Path::new("/src/shop/.git"),
        is_bare: true,
    });
    examples.add(Checkout::GitLooksElsewhere {
        top: worktree(),
        common: Path::new("/src/shop/.git"),
        is_bare: false,
    });
    examples.add(Checkout::Unreadable {
        name: api(),
        top: worktree(),
        path: path(),
    });
    examples.add(Checkout::Unmovable {
        name: api(),
        top: worktree(),
        path: path(),
    });
    examples.add(Checkout::OutOfSight {
        name: api(),
        top: worktree(),
    });
    examples.add(Checkout::CannotInspect {
        name: api(),
        cause: "git status failed: fatal: index file corrupt",
    });
    examples.add(Checkout::HistoryUnreadable {
        name: api(),
        cause: Error::failed("cannot read the repository: object not found"),
    });
    examples.add(Checkout::NeverFinished { name: api() });
    examples.add(Checkout::Busy { name: api() });
    examples.add(Checkout::AgentAtWork {
        name: api(),
        host: "Claude Code".into(),
    });
    examples.add(Checkout::InUse {
        name: api(),
        processes: "node (pid 42)".into(),
    });
    examples.add(Checkout::HoldsWorktree {
        name: api(),
        git: git(),
        inner: Path::new("/src/shop.teamtree/api/inner"),
        outside: Path::new("/src/inner"),
    });
    examples.add(Checkout::BranchGone { name: api() });
    examples.add(Checkout::MidOperation {
        name: api(),
        git: git(),
        operation: "rebase",
    });
    examples.add(Checkout::MidOperation {
        name: api(),
        git: git(),
        operation: "merge",
    });
    examples.add(Checkout::MidOperation {
        name: api(),
        git: git(),
        operation: "bisect",
    });
    examples.add(Checkout::OffBranch {
        name: api(),
        git: git(),
        branch: api().branch(),
        on: Some(target()),
        commit: None,
    });
    examples.add(Checkout::OffBranch {
        name: api(),
        git: git(),
        branch: api().branch(),
        on: None,
        commit: Some(COMMIT.into()),
    });
    examples.add(Checkout::UncommittedWork {
        name: api(),
        paths: paths(),
        obstacle: None,
        by_push: false,
    });
    examples.add(Checkout::UncommittedWork {
        name: api(),
        paths: paths(),
        obstacle: Some(Uncommittable::Conflict(path())),
        by_push: false,
    });
    examples.add(Checkout::UncommittedWork {
        name: api(),
        paths: vec![RepoPath::new("lib")],
        obstacle: Some(Uncommittable::Submodule(&RepoPath::new("lib"))),
        by_push: false,
    });
    examples.add(Checkout::UncommittedWork {
        name: api(),
        paths: vec![RepoPath::new("lib")],
        obstacle: Some(Uncommittable::Repository(&RepoPath::new("lib"))),
        by_push: false,
    });
    examples.add(Checkout::CommitFirst { paths: paths() });
    examples.add(Checkout::CommitRefused {
        name: api(),
        cause: Error::failed("git commit failed: api/routes.rs is not formatted"),
    });
    examples.add(Checkout::ChangedMeanwhile {
        name: api(),
        during: "the merge",
    });
    examples.add(Checkout::TeardownFailed {
        name: api(),
        cause: "teardown failed in api with status 1".into(),
    });
    examples.add(Checkout::BranchHeld {
        branch: target(),
        how: "is being rebased",
        place: lead(),
    });
    examples.add(Checkout::TargetMidOperation {
        place: lead(),
        operation: "rebase",
    });
    examples.add(Checkout::FilesInTheWay {
        place: lead(),
        paths: paths(),
    });
    examples.add(Checkout::TrashStuck {
        folder: Path::new("/src/shop/.git/teamtree/trash"),
        cause: "Permission denied".into(),
    });

    examples.assert_cover(Checkout::KINDS, "checkouts");
}
