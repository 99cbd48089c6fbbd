//! What a forge has said about a pull request. GitHub, GitLab and Gitea all answer in this one shape.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::PullRequestState;
use crate::git::Oid;
use crate::names::Branch;

/// A pull request, as its forge describes it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PullRequestInfo {
    pub number: u64,
    pub url: String,
    pub state: PullRequestState,
    /// Its last commit.
    pub head: Oid,
    pub head_branch: Branch,
    pub is_from_fork: bool,
    /// The branch that it is to be merged into.
    pub base_branch: Branch,
    /// The commit of that branch with which it was merged.
    pub merge_commit: Option<Oid>,
    /// There is no answer while the forge is working that out.
    pub can_merge: Option<bool>,
    /// The checks of its last commit. One that has ended has neither checks nor reviews.
    pub checks: Vec<Check>,
    /// The latest verdict of each reviewer whose word counts.
    pub reviews: Vec<ReviewVerdict>,
    /// This changes whenever there may be a new comment or a new conflict.
    pub revision: String,
}

/// The latest answer about a pull request.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ForgeAnswer {
    pub time: Timestamp,
    pub info: PullRequestInfo,
}

/// One job of CI, or another check of a commit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Check {
    /// A check that is run again gets a new id.
    pub id: String,
    pub name: String,
    pub state: CheckState,
    pub url: Option<String>,
    /// What a failed check has said about itself.
    pub summary: Option<String>,
    /// Where the forge's API has its log.
    pub log_endpoint: Option<String>,
}

/// How far a check has got.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum CheckState {
    Pending,
    Passed,
    Failed,
    /// It was skipped or cancelled, or it may fail.
    Skipped,
}

/// What one reviewer has decided.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ReviewVerdict {
    pub author: String,
    pub state: ReviewState,
}

/// A reviewer's decision.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum ReviewState {
    Approved,
    ChangesRequested,
}

impl PullRequestInfo {
    pub fn failed_checks(&self) -> impl Iterator<Item = &Check> {
        let checks = self.checks.iter();
        checks.filter(|check| check.state == CheckState::Failed)
    }

    pub fn has_request_for_changes(&self) -> bool {
        let mut reviews = self.reviews.iter();
        reviews.any(|review| review.state == ReviewState::ChangesRequested)
    }
}
