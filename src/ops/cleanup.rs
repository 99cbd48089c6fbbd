//! `cleanup`: merge, then remove each teammate that may go.

use schemars::JsonSchema;
use serde::Serialize;

use super::diff::Stat;
use super::merge::{self, Attempt, Landing};
use super::{Identity, Outcome};
use crate::checkout::tasks;
use crate::error::{Error, Result};
use crate::integrate::decision::{Action, CleanupDecision, Finish};
use crate::integrate::leftover_commits::{self, AffectedTeammate};
use crate::integrate::operation::Recording;
use crate::integrate::recover::recover;
use crate::integrate::{Assessment, Merger, Survey, Uncommitted, Verify};
use crate::names::Name;
use crate::ownership::Mode;
use crate::paths::{DiskPath, RepoPath};
use crate::safety::rescue::Rescue;
use crate::safety::{self, Intent, WorktreeStatus, trash};
use crate::store::{State, Teammate, log};
use crate::system::processes::Callers;
use crate::system::{disk, interrupt};
use crate::workspace::{Effect, Progress, Workspace};

pub struct Request {
    pub names: Vec<Name>,
    pub finish: Finish,
    pub merge: merge::Options,
    pub callers: Callers,
}

impl Request {
    /// Removes those that are unmodified or have landed, and touches no other.
    pub fn without_merging(names: Vec<Name>, callers: Callers) -> Request {
        let merge = merge::Options {
            uncommitted: Uncommitted::Stops,
            into: None,
            verify: Verify::Run,
        };
        Request {
            names,
            finish: Finish::NoMerge,
            merge,
            callers,
        }
    }
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "CleanupReport")]
pub struct Report {
    pub dry_run: bool,
    pub teammates: Vec<Entry>,
    pub landed: Vec<Landing>,
    /// Teammates that stay, and had synced work that went without landing.
    pub tainted: Vec<AffectedTeammate>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "CleanupEntry")]
pub struct Entry {
    #[serde(flatten)]
    pub identity: Identity,
    pub action: Action,
    pub merged: bool,
    /// Why it was kept.
    pub reason: Option<String>,
    /// What `--commit` committed.
    pub committed: Vec<RepoPath>,
    /// The files and folders that went into its rescue.
    pub rescued: Vec<RepoPath>,
    /// The folder of its rescue.
    pub rescue: Option<DiskPath>,
    /// Of a scratch or read-only teammate's work.
    pub diffstat: Option<Stat>,
    /// Its `TEAMTREE_OUT`, if it left anything there.
    pub out: Option<DiskPath>,
}

pub fn cleanup(ws: &Workspace, request: &Request, effect: Effect) -> Result<Outcome<Report>> {
    let state = recover(ws, effect)?;
    let mates = select(ws, &state, &request.names)?;
    let recording = Recording::new(ws, mates.first().and_then(|mate| mate.team.clone()));
    let mut cleanup = Cleanup {
        ws,
        request,
        effect,
        recording,
    };
    let outcome = cleanup
        .merge(&state, &mates)
        .and_then(|attempt| cleanup.remove_all(&state, &mates, attempt));
    cleanup.recording.finish()?;
    if effect == Effect::Apply {
        trash::empty_in_background(&ws.store, &ws.here.common)?;
    }
    outcome
}

/// A name that has gone already is no error, so that a repeat after a crash succeeds.
fn select<'a>(ws: &Workspace, state: &'a State, names: &[Name]) -> Result<Vec<&'a Teammate>> {
    let (present, missing): (Vec<Name>, Vec<Name>) = names
        .iter()
        .cloned()
        .partition(|name| state.find(name).is_some());
    let removed = if missing.is_empty() {
        Vec::new()
    } else {
        Rescue::all(&ws.store)?
    };
    match missing
        .iter()
        .find(|name| removed.iter().all(|rescue| rescue.teammate.name != **name))
    {
        Some(unknown) => Err(state.unknown(unknown)),
        None if present.is_empty() && !names.is_empty() => Ok(Vec::new()),
        None => state.select(&present, &ws.team(state)),
    }
}

struct Cleanup<'a> {
    ws: &'a Workspace,
    request: &'a Request,
    effect: Effect,
    recording: Recording<'a>,
}

impl Cleanup<'_> {
    fn merge(&mut self, state: &State, mates: &[&Teammate]) -> Result<Attempt> {
        let writers: Vec<&Teammate> = mates
            .iter()
            .copied()
            .filter(|mate| mate.rights.mode == Mode::Write)
            .collect();
        if self.request.finish == Finish::Merge && !writers.is_empty() {
            merge::attempt(
                self.ws,
                state,
                &writers,
                &self.request.merge,
                self.effect,
                &mut self.recording,
            )
        } else if self.request.merge.uncommitted == Uncommitted::Joins {
            Ok(Attempt {
                committed: merge::commit_all(self.ws, state, &writers, self.effect)?,
                ..Attempt::default()
            })
        } else {
            Ok(Attempt::default())
        }
    }

    fn remove_all(
        &mut self,
        state: &State,
        mates: &[&Teammate],
        mut attempt: Attempt,
    ) -> Result<Outcome<Report>> {
        let (ws, dry_run) = (self.ws, self.effect == Effect::DryRun);
        let state = &if dry_run {
            state.clone()
        } else {
            ws.store.read()?
        };
        let mates: Vec<&Teammate> = mates
            .iter()
            .filter_map(|mate| state.by_id(mate.id))
            .collect();
        let is_complete = |assessments: &Vec<Assessment>| {
            mates.iter().all(|mate| {
                assessments
                    .iter()
                    .any(|assessment| assessment.mate().id == mate.id)
            })
        };
        let survey = match attempt.assessments.take().filter(is_complete) {
            Some(assessments) => Survey {
                state,
                merger: Merger::new(ws.repo()?, state),
                assessments,
                unborn: None,
            },
            None => Survey::around(ws, state, &mates, self.request.callers)?,
        };
        let (mut teammates, mut errors) = (Vec::new(), attempt.stops.clone());
        for assessment in survey.select(&mates) {
            interrupt::check()?;
            let (entry, decision) = self.settle(&survey, assessment, &attempt);
            errors.extend(decision.untold_error(assessment, &attempt.stops));
            teammates.push(entry);
        }
        let action = |assessment: &Assessment| {
            teammates
                .iter()
                .find(|entry| entry.identity.name == *assessment.name())
                .map_or(Action::Keep, |entry| entry.action)
        };
        let (staying, gone): (Vec<&Assessment>, Vec<&Assessment>) = survey
            .assessments
            .iter()
            .partition(|assessment| action(assessment) == Action::Keep);
        let unlanded = gone.into_iter().filter(|assessment| {
            action(assessment) != Action::Merge && assessment.has_commits_to_land()
        });
        let withdrawn: Vec<_> = unlanded
            .filter_map(|assessment| Some((assessment.mate(), assessment.status.tip?)))
            .collect();
        let tainted = leftover_commits::by_discard(&survey, &withdrawn, staying.into_iter())?;
        Ok(Outcome::new(
            Report {
                dry_run,
                teammates,
                landed: attempt.landed,
                tainted,
            },
            errors,
        ))
    }

    /// Decides one teammate's decision, and carries it out.
    fn settle(
        &mut self,
        survey: &Survey,
        assessment: &Assessment,
        attempt: &Attempt,
    ) -> (Entry, CleanupDecision) {
        let (name, finish) = (assessment.name(), self.request.finish);
        let mut entry = Entry::new(
            assessment.mate(),
            attempt.has_merged(name),
            attempt.committed_by(name),
        );
        let is_all_committed =
            !entry.committed.is_empty() && entry.committed == assessment.status.uncommitted();
        let would_be_settled = self.effect == Effect::DryRun
            && (entry.merged || finish == Finish::KeepBranch && is_all_committed);
        let decision =
            match CleanupDecision::of(assessment, &survey.assessments, finish, would_be_settled) {
                decision @ CleanupDecision::Goes(action, intent) => {
                    let is_of_interest =
                        action == Action::Rescue && assessment.mode() != Mode::Write;
                    entry.diffstat = is_of_interest
                        .then(|| Stat::of(survey, assessment).ok())
                        .flatten();
                    self.remove(survey, assessment, intent, &mut entry)
                        .map_or_else(CleanupDecision::kept_for, |()| decision)
                }
                CleanupDecision::Stays { error: None, .. }
                    if finish == Finish::Merge && attempt.stops.is_empty() =>
                {
                    CleanupDecision::kept_for(
                        Error::unfinished(format!("{name} committed more during the merge"))
                            .hint(format!("To land that too: teamtree cleanup {name}")),
                    )
                }
                stays => stays,
            };
        entry.action = if entry.merged && decision.action() == Action::Remove {
            Action::Merge
        } else {
            decision.action()
        };
        entry.reason = decision.reason();
        (entry, decision)
    }

    fn remove(
        &mut self,
        survey: &Survey,
        assessment: &Assessment,
        intent: Intent,
        entry: &mut Entry,
    ) -> Result<()> {
        let (ws, state) = (self.ws, survey.state);
        if self.effect == Effect::DryRun {
            let clearance = assessment.status.clear(ws, state, Intent::Discard)?;
            entry.rescued = clearance
                .to_rescue()
                .iter()
                .filter(|path| !entry.committed.contains(path))
                .cloned()
                .collect();
            return Ok(());
        }
        let status = self.tear_down(state, &assessment.status, intent)?;
        ws.report(Progress::Working(&format!(
            "Removing {}",
            assessment.name()
        )));
        survey.merger.remember(&ws.store, assessment.mate())?;
        let clearance = status.clear(ws, state, intent)?;
        let rescued = clearance.to_rescue().to_vec();
        let removed = safety::remove(ws, clearance, Some(self.recording.id()?))?;
        entry.rescued = [rescued, removed.late].concat();
        entry.rescue = removed.rescue.map(|rescue| rescue.folder(&ws.store).into());
        ws.log(state, log::Kind::Remove, assessment.name().as_str());
        Ok(())
    }

    /// Runs `teardown`, and gives the worktree as it is afterwards.
    fn tear_down(
        &self,
        state: &State,
        status: &WorktreeStatus,
        intent: Intent,
    ) -> Result<WorktreeStatus> {
        let (mate, settings) = (&status.mate, state.settings(&status.mate));
        if status.worktree.is_err() || tasks::teardown_of(mate, settings).is_none() {
            return Ok(status.clone());
        }
        if let Err(error) = tasks::run_teardown(self.ws, mate, settings)
            && intent != Intent::Discard
        {
            return Err(Error::unfinished(error.message).hint(format!(
                "To remove it all the same: teamtree cleanup --discard {}",
                mate.name
            )));
        }
        let after = safety::look(self.ws, &[mate], self.request.callers)?.swap_remove(0);
        if intent == Intent::Finished && after.tip != status.tip {
            return Err(Error::unfinished(format!(
                "{} committed more during its teardown",
                mate.name
            )));
        }
        Ok(after)
    }
}

impl Entry {
    fn new(mate: &Teammate, merged: bool, committed: Vec<RepoPath>) -> Entry {
        let out = disk::children(&mate.out())
            .is_ok_and(|reports| !reports.is_empty())
            .then(|| mate.out().into());
        Entry {
            identity: mate.into(),
            action: Action::Keep,
            merged,
            reason: None,
            committed,
            rescued: Vec::new(),
            rescue: None,
            diffstat: None,
            out,
        }
    }
}
