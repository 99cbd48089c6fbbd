//! Brings teammates' work together: whose changes are whose, what may land, and how it lands.
//!
//! A merge goes through these parts in order:
//!
//! | Part | Question |
//! |---|---|
//! | `links` | Which commits hold which others, although git does not know? Does that matter here? |
//! | `status` | Which changes on each branch are the teammate's own, and may it make them? |
//! | `landing` | What is the merged tree, and which commits hold it? |
//! | `audit` | Has the result lost any work, or gained any that nobody did? |
//!
//! `sync_plan` and `sync` merge the other way, into a teammate's branch. `pull_requests` follows
//! the work that was pushed for review.

pub mod audit;
mod landing;
mod links;
mod merger;
mod permissions;
mod pull_requests;
pub mod regenerate;
mod replay;
mod revert;
mod status;
pub mod sync;
pub mod sync_plan;

pub use self::landing::{
    LandingCommits, LandingPlan, LandingStep, Route, Uncommitted, build_and_audit, case_collisions,
    confirm_landed, keep_tips, record,
};
pub use self::links::{Assumption, History, Link, Sides};
pub use self::merger::Merger;
pub use self::permissions::Permissions;
pub use self::pull_requests::{PushState, Review};
pub use self::replay::restack;
pub use self::revert::Revert;
pub use self::status::work::{Context, Work};
pub use self::status::{
    RepoStatus, TeamStatus, TeammateStatus, accidental_reverts, check_ownership_kept, decision,
    gate, leftover_commits, shared_files,
};
