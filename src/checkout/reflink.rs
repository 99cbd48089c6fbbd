//! Cloning the lead's clean files, on file systems that can share their blocks.

use std::fs::{File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use rustix::fs::OFlags;

use crate::git::Location;
use crate::git::index::{Index, Stat};
use crate::paths::as_path;

pub struct Donor {
    top: PathBuf,
    index: Index,
    /// A file that is as new as its index may have changed without a trace in its stat data.
    indexed_at: (u32, u32),
}

/// A file of the lead's that holds exactly its blob.
pub struct Original(File, Stat);

impl Donor {
    /// `None` unless files can be cloned from the lead into `destination`.
    pub fn find(lead: &Location, destination: &Path, oid_width: usize) -> Option<Donor> {
        let mut probe = tempfile::tempfile_in(&lead.git_dir).ok()?;
        probe.write_all(b"probe").ok()?;
        reflink_copy::reflink_file(&probe, &tempfile::tempfile_in(destination).ok()?).ok()?;
        let file = lead.git_dir.join("index");
        let indexed_at = Stat::of(&file.metadata().ok()?).modified();
        let index = Index::read(&file, oid_width)
            .ok()?
            .filter(Index::is_whole)?;
        Some(Donor {
            top: lead.top.clone(),
            index,
            indexed_at,
        })
    }

    /// The size must be the blob's too: git calls a file clean whose line endings an editor changed.
    pub fn open(&self, wanted: &Index, n: usize, blob_size: u64) -> Option<Original> {
        let indexed = self.index.stat(self.index.find_same(wanted, n)?);
        let flags = (OFlags::NOFOLLOW | OFlags::NONBLOCK).bits() as i32;
        let file = OpenOptions::new()
            .read(true)
            .custom_flags(flags)
            .open(self.top.join(as_path(wanted.path(n))))
            .ok()?;
        let meta = file.metadata().ok()?;
        let is_clean = Stat::of(&meta) == indexed && indexed.modified() < self.indexed_at;
        (is_clean && meta.is_file() && meta.len() == blob_size).then_some(Original(file, indexed))
    }
}

impl Original {
    pub fn clone_into(&self, copy: &File) -> io::Result<()> {
        reflink_copy::reflink_file(&self.0, copy)?;
        if Stat::of(&self.0.metadata()?) == self.1 {
            Ok(())
        } else {
            Err(io::Error::other("its original has just changed"))
        }
    }
}
