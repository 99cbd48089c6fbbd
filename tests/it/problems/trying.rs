//! Problems with commands that run on combined work.

use teamtree::problem::{Occasion, Trying};

use super::*;

#[test]
fn each_reads_as_in_its_snapshot() {
    let mut examples = Examples::default();

    examples.add(Trying::VerifyFailed {
        target: target(),
        names: vec![api(), web()],
        output: Path::new("/src/shop/.git/teamtree/verify.log"),
        cause: Some("verify failed with status 1".into()),
        occasion: Occasion::Shipping,
    });
    examples.add(Trying::VerifyFailed {
        target: target(),
        names: vec![api(), web()],
        output: Path::new("/src/shop/.git/teamtree/verify.log"),
        cause: None,
        occasion: Occasion::Shipping,
    });
    examples.add(Trying::Blamed {
        target: target(),
        names: Vec::new(),
        below: Vec::new(),
        output: Path::new("/src/shop/.git/teamtree/verify.log"),
    });
    examples.add(Trying::Blamed {
        target: target(),
        names: vec![api()],
        below: vec![web()],
        output: Path::new("/src/shop/.git/teamtree/verify.log"),
    });
    examples.add(Trying::Blamed {
        target: target(),
        names: vec![api(), web()],
        below: Vec::new(),
        output: Path::new("/src/shop/.git/teamtree/verify.log"),
    });
    examples.add(Trying::RegenerateFailed {
        paths: &[RepoPath::new("Cargo.lock")],
        folder: Path::new("/src/shop.teamtree/try-main"),
        cause: "the command failed with status 1".into(),
    });
    examples.add(Trying::RegenerateStrayed {
        paths: &[RepoPath::new("Cargo.lock")],
        others: vec![path()],
        folder: Path::new("/src/shop.teamtree/try-main"),
    });
    examples.add(Trying::RegenerateLeaked {
        paths: vec![RepoPath::new("Cargo.lock")],
    });
    examples.add(Trying::NothingToRun);
    examples.add(Trying::NobodyToTry);
    examples.add(Trying::SeveralTargets {
        targets: vec![target(), &Branch::new("release")],
    });
    examples.add(Trying::FolderStays {
        folder: Path::new("/src/shop.teamtree/try-main"),
        cause: Error::unfinished("it is in use by node (pid 42)"),
    });

    examples.add(Trying::VersionLost {
        name: api(),
        git: git(),
        target: COMMIT.into(),
        path: &RepoPath::new("Cargo.lock"),
        lost: vec![teamtree::tools::versions::Setback {
            package: "serde".into(),
            wanted: "1.7.7".into(),
            found: "1.0.0".into(),
        }],
    });
    examples.add(Trying::NotRegenerated {
        name: api(),
        git: git(),
        paths: vec![RepoPath::new("uv.lock")],
        scripts: vec!["uv lock"],
    });
    examples.assert_cover(Trying::KINDS, "trying");
}
