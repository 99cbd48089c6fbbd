//! Keeps a removed worktree as a spare, for the next worktree at the same path.
//!
//! ```text
//! GIT/teamtree/spares/EXPIRY-HASH/spare.json   whose it was, and what its caches were built from
//!                                 tree/        what the inventory has left: committed files and caches
//!                                 index        git's index of those files
//! ```
//!
//! The folder's name has the time at which the spare expires, and a hash of the worktree's path. So
//! neither finding a spare nor dropping the old ones reads a record.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::git::Oid;
use crate::git::index::Index;
use crate::inventory::packages::Install;
use crate::inventory::{Baseline, Fate, Fingerprint, Inventory, Occasion, digest_of, fate};
use crate::names::{Id, Name};
use crate::paths::{DiskPath, RepoPath};
use crate::store::{Settings, Store, Worktree};
use crate::system::access;
use crate::system::disk::{self, FsTime};
use crate::system::processes;
use crate::team::{Repository, WorktreeGitDir};
use crate::trash::LastLook;
use crate::trash::{self, Job, TREE};

const FOLDER: &str = "spares";
const RECORD: &str = "spare.json";
pub(super) const INDEX: &str = "index";

/// One spare, as its record tells of it.
#[derive(Serialize, Deserialize)]
pub struct Spare {
    #[serde(skip)]
    pub folder: PathBuf,
    /// Whether it has been found to have every file of its commit, and their index.
    #[serde(skip)]
    pub(super) is_complete: bool,
    /// The worktree that it was.
    pub name: Name,
    pub path: DiskPath,
    pub root: DiskPath,
    pub home: Option<Id>,
    pub user: User,
    pub carries: bool,
    pub head: Oid,
    /// The carried files from which the caches were built, each with its original unless it was edited.
    pub copies: Vec<(RepoPath, Option<Fingerprint>)>,
    pub packages: Vec<(RepoPath, Install)>,
    pub checkout_rules: Option<u64>,
    /// It lists the caches too.
    pub last_look: LastLook,
    pub bytes: u64,
    pub kept: Timestamp,
}

/// Who a worktree was for. Each has a limit of its own.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum User {
    Teammate,
    Task,
    Trial,
}

impl User {
    /// Returns how many such spares may be kept.
    pub fn limit(self, settings: &Settings) -> usize {
        match self {
            User::Teammate => settings.spares,
            User::Task => settings.task_spares.unwrap_or(2),
            User::Trial => usize::MAX,
        }
    }
}

impl Spare {
    pub(super) fn read(folder: PathBuf) -> Option<Spare> {
        let spare: Spare = disk::read_json(&folder.join(RECORD)).ok()??;
        Some(Spare { folder, ..spare })
    }

    pub fn caches(&self) -> &[RepoPath] {
        &self.last_look.caches
    }

    /// Tells whether its teammate had an untouched copy of this very file.
    pub(super) fn had_copy(&self, path: &RepoPath, original: Option<&Fingerprint>) -> bool {
        let fits = |(copy, was): &(_, Option<_>)| copy == path && was.as_ref() == original;
        original.is_some() && self.copies.iter().any(fits)
    }

    pub(super) fn throw_away(self, store: &Store) -> Result<()> {
        let job = Job::new(store, self.last_look);
        let _held = job.queue(store)?;
        disk::rename(&self.folder, &job.folder)
    }
}

/// A worktree whose precious files have been saved, and whose other files lie in the folder of a job.
pub struct RemovedWorktree<'a> {
    pub worktree: &'a Worktree,
    pub user: User,
    pub head: Oid,
    pub inventory: &'a Inventory,
    /// Which of its copies were untouched, as [`copies_of`] tells while they are there.
    pub copies: Vec<(RepoPath, Option<Fingerprint>)>,
    pub baseline: &'a Baseline,
    pub git_dir: &'a WorktreeGitDir,
}

/// Lists a worktree's copies, each with its original unless it was edited.
pub fn copies_of(baseline: &Baseline, top: &Path) -> Vec<(RepoPath, Option<Fingerprint>)> {
    let mut copies = Vec::new();
    for (path, copy) in &baseline.copies {
        let is_untouched = baseline.is_untouched(top, path);
        copies.push((path.clone(), is_untouched.then(|| copy.original.clone())));
    }
    copies
}

/// Makes a spare of a job's folder, unless it is too large. The caller goes on to call [`trim`].
pub fn add(
    repository: &Repository,
    leaving: RemovedWorktree,
    job: &Job,
    settings: &Settings,
) -> Result<()> {
    let (store, worktree) = (&repository.store, leaving.worktree);
    let tree = job.folder.join(TREE);
    let budget = budget(store, settings);
    let mut bytes = leaving.inventory.checked_out_bytes;
    if bytes > budget {
        return Ok(());
    }
    let (mut caches, mut unwanted) = (Vec::new(), Vec::new());
    for item in &leaving.inventory.items {
        match fate(item.kind, Occasion::Removal) {
            Fate::Leave if bytes + item.bytes <= budget => {
                bytes += item.bytes;
                caches.push(item.path.clone());
            }
            _ => unwanted.push(item.path.clone()),
        }
    }
    // Whatever has been written since the inventory would be deleted unseen.
    if job.last_look.count_if_untouched(&tree).is_none() {
        return Ok(());
    }
    trash::take_out(store, &tree, &unwanted)?;
    // A folder that has been made read-only cannot be cleared, and would reach the next worktree.
    let folders: BTreeSet<RepoPath> = unwanted.iter().flat_map(RepoPath::folders).collect();
    let is_read_only = |folder: &RepoPath| {
        let on_disk = tree.join(folder);
        disk::is_folder(&on_disk) && !access::can_create_in(&on_disk)
    };
    if folders.iter().any(is_read_only) {
        return Ok(());
    }
    disk::remove_all(&tree.join(".git"))?;
    keep_index(repository, &leaving, &job.folder.join(INDEX))?;

    let mut last_look = LastLook {
        caches,
        ..job.last_look.clone()
    };
    if shut_out_callers(&tree)? {
        last_look.inspected = FsTime::now_in(&job.folder)?;
    }
    let mut packages: Vec<_> = leaving.baseline.packages.clone().into_iter().collect();
    packages.retain(|(folder, _)| last_look.caches.contains(folder));
    let spare = Spare {
        folder: job.folder.to_path_buf(),
        is_complete: false,
        name: worktree.name.clone(),
        path: worktree.path.clone(),
        root: worktree.root().to_owned().into(),
        home: worktree
            .multi_repo
            .as_ref()
            .map(|multi_repo| multi_repo.home),
        user: leaving.user,
        carries: worktree.carries,
        head: leaving.head,
        copies: leaving.copies,
        packages,
        checkout_rules: leaving.baseline.checkout_rules,
        last_look,
        bytes,
        kept: Timestamp::now(),
    };
    disk::write_json(&spare.folder.join(RECORD), &spare)?;

    if let Some(older) = folder_for(store, &worktree.path)? {
        throw_away(store, &older)?;
    }
    let expires = spare.kept.checked_add(settings.spare_age());
    let expires = expires.unwrap_or(Timestamp::MAX).as_second();
    let name = format!("{expires}-{}", hash_of(&worktree.path));
    disk::rename(&spare.folder, &store.folder(FOLDER)?.join(name))
}

/// Keeps the index if it lists just the files of HEAD. Without it, every file is written again.
fn keep_index(repository: &Repository, leaving: &RemovedWorktree, place: &Path) -> Result<()> {
    let file = leaving.git_dir.path.join("index");
    let tree = repository.git()?.tree_of(leaving.head)?;
    if let Some(index) = Index::read(&file, tree.width())?
        && index.is_ordinary()
        && index.holds_tree(tree)
    {
        // The rescue may need it too. Git replaces an index and never edits it.
        let _ = std::fs::hard_link(file, place);
    }
    Ok(())
}

/// Replaces each folder in which the user's shell stands, and tells whether there was any.
///
/// That shell is then in a deleted folder, as after `git worktree remove`. Otherwise it would follow
/// the spare, and write into the next task's worktree.
fn shut_out_callers(tree: &Path) -> Result<bool> {
    let mut folders = processes::folders_of_callers();
    folders.retain(|folder| folder.starts_with(tree) && disk::is_folder(folder));
    folders.sort();
    folders.dedup();
    for folder in &folders {
        let replacement = tree.with_file_name("replacement");
        disk::create_folder(&replacement)?;
        for child in disk::children(folder)? {
            disk::rename(
                &child,
                &replacement.join(child.file_name().unwrap_or_default()),
            )?;
        }
        disk::rename(&replacement, folder)?;
    }
    Ok(!folders.is_empty())
}

fn hash_of(worktree: &Path) -> String {
    digest_of(worktree.as_os_str().as_encoded_bytes())[..16].to_owned()
}

/// Splits the name of a spare's folder into its expiry and its hash.
fn parse_name(folder: &Path) -> Option<(i64, &str)> {
    let (expires, hash) = folder.file_name()?.to_str()?.split_once('-')?;
    Some((expires.parse().ok()?, hash))
}

fn is_unexpired(folder: &Path) -> bool {
    parse_name(folder).is_some_and(|(expires, _)| expires > Timestamp::now().as_second())
}

/// Lists the folders of all spares, whether or not they can be used.
pub fn folders(store: &Store) -> Result<Vec<PathBuf>> {
    disk::children(&store.path(FOLDER))
}

/// Finds the folder of the spare for a worktree at this path.
pub fn folder_for(store: &Store, worktree: &Path) -> Result<Option<PathBuf>> {
    let wanted = hash_of(worktree);
    let is_for_worktree = |folder: &PathBuf| {
        is_unexpired(folder) && parse_name(folder).is_some_and(|(_, hash)| hash == wanted)
    };
    Ok(folders(store)?.into_iter().find(is_for_worktree))
}

/// Lists the spares that can be used, the oldest first.
pub fn list(store: &Store) -> Result<Vec<Spare>> {
    let current = folders(store)?
        .into_iter()
        .filter(|folder| is_unexpired(folder));
    let mut spares: Vec<Spare> = current.filter_map(Spare::read).collect();
    spares.sort_by_key(|spare| spare.kept);
    Ok(spares)
}

/// Lists the spares of one kind of user in `root`, the newest first.
pub fn in_root(store: &Store, user: User, root: &Path) -> Result<Vec<Spare>> {
    let mut spares = list(store)?;
    spares.retain(|spare| spare.user == user && *spare.root == *root);
    spares.reverse();
    Ok(spares)
}

/// Moves a spare into the trash, which takes no time.
pub fn throw_away(store: &Store, folder: &Path) -> Result<()> {
    match Spare::read(folder.to_owned()) {
        Some(spare) => spare.throw_away(store),
        None => {
            let name = RepoPath::below(&store.path(FOLDER), folder);
            trash::take_out(store, &store.path(FOLDER), name.as_slice())
        }
    }
}

/// Throws away the spares that have expired.
pub fn drop_expired(store: &Store) -> Result<()> {
    for folder in folders(store)? {
        if !is_unexpired(&folder) {
            // Another command may have taken it a moment ago.
            let _ = throw_away(store, &folder);
        }
    }
    Ok(())
}

/// Returns how many bytes all spares may take: their budget, but a quarter of the free disk at most.
fn budget(store: &Store, settings: &Settings) -> u64 {
    let disk = rustix::fs::statvfs(store.path(""));
    let free = disk.map_or(0, |disk| disk.f_bavail.saturating_mul(disk.f_frsize));
    settings.spare_bytes().min(free / 4)
}

/// Throws away the oldest spares that no longer fit the limits, and lists the others, oldest first.
pub fn trim(store: &Store, settings: &Settings) -> Result<Vec<Spare>> {
    let mut bytes_left = budget(store, settings);
    let mut kept: Vec<Spare> = Vec::new();
    for spare in list(store)?.into_iter().rev() {
        let newer = kept.iter().filter(|other| other.user == spare.user).count();
        // A team with a limit of zero adds no spares, so these belong to another team.
        let limit = spare.user.limit(settings);
        if (newer < limit || limit == 0) && spare.bytes <= bytes_left {
            bytes_left -= spare.bytes;
            kept.push(spare);
        } else {
            // Another command may have taken it a moment ago.
            let _ = spare.throw_away(store);
        }
    }
    kept.reverse();
    Ok(kept)
}
