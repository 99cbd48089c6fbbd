//! Hashes a file or link, so that a change to it shows later whatever its mtime says.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::Path;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::error::{Result, cannot};
use crate::paths::{DiskPath, RepoPath};
use crate::system::disk;
use crate::text::hex;

/// The content and mode of a file, or the target of a link.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Fingerprint {
    File { sha256: String, mode: u32 },
    Link(DiskPath),
}

impl Fingerprint {
    /// Returns `None` for anything but a file or a link.
    pub fn of(top: &Path, path: &RepoPath) -> Result<Option<Fingerprint>> {
        let on_disk = top.join(path);
        Ok(match disk::metadata_in(top, path)? {
            Some(meta) if meta.is_symlink() => {
                Some(Fingerprint::Link(disk::read_link(&on_disk)?.into()))
            }
            Some(meta) if meta.is_file() => Some(Fingerprint::File {
                sha256: digest(&on_disk).map_err(cannot("read", &on_disk))?,
                mode: disk::mode(&meta),
            }),
            _ => None,
        })
    }

    /// Tells whether the path is still like this. A file that cannot be read may have changed.
    pub fn fits(&self, top: &Path, path: &RepoPath) -> bool {
        Fingerprint::of(top, path).is_ok_and(|now| now.as_ref() == Some(self))
    }
}

fn digest(file: &Path) -> io::Result<String> {
    let mut reader = BufReader::with_capacity(1 << 16, File::open(file)?);
    let mut hasher = Sha256::new();
    while let chunk @ [_, ..] = reader.fill_buf()? {
        hasher.update(chunk);
        let length = chunk.len();
        reader.consume(length);
    }
    Ok(hex(&hasher.finalize()))
}

/// Returns the SHA-256 of some bytes, in hexadecimal.
pub fn digest_of(bytes: &[u8]) -> String {
    hex(&Sha256::digest(bytes))
}
