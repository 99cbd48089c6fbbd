//! Recognising carried files, so that they stay out of history under any name.
//!
//! `git mv api server` takes the carried `api/config.local.json` along, and no rule ignores it in
//! its new place. So a file counts as carried if it has a carried file's path, the whole of a
//! carried file's content, or a password or key from one. What the repository tracks already is no
//! secret, as with a `.env` that is still a plain copy of `.env.example`.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::Path;

use bstr::ByteSlice;

use super::fingerprint::{Fingerprint, digest_of};
use super::values::{self, LARGEST_SEARCHED, Trace};
use super::{Manifest, is_cache};
use crate::error::Result;
use crate::git::{Entry, Oid, Repo};
use crate::paths::RepoPath;
use crate::store::Worktree;
use crate::system::disk;

/// Shorter content is no sign of a copy when it stands inside another file.
const SHORTEST_QUOTE: usize = 24;

/// The paths and the content of all that was carried into some worktrees.
#[derive(Default)]
pub struct Secrets {
    paths: HashSet<RepoPath>,
    /// The SHA-256 of each file, as the lead had it and as the worktree got it.
    digests: HashSet<String>,
    sizes: HashSet<u64>,
    /// The content of each small file, as the lead has it.
    texts: HashSet<Vec<u8>>,
    /// The passwords and keys in those files.
    values: BTreeMap<Trace, Vec<u8>>,
    /// What is known of each password and key that was ever carried.
    traces: BTreeSet<Trace>,
    /// The file names of the copies that have gone from their places.
    moved_names: HashSet<Vec<u8>>,
}

impl Secrets {
    pub fn add(&mut self, manifest: &Manifest, worktree: &Worktree) {
        self.digests
            .extend(manifest.earlier_digests().iter().cloned());
        self.traces.extend(manifest.traces().iter().cloned());
        let mut caches: HashMap<RepoPath, bool> = HashMap::new();
        for path in manifest.paths() {
            let is_new = self.paths.insert(path.clone());
            // A licence that is copied out of a carried `node_modules` is no secret.
            let mut is_cached = |folder: RepoPath| {
                *caches
                    .entry(folder)
                    .or_insert_with_key(|folder| is_cache(&worktree.lead.join(folder)))
            };
            let Some(Fingerprint::File { sha256, .. }) = manifest.original(path) else {
                continue;
            };
            if path.folders().any(&mut is_cached) {
                continue;
            }
            self.digests.insert(sha256.clone());
            if let Some(Fingerprint::File { sha256, .. }) = manifest.copy(path) {
                self.digests.insert(sha256.clone());
            }
            if !disk::exists(&worktree.path.join(path)) {
                self.moved_names.insert(path.file_name().to_vec());
            }
            let original = worktree.lead.join(path);
            if is_new
                && let Ok(meta) = original.symlink_metadata()
                && meta.is_file()
            {
                self.sizes.insert(meta.len());
                if meta.len() <= LARGEST_SEARCHED {
                    let text = std::fs::read(original).unwrap_or_default();
                    let named = values::named(&text).map(|it| (Trace::of(it), it.to_vec()));
                    self.values.extend(named);
                    self.texts.insert(text);
                }
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.paths.is_empty()
    }

    /// Judges a version of a file in git. The first of the `tracked` commits is the target.
    pub fn is_in_entry(
        &self,
        repo: &Repo,
        tracked: &[Oid],
        path: &RepoPath,
        entry: Entry,
    ) -> Result<bool> {
        if self.is_carried_path(repo, tracked, path)? {
            return Ok(true);
        }
        if self.digests.is_empty()
            || !entry.is_file()
            || !self.is_worth_reading(repo.blob_size(entry.oid)?)
        {
            return Ok(false);
        }
        self.is_in_content(repo, tracked, path, &repo.blob(entry.oid)?)
    }

    /// Judges a file on disk in the same way.
    pub fn is_in_file(
        &self,
        repo: &Repo,
        tracked: &[Oid],
        top: &Path,
        path: &RepoPath,
    ) -> Result<bool> {
        if self.is_carried_path(repo, tracked, path)? {
            return Ok(true);
        }
        let meta = disk::metadata_in(top, path)?;
        if self.digests.is_empty()
            || !meta.is_some_and(|meta| meta.is_file() && self.is_worth_reading(meta.len()))
        {
            return Ok(false);
        }
        self.is_in_content(
            repo,
            tracked,
            path,
            &disk::read(&top.join(path))?.unwrap_or_default(),
        )
    }

    /// Tells whether a text has a carried password or key that the commit `target` does not track.
    pub fn has_value(&self, repo: &Repo, target: Oid, text: &[u8]) -> Result<bool> {
        let present = self.values.values().map(Vec::as_slice);
        let present = present.filter(|value| text.contains_str(value));
        // Of a key that the lead has changed since, only the trace is left.
        let is_changed = |trace: &&Trace| !self.values.contains_key(trace);
        let changed: BTreeSet<&Trace> = self.traces.iter().filter(is_changed).collect();
        for value in present.chain(values::traced(text, &changed)) {
            if !repo.tracks_text(target, value)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn is_carried_path(&self, repo: &Repo, tracked: &[Oid], path: &RepoPath) -> Result<bool> {
        let is_carried = self.paths.contains(path) || self.moved_names.contains(path.file_name());
        Ok(is_carried && repo.file_entry(tracked[0], path)?.is_none())
    }

    fn is_worth_reading(&self, size: u64) -> bool {
        size <= LARGEST_SEARCHED || self.sizes.contains(&size)
    }

    fn is_in_content(
        &self,
        repo: &Repo,
        tracked: &[Oid],
        path: &RepoPath,
        content: &[u8],
    ) -> Result<bool> {
        if is_trivial(content) {
            return Ok(false);
        }
        if self.digests.contains(&digest_of(content)) {
            return Ok(!repo.tracks_content(tracked, content)?);
        }
        // Git LFS commits a pointer with the digest, and uploads the content.
        if let Some(rest) = content
            .lines()
            .take(3)
            .find_map(|line| line.strip_prefix(b"oid sha256:"))
        {
            return Ok(self.digests.contains(&*rest.to_str_lossy()));
        }
        if self.has_value(repo, tracked[0], content)? {
            return Ok(true);
        }
        let plain = normalized(content);
        for text in &self.texts {
            let secret = normalized(text);
            let is_there =
                plain == secret || secret.len() >= SHORTEST_QUOTE && plain.contains_str(&secret);
            if is_there
                && !repo.tracks_content(tracked, text)?
                && !had_already(repo, tracked[0], path, &secret)?
            {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

fn had_already(repo: &Repo, target: Oid, path: &RepoPath, secret: &[u8]) -> Result<bool> {
    match repo
        .file_entry(target, path)?
        .filter(|entry| entry.is_file())
    {
        Some(old) => Ok(normalized(&repo.blob(old.oid)?).contains_str(secret)),
        None => Ok(false),
    }
}

/// Evens out what git and editors change by themselves: line endings, and space at the ends.
fn normalized(content: &[u8]) -> Vec<u8> {
    content.trim().replace("\r\n", "\n")
}

/// Many files say just `{}` or `3.12`, without one being a copy of another.
fn is_trivial(content: &[u8]) -> bool {
    let content = content.trim();
    content.len() < 16
        && content
            .iter()
            .filter(|byte| byte.is_ascii_alphabetic())
            .count()
            < 3
}
