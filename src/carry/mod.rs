//! Carries the lead's ignored settings into worktrees.
//!
//! A new worktree has only the tracked files, and most projects do not run without a few ignored
//! ones. Most ignored files must stay behind, though:
//!
//! ```text
//! .env             is copied, with the lead's path in it replaced by the worktree's
//! .env.production  stays behind and is named, since it holds production secrets
//! notes.txt        stays behind and is named, since no rule knows it
//! target/          is a cache, which is copied whole if the user asks and otherwise not at all
//! ```
//!
//! [`select`] makes a [`CarryPlan`], and [`deliver`] carries it out. The worktree's
//! [`Baseline`](crate::inventory::Baseline) remembers each copy.
mod copy;
mod deliver;
pub mod exclude;
pub mod folder;
mod links;
mod matcher;
mod not_carried;
mod pairs;
mod rules;
mod secrets;
mod select;
mod unstage;
mod values;

use std::collections::BTreeMap;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Serialize;

pub use self::copy::{has_name_of_output, looks_like_output};
pub use self::deliver::{Delivery, deliver};
pub use self::links::{link_notes, target_in_worktree};
pub use self::matcher::Matcher;
pub use self::not_carried::NotCarried;
pub use self::rules::is_for_agents;
pub use self::secrets::Secrets;
pub use self::select::{INCLUDE_FILE, select};
pub use self::unstage::unstage_not_work;
pub use self::values::SecretHash;
use crate::paths::RepoPath;

/// What to carry from one lead checkout. It is the same for every worktree.
#[derive(Default)]
pub struct CarryPlan {
    /// A folder comes before what it holds.
    pub items: BTreeMap<RepoPath, Item>,
    pub notes: Vec<Note>,
    pub not_carried: Vec<NotCarried>,
}

impl CarryPlan {
    /// Lists what a report names: the files, the links, and each cache as one path.
    pub fn paths(&self) -> impl Iterator<Item = &RepoPath> {
        self.items
            .iter()
            .filter(|(_, item)| !matches!(item, Item::Folder))
            .map(|(path, _)| path)
    }
}

/// One thing to put into a worktree.
pub enum Item {
    /// A folder without its contents, which are items of their own.
    Folder,
    File,
    /// A link, with its target as it must read in a worktree.
    Link(PathBuf),
    /// A folder of dependencies or build output, with all that it holds.
    Cache,
}

/// Something about a carried path that its user should know.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[schemars(rename = "Note")]
pub struct Note<P = RepoPath> {
    pub kind: NoteKind,
    pub path: P,
    pub detail: String,
}

/// What a note is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum NoteKind {
    /// A path that was to be carried, and could not be.
    Skipped,
    /// A link that leads nowhere in the worktree.
    Dangling,
    /// A path through which all teammates reach the same file.
    Shared,
    /// A copy that names the worktree where its original names the lead checkout.
    Rewritten,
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
