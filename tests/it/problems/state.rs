//! Problems with the repository and the records in it.

use teamtree::problem::StateProblem;

use super::*;

#[test]
fn each_reads_as_in_its_snapshot() {
    let mut examples = Examples::default();

    examples.add(StateProblem::NobodyNamed {
        verb: "remove",
        known: vec![api(), web()],
    });
    examples.add(StateProblem::ShellIsATeammates { name: api() });

    examples.add(StateProblem::NotARepository {
        folder: Path::new("/src"),
    });
    examples.add(StateProblem::RepositoryGone { from: lead() });
    examples.add(StateProblem::RepositoryMoved { from: lead() });
    examples.add(StateProblem::StateDamaged {
        file: Path::new(STATE),
        cause: "it is missing",
    });
    examples.add(StateProblem::NewerFormat {
        file: Path::new(STATE),
        found: 3,
        known: 2,
    });
    examples.add(StateProblem::LeadGone {
        name: api(),
        from: lead(),
    });
    examples.add(StateProblem::NotRegistered { name: api() });
    examples.add(StateProblem::UnknownTeammate {
        name: name("apii"),
        known: vec!["api", "web"],
    });
    examples.add(StateProblem::UnknownTeammate {
        name: api(),
        known: Vec::new(),
    });
    examples.add(StateProblem::AfterCycle {
        cycle: vec![api(), web(), api()],
    });
    examples.add(StateProblem::GitLock {
        lock: Path::new("/src/shop/.git/index.lock"),
    });
    examples.add(StateProblem::GitTooOld {
        reported: "git version 2.38.1",
        oldest: (2, 39),
    });
    examples.add(StateProblem::UnrelatedHistories {
        commits: [COMMIT.into(), "abcdef0123".into()],
        is_shallow: true,
    });

    examples.assert_cover(StateProblem::KINDS, "state");
}
