//! Problems of a team with several repositories.

use teamtree::problem::Across;

use super::*;

#[test]
fn each_reads_as_in_its_snapshot() {
    let mut examples = Examples::default();
    let kit = Path::new("/src/shop/kit");

    examples.add(Across::RepositoryMissing { top: kit });
    examples.add(Across::RepositoriesOverlap {
        one: &kit.join("inner"),
        other: kit,
    });
    examples.add(Across::RepositoriesChanged { from: lead() });
    examples.add(Across::InNoRepository {
        typed: "kti/",
        known: vec!["app".into(), "kit".into()],
    });
    examples.add(Across::NotInThisTeam {
        name: api(),
        team: name("shop"),
    });
    examples.add(Across::FolderTooLarge { folder: lead() });
    examples.add(Across::HalfLanded {
        names: &[api().clone()],
        landed: vec!["app".into()],
        left: vec!["kit".into()],
    });
    examples.add(Across::PartGoesByPush {
        name: api(),
        is_pushed: false,
    });
    examples.add(Across::WorktreeLost {
        name: api(),
        left: None,
    });
    let left = [
        &worktree().join("kit"),
        Path::new("/src/shop.teamtree/api.out/kit"),
    ];
    examples.add(Across::WorktreeLost {
        name: api(),
        left: Some(left),
    });

    examples.assert_cover(Across::KINDS, "across");
}
