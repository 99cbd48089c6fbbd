//! Keeps `git add -A` from putting litter and the changes of `setup` into a teammate's commit.
//!
//! The commit guard would refuse such a commit, for files that the teammate never touched.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use crate::error::Result;
use crate::git::{self, Oid};
use crate::inventory::Baseline;
use crate::paths::RepoPath;
use crate::store::Worktree;
use crate::team::{Progress, Repository};
use crate::text;

/// Unstages those of the staged `paths` that are nobody's work, and returns the others.
///
/// It runs in the pre-commit hook, to which git gave the file `index`.
pub fn unstage_not_work(
    repository: &Repository,
    worktree: &Worktree,
    index: Option<&Path>,
    head: Oid,
    mut paths: Vec<RepoPath>,
) -> Result<Vec<RepoPath>> {
    let git_dir = repository.git_dir_of(worktree)?;
    // In a merge, going back to HEAD's version would undo the other side's change.
    if git::operation_in(&git_dir.path).is_some() {
        return Ok(paths);
    }
    let baseline = Baseline::read(&git_dir)?;
    let top = &worktree.path;
    let mut to_unstage = Vec::new();
    for path in &paths {
        let is_tracked = repository.git()?.entry(head, path)?.is_some();
        if baseline.kind_if_not_work(top, path, is_tracked).is_some() {
            to_unstage.push(path.clone());
        }
    }
    if to_unstage.is_empty() {
        return Ok(paths);
    }
    // Staged content that differs from the file exists nowhere else, and so must stay.
    let work_tree = worktree.work_tree();
    let on_disk = work_tree.hash_files(&to_unstage)?;
    let staged: HashMap<_, _> = work_tree.staged(index, head)?.into_iter().collect();
    to_unstage.retain(|path| staged.get(path) == Some(&on_disk.get(path).copied()));
    work_tree.unstage(index, head, &to_unstage)?;
    if !to_unstage.is_empty() {
        let list = text::list(&to_unstage);
        let line = format!("left out of the commit, since it is not your work: {list}");
        repository.report(Progress::Output(&worktree.name, line.as_bytes()));
    }
    let unstaged: HashSet<RepoPath> = to_unstage.into_iter().collect();
    paths.retain(|path| !unstaged.contains(path));
    Ok(paths)
}
