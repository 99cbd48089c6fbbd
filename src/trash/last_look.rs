//! Looks once more at a removed worktree's files, just before they are deleted or used again.
//!
//! A process that teamtree cannot see, as in a container, may still write through a file or a folder
//! that it has open. What it has written since the inventory goes to the rescue's `late/`.

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::inventory::scan::{Findings, Scan, ScanDepth};
use crate::paths::RepoPath;
use crate::store::{Store, log};
use crate::system::disk::{self, FsTime};
use crate::text;

/// What is needed to tell a late write in a folder whose inventory has been taken.
#[derive(Clone, Serialize, Deserialize)]
pub struct LastLook {
    /// The id of the rescue that gets what is found.
    pub rescue: String,
    pub inspected: FsTime,
    /// Writes in these folders mean nothing.
    #[serde(default)]
    pub caches: Vec<RepoPath>,
}

impl LastLook {
    /// Makes a last look that ignores writes, and rescues only repositories and what is unreadable.
    pub fn for_repositories_only(rescue: String) -> LastLook {
        LastLook {
            rescue,
            inspected: FsTime::NEVER,
            caches: Vec::new(),
        }
    }

    fn scan(&self, tree: &Path, for_caches: ScanDepth) -> Findings {
        let attention = |path: &RepoPath| match path.as_bytes() {
            b".git" => ScanDepth::None,
            _ if self.caches.binary_search(path).is_ok() => for_caches,
            _ => ScanDepth::Full,
        };
        let scan = Scan {
            top: tree,
            since: self.inspected,
            attention: &attention,
        };
        scan.of(&RepoPath::default())
    }

    /// Counts the files outside of the caches, unless anything has been written there.
    pub fn count_if_untouched(&self, tree: &Path) -> Option<usize> {
        let findings = self.scan(tree, ScanDepth::None);
        findings.is_unremarkable().then_some(findings.older_files)
    }

    /// Moves what it finds into the rescue, and lists that.
    pub fn rescue_from(&self, store: &Store, tree: &Path) -> Result<Vec<RepoPath>> {
        let findings = self.scan(tree, ScanDepth::NotItsWrites);
        let mut paths = [findings.written, findings.repositories, findings.unreadable].concat();
        paths.sort();
        let late = store.rescue_folder(&self.rescue).join(Store::LATE_FILES);
        for path in &paths {
            if disk::metadata_in(tree, path)?.is_some() {
                disk::move_all(&tree.join(path), &late.join(path))?;
            }
        }
        if !paths.is_empty() {
            let detail = format!("{} to {}", text::list(&paths), text::path(&late));
            store.log(log::Kind::Rescue, None, detail);
        }
        Ok(paths)
    }
}
