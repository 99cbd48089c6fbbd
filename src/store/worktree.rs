//! What the state records about each worktree that teamtree makes, whoever it is for.

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::command;
use crate::git::{Oid, WorkTree};
use crate::hint::Command;
use crate::names::{Branch, Id, Label, Name};
use crate::paths::{DiskPath, RepoPath};

/// The name of each [`Worktree::cache_draft`] starts with this.
const CACHE_DRAFT: &str = ".teamtree-copy-";

/// The name of each task's folder starts with this. No teammate's name has a dot.
const NUMBERED: &str = "task.";

/// Where a worktree is in its life. In each phase but `Ready`, `by` is the run that works on it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Phase {
    /// Its files are incomplete, so git would report the missing ones as deleted.
    Creating {
        by: Id,
        makes_branch: bool,
    },
    SettingUp {
        by: Id,
    },
    Ready,
    Removing {
        by: Id,
        rescue: String,
    },
}

impl Phase {
    /// Returns the same phase in the hands of another run.
    pub fn taken_over(&self, run: Id) -> Phase {
        let mut phase = self.clone();
        match &mut phase {
            Phase::Creating { by, .. } | Phase::SettingUp { by } | Phase::Removing { by, .. } => {
                *by = run;
            }
            Phase::Ready => {}
        }
        phase
    }

    /// Returns the run that is at work on the worktree, or was until it crashed.
    pub fn run(&self) -> Option<Id> {
        match self {
            Phase::Creating { by, .. } | Phase::SettingUp { by } | Phase::Removing { by, .. } => {
                Some(*by)
            }
            Phase::Ready => None,
        }
    }
}

/// A worktree with its branch: a teammate's, or the one in which merged work is tried out.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Worktree {
    pub id: Id,
    pub name: Name,
    pub team: Label,
    pub phase: Phase,
    pub created: Timestamp,
    pub lead: DiskPath,
    pub path: DiskPath,
    /// The folder of the team's worktrees, if this one was adopted and lies elsewhere.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub adopted_into: Option<DiskPath>,
    /// The name of its folder under `worktrees/` in git's common directory, once it has one.
    #[serde(rename = "admin")]
    pub git_dir: Option<String>,
    /// Its branch, if that is not `teamtree/NAME`.
    #[serde(default)]
    pub branch_name: Option<Branch>,
    /// Whether the branch was there before the worktree. Such a branch is never deleted.
    #[serde(default)]
    pub has_adopted_branch: bool,
    /// Whether `up --pr` has made its branch, as a copy of the pull request's.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_copied_branch: bool,
    pub base: Oid,
    /// The first of its ten ports.
    pub port: u16,
    /// The command that replaces the team's `setup` here.
    pub setup: Option<String>,
    /// `--no-setup` turns this off. It covers `teardown` too, since both run the checked-out code.
    pub runs_commands: bool,
    /// `--no-carry` turns this off.
    pub carries: bool,
    /// Whether it was made with guessed settings, since its team had no file.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub follows_guess: bool,
    /// The folders that it holds besides those it may write. With none, it holds everything.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sparse: Vec<RepoPath>,
    /// Its place among its teammate's worktrees, if the team has several repositories.
    #[serde(default, rename = "seat", skip_serializing_if = "Option::is_none")]
    pub multi_repo: Option<super::MultiRepoInfo>,
}

impl Worktree {
    pub fn branch(&self) -> Branch {
        self.branch_name
            .clone()
            .unwrap_or_else(|| self.name.branch())
    }

    pub fn work_tree(&self) -> WorkTree<'_> {
        WorkTree(&self.path)
    }

    /// Returns the folder that holds the team's worktrees.
    pub fn root(&self) -> &Path {
        self.adopted_into.as_deref().unwrap_or(self.parent())
    }

    /// Returns the folder in which its home lies.
    pub fn parent(&self) -> &Path {
        self.home().parent().unwrap_or(&self.path)
    }

    pub fn numbered_folder(root: &Path, number: u32) -> PathBuf {
        root.join(format!("{NUMBERED}{number}"))
    }

    /// Tells whether it lies in one of the folders that tasks use in turn.
    pub fn has_numbered_folder(&self) -> bool {
        let name = self.path.file_name().unwrap_or_default().as_encoded_bytes();
        name.starts_with(NUMBERED.as_bytes())
            && self.adopted_into.is_none()
            && self.multi_repo.is_none()
    }

    /// Returns the folder beside the worktree in which its user leaves reports.
    pub fn out(&self) -> PathBuf {
        self.root().join(format!("{}.out", self.name))
    }

    /// Tells whether the folder beside it is missing too. It then may only be unseen from here, as
    /// from a container or with a disk unplugged.
    pub fn is_out_of_sight(&self) -> bool {
        let is_in_sight = self.out().exists() && self.parent().exists();
        !self.path.exists() && !is_in_sight
    }

    /// Tells whether its branch is the user's, and so outlives it.
    pub fn keeps_branch(&self) -> bool {
        self.has_adopted_branch && !self.has_copied_branch
    }

    /// Tells whether it is being made together with its branch, which then is teamtree's to delete.
    pub fn makes_branch(&self) -> bool {
        matches!(
            self.phase,
            Phase::Creating {
                makes_branch: true,
                ..
            }
        )
    }

    /// Returns the place beside the worktree where a cache is put together before it is moved in.
    pub fn cache_draft(&self) -> PathBuf {
        self.parent().join(format!("{CACHE_DRAFT}{}", self.id))
    }

    pub fn is_cache_draft(path: &Path) -> bool {
        let name = path.file_name().unwrap_or_default();
        name.as_encoded_bytes().starts_with(CACHE_DRAFT.as_bytes())
    }

    /// Moves a worktree that is yet to be made to its place in a home of the same name.
    pub fn move_into_home(&mut self, multi_repo: super::MultiRepoInfo) {
        self.path =
            super::multi_repo::below(&self.path, &multi_repo.layout.repos[multi_repo.number])
                .into();
        self.multi_repo = Some(multi_repo);
    }

    pub fn is_ready(&self) -> bool {
        self.phase == Phase::Ready
    }

    /// Starts a git command in this worktree, for a hint.
    pub fn git_command(&self) -> Command {
        command!["git", "-C", self.path]
    }
}
