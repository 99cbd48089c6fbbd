//! Finds what differs from HEAD in a work tree, whatever the user's settings would hide.
//!
//! `git status` is silent about an edit to a file that is marked `--assume-unchanged`, and about
//! new files under `status.showUntrackedFiles=no`. A removal that trusted it would lose them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use rayon::prelude::*;

use super::command::{Git, records};
use super::index::{Index, Stat};
use super::{Change, ChangeKind, Entry, Repo, WorkTree, case_collisions, untouched};
use crate::error::{Error, Result, cannot};
use crate::paths::{RepoPath, as_path};
use crate::system::disk;

/// With more paths than this, git is quicker without a list.
pub(super) const FEW_PATHS: usize = 100;

impl Change {
    /// Returns false for what only its user can put in order.
    pub fn can_be_committed(&self) -> bool {
        !matches!(self.kind, ChangeKind::Repository | ChangeKind::Unmerged)
            && (self.is_staged || self.is_unstaged)
    }
}

/// What `git status` reports of one work tree.
#[derive(Clone, Debug, Default)]
pub struct Status {
    pub changes: Vec<Change>,
    /// These are the ignored files, and the folders that a rule ignores whole.
    pub ignored: Vec<RepoPath>,
    /// The folders among those that git has listed.
    pub ignored_folders: BTreeSet<RepoPath>,
    /// The user has told git to pass over these files, so `git status` shows no edit of them.
    pub hidden: Vec<RepoPath>,
    pub submodules: Vec<RepoPath>,
    pub tracked_files: usize,
    /// This is true if git warned of something. It only warns of a folder that it cannot read.
    pub has_warnings: bool,
}

/// Each of these would let git trust a cache over the files.
pub(super) const DISTRUST: [&str; 5] = [
    "core.fsmonitor=false",
    "core.untrackedCache=false",
    "core.ignoreStat=false",
    "core.trustctime=true",
    "core.checkStat=default",
];

/// The index entries that `git status` does not tell about.
#[derive(Default)]
struct UnusualEntries {
    assumed_unchanged: Vec<RepoPath>,
    skipped: Vec<RepoPath>,
    submodules: Vec<RepoPath>,
    total: usize,
}

/// The files whose status is wanted.
#[derive(Clone, Copy)]
pub enum Extent<'a> {
    Everything,
    /// The answer may cover more than these paths. A few are quicker than the whole checkout.
    AtLeast(&'a [RepoPath]),
}

impl Repo {
    /// Reads the status of one of this repository's checkouts. It takes no lock, so it never gets
    /// in the way of a commit.
    pub fn status(&self, top: &Path, git_dir: &Path, extent: Extent) -> Result<Status> {
        let work_tree = WorkTree(top);
        let oid_width = self.null_oid().width();
        let index_file = git_dir.join("index");
        let index_stat = disk::metadata(&index_file)?.map(|meta| Stat::of(&meta));
        let Some(index) = Index::read(&index_file, oid_width)?.filter(Index::is_whole) else {
            return work_tree.status_from(&index_file, oid_width);
        };
        if index.is_ordinary() {
            if let Extent::AtLeast(paths) = extent
                && paths.len() <= FEW_PATHS
            {
                return read_status(work_tree, work_tree.git(), paths);
            }
            if let Some(index_stat) = index_stat
                && let Some(paths) = untouched::other_paths(self, top, git_dir, &index, index_stat)?
            {
                let mut status = Status::default();
                if !paths.is_empty() {
                    status = read_status(work_tree, work_tree.git(), &paths)?;
                }
                status.tracked_files = index.len();
                status.submodules = index.submodules();
                return Ok(status);
            }
        }

        // Git compares mtimes to the second, so it must be made to read a file that changed within one.
        let fools_git = |entry: &usize| {
            let on_disk = top.join(as_path(index.path(*entry))).symlink_metadata();
            on_disk.is_ok_and(|meta| Stat::of(&meta).differs_within_a_second(index.stat(*entry)))
        };
        let entries = (0..index.len()).into_par_iter().with_min_len(512);
        let suspects: Vec<usize> = entries.filter(fools_git).collect();
        if suspects.is_empty() {
            return work_tree.status_from(&index_file, oid_width);
        }
        let copy = ScratchIndex::empty()?;
        let forgotten = suspects.iter().map(|&entry| (entry, Stat::default()));
        index.write_with_stats(&copy.file(), forgotten)?;
        copy.copy_mtime_of(&index_file)
            .map_err(cannot("copy", &index_file))?;
        work_tree.status_from(&copy.file(), oid_width)
    }
}

impl WorkTree<'_> {
    fn status_from(self, index: &Path, oid_width: usize) -> Result<Status> {
        let mut unusual = self.unusual_entries(index, oid_width)?;
        unusual
            .skipped
            .retain(|path| disk::exists(&self.top().join(path)));
        let mut status = if unusual.assumed_unchanged.is_empty() && unusual.skipped.is_empty() {
            self.whole_status(&|| self.git().env("GIT_INDEX_FILE", index))?
        } else {
            let copy = ScratchIndex::copy_of(index)?;
            for (flag, paths) in [
                ("--no-assume-unchanged", &unusual.assumed_unchanged),
                ("--no-skip-worktree", &unusual.skipped),
            ] {
                copy.git(self)
                    .args(["update-index", flag, "-z", "--stdin"])
                    .paths(paths)
                    .run()?;
            }
            self.whole_status(&|| copy.git(self))?
        };
        status.hidden = [unusual.assumed_unchanged, unusual.skipped].concat();
        status.submodules = unusual.submodules;
        status.tracked_files = unusual.total;
        Ok(status)
    }

    /// Reads the status of all files. `git` starts a command that uses the right index.
    fn whole_status(self, git: &dyn Fn() -> Git) -> Result<Status> {
        let mut status = read_status(self, git(), &[])?;
        case_collisions::drop_false_changes(self.top(), git(), &mut status.changes)?;
        Ok(status)
    }

    fn unusual_entries(self, index: &Path, oid_width: usize) -> Result<UnusualEntries> {
        let mut unusual = UnusualEntries::default();
        if let Some(index) = Index::read(index, oid_width)?.filter(|index| index.is_ordinary()) {
            return Ok(UnusualEntries {
                total: index.len(),
                submodules: index.submodules(),
                ..unusual
            });
        }
        for record in records(
            &self
                .git()
                .args(["ls-files", "-z", "-v", "--stage", "--sparse"])
                .bytes()?,
        ) {
            let Some((about, path)) = record.split_once_str("\t") else {
                continue;
            };
            let path = RepoPath::new(path.strip_suffix(b"/").unwrap_or(path));
            let tag = about[0];
            let mode = &about[2..];
            unusual.total += 1;
            if tag.is_ascii_lowercase() {
                unusual.assumed_unchanged.push(path.clone());
            }
            if tag.eq_ignore_ascii_case(&b'S') && !mode.starts_with(b"040000") {
                unusual.skipped.push(path.clone());
            }
            if mode.starts_with(b"160000") {
                unusual.submodules.push(path);
            }
        }
        unusual.submodules.dedup();
        Ok(unusual)
    }
}

fn read_status(work_tree: WorkTree, git: Git, only: &[RepoPath]) -> Result<Status> {
    let everything = [
        "--untracked-files=all",
        "--ignored=matching",
        "--ignore-submodules=none",
    ];
    // Where the disk tells `F` from `f`, the setting would hide a new file behind a tracked one.
    let case: &[&str] = if disk::exists(&work_tree.top().join(".GIT")) {
        &[]
    } else {
        &["core.ignoreCase=false"]
    };
    // Neither `core.worktree` nor `core.bare` may aim the look at other files.
    let command = git
        .env("GIT_WORK_TREE", work_tree.top())
        .env("GIT_OPTIONAL_LOCKS", "0")
        .env("GIT_LITERAL_PATHSPECS", "1")
        .settings(DISTRUST)
        .settings(case);
    let (output, has_warnings) = command
        .args(["status", "--porcelain=v2", "-z", "--no-renames"])
        .args(everything)
        .arg("--")
        .args(only.iter().map(RepoPath::as_path))
        .bytes_and_warned()?;
    let mut status = Status {
        has_warnings,
        ..Status::default()
    };
    for record in records(&output).filter(|record| !record.starts_with(b"#")) {
        parse_record(record, &mut status).ok_or_else(|| {
            Error::failed(format!(
                "git status printed something unknown: {}",
                record.escape_ascii()
            ))
        })?;
    }
    // A sandbox may mount a device over a file that must not be made. Git lists it, and cannot add it.
    let is_special = |path: &RepoPath| {
        let meta = work_tree.top().join(path).symlink_metadata();
        meta.is_ok_and(|meta| !meta.is_file() && !meta.is_symlink() && !meta.is_dir())
    };
    status
        .changes
        .retain(|change| change.kind != ChangeKind::Untracked || !is_special(&change.path));
    Ok(status)
}

fn parse_record(record: &[u8], status: &mut Status) -> Option<()> {
    // Each kind of record has its number of fields, and its pairs of a mode and an id in the index.
    let (count, staged): (usize, &[(usize, usize)]) = match record.first()? {
        b'1' => (9, &[(4, 7)]),
        b'u' => (11, &[(3, 7), (4, 8), (5, 9)]),
        b'?' | b'!' => (2, &[]),
        _ => return None,
    };
    let fields: Vec<&[u8]> = record.splitn(count, |byte| *byte == b' ').collect();
    let listed = *fields.get(count - 1)?;
    let path = RepoPath::new(listed.strip_suffix(b"/").unwrap_or(listed));
    let kind = match record[0] {
        b'!' => {
            if listed.ends_with(b"/") {
                status.ignored_folders.insert(path.clone());
            }
            status.ignored.push(path);
            return Some(());
        }
        b'?' if listed.ends_with(b"/") => ChangeKind::Repository,
        b'?' => ChangeKind::Untracked,
        b'u' => ChangeKind::Unmerged,
        _ if fields[2].starts_with(b"S") => ChangeKind::Submodule,
        _ => ChangeKind::Tracked,
    };
    let is_staged = !staged.is_empty() && !fields[1].starts_with(b".");
    let entries = staged
        .iter()
        .filter_map(|&(mode, oid)| Entry::parse(fields[mode], fields[oid]));
    let blobs = entries
        .filter(|entry| is_staged && !entry.is_submodule())
        .map(|entry| entry.oid)
        .collect();
    let is_unstaged = staged.is_empty()
        || !(fields[1].ends_with(b".")
            || fields[1].ends_with(b"M") && fields[2].starts_with(b"S."));
    status.changes.push(Change {
        path,
        kind,
        is_staged,
        is_unstaged,
        blobs,
    });
    Some(())
}

/// An index for one question, which leaves the work tree's own alone.
pub(super) struct ScratchIndex(tempfile::TempDir);

impl ScratchIndex {
    pub fn empty() -> Result<ScratchIndex> {
        tempfile::tempdir()
            .map(ScratchIndex)
            .map_err(cannot("write in", &std::env::temp_dir()))
    }

    pub fn copy_of(index: &Path) -> Result<ScratchIndex> {
        let scratch = ScratchIndex::empty()?;
        // The mtime is read first: an index that is replaced meanwhile then only looks older.
        let copy = || -> std::io::Result<()> {
            let mtime = index.metadata()?.modified()?;
            std::fs::copy(index, scratch.file())?;
            std::fs::File::open(scratch.file())?.set_modified(mtime)
        };
        copy().map_err(cannot("copy", index))?;
        Ok(scratch)
    }

    /// Git reads the files that are as new as the index, so a copy must have the original's mtime.
    fn copy_mtime_of(&self, index: &Path) -> std::io::Result<()> {
        std::fs::File::open(self.file())?.set_modified(index.metadata()?.modified()?)
    }

    pub fn file(&self) -> PathBuf {
        self.0.path().join("index")
    }

    pub fn git(&self, work_tree: WorkTree) -> Git {
        let settings = ["core.splitIndex=false", "core.ignoreStat=false"];
        work_tree
            .git()
            .env("GIT_INDEX_FILE", self.file())
            .settings(settings)
            .without_hooks()
    }
}
