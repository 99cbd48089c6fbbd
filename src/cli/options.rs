//! The arguments that several commands share.

use clap::Args;
use clap_complete::ArgValueCandidates;

use super::candidates;
use crate::names::Name;
use crate::team::Effect;

macro_rules! examples {
    ($($line:literal),+) => { concat!("Examples:", $("\n  ", $line),+) };
}

pub(super) use examples;

pub fn teammates() -> ArgValueCandidates {
    ArgValueCandidates::new(candidates::teammates)
}

#[derive(Args)]
pub struct DryRun {
    /// Say what would happen, and change nothing
    #[arg(long)]
    dry_run: bool,
}

impl DryRun {
    pub fn effect(&self) -> Effect {
        if self.dry_run {
            Effect::DryRun
        } else {
            Effect::Apply
        }
    }
}

#[derive(Args)]
pub struct One {
    /// The teammate
    #[arg(add = teammates())]
    pub name: Name,
}

#[derive(Args)]
pub struct NamesArgs {
    /// The teammates; the whole team by default
    #[arg(value_name = "NAME", add = teammates())]
    pub names: Vec<Name>,
}
