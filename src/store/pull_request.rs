//! A pull request is one record, whether teamtree or plain git has pushed its branch.
//!
//! ```text
//! the remote branch   A---B---R      The teammate pushed A and then B, and a reviewer added R.
//!                          \         So `earlier` has A, `last_synced_tip` is B, and `unseen_tips`
//! the teammate              C        has R. The pending work is the change from B to C.
//! ```

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{ForgeAnswer, PullRequestInfo};
use crate::git::Oid;
use crate::names::{Branch, RemoteBranch};
use crate::ownership::Pattern;

/// A remote branch that holds a teammate's work, from its first push until it is merged or closed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PullRequest {
    #[serde(flatten)]
    pub place: RemoteBranch,
    pub state: PullRequestState,
    /// The target's tip when the pull request began.
    pub base: Oid,
    /// The last tip of the remote branch that the teammate wrote or took in.
    #[serde(rename = "seen")]
    pub last_synced_tip: Oid,
    /// The tips that the remote branch had before `last_synced_tip`, oldest first.
    #[serde(default)]
    pub earlier: Vec<Oid>,
    /// The tips that the remote branch has had since `last_synced_tip`.
    #[serde(default, rename = "news")]
    pub unseen_tips: Vec<Oid>,
    /// What `last_synced_tip` was when the pull request was last known to be open. A later push
    /// may have come after the merge.
    pub confirmed: Option<Oid>,
    /// The commit of a review whose merge `sync` has left with a conflict.
    pub review: Option<Oid>,
    /// A tip of the remote branch whose commits `sync` has made again, so that they may be replaced.
    pub remade: Option<Oid>,
    /// The commits that the user had written for it before the teammate took it on.
    #[serde(default)]
    pub adopted: Vec<Oid>,
    pub pull: Option<PullRequestRef>,
    /// What the forge has last said about that pull request.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub answer: Option<ForgeAnswer>,
    /// Why the forge has given no answer, if that was so the last time.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub forge_failure: Option<String>,
    /// Whether `on-push` has succeeded for it, or is not needed.
    pub is_announced: bool,
    /// Whether `push --again` has said that it does not matter what became of this pull request.
    #[serde(default)]
    pub is_given_up: bool,
    /// The files of others that the teammate could write at its last push. That ends with the merge.
    #[serde(default)]
    pub shares: Vec<Pattern>,
    #[serde(rename = "joint")]
    pub combined: Option<CombinedPush>,
}

/// What has become of a pull request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum PullRequestState {
    Open,
    Merged,
    /// The forge says so. Or its branch is gone or holds other work, and nothing shows a merge.
    Closed,
}

/// A pull request, as the refs of the target's remote name it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PullRequestRef {
    pub number: u64,
    /// The ref of its last commit, such as `refs/pull/12/head`.
    pub reference: String,
}

/// The extra facts of a pull request from `push --together`. Each of its teammates has such a record.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CombinedPush {
    /// The name that the user gave. The branch has another if that one was taken.
    pub asked: Branch,
    /// This teammate's tip at the last push.
    pub own: Oid,
    /// A commit on top of `own` with the review of its files, once the teammate has merged that.
    pub with_review: Option<Oid>,
    /// The tips of all of the teammates at the last push.
    pub parts: Vec<Oid>,
    /// The commits that together hold their work at the last push, without any review.
    pub work: Vec<Oid>,
    /// Whether anyone else had pushed to the branch before then.
    pub was_reviewed: bool,
    /// Whether any of those pushes was forced.
    #[serde(default)]
    pub was_forced: bool,
}

impl PullRequest {
    pub fn new(place: RemoteBranch, base: Oid, last_synced_tip: Oid) -> PullRequest {
        PullRequest {
            place,
            state: PullRequestState::Open,
            base,
            last_synced_tip,
            earlier: Vec::new(),
            unseen_tips: Vec::new(),
            confirmed: Some(last_synced_tip),
            review: None,
            remade: None,
            adopted: Vec::new(),
            pull: None,
            answer: None,
            forge_failure: None,
            is_announced: false,
            is_given_up: false,
            shares: Vec::new(),
            combined: None,
        }
    }

    pub fn is_open(&self) -> bool {
        self.state == PullRequestState::Open
    }

    /// Tells whether it is closed, and may have been merged in a way that nothing shows.
    pub fn may_have_been_merged(&self) -> bool {
        self.state == PullRequestState::Closed && !self.is_given_up && !self.is_closed_on_forge()
    }

    /// Returns what the forge has said, unless the branch has moved since.
    pub fn info(&self) -> Option<&PullRequestInfo> {
        let info = &self.answer.as_ref()?.info;
        (info.head == self.tip()).then_some(info)
    }

    /// Tells whether the forge has said that it was closed as it is now, without a merge.
    pub fn is_closed_on_forge(&self) -> bool {
        self.info()
            .is_some_and(|info| info.state == PullRequestState::Closed)
    }

    /// Tells whether the branch has gone on from `head`, the last commit that a pull request has of it.
    pub fn has_outrun(&self, head: Oid) -> bool {
        self.is_open() && head != self.tip() && self.tips().contains(&head)
    }

    /// Notes that its pull request has ended, while the branch has later work that needs a new one.
    pub fn forget_pull(&mut self) {
        self.pull = None;
        self.answer = None;
        self.is_announced = false;
    }

    /// Tells whether anyone else has ever pushed to a branch of `--together`.
    pub fn is_reviewed(&self) -> bool {
        !self.unseen_tips.is_empty()
            || self
                .combined
                .as_ref()
                .is_some_and(|combined| combined.was_reviewed)
    }

    /// Returns the last known tip of the remote branch.
    pub fn tip(&self) -> Oid {
        self.unseen_tips
            .last()
            .copied()
            .unwrap_or(self.last_synced_tip)
    }

    /// Lists all tips that the remote branch is known to have had, oldest first.
    pub fn tips(&self) -> Vec<Oid> {
        [
            &self.earlier[..],
            &[self.last_synced_tip],
            &self.unseen_tips,
        ]
        .concat()
    }

    /// Returns the teammate's commit from which its pending work starts.
    pub fn own_tip(&self) -> Oid {
        match &self.combined {
            Some(combined) => combined.with_review.unwrap_or(combined.own),
            None => self.last_synced_tip,
        }
    }

    /// Notes that the teammate has taken in the oldest `count` of the unseen tips.
    pub fn see(&mut self, count: usize) {
        for tip in self.unseen_tips.drain(..count) {
            self.earlier
                .push(std::mem::replace(&mut self.last_synced_tip, tip));
        }
    }

    /// Notes that `sync` has brought the review in. For a combined push, `with_review` holds it.
    pub fn note_review(&mut self, with_review: Option<Oid>) {
        match &mut self.combined {
            Some(combined) => combined.with_review = with_review,
            None => self.see(self.unseen_tips.len()),
        }
        self.review = None;
        self.remade = None;
    }

    /// Notes that teamtree has moved the remote branch to `tip`.
    pub fn note_push(&mut self, tip: Oid) {
        if tip != self.tip() {
            self.unseen_tips.push(tip);
        }
        self.see(self.unseen_tips.len());
        self.confirmed = Some(tip);
        self.review = None;
        self.remade = None;
    }

    /// Forgets all tips that came after the one with this index in [`PullRequest::tips`].
    pub fn cut_behind(&mut self, index: usize) {
        match index.checked_sub(self.earlier.len()) {
            Some(count) => self.unseen_tips.truncate(count),
            None => {
                self.last_synced_tip = self.earlier[index];
                self.earlier.truncate(index);
                self.unseen_tips.clear();
            }
        }
    }

    /// Tells whether two records are about one pull request, at whatever times.
    pub fn is_same(&self, other: &PullRequest) -> bool {
        self.place == other.place && self.base == other.base && self.tips()[0] == other.tips()[0]
    }

    /// Puts this record into a list, in the place of an older one of the same pull request.
    pub fn put_into(self, pull_requests: &mut Vec<PullRequest>) {
        match pull_requests.iter_mut().find(|old| old.is_same(&self)) {
            Some(old) => *old = self,
            None => pull_requests.push(self),
        }
    }
}
