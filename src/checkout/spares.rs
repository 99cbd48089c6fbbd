//! Keeps a removed worktree as a spare, and hands it to a new one.
//!
//! ```text
//! GIT/teamtree/spares/ID/spare.json   whose it was, its size, and when it expires
//!                        tree/        the tracked files that are proven to equal their blobs
//!                        index        their stat data
//!                        caches/      the tools' own folders, such as target and node_modules
//! ```
//!
//! A file is used again only if its inode, size and both times are still as in that index, to the
//! nanosecond. Its change time moves with any edit or `chmod`, and cannot be set back.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::site::Site;
use crate::carry::Fingerprint;
use crate::error::{Error, Result, cannot};
use crate::git::index::{Index, Stat};
use crate::git::{Entry, Oid};
use crate::names::{Id, Name};
use crate::paths::{DiskPath, RepoPath, as_path};
use crate::safety::trash;
use crate::store::journal::step;
use crate::store::{Settings, State, Store, Worktree};
use crate::system::disk;
use crate::system::open_folder::OpenFolder;
use crate::system::prune::{Choice, prune};
use crate::workspace::{Admin, Workspace};

const FOLDER: &str = "spares";
const RECORD: &str = "spare.json";
pub const TREE: &str = "tree";
pub const INDEX: &str = "index";
pub const CACHES: &str = "caches";
/// The name of the note that holds a worktree's index with only the files that teamtree wrote.
pub const PRISTINE: &str = "pristine-index";
/// The name of the note that holds the rest of a spare while a worktree is made from it.
const ADOPTED: &str = "spare";

/// One spare, as its record tells of it.
#[derive(Serialize, Deserialize)]
pub struct Spare {
    #[serde(skip)]
    pub folder: PathBuf,
    /// The worktree that it was.
    pub name: Name,
    pub path: DiskPath,
    pub root: DiskPath,
    pub home: Option<Id>,
    pub is_trial: bool,
    pub carries: bool,
    pub head: Oid,
    pub caches: Vec<RepoPath>,
    /// The carried files from which the caches were built, each with its original unless it was edited.
    pub copies: Vec<(RepoPath, Option<Fingerprint>)>,
    pub bytes: u64,
    pub kept: Timestamp,
    pub expires: Timestamp,
}

impl Spare {
    fn read(folder: PathBuf) -> Option<Spare> {
        let spare: Spare = disk::read_json(&folder.join(RECORD)).ok()??;
        Some(Spare { folder, ..spare })
    }

    /// Tells whether its teammate had an untouched copy of this very file.
    pub(super) fn had_copy(&self, path: &RepoPath, original: Option<&Fingerprint>) -> bool {
        let fits = |(it, was): &(_, Option<_>)| it == path && was.as_ref() == original;
        original.is_some() && self.copies.iter().any(fits)
    }

    /// Tools write the worktree's path into their caches, and may write its settings there too.
    fn is_warm_for(&self, worktree: &Worktree) -> bool {
        self.path == worktree.path && self.carries == worktree.carries
    }
}

/// Lists the folders of all spares, whether or not they can be used.
pub fn folders(store: &Store) -> Result<Vec<PathBuf>> {
    disk::children(&store.path(FOLDER))
}

/// Lists the spares that can be used, the oldest first.
pub fn list(store: &Store) -> Result<Vec<Spare>> {
    let mut spares = Vec::from_iter(folders(store)?.into_iter().filter_map(Spare::read));
    spares.retain(|spare| spare.expires > Timestamp::now());
    spares.sort_by_key(|spare| spare.kept);
    Ok(spares)
}

/// Lists the spares of trial worktrees in `root`. A new trial takes the name of one.
pub fn of_trials(store: &Store, root: &Path) -> Result<Vec<Spare>> {
    let mut spares = list(store)?;
    spares.retain(|spare| spare.is_trial && *spare.root == *root);
    Ok(spares)
}

/// Throws away the spares that have had their days, or whose record cannot be read.
pub fn drop_expired(store: &Store) -> Result<()> {
    let all = folders(store)?;
    let usable = list(store)?;
    for folder in all {
        if usable.iter().all(|spare| spare.folder != folder) {
            // Another command may have taken it a moment ago.
            let _ = trash::throw_away(store, &folder);
        }
    }
    Ok(())
}

/// Returns how many bytes all spares may take: their budget, but a quarter of the free disk at most.
pub fn budget(store: &Store, settings: &Settings) -> u64 {
    let disk = rustix::fs::statvfs(store.path(""));
    let free = disk.map_or(0, |disk| disk.f_bavail.saturating_mul(disk.f_frsize));
    settings.spare_bytes().min(free / 4)
}

/// Adds the spare that lies in its `folder`, and throws away the oldest that no longer fit.
pub fn shelve(store: &Store, spare: &Spare, settings: &Settings) -> Result<()> {
    disk::write_json(&spare.folder.join(RECORD), spare)?;
    let _held = store.hold()?;
    let Some(mut bytes_left) = budget(store, settings).checked_sub(spare.bytes) else {
        return Ok(());
    };
    let mut teammates = usize::from(!spare.is_trial);
    for other in list(store)?.iter().rev() {
        let has_place = other.is_trial || teammates < settings.spares;
        if has_place && other.bytes <= bytes_left && other.path != spare.path {
            bytes_left -= other.bytes;
            teammates += usize::from(!other.is_trial);
        } else {
            trash::throw_away(store, &other.folder)?;
        }
    }
    let name = Id::random().to_string();
    disk::rename(&spare.folder, &store.folder(FOLDER)?.join(name))
}

/// Picks the spare for a new worktree: its own, or else one that is little loss.
///
/// Caches are of no use at another path. So a stranger takes a spare that has some only if all
/// places are taken, since its own cleanup would push that one out anyway.
fn choose(spares: Vec<Spare>, worktree: &Worktree, state: &State, limit: usize) -> Option<Spare> {
    let is_full = spares.iter().filter(|it| !it.is_trial).count() >= limit;
    let rank = |spare: &Spare| match () {
        () if spare.path == worktree.path => Some(0),
        () if !worktree.sparse.is_empty() || state.worktrees().any(|it| it.path == spare.path) => {
            None
        }
        () if spare.caches.is_empty() => Some(1),
        () => (is_full && !spare.is_trial).then_some(2),
    };
    let ranked = spares.into_iter().filter_map(|it| Some((rank(&it)?, it)));
    ranked.min_by_key(|(rank, _)| *rank).map(|(_, spare)| spare)
}

/// Puts a spare in the place of an empty worktree, if one suits it. The caller holds the lock.
pub(super) fn adopt(
    ws: &Workspace,
    worktree: &Worktree,
    admin: &Admin,
    state: &State,
    limit: usize,
) -> Result<()> {
    let Some(spare) = choose(list(&ws.store)?, worktree, state, limit) else {
        return Ok(());
    };
    let tree = spare.folder.join(TREE);
    // Folders with different modes were made under different umasks, as were their files.
    let mode_of = |path: &Path| Ok::<_, Error>(disk::metadata(path)?.map(|meta| disk::mode(&meta)));
    if !disk::is_folder(&tree) || mode_of(&tree)? != mode_of(&worktree.path)? {
        return trash::throw_away(&ws.store, &spare.folder);
    }

    disk::remove_all(&tree.join(".git"))?;
    // This fails if the worktrees are on another file system, where a spare is of no use.
    if std::fs::rename(worktree.path.join(".git"), tree.join(".git")).is_err() {
        return Ok(());
    }
    step();
    disk::rename(&tree, &worktree.path)?;
    disk::rename(&spare.folder, &admin.note(ADOPTED))
}

/// Returns the spare that a worktree is being made from, if it was at the same path before.
pub(super) fn warm_one(worktree: &Worktree, admin: &Admin) -> Option<Spare> {
    Spare::read(admin.note(ADOPTED)).filter(|spare| spare.is_warm_for(worktree))
}

/// Throws away what a finished worktree has not used of its spare.
pub(super) fn drop_rest(store: &Store, admin: &Admin) -> Result<()> {
    let rest = admin.note(ADOPTED);
    if disk::walk(&rest.join(CACHES)).any(|it| !it.file_type().is_dir()) {
        trash::throw_away(store, &rest)
    } else {
        disk::remove_all(&rest)
    }
}

/// Deletes all that an adopted spare holds but the files that `wanted` needs, and lists those.
///
/// At another path they get a new date, since output from another version of a file may be newer
/// than the spare. So they do if a link has changed, since it shows the date of the file behind it.
pub(super) fn reuse(site: &Site, wanted: &Index, oid_width: usize) -> Result<Vec<(usize, Stat)>> {
    let old = Index::read(&site.admin.note(ADOPTED).join(INDEX), oid_width)?;
    let is_unchanged = |n: usize, stat: Stat| {
        let Some(old) = &old else { return false };
        old.find_same(wanted, n)
            .is_some_and(|was| old.stat(was) == stat)
    };
    let has_its_link = |n: usize| {
        let meta = site.top.join(as_path(wanted.path(n))).symlink_metadata();
        meta.is_ok_and(|meta| is_unchanged(n, Stat::of(&meta)))
    };
    let mut links = (0..wanted.len()).filter(|n| wanted.entry(*n).is_ok_and(Entry::is_link));
    let keeps_dates = site.is_warm && links.all(has_its_link);
    let folder_mode = disk::metadata(site.top)?.map(|meta| disk::mode(&meta));
    let top = OpenFolder::open(site.top)?;
    let kept = Mutex::new(Vec::new());
    prune(site.top, &|path, meta, entry| {
        let path = path.as_bytes();
        if path == b".git" {
            return Ok(Choice::Keep);
        }
        if meta.is_dir() && wanted.has_folder(path) && Some(disk::mode(meta)) == folder_mode {
            return Ok(Choice::Descend);
        }
        let mut stat = Stat::of(meta);
        match wanted.find(path) {
            Some(n) if !meta.is_dir() && is_unchanged(n, stat) => {
                if !keeps_dates {
                    let file = as_path(path);
                    let renewed = top.set_date(file, site.date);
                    let renewed = renewed.and_then(|()| entry.metadata());
                    stat = Stat::of(&renewed.map_err(cannot("set the date of", file))?);
                }
                kept.lock()
                    .unwrap_or_else(PoisonError::into_inner)
                    .push((n, stat));
                Ok(Choice::Keep)
            }
            _ => Ok(Choice::Delete),
        }
    })?;
    Ok(kept.into_inner().unwrap_or_else(PoisonError::into_inner))
}
