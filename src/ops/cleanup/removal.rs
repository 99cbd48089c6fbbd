//! The second half of `cleanup`: it decides about each teammate, and removes those that may go.
//!
//! A teammate with several worktrees goes only if all of them may. Its first goes last.

use std::collections::BTreeSet;

use super::{Entry, Report, Request, SetAside};
use crate::agents::AgentRecord;
use crate::checkout::{home, tasks};
use crate::error::{Error, Result};
use crate::integrate::decision::{Action, CleanupDecision, Finish};
use crate::integrate::{self, Assessment, Survey, leftover_commits};
use crate::inventory::{BuildCaches, Fate};
use crate::names::{Id, Name};
use crate::ops::diff::Stat;
use crate::ops::merge::{Attempt, Side};
use crate::ops::{Outcome, across};
use crate::ownership::Mode;
use crate::problem::{Checkout, Merge};
use crate::safety::operation::Recording;
use crate::safety::{self, Intent, WorktreeStatus};
use crate::store::{State, Teammate, log, set_aside};
use crate::system::processes::Callers;
use crate::system::{disk, interrupt};
use crate::team::{Effect, Progress, Repository};
use crate::trial;

/// `chosen` has the teammates that each side is about.
pub(super) fn remove_all(
    repository: &Repository,
    sides: &mut [Side],
    chosen: &[Vec<Id>],
    request: &Request,
    effect: Effect,
) -> Result<Outcome<Report>> {
    // In a dry run nothing has been merged, so the state is still as it was.
    let read = |side: &Side| match effect {
        Effect::DryRun => Ok(side.state.clone()),
        Effect::Apply => side.repository.store.read(),
    };
    let states: Vec<State> = sides.iter().map(read).collect::<Result<_>>()?;
    let mut all = Vec::new();
    for ((side, state), chosen) in sides.iter_mut().zip(&states).zip(chosen) {
        let mates = Vec::from_iter(chosen.iter().filter_map(|id| state.by_id(*id)));
        let covers_all = |all: &Vec<Assessment>| {
            // The merge has counted every process, even the user's own shell.
            request.callers == Callers::Count
                && mates
                    .iter()
                    .all(|mate| all.iter().any(|seen| seen.mate().id == mate.id))
        };
        let survey = match side.attempt.assessments.take().filter(covers_all) {
            Some(assessments) => Survey::from_assessments(side.repository, state, assessments),
            None => Survey::around(side.repository, state, &mates, request.callers),
        };
        let survey = survey.map_err(|it| side.repository.explain(it))?;
        let cleanup = Cleanup {
            repository: side.repository,
            request,
            effect,
            attempt: std::mem::take(&mut side.attempt),
            recording: &mut side.recording,
        };
        all.push((cleanup, survey, mates));
    }

    let (mut held, mut errors) = (BTreeSet::new(), Vec::new());
    if repository.set.is_some() {
        for (cleanup, survey, mates) in &all {
            let stays = |it: &&Assessment| cleanup.decide(survey, it).action() == Action::Keep;
            held.extend(
                survey
                    .select(mates)
                    .into_iter()
                    .filter(stays)
                    .map(|it| it.name().clone()),
            );
        }
    }
    let mut strays = Vec::new();
    for mate in all[0].2.clone() {
        if held.contains(&mate.name) {
            continue;
        }
        if effect == Effect::Apply
            && let Err(error) = home::tear_down(repository, mate)
            && request.finish != Finish::Discard
        {
            let (name, cause) = (&mate.name, error.message());
            errors.push(Checkout::TeardownFailed { name, cause }.into());
            held.insert(name.clone());
        }
        strays.push((&mate.name, home::own_files(repository, mate)?));
    }
    // An `undo` must find one operation in all repositories, and the first says which.
    let is_any_going = all
        .iter()
        .flat_map(|it| &it.2)
        .any(|mate| !held.contains(&mate.name));
    if repository.set.is_some() && effect == Effect::Apply && is_any_going {
        all.iter_mut()
            .try_for_each(|it| it.0.recording.id().map(drop))?;
    }
    let mut outcomes = Vec::new();
    for (mut cleanup, survey, mates) in all.into_iter().rev() {
        let outcome = cleanup.remove_here(&survey, &mates, &mut held);
        if outcome.is_err() {
            held.extend(mates.iter().map(|mate| mate.name.clone()));
        }
        outcomes.insert(0, (cleanup.repository, outcome));
    }
    let Outcome { mut report, error } = across::join(outcomes)?;
    if effect == Effect::Apply {
        errors.extend(trial::remove_unneeded(repository)?);
    }
    for entry in &mut report.teammates {
        // A teammate's own trial worktree may have been all that its folder for reports held.
        entry.out.take_if(|out| !out.exists());
        let own = strays
            .iter()
            .filter(|it| *it.0 == entry.identity.name && entry.action != Action::Keep);
        for (paths, bytes) in own.map(|it| &it.1).filter(|it| !it.0.is_empty()) {
            entry.rescued.extend(paths.iter().cloned());
            entry.rescued_bytes += bytes;
            if entry.rescues.first() != entry.rescue.as_ref() {
                entry.rescues.splice(..0, entry.rescue.clone());
            }
        }
    }
    Ok(Outcome::new(report, error.into_iter().chain(errors)))
}

/// The removal in one repository.
struct Cleanup<'a, 'w> {
    repository: &'a Repository,
    request: &'a Request,
    effect: Effect,
    attempt: Attempt,
    recording: &'a mut Recording<'w>,
}

impl Cleanup<'_, '_> {
    /// `held` has the teammates that another repository keeps, and gets those that this one does.
    fn remove_here(
        &mut self,
        survey: &Survey,
        mates: &[&Teammate],
        held: &mut BTreeSet<Name>,
    ) -> Result<Outcome<Report>> {
        let mut teammates = Vec::new();
        let mut errors = self.attempt.stops.clone();
        let mut staying: Vec<&Assessment> = survey.assessments.iter().collect();
        let mut removed = Vec::new();
        let mut landed = Vec::new();
        for assessment in survey.select(mates) {
            interrupt::check()?;
            let (entry, error) =
                self.deal_with(survey, assessment, held.contains(assessment.name()));
            errors.extend(error);
            if entry.action == Action::Keep {
                held.insert(assessment.name().clone());
            } else {
                staying.retain(|other| other.name() != assessment.name());
                removed.push(assessment);
                if entry.action == Action::Merge || assessment.observed.is_some() {
                    landed.extend(assessment.status.tip);
                }
            }
            teammates.push(entry);
        }
        let affected = leftover_commits::by_removal(survey, &removed, &staying, &landed)?;
        if self.effect == Effect::Apply {
            leftover_commits::remember(self.repository, &affected)?;
        }
        let report = Report {
            dry_run: self.effect == Effect::DryRun,
            teammates,
            landed: std::mem::take(&mut self.attempt.landed),
            affected,
            spares: Vec::new(),
        };
        Ok(Outcome::new(report, errors))
    }

    /// Decides about one teammate, and carries the decision out. An error is one still to be told.
    fn deal_with(
        &mut self,
        survey: &Survey,
        assessment: &Assessment,
        is_held: bool,
    ) -> (Entry, Option<Error>) {
        let name = assessment.name();
        let mut entry = Entry::new(
            assessment.mate(),
            self.attempt.has_merged(name),
            self.attempt.committed_by(name),
        );
        let decision = match self.decide(survey, assessment) {
            CleanupDecision::Goes(..) if is_held => return (entry, None),
            CleanupDecision::Goes(action, intent) => {
                if action == Action::Rescue && assessment.mode() != Mode::Write {
                    entry.diffstat = Stat::of(survey, assessment).ok();
                }
                let outcome = match self.effect {
                    Effect::Apply => self.remove(survey, assessment, intent, &mut entry),
                    Effect::DryRun => self.foresee(survey.state, &assessment.status, &mut entry),
                };
                match outcome {
                    Ok(()) => CleanupDecision::Goes(action, intent),
                    Err(error) => CleanupDecision::Held(error),
                }
            }
            CleanupDecision::HasCommits if assessment.mate().ships_by_push() => {
                match self.request.finish {
                    Finish::Merge => CleanupDecision::for_review(assessment),
                    _ => CleanupDecision::HasCommits,
                }
            }
            CleanupDecision::HasCommits
                if self.request.finish == Finish::Merge && !self.attempt.is_stopped =>
            {
                CleanupDecision::Held(Merge::CommittedMeanwhile { name }.into())
            }
            stays => stays,
        };
        entry.action = match decision.action() {
            Action::Remove if entry.merged => Action::Merge,
            action => action,
        };
        entry.reason = decision.reason(assessment);
        (
            entry,
            decision.untold_error(assessment, &self.attempt.stops),
        )
    }

    fn decide(&self, survey: &Survey, assessment: &Assessment) -> CleanupDecision {
        let status = &assessment.status;
        let mate = assessment.mate();
        let finish = self.request.finish;
        // In a container that lacks the worktrees, a sweeping `--discard` must not forget them all.
        if status.mate.is_out_of_sight()
            && self.request.names.is_empty()
            && let Some(error) = assessment.unknown()
        {
            return CleanupDecision::Unfinished(error);
        }
        let committed = self.attempt.committed_by(&mate.name);
        let is_all_committed = !committed.is_empty() && committed == status.known_uncommitted();
        // A dry run has merged and committed nothing, so it must decide as if it had.
        let is_done = self.attempt.has_merged(&mate.name)
            || (finish == Finish::KeepBranch && is_all_committed);
        let would_be_done = self.effect == Effect::DryRun && is_done;
        // `teardown` is there to stop such things as a build daemon, so it gets its chance.
        if self.effect == Effect::Apply
            && status.has_only_processes()
            && has_teardown(survey.state, mate)
        {
            return CleanupDecision::once_idle(
                assessment,
                &survey.assessments,
                finish,
                would_be_done,
            );
        }
        CleanupDecision::of(assessment, &survey.assessments, finish, would_be_done)
    }

    /// Fills in what a removal would rescue.
    fn foresee(&self, state: &State, status: &WorktreeStatus, entry: &mut Entry) -> Result<()> {
        status.clear(self.repository, state, Intent::Discard)?;
        let inventory = status.inventory(self.repository, state, BuildCaches::Search)?;
        entry.set_aside = SetAside::of(&status.mate.path, inventory.at_removal(Fate::SetAside));
        entry.rescued = inventory.at_removal(Fate::Rescue);
        entry
            .rescued
            .retain(|path| entry.committed.binary_search(path).is_err());
        entry.rescued_bytes = entry
            .rescued
            .iter()
            .map(|path| disk::size(&status.mate.path.join(path)))
            .sum();
        Ok(())
    }

    fn remove(
        &mut self,
        survey: &Survey,
        assessment: &Assessment,
        intent: Intent,
        entry: &mut Entry,
    ) -> Result<()> {
        let repository = self.repository;
        let state = survey.state;
        integrate::record(repository, &survey.history.observed)?;
        if intent == Intent::Finished {
            integrate::record(repository, assessment.observed.as_slice())?;
            integrate::confirm_landed(repository, assessment)?;
        }
        let status = self.tear_down(state, &assessment.status, intent)?;
        repository.report(Progress::Working(&format!(
            "Removing {}",
            assessment.name()
        )));
        let clearance = status.clear(repository, state, intent)?;
        let agent = repository
            .admin(&status.mate)
            .ok()
            .and_then(|admin| AgentRecord::read(&admin).ok());
        let removed = safety::remove(repository, clearance, Some(self.recording.id()?))?;
        if let Some(pane) = agent.and_then(|agent| agent.run.pane) {
            pane.close_if_dead(&status.mate);
        }
        if let Some(rescue) = removed.rescue {
            entry.rescued = [&rescue.saved.kept[..], &removed.late].concat();
            let folder = set_aside::folder(&repository.store, &rescue.id);
            entry.set_aside = SetAside::of(&folder, rescue.saved.set_aside.clone());
            if let Some(set_aside) = &mut entry.set_aside {
                set_aside.folder = Some(folder.into());
            }
            entry.rescued_bytes = rescue.size(&repository.store);
            entry.rescue = Some(rescue.folder(&repository.store).into());
            entry
                .rescues
                .extend(entry.rescue.clone().filter(|_| !entry.rescued.is_empty()));
        }
        repository.log(state, log::Kind::Remove, assessment.name().as_str());
        Ok(())
    }

    /// Runs `teardown`, and returns the worktree's status as it is afterwards.
    fn tear_down(
        &self,
        state: &State,
        status: &WorktreeStatus,
        intent: Intent,
    ) -> Result<WorktreeStatus> {
        let mate = &status.mate;
        let name = &mate.name;
        let settings = state.settings(mate);
        if status.inspection().is_err() || !has_teardown(state, mate) {
            return Ok(status.clone());
        }
        if let Err(error) = tasks::run_teardown(self.repository, mate, settings)
            && intent != Intent::Discard
        {
            return Err(Checkout::TeardownFailed {
                name,
                cause: error.message(),
            }
            .into());
        }
        let after = safety::look(self.repository, &[mate], self.request.callers)?.swap_remove(0);
        if intent == Intent::Finished && after.tip != status.tip {
            return Err(Checkout::ChangedMeanwhile {
                name,
                during: "its teardown",
            }
            .into());
        }
        Ok(after)
    }
}

/// Tells whether a `teardown` runs for a worktree: its repository's own, or a plain folder's.
fn has_teardown(state: &State, mate: &Teammate) -> bool {
    tasks::teardown_of(mate, state.settings(mate)).is_some() || home::teardown_of(mate).is_some()
}
