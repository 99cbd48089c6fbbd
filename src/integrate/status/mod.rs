//! Reads a team once: each worktree, each branch, and what each teammate has changed.
//!
//! `status`, `check`, `merge` and `cleanup` all decide from the same survey, so a forecast cannot
//! drift from what then happens. If `api` has committed `api/f` and edited `web/g`, its
//! [`TeammateStatus`] has both files as unlanded, and `web/g` as a violation.

pub mod accidental_reverts;
mod bad_commits;
pub mod decision;
pub mod gate;
pub mod leftover_commits;
mod resolutions;
pub mod shared_files;
mod team;
pub mod work;
mod would_lose_ownership;

use std::collections::{BTreeSet, HashMap};
use std::sync::OnceLock;

use rayon::prelude::*;
use schemars::JsonSchema;
use serde::Serialize;

pub use self::team::TeamStatus;
pub use self::would_lose_ownership::check_nothing_stranded;
use crate::agents::{self, AgentState};
use crate::carry::Secrets;
use crate::error::{Error, Result};
use crate::git::{Change, ChangeKind, Oid};
use crate::integrate::{History, Permissions, PushState, Work};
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
pub struct TeammateStatus {
    pub worktree: WorktreeStatus,
    /// The work on its branch, or the reason why that cannot be told.
    pub work: Result<Work>,
    /// The files with changes that have not landed, committed or not, as far as they are known.
    pub unlanded: BTreeSet<RepoPath>,
    /// The changes among those that it may not make.
    pub violations: Vec<Violation>,
    /// How its work has reached the target, if no link says so yet.
    pub observed: Option<Landing>,
    pub push_state: Option<PushState>,
    /// This says so if it has taken back all of its work, and a remote branch still offers that.
    pub retraction: Option<Error>,
    /// This says so if its agent has stopped before the end of its task, so that its work may be half done.
    pub cut_short: Option<Error>,
}

/// The assessments of several teammates, made at one time.
pub struct RepoStatus<'a> {
    pub repository: &'a Repository,
    pub state: &'a State,
    pub history: History<'a>,
    pub mate_statuses: Vec<TeammateStatus>,
    /// In a dry run, the target that `--into` would create.
    pub unborn: Option<Branch>,
    secrets: OnceLock<Secrets>,
}

impl TeammateStatus {
    fn new(history: &History, status: WorktreeStatus) -> TeammateStatus {
        let (mut observed, mut push_state, mut retraction) = (None, None, None);
        let mut read = || {
            let mate = history.state.get(&status.mate.name)?;
            let work = Work::of(history, mate, status.tip.unwrap_or(mate.base))?;
            observed = work.observed_landing(history, mate)?;
            retraction = history.retraction(mate, &work)?;
            push_state = match retraction {
                Some(_) => Some(PushState::Unpushed),
                None => history.push_state(mate, &work)?,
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
        TeammateStatus {
            push_state,
            retraction,
            cut_short: None,
            worktree: status,
            work,
            unlanded,
            violations: Vec::new(),
            observed,
        }
    }

    pub fn mate(&self) -> &Teammate {
        &self.worktree.mate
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
        self.worktree.inspection().err().or(self.work().err())
    }
}

impl<'a> RepoStatus<'a> {
    /// Surveys these teammates, and all who share a target with one of them.
    pub fn around(
        repository: &'a Repository,
        state: &'a State,
        mates: &[&Teammate],
        callers: Callers,
    ) -> Result<RepoStatus<'a>> {
        let targets: BTreeSet<_> = mates.iter().map(|mate| &mate.target).collect();
        let peers: Vec<&Teammate> = state
            .teammates()
            .filter(|peer| targets.contains(&peer.target))
            .collect();
        RepoStatus::of(repository, state, &peers, callers)
    }

    /// Surveys just these teammates. It cannot see a file that one contests with someone else.
    pub fn of(
        repository: &'a Repository,
        state: &'a State,
        mates: &[&Teammate],
        callers: Callers,
    ) -> Result<RepoStatus<'a>> {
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
            TeammateStatus {
                cut_short,
                ..TeammateStatus::new(&history, status)
            }
        };
        let mate_statuses = statuses.into_par_iter().map(assess).collect();
        let mut repo_status = RepoStatus::new(repository, history, mate_statuses);
        repo_status.find_violations();
        repo_status.excuse_copies()?;
        repo_status.excuse_reviewers()?;
        repo_status.history.repo.save_history();
        Ok(repo_status)
    }

    /// Goes on with assessments that are still current.
    pub fn from_mate_statuses(
        repository: &'a Repository,
        state: &'a State,
        mate_statuses: Vec<TeammateStatus>,
    ) -> Result<RepoStatus<'a>> {
        let mates: Vec<&Teammate> = mate_statuses.iter().map(TeammateStatus::mate).collect();
        let history = History::gather(repository, state, &mates)?;
        Ok(RepoStatus::new(repository, history, mate_statuses))
    }

    fn new(
        repository: &'a Repository,
        history: History<'a>,
        mate_statuses: Vec<TeammateStatus>,
    ) -> RepoStatus<'a> {
        RepoStatus {
            repository,
            state: history.state,
            history,
            mate_statuses,
            unborn: None,
            secrets: OnceLock::new(),
        }
    }

    fn find_violations(&mut self) {
        // A free file is contested if two teammates would each claim it by their change.
        let mut claimants: HashMap<(Option<Branch>, RepoPath), Vec<Name>> = HashMap::new();
        for mate_status in &mut self.mate_statuses {
            let mate = &mate_status.worktree.mate;
            let permissions = Permissions::of(self.repository, self.state, mate);
            for path in mate_status.unlanded.iter().cloned() {
                match permissions.may_write(&path) {
                    Verdict::Allowed => {}
                    Verdict::Claims => claimants
                        .entry((mate.target.clone(), path))
                        .or_default()
                        .push(mate.name.clone()),
                    Verdict::Denied(denial) => {
                        mate_status.violations.push(Violation { path, denial })
                    }
                }
            }
        }
        let overlaps: Vec<Vec<Violation>> = self
            .mate_statuses
            .iter()
            .map(|mate_status| self.overlap_with_owners(mate_status.mate(), &mate_status.unlanded))
            .collect();
        for (mate_status, overlap) in self.mate_statuses.iter_mut().zip(overlaps) {
            if mate_status.mode() == Mode::Write {
                mate_status.violations.extend(overlap);
            }
        }
        claimants.retain(|_, names| names.len() > 1);
        for mate_status in &mut self.mate_statuses {
            let name = &mate_status.worktree.mate.name;
            for ((_, path), names) in claimants.iter().filter(|(_, names)| names.contains(name)) {
                let rival = if names[0] == *name {
                    &names[1]
                } else {
                    &names[0]
                };
                let denial = Denial::Contested {
                    rival: rival.clone(),
                };
                mate_status.violations.push(Violation {
                    path: path.clone(),
                    denial,
                });
            }
            mate_status.violations.sort_by(|a, b| a.path.cmp(&b.path));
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
        let is_changing = |other: &TeammateStatus, path: &RepoPath| {
            let may_be = other.unknown().is_some() && policy.holder(path).owner().is_some();
            (other.unlanded.contains(path) || may_be)
                && policy.goes_before(other.name(), &task.name, path)
        };
        let mut overlap = Vec::new();
        for path in paths {
            if let Some(owner) = self
                .mate_statuses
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
        for mate_status in &mut self.mate_statuses {
            let uncommitted = mate_status.worktree.known_uncommitted();
            let Ok(work) = &mut mate_status.work else {
                continue;
            };
            let violations = mate_status.violations.iter();
            let owners: BTreeSet<&Name> = violations.filter_map(|it| it.denial.owner()).collect();
            let mut copied = Vec::new();
            for owner in owners {
                let owner = self.state.get(owner)?;
                copied.extend(work.leave_copies_to(
                    &self.history,
                    &mate_status.worktree.mate,
                    owner,
                )?);
            }
            copied.retain(|path| !uncommitted.contains(path));
            mate_status
                .violations
                .retain(|it| !copied.contains(&it.path));
            mate_status.unlanded.retain(|path| !copied.contains(path));
        }
        Ok(())
    }

    /// Takes the changes that reviewers have made on a remote branch out of the violations.
    fn excuse_reviewers(&mut self) -> Result<()> {
        let repo = self.history.repo;
        for mate_status in &mut self.mate_statuses {
            if let Ok(work) = &mate_status.work
                && !mate_status.violations.is_empty()
                && let Some(reviewed) = self
                    .history
                    .baseline_with_reviews(&mate_status.worktree.mate, work)?
            {
                let mut own = repo.changed_paths(reviewed, work.tip)?;
                own.extend(mate_status.worktree.known_uncommitted());
                mate_status.violations.retain(|it| own.contains(&it.path));
            }
        }
        Ok(())
    }

    pub fn find(&self, name: &Name) -> Option<&TeammateStatus> {
        self.mate_statuses
            .iter()
            .find(|mate_status| mate_status.name() == name)
    }

    pub fn get(&self, mate: &Teammate) -> Result<&TeammateStatus> {
        self.find(&mate.name)
            .ok_or_else(|| self.state.unknown(&mate.name))
    }

    /// Picks the assessments of these teammates, in the order given.
    pub fn select(&self, mates: &[&Teammate]) -> Vec<&TeammateStatus> {
        mates
            .iter()
            .filter_map(|mate| self.find(&mate.name))
            .collect()
    }

    /// Lists the teammates whose work this one builds on: by `after`, or by having their commits.
    pub fn sources(&self, mate_status: &TeammateStatus) -> Result<Vec<&TeammateStatus>> {
        let mate = self.state.get(mate_status.name())?;
        let mut sources = self.select(&self.state.before(mate)?);
        sources.retain(|first| first.mode() == Mode::Write && first.mate().target == mate.target);
        let Ok(work) = &mate_status.work else {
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
    pub fn sources_first<'s>(
        &'s self,
        mate_statuses: &[&'s TeammateStatus],
    ) -> Result<Vec<&'s Name>> {
        let mut waiting = Vec::new();
        for mate_status in mate_statuses {
            let sources = self
                .sources(mate_status)?
                .into_iter()
                .map(TeammateStatus::name);
            waiting.push((mate_status.name(), sources.collect()));
        }
        Ok(behind_their_sources(waiting))
    }

    /// Names a teammate and all with unlanded work that it cannot land without.
    pub fn with_prerequisites<'s>(
        &'s self,
        mate_status: &'s TeammateStatus,
    ) -> Result<Vec<&'s Name>> {
        let mut needed = vec![mate_status];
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
        Ok(needed.into_iter().rev().map(TeammateStatus::name).collect())
    }

    /// Returns what was carried into the surveyed worktrees.
    pub fn secrets(&self) -> &Secrets {
        self.secrets.get_or_init(|| {
            let mut secrets = Secrets::default();
            for mate_status in &self.mate_statuses {
                let mate = mate_status.mate();
                secrets.add(
                    &mate_status.worktree.baseline,
                    mate,
                    &self.state.settings(mate).carry,
                );
            }
            secrets
        })
    }

    /// Finds the secrets in these files of the teammate's worktree.
    pub fn leaks_among(
        &self,
        mate_status: &TeammateStatus,
        paths: &[RepoPath],
    ) -> Result<Vec<Leak>> {
        let mate = mate_status.mate();
        let mut leaks = Vec::new();
        for path in paths {
            let tracked = [mate_status.work()?.target, mate.base];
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
        mate_status: &TeammateStatus,
        wanted: impl Fn(&RepoPath) -> bool,
    ) -> Result<Oid> {
        let repo = self.history.repo;
        let tip = mate_status.work()?.tip;
        let mut paths = mate_status.worktree.known_uncommitted();
        paths.retain(wanted);
        let leaks = self.leaks_among(mate_status, &paths)?;
        let is_taken = |change: &Change| {
            change.kind != ChangeKind::Repository
                && paths.binary_search(&change.path).is_ok()
                && leaks.iter().all(|leak| leak.path != change.path)
        };
        match mate_status.worktree.select(is_taken) {
            Some(selection) => repo.throwaway(selection.tree(repo)?, &[tip]),
            None => Ok(tip),
        }
    }

    /// Returns the two trees between which a teammate's own changes lie, committed or not.
    pub fn own_diff(&self, mate_status: &TeammateStatus) -> Result<[Oid; 2]> {
        let work = mate_status.work()?;
        let snapshot = self.snapshot(mate_status, |_| true)?;
        if !work.is_to_land() && !mate_status.has_unlanded_base() {
            return Ok([work.tip, snapshot]);
        }
        let merged =
            self.history
                .merger
                .merge(work.context.commit, snapshot, &mate_status.mate().lead)?;
        if merged.conflicts.is_empty() {
            Ok([work.context.commit, merged.tree])
        } else {
            Ok([work.baseline(&self.history, mate_status.mate())?, snapshot])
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
