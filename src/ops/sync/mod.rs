//! `sync` brings the target and the `after` teammates into a teammate's branch.
//!
//! A plain `git merge` knows of no squash, and would bring back what the target has dropped. If
//! `tests` is after `api`, `sync tests` merges `main` and then `api`, with the ledger's help. At a
//! conflict it changes nothing, unless `--with` or `--assume` asks to resolve it in the worktree.

mod commits;
mod one;

use schemars::JsonSchema;
use serde::Serialize;

use self::one::{Next, Syncing};
use super::{Identity, Outcome, across};
use crate::checkout::home::{self, Due};
use crate::checkout::{Leads, commit_guard};
use crate::error::{Error, Result};
use crate::git::Oid;
use crate::integrate::{Reading, Survey};
use crate::names::Name;
use crate::ownership::Mode;
use crate::paths::RepoPath;
use crate::problem::Merge;
use crate::remote;
use crate::safety::joint;
use crate::safety::recover::recover;
use crate::store::{State, Teammate, Worktree};
use crate::system::processes::Callers;
use crate::team::{Effect, Repository};

/// Who is to sync, and how.
#[derive(Default)]
pub struct Request {
    /// With no names, a teammate syncs itself and the lead syncs the team.
    pub names: Vec<Name>,
    /// A teammate, the target or a pull request's branch. A conflict with it is left in the worktree to be resolved.
    pub with: Option<String>,
    /// The answer to a doubt that has stopped a merge.
    pub assume: Option<Reading>,
    /// The only one of the team's repositories to sync in.
    pub repo: Option<String>,
}

impl Request {
    /// Asks for a plain sync of these teammates.
    pub fn of(names: &[Name]) -> Request {
        Request {
            names: names.to_vec(),
            ..Request::default()
        }
    }
}

/// What came into each teammate's branch.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "SyncReport")]
pub struct Report {
    pub dry_run: bool,
    pub teammates: Vec<Entry>,
}

/// What came into one teammate's branch.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "SyncEntry")]
pub struct Entry {
    #[serde(flatten)]
    pub identity: Identity,
    /// The target and the teammates whose commits came in.
    pub merged: Vec<String>,
    /// Its commits that a reviewer's forced push had taken out, and that it no longer has either.
    pub taken_out: Vec<Oid>,
    /// The carried files that were brought up to date.
    pub refreshed: Vec<RepoPath>,
    /// The files that `[regenerate]` made again.
    pub regenerated: Vec<RepoPath>,
    /// The files in which a conflict was left to be resolved.
    pub conflicts: Vec<RepoPath>,
    /// This is false if an error stopped the sync.
    pub synced: bool,
}

/// Syncs each teammate in `after` order. A teammate that fails to sync does not stop the others.
pub fn sync(repository: &Repository, request: &Request, effect: Effect) -> Result<Outcome<Report>> {
    joint::settle_if_idle(repository, effect)?;
    let parts = match &request.repo {
        Some(typed) => std::slice::from_ref(repository.part_named(typed)?),
        None => repository.parts()?,
    };
    let mut concerned = across::concerned(parts, &request.names)?;
    if request.assume.is_some() && concerned.len() > 1 {
        return Err(Error::usage(
            "--assume answers for one repository, which --repo names",
        ));
    }
    // A branch that `--with` names may be the target in only some of the repositories.
    let knows_other = |(part, names): &across::Concerned| {
        let state = part.store.read().ok()?;
        other_teammate(&state, state.find(names.first()?)?, request.with.as_ref()?)
            .ok()
            .map(drop)
    };
    if concerned.iter().any(|it| knows_other(it).is_some()) {
        concerned.retain(|it| knows_other(it).is_some());
    }
    let Outcome { report, error } = across::join(
        concerned
            .iter()
            .map(|(part, names)| (*part, sync_here(part, names, request, effect))),
    )?;
    let mut errors = Vec::from_iter(error);
    if repository.set.is_some() && effect == Effect::Apply {
        let state = repository.store.read()?;
        let synced = report.teammates.iter().filter(|it| it.synced);
        for mate in synced.filter_map(|it| state.find(&it.identity.name)) {
            errors.extend(home::set_up(repository, mate, Due::Once).err());
        }
    }
    Ok(Outcome::new(report, errors))
}

fn sync_here(
    repository: &Repository,
    names: &[Name],
    request: &Request,
    effect: Effect,
) -> Result<Outcome<Report>> {
    let state = recover(repository, effect)?;
    let mut names = names.to_vec();
    if names.is_empty() {
        names.extend(repository.caller(&state).map(|caller| caller.name.clone()));
    }
    if (request.with.is_some() || request.assume.is_some()) && names.len() != 1 {
        return Err(Merge::WithNeedsOne.into());
    }
    let mates = state.in_order(&state.select(&names, &repository.team(&state))?)?;
    let mut report = Report {
        dry_run: effect == Effect::DryRun,
        teammates: Vec::new(),
    };
    // With the remote out of reach, what was fetched earlier still comes in.
    let fetched = remote::fetch(repository, &state.with_predecessors(&mates)?, None);
    let mut errors = Vec::from_iter(fetched.err());
    if mates
        .iter()
        .any(|mate| mate.ships_by_push() || !mate.after.is_empty())
    {
        // A sync may rebuild a branch, so each teammate takes a new look at those that it is after.
        for mate in &mates {
            errors.extend(sync_some(
                repository,
                request,
                &[mate],
                effect,
                &mut report,
            )?);
        }
    } else {
        errors.extend(sync_some(repository, request, &mates, effect, &mut report)?);
    }
    if effect == Effect::Apply {
        repair_guards(repository, &mates)?;
        remote::owners::refresh(repository, &state);
    }
    Ok(Outcome::new(report, errors))
}

/// Syncs these teammates from one survey, and returns the errors of those that failed. One that has
/// taken a review in gets another survey for the rest.
fn sync_some(
    repository: &Repository,
    request: &Request,
    mates: &[&Teammate],
    effect: Effect,
    report: &mut Report,
) -> Result<Vec<Error>> {
    let first = report.teammates.len();
    report.teammates.extend(mates.iter().map(|mate| Entry {
        identity: (*mate).into(),
        merged: Vec::new(),
        taken_out: Vec::new(),
        refreshed: Vec::new(),
        regenerated: Vec::new(),
        conflicts: Vec::new(),
        synced: false,
    }));
    let mut waiting: Vec<_> = mates.iter().zip(&mut report.teammates[first..]).collect();
    let mut errors = Vec::new();
    let leads = Leads::default();
    while !waiting.is_empty() {
        let state = repository.store.read()?;
        let mut needed: Vec<&Teammate> = waiting
            .iter()
            .filter_map(|(mate, _)| state.by_id(mate.id))
            .collect();
        let other = match (&request.with, needed.first()) {
            (Some(other), Some(mate)) => other_teammate(&state, mate, other)?,
            _ => None,
        };
        needed.extend(other);
        let survey = Survey::of(
            repository,
            &state,
            &state.with_predecessors(&needed)?,
            Callers::Count,
        )?;
        if effect == Effect::Apply {
            super::claim::release_landed(repository, &survey)?;
        }
        waiting.retain_mut(|(mate, entry)| {
            let outcome = survey.get(mate).and_then(|assessment| {
                let syncing = Syncing {
                    repository,
                    survey: &survey,
                    assessment,
                    request,
                    leads: &leads,
                };
                syncing.run(other, effect, entry)
            });
            entry.synced = outcome.is_ok();
            outcome.map_err(|error| errors.push(error)) == Ok(Next::AnotherLook)
        });
    }
    Ok(errors)
}

fn repair_guards(repository: &Repository, mates: &[&Teammate]) -> Result<()> {
    let whole = mates
        .iter()
        .filter(|mate| mate.is_ready() && repository.admin(mate).is_ok());
    let worktrees: Vec<Worktree> = whole.map(|mate| mate.worktree.clone()).collect();
    if worktrees.is_empty() {
        return Ok(());
    }
    repository
        .store
        .update(|_| commit_guard::install(repository, &worktrees))
}

/// Finds the teammate that `--with` names. There is none if it names the target or a pull request.
fn other_teammate<'a>(
    state: &'a State,
    mate: &Teammate,
    typed: &str,
) -> Result<Option<&'a Teammate>> {
    let offered = mate.offers.iter().map(|offer| offer.place.tracking());
    let names_branch = offered
        .chain(mate.target.clone())
        .any(|it| it.as_str() == typed);
    if names_branch && state.teammates().all(|other| other.name.as_str() != typed) {
        return Ok(None);
    }
    let name = &mate.name;
    let other = state.get(&typed.parse()?)?;
    if other.target != mate.target || other.rights.mode != Mode::Write || other.id == mate.id {
        return Err(Merge::WithWrongTeammate { name }.into());
    }
    if state
        .before(other)?
        .iter()
        .any(|earlier| earlier.id == mate.id)
    {
        return Err(Merge::WithWrongWayRound {
            name,
            other: &other.name,
        }
        .into());
    }
    Ok(Some(other))
}
