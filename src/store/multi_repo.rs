//! Where the worktrees of a team with several repositories lie.
//!
//! A teammate's *home* mirrors the lowest folder that holds all of the lead's checkouts, so that
//! `../kit` leads to the teammate's own kit:
//!
//! ```text
//! src/                 the top              src/app.teamtree/api/       the home of api
//! src/app/             the team's folder    src/app.teamtree/api/app/   its counterpart
//! src/kit/                                  src/app.teamtree/api/kit/
//! ```
//!
//! Each repository keeps its own state, in which the teammate has a [`MultiRepoInfo`]. That has only
//! relative paths, so it stays true when all of this is moved.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{State, Store, Teammate, Worktree};
use crate::error::{Error, Result};
use crate::git::Location;
use crate::names::{Id, Name};
use crate::paths::{DiskPath, RepoPath};
use crate::place::RepoPlace;
use crate::problem::RepositoriesProblem;
use crate::system::disk;

/// The places of a team's folder and of its repositories, from the top or from a home.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Layout {
    /// The label that the team has in each repository.
    pub team: Name,
    /// Whether `--team` gave that label, and not the folder's name.
    pub is_labelled: bool,
    pub folder: RepoPath,
    /// The first keeps the records of the agents. It is the team's folder, if that is a repository.
    pub repos: Vec<RepoPath>,
}

/// The lead's checkouts of a team's repositories.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RepoSet {
    pub top: DiskPath,
    pub layout: Layout,
}

/// What a worktree knows of the others in its home.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MultiRepoInfo {
    pub layout: Layout,
    /// The number of its own repository in the layout.
    pub number: usize,
    /// All worktrees of the home have this id.
    pub home: Id,
    /// The top, if the lead's checkout is only linked to from its place there.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub top: Option<DiskPath>,
}

/// Joins without the slash that an empty path would leave at the end.
pub fn below(base: &Path, place: &RepoPath) -> PathBuf {
    base.iter().chain(place.as_path()).collect()
}

impl Layout {
    /// Tells whether the team's folder is no repository.
    pub fn is_plain(&self) -> bool {
        self.repos[0] != self.folder
    }

    /// Returns the way from the team's folder to a repository, such as `backend` or `../kit`.
    pub fn way_to(&self, number: usize) -> RepoPath {
        let (from, to) = (self.folder.as_path(), self.repos[number].as_path());
        let shared = from
            .iter()
            .zip(to)
            .take_while(|(ours, theirs)| ours == theirs)
            .count();
        let up = from.iter().skip(shared).map(|_| OsStr::new(".."));
        let way: PathBuf = up.chain(to.iter().skip(shared)).collect();
        RepoPath::new(way.as_os_str().as_encoded_bytes())
    }

    /// Returns the word for a repository in messages and in `--repo`.
    pub fn name_of(&self, number: usize) -> String {
        match self.way_to(number) {
            way if way.is_top() => ".".into(),
            way => way.to_string(),
        }
    }

    /// Tells how a repository appears to the user. `checkout` is the lead's.
    pub fn place_of(&self, number: usize, checkout: &Path) -> RepoPlace {
        RepoPlace {
            way: self.way_to(number),
            checkout: checkout.to_owned(),
            listed: self.repos.len(),
        }
    }
}

impl RepoSet {
    pub fn folder(&self) -> PathBuf {
        below(&self.top, &self.layout.folder)
    }

    pub fn leads(&self) -> Vec<PathBuf> {
        let repos = self.layout.repos.iter();
        let follow = |path: PathBuf| {
            if path.is_symlink() {
                disk::resolve(&path)
            } else {
                path
            }
        };
        repos.map(|place| follow(below(&self.top, place))).collect()
    }

    /// Refuses a path or pattern that lies in none of the repositories.
    pub fn in_none(&self, typed: &str) -> Error {
        let known = (0..self.layout.repos.len()).map(|number| self.layout.name_of(number));
        let known = known.collect();
        RepositoriesProblem::InNoRepository { typed, known }.into()
    }

    /// Says where a repository lies in a home.
    pub fn multi_repo(&self, number: usize, home: Id) -> MultiRepoInfo {
        let is_linked = below(&self.top, &self.layout.repos[number]).is_symlink();
        MultiRepoInfo {
            layout: self.layout.clone(),
            number,
            home,
            top: is_linked.then(|| self.top.clone()),
        }
    }
}

impl Worktree {
    /// Goes up from one of this repository's checkouts to the folder that holds the others too.
    fn above<'a>(&self, checkout: &'a Path) -> &'a Path {
        let depth = match &self.multi_repo {
            Some(multi_repo) => multi_repo.layout.repos[multi_repo.number]
                .as_path()
                .iter()
                .count(),
            None => 0,
        };
        checkout.ancestors().nth(depth).unwrap_or(checkout)
    }

    pub fn set(&self) -> Option<RepoSet> {
        let multi_repo = self.multi_repo.as_ref()?;
        Some(RepoSet {
            layout: multi_repo.layout.clone(),
            top: multi_repo
                .top
                .clone()
                .unwrap_or_else(|| self.above(&self.lead).into()),
        })
    }

    /// Returns the folder that holds all of its teammate's worktrees. With one repository, that is
    /// the worktree itself.
    pub fn home(&self) -> &Path {
        self.above(&self.path)
    }

    /// Returns its counterpart of the team file's folder, in which agents and `verify` run.
    pub fn folder(&self) -> PathBuf {
        match &self.multi_repo {
            Some(multi_repo) => below(self.home(), &multi_repo.layout.folder),
            None => self.path.to_path_buf(),
        }
    }

    /// Returns the team file's folder.
    pub fn lead_folder(&self) -> PathBuf {
        self.set()
            .map_or(self.lead.to_path_buf(), |set| set.folder())
    }

    /// Lists the other repositories of the home, each as the lead's checkout and then the worktree.
    pub fn neighbours(&self) -> Vec<(PathBuf, PathBuf)> {
        let Some(set) = self.set() else {
            return Vec::new();
        };
        let paths = set
            .layout
            .repos
            .iter()
            .map(|place| below(self.home(), place));
        set.leads()
            .into_iter()
            .zip(paths)
            .filter(|(_, path)| *path != *self.path)
            .collect()
    }

    /// Lists the places of the other repositories that lie inside this one.
    pub fn inner_repositories(&self) -> Vec<RepoPath> {
        let neighbours = self.neighbours().into_iter();
        neighbours
            .filter_map(|(_, path)| RepoPath::below(&self.path, &path))
            .collect()
    }

    /// Tells whether it lies inside the worktree of another repository.
    pub fn lies_in_a_neighbour(&self) -> bool {
        let neighbours = self.neighbours();
        neighbours
            .iter()
            .any(|(_, path)| self.path.starts_with(path))
    }

    pub fn is_first(&self) -> bool {
        self.multi_repo
            .as_ref()
            .is_none_or(|multi_repo| multi_repo.number == 0)
    }

    /// Tells whether it looks after the copy of a plain folder, as the first worktree there does.
    pub fn keeps_plain_folder(&self) -> bool {
        self.is_first()
            && self
                .multi_repo
                .as_ref()
                .is_some_and(|multi_repo| multi_repo.layout.is_plain())
    }

    /// Reads the records of the same teammate in the other repositories that are there.
    pub fn counterparts(&self) -> Result<Vec<(State, Teammate)>> {
        let mut found = Vec::new();
        for (lead, path) in self.neighbours() {
            if let Some(lead) = Location::at(&lead) {
                let state = Store::at(&lead.common).read()?;
                let teammate = state
                    .teammates()
                    .find(|teammate| *teammate.path == path)
                    .cloned();
                if let Some(teammate) = teammate {
                    found.push((state, teammate));
                }
            }
        }
        Ok(found)
    }

    /// Tells how its repository appears to the users of its team.
    pub fn place(&self) -> RepoPlace {
        match &self.multi_repo {
            Some(multi_repo) => multi_repo.layout.place_of(multi_repo.number, &self.lead),
            None => RepoPlace::default(),
        }
    }
}
