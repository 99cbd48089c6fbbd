//! Everything that involves a remote: keeping up with it, and sharing ownership through it.
//!
//! Any git remote will do. Where a forge can be asked, its answers outrank what the refs suggest.

mod answers;
mod fetch;
pub mod owners;
mod pulls;
mod record;

pub use self::answers::{ask_again, forge_of};
pub use self::fetch::{fetch, fetch_for, fetch_places, look_up_pull_requests};
