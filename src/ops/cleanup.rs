//! `cleanup` merges, and then removes each teammate that may go.
//!
//! The merge is all or nothing, but removal is decided for each teammate. If `api` has landed and
//! `web` has uncommitted work, `api` goes, and `web` is kept with that reason. A dry run makes the
//! same decisions, and does not carry them out.

use std::path::Path;

use schemars::JsonSchema;
use serde::Serialize;

use super::diff::Stat;
use super::merge::{self, Attempt, Landing};
use super::{Identity, Outcome};
use crate::agents::launch::Launch;
use crate::authority::{self, Scope};
use crate::checkout::tasks;
use crate::error::{Error, Result};
use crate::integrate::decision::{Action, CleanupDecision, Finish};
use crate::integrate::leftover_commits::{self, AffectedTeammate};
use crate::integrate::{self, Assessment, Survey};
use crate::names::Name;
use crate::ownership::Mode;
use crate::paths::{DiskPath, RepoPath};
use crate::problem::{Checkout, Merge};
use crate::remote;
use crate::safety::operation::Recording;
use crate::safety::recover::recover;
use crate::safety::rescue::Rescue;
use crate::safety::{self, Clearance, Intent, WorktreeStatus, trash};
use crate::store::shelf;
use crate::store::{State, Teammate, log};
use crate::system::processes::Callers;
use crate::system::{disk, interrupt};
use crate::trial;
use crate::workspace::{Effect, Progress, Workspace};

/// Who is to go, and what is to become of their work.
pub struct Request {
    pub names: Vec<Name>,
    pub finish: Finish,
    pub merge: merge::Options,
    pub callers: Callers,
    /// Whether a merge that is refused keeps the unmodified teammates too.
    pub is_all_or_none: bool,
}

impl Request {
    /// Asks to remove those that are unmodified or have landed, and to touch no other.
    pub fn without_merging(names: Vec<Name>, callers: Callers) -> Request {
        Request {
            names,
            finish: Finish::NoMerge,
            merge: merge::Options::default(),
            callers,
            is_all_or_none: false,
        }
    }
}

/// What landed, and what became of each teammate.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "CleanupReport")]
pub struct Report {
    pub dry_run: bool,
    pub teammates: Vec<Entry>,
    pub landed: Vec<Landing>,
    /// The teammates that stay, and that hold commits of one which went without landing.
    #[serde(rename = "tainted")]
    pub affected: Vec<AffectedTeammate>,
}

/// What became of one teammate.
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
    /// Their size in bytes.
    pub rescued_bytes: u64,
    /// The folder of its rescue.
    pub rescue: Option<DiskPath>,
    /// The build output and outdated copies that are kept for seven days, if it had any.
    pub set_aside: Option<SetAside>,
    /// The size of the work of a scratch or read-only teammate.
    pub diffstat: Option<Stat>,
    /// Its `TEAMTREE_OUT`, if it left anything there.
    pub out: Option<DiskPath>,
}

/// What was set aside from one worktree.
#[derive(Serialize, JsonSchema)]
pub struct SetAside {
    pub paths: Vec<RepoPath>,
    pub bytes: u64,
    /// The folder that holds them. A dry run has none.
    pub folder: Option<DiskPath>,
}

impl SetAside {
    fn of(top: &Path, clearance: &Clearance) -> Option<SetAside> {
        let paths = clearance.to_set_aside().to_vec();
        (!paths.is_empty()).then(|| SetAside {
            bytes: paths.iter().map(|path| disk::size(&top.join(path))).sum(),
            paths,
            folder: None,
        })
    }
}

pub fn cleanup(ws: &Workspace, request: &Request, effect: Effect) -> Result<Outcome<Report>> {
    let state = recover(ws, effect)?;
    let mates = select(ws, &state, &request.names)?;
    // An agent host that takes back a worktree which it asked for is no teammate.
    if request.callers == Callers::Count {
        let names = mates.iter().map(|mate| &mate.name).collect();
        authority::require(ws, &state, "clean up", Scope::Teammates(names))?;
    }
    // With the remote out of reach, only what an earlier fetch has shown to be merged goes.
    let fetched = match request.finish {
        Finish::Merge | Finish::NoMerge => remote::fetch(ws, &mates, None),
        Finish::KeepBranch | Finish::Discard => Ok(()),
    };
    let state = ws.store.read()?;
    let mates = merge::still_there(&state, &mates);
    let recording = Recording::new(ws, mates.first().and_then(|mate| mate.team.clone()));
    let mut cleanup = Cleanup {
        ws,
        request,
        effect,
        recording,
    };
    let attempt = cleanup.merge(&state, &mates);
    let outcome = attempt.and_then(|attempt| {
        if request.is_all_or_none {
            Error::all_clear(attempt.stops.clone())?;
        }
        cleanup.remove_all(&state, &mates, attempt)
    });
    cleanup.recording.finish()?;
    if effect == Effect::Apply {
        trash::empty_in_background(&ws.store, &ws.here.common)?;
        remote::owners::refresh(ws, &state);
    }
    let Outcome { report, error } = outcome?;
    let errors = [fetched.err(), error];
    Ok(Outcome::new(report, errors.into_iter().flatten()))
}

/// Picks the teammates to clean up. A teammate that has gone already is no error, so that a repeat
/// after a crash succeeds.
fn select<'a>(ws: &Workspace, state: &'a State, names: &[Name]) -> Result<Vec<&'a Teammate>> {
    let (present, missing): (Vec<Name>, Vec<Name>) = names
        .iter()
        .cloned()
        .partition(|name| state.find(name).is_some());
    if !missing.is_empty() {
        let rescues = Rescue::all(&ws.store)?;
        let is_unknown = |name: &&Name| rescues.iter().all(|rescue| rescue.teammate.name != **name);
        if let Some(unknown) = missing.iter().find(is_unknown) {
            return Err(state.unknown(unknown));
        }
        if present.is_empty() {
            return Ok(Vec::new());
        }
    }
    state.select(&present, &ws.team(state))
}

struct Cleanup<'a> {
    ws: &'a Workspace,
    request: &'a Request,
    effect: Effect,
    recording: Recording<'a>,
}

impl Cleanup<'_> {
    fn merge(&mut self, state: &State, mates: &[&Teammate]) -> Result<Attempt> {
        let options = &self.request.merge;
        let mut writers = mates.to_vec();
        writers.retain(|mate| mate.rights.mode == Mode::Write);
        let mut to_merge = writers.clone();
        to_merge.retain(|mate| !mate.ships_by_push() || options.into.is_some());
        if self.request.finish == Finish::Merge && !to_merge.is_empty() {
            return merge::attempt(
                self.ws,
                state,
                &to_merge,
                options,
                self.effect,
                &mut self.recording,
            );
        }
        let committed = merge::commit_all(self.ws, state, &writers, options, self.effect)?;
        Ok(Attempt {
            committed,
            ..Attempt::default()
        })
    }

    fn remove_all(
        &mut self,
        state: &State,
        mates: &[&Teammate],
        mut attempt: Attempt,
    ) -> Result<Outcome<Report>> {
        let ws = self.ws;
        let dry_run = self.effect == Effect::DryRun;
        // In a dry run nothing has been merged, so the state is still as it was.
        let state = &match self.effect {
            Effect::DryRun => state.clone(),
            Effect::Apply => ws.store.read()?,
        };
        let mates = merge::still_there(state, mates);
        let covers_all = |all: &Vec<Assessment>| {
            mates
                .iter()
                .all(|mate| all.iter().any(|seen| seen.mate().id == mate.id))
        };
        let survey = match attempt.assessments.take().filter(covers_all) {
            Some(assessments) => Survey::from_assessments(ws, state, assessments)?,
            None => Survey::around(ws, state, &mates, self.request.callers)?,
        };

        let mut teammates = Vec::new();
        let mut errors = attempt.stops.clone();
        let mut staying: Vec<&Assessment> = survey.assessments.iter().collect();
        let mut removed = Vec::new();
        let mut landed = Vec::new();
        for assessment in survey.select(&mates) {
            interrupt::check()?;
            let (entry, decision) = self.deal_with(&survey, assessment, &attempt);
            if let Some(error) = decision.untold_error(assessment, &attempt.stops) {
                errors.push(error);
            }
            if entry.action != Action::Keep {
                staying.retain(|other| other.name() != assessment.name());
                removed.push(assessment);
                if entry.action == Action::Merge || assessment.observed.is_some() {
                    landed.extend(assessment.status.tip);
                }
            }
            teammates.push(entry);
        }
        let affected = leftover_commits::by_removal(&survey, &removed, &staying, &landed)?;
        if !dry_run {
            leftover_commits::remember(ws, &affected)?;
            errors.extend(trial::remove_unneeded(ws)?);
            // A teammate's own trial worktree may have been all that its folder for reports held.
            for entry in &mut teammates {
                entry.out.take_if(|out| !out.exists());
            }
        }
        let report = Report {
            dry_run,
            teammates,
            landed: attempt.landed,
            affected,
        };
        Ok(Outcome::new(report, errors))
    }

    /// Decides about one teammate, and carries the decision out.
    fn deal_with(
        &mut self,
        survey: &Survey,
        assessment: &Assessment,
        attempt: &Attempt,
    ) -> (Entry, CleanupDecision) {
        let name = assessment.name();
        let mut entry = Entry::new(
            assessment.mate(),
            attempt.has_merged(name),
            attempt.committed_by(name),
        );
        let decision = match self.decide(survey, assessment, &entry) {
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
                if self.request.finish == Finish::Merge && attempt.stops.is_empty() =>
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
        (entry, decision)
    }

    fn decide(&self, survey: &Survey, assessment: &Assessment, entry: &Entry) -> CleanupDecision {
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
        let is_all_committed =
            !entry.committed.is_empty() && entry.committed == status.known_uncommitted();
        // A dry run has merged and committed nothing, so it must decide as if it had.
        let is_done = entry.merged || (finish == Finish::KeepBranch && is_all_committed);
        let would_be_done = self.effect == Effect::DryRun && is_done;
        // `teardown` is there to stop such things as a build daemon, so it gets its chance.
        let has_teardown = tasks::teardown_of(mate, survey.state.settings(mate)).is_some();
        if self.effect == Effect::Apply && has_teardown && status.has_only_processes() {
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
        let clearance = status.clear(self.ws, state, Intent::Discard)?;
        entry.set_aside = SetAside::of(&status.mate.path, &clearance);
        entry.rescued = clearance.to_rescue().to_vec();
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
        let ws = self.ws;
        let state = survey.state;
        integrate::record(ws, &survey.history.observed)?;
        if intent == Intent::Finished {
            integrate::record(ws, assessment.observed.as_slice())?;
            integrate::confirm_landed(ws, assessment)?;
        }
        let status = self.tear_down(state, &assessment.status, intent)?;
        ws.report(Progress::Working(&format!(
            "Removing {}",
            assessment.name()
        )));
        let clearance = status.clear(ws, state, intent)?;
        let rescued = clearance.to_rescue().to_vec();
        let set_aside = SetAside::of(&status.mate.path, &clearance);
        let launch = ws
            .admin(&status.mate)
            .ok()
            .and_then(|admin| Launch::read(&admin));
        let removed = safety::remove(ws, clearance, Some(self.recording.id()?))?;
        if let Some(pane) = launch.and_then(|launch| launch.pane) {
            pane.close_if_dead(&status.mate);
        }
        entry.rescued = rescued;
        entry.rescued.extend(removed.late);
        if let Some(rescue) = removed.rescue {
            let folder = Some(shelf::folder(&ws.store, &rescue.id).into());
            entry.set_aside = set_aside.map(|it| SetAside { folder, ..it });
            entry.rescued_bytes = rescue.size(&ws.store);
            entry.rescue = Some(rescue.folder(&ws.store).into());
        }
        ws.log(state, log::Kind::Remove, assessment.name().as_str());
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
        if status.inspection().is_err() || tasks::teardown_of(mate, settings).is_none() {
            return Ok(status.clone());
        }
        if let Err(error) = tasks::run_teardown(self.ws, mate, settings)
            && intent != Intent::Discard
        {
            return Err(Checkout::TeardownFailed {
                name,
                cause: error.message,
            }
            .into());
        }
        let after = safety::look(self.ws, &[mate], self.request.callers)?.swap_remove(0);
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

impl Entry {
    fn new(mate: &Teammate, merged: bool, committed: Vec<RepoPath>) -> Entry {
        let has_reports = disk::children(&mate.out()).is_ok_and(|reports| !reports.is_empty());
        Entry {
            identity: mate.into(),
            action: Action::Keep,
            merged,
            reason: None,
            committed,
            rescued: Vec::new(),
            rescued_bytes: 0,
            rescue: None,
            set_aside: None,
            diffstat: None,
            out: has_reports.then(|| mate.out().into()),
        }
    }
}
