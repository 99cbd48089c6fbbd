//! `cleanup` merges, and then removes each teammate that may go.
//!
//! The merge is all or nothing, but removal is decided for each teammate. If `api` has landed and
//! `web` has uncommitted work, `api` goes, and `web` is kept with that reason. A dry run makes the
//! same decisions, and does not carry them out.

mod removal;

use std::path::Path;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

use super::diff::Stat;
use super::merge::{self, Landing, Side};
use super::{Identity, Outcome, across, commit};
use crate::authority::{self, Scope};
use crate::checkout::spares;
use crate::error::{Error, Kind, Problem, Result};
use crate::integrate::decision::{Action, Finish};
use crate::integrate::leftover_commits::AffectedTeammate;
use crate::names::Name;
use crate::ownership::Mode;
use crate::paths::{DiskPath, RepoPath};
use crate::problem::Checkout;
use crate::remote;
use crate::safety::joint;
use crate::safety::recover::recover;
use crate::safety::rescue::Rescue;
use crate::store::{State, Teammate};
use crate::system::disk;
use crate::system::processes::Callers;
use crate::team::{Effect, Repository};
use crate::trash;

/// Who is to go, and what is to become of their work.
pub struct Request {
    pub names: Vec<Name>,
    pub finish: Finish,
    pub merge: merge::Options,
    pub callers: Callers,
    /// Whether a merge that is refused keeps the unmodified teammates too.
    pub is_all_or_none: bool,
}

impl Request {
    /// Asks to remove those that are unmodified or have landed, and to touch no other.
    pub fn without_merging(names: Vec<Name>, callers: Callers) -> Request {
        Request {
            names,
            finish: Finish::NoMerge,
            merge: merge::Options::default(),
            callers,
            is_all_or_none: false,
        }
    }
}

/// What landed, and what became of each teammate.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "CleanupReport")]
pub struct Report {
    pub dry_run: bool,
    pub teammates: Vec<Entry>,
    pub landed: Vec<Landing>,
    /// The teammates that stay, and that hold commits of one which went without landing.
    #[serde(rename = "tainted")]
    pub affected: Vec<AffectedTeammate>,
    /// The worktrees that were kept for the next `up`. A dry run lists none.
    pub spares: Vec<KeptSpare>,
}

/// A worktree that was kept as a spare.
#[derive(Serialize, JsonSchema)]
pub struct KeptSpare {
    /// The name of its teammate, or of the trial worktree.
    pub name: Name,
    pub caches: Vec<RepoPath>,
    pub bytes: u64,
}

/// What became of one teammate.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "CleanupEntry")]
pub struct Entry {
    #[serde(flatten)]
    pub identity: Identity,
    pub action: Action,
    pub merged: bool,
    /// Why it was kept.
    pub reason: Option<String>,
    /// What `--commit` committed.
    pub committed: Vec<RepoPath>,
    /// The files and folders that went into its rescue.
    pub rescued: Vec<RepoPath>,
    /// Their size in bytes.
    pub rescued_bytes: u64,
    /// The folder of its rescue.
    pub rescue: Option<DiskPath>,
    /// The folders of all its rescues that have files. With several repositories, each has its own.
    pub rescues: Vec<DiskPath>,
    /// The build output and outdated copies that are kept for seven days, if it had any.
    pub set_aside: Option<SetAside>,
    /// The size of the work of a scratch or read-only teammate.
    pub diffstat: Option<Stat>,
    /// Its `TEAMTREE_OUT`, if it left anything there.
    pub out: Option<DiskPath>,
}

/// What was set aside from one worktree.
#[derive(Serialize, JsonSchema)]
pub struct SetAside {
    pub paths: Vec<RepoPath>,
    pub bytes: u64,
    /// The folder that holds them. A dry run has none.
    pub folder: Option<DiskPath>,
}

impl SetAside {
    /// Measures the paths, which lie below `top`.
    fn of(top: &Path, paths: Vec<RepoPath>) -> Option<SetAside> {
        (!paths.is_empty()).then(|| SetAside {
            bytes: paths.iter().map(|path| disk::size(&top.join(path))).sum(),
            paths,
            folder: None,
        })
    }
}

pub fn cleanup(
    repository: &Repository,
    request: &Request,
    effect: Effect,
) -> Result<Outcome<Report>> {
    let _turn = joint::take_turn(repository, effect)?;
    let started = Timestamp::now();
    // A repository that is gone for good must not keep the rest of the team for ever.
    let parts = match request.finish {
        Finish::Discard => repository.present_parts(),
        _ => {
            Error::all_clear(across::whole::orphans(repository, &request.names)?)?;
            repository.parts()?
        }
    };
    let concerned = across::concerned(parts, &request.names)?;
    let (mut sides, mut chosen, mut unreached) = (Vec::new(), Vec::new(), Vec::new());
    for part in parts {
        let state = recover(part, effect)?;
        let names = concerned.iter().find(|it| it.0.number == part.number);
        let mates = names.map(|(_, names)| select(part, &state, names));
        let mates = mates.transpose()?.unwrap_or_default();
        // An agent host that takes back a worktree which it asked for is no teammate.
        if request.callers != Callers::Overlook {
            let names = mates.iter().map(|mate| &mate.name).collect();
            authority::require(part, &state, "clean up", Scope::Teammates(names))?;
        }
        // With the remote out of reach, only what an earlier fetch has shown to be merged goes.
        if matches!(request.finish, Finish::Merge | Finish::NoMerge) {
            unreached.extend(
                remote::fetch(part, &mates, None)
                    .err()
                    .map(|it| part.explain(it)),
            );
        }
        sides.push(Side::new(part, &part.store.read()?, &mates));
        chosen.push(Vec::from_iter(mates.iter().map(|mate| mate.id)));
    }
    let outcome = merge_all(&mut sides, request, effect).and_then(|stop| {
        if request.is_all_or_none {
            let stops = sides.iter().flat_map(|it| {
                it.attempt
                    .stops
                    .iter()
                    .map(|stop| (it.repository, stop.clone()))
            });
            Error::all_clear(across::explain(stops).into_iter().chain(stop.clone()))?;
        }
        let Outcome { report, error } =
            removal::remove_all(repository, &mut sides, &chosen, request, effect)?;
        Ok(Outcome::new(report, [stop, error].into_iter().flatten()))
    });
    let mut kept_spares = Vec::new();
    for (side, chosen) in sides.into_iter().zip(&chosen) {
        side.recording.finish()?;
        if effect == Effect::Apply {
            if let Some(mate) = chosen.iter().find_map(|id| side.state.by_id(*id)) {
                kept_spares.extend(spares::trim(
                    &side.repository.store,
                    side.state.settings(mate),
                )?);
            }
            trash::empty_in_background(&side.repository.store, &side.repository.here.common)?;
            remote::owners::refresh(side.repository, &side.state);
        }
    }
    let Outcome { mut report, error } = outcome?;
    kept_spares.retain(|spare| spare.kept >= started);
    for spare in kept_spares {
        report.spares.push(KeptSpare {
            caches: spare.caches().to_vec(),
            name: spare.name,
            bytes: spare.bytes,
        });
    }
    Ok(Outcome::new(report, unreached.into_iter().chain(error)))
}

/// Cleans up without merging, and counts it as a failure if a teammate stays for its work.
pub fn remove(
    repository: &Repository,
    request: &Request,
    effect: Effect,
) -> Result<Outcome<Report>> {
    let Outcome { report, error } = cleanup(repository, request, effect)?;
    let kept = report
        .teammates
        .iter()
        .filter(|entry| entry.action == Action::Keep);
    let names: Vec<&Name> = kept.map(|entry| &entry.identity.name).collect();
    let is_about_work =
        |problem: &Problem| matches!(problem.kind, Kind::UncommittedWork | Kind::WorkAwaitsAnswer);
    if names.is_empty() || !error.iter().flat_map(Error::problems).all(is_about_work) {
        return Ok(Outcome::new(report, error));
    }
    let refusal = Error::from(Checkout::WorkWouldGo { names });
    Ok(Outcome::new(report, [refusal]))
}

/// Merges the work that lands here, and applies `--commit`. Returns a stop that is no side's own.
fn merge_all(sides: &mut [Side], request: &Request, effect: Effect) -> Result<Option<Error>> {
    let options = &request.merge;
    let mut to_merge = Vec::new();
    for Side { state, writers, .. } in sides.iter_mut() {
        writers.retain(|id| {
            state
                .by_id(*id)
                .is_some_and(|it| it.rights.mode == Mode::Write)
        });
        let mates = writers.iter().filter_map(|id| state.by_id(*id));
        let mates = mates.filter(|it| !it.ships_by_push() || options.into.is_some());
        to_merge.extend(mates.map(|mate| mate.name.clone()));
    }
    if request.finish == Finish::Merge && !to_merge.is_empty() {
        for Side { state, writers, .. } in sides.iter_mut() {
            writers.retain(|id| {
                state
                    .by_id(*id)
                    .is_some_and(|it| to_merge.contains(&it.name))
            });
        }
        return merge::attempt(sides, options, effect);
    }
    for side in sides {
        let committed = commit::commit_all(
            side.repository,
            &side.state,
            &side.writers_in(&side.state),
            options,
            effect,
        );
        side.attempt.committed = committed.map_err(|it| side.repository.explain(it))?;
    }
    Ok(None)
}

/// Picks the teammates to clean up. A teammate that has gone already is no error, so that a repeat
/// after a crash succeeds.
fn select<'a>(
    repository: &Repository,
    state: &'a State,
    names: &[Name],
) -> Result<Vec<&'a Teammate>> {
    let (present, missing): (Vec<Name>, Vec<Name>) = names
        .iter()
        .cloned()
        .partition(|name| state.find(name).is_some());
    if !missing.is_empty() {
        let rescues = Rescue::all(&repository.store)?;
        let is_unknown = |name: &&Name| rescues.iter().all(|rescue| rescue.teammate.name != **name);
        if let Some(unknown) = missing.iter().find(is_unknown) {
            return Err(state.unknown(unknown));
        }
        if present.is_empty() {
            return Ok(Vec::new());
        }
    }
    state.select(&present, &repository.team(state))
}

impl Entry {
    fn new(mate: &Teammate, merged: bool, committed: Vec<RepoPath>) -> Entry {
        let has_reports = disk::children(&mate.out()).is_ok_and(|reports| !reports.is_empty());
        Entry {
            identity: mate.into(),
            action: Action::Keep,
            merged,
            reason: None,
            committed,
            rescued: Vec::new(),
            rescued_bytes: 0,
            rescue: None,
            rescues: Vec::new(),
            set_aside: None,
            diffstat: None,
            out: has_reports.then(|| mate.out().into()),
        }
    }
}
