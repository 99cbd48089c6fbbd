//! Reads a team once: each worktree, each branch, and what each teammate has changed.
//!
//! `status`, `check`, `merge` and `cleanup` all decide from the same survey, so a forecast cannot
//! drift from what then happens. If `api` has committed `api/f` and edited `web/g`, its
//! [`Assessment`] has both files as unlanded, and `web/g` as a violation.

pub mod damage;
pub mod decision;
pub mod gate;
pub mod leftover_commits;
mod resolutions;
pub mod shared_files;
mod stranded;
mod team;
mod unfit;
pub mod work;

use std::collections::{BTreeSet, HashMap};
use std::sync::OnceLock;

use rayon::prelude::*;
use schemars::JsonSchema;
use serde::Serialize;

pub use self::stranded::check_nothing_stranded;
pub use self::team::TeamSurvey;
use crate::agents::{self, AgentState};
use crate::carry::Secrets;
use crate::error::{Error, Result};
use crate::git::{Change, ChangeKind, Oid};
use crate::integrate::{History, Permissions, Shipment, Work};
use crate::names::{Branch, Name};
use crate::ownership::{Denial, Mode, Verdict};
use crate::paths::RepoPath;
use crate::place::{RepoPlace, TeamPath};
use crate::problem::{Checkout, Leak};
use crate::safety::{self, WorktreeStatus};
use crate::store::{Landing, State, Teammate};
use crate::system::processes::Callers;
use crate::team::Repository;

/// A change to a file that the teammate may not write.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[schemars(rename = "Violation")]
pub struct Violation<P = RepoPath> {
    pub path: P,
    #[serde(flatten)]
    pub denial: Denial,
}

impl Violation {
    pub fn for_report(&self, place: &RepoPlace) -> Violation<TeamPath> {
        Violation {
            path: place.path(&self.path),
            denial: self.denial.clone(),
        }
    }
}

/// One teammate's worktree and branch, with the changes that it has yet to land.
pub struct Assessment {
    pub status: WorktreeStatus,
    /// The work on its branch, or the reason why that cannot be told.
    pub work: Result<Work>,
    /// The files with changes that have not landed, committed or not, as far as they are known.
    pub unlanded: BTreeSet<RepoPath>,
    /// The changes among those that it may not make.
    pub violations: Vec<Violation>,
    /// How its work has reached the target, if no link says so yet.
    pub observed: Option<Landing>,
    pub shipment: Option<Shipment>,
    /// This says so if it has taken back all of its work, and a remote branch still offers that.
    pub retraction: Option<Error>,
    /// This says so if its agent has stopped before the end of its task, so that its work may be half done.
    pub cut_short: Option<Error>,
}

/// The assessments of several teammates, made at one time.
pub struct Survey<'a> {
    pub repository: &'a Repository,
    pub state: &'a State,
    pub history: History<'a>,
    pub assessments: Vec<Assessment>,
    /// In a dry run, the target that `--into` would create.
    pub unborn: Option<Branch>,
    secrets: OnceLock<Secrets>,
}

impl Assessment {
    fn new(history: &History, status: WorktreeStatus) -> Assessment {
        let (mut observed, mut shipment, mut retraction) = (None, None, None);
        let mut read = || {
            let mate = history.state.get(&status.mate.name)?;
            let work = Work::of(history, mate, status.tip.unwrap_or(mate.base))?;
            observed = work.observed_landing(history, mate)?;
            retraction = history.retraction(mate, &work)?;
            shipment = match retraction {
                Some(_) => Some(Shipment::Unpushed),
                None => history.shipment(mate, &work)?,
            };
            Ok(work)
        };
        let name = &status.mate.name;
        let work: Result<Work> =
            read().map_err(|cause| Checkout::HistoryUnreadable { name, cause }.into());
        // In the middle of a merge or rebase, what git has staged is other people's.
        let is_mid_operation = status
            .inspection()
            .is_ok_and(|seen| seen.operation.is_some());
        let edits = status
            .known_changes()
            .iter()
            .filter(|change| !(is_mid_operation && change.is_staged));
        let committed = work.iter().flat_map(|work| &work.paths);
        let unlanded = edits
            .map(|change| &change.path)
            .chain(committed)
            .cloned()
            .collect();
        Assessment {
            shipment,
            retraction,
            cut_short: None,
            status,
            work,
            unlanded,
            violations: Vec::new(),
            observed,
        }
    }

    pub fn mate(&self) -> &Teammate {
        &self.status.mate
    }

    pub fn name(&self) -> &Name {
        &self.mate().name
    }

    pub fn mode(&self) -> Mode {
        self.mate().rights.mode
    }

    pub fn work(&self) -> Result<&Work> {
        self.work.as_ref().map_err(Clone::clone)
    }

    /// Tells whether the branch has commits to land. One that cannot be read counts as having some.
    pub fn has_commits_to_land(&self) -> bool {
        self.work.as_ref().map_or(true, Work::is_to_land)
    }

    /// Tells whether the teammate has not committed yet, and started ahead of its target.
    pub fn has_unlanded_base(&self) -> bool {
        let Ok(work) = &self.work else { return false };
        !work.has_committed && !work.commits_to_land().is_empty()
    }

    /// Tells why `unlanded` may be incomplete, if it may.
    pub fn unknown(&self) -> Option<Error> {
        self.status.inspection().err().or(self.work().err())
    }
}

impl<'a> Survey<'a> {
    /// Surveys these teammates, and all who share a target with one of them.
    pub fn around(
        repository: &'a Repository,
        state: &'a State,
        mates: &[&Teammate],
        callers: Callers,
    ) -> Result<Survey<'a>> {
        let targets: BTreeSet<_> = mates.iter().map(|mate| &mate.target).collect();
        let peers: Vec<&Teammate> = state
            .teammates()
            .filter(|peer| targets.contains(&peer.target))
            .collect();
        Survey::of(repository, state, &peers, callers)
    }

    /// Surveys just these teammates. It cannot see a file that one contests with someone else.
    pub fn of(
        repository: &'a Repository,
        state: &'a State,
        mates: &[&Teammate],
        callers: Callers,
    ) -> Result<Survey<'a>> {
        let statuses = safety::look(repository, mates, callers)?;
        let history = History::gather(repository, state, mates)?;
        let assess = |mut status: WorktreeStatus| {
            let agent = agents::activity(repository, &status.mate);
            // The hooks' mark outlasts a turn whose end they were not told of.
            if agent
                .as_ref()
                .is_some_and(|agent| agent.state == AgentState::Idle)
            {
                status.host = None;
            }
            let mut cut_short = None;
            if !repository.options.takes_unfinished {
                cut_short = agent.and_then(|agent| agent.unfinished_work(&status.mate.name));
            }
            Assessment {
                cut_short,
                ..Assessment::new(&history, status)
            }
        };
        let assessments = statuses.into_par_iter().map(assess).collect();
        let mut survey = Survey::new(repository, history, assessments);
        survey.find_violations();
        survey.excuse_copies()?;
        survey.excuse_reviewers()?;
        survey.history.repo.save_history();
        Ok(survey)
    }

    /// Goes on with assessments that are still current.
    pub fn from_assessments(
        repository: &'a Repository,
        state: &'a State,
        assessments: Vec<Assessment>,
    ) -> Result<Survey<'a>> {
        let mates: Vec<&Teammate> = assessments.iter().map(Assessment::mate).collect();
        let history = History::gather(repository, state, &mates)?;
        Ok(Survey::new(repository, history, assessments))
    }

    fn new(
        repository: &'a Repository,
        history: History<'a>,
        assessments: Vec<Assessment>,
    ) -> Survey<'a> {
        Survey {
            repository,
            state: history.state,
            history,
            assessments,
            unborn: None,
            secrets: OnceLock::new(),
        }
    }

    fn find_violations(&mut self) {
        // A free file is contested if two teammates would each claim it by their change.
        let mut claimants: HashMap<(Option<Branch>, RepoPath), Vec<Name>> = HashMap::new();
        for assessment in &mut self.assessments {
            let mate = &assessment.status.mate;
            let permissions = Permissions::of(self.repository, self.state, mate);
            for path in assessment.unlanded.iter().cloned() {
                match permissions.may_write(&path) {
                    Verdict::Allowed => {}
                    Verdict::Claims => claimants
                        .entry((mate.target.clone(), path))
                        .or_default()
                        .push(mate.name.clone()),
                    Verdict::Denied(denial) => {
                        assessment.violations.push(Violation { path, denial })
                    }
                }
            }
        }
        let overlaps: Vec<Vec<Violation>> = self
            .assessments
            .iter()
            .map(|assessment| self.overlap_with_owners(assessment.mate(), &assessment.unlanded))
            .collect();
        for (assessment, overlap) in self.assessments.iter_mut().zip(overlaps) {
            if assessment.mode() == Mode::Write {
                assessment.violations.extend(overlap);
            }
        }
        claimants.retain(|_, names| names.len() > 1);
        for assessment in &mut self.assessments {
            let name = &assessment.status.mate.name;
            for ((_, path), names) in claimants.iter().filter(|(_, names)| names.contains(name)) {
                let rival = if names[0] == *name {
                    &names[1]
                } else {
                    &names[0]
                };
                let denial = Denial::Contested {
                    rival: rival.clone(),
                };
                assessment.violations.push(Violation {
                    path: path.clone(),
                    denial,
                });
            }
            assessment.violations.sort_by(|a, b| a.path.cmp(&b.path));
        }
    }

    /// Picks those of a task's files that their owners are changing too, or may be.
    fn overlap_with_owners<'p>(
        &self,
        task: &Teammate,
        paths: impl IntoIterator<Item = &'p RepoPath>,
    ) -> Vec<Violation> {
        if !task.rights.is_task() {
            return Vec::new();
        }
        let policy = self.state.policy(&task.target);
        let is_changing = |other: &Assessment, path: &RepoPath| {
            let may_be = other.unknown().is_some() && policy.holder(path).owner().is_some();
            (other.unlanded.contains(path) || may_be)
                && policy.goes_before(other.name(), &task.name, path)
        };
        let mut overlap = Vec::new();
        for path in paths {
            if let Some(owner) = self
                .assessments
                .iter()
                .find(|other| is_changing(other, path))
                && policy.may_land(&task.name, path) == Verdict::Allowed
            {
                let owner = owner.name().clone();
                let denial = Denial::OwnerIsChanging { owner };
                overlap.push(Violation {
                    path: path.clone(),
                    denial,
                });
            }
        }
        overlap
    }

    /// Takes the changes that their owners have made too out of the violations. The teammate then
    /// builds on those owners, and its copies add nothing.
    fn excuse_copies(&mut self) -> Result<()> {
        for assessment in &mut self.assessments {
            let uncommitted = assessment.status.known_uncommitted();
            let Ok(work) = &mut assessment.work else {
                continue;
            };
            let violations = assessment.violations.iter();
            let owners: BTreeSet<&Name> = violations.filter_map(|it| it.denial.owner()).collect();
            let mut copied = Vec::new();
            for owner in owners {
                let owner = self.state.get(owner)?;
                copied.extend(work.leave_copies_to(
                    &self.history,
                    &assessment.status.mate,
                    owner,
                )?);
            }
            copied.retain(|path| !uncommitted.contains(path));
            assessment
                .violations
                .retain(|it| !copied.contains(&it.path));
            assessment.unlanded.retain(|path| !copied.contains(path));
        }
        Ok(())
    }

    /// Takes the changes that reviewers have made on a remote branch out of the violations.
    fn excuse_reviewers(&mut self) -> Result<()> {
        let repo = self.history.repo;
        for assessment in &mut self.assessments {
            if let Ok(work) = &assessment.work
                && !assessment.violations.is_empty()
                && let Some(reviewed) = self
                    .history
                    .baseline_with_reviews(&assessment.status.mate, work)?
            {
                let mut own = repo.changed_paths(reviewed, work.tip)?;
                own.extend(assessment.status.known_uncommitted());
                assessment.violations.retain(|it| own.contains(&it.path));
            }
        }
        Ok(())
    }

    pub fn find(&self, name: &Name) -> Option<&Assessment> {
        self.assessments
            .iter()
            .find(|assessment| assessment.name() == name)
    }

    pub fn get(&self, mate: &Teammate) -> Result<&Assessment> {
        self.find(&mate.name)
            .ok_or_else(|| self.state.unknown(&mate.name))
    }

    /// Picks the assessments of these teammates, in the order given.
    pub fn select(&self, mates: &[&Teammate]) -> Vec<&Assessment> {
        mates
            .iter()
            .filter_map(|mate| self.find(&mate.name))
            .collect()
    }

    /// Lists the teammates whose work this one builds on: by `after`, or by having their commits.
    pub fn sources(&self, assessment: &Assessment) -> Result<Vec<&Assessment>> {
        let mate = self.state.get(assessment.name())?;
        let mut sources = self.select(&self.state.before(mate)?);
        sources.retain(|first| first.mode() == Mode::Write && first.mate().target == mate.target);
        let Ok(work) = &assessment.work else {
            return Ok(sources);
        };
        let mut lenders = &work.context.lenders[..];
        for next in 0.. {
            for lender in lenders.iter().filter(|it| **it != mate.name) {
                if sources.iter().all(|known| known.name() != lender) {
                    sources.extend(self.find(lender));
                }
            }
            // A source that has taken its work back comes along, with all that it has borrowed.
            lenders = match sources.get(next).map(|source| &source.work) {
                Some(Ok(theirs))
                    if !theirs.is_to_land() && work.lacks_end_of(&self.history, theirs)? =>
                {
                    &theirs.context.lenders
                }
                Some(_) => &[],
                None => break,
            };
        }
        Ok(sources)
    }

    /// Moves each teammate behind those whose commits it has. The list comes in `after` order, which
    /// decides where two have merged each other.
    pub fn sources_first<'s>(&'s self, assessments: &[&'s Assessment]) -> Result<Vec<&'s Name>> {
        let mut waiting = Vec::new();
        for assessment in assessments {
            let sources = self.sources(assessment)?.into_iter().map(Assessment::name);
            waiting.push((assessment.name(), sources.collect()));
        }
        Ok(behind_their_sources(waiting))
    }

    /// Names a teammate and all with unlanded work that it cannot land without.
    pub fn with_prerequisites<'s>(&'s self, assessment: &'s Assessment) -> Result<Vec<&'s Name>> {
        let mut needed = vec![assessment];
        let mut next = 0;
        while let Some(&current) = needed.get(next) {
            for source in self.sources(current)? {
                let has_work = source.has_commits_to_land() || !source.unlanded.is_empty();
                if has_work && needed.iter().all(|known| known.name() != source.name()) {
                    needed.push(source);
                }
            }
            next += 1;
        }
        Ok(needed.into_iter().rev().map(Assessment::name).collect())
    }

    /// Returns what was carried into the surveyed worktrees.
    pub fn secrets(&self) -> &Secrets {
        self.secrets.get_or_init(|| {
            let mut secrets = Secrets::default();
            for assessment in &self.assessments {
                let mate = assessment.mate();
                secrets.add(
                    &assessment.status.baseline,
                    mate,
                    &self.state.settings(mate).carry,
                );
            }
            secrets
        })
    }

    /// Finds the secrets in these files of the teammate's worktree.
    pub fn leaks_among(&self, assessment: &Assessment, paths: &[RepoPath]) -> Result<Vec<Leak>> {
        let mate = assessment.mate();
        let mut leaks = Vec::new();
        for path in paths {
            let tracked = [assessment.work()?.target, mate.base];
            leaks.extend(
                self.secrets()
                    .in_file(self.history.repo, &tracked, &mate.path, path)?,
            );
        }
        Ok(leaks)
    }

    /// Makes a throwaway commit of the teammate's branch with the wanted uncommitted files in it.
    pub fn snapshot(
        &self,
        assessment: &Assessment,
        wanted: impl Fn(&RepoPath) -> bool,
    ) -> Result<Oid> {
        let repo = self.history.repo;
        let tip = assessment.work()?.tip;
        let mut paths = assessment.status.known_uncommitted();
        paths.retain(wanted);
        let leaks = self.leaks_among(assessment, &paths)?;
        let is_taken = |change: &Change| {
            change.kind != ChangeKind::Repository
                && paths.binary_search(&change.path).is_ok()
                && leaks.iter().all(|leak| leak.path != change.path)
        };
        match assessment.status.select(is_taken) {
            Some(selection) => repo.throwaway(selection.tree(repo)?, &[tip]),
            None => Ok(tip),
        }
    }

    /// Returns the two trees between which a teammate's own changes lie, committed or not.
    pub fn own_diff(&self, assessment: &Assessment) -> Result<[Oid; 2]> {
        let work = assessment.work()?;
        let snapshot = self.snapshot(assessment, |_| true)?;
        if !work.is_to_land() && !assessment.has_unlanded_base() {
            return Ok([work.tip, snapshot]);
        }
        let merged =
            self.history
                .merger
                .merge(work.context.commit, snapshot, &assessment.mate().lead)?;
        if merged.conflicts.is_empty() {
            Ok([work.context.commit, merged.tree])
        } else {
            Ok([work.baseline(&self.history, assessment.mate())?, snapshot])
        }
    }
}

/// Orders teammates, each of which comes with its sources. In a circle, the first one goes first.
fn behind_their_sources<'n>(mut waiting: Vec<(&'n Name, Vec<&Name>)>) -> Vec<&'n Name> {
    let mut ordered = Vec::new();
    while !waiting.is_empty() {
        let is_waiting = |source: &&Name| waiting.iter().any(|(name, _)| name == source);
        let next = waiting
            .iter()
            .position(|(_, sources)| !sources.iter().any(is_waiting));
        let (name, _) = waiting.remove(next.unwrap_or(0));
        ordered.push(name);
    }
    ordered
}
