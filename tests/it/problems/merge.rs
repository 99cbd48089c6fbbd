//! Problems with merging.

use teamtree::problem::MergeProblem;

use super::*;

#[test]
fn each_reads_as_in_its_snapshot() {
    let mut examples = Examples::default();

    examples.add(MergeProblem::Conflict {
        name: api(),
        side: "web",
        other: "web",
        paths: &paths(),
    });
    examples.add(MergeProblem::MayBeCopied {
        name: api(),
        target: target(),
        paths: &paths(),
        commit: COMMIT.into(),
    });
    examples.add(MergeProblem::BringsBackDropped {
        names: &[api().clone(), name("web").clone()],
        target: target(),
        paths: &paths(),
        commit: COMMIT.into(),
        can_pull: true,
    });
    examples.add(MergeProblem::AwaitsPull {
        name: api(),
        target: target(),
        paths: &paths(),
    });
    examples.add(MergeProblem::SourceLeftOut {
        name: api(),
        missed: vec![web()],
        selected: vec![api()],
        by_push: false,
    });
    examples.add(MergeProblem::SameMigrationNumber {
        name: api(),
        git: git(),
        rival: RepoPath::new("migrations/03_web.sql"),
        renames: vec![(
            RepoPath::new("migrations/03_api.sql"),
            RepoPath::new("migrations/04_api.sql"),
        )],
    });
    examples.add(MergeProblem::MarkersCommitted {
        name: api(),
        git: git(),
        paths: &[path()],
    });
    examples.add(MergeProblem::ChangesDropped {
        name: api(),
        git: git(),
        paths: &[path()],
        merge: "35627c4c70".into(),
        mend: "7d74c9cd74".into(),
        trailer: "Teamtree-Resolved: 35627c4c70".into(),
    });
    examples.add(MergeProblem::NestedRepository {
        name: api(),
        git: git(),
        path: &RepoPath::new("api/app"),
        inner: Some("/src/shop.teamtree/api/api/app/.git".as_ref()),
        out: "/src/shop.teamtree/api.out".as_ref(),
    });
    examples.add(MergeProblem::NoTarget {
        names: vec![api(), web()],
    });
    examples.add(MergeProblem::TargetGone {
        target: target(),
        names: vec![api(), web()],
    });
    examples.add(MergeProblem::TargetKeepsMoving { attempts: 8 });
    examples.add(MergeProblem::BranchBusy { branch: target() });
    examples.add(MergeProblem::ResultLacksWork {
        name: api(),
        paths: paths(),
        by_hand: Some(git().args(["merge", "main"])),
    });
    examples.add(MergeProblem::ResultUnexplained {
        paths: paths(),
        by_hand: None,
    });
    examples.add(MergeProblem::CommittedMeanwhile { name: api() });

    examples.assert_cover(MergeProblem::KINDS, "merge");
}
