//! Reads a team once: each worktree, each branch, and what each teammate has changed.
//!
//! `status`, `check`, `merge` and `cleanup` all decide from the same [`RepoStatus`], so a forecast
//! cannot drift from what then happens. If `api` has committed `api/f` and edited `web/g`, its
//! [`TeammateStatus`] has both files as unlanded, and `web/g` as a violation.

pub mod accidental_reverts;
mod bad_commits;
pub mod decision;
pub mod gate;
pub mod leftover_commits;
mod resolutions;
pub mod shared_files;
mod team;
mod violations;
pub mod work;
mod would_lose_ownership;

use std::collections::BTreeSet;
use std::sync::OnceLock;

use rayon::prelude::*;
use schemars::JsonSchema;
use serde::Serialize;

pub use self::team::TeamStatus;
pub use self::would_lose_ownership::check_ownership_kept;
use crate::agents::{self, AgentState};
use crate::carry::Secrets;
use crate::error::{Error, Result};
use crate::git::{Change, ChangeKind, Oid};
use crate::integrate::{History, PushState, Work};
use crate::names::{Branch, Name};
use crate::ownership::{Denial, Mode};
use crate::paths::RepoPath;
use crate::place::{RepoPlace, TeamPath};
use crate::problem::{CheckoutProblem, Leak};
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
    /// Whether all that its branch has is someone else's pull request, to which it has added nothing.
    pub has_only_looked: bool,
    /// The problem to report if the teammate has taken back all of its work, and a remote branch
    /// still has that work.
    pub retraction: Option<Error>,
    /// The problem to report if the agent has stopped before the end of its task, so that the work
    /// may be half done.
    pub cut_short: Option<Error>,
}

/// The statuses of several teammates in one repository, read at one time.
pub struct RepoStatus<'a> {
    pub repository: &'a Repository,
    pub state: &'a State,
    pub history: History<'a>,
    pub teammate_statuses: Vec<TeammateStatus>,
    /// In a dry run, the target that `--into` would create.
    pub unborn: Option<Branch>,
    secrets: OnceLock<Secrets>,
}

impl TeammateStatus {
    fn new(history: &History, worktree: WorktreeStatus) -> TeammateStatus {
        let (mut observed, mut push_state, mut retraction) = (None, None, None);
        let mut read = || {
            let teammate = history.state.get(&worktree.teammate.name)?;
            let work = Work::of(history, teammate, worktree.tip.unwrap_or(teammate.base))?;
            observed = work.observed_landing(history, teammate)?;
            retraction = history.retraction(teammate, &work)?;
            push_state = match retraction {
                Some(_) => Some(PushState::Unpushed),
                None => history.push_state(teammate, &work)?,
            };
            Ok(work)
        };
        let name = &worktree.teammate.name;
        let work: Result<Work> =
            read().map_err(|cause| CheckoutProblem::HistoryUnreadable { name, cause }.into());
        // In the middle of a merge or rebase, what git has staged is other people's.
        let is_mid_operation = worktree
            .inspection()
            .is_ok_and(|inspection| inspection.operation.is_some());
        let edits = worktree
            .known_changes()
            .iter()
            .filter(|change| !(is_mid_operation && change.is_staged));
        let committed = work.iter().flat_map(|work| &work.paths);
        let unlanded = edits
            .map(|change| &change.path)
            .chain(committed)
            .cloned()
            .collect();
        let has_made = |commit: &Oid| history.has_made(&worktree.teammate, *commit);
        let has_only_looked = worktree.teammate.has_copied_branch
            && push_state == Some(PushState::Pushed)
            && work
                .as_ref()
                .is_ok_and(|work| !work.unlanded.iter().any(has_made));
        TeammateStatus {
            has_only_looked,
            push_state,
            retraction,
            cut_short: None,
            worktree,
            work,
            unlanded,
            violations: Vec::new(),
            observed,
        }
    }

    pub fn teammate(&self) -> &Teammate {
        &self.worktree.teammate
    }

    pub fn name(&self) -> &Name {
        &self.teammate().name
    }

    pub fn mode(&self) -> Mode {
        self.teammate().rights.mode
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
    /// Reads the status of these teammates, and of all who share a target with one of them.
    pub fn around(
        repository: &'a Repository,
        state: &'a State,
        teammates: &[&Teammate],
        callers: Callers,
    ) -> Result<RepoStatus<'a>> {
        let targets: BTreeSet<_> = teammates.iter().map(|teammate| &teammate.target).collect();
        let peers: Vec<&Teammate> = state
            .teammates()
            .filter(|peer| targets.contains(&peer.target))
            .collect();
        RepoStatus::of(repository, state, &peers, callers)
    }

    /// Reads the status of just these teammates. It misses a file that one contests with anyone
    /// else.
    pub fn of(
        repository: &'a Repository,
        state: &'a State,
        teammates: &[&Teammate],
        callers: Callers,
    ) -> Result<RepoStatus<'a>> {
        let worktrees = safety::look(repository, teammates, callers)?;
        let history = History::gather(repository, state, teammates)?;
        let status_of = |mut worktree: WorktreeStatus| {
            let agent = agents::activity(repository, &worktree.teammate);
            // The hooks still mark the worktree as in use if nobody told them that the agent's turn
            // ended.
            if agent
                .as_ref()
                .is_some_and(|agent| agent.state == AgentState::Idle)
            {
                worktree.host = None;
            }
            let mut cut_short = None;
            if !repository.options.takes_unfinished {
                cut_short = agent.and_then(|agent| agent.unfinished_work(&worktree.teammate.name));
            }
            TeammateStatus {
                cut_short,
                ..TeammateStatus::new(&history, worktree)
            }
        };
        let teammate_statuses = worktrees.into_par_iter().map(status_of).collect();
        let mut repo_status = RepoStatus::new(repository, history, teammate_statuses);
        repo_status.find_violations()?;
        repo_status.history.repo.save_history();
        Ok(repo_status)
    }

    /// Goes on with teammate statuses that are still current.
    pub fn from_teammate_statuses(
        repository: &'a Repository,
        state: &'a State,
        teammate_statuses: Vec<TeammateStatus>,
    ) -> Result<RepoStatus<'a>> {
        let teammates: Vec<&Teammate> = teammate_statuses
            .iter()
            .map(TeammateStatus::teammate)
            .collect();
        let history = History::gather(repository, state, &teammates)?;
        Ok(RepoStatus::new(repository, history, teammate_statuses))
    }

    fn new(
        repository: &'a Repository,
        history: History<'a>,
        teammate_statuses: Vec<TeammateStatus>,
    ) -> RepoStatus<'a> {
        RepoStatus {
            repository,
            state: history.state,
            history,
            teammate_statuses,
            unborn: None,
            secrets: OnceLock::new(),
        }
    }

    pub fn find(&self, name: &Name) -> Option<&TeammateStatus> {
        self.teammate_statuses
            .iter()
            .find(|teammate_status| teammate_status.name() == name)
    }

    pub fn get(&self, teammate: &Teammate) -> Result<&TeammateStatus> {
        self.find(&teammate.name)
            .ok_or_else(|| self.state.unknown(&teammate.name))
    }

    /// Picks the statuses of these teammates, in the order given.
    pub fn select(&self, teammates: &[&Teammate]) -> Vec<&TeammateStatus> {
        teammates
            .iter()
            .filter_map(|teammate| self.find(&teammate.name))
            .collect()
    }

    /// Lists the teammates whose work this one builds on: by `after`, or by having their commits.
    pub fn sources(&self, teammate_status: &TeammateStatus) -> Result<Vec<&TeammateStatus>> {
        let teammate = self.state.get(teammate_status.name())?;
        let mut sources = self.select(&self.state.before(teammate)?);
        sources.retain(|first| {
            first.mode() == Mode::Write && first.teammate().target == teammate.target
        });
        let Ok(work) = &teammate_status.work else {
            return Ok(sources);
        };
        let mut lenders = &work.context.lenders[..];
        for next in 0.. {
            for lender in lenders.iter().filter(|lender| **lender != teammate.name) {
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
        teammate_statuses: &[&'s TeammateStatus],
    ) -> Result<Vec<&'s Name>> {
        let mut waiting = Vec::new();
        for teammate_status in teammate_statuses {
            let sources = self
                .sources(teammate_status)?
                .into_iter()
                .map(TeammateStatus::name);
            waiting.push((teammate_status.name(), sources.collect()));
        }
        Ok(behind_their_sources(waiting))
    }

    /// Names a teammate and all with unlanded work that it cannot land without.
    pub fn with_prerequisites<'s>(
        &'s self,
        teammate_status: &'s TeammateStatus,
    ) -> Result<Vec<&'s Name>> {
        let mut needed = vec![teammate_status];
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

    /// Returns what was carried into these teammates' worktrees.
    pub fn secrets(&self) -> &Secrets {
        self.secrets.get_or_init(|| {
            let mut secrets = Secrets::default();
            for teammate_status in &self.teammate_statuses {
                let teammate = teammate_status.teammate();
                secrets.add(
                    &teammate_status.worktree.baseline,
                    teammate,
                    &self.state.settings(teammate).carry,
                );
            }
            secrets
        })
    }

    /// Finds the secrets in these files of the teammate's worktree.
    pub fn leaks_among(
        &self,
        teammate_status: &TeammateStatus,
        paths: &[RepoPath],
    ) -> Result<Vec<Leak>> {
        let teammate = teammate_status.teammate();
        let mut leaks = Vec::new();
        for path in paths {
            let tracked = [teammate_status.work()?.target, teammate.base];
            leaks.extend(self.secrets().in_file(
                self.history.repo,
                &tracked,
                &teammate.path,
                path,
            )?);
        }
        Ok(leaks)
    }

    /// Makes a throwaway commit of the teammate's branch with the wanted uncommitted files in it.
    pub fn snapshot(
        &self,
        teammate_status: &TeammateStatus,
        wanted: impl Fn(&RepoPath) -> bool,
    ) -> Result<Oid> {
        let repo = self.history.repo;
        let tip = teammate_status.work()?.tip;
        let mut paths = teammate_status.worktree.known_uncommitted();
        paths.retain(wanted);
        let leaks = self.leaks_among(teammate_status, &paths)?;
        let is_taken = |change: &Change| {
            change.kind != ChangeKind::Repository
                && paths.binary_search(&change.path).is_ok()
                && leaks.iter().all(|leak| leak.path != change.path)
        };
        match teammate_status.worktree.select(is_taken) {
            Some(selection) => repo.throwaway(selection.tree(repo)?, &[tip]),
            None => Ok(tip),
        }
    }

    /// Returns the two trees between which a teammate's own changes lie, committed or not.
    pub fn own_diff(&self, teammate_status: &TeammateStatus) -> Result<[Oid; 2]> {
        let work = teammate_status.work()?;
        let snapshot = self.snapshot(teammate_status, |_| true)?;
        if !work.is_to_land() && !teammate_status.has_unlanded_base() {
            return Ok([work.tip, snapshot]);
        }
        let merged = self.history.merger.merge(
            work.context.commit,
            snapshot,
            &teammate_status.teammate().lead,
        )?;
        if merged.conflicts.is_empty() {
            Ok([work.context.commit, merged.tree])
        } else {
            Ok([
                work.baseline(&self.history, teammate_status.teammate())?,
                snapshot,
            ])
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
