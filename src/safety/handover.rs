//! Moves the lead's uncommitted changes into a teammate's worktree, and back.
//!
//! ```text
//! 1. Copy each file into a rescue, whose commit has the staged versions.
//! 2. Give the worktree those files and those staged versions.
//! 3. Move the lead's files over their copies in the rescue, and check the committed ones out.
//! ```
//!
//! After a crash at any step, each change is in the rescue or still in the lead checkout, and
//! `undo` puts it back.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use super::rescue::{Rescue, RescueKind};
use crate::carry;
use crate::error::Result;
use crate::git::{Entry, Head, Oid, Repo, WorkTree};
use crate::names::Id;
use crate::paths::RepoPath;
use crate::problem::StartProblem;
use crate::store::journal::step;
use crate::store::{State, Teammate};
use crate::system::disk;
use crate::team::Repository;

/// Moves the changes to `paths`. The lead is at `head`, and has `staged` on top of that.
pub fn take(
    repository: &Repository,
    state: &State,
    teammate: &Teammate,
    (head, staged): (Oid, &[(RepoPath, Option<Entry>)]),
    paths: &[RepoPath],
    operation: Id,
) -> Result<Rescue> {
    let repo = repository.git()?;
    let staged: BTreeMap<_, _> = staged
        .iter()
        .filter(|(path, _)| paths.contains(path))
        .cloned()
        .collect();
    let mut rescue = Rescue::new(state, teammate, RescueKind::TakenFromLead);
    rescue.operation = Some(operation);
    rescue.head = Some(head);
    rescue.keeper = repo.throwaway(repo.with_entries(head, &staged)?, &[head])?;
    let (kept, absent) = paths
        .iter()
        .cloned()
        .partition(|path| is_file(&teammate.lead, path));
    (rescue.saved.kept, rescue.saved.absent) = (kept, absent);
    rescue.create(repository)?;

    // The folder gets its name only when it is whole, since `undo` goes by it.
    let files = rescue.files(&repository.store);
    let draft = files.with_extension("draft");
    disk::create_private_folder(&draft)?;
    for path in &rescue.saved.kept {
        copy(&teammate.lead.join(path), &draft.join(path))?;
    }
    disk::rename(&draft, &files)?;
    step();
    lay_out(repository, &rescue, &teammate.path)?;
    step();
    for path in &rescue.saved.kept {
        let saved = files.join(path);
        let copied = disk::read(&saved).ok();
        disk::move_all(&teammate.lead.join(path), &saved)?;
        disk::remove_empty_folders(&teammate.lead, path);
        // An editor may have saved the file since it was copied.
        if !saved.is_symlink() && disk::read(&saved).ok() != copied {
            disk::remove_all(&teammate.path.join(path))?;
            copy(&saved, &teammate.path.join(path))?;
        }
    }
    step();
    reset(repo, &teammate.lead, head, paths)?;
    Ok(rescue)
}

fn copy(from: &Path, to: &Path) -> Result<()> {
    disk::create_folder(to.parent().unwrap_or(to))?;
    disk::copy_all(from, to)
}

fn is_file(top: &Path, path: &RepoPath) -> bool {
    matches!(disk::metadata_in(top, path), Ok(Some(meta)) if !meta.is_dir())
}

/// Lists all that was taken, deletions too.
pub fn paths_of(rescue: &Rescue) -> Vec<RepoPath> {
    [&rescue.saved.absent[..], &rescue.saved.kept].concat()
}

/// Gives a checkout the rescue's files and staged versions.
fn lay_out(repository: &Repository, rescue: &Rescue, top: &Path) -> Result<()> {
    let (repo, paths) = (repository.git()?, paths_of(rescue));
    remove_files(top, &paths)?;
    for path in &rescue.saved.kept {
        copy(&rescue.files(&repository.store).join(path), &top.join(path))?;
        if let Some(target) = link_target(repository, rescue, top, path)? {
            disk::remove_all(&top.join(path))?;
            disk::create_link(&target, &top.join(path))?;
        }
    }
    WorkTree(top).set_index_entries(repo, &repo.versions(rescue.keeper, &paths)?)?;
    WorkTree(top).refresh_index()
}

/// Returns what a link that was taken must say in a checkout. In a worktree it must mean what it
/// meant in the lead checkout, as a carried link does.
fn link_target(
    repository: &Repository,
    rescue: &Rescue,
    top: &Path,
    path: &RepoPath,
) -> Result<Option<PathBuf>> {
    let saved = rescue.files(&repository.store).join(path);
    let lead = &rescue.teammate.lead;
    if !saved.is_symlink() {
        return Ok(None);
    }
    let written = disk::read_link(&saved)?;
    if **lead == *top {
        return Ok(Some(written));
    }
    Ok(Some(carry::target_in_worktree(lead, path, &written)))
}

fn remove_files(top: &Path, paths: &[RepoPath]) -> Result<()> {
    for path in paths.iter().filter(|path| is_file(top, path)) {
        disk::remove_all(&top.join(path))?;
        disk::remove_empty_folders(top, path);
    }
    Ok(())
}

/// Stages the versions of `head`, and writes those that are missing on disk.
fn reset(repo: &Repo, top: &Path, head: Oid, paths: &[RepoPath]) -> Result<()> {
    let mut committed = repo.versions(head, paths)?;
    WorkTree(top).set_index_entries(repo, &committed)?;
    committed.retain(|(path, version)| version.is_some() && !disk::exists(&top.join(path)));
    let missing: Vec<RepoPath> = committed.into_iter().map(|(path, _)| path).collect();
    WorkTree(top).check_out_paths(&missing)
}

/// The paths of a rescue, divided by whether someone has since changed them in one checkout.
struct TakenPaths {
    head: Oid,
    /// These hold either the version that was taken, or the one that was committed at that time.
    untouched: Vec<RepoPath>,
    changed: Vec<RepoPath>,
}

impl TakenPaths {
    fn of(
        repository: &Repository,
        rescue: &Rescue,
        top: &Path,
        git_dir: &Path,
    ) -> Result<TakenPaths> {
        let (repo, paths) = (repository.git()?, paths_of(rescue));
        let head_when_taken = rescue.head.unwrap_or(rescue.keeper);
        let mut taken = TakenPaths {
            head: Head::read(git_dir)?.commit.unwrap_or(head_when_taken),
            untouched: Vec::new(),
            changed: Vec::new(),
        };
        let staged: HashMap<_, _> = WorkTree(top)
            .staged(None, taken.head)?
            .into_iter()
            .collect();
        let on_disk = WorkTree(top).hash_files(&paths)?;
        for path in paths {
            let old = repo.file_entry(head_when_taken, &path)?;
            let in_index = *staged.get(&path).unwrap_or(&old);
            let is_untouched = repo.file_entry(taken.head, &path)? == old
                && (in_index == old || in_index == repo.file_entry(rescue.keeper, &path)?)
                && (on_disk.get(&path).is_none_or(|now| Some(*now) == old)
                    || is_as_taken(repository, rescue, top, &path)?);
            if is_untouched {
                taken.untouched.push(path);
            } else {
                taken.changed.push(path);
            }
        }
        Ok(taken)
    }
}

fn is_as_taken(
    repository: &Repository,
    rescue: &Rescue,
    top: &Path,
    path: &RepoPath,
) -> Result<bool> {
    let (file, target) = (top.join(path), link_target(repository, rescue, top, path)?);
    if file.is_symlink() || target.is_some() {
        return Ok(file.read_link().ok() == target);
    }
    Ok(disk::read(&file)? == disk::read(&rescue.files(&repository.store).join(path))?)
}

/// Refuses to put changes back over newer ones of the lead's.
pub fn check_way_back(repository: &Repository, rescue: &Rescue) -> Result<()> {
    let lead = repository.lead_of(&rescue.teammate)?;
    let paths = TakenPaths::of(repository, rescue, &lead.top, &lead.git_dir)?.changed;
    if paths.is_empty() {
        return Ok(());
    }
    let saved = &rescue.files(&repository.store);
    Err(StartProblem::ChangedSinceTaken { paths, saved }.into())
}

/// Gives the lead its changes back, and takes them from the teammate unless it has worked on them.
pub fn put_back(repository: &Repository, rescue: &Rescue) -> Result<Vec<RepoPath>> {
    lay_out(repository, rescue, &rescue.teammate.lead)?;
    step();
    let state = repository.store.read()?;
    let Some(teammate) = state.find(&rescue.teammate.name) else {
        return Ok(Vec::new());
    };
    let taken = TakenPaths::of(
        repository,
        rescue,
        &teammate.path,
        &repository.git_dir_of(teammate)?.path,
    )?;
    remove_files(&teammate.path, &taken.untouched)?;
    reset(
        repository.git()?,
        &teammate.path,
        taken.head,
        &taken.untouched,
    )?;
    Ok(taken.changed)
}
