//! Looking before removing, and the one path by which a worktree goes.
//!
//! `remove` takes a `Clearance`, and only a `WorktreeStatus` of a worktree that may go gives one.

mod clearance;
pub mod displaced;
mod inspect;
mod leftovers;
mod remove;
pub mod rescue;
pub mod trash;
pub mod turn;
mod untouched;

pub use self::clearance::{Clearance, Intent};
pub use self::inspect::{Inspection, WorktreeStatus, look};
pub use self::remove::{Removed, finish_interrupted, remove, scrap};
