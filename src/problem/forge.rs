//! Problems with a forge, and with the pull requests on it.

use macro_rules_attribute::macro_rules_derive;

use crate::command;
use crate::error::Error;
use crate::names::Name;

/// A forge cannot be asked, or a pull request has not ended as it should.
#[macro_rules_derive(super::IntoError)]
pub enum ForgeProblem<'a> {
    NoForge,
    /// The forge's program is not installed, or has no login for the host.
    NotLoggedIn {
        program: &'a str,
        host: &'a str,
    },
    ForgeFailed {
        program: &'a str,
        host: &'a str,
        cause: String,
    },
    NoSuchPullRequest {
        remote: &'a str,
        number: u64,
    },
    NothingToFollow {
        name: &'a Name,
    },
    ChangesAsked {
        name: &'a Name,
    },
    PullRequestClosed {
        name: &'a Name,
    },
}

impl ForgeProblem<'_> {
    fn describe(self) -> Error {
        match self {
            ForgeProblem::NoForge => Error::usage("the remote is on no forge that teamtree can ask").hint(
                "If it is on one, set `forge = \"github\"`, `\"gitlab\"` or `\"gitea\"` in the team file. Gitea needs `tea login add`.",
            ),
            ForgeProblem::NotLoggedIn { program, host } => {
                let login = match program {
                    "tea" => command!["tea", "login", "add"],
                    _ => command![program, "auth", "login", "--hostname", host],
                };
                Error::failed(format!("{program} is not installed, or not logged in to {host}"))
                    .suggest("To log in", login)
            }
            ForgeProblem::ForgeFailed { program, host, cause } => {
                Error::failed(format!("{program} got no answer from {host}: {cause}"))
            }
            ForgeProblem::NoSuchPullRequest { remote, number } => {
                Error::usage(format!("{remote} has no pull request {number}"))
            }
            ForgeProblem::NothingToFollow { name } => Error::usage(format!(
                "{name}'s work lands on a local branch, so there is no pull request to follow"
            ))
            .hint(r#"To ship by pull request, set `into = "origin/main"` and `on-push` in the team file."#),
            ForgeProblem::ChangesAsked { name } => Error::unfinished(format!(
                "{name}'s pull request has a failed check, a comment or a conflict"
            ))
            .suggest("To see what is asked", command!["teamtree", "feedback", name]),
            ForgeProblem::PullRequestClosed { name } => {
                Error::unfinished(format!("{name}'s pull request was closed without a merge"))
                    .suggest("To offer the work again", command!["teamtree", "push", name])
                    .suggest("To give it up", command!["teamtree", "cleanup", "--discard", name])
            }
        }
    }
}
