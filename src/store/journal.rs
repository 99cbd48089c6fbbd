//! Telling work in progress from work that a crash cut short.
//!
//! A command writes its intent into the state before it acts, under the id of its run. The run
//! holds a lock on a file for as long as it lives, so anyone can tell whether to wait for it or to
//! finish its work.

use std::fs::{File, TryLockError};
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};

use rustix::process::{Signal, getpid, kill_process};

use super::{Lock, Store};
use crate::error::Result;
use crate::names::Id;
use crate::system::{disk, interrupt};

const RUNS: &str = "runs";

pub struct Run {
    pub id: Id,
    file: PathBuf,
    _lock: Lock,
}

impl Run {
    /// From here on, Ctrl-C waits for a point at which it is safe to stop.
    pub fn start(store: &Store) -> Result<Run> {
        interrupt::catch();
        let id = Id::random();
        let file = store.folder(RUNS)?.join(id.to_string());
        Ok(Run { id, _lock: Lock::wait(&file)?, file })
    }

    pub fn is_alive(store: &Store, id: Id) -> bool {
        let file = File::open(store.path(RUNS).join(id.to_string()));
        file.is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    /// Removes the files of runs that were killed. A new file may not be locked yet, so it stays.
    pub fn forget_dead(store: &Store) -> Result<()> {
        let is_old = |file: &PathBuf| {
            file.metadata()
                .and_then(|meta| meta.modified())
                .is_ok_and(|time| time.elapsed().is_ok_and(|age| age.as_secs() > 60))
        };
        let files = disk::children(&store.path(RUNS))?.into_iter().filter(is_old);
        files.filter(|file| Lock::try_existing(file).is_some()).try_for_each(|file| disk::remove_all(&file))
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.file);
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
        let _ = kill_process(getpid(), Signal::KILL);
    }
}
