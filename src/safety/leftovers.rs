//! Sorts a worktree's files into those that a rescue must hold and those that can be made again.
//!
//! An ignored `notes.txt` exists nowhere else, so it is kept. An ignored `node_modules` is a cache,
//! and an untouched copy of `.env` has its original in the lead checkout, so both can go. An
//! ignored `dist` is probably a build's, and is set aside for some days.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{Inspection, reproducible};
use crate::carry::{Manifest, Matcher};
use crate::error::Result;
use crate::git::Repo;
use crate::paths::RepoPath;
use crate::store::Worktree;
use crate::system::{access, disk};
use crate::tools::{self, Made};

/// What a worktree holds or lacks, compared with a fresh checkout of its commit.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Leftovers {
    /// These files and whole folders are rescued. None lies inside another.
    pub kept: Vec<RepoPath>,
    /// The teammate had deleted these tracked and carried files.
    pub absent: Vec<RepoPath>,
    /// These folders are deleted without a look at their files.
    pub caches: Vec<RepoPath>,
    /// These go on the shelf: build output, and copies of files that the lead has changed since.
    #[serde(default)]
    pub set_aside: Vec<RepoPath>,
}

impl Leftovers {
    pub fn sort(
        repo: &Repo,
        mate: &Worktree,
        worktree: &Inspection,
        manifest: &Manifest,
        disposable: &Matcher,
    ) -> Result<Leftovers> {
        let top = &mate.path;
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
            } else if !manifest.can_be_replaced(mate, path) {
                leftovers.kept.push(path.clone());
            } else if manifest.is_outdated(&mate.lead, path) {
                leftovers.set_aside.push(path.clone());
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

    /// Sorts just the ignored files, the edited and last copies of carried files among them.
    pub fn of_ignored(
        mate: &Worktree,
        seen: &Inspection,
        manifest: &Manifest,
    ) -> Result<Leftovers> {
        let mut leftovers = Leftovers::default();
        let nothing = Matcher::of_key("disposable", &[])?;
        for path in &seen.status.ignored {
            leftovers.sort_ignored(&mate.path, path, manifest, &nothing)?;
        }
        let copies = manifest
            .paths()
            .filter(|it| disk::exists(&mate.path.join(it)));
        leftovers.kept.extend(
            copies
                .filter(|it| !manifest.can_be_replaced(mate, it))
                .cloned(),
        );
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
        let made = match is_folder.then(|| tools::made_by_a_tool(&on_disk)).flatten() {
            _ if disposable.covers(path, is_folder) => Some(Made::Cache),
            made => made_around(top, path).or(made),
        };
        let is_venv =
            is_folder && on_disk.join("pyvenv.cfg").is_file() && !disposable.covers(path, true);
        if is_folder && disk::exists(&on_disk.join(".git")) {
            self.kept.push(path.clone());
        } else if made == Some(Made::Cache) && !is_venv {
            if is_folder {
                self.caches.push(path.clone());
            }
        } else if made.is_some() && !is_venv {
            self.set_aside.push(path.clone());
        } else if !is_folder {
            if !manifest.has(path) {
                self.kept.push(path.clone());
            }
        } else if (is_venv || manifest.has_any_in(path)) && access::can_list(&on_disk) {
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

/// Tells what a tool keeps in the folder around a path.
///
/// Git lists the contents and not the folder under a rule such as `*.pyc`, and where a cache hides
/// itself with a `.gitignore` of its own.
fn made_around(top: &Path, path: &RepoPath) -> Option<Made> {
    let hides_all = |rules: String| rules.lines().any(|line| line.trim() == "*");
    for step in path.folders().chain([path.clone()]) {
        let on_disk = top.join(&step);
        match tools::venv_part(&on_disk) {
            Some(true) => return Some(Made::Cache),
            _ if step == *path || on_disk.join("pyvenv.cfg").is_file() => {}
            _ if step.file_name() == b"__pycache__" => return Some(Made::Cache),
            _ if std::fs::read_to_string(on_disk.join(".gitignore")).is_ok_and(hides_all) => {
                return tools::made_by_a_tool(&on_disk);
            }
            _ => {}
        }
    }
    None
}

fn holds_nothing(folder: &Path) -> bool {
    disk::children(folder).is_ok_and(|children| {
        children
            .iter()
            .all(|child| disk::is_folder(child) && holds_nothing(child))
    })
}
