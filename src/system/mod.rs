//! The operating system: files, child processes, other processes and signals.

pub mod access;
pub mod child;
pub mod disk;
pub mod fence;
pub mod interrupt;
pub mod processes;
pub mod prune;
pub mod stat;
