//! A worktree's git directory, in which teamtree keeps its notes on that worktree.

use std::path::{Path, PathBuf};

use crate::error::Result;
use crate::git::Location;
use crate::store::Worktree;
use crate::system::disk;

/// A worktree's folder in git's common directory. teamtree keeps its notes on the worktree there,
/// so that they come and go with it.
#[derive(Clone, Debug)]
pub struct WorktreeGitDir {
    pub path: PathBuf,
}

impl WorktreeGitDir {
    pub const NOTES: &str = "teamtree";

    pub fn at(path: PathBuf) -> WorktreeGitDir {
        WorktreeGitDir { path }
    }

    pub fn note(&self, name: &str) -> PathBuf {
        self.path.join(WorktreeGitDir::NOTES).join(name)
    }

    /// Returns the reason that the worktree is locked with. Git writes it into the folder before
    /// anything else.
    pub fn lock_reason(teammate: &Worktree) -> String {
        format!("teamtree {}", teammate.id)
    }

    /// Returns the file that describes the teammate as it was made. `doctor` reads it if the state
    /// is lost.
    pub fn record(&self) -> PathBuf {
        self.note("teammate.json")
    }

    pub fn mark(&self, teammate: &impl serde::Serialize) -> Result<()> {
        disk::create_private_folder(&self.path.join(WorktreeGitDir::NOTES))?;
        disk::write_json(&self.record(), teammate)
    }

    pub fn belongs_to(&self, teammate: &Worktree) -> bool {
        let reason = std::fs::read_to_string(self.path.join("locked"));
        if reason.is_ok_and(|reason| reason.trim() == WorktreeGitDir::lock_reason(teammate)) {
            return true;
        }
        let recorded = disk::read_json::<Worktree>(&self.record());
        matches!(recorded, Ok(Some(recorded)) if recorded.id == teammate.id)
    }

    pub fn name(&self) -> String {
        self.path
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned()
    }

    /// Tells whether the `.git` file in `top` points at this folder.
    pub fn is_linked_from(&self, top: &Path) -> bool {
        disk::is_folder(top) && Location::link_in(top).as_ref() == Some(&self.path)
    }
}
