//! Keeps a second name for the index as a worktree's checkout left it.
//!
//! Git replaces an index and never edits it, so a hard link goes on showing what the checkout
//! wrote. A file whose stat data is still as it is there has not been touched since.

use std::path::{Path, PathBuf};

use super::Oid;
use crate::error::Result;
use crate::system::disk;

const FOLDER: &str = "teamtree";
const PREFIX: &str = "index-of-";

pub fn path(git_dir: &Path, commit: Oid) -> PathBuf {
    git_dir.join(FOLDER).join(format!("{PREFIX}{commit}"))
}

/// Makes the hard link to the index of a checkout that has just been made.
pub fn keep(git_dir: &Path, commit: Oid) {
    // A file system without hard links only loses the short cuts that this allows.
    let _ = std::fs::hard_link(git_dir.join("index"), path(git_dir, commit));
}

/// Returns the commit that was checked out first, if its index has been kept.
pub fn find(git_dir: &Path) -> Result<Option<Oid>> {
    let commit_in = |file: &PathBuf| {
        let name = file.file_name()?.to_str()?;
        name.strip_prefix(PREFIX)?.parse().ok()
    };
    Ok(disk::children(&git_dir.join(FOLDER))?
        .iter()
        .find_map(commit_in))
}
