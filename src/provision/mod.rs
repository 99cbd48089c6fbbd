//! The one way to make worktrees, for `up`, `restore`, `undo` and the trial worktree.
//!
//! The `setup` of `app` may need the files of `../kit`, and a failure in either must take both back.
//! So each stage is done for all worktrees of all repositories before the next one begins:
//!
//! 1. Record: the states are saved with the new worktrees in them, which reserves their names.
//! 2. Check out: git registers each worktree, and it gets its files and the carried settings.
//! 3. Set up: each repository's `setup` runs, and then that of a plain folder.
//! 4. Lay over: a restored teammate gets its rescued files, which `setup` might have overwritten.
//! 5. Activate: the commit guard goes on, and the worktrees count as ready.

mod adopt;
mod check_out;
mod overlay;
mod set_up;

use std::time::SystemTime;

use crate::carry::{CarryPlan, Delivery};
use crate::checkout::home::{self, SetupTiming};
use crate::checkout::{self, Lead, commit_guard, tasks};
use crate::error::{Error, Result};
use crate::git::{Location, Oid, RemoteBranch};
use crate::safety::recover::abandon;
use crate::safety::{self, rescue::Rescue};
use crate::store::{Locked, Settings, Worktree};
use crate::system::interrupt;
use crate::team::{InRepository, RepoId, Repository, Team};

/// One worktree to make, or to bring up to date.
pub struct WorktreeSpec<'a> {
    pub repository: &'a Repository,
    /// The caller has put this into the repository's state.
    pub worktree: Worktree,
    pub source: Source<'a>,
    pub lead: &'a Lead,
    pub carry_plan: &'a CarryPlan,
    pub settings: &'a Settings,
    /// Whether its own `setup` is to run, if it has one.
    pub runs_setup: bool,
    /// When the `setup` of the plain folder that it looks after is to run, if at all.
    pub folder_setup: Option<SetupTiming<'a>>,
    /// The rescue whose files go on top.
    pub overlay: Option<&'a Rescue>,
}

/// Where a worktree comes from. Only a `New` one is ever rolled back.
pub enum Source<'a> {
    New {
        /// Where its branch starts, unless that exists.
        branch_tip: Oid,
        /// The commit whose files it gets.
        commit: Oid,
        /// The remote branch that its new branch is to follow.
        upstream: Option<RemoteBranch>,
    },
    /// Something else has made it. A detached one gets the teammate's usual branch, at `tip`.
    Adopted {
        location: &'a Location,
        tip: Oid,
        is_detached: bool,
    },
    /// It has its files, and a crash has cut its `setup` short.
    CutShort,
    AlreadyThere,
}

/// What becomes of the new worktrees if a `setup` fails.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OnSetupFailure {
    /// The other runs of `setup` stop, and all of the worktrees go. After a crash, `up` goes on.
    RollBack,
    /// The worktrees stay. After a crash, the next command removes them.
    KeepAndReport,
}

/// Worktrees that are ready.
pub struct Provisioned {
    /// What was carried into the new worktrees of each repository.
    pub deliveries: Vec<(RepoId, Delivery)>,
    /// The failure of a `setup`, under [`OnSetupFailure::KeepAndReport`].
    pub setup_failure: Option<Error>,
}

/// Why the worktrees were not made.
pub struct Failure {
    pub cause: Error,
    pub stage: FailedStage,
    /// Why a new worktree is still there. The next command removes it.
    pub rollback: Option<Error>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FailedStage {
    /// Nobody but teamtree has been in the new worktrees.
    Checkout,
    Setup,
    Activation,
}

impl WorktreeSpec<'_> {
    fn is_new(&self) -> bool {
        matches!(self.source, Source::New { .. })
    }
}

/// Makes the worktrees, or else removes the new ones again.
///
/// `states` come from [`Team::lock`], and are released as soon as they are saved. `before_ready` is
/// the caller's last step, which no other command must get ahead of.
pub fn provision(
    team: &Team,
    states: Vec<Locked>,
    specs: &[WorktreeSpec],
    on_failure: OnSetupFailure,
    before_ready: impl FnOnce() -> Result<()>,
) -> Result<Provisioned, Failure> {
    let started = SystemTime::now();
    let failed_at = |stage| move |cause| roll_back(specs, on_failure, stage, cause);

    record(team, states, specs).map_err(failed_at(FailedStage::Checkout))?;
    let checked_out =
        check_out::check_out(team, specs).map_err(failed_at(FailedStage::Checkout))?;
    let setup_failure = match (set_up::set_up(team, specs, on_failure), on_failure) {
        (Err(cause), OnSetupFailure::RollBack) => return Err(failed_at(FailedStage::Setup)(cause)),
        (outcome, _) => outcome.err(),
    };
    let finish = || {
        let lent = overlay::lay_rescues_over(specs, started)?;
        interrupt::check()?;
        before_ready()?;
        team.in_each(|repository| activate(repository, specs))?;
        overlay::forget_set_aside(lent);
        Ok(())
    };
    finish().map_err(failed_at(FailedStage::Activation))?;
    Ok(Provisioned {
        deliveries: checked_out
            .into_iter()
            .map(check_out::CheckedOut::into_delivery)
            .collect(),
        setup_failure,
    })
}

fn specs_in<'s, 'a>(
    specs: &'s [WorktreeSpec<'a>],
    repository: &Repository,
) -> impl Iterator<Item = &'s WorktreeSpec<'a>> + Clone {
    let id = repository.id;
    specs.iter().filter(move |spec| spec.repository.id == id)
}

fn record(team: &Team, states: Vec<Locked>, specs: &[WorktreeSpec]) -> Result<()> {
    for (repository, mut state) in team.present().iter().zip(states) {
        let mut save = || {
            for spec in specs_in(specs, repository) {
                adopt::take_over(spec, &mut state)?;
            }
            state.save()
        };
        save().in_repository(repository)?;
    }
    Ok(())
}

fn activate(repository: &Repository, specs: &[WorktreeSpec]) -> Result<()> {
    let (mut starting, mut guarded_before) = (Vec::new(), Vec::new());
    for spec in specs_in(specs, repository) {
        let worktree = &spec.worktree;
        match spec.source {
            Source::New { .. } | Source::CutShort => starting.push(worktree.clone()),
            Source::AlreadyThere
                if worktree.is_ready() && repository.git_dir_of(worktree).is_ok() =>
            {
                guarded_before.push(worktree.clone());
            }
            Source::AlreadyThere | Source::Adopted { .. } => {}
        }
    }
    if starting.is_empty() && guarded_before.is_empty() {
        return Ok(());
    }
    let mut state = repository.store.lock()?;
    if !guarded_before.is_empty() {
        // A hook manager may have displaced their guard.
        commit_guard::install(repository, &guarded_before)?;
    }
    checkout::activate(repository, &mut state, &starting)
}

/// Removes the new worktrees. Those of the first repository go last, since others may lie in them.
fn roll_back(
    specs: &[WorktreeSpec],
    on_failure: OnSetupFailure,
    stage: FailedStage,
    cause: Error,
) -> Failure {
    let mut new: Vec<&WorktreeSpec> = specs.iter().filter(|spec| spec.is_new()).collect();
    new.sort_by_key(|spec| std::cmp::Reverse(spec.repository.id));
    let may_hold_work = stage != FailedStage::Checkout && on_failure == OnSetupFailure::RollBack;
    let mut rollback = None;
    for spec in new {
        let removed = if may_hold_work {
            tear_down_and_remove(spec)
        } else {
            safety::remove_unused(spec.repository, &spec.worktree)
        };
        rollback = rollback.or(removed.err());
    }
    Failure {
        cause,
        stage,
        rollback,
    }
}

/// Removes a worktree in which `setup` may have started services or left files worth keeping.
fn tear_down_and_remove(spec: &WorktreeSpec) -> Result<()> {
    let (repository, worktree) = (spec.repository, &spec.worktree);
    // The failure to report is the one that has led here.
    if tasks::setup_of(worktree, spec.settings).is_some() {
        let _ = tasks::run_teardown(repository, worktree, spec.settings);
    }
    let _ = home::tear_down(repository, worktree);
    abandon(repository, worktree)
}
