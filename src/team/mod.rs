//! Every command starts from a team: its repositories, and who is asking from where.
//!
//! A team is a list of repositories, and most lists have one entry. A use case takes a [`Team`], and
//! loops over its members and their worktrees. The code below it takes one [`Repository`].
//!
//! The same command can mean different things in different places. In the lead checkout,
//! `teamtree give` may give away any file. In the worktree of `api`, or in a process that teamtree
//! started for `api`, it acts as `api` and may give away only what `api` owns.

mod find_set;
mod repository;
mod snapshot;
mod worktree_git_dir;

use std::path::{Path, PathBuf};

use self::find_set::CleanedUpTeams;
pub use self::find_set::HOME_NOTE;
pub use self::repository::{InRepository, RepoId, Repository};
pub use self::snapshot::{Member, MemberWorktree, Snapshot, ids_of, names_of, teammates_in};
pub use self::worktree_git_dir::WorktreeGitDir;
use crate::error::{Error, Result, cannot};
use crate::git::Location;
use crate::names::{Label, Name};
use crate::paths::RepoPath;
use crate::problem::{RepositoriesProblem, StateProblem};
use crate::store::{Locked, RepoSet};
use crate::system::{disk, threads};

/// An update on long work, for the command line to show.
pub enum Progress<'a> {
    Working(&'a str),
    /// Something that the user should know before the long work begins.
    Notice(&'a str),
    /// A line that a teammate's command printed.
    Output(&'a Name, &'a [u8]),
    /// A command of the user's is about to take over the terminal, in this folder.
    Handover(&'a Path),
}

/// Whether a command changes things or only says what it would.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    Apply,
    DryRun,
}

/// What the command line says for all of a command's work.
#[derive(Clone, Copy)]
pub struct Options {
    /// Whether remotes are left alone, as with `--offline`.
    pub is_offline: bool,
    /// Whether it is no obstacle that an agent did not finish, as with `--unfinished`.
    pub takes_unfinished: bool,
    /// Whether this is the commit guard, which has no time to check git's version as `up` did.
    pub is_called_by_git: bool,
    pub on_progress: fn(Progress),
}

impl Options {
    /// Returns the same options for work whose progress nobody watches.
    pub fn quiet(self) -> Options {
        Options {
            on_progress: |_| {},
            ..self
        }
    }
}

impl Default for Options {
    fn default() -> Options {
        Options {
            is_offline: false,
            takes_unfinished: false,
            is_called_by_git: false,
            on_progress: |_| {},
        }
    }
}

/// Which team a command is for.
pub enum TeamLookup<'a> {
    /// Only the folder says. In a checkout, that is its repository alone.
    FolderOnly,
    /// The team that is up or declared here, or that these teammates belong to.
    Current(&'a [Name]),
    /// The same, but it may have been cleaned up.
    Past,
    /// The team with just these repositories.
    Listed(RepoSet),
}

/// The repositories that one command is about.
pub struct Team {
    /// Those that are there, in the order of the team file. There is at least one.
    repositories: Vec<Repository>,
    pub options: Options,
}

impl Team {
    /// Finds the team around a folder. It starts no process, and opens no repository's objects.
    pub fn open(folder: &Path, label: Label, lookup: TeamLookup, options: Options) -> Result<Team> {
        let cwd = disk::resolve(&folder.canonicalize().map_err(cannot("enter", folder))?);
        let (names, cleaned_up) = match lookup {
            TeamLookup::Listed(set) => return Team::of_set(&set, &cwd, options),
            TeamLookup::FolderOnly => return Team::of_folder(cwd, label, options),
            TeamLookup::Current(names) => (names, CleanedUpTeams::Ignore),
            TeamLookup::Past => (&[][..], CleanedUpTeams::Include),
        };
        let team = Team::of_folder(cwd, label, options)?;
        match team.first().find_set(names, cleaned_up)? {
            Some(set) if team.set() != Some(&set) => Team::of_set(&set, team.cwd(), options),
            _ => Ok(team),
        }
    }

    fn of_folder(cwd: PathBuf, label: Label, options: Options) -> Result<Team> {
        let here = Repository::locate(&cwd);
        if let Some(set) = RepoSet::outside_checkouts(&cwd, here.as_ref(), &label)? {
            return Team::of_set(&set, &cwd, options);
        }
        let here = here.ok_or_else(|| not_a_repository(&cwd))?;
        Ok(Team {
            repositories: vec![Repository::at(cwd, here, label, options)],
            options,
        })
    }

    fn of_set(set: &RepoSet, cwd: &Path, options: Options) -> Result<Team> {
        let repositories = Repository::all_of(set, cwd, options);
        if repositories.is_empty() {
            let top = &set.leads()[0];
            return Err(RepositoriesProblem::RepositoryMissing { top }.into());
        }
        Ok(Team {
            repositories,
            options,
        })
    }

    /// Returns the repository that keeps the records of the agents, and of moves in several at once.
    pub fn first(&self) -> &Repository {
        &self.repositories[0]
    }

    /// Lists the repositories that are there.
    pub fn present(&self) -> &[Repository] {
        &self.repositories
    }

    /// Lists the repositories, and fails if one is missing.
    pub fn repositories(&self) -> Result<&[Repository]> {
        let mut missing = self.set().map(RepoSet::leads).unwrap_or_default();
        missing.retain(|lead| {
            self.repositories
                .iter()
                .all(|known| known.here.top != *lead)
        });
        let problem = |top: &PathBuf| RepositoriesProblem::RepositoryMissing { top }.into();
        Error::all_clear(missing.iter().map(problem))?;
        Ok(&self.repositories)
    }

    /// Lists the repositories in the order in which all commands lock them, so that no two commands
    /// can wait for each other.
    pub fn in_lock_order(&self) -> Vec<&Repository> {
        let mut repositories: Vec<&Repository> = self.repositories.iter().collect();
        repositories.sort_by_key(|repository| &repository.here.common);
        repositories
    }

    /// Returns the repositories as the team file or `--repos` lists them, if either does.
    pub fn set(&self) -> Option<&RepoSet> {
        self.first().set.as_ref()
    }

    /// Returns the folder that the command was given.
    pub fn cwd(&self) -> &Path {
        &self.first().cwd
    }

    pub fn report(&self, progress: Progress) {
        (self.options.on_progress)(progress);
    }

    /// Reads the state of each repository that is there.
    pub fn read(&self) -> Result<Snapshot<'_>> {
        let states = self.in_each(|repository| repository.store.read())?;
        Ok(Snapshot::new(self, states))
    }

    /// Locks the state of each repository, and returns them in the order of the repositories.
    pub fn lock(&self) -> Result<Vec<Locked<'_>>> {
        let mut locked = Vec::new();
        for repository in self.in_lock_order() {
            let state = repository.store.lock().in_repository(repository)?;
            locked.push((repository.id, state));
        }
        locked.sort_by_key(|(id, _)| *id);
        Ok(locked.into_iter().map(|(_, state)| state).collect())
    }

    /// Does something in each repository that is there. It fails with the errors of all of them.
    pub fn in_each<'t, T>(
        &'t self,
        mut work: impl FnMut(&'t Repository) -> Result<T>,
    ) -> Result<Vec<T>> {
        let work_in = |repository| work(repository).in_repository(repository);
        Error::gather(self.repositories.iter().map(work_in))
    }

    /// Does the same in all repositories at once.
    pub fn in_all_at_once<'t, T: Send>(
        &'t self,
        work: impl Fn(&'t Repository) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let work_in = |repository| work(repository).in_repository(repository);
        Error::gather(threads::side_by_side(&self.repositories, work_in))
    }

    /// Finds the repository that `--repo` names, by its path from the team's folder or its last name.
    pub fn repository_named(&self, typed: &str) -> Result<&Repository> {
        let Some(set) = self.set() else {
            return Err(Error::usage(
                "--repo is for a team with several repositories",
            ));
        };
        let path = disk::resolve(&set.folder().join(typed));
        let all = self.repositories()?;
        let by_path = all.iter().find(|known| known.here.top == path);
        let by_name = all.iter().find(|known| known.here.top.ends_with(typed));
        by_path.or(by_name).ok_or_else(|| set.in_none(typed))
    }

    /// Reads a path as git would, from the working folder. It may lie in any checkout of the team.
    pub fn locate(&self, typed: &Path) -> Result<(&Repository, RepoPath)> {
        let file = disk::resolve_folders(&self.cwd().join(typed));
        if let Some(checkout) = Repository::locate(&file)
            && let Some(path) = RepoPath::below(&checkout.top, &file)
        {
            let has_checkout = |repository: &&Repository| repository.here.common == checkout.common;
            if let Some(repository) = self.repositories()?.iter().find(has_checkout) {
                return Ok((repository, path));
            }
        }
        Err(match self.set() {
            Some(set) => set.in_none(&typed.to_string_lossy()),
            None => Error::usage(format!(
                "{} is outside this repository",
                crate::text::path(typed)
            )),
        })
    }

    /// Sorts typed paths by their repositories. With no paths, it lists every repository.
    pub fn locate_all(&self, typed: &[PathBuf]) -> Result<Vec<(&Repository, Vec<RepoPath>)>> {
        let located = Error::gather(typed.iter().map(|path| self.locate(path)))?;
        let mut groups = Vec::new();
        for repository in self.repositories()? {
            let own = located
                .iter()
                .filter(|(holder, _)| holder.id == repository.id);
            let paths: Vec<RepoPath> = own.map(|(_, path)| path.clone()).collect();
            if typed.is_empty() || !paths.is_empty() {
                groups.push((repository, paths));
            }
        }
        Ok(groups)
    }
}

fn not_a_repository(folder: &Path) -> Error {
    match folder.ancestors().find_map(Location::link_in) {
        Some(gone) => StateProblem::RepositoryGone { from: &gone }.into(),
        None => StateProblem::NotARepository { folder }.into(),
    }
}
