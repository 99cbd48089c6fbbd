//! Tells whether a forge would meet a conflict in merging a pull request.
//!
//! Git decides, since a forge also says "cannot be merged" for a draft, and while it is working that out.

use crate::error::Result;
use crate::integrate::{RepoStatus, TeammateStatus};
use crate::store::PullRequest;

impl RepoStatus<'_> {
    /// Merges the pushed commit with the target as a forge does, with no links and no `[regenerate]`.
    pub fn has_conflict_on_forge(
        &self,
        teammate_status: &TeammateStatus,
        pull_request: &PullRequest,
    ) -> Result<bool> {
        if pull_request
            .info()
            .is_some_and(|info| info.can_merge == Some(true))
        {
            return Ok(false);
        }
        let merged = self.history.merger.without_links().merge(
            teammate_status.work()?.target,
            pull_request.tip(),
            &teammate_status.teammate().lead,
        )?;
        Ok(!merged.conflicts.is_empty() || !merged.to_regenerate.is_empty())
    }
}
