//! Reading what a worktree holds beyond its last commit.
//!
//! Git's silence does not mean that there is nothing. It only warns of a folder that it cannot
//! read, it compares mtimes to the second, and it says nothing of what a submodule ignores. So its
//! answer is checked for each of these.

use std::path::Path;

use crate::error::{Error, Result};
use crate::git::Extent;
use crate::git::{self, Change, ChangeKind, Head, Location, Repo, Status};
use crate::inventory::{Baseline, GitView, Submodule};
use crate::paths::RepoPath;
use crate::problem::CheckoutProblem;
use crate::store::{Phase, Teammate};
use crate::system::{access, disk};
use crate::team::{Repository, WorktreeGitDir};

/// A worktree that could be seen in full.
#[derive(Clone)]
pub struct Inspection {
    pub git_dir: WorktreeGitDir,
    pub head: Head,
    /// The git command that the worktree is in the middle of.
    pub operation: Option<&'static str>,
    /// Among the ignored files are those of submodules, and the carried files.
    pub status: Status,
    /// What `setup` changed, and litter. Such files are not among the changes in `status`.
    pub not_work: Vec<RepoPath>,
    submodules: Vec<Submodule>,
}

impl Inspection {
    /// Returns what an inventory needs to know from git.
    pub fn view(&self) -> GitView {
        let changes = self.status.changes.iter().map(|change| &change.path);
        GitView {
            head: self.head.commit,
            ignored: self.status.ignored.iter().cloned().collect(),
            changed: changes.chain(&self.not_work).cloned().collect(),
            submodules: self.submodules.clone(),
        }
    }
}

/// Inspects a worktree. An error is the problem to show to the user, with its hints.
pub fn inspect(
    repository: &Repository,
    teammate: &Teammate,
    baseline: &Result<Baseline>,
) -> Result<Inspection> {
    let name = &teammate.name;
    let cannot_inspect = |cause: &str| Error::from(CheckoutProblem::CannotInspect { name, cause });
    repository.check_recovered(&teammate.branch())?;
    match teammate.phase {
        Phase::Creating { .. } => return Err(CheckoutProblem::NeverFinished { name }.into()),
        Phase::Removing { .. } => return Err(cannot_inspect("its removal was cut short")),
        Phase::SettingUp { .. } | Phase::Ready => {}
    }
    let git_dir = repository
        .git_dir_of(teammate)
        .map_err(|cause| cannot_inspect(&cause.message()))?;
    if !disk::exists(&teammate.path) {
        return Err(CheckoutProblem::OutOfSight {
            name,
            top: &teammate.path,
        }
        .into());
    }
    if !git_dir.is_linked_from(&teammate.path) {
        return Err(cannot_inspect(&format!(
            "{} is not linked to its repository",
            teammate.path
        )));
    }
    let inspection = baseline
        .as_ref()
        .map_err(Clone::clone)
        .and_then(|baseline| read(repository.git()?, teammate, git_dir, baseline));
    let is_suspect = inspection
        .as_ref()
        .map_or(true, |inspection| inspection.status.has_warnings);
    let ignored = inspection
        .as_ref()
        .map_or(&[][..], |inspection| &inspection.status.ignored);
    if is_suspect
        && let Some(path) = &find_unreadable(&teammate.path, &RepoPath::default(), ignored)
    {
        return Err(CheckoutProblem::Unreadable {
            name,
            top: &teammate.path,
            path,
        }
        .into());
    }
    inspection.map_err(|cause| cannot_inspect(&cause.message()))
}

fn read(
    repo: &Repo,
    teammate: &Teammate,
    git_dir: WorktreeGitDir,
    baseline: &Baseline,
) -> Result<Inspection> {
    let head = repo.head_of(&git_dir.path)?;
    let mut status = repo.status(&teammate.path, &git_dir.path, Extent::Everything)?;
    let submodules = look_into_submodules(&teammate.path, &mut status)?;
    let is_carried = |change: &mut Change| {
        change.kind == ChangeKind::Untracked && baseline.has_copy(&change.path)
    };
    let carried = status.changes.extract_if(.., is_carried);
    status.ignored.extend(carried.map(|change| change.path));
    // The teammate's other repositories answer for themselves, even where they lie in this one.
    for inner in teammate.inner_repositories() {
        let belongs_to_inner = |path: &RepoPath| {
            let has_one_child = || {
                disk::children(&teammate.path.join(path)).is_ok_and(|children| children.len() == 1)
            };
            path.is_within(&inner) || inner.is_within(path) && has_one_child()
        };
        status.ignored.retain(|path| !belongs_to_inner(path));
        status
            .changes
            .retain(|change| change.is_staged || !belongs_to_inner(&change.path));
    }
    let is_not_work = |change: &mut Change| {
        let is_tracked = change.kind != ChangeKind::Untracked;
        !change.is_staged
            && baseline
                .kind_if_not_work(&teammate.path, &change.path, is_tracked)
                .is_some()
    };
    let not_work = status.changes.extract_if(.., is_not_work);
    Ok(Inspection {
        not_work: not_work.map(|change| change.path).collect(),
        submodules,
        head,
        operation: git::operation_in(&git_dir.path),
        git_dir,
        status,
    })
}

/// Adds to git's status what submodules ignore or hide, and any files in one that is not filled.
/// Lists the submodules that have no changes, at any depth.
fn look_into_submodules(top: &Path, status: &mut Status) -> Result<Vec<Submodule>> {
    let mut unchanged = Vec::new();
    for path in status.submodules.clone() {
        let is_listed = status.changes.iter().any(|change| change.path == path);
        if is_listed || !disk::metadata_in(top, &path)?.is_some_and(|meta| meta.is_dir()) {
            continue;
        }
        let Some(module) = Location::at(&top.join(&path)) else {
            status.ignored.push(path);
            continue;
        };
        let repo = Repo::open(&module.common)?;
        let mut inner = repo.status(&module.top, &module.git_dir, Extent::Everything)?;
        let nested = look_into_submodules(&module.top, &mut inner)?;
        status.has_warnings |= inner.has_warnings;
        if inner.changes.is_empty() && git::operation_in(&module.git_dir).is_none() {
            status.ignored.extend(
                inner
                    .ignored
                    .iter()
                    .map(|ignored| path.join(ignored.as_bytes())),
            );
            unchanged.extend(nested.into_iter().map(|nested| Submodule {
                path: path.join(nested.path.as_bytes()),
                ..nested
            }));
            // A repository that lies inside the worktree would be deleted with it.
            if let Some(head) = Head::read(&module.git_dir)?.commit
                && !module.git_dir.starts_with(top)
            {
                let git_dir = module.git_dir.into();
                unchanged.push(Submodule {
                    path,
                    git_dir,
                    head,
                });
            }
        } else {
            status.changes.push(Change {
                path,
                kind: ChangeKind::Submodule,
                is_staged: false,
                is_unstaged: false,
                blobs: Vec::new(),
            });
        }
    }
    Ok(unchanged)
}

/// Finds a folder that cannot be listed. One that git ignores holds no work, and is passed over.
fn find_unreadable(top: &Path, folder: &RepoPath, ignored: &[RepoPath]) -> Option<RepoPath> {
    let on_disk = top.join(folder);
    if !access::can_list(&on_disk) {
        return Some(folder.clone());
    }
    let children = disk::children(&on_disk).unwrap_or_default();
    let folders = children.iter().filter(|child| disk::is_folder(child));
    let paths = folders.filter_map(|child| RepoPath::below(top, child));
    paths
        .filter(|path| !ignored.contains(path))
        .find_map(|path| find_unreadable(top, &path, ignored))
}
