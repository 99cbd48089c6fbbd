//! Merges after someone has squashed, amended, rebased or reverted commits.

mod long_histories;
mod mutual_work;
mod oracle;
mod pull_rebase;
mod replaced_commits;
mod reverted_copies;
mod squashes;
mod undone_work;
