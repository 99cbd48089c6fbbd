//! Tells what has become of the work that was pushed for review, as far as the last fetch shows.
//!
//! The state has each [`PullRequest`] as it was last recorded. Since then anyone may have used plain git,
//! so every command first brings the records up to date in memory. None of this uses the network.
//!
//! | File | Question |
//! |---|---|
//! | `follow` | Which remote branches offer the work, where have they been, and what has the teammate seen? |
//! | `merged` | Which commit of the target holds a pull request? |
//! | `others` | Which commits there are other people's? |
//! | `review` | What does the teammate lack, and how does that come in? |
//! | `own_files` | The same, for a branch that has the work of several teammates |
//! | `push_state` | Is its work unpushed, pushed or merged? |
//! | `conflict` | Can the forge merge it? |

mod conflict;
mod follow;
mod merged;
mod others;
mod own_files;
mod push_state;
mod review;

pub use self::push_state::PushState;
pub use self::review::Review;
use super::{History, record};
use crate::error::Result;
use crate::store::{PullRequest, PullRequestInfo, PullRequestState, Teammate};
use crate::team::Repository;

impl History<'_> {
    /// Lists a teammate's pull requests as they are now, oldest first.
    pub fn pull_requests_of(&self, teammate: &Teammate) -> &[PullRequest] {
        self.pull_requests
            .get(&teammate.id)
            .map_or(&[], Vec::as_slice)
    }

    /// Tells whether a pull request is stacked on one that has been merged. Nothing more reaches the
    /// target from that one's branch.
    pub fn has_merged_base(&self, teammate: &Teammate, info: &PullRequestInfo) -> bool {
        self.state
            .peers(&teammate.target)
            .flat_map(|peer| {
                self.pull_requests_of(peer)
                    .iter()
                    .chain(&peer.pull_requests)
            })
            .any(|lower| {
                lower.place.branch == info.base_branch && lower.state == PullRequestState::Merged
            })
    }

    pub fn put_pull_request(&mut self, teammate: &Teammate, pull_request: PullRequest) {
        pull_request.put_into(self.pull_requests.entry(teammate.id).or_default());
    }

    /// Finds the open pull request to which a push of this teammate alone goes.
    pub fn own_pull_request(&self, teammate: &Teammate) -> Result<Option<&PullRequest>> {
        let upstream = self.repo.upstream_place(&teammate.branch())?;
        let pull_requests = self.pull_requests_of(teammate).iter();
        let open = pull_requests
            .filter(|pull_request| pull_request.is_open() && pull_request.combined.is_none());
        Ok(open.min_by_key(|pull_request| Some(&pull_request.place) != upstream.as_ref()))
    }

    /// Finds the open pull request that has the teammate's work: its own, or else the last one of
    /// `--together`.
    pub fn open_pull_request(&self, teammate: &Teammate) -> Result<Option<&PullRequest>> {
        let last_open = self
            .pull_requests_of(teammate)
            .iter()
            .rfind(|pull_request| pull_request.is_open());
        Ok(self.own_pull_request(teammate)?.or(last_open))
    }

    /// Records the links that were observed and the pull requests as they are now, since their
    /// proof may go. What was shared with a teammate for a merged pull request ends here.
    pub fn save(&self, repository: &Repository) -> Result<()> {
        record(repository, &self.observed)?;
        let has_changed = |old: &&Teammate| {
            self.pull_requests
                .get(&old.id)
                .is_some_and(|new| *new != old.pull_requests)
        };
        for old in self.state.teammates().filter(has_changed) {
            repository.store.update(|state| {
                // If another command has been quicker, its record is the newer one.
                let is_as_read = |teammate: &&mut Teammate| {
                    teammate.id == old.id && teammate.pull_requests == old.pull_requests
                };
                if let Some(teammate) = state.teammates.iter_mut().find(is_as_read) {
                    teammate.pull_requests = self.pull_requests_of(old).to_vec();
                    clear_finished_pushes_and_shares(teammate);
                }
                Ok(())
            })?;
        }
        Ok(())
    }
}

/// Forgets a pending push that has got through, and ends the shares of merged pull requests.
fn clear_finished_pushes_and_shares(teammate: &mut Teammate) {
    for pull_request in &mut teammate.pull_requests {
        let has_got_through = |push: &mut PullRequest| {
            push.place == pull_request.place && pull_request.tips().contains(&push.last_synced_tip)
        };
        teammate.pushing.take_if(has_got_through);
        if pull_request.state == PullRequestState::Merged {
            let ended = std::mem::take(&mut pull_request.shares);
            teammate
                .rights
                .shares
                .retain(|share| !ended.contains(share));
        }
    }
}
