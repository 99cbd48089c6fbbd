//! `cleanup` merges, and then removes each teammate that may go.
//!
//! The merge is all or nothing, but removal is decided for each teammate. If `api` has landed and
//! `web` has uncommitted work, `api` goes, and `web` is kept with that reason. A dry run makes the
//! same decisions, and does not carry them out.

mod removal;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

use self::removal::Removal;
use super::diff::Stat;
use super::merge::{self, Landing, Merged};
use super::{Identity, Outcome};
use crate::authority::{self, Scope};
use crate::checkout::spares;
use crate::error::{Error, Kind, Problem, Result};
use crate::integrate::decision::{Action, Finish};
use crate::integrate::leftover_commits::AffectedTeammate;
use crate::integrate::{TeamStatus, TeammateStatus};
use crate::names::{Id, Name};
use crate::ownership::Mode;
use crate::paths::{DiskPath, RepoPath};
use crate::place::TeamPath;
use crate::problem::CheckoutProblem;
use crate::safety::operation::Recording;
use crate::safety::recover;
use crate::safety::rescue::Rescue;
use crate::system::interrupt;
use crate::system::processes::Callers;
use crate::team::{Effect, Member, Snapshot, Team, ids_of, teammates_in};
use crate::{remote, trash, trial};

/// Who is to go, and what is to become of their work.
pub struct Request {
    pub names: Vec<Name>,
    pub finish: Finish,
    pub merge: merge::Options,
    pub callers: Callers,
    /// Whether a merge that is refused keeps the unmodified teammates too.
    pub is_all_or_none: bool,
    /// Whether the work of a scratch teammate that is named lands, as with `merge NAME`.
    pub lands_scratch: bool,
}

impl Request {
    /// Tells whether this is a scratch teammate whose work is to land.
    fn picks(&self, member: &Member) -> bool {
        self.lands_scratch
            && self.finish == Finish::Merge
            && self.names.contains(member.name)
            && member.first().rights.mode == Mode::Scratch
    }

    /// Asks to remove those that are unmodified or have landed, and to touch no other.
    pub fn without_merging(names: Vec<Name>, callers: Callers) -> Request {
        Request {
            names,
            finish: Finish::NoMerge,
            merge: merge::Options::default(),
            callers,
            is_all_or_none: false,
            lands_scratch: false,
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
    pub committed: Vec<TeamPath>,
    /// The files and folders that went into its rescue.
    pub rescued: Vec<TeamPath>,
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
    pub paths: Vec<TeamPath>,
    pub bytes: u64,
    /// The folder that holds them. A dry run has none.
    pub folder: Option<DiskPath>,
}

pub fn cleanup(team: &Team, request: &Request, effect: Effect) -> Result<Outcome<Report>> {
    let (_lock, before) = recover::begin(team, effect)?;
    let started = Timestamp::now();
    let members = select(&before, request)?;
    let fetch_failure = fetch(&before, &members, request);

    let mut recording = merge::start_recording(&before, &members);
    let outcome = merge_and_remove(team, &ids_of(&members), request, effect, &mut recording);
    recording.finish()?;
    let mut spares = Vec::new();
    if effect == Effect::Apply {
        spares = tidy_up(&before, &members, started)?;
    }
    let Outcome { mut report, error } = outcome?;
    report.spares = spares;
    Ok(Outcome::new(report, fetch_failure.into_iter().chain(error)))
}

/// Cleans up without merging, and counts it as a failure if a teammate stays for its work.
pub fn remove(team: &Team, request: &Request, effect: Effect) -> Result<Outcome<Report>> {
    let Outcome { report, error } = cleanup(team, request, effect)?;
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
    let refusal = Error::from(CheckoutProblem::WorkWouldGo { names });
    Ok(Outcome::new(report, [refusal]))
}

/// Picks the members to clean up. One that has gone already is no error, so that a repeat after a
/// crash succeeds.
fn select<'s>(now: &'s Snapshot, request: &Request) -> Result<Vec<Member<'s>>> {
    let mut names = Vec::new();
    for name in &request.names {
        let is_up = now
            .repositories()
            .any(|(_, state)| state.find(name).is_some());
        if is_up || !was_removed(now.team, name)? {
            names.push(name.clone());
        }
    }
    let mut members = Vec::new();
    if !names.is_empty() || request.names.is_empty() {
        members = now.select_in_present(&names)?;
    }
    // A repository that is gone for good must not keep the rest of the team for ever.
    if request.finish != Finish::Discard {
        Error::all_clear(now.lost_worktrees(&members))?;
        now.team.repositories()?;
    }
    // An agent host that takes back a worktree which it asked for is no teammate.
    if request.callers != Callers::Overlook {
        let scope = Scope::Teammates(members.iter().map(|member| member.name).collect());
        authority::require(now.team.first(), now.first(), "clean up", scope)?;
    }
    Ok(members)
}

fn was_removed(team: &Team, name: &Name) -> Result<bool> {
    let rescues = team.in_each(|repository| Rescue::all(&repository.store))?;
    Ok(rescues
        .iter()
        .flatten()
        .any(|rescue| rescue.teammate.name == *name))
}

/// Fetches, and returns the failure if a remote is out of reach. Only the teammates that an earlier
/// fetch has shown to be merged can go then.
fn fetch(now: &Snapshot, members: &[Member], request: &Request) -> Option<Error> {
    if matches!(request.finish, Finish::KeepBranch | Finish::Discard) {
        return None;
    }
    remote::fetch_for(now.team, members).err()
}

fn merge_and_remove(
    team: &Team,
    ids: &[Id],
    request: &Request,
    effect: Effect,
    recording: &mut Recording,
) -> Result<Outcome<Report>> {
    let mut now = team.read()?;
    let picks_scratch = now
        .members_with(ids)
        .iter()
        .any(|member| request.picks(member));
    let mut merged = merge_writers(&mut now, ids, request, effect, recording)?;
    // A scratch teammate would go even if its work was refused.
    if request.is_all_or_none || picks_scratch {
        Error::all_clear(merged.stops())?;
    }

    now.refresh(effect)?;
    let members = now.members_with(ids);
    let team_status = status_for_removal(&now, &members, request, merged.teammate_statuses.take())?;
    let mut removal = Removal {
        team_status: &team_status,
        merged: &merged,
        request,
        effect,
        errors: merged.stops().collect(),
    };
    let mut teammates = Vec::new();
    for member in &members {
        interrupt::check()?;
        teammates.push(removal.remove_or_keep(member, recording)?);
    }
    let affected = removal.find_affected(&teammates)?;
    let mut errors = removal.errors;
    if effect == Effect::Apply {
        errors.extend(trial::remove_unneeded(team)?);
    }
    for entry in &mut teammates {
        // A teammate's own trial worktree may have been all that its folder for reports held.
        entry.out.take_if(|out| !out.exists());
    }
    let report = Report {
        dry_run: effect == Effect::DryRun,
        teammates,
        landed: merged.landed,
        affected,
        spares: Vec::new(),
    };
    Ok(Outcome::new(report, errors))
}

/// Merges the work that has a local target, and applies `--commit`.
fn merge_writers(
    now: &mut Snapshot,
    ids: &[Id],
    request: &Request,
    effect: Effect,
    recording: &mut Recording,
) -> Result<Merged> {
    let options = &request.merge;
    let mut writers = now.members_with(ids);
    writers.retain(|member| member.first().rights.mode == Mode::Write || request.picks(member));
    let mut to_merge = writers.clone();
    to_merge.retain(|member| {
        let has_local_target = member.teammates().any(|teammate| !teammate.ships_by_push());
        options.into.is_some() || has_local_target || request.picks(member)
    });
    if request.finish == Finish::Merge && !to_merge.is_empty() {
        let ids = ids_of(&to_merge);
        let merged = merge::land(now, &ids, options, effect, recording);
        return merged.map_err(|error| error.narrowed_to(&request.names));
    }
    Ok(Merged {
        committed: options.commit(now, &writers, effect)?,
        ..Merged::default()
    })
}

/// Reuses the statuses from the merge if they cover all members, and otherwise takes new ones.
fn status_for_removal<'s>(
    now: &'s Snapshot,
    members: &[Member],
    request: &Request,
    earlier: Option<Vec<Vec<TeammateStatus>>>,
) -> Result<TeamStatus<'s>> {
    // The merge has counted every process, even the user's own shell.
    if let Some(earlier) = earlier
        && request.callers == Callers::Count
    {
        let covered: Vec<Id> = earlier
            .iter()
            .flatten()
            .map(|teammate_status| teammate_status.teammate().id)
            .collect();
        if ids_of(members).iter().all(|id| covered.contains(id)) {
            return TeamStatus::from_teammate_statuses(now, earlier);
        }
    }
    TeamStatus::around(now, members, request.callers)
}

/// Keeps the spares within their limits, starts to empty the trash, and frees files in other clones.
/// It lists the spares that this cleanup has added.
fn tidy_up(before: &Snapshot, members: &[Member], started: Timestamp) -> Result<Vec<KeptSpare>> {
    let mut kept = Vec::new();
    for (repository, state) in before.repositories() {
        if let Some(teammate) = teammates_in(members, repository).first() {
            for spare in spares::trim(&repository.store, state.settings(teammate))? {
                if spare.kept >= started {
                    kept.push(KeptSpare {
                        caches: spare.caches().to_vec(),
                        name: spare.name,
                        bytes: spare.bytes,
                    });
                }
            }
        }
        trash::empty_in_background(&repository.store, &repository.here.common)?;
        remote::owners::refresh(repository, state);
    }
    Ok(kept)
}
