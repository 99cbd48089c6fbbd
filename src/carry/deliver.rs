//! Carries out a plan in worktrees. It never writes through a link, or over a tracked file or an
//! edit.

use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::copy::{ATTEMPTS, Content, Copier, UNQUOTABLE};
use super::values::LARGEST_SEARCHED;
use super::{CarryPlan, Item, Note, NoteKind, SecretHash, exclude};
use crate::error::Result;
use crate::git::Oid;
use crate::inventory::packages::{self, Install};
use crate::inventory::{Baseline, Fingerprint};
use crate::paths::RepoPath;
use crate::store::{Store, Worktree, set_aside};
use crate::system::{dates, disk, interrupt};
use crate::team::Repository;
use crate::tools;

/// SQLite keeps a database's latest changes in files with these endings, beside the database.
const JOURNALS: [&str; 2] = ["-wal", "-journal"];
/// This file is there while a program has the database open. SQLite makes it anew.
const SHARED_MEMORY: &str = "-shm";

/// What was put into a worktree.
#[derive(Default)]
pub struct Delivery {
    pub written: Vec<RepoPath>,
    pub notes: Vec<Note>,
}

/// Makes the copies that are missing, and replaces the untouched ones whose original has changed.
///
/// All of the worktrees are at `commit` and get the same files, so the result is the first one's,
/// with the notes of all.
pub fn deliver(
    repository: &Repository,
    worktrees: &[Worktree],
    commit: Oid,
    plan: &CarryPlan,
) -> Result<Delivery> {
    let deliveries: Vec<Delivery> = worktrees
        .par_iter()
        .map(|worktree| {
            // The copies that were made before a failure are carried files all the same.
            Baseline::update(&repository.git_dir_of(worktree)?, |baseline| {
                deliver_to(repository, worktree, baseline, commit, plan)
            })?
        })
        .collect::<Result<_>>()?;
    let combined = deliveries.into_iter().reduce(|mut first, other| {
        first.notes.extend(other.notes);
        first
    });
    let (Some(first), Some(mut delivery)) = (worktrees.first(), combined) else {
        return Ok(Delivery::default());
    };
    for path in make_ignored(repository, first, &delivery.written)? {
        for worktree in worktrees {
            disk::remove_all(&worktree.path.join(&path))?;
            Baseline::update(&repository.git_dir_of(worktree)?, |baseline| {
                baseline.forget_copy(&path)
            })?;
        }
        let detail = "a `!` rule keeps git from ignoring it in the worktree";
        delivery.notes.retain(|note| note.path != path);
        delivery
            .notes
            .push(Note::new(NoteKind::Skipped, &path, detail));
        delivery.written.retain(|written| *written != path);
    }
    Ok(delivery)
}

/// Makes git ignore the paths, and returns those for which that fails.
fn make_ignored(
    repository: &Repository,
    worktree: &Worktree,
    paths: &[RepoPath],
) -> Result<Vec<RepoPath>> {
    if paths.is_empty() {
        return Ok(Vec::new());
    }
    let visible = worktree.work_tree().not_ignored(paths)?;
    if visible.is_empty() {
        return Ok(visible);
    }
    repository
        .store
        .update(|_| exclude::add(&repository.here.common, &visible))?;
    worktree.work_tree().not_ignored(&visible)
}

fn deliver_to(
    repository: &Repository,
    worktree: &Worktree,
    baseline: &mut Baseline,
    commit: Oid,
    plan: &CarryPlan,
) -> Result<Delivery> {
    let oldest_source = baseline.oldest_checkout(dates::of_time(worktree.created));
    let mut receiver = Receiver {
        store: &repository.store,
        set_aside_id: set_aside::new_id(&worktree.name),
        lead: &worktree.lead,
        top: &worktree.path,
        copier: Copier::new(worktree, &repository.here.common, oldest_source),
        baseline,
        new_folders: Vec::new(),
        delivery: Delivery::default(),
    };
    let delivered = receiver.receive_all(repository, worktree, commit, plan);
    for (folder, mode) in receiver.new_folders.iter().rev() {
        disk::set_mode(folder, *mode)?;
    }
    delivered.map(|()| receiver.delivery)
}

/// A sparse checkout lacks files that it tracks, so the commit decides and not the disk.
fn is_tracked(repository: &Repository, commit: Oid, path: &RepoPath) -> Result<bool> {
    for step in path.folders().chain([path.clone()]) {
        if repository.git()?.file_entry(commit, &step)?.is_some() {
            return Ok(true);
        }
    }
    Ok(false)
}

fn with_ending(path: &RepoPath, ending: &str) -> RepoPath {
    RepoPath::new([path.as_bytes(), ending.as_bytes()].concat())
}

/// Tells whether a file is dealt with as a part of a database that the plan has.
pub(super) fn belongs_to_database(path: &RepoPath, plan: &CarryPlan) -> bool {
    let mut endings = JOURNALS.iter().chain([&SHARED_MEMORY]);
    let database = endings.find_map(|ending| path.as_bytes().strip_suffix(ending.as_bytes()));
    database.is_some_and(|database| matches!(plan.items.get(database), Some(Item::File)))
}

/// One worktree, while things are carried into it.
struct Receiver<'a> {
    store: &'a Store,
    /// Outdated copies are set aside under this id.
    set_aside_id: String,
    lead: &'a Path,
    top: &'a Path,
    copier: Copier<'a>,
    baseline: &'a mut Baseline,
    /// A new folder stays private until it is full, and then gets the mode that is noted here.
    new_folders: Vec<(PathBuf, u32)>,
    delivery: Delivery,
}

impl Receiver<'_> {
    fn receive_all(
        &mut self,
        repository: &Repository,
        worktree: &Worktree,
        commit: Oid,
        plan: &CarryPlan,
    ) -> Result<()> {
        for (path, item) in &plan.items {
            if is_tracked(repository, commit, path)? || !self.make_folders_for(path)? {
                self.skip(path, "the worktree has a tracked file or a link in its way");
                continue;
            }
            match item {
                Item::Folder => self.make_folder(path)?,
                Item::Link(target) => self.make_link(path, target)?,
                Item::File if belongs_to_database(path, plan) => {}
                Item::File if worktree.adopted_into.is_some() && self.has_uncarried_file(path) => {
                    self.record_uncarried_file(path)?;
                }
                Item::File => self.copy_file(path)?,
                Item::Cache if repository.git()?.entry(commit, path)?.is_some() => {
                    self.skip(path, "git tracks files in it");
                }
                Item::Cache => self.copy_cache(path)?,
            }
        }
        Ok(())
    }

    /// Tells whether the worktree has a file at this path that teamtree did not put there.
    fn has_uncarried_file(&self, path: &RepoPath) -> bool {
        !self.baseline.has_copy(path) && disk::exists(&self.top.join(path))
    }

    /// Records a settings file that an adopted worktree had already. It is secret, and counts as
    /// edited.
    fn record_uncarried_file(&mut self, path: &RepoPath) -> Result<()> {
        if let Some(found @ Fingerprint::File { .. }) = Fingerprint::of(self.top, path)? {
            self.baseline.add_copy(path, found, None);
            self.note_secrets(path)?;
        }
        Ok(())
    }

    fn note_secrets(&mut self, path: &RepoPath) -> Result<()> {
        let hashes = SecretHash::all_in(self.top, path)?;
        self.baseline.secret_values.extend(hashes);
        Ok(())
    }

    /// Returns false if something else stands in the place of one of the folders.
    fn make_folders_for(&mut self, path: &RepoPath) -> Result<bool> {
        for folder in path.folders() {
            self.make_folder(&folder)?;
            if !disk::is_folder(&self.top.join(&folder)) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn make_folder(&mut self, path: &RepoPath) -> Result<()> {
        let copy = self.top.join(path);
        if disk::exists(&copy) {
            return Ok(());
        }
        disk::create_private_folder(&copy)?;
        if let Some(original) = disk::metadata(&self.lead.join(path))? {
            self.new_folders.push((copy, disk::mode(&original)));
        }
        Ok(())
    }

    fn make_link(&mut self, path: &RepoPath, target: &Path) -> Result<()> {
        let link = self.top.join(path);
        let wanted = Fingerprint::Link(target.into());
        let is_current = self.baseline.original(path) == Some(&wanted);
        if disk::exists(&link) && (is_current || !self.baseline.is_untouched(self.top, path)) {
            return Ok(());
        }
        disk::remove_all(&link)?;
        disk::create_link(target, &link)?;
        self.baseline.add_copy(path, wanted.clone(), Some(wanted));
        self.delivery.written.push(path.clone());
        Ok(())
    }

    fn copy_cache(&mut self, path: &RepoPath) -> Result<()> {
        if disk::exists(&self.top.join(path)) {
            return Ok(());
        }
        let holds_packages = tools::holds_packages(&self.lead.join(path));
        let leads_digest = holds_packages.then(|| packages::digest(self.lead, path));
        match self.copier.copy_cache(path) {
            Ok(()) => {
                if holds_packages {
                    let install = Install::record(self.top, path, leads_digest)?;
                    self.baseline.packages.insert(path.clone(), install);
                }
                self.delivery.written.push(path.clone());
            }
            // A missing cache does no harm, since its tool can fill it again.
            Err(error) => self.skip(path, error.message()),
        }
        interrupt::check()
    }

    /// Copies a file together with the journals that it has if it is a database.
    fn copy_file(&mut self, path: &RepoPath) -> Result<()> {
        let mut files = vec![path.clone()];
        files.extend(JOURNALS.map(|ending| with_ending(path, ending)));
        let Ok(originals) = fingerprints(self.lead, &files) else {
            self.skip(path, "it cannot be read");
            return Ok(());
        };
        if !self.needs_copy(&files, &originals) {
            return Ok(());
        }
        // The old copy may be the last, if the lead has overwritten its `.env` by mistake. Large
        // files are mostly databases, which would pile up with each sync.
        if disk::size(&self.top.join(path)) <= LARGEST_SEARCHED {
            set_aside::put(self.store, &self.set_aside_id, self.top, &files)?;
        }
        for _ in 0..ATTEMPTS {
            self.remove(&files)?;
            if let Some(originals) = self.copy_if_unchanging(&files)? {
                return self.finish_copies(&files, originals);
            }
        }
        self.remove(&files)?;
        self.skip(path, "it kept changing while it was copied");
        Ok(())
    }

    /// Tells whether the copy is missing or out of date, and nothing of the teammate's is there.
    fn needs_copy(&self, files: &[RepoPath], originals: &[Option<Fingerprint>]) -> bool {
        let exists = |path: &RepoPath| disk::exists(&self.top.join(path));
        let is_edited =
            |path: &RepoPath| exists(path) && !self.baseline.is_untouched(self.top, path);
        let is_open = exists(&with_ending(&files[0], SHARED_MEMORY));
        if originals[0].is_none() || is_open || files.iter().any(is_edited) {
            return false;
        }
        let mut pairs = files.iter().zip(originals);
        !exists(&files[0]) || pairs.any(|(path, now)| self.baseline.original(path) != now.as_ref())
    }

    /// Copies the files, and returns their fingerprints unless they changed in the meantime.
    fn copy_if_unchanging(&self, files: &[RepoPath]) -> Result<Option<Vec<Option<Fingerprint>>>> {
        for path in files {
            let original = self.lead.join(path);
            if original.symlink_metadata().is_ok_and(|meta| meta.is_file())
                && let Err(error) = disk::copy_file(&original, &self.top.join(path))
                && disk::exists(&original)
            {
                disk::remove_all(&self.top.join(path))?;
                return Err(error);
            }
        }
        let copies = fingerprints(self.top, files)?;
        let is_unchanged = fingerprints(self.lead, files).is_ok_and(|now| now == copies);
        Ok(is_unchanged.then_some(copies))
    }

    fn finish_copies(
        &mut self,
        files: &[RepoPath],
        originals: Vec<Option<Fingerprint>>,
    ) -> Result<()> {
        for (path, original) in files.iter().zip(originals) {
            let Some(original) = original else {
                self.baseline.forget_copy(path);
                continue;
            };
            self.note_secrets(path)?;
            let mut copy = original.clone();
            match self.copier.adapt(path)? {
                Content::Unchanged => {}
                Content::NamesTheLead => self.note(NoteKind::Shared, path, UNQUOTABLE),
                Content::Rewritten => {
                    copy = Fingerprint::of(self.top, path)?.unwrap_or(copy);
                    let detail = "it names the worktree in place of the lead checkout";
                    self.note(NoteKind::Rewritten, path, detail);
                }
            }
            self.baseline.add_copy(path, original, Some(copy));
            self.delivery.written.push(path.clone());
        }
        Ok(())
    }

    fn remove(&self, files: &[RepoPath]) -> Result<()> {
        for file in files.iter().map(|path| self.top.join(path)) {
            if disk::exists(&file) {
                disk::remove_all(&file)?;
            }
        }
        Ok(())
    }

    fn skip(&mut self, path: &RepoPath, why: impl Into<String>) {
        self.note(NoteKind::Skipped, path, why);
    }

    fn note(&mut self, kind: NoteKind, path: &RepoPath, detail: impl Into<String>) {
        self.delivery.notes.push(Note::new(kind, path, detail));
    }
}

/// Returns a fingerprint for each path, or `None` where the path is not a regular file.
fn fingerprints(top: &Path, files: &[RepoPath]) -> Result<Vec<Option<Fingerprint>>> {
    let of_file = |path: &RepoPath| match top.join(path).symlink_metadata() {
        Ok(meta) if meta.is_file() => Fingerprint::of(top, path),
        _ => Ok(None),
    };
    files.iter().map(of_file).collect()
}
