//! Watches a run of `setup`, and notes in the baseline what it has changed.
//!
//! `setup = "npm install"` may rewrite `package-lock.json`. If that counted as work, every teammate
//! would be blamed for a file that it does not own.

use std::collections::{BTreeMap, BTreeSet};

use crate::error::Result;
use crate::git::{ChangeKind, Extent, Head, Oid, Repo, Status};
use crate::inventory::packages::{self, Install, Packages};
use crate::inventory::{Baseline, Fingerprint, SetupChange, SetupState};
use crate::paths::RepoPath;
use crate::store::{Worktree, set_aside};
use crate::system::disk::{self, FsTime};
use crate::team::{Progress, Repository, WorktreeGitDir};
use crate::text;

/// Whether anyone can have worked in a worktree yet.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    New,
    InUse,
}

/// One run of `setup` that has begun.
pub struct SetupRun<'a> {
    repo: &'a Repo,
    worktree: &'a Worktree,
    git_dir: WorktreeGitDir,
    stage: Stage,
    head: Option<Oid>,
    /// The uncommitted paths that were the teammate's work before the run.
    work: BTreeSet<RepoPath>,
    untouched_copies: Vec<RepoPath>,
    /// The packages that were not as installed before the run, each with the file system time from
    /// which it has patches, if it has any. No install is sure to fix them.
    altered_packages: BTreeMap<RepoPath, Option<FsTime>>,
}

impl<'a> SetupRun<'a> {
    /// Notes how the worktree stands before the run.
    ///
    /// An install may overwrite what someone has written into the packages, so a copy of that is set
    /// aside in the store of `keeper`.
    pub fn start(
        keeper: &Repository,
        repo: &'a Repo,
        worktree: &'a Worktree,
        git_dir: WorktreeGitDir,
        stage: Stage,
    ) -> Result<SetupRun<'a>> {
        let top = &worktree.path;
        let baseline = Baseline::read(&git_dir)?;
        let (mut work, mut altered_packages) = (BTreeSet::new(), BTreeMap::new());
        if stage == Stage::InUse {
            let status = repo.status(top, &git_dir.path, Extent::Everything)?;
            work = changed_files(&status);
            work.retain(|path| baseline.setup_change(top, path).is_none());
            for folder in packages::folders_among(top, &status.ignored) {
                let found = Packages::examine(top, &folder, baseline.packages.get(&folder));
                set_aside_copies(keeper, worktree, &found.findings.written)?;
                if !found.are_intact || found.patched_since().is_some() {
                    altered_packages.insert(folder, found.patched_since());
                }
            }
        }
        let mut untouched_copies: Vec<RepoPath> = baseline.copies.keys().cloned().collect();
        untouched_copies.retain(|path| baseline.is_untouched(top, path));
        // A run that fails or is cut short must be repeated.
        Baseline::mark_setup_as_due(&git_dir)?;
        Ok(SetupRun {
            head: Head::read(&git_dir.path)?.commit,
            repo,
            worktree,
            git_dir,
            stage,
            work,
            untouched_copies,
            altered_packages,
        })
    }

    /// Records what has changed since the start, and how `setup` now stands.
    pub fn finish(self, state: SetupState) -> Result<()> {
        let top = &self.worktree.path;
        let status = self
            .repo
            .status(top, &self.git_dir.path, Extent::Everything)?;
        Baseline::update(&self.git_dir, |baseline| {
            self.note_changes(baseline, &status);
            self.accept_edited_copies(baseline);
            baseline.setup = state;
            baseline.set_up_for = self.head;
            self.note_installs(baseline, &status)
        })?
    }

    fn note_changes(&self, baseline: &mut Baseline, status: &Status) {
        let top = &self.worktree.path;
        let earlier = std::mem::take(&mut baseline.by_setup);
        for path in changed_files(status).difference(&self.work) {
            // What cannot be read, or is no file, stays the teammate's to deal with.
            let left = match Fingerprint::of(top, path) {
                Ok(None) if !disk::exists(&top.join(path)) => None,
                Ok(Some(fingerprint)) => Some(fingerprint),
                _ => continue,
            };
            let was_alone =
                self.stage == Stage::New || earlier.get(path).is_some_and(|old| old.was_alone);
            let change = SetupChange { left, was_alone };
            baseline.by_setup.insert(path.clone(), change);
        }
    }

    /// Lets the copies that `setup` edited count as untouched.
    fn accept_edited_copies(&self, baseline: &mut Baseline) {
        let top = &self.worktree.path;
        for path in &self.untouched_copies {
            // In a worktree in use, an edit of any other copy may be the teammate's.
            if let Some(copy) = baseline.copies.get_mut(path)
                && (self.stage == Stage::New || copy.is_edited_by_setup)
                && let Ok(now @ Some(_)) = Fingerprint::of(top, path)
                && now != copy.placed
            {
                baseline.earlier_copies.extend(copy.digests().cloned());
                copy.placed = now;
                copy.is_edited_by_setup = true;
            }
        }
    }

    fn note_installs(&self, baseline: &mut Baseline, status: &Status) -> Result<()> {
        let top = &self.worktree.path;
        let earlier = std::mem::take(&mut baseline.packages);
        for folder in packages::folders_among(top, &status.ignored) {
            let copied_from = earlier.get(&folder).and_then(|install| install.copied_from);
            let mut install = Install::record(top, &folder, copied_from)?;
            if let Some(first_patch) = self.altered_packages.get(&folder) {
                install.digest = None;
                install.finished = first_patch.unwrap_or(install.finished);
            }
            if baseline.setup == SetupState::Due
                || packages::rely_on_output(top, &folder, &status.ignored, baseline)
            {
                install.digest = None;
            }
            baseline.packages.insert(folder, install);
        }
        Ok(())
    }
}

fn set_aside_copies(keeper: &Repository, worktree: &Worktree, patches: &[RepoPath]) -> Result<()> {
    if patches.is_empty() {
        return Ok(());
    }
    let folder = set_aside::copy(&keeper.store, &worktree.name, &worktree.path, patches)?;
    let message = format!(
        "setup may overwrite {}, so there is a copy for seven days in {}",
        text::list(patches),
        text::path(&folder)
    );
    keeper.report(Progress::Output(&worktree.name, message.as_bytes()));
    Ok(())
}

fn changed_files(status: &Status) -> BTreeSet<RepoPath> {
    let is_file = |kind| matches!(kind, ChangeKind::Tracked | ChangeKind::Untracked);
    let files = status.changes.iter().filter(|change| is_file(change.kind));
    files.map(|change| change.path.clone()).collect()
}
