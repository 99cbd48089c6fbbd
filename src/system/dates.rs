//! Reads and sets the mtimes of files, which build tools compare.

use std::fs::File;
use std::path::Path;
use std::time::SystemTime;

use jiff::Timestamp;

use crate::error::{Result, cannot};

/// Returns the time of a file's last write.
pub fn mtime_of(file: &Path) -> Result<SystemTime> {
    file.symlink_metadata()
        .and_then(|meta| meta.modified())
        .map_err(cannot("inspect", file))
}

/// Sets the time of a regular file's last write.
pub fn set_mtime(file: &Path, mtime: SystemTime) -> Result<()> {
    File::open(file)
        .and_then(|opened| opened.set_modified(mtime))
        .map_err(cannot("set the date of", file))
}

/// Turns a time of teamtree's records into an mtime.
pub fn of_time(time: Timestamp) -> SystemTime {
    time.try_into().unwrap_or(SystemTime::UNIX_EPOCH)
}
