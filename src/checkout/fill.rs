//! Fills new worktrees with a commit's files and submodules, over those of a spare if there is one,
//! and carries the lead's ignored settings in.

use rayon::prelude::*;

use super::site::Site;
use super::spares::Spare;
use super::{Lead, fast, mtimes, siblings, submodules, warm};
use crate::carry::{self, CarryPlan, Delivery, Note};
use crate::error::Result;
use crate::git::Entry;
use crate::git::index::Index;
use crate::git::{Location, Oid, submodule};
use crate::inventory::{Baseline, SetupState};
use crate::paths::RepoPath;
use crate::problem::StateProblem;
use crate::store::journal::step;
use crate::store::{Settings, Worktree};
use crate::team::{Progress, Repository};
use crate::text;
use crate::trash;

/// New worktrees that get the same files.
pub struct Batch<'a> {
    pub lead: &'a Lead,
    /// There is at least one.
    pub worktrees: Vec<Worktree>,
    /// Where their new branches start.
    pub branch_tip: Oid,
    /// The commit whose files they get.
    pub commit: Oid,
    pub carry_plan: &'a CarryPlan,
    pub settings: &'a Settings,
}

/// What a checkout found on the way.
pub struct Filled {
    /// For each worktree of the batch, the spare that it was made of.
    spares: Vec<Option<Spare>>,
    pub tracked_links: Vec<RepoPath>,
    pub notes: Vec<Note>,
}

pub fn fill(repository: &Repository, batch: &Batch) -> Result<Filled> {
    let count = text::count(batch.worktrees.len(), "worktree");
    repository.report(Progress::Working(&format!("Checking out {count}")));
    let prepare = |worktree| prepare_site(repository, batch.lead, worktree);
    let prepared: Vec<_> = batch
        .worktrees
        .par_iter()
        .map(prepare)
        .collect::<Result<_>>()?;
    let (sites, spares): (Vec<Site>, Vec<Option<Spare>>) = prepared.into_iter().unzip();
    step();

    let checkout_rules = check_out_files(repository, batch, &sites, &spares)?;
    for site in &sites {
        Baseline::update(&site.git_dir, |baseline| {
            baseline.setup = SetupState::Due;
            baseline.set_up_for = Some(batch.commit);
            baseline.checkout_rules = baseline.checkout_rules.or(checkout_rules);
        })?;
    }
    step();
    // All of the worktrees have the same `.gitmodules`.
    let declared = submodule::declared(batch.worktrees[0].work_tree())?;
    let populate =
        |worktree: &Worktree| submodules::populate_these(&worktree.lead, &worktree.path, &declared);
    let notes: Vec<_> = batch
        .worktrees
        .par_iter()
        .map(populate)
        .collect::<Result<_>>()?;
    Ok(Filled {
        spares,
        tracked_links: tracked_links(&sites[0])?,
        notes: notes.concat(),
    })
}

/// Writes the commit's files at each site, in the quickest way that suits the site.
///
/// It returns the hash of the [checkout rules](super::rules), if the fast checkout has computed one.
fn check_out_files(
    repository: &Repository,
    batch: &Batch,
    sites: &[Site],
    spares: &[Option<Spare>],
) -> Result<Option<u64>> {
    let (mut warm, mut sparse, mut whole) = (Vec::new(), Vec::new(), Vec::new());
    for (site, spare) in sites.iter().cloned().zip(spares) {
        match spare {
            Some(spare) => warm.push((site, spare)),
            None if site.worktree.sparse.is_empty() => whole.push(site),
            None => sparse.push(site),
        }
    }
    if !warm.is_empty() {
        let config = batch.worktrees[0].work_tree().config()?;
        warm.par_iter()
            .try_for_each(|(site, spare)| warm::refresh(repository, batch, site, spare, &config))?;
    }
    fast::check_out_by_git(&sparse, batch.commit)?;
    if whole.is_empty() {
        return Ok(None);
    }
    fast::check_out(repository, &batch.lead.location, &whole, batch.commit)
}

fn tracked_links(site: &Site) -> Result<Vec<RepoPath>> {
    let Some(index) = Index::read(&site.index_file(), site.worktree.base.width())? else {
        return Ok(Vec::new());
    };
    let links = (0..index.len()).filter(|number| index.entry(*number).is_ok_and(Entry::is_link));
    Ok(links
        .map(|number| RepoPath::new(index.path(number)))
        .collect())
}

fn prepare_site<'a>(
    repository: &Repository,
    lead: &Lead,
    worktree: &'a Worktree,
) -> Result<(Site<'a>, Option<Spare>)> {
    // With a `core.worktree` in the shared config, git would check the files out over the lead's.
    let name = &worktree.name;
    let location = Location::at(&worktree.path).ok_or(StateProblem::NotRegistered { name })?;
    location.prove()?;
    let git_dir = repository.git_dir_of(worktree)?;
    lead.lend_crypt_keys(&git_dir)?;
    let spare = warm::move_in(repository, worktree, &git_dir)?;
    let site = Site {
        worktree,
        git_dir,
        mtime: mtimes::for_new_files(spare.as_ref()),
    };
    Ok((site, spare))
}

pub fn carry_in(repository: &Repository, batch: &Batch, filled: &Filled) -> Result<Delivery> {
    let plan = batch.carry_plan;
    repository.report(Progress::Working("Carrying ignored files"));
    let mut delivery = carry::deliver(repository, &batch.worktrees, batch.commit, plan)?;
    for (worktree, spare) in batch.worktrees.iter().zip(&filled.spares) {
        if let Some(spare) = spare {
            warm::touch_new_settings(worktree, &repository.git_dir_of(worktree)?, spare)?;
        }
    }
    trash::empty_in_background(&repository.store, &repository.here.common)?;
    delivery.notes.extend(plan.notes.iter().cloned());
    delivery
        .notes
        .extend(siblings::link(repository, &batch.worktrees[0], plan)?);
    Ok(delivery)
}
