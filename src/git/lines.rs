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
    for path in repo.changed_paths(change[0], change[1])? {
        if repo.file_entry(change[1], &path)? != repo.file_entry(commit, &path)? {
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
    for path in repo.changed_paths(one[0], one[1])? {
        if shares_a_change(repo, one, other, &path)? {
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
    let end = repo.file_entry(other[1], path)?;
    if end == repo.file_entry(other[0], path)? {
        return Ok(false);
    }
    Ok(end == repo.file_entry(one[1], path)?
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
