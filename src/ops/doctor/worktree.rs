//! Checks one teammate: its lead, its branch, its folder, its commit guard and its target.

use std::path::{Path, PathBuf};

use super::findings::Doctor;
use crate::checkout::{self, commit_guard, submodules};
use crate::error::Result;
use crate::git::{Head, Location, RefChange};
use crate::hint::Hint;
use crate::problem::doctor_fix;
use crate::store::{State, Teammate};
use crate::system::disk;
use crate::team::{Repository, WorktreeGitDir};
use crate::{command, text};

impl Doctor<'_> {
    pub(super) fn check_teammate(&mut self, teammate: &Teammate) -> Result<()> {
        let repository = self.repository;
        let name = Some(&teammate.name);
        // Each repair may change the teammate's record, so each check reads it anew.
        let current = || repository.store.read()?.get(&teammate.name).cloned();
        self.check_lead(&current()?)?;
        let Ok(git_dir) = repository.git_dir_of(teammate) else {
            let problem = format!("git no longer has its worktree {}", teammate.path);
            let forget = "to forget it, and leave its folder and branch as they are";
            let discard = command!["teamtree", "cleanup", "--discard", teammate.name];
            self.advise(name, problem, Hint::run(forget, discard));
            return Ok(());
        };
        if self.check_branch(teammate, &git_dir)? && self.check_folder(&current()?, &git_dir) {
            let teammate = current()?;
            if let Some(location) = Location::at(&teammate.path) {
                location.prove()?;
            }
            if !commit_guard::is_on(repository, &teammate)? {
                let turn_on = || {
                    repository
                        .store
                        .update(|_| commit_guard::reinstall(repository, &teammate))
                };
                self.mend(
                    name,
                    "its commit guard is off or out of date".into(),
                    "turn it on",
                    turn_on,
                );
            }
            self.check_isolation(&teammate)?;
        }
        if let Some(target) = &teammate.target
            && repository.git()?.tip(target)?.is_none()
        {
            let up = command!["teamtree", "up", teammate.name, "--into", "BRANCH"];
            self.advise(name, format!("its target {target} no longer exists"), up);
        }
        Ok(())
    }

    fn check_lead(&mut self, teammate: &Teammate) -> Result<()> {
        let repository = self.repository;
        if repository.lead_of(teammate).is_ok() {
            return Ok(());
        }
        let name = Some(&teammate.name);
        let problem = format!("its lead checkout is no longer at {}", teammate.lead);
        if repository.store.read()?.at(&repository.here.top).is_some() {
            let remedy = "run `teamtree doctor --fix` in the checkout that is to lead";
            self.advise(name, problem, remedy);
            return Ok(());
        }
        self.mend(name, problem, "make this checkout its lead", || {
            let mut state = repository.store.lock()?;
            change_lead(&mut state, &teammate.lead, &repository.here.top);
            state.save()
        });
        Ok(())
    }

    /// Returns whether the branch is there now.
    fn check_branch(&mut self, teammate: &Teammate, git_dir: &WorktreeGitDir) -> Result<bool> {
        let repo = self.repository.git()?;
        let branch = teammate.branch();
        if repo.tip(&branch)?.is_some() {
            return Ok(true);
        }
        let last_seen = Head::read(&git_dir.path)?
            .commit
            .or(repo.last_head(&git_dir.path));
        let tip = last_seen.unwrap_or(teammate.base);
        let problem = format!("its branch {branch} is gone");
        let remedy = format!(
            "make it again at {}, where its worktree last was",
            tip.short()
        );
        let create = || repo.change_refs([RefChange::Create(branch.reference(), tip)]);
        Ok(self.mend(Some(&teammate.name), problem, &remedy, create))
    }

    /// Returns whether the folder is there now, and linked to the repository.
    fn check_folder(&mut self, teammate: &Teammate, git_dir: &WorktreeGitDir) -> bool {
        let repository = self.repository;
        let name = Some(&teammate.name);
        let path = &teammate.path;
        if git_dir.is_linked_from(path) {
            true
        } else if let Some(top) = find_moved(repository, teammate, git_dir) {
            let problem = format!("its worktree was moved to {}", text::path(&top));
            self.mend(name, problem, "follow it there", || {
                link_to(repository, teammate, git_dir, &top)
            })
        } else if teammate.is_out_of_sight() {
            // A second folder in its place would take over git's records of the real one.
            let problem = format!("its folder {path} is out of sight, as from a container");
            let text = "run this where it can be seen. If it was deleted";
            let make_room = command!["mkdir", "-p", teammate.out()];
            self.advise(name, problem, Hint::run(text, make_room).then(doctor_fix()));
            false
        } else if !disk::exists(path) {
            let remedy = "check it out again, with what was committed and staged";
            self.mend(name, format!("its folder {path} is gone"), remedy, || {
                disk::create_folder(path)?;
                link_to(repository, teammate, git_dir, path)?;
                checkout::refill(repository, teammate, git_dir)
            })
        } else if disk::is_folder(path) && Location::at(path).is_none() {
            let problem = format!("{path} has lost its link to the repository");
            self.mend(name, problem, "link it again", || {
                link_to(repository, teammate, git_dir, path)
            })
        } else {
            let remedy = "move that away, and run this again";
            self.advise(name, format!("something else is at {path}"), remedy);
            false
        }
    }
}

/// Makes `top` the teammate's worktree, for both git and teamtree.
fn link_to(
    repository: &Repository,
    teammate: &Teammate,
    git_dir: &WorktreeGitDir,
    top: &Path,
) -> Result<()> {
    let repo = repository.git()?;
    repo.relink(&git_dir.path, top)?;
    submodules::relink(repo, &git_dir.path, top)?;
    let mut state = repository.store.lock()?;
    state.worktree_mut(teammate.id)?.path = top.into();
    state.save()
}

fn change_lead(state: &mut State, old: &Path, new: &Path) {
    for team_settings in state
        .teams
        .iter_mut()
        .filter(|team_settings| *team_settings.lead == *old)
    {
        team_settings.lead = new.into();
    }
    for worktree in state
        .worktrees_mut()
        .filter(|worktree| *worktree.lead == *old)
    {
        worktree.lead = new.into();
    }
}

/// Finds a worktree that was moved. It looks at the path that git has registered, at the current
/// checkout, and two levels deep beside the folder of the worktrees.
fn find_moved(
    repository: &Repository,
    teammate: &Teammate,
    git_dir: &WorktreeGitDir,
) -> Option<PathBuf> {
    let children = |folder: &Path| disk::children(folder).unwrap_or_default();
    let mut places: Vec<PathBuf> = Location::registered_top(&git_dir.path)
        .into_iter()
        .collect();
    places.push(repository.here.top.clone());
    let beside_root = teammate.root().parent().map(children).unwrap_or_default();
    places.extend(beside_root.iter().cloned());
    places.extend(beside_root.iter().flat_map(|folder| children(folder)));
    places.into_iter().find(|top| git_dir.is_linked_from(top))
}
