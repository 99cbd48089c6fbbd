//! Handles case collisions: names that git keeps apart and the disk does not.
//!
//! Someone on Linux has committed both `README` and `readme`. A Mac checks them out as one file,
//! so `git status` always calls one of them modified. That is nobody's work.
//!
//! Branches are files too. There `Main` leads to `main` until git packs its refs, and then a new
//! `Main` would hide `main`.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use bstr::ByteSlice;

use super::command::{Git, records};
use super::{Change, ChangeKind, Config, Repo};
use crate::error::Result;
use crate::names::Branch;
use crate::paths::RepoPath;
use crate::problem::CaseProblem;
use crate::spelling::Case;
use crate::system::{disk, lookup};

impl Config {
    /// Returns how git has been told to compare the names of files.
    fn case(&self) -> Case {
        if self.is_on("core.ignorecase") {
            Case::Ignored
        } else if self.is_on("core.precomposeunicode") {
            Case::FormIgnored
        } else {
            Case::Sensitive
        }
    }
}

/// Returns how the disk compares the names of refs. A reftable keeps them all in one file.
pub(super) fn case_of_refs(git_dir: &Path) -> Case {
    if git_dir.join("reftable").exists() {
        return Case::Sensitive;
    }
    lookup::case_at(&git_dir.join("HEAD"))
}

impl Repo {
    /// Returns how names compare in a checkout. Two are one if either git or the disk says so.
    pub fn case_in(&self, top: &Path) -> Result<Case> {
        let of_disk = lookup::case_at(&top.join(".git"));
        Ok(self.config()?.case().max(of_disk))
    }

    /// Returns how the names of branches compare.
    pub fn case_of_branches(&self) -> Result<Case> {
        if self.common.join("reftable").exists() {
            return Ok(Case::Sensitive);
        }
        Ok(self.config()?.case().max(case_of_refs(&self.common)))
    }

    /// Refuses a name that is another spelling of a branch, or of a folder of branches.
    pub fn check_branch_spelling(&self, typed: &Branch) -> Result<()> {
        let case = self.case_of_branches()?;
        if case == Case::Sensitive {
            return Ok(());
        }
        let mut known = Vec::new();
        for prefix in ["refs/heads/", "refs/remotes/"] {
            for (reference, _) in self.refs_under(prefix)? {
                known.push(reference[prefix.len()..].to_owned());
            }
        }
        match respell(typed.as_str(), &known, case) {
            Some(stored) => Err(CaseProblem::BranchMisspelled { typed, stored }.into()),
            None => Ok(()),
        }
    }
}

/// Returns the name as the known branches spell it, if they spell its first parts differently.
fn respell(typed: &str, known: &[String], case: Case) -> Option<String> {
    let typed: Vec<&str> = typed.split('/').collect();
    let known: Vec<Vec<&str>> = known.iter().map(|name| name.split('/').collect()).collect();
    for length in (1..=typed.len()).rev() {
        let (start, rest) = typed.split_at(length);
        let mut starts = known.iter().filter_map(|name| name.get(..length));
        if starts.clone().any(|other| other == start) {
            return None;
        }
        let collides = |other: &&[&str]| {
            other
                .iter()
                .zip(start)
                .all(|(known_part, typed_part)| case.same(known_part, typed_part))
        };
        if let Some(colliding) = starts.find(collides) {
            return Some([colliding, rest].concat().join("/"));
        }
    }
    None
}

/// Drops the changes that git reports only because an unchanged file, whose name collides,
/// has the changed file's place on disk.
///
/// `git` must use the index that the changes came from.
pub(super) fn drop_false_changes(top: &Path, git: Git, changes: &mut Vec<Change>) -> Result<()> {
    let is_suspect = |change: &Change| change.kind == ChangeKind::Tracked && !change.is_staged;
    let case = lookup::case_at(&top.join(".git"));
    if case == Case::Sensitive || !changes.iter().any(is_suspect) {
        return Ok(());
    }
    let changed: HashSet<RepoPath> = changes.iter().map(|change| change.path.clone()).collect();
    let mut clean_files = HashMap::new();
    let mut clean_folders = HashMap::new();
    for record in records(&git.args(["ls-files", "-z", "-t", "--sparse"]).bytes()?) {
        // Git has not compared a file with any other tag to the disk.
        let Some((b"H", path)) = record.split_once_str(" ") else {
            continue;
        };
        let path = RepoPath::new(path);
        if !changed.contains(&path) {
            clean_folders.extend(
                path.folders()
                    .map(|folder| (case.path_key(&folder), folder)),
            );
            clean_files.insert(case.path_key(&path), path);
        }
    }
    let is_taken_by = |clean: &HashMap<RepoPath, RepoPath>, path: &RepoPath| {
        clean
            .get(&case.path_key(path))
            .is_some_and(|colliding| lookup::is_same_file(&top.join(colliding), &top.join(path)))
    };
    let is_hidden = |path: &RepoPath| {
        if disk::is_folder(&top.join(path)) {
            return is_taken_by(&clean_folders, path);
        }
        is_taken_by(&clean_files, path)
            || path
                .folders()
                .any(|folder| is_taken_by(&clean_files, &folder))
    };
    changes.retain(|change| !(is_suspect(change) && is_hidden(&change.path)));
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_branch_is_respelled_as_far_as_a_known_one_goes() {
        let known = ["main", "fix/a", "Both", "both"].map(String::from);
        for (typed, stored) in [
            ("main", None),
            ("Main", Some("main")),
            ("fix/b", None),
            ("FIX/b", Some("fix/b")),
            ("fix/A", Some("fix/a")),
            ("Both", None),
            ("mainly", None),
        ] {
            assert_eq!(respell(typed, &known, Case::Ignored).as_deref(), stored);
        }
    }
}
