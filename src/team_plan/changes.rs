//! `--take-changes` deals the lead's uncommitted changes out to the teammates.
//!
//! A change moves only to a worktree that has the version which the lead started from, and no
//! change of its own to that file. Any other stays with the lead.

use std::collections::BTreeSet;

use super::RepoPlan;
use super::TeamPlan;
use crate::error::Result;
use crate::git::Extent;
use crate::git::{self, ChangeKind, Head, WorkTree};
use crate::names::{Id, Name};
use crate::ownership::{Holder, Mode, Origin, Pattern, Verdict};
use crate::paths::TEAM_FILE;
use crate::paths::{DiskPath, RepoPath};
use crate::problem::CheckoutProblem;
use crate::safety::handover;
use crate::store::{Teammate, log};
use crate::system::disk;
use crate::team::{RepoId, Repository, WorktreeGitDir};
use crate::text;

/// The lead's changes in one repository that go to one teammate.
pub struct Handover {
    pub repository: RepoId,
    pub name: Name,
    pub paths: Vec<RepoPath>,
    /// The folder of the rescue that keeps a copy of the changes, once they have moved.
    pub rescue: Option<DiskPath>,
}

impl TeamPlan<'_> {
    /// Decides who gets what. With an `operation`, the changes move as a part of that.
    pub fn hand_over_changes(&self, operation: Option<Id>) -> Result<Vec<Handover>> {
        let by_repository = self.team.in_each(|repository| {
            let plan = &self.repositories[repository.id];
            let mut handovers = deal(repository, plan)?;
            if let Some(operation) = operation {
                move_changes(repository, plan, &mut handovers, operation)?;
            }
            Ok(handovers)
        })?;
        Ok(by_repository.into_iter().flatten().collect())
    }
}

/// Refuses a lead whose changes are part of an unfinished git command.
pub(super) fn check_lead(plan: &RepoPlan) -> Result<()> {
    let place = &plan.lead.location.top;
    match git::operation_in(&plan.lead.location.git_dir) {
        Some(operation) => Err(CheckoutProblem::TargetMidOperation { place, operation }.into()),
        None => Ok(()),
    }
}

/// Lists the lead's changes that are work, and so may move to a teammate.
fn movable_changes<'p>(plan: &'p RepoPlan) -> BTreeSet<&'p RepoPath> {
    let mut movable = BTreeSet::new();
    for change in &plan.lead.status.changes {
        let is_plain = matches!(change.kind, ChangeKind::Tracked | ChangeKind::Untracked);
        // Settings are copied and never moved, and the team file is the lead's. Without its rules
        // in `.gitignore`, the lead could commit a secret.
        let is_settings = plan.carry_plan.items.contains_key(&change.path)
            || change.path.as_bytes() == TEAM_FILE.as_bytes()
            || change.path.file_name() == b".gitignore";
        // An edit that the lead hides from `git status` is a local override, and no work.
        let is_hidden = plan.lead.status.hidden.contains(&change.path);
        if is_plain && !is_settings && !is_hidden {
            movable.insert(&change.path);
        }
    }
    movable
}

/// Decides which teammate gets each of the lead's changes in one repository.
fn deal(repository: &Repository, plan: &RepoPlan) -> Result<Vec<Handover>> {
    let repo = repository.git()?;
    let Some(head) = Head::read(&plan.lead.location.git_dir)?.commit else {
        return Ok(Vec::new());
    };
    let movable = movable_changes(plan);
    let mut handovers = Vec::new();
    for (teammate, _) in plan.teammates() {
        let tip = repo.tip(&teammate.branch())?.unwrap_or(teammate.base);
        let has_worktree = disk::exists(&teammate.path.join(".git"));
        let mut teammates_changes = Vec::new();
        if has_worktree {
            let WorktreeGitDir { path: git_dir } = repository.git_dir_of(teammate)?;
            let status = repo.status(&teammate.path, &git_dir, Extent::Everything)?;
            teammates_changes.extend(status.changes.into_iter().map(|change| change.path));
        }
        let mut paths = Vec::new();
        for &path in movable.iter().filter(|path| goes_to(plan, teammate, path)) {
            let version = repo.file_entry(head, path)?;
            let overlaps = |other: &RepoPath| other.covers(path) || path.covers(other);
            // A sparse worktree may lack a tracked file, and any may have an ignored one there.
            let is_file =
                disk::metadata_in(&teammate.path, path)?.is_some_and(|metadata| !metadata.is_dir());
            let is_as_committed = !has_worktree || is_file == version.is_some();
            if version == repo.file_entry(tip, path)?
                && is_as_committed
                && !teammates_changes.iter().any(overlaps)
            {
                paths.push(path.clone());
            }
        }
        if !paths.is_empty() {
            let name = teammate.name.clone();
            handovers.push(Handover {
                repository: repository.id,
                name,
                paths,
                rescue: None,
            });
        }
    }
    Ok(handovers)
}

fn goes_to(plan: &RepoPlan, teammate: &Teammate, path: &RepoPath) -> bool {
    let policy = plan.after.policy(&teammate.target);
    let takes_all = plan.members.len() == 1 && !teammate.rights.has_patterns();
    match policy.holder(path) {
        _ if teammate.rights.mode == Mode::ReadOnly => false,
        Holder::Teammate(owner, _) => *owner == teammate.name,
        Holder::Shared(_) | Holder::Nobody => takes_all,
    }
}

/// Moves the changes, as a part of the operation that `undo` takes back.
fn move_changes(
    repository: &Repository,
    plan: &RepoPlan,
    handovers: &mut [Handover],
    operation: Id,
) -> Result<()> {
    let lead = &plan.lead.location;
    let Some(head) = Head::read(&lead.git_dir)?.commit else {
        return Ok(());
    };
    repository.git()?.await_index(&lead.git_dir)?;
    let staged = WorkTree(&lead.top).staged(None, head)?;
    let move_to_teammate = |taken: &mut Handover| -> Result<()> {
        let state = repository.store.update(|state| {
            let policy = state.policy(&state.get(&taken.name)?.target);
            let is_free = |path: &&RepoPath| policy.may_write(&taken.name, path) == Verdict::Claims;
            let free: Vec<_> = taken
                .paths
                .iter()
                .filter(is_free)
                .map(Pattern::exact)
                .collect();
            state.grant(&taken.name, free, Origin::Written)?;
            Ok(state.clone())
        })?;
        let teammate = state.get(&taken.name)?;
        let rescue = handover::take(
            repository,
            &state,
            teammate,
            (head, &staged),
            &taken.paths,
            operation,
        )?;
        taken.rescue = Some(rescue.folder(&repository.store).into());
        let detail = format!(
            "{} taken from the lead for {}",
            text::list(&taken.paths),
            teammate.name
        );
        repository.log(&state, log::Kind::Rescue, detail);
        Ok(())
    };
    for handover in handovers {
        move_to_teammate(handover).map_err(|error| {
            error.suggest(
                "To put the changes back",
                crate::command!["teamtree", "undo"],
            )
        })?;
    }
    Ok(())
}
