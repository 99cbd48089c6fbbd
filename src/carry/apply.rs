//! Putting the carry_plan into worktrees: never through a link, over a tracked file or over an edit.

use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::manifest::{Fingerprint, Manifest};
use super::{CarryPlan, Item, Note, NoteKind, exclude};
use crate::error::Result;
use crate::git::Oid;
use crate::paths::RepoPath;
use crate::store::Worktree;
use crate::system::disk;
use crate::workspace::Workspace;

#[derive(Default)]
pub struct Delivery {
    pub written: Vec<RepoPath>,
    pub notes: Vec<Note>,
}

/// Fills new worktrees, or refreshes the untouched copies in one. All are at `commit` and get the
/// same, so the first speaks for them.
pub fn deliver(
    ws: &Workspace,
    mates: &[Worktree],
    commit: Oid,
    carry_plan: &CarryPlan,
) -> Result<Delivery> {
    let deliveries: Vec<Delivery> = mates
        .par_iter()
        .map(|mate| deliver_to(ws, mate, commit, carry_plan))
        .collect::<Result<_>>()?;
    let Some((mate, mut delivery)) = mates.iter().zip(deliveries).next() else {
        return Ok(Delivery::default());
    };
    for path in keep_ignored(ws, mate, &delivery.written)? {
        for mate in mates {
            let admin = ws.admin(mate)?;
            let mut manifest = Manifest::read(&admin)?;
            disk::remove_all(&mate.path.join(&path))?;
            manifest.0.remove(&path);
            manifest.write(&admin)?;
        }
        delivery.notes.push(Note::new(
            NoteKind::Skipped,
            &path,
            "a `!` rule keeps git from ignoring it in the worktree",
        ));
        delivery.written.retain(|written| *written != path);
    }
    let dangling = delivery
        .written
        .iter()
        .filter(|path| !mate.path.join(path).exists());
    delivery.notes.extend(dangling.map(|path| {
        Note::new(
            NoteKind::Dangling,
            path,
            "its target is not in the worktree",
        )
    }));
    Ok(delivery)
}

/// Makes git ignore the paths, and returns those for which it cannot be made to.
fn keep_ignored(ws: &Workspace, mate: &Worktree, paths: &[RepoPath]) -> Result<Vec<RepoPath>> {
    let visible = if paths.is_empty() {
        Vec::new()
    } else {
        mate.work_tree().not_ignored(paths)?
    };
    if visible.is_empty() {
        return Ok(visible);
    }
    ws.store
        .update(|_| exclude::add(&ws.here.common, &visible))?;
    mate.work_tree().not_ignored(&visible)
}

fn deliver_to(
    ws: &Workspace,
    mate: &Worktree,
    commit: Oid,
    carry_plan: &CarryPlan,
) -> Result<Delivery> {
    let (repo, admin) = (ws.repo()?, ws.admin(mate)?);
    let mut manifest = Manifest::read(&admin)?;
    let (mut delivery, mut new_folders) = (Delivery::default(), Vec::new());
    for (path, item) in &carry_plan.items {
        let (source, copy) = (mate.lead.join(path), mate.path.join(path));
        // A sparse checkout lacks files that it tracks, so the commit decides and not the disk.
        let mut tracked = path
            .folders()
            .chain([path.clone()])
            .map(|path| repo.file_entry(commit, &path));
        let is_tracked = tracked
            .find(|entry| !matches!(entry, Ok(None)))
            .transpose()?
            .is_some();
        if is_tracked || !make_way(mate, path, &mut new_folders)? {
            delivery.notes.push(Note::new(
                NoteKind::Skipped,
                path,
                "the worktree has a tracked file or a link in its way",
            ));
            continue;
        }
        if manifest.has(path) {
            let wanted = match item {
                Item::Link(target) => Some(Fingerprint::Link(target.clone().into())),
                _ => Fingerprint::of(&mate.lead, path)?,
            };
            if wanted.as_ref() == manifest.0.get(path) || !manifest.is_untouched(&mate.path, path) {
                continue;
            }
            disk::remove_all(&copy)?;
        } else if disk::exists(&copy) {
            continue;
        }
        match item {
            Item::Folder => make_folder(&source, &copy, &mut new_folders)?,
            Item::File => disk::copy_file(&source, &copy)?,
            Item::Link(target) => disk::create_link(target, &copy)?,
        }
        if let Some(fingerprint) = Fingerprint::of(&mate.path, path)? {
            manifest.0.insert(path.clone(), fingerprint);
            delivery.written.push(path.clone());
        }
    }
    new_folders
        .iter()
        .rev()
        .try_for_each(|(folder, mode)| disk::set_mode(folder, *mode))?;
    if !delivery.written.is_empty() {
        manifest.write(&admin)?;
    }
    Ok(delivery)
}

/// Makes the folders that lead to a path. False if anything else stands in the place of one.
fn make_way(
    mate: &Worktree,
    path: &RepoPath,
    new_folders: &mut Vec<(PathBuf, u32)>,
) -> Result<bool> {
    for folder in path.folders() {
        match disk::metadata(&mate.path.join(&folder))? {
            Some(meta) if meta.is_dir() => {}
            Some(_) => return Ok(false),
            None => make_folder(
                &mate.lead.join(&folder),
                &mate.path.join(&folder),
                new_folders,
            )?,
        }
    }
    Ok(true)
}

/// It stays private until it is full, and then gets the mode of its original.
fn make_folder(original: &Path, copy: &Path, new_folders: &mut Vec<(PathBuf, u32)>) -> Result<()> {
    new_folders.extend(disk::metadata(original)?.map(|meta| (copy.to_owned(), disk::mode(&meta))));
    disk::create_private_folder(copy)
}
