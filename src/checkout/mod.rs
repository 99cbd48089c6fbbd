//! The steps of making a worktree, and of keeping it fit for work.
//!
//! [`crate::provision`] puts the steps in order. [`refresh`] brings a worktree up to date after its
//! branch has moved.

pub mod commit_guard;
mod fast;
mod fill;
pub mod home;
mod lead;
mod make_way;
mod mtimes;
mod reflink;
pub mod reflogs;
mod refresh;
mod register;
mod renames;
mod root;
mod rules;
mod setup_run;
pub mod siblings;
mod site;
pub mod spares;
pub mod sparse;
pub mod submodules;
pub mod task_folders;
pub mod tasks;
mod warm;
pub mod worktree_config;

pub use self::fill::{Batch, Filled, carry_in, fill};
pub use self::lead::{CRYPT_KEYS, Lead, Leads};
pub use self::make_way::{make_way, makes_way};
pub use self::mtimes::set_mtimes_of_restored_files;
pub use self::refresh::{refill, refresh, set_up_again};
pub use self::register::{activate, check_free, register};
pub use self::renames::{follow_renames, follow_renames_for_undo};
pub use self::root::{Root, release_root};
pub use self::setup_run::Stage;
