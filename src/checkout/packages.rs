//! Tells whether installed packages are still as `setup` left them.
//!
//! `npm install` does not notice that someone has patched or deleted `node_modules/ms/index.js`. So
//! each folder of packages is sealed when `setup` ends, with a digest of its files' names, sizes and
//! dates. One whose seal was ever broken is not passed on in a spare.

use std::fs::{self, DirEntry};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::path::Path;
use std::time::SystemTime;

use indexmap::IndexSet;
use rayon::prelude::*;

use crate::error::Result;
use crate::paths::RepoPath;
use crate::store::Worktree;
use crate::system::{disk, stat};
use crate::tools;
use crate::workspace::Admin;

const NOTE: &str = "packages.json";

/// Each folder of packages with its digest, which is `None` once the seal is broken.
type Seals = Vec<(RepoPath, Option<u64>)>;

/// What one walk through a cache has found. Only `bytes` counts what tools write as they run.
#[derive(Default)]
struct Contents {
    bytes: u64,
    digest: u64,
    last_write: Option<SystemTime>,
}

impl Contents {
    /// Returns `None` if the folder holds a repository, or if a part of it cannot be read.
    fn of(folder: &Path) -> Option<Contents> {
        let entries: Vec<_> = fs::read_dir(folder).ok()?.collect();
        let parts = entries.into_par_iter().map(Contents::of_entry);
        parts.try_reduce(Contents::default, |a, b| {
            Some(Contents {
                bytes: a.bytes + b.bytes,
                digest: a.digest.wrapping_add(b.digest),
                last_write: a.last_write.max(b.last_write),
            })
        })
    }

    fn of_entry(entry: io::Result<DirEntry>) -> Option<Contents> {
        let entry = entry.ok()?;
        let (name, meta) = (entry.file_name(), entry.metadata().ok()?);
        let contents = if meta.is_dir() {
            Contents::of(&entry.path()).filter(|_| name != ".git")?
        } else {
            let (mut hasher, last_write) = (DefaultHasher::new(), meta.modified().ok());
            (&name, meta.len(), last_write).hash(&mut hasher);
            Contents {
                // Package managers link to the files of their own store.
                bytes: meta.len() / stat::names_of(&meta),
                digest: hasher.finish(),
                last_write,
            }
        };
        Some(match tools::is_written_in_use(&name) {
            true => Contents {
                bytes: contents.bytes,
                ..Contents::default()
            },
            false => contents,
        })
    }
}

fn read(admin: &Admin) -> Result<Seals> {
    Ok(disk::read_json(&admin.note(NOTE))?.unwrap_or_default())
}

fn digest_of(folder: &Path) -> Option<u64> {
    Contents::of(folder).map(|contents| contents.digest)
}

/// Runs `setup`, and seals the packages that it leaves, unless someone had changed them before.
pub(super) fn sealing(
    worktree: &Worktree,
    admin: &Admin,
    setup: impl FnOnce() -> Result<()>,
) -> Result<()> {
    let top = &worktree.path;
    let mut seals = read(admin)?;
    seals.retain(|(it, seal)| top.join(it).exists() && *seal != digest_of(&top.join(it)));
    seals.iter_mut().for_each(|(_, seal)| *seal = None);
    setup()?;

    let status = worktree
        .work_tree()
        .status(&admin.0, worktree.base.width())?;
    let is_of_packages = |it: &RepoPath| tools::holds_packages(&top.join(it));
    let whole = |part: &RepoPath| part.folders().chain([part.clone()]).find(is_of_packages);
    for folder in IndexSet::<RepoPath>::from_iter(status.ignored.iter().filter_map(whole)) {
        if seals.iter().all(|(broken, _)| *broken != folder) {
            let digest = digest_of(&top.join(&folder));
            seals.push((folder, digest));
        }
    }
    disk::write_json(&admin.note(NOTE), &seals)
}

/// Measures a cache below `top`, if it is fit for the next teammate.
///
/// Packages that `setup` did not install have no seal. No file of theirs may be newer than their
/// manager's own record.
pub fn size_if_fit(admin: &Admin, top: &Path, cache: &RepoPath) -> Option<u64> {
    let folder = top.join(cache);
    let contents = Contents::of(&folder)?;
    let is_fit = match read(admin).ok()?.iter().find(|(it, _)| it == cache) {
        Some((_, seal)) => *seal == Some(contents.digest),
        None => tools::installed_at(&folder).is_none_or(|at| contents.last_write <= Some(at)),
    };
    is_fit.then_some(contents.bytes)
}
