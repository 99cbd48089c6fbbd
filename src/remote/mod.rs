//! Everything that involves a remote: keeping up with it, and sharing ownership through it.
//!
//! Git remotes are the only service. No host's API is called, so any host will do.

pub mod address;
mod fetch;
pub mod owners;
mod pulls;
mod record;

pub use self::fetch::{fetch, fetch_places};
pub use self::pulls::find_numbers;
