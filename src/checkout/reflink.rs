//! Clones the lead's clean files, on file systems that let two files share their blocks.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use crate::git::Location;
use crate::git::index::{Index, Stat};
use crate::paths::as_path;
use crate::system::clone::{self, Cloner};
use crate::system::open_folder::open_plain_file;

/// The lead checkout, as a source of files to clone.
pub struct CloneSource {
    cloner: Cloner,
    top: PathBuf,
    index: Index,
    /// A file that is as new as its index may have changed without a trace in its stat data.
    indexed_at: (u32, u32),
}

/// An open file of the lead's that holds exactly its blob.
pub struct Original<'a> {
    cloner: &'a Cloner,
    file: File,
    stat: Stat,
}

impl CloneSource {
    /// Returns `None` unless files can be cloned from the lead into `destination`.
    pub fn find(lead: &Location, destination: &Path, oid_width: usize) -> Option<CloneSource> {
        let index_file = lead.git_dir.join("index");
        let cloner = Cloner::probe(&index_file, destination).ok()?;
        let indexed_at = Stat::of(&index_file.metadata().ok()?).modified();
        let index = Index::read(&index_file, oid_width).ok()?;
        Some(CloneSource {
            cloner,
            top: lead.top.clone(),
            index: index.filter(Index::is_whole)?,
            indexed_at,
        })
    }

    /// Opens the lead's file for an entry of `wanted`, if it has that entry's content.
    pub fn open(&self, wanted: &Index, number: usize, blob_size: u64) -> Option<Original<'_>> {
        let stat = self.index.stat(self.index.find_same(wanted, number)?);
        let file = open_plain_file(&self.top.join(as_path(wanted.path(number)))).ok()?;
        let meta = file.metadata().ok()?;
        let is_clean = Stat::of(&meta) == stat && stat.modified() < self.indexed_at;
        // The size must fit too, since git calls a file clean whose line endings an editor changed.
        let is_the_blob = is_clean && meta.is_file() && meta.len() == blob_size;
        if !is_the_blob || clone::has_flags(&meta) {
            return None;
        }
        Some(Original {
            cloner: &self.cloner,
            file,
            stat,
        })
    }
}

impl Original<'_> {
    /// Makes a clone at a path where nothing is. The umask narrows `mode`.
    pub fn clone_to(&self, path: &Path, mode: u16) -> io::Result<File> {
        let clone = self.cloner.clone_file(&self.file, path, mode)?;
        if Stat::of(&self.file.metadata()?) == self.stat {
            Ok(clone)
        } else {
            Err(io::Error::other("its original has just changed"))
        }
    }
}
