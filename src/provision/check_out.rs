//! Gives the new worktrees of all repositories their files.

use rayon::prelude::*;

use super::{Source, WorktreeSpec, adopt, specs_in};
use crate::carry::{self, Delivery};
use crate::checkout::{self, Batch, Filled, home, sparse};
use crate::error::Result;
use crate::paths::RepoPath;
use crate::store::Worktree;
use crate::store::journal::step;
use crate::system::interrupt;
use crate::team::{RepoId, Repository, Team};

/// What one batch of worktrees has been given.
pub(super) struct CheckedOut {
    repository: RepoId,
    model: Worktree,
    delivery: Delivery,
    tracked_links: Vec<RepoPath>,
}

impl CheckedOut {
    /// Adds the notes on links. A link may lead to something that `setup` makes, so this comes last.
    pub(super) fn into_delivery(mut self) -> (RepoId, Delivery) {
        let notes = carry::link_notes(&self.model, &self.delivery.written, &self.tracked_links);
        self.delivery.notes.extend(notes);
        (self.repository, self.delivery)
    }
}

pub(super) fn check_out(team: &Team, specs: &[WorktreeSpec]) -> Result<Vec<CheckedOut>> {
    // Git wants an empty folder, so a repository that holds others is checked out before those.
    let is_inner = |repository: &Repository| {
        specs_in(specs, repository).any(|spec| spec.worktree.lies_in_a_neighbour())
    };
    let mut checked_out = Vec::new();
    for are_inner in [false, true] {
        if team
            .present()
            .iter()
            .any(|repository| is_inner(repository) == are_inner)
        {
            let results = team.in_all_at_once(|repository| {
                if is_inner(repository) != are_inner {
                    return Ok(Vec::new());
                }
                check_out_in(repository, specs)
            })?;
            checked_out.extend(results.into_iter().flatten());
        }
    }
    team.in_each(|repository| {
        for spec in specs_in(specs, repository).filter(|spec| spec.is_new()) {
            home::copy_team_folder(repository, &spec.worktree)?;
        }
        Ok(())
    })?;
    Ok(checked_out)
}

fn check_out_in(repository: &Repository, specs: &[WorktreeSpec]) -> Result<Vec<CheckedOut>> {
    let batches = batches_in(repository, specs);
    register(repository, &batches)?;
    let fill = |batch| checkout::fill(repository, batch);
    let filled: Vec<Filled> = batches.par_iter().map(fill).collect::<Result<_>>()?;
    let mut checked_out = Vec::new();
    for (batch, filled) in batches.iter().zip(filled) {
        let mut delivery = checkout::carry_in(repository, batch, &filled)?;
        step();
        batch
            .lead
            .run_post_checkout(repository.git()?, &batch.worktrees, batch.commit)?;
        interrupt::check()?;
        delivery.notes.extend(filled.notes);
        checked_out.push(CheckedOut {
            repository: repository.id,
            model: batch.worktrees[0].clone(),
            delivery,
            tracked_links: filled.tracked_links,
        });
    }
    for spec in specs_in(specs, repository) {
        match &spec.source {
            Source::New {
                upstream: Some(place),
                ..
            } => repository
                .git()?
                .set_upstream(&spec.worktree.branch(), place)?,
            Source::Adopted { tip, .. } => checked_out.push(CheckedOut {
                repository: repository.id,
                model: spec.worktree.clone(),
                delivery: adopt::carry_in(spec, *tip)?,
                tracked_links: Vec::new(),
            }),
            Source::New { .. } | Source::CutShort | Source::AlreadyThere => {}
        }
    }
    Ok(checked_out)
}

/// Groups the new worktrees that get the same files, since those are checked out in one pass.
fn batches_in<'a>(repository: &Repository, specs: &[WorktreeSpec<'a>]) -> Vec<Batch<'a>> {
    let mut batches: Vec<Batch> = Vec::new();
    for spec in specs_in(specs, repository) {
        let Source::New {
            branch_tip, commit, ..
        } = spec.source
        else {
            continue;
        };
        let fits = |batch: &&mut Batch| {
            (batch.branch_tip, batch.commit) == (branch_tip, commit)
                && std::ptr::eq(batch.carry_plan, spec.carry_plan)
                && batch.worktrees[0].makes_branch() == spec.worktree.makes_branch()
        };
        match batches.iter_mut().find(fits) {
            Some(batch) => batch.worktrees.push(spec.worktree.clone()),
            None => batches.push(Batch {
                lead: spec.lead,
                worktrees: vec![spec.worktree.clone()],
                branch_tip,
                commit,
                carry_plan: spec.carry_plan,
                settings: spec.settings,
            }),
        }
    }
    batches
}

/// This holds the store's lock, since parallel runs of `git worktree add` trip over each other.
fn register(repository: &Repository, batches: &[Batch]) -> Result<()> {
    if batches.is_empty() {
        return Ok(());
    }
    let mut state = repository.store.lock()?;
    for batch in batches {
        checkout::register(repository, &mut state, batch)?;
        for worktree in &batch.worktrees {
            if let Some(teammate) = state.by_id(worktree.id) {
                // This may write the shared config, so it needs the lock too.
                sparse::start(repository, &state, teammate, batch.commit)?;
            }
        }
    }
    Ok(())
}
