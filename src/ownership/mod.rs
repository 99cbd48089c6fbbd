//! Decides who may write which file.
//!
//! With `api = "backend/"` and `web = "frontend/"`, a write by `web` to `backend/app.py` must be
//! refused in the same way by the edit guard, the commit guard and the merge. All three ask one
//! [`Policy`]. Nothing here does I/O, so the answers can be checked against brute force.

mod claims;
mod glob;
mod overlap;
mod pattern;
mod planned;
mod policy;
mod search;

pub use crate::spelling::Case;
pub use overlap::rank;
pub use pattern::{Existing, Pattern, expand, split_list};
pub use planned::PlannedTeam;
pub use policy::{Claim, Denial, Holder, Mode, Origin, Policy, Rights, Verdict};
pub use search::Search;

#[cfg(test)]
mod tests;
