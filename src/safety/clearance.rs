//! Deciding that a worktree may go, and what its rescue must hold.

use super::rescue::{Rescue, RescueKind};
use super::{Contents, WorktreeStatus};
use crate::checkout::submodules;
use crate::error::{Error, Result};
use crate::git::{Head, Location, Oid};
use crate::store::{Phase, State, Teammate, Worktree};
use crate::system::access;
use crate::system::processes::Callers;
use crate::team::{Repository, WorktreeGitDir};
use crate::text;

/// Why a worktree is to go.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Intent {
    /// Its branch holds all of its work, and that has landed.
    Finished,
    /// Its branch holds all of its work, and stays.
    KeepBranch,
    /// Whatever it holds goes into the rescue.
    Discard,
    /// It never became ready, and whoever was making it has given up.
    Abandon,
}

/// The permission to remove one teammate. Only [`WorktreeStatus::clear`] gives one.
pub struct Clearance<'a> {
    status: &'a WorktreeStatus,
    rescue: Rescue,
}

impl WorktreeStatus {
    /// Checks that the worktree may go. It changes nothing.
    pub fn clear(
        &self,
        repository: &Repository,
        state: &State,
        intent: Intent,
    ) -> Result<Clearance<'_>> {
        let teammate = &self.teammate;
        if self.callers == Callers::OnlyTheWork {
            return Err(Error::failed(format!(
                "it is not known who is using {}",
                teammate.name
            )));
        }
        let objection = match intent {
            Intent::Finished | Intent::KeepBranch => self.in_use().or_else(|| self.unfinished()),
            Intent::Discard => self.in_use(),
            Intent::Abandon if teammate.is_ready() => Some(Error::failed(format!(
                "{} is ready, and cannot be abandoned",
                teammate.name
            ))),
            Intent::Abandon => None,
        };
        if let Some(objection) = objection {
            return Err(objection);
        }
        repository.check_recovered(&teammate.branch())?;
        if matches!(intent, Intent::Finished | Intent::KeepBranch) {
            self.prove(repository)?;
        }

        let git_dir = repository.git_dir_of(teammate).ok();
        let kind = match (intent, owns_branch(teammate, git_dir.as_ref())) {
            (Intent::Abandon, true) => RescueKind::NeverReady,
            (Intent::Abandon, false) => RescueKind::FilesOnly,
            _ if teammate.keeps_branch() && self.unfinished().is_some() => RescueKind::Unfinished,
            (Intent::KeepBranch, _) | (_, false) => RescueKind::BranchKept,
            _ if self.unfinished().is_some() => RescueKind::Unfinished,
            _ => RescueKind::Finished,
        };
        let head = match &self.contents {
            Contents::Known(inspection) => Some(inspection.head.clone()),
            Contents::Unknown(_) => git_dir.and_then(|git_dir| Head::read(&git_dir.path).ok()),
        };
        let unlanded_commits = match self.tip {
            Some(tip) if intent == Intent::Discard => count_unlanded(repository, teammate, tip)?,
            _ => 0,
        };
        let rescue = Rescue {
            unlanded_commits,
            tip: self.tip,
            head: head.as_ref().and_then(|head| head.commit),
            other_branch: head
                .and_then(|head| head.branch)
                .filter(|branch| *branch != teammate.branch()),
            inspected: self.since,
            ..Rescue::new(state, teammate, kind)
        };
        Ok(Clearance {
            status: self,
            rescue,
        })
    }
}

/// Counts the commits up to `tip` that the teammate's target lacks.
fn count_unlanded(repository: &Repository, teammate: &Teammate, tip: Oid) -> Result<usize> {
    let repo = repository.git()?;
    let target_tip = match &teammate.target {
        Some(target) => repo.tip(target)?,
        None => None,
    };
    // A history that cannot be read must not keep a teammate from being discarded.
    let commits = repo.commits_only_in(tip, &[target_tip.unwrap_or(teammate.base)]);
    Ok(commits.map_or(0, |commits| commits.len()))
}

impl<'a> Clearance<'a> {
    /// Gathers the commits that the rescue must keep alive, and gives out its record.
    pub(super) fn pin_commits(
        mut self,
        repository: &Repository,
    ) -> Result<(&'a WorktreeStatus, Rescue)> {
        preserve_commits(repository, self.status, &mut self.rescue)?;
        Ok((self.status, self.rescue))
    }
}

pub(super) fn head_of(repository: &Repository, git_dir: &WorktreeGitDir) -> Option<Oid> {
    repository.git().ok()?.head_of(&git_dir.path).ok()?.commit
}

/// Tells whether the branch is teamtree's. Without the worktree, it may be someone else's.
pub(super) fn owns_branch(worktree: &Worktree, git_dir: Option<&WorktreeGitDir>) -> bool {
    match worktree.phase {
        Phase::Creating { makes_branch, .. } => makes_branch,
        _ => git_dir.is_some() && !worktree.keeps_branch(),
    }
}

/// Makes sure that no commit or staged file depends on the worktree or its branch.
fn preserve_commits(
    repository: &Repository,
    status: &WorktreeStatus,
    rescue: &mut Rescue,
) -> Result<()> {
    let repo = repository.git()?;
    let teammate = &status.teammate;
    let is_known = status.inspection().is_ok();
    let mut commits: Vec<Oid> = [rescue.tip, rescue.head, Some(teammate.base)]
        .into_iter()
        .flatten()
        .collect();
    let mut index_tree = None;
    if let Ok(git_dir) = repository.git_dir_of(teammate) {
        let branch = rescue.tip.is_some().then(|| teammate.branch());
        match repo.commits_seen_by(&git_dir.path, branch.as_ref()) {
            Ok(seen) => commits.extend(seen),
            Err(error) if is_known => return Err(error),
            Err(_) => {}
        }
        if rescue.kind.keeps_index() {
            index_tree = repo.index_tree(&git_dir.path);
        }
    }
    if rescue.kind.keeps_index() && !is_known && index_tree.is_none() {
        rescue.kind = RescueKind::Finished;
    }

    // A commit that git has already collected cannot be lost again.
    let wanted = commits.len();
    let mut commits = repo.existing(commits)?;
    // A pack that cannot be read hides its commits, as if they were gone.
    if commits.len() < wanted
        && let Some(file) = access::find_unreadable(&repository.here.common.join("objects"))
    {
        return Err(Error::failed(format!("cannot read {}", text::path(&file))));
    }
    let tip = commits.first().copied();
    commits.sort();
    commits.dedup();
    let beyond_tip = repo.commits_between(&commits, tip.as_slice())?;
    commits.retain(|commit| beyond_tip.contains(commit));
    let blobs: Vec<Oid> = status
        .known_changes()
        .iter()
        .flat_map(|change| change.blobs.clone())
        .collect();
    rescue.keeper = match tip {
        Some(tip) if commits.is_empty() && blobs.is_empty() && !rescue.kind.keeps_index() => tip,
        _ => {
            let parents: Vec<Oid> = tip.into_iter().chain(commits).collect();
            repo.throwaway(repo.bundle(index_tree.as_slice(), &blobs)?, &parents)?
        }
    };

    if is_known
        && let Ok(lead) = repository.lead_of(teammate)
        && let Some(worktree) = Location::at(&teammate.path)
    {
        let own = repo.commits_between(tip.as_slice(), &[teammate.base])?;
        submodules::hand_over(repo, &lead, &worktree, &own)?;
    }
    Ok(())
}
