//! The store is teamtree's folder in git's common directory, usually `.git/teamtree`. It holds the
//! state, its lock, and the log.
//!
//! The state is replaced atomically, so readers take no lock. The lock is never held across
//! `setup`, `verify` or a commit, which may all call teamtree themselves.

mod allocate;
pub mod edits;
mod environment;
mod forge_answer;
pub mod journal;
pub mod layers;
mod ledger;
pub mod log;
pub mod migrate;
pub mod multi_repo;
mod order;
mod pull_request;
mod relocation;
mod rights;
pub mod set_aside;
mod settings;
pub mod split;
mod state;
mod teammate;
mod worktree;

use std::fs::{File, OpenOptions};
use std::ops::{Deref, DerefMut};
use std::path::{Path, PathBuf};

use serde_json::Value;

pub use self::allocate::free_port;
pub use self::forge_answer::{
    Check, CheckState, ForgeAnswer, PullRequestInfo, ReviewState, ReviewVerdict,
};
pub use self::ledger::{Landing, LandingKind};
pub use self::multi_repo::{Layout, MultiRepoInfo, RepoSet};
pub use self::pull_request::{CombinedPush, PullRequest, PullRequestRef, PullRequestState};
pub use self::relocation::Relocation;
pub use self::settings::{Agent, CarrySettings, Declared, Settings, Strategy};
pub use self::state::{
    FailedVerify, Guess, MultiRepoMove, Operation, State, TargetMove, TeamSettings,
};
pub use self::teammate::{Import, Purpose, RemoteTeammate, Teammate, ViewedPullRequest};
pub use self::worktree::{Phase, Worktree};
use crate::error::{Error, Result, cannot};
use crate::problem::StateProblem;
use crate::system::disk;

/// The version of the stored state and rescues. A new version needs a migration from every earlier
/// one.
pub const FORMAT: u32 = 4;

/// teamtree's folder in one repository.
pub struct Store {
    common: PathBuf,
    folder: PathBuf,
}

/// What is wrong with the state file.
pub enum StateFault {
    Damaged(String),
    IfNewer(u32),
}

impl Store {
    pub const FOLDER: &str = "teamtree";
    pub const STATE: &str = "state.json";
    /// This file is a copy of the state, from which `doctor` can mend it.
    pub const BACKUP: &str = "state.backup.json";

    /// This file saves a command from reading a long history that an earlier one has read.
    pub const HISTORY_CACHE: &str = "history.cache";

    /// This folder has the caches and daemons of tools that run in a sandbox or in the fence.
    pub const TOOL_CACHES: &str = "tool-caches";

    /// This folder has one folder for each rescue.
    pub const RESCUES: &str = "rescues";
    /// This folder of a rescue has what was written while its worktree was being removed.
    pub const LATE_FILES: &str = "late";

    pub fn at(common: &Path) -> Store {
        Store {
            common: common.to_owned(),
            folder: common.join(Store::FOLDER),
        }
    }

    pub fn exists(&self) -> bool {
        self.folder.is_dir()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.join(name)
    }

    pub fn rescue_folder(&self, id: &str) -> PathBuf {
        self.path(Store::RESCUES).join(id)
    }

    /// Returns a folder in the store, and makes it if need be. The folder is private, since the
    /// store holds secrets.
    pub fn folder(&self, name: &str) -> Result<PathBuf> {
        let folder = self.path(name);
        disk::create_private_folder(&folder)?;
        Ok(folder)
    }

    /// While this file exists, the folder of the worktrees stays even when it is empty. Claude Code
    /// forgets a folder that it may write in, if that is missing when it starts.
    pub const KEEPS_ROOT: &str = "keeps-root";

    /// Reads the state. It fails if the state is damaged, or if the repository has moved.
    pub fn read(&self) -> Result<State> {
        let mut state = self.load()?.map_err(|fault| self.explain(fault))?;
        if *state.home != self.common && state.worktrees().next().is_some() {
            return Err(StateProblem::RepositoryMoved { from: &state.home }.into());
        }
        state.home = self.common.clone().into();
        state.read_edits();
        Ok(state)
    }

    /// Reads the state as it is on disk, even if the repository has moved.
    pub fn load(&self) -> Result<Result<State, StateFault>> {
        // The backup is written second, so it never stands alone unless the state was lost.
        let had_state = self.path(Store::BACKUP).exists();
        Ok(match disk::read(&self.path(Store::STATE))? {
            Some(bytes) => Store::parse(&bytes),
            None if had_state => Err(StateFault::Damaged("it is missing".into())),
            None => Ok(State::new(&self.common)),
        })
    }

    pub fn parse(bytes: &[u8]) -> Result<State, StateFault> {
        if let Ok(state) = serde_json::from_slice::<State>(bytes)
            && state.version == FORMAT
        {
            return Ok(state);
        }
        let damaged = |cause: serde_json::Error| StateFault::Damaged(cause.to_string());
        let mut stored: Value = serde_json::from_slice(bytes).map_err(damaged)?;
        migrate::state(&mut stored);
        match stored["version"]
            .as_u64()
            .and_then(|version| version.try_into().ok())
        {
            Some(FORMAT) => serde_json::from_value(stored).map_err(damaged),
            Some(version) if version > FORMAT => Err(StateFault::IfNewer(version)),
            _ => Err(StateFault::Damaged("its version is unknown".into())),
        }
    }

    pub fn explain(&self, fault: StateFault) -> Error {
        let file = &self.path(Store::STATE);
        match &fault {
            StateFault::Damaged(cause) => StateProblem::StateDamaged { file, cause }.into(),
            StateFault::IfNewer(found) => StateProblem::NewerFormat {
                file,
                found: *found,
                known: FORMAT,
            }
            .into(),
        }
    }

    /// Takes the lock without reading the state.
    pub fn hold(&self) -> Result<Lock> {
        Lock::wait(&self.folder("")?.join("lock"))
    }

    pub fn lock(&self) -> Result<Locked<'_>> {
        let lock = self.hold()?;
        let state = self.read()?;
        Ok(Locked {
            store: self,
            saved: Some(state.clone()),
            state,
            _lock: lock,
        })
    }

    /// Takes the lock in order to put a mended state in place of one that cannot be read.
    pub fn lock_to_replace(&self, state: State) -> Result<Locked<'_>> {
        let lock = self.hold()?;
        Ok(Locked {
            store: self,
            saved: None,
            state,
            _lock: lock,
        })
    }

    /// Changes the state under the lock. An error leaves it as it was.
    pub fn update<T>(&self, change: impl FnOnce(&mut State) -> Result<T>) -> Result<T> {
        let mut state = self.lock()?;
        let value = change(&mut state)?;
        state.save()?;
        Ok(value)
    }
}

/// The state, with the right to change it.
pub struct Locked<'a> {
    store: &'a Store,
    state: State,
    saved: Option<State>,
    _lock: Lock,
}

impl Locked<'_> {
    pub fn save(&mut self) -> Result<()> {
        if self.saved.as_ref() != Some(&self.state) {
            let file = self.store.path(Store::STATE);
            let bytes = serde_json::to_vec(&self.state).map_err(cannot("encode", &file))?;
            disk::replace_durably(&file, &bytes)?;
            self.saved = Some(self.state.clone());
            // The change has happened, so a backup that cannot be written must not report
            // otherwise.
            let _ = disk::replace(&self.store.path(Store::BACKUP), &bytes);
        }
        Ok(())
    }
}

impl Deref for Locked<'_> {
    type Target = State;

    fn deref(&self) -> &State {
        &self.state
    }
}

impl DerefMut for Locked<'_> {
    fn deref_mut(&mut self) -> &mut State {
        &mut self.state
    }
}

/// A lock that the system releases when its process dies.
pub struct Lock(File);

impl Lock {
    pub fn wait(path: &Path) -> Result<Lock> {
        let file = OpenOptions::new()
            .read(true)
            .append(true)
            .create(true)
            .open(path)
            .map_err(cannot("open", path))?;
        file.lock().map_err(cannot("lock", path))?;
        Ok(Lock(file))
    }

    /// Returns `None` if another process holds the lock.
    pub fn try_new(path: &Path) -> Result<Option<Lock>> {
        let file = OpenOptions::new()
            .append(true)
            .create(true)
            .open(path)
            .map_err(cannot("open", path))?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Lock(file))),
            Err(std::fs::TryLockError::WouldBlock) => Ok(None),
            Err(cause) => Err(cannot("lock", path)(cause)),
        }
    }

    /// Waits for the lock on a file that exists. Returns `None` if the file is gone by then.
    pub fn wait_existing(path: &Path) -> Option<Lock> {
        let file = File::open(path).ok()?;
        file.lock().ok()?;
        path.exists().then_some(Lock(file))
    }

    /// Locks a file that exists. Returns `None` if another process holds the lock, or the file is
    /// gone.
    pub fn try_existing(path: &Path) -> Option<Lock> {
        let file = File::open(path).ok()?;
        file.try_lock().ok()?;
        path.exists().then_some(Lock(file))
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing is not enough while a child that is just starting still shares the descriptor.
        let _ = self.0.unlock();
    }
}
