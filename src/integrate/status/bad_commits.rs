//! Finds two slips in committed work that git would merge without a word.
//!
//! An agent that is told to commit everything may commit a conflict with its markers. And if a
//! scaffolder has run `git init` in `api/app`, then `git add -A` commits a pointer to that
//! repository, and none of its files.

use std::collections::BTreeSet;

use bstr::ByteSlice;

use super::{RepoStatus, TeammateStatus};
use crate::error::{Error, Result};
use crate::git::{Entry, Oid, submodule};
use crate::paths::RepoPath;
use crate::problem::MergeProblem;

impl RepoStatus<'_> {
    /// Refuses new conflict markers in the files that had `conflicts` in the branch's merges. In
    /// any other file, it refuses the markers whose labels show that `sync` or `git stash pop`
    /// wrote them.
    pub(super) fn committed_markers(
        &self,
        teammate_status: &TeammateStatus,
        conflicts: &BTreeSet<RepoPath>,
    ) -> Result<Option<Error>> {
        let teammate = teammate_status.teammate();
        let work = teammate_status.work()?;
        let side_names: Vec<&String> = self
            .state
            .teammates()
            .flat_map(|teammate| &teammate.conflict_sides)
            .collect();
        // `git stash` leaves this trace, even once the stash is dropped.
        let has_stashed = match self.repository.git_dir_of(teammate) {
            Ok(git_dir) => self.history.repo.has_reset_in_place(&git_dir.path)?,
            Err(_) => false,
        };
        if side_names.is_empty() && conflicts.is_empty() && !has_stashed {
            return Ok(None);
        }
        // `git checkout --merge` writes a conflict anew, and 0.2.0 named the sides by their ids.
        let is_known_side = |side: &&str| {
            side_names.iter().any(|name| name == side)
                || (!side_names.is_empty() || !conflicts.is_empty())
                    && (["ours", "theirs"].contains(side) || side.parse::<Oid>().is_ok())
                || has_stashed && *side == "Stashed changes"
        };
        let count_markers = |commit: Oid, path: &RepoPath| -> Result<usize> {
            let entry = self.history.repo.file_entry(commit, path)?;
            let Some(file) = entry.filter(|entry| entry.is_file()) else {
                return Ok(0);
            };
            let text = self.history.repo.blob(file.oid)?;
            let sides = text.lines().filter_map(side_in_marker);
            let counts = |side: &&str| conflicts.contains(path) || is_known_side(side);
            Ok(sides.filter(counts).count())
        };
        let mut paths = Vec::new();
        for path in &work.paths {
            let found = count_markers(work.tip, path)?;
            if found > 0 && found > count_markers(work.target, path)? {
                paths.push(path);
            }
        }
        if paths.is_empty() {
            return Ok(None);
        }
        let problem = MergeProblem::MarkersCommitted {
            name: &teammate.name,
            git: teammate.git_command(),
            paths: &paths,
        };
        Ok(Some(problem.into()))
    }

    /// Refuses each new pointer to a repository that `.gitmodules` does not declare.
    pub(super) fn nested_repositories(
        &self,
        teammate_status: &TeammateStatus,
    ) -> Result<Vec<Error>> {
        let repo = self.history.repo;
        let teammate = teammate_status.teammate();
        let work = teammate_status.work()?;
        let mut refusals = Vec::new();
        for path in &work.paths {
            let is_pointer = |commit| {
                Ok::<_, Error>(
                    repo.file_entry(commit, path)?
                        .is_some_and(Entry::is_submodule),
                )
            };
            if is_pointer(work.tip)?
                && !is_pointer(work.target)?
                && !submodule::declared_in(repo, work.tip)?.contains(path)
            {
                let inner = teammate.path.join(path).join(".git");
                let problem = MergeProblem::NestedRepository {
                    name: &teammate.name,
                    git: teammate.git_command(),
                    path,
                    inner: crate::system::disk::exists(&inner).then_some(&inner),
                    out: &teammate.out(),
                };
                refusals.push(problem.into());
            }
        }
        Ok(refusals)
    }
}

/// Reads the name in a line such as `<<<<<<< api`. After a rename, git adds a colon and a path.
fn side_in_marker(line: &[u8]) -> Option<&str> {
    let (marker, side) = line.split_once_str(" ")?;
    let is_marker = marker.len() >= 7
        && [b'<', b'>']
            .iter()
            .any(|sign| marker.iter().all(|byte| byte == sign));
    if !is_marker {
        return None;
    }
    side.split_str(":").next()?.trim_end().to_str().ok()
}
