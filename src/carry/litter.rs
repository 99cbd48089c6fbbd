//! Recognises the files that desktops, sandboxes and agent hosts leave in any folder that they see.

use std::path::Path;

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

/// The kinds of litter.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Litter {
    /// It holds nothing that anyone would miss.
    Worthless,
    /// It is no part of the project, but someone may want it back.
    WorthKeeping,
}

/// Tells what kind of litter a file is, going by its name and form. It may still be tracked.
pub(super) fn classify(top: &Path, path: &RepoPath) -> Option<Litter> {
    let meta = disk::metadata_in(top, path).ok()??;
    if !meta.is_file() {
        return None;
    }
    // A sandbox that protects a missing file, such as `.bashrc`, puts an empty one in its place.
    let is_placeholder = meta.len() == 0 && meta.permissions().readonly();
    if is_placeholder || is_desktop_litter(path.as_path()) {
        Some(Litter::Worthless)
    } else if OF_HOSTS.iter().any(|name| path.as_path().ends_with(name)) {
        Some(Litter::WorthKeeping)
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
