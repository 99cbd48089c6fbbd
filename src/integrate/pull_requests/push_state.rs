//! Tells `status`, `push` and `cleanup` whether a teammate's commits are unpushed, pushed or
//! merged.

use schemars::JsonSchema;
use serde::Serialize;

use crate::error::{Error, Result};
use crate::integrate::{History, TeammateStatus, Work};
use crate::problem::RemoteProblem;
use crate::store::{PullRequestState, Teammate};

/// How far a teammate's commits have come on their way to a remote target.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[schemars(rename = "Shipment")]
pub enum PushState {
    Unpushed,
    Pushed,
    Merged,
    /// They were pushed, and the pull request was closed without a merge.
    Closed,
}

impl History<'_> {
    /// Tells how far a teammate's commits have come. There is no answer for a local target, or
    /// before the first commit.
    pub(in crate::integrate) fn push_state(
        &self,
        teammate: &Teammate,
        work: &Work,
    ) -> Result<Option<PushState>> {
        let pull_requests = self.pull_requests_of(teammate);
        if !teammate.ships_by_push() || work.tip == teammate.base {
            return Ok(None);
        }
        if !work.is_to_land() {
            let had_work = !pull_requests.is_empty() || work.tip != work.target;
            return Ok(had_work.then_some(PushState::Merged));
        }
        let mut push_state = PushState::Unpushed;
        for pull_request in pull_requests
            .iter()
            .filter(|pull_request| pull_request.own_tip() == work.tip)
        {
            match pull_request.state {
                PullRequestState::Open => return Ok(Some(PushState::Pushed)),
                PullRequestState::Closed => push_state = PushState::Closed,
                PullRequestState::Merged => {}
            }
        }
        Ok(Some(push_state))
    }

    /// Tells whether the teammate has no commit of its own beyond a pull request that was closed.
    pub fn is_rejected(&self, teammate_status: &TeammateStatus) -> Result<bool> {
        let last = self.pull_requests_of(teammate_status.teammate()).last();
        let (Some(pull_request), Ok(work)) = (last, &teammate_status.work) else {
            return Ok(false);
        };
        let is_closed = pull_request.is_closed_on_forge() && !pull_request.is_given_up
            || pull_request.may_have_been_merged()
                && self.repo.tip(&pull_request.place.tracking())?.is_none();
        let pushed = [pull_request.own_tip(), work.context.commit];
        Ok(is_closed
            && work.is_to_land()
            && work.ambiguity().is_none()
            && teammate_status.worktree.known_changes().is_empty()
            && self.repo.contains(work.tip, pull_request.own_tip())?
            && self.signatures(&[work.tip], &pushed)?.is_empty())
    }

    /// Returns the problem to report if the teammate has nothing left to land, while a remote
    /// branch still has its work.
    pub(in crate::integrate) fn retraction(
        &self,
        teammate: &Teammate,
        work: &Work,
    ) -> Result<Option<Error>> {
        if !teammate.ships_by_push() || work.is_to_land() {
            return Ok(None);
        }
        for pull_request in self
            .pull_requests_of(teammate)
            .iter()
            .filter(|pull_request| pull_request.is_open())
        {
            let own = pull_request.own_tip();
            if self.repo.has_commit(own)?
                && self.commits_of_others(teammate, &[own], &[])?.len()
                    < self.signatures(&[own], &[work.target])?.len()
                && Work::of(self, teammate, own)?.is_to_land()
                && Work::of(self, teammate, pull_request.tip())?.is_to_land()
            {
                let problem = RemoteProblem::StillOffered {
                    name: &teammate.name,
                    place: &pull_request.place,
                    combined: pull_request
                        .combined
                        .as_ref()
                        .filter(|combined| combined.parts.len() > 1)
                        .map(|combined| &combined.asked),
                };
                return Ok(Some(problem.into()));
            }
        }
        Ok(None)
    }
}
