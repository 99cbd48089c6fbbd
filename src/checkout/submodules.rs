//! Keeps submodules in step between checkouts.
//!
//! Each worktree has a clone of its own, in its git directory. A commit made there exists nowhere
//! else until it is handed over.

use std::path::Path;

use crate::carry::{Note, NoteKind};
use crate::error::Result;
use crate::git::{Head, Location, Oid, Repo, WorkTree, submodule};
use crate::paths::RepoPath;
use crate::system::disk;

/// Checks out, at any depth, the submodules that the lead has. Tells of those that it could not.
pub fn populate(lead: &Path, worktree: &Path) -> Result<Vec<Note>> {
    populate_these(lead, worktree, &submodule::declared(WorkTree(worktree))?)
}

/// Does the same, given the names and paths that the worktree declares.
pub(super) fn populate_these(
    lead: &Path,
    worktree: &Path,
    declared: &[(String, RepoPath)],
) -> Result<Vec<Note>> {
    let mut notes = Vec::new();
    for (name, path) in declared {
        let source = lead.join(path);
        let clone = worktree.join(path);
        let is_empty = disk::metadata_in(worktree, path)?.is_some_and(|meta| meta.is_dir())
            && disk::children(&clone)?.is_empty();
        if !is_empty {
            continue;
        }
        let Some(original) = Location::at(&source) else {
            continue;
        };
        let Some(commit) = submodule::pointer(WorkTree(worktree), path) else {
            continue;
        };
        if !submodule::has_commit(&original.git_dir, commit) {
            notes.push(Note::new(
                NoteKind::Skipped,
                path,
                format!("the lead's submodule lacks the commit {}", commit.short()),
            ));
            continue;
        }
        submodule::clone_from(WorkTree(worktree), name, path, &source)?;
        notes.extend(populate(&source, &clone)?.into_iter().map(|note| Note {
            path: path.join(note.path.as_bytes()),
            ..note
        }));
    }
    Ok(notes)
}

/// Gives the lead every submodule commit that the worktree is at or that `commits` point at.
pub fn hand_over(repo: &Repo, lead: &Location, worktree: &Location, commits: &[Oid]) -> Result<()> {
    for (name, path) in submodule::declared(WorkTree(&worktree.top))? {
        let mut pointers = Vec::new();
        for commit in commits {
            if let Some(entry) = repo.entry(*commit, &path)?
                && entry.is_submodule()
            {
                pointers.push(entry.oid);
            }
        }
        hand_over_one(lead, worktree, &name, &path, pointers)?;
    }
    Ok(())
}

fn hand_over_one(
    lead: &Location,
    worktree: &Location,
    name: &str,
    path: &RepoPath,
    mut commits: Vec<Oid>,
) -> Result<()> {
    let module = |checkout: &Location| {
        let in_place = Location::at(&checkout.top.join(path));
        in_place.unwrap_or_else(|| {
            let git_dir = checkout.git_dir.join("modules").join(name);
            Location {
                top: checkout.top.join(path),
                common: git_dir.clone(),
                git_dir,
            }
        })
    };
    let ours = module(worktree);
    let theirs = module(lead);
    if !ours.git_dir.is_dir() {
        return Ok(());
    }
    if !theirs.git_dir.is_dir() {
        // The teammate has added this submodule. `git submodule update --init` will find it there.
        let draft = theirs.git_dir.with_extension("teamtree");
        disk::remove_all(&draft)?;
        disk::copy_all(&ours.git_dir, &draft)?;
        submodule::forget_work_tree(&draft)?;
        disk::rename(&draft, &theirs.git_dir)?;
    }
    if let Some(head) = Head::read(&ours.git_dir)?.commit {
        commits.push(head);
    }
    commits.sort();
    commits.dedup();
    for commit in commits {
        if !submodule::has_commit(&theirs.git_dir, commit)
            && submodule::has_commit(&ours.git_dir, commit)
        {
            submodule::copy_commit(commit, &ours.git_dir, &theirs.git_dir)?;
        }
    }
    for (name, path) in submodule::declared(WorkTree(&ours.top))? {
        hand_over_one(&theirs, &ours, &name, &path, Vec::new())?;
    }
    Ok(())
}

/// After a checkout has moved from `old`, moves along each submodule that was detached at its
/// old pointer. One that stayed behind would look modified, and `commit -a` would revert it.
pub fn follow(repo: &Repo, lead: &Path, checkout: &Path, old: Oid) -> Result<()> {
    for (_, path) in submodule::declared(WorkTree(checkout))? {
        let Some(module) = Location::at(&checkout.join(&path)) else {
            continue;
        };
        let Some(new) = submodule::pointer(WorkTree(checkout), &path) else {
            continue;
        };
        let head = Head::read(&module.git_dir)?;
        if head.branch.is_some()
            || head.commit == Some(new)
            || head.commit != repo.entry(old, &path)?.map(|entry| entry.oid)
        {
            continue;
        }
        if !submodule::has_commit(&module.git_dir, new)
            && let Some(source) = Location::at(&lead.join(&path))
        {
            let _ = submodule::copy_commit(new, &source.git_dir, &module.git_dir);
        }
        // If its user's edits are in the way it stays, and git shows it as modified.
        let _ = submodule::switch_to(WorkTree(&module.top), new);
    }
    Ok(())
}

/// Mends the links of a worktree's submodules after the worktree or the repository has moved.
pub fn relink(repo: &Repo, git_dir: &Path, top: &Path) -> Result<()> {
    for (name, path) in submodule::declared(WorkTree(top))? {
        let git_dir = git_dir.join("modules").join(name);
        let top = top.join(path);
        if git_dir.is_dir() && top.join(".git").is_file() {
            submodule::relink(repo, &git_dir, &top)?;
            relink(repo, &git_dir, &top)?;
        }
    }
    Ok(())
}
