//! `cleanup` merges, and then removes each teammate that may go.
//!
//! The merge is all or nothing, but removal is decided for each teammate. If `api` has landed and
//! `web` has uncommitted work, `api` goes, and `web` is kept with that reason. A dry run makes the
//! same decisions, and does not carry them out.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

use super::diff::Stat;
use super::merge::{self, Landing, Merged};
use super::{Identity, Outcome};
use crate::authority::{self, Scope};
use crate::checkout::{home, spares};
use crate::error::{Error, Kind, Problem, Result};
use crate::integrate::decision::{Action, CleanupDecision, Finish};
use crate::integrate::leftover_commits::{self, AffectedTeammate};
use crate::integrate::{PushState, RepoStatus, TeamStatus, TeammateStatus};
use crate::names::{Id, Name};
use crate::ownership::Mode;
use crate::paths::{DiskPath, RepoPath};
use crate::place::{RepoPlace, TeamPath};
use crate::problem::{Checkout, Merge};
use crate::safety::operation::Recording;
use crate::safety::recover;
use crate::safety::rescue::Rescue;
use crate::shipping::removal::{self, Saved};
use crate::system::processes::Callers;
use crate::system::{disk, interrupt};
use crate::team::{Effect, InRepository, Member, Snapshot, Team, ids_of, mates_in};
use crate::{remote, shipping, trash, trial};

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
    let unreached = fetch(&before, &members, request);

    let mut recording = merge::start_recording(&before, &members);
    let outcome = merge_and_remove(team, &ids_of(&members), request, effect, &mut recording);
    recording.finish()?;
    let mut spares = Vec::new();
    if effect == Effect::Apply {
        spares = tidy_up(&before, &members, started)?;
    }
    let Outcome { mut report, error } = outcome?;
    report.spares = spares;
    Ok(Outcome::new(report, unreached.into_iter().chain(error)))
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
    let refusal = Error::from(Checkout::WorkWouldGo { names });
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

/// Returns why a remote is out of reach. Then only what an earlier fetch has shown to be merged goes.
fn fetch(now: &Snapshot, members: &[Member], request: &Request) -> Option<Error> {
    if matches!(request.finish, Finish::KeepBranch | Finish::Discard) {
        return None;
    }
    let fetch_in = |repository| remote::fetch(repository, &mates_in(members, repository), None);
    now.team.in_each(fetch_in).err()
}

fn merge_and_remove(
    team: &Team,
    ids: &[Id],
    request: &Request,
    effect: Effect,
    recording: &mut Recording,
) -> Result<Outcome<Report>> {
    let mut now = team.read()?;
    let mut merged = merge_writers(&mut now, ids, request, effect, recording)?;
    if request.is_all_or_none {
        Error::all_clear(merged.stops())?;
    }

    now.refresh(effect)?;
    let members = now.members_with(ids);
    let repo_status =
        repo_status_for_removal(&now, &members, request, merged.mate_statuses.take())?;
    let mut removal = Removal {
        repo_status: &repo_status,
        merged: &merged,
        request,
        effect,
        errors: merged.stops().collect(),
    };
    let mut teammates = Vec::new();
    for member in &members {
        interrupt::check()?;
        teammates.push(removal.deal_with(member, recording)?);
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
    writers.retain(|member| member.first().rights.mode == Mode::Write);
    let mut to_merge = writers.clone();
    to_merge.retain(|member| {
        options.into.is_some() || member.mates().any(|mate| !mate.ships_by_push())
    });
    if request.finish == Finish::Merge && !to_merge.is_empty() {
        let ids = ids_of(&to_merge);
        return merge::land(now, &ids, options, effect, recording);
    }
    Ok(Merged {
        committed: options.commit(now, &writers, effect)?,
        ..Merged::default()
    })
}

/// Goes on with the merge's look at the teammates if that will do, and otherwise takes a new one.
fn repo_status_for_removal<'s>(
    now: &'s Snapshot,
    members: &[Member],
    request: &Request,
    earlier: Option<Vec<Vec<TeammateStatus>>>,
) -> Result<TeamStatus<'s>> {
    // The merge has counted every process, even the user's own shell.
    if let Some(earlier) = earlier
        && request.callers == Callers::Count
    {
        let seen: Vec<Id> = earlier
            .iter()
            .flatten()
            .map(|mate_status| mate_status.mate().id)
            .collect();
        if ids_of(members).iter().all(|id| seen.contains(id)) {
            return TeamStatus::from_mate_statuses(now, earlier);
        }
    }
    TeamStatus::around(now, members, request.callers)
}

/// Keeps the spares within their limits, starts to empty the trash, and frees files in other clones.
/// It lists the spares that this cleanup has added.
fn tidy_up(before: &Snapshot, members: &[Member], started: Timestamp) -> Result<Vec<KeptSpare>> {
    let mut kept = Vec::new();
    for (repository, state) in before.repositories() {
        if let Some(mate) = mates_in(members, repository).first() {
            for spare in spares::trim(&repository.store, state.settings(mate))? {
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

/// The second half of a cleanup, in which each member goes or stays.
struct Removal<'a> {
    repo_status: &'a TeamStatus<'a>,
    merged: &'a Merged,
    request: &'a Request,
    effect: Effect,
    errors: Vec<Error>,
}

impl Removal<'_> {
    /// A member goes only if all of its worktrees may. Its first goes last, since others may lie in it.
    fn deal_with(&mut self, member: &Member, recording: &mut Recording) -> Result<Entry> {
        let mut entry = Entry::new(member, self.merged);
        let mut going = Vec::new();
        let worktrees = self.repo_status.worktrees_of(member.name);
        for &(repo_status, mate_status) in &worktrees {
            match self.decide(repo_status, mate_status) {
                CleanupDecision::Goes(action, intent) => {
                    going.push((repo_status, mate_status, action, intent))
                }
                stays => self.keep(&mut entry, repo_status, mate_status, &stays),
            }
        }
        if going.len() < worktrees.len() || !self.tear_down_home(member) {
            return Ok(entry);
        }
        let home = member.worktrees[0];
        let (files_of_home, bytes_of_home) = home::own_files(home.repository, home.mate)?;

        let mut action = Action::Remove;
        let mut all_saved = Vec::new();
        for (repo_status, mate_status, own_action, intent) in going.into_iter().rev() {
            let repository = repo_status.repository;
            if own_action == Action::Rescue
                && mate_status.mode() != Mode::Write
                && let Ok(stat) = Stat::of(repo_status, mate_status)
            {
                *entry.diffstat.get_or_insert_default() += stat;
            }
            let saved = match self.effect {
                Effect::Apply => recording.id().and_then(|operation| {
                    removal::remove(
                        repo_status,
                        mate_status,
                        intent,
                        self.request.callers,
                        operation,
                    )
                }),
                Effect::DryRun => {
                    let committed = self.merged.committed.in_worktree(member.name, repository);
                    removal::foresee(repo_status, mate_status, committed)
                }
            };
            match saved {
                Ok(saved) => all_saved.push((&repository.place, saved)),
                Err(error) => {
                    self.keep(
                        &mut entry,
                        repo_status,
                        mate_status,
                        &CleanupDecision::Held(error),
                    );
                    action = Action::Keep;
                    break;
                }
            }
            action = action.or_weightier(own_action);
        }
        for (place, saved) in all_saved.into_iter().rev() {
            entry.add_saved(place, saved);
        }
        if action != Action::Keep {
            entry.add_files_of_home(files_of_home, bytes_of_home);
        }
        entry.action = match action {
            Action::Remove if entry.merged => Action::Merge,
            action => action,
        };
        Ok(entry)
    }

    fn decide(&self, repo_status: &RepoStatus, mate_status: &TeammateStatus) -> CleanupDecision {
        let (status, mate) = (&mate_status.worktree, mate_status.mate());
        let (name, finish) = (&mate.name, self.request.finish);
        // In a container that lacks the worktrees, a sweeping `--discard` must not forget them all.
        if mate.is_out_of_sight()
            && self.request.names.is_empty()
            && let Some(error) = mate_status.unknown()
        {
            return CleanupDecision::Unfinished(error);
        }
        let committed = self
            .merged
            .committed
            .in_worktree(name, repo_status.repository);
        let is_all_committed = !committed.is_empty() && committed == status.known_uncommitted();
        // A dry run has merged and committed nothing, so it must decide as if it had.
        let is_done = self.merged.has_landed_in(name, repo_status.repository)
            || (finish == Finish::KeepBranch && is_all_committed);
        let would_be_done = self.effect == Effect::DryRun && is_done;
        // `teardown` is there to stop such things as a build daemon, so it gets its chance.
        let may_end_processes = self.effect == Effect::Apply
            && status.has_only_processes()
            && removal::has_teardown(repo_status.state, mate);
        let decision = if may_end_processes {
            CleanupDecision::once_idle(
                mate_status,
                &repo_status.mate_statuses,
                finish,
                would_be_done,
            )
        } else {
            CleanupDecision::of(
                mate_status,
                &repo_status.mate_statuses,
                finish,
                would_be_done,
            )
        };
        match decision {
            CleanupDecision::HasCommits if finish != Finish::Merge => decision,
            CleanupDecision::HasCommits if mate.ships_by_push() => {
                let mut blockers = Vec::new();
                if mate_status.push_state == Some(PushState::Unpushed) {
                    blockers = shipping::blockers_of_push(self.repo_status, name)
                        .unwrap_or_else(|failure| vec![failure]);
                }
                CleanupDecision::for_review(mate_status, &blockers)
            }
            CleanupDecision::HasCommits if self.merged.stops().next().is_none() => {
                CleanupDecision::Held(Merge::CommittedMeanwhile { name }.into())
            }
            decision => decision,
        }
    }

    /// Notes why one of a member's worktrees stays.
    fn keep(
        &mut self,
        entry: &mut Entry,
        repo_status: &RepoStatus,
        mate_status: &TeammateStatus,
        decision: &CleanupDecision,
    ) {
        let repository = repo_status.repository;
        if entry.reason.is_none() {
            let reason = decision.reason(mate_status);
            entry.reason = reason.map(|reason| repository.place.sentence(reason));
        }
        let error = decision.untold_error(mate_status, &self.merged.blockers);
        self.errors
            .extend(error.map(|error| error.in_repository(repository)));
    }

    /// Runs the `teardown` of a plain folder, and tells whether the member may go.
    fn tear_down_home(&mut self, member: &Member) -> bool {
        let first = member.worktrees[0];
        if self.effect == Effect::Apply
            && let Err(error) = home::tear_down(first.repository, first.mate)
            && self.request.finish != Finish::Discard
        {
            let (name, cause) = (member.name, error.message());
            self.errors
                .push(Checkout::TeardownFailed { name, cause }.into());
            return false;
        }
        true
    }

    /// Finds the teammates that stay, and that hold commits of one which has gone without landing.
    fn find_affected(&self, entries: &[Entry]) -> Result<Vec<AffectedTeammate>> {
        let has_gone = |mate_status: &&TeammateStatus| {
            let is_its = |entry: &&Entry| entry.identity.name == *mate_status.name();
            entries
                .iter()
                .find(is_its)
                .is_some_and(|entry| entry.action != Action::Keep)
        };
        let mut all = Vec::new();
        for repo_status in &self.repo_status.repo_statuses {
            let repository = repo_status.repository;
            let (removed, staying): (Vec<_>, Vec<_>) =
                repo_status.mate_statuses.iter().partition(has_gone);
            let has_landed = |gone: &&&TeammateStatus| {
                gone.observed.is_some() || self.merged.has_landed_in(gone.name(), repository)
            };
            let landed: Vec<_> = removed
                .iter()
                .filter(has_landed)
                .filter_map(|gone| gone.worktree.tip)
                .collect();
            let affected = leftover_commits::by_removal(repo_status, &removed, &staying, &landed)?;
            if self.effect == Effect::Apply {
                leftover_commits::remember(repository, &affected)?;
            }
            all.extend(affected);
        }
        Ok(all)
    }
}

impl Entry {
    fn new(member: &Member, merged: &Merged) -> Entry {
        let mate = member.first();
        let has_reports = disk::children(&mate.out()).is_ok_and(|reports| !reports.is_empty());
        Entry {
            identity: mate.into(),
            action: Action::Keep,
            merged: merged.has_landed(member.name),
            reason: None,
            committed: merged.committed.of(member),
            rescued: Vec::new(),
            rescued_bytes: 0,
            rescue: None,
            rescues: Vec::new(),
            set_aside: None,
            diffstat: None,
            out: has_reports.then(|| mate.out().into()),
        }
    }

    fn add_saved(&mut self, place: &RepoPlace, Saved { rescued, set_aside }: Saved) {
        self.rescued.extend(place.paths(&rescued.paths));
        self.rescued_bytes += rescued.bytes;
        if !rescued.paths.is_empty() {
            self.rescues.extend(rescued.folder.clone());
        }
        self.rescue = self.rescue.take().or(rescued.folder);
        if !set_aside.paths.is_empty() {
            let all = self.set_aside.get_or_insert(SetAside {
                paths: Vec::new(),
                bytes: 0,
                folder: set_aside.folder,
            });
            all.paths.extend(place.paths(&set_aside.paths));
            all.bytes += set_aside.bytes;
        }
    }

    /// Adds what the member had in its copy of a plain folder. That goes into its first rescue.
    fn add_files_of_home(&mut self, paths: Vec<RepoPath>, bytes: u64) {
        if paths.is_empty() {
            return;
        }
        self.rescued
            .extend(paths.into_iter().map(TeamPath::in_folder));
        self.rescued_bytes += bytes;
        if self.rescues.first() != self.rescue.as_ref() {
            self.rescues.splice(..0, self.rescue.clone());
        }
    }
}
