//! Telling work in progress from work that a crash cut short.
//!
//! A command writes its intent into the state before it acts, under the id of its run. The run
//! holds a lock on a file for as long as it lives, so anyone can tell whether to wait for it or to
//! finish its work.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use super::{Lock, Store};
use crate::error::{Result, cannot};
use crate::git;
use crate::names::Id;
use crate::system::{child, disk, interrupt};

const RUNS: &str = "runs";

pub struct Run {
    pub id: Id,
    /// One for this process alone, and one that its gits share.
    locks: [(PathBuf, Lock); 2],
}

fn lock_files(store: &Store, id: Id) -> [PathBuf; 2] {
    [id.to_string(), format!("{id}.git")].map(|name| store.path(RUNS).join(name))
}

fn is_held(file: &Path) -> bool {
    File::open(file)
        .is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
}

impl Run {
    /// From here on, Ctrl-C waits for a point at which it is safe to stop.
    pub fn start(store: &Store) -> Result<Run> {
        interrupt::catch();
        store.folder(RUNS)?;
        let id = Id::random();
        let [own, shared] = lock_files(store, id);
        let (own_lock, shared_lock) = (Lock::wait(&own)?, Lock::wait(&shared)?);
        git::inherit_run_lock(
            shared_lock
                .0
                .try_clone()
                .map_err(cannot("share", &shared))?,
        );
        Ok(Run {
            id,
            locks: [(own, own_lock), (shared, shared_lock)],
        })
    }

    pub fn is_alive(store: &Store, id: Id) -> bool {
        is_held(&lock_files(store, id)[0])
    }

    /// Gives the gits of a dead run ten seconds to finish, and forgets the run.
    pub fn bury(store: &Store, id: Id) -> Result<()> {
        let (files, deadline) = (
            lock_files(store, id),
            Instant::now() + Duration::from_secs(10),
        );
        while is_held(&files[1]) && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(10));
        }
        files.iter().try_for_each(|file| disk::remove_all(file))
    }

    /// Removes what killed runs left. A new file may not be locked yet, so it stays.
    pub fn forget_dead(store: &Store) -> Result<()> {
        let age = |file: &Path| file.metadata().ok()?.modified().ok()?.elapsed().ok();
        let is_dead =
            |file: &PathBuf| age(file).is_some_and(|age| age.as_secs() > 60) && !is_held(file);
        disk::children(&store.path(RUNS))?
            .into_iter()
            .filter(is_dead)
            .try_for_each(|file| disk::remove_all(&file))
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        self.locks
            .iter()
            .for_each(|(file, _)| drop(std::fs::remove_file(file)));
    }
}

/// Marks a point between two changes on disk.
///
/// With `TEAMTREE_CRASH_AT=N`, the process kills itself at the Nth, which is how the tests show
/// that each of them can be recovered from.
pub fn step() {
    static PASSED: AtomicUsize = AtomicUsize::new(0);
    let number = PASSED.fetch_add(1, Ordering::Relaxed) + 1;
    if std::env::var("TEAMTREE_CRASH_AT").is_ok_and(|at| at == number.to_string()) {
        child::kill_self();
    }
}
