//! Brings teammates' work together: whose changes are whose, what may land, and how it lands.
//!
//! A merge goes through these parts in order:
//!
//! | Part | Question |
//! |---|---|
//! | `links` | Which commits hold which others, although git does not know? Does that matter here? |
//! | `survey` | Which changes on each branch are the teammate's own, and may it make them? |
//! | `landing` | What is the merged tree, and which commits hold it? |
//! | `audit` | Has the result lost any work, or gained any that nobody did? |
//!
//! `catch_up` and `sync` merge the other way, into a teammate's branch. `offers` follows pull requests.

pub mod audit;
pub mod catch_up;
mod landing;
mod links;
mod merger;
mod offers;
mod permissions;
pub mod regenerate;
mod replay;
mod revert;
mod survey;
pub mod sync;

pub use self::landing::{
    LandingCommits, Plan, Route, Step, Uncommitted, build_and_audit, confirm_landed, keep_tips,
    record, twins,
};
pub use self::links::{History, Link, Reading, Sides};
pub use self::merger::Merger;
pub use self::offers::{Review, Shipment};
pub use self::permissions::Permissions;
pub use self::replay::restack;
pub use self::revert::Revert;
pub use self::survey::work::{Context, Work, predecessors};
pub use self::survey::{
    Assessment, Survey, TeamSurvey, check_nothing_stranded, damage, decision, gate,
    leftover_commits, shared_files,
};
