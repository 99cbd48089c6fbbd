//! Tells what the current user may do with a file.
//!
//! A container can leave a folder in a worktree that belongs to root. A removal asks here first, so
//! that it does not stop halfway.

use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::fs::{Access, access};

use super::disk;

pub fn user_id() -> u32 {
    rustix::process::geteuid().as_raw()
}

pub fn can_list(folder: &Path) -> bool {
    access(folder, Access::READ_OK | Access::EXEC_OK).is_ok()
}

/// Tells whether a folder can be written to, if need be after a change of its mode.
fn can_change(folder: &Path) -> bool {
    let is_own = folder
        .symlink_metadata()
        .is_ok_and(|meta| meta.uid() == user_id());
    is_own || access(folder, Access::WRITE_OK | Access::EXEC_OK).is_ok()
}

/// Tells whether a file or folder can be renamed into another folder.
///
/// That takes the right to write to the folder which holds it. A folder that moves must be
/// writable itself too, since its `..` entry changes.
pub fn can_move(path: &Path) -> bool {
    path.parent().is_some_and(can_change) && (!disk::is_folder(path) || can_change(path))
}

/// Tells whether files can be made in a folder, after the folder itself has been made if need be.
pub fn can_create_in(folder: &Path) -> bool {
    let Some(existing) = folder.ancestors().find(|path| path.exists()) else {
        return false;
    };
    access(existing, Access::WRITE_OK | Access::EXEC_OK).is_ok()
}

/// Finds the first file or folder, at or below `top`, that this user cannot read.
pub fn find_unreadable(top: &Path) -> Option<PathBuf> {
    for entry in walkdir::WalkDir::new(top).follow_root_links(false) {
        match entry {
            Err(cause) => return Some(cause.path().unwrap_or(top).to_owned()),
            Ok(entry) if entry.file_type().is_file() && File::open(entry.path()).is_err() => {
                return Some(entry.into_path());
            }
            Ok(_) => {}
        }
    }
    None
}
