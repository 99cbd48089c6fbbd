//! Tells the user of a team without `setup` that its worktrees have no dependencies.
//!
//! The lead has `node_modules`, `up` leaves that behind, and the teammate's first test would fail.

use super::RepoPlan;
use super::request::Change;
use crate::checkout::tasks;
use crate::error::Result;
use crate::git::Repo;
use crate::hint::Hint;
use crate::paths::RepoPath;
use crate::project;
use crate::tools;
use crate::{command, text};

pub(super) fn hint(repo: &Repo, plan: &RepoPlan) -> Result<Option<Hint>> {
    let mut teammates: Vec<_> = plan.with(Change::Created).collect();
    teammates.retain(|teammate| {
        teammate.adopted_into.is_none()
            && teammate.runs_commands
            && tasks::setup_of(teammate, &plan.settings).is_none()
            && !matches!(crate::checkout::home::setup_of(teammate), Ok(Some(_)))
    });
    let top = &plan.team_settings.lead;
    let holds_packages = |folder: &RepoPath| tools::holds_dependencies(&top.join(folder));
    // A virtual environment may ignore itself, so that git lists only what it holds.
    let folders = plan.lead.status.ignored_folders.iter().cloned();
    let mut missing: Vec<_> = folders
        .chain([".venv", "venv"].map(RepoPath::new))
        .collect();
    missing.sort();
    missing.dedup();
    missing.retain(|folder| holds_packages(folder) && !plan.carry_plan.items.contains_key(folder));
    if teammates.is_empty() || missing.is_empty() {
        return Ok(None);
    }
    let lack = format!("A new worktree has no {}", text::list(missing));
    let hint = match project::install_command(top, &repo.files(plan.base)?) {
        Some(install) => {
            let up =
                command!["teamtree", "up"].args(teammates.iter().map(|teammate| &teammate.name));
            Hint::run(
                format!("{lack}. To install the dependencies"),
                up.args(["--setup", &install]),
            )
        }
        None => format!("{lack}. Name the command that installs that with --setup.").into(),
    };
    Ok(Some(hint))
}
