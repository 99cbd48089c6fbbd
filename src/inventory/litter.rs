//! Recognises the files that desktops, sandboxes and agent hosts leave in any folder that they see.

use std::path::Path;

use super::Kind;
use crate::paths::RepoPath;
use crate::system::disk;

/// A host writes what its user has allowed, or said, into these. They cannot be made again.
const OF_HOSTS: [&str; 5] = [
    ".claude/settings.local.json",
    ".claude/scheduled_tasks.lock",
    ".aider.chat.history.md",
    ".aider.input.history",
    ".aider.llm.history",
];

/// Tells what kind of litter a file is, going by its name and form. It may still be tracked.
pub(super) fn kind_of(top: &Path, path: &RepoPath) -> Option<Kind> {
    let meta = disk::metadata_in(top, path).ok()??;
    if !meta.is_file() {
        return None;
    }
    // A sandbox that protects a missing file, such as `.bashrc`, puts an empty one in its place.
    let is_placeholder = meta.len() == 0 && meta.permissions().readonly();
    if is_placeholder || is_desktop_litter(path.as_path()) {
        Some(Kind::Litter)
    } else if OF_HOSTS.iter().any(|name| path.as_path().ends_with(name)) {
        Some(Kind::HostFile)
    } else {
        None
    }
}

/// Tells whether a file has the name under which a file manager keeps its view of a folder.
pub fn is_desktop_litter(file: &Path) -> bool {
    const NAMES: [&str; 5] = [
        ".DS_Store",
        "._.DS_Store",
        "Thumbs.db",
        "desktop.ini",
        ".directory",
    ];
    NAMES.iter().any(|name| file.ends_with(name))
}

/// Tells whether a folder has nothing in it but empty folders.
pub(super) fn holds_nothing(folder: &Path) -> bool {
    let is_hollow = |child: &std::path::PathBuf| disk::is_folder(child) && holds_nothing(child);
    disk::children(folder).is_ok_and(|children| children.iter().all(is_hollow))
}
