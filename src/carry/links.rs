//! Where a link leads, and what it must say to mean the same in a worktree.

use std::path::{Path, PathBuf};

use super::{Note, NoteKind};
use crate::error::Result;
use crate::paths::RepoPath;
use crate::system::disk;

pub enum Destination {
    Inside(RepoPath),
    /// As an absolute path: a worktree lies at another depth than the lead.
    Outside(PathBuf),
}

pub fn destination(lead: &Path, link: &RepoPath) -> Result<Destination> {
    let on_disk = lead.join(link);
    let written = disk::read_link(&on_disk)?;
    let target = on_disk.parent().unwrap_or(lead).join(&written);
    // A worktree's `.git` is a file, so the repository counts as outside.
    let inside = |path: &Path| {
        RepoPath::below(lead, path).filter(|path| !path.is_within(&RepoPath::new(".git")))
    };
    // A chain of links inside stays a chain. One that leaves and comes back is cut short.
    let next = disk::resolve_folders(&target);
    Ok(
        match inside(&next).or_else(|| inside(&disk::resolve(&target))) {
            Some(path) => Destination::Inside(path),
            None => Destination::Outside(if written.is_absolute() { written } else { next }),
        },
    )
}

pub fn relative_target(link: &RepoPath, target: &RepoPath) -> PathBuf {
    let folder = link.as_path().parent().unwrap_or(Path::new(""));
    let shared = folder
        .iter()
        .zip(target.as_path())
        .take_while(|(a, b)| a == b)
        .count();
    let up = folder.iter().skip(shared).map(|_| "..".as_ref());
    let path: PathBuf = up.chain(target.as_path().iter().skip(shared)).collect();
    if path.as_os_str().is_empty() {
        ".".into()
    } else {
        path
    }
}

/// Tracked links are not ours to change, but their user should know where they fail.
pub fn tracked_link_notes(lead: &Path, worktree: &Path, links: &[RepoPath]) -> Vec<Note> {
    let note = |link: &RepoPath| {
        if !worktree.join(link).exists() {
            let detail = "a tracked link that resolves in the lead checkout only";
            return lead
                .join(link)
                .exists()
                .then(|| Note::new(NoteKind::Dangling, link, detail));
        }
        let target = disk::resolve(&worktree.join(link));
        let detail = "a tracked link that leads into the lead checkout";
        (target.starts_with(lead) && !target.starts_with(worktree))
            .then(|| Note::new(NoteKind::Shared, link, detail))
    };
    links.iter().filter_map(note).collect()
}
