//! The sync of a read-only teammate that `up --pr` has made.
//!
//! Such a teammate is there to show a pull request as it is. So it takes in no target, and moves to
//! whatever the author has pushed since, forced or not.

use super::{Synced, Syncing};
use crate::checkout;
use crate::error::Result;
use crate::git::Oid;
use crate::problem::{CheckoutProblem, ForgeProblem, SyncProblem};
use crate::safety::branch::{Moved, checkout_to_move, move_branch};
use crate::store::{TargetMove, ViewedPullRequest};
use crate::team::Effect;

impl Syncing<'_> {
    pub(super) fn follow(
        &self,
        viewed: &ViewedPullRequest,
        effect: Effect,
        synced: &mut Synced,
    ) -> Result<()> {
        let (repository, teammate) = (self.repository, self.teammate_status.teammate());
        let name = &teammate.name;
        let tip = self.teammate_status.work()?.tip;
        let head = self.fetch_head(viewed)?;
        let change = TargetMove {
            branch: teammate.branch(),
            from: tip,
            to: head,
        };
        if tip != head {
            if tip != teammate.base {
                let (git, base) = (teammate.git_command(), teammate.base.short());
                return Err(SyncProblem::ViewerHasCommits { name, git, base }.into());
            }
            let state = self.repo_status.state;
            checkout_to_move(repository, state, &change.branch, [tip, head], &|path| {
                self.makes_way(tip, path)
            })?;
            synced
                .merged
                .push(format!("pull request {}", viewed.number));
        }
        if effect == Effect::DryRun {
            return Ok(());
        }
        if tip != head {
            let changed = repository.git()?.changed_paths(tip, head)?;
            checkout::make_way(repository, teammate, &changed)?;
            if move_branch(repository, &change, |_| Ok(()))? == Moved::Overtaken {
                let during = "the sync";
                return Err(CheckoutProblem::ChangedMeanwhile { name, during }.into());
            }
        }
        repository.store.update(|state| {
            state.by_id_mut(teammate.id)?.worktree.base = head;
            Ok(())
        })?;
        synced.refreshed = checkout::refresh(repository, self.leads, teammate, head)?;
        Ok(())
    }

    /// Returns the pull request's last commit. Offline, that is the one which the teammate has seen.
    fn fetch_head(&self, viewed: &ViewedPullRequest) -> Result<Oid> {
        let teammate = self.teammate_status.teammate();
        if self.repository.options.is_offline {
            return Ok(teammate.base);
        }
        let repo = self.repository.git()?;
        let ViewedPullRequest {
            remote,
            number,
            reference,
        } = viewed;
        let refs = repo.remote_refs(&teammate.lead, remote, &[reference])?;
        let Some((_, head)) = refs.into_iter().find(|(name, _)| name == reference) else {
            let number = *number;
            return Err(ForgeProblem::NoSuchPullRequest { remote, number }.into());
        };
        if !repo.has_commit(head)? {
            repo.fetch(&teammate.lead, remote, std::slice::from_ref(reference))?;
        }
        Ok(head)
    }
}
