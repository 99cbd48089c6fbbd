//! One use case a file. Each returns plain data, which the command line shows as text or JSON.

pub mod across;
pub mod attach;
pub mod brief;
pub mod check;
pub mod check_range;
pub mod claim;
pub mod cleanup;
mod commit;
pub mod diff;
pub mod doctor;
pub mod done;
pub mod drop;
pub mod enter;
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

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::Serialize;

use crate::error::{Error, Result};
use crate::names::{Branch, Label, Name};
use crate::ownership::Mode;
use crate::paths::DiskPath;
use crate::problem::Trying;
use crate::store::Teammate;

/// Returns the first of some teammates whose work is to be combined, if all have its target.
fn first_of_one_target<'a>(mates: &[&'a Teammate]) -> Result<&'a Teammate> {
    let first = *mates.first().ok_or(Trying::NobodyToTry)?;
    if mates.iter().all(|mate| mate.target == first.target) {
        return Ok(first);
    }
    let targets: BTreeSet<_> = mates.iter().filter_map(|it| it.target.as_ref()).collect();
    let targets = Vec::from_iter(targets);
    Err(Trying::SeveralTargets { targets }.into())
}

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
    fn from(mate: &Teammate) -> Identity {
        Identity {
            name: mate.name.clone(),
            path: mate.folder().into(),
            branch: mate.branch(),
            team: mate.team.clone(),
            mode: mate.rights.mode,
            target: mate.target.clone(),
        }
    }
}

/// One worktree of a teammate that has several.
#[derive(Clone, Serialize, JsonSchema)]
pub struct Checkout {
    pub repo: across::InRepo,
    pub path: DiskPath,
    pub branch: Branch,
    pub target: Option<Branch>,
    pub base: crate::git::Oid,
}

impl Checkout {
    /// Describes a worktree, if its teammate has several.
    fn of(mate: &Teammate) -> Vec<Checkout> {
        let describe = |_| Checkout {
            repo: across::InRepo::default(),
            path: mate.path.clone(),
            branch: mate.branch(),
            target: mate.target.clone(),
            base: mate.base,
        };
        mate.seat.iter().map(describe).collect()
    }
}
