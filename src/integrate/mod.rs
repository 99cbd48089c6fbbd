//! Brings teammates' work together: whose changes are whose, what may land, and how it lands.
//!
//! A merge goes through these files in order:
//!
//! | File | Question |
//! |---|---|
//! | `history` | What do the ledger and the reflogs prove about a branch? |
//! | `work` | Which changes on the branch are the teammate's own? |
//! | `doubt` | Could git's plain merge be wrong here? If so, stop and ask. |
//! | `survey`, `gate` | May the teammate write what it has changed? |
//! | `plan`, `route` | What is the merged tree, and what stops it? |
//! | `commits` | Which commits hold that tree, under the team's strategy? |
//! | `audit`, `verify` | Has any work been lost, and do the team's tests pass? |
//! | `land`, `branch` | Can the target still move? If so, move it. |

pub mod audit;
pub mod catch_up;
mod changes;
mod comparison;
mod copies;
mod doubt;
mod history;
mod landing;
mod merger;
mod offers;
pub mod regenerate;
mod replay;
mod survey;
mod versions;
mod work;

pub use self::comparison::Doubt;
pub use self::doubt::Reading;
pub use self::history::History;
pub use self::landing::{
    Built, Landed, Plan, Route, Uncommitted, Verify, build_and_audit, confirm_landed, land, record,
    twins, verify,
};
pub use self::merger::Merger;
pub use self::offers::{Shipment, earlier_push, joint, review, shipment};
pub use self::survey::{
    Assessment, Survey, check_nothing_stranded, decision, gate, leftover_commits,
};
pub use self::work::Work;
