//! Reads many blobs from many threads.
//!
//! libgit2 locks a repository while it inflates an object, so threads that shared one would take
//! turns. Here each thread borrows a handle of its own from a pool.

use std::path::Path;
use std::sync::{Mutex, PoisonError};

use git2::{Odb, Repository};

use super::{Oid, Repo, open_libgit2};
use crate::error::Result;

/// A reader of blobs that threads can share.
pub struct Blobs<'a> {
    common: &'a Path,
    idle: Mutex<Vec<Repository>>,
}

impl Repo {
    pub fn blobs(&self) -> Blobs<'_> {
        Blobs {
            common: &self.common,
            idle: Mutex::default(),
        }
    }
}

impl Blobs<'_> {
    pub fn size(&self, oid: Oid) -> Result<u64> {
        self.with_objects(|objects| {
            let (size, _kind) = objects.read_header(oid.0)?;
            Ok(size as u64)
        })
    }

    pub fn with_content<T>(&self, oid: Oid, work: impl FnOnce(&[u8]) -> Result<T>) -> Result<T> {
        self.with_objects(|objects| work(objects.read(oid.0)?.data()))
    }

    fn with_objects<T>(&self, work: impl FnOnce(&Odb) -> Result<T>) -> Result<T> {
        let idle = || self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        let borrowed = idle().pop();
        let libgit2 = match borrowed {
            Some(libgit2) => libgit2,
            None => open_libgit2(self.common)?,
        };
        let result = work(&libgit2.odb()?);
        idle().push(libgit2);
        result
    }
}
