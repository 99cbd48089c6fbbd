//! Works out what a link must say to mean the same in a worktree.
//!
//! ```text
//! in /src/shop                  in /src/shop.teamtree/api
//! conf -> /src/shop/etc/conf    conf -> etc/conf      (else a write would change the lead's file)
//! data -> ../data               data -> /src/data     (a worktree lies one level deeper)
//! ```

use std::path::{Path, PathBuf};

use super::{Note, NoteKind};
use crate::error::Result;
use crate::paths::RepoPath;
use crate::store::Worktree;
use crate::system::disk;

/// Where a link of the lead checkout leads.
pub enum Destination {
    Inside(RepoPath),
    /// The path is absolute.
    Outside(PathBuf),
}

pub fn destination(lead: &Path, link: &RepoPath) -> Result<Destination> {
    Ok(destination_of(
        lead,
        link,
        &disk::read_link(&lead.join(link))?,
    ))
}

/// Returns what a link must say in a worktree, if it says `written` in the lead checkout.
pub fn target_in_worktree(lead: &Path, link: &RepoPath, written: &Path) -> PathBuf {
    match destination_of(lead, link, written) {
        Destination::Inside(target) => relative_target(link, &target),
        Destination::Outside(target) => target,
    }
}

fn destination_of(lead: &Path, link: &RepoPath, written: &Path) -> Destination {
    let target = lead.join(link).parent().unwrap_or(lead).join(written);
    // A worktree's `.git` is a file, so the repository counts as outside.
    let dot_git = RepoPath::new(".git");
    let inside =
        |path: &Path| RepoPath::below(lead, path).filter(|inner| !inner.is_within(&dot_git));
    // A chain of links inside stays a chain. One that leaves and comes back is cut short.
    let next = disk::resolve_folders(&target);
    if let Some(path) = inside(&next).or_else(|| inside(&disk::resolve(&target))) {
        Destination::Inside(path)
    } else if written.is_absolute() {
        Destination::Outside(written.to_owned())
    } else {
        Destination::Outside(next)
    }
}

/// Returns the way from a link's folder to its target.
pub fn relative_target(link: &RepoPath, target: &RepoPath) -> PathBuf {
    let folder = link.as_path().parent().unwrap_or(Path::new(""));
    let pairs = folder.iter().zip(target.as_path());
    let shared = pairs.take_while(|(ours, theirs)| ours == theirs).count();
    let up = folder.iter().skip(shared).map(|_| "..".as_ref());
    let path: PathBuf = up.chain(target.as_path().iter().skip(shared)).collect();
    if path.as_os_str().is_empty() {
        ".".into()
    } else {
        path
    }
}

/// Tells of the links that fail in a worktree. `setup` may make their targets, so it runs first.
pub fn link_notes(worktree: &Worktree, carried: &[RepoPath], tracked: &[RepoPath]) -> Vec<Note> {
    let mut notes = Vec::new();
    for path in carried {
        let link = worktree.path.join(path);
        if link.is_symlink() && !link.exists() {
            let detail = "its target is not in the worktree";
            notes.push(Note::new(NoteKind::Dangling, path, detail));
        }
    }
    // A tracked link is not teamtree's to change, but its user should know where it fails.
    for path in tracked {
        let link = worktree.path.join(path);
        let target = disk::resolve(&link);
        if !link.exists() {
            if worktree.lead.join(path).exists() {
                let detail = "a tracked link that resolves in the lead checkout only";
                notes.push(Note::new(NoteKind::Dangling, path, detail));
            }
        } else if target.starts_with(&worktree.lead) && !target.starts_with(&worktree.path) {
            let detail = "a tracked link that leads into the lead checkout";
            notes.push(Note::new(NoteKind::Shared, path, detail));
        }
    }
    notes
}
