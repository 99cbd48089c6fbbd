//! Finds the edits that turn one text into another, as git's diff does.
//!
//! From the lines `a b c` to the lines `a x y c` there is one edit: `x y` replaces the range
//! `1..2`.

use std::ops::Range;

use bstr::ByteSlice;
use git2::{DiffOptions, Patch};

use crate::error::Result;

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
