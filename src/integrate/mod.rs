//! Bringing work together: whose changes are whose, the gate, the merge, and moving a branch.

pub mod branch;
mod by_hand;
pub mod decision;
pub mod gate;
mod land;
pub mod leftover_commits;
mod merger;
pub mod operation;
mod plan;
pub mod recover;
mod refusal;
mod squashes;
mod survey;
mod tangle;
mod verify;
mod work;

pub use self::land::{Landed, Verify, land};
pub use self::merger::Merger;
pub use self::plan::{Plan, Route, Uncommitted};
pub use self::survey::{Assessment, Survey, check_nothing_stranded};
pub use self::work::Work;
