//! Tells work in progress from work that a crash cut short.
//!
//! A command writes its intent into the state before it acts, under the id of its run. The run
//! holds a lock on a file for as long as it lives, so anyone can tell whether to wait for it or to
//! finish its work.
//!
//! For example, the state says that run `7f3a` is making the worktree of `api`. If `runs/7f3a` is
//! locked, `up` is still at it. If not, `up` has died, and the half-made worktree must go.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use super::{Lock, Store};
use crate::error::{Result, cannot};
use crate::git;
use crate::names::Id;
use crate::system::{child, disk, interrupt};

const RUNS: &str = "runs";

/// One teamtree process that changes things. It holds its locks for as long as it lives.
pub struct Run {
    pub id: Id,
    files: LockFiles,
    _locks: Vec<Lock>,
}

/// The two files whose locks show that a run is still at work.
struct LockFiles {
    /// Only the teamtree process holds this lock.
    own: PathBuf,
    /// The git processes that the run starts hold this lock too.
    shared: PathBuf,
}

fn lock_files(store: &Store, id: Id) -> LockFiles {
    let folder = store.path(RUNS);
    LockFiles {
        own: folder.join(id.to_string()),
        shared: folder.join(format!("{id}.git")),
    }
}

fn is_held(file: &Path) -> bool {
    File::open(file)
        .is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
}

impl Run {
    /// Starts a run. From here on, Ctrl-C waits for a point at which it is safe to stop.
    pub fn start(store: &Store) -> Result<Run> {
        interrupt::catch();
        store.folder(RUNS)?;
        let id = Id::random();
        let files = lock_files(store, id);
        let mut locks = vec![Lock::wait(&files.own)?];
        // Git can inherit only one file, so the runs in further repositories link to that one.
        static INHERITED: Mutex<Option<PathBuf>> = Mutex::new(None);
        match &mut *INHERITED.lock().unwrap_or_else(PoisonError::into_inner) {
            Some(first) => disk::create_link(first, &files.shared)?,
            unset => {
                let shared = Lock::wait(&files.shared)?;
                let Lock(file) = &shared;
                let for_git = file.try_clone().map_err(cannot("share", &files.shared))?;
                git::inherit_run_lock(for_git);
                locks.push(shared);
                *unset = Some(files.shared.clone());
            }
        }
        Ok(Run {
            id,
            files,
            _locks: locks,
        })
    }

    pub fn is_alive(store: &Store, id: Id) -> bool {
        is_held(&lock_files(store, id).own)
    }

    /// Gives the git processes of a dead run ten seconds to finish, and then removes its lock
    /// files.
    pub fn reap(store: &Store, id: Id) -> Result<()> {
        let LockFiles { own, shared } = lock_files(store, id);
        let deadline = Instant::now() + Duration::from_secs(10);
        while is_held(&shared) && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(10));
        }
        disk::remove_all(&own)?;
        disk::remove_all(&shared)
    }

    /// Removes what killed runs left. A new file may not be locked yet, so it stays.
    pub fn forget_dead(store: &Store) -> Result<()> {
        let age = |file: &Path| {
            file.symlink_metadata()
                .ok()?
                .modified()
                .ok()?
                .elapsed()
                .ok()
        };
        let is_dead =
            |file: &PathBuf| age(file).is_some_and(|age| age.as_secs() > 60) && !is_held(file);
        for file in disk::children(&store.path(RUNS))? {
            if is_dead(&file) {
                disk::remove_all(&file)?;
            }
        }
        Ok(())
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        for file in [&self.files.own, &self.files.shared] {
            let _ = std::fs::remove_file(file);
        }
    }
}

/// Marks a point between two changes on disk.
///
/// With `TEAMTREE_CRASH_AT=N`, the process kills itself at the Nth, which is how the tests show
/// that each of them can be recovered from.
pub fn step() {
    static PASSED: AtomicUsize = AtomicUsize::new(0);
    let number = PASSED.fetch_add(1, Ordering::Relaxed) + 1;
    if std::env::var("TEAMTREE_CRASH_AT").is_ok_and(|wanted| wanted == number.to_string()) {
        child::kill_self();
    }
}
