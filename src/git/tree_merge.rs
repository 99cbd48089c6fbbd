//! Merges two trees whose changes do not meet, without starting git.
//!
//! Teammates own different files, so in most merges one side has changed `api` and the other `web`.
//! The result then just takes each from the side that changed it. No file's content is merged, so
//! no attribute or merge driver has a say. No rename has one either: git follows a rename only
//! where the other side has changed the old file, or a folder that is gone. All such cases go to
//! git.

use git2::Repository;

use super::objects::differences;
use super::{Entry, Oid, Repo};

impl Repo {
    /// Returns the merged tree, or `None` if git has to make this merge.
    pub(super) fn merge_apart(&self, [base, ours, theirs]: [Oid; 3]) -> Option<Oid> {
        merge(&self.libgit2(), [base, ours, theirs])
    }
}

fn merge(libgit2: &Repository, trees: [Oid; 3]) -> Option<Oid> {
    let [base, ours, theirs] = trees.map(|tree| libgit2.find_tree(tree.0).ok());
    let base = base?;
    let ours = ours?;
    let mut result = libgit2.treebuilder(Some(&ours)).ok()?;
    for (name, [old, new]) in differences(Some(&base), Some(&theirs?)) {
        let our_entry = ours.get_name_bytes(&name).map(|entry| Entry::of(&entry));
        let merged = if our_entry == old {
            new
        } else {
            let [old, our_entry, new] =
                [old, our_entry, new].map(|entry| entry.filter(|entry| entry.is_folder()));
            let oid = merge(libgit2, [old?.oid, our_entry?.oid, new?.oid])?;
            Some(Entry { oid, ..new? })
        };
        match merged {
            Some(entry) => {
                result.insert(name, entry.oid.0, entry.mode as i32).ok()?;
            }
            None => result.remove(name).ok()?,
        }
    }
    if result.is_empty() {
        return None;
    }
    result.write().ok().map(Oid)
}
