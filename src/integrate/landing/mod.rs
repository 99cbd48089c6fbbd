//! Works out the merge of teammates into a target, makes its commits, and has them audited.
//!
//! Nothing here moves a branch. That is for [`crate::shipping`], once `verify` has passed.

pub mod case_collisions;
mod commits;
mod migrations;
mod plan;
mod route;

use std::collections::BTreeMap;

pub use self::commits::LandingCommits;
pub use self::plan::{LandingPlan, Uncommitted};
pub use self::route::{LandingStep, Route};
use crate::error::Result;
use crate::git::{Oid, RefChange, Repo};
use crate::integrate::{RepoStatus, TeammateStatus, audit};
use crate::store::{Landing, LandingKind};
use crate::team::Repository;
use crate::trial::TrialSetting;

/// Makes the commits of a route, and checks their result. `message` is that of `-m`.
pub fn build_and_audit(
    repo_status: &RepoStatus,
    setting: &TrialSetting,
    route: &Route,
    message: Option<&str>,
) -> Result<LandingCommits> {
    let repository = repo_status.repository;
    let built = commits::build(repo_status, setting, route, message)?;
    let mut parts = Vec::new();
    for step in &route.steps {
        parts.push((&step.teammate, step.tip));
        parts.extend(step.idle.iter().map(|(teammate, tip)| (teammate, *tip)));
    }
    record(repository, &repo_status.history.observed)?;
    audit::landing(repository, route.from, &parts, built.tip)?;
    Ok(built)
}

/// Checks that a teammate with nothing to land really has all of its work on the target.
pub fn confirm_landed(repository: &Repository, teammate_status: &TeammateStatus) -> Result<()> {
    let work = teammate_status.work()?;
    if !work.has_committed || repository.git()?.contains(work.target, work.tip)? {
        return Ok(());
    }
    // What it has only taken from other teammates is for them to land, and is in the context.
    let result = match &work.upstream {
        Some(upstream) if work.is_on_upstream => upstream.tip,
        _ => work.context.commit,
    };
    audit::landing(
        repository,
        result,
        &[(teammate_status.teammate(), work.tip)],
        result,
    )
}

/// Keeps git from collecting the tips that only the ledger will name.
pub fn keep_tips(repo: &Repo, landings: &[Landing]) -> Result<()> {
    let unreachable = landings
        .iter()
        .filter(|landing| !matches!(landing.kind, LandingKind::Merged { .. }));
    let refs: BTreeMap<String, Oid> = unreachable
        .map(|landing| (landing.ref_name(), landing.tip))
        .collect();
    repo.change_refs(
        refs.into_iter()
            .map(|(name, tip)| RefChange::Set(name, tip)),
    )
}

/// Adds landings that teamtree has observed to the ledger.
pub fn record(repository: &Repository, landings: &[Landing]) -> Result<()> {
    if landings.is_empty() {
        return Ok(());
    }
    keep_tips(repository.git()?, landings)?;
    repository.store.update(|state| {
        for landing in landings {
            let is_same =
                |known: &Landing| known.tip == landing.tip && known.commit == landing.commit;
            if !state.ledger.iter().any(is_same) {
                state.ledger.push(landing.clone());
            }
        }
        Ok(())
    })
}
