//! Writes a tree that is like another but for a few files.
//!
//! Only the folders on the way to those files are read, so the size of the repository does not matter.

use std::collections::BTreeMap;

use bstr::ByteSlice;
use git2::{Repository, Tree, TreeBuilder};

use super::objects::peel;
use super::{Entry, Oid, Repo};
use crate::error::Result;
use crate::paths::RepoPath;

/// A path below some folder, with the file that it is to have, if any.
type Edit<'a> = (&'a [u8], Option<Entry>);

impl Repo {
    /// Writes a tree like `tree` but for these files. `None` removes one.
    ///
    /// As in git's index, a file replaces a folder that is in its way, and the reverse. A folder that
    /// is left empty goes.
    pub fn with_entries(
        &self,
        tree: Oid,
        entries: &BTreeMap<RepoPath, Option<Entry>>,
    ) -> Result<Oid> {
        let libgit2 = self.libgit2();
        let top = peel(&libgit2, tree)?;
        if entries.is_empty() {
            return Ok(Oid(top.id()));
        }
        let edits = entries
            .iter()
            .map(|(path, entry)| (path.as_bytes(), *entry));
        let edited = edit_folder(&libgit2, Some(&top), edits.collect())?;
        Ok(Oid(edited.write()?))
    }
}

fn edit_folder<'r>(
    libgit2: &'r Repository,
    old: Option<&Tree>,
    edits: Vec<Edit>,
) -> Result<TreeBuilder<'r>> {
    let mut folder = libgit2.treebuilder(old)?;
    let mut by_subfolder: BTreeMap<&[u8], Vec<Edit>> = BTreeMap::new();
    for (path, entry) in edits {
        if let Some((name, rest)) = path.split_once_str("/") {
            by_subfolder.entry(name).or_default().push((rest, entry));
        } else if let Some(entry) = entry {
            folder.insert(path, entry.oid.0, entry.mode as i32)?;
        } else if entry_in(&folder, path)?.is_some_and(|entry| !entry.is_folder()) {
            folder.remove(path)?;
        }
    }
    for (name, edits) in by_subfolder {
        let old = match entry_in(&folder, name)? {
            Some(entry) if entry.is_folder() => Some(libgit2.find_tree(entry.oid.0)?),
            _ => None,
        };
        let subfolder = edit_folder(libgit2, old.as_ref(), edits)?;
        if !subfolder.is_empty() {
            folder.insert(name, subfolder.write()?, Entry::FOLDER as i32)?;
        } else if old.is_some() {
            folder.remove(name)?;
        }
    }
    Ok(folder)
}

fn entry_in(folder: &TreeBuilder, name: &[u8]) -> Result<Option<Entry>> {
    Ok(folder.get(name)?.as_ref().map(Entry::of))
}
