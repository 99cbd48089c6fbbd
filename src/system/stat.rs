//! Reads what Unix says about a file, and takes a path for plain bytes as Unix does.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;

use super::disk::FsTime;

/// Returns the time of a file's last write, in nanoseconds since 1970.
pub fn modified_nanoseconds(meta: &Metadata) -> i64 {
    let whole_seconds = meta.mtime().wrapping_mul(1_000_000_000);
    whole_seconds.wrapping_add(meta.mtime_nsec())
}

/// What git's index remembers of a file, so that it can tell later that the file is unchanged.
///
/// The fields are in the order of the index format. The mode, which is the seventh, is left zero.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Stat(pub [u32; 10]);

impl Stat {
    pub fn of(meta: &Metadata) -> Stat {
        Stat([
            meta.ctime() as u32,
            meta.ctime_nsec() as u32,
            meta.mtime() as u32,
            meta.mtime_nsec() as u32,
            meta.dev() as u32,
            meta.ino() as u32,
            0,
            meta.uid(),
            meta.gid(),
            meta.size() as u32,
        ])
    }

    pub fn size(self) -> u64 {
        self.0[9].into()
    }

    pub fn inode(self) -> u32 {
        self.0[5]
    }

    /// Returns the time of the last write, as seconds and nanoseconds.
    pub fn modified(self) -> (u32, u32) {
        (self.0[2], self.0[3])
    }

    /// Tells whether the two differ, but only in the fractions of a second that git does not
    /// compare.
    pub fn differs_within_a_second(self, other: Stat) -> bool {
        let as_git_sees = |Stat(mut fields): Stat| {
            fields[1] = 0;
            fields[3] = 0;
            fields
        };
        self != other && as_git_sees(self) == as_git_sees(other)
    }
}

/// Tells whether git would record the file as executable.
pub fn is_executable(meta: &Metadata) -> bool {
    meta.mode() & 0o100 != 0
}

/// Counts a file's hard links.
pub fn nlink(meta: &Metadata) -> u64 {
    meta.nlink().max(1)
}

/// Tells whether the last change came at or after `time`, and was no write. It was then a rename,
/// or a new mode or mtime.
pub fn was_moved_since(meta: &Metadata, time: FsTime) -> bool {
    let changed = FsTime::of_change(meta);
    changed >= time && changed != FsTime::of_write(meta)
}
