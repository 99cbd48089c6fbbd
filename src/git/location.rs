//! Finds the checkout that holds a path, from the files alone: the edit guard starts no process.

use std::fs;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;

use super::command::git;
use super::open_libgit2;
use crate::error::Result;
use crate::paths::as_path;
use crate::problem::CheckoutProblem;
use crate::system::disk;

/// A checkout, or a bare repository. All paths are free of links.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Location {
    pub top: PathBuf,
    pub git_dir: PathBuf,
    pub common: PathBuf,
}

impl Location {
    /// Lists every checkout that holds the path, innermost first.
    pub fn around(path: &Path) -> impl Iterator<Item = Location> {
        path.ancestors().filter_map(Location::at)
    }

    /// Finds the checkout whose top is exactly here.
    pub fn at(top: &Path) -> Option<Location> {
        let dot_git = top.join(".git");
        let git_dir = match fs::metadata(&dot_git) {
            Ok(meta) if meta.is_dir() => disk::resolve(&dot_git),
            Ok(_) => Location::link_in(top)?,
            Err(_)
                if top.join("HEAD").is_file()
                    && top.join("objects").is_dir()
                    && !top.ends_with(".git") =>
            {
                top.to_owned()
            }
            Err(_) => return None,
        };
        let common = read_path(&git_dir.join("commondir"), b"").unwrap_or_else(|| git_dir.clone());
        if !git_dir.join("HEAD").exists() {
            return None;
        }
        Some(Location {
            top: top.to_owned(),
            git_dir,
            common,
        })
    }

    /// Returns where the folder's `.git` file points, whether or not anything is there.
    pub fn link_in(top: &Path) -> Option<PathBuf> {
        read_path(&top.join(".git"), b"gitdir: ")
    }

    /// Returns where git takes the files of a linked worktree to be.
    pub fn registered_top(git_dir: &Path) -> Option<PathBuf> {
        Some(
            read_path(&git_dir.join("gitdir"), b"")?
                .parent()?
                .to_owned(),
        )
    }

    pub fn is_submodule_of(&self, outer: &Location) -> bool {
        self.git_dir.starts_with(outer.git_dir.join("modules"))
    }

    /// Tells whether there are files here, and not just a repository.
    ///
    /// A checkout with an index has files even if a stray `core.bare` says otherwise.
    pub fn has_work_tree(&self) -> Result<bool> {
        if self.top == self.git_dir {
            return Ok(false);
        }
        let is_linked = self.git_dir != self.common;
        Ok(is_linked
            || self.git_dir.join("index").exists()
            || !open_libgit2(&self.git_dir)?.is_bare())
    }

    /// Makes sure that git, when it runs here, works on these files and this git directory.
    ///
    /// A `core.worktree` or `core.bare` in the shared config aims it at other files, or at none.
    pub fn prove(&self) -> Result<()> {
        if !self.has_work_tree()? || self.is_plainly_linked() {
            return Ok(());
        }
        let question = [
            "rev-parse",
            "--is-bare-repository",
            "--absolute-git-dir",
            "--show-toplevel",
        ];
        let (_, answer) = git(&self.top).args(question).answer(&[0, 128])?;
        if answer.is_empty() {
            // Git cannot open the repository at all. This call fails with its reason.
            git(&self.top).args(question).run()?;
        }
        let git_dir = self.git_dir.as_os_str().as_encoded_bytes();
        let top = self.top.as_os_str().as_encoded_bytes();
        if answer == [b"false\n", git_dir, b"\n", top, b"\n"].concat() {
            return Ok(());
        }
        Err(CheckoutProblem::GitLooksElsewhere {
            top: &self.top,
            common: &self.common,
            is_bare: answer.starts_with_str("true"),
        }
        .into())
    }

    /// Tells whether this is a linked worktree for which neither `core.worktree` nor `core.bare` is set.
    ///
    /// Git takes those two only from the repository's own config and from the worktree's.
    fn is_plainly_linked(&self) -> bool {
        let sets_neither = |file: PathBuf| {
            disk::read(&file)
                .is_ok_and(|text| !text.unwrap_or_default().lines().any(may_aim_git_elsewhere))
        };
        self.git_dir != self.common
            && Location::at(&self.top).as_ref() == Some(self)
            && sets_neither(self.common.join("config"))
            && sets_neither(self.git_dir.join("config.worktree"))
    }
}

/// Tells whether a line of git's config could set `core.worktree`, or turn `core.bare` on.
///
/// A key is a word of letters, digits and dashes, so the branch `worktree-fix` is none of the two.
fn may_aim_git_elsewhere(line: &[u8]) -> bool {
    let line = line.trim().to_ascii_lowercase();
    let mut words = line.split(|byte| !byte.is_ascii_alphanumeric() && *byte != b'-');
    line != b"bare = false" && words.any(|word| word == b"bare" || word == b"worktree")
}

/// Reads a file that holds one path, absolute or relative to the file's folder.
fn read_path(file: &Path, prefix: &[u8]) -> Option<PathBuf> {
    let content = fs::read(file).ok()?;
    let path = content.strip_prefix(prefix)?;
    let path = path
        .strip_suffix(b"\r\n")
        .or(path.strip_suffix(b"\n"))
        .unwrap_or(path);
    Some(disk::resolve(&file.parent()?.join(as_path(path))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_word_can_be_the_key_that_aims_git_elsewhere() {
        for line in [
            "\tworktree = /x",
            "[core]WorkTree=/x",
            "bare",
            "[core] bare=1 # no",
        ] {
            assert!(may_aim_git_elsewhere(line.as_bytes()), "{line}");
        }
        for line in [
            "\tbare = false",
            "worktreeConfig = true",
            "[branch \"worktree-fix\"]",
        ] {
            assert!(!may_aim_git_elsewhere(line.as_bytes()), "{line}");
        }
    }
}
