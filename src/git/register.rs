//! Registers new worktrees, each locked and without files.
//!
//! `git worktree add` reads every worktree that exists, and two runs at once trip over each other.
//! So git adds only the first of a team. If it has written just this, the others are copies:
//!
//! ```text
//! TOP/.git                       gitdir: GIT/worktrees/NAME
//! GIT/worktrees/NAME/gitdir      TOP/.git
//! GIT/worktrees/NAME/HEAD        ref: refs/heads/BRANCH
//! GIT/worktrees/NAME/locked      REASON
//! GIT/worktrees/NAME/commondir, logs/HEAD and refs/, which are the same for all
//! ```
//!
//! Anything else shows that git has more to do, as with a reftable, relative paths or a sparse
//! checkout. Git then adds them all.

use std::path::{Path, PathBuf};

use super::refs::change_refs_with;
use super::{Location, Oid, RefChange, Repo, WorkTree};
use crate::error::{Result, cannot};
use crate::names::Branch;
use crate::system::disk;

/// Git passes over a worktree without `gitdir`, and does not prune one with `locked`. So with the
/// parts in this order, no other git sees a copy that is half made.
const PARTS: [&str; 7] = [
    "locked",
    "commondir",
    "HEAD",
    "refs",
    "logs",
    "logs/HEAD",
    "gitdir",
];

/// A worktree that is to be registered.
pub struct Registration<'a> {
    pub top: &'a Path,
    pub branch: Branch,
    pub lock_reason: String,
}

/// Whether a new worktree's branch is to be made with it.
pub enum NewBranch {
    At(Oid),
    /// The branch exists already.
    No,
}

/// A registration that git has just made, and that can be copied for others at the same commit.
pub struct Model {
    top_mode: u32,
    link_mode: u32,
    git_dir_mode: u32,
    parts: Vec<Part>,
    /// The folders of all registered worktrees, whether or not they are there.
    taken: Vec<PathBuf>,
}

struct Part {
    name: &'static str,
    mode: u32,
    /// A folder has none.
    content: Option<Vec<u8>>,
}

fn line(prefix: &str, rest: impl AsRef<Path>) -> Vec<u8> {
    let rest = rest.as_ref().as_os_str().as_encoded_bytes();
    [prefix.as_bytes(), rest, b"\n"].concat()
}

impl Registration<'_> {
    /// Returns what a part must hold, if that differs from one worktree to the next.
    fn content_of(&self, part: &str) -> Option<Vec<u8>> {
        match part {
            "locked" => Some(line("", &self.lock_reason)),
            "HEAD" => Some(line("ref: ", self.branch.reference())),
            "gitdir" => Some(line("", self.top.join(".git"))),
            _ => None,
        }
    }

    /// Reads what git has written for this worktree. Returns `None` if it cannot be copied.
    pub fn as_model(&self) -> Option<Model> {
        let mode_of = |path: &Path| path.symlink_metadata().map(|meta| disk::mode(&meta)).ok();
        let link = self.top.join(".git");
        let git_dir = Location::link_in(self.top)?;
        if std::fs::read(&link).ok()? != line("gitdir: ", &git_dir) {
            return None;
        }
        let mut parts = Vec::new();
        for name in PARTS {
            let path = git_dir.join(name);
            let Some(mode) = mode_of(&path) else { continue };
            let content = if disk::is_folder(&path) {
                None
            } else {
                Some(std::fs::read(&path).ok()?)
            };
            let expected = self.content_of(name);
            if expected.is_some() && content != expected {
                return None;
            }
            parts.push(Part {
                name,
                mode,
                content,
            });
        }
        if disk::walk(&git_dir).skip(1).count() != parts.len() {
            return None;
        }
        let others = disk::children(git_dir.parent()?).ok()?;
        Some(Model {
            taken: others
                .iter()
                .filter_map(|other| Location::registered_top(other))
                .collect(),
            top_mode: mode_of(self.top)?,
            link_mode: mode_of(&link)?,
            git_dir_mode: mode_of(&git_dir)?,
            parts,
        })
    }
}

impl Model {
    fn copy_to(&self, git_dir: &Path, new: &Registration) -> Result<()> {
        disk::set_mode(git_dir, self.git_dir_mode)?;
        for part in &self.parts {
            if part.name == "gitdir" {
                self.link_top(git_dir, new.top)?;
            }
            let content = new.content_of(part.name).or(part.content.clone());
            create(&git_dir.join(part.name), content, part.mode)?;
        }
        Ok(())
    }

    fn link_top(&self, git_dir: &Path, top: &Path) -> Result<()> {
        create(top, None, self.top_mode)?;
        let link = line("gitdir: ", git_dir);
        create(&top.join(".git"), Some(link), self.link_mode)
    }
}

/// Creates a file, or a folder if there is no content.
fn create(path: &Path, content: Option<Vec<u8>>, mode: u32) -> Result<()> {
    match content {
        Some(content) => std::fs::write(path, content).map_err(cannot("write", path))?,
        None => disk::create_folder(path)?,
    }
    disk::set_mode(path, mode)
}

impl Repo {
    /// Has git register a worktree. It takes its sparse settings from `lead`.
    pub fn add_worktree(
        &self,
        lead: WorkTree,
        new: &Registration,
        branch: NewBranch,
    ) -> Result<()> {
        let add = lead
            .git()
            .settings(["core.preferSymlinkRefs=false"])
            .args(["worktree", "add", "--quiet", "--no-checkout"])
            .args(["--lock", "--reason", &new.lock_reason]);
        match branch {
            // With an upstream, a teammate's `git push` could land on the target.
            NewBranch::At(commit) => add
                .args(["--no-track", "-b", new.branch.as_str()])
                .arg(new.top)
                .arg(commit.to_string()),
            NewBranch::No => add.arg(new.top).arg(new.branch.as_str()),
        }
        .run()
    }

    /// Removes the start of a registration whose process was killed before it had written a byte.
    pub fn clear_blank_registration(&self, top: &Path) {
        let git_dir = self
            .common
            .join("worktrees")
            .join(top.file_name().unwrap_or_default());
        for (folder, first_file) in [(top, ".git"), (&git_dir, "locked")] {
            let file = folder.join(first_file);
            let is_blank = file
                .symlink_metadata()
                .is_ok_and(|meta| meta.is_file() && meta.len() == 0);
            if is_blank && disk::children(folder).is_ok_and(|children| children.len() == 1) {
                let _ = disk::remove_all(&file);
            }
            disk::remove_if_empty(folder);
        }
    }

    /// Makes all of the branches, or none.
    pub fn create_branches(&self, lead: WorkTree, branches: &[Branch], tip: Oid) -> Result<()> {
        let create = |branch: &Branch| RefChange::Create(branch.reference(), tip);
        change_refs_with(lead.git(), branches.iter().map(create))
    }

    /// Registers a worktree whose branch is new, and at the commit of the model.
    pub fn add_worktree_like(
        &self,
        lead: WorkTree,
        new: &Registration,
        model: &Model,
    ) -> Result<()> {
        let Some(git_dir) = self.reserve_git_dir(new.top, model) else {
            // Git finds another name, or says what is in the way.
            return self.add_worktree(lead, new, NewBranch::No);
        };
        let copied = model.copy_to(&git_dir, new);
        if copied.is_err() {
            // The first failure is the one to report.
            let _ = disk::remove_all(&new.top.join(".git"));
            let _ = disk::remove_all(&git_dir);
        }
        copied
    }

    /// Makes the folder for a worktree in the common directory, if both its name and `top` are free.
    fn reserve_git_dir(&self, top: &Path, model: &Model) -> Option<PathBuf> {
        let is_same = |other: &PathBuf| other.as_os_str().eq_ignore_ascii_case(top);
        if disk::exists(top) || model.taken.iter().any(is_same) {
            return None;
        }
        let git_dir = self.common.join("worktrees").join(top.file_name()?);
        std::fs::create_dir(&git_dir).ok()?;
        Some(git_dir)
    }
}
