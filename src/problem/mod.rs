//! The problems that teamtree reports, as types, and the one place where they are put into words.
//!
//! The code that finds a problem only names it and gives its facts:
//!
//! ```text
//! return Err(StateProblem::RepositoryMoved { from: &state.home }.into());
//! ```
//!
//! Each file here has one enum, whose variants are named as in [`Kind`](crate::error::Kind), and one
//! function with the message and the hints for each variant. Failures of the system or of git, and
//! syntax errors in what users type, pass on their cause as it is and have no variant.

mod agent;
mod case;
mod checkout;
mod forge;
mod merge;
mod ownership;
mod remote;
mod repositories;
mod secret;
mod start;
mod state;
mod sync;
mod trial;
mod undo;

pub use self::agent::AgentProblem;
pub use self::case::CaseProblem;
pub use self::checkout::{CheckoutProblem, Uncommittable, with_commit_hint, without_hint_to_wait};
pub use self::forge::ForgeProblem;
pub use self::merge::{MergeProblem, leave_base_out};
pub use self::ownership::{Owner, OwnershipProblem, drop_changes, share, unstage, without_all};
pub use self::remote::RemoteProblem;
pub use self::repositories::RepositoriesProblem;
pub use self::secret::{Leak, SecretProblem};
pub use self::start::StartProblem;
pub use self::state::{StateProblem, doctor_fix};
pub use self::sync::SyncProblem;
pub use self::trial::{Occasion, TrialProblem};
pub use self::undo::{UndoProblem, clear_dropped, clear_undone};

/// Lets `?` and `into` turn a problem into an [`Error`](crate::error::Error) that has its kind.
macro_rules! IntoError {
    (
        $(#[$_about:meta])*
        pub enum $problem:ident<'a> { $($(#[$_note:meta])* $variant:ident $({ $($_facts:tt)* })?,)+ }
    ) => {
        impl $problem<'_> {
            /// The kind of each variant.
            pub const KINDS: &'static [$crate::error::Kind] = &[$($crate::error::Kind::$variant),+];
        }

        impl From<$problem<'_>> for $crate::error::Error {
            fn from(problem: $problem<'_>) -> Self {
                let kind = match problem {
                    $($problem::$variant { .. } => $crate::error::Kind::$variant,)+
                };
                problem.describe().with_kind(kind)
            }
        }
    };
}
use IntoError;
