//! What the current user is allowed to do with a file.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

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
