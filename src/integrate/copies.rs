//! Guesses which of a teammate's changes someone has copied, by a squash or a cherry-pick.
//!
//! Git does not know of a copy, so it merges from a base that lacks the change. If either side has
//! taken the change back since, git sees no change on that side, and the change returns:
//!
//! ```text
//! main      A---S        S copies the line that B adds.
//!            \
//! teammate    B---C      C removes the line again. A merge from A keeps it all the same.
//! ```
//!
//! This module finds the base that git would have used had it known: A with the copied line. That
//! is a guess, since two people may write the same line. `doubt` only compares the two results.

use std::collections::BTreeMap;
use std::ops::Range;

use bstr::ByteSlice;

use super::History;
use crate::error::Result;
use crate::git::{Entry, LineEdit, Oid, Repo, line_edits};
use crate::paths::RepoPath;

/// For each file that a teammate has touched, the versions that it went through, oldest first.
pub type Versions = BTreeMap<RepoPath, Vec<Option<Entry>>>;

/// A commit that makes some of the same changes as the teammate, and the files where it does.
pub struct Copy {
    pub commit: Oid,
    pub paths: Vec<RepoPath>,
}

/// A merge base, to which the copied changes are added as they are found.
pub struct BetterBase<'a> {
    history: &'a History<'a>,
    base: Oid,
    versions: Versions,
    changed: BTreeMap<RepoPath, Option<Entry>>,
}

impl<'a> BetterBase<'a> {
    pub fn new(history: &'a History<'a>, base: Oid, versions: Versions) -> BetterBase<'a> {
        BetterBase {
            history,
            base,
            versions,
            changed: BTreeMap::new(),
        }
    }

    /// Goes through a line of commits, oldest first, and returns those that are copies.
    pub fn add_copies_among(&mut self, commits: &[Oid]) -> Result<Vec<Copy>> {
        let repo = self.history.repo;
        // Once a version is copied, an older one says nothing: to match it is to revert the copy.
        let mut oldest_open: BTreeMap<&RepoPath, usize> = BTreeMap::new();
        let mut copies = Vec::new();
        if self.versions.is_empty() {
            return Ok(copies);
        }
        for commit in repo.commits_touching(commits, |path| self.versions.contains_key(path))? {
            let mut paths = Vec::new();
            for path in repo.touched_by(commit)?.iter() {
                let Some((path, versions)) = self.versions.get_key_value(path) else {
                    continue;
                };
                let before = repo.file_entry(repo.parents(commit)?[0], path)?;
                let after = repo.file_entry(commit, path)?;
                let start = match self.changed.get(path) {
                    Some(entry) => *entry,
                    None => repo.file_entry(self.base, path)?,
                };
                let open = oldest_open.entry(path).or_default();
                let mut base = start;
                for (number, &ours) in versions.iter().enumerate().skip(*open) {
                    let next = with_shared_changes(repo, base, ours, [before, after])?;
                    if next != base {
                        base = next;
                        *open = number;
                    }
                }
                if base != start {
                    self.changed.insert(path.clone(), base);
                    paths.push(path.clone());
                }
            }
            if !paths.is_empty() {
                copies.push(Copy { commit, paths });
            }
        }
        Ok(copies)
    }

    /// Makes a throwaway commit of the base with all that was found.
    pub fn commit(&self) -> Result<Oid> {
        if self.changed.is_empty() {
            return Ok(self.base);
        }
        let repo = self.history.repo;
        repo.throwaway(repo.with_entries(self.base, &self.changed)?, &[])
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
