//! The steps that could lose work: removing a worktree, and moving a branch under a checkout.
//!
//! `remove` takes a `Clearance`, and only the `WorktreeStatus` of a worktree that may go gives one.
//! A worktree that could not be seen has `Contents::Unknown`, which no caller can take for clean.

pub mod branch;
mod clearance;
pub mod displaced;
pub mod handover;
mod inspect;
pub mod multi_repo_move;
pub mod operation;
pub mod queue;
pub mod recover;
mod remove;
mod remove_unused;
pub mod rescue;
mod sorting;
mod status;
pub mod turn;

pub use self::clearance::{Clearance, Intent};
pub use self::inspect::Inspection;
pub use self::remove::{Removed, finish_interrupted, remove};
pub use self::remove_unused::{keep_trial_as_spare, remove_unused};
pub use self::status::{Contents, WorktreeStatus, look};
