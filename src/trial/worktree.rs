//! The trial worktree of one repository: how it is switched to a commit, set up and removed.

use serde::{Deserialize, Serialize};

use super::{reset, root_above_private};
use crate::checkout::spares::{RemovedWorktree, User};
use crate::checkout::{self, Leads, spares, submodules, tasks};
use crate::error::{Error, Result};
use crate::git::{Oid, RefChange};
use crate::inventory::packages::{self, Install};
use crate::inventory::{Baseline, BuildCaches, Inventory, Item, Kind};
use crate::paths::RepoPath;
use crate::safety::{self, Intent, WorktreeStatus};
use crate::store::journal::step;
use crate::store::{Lock, Teammate, Worktree};
use crate::system::disk::{self, FsTime};
use crate::system::processes::Callers;
use crate::team::Repository;

const RECORD: &str = "trial.json";
const IN_USE: &str = "trial.lock";

/// How teamtree last left a trial worktree.
#[derive(Serialize, Deserialize)]
pub(super) struct Record {
    pub tip: Oid,
    /// When teamtree or `setup` last wrote there.
    #[serde(default = "ever")]
    pub prepared_at: FsTime,
    /// When `verify` last ended there, if that was later.
    #[serde(default = "ever")]
    pub verified_at: FsTime,
    /// Whether `setup` does more than fill caches and install packages. It then runs for each use.
    #[serde(default)]
    setup_has_output: bool,
}

fn ever() -> FsTime {
    FsTime::EVER
}

impl Record {
    fn new(commit: Oid) -> Record {
        Record {
            tip: commit,
            prepared_at: ever(),
            verified_at: ever(),
            setup_has_output: false,
        }
    }
}

/// A trial worktree that this command has to itself.
pub struct TrialWorktree<'a> {
    pub repository: &'a Repository,
    pub worktree: Worktree,
    /// The commit that it gets unless the trial names another.
    pub(super) opened_for: Oid,
    pub(super) record: Record,
    /// Whether nothing but its first `setup` has run there.
    is_new: bool,
    /// A failure of the first `setup`, which need not be repeated for the same commit.
    setup_failure: Option<Error>,
    _in_use: Lock,
}

impl<'a> TrialWorktree<'a> {
    /// Takes a trial worktree for this commit, unless it is in use or damaged.
    pub(super) fn take(
        repository: &'a Repository,
        worktree: &Worktree,
        commit: Oid,
    ) -> Result<Option<TrialWorktree<'a>>> {
        if !worktree.is_ready() {
            return Ok(None);
        }
        let Ok(git_dir) = repository.git_dir_of(worktree) else {
            return Ok(None);
        };
        let Some(in_use) = Lock::try_new(&git_dir.note(IN_USE))? else {
            return Ok(None);
        };
        let unknown = Record::new(worktree.base);
        Ok(Some(TrialWorktree {
            repository,
            worktree: worktree.clone(),
            opened_for: commit,
            record: disk::read_json(&git_dir.note(RECORD))?.unwrap_or(unknown),
            is_new: false,
            setup_failure: None,
            _in_use: in_use,
        }))
    }

    /// Takes a worktree that has been made at this commit, before any other command can.
    pub(super) fn claim_new(
        repository: &'a Repository,
        worktree: &Worktree,
        commit: Oid,
    ) -> Result<TrialWorktree<'a>> {
        let mut trial = TrialWorktree {
            repository,
            worktree: worktree.clone(),
            opened_for: commit,
            record: Record::new(commit),
            is_new: true,
            setup_failure: None,
            _in_use: Lock::wait(&repository.git_dir_of(worktree)?.note(IN_USE))?,
        };
        trial.note_as_left()?;
        Ok(trial)
    }

    /// Notes that a new worktree is ready, and how its first `setup` has ended.
    pub(super) fn note_as_made(&mut self, setup_failure: Option<Error>) -> Result<()> {
        self.setup_failure = setup_failure;
        let mut state = self.repository.store.read()?;
        self.worktree = state.worktree_mut(self.worktree.id)?.clone();
        self.note_setup()
    }

    /// Notes that all in the worktree is teamtree's doing so far, and need not be rescued.
    pub(super) fn note_as_left(&mut self) -> Result<()> {
        self.record.prepared_at = FsTime::now_in(&self.repository.store.path(""))?;
        self.note_verified()
    }

    /// Notes that `verify` has ended.
    pub(super) fn note_verified(&mut self) -> Result<()> {
        self.record.verified_at = FsTime::now_in(&self.repository.store.path(""))?;
        disk::write_json(
            &self.repository.git_dir_of(&self.worktree)?.note(RECORD),
            &self.record,
        )
    }

    fn note_setup(&mut self) -> Result<()> {
        let state = self.repository.store.read()?;
        if tasks::setup_of(&self.worktree, state.settings(&self.worktree)).is_some() {
            let status = self.status()?;
            let inventory = status.inventory(self.repository, &state, BuildCaches::TakeOnTrust)?;
            let has_generated = |(folder, install): (&RepoPath, &Install)| {
                install.copied_from.is_none()
                    && packages::have_more_than_installed(&self.worktree.path, folder)
            };
            self.record.setup_has_output |=
                reset::has_output(&inventory) || status.baseline.packages.iter().any(has_generated);
        }
        self.note_as_left()
    }

    pub(super) fn status(&self) -> Result<WorktreeStatus> {
        let teammate = Teammate::new(self.worktree.clone());
        Ok(safety::look(self.repository, &[&teammate], Callers::Count)?.swap_remove(0))
    }

    /// Gives the worktree exactly the files of `commit`, besides what `setup` made and the caches.
    /// The paths in `also_reset` are put back even if `setup` has changed them.
    pub(super) fn switch_to(&mut self, commit: Oid, also_reset: &[RepoPath]) -> Result<()> {
        if std::mem::take(&mut self.is_new) && commit == self.record.tip && also_reset.is_empty() {
            return Ok(());
        }
        let repo = self.repository.git()?;
        let status = self.status()?;
        status.prove(self.repository)?;
        let tip = status.tip.unwrap_or(self.record.tip);
        let changed = status.known_uncommitted();
        let to_write = [&repo.changed_paths(tip, commit)?, also_reset].concat();
        let state = self.repository.store.read()?;
        let inventory = status.inventory(self.repository, &state, BuildCaches::TakeOnTrust)?;
        let mut clearing = self.plan_clearing(&inventory);
        let loses_a_folder = self.keep_setups_folders_whole(&mut clearing, &inventory)?;
        clearing
            .to_delete
            .extend(self.misplaced_caches(&status, &inventory, commit)?);
        let was_installed = |path: &RepoPath| status.baseline.packages.contains_key(path);
        if loses_a_folder
            || self.record.setup_has_output
            || clearing.to_delete.iter().any(was_installed)
        {
            Baseline::mark_setup_as_due(&self.repository.git_dir_of(&self.worktree)?)?;
        }
        self.clear_out(&status, &clearing)?;

        let top = &self.worktree.path;

        self.undo_edits(tip, changed, &inventory)?;

        checkout::make_way(self.repository, &self.worktree, &to_write)?;
        if tip != commit {
            self.worktree.work_tree().switch_files(tip, commit)?;
            step();
            repo.change_refs([RefChange::Set(self.worktree.branch().reference(), commit)])?;
            submodules::follow(repo, &self.worktree.lead, top, tip)?;
            submodules::populate(&self.worktree.lead, top)?;
        }
        self.record.tip = commit;
        self.note_as_left()
    }

    /// Puts the versions of `tip` back, in the index for the `changed` paths and on disk for all.
    fn undo_edits(&self, tip: Oid, changed: Vec<RepoPath>, inventory: &Inventory) -> Result<()> {
        let repo = self.repository.git()?;
        let work_tree = self.worktree.work_tree();
        let mut entries = Vec::new();
        for path in changed {
            let entry = repo.file_entry(tip, &path)?;
            entries.push((path, entry));
        }
        if !entries.is_empty() {
            work_tree.set_index_entries(repo, &entries)?;
        }
        let has_gone = |item: &Item| matches!(item.kind, Kind::Edit | Kind::BuildStamp);
        if !entries.is_empty() || inventory.items.iter().any(has_gone) {
            work_tree.check_out_index()?;
        }
        Ok(())
    }

    /// Carries the lead's settings in anew, and runs `setup` again if the commit calls for that.
    pub(super) fn set_up(&mut self) -> Result<()> {
        let tip = self.record.tip;
        let git_dir = self.repository.git_dir_of(&self.worktree)?;
        let set_up_for = Baseline::read(&git_dir)?
            .set_up_for
            .unwrap_or(self.worktree.base);
        let failure = self.setup_failure.take();
        if let Some(failure) = failure
            && tip == set_up_for
        {
            return Err(failure);
        }
        if self.repository.git()?.has_commit(set_up_for)? && self.goes_backwards(set_up_for, tip)? {
            self.tear_down()?;
            Baseline::mark_setup_as_due(&git_dir)?;
        }
        let outcome = checkout::refresh(self.repository, &Leads::default(), &self.worktree, tip);
        Baseline::update(&git_dir, |baseline| baseline.set_up_for = Some(tip))?;
        self.note_setup()?;
        outcome?;
        Ok(())
    }

    /// Tells whether `new` lacks work that `old` had. A database would still have its migrations.
    fn goes_backwards(&self, old: Oid, new: Oid) -> Result<bool> {
        let repo = self.repository.git()?;
        let mut lacks_a_commit = false;
        for commit in repo.commits_only_in(old, &[new])? {
            lacks_a_commit |= repo.parents(commit)?.len() < 2;
        }
        Ok(lacks_a_commit && repo.tree_of(old)? != repo.tree_of(new)?)
    }

    fn tear_down(&self) -> Result<()> {
        let state = self.repository.store.read()?;
        tasks::run_teardown(
            self.repository,
            &self.worktree,
            state.settings(&self.worktree),
        )
    }

    pub(super) fn remove(self) -> Result<()> {
        let state = self.repository.store.read()?;
        // A failure of `teardown` has been shown already, and puts nobody's work at risk.
        let _ = self.tear_down();
        let status = self.status()?;
        status.clear(self.repository, &state, Intent::Discard)?;
        let inventory = status.inventory(self.repository, &state, BuildCaches::Search)?;
        let copies = spares::copies_of(&status.baseline, &self.worktree.path);
        self.clear_out(&status, &self.plan_clearing(&inventory))?;
        step();
        // A trial worktree becomes a spare whenever the worktrees of teammates or tasks do.
        let settings = state.settings(&self.worktree);
        let tasks = spares::in_root(&self.repository.store, User::Task, self.worktree.root())?;
        if let Ok(inspection) = status.inspection()
            && let Some(head) = inspection.head.commit
            && (settings.spares > 0 || !tasks.is_empty())
        {
            let leaving = RemovedWorktree {
                worktree: &self.worktree,
                user: User::Trial,
                head,
                inventory: &inventory,
                copies,
                baseline: &status.baseline,
                git_dir: &inspection.git_dir,
            };
            // A spare only saves time. It cannot be made across file systems, for one.
            let _ = safety::keep_trial_as_spare(self.repository, leaving, settings);
        }
        safety::remove_unused(self.repository, &self.worktree)?;
        if let Some(root) = root_above_private(&self.worktree) {
            let _held = self.repository.store.hold()?;
            checkout::release_root(self.repository, root);
        }
        Ok(())
    }
}
