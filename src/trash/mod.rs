//! Deletes folders whose fate has been decided.
//!
//! A large deletion runs in a process of its own. A job file lets any later command finish one that
//! was cut short.

mod last_look;

use std::path::{Path, PathBuf};
use std::process::Stdio;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

pub use self::last_look::LastLook;
use crate::error::{Error, Result};
use crate::names::Id;
use crate::paths::{DiskPath, RepoPath};
use crate::problem::CheckoutProblem;
use crate::store::{Lock, Store, set_aside};
use crate::system::{child, disk};

pub const FOLDER: &str = "trash";
/// The part of a job's folder that was a worktree.
pub const TREE: &str = "tree";
/// The part of a job's folder with what was taken out of a worktree.
const LOOSE: &str = "caches";

/// A folder that is still to be deleted.
#[derive(Serialize, Deserialize)]
pub struct Job {
    #[serde(rename = "aside")]
    pub folder: DiskPath,
    #[serde(flatten)]
    pub last_look: LastLook,
}

impl Job {
    /// Names a job whose folder is yet to be made.
    pub fn new(store: &Store, last_look: LastLook) -> Job {
        let folder = store.path(FOLDER).join(Id::random().to_string());
        Job {
            folder: folder.into(),
            last_look,
        }
    }

    fn file(&self, store: &Store) -> PathBuf {
        let name = self
            .folder
            .file_name()
            .unwrap_or_default()
            .to_string_lossy();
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

    /// Does all that is left of the job, and lists what the last look has rescued.
    pub fn finish(&self, store: &Store) -> Result<Vec<RepoPath>> {
        let stuck = |cause: Error| {
            CheckoutProblem::TrashStuck {
                folder: &self.folder,
                cause: cause.message(),
            }
            .into()
        };
        self.delete_all(store).map_err(stuck)
    }

    fn delete_all(&self, store: &Store) -> Result<Vec<RepoPath>> {
        let (tree, loose) = (self.folder.join(TREE), self.folder.join(LOOSE));
        let mut rescued = self.last_look.rescue_from(store, &tree)?;
        let for_loose = LastLook::for_repositories_only(self.last_look.rescue.clone());
        rescued.extend(for_loose.rescue_from(store, &loose)?);
        let parts = [disk::children(&tree)?, disk::children(&loose)?].concat();
        parts
            .par_iter()
            .try_for_each(|part| disk::remove_all(part))?;
        disk::remove_all(&self.folder)?;
        disk::remove_all(&self.file(store))?;
        Ok(rescued)
    }
}

/// Takes paths out of a checkout at once, with the folders that this leaves empty. A folder goes to
/// the trash, since it may be large.
pub fn take_out(store: &Store, top: &Path, paths: &[RepoPath]) -> Result<()> {
    let job = Job::new(
        store,
        LastLook::for_repositories_only(Id::random().to_string()),
    );
    let mut held = None;
    for path in paths {
        match disk::metadata_in(top, path)? {
            Some(meta) if meta.is_dir() && !disk::remove_if_empty(&top.join(path)) => {
                if held.is_none() {
                    held = Some(job.queue(store)?);
                }
                let place = job.folder.join(LOOSE).join(path);
                disk::create_private_folder(place.parent().unwrap_or(&place))?;
                // Across file systems, a move would take longer than the deletion.
                if std::fs::rename(top.join(path), place).is_err() {
                    disk::remove_all(&top.join(path))?;
                }
            }
            Some(_) => disk::remove_all(&top.join(path))?,
            None => {}
        }
        disk::remove_empty_folders(top, path);
    }
    Ok(())
}

/// Throws away what was set aside up to a time.
pub fn clear_set_aside(store: &Store, cutoff: jiff::Timestamp) -> Result<()> {
    for folder in set_aside::made_until(store, cutoff)? {
        let id = folder.file_name().unwrap_or_default().to_string_lossy();
        // Format 3 set aside the repositories in a folder along with it.
        let job = Job::new(store, LastLook::for_repositories_only(id.into_owned()));
        let _held = job.queue(store)?;
        // Another command may have taken it a moment ago.
        if let Err(cause) = disk::move_all(&folder, &job.folder.join(LOOSE))
            && folder.exists()
        {
            return Err(cause);
        }
    }
    Ok(())
}

fn job_files(store: &Store) -> Result<impl Iterator<Item = PathBuf>> {
    Ok(disk::children(&store.path(FOLDER))?
        .into_iter()
        .filter(|file| {
            file.extension()
                .is_some_and(|extension| extension == "json")
        }))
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
