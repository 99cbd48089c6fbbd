//! Problems with names that differ only in letter case or Unicode form.

use teamtree::problem::CaseProblem;

use super::*;

#[test]
fn each_reads_as_in_its_snapshot() {
    let mut examples = Examples::default();

    examples.add(CaseProblem::BranchMisspelled {
        typed: &Branch::new("Main"),
        stored: "main".into(),
    });
    examples.add(CaseProblem::TwinNames {
        name: api(),
        git: git(),
        pairs: &[(RepoPath::new("api/Routes.rs"), path().clone())],
    });

    examples.assert_cover(CaseProblem::KINDS, "case");
}
