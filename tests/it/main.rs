//! The real binary on real git, in scratch folders with a cleared environment.

mod programs;
mod support;

mod agents;
mod cli;
mod history;
mod landing;
mod manual;
mod ownership;
mod problems;
mod pull_requests;
mod safety;
mod several_repositories;
mod worktrees;
