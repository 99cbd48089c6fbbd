//! Bringing work together: whose changes are whose, the gate, the merge, and moving a branch.

pub mod branch;
mod by_hand;
pub mod gate;
mod land;
mod merger;
mod plan;
mod refusal;
mod squashes;
mod survey;
mod tangle;
mod work;

pub use self::land::{Landed, Verify, land};
pub use self::merger::Merger;
pub use self::plan::{Plan, Route, Uncommitted};
pub use self::survey::{Standing, Survey, check_nothing_stranded};
pub use self::work::Work;
