//! Makes a spare of a worktree that has been moved aside.
//!
//! A spare must hold nothing that is the last teammate's own. A tracked file stays if it has
//! exactly the bytes of its blob. A tool's cache stays unless it holds a repository, or packages
//! that were changed by hand. All else is deleted as in any removal.

use std::fs::Metadata;
use std::path::Path;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use indexmap::IndexSet;
use jiff::Timestamp;

use super::trash::{Job, TREE};
use crate::carry::Manifest;
use crate::checkout::packages;
use crate::checkout::spares::{self, Spare};
use crate::error::Result;
use crate::git::Oid;
use crate::git::index::{Index, Stat};
use crate::paths::RepoPath;
use crate::store::{Settings, Worktree};
use crate::system::{dates, disk, stat};
use crate::tools::{self, Made};
use crate::workspace::{Admin, Workspace};

/// A worktree whose files lie in the folder of a job, on their way to a spare.
pub(super) struct Retiring<'a> {
    pub ws: &'a Workspace,
    pub worktree: &'a Worktree,
    pub is_trial: bool,
    pub head: Oid,
    pub settings: &'a Settings,
}

impl Retiring<'_> {
    /// Starts the spare in `aside`, and moves into it those of the `caches` that may stay.
    pub fn begin(&self, aside: &Path, admin: &Admin, caches: &[RepoPath]) -> Result<Spare> {
        let (worktree, tree) = (self.worktree, aside.join(TREE));
        let manifest = Manifest::read(admin)?;
        let origin = |it: &RepoPath| {
            manifest
                .original(it)
                .filter(|_| manifest.is_untouched(&tree, it))
        };
        let copies = Vec::from_iter(manifest.paths().map(|it| (it.clone(), origin(it).cloned())));
        let kept = Timestamp::now();
        let mut spare = Spare {
            folder: aside.join("spare"),
            name: worktree.name.clone(),
            path: worktree.path.clone(),
            root: worktree.root().to_owned().into(),
            home: worktree.seat.as_ref().map(|seat| seat.home),
            is_trial: self.is_trial,
            carries: worktree.carries,
            head: self.head,
            caches: Vec::new(),
            copies,
            bytes: 0,
            kept,
            expires: (kept.checked_add(self.settings.spare_age())).unwrap_or(Timestamp::MAX),
        };
        disk::create_folder(&spare.folder)?;

        // Git lists a folder that ignores itself, such as `.venv`, by its parts.
        let is_tools_own =
            |it: &RepoPath| tools::made_by_a_tool(&tree.join(it)) == Some(Made::Cache);
        let whole = |part: &RepoPath| part.folders().chain([part.clone()]).find(is_tools_own);
        let budget = spares::budget(&self.ws.store, self.settings);
        for cache in IndexSet::<RepoPath>::from_iter(caches.iter().filter_map(whole)) {
            let folder = tree.join(&cache);
            if self.ws.repo()?.entry(self.head, &cache)?.is_none()
                && let Some(bytes) = packages::size_if_fit(admin, &tree, &cache)
                && spare.bytes + bytes <= budget
            {
                disk::move_all(&folder, &spare.folder.join(spares::CACHES).join(&cache))?;
                spare.caches.push(cache);
                spare.bytes += bytes;
            }
        }
        Ok(spare)
    }

    /// Adds the tracked files, and shelves the spare. Lists the files that it had to rescue.
    pub fn finish(&self, job: &Job, admin: &Admin, mut spare: Spare) -> Result<Vec<RepoPath>> {
        let tree = job.aside.join(TREE);
        let read = |file: &Path| Index::read(file, self.head.width());
        let first = read(&admin.note(spares::PRISTINE))?;
        let last = read(&admin.0.join("index"))?.filter(Index::is_whole);
        // Where git does the whole checkout, it has no use for files.
        let indexes = first.as_ref().zip(last.as_ref());
        if indexes.is_none() && spare.caches.is_empty() {
            return Ok(Vec::new());
        }
        let new_mode = disk::metadata(&tree)?.map_or(0, |meta| disk::mode(&meta) & 0o777);
        let kept = Mutex::new(Vec::new());
        let late = job.sweep_tree(&self.ws.store, &|path, meta| {
            let proof = indexes.and_then(|(first, last)| {
                let n = last.find(path.as_bytes())?;
                let is_pristine = |was: usize| first.stat(was) == Stat::of(meta);
                if first.find_same(last, n).is_some_and(is_pristine) {
                    return Some((n, Stat::of(meta)));
                }
                let entry = last.entry(n).ok().filter(|entry| entry.is_file())?;
                let mode = new_mode & if entry.is_executable() { 0o777 } else { 0o666 };
                Some((n, prove(&tree.join(path), meta, entry.oid, mode)?))
            });
            let mut kept = kept.lock().unwrap_or_else(PoisonError::into_inner);
            kept.extend(proof);
            proof.is_some()
        })?;
        let kept = kept.into_inner().unwrap_or_else(PoisonError::into_inner);
        spare.bytes += kept.iter().map(|(_, stat)| stat.size()).sum::<u64>();
        if let Some(last) = &last {
            last.write_with_stats(&spare.folder.join(spares::INDEX), kept.into_iter())?;
        }
        disk::rename(&tree, &spare.folder.join(spares::TREE))?;
        spares::shelve(&self.ws.store, &spare, self.settings)?;
        Ok(late)
    }
}

/// Returns the stat data of a file that a teammate wrote, if a checkout would write the same.
fn prove(file: &Path, meta: &Metadata, blob: Oid, mode: u32) -> Option<Stat> {
    if !meta.is_file() || disk::mode(meta) != mode || stat::names_of(meta) > 1 {
        return None;
    }
    // After `mv f.bak f`, the file is older than what was built from the edit in between.
    let changed = stat::changed_at(meta);
    if meta.modified().ok()? != changed {
        // The clock of a file system is coarse, so that build may have the very same time.
        dates::set_date(file, changed + Duration::from_micros(1)).ok()?;
    }
    let stat = Stat::of(&file.symlink_metadata().ok()?);
    (blob.hash_likewise(file).ok()? == blob).then_some(stat)
}
