//! Who may change a file, and the guards and the gate that hold teammates to that.

mod claims;
mod clones;
mod commit_guard;
mod gate;
mod letter_case;
mod others_commits;
mod owners;
mod renamed_folders;
mod setup_changes;
mod tasks;
