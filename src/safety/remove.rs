//! The removal of a teammate.
//!
//! A removal keeps the commits under a ref, records its intent, and moves the folder aside. It
//! inspects the folder again, and moves what matters into the rescue. Only then does it delete the
//! registration, the branch and the files. A crash before the folder has moved means that nothing
//! happened. After that, the next command finishes the job.

use std::io::ErrorKind;
use std::path::PathBuf;

use super::Inspection;
use super::clearance::{Clearance, head_of, owns_branch};
use super::rescue::Rescue;
use super::retire::Retiring;
use super::trash::{self, CACHES, Job, TREE};
use crate::carry::exclude;
use crate::checkout::spares::{self, Spare};
use crate::checkout::{self, home};
use crate::error::{Error, Result, cannot};
use crate::git::{BranchUse, Oid, RefChange};
use crate::names::Id;
use crate::paths::RepoPath;
use crate::problem::Checkout;
use crate::store::journal::step;
use crate::store::shelf;
use crate::store::{Phase, State, Worktree};
use crate::system::disk;
use crate::workspace::{Admin, Workspace};

/// Worktrees with more tracked files are deleted in the background.
const QUICK_TO_DELETE: usize = 1_000;

/// What a removal has saved.
pub struct Removed {
    pub rescue: Option<Rescue>,
    /// These files were written after the inspection.
    pub late: Vec<RepoPath>,
}

pub fn remove(ws: &Workspace, clearance: Clearance, operation: Option<Id>) -> Result<Removed> {
    let (status, rescue) = clearance.redeem(ws)?;
    let rescue = Rescue {
        operation,
        ..rescue
    };
    let mate = &status.mate;
    check_no_inner(mate)?;
    let by = ws.run()?;
    let begin = |state: &mut State| {
        let recorded = state.by_id_mut(mate.id)?;
        if recorded.phase != mate.phase {
            return Err(Checkout::Busy { name: &mate.name }.into());
        }
        recorded.phase = Phase::Removing {
            by,
            rescue: rescue.id.clone(),
        };
        Ok(())
    };
    step();
    // In both cases the first failure is the one to report.
    if let Err(cause) = rescue.create(ws).and_then(|()| ws.store.update(begin)) {
        let _ = rescue.delete(ws);
        return Err(cause);
    }
    step();
    if let Err(cause) = move_aside(ws, &rescue) {
        let _ = call_off(ws, &rescue);
        return Err(cause);
    }
    step();
    complete(ws, rescue, status.inspection().ok())
}

/// Takes over a removal whose process died. The caller has recorded itself as the one at work.
pub fn finish_interrupted(ws: &Workspace, mate: &Worktree, rescue: &str) -> Result<Removed> {
    let lost = || Error::failed(format!("the rescue {rescue} of {} is gone", mate.name));
    let rescue = Rescue::read(&ws.store, rescue)?.ok_or_else(lost)?;
    // If the folder is neither in its place nor set aside, it may only be out of sight from here.
    let is_in_place = ws
        .admin(mate)
        .is_ok_and(|admin| admin.is_linked_from(&mate.path));
    let has_begun = rescue.files(&ws.store).exists()
        || places_aside(ws, &rescue)
            .iter()
            .any(|aside| aside.join(TREE).exists());
    if is_in_place || !has_begun {
        call_off(ws, &rescue)?;
        return Ok(Removed {
            rescue: None,
            late: Vec::new(),
        });
    }
    complete(ws, rescue, None)
}

/// Removes a worktree in which nobody but teamtree has been: one whose checkout failed, or the
/// one in which `verify` ran. It needs no free space.
pub fn scrap(ws: &Workspace, mate: &Worktree) -> Result<()> {
    let is_trial = ws
        .store
        .read()?
        .trials
        .iter()
        .any(|trial| trial.id == mate.id);
    if !is_trial && !matches!(mate.phase, Phase::Creating { by, .. } if ws.is_own_run(by)) {
        return Err(Error::failed(format!(
            "{} may hold someone's work",
            mate.name
        )));
    }
    check_no_inner(mate)?;
    home::clear_to_shelf(ws, mate)?;
    let admin = ws.admin(mate).ok();
    let tip = ws.repo()?.tip(&mate.branch())?;
    if admin
        .as_ref()
        .is_some_and(|admin| admin.is_linked_from(&mate.path))
    {
        // The link goes last: it is what tells a repeat that the folder is ours.
        let link = mate.path.join(".git");
        for child in disk::children(&mate.path)? {
            if child != link {
                disk::remove_all(&child)?;
            }
        }
        disk::remove_all(&link)?;
    }
    step();
    if is_trial {
        disk::remove_all(&mate.out())?;
    }
    let is_ours = is_trial
        || owns_branch(mate, admin.as_ref()) && (admin.is_some() || tip == Some(mate.base));
    dismantle(ws, mate, tip.filter(|_| is_ours), &|admin| {
        disk::remove_all(&admin.0)
    })
}

/// Removes a trial worktree that has been cleared out, and keeps it as a spare if the team has any.
pub fn retire_trial(
    ws: &Workspace,
    trial: &Worktree,
    head: Oid,
    caches: &[RepoPath],
) -> Result<()> {
    check_no_inner(trial)?;
    let state = ws.store.read()?;
    let settings = state.settings(trial);
    let make_spare = || {
        let admin = ws.admin(trial)?;
        let job = Job::of_spare(&ws.store);
        let _held = job.queue(&ws.store)?;
        let tree = job.aside.join(TREE);
        disk::create_private_folder(&job.aside)?;
        disk::create_folder(&tree)?;
        for child in disk::children(&trial.path)? {
            if let Some(name) = child.file_name().filter(|name| *name != ".git") {
                disk::rename(&child, &tree.join(name))?;
            }
        }
        let retiring = Retiring {
            ws,
            worktree: trial,
            is_trial: true,
            head,
            settings,
        };
        retiring.finish(&job, &admin, retiring.begin(&job.aside, &admin, caches)?)
    };
    if settings.spares > 0 {
        // A spare only saves time. It cannot be made across file systems, for one.
        let _ = make_spare();
    }
    scrap(ws, trial)
}

/// Keeps a worktree for as long as that of another repository lies in it.
fn check_no_inner(mate: &Worktree) -> Result<()> {
    let mut inner = mate.inner_repositories().into_iter();
    match inner.find(|place| disk::exists(&mate.path.join(place).join(".git"))) {
        Some(place) => Err(Error::unfinished(format!(
            "{} still has its {place}",
            mate.name
        ))),
        None => Ok(()),
    }
}

/// Returns where a worktree is moved: into the store, or else beside itself if the store is on
/// another file system.
fn places_aside(ws: &Workspace, rescue: &Rescue) -> [PathBuf; 2] {
    [
        ws.store.path(trash::FOLDER).join(&rescue.id),
        rescue.teammate.parent().join(format!(".{}", rescue.id)),
    ]
}

fn move_aside(ws: &Workspace, rescue: &Rescue) -> Result<()> {
    let mate = &rescue.teammate;
    if !ws
        .admin(mate)
        .is_ok_and(|admin| admin.is_linked_from(&mate.path))
    {
        return Ok(());
    }
    let [in_store, beside] = places_aside(ws, rescue);
    disk::create_private_folder(&in_store)?;
    match std::fs::rename(&mate.path, in_store.join(TREE)) {
        Err(cause) if cause.kind() == ErrorKind::CrossesDevices => {
            disk::remove_all(&in_store)?;
            disk::create_private_folder(&beside)?;
            disk::rename(&mate.path, &beside.join(TREE))
        }
        moved => moved.map_err(cannot("move", &mate.path)),
    }
}

/// Leaves the teammate as it was. Nothing has been moved into the rescue yet.
fn call_off(ws: &Workspace, rescue: &Rescue) -> Result<()> {
    let mate = &rescue.teammate;
    for aside in places_aside(ws, rescue) {
        if disk::exists(&aside.join(TREE)) {
            disk::rename(&aside.join(TREE), &mate.path)?;
        }
        disk::remove_if_empty(&aside);
    }
    ws.store.update(|state| {
        state.by_id_mut(mate.id)?.phase = mate.phase.clone();
        Ok(())
    })?;
    rescue.delete(ws)
}

/// Finishes a removal. After a crash there is no `inspection`, and some steps may be done.
fn complete(ws: &Workspace, rescue: Rescue, inspection: Option<&Inspection>) -> Result<Removed> {
    let mate = &rescue.teammate;
    let store = &ws.store;
    let [in_store, beside] = places_aside(ws, &rescue);
    let aside = if beside.exists() { beside } else { in_store };
    if !rescue.files(store).exists() && has_moved_on(ws, &rescue)? {
        call_off(ws, &rescue)?;
        return Err(Checkout::ChangedMeanwhile {
            name: &mate.name,
            during: "its removal",
        }
        .into());
    }
    disk::create_private_folder(&rescue.files(store))?;
    let tree = aside.join(TREE);
    shelf::move_missing(&tree, &rescue.files(store), &rescue.leftovers.kept)?;
    shelf::put(store, &rescue.id, &tree, &rescue.leftovers.set_aside)?;
    let may_be_spare = inspection.is_some()
        && rescue.crew.settings_for(&rescue.teammate).spares > 0
        && aside.starts_with(store.path(trash::FOLDER));
    // A spare only saves time, so a removal goes on without one.
    let begin = || retiring(ws, &rescue).begin(&aside, &ws.admin(mate)?, &rescue.leftovers.caches);
    let spare = may_be_spare.then(begin).and_then(Result::ok);
    for path in &rescue.leftovers.caches {
        // A cache that cannot be moved is deleted with the rest, which only takes longer.
        let _ = shelf::move_missing(&tree, &aside.join(CACHES), std::slice::from_ref(path));
    }
    home::clear(ws, mate, &rescue.home(store))?;
    let job = Job {
        aside: aside.clone().into(),
        rescue: rescue.id.clone(),
        inspected: rescue.inspected,
    };
    let _held = job.queue(store)?;
    step();
    let saved = rescue.admin(store);
    let tip = rescue.tip.filter(|_| !rescue.kind.keeps_branch());
    dismantle(ws, mate, tip, &|admin| disk::rename(&admin.0, &saved.0))?;

    // The teammate is gone by now. Files that cannot be deleted stay in the trash, and `gc` names
    // them.
    let late = dispose_of_files(ws, &rescue, &job, inspection, spare).unwrap_or_default();
    let holds_nothing = rescue.leftovers.kept.is_empty()
        && !rescue.folder(store).join(super::rescue::LATE).exists()
        && !rescue.home(store).exists()
        && rescue.keeper == mate.base;
    if !rescue.kind.is_restorable() && holds_nothing {
        rescue.delete(ws)?;
        return Ok(Removed { rescue: None, late });
    }
    Ok(Removed {
        rescue: Some(rescue),
        late,
    })
}

fn retiring<'a>(ws: &'a Workspace, rescue: &'a Rescue) -> Retiring<'a> {
    Retiring {
        ws,
        worktree: &rescue.teammate,
        is_trial: false,
        head: rescue.head.unwrap_or(rescue.teammate.base),
        settings: rescue.crew.settings_for(&rescue.teammate),
    }
}

/// Makes a spare of the files or deletes them, now or in the background. Lists what it rescued.
fn dispose_of_files(
    ws: &Workspace,
    rescue: &Rescue,
    job: &Job,
    inspection: Option<&Inspection>,
    spare: Option<Spare>,
) -> Result<Vec<RepoPath>> {
    let mate = &rescue.teammate;
    let store = &ws.store;
    let aside = &job.aside;
    let saved = rescue.admin(&ws.store);
    let is_in_store = aside.starts_with(store.path(trash::FOLDER));
    let mut late = Vec::new();
    if let Some(spare) = spare {
        late = retiring(ws, rescue).finish(job, &saved, spare)?;
    }
    let first_index = saved.find_first_index();
    disk::remove_all(&saved.note(spares::PRISTINE))?;
    disk::remove_all(&saved.0.join(checkout::CRYPT_KEYS))?;
    if !rescue.kind.keeps_index() {
        disk::remove_all(&saved.0.join("index"))?;
    }
    if let Some((_, file)) = first_index {
        disk::remove_all(&file)?;
    }
    let is_small =
        inspection.is_none_or(|worktree| worktree.status.tracked_files <= QUICK_TO_DELETE);
    if !is_in_store
        || !rescue.kind.is_restorable()
        || is_small && rescue.leftovers.caches.is_empty()
    {
        late.extend(job.finish(store)?);
        let _held = store.hold()?;
        checkout::release_root(ws, mate.root());
    } else if is_small {
        late.extend(job.sweep_tree(store, &|_, _| false)?);
    }
    Ok(late)
}

/// Tells whether anything was committed or staged after the inspection. Files are checked as they
/// are deleted.
fn has_moved_on(ws: &Workspace, rescue: &Rescue) -> Result<bool> {
    let Ok(admin) = ws.admin(&rescue.teammate) else {
        return Ok(false);
    };
    let has_new_index = !rescue.kind.keeps_index()
        && rescue.kind.is_restorable()
        && disk::metadata(&admin.0.join("index"))?
            .is_some_and(|index| disk::Moment::of_change(&index) >= rescue.inspected);
    Ok(has_new_index
        || head_of(ws, &admin) != rescue.head
        || ws.repo()?.tip(&rescue.teammate.branch())? != rescue.tip)
}

/// Lets go of the registration, of the branch if it is still at `tip`, and of the record.
fn dismantle(
    ws: &Workspace,
    mate: &Worktree,
    tip: Option<Oid>,
    dispose: &dyn Fn(&Admin) -> Result<()>,
) -> Result<()> {
    let repo = ws.repo()?;
    let branch = mate.branch();
    let common = &ws.here.common;
    // This holds the lock, or a parallel `git worktree add` could read half a registration.
    let mut state = ws.store.lock()?;
    if let Ok(admin) = ws.admin(mate) {
        dispose(&admin)?;
    }
    step();
    if !mate.has_adopted_branch
        && let Some(tip) = tip.filter(|tip| repo.tip(&branch).is_ok_and(|now| now == Some(*tip)))
        && matches!(repo.use_of(&branch, &[&mate.lead])?, BranchUse::Free)
    {
        repo.drop_branch_settings(&branch)?;
        repo.change_refs([RefChange::Delete(branch.reference(), tip)])?;
    }
    step();
    state.remove(mate.id);
    if matches!(mate.phase, Phase::Creating { .. }) {
        repo.clear_blank_registration(&mate.path);
    }
    disk::remove_if_empty(&mate.path);
    // A home that cannot be removed stays, which loses nothing.
    let _ = home::release(mate);
    disk::remove_if_empty(&mate.out());
    checkout::release_root(ws, mate.root());
    if state.worktrees().next().is_none() {
        exclude::clear(common)?;
        checkout::reflogs::release(ws)?;
        checkout::worktree_config::release(ws)?;
    }
    state.save()
}
