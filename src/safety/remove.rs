//! The removal of a teammate.
//!
//! ```text
//! 1. Keep its commits under a ref, and record the intent.
//! 2. Rename the worktree into its rescue. From here on, no path leads a writer to it.
//! 3. Take the inventory there, and move out what is to be rescued or set aside.
//! 4. Delete the registration and the branch.
//! 5. Make a spare of the remaining files, or put them in the trash.
//! ```
//!
//! A crash before step 2 means that nothing happened. After that, the next command finishes the job.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use super::Inspection;
use super::clearance::{Clearance, head_of};
use super::rescue::Rescue;
use super::sorting::{self, Files};
use crate::carry::exclude;
use crate::checkout::spares::{self, RemovedWorktree, User};
use crate::checkout::{self, home};
use crate::error::{Error, Result, cannot};
use crate::git::{BranchUse, Oid, RefChange, first_index};
use crate::inventory::{Baseline, BuildCaches, Fingerprint, GitView, Inventory};
use crate::names::Id;
use crate::paths::RepoPath;
use crate::problem::CheckoutProblem;
use crate::store::Store;
use crate::store::journal::step;
use crate::store::{Phase, State, Worktree};
use crate::system::disk;
use crate::team::{Repository, WorktreeGitDir};
use crate::trash::LastLook;
use crate::trash::{self, Job, TREE};

/// Worktrees with more tracked files are deleted in the background.
const QUICK_TO_DELETE: usize = 1_000;
/// This file of the rescue has git's view of the worktree, until the inventory has been taken.
const VIEW: &str = "view.json";

/// What a removal has saved.
#[derive(Default)]
pub struct Removed {
    pub rescue: Option<Rescue>,
    /// These files were written after the inventory.
    pub late: Vec<RepoPath>,
}

pub fn remove(
    repository: &Repository,
    clearance: Clearance,
    operation: Option<Id>,
) -> Result<Removed> {
    let (status, mut rescue) = clearance.pin_commits(repository)?;
    rescue.operation = operation;
    let teammate = &status.teammate;
    let inspection = status.inspection().ok();
    check_no_inner(teammate)?;
    let by = repository.run()?;
    let begin = || {
        rescue.create(repository)?;
        if let Some(inspection) = inspection {
            disk::write_json(
                &rescue.folder(&repository.store).join(VIEW),
                &inspection.view(),
            )?;
        }
        repository.store.update(|state: &mut State| {
            let recorded = state.by_id_mut(teammate.id)?;
            if recorded.phase != teammate.phase {
                return Err(CheckoutProblem::Busy {
                    name: &teammate.name,
                }
                .into());
            }
            let rescue = rescue.id.clone();
            recorded.phase = Phase::Removing { by, rescue };
            Ok(())
        })
    };
    step();
    // In both cases the first failure is the one to report.
    if let Err(cause) = begin() {
        let _ = rescue.delete(repository);
        return Err(cause);
    }
    step();
    if let Err(cause) = detach(repository, &rescue) {
        let _ = put_back(repository, &rescue);
        return Err(cause);
    }
    step();
    finish(repository, rescue, inspection)
}

/// Takes over a removal whose process died. The caller has recorded itself as the one at work.
pub fn finish_interrupted(
    repository: &Repository,
    teammate: &Worktree,
    rescue: &str,
) -> Result<Removed> {
    let lost = || Error::failed(format!("the rescue {rescue} of {} is gone", teammate.name));
    let rescue = Rescue::read(&repository.store, rescue)?.ok_or_else(lost)?;
    // If the folder is neither in its place nor detached, it may only be out of sight from here.
    let is_in_place = repository
        .git_dir_of(teammate)
        .is_ok_and(|git_dir| git_dir.is_linked_from(&teammate.path));
    let has_begun = rescue.files(&repository.store).exists()
        || Places::of(repository, &rescue).tree()?.is_some();
    if is_in_place || !has_begun {
        put_back(repository, &rescue)?;
        return Ok(Removed::default());
    }
    finish(repository, rescue, None)
}

/// Refuses to remove a worktree while the worktree of another repository lies in it.
pub(super) fn check_no_inner(teammate: &Worktree) -> Result<()> {
    let mut inner = teammate.inner_repositories().into_iter();
    match inner.find(|place| disk::exists(&teammate.path.join(place).join(".git"))) {
        Some(place) => Err(Error::unfinished(format!(
            "{} still has its {place}",
            teammate.name
        ))),
        None => Ok(()),
    }
}

/// The folders in which a detached worktree may lie, each under the name [`TREE`].
struct Places {
    rescue: PathBuf,
    /// It goes on to this one once it has been sorted.
    trash: PathBuf,
    /// This one stands in for both if the store is on another file system.
    beside: PathBuf,
}

impl Places {
    fn of(repository: &Repository, rescue: &Rescue) -> Places {
        Places {
            rescue: rescue.folder(&repository.store),
            trash: repository.store.path(trash::FOLDER).join(&rescue.id),
            beside: rescue.teammate.parent().join(format!(".{}", rescue.id)),
        }
    }

    fn tree(&self) -> Result<Option<PathBuf>> {
        for folder in [&self.rescue, &self.trash, &self.beside] {
            if disk::metadata(&folder.join(TREE))?.is_some() {
                return Ok(Some(folder.join(TREE)));
            }
        }
        Ok(None)
    }
}

fn detach(repository: &Repository, rescue: &Rescue) -> Result<()> {
    let teammate = &rescue.teammate;
    if !repository
        .git_dir_of(teammate)
        .is_ok_and(|git_dir| git_dir.is_linked_from(&teammate.path))
    {
        return Ok(());
    }
    let places = Places::of(repository, rescue);
    match std::fs::rename(&teammate.path, places.rescue.join(TREE)) {
        Err(cause) if cause.kind() == ErrorKind::CrossesDevices => {
            disk::create_private_folder(&places.beside)?;
            disk::rename(&teammate.path, &places.beside.join(TREE))
        }
        moved => moved.map_err(cannot("move", &teammate.path)),
    }
}

/// Leaves the teammate as it was. Nothing has been moved out of its worktree yet.
fn put_back(repository: &Repository, rescue: &Rescue) -> Result<()> {
    let teammate = &rescue.teammate;
    let places = Places::of(repository, rescue);
    if let Some(tree) = places.tree()? {
        disk::rename(&tree, &teammate.path)?;
    }
    disk::remove_if_empty(&places.beside);
    repository.store.update(|state| {
        state.by_id_mut(teammate.id)?.phase = teammate.phase.clone();
        Ok(())
    })?;
    rescue.delete(repository)
}

/// What the inventory has found, as far as a spare needs it.
struct Sorted {
    inventory: Inventory,
    baseline: Baseline,
    copies: Vec<(RepoPath, Option<Fingerprint>)>,
}

/// Takes the inventory of the detached worktree, and records in the rescue what is to be saved.
fn sort(
    repository: &Repository,
    rescue: &mut Rescue,
    tree: Option<&Path>,
) -> Result<Option<Sorted>> {
    let teammate = rescue.teammate.clone();
    if has_changed_since_inspection(repository, rescue)? {
        let (name, during) = (&teammate.name, "its removal");
        return Err(CheckoutProblem::ChangedMeanwhile { name, during }.into());
    }
    let Some(top) = tree else { return Ok(None) };
    // If git's view or the baseline cannot be read, all of the files are rescued.
    let view: Option<GitView> =
        disk::read_json(&rescue.folder(&repository.store).join(VIEW)).unwrap_or(None);
    let baseline = repository
        .git_dir_of(&teammate)
        .and_then(|git_dir| Baseline::read(&git_dir));
    let view = if baseline.is_ok() { view } else { None };
    let baseline = baseline.unwrap_or_default();
    let files = Files {
        top,
        view: view.as_ref(),
        baseline: &baseline,
    };
    let settings = rescue.team_settings.settings_for(&teammate);
    let inventory = files.inventory(repository, &teammate, settings, BuildCaches::Search)?;
    let saved = files.to_save(&teammate, &inventory)?;
    if saved != rescue.saved {
        rescue.saved = saved;
        rescue.write(&repository.store)?;
    }
    Ok(Some(Sorted {
        copies: spares::copies_of(&baseline, top),
        inventory,
        baseline,
    }))
}

/// Finishes a removal, any number of times. After a crash there is no `inspection`.
fn finish(
    repository: &Repository,
    mut rescue: Rescue,
    inspection: Option<&Inspection>,
) -> Result<Removed> {
    let store = &repository.store;
    let places = Places::of(repository, &rescue);
    let tree = places.tree()?;
    let mut sorted = None;
    if !rescue.files(store).exists() {
        match sort(repository, &mut rescue, tree.as_deref()) {
            Ok(found) => sorted = found,
            Err(cause) => return put_back(repository, &rescue).and(Err(cause)),
        }
        step();
    }
    let teammate = &rescue.teammate;
    let tree = tree.unwrap_or(places.trash.join(TREE));
    sorting::move_out(store, &rescue, &tree)?;
    forget_view(&places.rescue.join(VIEW), &tree)?;
    home::clear(repository, teammate, &rescue.home(store))?;

    let is_in_store = !tree.starts_with(&places.beside);
    let job_folder = if is_in_store {
        places.trash
    } else {
        places.beside
    };
    let job = Job {
        folder: job_folder.into(),
        last_look: LastLook {
            rescue: rescue.id.clone(),
            inspected: rescue.inspected,
            caches: rescue.saved.caches.clone(),
        },
    };
    let _held = job.queue(store)?;
    if tree.starts_with(&places.rescue) {
        disk::create_private_folder(&job.folder)?;
        disk::rename(&tree, &job.folder.join(TREE))?;
    }
    step();
    let saved_git_dir = rescue.git_dir(store);
    let tip = if rescue.kind.keeps_branch() {
        None
    } else {
        rescue.tip
    };
    unregister(repository, teammate, tip, &|git_dir| {
        disk::rename(&git_dir.path, &saved_git_dir.path)
    })?;

    // The teammate is gone by now, and nothing that follows can undo that. Files that cannot be
    // deleted stay in the trash, and `gc` names them.
    if let Some(sorted) = sorted
        && inspection.is_some()
        && is_in_store
    {
        let _ = keep_as_spare(repository, &rescue, sorted, &job);
    }
    let _ = drop_needless_notes(&rescue, &saved_git_dir);
    let is_quick = rescue.saved.caches.is_empty()
        && inspection.is_none_or(|inspection| inspection.status.tracked_files <= QUICK_TO_DELETE);
    let mut late = Vec::new();
    if is_quick || !is_in_store || !rescue.kind.is_restorable() || !job.folder.exists() {
        late = job.finish(store).unwrap_or_default();
    }
    if !is_in_store {
        let _held = store.hold()?;
        checkout::release_root(repository, teammate.root());
    }
    if is_needless(store, &rescue) {
        rescue.delete(repository)?;
        return Ok(Removed { rescue: None, late });
    }
    let rescue = Some(rescue);
    Ok(Removed { rescue, late })
}

/// Tells whether a rescue can bring no teammate back, and holds no file or commit either.
fn is_needless(store: &Store, rescue: &Rescue) -> bool {
    let holds_nothing = rescue.saved.kept.is_empty()
        && !rescue.folder(store).join(Store::LATE_FILES).exists()
        && !rescue.home(store).exists()
        && rescue.keeper == rescue.teammate.base;
    !rescue.kind.is_restorable() && holds_nothing
}

/// Deletes the record of git's view, and the links that would make each of the submodules in it
/// look like a repository still to be saved.
fn forget_view(file: &Path, tree: &Path) -> Result<()> {
    let view: Option<GitView> = disk::read_json(file).unwrap_or(None);
    for module in view.iter().flat_map(|view| &view.submodules) {
        let link = module.path.join(".git");
        if disk::metadata_in(tree, &link)?.is_some_and(|meta| meta.is_file()) {
            disk::remove_all(&tree.join(link))?;
        }
    }
    disk::remove_all(file)
}

fn keep_as_spare(
    repository: &Repository,
    rescue: &Rescue,
    sorted: Sorted,
    job: &Job,
) -> Result<()> {
    let teammate = &rescue.teammate;
    let settings = rescue.team_settings.settings_for(teammate);
    let user = if teammate.has_numbered_folder() {
        User::Task
    } else {
        User::Teammate
    };
    let Some(head) = rescue.head else {
        return Ok(());
    };
    if user.limit(settings) == 0 {
        return Ok(());
    }
    let leaving = RemovedWorktree {
        worktree: teammate,
        user,
        head,
        inventory: &sorted.inventory,
        copies: sorted.copies,
        baseline: &sorted.baseline,
        git_dir: &rescue.git_dir(&repository.store),
    };
    spares::add(repository, leaving, job, settings)
}

/// Deletes the parts of the worktree's git directory that no restore needs.
fn drop_needless_notes(rescue: &Rescue, git_dir: &WorktreeGitDir) -> Result<()> {
    disk::remove_all(&git_dir.path.join(checkout::CRYPT_KEYS))?;
    if !rescue.kind.keeps_index() {
        disk::remove_all(&git_dir.path.join("index"))?;
    }
    match first_index::find(&git_dir.path)? {
        Some(commit) => disk::remove_all(&first_index::path(&git_dir.path, commit)),
        None => Ok(()),
    }
}

/// Tells whether anything was committed or staged after the inspection.
fn has_changed_since_inspection(repository: &Repository, rescue: &Rescue) -> Result<bool> {
    let Ok(git_dir) = repository.git_dir_of(&rescue.teammate) else {
        return Ok(false);
    };
    let has_new_index = !rescue.kind.keeps_index()
        && rescue.kind.is_restorable()
        && disk::metadata(&git_dir.path.join("index"))?
            .is_some_and(|index| disk::FsTime::of_change(&index) >= rescue.inspected);
    Ok(has_new_index
        || head_of(repository, &git_dir) != rescue.head
        || repository.git()?.tip(&rescue.teammate.branch())? != rescue.tip)
}

/// Deletes git's registration, the branch if it is still at `tip`, and the worktree's record.
pub(super) fn unregister(
    repository: &Repository,
    teammate: &Worktree,
    tip: Option<Oid>,
    dispose: &dyn Fn(&WorktreeGitDir) -> Result<()>,
) -> Result<()> {
    let repo = repository.git()?;
    let branch = teammate.branch();
    let common = &repository.here.common;
    // This holds the lock, or a parallel `git worktree add` could read half a registration.
    let mut state = repository.store.lock()?;
    if let Ok(git_dir) = repository.git_dir_of(teammate) {
        dispose(&git_dir)?;
    }
    step();
    if !teammate.keeps_branch()
        && let Some(tip) = tip
        && repo.tip(&branch).is_ok_and(|now| now == Some(tip))
        && matches!(repo.use_of(&branch, &[&teammate.lead])?, BranchUse::Free)
    {
        repo.drop_branch_settings(&branch)?;
        repo.change_refs([RefChange::Delete(branch.reference(), tip)])?;
    }
    step();
    state.remove(teammate.id);
    if matches!(teammate.phase, Phase::Creating { .. }) {
        repo.clear_blank_registration(&teammate.path);
    }
    disk::remove_if_empty(&teammate.path);
    checkout::task_folders::remove_link(teammate);
    // A home that cannot be removed stays, which loses nothing.
    let _ = home::release(teammate);
    disk::remove_if_empty(&teammate.out());
    checkout::release_root(repository, teammate.root());
    if state.worktrees().next().is_none() {
        exclude::clear(common)?;
        checkout::reflogs::release(repository)?;
        checkout::worktree_config::release(repository)?;
    }
    state.save()
}
