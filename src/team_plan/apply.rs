//! Carries out the plan of an `up`, and takes it back if a step fails.

use std::collections::BTreeSet;

use super::branches::on_remote;
use super::repo_plan::PlannedMember;
use super::{Change, RepoPlan, Setup, TeamPlan};
use crate::carry::Delivery;
use crate::checkout::home::SetupTiming;
use crate::command;
use crate::error::{Error, Result};
use crate::ownership::Origin;
use crate::provision::{FailedStage, Failure, OnSetupFailure, Source, WorktreeSpec, provision};
use crate::store::{Locked, State, TeamSettings, Teammate, log};
use crate::team::{InRepository, RepoId};
use crate::text;

impl TeamPlan<'_> {
    /// Returns what was carried into the new worktrees. `states` are those that the plan is based on.
    pub fn apply(&self, mut states: Vec<Locked>, setup: &Setup) -> Result<Vec<(RepoId, Delivery)>> {
        let mut specs = Vec::new();
        for (plan, state) in self.repositories.iter().zip(&mut states) {
            **state = plan.after.clone();
            for (teammate, member) in plan.teammates() {
                specs.push(
                    plan.spec_of(teammate, member, state, setup)
                        .in_repository(plan.repository)?,
                );
            }
        }
        let adopted = specs
            .iter()
            .find(|spec| matches!(spec.source, Source::Adopted { .. }));
        let on_failure = match adopted {
            Some(_) => OnSetupFailure::KeepAndReport,
            None => OnSetupFailure::RollBack,
        };
        let prepare_targets = || {
            for plan in &self.repositories {
                plan.prepare_targets().in_repository(plan.repository)?;
            }
            Ok(())
        };
        let provisioned = match provision(self.team, states, &specs, on_failure, prepare_targets) {
            Ok(provisioned) => provisioned,
            Err(failure) if adopted.is_some() => return Err(failure.cause),
            Err(failure) => return Err(self.take_back(failure)),
        };
        for plan in &self.repositories {
            let names: Vec<_> = plan
                .with(Change::Created)
                .map(|teammate| &teammate.name)
                .collect();
            if !names.is_empty() {
                plan.repository
                    .log(&plan.before, log::Kind::Up, text::list(names));
            }
        }
        if let (Some(failure), Some(adopted)) = (provisioned.setup_failure, adopted) {
            let again = command!["teamtree", "up", adopted.worktree.name];
            return Err(failure.suggest("It is adopted all the same. To run `setup` again", again));
        }
        Ok(provisioned.deliveries)
    }

    /// Restores the teammates that were there already, and returns the error to report.
    fn take_back(&self, failure: Failure) -> Error {
        let mut error = failure.cause;
        if failure.stage == FailedStage::Setup {
            error = error.hint("To go without `setup`, give `teamtree up` --no-setup.");
        }
        let reverted = self.team.in_each(|repository| {
            repository
                .store
                .update(|state| self.repositories[repository.id].revert(state))
        });
        match failure.rollback.or(reverted.err()) {
            None => error.hint("No teammate was made."),
            Some(cause) => error
                .with_detail(format!("taking it back failed too: {}", cause.message()))
                .hint("The next command finishes taking it back."),
        }
    }
}

impl RepoPlan<'_> {
    /// Describes one worktree for `provision`. If the worktree is yet to be made or set up, this
    /// also records that the current run is at work on it.
    fn spec_of<'a>(
        &'a self,
        teammate: &Teammate,
        member: &PlannedMember,
        state: &mut State,
        setup: &'a Setup,
    ) -> Result<WorktreeSpec<'a>> {
        let source = match (member.change, &self.adoption) {
            (Change::Created, Some(adoption)) => Source::Adopted {
                location: &adoption.location,
                tip: adoption.tip,
                is_detached: adoption.branch.is_none(),
            },
            (Change::Created, None) => self.source_of_new(teammate)?,
            (Change::Resumed, _) => Source::CutShort,
            (Change::Updated | Change::Unchanged, _) => Source::AlreadyThere,
        };
        let recorded = state.worktree_mut(teammate.id)?;
        if !matches!(source, Source::AlreadyThere) {
            recorded.phase = recorded.phase.taken_over(self.repository.run()?);
        }
        Ok(WorktreeSpec {
            repository: self.repository,
            worktree: recorded.clone(),
            source,
            lead: &self.lead,
            carry_plan: &self.carry_plan,
            settings: &self.settings,
            runs_setup: member.change == Change::Created || member.sets_up_again,
            folder_setup: match setup {
                Setup::Skip => None,
                Setup::AsDeclared => Some(SetupTiming::Once),
                Setup::Command(script) => Some(SetupTiming::Instead(script)),
            },
            overlay: None,
        })
    }

    /// A teammate starts at the base, unless it takes on a branch that exists here or on the remote.
    fn source_of_new(&self, teammate: &Teammate) -> Result<Source<'static>> {
        let (mut tip, mut upstream) = (self.base, None);
        if teammate.has_adopted_branch {
            let (repo, branch) = (self.repository.git()?, teammate.branch());
            tip = teammate.base;
            if teammate.makes_branch()
                && let Some((place, remote_tip)) =
                    on_remote(repo, &branch, teammate.target.as_ref())?
            {
                (tip, upstream) = (remote_tip, Some(place));
            }
            tip = repo.tip(&branch)?.unwrap_or(tip);
        }
        Ok(Source::New {
            branch_tip: tip,
            commit: tip,
            upstream,
        })
    }

    /// Creates the target branch if it is new, and gives each target a reflog.
    fn prepare_targets(&self) -> Result<()> {
        let repo = self.repository.git()?;
        if let Some(target) = &self.new_target {
            // Another `up` may be about to make the same one.
            let _lock = self.repository.store.hold()?;
            repo.make_target(target, self.base)?;
        }
        // Only the reflog proves which commits a target has dropped, and by default a bare
        // repository keeps no reflogs.
        let targets: BTreeSet<_> = self
            .teammates()
            .filter_map(|(teammate, _)| teammate.target.as_ref())
            .collect();
        for target in targets {
            if repo.tip(target)?.is_some() && repo.reflog_length(target)? == 0 {
                repo.ensure_reflog(target)?;
            }
        }
        Ok(())
    }

    /// Takes back what this `up` has changed. What other commands have done meanwhile stays.
    fn revert(&self, state: &mut State) -> Result<()> {
        for (planned, _) in self.teammates() {
            if let Some(old) = self.before.by_id(planned.id)
                && let Ok(now) = state.by_id_mut(planned.id)
            {
                revert_teammate(now, old, planned);
            }
        }
        let as_stored = |team_settings: &TeamSettings| TeamSettings {
            edited: None,
            ..team_settings.clone()
        };
        let (label, lead) = (&self.team_settings.team, &self.team_settings.lead);
        if let Some(old) = self.before.find_team_settings(label, lead)
            && state.find_team_settings(label, lead).map(as_stored)
                == Some(as_stored(&self.team_settings))
        {
            state.set_team_settings(old.clone());
        }
        let ready = state.teammates().filter(|teammate| teammate.is_ready());
        let targets: BTreeSet<_> = ready.map(|teammate| teammate.target.clone()).collect();
        for target in &targets {
            state.rank(target)?;
        }
        Ok(())
    }
}

fn revert_teammate(now: &mut Teammate, old: &Teammate, planned: &Teammate) {
    /// Puts the old value back, unless something else has replaced the planned one.
    fn revert<T: Clone + PartialEq>(now: &mut T, old: &T, planned: &T) {
        if now == planned {
            now.clone_from(old);
        }
    }

    // A pattern's rank changes with the other teammates, so only its text is compared.
    if now.rights.owned_patterns() == planned.rights.owned_patterns() {
        now.rights.owns.clone_from(&old.rights.owns);
    }
    now.rights.claims.retain(|claim| {
        claim.origin != Origin::Dealt
            || old.rights.claims.contains(claim)
            || !planned.rights.claims.contains(claim)
    });
    revert(&mut now.rights.mode, &old.rights.mode, &planned.rights.mode);
    revert(&mut now.after, &old.after, &planned.after);
    revert(&mut now.declared, &old.declared, &planned.declared);
    revert(&mut now.sparse, &old.sparse, &planned.sparse);
    revert(&mut now.setup, &old.setup, &planned.setup);
    revert(
        &mut now.runs_commands,
        &old.runs_commands,
        &planned.runs_commands,
    );
    if now.target == planned.target {
        now.target.clone_from(&old.target);
        now.earlier_target_moves = old.earlier_target_moves;
    }
}
