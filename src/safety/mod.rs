//! Looking before removing, and the one path by which a worktree goes.
//!
//! `remove` takes a `Clearance`, and only the `WorktreeStatus` of a worktree that may go gives one.
//! A worktree that could not be seen has `Contents::Unknown`, which no caller can take for clean.

mod clearance;
pub mod displaced;
mod inspect;
mod leftovers;
mod remove;
mod reproducible;
pub mod rescue;
mod status;
pub mod trash;
pub mod turn;

pub use self::clearance::{Clearance, Intent};
pub use self::inspect::Inspection;
pub use self::remove::{Removed, finish_interrupted, remove, scrap};
pub use self::status::{Contents, WorktreeStatus, look};
