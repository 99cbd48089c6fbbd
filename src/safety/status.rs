//! One look at a worktree: what it holds, who is using it, and what that stands in the way of.

use std::collections::BTreeSet;
use std::path::PathBuf;

use rayon::prelude::*;

use super::inspect::{Inspection, inspect};
use super::sorting;
use super::turn;
use crate::error::{Error, Result};
use crate::git::{Change, ChangeKind, Location, Oid, Selection};
use crate::inventory::{Baseline, BuildCaches, Inventory};
use crate::paths::RepoPath;
use crate::problem::{CheckoutProblem, Uncommittable};
use crate::store::State;
use crate::store::Teammate;
use crate::system::disk::FsTime;
use crate::system::processes::{Callers, Process, ProcessTable};
use crate::team::Repository;
use crate::text;

/// What a worktree holds, or the reason why that is not known.
#[derive(Clone)]
pub enum Contents {
    Known(Box<Inspection>),
    /// It may hold anything, so it never counts as clean.
    Unknown(Error),
}

/// A teammate's worktree, as it was at one moment.
#[derive(Clone)]
pub struct WorktreeStatus {
    pub teammate: Teammate,
    /// The tip of its branch, unless that is gone.
    pub tip: Option<Oid>,
    pub contents: Contents,
    /// What teamtree and `setup` have put into it. If that cannot be read, the contents are unknown too.
    pub baseline: Baseline,
    pub processes: Vec<Process>,
    /// Whether each of those processes is a shell in which this command was typed.
    are_own_shells: bool,
    /// The agent host in which its agent is in the middle of a turn.
    pub host: Option<Process>,
    /// The worktrees of this repository that lie inside it.
    nested: Vec<PathBuf>,
    /// Whether another command is making or removing it.
    is_busy: bool,
    /// Anything that changed from this file system time on may have been missed.
    pub(super) since: FsTime,
    /// How processes were looked for.
    pub(super) callers: Callers,
}

/// Looks at worktrees side by side. Trouble with one of them shows only in that one's status.
pub fn look(
    repository: &Repository,
    teammates: &[&Teammate],
    callers: Callers,
) -> Result<Vec<WorktreeStatus>> {
    if teammates.is_empty() {
        return Ok(Vec::new());
    }
    let repo = repository.git()?;
    // Where nothing can be written, every file counts as changed since, so none is deleted unseen.
    let since = FsTime::now_in(&repository.store.path("")).unwrap_or(FsTime::EVER);
    let process_table = ProcessTable::take(callers)?;
    let git_dirs = match callers {
        Callers::OnlyTheWork => Vec::new(),
        Callers::Count | Callers::Overlook | Callers::OverlookShell => repo.worktree_git_dirs()?,
    };
    let registered: Vec<PathBuf> = git_dirs
        .iter()
        .filter_map(|git_dir| Location::registered_top(git_dir))
        .collect();
    let own_worktree = std::env::var_os("TEAMTREE_PATH").map(PathBuf::from);

    let look_at = |teammate: &&Teammate| {
        let is_nested = |top: &&PathBuf| {
            top.starts_with(&teammate.path) && **top != *teammate.path && top.exists()
        };
        let is_asking = matches!(callers, Callers::Overlook | Callers::OnlyTheWork)
            || own_worktree
                .as_ref()
                .is_some_and(|own| own.starts_with(teammate.home()));
        let processes = processes_using(&process_table, teammate);
        let baseline = repository
            .git_dir_of(teammate)
            .and_then(|git_dir| Baseline::read(&git_dir));
        let tip = repo.tip(&teammate.branch()).ok().flatten();
        let contents = match inspect(repository, teammate, &baseline) {
            Ok(inspection) => Contents::Known(Box::new(inspection)),
            Err(cause) => Contents::Unknown(cause),
        };
        let host = match repository.agents_git_dir(teammate) {
            Ok(git_dir) => turn::host(&git_dir),
            Err(_) => None,
        };
        WorktreeStatus {
            teammate: (*teammate).clone(),
            tip,
            contents,
            baseline: baseline.unwrap_or_default(),
            are_own_shells: processes
                .iter()
                .all(|process| process_table.is_own_shell(process)),
            processes,
            host: if is_asking { None } else { host },
            nested: registered.iter().filter(is_nested).cloned().collect(),
            is_busy: teammate
                .phase
                .run()
                .is_some_and(|run| !repository.is_own_run(run) && repository.is_alive(run)),
            since,
            callers,
        }
    };
    Ok(teammates.par_iter().map(look_at).collect())
}

/// Lists the processes in a worktree. The first worktree of a home also answers for the parts of the
/// home that are in no other worktree.
fn processes_using(process_table: &ProcessTable, teammate: &Teammate) -> Vec<Process> {
    if !teammate.is_first() {
        return process_table.inside(&teammate.path);
    }
    let mut processes = process_table.inside(teammate.home());
    for (_, neighbour) in &teammate.neighbours() {
        let in_neighbour = process_table.inside(neighbour);
        processes.retain(|process| !in_neighbour.contains(process));
    }
    processes
}

impl WorktreeStatus {
    pub fn inspection(&self) -> Result<&Inspection> {
        match &self.contents {
            Contents::Known(inspection) => Ok(inspection),
            Contents::Unknown(cause) => Err(cause.clone()),
        }
    }

    /// Takes the inventory of the worktree where it lies.
    pub fn inventory(
        &self,
        repository: &Repository,
        state: &State,
        build_caches: BuildCaches,
    ) -> Result<Inventory> {
        let teammate = &self.teammate;
        if !repository
            .git_dir_of(teammate)
            .is_ok_and(|git_dir| git_dir.is_linked_from(&teammate.path))
        {
            // Whatever is at that path is not the worktree, and is left alone.
            return Ok(Inventory::default());
        }
        let view = self.inspection().ok().map(Inspection::view);
        let files = sorting::Files {
            top: &teammate.path,
            view: view.as_ref(),
            baseline: &self.baseline,
        };
        files.inventory(repository, teammate, state.settings(teammate), build_caches)
    }

    /// Makes sure that git, when it runs in the worktree, works on that worktree.
    pub fn prove(&self, repository: &Repository) -> Result<()> {
        let git_dir = self.inspection()?.git_dir.path.clone();
        Location {
            top: self.teammate.path.to_path_buf(),
            git_dir,
            common: repository.here.common.clone(),
        }
        .prove()
    }

    /// Lists the uncommitted changes that were seen. Only [`Self::unfinished`] proves there are
    /// none.
    pub fn known_changes(&self) -> &[Change] {
        match &self.contents {
            Contents::Known(inspection) => &inspection.status.changes,
            Contents::Unknown(_) => &[],
        }
    }

    /// Lists the paths of those changes, each once.
    pub fn known_uncommitted(&self) -> Vec<RepoPath> {
        let paths: BTreeSet<&RepoPath> = self
            .known_changes()
            .iter()
            .map(|change| &change.path)
            .collect();
        paths.into_iter().cloned().collect()
    }

    /// Divides the changes into the wanted ones and the rest, unless none is wanted.
    pub fn select(&self, wanted: impl Fn(&Change) -> bool) -> Option<Selection<'_>> {
        let inspection = self.inspection().ok()?;
        let (taken, left): (Vec<_>, _) = self
            .known_changes()
            .iter()
            .partition(|change| wanted(change));
        if taken.is_empty() {
            return None;
        }
        let head = inspection.head.commit?;
        Some(Selection {
            work_tree: self.teammate.work_tree(),
            git_dir: &inspection.git_dir.path,
            head,
            taken,
            left,
        })
    }

    /// Tells why the worktree cannot be taken from under its users, if it cannot.
    pub fn in_use(&self) -> Option<Error> {
        let name = &self.teammate.name;
        if let Some(inner) = self.nested.first() {
            let outside = &self
                .teammate
                .root()
                .with_file_name(inner.file_name().unwrap_or_default());
            return Some(
                CheckoutProblem::HoldsWorktree {
                    name,
                    git: self.teammate.git_command(),
                    inner,
                    outside,
                }
                .into(),
            );
        }
        if self.processes.is_empty() {
            return self.at_work();
        }
        self.at_work().or(Some(
            CheckoutProblem::InUse {
                name,
                processes: text::list(&self.processes),
            }
            .into(),
        ))
    }

    /// Tells whether processes are all that keeps the worktree in use.
    pub fn has_only_processes(&self) -> bool {
        !self.processes.is_empty() && self.nested.is_empty() && self.at_work().is_none()
    }

    /// Tells whether the user's own shell is all that keeps the worktree in use.
    pub fn has_only_own_shell(&self) -> bool {
        self.has_only_processes() && self.are_own_shells
    }

    /// Tells who is at work on the teammate, if its agent or another command is.
    pub fn at_work(&self) -> Option<Error> {
        let name = &self.teammate.name;
        if self.is_busy {
            return Some(CheckoutProblem::Busy { name }.into());
        }
        let host = self.host.as_ref()?.to_string();
        Some(CheckoutProblem::AgentAtWork { name, host }.into())
    }

    /// Tells why the branch may not hold all of the teammate's work, if it may not.
    pub fn unfinished(&self) -> Option<Error> {
        if let Some(error) = self.out_of_order() {
            return Some(error);
        }
        let changes = self.known_changes();
        if changes.is_empty() {
            return None;
        }
        let obstacle = changes
            .iter()
            .find(|change| !change.can_be_committed())
            .map(|change| match change.kind {
                ChangeKind::Unmerged => Uncommittable::Conflict(&change.path),
                ChangeKind::Submodule => Uncommittable::Submodule(&change.path),
                _ => Uncommittable::Repository(&change.path),
            });
        Some(
            CheckoutProblem::UncommittedWork {
                name: &self.teammate.name,
                paths: self.known_uncommitted(),
                obstacle,
                by_push: self.teammate.ships_by_push(),
            }
            .into(),
        )
    }

    /// Tells whether it is in a merge on its branch that lacks nothing but the commit.
    pub fn is_merge_resolved(&self) -> bool {
        self.inspection().is_ok_and(|inspection| {
            let mut changes = inspection.status.changes.iter();
            inspection.operation == Some("merge")
                && inspection.head.branch == Some(self.teammate.branch())
                && changes.all(|change| change.kind != ChangeKind::Unmerged)
        })
    }

    /// Tells why no commit can simply be added to the branch, if none can.
    pub fn out_of_order(&self) -> Option<Error> {
        if self.is_busy {
            return self.at_work();
        }
        let Inspection {
            head, operation, ..
        } = match self.inspection() {
            Ok(inspection) => inspection,
            Err(cause) => return Some(cause),
        };
        let name = &self.teammate.name;
        let git = self.teammate.git_command();
        let problem = if self.tip.is_none() {
            CheckoutProblem::BranchGone { name }
        } else if let Some(operation) = operation {
            CheckoutProblem::MidOperation {
                name,
                git,
                operation,
            }
        } else if head.branch != Some(self.teammate.branch()) {
            let commit = head.commit.filter(|commit| Some(*commit) != self.tip);
            CheckoutProblem::OffBranch {
                name,
                git,
                branch: self.teammate.branch(),
                on: head.branch.as_ref(),
                commit: commit.map(Oid::short),
            }
        } else {
            return None;
        };
        Some(problem.into())
    }
}
