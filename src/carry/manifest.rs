//! Remembers what was carried into a worktree.
//!
//! An untouched copy can be refreshed or deleted, and an edited one must be rescued. Neither may
//! ever be committed. Caches are not listed here, since their tools change them all the time.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::fingerprint::Fingerprint;
use super::values::{self, Trace};
use crate::error::Result;
use crate::paths::RepoPath;
use crate::store::Worktree;
use crate::system::disk;
use crate::workspace::Admin;

const COPIES: &str = "carried.json";
const ORIGINALS: &str = "carried-from.json";
const EARLIER: &str = "carried-before.json";
const TRACES: &str = "carried-keys.json";

type Fingerprints = BTreeMap<RepoPath, Fingerprint>;

/// The files and links that were carried into one worktree.
#[derive(Clone, Debug, Default)]
pub struct Manifest {
    /// Each copy as teamtree or `setup` left it.
    copies: Fingerprints,
    /// The lead's file as it was when it was copied, where the copy differs from that.
    originals: Fingerprints,
    /// The SHA-256 of each version that a newer copy has replaced. Those are still secret.
    earlier: BTreeSet<String>,
    /// So is each password and key that was ever carried.
    traces: BTreeSet<Trace>,
}

impl Manifest {
    pub fn read(admin: &Admin) -> Result<Manifest> {
        Ok(Manifest {
            copies: read_note(admin, COPIES)?,
            originals: read_note(admin, ORIGINALS)?,
            earlier: disk::read_json(&admin.note(EARLIER))?.unwrap_or_default(),
            traces: disk::read_json(&admin.note(TRACES))?.unwrap_or_default(),
        })
    }

    pub(super) fn write(&self, admin: &Admin) -> Result<()> {
        if !self.earlier.is_empty() {
            disk::write_json(&admin.note(EARLIER), &self.earlier)?;
        }
        if !self.traces.is_empty() {
            disk::write_json(&admin.note(TRACES), &self.traces)?;
        }
        write_note(admin, COPIES, &self.copies)?;
        if self.originals.is_empty() {
            return disk::remove_all(&admin.note(ORIGINALS));
        }
        write_note(admin, ORIGINALS, &self.originals)
    }

    /// Adds what was carried into a teammate's earlier worktree, which must still not be committed.
    pub fn inherit(earlier: &Admin, admin: &Admin) -> Result<()> {
        let mut manifest = Manifest::read(admin)?;
        let mut inherited = Manifest::read(earlier).unwrap_or_default();
        for (path, copy) in inherited.copies.clone() {
            inherited.remove(&path);
            manifest.copies.entry(path).or_insert(copy);
        }
        manifest.earlier.extend(inherited.earlier);
        manifest.traces.extend(inherited.traces);
        manifest.write(admin)
    }

    /// Deletes the untouched copies for which `is_in_the_way` holds, and forgets them.
    pub fn clear_untouched(
        admin: &Admin,
        worktree: &Worktree,
        is_in_the_way: impl Fn(&RepoPath) -> bool,
    ) -> Result<()> {
        let top = &worktree.path;
        let mut manifest = Manifest::read(admin)?;
        let in_the_way = manifest.paths().filter(|path| is_in_the_way(path));
        let in_the_way: Vec<RepoPath> = in_the_way.cloned().collect();
        if in_the_way.is_empty() {
            return Ok(());
        }
        for path in &in_the_way {
            if manifest.can_be_replaced(worktree, path) {
                disk::remove_all(&top.join(path))?;
                disk::remove_empty_folders(top, path);
            }
            if disk::metadata_in(top, path)?.is_none() {
                manifest.remove(path);
            }
        }
        manifest.write(admin)
    }

    pub fn paths(&self) -> impl Iterator<Item = &RepoPath> {
        self.copies.keys()
    }

    pub fn has(&self, path: &RepoPath) -> bool {
        self.copies.contains_key(path)
    }

    pub fn has_any_in(&self, folder: &RepoPath) -> bool {
        let first_inside = self.copies.range(folder.join("")..).next();
        first_inside.is_some_and(|(path, _)| path.is_within(folder))
    }

    /// Tells whether a copy is still as teamtree or `setup` left it.
    pub fn is_untouched(&self, top: &Path, path: &RepoPath) -> bool {
        self.copies.get(path).is_some_and(|it| it.fits(top, path))
    }

    /// Tells whether a copy is untouched, and not the last one of its file.
    pub fn can_be_replaced(&self, worktree: &Worktree, path: &RepoPath) -> bool {
        let is_link = matches!(self.copy(path), Some(Fingerprint::Link(_)));
        self.is_untouched(&worktree.path, path) && (is_link || worktree.lead.join(path).is_file())
    }

    /// Tells whether the lead's file has changed since it was copied.
    pub fn is_outdated(&self, lead: &Path, path: &RepoPath) -> bool {
        let original = self.original(path);
        original.is_some_and(|it| matches!(it, Fingerprint::File { .. }) && !it.fits(lead, path))
    }

    pub(super) fn copy(&self, path: &RepoPath) -> Option<&Fingerprint> {
        self.copies.get(path)
    }

    /// Returns what the copy was made from.
    pub fn original(&self, path: &RepoPath) -> Option<&Fingerprint> {
        self.originals.get(path).or(self.copies.get(path))
    }

    pub(super) fn earlier_digests(&self) -> &BTreeSet<String> {
        &self.earlier
    }

    pub(super) fn traces(&self) -> &BTreeSet<Trace> {
        &self.traces
    }

    pub(super) fn insert(&mut self, path: &RepoPath, original: Fingerprint, copy: Fingerprint) {
        self.remove(path);
        if original != copy {
            self.originals.insert(path.clone(), original);
        }
        self.copies.insert(path.clone(), copy);
    }

    /// Lists settings that an adopted worktree had already. They are secret, and count as edited.
    pub(super) fn note_own(&mut self, top: &Path, path: &RepoPath) -> Result<()> {
        let Some(found @ Fingerprint::File { .. }) = Fingerprint::of(top, path)? else {
            return Ok(());
        };
        let sha256 = String::new();
        self.insert(path, found, Fingerprint::File { sha256, mode: 0 });
        self.note_values(top, path)
    }

    /// Remembers the passwords and keys in a file that has just been copied.
    pub(super) fn note_values(&mut self, top: &Path, path: &RepoPath) -> Result<()> {
        let copy = &top.join(path);
        if disk::metadata(copy)?.is_some_and(|meta| meta.len() <= values::LARGEST_SEARCHED) {
            let text = disk::read(copy)?.unwrap_or_default();
            for secret in values::secrets_in(path, &text) {
                let name = secret.name.unwrap_or(path.to_string());
                self.traces.insert(Trace::of(secret.value.as_bytes(), name));
            }
        }
        Ok(())
    }

    pub(super) fn remove(&mut self, path: &RepoPath) {
        for old in [self.copies.remove(path), self.originals.remove(path)] {
            if let Some(Fingerprint::File { sha256, .. }) = old {
                self.earlier.insert(sha256);
            }
        }
    }
}

/// A note is a list of pairs, because a path that is not UTF-8 cannot be a key in JSON.
fn read_note(admin: &Admin, name: &str) -> Result<Fingerprints> {
    let pairs: Option<Vec<(RepoPath, Fingerprint)>> = disk::read_json(&admin.note(name))?;
    Ok(pairs.unwrap_or_default().into_iter().collect())
}

fn write_note(admin: &Admin, name: &str, fingerprints: &Fingerprints) -> Result<()> {
    let pairs: Vec<_> = fingerprints.iter().collect();
    disk::write_json(&admin.note(name), &pairs)
}
