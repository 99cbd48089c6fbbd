//! The part of the history that a command has looked at, with each commit read once.
//!
//! `status` asks a few questions about each teammate, and most of them walk from the target's tip
//! down to the teammate's base. If the target is 20,000 commits ahead, libgit2 would read all of
//! those for every question. Here a walk only follows numbers in a list.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

use git2::Repository;

use super::Oid;
use crate::error::Result;
use crate::paths::RepoPath;

mod cache;
mod walks;

/// Changes to the parents of some commits, which hold only for the walks that are given them.
#[derive(Clone, Default)]
pub struct Grafts {
    added: HashMap<Oid, Vec<Oid>>,
    removed: HashSet<[Oid; 2]>,
}

impl Grafts {
    pub fn add_parent(&mut self, commit: Oid, parent: Oid) {
        self.added.entry(commit).or_default().push(parent);
    }

    pub fn replace_parent(&mut self, commit: Oid, old: Oid, new: &[Oid]) {
        self.removed.insert([commit, old]);
        self.added.entry(commit).or_default().extend(new);
    }

    pub fn is_empty(&self) -> bool {
        self.added.is_empty()
    }
}

/// The commits that are known so far. A commit's number is its index in `nodes`.
#[derive(Default)]
pub(super) struct Graph {
    nodes: Vec<Node>,
    numbers: HashMap<Oid, usize>,
    /// The merge bases of the pairs that have been asked about.
    bases: HashMap<[usize; 2], Vec<usize>>,
    /// The long ranges that have been asked about, by their tips and the commits that end them.
    ranges: HashMap<[Vec<Oid>; 2], Vec<usize>>,
    /// The file that keeps a long history between commands.
    cache: Option<PathBuf>,
    has_loaded: bool,
    /// How many commits and lists of paths have come from the repository, and not from that file.
    reads: usize,
}

struct Node {
    oid: Oid,
    /// This is `None` for a commit that has only been named so far.
    commit: Option<Commit>,
    /// The paths at which it differs from its first parent, once someone has asked.
    touched: Option<Arc<[RepoPath]>>,
}

struct Commit {
    /// When it was committed, in seconds since 1970.
    time: i64,
    parents: Vec<usize>,
}

impl Graph {
    pub fn with_cache(file: PathBuf) -> Graph {
        Graph {
            cache: Some(file),
            ..Graph::default()
        }
    }

    pub fn touched_by(&self, commit: Oid) -> Option<&Arc<[RepoPath]>> {
        self.nodes[*self.numbers.get(&commit)?].touched.as_ref()
    }

    pub fn note_touched(&mut self, commit: Oid, paths: Arc<[RepoPath]>) {
        let number = self.number(commit);
        self.nodes[number].touched = Some(paths);
        self.reads += 1;
    }

    fn number(&mut self, oid: Oid) -> usize {
        *self.numbers.entry(oid).or_insert_with(|| {
            self.nodes.push(Node {
                oid,
                commit: None,
                touched: None,
            });
            self.nodes.len() - 1
        })
    }

    fn oids(&self, numbers: &[usize]) -> Vec<Oid> {
        numbers
            .iter()
            .map(|number| self.nodes[*number].oid)
            .collect()
    }

    /// Reads a commit from the repository, unless it is known, and returns its time.
    fn read(&mut self, libgit2: &Repository, number: usize) -> Result<i64> {
        if let Some(commit) = &self.nodes[number].commit {
            return Ok(commit.time);
        }
        let found = libgit2.find_commit(self.nodes[number].oid.0)?;
        let time = found.time().seconds();
        let parents = found
            .parent_ids()
            .map(|parent| self.number(Oid(parent)))
            .collect();
        self.nodes[number].commit = Some(Commit { time, parents });
        self.reads += 1;
        Ok(time)
    }

    /// Lists the parents of a commit that has been read.
    fn parents(&self, number: usize) -> &[usize] {
        let commit = self.nodes[number].commit.as_ref();
        commit.map_or(&[], |commit| &commit.parents)
    }

    /// Lists the parents that the grafts give a commit, if they name it. A parent that git has
    /// collected is passed over.
    fn grafted_parents(
        &mut self,
        libgit2: &Repository,
        grafts: &Grafts,
        number: usize,
    ) -> Option<Vec<usize>> {
        let oid = self.nodes[number].oid;
        let added = grafts.added.get(&oid)?;
        let mut parents = self.parents(number).to_vec();
        parents.retain(|parent| !grafts.removed.contains(&[oid, self.nodes[*parent].oid]));
        let existing = added
            .iter()
            .filter(|parent| libgit2.find_commit(parent.0).is_ok());
        parents.extend(existing.map(|parent| self.number(*parent)));
        Some(parents)
    }
}
