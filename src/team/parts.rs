//! A team with several repositories has one workspace for each of them, which is called a *part*.
//!
//! The team's own workspace is that of its first repository. A team with one repository is its own
//! only part, so a use case that goes through the parts serves both kinds.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::slice;
use std::sync::{Arc, MutexGuard, PoisonError};

use super::{Admin, Progress, Repository};
use crate::config::TeamFile;
use crate::error::{Error, Result};
use crate::git::{Location, Oid};
use crate::names::{Id, Name};
use crate::paths::TEAM_FILE;
use crate::problem::Across;
use crate::store::{RepoSet, State, Teammate, Worktree, seat};

/// What the parts of one command have in common.
#[derive(Default)]
pub struct Shared {
    /// The id under which each records the operation that is going on.
    pub operation: Option<Id>,
    /// The commits that are being tried together, by the numbers of their repositories.
    pub on_trial: HashMap<usize, Oid>,
}

impl Repository {
    /// Opens the workspace of a whole team.
    pub fn of_set(set: RepoSet, cwd: PathBuf, on_progress: fn(Progress)) -> Result<Repository> {
        let leads = set.leads();
        let here = leads.iter().find_map(|lead| Location::at(lead));
        let here = here.ok_or(Across::RepositoryMissing { top: &leads[0] })?;
        let mut repository = Repository::at(cwd, here, Some(set.layout.team.clone()), on_progress);
        repository.set = Some(set);
        Ok(repository)
    }

    pub fn with_set(&self, set: RepoSet) -> Result<Repository> {
        Repository::of_set(set, self.cwd.clone(), self.on_progress)
    }

    /// Opens each repository of a set that is there.
    pub fn open_parts(&self, set: &RepoSet) -> Vec<Repository> {
        let open = |(number, lead): (usize, &PathBuf)| {
            let team = Some(set.layout.team.clone());
            Some(Repository {
                set: Some(set.clone()),
                number: Some(number),
                is_offline: self.is_offline,
                takes_unfinished: self.takes_unfinished,
                shared: Arc::clone(&self.shared),
                ..Repository::at(
                    self.cwd.clone(),
                    Location::at(lead)?,
                    team,
                    self.on_progress,
                )
            })
        };
        set.leads().iter().enumerate().filter_map(open).collect()
    }

    /// Lists the parts that are there.
    pub fn present_parts(&self) -> &[Repository] {
        match &self.set {
            Some(set) if self.number.is_none() => self.parts.get_or_init(|| self.open_parts(set)),
            _ => slice::from_ref(self),
        }
    }

    /// Lists the parts, and fails if a repository is missing.
    pub fn parts(&self) -> Result<&[Repository]> {
        let parts = self.present_parts();
        let leads = self
            .set
            .iter()
            .filter(|_| self.number.is_none())
            .flat_map(RepoSet::leads);
        let missing = leads.filter(|lead| parts.iter().all(|part| part.here.top != *lead));
        Error::all_clear(missing.map(|top| Across::RepositoryMissing { top: &top }.into()))?;
        Ok(parts)
    }

    /// Finds the part that `--repo` names, by its path from the team's folder or by its last name.
    pub fn part_named(&self, typed: &str) -> Result<&Repository> {
        let Some(set) = &self.set else {
            return Err(Error::usage(
                "--repo is for a team with several repositories",
            ));
        };
        let path = crate::system::disk::resolve(&set.folder().join(typed));
        let parts = self.parts()?;
        let found = parts.iter().find(|part| part.here.top == path);
        let found = found.or(parts.iter().find(|part| part.here.top.ends_with(typed)));
        found.ok_or_else(|| set.in_none(typed))
    }

    pub fn shared(&self) -> MutexGuard<'_, Shared> {
        self.shared.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Says which repository an error is from, if this is one of several parts.
    pub fn explain(&self, error: Error) -> Error {
        let Some((set, number)) = self.set.as_ref().zip(self.number) else {
            return error;
        };
        let error = error.edit(|problem| {
            for hint in problem.hints.iter_mut().flat_map(|it| &mut it.commands) {
                let words = Vec::from_iter(hint.words());
                if words.len() > 1 && words[0] == "git" && words[1] != "-C" {
                    *hint = crate::command!["git", "-C", self.here.top].args(&words[1..]);
                }
            }
        });
        set.layout.explain(number, error)
    }

    /// Returns what goes before this repository's paths to make them start at the team's folder.
    pub fn prefix(&self) -> String {
        let way = self
            .set
            .as_ref()
            .zip(self.number)
            .map(|(set, it)| set.layout.way_to(it));
        way.unwrap_or_default().join("").to_string()
    }

    /// Returns the team file's folder.
    pub fn lead_folder(&self, state: &State) -> Result<PathBuf> {
        match &self.set {
            Some(set) => Ok(set.folder()),
            None => Ok(self.lead(state)?.top),
        }
    }

    pub fn team_file(&self, state: &State) -> Result<TeamFile> {
        let file = self.lead_folder(state)?.join(TEAM_FILE);
        Ok(TeamFile::read(&file)?.unwrap_or_default())
    }

    /// Asks something of each of a teammate's worktrees.
    pub fn ask_each<T>(
        &self,
        state: &State,
        mate: &Teammate,
        ask: impl Fn(&Repository, &State, &Teammate) -> Result<T>,
    ) -> Result<Vec<T>> {
        let Some(set) = mate.set() else {
            return Ok(vec![ask(self, state, mate)?]);
        };
        let mut answers = Vec::new();
        for part in self.open_parts(&set) {
            let state = part.store.read()?;
            if let Some(mate) = state.at_home(mate.home()) {
                answers.push(ask(&part, &state, mate).map_err(|it| part.explain(it))?);
            }
        }
        Ok(answers)
    }

    /// Finds git's folder for the teammate's first worktree, which has the notes on its agent.
    pub fn agents_admin(&self, mate: &Worktree) -> Result<Admin> {
        let first = mate.seat.as_ref().filter(|_| !mate.is_first());
        let first = first.map(|it| seat::below(mate.home(), &it.layout.repos[0]));
        match first.as_deref().and_then(Location::link_in) {
            Some(folder) => Ok(Admin(folder)),
            None => self.admin(mate),
        }
    }

    /// Finds the part in one of whose checkouts a path lies, as it was typed.
    pub fn part_with(&self, typed: &Path) -> Result<&Repository> {
        let Some(set) = &self.set else {
            return Ok(self);
        };
        let found = self
            .parts()?
            .iter()
            .find(|part| part.path_of(typed).is_ok());
        found.ok_or_else(|| set.in_none(&typed.to_string_lossy()))
    }

    /// Finds any member of this part's team, the named one if it can.
    pub fn member<'a>(&self, state: &'a State, name: &Name) -> Option<&'a Teammate> {
        let team = state.team(&self.label);
        team.min_by_key(|mate| mate.name != *name)
    }
}

impl RepoSet {
    /// Refuses a path or pattern that lies in none of the repositories.
    pub fn in_none(&self, typed: &str) -> Error {
        let known = (0..self.layout.repos.len()).map(|number| self.layout.name_of(number));
        let known = known.collect();
        Across::InNoRepository { typed, known }.into()
    }
}
