//! The plan of an `up`: who is on the team, with which worktrees, branches and files.
//!
//! A [`TeamPlan`] holds every decision and has passed every check, before anything is changed. It has
//! a [`RepoPlan`] for each of the team's repositories. A [`RestorePlan`] is the same for a teammate that is
//! restored.

mod adopt;
mod apply;
mod branches;
mod changes;
mod checks;
mod dependencies;
mod homes;
mod origin;
pub mod pull_request;
mod repo_plan;
mod request;
mod restore;
mod roster;

use std::path::PathBuf;

pub use self::adopt::command_for as command_to_adopt;
pub use self::changes::Handover;
pub use self::origin::check_target;
pub use self::repo_plan::RepoPlan;
pub use self::request::{Change, Request, Setup};
pub use self::restore::{RestorePlan, bring_back};
use crate::checkout::{Lead, Root};
use crate::error::{Error, Result};
use crate::git::{Location, WorkTree};
use crate::names::{Branch, Label, Name, RemoteBranch};
use crate::remote::{self, owners};
use crate::safety::queue::TargetLock;
use crate::store::{Settings, State};
use crate::system::threads;
use crate::team::{Effect, InRepository, Repository, Snapshot, Team};

/// All that an `up` is to do.
pub struct TeamPlan<'t> {
    team: &'t Team,
    /// There is one plan for each of the team's repositories, in the team's order.
    pub repositories: Vec<RepoPlan<'t>>,
}

impl<'t> TeamPlan<'t> {
    pub fn make(now: &Snapshot<'t>, request: &Request) -> Result<TeamPlan<'t>> {
        TeamPlan::with_leads(now, request, Vec::new())
    }

    /// Plans for a newer state, without a second look at the lead checkouts.
    pub fn again(self, now: &Snapshot<'t>, request: &Request) -> Result<TeamPlan<'t>> {
        let leads = self.repositories.into_iter().map(|plan| plan.lead);
        TeamPlan::with_leads(now, request, leads.collect())
    }

    fn with_leads(now: &Snapshot<'t>, request: &Request, leads: Vec<Lead>) -> Result<TeamPlan<'t>> {
        let mut leads = leads.into_iter();
        let requests = homes::requests(now, request)?;
        let work = now
            .repositories()
            .zip(requests)
            .map(|((repository, state), request)| (repository, state, request, leads.next()));
        let plans = threads::side_by_side(work, |(repository, state, request, lead)| {
            RepoPlan::make(repository, state, &request, lead).in_repository(repository)
        });
        Ok(TeamPlan {
            team: now.team,
            repositories: Error::gather(plans)?,
        })
    }

    pub fn label(&self) -> Label {
        self.repositories[0].team_settings.team.clone()
    }

    /// Tells whether the plan was made from just these states.
    pub fn is_based_on(&self, now: &Snapshot) -> bool {
        let mut plans = self.repositories.iter();
        plans.all(|plan| plan.before == *now.state(plan.repository))
    }

    /// Finds a member that another run is making or removing.
    pub fn held_elsewhere(&self) -> Option<&Name> {
        self.repositories.iter().find_map(RepoPlan::held_elsewhere)
    }

    /// Makes sure that no other clone owns the files that teammates are to get. The caller holds the
    /// locks, one for each repository that has asked its remote, until it has applied the plan.
    pub fn reserve_files(&self, effect: Effect) -> Result<Vec<Option<TargetLock>>> {
        let mut locks: Vec<Option<TargetLock>> = self.repositories.iter().map(|_| None).collect();
        for repository in self.team.in_lock_order() {
            let RepoPlan { before, after, .. } = &self.repositories[repository.id];
            locks[repository.id] =
                owners::reserve(repository, before, after, effect).in_repository(repository)?;
        }
        Ok(locks)
    }
}

/// Fetches each target that is remote or missing, and the branch of `--branch`. Work goes on without the remote, so this
/// only returns, for each repository, why its remote could not be reached.
pub fn fetch_targets(now: &Snapshot, request: &Request) -> Result<Vec<Option<Error>>> {
    let requests = homes::requests(now, request)?;
    now.team.in_all_at_once(|repository| {
        let failure = fetch_target(repository, now.state(repository), &requests[repository.id])?;
        Ok(failure.map(|failure| failure.in_repository(repository)))
    })
}

fn fetch_target(
    repository: &Repository,
    state: &State,
    request: &Request,
) -> Result<Option<Error>> {
    let (label, lead) = origin::team_and_lead(repository, state, request)?;
    // The plan reports whatever is wrong with the team file.
    let Ok((team_settings, _)) =
        origin::team_settings(repository, state, request, label, &lead.top)
    else {
        return Ok(None);
    };
    let repo = repository.git()?;
    if let Some(base) = &request.base
        && let Some(failure) = fetch_missing_base(repository, &lead, base)?
    {
        return Ok(Some(failure));
    }
    let Some(target) = origin::into(repo, request, &team_settings)? else {
        return Ok(None);
    };
    if !target.is_remote() {
        return fetch_missing_target(repository, &lead, &target);
    }
    let mut places: Vec<_> = repo.remote_of(&target)?.into_iter().collect();
    if let Some(branch) = &request.branch {
        repo.check_branch_name(branch)?;
        places.extend(branches::places(repo, branch, Some(&target))?);
    }
    Ok(remote::fetch_places(repository, &lead.top, &places).err())
}

/// Fetches a base that names no commit here, but may be a branch that is new on a remote.
fn fetch_missing_base(
    repository: &Repository,
    lead: &Location,
    base: &str,
) -> Result<Option<Error>> {
    let (repo, branch) = (repository.git()?, Branch::new(base));
    if repo.check_branch_name(&branch).is_err() || WorkTree(&lead.top).resolve(base)?.is_some() {
        return Ok(None);
    }
    match repo.remote_of(&repo.target_named(&branch)?)? {
        Some(place) => Ok(remote::fetch_places(repository, &lead.top, &[place]).err()),
        None => fetch_missing_target(repository, lead, &branch),
    }
}

/// Fetches a local target that this clone lacks, since a colleague may have made it on a remote.
/// It returns why any remote could not be reached.
pub fn fetch_missing_target(
    repository: &Repository,
    lead: &Location,
    target: &Branch,
) -> Result<Option<Error>> {
    let repo = repository.git()?;
    if target.is_remote() || repo.tip(target)?.is_some() {
        return Ok(None);
    }
    let mut failures = Vec::new();
    for remote in repo.remotes()? {
        let branch = target.clone();
        let place = RemoteBranch { remote, branch };
        failures.extend(remote::fetch_places(repository, &lead.top, &[place]).err());
    }
    Ok(Error::combine(failures))
}

/// Returns the folder in which `up` would put new worktrees.
pub fn root(repository: &Repository, state: &State) -> Result<PathBuf> {
    let settings = Settings::from(&repository.team_file(state)?);
    Ok(Root::beside_folder(&repository.lead_folder(state)?, &settings)?.path)
}
