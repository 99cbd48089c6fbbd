//! The one way in which work reaches a target or a remote: plan, build, verify, deliver.
//!
//! | Command | Steps |
//! |---|---|
//! | `status`, any dry run | [`plan`] |
//! | `try`, `--blame`, a race | [`plan`], [`build`], and a run in the trial worktree |
//! | `merge`, `cleanup` | All four, with one unit |
//! | `push` | All four, with a unit for each teammate |
//! | `push --together` | All four, with one unit |
//!
//! So what `status` advises is what the next command will do. Only [`verify`] makes a [`Verified`],
//! and only that can move a target or push a branch.

pub mod blame;
mod build;
mod combined_branch;
pub mod commit;
mod description;
pub mod failures;
pub mod hand_in;
mod land;
pub mod on_push;
mod own_branch;
mod plan;
mod push;
mod remote_branch;
pub mod removal;
mod verify;

pub use self::build::{Built, BuiltTarget, build};
pub use self::land::{Landed, LandingProgress};
pub use self::plan::{
    Grouping, ShipRequest, TargetPlan, Unit, blockers_of_push, first_of_one_target, plan,
};
pub use self::remote_branch::{Pushed, check_remote_target};
pub use self::verify::{Verified, Verify, run_and_record, run_logged, verify};
