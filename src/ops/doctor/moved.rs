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
    pub(super) fn check_home(&mut self, state: State) -> bool {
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

/// The worktrees are the original's. Only git's folders for them were copied, and are put aside.
fn forget_team(repository: &Repository, state: &State) -> Result<()> {
    for admin in state.worktrees().filter_map(|it| repository.admin(it).ok()) {
        disk::move_all(
            &admin.0,
            &repository.store.path("copied").join(admin.name()),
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
        if let Ok(admin) = repository.admin(worktree)
            && let Some(top) = moved.find_worktree(worktree, &admin)
        {
            // If this fails, the check of that one teammate finds its link broken and says why.
            if repository.git()?.relink(&admin.0, &top).is_ok() {
                submodules::relink(repository.git()?, &admin.0, &top)
                    .map_err(|error| error.within(text::path(&top)))?;
            }
            worktree.path = top.into();
        }
    }
    state.home = repository.here.common.clone().into();
    let mut intact: Vec<Worktree> = state.worktrees().cloned().collect();
    intact.retain(|worktree| worktree.is_ready() && repository.admin(worktree).is_ok());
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
        let is_ours =
            |top: &PathBuf| Location::at(top).is_some_and(|it| it.common == self.here.common);
        let found = self.places(old).into_iter().find(is_ours);
        found.unwrap_or_else(|| self.here.top.clone())
    }

    fn find_worktree(&self, worktree: &Worktree, admin: &WorktreeGitDir) -> Option<PathBuf> {
        let old_admin = self.old_common.join("worktrees").join(admin.name());
        let is_its_link = |link: PathBuf| {
            link == old_admin || link == admin.0 || (!link.exists() && link.ends_with(admin.name()))
        };
        let mut beside_lead = worktree.lead.as_os_str().to_owned();
        beside_lead.push(format!(".teamtree/{}", worktree.name));
        let mut places = self.places(&worktree.path);
        places.push(beside_lead.into());
        let is_it = |top: &PathBuf| Location::link_in(top).is_some_and(is_its_link);
        places.into_iter().find(is_it)
    }
}
