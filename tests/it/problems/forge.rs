//! Problems with a forge and its pull requests.

use teamtree::problem::ForgeProblem;

use super::*;

#[test]
fn each_reads_as_in_its_snapshot() {
    let mut examples = Examples::default();
    let (program, host) = ("gh", "github.com");

    examples.add(ForgeProblem::NoForge);
    examples.add(ForgeProblem::NotLoggedIn { program, host });
    examples.add(ForgeProblem::ForgeFailed {
        program,
        host,
        cause: "you are over its rate limit".into(),
    });
    examples.add(ForgeProblem::NoSuchPullRequest {
        remote: "origin",
        number: 12,
    });
    examples.add(ForgeProblem::NothingToFollow { name: api() });
    examples.add(ForgeProblem::ChangesAsked { name: api() });
    examples.add(ForgeProblem::PullRequestClosed { name: api() });

    examples.assert_cover(ForgeProblem::KINDS, "forge");
}
