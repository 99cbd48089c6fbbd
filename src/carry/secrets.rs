//! Keeps carried secrets out of history, under any name.
//!
//! A teammate who copies `.env` to `.env.example` may commit `PORT=3000`, but not the line with
//! the password. So settings are judged by their values. A key file has no such structure, and is
//! secret as a whole. Whatever the repository tracks already is no secret.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use bstr::ByteSlice;

use super::values::{self, LARGEST_SEARCHED, SecretHash};
use super::{folder, pairs, rules};
use crate::error::Result;
use crate::git::{Entry, Location, Oid, Repo};
use crate::inventory::{Baseline, Fingerprint, digest_of};
use crate::paths::RepoPath;
use crate::problem::Leak;
use crate::store::{CarrySettings, State, Teammate, Worktree};
use crate::system::disk;
use crate::team::{Repository, WorktreeGitDir};
use crate::tools::is_made_by_a_tool;

/// Shorter content is no sign of a copy when it stands inside another file.
const SHORTEST_QUOTE: usize = 24;

/// The paths and the content of all that was carried into some worktrees.
#[derive(Default)]
pub struct Secrets {
    paths: HashSet<RepoPath>,
    /// The SHA-256 of each copy that has gone from its place, with that place.
    moved: HashMap<String, RepoPath>,
    /// The SHA-256 of each file, as the lead had it and as the worktree got it, with its path.
    digests: HashMap<String, Option<RepoPath>>,
    /// The lead's files and the worktrees' copies that have been read.
    files_read: HashSet<PathBuf>,
    sizes: HashSet<u64>,
    /// The content of each small file, as the lead has it.
    texts: Vec<(RepoPath, Vec<u8>)>,
    /// The secret values in those files, each with its variable, or else its file.
    values: Vec<(String, String)>,
    /// What is known of each secret value that was ever carried.
    hashes: BTreeSet<SecretHash>,
    /// The variables and files that `[carry] public` frees.
    public: HashSet<String>,
}

impl Secrets {
    /// Gathers the secrets of the files that were carried into one teammate's worktree.
    pub fn of(repository: &Repository, state: &State, teammate: &Teammate) -> Result<Secrets> {
        let baseline = Baseline::read(&repository.git_dir_of(teammate)?)?;
        let mut secrets = Secrets::default();
        secrets.add(&baseline, teammate, &state.settings(teammate).carry);
        Ok(secrets)
    }

    pub fn add(&mut self, baseline: &Baseline, worktree: &Worktree, settings: &CarrySettings) {
        self.public.extend(settings.public.iter().cloned());
        self.paths.extend(baseline.copies.keys().cloned());
        self.add_contents(baseline, &worktree.lead, Some(&worktree.path), &|_| true);
        // What was carried into one of a teammate's repositories is secret in the others too.
        let mut checkouts = worktree.neighbours();
        if worktree.multi_repo.is_some() {
            checkouts.push((worktree.lead.to_path_buf(), worktree.path.to_path_buf()));
        }
        for (lead, path) in checkouts {
            let Some(git_dir) = Location::link_in(&path).map(WorktreeGitDir::at) else {
                continue;
            };
            if let Ok(baseline) = Baseline::read(&git_dir) {
                self.add_contents(&baseline, &lead, None, &|_| true);
            }
            if let Ok(baseline) = Baseline::read(&folder::notes(&git_dir)) {
                self.add_plain_files(&baseline, &worktree.lead_folder());
            }
        }
    }

    /// Adds the files of a plain folder. Prose is no secret, and of a script only its values are.
    fn add_plain_files(&mut self, baseline: &Baseline, lead: &Path) {
        let mut scripts: Vec<&RepoPath> = baseline.copies.keys().collect();
        scripts.retain(|path| folder::is_script(&lead.join(path)));
        for path in &scripts {
            self.read_values(lead, path);
        }
        self.add_contents(baseline, lead, None, &|path| {
            !rules::is_prose(path) && !scripts.contains(&path)
        });
    }

    /// Adds what the `wanted` files of a baseline hold. `top` is their worktree, if that is judged.
    fn add_contents(
        &mut self,
        baseline: &Baseline,
        lead: &Path,
        top: Option<&Path>,
        wanted: &dyn Fn(&RepoPath) -> bool,
    ) {
        for digest in &baseline.earlier_copies {
            self.digests.entry(digest.clone()).or_default();
        }
        self.hashes.extend(baseline.secret_values.iter().cloned());
        let mut caches: HashMap<RepoPath, bool> = HashMap::new();
        for path in baseline.copies.keys().filter(|path| wanted(path)) {
            // A licence that is copied out of a carried `node_modules` is no secret.
            let mut is_cached = |folder: RepoPath| {
                *caches
                    .entry(folder)
                    .or_insert_with_key(|folder| is_made_by_a_tool(&lead.join(folder)))
            };
            let is_file = matches!(baseline.original(path), Some(Fingerprint::File { .. }));
            if !is_file || path.folders().any(&mut is_cached) {
                continue;
            }
            let is_gone = top.is_some_and(|top| !disk::exists(&top.join(path)));
            for digest in baseline.copies[path].digests() {
                self.digests.insert(digest.clone(), Some(path.clone()));
                if is_gone {
                    self.moved.insert(digest.clone(), path.clone());
                }
            }
            // The copy may still have a value that the lead has replaced, or one of its own.
            if let Some(top) = top {
                self.read_values(top, path);
            }
            self.read_file(lead, path);
        }
        let is_present = |hash: &SecretHash| {
            self.values
                .iter()
                .any(|(_, value)| hash.is_of(value.as_bytes()))
        };
        self.hashes.retain(|hash| !is_present(hash));
    }

    /// Adds the text and the secret values of a lead's file. If the lead no longer has the file, its
    /// digest and its hashes still identify it.
    fn read_file(&mut self, lead: &Path, path: &RepoPath) {
        if let Some(text) = self.read_values(lead, path) {
            self.texts.push((path.clone(), text));
        }
    }

    /// Adds the secret values of a file, and returns its text if it is small and was not read before.
    fn read_values(&mut self, top: &Path, path: &RepoPath) -> Option<Vec<u8>> {
        let file = top.join(path);
        let meta = file.symlink_metadata().ok().filter(|meta| meta.is_file())?;
        self.sizes.insert(meta.len());
        if meta.len() > LARGEST_SEARCHED || !self.files_read.insert(file.clone()) {
            return None;
        }
        let text = std::fs::read(file).ok()?;
        for secret in values::secrets_in(path, &text) {
            let named = (secret.name.unwrap_or(path.to_string()), secret.value);
            if !self.values.contains(&named) {
                self.values.push(named);
            }
        }
        Some(text)
    }

    pub fn is_empty(&self) -> bool {
        self.paths.is_empty() && !self.knows_any_content()
    }

    fn knows_any_content(&self) -> bool {
        !self.digests.is_empty() || !self.values.is_empty()
    }

    /// Finds the leaks in a committed or staged file. The first of the `tracked` commits is the target.
    pub fn in_entry(
        &self,
        repo: &Repo,
        tracked: &[Oid],
        path: &RepoPath,
        entry: Entry,
    ) -> Result<Vec<Leak>> {
        let is_read = entry.is_file()
            && self.knows_any_content()
            && self.is_worth_reading(repo.blob_size(entry.oid)?);
        let content = if is_read {
            repo.blob(entry.oid)?
        } else {
            Vec::new()
        };
        self.find_leaks(repo, tracked, path, &content)
    }

    /// Finds the leaks in a file on disk.
    pub fn in_file(
        &self,
        repo: &Repo,
        tracked: &[Oid],
        top: &Path,
        path: &RepoPath,
    ) -> Result<Vec<Leak>> {
        let is_read = disk::metadata_in(top, path)?.is_some_and(|meta| {
            meta.is_file() && self.knows_any_content() && self.is_worth_reading(meta.len())
        });
        let content = if is_read {
            disk::read(&top.join(path))?.unwrap_or_default()
        } else {
            Vec::new()
        };
        self.find_leaks(repo, tracked, path, &content)
    }

    /// Names each secret value in a text, with its line, unless the commit `target` tracks it.
    pub fn values_in(
        &self,
        repo: &Repo,
        target: Oid,
        text: &[u8],
    ) -> Result<Vec<(Option<String>, usize)>> {
        let present = self
            .values
            .iter()
            .map(|(name, value)| (Some(name.clone()), value.as_bytes()));
        let changed = self.hashes.iter().filter_map(|hash| {
            let value = hash.find_in(text)?;
            // A value that the lead still has is covered by `present`, under the current rules.
            let is_present = self.texts.iter().any(|(_, text)| text.contains_str(value));
            (!is_present).then(|| (hash.name.clone(), value))
        });
        let mut found = BTreeSet::new();
        for (name, value) in present.chain(changed) {
            if let Some(at) = values::position(text, value)
                && !self.is_public(&name)
                && !repo.tracks_text(target, value)?
            {
                found.insert((text[..at].find_iter("\n").count() + 1, name));
            }
        }
        Ok(found.into_iter().map(|(line, name)| (name, line)).collect())
    }

    fn is_public(&self, name: &Option<String>) -> bool {
        name.as_ref().is_some_and(|name| self.public.contains(name))
    }

    fn is_worth_reading(&self, size: u64) -> bool {
        size <= LARGEST_SEARCHED || self.sizes.contains(&size)
    }

    fn find_leaks(
        &self,
        repo: &Repo,
        tracked: &[Oid],
        path: &RepoPath,
        content: &[u8],
    ) -> Result<Vec<Leak>> {
        let leak = |name, line| Leak {
            path: path.clone(),
            line,
            name,
        };
        // `git mv api server` takes a carried file along, and no rule ignores it in its new place.
        let moved = || {
            let has_moved = |from: &&RepoPath| from.file_name() == path.file_name();
            self.moved.get(&digest_of(content)).filter(has_moved)
        };
        let carried = self.paths.get(path).or_else(moved);
        let source = match carried {
            Some(carried) if repo.file_entry(tracked[0], path)?.is_none() => {
                Some(Source::File(carried))
            }
            _ => self.whole_file_in(repo, tracked, path, content)?.filter(
                |source| !matches!(source, Source::File(file) if rules::chooses_tools(file)),
            ),
        };
        if let Some(name) = source
            .map(Source::name)
            .filter(|name| !self.is_public(name))
        {
            return Ok(vec![leak(name, None)]);
        }
        let values = self.values_in(repo, tracked[0], content)?.into_iter();
        Ok(values.map(|(name, line)| leak(name, Some(line))).collect())
    }

    /// Finds a carried file without structure, of which this content is a copy or a quotation.
    fn whole_file_in(
        &self,
        repo: &Repo,
        tracked: &[Oid],
        path: &RepoPath,
        content: &[u8],
    ) -> Result<Option<Source<'_>>> {
        let with_digest = |digest: &str| {
            let path = self.digests.get(digest)?;
            Some(path.as_ref().map_or(Source::Replaced, Source::File))
        };
        if is_trivial(content) {
            return Ok(None);
        }
        // Git LFS commits a pointer with the digest, and uploads the content.
        let mut first_lines = content.lines().take(3);
        if let Some(digest) = first_lines.find_map(|line| line.strip_prefix(b"oid sha256:")) {
            return Ok(with_digest(&digest.to_str_lossy()));
        }
        if let Some(source) = with_digest(&digest_of(content)) {
            let is_secret =
                is_secret_as_a_whole(content) && !repo.tracks_content(tracked, content)?;
            return Ok(is_secret.then_some(source));
        }
        let plain = normalized(content);
        for (source, text) in &self.texts {
            let secret = normalized(text);
            let is_there =
                plain == secret || secret.len() >= SHORTEST_QUOTE && plain.contains_str(&secret);
            if is_there
                && is_secret_as_a_whole(text)
                && !repo.tracks_content(tracked, text)?
                && !target_already_has(repo, tracked[0], path, &secret)?
            {
                return Ok(Some(Source::File(source)));
            }
        }
        Ok(None)
    }
}

/// The carried file that some content has come from.
enum Source<'a> {
    File(&'a RepoPath),
    /// It is an earlier version, of which only the digest is left.
    Replaced,
}

impl Source<'_> {
    fn name(self) -> Option<String> {
        match self {
            Source::File(path) => Some(path.to_string()),
            Source::Replaced => None,
        }
    }
}

fn is_secret_as_a_whole(content: &[u8]) -> bool {
    content.len() as u64 > LARGEST_SEARCHED || !pairs::is_structured(&content.to_str_lossy())
}

fn target_already_has(repo: &Repo, target: Oid, path: &RepoPath, secret: &[u8]) -> Result<bool> {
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
