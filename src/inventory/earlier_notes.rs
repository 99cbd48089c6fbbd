//! Makes a [`Baseline`] of the separate notes that formats 1 to 3 kept on a worktree.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;

use super::{Baseline, CarriedCopy, Fingerprint, SetupChange, SetupState};
use crate::error::Result;
use crate::paths::RepoPath;
use crate::system::disk;
use crate::team::WorktreeGitDir;

#[derive(Default, Deserialize)]
#[serde(default)]
struct SetupNote {
    script: Option<String>,
    changes: Vec<(RepoPath, SetupChange)>,
    edited_copies: BTreeSet<RepoPath>,
}

pub(super) fn read(git_dir: &WorktreeGitDir) -> Result<Baseline> {
    let setup: Option<SetupNote> = disk::read_json(&git_dir.note("setup.json"))?;
    let mut baseline = Baseline {
        setup: match setup.as_ref().map(|note| note.script.clone()) {
            None => SetupState::Unknown,
            Some(None) => SetupState::Due,
            Some(Some(script)) => SetupState::Succeeded { script },
        },
        earlier_copies: disk::read_json(&git_dir.note("carried-before.json"))?.unwrap_or_default(),
        secret_values: disk::read_json(&git_dir.note("carried-keys.json"))?.unwrap_or_default(),
        oldest_source: disk::read_json(&git_dir.note("oldest-source.json"))?,
        ..Baseline::default()
    };
    let setup = setup.unwrap_or_default();
    baseline.by_setup.extend(setup.changes);

    // An original was noted only if it differed from its copy.
    let mut originals = fingerprints(git_dir, "carried-from.json")?;
    for (path, placed) in fingerprints(git_dir, "carried.json")? {
        let is_worktrees_own =
            matches!(&placed, Fingerprint::File { sha256, .. } if sha256.is_empty());
        let copy = CarriedCopy {
            original: originals.remove(&path).unwrap_or(placed.clone()),
            placed: (!is_worktrees_own).then_some(placed),
            is_edited_by_setup: setup.edited_copies.contains(&path),
        };
        baseline.copies.insert(path, copy);
    }
    Ok(baseline)
}

fn fingerprints(git_dir: &WorktreeGitDir, note: &str) -> Result<BTreeMap<RepoPath, Fingerprint>> {
    let pairs: Option<Vec<(RepoPath, Fingerprint)>> = disk::read_json(&git_dir.note(note))?;
    Ok(pairs.into_iter().flatten().collect())
}
