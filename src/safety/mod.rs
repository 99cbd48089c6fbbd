//! Looking before removing, and the one path by which a worktree goes.
//!
//! `remove` takes a `Clearance`, and only a `Sight` of a worktree that may go gives one.

mod clearance;
mod inspect;
mod leftovers;
pub mod pins;
mod remove;
pub mod rescue;
pub mod trash;
pub mod turn;
mod untouched;

pub use self::clearance::{Clearance, Intent};
pub use self::inspect::{Inspection, Sight, look};
pub use self::remove::{Removed, finish_interrupted, remove, scrap};
