//! The steps from a recorded worktree to one that works.
//!
//! 1. Register: git gets an empty worktree and its branch. Only this step holds the store's lock,
//!    since parallel runs of `git worktree add` trip over each other.
//! 2. Fill: the commit's files and submodules are checked out, over those of a spare if there is one.
//! 3. Carry: the lead's ignored settings are copied in.
//! 4. Set up: the team's `setup` runs.
//!
//! The caller then either calls [`activate`] or removes the worktrees again.

use std::slice;

use rayon::prelude::*;

use super::setup_run::Stage;
use super::site::Site;
use super::spares::Spare;
use super::{
    Lead, commit_guard, dating, fast, home, siblings, sparse, submodules, task_folders, tasks, warm,
};
use crate::carry::{self, CarryPlan, Delivery, Note};
use crate::error::{Error, Result};
use crate::git::Entry;
use crate::git::index::Index;
use crate::git::{Location, Model, NewBranch, Oid, Registration, WorkTree, submodule};
use crate::inventory::{Baseline, SetupState};
use crate::names::Branch;
use crate::paths::RepoPath;
use crate::problem::{Records, Start};
use crate::store::journal::step;
use crate::store::{Locked, Phase, Settings, State, Worktree};
use crate::system::{disk, interrupt};
use crate::team::meeting::{self, meet};
use crate::team::{Admin, Progress, Repository};
use crate::text;
use crate::trash;

/// The worktrees to make, and what to put into them.
pub struct Order<'a> {
    pub lead: &'a Lead,
    /// The caller has added these to the state, in the phase `Creating`.
    pub worktrees: &'a [Worktree],
    /// Where their new branches start.
    pub branch_tip: Oid,
    /// The commit whose files they get.
    pub commit: Oid,
    pub carry_plan: &'a CarryPlan,
    pub settings: &'a Settings,
    pub after_crash: AfterCrash,
}

/// What the next command does with a worktree if this one crashes during `setup`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum AfterCrash {
    ResumeSetup,
    Remove,
}

/// Worktrees that have all of their files.
pub struct Provisioned {
    pub delivery: Delivery,
    /// How `setup` ended. Each caller has its own answer to a failure.
    pub setup: Result<()>,
}

/// Makes the worktrees, and releases the lock as soon as it can.
///
/// After an error nobody but teamtree has been in them, so the caller can simply delete them.
pub fn provision(repository: &Repository, state: Locked, order: &Order) -> Result<Provisioned> {
    provision_all(repository, state, slice::from_ref(order))
}

/// Does the same for orders with different commits, whose `setup` runs side by side.
pub fn provision_all(
    repository: &Repository,
    mut state: Locked,
    orders: &[Order],
) -> Result<Provisioned> {
    let is_inside = |it: &Worktree| {
        it.neighbours()
            .iter()
            .any(|other| it.path.starts_with(&other.1))
    };
    if orders.iter().flat_map(|it| it.worktrees).any(is_inside) {
        meet(meeting::Stage::Inside)?;
    }
    state.save()?;
    for order in orders {
        register_all(repository, &mut state, order)?;
        for teammate in order.worktrees.iter().filter_map(|it| state.by_id(it.id)) {
            // This may write the shared config, so it needs the lock too.
            sparse::start(repository, &state, teammate, order.commit)?;
        }
    }
    drop(state);
    let mut delivery = Delivery::default();
    let orders = Vec::from_iter(orders.iter().filter(|it| !it.worktrees.is_empty()));
    if orders.is_empty() {
        return Ok(Provisioned {
            delivery,
            setup: Ok(()),
        });
    }
    let filled = orders.par_iter().map(|order| fill(repository, order));
    let filled: Vec<Filled> = filled.collect::<Result<_>>()?;
    let mut deliveries = Vec::new();
    for (order, filled) in orders.iter().zip(&filled) {
        deliveries.push(carry_in(repository, order, filled)?);
        step();
        let lead = order.lead;
        lead.run_post_checkout(repository.git()?, order.worktrees, order.commit)?;
        interrupt::check()?;
        for worktree in order.worktrees {
            home::furnish(repository, worktree)?;
        }
    }
    let setup = set_up(repository, &orders);
    for ((order, filled), carried) in orders.iter().zip(filled).zip(deliveries) {
        let links = carry::link_notes(&order.worktrees[0], &carried.written, &filled.tracked_links);
        delivery.written.extend(carried.written);
        delivery
            .notes
            .extend(carried.notes.into_iter().chain(filled.notes).chain(links));
    }
    Ok(Provisioned { delivery, setup })
}

/// Refuses a worktree whose name, folder or branch is taken.
pub fn check_free(repository: &Repository, state: &State, worktree: &Worktree) -> Result<()> {
    let name = &worktree.name;
    let is_twin = |other: &&Worktree| other.id != worktree.id && other.name.clashes_with(name);
    if let Some(twin) = state.worktrees().find(is_twin) {
        let twin = &twin.name;
        return Err(Start::NameTaken { name, twin }.into());
    }
    let path = &worktree.path;
    let is_empty_folder = disk::is_folder(path) && disk::children(path)?.is_empty();
    if disk::exists(path) && !is_empty_folder && worktree.admin.is_none() {
        return Err(Start::FolderInTheWay { name, path }.into());
    }
    if let Some(path) = &task_folders::link_of(worktree)
        && disk::exists(path)
        && worktree.admin.is_none()
    {
        return Err(Start::FolderInTheWay { name, path }.into());
    }
    if !worktree.makes_branch() {
        return Ok(());
    }
    // Git cannot have both a branch and other branches below its name.
    let repo = repository.git()?;
    let mut clashing = vec![worktree.branch()];
    let above = crate::paths::RepoPath::new(worktree.branch().as_str());
    clashing.extend(
        above
            .folders()
            .map(|folder| Branch::new(&folder.to_string())),
    );
    let below = repo.refs_under(&format!("{}/", worktree.branch().reference()))?;
    clashing.extend(below.iter().map(|(reference, _)| Branch::new(reference)));
    for branch in &clashing {
        if repo.tip(branch)?.is_some() {
            return Err(Start::BranchInTheWay { name, branch }.into());
        }
    }
    repo.check_branch_spelling(&worktree.branch())
}

fn register_all(repository: &Repository, state: &mut State, order: &Order) -> Result<()> {
    let repo = repository.git()?;
    let mut model: Option<Model> = None;
    for (number, worktree) in order.worktrees.iter().enumerate() {
        step();
        interrupt::check()?;
        disk::create_folder(&worktree.out())?;
        let lead = WorkTree(&worktree.lead);
        let new = Registration {
            top: &worktree.path,
            branch: worktree.branch(),
            lock_reason: Admin::lock_reason(worktree),
        };
        match &model {
            Some(model) => repo.add_worktree_like(lead, &new, model)?,
            None if worktree.makes_branch() => {
                repo.add_worktree(lead, &new, NewBranch::At(order.branch_tip))?;
            }
            None => repo.add_worktree(lead, &new, NewBranch::No)?,
        }
        if number == 0 && order.worktrees.iter().all(Worktree::makes_branch) {
            model = new.as_model();
            if model.is_some() {
                let branches: Vec<_> = order.worktrees[1..].iter().map(Worktree::branch).collect();
                repo.create_branches(lead, &branches, order.branch_tip)?;
            }
        }
        step();
        take_possession(repository, state, worktree)?;
    }
    Ok(())
}

/// Marks a worktree that has just been registered as teamtree's.
fn take_possession(repository: &Repository, state: &mut State, worktree: &Worktree) -> Result<()> {
    let admin = match Location::link_in(&worktree.path) {
        Some(folder) => Admin(folder),
        None => repository.admin(worktree)?,
    };
    state.worktree_mut(worktree.id)?.admin = Some(admin.name());
    match state.by_id(worktree.id) {
        Some(teammate) => admin.mark(teammate)?,
        None => admin.mark(worktree)?,
    }
    task_folders::add_link(worktree)?;
    super::worktree_config::write_own_file(&admin)
}

/// What a checkout found on the way.
struct Filled {
    /// For each worktree of the order, the spare that it was made of.
    spares: Vec<Option<Spare>>,
    tracked_links: Vec<RepoPath>,
    notes: Vec<Note>,
}

fn fill(repository: &Repository, order: &Order) -> Result<Filled> {
    let count = text::count(order.worktrees.len(), "worktree");
    repository.report(Progress::Working(&format!("Checking out {count}")));
    let prepare = |worktree| prepare_site(repository, order.lead, worktree);
    let prepared: Vec<_> = order
        .worktrees
        .par_iter()
        .map(prepare)
        .collect::<Result<_>>()?;
    let (sites, spares): (Vec<Site>, Vec<Option<Spare>>) = prepared.into_iter().unzip();
    step();

    let (mut warm, mut sparse, mut whole) = (Vec::new(), Vec::new(), Vec::new());
    for (site, spare) in sites.iter().cloned().zip(&spares) {
        match spare {
            Some(spare) => warm.push((site, spare)),
            None if site.worktree.sparse.is_empty() => whole.push(site),
            None => sparse.push(site),
        }
    }
    if !warm.is_empty() {
        let config = order.worktrees[0].work_tree().config()?;
        warm.par_iter()
            .try_for_each(|(site, spare)| warm::refresh(repository, order, site, spare, &config))?;
    }
    fast::check_out_by_git(&sparse, order.commit)?;
    let mut checkout_rules = None;
    if !whole.is_empty() {
        checkout_rules = fast::check_out(repository, &order.lead.location, &whole, order.commit)?;
    }
    for site in &sites {
        Baseline::update(&site.admin, |baseline| {
            baseline.setup = SetupState::Due;
            baseline.set_up_for = Some(order.commit);
            baseline.checkout_rules = baseline.checkout_rules.or(checkout_rules);
        })?;
    }
    step();
    // All of the worktrees have the same `.gitmodules`.
    let declared = submodule::declared(order.worktrees[0].work_tree())?;
    let populate = |it: &Worktree| submodules::populate_these(&it.lead, &it.path, &declared);
    let notes: Vec<_> = order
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
    let location = Location::at(&worktree.path).ok_or(Records::NotRegistered { name })?;
    location.prove()?;
    let admin = repository.admin(worktree)?;
    lead.lend_crypt_keys(&admin)?;
    let spare = warm::move_in(repository, worktree, &admin)?;
    let site = Site {
        worktree,
        admin,
        date: dating::for_new_files(spare.as_ref()),
    };
    Ok((site, spare))
}

fn carry_in(repository: &Repository, order: &Order, filled: &Filled) -> Result<Delivery> {
    let plan = order.carry_plan;
    repository.report(Progress::Working("Carrying ignored files"));
    let mut delivery = carry::deliver(repository, order.worktrees, order.commit, plan)?;
    for (worktree, spare) in order.worktrees.iter().zip(&filled.spares) {
        if let Some(spare) = spare {
            warm::date_new_settings(worktree, &repository.admin(worktree)?, spare)?;
        }
    }
    trash::empty_in_background(&repository.store, &repository.here.common)?;
    delivery.notes.extend(plan.notes.iter().cloned());
    delivery
        .notes
        .extend(siblings::link(repository, &order.worktrees[0], plan)?);
    Ok(delivery)
}

fn set_up(repository: &Repository, orders: &[&Order]) -> Result<()> {
    let mut jobs = Vec::new();
    for order in orders {
        let has_setup = |worktree| tasks::setup_of(worktree, order.settings).is_some();
        let has_setup = order.worktrees.iter().any(has_setup);
        let has_seats = order.worktrees.iter().any(|it| it.seat.is_some());
        if order.after_crash == AfterCrash::ResumeSetup && (has_setup || has_seats) {
            let by = repository.run()?;
            repository.store.update(|state| {
                for worktree in order.worktrees {
                    state.worktree_mut(worktree.id)?.phase = Phase::SettingUp { by };
                }
                Ok(())
            })?;
            step();
        }
        // A failure in a new team stops the rest. One teammate that comes back stops no other.
        let together = match order.after_crash {
            AfterCrash::ResumeSetup => order.worktrees.len(),
            AfterCrash::Remove => 1,
        };
        let groups = order.worktrees.chunks(together).filter(|_| has_setup);
        jobs.extend(groups.map(|worktrees| (worktrees, order.settings)));
    }
    meet(meeting::Stage::Filled)?;
    let results = meeting::side_by_side(&jobs, |(worktrees, settings)| {
        tasks::run_setups(repository, worktrees, settings, Stage::New)
    });
    Error::all_clear(results.into_iter().filter_map(Result::err))
}

/// Turns the commit guard on for the worktrees, and declares them ready.
pub fn activate(repository: &Repository, state: &mut Locked, worktrees: &[Worktree]) -> Result<()> {
    super::reflogs::keep(repository)?;
    // A trial worktree needs no guard, and may be made where git's config cannot be written.
    if worktrees.iter().any(|it| state.by_id(it.id).is_some()) {
        commit_guard::install(repository, worktrees)?;
    }
    for worktree in worktrees {
        let admin = repository.admin(worktree)?;
        let recorded = state.worktree_mut(worktree.id)?;
        recorded.phase = Phase::Ready;
        recorded.admin = Some(admin.name());
    }
    step();
    state.save()
}
