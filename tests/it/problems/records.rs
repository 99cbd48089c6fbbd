//! Problems with the repository and the records in it.

use teamtree::problem::Records;

use super::*;

#[test]
fn each_reads_as_in_its_snapshot() {
    let mut examples = Examples::default();

    examples.add(Records::NobodyNamed {
        verb: "remove",
        known: vec![api(), web()],
    });
    examples.add(Records::ShellIsATeammates { name: api() });

    examples.add(Records::NotARepository {
        folder: Path::new("/src"),
    });
    examples.add(Records::RepositoryGone { from: lead() });
    examples.add(Records::RepositoryMoved { from: lead() });
    examples.add(Records::StateDamaged {
        file: Path::new(STATE),
        cause: "it is missing",
    });
    examples.add(Records::NewerFormat {
        file: Path::new(STATE),
        found: 3,
        known: 2,
    });
    examples.add(Records::LeadGone {
        name: api(),
        from: lead(),
    });
    examples.add(Records::NotRegistered { name: api() });
    examples.add(Records::UnknownTeammate {
        name: name("apii"),
        known: vec!["api", "web"],
    });
    examples.add(Records::UnknownTeammate {
        name: api(),
        known: Vec::new(),
    });
    examples.add(Records::AfterCycle {
        cycle: vec![api(), web(), api()],
    });
    examples.add(Records::GitLock {
        lock: Path::new("/src/shop/.git/index.lock"),
    });
    examples.add(Records::GitTooOld {
        reported: "git version 2.38.1",
        oldest: (2, 39),
    });
    examples.add(Records::UnrelatedHistories {
        commits: [COMMIT.into(), "abcdef0123".into()],
        is_shallow: true,
    });

    examples.assert_cover(Records::KINDS, "records");
}
