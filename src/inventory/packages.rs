//! Tells whether installed packages are still as their install left them.
//!
//! `npm install` does not notice that someone has patched or deleted `node_modules/ms/index.js`. The
//! patch may be the only copy, and must not reach the next teammate. So the end of each install is
//! recorded, with a digest of the files' names, sizes and mtimes.

use std::collections::BTreeSet;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::Baseline;
use super::caches::may_be_built;
use super::scan::{Findings, Scan, ScanDepth};
use crate::error::Result;
use crate::paths::RepoPath;
use crate::system::disk::{self, FsTime};
use crate::tools::{self, FolderKind};

/// How `setup`, or a copy from the lead, left one folder of packages.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Install {
    /// Whatever was written there from this file system time on is a patch.
    pub finished: FsTime,
    /// This is `None` once it is known that the packages are not as an install would leave them.
    pub digest: Option<u64>,
    /// The digest that the lead's folder had, if this one began as a copy of that.
    pub copied_from: Option<u64>,
}

/// A folder of packages as it is now.
pub struct Packages {
    pub findings: Findings,
    /// Whether they are as the install left them, once any added files are taken out.
    pub are_intact: bool,
    since: FsTime,
}

impl Packages {
    /// Where teamtree has not seen the install, it goes by the package manager's own record. Without
    /// that too, every file counts as a patch.
    pub fn examine(top: &Path, folder: &RepoPath, install: Option<&Install>) -> Packages {
        let since = match install {
            Some(install) => install.finished,
            None => tools::installed_at(&top.join(folder)).unwrap_or(FsTime::EVER),
        };
        let findings = scan(top, folder, since);
        Packages {
            are_intact: match install {
                Some(install) => install.digest == Some(findings.digest),
                None => findings.written.is_empty(),
            },
            findings,
            since,
        }
    }

    /// If there are patches, returns the file system time from which a write counts as one.
    pub fn patched_since(&self) -> Option<FsTime> {
        (!self.findings.written.is_empty()).then_some(self.since)
    }
}

impl Install {
    /// Records an install that has just ended.
    pub fn record(top: &Path, folder: &RepoPath, copied_from: Option<u64>) -> Result<Install> {
        Ok(Install {
            finished: FsTime::now_in(top)?,
            digest: Some(digest(top, folder)),
            copied_from,
        })
    }
}

pub fn digest(top: &Path, folder: &RepoPath) -> u64 {
    scan(top, folder, FsTime::NEVER).digest
}

/// Tells whether packages began as a copy of the lead's, and the lead's are still the same.
pub fn equal_the_leads(baseline: &Baseline, lead: &Path, folder: &RepoPath) -> bool {
    let copied_from = baseline
        .packages
        .get(folder)
        .and_then(|own| own.copied_from);
    copied_from.is_some_and(|then| then == digest(lead, folder))
}

/// Tells whether a new install on these packages could differ from one into an empty folder, once
/// these files have changed.
pub fn cannot_be_updated(top: &Path, folder: &RepoPath, changed: &[RepoPath]) -> bool {
    // An installer does not take back a patch that it has applied.
    let is_patch = |path: &RepoPath| path.as_bytes().ends_with(b".patch");
    // Most of Python's installers leave a package that is no longer listed.
    changed.iter().any(is_patch)
        || (tools::is_virtual_environment(&top.join(folder))
            && changed.iter().any(tools::may_list_python_packages))
}

/// Tells whether anything has written into the packages since their installer ended. A `postinstall`
/// script may generate code there, from any file of the project. Where no installer has left its
/// record, all of them may have been generated.
pub fn have_more_than_installed(top: &Path, folder: &RepoPath) -> bool {
    tools::installed_at(&top.join(folder))
        .is_none_or(|end| !scan(top, folder, end).written.is_empty())
}

/// Finds the folders of packages among ignored paths. Git lists one that ignores itself by its parts.
pub fn folders_among(top: &Path, ignored: &[RepoPath]) -> BTreeSet<RepoPath> {
    let holds_packages = |folder: &RepoPath| {
        let on_disk = top.join(folder);
        tools::holds_packages(&on_disk) && disk::is_folder(&on_disk)
    };
    let whole = |part: &RepoPath| part.folders().chain([part.clone()]).find(holds_packages);
    ignored.iter().filter_map(whole).collect()
}

/// Tells whether a virtual environment counts on files that its install has built outside of it.
///
/// An editable install may write `_version.py` among the sources, and does not do so twice.
pub fn rely_on_output(
    top: &Path,
    folder: &RepoPath,
    ignored: &[RepoPath],
    baseline: &Baseline,
) -> bool {
    let is_in_cache = |path: &RepoPath| {
        let mut steps = path.folders().chain([path.clone()]);
        steps.any(|step| tools::made_by_a_tool(&top.join(step)) == Some(FolderKind::Cache))
    };
    let is_carried =
        |path: &RepoPath| baseline.has_copy(path) || baseline.copies_in(path).next().is_some();
    let is_output = |path: &RepoPath| may_be_built(path) && !is_carried(path) && !is_in_cache(path);
    tools::is_virtual_environment(&top.join(folder)) && ignored.iter().any(is_output)
}

/// Lists what people have put directly into a virtual environment, and is no part of it.
pub(super) fn foreign_parts(top: &Path, folder: &RepoPath) -> Vec<RepoPath> {
    let on_disk = top.join(folder);
    if !tools::is_virtual_environment(&on_disk) {
        return Vec::new();
    }
    let children = disk::children(&on_disk).unwrap_or_default();
    let paths = children
        .iter()
        .filter_map(|child| RepoPath::below(top, child));
    paths
        .filter(|path| !tools::is_standard_in_venv(path.file_name()))
        .collect()
}

fn scan(top: &Path, folder: &RepoPath, since: FsTime) -> Findings {
    let foreign = foreign_parts(top, folder);
    let attention = |path: &RepoPath| {
        if foreign.contains(path) {
            ScanDepth::None
        } else if tools::is_written_in_use(path.file_name()) {
            ScanDepth::NotItsWrites
        } else {
            ScanDepth::Full
        }
    };
    let scan = Scan {
        top,
        since,
        attention: &attention,
    };
    scan.of(folder)
}
