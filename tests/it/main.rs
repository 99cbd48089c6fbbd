//! The real binary on real git, in scratch folders with a cleared environment.

mod programs;
mod support;

mod bad_input;
mod carrying;
mod claims;
mod claude;
mod commit_guard;
mod crashes;
mod doctor;
mod fast_checkout;
mod formats;
mod fresh_builds;
mod generated;
mod hosts;
mod init;
mod install;
mod lost_work;
mod merging;
mod ownership;
mod races;
mod repositories;
mod restore;
mod rewrites;
mod run;
mod scripts;
mod setup;
mod squashes;
mod start;
mod status;
mod sync;
mod terminal;
mod up;
