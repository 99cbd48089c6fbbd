//! The queue in which merges into one target take turns.
//!
//! Without it, each of many merges at once would find the target moved, plan and verify again, and
//! in the end give up. The queue is a file lock, which is released when its holder dies.

use std::collections::BTreeSet;
use std::time::Duration;
use std::{fs, process, thread};

use crate::error::{Result, cannot};
use crate::names::{Branch, Name};
use crate::store::Lock;
use crate::system::{disk, interrupt, processes};
use crate::team::{Progress, Repository};

/// The right to land on some targets, until this is dropped.
pub struct TargetLock {
    _locks: Vec<Lock>,
}

/// Waits until no other command is landing work on any of these targets.
pub fn lock_target<'a>(
    repository: &Repository,
    targets: impl Iterator<Item = &'a Branch>,
) -> Result<TargetLock> {
    // All commands lock in one order, so no two can wait for each other.
    let names: BTreeSet<String> = targets
        .map(|target| Name::nearest(target.as_str()).as_str().to_lowercase())
        .collect();
    let mut locks = Vec::new();
    for name in names {
        locks.extend(lock(repository, &name)?);
    }
    Ok(TargetLock { _locks: locks })
}

/// Waits until no other command of this clone is talking to a remote.
pub fn wait_for_remote(repository: &Repository) -> Result<TargetLock> {
    wait_for_one(repository, "remotes.lock")
}

fn set_lock_name(repository: &Repository) -> String {
    format!("{}.set", repository.label.as_ref().map_or("", Name::as_str))
}

/// Waits until no other command is changing all of the team's repositories.
pub fn wait_for_set(repository: &Repository) -> Result<TargetLock> {
    wait_for_one(repository, &set_lock_name(repository))
}

pub fn is_set_busy(repository: &Repository) -> Result<bool> {
    let file = repository
        .store
        .path("queues")
        .join(set_lock_name(repository));
    Ok(file.exists() && Lock::try_new(&file)?.is_none())
}

fn wait_for_one(repository: &Repository, name: &str) -> Result<TargetLock> {
    Ok(TargetLock {
        _locks: lock(repository, name)?.into_iter().collect(),
    })
}

/// Waits for a lock. A command that the holder's own `verify` or hook has started goes on without it.
fn lock(repository: &Repository, name: &str) -> Result<Option<Lock>> {
    let file = repository.store.folder("queues")?.join(name);
    let mut ancestors = None;
    loop {
        if let Some(lock) = Lock::try_new(&file)? {
            fs::write(&file, process::id().to_string()).map_err(cannot("write", &file))?;
            return Ok(Some(lock));
        }
        let holder = disk::read_text(&file)?.and_then(|pid| pid.parse().ok());
        let ancestors = ancestors.get_or_insert_with(processes::own_ancestors);
        if holder.is_some_and(|pid| ancestors.contains(&pid)) {
            return Ok(None);
        }
        repository.report(Progress::Working("Waiting for another teamtree command"));
        thread::sleep(Duration::from_millis(20));
        interrupt::check()?;
    }
}
