//! Problems of a team with several repositories.

use teamtree::problem::RepositoriesProblem;

use super::*;

#[test]
fn each_reads_as_in_its_snapshot() {
    let mut examples = Examples::default();
    let kit = Path::new("/src/shop/kit");

    examples.add(RepositoriesProblem::RepositoryMissing { top: kit });
    examples.add(RepositoriesProblem::RepositoriesOverlap {
        one: &kit.join("inner"),
        other: kit,
    });
    examples.add(RepositoriesProblem::RepositoriesChanged { from: lead() });
    examples.add(RepositoriesProblem::InNoRepository {
        typed: "kti/",
        known: vec!["app".into(), "kit".into()],
    });
    examples.add(RepositoriesProblem::NotInThisTeam {
        name: api(),
        team: name("shop"),
    });
    examples.add(RepositoriesProblem::FolderTooLarge { folder: lead() });
    examples.add(RepositoriesProblem::HalfLanded {
        names: &[api().clone()],
        landed: vec!["app".into()],
        left: vec!["kit".into()],
    });
    examples.add(RepositoriesProblem::PartGoesByPush {
        name: api(),
        is_pushed: false,
    });
    examples.add(RepositoriesProblem::WorktreeLost {
        name: api(),
        left: None,
    });
    let left = [
        &worktree().join("kit"),
        Path::new("/src/shop.teamtree/api.out/kit"),
    ];
    examples.add(RepositoriesProblem::WorktreeLost {
        name: api(),
        left: Some(left),
    });

    examples.assert_cover(RepositoriesProblem::KINDS, "repositories");
}
