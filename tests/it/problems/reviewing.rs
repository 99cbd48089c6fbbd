//! Problems with a forge and its pull requests.

use teamtree::problem::Reviewing;

use super::*;

#[test]
fn each_reads_as_in_its_snapshot() {
    let mut examples = Examples::default();
    let (program, host) = ("gh", "github.com");

    examples.add(Reviewing::NoForge);
    examples.add(Reviewing::NotLoggedIn { program, host });
    examples.add(Reviewing::ForgeFailed {
        program,
        host,
        cause: "you are over its rate limit".into(),
    });
    examples.add(Reviewing::NoSuchPullRequest {
        remote: "origin",
        number: 12,
    });
    examples.add(Reviewing::NothingToFollow { name: api() });
    examples.add(Reviewing::ChangesAsked { name: api() });
    examples.add(Reviewing::PullRequestClosed { name: api() });

    examples.assert_cover(Reviewing::KINDS, "reviewing");
}
