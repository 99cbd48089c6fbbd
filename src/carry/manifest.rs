//! What was carried into a worktree, so that an untouched copy can be told from an edited one.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::Path;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::error::{Result, cannot};
use crate::paths::{DiskPath, RepoPath};
use crate::system::disk;
use crate::text;
use crate::workspace::Admin;

const FILE: &str = "carried.json";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Fingerprint {
    File { sha256: String, mode: u32 },
    Link(DiskPath),
}

impl Fingerprint {
    /// `None` for anything but a file or a link.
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
}

fn digest(file: &Path) -> io::Result<String> {
    let (mut reader, mut hasher) = (
        BufReader::with_capacity(1 << 16, File::open(file)?),
        Sha256::new(),
    );
    while let chunk @ [_, ..] = reader.fill_buf()? {
        hasher.update(chunk);
        let length = chunk.len();
        reader.consume(length);
    }
    Ok(text::join(
        hasher.finalize().iter().map(|byte| format!("{byte:02x}")),
        "",
    ))
}

#[derive(Clone, Debug, Default)]
pub struct Manifest(pub(super) BTreeMap<RepoPath, Fingerprint>);

impl Manifest {
    pub fn read(admin: &Admin) -> Result<Manifest> {
        let entries: Option<Vec<(RepoPath, Fingerprint)>> = disk::read_json(&admin.note(FILE))?;
        Ok(Manifest(entries.into_iter().flatten().collect()))
    }

    pub(super) fn write(&self, admin: &Admin) -> Result<()> {
        disk::write_json(&admin.note(FILE), &self.0.iter().collect::<Vec<_>>())
    }

    /// Adds what was carried into a teammate's earlier worktree: it must still never be committed.
    pub fn inherit(earlier: &Admin, admin: &Admin) -> Result<()> {
        let mut manifest = Manifest::read(earlier).unwrap_or_default();
        manifest.0.extend(Manifest::read(admin)?.0);
        manifest.write(admin)
    }

    /// For a worktree whose files are gone, so that they are carried in anew.
    pub fn forget(admin: &Admin) -> Result<()> {
        disk::remove_all(&admin.note(FILE))
    }

    pub fn paths(&self) -> impl Iterator<Item = &RepoPath> {
        self.0.keys()
    }

    pub fn has(&self, path: &RepoPath) -> bool {
        self.0.contains_key(path)
    }

    pub fn has_any_in(&self, folder: &RepoPath) -> bool {
        self.0
            .range(folder.join("")..)
            .next()
            .is_some_and(|(path, _)| path.is_within(folder))
    }

    /// A file that cannot be read may have been edited.
    pub fn is_untouched(&self, top: &Path, path: &RepoPath) -> bool {
        self.0.get(path).is_some_and(|carried| {
            Fingerprint::of(top, path).is_ok_and(|now| now.as_ref() == Some(carried))
        })
    }
}
