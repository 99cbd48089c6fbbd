//! Keeps teamtree's lines in `info/exclude`, for the carried files that no other rule ignores.
//!
//! Git reads only the shared file, so the lines hold in the lead checkout too while a team is up.
//! Callers hold the store's lock.

use std::path::Path;

use bstr::ByteSlice;

use crate::error::Result;
use crate::paths::RepoPath;
use crate::system::disk;

const BEGIN: &[u8] = b"# teamtree: carried files\n";
const END: &[u8] = b"# teamtree: end\n";
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

pub(super) fn add(common: &Path, paths: &[RepoPath]) -> Result<()> {
    rewrite(common, |ours| {
        for pattern in paths.iter().map(pattern_for) {
            if !ours.lines().any(|known| known == pattern) {
                ours.extend(pattern);
                ours.push(b'\n');
            }
        }
    })
}

pub fn clear(common: &Path) -> Result<()> {
    rewrite(common, Vec::clear)
}

/// Returns the gitignore pattern for just this path.
pub(super) fn pattern_for(path: &RepoPath) -> Vec<u8> {
    let mut pattern = vec![b'/'];
    for &byte in path.as_bytes() {
        match byte {
            b'\n' | b'\r' => pattern.push(b'?'),
            b'\\' | b'*' | b'?' | b'[' | b'{' | b'}' | b' ' => pattern.extend([b'\\', byte]),
            _ => pattern.push(byte),
        }
    }
    pattern
}

/// Applies `change` to teamtree's lines, and writes the file if that makes a difference.
fn rewrite(common: &Path, change: impl FnOnce(&mut Vec<u8>)) -> Result<()> {
    let file = disk::resolve(&common.join("info/exclude"));
    let old = disk::read(&file)?.unwrap_or_default();
    let [before, ours, after] = split(&old);
    let mut ours = ours.to_vec();
    change(&mut ours);
    let new = if ours.is_empty() {
        [before, after].concat()
    } else {
        [before, BEGIN, &ours, END, after].concat()
    };
    if new == old {
        return Ok(());
    }
    disk::create_folder(&common.join("info"))?;
    disk::replace(&file, &new)
}

/// Splits the file into what comes before teamtree's lines, those lines, and what comes after.
fn split(content: &[u8]) -> [&[u8]; 3] {
    if let Some((before, rest)) = content.split_once_str(BEGIN)
        && let Some((ours, after)) = rest.split_once_str(END)
    {
        return [before, ours, after];
    }
    // New lines go first, so that the user's stay as they are, with or without a last newline.
    match content.strip_prefix(BYTE_ORDER_MARK) {
        Some(rest) => [BYTE_ORDER_MARK, b"", rest],
        None => [b"", b"", content],
    }
}
