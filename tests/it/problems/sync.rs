//! Problems that stop a sync, or that it leaves to be resolved.

use teamtree::problem::SyncProblem;

use super::*;

#[test]
fn each_reads_as_in_its_snapshot() {
    let mut examples = Examples::default();

    examples.add(SyncProblem::ConflictToResolve {
        needs_another_sync: false,
        name: api(),
        git: git(),
        other: "web",
        paths: &paths(),
        regenerate: (&[RepoPath::new("Cargo.lock")], vec!["cargo check"]),
    });
    examples.add(SyncProblem::EditsWouldMixIn { name: api() });
    examples.add(SyncProblem::WithNeedsOne);
    examples.add(SyncProblem::ViewerHasCommits {
        name: api(),
        git: git(),
        base: "0123456789".into(),
    });
    examples.add(SyncProblem::WithWrongTeammate { name: api() });
    examples.add(SyncProblem::WithWrongWayRound {
        name: api(),
        other: web(),
    });

    examples.assert_cover(SyncProblem::KINDS, "sync");
}
