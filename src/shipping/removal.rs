//! Takes away one worktree of a teammate whose work has landed, or is given up.

use crate::agents::AgentRecord;
use crate::checkout::{home, tasks};
use crate::error::Result;
use crate::integrate::{self, RepoStatus, TeammateStatus};
use crate::inventory::{BuildCaches, Fate};
use crate::names::Id;
use crate::paths::{DiskPath, RepoPath};
use crate::problem::CheckoutProblem;
use crate::safety::{self, Intent, WorktreeStatus};
use crate::store::{State, Teammate, log, set_aside};
use crate::system::disk;
use crate::system::processes::Callers;
use crate::team::Progress;

/// The files of a removed worktree that are kept.
#[derive(Default)]
pub struct Saved {
    pub rescued: KeptFiles,
    pub set_aside: KeptFiles,
}

/// Some files, and where they are now.
#[derive(Default)]
pub struct KeptFiles {
    pub paths: Vec<RepoPath>,
    pub bytes: u64,
    /// A dry run has none.
    pub folder: Option<DiskPath>,
}

impl KeptFiles {
    /// Measures the paths, which lie below `top`.
    fn below(top: &std::path::Path, paths: Vec<RepoPath>) -> KeptFiles {
        KeptFiles {
            bytes: paths.iter().map(|path| disk::size(&top.join(path))).sum(),
            paths,
            folder: None,
        }
    }
}

/// Tells what a removal would keep, once the files in `committed` have been committed.
pub fn foresee(
    repo_status: &RepoStatus,
    teammate_status: &TeammateStatus,
    committed: &[RepoPath],
) -> Result<Saved> {
    let (repository, worktree) = (repo_status.repository, &teammate_status.worktree);
    worktree.clear(repository, repo_status.state, Intent::Discard)?;
    let inventory = worktree.inventory(repository, repo_status.state, BuildCaches::Search)?;
    let mut rescued = inventory.at_removal(Fate::Rescue);
    rescued.retain(|path| committed.binary_search(path).is_err());
    Ok(Saved {
        rescued: KeptFiles::below(&worktree.teammate.path, rescued),
        set_aside: KeptFiles::below(
            &worktree.teammate.path,
            inventory.at_removal(Fate::SetAside),
        ),
    })
}

/// Runs `teardown`, and removes the worktree as a part of the operation that `undo` takes back.
pub fn remove(
    repo_status: &RepoStatus,
    teammate_status: &TeammateStatus,
    intent: Intent,
    callers: Callers,
    operation: Id,
) -> Result<Saved> {
    let (repository, state) = (repo_status.repository, repo_status.state);
    integrate::record(repository, &repo_status.history.observed)?;
    if intent == Intent::Finished {
        integrate::record(repository, teammate_status.observed.as_slice())?;
        integrate::confirm_landed(repository, teammate_status)?;
    }
    let worktree = tear_down(repo_status, &teammate_status.worktree, intent, callers)?;
    repository.report(Progress::Working(&format!(
        "Removing {}",
        teammate_status.name()
    )));
    let clearance = worktree.clear(repository, state, intent)?;
    let agent = repository
        .git_dir_of(&worktree.teammate)
        .and_then(|git_dir| AgentRecord::read(&git_dir));
    let removed = safety::remove(repository, clearance, Some(operation))?;
    if let Some(pane) = agent.ok().and_then(|agent| agent.run.pane) {
        pane.close_if_dead(&worktree.teammate);
    }
    repository.log(state, log::Kind::Remove, teammate_status.name().as_str());
    let Some(rescue) = removed.rescue else {
        return Ok(Saved::default());
    };
    let folder = set_aside::folder(&repository.store, &rescue.id);
    Ok(Saved {
        rescued: KeptFiles {
            paths: [&rescue.saved.kept[..], &removed.late].concat(),
            bytes: rescue.size(&repository.store),
            folder: Some(rescue.folder(&repository.store).into()),
        },
        set_aside: KeptFiles {
            folder: Some(folder.clone().into()),
            ..KeptFiles::below(&folder, rescue.saved.set_aside.clone())
        },
    })
}

/// Runs `teardown`, and returns the worktree's status as it is afterwards.
fn tear_down(
    repo_status: &RepoStatus,
    worktree: &WorktreeStatus,
    intent: Intent,
    callers: Callers,
) -> Result<WorktreeStatus> {
    let (repository, teammate) = (repo_status.repository, &worktree.teammate);
    let name = &teammate.name;
    if worktree.inspection().is_err() || !has_teardown(repo_status.state, teammate) {
        return Ok(worktree.clone());
    }
    if let Err(error) =
        tasks::run_teardown(repository, teammate, repo_status.state.settings(teammate))
        && intent != Intent::Discard
    {
        let cause = error.message();
        return Err(CheckoutProblem::TeardownFailed { name, cause }.into());
    }
    let after = safety::look(repository, &[teammate], callers)?.swap_remove(0);
    if intent == Intent::Finished && after.tip != worktree.tip {
        let during = "its teardown";
        return Err(CheckoutProblem::ChangedMeanwhile { name, during }.into());
    }
    Ok(after)
}

/// Tells whether a `teardown` runs for a worktree: its repository's own, or a plain folder's.
pub fn has_teardown(state: &State, teammate: &Teammate) -> bool {
    tasks::teardown_of(teammate, state.settings(teammate)).is_some()
        || home::teardown_of(teammate).is_some()
}
