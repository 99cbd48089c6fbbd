//! Compares texts and commits line by line, as git's diff does.
//!
//! From the lines `a b c` to the lines `a x y c` there is one edit: `x y` replaces the range
//! `1..2`.

use std::collections::HashSet;
use std::ops::Range;

use bstr::ByteSlice;
use git2::{DiffOptions, Patch};

use super::{Oid, Repo};
use crate::error::Result;
use crate::paths::RepoPath;

/// A run of lines of the old text, and the lines that take its place.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LineEdit {
    /// The numbers of the old lines, counted from zero. The range is empty for an insertion.
    pub old: Range<usize>,
    pub new: Vec<Vec<u8>>,
}

/// Lists the edits in order. There are none between binary files.
pub fn line_edits(old: &[u8], new: &[u8]) -> Result<Vec<LineEdit>> {
    let mut options = DiffOptions::new();
    let patch = Patch::from_buffers(old, None, new, None, Some(options.context_lines(0)))?;
    let new_lines: Vec<&[u8]> = new.lines_with_terminator().collect();
    let mut edits = Vec::new();
    for number in 0..patch.num_hunks() {
        let (hunk, _) = patch.hunk(number)?;
        let added = &new_lines[span(hunk.new_start(), hunk.new_lines())];
        edits.push(LineEdit {
            old: span(hunk.old_start(), hunk.old_lines()),
            new: added.iter().map(|line| line.to_vec()).collect(),
        });
    }
    Ok(edits)
}

/// Turns one side of a hunk into a range. A hunk counts lines from one, and an empty side names the
/// line before it.
fn span(start: u32, length: u32) -> Range<usize> {
    let start = if length == 0 { start } else { start - 1 } as usize;
    start..start + length as usize
}

/// Tells whether a commit has each line that a change adds, and none that it removes.
///
/// A change goes from one commit to another.
pub fn has_all_of(repo: &Repo, change: [Oid; 2], commit: Oid) -> Result<bool> {
    let [before, after] = change;
    for path in repo.changed_paths(before, after)? {
        if repo.file_entry(after, &path)? != repo.file_entry(commit, &path)? {
            let lines = lines_of(repo, commit, &path)?;
            let changed = changed_lines(repo, change, &path)?;
            if changed
                .iter()
                .any(|(line, is_added)| lines.contains(line) != *is_added)
            {
                return Ok(false);
            }
        }
    }
    Ok(true)
}

/// Tells whether two changes add or remove any line alike.
pub fn has_some_of(repo: &Repo, one: [Oid; 2], other: [Oid; 2]) -> Result<bool> {
    let [before, after] = one;
    for path in repo.changed_paths(before, after)? {
        if shares_a_change(repo, one, other, &path)? {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Tells whether two changes share an edit. Unlike for [`has_some_of`], it is not enough that they
/// leave a file the same.
pub fn has_same_edit(repo: &Repo, one: [Oid; 2], other: [Oid; 2]) -> Result<bool> {
    let [before, after] = one;
    for path in repo.changed_paths(before, after)? {
        let versions = |[old, new]: [Oid; 2]| -> Result<_> {
            Ok([repo.file_entry(old, &path)?, repo.file_entry(new, &path)?])
        };
        let [old, new] = versions(other)?;
        if old != new
            && ([old, new] == versions(one)?
                || !changed_lines(repo, one, &path)?
                    .is_disjoint(&changed_lines(repo, other, &path)?))
        {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Does the same as [`has_some_of`] for one file that the first change touches.
pub fn shares_a_change(
    repo: &Repo,
    one: [Oid; 2],
    other: [Oid; 2],
    path: &RepoPath,
) -> Result<bool> {
    let [_, one_after] = one;
    let [other_before, other_after] = other;
    let end = repo.file_entry(other_after, path)?;
    if end == repo.file_entry(other_before, path)? {
        return Ok(false);
    }
    Ok(end == repo.file_entry(one_after, path)?
        || !changed_lines(repo, one, path)?.is_disjoint(&changed_lines(repo, other, path)?))
}

/// Lists the lines that only one end of a change has in a file, each with whether it was added.
fn changed_lines(
    repo: &Repo,
    [old, new]: [Oid; 2],
    path: &RepoPath,
) -> Result<HashSet<(Vec<u8>, bool)>> {
    let old = lines_of(repo, old, path)?;
    let new = lines_of(repo, new, path)?;
    let changed = old.symmetric_difference(&new);
    Ok(changed
        .map(|line| (line.clone(), new.contains(line)))
        .collect())
}

fn lines_of(repo: &Repo, commit: Oid, path: &RepoPath) -> Result<HashSet<Vec<u8>>> {
    let text = match repo.file_entry(commit, path)? {
        Some(entry) if !entry.is_submodule() => repo.blob(entry.oid)?,
        _ => Vec::new(),
    };
    Ok(text.lines().map(<[u8]>::to_vec).collect())
}

/// Lists the edits that two sides both made to one text. One side's may be part of a larger one.
pub fn shared_edits(ours: &[LineEdit], theirs: &[LineEdit]) -> Vec<LineEdit> {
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
pub fn apply_edits(text: &[u8], edits: &[LineEdit]) -> Vec<u8> {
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
        apply_edits(&base, &shared).to_str_lossy().replace('\n', "")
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
