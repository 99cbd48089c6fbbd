//! Bringing the work together: `status`, `sync`, `try` and `merge`.

mod combined_work;
mod lock_files;
mod merging;
mod package_managers;
mod resolutions;
mod status;
mod sync;
mod targets;
mod tree_edits;
mod tree_merges;
mod trial_worktree;
