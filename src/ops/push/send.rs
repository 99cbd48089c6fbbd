//! Carries a push out, records it, and runs `on-push` once for each new pull request.
//!
//! A crash may come between the push and its record. So each teammate first notes the offer as it is
//! to be, and the next command looks whether that has reached the remote.

use std::path::Path;
use std::process::Stdio;

use super::{Pushed, Pushing};
use crate::checkout::worktree_config;
use crate::error::Result;
use crate::git::{Oid, PushHook, RefChange, RemoteBranch, RemoteUpdate};
use crate::integrate::{Route, Verify, verify};
use crate::problem::Shipping;
use crate::remote::address::Address;
use crate::remote::{self, owners};
use crate::store::journal::step;
use crate::store::{Offer, State, Teammate, log};
use crate::system::{child, interrupt};
use crate::team::Progress;

impl Pushing<'_> {
    pub(super) fn publish_ownership(&self, mates: &[&Teammate]) -> Result<()> {
        let state = self.survey.state;
        let is_pushed = |mate: &Teammate, _: &_| mates.iter().any(|it| it.id == mate.id);
        owners::publish(self.repository, state, state, &is_pushed, self.effect).map(drop)
    }

    /// Runs `verify` on the commit that `result` makes, if there is one to run.
    pub(super) fn verify(&self, route: &Route, result: impl FnOnce() -> Result<Oid>) -> Result<()> {
        let state = self.survey.state;
        let mates: Vec<&Teammate> = route.steps.iter().map(|step| &step.mate).collect();
        if self.request.merge.verify == Verify::Skip || verify::scripts(state, &mates).is_empty() {
            return Ok(());
        }
        verify::run_verify(&[verify::Tried {
            repository: self.repository,
            state,
            route,
            commit: result()?,
        }])
    }

    /// Pushes one branch from `checkout`. Each of its teammates comes with its offer as it is to be.
    pub(super) fn send(
        &self,
        pushed: &Pushed,
        checkout: &Path,
        mut offers: Vec<(&Teammate, Offer)>,
    ) -> Result<()> {
        let Pushing {
            repository, survey, ..
        } = *self;
        let history = &survey.history;
        let (first, to) = (offers[0].0, offers[0].1.seen);
        history.save(repository)?;
        repository.store.update(|state| {
            for (mate, offer) in &mut offers {
                let work = survey.get(mate)?.work()?;
                let commits = history
                    .merger
                    .not_held(&work.commits_to_land(), &[work.context.commit])?;
                let mate = state.by_id_mut(mate.id)?;
                // On the remote, a commit that no reflog names would pass for a reviewer's.
                mate.remade.extend(history.own_among(mate, &commits)?);
                offer.shares = mate.rights.shares.clone();
                mate.pushing = Some(offer.clone());
            }
            Ok(())
        })?;

        step();
        repository.report(Progress::Working(&format!("Pushing to {}", pushed.remote)));
        let show = |line: &[u8]| repository.report(Progress::Output(&first.name, line));
        let update = RemoteUpdate {
            reference: pushed.branch.reference(),
            expected: pushed.from,
            to,
        };
        let hook = PushHook::RunsIn(checkout, &show);
        let outcome = history.repo.push(
            &repository.lead_of(first)?.top,
            &pushed.remote,
            &update,
            hook,
        );
        outcome.map_err(|error| error.within(format!("{} is not pushed", pushed.branch)))?;
        step();

        // Git does not track the branch in a clone of a single one.
        history
            .repo
            .change_refs([RefChange::Set(pushed.place().tracking().reference(), to)])?;
        repository.log(
            survey.state,
            log::Kind::Push,
            format!("{} to {}", pushed.branch, pushed.remote),
        );
        repository.store.update(|state| {
            for mate in &mut state.teammates {
                match offers.iter().find(|(it, _)| it.id == mate.id) {
                    Some((_, offer)) => {
                        offer.clone().put_into(&mut mate.offers);
                        mate.pushing = None;
                    }
                    // Its work has come off a joint branch.
                    None => mate
                        .offers
                        .retain(|it| it.joint.is_none() || !it.is_same(&offers[0].1)),
                }
            }
            Ok(())
        })
    }

    /// Makes a plain `git pull` and `git push` in the teammate's worktree use this remote branch.
    pub(super) fn track(&self, mate: &Teammate, place: &RemoteBranch) -> Result<()> {
        self.survey
            .history
            .repo
            .set_upstream(&mate.branch(), place)?;
        worktree_config::direct_pushes(self.repository, mate, Some(place))
    }

    /// Runs `on-push` for each branch that it has not succeeded for.
    pub(super) fn announce_all(&mut self) {
        let mut has_run = false;
        for pushed in &self.done {
            match self.announce(pushed) {
                Ok(ran) => has_run |= ran,
                Err(failure) => self.errors.push(failure),
            }
        }
        if has_run {
            self.errors
                .extend(remote::find_numbers(self.repository, &self.target, self.mates).err());
        }
    }

    fn announce(&self, pushed: &Pushed) -> Result<bool> {
        let state = self.repository.store.read()?;
        let mate = state.get(&pushed.teammates[0])?;
        let is_due =
            |offer: &Offer| offer.is_open() && !offer.is_announced && offer.place == pushed.place();
        if !mate.offers.iter().any(is_due) {
            return Ok(false);
        }
        let script = &state.settings(mate).on_push;
        if let Some(script) = script {
            self.run_on_push(&state, mate, pushed, script)?;
        }
        self.repository.store.update(|state| {
            let offers = state.teammates.iter_mut().flat_map(|mate| &mut mate.offers);
            offers
                .filter(|it| is_due(it))
                .for_each(|offer| offer.is_announced = true);
            Ok(script.is_some())
        })
    }

    fn run_on_push(
        &self,
        state: &State,
        mate: &Teammate,
        pushed: &Pushed,
        script: &str,
    ) -> Result<()> {
        let Pushed {
            remote,
            branch,
            base_branch,
            ..
        } = pushed;
        let fork = self
            .survey
            .history
            .repo
            .url_of(remote)?
            .filter(|_| *remote != self.target.remote);
        let head = match fork.as_deref().and_then(|url| Address::of(url)?.owner()) {
            Some(owner) => format!("{owner}:{branch}"),
            None => branch.to_string(),
        };
        let mut command = child::command("sh", &mate.path);
        command
            .args(["-e", "-c", script])
            .envs(mate.own_environment(state))
            .env("TEAMTREE_BRANCH", branch.as_str())
            .env("TEAMTREE_HEAD", head)
            .env("TEAMTREE_BASE_BRANCH", base_branch.as_str())
            .stdin(Stdio::null());
        let show = |line: &[u8]| self.repository.report(Progress::Output(&mate.name, line));
        let finished = child::follow(&mut command, &show, &interrupt::requested)?;
        // gh, glab and tea all fail with these words if the branch has a pull request.
        let exists = |line: &str| line.contains("request") && line.contains("already exists");
        if finished.status.success() || finished.tail.lines().any(exists) {
            return Ok(());
        }
        let cause = format!(
            "on-push failed with status {}",
            child::exit_code(finished.status)
        );
        let again = match &self.request.together {
            Some(joint) => {
                crate::command!["teamtree", "push", "--together", joint].args(&self.request.names)
            }
            None => crate::command!["teamtree", "push", mate.name],
        };
        Err(Shipping::OnPushFailed {
            again,
            branch,
            cause,
        }
        .into())
    }
}
