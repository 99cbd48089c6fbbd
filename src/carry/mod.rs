//! Carrying the lead's ignored settings into a worktree: choose, copy, and remember.

mod apply;
pub mod exclude;
mod links;
mod manifest;
mod rules;
mod select;

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Serialize;

pub use self::apply::{Delivery, deliver};
pub use self::links::tracked_link_notes;
pub use self::manifest::Manifest;
pub use self::rules::{Matcher, is_cache};
pub use self::select::select;
use crate::paths::RepoPath;

/// What to carry from one lead checkout. It is the same for every worktree.
#[derive(Default)]
pub struct CarryPlan {
    /// A folder comes before what it holds.
    pub items: std::collections::BTreeMap<RepoPath, Item>,
    pub notes: Vec<Note>,
}

impl CarryPlan {
    pub fn files(&self) -> impl Iterator<Item = &RepoPath> {
        self.items
            .iter()
            .filter(|(_, item)| !matches!(item, Item::Folder))
            .map(|(path, _)| path)
    }
}

pub enum Item {
    Folder,
    File,
    /// With its target as it must be in a worktree.
    Link(PathBuf),
}

/// Something about a carried path that its user should know.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
pub struct Note {
    pub kind: NoteKind,
    pub path: RepoPath,
    pub detail: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum NoteKind {
    Skipped,
    /// A link that leads nowhere in the worktree.
    Dangling,
    /// A link through which all teammates reach the same file.
    Shared,
}

impl Note {
    pub fn new(kind: NoteKind, path: &RepoPath, detail: impl Into<String>) -> Note {
        Note {
            kind,
            path: path.clone(),
            detail: detail.into(),
        }
    }
}
