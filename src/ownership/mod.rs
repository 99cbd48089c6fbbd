//! Who may write which file: patterns, their overlap, and the one policy that every guard asks.
//!
//! Nothing here does I/O.

mod glob;
mod overlap;
mod pattern;
mod policy;
mod search;

pub use glob::Case;
pub use overlap::rank;
pub use pattern::{Existing, Pattern, split_list};
pub use policy::{Claim, Denial, Holder, Mode, Origin, Policy, Rights, Verdict};
pub use search::Search;

#[cfg(test)]
mod tests;
