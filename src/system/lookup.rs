//! How a disk looks names up.
//!
//! An agent on a Mac may write to `/Users/me/Shop/API/new.rs` when the folder is `shop/api`. The
//! write succeeds, so the guard must see that this path lies in the checkout `shop`.

use std::ffi::OsStr;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::paths::as_path;
use crate::spelling::Case;

/// Tells whether both paths exist and lead to one file. A link at the end is not followed.
pub fn is_same_file(one: &Path, other: &Path) -> bool {
    let identity = |path: &Path| {
        path.symlink_metadata()
            .map(|meta| (meta.dev(), meta.ino()))
            .ok()
    };
    identity(one).is_some_and(|first| identity(other) == Some(first))
}

/// Finds out how the disk compares names, by asking for an existing file in another case.
pub fn case_at(file: &Path) -> Case {
    if answers_to_other_case(file) {
        Case::Ignored
    } else if cfg!(target_os = "macos") {
        Case::FormIgnored
    } else {
        Case::Sensitive
    }
}

fn answers_to_other_case(file: &Path) -> bool {
    let name = file.file_name().unwrap_or_default().as_encoded_bytes();
    let mut other = name.to_ascii_uppercase();
    if other == name {
        other = name.to_ascii_lowercase();
    }
    other != name && is_same_file(&file.with_file_name(as_path(&other)), file)
}

/// Spells the part of a path that exists as the disk does. The path must be free of links.
pub(super) fn as_stored(path: &Path) -> PathBuf {
    let mut stored = PathBuf::new();
    for name in path {
        stored.push(name);
        if let Some(respelled) = stored_spelling(&stored) {
            stored = respelled;
        }
    }
    stored
}

/// Returns the file's path with its last name as its folder lists it, if that may differ.
fn stored_spelling(file: &Path) -> Option<PathBuf> {
    if cfg!(target_os = "macos") {
        // On macOS, `realpath` gives the stored spelling, and needs no right to list the folder.
        return file.canonicalize().ok();
    }
    let name = file.file_name()?;
    if name.is_ascii() && !answers_to_other_case(file) {
        return None;
    }
    let is_spelling =
        |other: &OsStr| Case::Ignored.same(other.as_encoded_bytes(), name.as_encoded_bytes());
    let mut found = None;
    for entry in file.parent()?.read_dir().ok()?.flatten() {
        if entry.file_name() == name {
            return None;
        }
        if is_spelling(&entry.file_name()) && is_same_file(file, &entry.path()) {
            found = Some(entry.path());
        }
    }
    found
}
