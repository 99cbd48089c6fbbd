//! The steps from a recorded worktree to one that works.
//!
//! 1. Register: git gets an empty worktree and its branch. Only this step holds the store's lock,
//!    since parallel runs of `git worktree add` trip over each other.
//! 2. Fill: the commit's files and submodules are checked out.
//! 3. Carry: a spare's caches are put back, and the lead's ignored settings are copied in.
//! 4. Set up: the team's `setup` runs.
//!
//! The caller then either calls [`activate`] or removes the worktrees again.

use rayon::prelude::*;

use super::site::Site;
use super::{
    Lead, commit_guard, dating, fast, home, siblings, spares, sparse, submodules, tasks, warm,
};
use crate::carry::{self, CarryPlan, Delivery, Note, SetupRun, Stage};
use crate::error::Result;
use crate::git::{Location, Model, NewBranch, Oid, Registration, WorkTree, submodule};
use crate::names::Branch;
use crate::paths::RepoPath;
use crate::problem::{Records, Start};
use crate::safety::trash;
use crate::store::journal::step;
use crate::store::{Locked, Phase, Settings, State, Worktree};
use crate::system::{disk, interrupt};
use crate::text;
use crate::workspace::meeting::{self, meet};
use crate::workspace::{Admin, Progress, Workspace};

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
pub fn provision(ws: &Workspace, mut state: Locked, order: &Order) -> Result<Provisioned> {
    let is_inside = |it: &Worktree| {
        it.neighbours()
            .iter()
            .any(|other| it.path.starts_with(&other.1))
    };
    if order.worktrees.iter().any(is_inside) {
        meet(meeting::Stage::Inside)?;
    }
    state.save()?;
    register_all(ws, &mut state, order)?;
    for worktree in order.worktrees {
        // This may write the shared config, so it needs the lock too.
        if let Some(teammate) = state.by_id(worktree.id) {
            sparse::start(ws, &state, teammate, order.commit)?;
        }
    }
    drop(state);
    let Some(first) = order.worktrees.first() else {
        return Ok(Provisioned {
            delivery: Delivery::default(),
            setup: Ok(()),
        });
    };
    let filled = fill(ws, order)?;
    let mut delivery = carry_in(ws, order, first)?;
    step();
    let lead = order.lead;
    lead.run_post_checkout(ws.repo()?, order.worktrees, order.commit)?;
    interrupt::check()?;
    order
        .worktrees
        .iter()
        .try_for_each(|it| home::furnish(ws, it))?;
    let setup = set_up(ws, order);
    let links = carry::link_notes(first, &delivery.written, &filled.tracked_links);
    delivery.notes.extend(filled.notes.into_iter().chain(links));
    Ok(Provisioned { delivery, setup })
}

/// Refuses a worktree whose name, folder or branch is taken.
pub fn check_free(ws: &Workspace, state: &State, worktree: &Worktree) -> Result<()> {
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
    if !worktree.makes_branch() {
        return Ok(());
    }
    // Git cannot have both a branch and other branches below its name.
    let repo = ws.repo()?;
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

fn register_all(ws: &Workspace, state: &mut State, order: &Order) -> Result<()> {
    let repo = ws.repo()?;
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
        take_possession(ws, state, order, worktree)?;
    }
    Ok(())
}

/// Marks a worktree that has just been registered as teamtree's, and gives it a spare's files.
fn take_possession(
    ws: &Workspace,
    state: &mut State,
    order: &Order,
    worktree: &Worktree,
) -> Result<()> {
    let admin = match Location::link_in(&worktree.path) {
        Some(folder) => Admin(folder),
        None => ws.admin(worktree)?,
    };
    state.worktree_mut(worktree.id)?.admin = Some(admin.name());
    match state.by_id(worktree.id) {
        Some(teammate) => admin.mark(teammate)?,
        None => admin.mark(worktree)?,
    }
    SetupRun::record_none(&admin)?;
    // A trial comes and goes on its own, and must not use up a teammate's caches.
    let limit = state
        .by_id(worktree.id)
        .map_or(usize::MAX, |_| order.settings.spares);
    spares::adopt(ws, worktree, &admin, order.worktrees, limit)
}

/// What a checkout found on the way.
struct Filled {
    tracked_links: Vec<RepoPath>,
    notes: Vec<Note>,
}

fn fill(ws: &Workspace, order: &Order) -> Result<Filled> {
    let count = text::count(order.worktrees.len(), "worktree");
    ws.report(Progress::Working(&format!("Checking out {count}")));
    let (sparse, whole): (Vec<&Worktree>, Vec<&Worktree>) =
        order.worktrees.iter().partition(|it| !it.sparse.is_empty());
    let sparse = prepare_sites(ws, order.lead, &sparse)?;
    let whole = prepare_sites(ws, order.lead, &whole)?;
    step();
    fast::check_out_by_git(&sparse, order.commit)?;
    let mut tracked_links = Vec::new();
    if !whole.is_empty() {
        tracked_links = fast::check_out(ws, &order.lead.location, &whole, order.commit)?;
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
        tracked_links,
        notes: notes.concat(),
    })
}

fn prepare_sites<'a>(
    ws: &Workspace,
    lead: &Lead,
    worktrees: &[&'a Worktree],
) -> Result<Vec<Site<'a>>> {
    let prepare = |worktree: &&'a Worktree| prepare_site(ws, lead, worktree);
    worktrees.par_iter().map(prepare).collect()
}

fn prepare_site<'a>(ws: &Workspace, lead: &Lead, worktree: &'a Worktree) -> Result<Site<'a>> {
    // With a `core.worktree` in the shared config, git would check the files out over the lead's.
    let name = &worktree.name;
    let location = Location::at(&worktree.path).ok_or(Records::NotRegistered { name })?;
    location.prove()?;
    let admin = ws.admin(worktree)?;
    lead.lend_crypt_keys(&admin)?;
    let top = &worktree.path;
    let warm = spares::warm_one(worktree, &admin);
    Ok(Site {
        top,
        admin,
        date: dating::for_new_files(warm.as_ref()),
        is_warm: warm.is_some(),
    })
}

fn carry_in(ws: &Workspace, order: &Order, first: &Worktree) -> Result<Delivery> {
    let plan = order.carry_plan;
    ws.report(Progress::Working("Carrying ignored files"));
    let with_spare = |worktree: &Worktree| {
        let admin = ws.admin(worktree)?;
        let spare = spares::warm_one(worktree, &admin);
        if let Some(spare) = &spare {
            warm::put_caches_back(ws, order, worktree, spare)?;
        }
        spares::drop_rest(&ws.store, &admin)?;
        Ok((admin, spare))
    };
    let used: Vec<_> = order
        .worktrees
        .par_iter()
        .map(with_spare)
        .collect::<Result<_>>()?;
    let mut delivery = carry::deliver(ws, order.worktrees, order.commit, plan)?;
    for (worktree, (admin, spare)) in order.worktrees.iter().zip(used) {
        spare.map_or(Ok(()), |it| warm::date_new_settings(worktree, &admin, &it))?;
    }
    trash::empty_in_background(&ws.store, &ws.here.common)?;
    delivery.notes.extend(plan.notes.iter().cloned());
    delivery.notes.extend(siblings::link(ws, first, plan)?);
    Ok(delivery)
}

fn set_up(ws: &Workspace, order: &Order) -> Result<()> {
    let has_setup = |worktree| tasks::setup_of(worktree, order.settings).is_some();
    let has_setup = order.worktrees.iter().any(has_setup);
    let has_seats = order.worktrees.iter().any(|it| it.seat.is_some());
    if order.after_crash == AfterCrash::ResumeSetup && (has_setup || has_seats) {
        let by = ws.run()?;
        ws.store.update(|state| {
            for worktree in order.worktrees {
                state.worktree_mut(worktree.id)?.phase = Phase::SettingUp { by };
            }
            Ok(())
        })?;
        step();
    }
    meet(meeting::Stage::Filled)?;
    if !has_setup {
        return Ok(());
    }
    tasks::run_setups(ws, order.worktrees, order.settings, Stage::New)
}

/// Turns the commit guard on for the worktrees, and declares them ready.
pub fn activate(ws: &Workspace, state: &mut Locked, worktrees: &[Worktree]) -> Result<()> {
    // This goes first, since the guard needs the last line of the config.
    super::reflogs::keep(ws)?;
    // A trial worktree needs no guard, and may be made where git's config cannot be written.
    if worktrees.iter().any(|it| state.by_id(it.id).is_some()) {
        commit_guard::install(ws, worktrees)?;
    }
    for worktree in worktrees {
        let admin = ws.admin(worktree)?;
        let recorded = state.worktree_mut(worktree.id)?;
        recorded.phase = Phase::Ready;
        recorded.admin = Some(admin.name());
    }
    step();
    state.save()
}
