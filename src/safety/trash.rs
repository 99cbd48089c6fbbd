//! Deletes a worktree's files once it has been moved aside.
//!
//! An editor may save a file just after the worktree was inspected. So the deletion checks again:
//! whatever has changed since, and any repository, goes to the rescue.
//!
//! A large deletion runs in a process of its own. A job file lets any later command finish one that
//! was cut short.

use std::fs::Metadata;

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::{Mutex, PoisonError};

use serde::{Deserialize, Serialize};

use super::rescue::{self, LATE};
use crate::error::{Error, Result};
use crate::names::Id;
use crate::paths::{DiskPath, RepoPath};
use crate::problem::Checkout;
use crate::store::{Lock, Store, log};
use crate::system::child;
use crate::system::disk::{self, Moment};
use crate::system::prune::{Choice, prune};
use crate::text;

pub(super) const FOLDER: &str = "trash";
pub(super) const TREE: &str = "tree";
pub(super) const CACHES: &str = "caches";

/// A folder that is still to be deleted.
#[derive(Serialize, Deserialize)]
pub(super) struct Job {
    /// This folder holds `TREE` and `CACHES`.
    pub aside: DiskPath,
    pub rescue: String,
    pub inspected: Moment,
}

impl Job {
    /// Names a job for files that are nobody's work.
    pub fn of_spare(store: &Store) -> Job {
        let name = format!("spare-{}", Id::random());
        Job {
            aside: store.path(FOLDER).join(&name).into(),
            rescue: name,
            inspected: Moment::NEVER,
        }
    }

    fn file(&self, store: &Store) -> PathBuf {
        let name = self.aside.file_name().unwrap_or_default().to_string_lossy();
        store
            .path(FOLDER)
            .join(format!("{}.json", name.trim_start_matches('.')))
    }

    /// Files the job, and holds it so that no other process starts on it.
    pub fn queue(&self, store: &Store) -> Result<Lock> {
        store.folder(FOLDER)?;
        disk::write_json(&self.file(store), self)?;
        Lock::wait(&self.file(store))
    }

    /// Deletes the worktree's files but those that `spare` wants, and lists what it had to rescue.
    pub fn sweep_tree(
        &self,
        store: &Store,
        spare: &(dyn Fn(&RepoPath, &Metadata) -> bool + Sync),
    ) -> Result<Vec<RepoPath>> {
        self.sweep(store, TREE, self.inspected, spare)
    }

    fn sweep(
        &self,
        store: &Store,
        part: &str,
        since: Moment,
        spare: &(dyn Fn(&RepoPath, &Metadata) -> bool + Sync),
    ) -> Result<Vec<RepoPath>> {
        let top = self.aside.join(part);
        let late = rescue::folder_of(store, &self.rescue).join(LATE);
        let rescued = Mutex::new(Vec::new());
        prune(&top, &|path, meta, _| {
            let is_precious = if meta.is_dir() {
                disk::is_folder(&top.join(path).join(".git"))
            } else {
                Moment::of_change(meta) >= since && path.as_bytes() != b".git"
            };
            if is_precious {
                disk::move_all(&top.join(path), &late.join(path))?;
                let mut rescued = rescued.lock().unwrap_or_else(PoisonError::into_inner);
                rescued.push(path.clone());
                Ok(Choice::Delete)
            } else if meta.is_dir() {
                Ok(Choice::Descend)
            } else if spare(path, meta) {
                Ok(Choice::Keep)
            } else {
                Ok(Choice::Delete)
            }
        })?;
        let rescued = rescued.into_inner().unwrap_or_else(PoisonError::into_inner);
        if !rescued.is_empty() {
            store.log(
                log::Kind::Rescue,
                None,
                format!("{} to {}", text::list(&rescued), text::path(&late)),
            );
        }
        Ok(rescued)
    }

    /// Does all that is left of the job, and lists what it had to rescue.
    pub fn finish(&self, store: &Store) -> Result<Vec<RepoPath>> {
        let stuck = |cause: Error| {
            Checkout::TrashStuck {
                folder: &self.aside,
                cause: cause.message(),
            }
            .into()
        };
        self.delete_all(store).map_err(stuck)
    }

    fn delete_all(&self, store: &Store) -> Result<Vec<RepoPath>> {
        let mut rescued = Vec::new();
        // Deleting one of two hard links changes the other, so times mean nothing in caches.
        for (part, since) in [(TREE, self.inspected), (CACHES, Moment::NEVER)] {
            rescued.extend(self.sweep(store, part, since, &|_, _| false)?);
            if !disk::remove_if_empty(&self.aside.join(part)) {
                return Err(Error::failed("something is still writing there"));
            }
        }
        disk::remove_all(&self.aside)?;
        disk::remove_all(&self.file(store))?;
        Ok(rescued)
    }
}

/// Throws away what was set aside up to a time.
pub fn clear_shelf(store: &Store, cutoff: jiff::Timestamp) -> Result<()> {
    for folder in crate::store::shelf::made_until(store, cutoff)? {
        let id = folder.file_name().unwrap_or_default().to_string_lossy();
        // Another command may have taken it a moment ago.
        if let Err(cause) = throw_away_output(store, &folder, &id)
            && folder.exists()
        {
            return Err(cause);
        }
    }
    Ok(())
}

/// Moves a folder of the shelf into the trash. A repository in it goes to the rescue with this id.
fn throw_away_output(store: &Store, folder: &Path, rescue: &str) -> Result<()> {
    let job = Job {
        aside: store
            .path(FOLDER)
            .join(format!("output-{}", Id::random()))
            .into(),
        rescue: rescue.to_owned(),
        inspected: Moment::NEVER,
    };
    let _held = job.queue(store)?;
    disk::move_all(folder, &job.aside.join(CACHES))
}

fn job_files(store: &Store) -> Result<impl Iterator<Item = PathBuf>> {
    Ok(disk::children(&store.path(FOLDER))?
        .into_iter()
        .filter(|file| file.extension().is_some_and(|ext| ext == "json")))
}

/// What to do about a job that another process is on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Busy {
    Skip,
    Wait,
}

/// Finishes every job that it can, and returns the first failure.
pub fn empty(store: &Store, busy: Busy) -> Result<()> {
    let mut failure = Ok(());
    for file in job_files(store)? {
        let lock = if busy == Busy::Wait {
            Lock::wait_existing(&file)
        } else {
            Lock::try_existing(&file)
        };
        if lock.is_some()
            && let Ok(Some(job)) = disk::read_json::<Job>(&file)
        {
            failure = failure.and(job.finish(store).map(drop));
        }
    }
    failure
}

/// Moves a spare into the trash, which takes no time.
pub fn throw_away(store: &Store, spare: &Path) -> Result<()> {
    let job = Job::of_spare(store);
    let _held = job.queue(store)?;
    disk::rename(spare, &job.aside)
}

/// Starts a process that outlives this one to finish the jobs, if any is waiting.
pub fn empty_in_background(store: &Store, common: &Path) -> Result<()> {
    if !job_files(store)?.any(|file| Lock::try_existing(&file).is_some()) {
        return Ok(());
    }
    if let Ok(program) = child::own_program() {
        let mut command = child::command(program, Path::new("/"));
        child::detach(&mut command)
            .arg("-C")
            .arg(common)
            .arg("empty-trash");
        command
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        if command.spawn().is_ok() {
            return Ok(());
        }
    }
    empty(store, Busy::Skip)
}

pub fn size(store: &Store) -> u64 {
    disk::size(&store.path(FOLDER))
}
