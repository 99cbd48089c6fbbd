//! Finds the copies of only some of a teammate's changes, as after a squash with edits.
//!
//! ```text
//! main      A---S        S has one of the lines that B adds, and C removes that line again.
//!            \
//! teammate    B---C      No commit is what both sides once had, so one is made up: A with the line.
//! ```

use std::collections::{BTreeMap, HashSet};

use super::base::Base;
use crate::error::Result;
use crate::git::{Entry, Oid, Repo, apply_edits, line_edits, shared_edits};
use crate::paths::RepoPath;

/// For each file that a teammate has touched, the versions that it went through, oldest first.
type Versions = BTreeMap<RepoPath, Vec<Option<Entry>>>;

/// Adds to the base the changes that both the teammate and one of the `suspects` have made, and
/// returns those suspects. `taken_back` are commits that the teammate has amended or reset away.
pub fn add_copied_changes(
    base: &mut Base,
    taken_back: &[Oid],
    suspects: &[Oid],
) -> Result<Vec<Oid>> {
    let repo = base.merger.repo;
    let mut copies = Vec::new();
    if suspects.is_empty() {
        return Ok(copies);
    }
    let mut versions = versions_by_file(base, taken_back, suspects)?;
    let mut changed = BTreeMap::new();
    for &commit in suspects {
        let parent = repo.parents(commit)?[0];
        for path in repo.touched_by(commit)?.iter() {
            let Some(versions) = versions.get_mut(path) else {
                continue;
            };
            let change = [
                repo.file_entry(parent, path)?,
                repo.file_entry(commit, path)?,
            ];
            let at_first = repo.file_entry(base.commit, path)?;
            let so_far = changed.entry(path.clone()).or_insert(at_first);
            let mut last_copied = None;
            for (number, &ours) in versions.iter().enumerate() {
                let next = with_shared_changes(repo, *so_far, ours, change)?;
                if next != *so_far {
                    *so_far = next;
                    last_copied = Some(number);
                }
            }
            if let Some(number) = last_copied {
                // An older version says nothing from now on: to match it is to revert the copy.
                versions.drain(..number);
                copies.push(commit);
            }
        }
    }
    if !copies.is_empty() {
        base.commit = repo.throwaway(repo.with_entries(base.commit, &changed)?, &[base.commit])?;
    }
    copies.dedup();
    Ok(copies)
}

fn versions_by_file(base: &Base, taken_back: &[Oid], suspects: &[Oid]) -> Result<Versions> {
    let (merger, repo) = (base.merger, base.merger.repo);
    let mut states = Vec::new();
    for &commit in taken_back {
        let paths = repo.touched_by(commit)?.to_vec();
        if let [parent] = repo.parents(commit)?[..]
            && !repo
                .commits_touching(suspects, |path| paths.contains(path))?
                .is_empty()
        {
            states.push((base.with_change([parent, commit])?, paths));
        }
    }
    let mut after_base = HashSet::new();
    for commit in merger.between(&[base.sides.tip], &base.forks)? {
        let paths = match repo.parents(commit)?.first() {
            Some(parent) if after_base.contains(parent) => repo.touched_by(commit)?.to_vec(),
            // A commit from before a sync lacks changes that it has not taken back.
            _ if !merger.not_held(&base.forks, &[commit])?.is_empty() => continue,
            _ => repo.changed_paths(base.commit, commit)?,
        };
        after_base.insert(commit);
        states.push((commit, paths));
    }
    let mut versions = Versions::new();
    for (commit, paths) in states {
        for path in paths {
            if is_mended_resolution(base, commit, &path)? {
                continue;
            }
            let entry = repo.file_entry(commit, &path)?;
            let known = versions.entry(path).or_default();
            known.push(entry);
            known.dedup();
        }
    }
    Ok(versions)
}

/// Tells whether a merge kept the teammate's side of a file whole, and a later commit changed that.
/// What such a merge dropped was never the teammate's change, so a revert of it copies nothing.
fn is_mended_resolution(base: &Base, commit: Oid, path: &RepoPath) -> Result<bool> {
    let repo = base.merger.repo;
    let [ours, theirs] = repo.parents(commit)?[..] else {
        return Ok(false);
    };
    let version = |commit| repo.file_entry(commit, path);
    let kept = version(commit)?;
    if kept != version(ours)? || kept == version(theirs)? || kept == version(base.sides.tip)? {
        return Ok(false);
    }
    match repo.merge_bases(ours, theirs)?.first() {
        Some(&fork) => Ok(version(fork)? != version(theirs)?),
        None => Ok(false),
    }
}

/// Adds to a file's base the changes that are in `ours` and that a commit made too.
fn with_shared_changes(
    repo: &Repo,
    base: Option<Entry>,
    ours: Option<Entry>,
    [before, after]: [Option<Entry>; 2],
) -> Result<Option<Entry>> {
    if ours == base || after == base || ours == before {
        return Ok(base);
    }
    let is_text = |entry: Option<Entry>| entry.is_some_and(Entry::is_file);
    let our_file = match ours {
        Some(file) if is_text(ours) && is_text(after) => file,
        _ => return Ok(if ours == after { ours } else { base }),
    };
    let read = |entry: Option<Entry>| match entry.filter(|entry| entry.is_file()) {
        Some(file) => repo.blob(file.oid),
        None => Ok(Vec::new()),
    };
    let old_text = read(base)?;
    let our_edits = line_edits(&old_text, &read(ours)?)?;
    // What the file had before the commit came in some other way, such as another's landing.
    let earlier = shared_edits(&our_edits, &line_edits(&old_text, &read(before)?)?);
    if ours == after && earlier.is_empty() {
        return Ok(ours);
    }
    let mut shared = shared_edits(&our_edits, &line_edits(&old_text, &read(after)?)?);
    shared.retain(|edit| !earlier.contains(edit));
    let mode = match base {
        Some(base) if after.is_some_and(|after| after.mode != our_file.mode) => base.mode,
        _ => our_file.mode,
    };
    if shared.is_empty() {
        return Ok(match base {
            Some(file) if file.is_file() => Some(Entry { mode, ..file }),
            other => other,
        });
    }
    let oid = repo.write_blob(&apply_edits(&old_text, &shared))?;
    Ok(Some(Entry { mode, oid }))
}
