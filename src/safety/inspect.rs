//! Reading what a worktree holds beyond its last commit.
//!
//! Git's silence does not mean that there is nothing. It only warns of a folder that it cannot
//! read, it compares dates to the second, and it says nothing of what a submodule ignores. So its
//! answer is checked for each of these.

use std::path::Path;

use rayon::prelude::*;

use crate::carry::{Manifest, NotWork};
use crate::error::{Error, Result};
use crate::git::index::{Index, Stat};
use crate::git::{self, Change, ChangeKind, Head, Location, Repo, Status, WorkTree};
use crate::paths::{RepoPath, as_path};
use crate::problem::Checkout;
use crate::store::{Phase, Teammate};
use crate::system::{access, disk};
use crate::workspace::{Admin, Workspace};

/// A worktree that could be seen in full.
#[derive(Clone)]
pub struct Inspection {
    pub admin: Admin,
    pub head: Head,
    /// The git command that the worktree is in the middle of.
    pub operation: Option<&'static str>,
    /// Among the ignored files are those of submodules, and the carried files.
    pub status: Status,
    /// What `setup` changed, and litter. Such files are not among the changes in `status`.
    pub not_work: NotWork,
    /// The paths that were left out of the changes for that reason.
    pub left_out: Vec<RepoPath>,
}

/// Inspects a worktree. An error is the problem to show to the user, with its hints.
pub fn inspect(ws: &Workspace, mate: &Teammate, manifest: &Result<Manifest>) -> Result<Inspection> {
    let name = &mate.name;
    let cannot_inspect = |cause: &str| Error::from(Checkout::CannotInspect { name, cause });
    ws.check_recovered(&mate.branch())?;
    match mate.phase {
        Phase::Creating { .. } => return Err(Checkout::NeverFinished { name }.into()),
        Phase::Removing { .. } => return Err(cannot_inspect("its removal was cut short")),
        Phase::SettingUp { .. } | Phase::Ready => {}
    }
    let admin = ws
        .admin(mate)
        .map_err(|cause| cannot_inspect(&cause.message()))?;
    if !disk::exists(&mate.path) {
        return Err(Checkout::OutOfSight {
            name,
            top: &mate.path,
        }
        .into());
    }
    if !admin.is_linked_from(&mate.path) {
        return Err(cannot_inspect(&format!(
            "{} is not linked to its repository",
            mate.path
        )));
    }
    let seen = manifest
        .as_ref()
        .map_err(Clone::clone)
        .and_then(|manifest| read(ws.repo()?, mate, admin, manifest));
    let is_suspect = seen.as_ref().map_or(true, |seen| seen.status.has_warnings);
    let ignored = seen.as_ref().map_or(&[][..], |seen| &seen.status.ignored);
    if is_suspect && let Some(path) = &find_unreadable(&mate.path, &RepoPath::default(), ignored) {
        return Err(Checkout::Unreadable {
            name,
            top: &mate.path,
            path,
        }
        .into());
    }
    seen.map_err(|cause| cannot_inspect(&cause.message()))
}

fn read(repo: &Repo, mate: &Teammate, admin: Admin, manifest: &Manifest) -> Result<Inspection> {
    let head = repo.head_of(&admin.0)?;
    let quick = head.commit.and_then(|commit| {
        let first_index = admin.first_index(commit);
        let tree = repo.tree_of(commit).ok()?;
        mate.work_tree()
            .quick_status(&admin.0, tree, Some(&first_index))
    });
    let mut status = match quick {
        Some(status) => status?,
        None => deep_status(&mate.path, &admin.0, mate.base.width())?,
    };
    let is_carried =
        |change: &mut Change| change.kind == ChangeKind::Untracked && manifest.has(&change.path);
    let carried = status.changes.extract_if(.., is_carried);
    status.ignored.extend(carried.map(|change| change.path));
    // The teammate's other repositories answer for themselves, even where they lie in this one.
    for inner in mate.inner_repositories() {
        let is_its = |path: &RepoPath| {
            let holds_only_it =
                || disk::children(&mate.path.join(path)).is_ok_and(|it| it.len() == 1);
            path.is_within(&inner) || inner.is_within(path) && holds_only_it()
        };
        status.ignored.retain(|path| !is_its(path));
        status
            .changes
            .retain(|it| it.is_staged || !is_its(&it.path));
    }
    let not_work = NotWork::read(&admin)?;
    let is_not_work =
        |change: &mut Change| !change.is_staged && not_work.covers(&mate.path, &change.path);
    let left_out = status
        .changes
        .extract_if(.., is_not_work)
        .map(|change| change.path)
        .collect();
    Ok(Inspection {
        not_work,
        left_out,
        head,
        operation: git::operation_in(&admin.0),
        admin,
        status,
    })
}

/// Adds to git's status what submodules ignore or hide, and any files in one that is not filled.
fn deep_status(top: &Path, git_dir: &Path, oid_width: usize) -> Result<Status> {
    let mut status = exact_status(top, git_dir, oid_width)?;
    for path in status.submodules.clone() {
        let is_listed = status.changes.iter().any(|change| change.path == path);
        if is_listed || !disk::metadata_in(top, &path)?.is_some_and(|meta| meta.is_dir()) {
            continue;
        }
        let Some(module) = Location::at(&top.join(&path)) else {
            status.ignored.push(path);
            continue;
        };
        let inner = deep_status(&module.top, &module.git_dir, oid_width)?;
        status.has_warnings |= inner.has_warnings;
        if inner.changes.is_empty() && git::operation_in(&module.git_dir).is_none() {
            status.ignored.extend(
                inner
                    .ignored
                    .iter()
                    .map(|ignored| path.join(ignored.as_bytes())),
            );
        } else {
            status.changes.push(Change {
                path,
                kind: ChangeKind::Submodule,
                is_staged: false,
                is_unstaged: false,
                blobs: Vec::new(),
            });
        }
    }
    Ok(status)
}

/// Asks for git's status, and has git read each file that changed within the second it remembers.
fn exact_status(top: &Path, git_dir: &Path, oid_width: usize) -> Result<Status> {
    let Some(index) = Index::read(&git_dir.join("index"), oid_width)?.filter(Index::is_whole)
    else {
        return WorkTree(top).status(git_dir, oid_width);
    };
    let fools_git = |entry: &usize| {
        let on_disk = top.join(as_path(index.path(*entry))).symlink_metadata();
        on_disk.is_ok_and(|meta| Stat::of(&meta).differs_within_a_second(index.stat(*entry)))
    };
    let suspects: Vec<usize> = (0..index.len())
        .into_par_iter()
        .with_min_len(512)
        .filter(fools_git)
        .collect();
    if suspects.is_empty() {
        return WorkTree(top).status(git_dir, oid_width);
    }
    WorkTree(top).status_rereading(git_dir, &index, &suspects, oid_width)
}

/// Finds a folder that cannot be listed. One that git ignores holds no work, and is passed over.
fn find_unreadable(top: &Path, folder: &RepoPath, ignored: &[RepoPath]) -> Option<RepoPath> {
    let on_disk = top.join(folder);
    if !access::can_list(&on_disk) {
        return Some(folder.clone());
    }
    let children = disk::children(&on_disk).unwrap_or_default();
    let folders = children.iter().filter(|child| disk::is_folder(child));
    let paths = folders.filter_map(|child| RepoPath::below(top, child));
    paths
        .filter(|path| !ignored.contains(path))
        .find_map(|path| find_unreadable(top, &path, ignored))
}
