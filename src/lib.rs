//! teamtree gives each member of a team a git worktree and a branch, keeps each to the files that
//! it owns, and merges their work without losing any.
//!
//! The command line is the public interface; this library is its inside, and changes freely.
//! Each module below imports only from those after it. `docs/contributing/architecture.md` has the map.

// Elsewhere the library is empty, so that the error in `main.rs` is the only one.
#![cfg(unix)]

pub mod cli;

pub mod ops;

pub mod shipping;

pub mod team_plan;

pub mod project;

pub mod remote;

pub mod forge;

pub mod integrate;

pub mod agents;

pub mod hosts;

pub mod trial;

pub mod provision;

pub mod safety;

pub mod checkout;

pub mod trash;

pub mod carry;
pub mod inventory;

pub mod authority;
pub mod patterns;

pub mod team;

pub mod store;

pub mod git;

pub mod problem;

pub mod config;
pub mod tools;

pub mod ownership;
pub mod system;

pub mod error;
pub mod hint;
pub mod limits;
pub mod names;
pub mod paths;
pub mod place;
pub mod shell;
pub mod spelling;
pub mod text;
