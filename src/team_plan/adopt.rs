//! Checks the worktree that `--adopt` names, which something else has made.

use std::path::Path;

use super::request::Request;
use crate::error::Result;
use crate::git::{self, Head, Location, Oid};
use crate::names::{Branch, Name};
use crate::problem::StartProblem;
use crate::store::{State, Teammate};
use crate::system::disk;
use crate::team::{Repository, WorktreeGitDir};

/// The worktree that is to become a teammate's.
pub struct Adoption {
    pub location: Location,
    /// A worktree with a detached HEAD has no branch, and gets the teammate's usual one.
    pub branch: Option<Branch>,
    pub tip: Oid,
}

/// Returns the main checkout if the worktree to adopt is the very one that the user is in.
pub fn lead_for(repository: &Repository, request: &Request) -> Option<Location> {
    let is_here =
        disk::resolve(&repository.cwd.join(request.adopt.as_ref()?)) == repository.here.top;
    let common = &repository.here.common;
    // The main checkout is the folder around the common directory or, if bare, that directory.
    let folders = common.parent().into_iter().chain([&**common]);
    folders
        .filter_map(Location::at)
        .find(|main| is_here && main.git_dir == *common)
}

impl Adoption {
    /// Checks the worktree to adopt. Returns `None` without `--adopt`, or if the teammate has
    /// that worktree already.
    pub fn find(
        repository: &Repository,
        state: &State,
        request: &Request,
    ) -> Result<Option<Adoption>> {
        let Some(typed) = &request.adopt else {
            return Ok(None);
        };
        let path = &disk::resolve(&repository.cwd.join(typed));
        let refuse = |why: &str| Err(StartProblem::CannotAdopt { path, why }.into());
        let [(name, _)] = &request.teammates[..] else {
            return refuse("it takes exactly one teammate's name");
        };
        match state.find(name) {
            Some(teammate) if *teammate.path == **path => return Ok(None),
            Some(_) => return refuse(&format!("{name} has a worktree already")),
            None if repository.caller(state).is_some() => {
                return refuse("only the lead can adopt one");
            }
            None => {}
        }
        let Some(location) =
            Location::at(path).filter(|found| found.common == repository.here.common)
        else {
            return refuse("it is not the top of a worktree of this repository");
        };
        let head = Head::read(&location.git_dir)?;
        let is_lead = state
            .teams
            .iter()
            .any(|team_settings| *team_settings.lead == **path);
        if location.git_dir == location.common {
            refuse("it is the main checkout")
        } else if let Some(other) = state.worktrees().find(|worktree| *worktree.path == **path) {
            refuse(&format!("it is {}'s already", other.name))
        } else if is_lead {
            refuse("it is the lead checkout of a team")
        } else if let Some(operation) = git::operation_in(&location.git_dir) {
            refuse(&format!("it is in the middle of a {operation}"))
        } else if Location::registered_top(&location.git_dir).as_ref() != Some(path) {
            refuse("git has it registered elsewhere, which `git worktree repair` mends")
        } else if WorktreeGitDir::at(location.git_dir.clone())
            .name()
            .contains(['"', '#', ';'])
        {
            refuse("git's name for it has a character that its config cannot hold")
        } else if let Some(tip) = head.commit {
            let branch = head.branch;
            Ok(Some(Adoption {
                location,
                branch,
                tip,
            }))
        } else {
            refuse("its branch has no commit")
        }
    }

    /// Moves a planned teammate into the worktree.
    pub fn settle(&self, teammate: &mut Teammate) {
        teammate.adopted_into = Some(teammate.root().into());
        teammate.path = self.location.top.as_path().into();
        teammate.git_dir = Some(WorktreeGitDir::at(self.location.git_dir.clone()).name());
    }
}

/// Suggests the command that adopts a worktree, under the name of its folder.
pub fn command_for(state: &State, top: &Path) -> crate::hint::Command {
    let folder = top.file_name().unwrap_or_default().to_string_lossy();
    let is_free = |name: &Name| {
        state
            .worktrees()
            .all(|worktree| !worktree.name.clashes_with(name))
    };
    crate::command![
        "teamtree",
        "up",
        Name::first_free(&folder, is_free),
        "--adopt",
        top
    ]
}
