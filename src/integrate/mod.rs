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
pub mod blame;
pub mod branch;
pub mod catch_up;
mod changes;
mod commits;
mod comparison;
mod copies;
pub mod decision;
mod doubt;
pub mod earlier_push;
pub mod gate;
mod history;
pub mod joint;
mod land;
pub mod leftover_commits;
mod merger;
pub mod operation;
mod plan;
pub mod queue;
pub mod recover;
pub mod regenerate;
mod replay;
pub mod review;
mod route;
mod shipment;
mod stranded;
mod survey;
pub mod trial;
pub mod twins;
pub mod verify;
mod versions;
mod work;

pub use self::commits::Built;
pub use self::comparison::Doubt;
pub use self::doubt::Reading;
pub use self::history::History;
pub use self::land::{Landed, Verify, build_and_audit, confirm_landed, land, record};
pub use self::merger::Merger;
pub use self::plan::{Plan, Uncommitted};
pub use self::route::Route;
pub use self::shipment::{Shipment, shipment};
pub use self::stranded::check_nothing_stranded;
pub use self::survey::{Assessment, Survey};
pub use self::work::Work;
