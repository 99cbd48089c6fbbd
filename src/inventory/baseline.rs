//! Records all that teamtree and `setup` have put into a worktree.
//!
//! A carried `.env` and a lock file that `npm install` has rewritten are not the teammate's work. Each
//! is noted here as it was left, and counts as work from the moment that someone changes it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::packages::Install;
use super::{Fingerprint, Kind, Original, earlier_notes, litter};
use crate::carry::SecretHash;
use crate::error::Result;
use crate::git::Oid;
use crate::paths::RepoPath;
use crate::store::Lock;
use crate::system::disk;
use crate::team::WorktreeGitDir;

const NOTE: &str = "baseline.json";
const LOCK: &str = "baseline.lock";

/// What a worktree held, beyond its commit, before anyone worked in it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Baseline {
    /// The carried files and links. Caches are not listed, since their tools change them all the time.
    #[serde(with = "as_pairs")]
    pub copies: BTreeMap<RepoPath, CarriedCopy>,
    /// The changes of `setup` that git sees.
    #[serde(with = "as_pairs")]
    pub by_setup: BTreeMap<RepoPath, SetupChange>,
    #[serde(with = "as_pairs")]
    pub packages: BTreeMap<RepoPath, Install>,
    pub setup: SetupState,
    /// The commit whose lock files and migrations `setup` has last seen.
    pub set_up_for: Option<Oid>,
    /// The SHA-256 of each carried file that a newer copy has replaced. Those are still secret.
    pub earlier_copies: BTreeSet<String>,
    /// Each password and key that was ever carried. These stay secret too.
    pub secret_values: BTreeSet<SecretHash>,
    /// A hash of the attributes, settings and links under which the files were checked out.
    pub checkout_rules: Option<u64>,
    /// The mtime of the oldest file that a spare has supplied, in seconds since 1970.
    pub oldest_source: Option<u64>,
}

/// One carried file or link.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CarriedCopy {
    /// The lead's file as it was when it was copied.
    pub original: Fingerprint,
    /// The copy as teamtree or `setup` left it. An adopted worktree's own file has none.
    pub placed: Option<Fingerprint>,
    pub is_edited_by_setup: bool,
}

/// How `setup` left one path.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SetupChange {
    /// This is `None` for a file that it deleted.
    pub left: Option<Fingerprint>,
    /// `setup` changed this path when the worktree was new, and nobody else was there.
    #[serde(alias = "is_certain")]
    pub was_alone: bool,
}

/// How the last run of `setup` ended.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum SetupState {
    /// The first release kept no record of it.
    #[default]
    Unknown,
    /// It has not run yet, has failed, or was cut short.
    Due,
    Succeeded {
        script: String,
    },
}

impl SetupState {
    /// Tells whether this script is the last one to have run, and succeeded. `None` means unknown.
    pub fn has_succeeded(&self, wanted: &str) -> Option<bool> {
        match self {
            SetupState::Unknown => None,
            SetupState::Due => Some(false),
            SetupState::Succeeded { script } => Some(script == wanted),
        }
    }
}

impl Baseline {
    /// Returns when the worktree's oldest files were checked out, which is `made` unless it is warm.
    pub fn oldest_checkout(&self, made: SystemTime) -> SystemTime {
        match self.oldest_source {
            Some(second) => made.min(SystemTime::UNIX_EPOCH + Duration::from_secs(second)),
            None => made,
        }
    }

    pub fn read(git_dir: &WorktreeGitDir) -> Result<Baseline> {
        match disk::read_json(&git_dir.note(NOTE))? {
            Some(baseline) => Ok(baseline),
            None => earlier_notes::read(git_dir),
        }
    }

    /// Changes the record under a lock, since a `setup` and a `sync` may both be at work.
    pub fn update<T>(
        git_dir: &WorktreeGitDir,
        change: impl FnOnce(&mut Baseline) -> T,
    ) -> Result<T> {
        let _held = Lock::wait(&git_dir.note(LOCK))?;
        let before = Baseline::read(git_dir)?;
        let mut after = before.clone();
        let value = change(&mut after);
        if after != before {
            disk::write_json(&git_dir.note(NOTE), &after)?;
        }
        Ok(value)
    }

    /// Has `setup` run at the next `up` or `sync`.
    pub fn mark_setup_as_due(git_dir: &WorktreeGitDir) -> Result<()> {
        Baseline::update(git_dir, |baseline| baseline.setup = SetupState::Due)
    }

    /// Tells the kind of a carried path that exists. For any other path it returns `None`.
    pub fn kind_of_copy(&self, top: &Path, lead: &Path, path: &RepoPath) -> Option<Kind> {
        let original = &self.copies.get(path)?.original;
        if !self.is_untouched(top, path) {
            return Some(Kind::Edit);
        }
        Some(Kind::Copy(match original {
            Fingerprint::Link(_) => Original::Same,
            Fingerprint::File { .. } if original.fits(lead, path) => Original::Same,
            Fingerprint::File { .. } if lead.join(path).is_file() => Original::Changed,
            Fingerprint::File { .. } => Original::Gone,
        }))
    }

    /// Tells the kind of a change that is not the teammate's work. For its work it returns `None`.
    ///
    /// It goes by the file on disk, and says nothing about what is staged.
    pub fn kind_if_not_work(&self, top: &Path, path: &RepoPath, is_tracked: bool) -> Option<Kind> {
        match self.setup_change(top, path) {
            Some(change) => Some(Kind::BySetup {
                alone: change.was_alone,
            }),
            None if is_tracked => None,
            None => litter::kind_of(top, path),
        }
    }

    /// Returns what `setup` did to a path, if that is still as it left it.
    pub fn setup_change(&self, top: &Path, path: &RepoPath) -> Option<&SetupChange> {
        let change = self.by_setup.get(path)?;
        let still_holds = match &change.left {
            Some(fingerprint) => fingerprint.fits(top, path),
            None => matches!(disk::metadata(&top.join(path)), Ok(None)),
        };
        still_holds.then_some(change)
    }

    pub fn has_copy(&self, path: &RepoPath) -> bool {
        self.copies.contains_key(path)
    }

    pub fn copies_in(&self, folder: &RepoPath) -> impl Iterator<Item = &RepoPath> {
        let from_first = self.copies.range(folder.join("")..).map(|(path, _)| path);
        from_first.take_while(|path| path.is_within(folder))
    }

    /// Tells whether a copy is still as teamtree or `setup` left it.
    pub fn is_untouched(&self, top: &Path, path: &RepoPath) -> bool {
        let placed = self.copies.get(path).and_then(|copy| copy.placed.as_ref());
        placed.is_some_and(|placed| placed.fits(top, path))
    }

    /// Returns what a copy was made from.
    pub fn original(&self, path: &RepoPath) -> Option<&Fingerprint> {
        self.copies.get(path).map(|copy| &copy.original)
    }

    /// Notes a new copy. A path that `setup` has edited before stays known as such.
    pub fn add_copy(
        &mut self,
        path: &RepoPath,
        original: Fingerprint,
        placed: Option<Fingerprint>,
    ) {
        let earlier = self.copies.get(path);
        let copy = CarriedCopy {
            original,
            placed,
            is_edited_by_setup: earlier.is_some_and(|copy| copy.is_edited_by_setup),
        };
        self.forget_copy(path);
        self.copies.insert(path.clone(), copy);
    }

    /// Forgets a copy, all but that its content is secret.
    pub fn forget_copy(&mut self, path: &RepoPath) {
        if let Some(copy) = self.copies.remove(path) {
            self.earlier_copies.extend(copy.digests().cloned());
        }
    }

    /// Adds what was carried into a teammate's earlier worktree, which must still not be committed.
    pub fn inherit(&mut self, earlier: Baseline) {
        for (path, copy) in earlier.copies {
            self.earlier_copies.extend(copy.digests().cloned());
            self.copies.entry(path).or_insert(copy);
        }
        self.earlier_copies.extend(earlier.earlier_copies);
        self.secret_values.extend(earlier.secret_values);
    }
}

impl CarriedCopy {
    /// Lists the SHA-256 of the file as the lead had it, and as the worktree got it.
    pub fn digests(&self) -> impl Iterator<Item = &String> {
        let versions = [Some(&self.original), self.placed.as_ref()];
        versions
            .into_iter()
            .flatten()
            .filter_map(|version| match version {
                Fingerprint::File { sha256, .. } => Some(sha256),
                Fingerprint::Link(_) => None,
            })
    }
}

/// Stores a map as a list of pairs, because a path that is not UTF-8 cannot be a key in JSON.
mod as_pairs {
    use std::collections::BTreeMap;

    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    use crate::paths::RepoPath;

    pub fn serialize<S: Serializer, V: Serialize>(
        map: &BTreeMap<RepoPath, V>,
        serializer: S,
    ) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(map)
    }

    pub fn deserialize<'de, D: Deserializer<'de>, V: Deserialize<'de>>(
        deserializer: D,
    ) -> Result<BTreeMap<RepoPath, V>, D::Error> {
        let pairs: Vec<(RepoPath, V)> = Deserialize::deserialize(deserializer)?;
        Ok(pairs.into_iter().collect())
    }
}
