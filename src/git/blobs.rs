//! Reading many blobs from many threads.

use git2::Odb;

use super::{Oid, Repo};
use crate::error::Result;

pub struct Blobs<'a>(Odb<'a>);

impl Repo {
    /// Other questions to the repository wait until `work` is done.
    pub fn with_blobs<T>(&self, work: impl FnOnce(&Blobs) -> Result<T>) -> Result<T> {
        work(&Blobs(self.library().odb()?))
    }
}

impl Blobs<'_> {
    pub fn size(&self, oid: Oid) -> Result<u64> {
        Ok(self.0.read_header(oid.0)?.0 as u64)
    }

    pub fn with_content<T>(&self, oid: Oid, work: impl FnOnce(&[u8]) -> Result<T>) -> Result<T> {
        work(self.0.read(oid.0)?.data())
    }
}
