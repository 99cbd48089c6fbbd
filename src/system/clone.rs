//! Makes files that share their blocks with others, on APFS, XFS and btrfs.
//!
//! Linux clones into a file that is open already, and macOS only to a path where nothing is. The
//! second way can be had on both, so it is the only one used here.

use std::fs::{File, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use super::open_folder::open_plain_file;

/// Proof that files can be cloned into a folder.
pub struct Cloner {
    /// The bits of a mode that the umask leaves to a new file.
    allowed: u32,
}

impl Cloner {
    /// Tries to clone `sample` into `folder`, and leaves nothing behind.
    pub fn probe(sample: &Path, folder: &Path) -> io::Result<Cloner> {
        let scratch = tempfile::Builder::new()
            .permissions(Permissions::from_mode(0o777))
            .tempdir_in(folder)?;
        reflink_copy::reflink_file_to_path(&File::open(sample)?, scratch.path().join("clone"))?;
        let allowed = scratch.path().metadata()?.permissions().mode() & 0o777;
        Ok(Cloner { allowed })
    }

    /// Clones a file to a path where nothing is. The umask narrows `mode`, as for any new file.
    pub fn clone_file(&self, original: &File, to: &Path, mode: u16) -> io::Result<File> {
        reflink_copy::reflink_file_to_path(original, to)?;
        let clone = open_plain_file(to)?;
        clone.set_permissions(Permissions::from_mode(u32::from(mode) & self.allowed))?;
        Ok(clone)
    }
}

/// Tells whether a clone would inherit a flag, such as the lock that the Finder can put on a file.
#[cfg(target_os = "macos")]
pub fn has_flags(meta: &std::fs::Metadata) -> bool {
    std::os::macos::fs::MetadataExt::st_flags(meta) != 0
}

/// Tells whether a clone would inherit a flag. Only a Mac's clones do.
#[cfg(not(target_os = "macos"))]
pub fn has_flags(_: &std::fs::Metadata) -> bool {
    false
}
