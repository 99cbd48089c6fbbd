//! `sync` brings the target and the `after` teammates into a teammate's branch.
//!
//! A plain `git merge` knows of no squash, and would bring back what the target has dropped. If
//! `tests` is after `api`, `sync tests` merges `main` and then `api`, with the ledger's help. At a
//! conflict it changes nothing, unless `--with` or `--assume` asks to resolve it in the worktree.

use std::sync::Mutex;

use schemars::JsonSchema;
use serde::Serialize;

use super::{Identity, Outcome};
use crate::checkout::home::{self, SetupTiming};
use crate::checkout::{Leads, commit_guard};
use crate::error::{Error, Result};
use crate::git::Oid;
use crate::integrate::sync::{Next, Synced, Syncing, release_landed};
use crate::integrate::{Assumption, RepoStatus};
use crate::names::Name;
use crate::ownership::Mode;
use crate::place::{RepoPlace, TeamPath};
use crate::problem::SyncProblem;
use crate::remote;
use crate::safety::recover;
use crate::store::{State, Teammate, Worktree};
use crate::system::processes::Callers;
use crate::system::threads;
use crate::team::{Effect, InRepository, Member, Repository, Snapshot, Team, teammates_in};

/// Each teammate's sync mostly waits for git, so twice as many as there are cores run at a time.
const SYNCS_PER_CORE: usize = 2;

/// Who is to sync, and how.
#[derive(Default)]
pub struct Request {
    /// With no names, a teammate syncs itself and the lead syncs the team.
    pub names: Vec<Name>,
    /// A teammate, the target or a pull request's branch. A conflict with it is left in the
    /// worktree to be resolved.
    pub with: Option<String>,
    /// The answer to an ambiguity that has stopped a merge.
    pub assume: Option<Assumption>,
    /// The only one of the team's repositories to sync in.
    pub repo: Option<String>,
}

impl Request {
    fn leaves_conflict(&self) -> bool {
        self.with.is_some() || self.assume.is_some()
    }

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
    pub refreshed: Vec<TeamPath>,
    /// The files that `[regenerate]` made again.
    pub regenerated: Vec<TeamPath>,
    /// The files in which a conflict was left to be resolved.
    pub conflicts: Vec<TeamPath>,
    /// This is false if an error stopped the sync.
    pub synced: bool,
}

/// The sync of one worktree, as far as it has got.
struct Job<'s> {
    teammate: &'s Teammate,
    synced: Synced,
    next: Next,
    failure: Option<Error>,
}

/// Syncs each teammate. One that fails to sync does not stop the others.
pub fn sync(team: &Team, request: &Request, effect: Effect) -> Result<Outcome<Report>> {
    let now = recover::begin_alongside(team, effect)?;
    let mut names = request.names.clone();
    if names.is_empty() {
        names.extend(now.caller().map(|caller| caller.name.clone()));
    }
    if request.with.is_some() && names.len() != 1 || request.assume.is_some() && names.is_empty() {
        return Err(SyncProblem::WithNeedsOne.into());
    }
    let members = now.in_order(&now.select(&names)?)?;
    let mut entries: Vec<Entry> = members.iter().map(Entry::new).collect();
    let mut errors = Vec::new();
    for repository in choose_repositories(&now, &members, request)? {
        let state = now.state(repository);
        let teammates = teammates_in(&members, repository);
        // With the remote out of reach, what was fetched earlier still comes in.
        let fetched = remote::fetch(repository, &state.with_predecessors(&teammates)?, None);
        errors.extend(fetched.in_repository(repository).err());
        for job in sync_worktrees(team, repository, &teammates, request, effect)
            .in_repository(repository)?
        {
            if let Some(entry) = entries
                .iter_mut()
                .find(|entry| entry.identity.name == job.teammate.name)
            {
                entry.add(&repository.place, job.synced);
                entry.synced &= job.failure.is_none();
            }
            errors.extend(job.failure.map(|failure| failure.in_repository(repository)));
        }
        if effect == Effect::Apply {
            repair_guards(repository, &teammates).in_repository(repository)?;
            remote::owners::refresh(repository, state);
        }
    }
    for (member, entry) in members.iter().zip(&entries) {
        if entry.synced && effect == Effect::Apply {
            let first = member.worktrees[0];
            errors.extend(home::set_up(first.repository, first.teammate, SetupTiming::Once).err());
        }
    }
    let report = Report {
        dry_run: effect == Effect::DryRun,
        teammates: entries,
    };
    Ok(Outcome::new(report, errors))
}

/// Applies `--repo`, and leaves out the repositories in which `--with` names nothing.
fn choose_repositories<'t>(
    now: &Snapshot<'t>,
    members: &[Member],
    request: &Request,
) -> Result<Vec<&'t Repository>> {
    let mut chosen: Vec<&Repository> = match &request.repo {
        Some(typed) => vec![now.team.repository_named(typed)?],
        None => now.team.present().iter().collect(),
    };
    if request.assume.is_some() && chosen.len() > 1 {
        return Err(Error::usage(
            "--assume answers for one repository, which --repo names",
        ));
    }
    let knows_other =
        |repository: &&Repository| match (&request.with, teammates_in(members, repository).first())
        {
            (Some(typed), Some(teammate)) => {
                other_teammate(now.state(repository), teammate, typed).is_ok()
            }
            _ => false,
        };
    if chosen.iter().any(knows_other) {
        chosen.retain(knows_other);
    }
    Ok(chosen)
}

/// Syncs the worktrees of one repository. `teammates` must come in `after` order.
fn sync_worktrees<'s>(
    team: &Team,
    repository: &Repository,
    teammates: &[&'s Teammate],
    request: &Request,
    effect: Effect,
) -> Result<Vec<Job<'s>>> {
    let new_job = |&teammate: &&'s Teammate| Job {
        teammate,
        synced: Synced::default(),
        next: Next::AnotherLook,
        failure: None,
    };
    let mut jobs: Vec<Job> = teammates.iter().map(new_job).collect();
    // A sync may rebuild a branch, so each teammate takes a new look at those that it is after.
    let is_one_by_one = teammates
        .iter()
        .any(|teammate| teammate.ships_by_push() || !teammate.after.is_empty());
    let group_size = if is_one_by_one {
        1
    } else {
        teammates.len().max(1)
    };
    let leads = Leads::default();
    for group in jobs.chunks_mut(group_size) {
        // A teammate that has taken in a reviewer's push needs another round for its other sources.
        while group.iter().any(Job::is_open) {
            let open = group.iter_mut().filter(|job| job.is_open()).collect();
            sync_round(team, repository, open, request, &leads, effect)?;
        }
    }
    Ok(jobs)
}

/// Syncs these worktrees side by side, from one status of the repository.
fn sync_round(
    team: &Team,
    repository: &Repository,
    jobs: Vec<&mut Job>,
    request: &Request,
    leads: &Leads,
    effect: Effect,
) -> Result<()> {
    let state = repository.store.read()?;
    let mut needed: Vec<&Teammate> = jobs
        .iter()
        .filter_map(|job| state.by_id(job.teammate.id))
        .collect();
    let other = match (&request.with, needed.first()) {
        (Some(typed), Some(teammate)) => other_teammate(&state, teammate, typed)?,
        _ => None,
    };
    needed.extend(other);
    let repo_status = RepoStatus::of(
        repository,
        &state,
        &state.with_predecessors(&needed)?,
        Callers::Count,
    )?;
    if effect == Effect::Apply {
        release_landed(&repo_status)?;
    }
    let regenerating = Mutex::default();
    let most = SYNCS_PER_CORE * rayon::current_num_threads();
    threads::a_few_at_a_time(most, jobs, |job| {
        let outcome = repo_status.get(job.teammate).and_then(|teammate_status| {
            let syncing = Syncing {
                team,
                repository,
                repo_status: &repo_status,
                teammate_status,
                leaves_conflict: request.leaves_conflict(),
                assume: request.assume,
                regenerating: &regenerating,
                leads,
            };
            syncing.run(other, effect, &mut job.synced)
        });
        match outcome {
            Ok(next) => job.next = next,
            Err(failure) => job.failure = Some(failure),
        }
    });
    Ok(())
}

impl Job<'_> {
    fn is_open(&self) -> bool {
        self.next == Next::AnotherLook && self.failure.is_none()
    }
}

impl Entry {
    fn new(member: &Member) -> Entry {
        Entry {
            identity: member.first().into(),
            merged: Vec::new(),
            taken_out: Vec::new(),
            refreshed: Vec::new(),
            regenerated: Vec::new(),
            conflicts: Vec::new(),
            synced: true,
        }
    }

    fn add(&mut self, place: &RepoPlace, synced: Synced) {
        self.merged
            .extend(synced.merged.iter().map(|source| place.sentence(source)));
        self.taken_out.extend(synced.taken_out);
        self.refreshed.extend(place.paths(&synced.refreshed));
        self.regenerated.extend(place.paths(&synced.regenerated));
        self.conflicts.extend(place.paths(&synced.conflicts));
    }
}

fn repair_guards(repository: &Repository, teammates: &[&Teammate]) -> Result<()> {
    let whole = teammates
        .iter()
        .filter(|teammate| teammate.is_ready() && repository.git_dir_of(teammate).is_ok());
    let worktrees: Vec<Worktree> = whole.map(|teammate| teammate.worktree.clone()).collect();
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
    teammate: &Teammate,
    typed: &str,
) -> Result<Option<&'a Teammate>> {
    let pull_request_branches = teammate
        .pull_requests
        .iter()
        .map(|pull_request| pull_request.place.tracking());
    let names_branch = pull_request_branches
        .chain(teammate.target.clone())
        .any(|branch| branch.as_str() == typed);
    if names_branch && state.teammates().all(|other| other.name.as_str() != typed) {
        return Ok(None);
    }
    let name = &teammate.name;
    let other = state.get(&typed.parse()?)?;
    if other.target != teammate.target
        || other.rights.mode != Mode::Write
        || other.id == teammate.id
    {
        return Err(SyncProblem::WithWrongTeammate { name }.into());
    }
    if state
        .before(other)?
        .iter()
        .any(|earlier| earlier.id == teammate.id)
    {
        return Err(SyncProblem::WithWrongWayRound {
            name,
            other: &other.name,
        }
        .into());
    }
    Ok(Some(other))
}
