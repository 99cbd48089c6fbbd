//! Makes worktrees, and keeps them fit for work.
//!
//! [`provision`] is the one way to make a worktree, whether for a new teammate, a restored one or a
//! run of `verify`. [`refresh`] brings one up to date after its branch has moved.

pub mod commit_guard;
mod dating;
mod fast;
pub mod home;
mod lead;
mod make_way;
mod provision;
mod reflink;
pub mod reflogs;
mod refresh;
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

pub use self::dating::date_restored_files;
pub use self::lead::{CRYPT_KEYS, Lead, Leads};
pub use self::make_way::{make_way, makes_way};
pub use self::provision::{
    AfterCrash, Order, Provisioned, activate, check_free, provision, provision_all,
};
pub use self::refresh::{refill, refresh, set_up_again};
pub use self::renames::follow_renames;
pub use self::root::{Root, release_root};
