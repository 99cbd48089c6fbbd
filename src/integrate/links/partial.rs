//! Finds the copies of only some of a teammate's changes, as after a squash with edits.
//!
//! ```text
//! main      A---S        S has one of the lines that B adds, and C removes that line again.
//!            \
//! teammate    B---C      No commit is what both sides once had, so one is made up: A with the line.
//! ```

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;

use bstr::ByteSlice;

use crate::error::Result;
use crate::git::{Entry, LineEdit, Oid, Repo, line_edits};
use crate::integrate::Merger;
use crate::paths::RepoPath;

/// For each file that a teammate has touched, the versions that it went through, oldest first.
#[derive(Clone, Default)]
pub struct Versions(BTreeMap<RepoPath, Vec<Option<Entry>>>);

impl Versions {
    pub fn add(&mut self, repo: &Repo, commit: Oid, paths: &[RepoPath]) -> Result<()> {
        for path in paths {
            let known = self.0.entry(path.clone()).or_default();
            known.push(repo.file_entry(commit, path)?);
            known.dedup();
        }
        Ok(())
    }

    /// Adds the versions of a branch since `base`, which stands for the `forks`.
    pub fn add_branch(
        &mut self,
        merger: &Merger,
        tip: Oid,
        base: Oid,
        forks: &[Oid],
    ) -> Result<()> {
        let repo = merger.repo;
        let mut after_base = HashSet::new();
        for commit in merger.between(&[tip], forks)? {
            let paths = match repo.parents(commit)?.first() {
                Some(parent) if after_base.contains(parent) => repo.touched_by(commit)?.to_vec(),
                // A commit from before a sync lacks changes that it has not taken back.
                _ if !merger.not_held(forks, &[commit])?.is_empty() => continue,
                _ => repo.changed_paths(base, commit)?,
            };
            after_base.insert(commit);
            self.add(repo, commit, &paths)?;
        }
        Ok(())
    }
}

/// Adds to `base` the changes that are both in the `versions` and in one of the `suspects`.
///
/// It returns that new base, and the suspects that had a part in it.
pub fn add_copied_changes(
    repo: &Repo,
    base: Oid,
    Versions(mut versions): Versions,
    suspects: &[Oid],
) -> Result<(Oid, Vec<Oid>)> {
    let mut copies = Vec::new();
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
            let mut so_far = *changed
                .entry(path.clone())
                .or_insert(repo.file_entry(base, path)?);
            let mut last_copied = None;
            for (number, &ours) in versions.iter().enumerate() {
                let next = with_shared_changes(repo, so_far, ours, change)?;
                if next != so_far {
                    so_far = next;
                    last_copied = Some(number);
                }
            }
            if let Some(number) = last_copied {
                // An older version says nothing from now on: to match it is to revert the copy.
                versions.drain(..number);
                changed.insert(path.clone(), so_far);
                copies.push(commit);
            }
        }
    }
    copies.dedup();
    if copies.is_empty() {
        return Ok((base, copies));
    }
    Ok((
        repo.throwaway(repo.with_entries(base, &changed)?, &[base])?,
        copies,
    ))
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
    let Some(our_file) = ours.filter(|_| is_text(ours) && is_text(after)) else {
        return Ok(if ours == after { ours } else { base });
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
    let oid = repo.write_blob(&apply(&old_text, &shared))?;
    Ok(Some(Entry { mode, oid }))
}

/// Lists the edits that two sides both made to one text. One side's may be part of a larger one.
fn shared_edits(ours: &[LineEdit], theirs: &[LineEdit]) -> Vec<LineEdit> {
    let mut shared = Vec::new();
    for our in ours {
        let first_near = theirs.partition_point(|their| their.old.end < our.old.start);
        for their in theirs[first_near..]
            .iter()
            .take_while(|their| their.old.start <= our.old.end)
        {
            if is_part_of(our, their) {
                shared.push(our.clone());
            } else if is_part_of(their, our) {
                shared.push(their.clone());
            }
        }
    }
    shared
}

fn is_part_of(small: &LineEdit, large: &LineEdit) -> bool {
    let Range { start, end } = small.old;
    let is_within = large.old.start <= start && end <= large.old.end;
    if small.new.is_empty() {
        // To rewrite a line is not to make the same change as to delete it.
        return is_within && large.new.is_empty();
    }
    is_within
        && large
            .new
            .windows(small.new.len())
            .any(|lines| lines == small.new)
}

/// Applies edits that are in order. Of two that overlap, it takes the first.
fn apply(text: &[u8], edits: &[LineEdit]) -> Vec<u8> {
    let lines: Vec<&[u8]> = text.lines_with_terminator().collect();
    let mut result = Vec::new();
    let mut next = 0;
    for edit in edits {
        if edit.old.start >= next {
            result.extend(lines[next..edit.old.start].concat());
            result.extend(edit.new.concat());
            next = edit.old.end;
        }
    }
    result.extend(lines[next..].concat());
    result
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Takes each character for a line, and returns the base with what both sides changed.
    fn better_base(base: &str, ours: &str, theirs: &str) -> String {
        let [base, ours, theirs] = [base, ours, theirs].map(|text| {
            text.bytes()
                .flat_map(|line| [line, b'\n'])
                .collect::<Vec<u8>>()
        });
        let shared = shared_edits(
            &line_edits(&base, &ours).unwrap(),
            &line_edits(&base, &theirs).unwrap(),
        );
        apply(&base, &shared).to_str_lossy().replace('\n', "")
    }

    #[test]
    fn a_change_that_both_sides_made_joins_the_base() {
        assert_eq!(better_base("abcde", "aXcde", "aXcdY"), "aXcde");
        assert_eq!(better_base("abcde", "acde", "acdY"), "acde");
        assert_eq!(better_base("abc", "XabcZ", "YabcZ"), "abcZ");
    }

    #[test]
    fn a_change_is_found_inside_a_larger_one() {
        assert_eq!(better_base("abcde", "abXde", "aYXde"), "abXde");
        assert_eq!(better_base("", "XY", "WXYZ"), "XY");
    }

    #[test]
    fn different_changes_to_one_line_are_no_copy() {
        assert_eq!(better_base("abc", "aXc", "aYc"), "abc");
        assert_eq!(better_base("abc", "ac", "aYc"), "abc");
    }
}
