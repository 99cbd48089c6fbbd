//! What new worktrees take from the lead checkout.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use crate::carry::{self, CarryPlan};
use crate::error::Result;
use crate::git::Extent;
use crate::git::{Location, Oid, Repo, Status, WorkTree};
use crate::store::{CarrySettings, Worktree};
use crate::system::disk;
use crate::team::{Repository, WorktreeGitDir};

/// The folder in a git directory where git-crypt keeps its keys.
pub const CRYPT_KEYS: &str = "git-crypt";

/// The lead checkout, as it was when it was inspected.
pub struct Lead {
    pub location: Location,
    /// This is empty for a bare repository.
    pub status: Status,
    hooks: PathBuf,
}

impl Lead {
    pub fn inspect(repo: &Repo, location: &Location) -> Result<Lead> {
        let checkout = WorkTree(&location.top);
        let status = || {
            if location.has_work_tree()? {
                repo.status(&location.top, &location.git_dir, Extent::Everything)
            } else {
                Ok(Status::default())
            }
        };
        let hooks = || {
            location.prove()?;
            checkout.hooks_folder()
        };
        let (status, hooks) = rayon::join(status, hooks);
        Ok(Lead {
            location: location.clone(),
            hooks: hooks?,
            status: status?,
        })
    }

    pub fn plan_carry(&self, settings: &CarrySettings) -> Result<CarryPlan> {
        carry::select(&self.location.top, &self.status, settings, &self.hooks)
    }

    /// Plans for one worktree, which gets nothing if it was made with `--no-carry`.
    pub fn plan_carry_for(
        &self,
        worktree: &Worktree,
        settings: &CarrySettings,
    ) -> Result<CarryPlan> {
        if worktree.carries {
            self.plan_carry(settings)
        } else {
            Ok(CarryPlan::default())
        }
    }

    /// Gives a worktree the keys of git-crypt, which looks in each worktree's own git directory.
    ///
    /// They are copied, since `git-crypt lock` would delete the lead's through a link.
    pub(super) fn lend_crypt_keys(&self, git_dir: &WorktreeGitDir) -> Result<()> {
        for leads_git_dir in [&self.location.git_dir, &self.location.common] {
            let keys = leads_git_dir.join(CRYPT_KEYS);
            if keys.is_dir() {
                return disk::copy_all(&disk::resolve(&keys), &git_dir.path.join(CRYPT_KEYS));
            }
        }
        Ok(())
    }

    /// Runs the lead's `post-checkout` hook in each worktree, as `git worktree add` would.
    pub fn run_post_checkout(
        &self,
        repo: &Repo,
        worktrees: &[Worktree],
        commit: Oid,
    ) -> Result<()> {
        // Newer gits also take hooks from their settings.
        let has_hook = self.hooks.join("post-checkout").exists()
            || repo.config()?.subsections("hook", "event").next().is_some();
        if has_hook {
            // Such a hook often installs packages, which would run a stranger's code.
            let is_trusted = |worktree: &&Worktree| worktree.runs_commands || worktree.carries;
            for worktree in worktrees.iter().filter(is_trusted) {
                let work_tree = worktree.work_tree();
                work_tree.run_post_checkout(repo, &self.hooks, commit)?;
            }
        }
        Ok(())
    }
}

/// The lead checkouts that a command has inspected, so that each is read once for a whole team.
#[derive(Default)]
pub struct Leads(Mutex<Vec<Arc<Lead>>>);

impl Leads {
    pub fn of(&self, repository: &Repository, worktree: &Worktree) -> Result<Arc<Lead>> {
        let location = repository.lead_of(worktree)?;
        let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(lead) = known.iter().find(|lead| lead.location.top == location.top) {
            return Ok(Arc::clone(lead));
        }
        let lead = Arc::new(Lead::inspect(repository.git()?, &location)?);
        known.push(Arc::clone(&lead));
        Ok(lead)
    }
}
