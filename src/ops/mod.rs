//! One use case a file. Each returns plain data, which the command line shows as text or JSON.

pub mod attach;
pub mod brief;
pub mod check;
pub mod check_range;
pub mod claim;
pub mod cleanup;
pub mod diff;
pub mod doctor;
pub mod done;
pub mod drop;
pub mod enter;
pub mod feedback;
pub mod gc;
pub mod guard;
pub mod hook;
pub mod init;
pub mod install;
pub mod launch;
pub mod log;
pub mod merge;
pub mod owner;
pub mod push;
pub mod race;
pub mod restore;
pub mod run;
pub mod send;
pub mod start;
pub mod status;
pub mod stop;
pub mod supervise;
pub mod sync;
pub mod try_out;
pub mod undo;
pub mod up;
pub mod wait;

use schemars::JsonSchema;
use serde::Serialize;

use crate::error::Error;
use crate::names::{Branch, Label, Name};
use crate::ownership::Mode;
use crate::paths::DiskPath;
use crate::place::InRepo;
use crate::store::Teammate;
use crate::team::Repository;

/// A report, with the failure if the command did only a part of its job or none.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "{T}")]
pub struct Outcome<T> {
    #[serde(flatten)]
    pub report: T,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<Error>,
}

impl<T> Outcome<T> {
    pub fn new(report: T, errors: impl IntoIterator<Item = Error>) -> Outcome<T> {
        Outcome {
            report,
            error: Error::combine(errors),
        }
    }
}

impl<T> From<T> for Outcome<T> {
    fn from(report: T) -> Outcome<T> {
        Outcome {
            report,
            error: None,
        }
    }
}

/// What every report says of a teammate.
#[derive(Clone, Serialize, JsonSchema)]
pub struct Identity {
    pub name: Name,
    /// Its worktree or, with several repositories, its counterpart of the team file's folder.
    pub path: DiskPath,
    pub branch: Branch,
    pub team: Label,
    pub mode: Mode,
    pub target: Option<Branch>,
}

impl From<&Teammate> for Identity {
    fn from(teammate: &Teammate) -> Identity {
        Identity {
            name: teammate.name.clone(),
            path: teammate.folder().into(),
            branch: teammate.branch(),
            team: teammate.team.clone(),
            mode: teammate.rights.mode,
            target: teammate.target.clone(),
        }
    }
}

/// One worktree of a teammate that has several.
#[derive(Clone, Serialize, JsonSchema)]
pub struct Checkout {
    pub repo: InRepo,
    pub path: DiskPath,
    pub branch: Branch,
    pub target: Option<Branch>,
    pub base: crate::git::Oid,
}

impl Checkout {
    /// Describes a worktree, if its teammate has several.
    fn of(repository: &Repository, teammate: &Teammate) -> Option<Checkout> {
        teammate.multi_repo.as_ref()?;
        Some(Checkout {
            repo: repository.place.in_repo(),
            path: teammate.path.clone(),
            branch: teammate.branch(),
            target: teammate.target.clone(),
            base: teammate.base,
        })
    }
}
