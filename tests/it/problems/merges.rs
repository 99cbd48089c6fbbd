//! Problems with merging, syncing and undoing.

use teamtree::problem::Merge;

use super::*;

#[test]
fn each_reads_as_in_its_snapshot() {
    let mut examples = Examples::default();

    examples.add(Merge::Conflict {
        name: api(),
        side: "web",
        other: "web",
        paths: &paths(),
    });
    examples.add(Merge::ConflictToResolve {
        needs_another_sync: false,
        name: api(),
        git: git(),
        other: "web",
        paths: &paths(),
        regenerate: (&[RepoPath::new("Cargo.lock")], vec!["cargo check"]),
    });
    examples.add(Merge::EditsWouldMixIn { name: api() });
    examples.add(Merge::MayBeCopied {
        name: api(),
        target: target(),
        paths: &paths(),
        commit: COMMIT.into(),
    });
    examples.add(Merge::BringsBackDropped {
        names: &[api().clone(), name("web").clone()],
        target: target(),
        paths: &paths(),
        commit: COMMIT.into(),
        can_pull: true,
    });
    examples.add(Merge::AwaitsPull {
        name: api(),
        target: target(),
        paths: &paths(),
    });
    examples.add(Merge::SourceLeftOut {
        name: api(),
        missed: vec![web()],
        selected: vec![api()],
        by_push: false,
    });
    examples.add(Merge::SameMigrationNumber {
        name: api(),
        git: git(),
        rival: RepoPath::new("migrations/03_web.sql"),
        renames: vec![(
            RepoPath::new("migrations/03_api.sql"),
            RepoPath::new("migrations/04_api.sql"),
        )],
    });
    examples.add(Merge::MarkersCommitted {
        name: api(),
        git: git(),
        paths: &[path()],
    });
    examples.add(Merge::ChangesDropped {
        name: api(),
        git: git(),
        paths: &[path()],
        merge: "35627c4c70".into(),
        mend: "7d74c9cd74".into(),
        trailer: "Teamtree-Resolved: 35627c4c70".into(),
    });
    examples.add(Merge::NestedRepository {
        name: api(),
        git: git(),
        path: &RepoPath::new("api/app"),
        inner: Some("/src/shop.teamtree/api/api/app/.git".as_ref()),
        out: "/src/shop.teamtree/api.out".as_ref(),
    });
    examples.add(Merge::NoTarget {
        names: vec![api(), web()],
    });
    examples.add(Merge::TargetGone {
        target: target(),
        names: vec![api(), web()],
    });
    examples.add(Merge::TargetKeepsMoving { attempts: 8 });
    examples.add(Merge::BranchBusy { branch: target() });
    examples.add(Merge::ResultLacksWork {
        name: api(),
        paths: paths(),
        by_hand: Some(git().args(["merge", "main"])),
    });
    examples.add(Merge::ResultUnexplained {
        paths: paths(),
        by_hand: None,
    });
    examples.add(Merge::CommittedMeanwhile { name: api() });
    examples.add(Merge::WithNeedsOne);
    examples.add(Merge::WithWrongTeammate { name: api() });
    examples.add(Merge::WithWrongWayRound {
        name: api(),
        other: web(),
    });
    examples.add(Merge::NothingToUndo { other_team: None });
    examples.add(Merge::NothingToUndo {
        other_team: Some(name("review")),
    });
    examples.add(Merge::MovedSinceMerge {
        target: target(),
        range: "0123456789..abcdef0123".into(),
        removed: vec![api()],
        team: None,
    });
    examples.add(Merge::RevertConflicts {
        target: target(),
        paths: &paths(),
    });
    examples.add(Merge::NotHandedBack {
        name: api(),
        paths: &paths(),
        range: "0123456789..abcdef0123".into(),
    });

    examples.assert_cover(Merge::KINDS, "merges");
}
