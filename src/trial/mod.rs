//! Combined work is tried out in worktrees of its own, by `try`, `verify` and `[regenerate]`.
//!
//! Setting a worktree up from nothing often takes longer than the tests do. So a team keeps a trial
//! worktree of each repository, with its caches, and only switches it to the next commit. If one
//! command is using them, another gets a second set. All of them go with the team's last teammate,
//! and are then kept as spares like any other worktree.
//!
//! The lead is invited to look around there, so what changes there may be someone's work.

mod make;
mod reset;
mod worktree;

use std::path::{Path, PathBuf};

pub use self::worktree::TrialWorktree;
use crate::checkout::home::{self, SetupTiming};
use crate::error::{Error, Result};
use crate::git::Oid;
use crate::paths::RepoPath;
use crate::problem::{RepositoriesProblem, TrialProblem};
use crate::safety;
use crate::store::{Lock, State, Teammate, Worktree};
use crate::team::{InRepository, RepoId, Repository, Team};

/// What one repository is to have in a trial.
#[derive(Clone)]
pub struct TrialCommit {
    pub repository: RepoId,
    pub commit: Oid,
    /// These files are put back even if `setup` has changed them.
    pub also_reset: Vec<RepoPath>,
}

/// What a trial is made in, and the commits that it is for. A repository that has none there gets the
/// branch of the teammate that the trial is for.
#[derive(Clone)]
pub struct TrialSetting<'a> {
    pub team: &'a Team,
    commits: Vec<TrialCommit>,
}

impl<'a> TrialSetting<'a> {
    pub fn new(team: &'a Team) -> TrialSetting<'a> {
        TrialSetting {
            team,
            commits: Vec::new(),
        }
    }

    pub fn with(self, repository: &Repository, commit: Oid) -> TrialSetting<'a> {
        self.with_reset(repository, commit, Vec::new())
    }

    pub fn with_reset(
        mut self,
        repository: &Repository,
        commit: Oid,
        also_reset: Vec<RepoPath>,
    ) -> TrialSetting<'a> {
        self.commits.retain(|old| old.repository != repository.id);
        self.commits.push(TrialCommit {
            repository: repository.id,
            commit,
            also_reset,
        });
        self
    }

    fn commit_of(&self, repository: &Repository) -> Option<&TrialCommit> {
        self.commits
            .iter()
            .find(|known| known.repository == repository.id)
    }
}

/// A trial worktree of each repository, which this command has to itself.
pub struct Trial<'a> {
    /// There is at least one.
    worktrees: Vec<TrialWorktree<'a>>,
    _home_in_use: Option<Lock>,
}

impl<'a> Trial<'a> {
    /// Takes free trial worktrees that are made as `model`'s were, and makes those that are lacking.
    pub fn open(setting: &TrialSetting<'a>, model: &Teammate) -> Result<Trial<'a>> {
        let trial = make::take_or_make(setting, model)?;
        for member in &trial.worktrees {
            // `verify` must pass here only if it would in a new home.
            home::clear_and_set_aside(member.repository, &member.worktree)?;
            home::copy_team_folder(member.repository, &member.worktree)?;
        }
        Ok(trial)
    }

    /// Returns the worktree whose name, ports and variables the trial has.
    pub fn first(&self) -> &TrialWorktree<'a> {
        &self.worktrees[0]
    }

    /// Returns the counterpart of the team file's folder.
    pub fn folder(&self) -> PathBuf {
        self.first().worktree.folder()
    }

    pub fn worktree_of(&self, repository: &Repository) -> Result<&Worktree> {
        let is_of_repository = |member: &&TrialWorktree| member.repository.id == repository.id;
        match self.worktrees.iter().find(is_of_repository) {
            Some(member) => Ok(&member.worktree),
            None => Err(RepositoriesProblem::RepositoryMissing {
                top: &repository.here.top,
            }
            .into()),
        }
    }

    /// Gives each worktree exactly the files of its commit, besides the carried ones and the caches.
    pub fn switch_to(&mut self, setting: &TrialSetting) -> Result<()> {
        if self.first().worktree.keeps_plain_folder() {
            self.drop_outdated_packages_of_home(setting)?;
        }
        self.in_each(|member| match setting.commit_of(member.repository) {
            Some(wanted) => member.switch_to(wanted.commit, &wanted.also_reset),
            None => member.switch_to(member.opened_for, &[]),
        })
    }

    fn drop_outdated_packages_of_home(&mut self, setting: &TrialSetting) -> Result<()> {
        let mut changed = Vec::new();
        self.in_each(|member| {
            let wanted = setting.commit_of(member.repository);
            let commit = wanted.map_or(member.opened_for, |wanted| wanted.commit);
            let repo = member.repository.git()?;
            changed.extend(repo.changed_paths(member.record.tip, commit)?);
            Ok(())
        })?;
        let first = self.first();
        home::drop_outdated_packages(first.repository, &first.worktree, &changed)
    }

    /// Carries the lead's settings in anew, and runs each `setup` that the commits call for.
    pub fn set_up(&mut self) -> Result<()> {
        self.in_each(TrialWorktree::set_up)?;
        let first = self.first();
        if first.worktree.keeps_plain_folder() {
            home::set_up(first.repository, &first.worktree, SetupTiming::Again)?;
        }
        self.note_as_left()
    }

    /// Notes that all in the worktrees is teamtree's doing so far, and need not be rescued.
    pub fn note_as_left(&mut self) -> Result<()> {
        self.in_each(TrialWorktree::note_as_left)
    }

    /// Notes that `verify` has ended.
    pub fn note_verified(&mut self) -> Result<()> {
        self.in_each(TrialWorktree::note_verified)
    }

    /// Does some work in each worktree. The first repository comes last, since it is the likeliest to
    /// build on the others.
    fn in_each(
        &mut self,
        mut work: impl FnMut(&mut TrialWorktree<'a>) -> Result<()>,
    ) -> Result<()> {
        for member in self.worktrees.iter_mut().rev() {
            let repository = member.repository;
            work(member).in_repository(repository)?;
        }
        Ok(())
    }
}

/// Returns the team's root if this trial worktree is in the out folder of one teammate.
fn root_above_private(trial: &Worktree) -> Option<&Path> {
    let is_private = trial
        .root()
        .extension()
        .is_some_and(|extension| extension == "out");
    if is_private {
        trial.root().parent()
    } else {
        None
    }
}

/// Removes the trial worktrees of teams that have no teammate left, and tells why any stays.
pub fn remove_unneeded(team: &Team) -> Result<Vec<Error>> {
    // The first repository is the last that a teammate leaves, so it speaks for all.
    let snapshot = team.read()?;
    let first = team.first();
    let mut homes = unneeded(snapshot.first());
    homes.retain(|trial| trial.multi_repo.is_none() || trial.team == first.label);
    for trial in &homes {
        // A failure of `teardown` has been shown already, and puts nobody's work at risk.
        let _ = home::tear_down(first, trial);
    }
    let mut failures = Vec::new();
    for repository in team.present().iter().rev() {
        for worktree in &snapshot.state(repository).trials {
            if homes.iter().any(|trial| trial.home() == worktree.home())
                && let Err(cause) = remove(repository, worktree)
            {
                let folder = &worktree.path;
                failures.push(TrialProblem::FolderStays { folder, cause }.into());
            }
        }
    }
    Ok(failures)
}

fn unneeded(state: &State) -> Vec<&Worktree> {
    let is_needed = |trial: &Worktree| {
        let is_private = root_above_private(trial).is_some();
        let uses = |teammate: &Teammate| {
            teammate.lead == trial.lead && (!is_private || teammate.out() == trial.root())
        };
        state.team(&trial.team).any(uses)
    };
    state
        .trials
        .iter()
        .filter(|trial| !is_needed(trial))
        .collect()
}

/// Removes a trial worktree, unless another command is using it.
fn remove(repository: &Repository, worktree: &Worktree) -> Result<()> {
    match TrialWorktree::take(repository, worktree, worktree.base)? {
        Some(trial) => trial.remove(),
        None if worktree.is_ready() && repository.git_dir_of(worktree).is_err() => {
            safety::remove_unused(repository, worktree)
        }
        None => Ok(()),
    }
}
