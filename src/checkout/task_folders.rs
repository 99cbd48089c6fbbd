//! Gives tasks a few numbered folders, which they use in turn.
//!
//! Tools write the worktree's path into their caches, so a spare serves only that path. Each task has
//! a new name, and would always start cold in a folder of that name.
//!
//! ```text
//! shop.teamtree/task.1                 the worktree, with the caches of the last task that was here
//! shop.teamtree/fix-login -> task.1
//! ```

use std::path::{Path, PathBuf};

use super::spares::{self, User};
use crate::error::Result;
use crate::store::{State, Store, Worktree};
use crate::system::disk;

/// Picks the free folder with the newest spare, or else the first free one.
pub fn choose(store: &Store, state: &State, root: &Path) -> Result<PathBuf> {
    let warm = spares::in_root(store, User::Task, root)?;
    let warm = warm.iter().map(|spare| spare.path.to_path_buf());
    let all = (1..).map(|number| Worktree::numbered_folder(root, number));
    let mut folders = warm.chain(all);
    let free = folders.find(|folder| is_free(state, folder));
    Ok(free.expect("the numbers do not run out"))
}

pub fn is_free(state: &State, folder: &Path) -> bool {
    !disk::exists(folder) && state.worktrees().all(|other| *other.path != *folder)
}

/// Returns the place of the link that has a task's name.
pub fn link_of(worktree: &Worktree) -> Option<PathBuf> {
    let link = || worktree.root().join(worktree.name.as_str());
    worktree.has_numbered_folder().then(link)
}

pub(super) fn add_link(worktree: &Worktree) -> Result<()> {
    match (link_of(worktree), worktree.path.file_name()) {
        (Some(link), Some(folder)) if !disk::exists(&link) => {
            disk::create_link(Path::new(folder), &link)
        }
        _ => Ok(()),
    }
}

pub fn remove_link(worktree: &Worktree) {
    if let Some(link) = link_of(worktree)
        && let Ok(target) = link.read_link()
        && Some(target.as_os_str()) == worktree.path.file_name()
    {
        // A link that stays only keeps its name from being used again.
        let _ = disk::remove_all(&link);
    }
}
