//! Holds every call that depends on the operating system: files, processes and signals.

pub mod access;
mod allocator;
pub mod child;
pub mod clone;
pub mod dates;
pub mod disk;
pub mod fence;
pub mod interrupt;
pub mod lookup;
pub mod open_folder;
pub mod orphans;
pub mod processes;
pub mod program;
pub mod session;
pub mod stat;
pub mod threads;
pub mod unattended;
