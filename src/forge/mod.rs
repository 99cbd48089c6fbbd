//! Asks GitHub, GitLab or Gitea about pull requests, through the forge's own program.
//!
//! Refs cannot tell that a pull request was closed, that a check has failed or that a reviewer has
//! commented. So teamtree runs `gh api`, `glab api` or `tea api`, which have the user's login. It
//! holds no token, and it only reads.
//!
//! To add a forge, implement [`Forge`] in a file of its own, and teach `detect` to recognise it.

mod address;
mod api;
mod detect;
mod gitea;
mod github;
mod gitlab;

pub use self::address::Address;
pub use self::detect::{detect, is_known_to_tea, kind_of_host};
use crate::error::Result;
use crate::names::Branch;
use crate::store::{Check, PullRequestInfo};

/// The questions that teamtree has for the forge of one repository.
pub trait Forge: Sync {
    /// Lists the latest pull requests from branches of this name, the newest first.
    fn pull_requests_from(&self, branch: &Branch) -> Result<Vec<Candidate>>;

    /// There is no answer if the repository has no pull request of this number.
    fn pull_request(&self, number: u64) -> Result<Option<PullRequestInfo>>;

    fn comments(&self, pull_request: &PullRequestInfo) -> Result<Comments>;

    /// Returns the log of a check, if the forge has one.
    fn log_of(&self, check: &Check) -> Result<Option<String>>;

    /// Names the ref that has the last commit of a pull request.
    fn head_ref(&self, number: u64) -> String {
        format!("refs/pull/{number}/head")
    }
}

/// A pull request that may be the one of a pushed branch. Anyone's fork may have that name too.
pub struct Candidate {
    pub number: u64,
    pub is_open: bool,
    pub is_from_fork: bool,
}

/// What people have written on a pull request.
pub struct Comments {
    /// The requests for changes, and the review comments that nobody has resolved.
    pub open: Vec<Comment>,
    /// How many there are in the conversation, where nothing tells a request from a thank-you.
    pub in_conversation: usize,
}

/// Something that a reviewer has written.
pub struct Comment {
    pub id: String,
    pub author: String,
    /// Whether the forge has said that the author may write to the repository.
    pub author_may_write: bool,
    /// A comment on the whole pull request has no file.
    pub path: Option<String>,
    pub line: Option<u64>,
    pub body: String,
}

impl Comment {
    /// Makes the comment of a review that asks for changes.
    fn of_request(id: String, author: String, author_may_write: bool, body: &str) -> Comment {
        Comment {
            id,
            author,
            author_may_write,
            path: None,
            line: None,
            body: format!("Changes are requested.\n{body}")
                .trim_end()
                .to_owned(),
        }
    }
}
