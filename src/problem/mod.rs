//! The problems that teamtree reports, as types, and the one place where they are put into words.
//!
//! The code that finds a problem only names it and gives its facts:
//!
//! ```text
//! return Err(Records::RepositoryMoved { from: &state.home }.into());
//! ```
//!
//! Each file here has one enum, whose variants are named as in [`Kind`](crate::error::Kind), and one
//! function with the message and the hints for each variant. Failures of the system or of git, and
//! syntax errors in what users type, pass on their cause as it is and have no variant.

mod across;
mod agents;
mod case_collisions;
mod landing;
mod records;
mod reviewing;
mod rights;
mod secrets;
mod shipping;
mod start;
mod trying;
mod worktree;

pub use self::across::Across;
pub use self::agents::Agents;
pub use self::case_collisions::CaseCollision;
pub use self::landing::{Merge, clear_dropped, clear_undone, leave_base_out};
pub use self::records::{Records, doctor_fix};
pub use self::reviewing::Reviewing;
pub use self::rights::{Owner, Rights, drop_changes, share, unstage, without_all};
pub use self::secrets::{Leak, Secret};
pub use self::shipping::Shipping;
pub use self::start::Start;
pub use self::trying::{Occasion, Trying};
pub use self::worktree::{Checkout, Uncommittable};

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
