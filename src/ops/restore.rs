//! `restore` brings a removed teammate back from its rescue.
//!
//! It makes a new worktree at the commit where the old one was, and copies the rescued files over
//! it. The rescue itself stays, so a restore that fails loses nothing.

use schemars::JsonSchema;
use serde::Serialize;

use super::Identity;
use crate::error::{Error, Result};
use crate::place::TeamPath;
use crate::problem::StartProblem;
use crate::safety::recover;
use crate::safety::rescue::Rescue;
use crate::team::{Effect, Repository, Team, TeamLookup};
use crate::team_plan::{self, RestorePlan};

/// What `restore` brought back.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "RestoreReport")]
pub struct Report {
    pub dry_run: bool,
    pub teammates: Vec<Restored>,
}

/// A teammate that is back.
#[derive(Serialize, JsonSchema)]
pub struct Restored {
    #[serde(flatten)]
    pub identity: Identity,
    /// The id of the rescue.
    pub rescue: String,
    /// The uncommitted and ignored files that came back.
    pub files: Vec<TeamPath>,
    pub hints: Vec<String>,
}

/// Restores a teammate. `which` is the id of a rescue, or the name of a teammate for its latest
/// rescue.
pub fn restore(team: &Team, which: &str, effect: Effect) -> Result<Report> {
    team.repositories()?;
    let (_lock, now) = recover::begin(team, effect)?;
    if let Some(caller) = now.caller() {
        let (caller, action) = (&caller.name, "restore a teammate");
        return Err(StartProblem::ReservedForLead { caller, action }.into());
    }
    let restorable = team.in_each(restorable_in)?;
    let meant = find(&restorable, which)?;
    if let Some(set) = meant.teammate.set()
        && team.set().is_none()
    {
        // This repository alone has only one of the teammate's worktrees.
        let whole = Team::open(team.cwd(), None, TeamLookup::Listed(set), team.options)?;
        return restore(&whole, which, effect);
    }
    let mut rescues = Vec::new();
    for (repository, candidates) in team.present().iter().zip(&restorable) {
        if let Some(rescue) = counterpart(candidates, meant) {
            rescues.push((repository, rescue));
        }
    }
    let foresee =
        |&(repository, rescue)| RestorePlan::foresee(repository, now.state(repository), rescue);
    let mut restore_plans = Error::gather(rescues.iter().map(foresee))?;
    if effect == Effect::Apply {
        restore_plans = team_plan::bring_back(team, &rescues)?;
    }
    Ok(Report {
        dry_run: effect == Effect::DryRun,
        teammates: Restored::all_of(&restore_plans),
    })
}

/// Lists the team's restorable rescues in one repository. A repository that a team lists may have
/// teammates of its own too, and their rescues are left out.
fn restorable_in(repository: &Repository) -> Result<Vec<Rescue>> {
    let mut rescues = Rescue::restorable(&repository.store)?;
    rescues
        .retain(|rescue| !repository.place.is_listed() || rescue.teammate.team == repository.label);
    Ok(rescues)
}

/// Finds the latest rescue with this id or name, among those of all repositories.
fn find<'r>(restorable: &'r [Vec<Rescue>], which: &str) -> Result<&'r Rescue> {
    let mut rescues: Vec<&Rescue> = restorable.iter().flatten().collect();
    rescues.sort_by_key(|rescue| rescue.time);
    let is_meant = |rescue: &&&Rescue| rescue.id == which || rescue.teammate.name.as_str() == which;
    rescues.iter().rfind(is_meant).copied().ok_or_else(|| {
        let known = rescues
            .iter()
            .map(|rescue| rescue.teammate.name.as_str())
            .collect();
        StartProblem::NoSuchRescue { which, known }.into()
    })
}

/// Finds the rescue that is meant, or else that of the same teammate which is nearest to it in time.
fn counterpart<'r>(rescues: &'r [Rescue], meant: &Rescue) -> Option<&'r Rescue> {
    let home = |rescue: &Rescue| {
        rescue
            .teammate
            .multi_repo
            .as_ref()
            .map(|multi_repo| multi_repo.home)
    };
    rescues
        .iter()
        .filter(|rescue| {
            rescue.id == meant.id || (home(rescue).is_some() && home(rescue) == home(meant))
        })
        .min_by_key(|rescue| {
            (
                rescue.id != meant.id,
                rescue.time.duration_since(meant.time).abs(),
            )
        })
}

impl Restored {
    /// Makes one row for each teammate.
    pub(super) fn all_of(restore_plans: &[RestorePlan]) -> Vec<Restored> {
        let mut rows = indexmap::IndexMap::new();
        for RestorePlan {
            repository,
            rescue,
            teammate,
            hints,
            ..
        } in restore_plans
        {
            let row = rows.entry(&teammate.name).or_insert_with(|| Restored {
                identity: teammate.into(),
                rescue: rescue.id.clone(),
                files: Vec::new(),
                hints: Vec::new(),
            });
            row.files.extend(repository.place.paths(&rescue.saved.kept));
            row.hints.extend(hints.iter().cloned());
        }
        rows.into_values().collect()
    }
}
