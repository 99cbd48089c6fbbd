//! Says what each file in a worktree is, and what becomes of it.
//!
//! One walk gives each path a [`Kind`], and [`fate`] gives each kind its [`Fate`]. Nothing else
//! decides that a file may be deleted.
//!
//! ```text
//! src/main.rs            Committed    left for a spare, or else for the trash
//! .env                   Copy         deleted, since the lead has the same
//! node_modules           Cache        left for a spare
//! node_modules/ms/a.js   Patch        set aside for seven days
//! notes.txt              Unknown      rescued
//! ```
//!
//! The walk compares the worktree with its commit and with its [`Baseline`], which records all that
//! teamtree and `setup` have put there. Whatever it cannot read is unknown.

mod baseline;
mod caches;
mod committed;
mod earlier_notes;
mod fate;
mod fingerprint;
mod litter;
pub mod packages;
pub mod scan;
mod walk;

use std::collections::BTreeSet;
use std::path::Path;

use serde::{Deserialize, Serialize};

pub use self::baseline::{Baseline, CarriedCopy, SetupChange, SetupState};
pub use self::caches::has_place_in;
pub use self::fate::{Fate, Kind, Occasion, Original, Reuse, Written, fate};
pub use self::fingerprint::{Fingerprint, digest_of};
pub use self::litter::is_desktop_litter;
pub use self::walk::{BuildCaches, InventoryRequest};
use crate::error::Result;
use crate::git::Oid;
use crate::paths::{DiskPath, RepoPath};
use crate::system::disk;

/// A file, or a folder with all in it but the items that are listed for themselves.
#[derive(Clone, Debug)]
pub struct Item {
    pub path: RepoPath,
    pub kind: Kind,
    /// The size of a cache. Other items are not measured.
    pub bytes: u64,
}

/// All that a folder holds. To keep the list short, it leaves out the files that are just as a
/// checkout has written them.
#[derive(Debug, Default)]
pub struct Inventory {
    /// These are in the order of their paths.
    pub items: Vec<Item>,
    /// The size of the files that are left out.
    pub checked_out_bytes: u64,
}

/// What git has said of a worktree while that was in its place.
///
/// The list of ignored paths only permits a folder to be taken for a tool's. So a view that is out
/// of date, or empty, leads to more being rescued and never to less.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct GitView {
    pub head: Option<Oid>,
    pub ignored: BTreeSet<RepoPath>,
    /// The changed and the untracked paths.
    pub changed: BTreeSet<RepoPath>,
    /// The submodules that are checked out, and have no changes.
    pub submodules: Vec<Submodule>,
}

/// A submodule's checkout. Its own `.git` file leads nowhere once the worktree has been renamed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Submodule {
    pub path: RepoPath,
    pub git_dir: DiskPath,
    pub head: Oid,
}

impl Inventory {
    /// Lists all in a worktree as unknown. This is for a worktree that git cannot inspect.
    pub fn all_unknown(top: &Path) -> Result<Inventory> {
        let mut inventory = Inventory::default();
        for child in disk::children(top)? {
            if let Some(path) = RepoPath::below(top, &child)
                && path.as_bytes() != b".git"
            {
                inventory.items.push(Item::new(path, Kind::Unknown));
            }
        }
        Ok(inventory)
    }

    /// Lists the paths that have this fate when the worktree is removed.
    pub fn at_removal(&self, wanted: Fate) -> Vec<RepoPath> {
        let has_fate = |item: &&Item| fate(item.kind, Occasion::Removal) == wanted;
        let items = self.items.iter().filter(has_fate);
        items.map(|item| item.path.clone()).collect()
    }

    pub fn caches(&self) -> impl Iterator<Item = &Item> {
        let is_cache = |item: &&Item| matches!(item.kind, Kind::Cache(_));
        self.items.iter().filter(is_cache)
    }
}

impl Item {
    fn new(path: RepoPath, kind: Kind) -> Item {
        Item {
            path,
            kind,
            bytes: 0,
        }
    }
}
