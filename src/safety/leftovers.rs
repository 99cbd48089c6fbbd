//! Sorts a worktree's files into those that a rescue must hold and those that can be made again.
//!
//! An ignored `notes.txt` exists nowhere else, so it is kept. An ignored `node_modules` is a cache,
//! and an untouched copy of `.env` has its original in the lead checkout, so both can go.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{Inspection, reproducible};
use crate::carry::{Manifest, Matcher, is_cache};
use crate::error::Result;
use crate::git::Repo;
use crate::paths::RepoPath;
use crate::system::{access, disk};

/// What a worktree holds or lacks, compared with a fresh checkout of its commit.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Leftovers {
    /// These files and whole folders are rescued. None lies inside another.
    pub kept: Vec<RepoPath>,
    /// The teammate had deleted these tracked and carried files.
    pub absent: Vec<RepoPath>,
    /// These folders are deleted without a look at their files.
    pub caches: Vec<RepoPath>,
}

impl Leftovers {
    pub fn sort(
        repo: &Repo,
        top: &Path,
        worktree: &Inspection,
        manifest: &Manifest,
        disposable: &Matcher,
    ) -> Result<Leftovers> {
        let mut leftovers = Leftovers::default();
        let changed = worktree.status.changes.iter().map(|change| &change.path);
        let is_precious = |path: &&RepoPath| !worktree.not_work.is_reproducible(top, path);
        for path in changed
            .clone()
            .chain(worktree.left_out.iter().filter(is_precious))
        {
            let list = if disk::metadata_in(top, path)?.is_some() {
                &mut leftovers.kept
            } else {
                &mut leftovers.absent
            };
            list.push(path.clone());
        }
        for path in worktree.status.ignored.iter().filter(is_precious) {
            leftovers.sort_ignored(top, path, manifest, disposable)?;
        }
        let sorted = changed
            .chain(&worktree.left_out)
            .chain(&worktree.status.ignored)
            .collect();
        leftovers.kept.extend(reproducible::unproven(
            repo,
            top,
            &worktree.admin,
            worktree.head.commit,
            &sorted,
        )?);
        for path in manifest.paths() {
            if disk::metadata_in(top, path).is_ok_and(|meta| meta.is_none()) {
                leftovers.absent.push(path.clone());
            } else if !manifest.is_untouched(top, path) {
                leftovers.kept.push(path.clone());
            }
        }
        let kept: std::collections::BTreeSet<RepoPath> = leftovers.kept.drain(..).collect();
        leftovers.kept = kept
            .iter()
            .filter(|path| !path.folders().any(|folder| kept.contains(&folder)))
            .cloned()
            .collect();
        Ok(leftovers)
    }

    /// Keeps every file, for a worktree that git cannot tell us about.
    pub fn everything(top: &Path) -> Result<Leftovers> {
        let all = disk::children(top)?
            .into_iter()
            .filter_map(|child| RepoPath::below(top, &child));
        Ok(Leftovers {
            kept: all.filter(|path| path.as_bytes() != b".git").collect(),
            ..Leftovers::default()
        })
    }

    fn sort_ignored(
        &mut self,
        top: &Path,
        path: &RepoPath,
        manifest: &Manifest,
        disposable: &Matcher,
    ) -> Result<()> {
        let on_disk = top.join(path);
        let is_folder = disk::is_folder(&on_disk);
        // A rule such as `*.pyc` or `target/*` makes git list what a cache holds, and not the
        // cache.
        let is_in_cache = || {
            path.folders().any(|folder| {
                folder.file_name() == b"__pycache__" || is_ignored_whole(&top.join(folder))
            })
        };
        if is_folder && disk::exists(&on_disk.join(".git")) {
            self.kept.push(path.clone());
        } else if disposable.covers(path, is_folder)
            || is_folder && is_cache(&on_disk)
            || is_in_cache()
        {
            if is_folder {
                self.caches.push(path.clone());
            }
        } else if !is_folder {
            if !manifest.has(path) {
                self.kept.push(path.clone());
            }
        } else if manifest.has_any_in(path) && access::can_list(&on_disk) {
            for child in disk::children(&on_disk)? {
                if let Some(child) = RepoPath::below(top, &child) {
                    self.sort_ignored(top, &child, manifest, disposable)?;
                }
            }
        } else if !holds_nothing(&on_disk) {
            self.kept.push(path.clone());
        }
        Ok(())
    }
}

/// Virtual environments and tools' caches hide themselves with a `.gitignore` of their own.
fn is_ignored_whole(folder: &Path) -> bool {
    let hides_all = |rules: String| rules.lines().any(|line| line.trim() == "*");
    is_cache(folder) && std::fs::read_to_string(folder.join(".gitignore")).is_ok_and(hides_all)
}

fn holds_nothing(folder: &Path) -> bool {
    disk::children(folder).is_ok_and(|children| {
        children
            .iter()
            .all(|child| disk::is_folder(child) && holds_nothing(child))
    })
}
