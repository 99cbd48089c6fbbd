//! A folder that is held open while many files are written below it.
//!
//! The kernel then looks up only the rest of each path, which saves much of a checkout's time.

use std::fs::File;
use std::io;
use std::path::Path;
use std::time::SystemTime;

use rustix::fs::{AtFlags, Mode, OFlags, Timespec, Timestamps, openat, symlinkat, utimensat};

use crate::error::{Result, cannot};

/// An open folder. The paths that its methods take start from it.
pub struct OpenFolder<'a> {
    pub path: &'a Path,
    handle: File,
}

impl OpenFolder<'_> {
    pub fn open(path: &Path) -> Result<OpenFolder<'_>> {
        let handle = File::open(path).map_err(cannot("open", path))?;
        Ok(OpenFolder { path, handle })
    }

    /// Creates a file where nothing is yet. The umask narrows `mode`.
    pub fn create_file(&self, path: &Path, mode: u16) -> io::Result<File> {
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        let mode = Mode::from_raw_mode(mode as rustix::fs::RawMode);
        Ok(openat(&self.handle, path, flags, mode)?.into())
    }

    pub fn create_link(&self, path: &Path, target: &[u8]) -> io::Result<()> {
        Ok(symlinkat(target, &self.handle, path)?)
    }

    /// Sets the time of the last write of a file, or of a link itself.
    pub fn set_mtime(&self, path: &Path, mtime: SystemTime) -> io::Result<()> {
        let since_1970 = mtime
            .duration_since(SystemTime::UNIX_EPOCH)
            .map_err(io::Error::other)?;
        let time = Timespec::try_from(since_1970).map_err(io::Error::other)?;
        let times = Timestamps {
            last_access: time,
            last_modification: time,
        };
        let flags = AtFlags::SYMLINK_NOFOLLOW;
        Ok(utimensat(&self.handle, path, &times, flags)?)
    }
}

/// Opens a file for reading. It fails on a link, and does not wait for a pipe.
pub fn open_plain_file(path: &Path) -> io::Result<File> {
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    Ok(rustix::fs::open(path, flags, Mode::empty())?.into())
}
