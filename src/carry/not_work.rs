//! Tells a teammate's work from the other changes that git sees in its worktree.
//!
//! `setup = "npm install"` may rewrite `package-lock.json`, and a file manager adds `.DS_Store`.
//! If those counted as work, every teammate would be blamed for a file that it does not own.
//! What `setup` left is recorded, and counts as work from the moment that someone changes it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

use super::Manifest;
use super::fingerprint::Fingerprint;
use super::litter::{self, Litter};
use crate::error::Result;
use crate::git::ChangeKind;
use crate::git::index::Index;
use crate::paths::RepoPath;
use crate::store::Worktree;
use crate::system::disk;
use crate::workspace::Admin;

const RECORD: &str = "setup.json";

/// What `setup` last did in a worktree, as it is stored.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Record {
    /// The script, once it has succeeded.
    script: Option<String>,
    changes: Vec<(RepoPath, SetupChange)>,
    /// The carried files that it edited.
    edited_copies: BTreeSet<RepoPath>,
}

/// How `setup` left one path.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct SetupChange {
    /// This is `None` for a file that it deleted.
    left: Option<Fingerprint>,
    /// `setup` changed this path when the worktree was new, and nobody else was there.
    is_certain: bool,
}

impl SetupChange {
    fn still_holds(&self, top: &Path, path: &RepoPath) -> bool {
        match &self.left {
            Some(fingerprint) => fingerprint.fits(top, path),
            None => matches!(disk::metadata(&top.join(path)), Ok(None)),
        }
    }
}

/// The uncommitted paths of one worktree that are not its teammate's work.
#[derive(Clone, Debug, Default)]
pub struct NotWork {
    by_setup: BTreeMap<RepoPath, SetupChange>,
    index_file: PathBuf,
    /// The paths in the index. They are read when litter is first met, and are `None` if unknown.
    tracked: OnceLock<Option<BTreeSet<RepoPath>>>,
}

impl NotWork {
    pub fn read(admin: &Admin) -> Result<NotWork> {
        let record = read_record(admin)?.unwrap_or_default();
        Ok(NotWork {
            by_setup: record.changes.into_iter().collect(),
            index_file: admin.0.join("index"),
            tracked: OnceLock::new(),
        })
    }

    /// Tells whether the file on disk is as `setup` left it, or is litter that git does not track.
    ///
    /// It says nothing about what is staged for the path.
    pub fn covers(&self, top: &Path, path: &RepoPath) -> bool {
        self.is_by_setup(top, path) || self.litter(top, path).is_some()
    }

    /// Tells whether a path that [`NotWork::covers`] can be deleted without a rescue.
    pub fn is_reproducible(&self, top: &Path, path: &RepoPath) -> bool {
        let change = self.setup_change(top, path);
        change.is_some_and(|change| change.is_certain)
            || self.litter(top, path) == Some(Litter::Worthless)
    }

    pub(super) fn is_by_setup(&self, top: &Path, path: &RepoPath) -> bool {
        self.setup_change(top, path).is_some()
    }

    fn setup_change(&self, top: &Path, path: &RepoPath) -> Option<&SetupChange> {
        let change = self.by_setup.get(path)?;
        change.still_holds(top, path).then_some(change)
    }

    fn litter(&self, top: &Path, path: &RepoPath) -> Option<Litter> {
        let kind = litter::classify(top, path)?;
        let tracked = self.tracked.get_or_init(|| paths_in(&self.index_file));
        let is_untracked = tracked.as_ref().is_some_and(|all| !all.contains(path));
        is_untracked.then_some(kind)
    }
}

fn paths_in(index_file: &Path) -> Option<BTreeSet<RepoPath>> {
    const OID_WIDTHS: [usize; 2] = [20, 32];
    let read = |width| Index::read(index_file, width).ok()?;
    let index = OID_WIDTHS.into_iter().find_map(read)?;
    let paths = (0..index.len()).map(|n| RepoPath::new(index.path(n)));
    index.is_whole().then(|| paths.collect())
}

fn read_record(admin: &Admin) -> Result<Option<Record>> {
    disk::read_json(&admin.note(RECORD))
}

/// Whether anyone can have worked in a worktree yet.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    New,
    InUse,
}

/// One run of `setup`, which is watched to see what it changes.
pub struct SetupRun<'a> {
    worktree: &'a Worktree,
    admin: Admin,
    stage: Stage,
    record: Record,
    /// The uncommitted paths that were the teammate's work before the run.
    work: BTreeSet<RepoPath>,
    untouched_copies: Vec<RepoPath>,
}

impl<'a> SetupRun<'a> {
    /// Records that a new worktree has had no `setup` yet.
    pub fn record_none(admin: &Admin) -> Result<()> {
        disk::write_json(&admin.note(RECORD), &Record::default())
    }

    /// Has `setup` run again at the next refresh.
    pub fn mark_as_due(admin: &Admin) -> Result<()> {
        let mut record = read_record(admin)?.unwrap_or_default();
        record.script = None;
        disk::write_json(&admin.note(RECORD), &record)
    }

    /// Tells whether `script` is the last one to have run, and succeeded. `None` means unknown.
    pub fn has_succeeded(admin: &Admin, script: &str) -> Result<Option<bool>> {
        let record = read_record(admin)?;
        Ok(record.map(|record| record.script.as_deref() == Some(script)))
    }

    /// Returns the last script to have run, if it succeeded.
    pub fn last_success(admin: &Admin) -> Result<Option<String>> {
        Ok(read_record(admin)?.and_then(|record| record.script))
    }

    /// Tells whether the last run changed one of these paths.
    pub fn changed_any(admin: &Admin, paths: &BTreeSet<&RepoPath>) -> Result<bool> {
        let record = read_record(admin)?.unwrap_or_default();
        let changes = record.changes.iter().map(|(path, _)| path);
        let mut changed = changes.chain(&record.edited_copies);
        Ok(changed.any(|path| paths.contains(path)))
    }

    pub fn start(worktree: &'a Worktree, admin: Admin, stage: Stage) -> Result<SetupRun<'a>> {
        let top = &worktree.path;
        let mut work = BTreeSet::new();
        if stage == Stage::InUse {
            let not_work = NotWork::read(&admin)?;
            work = changed_files(worktree, &admin)?;
            work.retain(|path| !not_work.is_by_setup(top, path));
        }
        let manifest = Manifest::read(&admin)?;
        let untouched = manifest.paths().filter(|it| manifest.is_untouched(top, it));
        let untouched_copies = untouched.cloned().collect();
        // A run that fails or is cut short must be repeated.
        SetupRun::mark_as_due(&admin)?;
        Ok(SetupRun {
            worktree,
            record: read_record(&admin)?.unwrap_or_default(),
            admin,
            stage,
            work,
            untouched_copies,
        })
    }

    /// Records what has changed since the start. `succeeded` is the script, unless it failed.
    pub fn finish(mut self, succeeded: Option<&str>) -> Result<()> {
        let top = &self.worktree.path;
        let earlier: BTreeMap<_, _> = self.record.changes.drain(..).collect();
        for path in changed_files(self.worktree, &self.admin)?.difference(&self.work) {
            // What cannot be read, or is no file, stays the teammate's to deal with.
            let left = match Fingerprint::of(top, path) {
                Ok(None) if !disk::exists(&top.join(path)) => None,
                Ok(Some(fingerprint)) => Some(fingerprint),
                _ => continue,
            };
            let was_certain = earlier.get(path).is_some_and(|it| it.is_certain);
            let is_certain = self.stage == Stage::New || was_certain;
            let change = SetupChange { left, is_certain };
            self.record.changes.push((path.clone(), change));
        }
        self.accept_edited_copies()?;
        self.record.script = succeeded.map(str::to_owned);
        disk::write_json(&self.admin.note(RECORD), &self.record)
    }

    /// Lets the copies that `setup` edited count as untouched.
    fn accept_edited_copies(&mut self) -> Result<()> {
        let top = &self.worktree.path;
        let mut manifest = Manifest::read(&self.admin)?;
        for path in &self.untouched_copies {
            // In a worktree in use, an edit of any other copy may be the teammate's.
            let is_certain = self.stage == Stage::New || self.record.edited_copies.contains(path);
            if is_certain
                && !manifest.is_untouched(top, path)
                && let Ok(Some(copy)) = Fingerprint::of(top, path)
                && let Some(original) = manifest.original(path).cloned()
            {
                manifest.insert(path, original, copy);
                self.record.edited_copies.insert(path.clone());
            }
        }
        if self.record.edited_copies.is_empty() {
            return Ok(());
        }
        manifest.write(&self.admin)
    }
}

fn changed_files(worktree: &Worktree, admin: &Admin) -> Result<BTreeSet<RepoPath>> {
    let status = worktree
        .work_tree()
        .status(&admin.0, worktree.base.width())?;
    let is_file = |kind| matches!(kind, ChangeKind::Tracked | ChangeKind::Untracked);
    let files = status.changes.into_iter().filter(|it| is_file(it.kind));
    Ok(files.map(|change| change.path).collect())
}
