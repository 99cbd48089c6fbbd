//! Finds the shared files that several teammates are changing, and foresees their conflicts there.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::Serialize;

use super::{RepoStatus, TeammateStatus};
use crate::error::Result;
use crate::git::Oid;
use crate::names::{Branch, Name};
use crate::ownership::{Mode, Verdict};
use crate::paths::RepoPath;
use crate::place::TeamPath;
use crate::store::Teammate;

/// A shared file that several teammates are changing.
#[derive(Serialize, JsonSchema)]
pub struct SharedFile {
    pub path: TeamPath,
    pub teammates: Vec<Name>,
    pub conflict: bool,
    /// Whether `[regenerate]` will make it again.
    pub regenerated: bool,
    /// The pairs of teammates whose changes conflict with each other.
    #[serde(skip)]
    pub clashes: Vec<[Name; 2]>,
}

/// Lists the shared files that several teammates are changing. To find conflicts, it merges the
/// teammates in order, with their uncommitted versions of just these files.
pub fn list(repo_status: &RepoStatus) -> Result<Vec<SharedFile>> {
    let writers: Vec<&Teammate> = repo_status
        .teammate_statuses
        .iter()
        .filter(|teammate_status| {
            teammate_status.mode() == Mode::Write && teammate_status.work.is_ok()
        })
        .map(TeammateStatus::teammate)
        .collect();
    let ordered = repo_status.select(&repo_status.state.in_order(&writers)?);
    let mut files = Vec::new();
    let targets: BTreeSet<_> = writers.iter().map(|teammate| &teammate.target).collect();
    for target in targets {
        let mut peers = ordered.clone();
        peers.retain(|teammate_status| teammate_status.teammate().target == *target);
        let changers = changers_by_file(repo_status, target, &peers);
        let mut so_far = None;
        let mut conflicts = Vec::new();
        let mut regenerated = Vec::new();
        let is_shared = |path: &RepoPath| changers.contains_key(path);
        let mut snapshots = Vec::new();
        for teammate_status in peers {
            if !teammate_status.unlanded.iter().any(is_shared) {
                continue;
            }
            let snapshot = repo_status.snapshot(teammate_status, is_shared)?;
            snapshots.push((teammate_status.teammate(), snapshot));
            let onto = so_far.unwrap_or(teammate_status.work()?.target);
            let lead = &teammate_status.teammate().lead;
            let (joined, merged) = repo_status.history.merger.join(onto, snapshot, lead)?;
            so_far = Some(joined);
            conflicts.extend(merged.conflicts);
            regenerated.extend(merged.to_regenerate.paths());
        }
        for (path, teammates) in changers {
            let conflict = conflicts.contains(path);
            let mut clashes = Vec::new();
            if conflict {
                let mut versions = snapshots.clone();
                versions.retain(|(teammate, _)| teammates.contains(&teammate.name));
                clashes = clashing_pairs(repo_status, &versions, path)?;
            }
            files.push(SharedFile {
                conflict,
                regenerated: regenerated.contains(path),
                path: repo_status.repository.place.path(path),
                teammates,
                clashes,
            });
        }
    }
    Ok(files)
}

/// Maps each file that several of the `peers` are changing, and may all land, to their names.
fn changers_by_file<'a>(
    repo_status: &RepoStatus,
    target: &Option<Branch>,
    peers: &[&'a TeammateStatus],
) -> BTreeMap<&'a RepoPath, Vec<Name>> {
    let policy = repo_status.state.policy(target);
    let mut changers: BTreeMap<&RepoPath, Vec<Name>> = BTreeMap::new();
    for teammate_status in peers {
        for path in &teammate_status.unlanded {
            changers
                .entry(path)
                .or_default()
                .push(teammate_status.name().clone());
        }
    }
    changers.retain(|path, names| {
        let may_write = |name| policy.may_land(name, path) == Verdict::Allowed;
        let yields = |task| {
            names
                .iter()
                .any(|other| policy.goes_before(other, task, path))
        };
        names.len() > 1 && names.iter().all(may_write) && !names.iter().any(yields)
    });
    changers
}

/// Merges the teammates two by two, to find which of them conflict in a file.
fn clashing_pairs(
    repo_status: &RepoStatus,
    versions: &[(&Teammate, Oid)],
    path: &RepoPath,
) -> Result<Vec<[Name; 2]>> {
    let mut pairs = Vec::new();
    for (number, (teammate, ours)) in versions.iter().enumerate() {
        for (other, theirs) in &versions[number + 1..] {
            let (_, merged) = repo_status
                .history
                .merger
                .join(*ours, *theirs, &teammate.lead)?;
            if merged.conflicts.contains(path) {
                pairs.push([teammate.name.clone(), other.name.clone()]);
            }
        }
    }
    Ok(pairs)
}
