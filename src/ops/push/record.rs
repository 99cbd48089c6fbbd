//! Records a push before and after it happens, and runs `on-push` once for each new branch.
//!
//! A crash may come between the push and its record. So each teammate first notes what it is about
//! to push, and the next fetch looks whether that has reached the remote.

use std::process::Stdio;

use super::{Pushed, Pushing};
use crate::error::Result;
use crate::git::RefChange;
use crate::integrate::Route;
use crate::problem::Shipping;
use crate::store::{Review, State, Teammate};
use crate::system::{child, interrupt};
use crate::workspace::{Progress, Workspace};

impl Pushing<'_> {
    /// Moves the remote-tracking branches, and records what each teammate has pushed.
    pub(super) fn note_done(&self, route: &Route, branches: &[Pushed]) -> Result<()> {
        let tracked = branches.iter().filter_map(|pushed| {
            Some(RefChange::Set(
                self.target.beside(&pushed.branch).tracking().reference(),
                pushed.to?,
            ))
        });
        self.survey.history.repo.change_refs(tracked)?;
        self.ws.store.update(|state| {
            let rebuilt = self
                .request
                .together
                .as_ref()
                .filter(|_| self.survey.continues.is_none());
            for mate in &mut state.teammates {
                if let Some(review) = review_after(route, branches, mate) {
                    mate.review = Some(review);
                    mate.pushing = None;
                } else if self
                    .survey
                    .find(&mate.name)
                    .is_some_and(|it| it.has_retracted)
                {
                    mate.review
                        .take_if(|review| Some(&review.branch) == rebuilt);
                }
            }
            Ok(())
        })
    }
}

/// Describes where a teammate's work is once these branches are pushed, if it is on one of them.
fn review_after(route: &Route, branches: &[Pushed], mate: &Teammate) -> Option<Review> {
    let step = route.steps.iter().find(|step| step.mate.id == mate.id)?;
    let pushed = branches
        .iter()
        .find(|it| it.teammates.contains(&mate.name))?;
    Some(Review {
        branch: pushed.branch.clone(),
        pushed: step.tip,
        tip: pushed.to?,
        shares: step.mate.rights.shares.clone(),
    })
}

/// Notes what is about to be pushed, so that after a crash it is known and `on-push` still runs.
pub(super) fn note_intent(state: &mut State, route: &Route, branches: &[Pushed]) -> Result<()> {
    for mate in &mut state.teammates {
        if let Some(review) = review_after(route, branches, mate) {
            mate.pushing = Some(review);
        }
    }
    for pushed in branches {
        let mate = state.get_mut(&pushed.teammates[0])?;
        let is_known = mate
            .review
            .as_ref()
            .is_some_and(|review| review.branch == pushed.branch);
        mate.awaits_on_push |= pushed.from.is_none() || !is_known;
    }
    Ok(())
}

/// Takes that note back after git has refused the push.
pub(super) fn forget_intent(state: &mut State, route: &Route) -> Result<()> {
    for step in &route.steps {
        state.by_id_mut(step.mate.id)?.pushing = None;
    }
    Ok(())
}

/// Runs the team's `on-push` for a branch, unless it has succeeded for that branch before.
pub(super) fn run_on_push(ws: &Workspace, pushed: &Pushed) -> Result<()> {
    let state = ws.store.read()?;
    let mate = state.get(&pushed.teammates[0])?;
    if !mate.awaits_on_push {
        return Ok(());
    }
    if let Some(script) = &state.settings(mate).on_push {
        let mut command = child::command("sh", &mate.path);
        command
            .args(["-e", "-c", script])
            .envs(mate.environment(&state))
            .stdin(Stdio::null());
        command
            .env("TEAMTREE_BRANCH", pushed.branch.as_str())
            .env("TEAMTREE_BASE_BRANCH", pushed.base_branch.as_str());
        let show = |line: &[u8]| ws.report(Progress::Output(&mate.name, line));
        let finished = child::follow(&mut command, &show, &interrupt::requested)?;
        if !finished.status.success() {
            let cause = format!(
                "on-push failed with status {}",
                child::exit_code(finished.status)
            );
            return Err(Shipping::OnPushFailed {
                name: &mate.name,
                branch: &pushed.branch,
                cause,
            }
            .into());
        }
    }
    ws.store.update(|state| {
        state.by_id_mut(mate.id)?.awaits_on_push = false;
        Ok(())
    })
}
