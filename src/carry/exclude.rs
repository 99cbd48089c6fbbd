//! teamtree's lines in `info/exclude`, for carried files that no other rule ignores.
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

pub(super) fn add(common: &Path, paths: &[RepoPath]) -> Result<()> {
    rewrite(common, |ours| {
        for line in paths.iter().map(rule_for) {
            if !ours.lines_with_terminator().any(|known| known == line) {
                ours.extend(line);
            }
        }
    })
}

pub fn clear(common: &Path) -> Result<()> {
    rewrite(common, Vec::clear)
}

fn rule_for(path: &RepoPath) -> Vec<u8> {
    let escaped = path.as_bytes().iter().flat_map(|&byte| match byte {
        b'\n' | b'\r' => vec![b'?'],
        b'\\' | b'*' | b'?' | b'[' | b' ' => vec![b'\\', byte],
        _ => vec![byte],
    });
    [b'/'].into_iter().chain(escaped).chain([b'\n']).collect()
}

/// Our block goes first, so that the user's lines stay as they are, with or without a last newline.
fn rewrite(common: &Path, change: impl FnOnce(&mut Vec<u8>)) -> Result<()> {
    let file = disk::resolve(&common.join("info/exclude"));
    let old = disk::read(&file)?.unwrap_or_default();
    let block = old
        .split_once_str(BEGIN)
        .and_then(|(before, rest)| Some((before, rest.split_once_str(END)?)));
    let bom = if old.starts_with("\u{feff}".as_bytes()) {
        3
    } else {
        0
    };
    let (before, (ours, after)) = block.unwrap_or((&old[..bom], (b"", &old[bom..])));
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
