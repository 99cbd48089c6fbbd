//! Problems with commands that run on combined work.

use teamtree::problem::{Occasion, TrialProblem};

use super::*;

#[test]
fn each_reads_as_in_its_snapshot() {
    let mut examples = Examples::default();

    examples.add(TrialProblem::VerifyFailed {
        target: target(),
        names: vec![api(), web()],
        output: Path::new("/src/shop/.git/teamtree/verify.log"),
        cause: Some("verify failed with status 1".into()),
        occasion: Occasion::Shipping,
    });
    examples.add(TrialProblem::VerifyFailed {
        target: target(),
        names: vec![api(), web()],
        output: Path::new("/src/shop/.git/teamtree/verify.log"),
        cause: None,
        occasion: Occasion::Shipping,
    });
    examples.add(TrialProblem::Blamed {
        target: target(),
        names: Vec::new(),
        below: Vec::new(),
        output: Path::new("/src/shop/.git/teamtree/verify.log"),
    });
    examples.add(TrialProblem::Blamed {
        target: target(),
        names: vec![api()],
        below: vec![web()],
        output: Path::new("/src/shop/.git/teamtree/verify.log"),
    });
    examples.add(TrialProblem::Blamed {
        target: target(),
        names: vec![api(), web()],
        below: Vec::new(),
        output: Path::new("/src/shop/.git/teamtree/verify.log"),
    });
    examples.add(TrialProblem::RegenerateFailed {
        paths: &[RepoPath::new("Cargo.lock")],
        folder: Path::new("/src/shop.teamtree/try-main"),
        cause: "the command failed with status 1".into(),
    });
    examples.add(TrialProblem::RegenerateStrayed {
        paths: &[RepoPath::new("Cargo.lock")],
        others: vec![path()],
        folder: Path::new("/src/shop.teamtree/try-main"),
    });
    examples.add(TrialProblem::RegenerateLeaked {
        paths: vec![RepoPath::new("Cargo.lock")],
    });
    examples.add(TrialProblem::NothingToRun);
    examples.add(TrialProblem::NobodyToTry);
    examples.add(TrialProblem::SeveralTargets {
        targets: vec![target(), &Branch::new("release")],
    });
    examples.add(TrialProblem::FolderStays {
        folder: Path::new("/src/shop.teamtree/try-main"),
        cause: Error::unfinished("it is in use by node (pid 42)"),
    });

    examples.add(TrialProblem::VersionLost {
        name: api(),
        git: git(),
        target: COMMIT.into(),
        path: &RepoPath::new("Cargo.lock"),
        lost: vec![teamtree::tools::versions::LostVersion {
            package: "serde".into(),
            wanted: "1.7.7".into(),
            found: "1.0.0".into(),
        }],
    });
    examples.add(TrialProblem::NotRegenerated {
        name: api(),
        git: git(),
        paths: vec![RepoPath::new("uv.lock")],
        scripts: vec!["uv lock"],
    });
    examples.assert_cover(TrialProblem::KINDS, "trial");
}
