//! The real binary on real git, in scratch folders with a cleared environment.

mod support;

mod bad_input;
mod carrying;
mod claims;
mod commit_guard;
mod crashes;
mod doctor;
mod lost_work;
mod merging;
mod ownership;
mod races;
mod repositories;
mod restore;
mod status;
mod sync;
mod up;
