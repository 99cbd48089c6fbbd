//! Deals with a repository that was moved or copied while a team was up.
//!
//! Only the old and the new place of git's common directory are known. From those, the worktrees
//! are looked for under each folder that may have been the one to move:
//!
//! ```text
//! old  /src/shop/.git      /src/shop.teamtree/api
//! new  /work/shop/.git     so /src may have become /work, with /work/shop.teamtree/api in it
//! ```

use std::path::{Path, PathBuf};

use super::findings::Doctor;
use crate::checkout::{commit_guard, submodules};
use crate::error::Result;
use crate::git::Location;
use crate::store::{State, Store, Worktree};
use crate::system::disk;
use crate::team::{Repository, WorktreeGitDir};
use crate::text;

impl Doctor<'_> {
    /// Returns whether the state is now that of this repository, in its present place.
    pub(super) fn check_not_moved(&mut self, state: State) -> bool {
        let repository = self.repository;
        let old = state.home.clone();
        if *old == repository.here.common || state.worktrees().next().is_none() {
            true
        } else if Store::at(&old).exists() {
            let problem = format!("this repository is a copy of {old}, whose team it lists");
            self.mend(None, problem, "forget that team here", || {
                forget_team(repository, &state)
            })
        } else {
            let problem = format!("this repository was moved from {old}");
            let remedy = "link its worktrees to the new place";
            self.mend(None, problem, remedy, || follow_move(repository, state))
        }
    }
}

/// Empties the state of a copied repository. The worktrees belong to the original. Only their git
/// directories were copied, and those are set aside.
fn forget_team(repository: &Repository, state: &State) -> Result<()> {
    for git_dir in state
        .worktrees()
        .filter_map(|worktree| repository.git_dir_of(worktree).ok())
    {
        disk::move_all(
            &git_dir.path,
            &repository.store.path("copied").join(git_dir.name()),
        )?;
    }
    let empty = State::new(&repository.here.common);
    repository.store.lock_to_replace(empty)?.save()
}

fn follow_move(repository: &Repository, mut state: State) -> Result<()> {
    let old_common = state.home.clone();
    let moved = Move {
        old_common: &old_common,
        here: &repository.here,
    };
    for team_settings in &mut state.teams {
        team_settings.lead = moved.find_lead(&team_settings.lead).into();
    }
    for worktree in state.worktrees_mut() {
        worktree.lead = moved.find_lead(&worktree.lead).into();
        if let Ok(git_dir) = repository.git_dir_of(worktree)
            && let Some(top) = moved.find_worktree(worktree, &git_dir)
        {
            // If this fails, the check of that one teammate finds its link broken and says why.
            if repository.git()?.relink(&git_dir.path, &top).is_ok() {
                submodules::relink(repository.git()?, &git_dir.path, &top)
                    .map_err(|error| error.within(text::path(&top)))?;
            }
            worktree.path = top.into();
        }
    }
    state.home = repository.here.common.clone().into();
    let mut intact: Vec<Worktree> = state.worktrees().cloned().collect();
    intact.retain(|worktree| worktree.is_ready() && repository.git_dir_of(worktree).is_ok());
    let mut locked = repository.store.lock_to_replace(state)?;
    commit_guard::install(repository, &intact)?;
    locked.save()
}

/// Where the repository was, and where it is.
struct Move<'a> {
    old_common: &'a Path,
    here: &'a Location,
}

impl Move<'_> {
    /// Lists where something may be now that was at `path`, starting with that same place.
    fn places(&self, path: &Path) -> Vec<PathBuf> {
        let mut places = vec![path.to_owned()];
        for (old, new) in self
            .old_common
            .ancestors()
            .zip(self.here.common.ancestors())
        {
            if let Ok(rest) = path.strip_prefix(old) {
                places.push(new.iter().chain(rest).collect());
            }
            // Nothing above a folder that has a new name can have moved along with it.
            if old.file_name() != new.file_name() {
                break;
            }
        }
        places
    }

    fn find_lead(&self, old: &Path) -> PathBuf {
        let is_ours = |top: &PathBuf| {
            Location::at(top).is_some_and(|location| location.common == self.here.common)
        };
        let found = self.places(old).into_iter().find(is_ours);
        found.unwrap_or_else(|| self.here.top.clone())
    }

    fn find_worktree(&self, worktree: &Worktree, git_dir: &WorktreeGitDir) -> Option<PathBuf> {
        let old_git_dir = self.old_common.join("worktrees").join(git_dir.name());
        let leads_to_git_dir = |link: PathBuf| {
            link == old_git_dir
                || link == git_dir.path
                || (!link.exists() && link.ends_with(git_dir.name()))
        };
        let mut beside_lead = worktree.lead.as_os_str().to_owned();
        beside_lead.push(format!(".teamtree/{}", worktree.name));
        let mut places = self.places(&worktree.path);
        places.push(beside_lead.into());
        let holds_worktree = |top: &PathBuf| Location::link_in(top).is_some_and(leads_to_git_dir);
        places.into_iter().find(holds_worktree)
    }
}
