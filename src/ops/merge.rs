//! `merge` lands the selected teammates' work, all of it or none.
//!
//! It applies `--into` and `--commit`, plans the landing, and carries the plan out. A dry run stops
//! at the plan. If someone commits to the target meanwhile, perhaps while `verify` runs, the plan
//! is out of date, and `merge` makes a new one.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::Serialize;

use super::{Identity, Outcome};
use crate::authority::{self, Scope};
use crate::error::{Code, Error, Result};
use crate::git::Oid;
use crate::hint::Command;
use crate::integrate::{
    RepoStatus, Route, TeamStatus, TeammateStatus, Uncommitted, check_ownership_kept,
};
use crate::names::{Branch, Id, Name};
use crate::ownership::Mode;
use crate::paths::RepoPath;
use crate::place::{InRepo, TeamPath};
use crate::problem::{MergeProblem, OwnershipProblem, RemoteProblem, with_commit_hint};
use crate::safety::operation::Recording;
use crate::safety::{queue, recover};
use crate::shell::run_in;
use crate::shipping::commit::{self, Committed};
use crate::shipping::{self, Grouping, Landed, LandingProgress, ShipRequest, Verify};
use crate::store::{Teammate, log};
use crate::system::processes::Callers;
use crate::team::{
    Effect, InRepository, Member, MemberWorktree, Progress, RepoId, Repository, Snapshot, Team,
    ids_of, names_of, teammates_in,
};
use crate::{team_plan, tools};

/// A merge gives up when its target has moved under it this many times.
const ATTEMPTS: usize = 8;

/// How a merge is to go.
#[derive(Clone, Default)]
pub struct Options {
    pub uncommitted: Uncommitted,
    pub into: Option<Branch>,
    pub verify: Verify,
    /// The message of each commit that teamtree makes.
    pub message: Option<String>,
    /// The user's command with `--commit` added, for the hint about uncommitted work.
    pub with_commit: Option<Command>,
}

/// What landed, and whose work it was.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "MergeReport")]
pub struct Report {
    pub dry_run: bool,
    pub teammates: Vec<Entry>,
    pub landed: Vec<Landing>,
}

/// What became of one teammate's work.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "MergeEntry")]
pub struct Entry {
    #[serde(flatten)]
    pub identity: Identity,
    pub merged: bool,
    /// What `--commit` committed.
    pub committed: Vec<TeamPath>,
}

/// The work that landed on one target.
#[derive(Serialize, JsonSchema)]
pub struct Landing {
    #[serde(skip_serializing_if = "InRepo::is_none")]
    pub repo: InRepo,
    #[serde(skip)]
    pub repository: RepoId,
    pub target: Branch,
    pub from: Oid,
    /// The target's new tip. It is null in a dry run.
    pub to: Option<Oid>,
    pub teammates: Vec<Name>,
    pub files: usize,
    /// The teammates whose commits were made again, to leave out history that had been dropped.
    pub rewritten: Vec<Name>,
    /// The files that `[regenerate]` made again.
    pub regenerated: Vec<TeamPath>,
    /// The commands that install from the lock files that have changed.
    pub install: Vec<String>,
    /// Whether `verify` has passed on it.
    pub tested: bool,
}

impl Options {
    /// Applies `--commit`, if it was given.
    pub(super) fn commit(
        &self,
        now: &Snapshot,
        members: &[Member],
        effect: Effect,
    ) -> Result<Committed> {
        match self.uncommitted {
            Uncommitted::Joins => commit::commit_all(now, members, self.message.as_deref(), effect),
            Uncommitted::Stops => Ok(Committed::default()),
        }
    }

    /// A real run has applied `--commit` before it plans.
    pub(super) fn uncommitted_when_planning(&self, effect: Effect) -> Uncommitted {
        match effect {
            Effect::DryRun => self.uncommitted,
            Effect::Apply => Uncommitted::Stops,
        }
    }
}

impl Landing {
    pub fn is_untested(&self) -> bool {
        self.to.is_some() && !self.tested
    }

    fn planned(repository: &Repository, route: &Route) -> Landing {
        let place = &repository.place;
        let changed = route.steps.iter().flat_map(|step| &step.paths);
        let regenerated = route.regenerate.paths();
        let files: BTreeSet<&RepoPath> = changed.chain(&regenerated).collect();
        let install = |path: &RepoPath| {
            let tool = tools::locking(path).filter(|tool| !tool.install.is_empty())?;
            Some(run_in(
                place.path(path).as_path().parent()?.to_str()?,
                &tool.install,
            ))
        };
        Landing {
            repo: place.in_repo(),
            repository: repository.id,
            target: route.target.clone(),
            from: route.from,
            to: None,
            teammates: route
                .steps
                .iter()
                .map(|step| step.teammate.name.clone())
                .collect(),
            files: route.files,
            rewritten: Vec::new(),
            regenerated: place.paths(&regenerated),
            install: files.into_iter().filter_map(install).collect(),
            tested: false,
        }
    }

    fn done(landed: Landed, verify: Verify) -> Landing {
        let Landed {
            repo_status,
            route,
            commits,
        } = landed;
        let teammates: Vec<&Teammate> = route.steps.iter().map(|step| &step.teammate).collect();
        Landing {
            to: Some(commits.tip),
            rewritten: commits.rewritten,
            tested: verify.will_run(repo_status.state, &teammates),
            ..Landing::planned(repo_status.repository, &route)
        }
    }
}

/// What has become of the merging part of `merge` or `cleanup`.
#[derive(Default)]
pub(super) struct Merged {
    pub landed: Vec<Landing>,
    pub committed: Committed,
    /// What the plan has found in the way.
    pub blockers: Vec<Error>,
    /// What has stopped the merge after its plan, such as a failure of `verify`.
    pub failure: Option<Error>,
    /// The teammates' statuses in each repository, if nothing has changed since they were taken.
    pub teammate_statuses: Option<Vec<Vec<TeammateStatus>>>,
}

impl Merged {
    pub fn has_landed(&self, name: &Name) -> bool {
        self.landed
            .iter()
            .any(|landing| landing.teammates.contains(name))
    }

    pub fn has_landed_in(&self, name: &Name, repository: &Repository) -> bool {
        let mut landings = self
            .landed
            .iter()
            .filter(|landing| landing.repository == repository.id);
        landings.any(|landing| landing.teammates.contains(name))
    }

    pub fn stops(&self) -> impl Iterator<Item = Error> {
        self.blockers.iter().chain(&self.failure).cloned()
    }
}

pub fn merge(
    team: &Team,
    names: &[Name],
    options: &Options,
    effect: Effect,
) -> Result<Outcome<Report>> {
    let (_lock, mut now) = recover::begin(team, effect)?;
    let members = select_writers(&now, names)?;
    Error::all_clear(now.lost_worktrees(&members))?;
    let ids = ids_of(&members);
    let identities: Vec<Identity> = members.iter().map(|member| member.first().into()).collect();
    let mut recording = start_recording(&now, &members);
    let merged = land(&mut now, &ids, options, effect, &mut recording);
    recording.finish()?;
    let merged = merged.map_err(|error| error.narrowed_to(names))?;

    let members = now.members_with(&ids);
    let mut teammates = Vec::new();
    for mut identity in identities {
        let member = members.iter().find(|member| *member.name == identity.name);
        identity.target = options.into.clone().or(identity.target);
        teammates.push(Entry {
            merged: merged.has_landed(&identity.name),
            committed: member
                .map(|member| merged.committed.of(member))
                .unwrap_or_default(),
            identity,
        });
    }
    let stops: Vec<Error> = merged.stops().collect();
    let report = Report {
        dry_run: effect == Effect::DryRun,
        teammates,
        landed: merged.landed,
    };
    Ok(Outcome::new(report, stops))
}

/// Picks the members whose work is meant. A scratch teammate is meant only when it is named.
pub(super) fn select_writers<'s>(now: &'s Snapshot, names: &[Name]) -> Result<Vec<Member<'s>>> {
    let mut members = now.select(names)?;
    if names.is_empty() {
        members.retain(|member| member.first().rights.mode == Mode::Write);
    }
    match members
        .iter()
        .find(|member| member.first().rights.mode == Mode::ReadOnly)
    {
        Some(member) => Err(OwnershipProblem::ReadOnly { name: member.name }.into()),
        None => Ok(members),
    }
}

/// Prepares the record from which `undo` takes back what is done to these members.
pub(super) fn start_recording<'t>(now: &Snapshot<'t>, members: &[Member]) -> Recording<'t> {
    let label = match members.first() {
        Some(member) => member.first().team.clone(),
        None => now.team.first().label.clone(),
    };
    Recording::new(now.team, label)
}

/// Lands the work of the members with these worktrees, all of it or none.
pub(super) fn land(
    now: &mut Snapshot,
    ids: &[Id],
    options: &Options,
    effect: Effect,
    recording: &mut Recording,
) -> Result<Merged> {
    let members = now.members_with(ids);
    // A hint to give them a new target must name them, since a bare `up` is for the team file's teammates.
    let retargeted = match options.into {
        Some(_) => names_of(&members),
        None => Vec::new(),
    };
    for member in &members {
        check_can_merge(member, options).map_err(|error| error.narrowed_to(&retargeted))?;
    }
    if let Some(into) = &options.into {
        for repository in now.team.present() {
            retarget(now, repository, ids, into, effect).in_repository(repository)?;
        }
    }
    let members = now.members_with(ids);
    let mut merged = Merged {
        committed: options.commit(now, &members, effect)?,
        ..Merged::default()
    };
    let mut locks = Vec::new();
    if effect == Effect::Apply {
        for repository in now.team.in_lock_order() {
            let teammates = teammates_in(&members, repository);
            let targets = teammates
                .iter()
                .filter_map(|teammate| teammate.target.as_ref());
            locks.push(queue::lock_target(repository, targets)?);
        }
    }
    for _ in 0..ATTEMPTS {
        now.refresh(effect)?;
        match plan_and_land(now, ids, options, effect, recording, &mut merged) {
            Ok(LandingProgress::Overtaken) => continue,
            Ok(LandingProgress::All) => {}
            Err(error) if error.code() == Code::Failed && merged.landed.is_empty() => {
                return Err(error);
            }
            Err(error) => merged.failure = Some(error),
        }
        return Ok(merged);
    }
    merged.failure = Some(MergeProblem::TargetKeepsMoving { attempts: ATTEMPTS }.into());
    Ok(merged)
}

/// Makes the plan, and carries it out unless it has blockers or this is a dry run.
fn plan_and_land(
    now: &Snapshot,
    ids: &[Id],
    options: &Options,
    effect: Effect,
    recording: &mut Recording,
    merged: &mut Merged,
) -> Result<LandingProgress> {
    let members = now.members_with(ids);
    let mut team_status = TeamStatus::around(now, &members, Callers::Count)?;
    if effect == Effect::DryRun {
        for repo_status in &mut team_status.repo_statuses {
            repo_status.unborn = options.into.clone();
        }
    }
    let ship_request = ShipRequest {
        members: &names_of(&members),
        grouping: Grouping::Merge,
        uncommitted: options.uncommitted_when_planning(effect),
    };
    let unit = shipping::plan(&team_status, &ship_request)?.swap_remove(0);
    if effect == Effect::Apply && unit.blockers.is_empty() && !unit.targets.is_empty() {
        now.team.report(Progress::Working("Merging"));
        let operation = recording.id()?;
        let built = shipping::build(&team_status, unit, options.message.as_deref())?;
        let (landed, arrival) = shipping::verify(built, options.verify)?.land(now.team, operation);
        let landed = landed
            .into_iter()
            .map(|landed| Landing::done(landed, options.verify));
        merged.landed.extend(landed);
        return arrival;
    }
    if effect == Effect::Apply {
        for repo_status in &team_status.repo_statuses {
            log_refusals(repo_status, &unit.blockers);
        }
    } else if unit.blockers.is_empty() {
        let targets = unit.targets.iter();
        merged.landed = targets
            .map(|target_plan| {
                Landing::planned(target_plan.repo_status.repository, &target_plan.route)
            })
            .collect();
    }
    merged.blockers = unit
        .blockers
        .iter()
        .map(|blocker| with_commit_hint(blocker.clone(), options.with_commit.as_ref()))
        .collect();
    drop(unit);
    merged.teammate_statuses = Some(team_status.into_teammate_statuses());
    Ok(LandingProgress::All)
}

fn check_can_merge(member: &Member, options: &Options) -> Result<()> {
    // A merge is for the member's worktrees whose target is local, if it has any.
    let has_local_target = member.teammates().any(|teammate| !teammate.ships_by_push());
    for &MemberWorktree {
        repository,
        state,
        teammate,
    } in &member.worktrees
    {
        let check = || {
            let target = match &options.into {
                Some(into) => Some(repository.git()?.target_named(into)?),
                None if has_local_target => None,
                None => teammate.target.clone(),
            };
            if let Some(target) = &target.filter(Branch::is_remote) {
                let is_new = options.into.is_some();
                let team = &teammate.team;
                return Err(RemoteProblem::TargetIsRemote {
                    target,
                    is_new,
                    team,
                }
                .into());
            }
            let has_no_use = !state.settings(teammate).strategy.takes_message()
                && options.uncommitted == Uncommitted::Stops;
            if options.message.is_some() && has_no_use {
                return Err(RemoteProblem::MessageWithRebase.into());
            }
            Ok(())
        };
        check().in_repository(repository)?;
    }
    Ok(())
}

fn log_refusals(repo_status: &RepoStatus, blockers: &[Error]) {
    let repository = repo_status.repository;
    for refusal in blockers
        .iter()
        .filter(|stop| stop.code() == Code::Ownership)
    {
        let problems_here = refusal
            .problems()
            .iter()
            .filter(|problem| problem.is_in(&repository.place));
        let messages: Vec<&str> = problems_here
            .map(|problem| problem.message.as_str())
            .collect();
        if !messages.is_empty() {
            let detail = format!("merge: {}", messages.join("\n"));
            repository.log(repo_status.state, log::Kind::Refusal, detail);
        }
    }
}

/// Applies `--into`. Ownership holds among those who share a target, so it decides overlap again.
fn retarget(
    now: &mut Snapshot,
    repository: &Repository,
    ids: &[Id],
    into: &Branch,
    effect: Effect,
) -> Result<()> {
    let repo = repository.git()?;
    team_plan::check_target(repo, into)?;
    team_plan::fetch_missing_target(repository, &repository.here, into)?;
    // If the name is ambiguous, that stops the command before any teammate has it as its target.
    repo.only_on_remote(into)?;
    let target = Some(into.clone());
    let moves_so_far = repo.reflog_length(into)?;
    let bases = now.update(repository, effect, |state| {
        let before = state.clone();
        let teammates: Vec<&Teammate> = ids.iter().filter_map(|id| before.by_id(*id)).collect();
        for teammate in teammates
            .iter()
            .filter(|teammate| teammate.target != target)
        {
            authority::require(repository, &before, "change a target", Scope::Repository)?;
            let recorded = state.by_id_mut(teammate.id)?;
            recorded.target = target.clone();
            recorded.earlier_target_moves = Some(moves_so_far);
        }
        state.rank(&target)?;
        let targets: Vec<_> = teammates
            .iter()
            .map(|teammate| &teammate.target)
            .chain([&target])
            .collect();
        check_ownership_kept(repository, &before, state, &targets)?;
        Ok(teammates
            .iter()
            .map(|teammate| teammate.base)
            .collect::<Vec<Oid>>())
    })?;

    // The target stays theirs even if this merge is refused, so that every hint works as printed.
    if let Some(&base) = repo.newest_of(&bases)?.first()
        && effect == Effect::Apply
    {
        repo.make_target(into, base)?;
    }
    Ok(())
}
