//! Looks through a folder of many files, such as `node_modules`, for the few that stand out.
//!
//! It finds the repositories, what cannot be read, and what was written after a given file system
//! time. It reads no file's content, follows no link, and uses all cores.

use std::fs::{self, DirEntry, Metadata};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::path::Path;

use rayon::prelude::*;

use crate::error::if_found;
use crate::paths::RepoPath;
use crate::system::disk::FsTime;
use crate::system::stat;

/// How closely a file, or a folder with all in it, is looked at.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ScanDepth {
    Full,
    /// It is measured and searched for repositories, but a write there means nothing.
    NotItsWrites,
    None,
}

/// One look through a part of the tree at `top`.
pub struct Scan<'a> {
    pub top: &'a Path,
    pub since: FsTime,
    pub attention: &'a (dyn Fn(&RepoPath) -> ScanDepth + Sync),
}

/// What a scan has found.
#[derive(Default)]
pub struct Findings {
    pub bytes: u64,
    /// The files written since that time. A folder stands for its files if that is all of them.
    pub written: Vec<RepoPath>,
    /// A hash of the paths, sizes and mtimes of the other files that got full attention.
    pub digest: u64,
    /// The number of those files.
    pub older_files: usize,
    pub repositories: Vec<RepoPath>,
    pub unreadable: Vec<RepoPath>,
    has_unseen_part: bool,
}

impl Findings {
    /// Measures a folder and finds its repositories and unreadable parts, whenever they were written.
    pub fn regardless_of_writes(top: &Path, folder: &RepoPath) -> Findings {
        let scan = Scan {
            top,
            since: FsTime::NEVER,
            attention: &|_| ScanDepth::NotItsWrites,
        };
        scan.of(folder)
    }

    /// Tells whether the scan has found nothing that may be someone's work.
    pub fn is_unremarkable(&self) -> bool {
        self.written.is_empty() && self.repositories.is_empty() && self.unreadable.is_empty()
    }

    fn add(mut self, other: Findings) -> Findings {
        self.bytes += other.bytes;
        self.digest = self.digest.wrapping_add(other.digest);
        self.older_files += other.older_files;
        self.written.extend(other.written);
        self.repositories.extend(other.repositories);
        self.unreadable.extend(other.unreadable);
        self.has_unseen_part |= other.has_unseen_part;
        self
    }
}

impl Scan<'_> {
    pub fn of(&self, folder: &RepoPath) -> Findings {
        let mut findings = self.folder(folder, ScanDepth::Full);
        findings.written.sort();
        findings
    }

    fn folder(&self, folder: &RepoPath, attention: ScanDepth) -> Findings {
        let mut findings = Findings::default();
        let listing: io::Result<Vec<DirEntry>> = if_found(fs::read_dir(self.top.join(folder)))
            .and_then(|entries| entries.into_iter().flatten().collect());
        let Ok(entries) = listing else {
            findings.unreadable.push(folder.clone());
            return findings;
        };
        let mut inner = Vec::new();
        for entry in entries {
            let path = folder.join(entry.file_name().as_encoded_bytes());
            if path.file_name() == b".git" && !folder.is_top() {
                return Findings {
                    repositories: vec![folder.clone()],
                    has_unseen_part: true,
                    ..Findings::default()
                };
            }
            let attention = match (self.attention)(&path) {
                ScanDepth::None => {
                    findings.has_unseen_part = true;
                    continue;
                }
                ScanDepth::NotItsWrites => ScanDepth::NotItsWrites,
                ScanDepth::Full => attention,
            };
            match if_found(entry.metadata()) {
                Ok(Some(meta)) if meta.is_dir() => inner.push((path, meta, attention)),
                Ok(Some(meta)) => self.file(path, &meta, attention, &mut findings),
                Ok(None) => {}
                Err(_) => findings.unreadable.push(path),
            }
        }
        let of_inner = |(path, meta, attention): (RepoPath, Metadata, ScanDepth)| {
            let mut found = self.folder(&path, attention);
            if attention == ScanDepth::Full && stat::was_moved_since(&meta, self.since) {
                found.written = vec![path];
            }
            found
        };
        let below = inner.into_par_iter().map(of_inner);
        findings = findings.add(below.reduce(Findings::default, Findings::add));
        let has_more = findings.older_files > 0 || findings.has_unseen_part;
        if findings.written.len() > 1 && !has_more && !folder.is_top() {
            findings.written = vec![folder.clone()];
        }
        findings
    }

    fn file(&self, path: RepoPath, meta: &Metadata, attention: ScanDepth, findings: &mut Findings) {
        // Package managers link to the files of their own store.
        let links = stat::nlink(meta);
        findings.bytes += meta.len() / links;
        if attention != ScanDepth::Full {
            return;
        }
        // A link that is made or deleted elsewhere moves the time of change too.
        let is_written = FsTime::of_change(meta) >= self.since
            && (links == 1 || FsTime::of_write(meta) >= self.since);
        if is_written {
            findings.written.push(path);
        } else {
            findings.older_files += 1;
            let mut hasher = DefaultHasher::new();
            (&path, meta.len(), stat::modified_nanoseconds(meta)).hash(&mut hasher);
            findings.digest = findings.digest.wrapping_add(hasher.finish());
        }
    }
}
