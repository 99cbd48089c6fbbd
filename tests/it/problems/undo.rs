//! Problems that stop an undo, or that it leaves behind.

use teamtree::problem::UndoProblem;

use super::*;

#[test]
fn each_reads_as_in_its_snapshot() {
    let mut examples = Examples::default();

    examples.add(UndoProblem::NothingToUndo { other_team: None });
    examples.add(UndoProblem::NothingToUndo {
        other_team: Some(name("review")),
    });
    examples.add(UndoProblem::MovedSinceMerge {
        target: target(),
        range: "0123456789..abcdef0123".into(),
        removed: vec![api()],
        team: &None,
    });
    examples.add(UndoProblem::TargetDeleted {
        target: target(),
        last_tip: "0123456789".into(),
        team: &None,
    });
    examples.add(UndoProblem::RevertConflicts {
        target: target(),
        paths: &paths(),
    });
    examples.add(UndoProblem::NotHandedBack {
        name: api(),
        paths: &paths(),
        range: "0123456789..abcdef0123".into(),
    });

    examples.assert_cover(UndoProblem::KINDS, "undo");
}
