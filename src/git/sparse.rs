//! Git's sparse checkout, in cone mode.
//!
//! A *cone* is a list of folders. With `libs/net` in it, the worktree has all that is below
//! `libs/net`, the files directly in `libs`, and the top-level files. Git stores it like this:
//!
//! ```text
//! /libs/
//! !/libs/*/
//! /libs/net/
//! ```

use std::collections::HashSet;
use std::path::Path;

use bstr::ByteSlice;

use super::WorkTree;
use crate::error::Result;
use crate::paths::RepoPath;
use crate::system::disk;

/// The folders that a sparse worktree holds.
#[derive(Default)]
pub struct Cone {
    /// The files directly in these folders are checked out.
    listed: HashSet<RepoPath>,
    /// The listed folders whose subfolders are left out.
    shallow: HashSet<RepoPath>,
}

impl Cone {
    pub fn read(git_dir: &Path) -> Result<Cone> {
        let stored = disk::read(&git_dir.join("info/sparse-checkout"))?.unwrap_or_default();
        let mut cone = Cone::default();
        for line in stored.lines() {
            if let Some(folder) = path_between(line, b"!/", b"/*/") {
                cone.shallow.insert(folder);
            } else if let Some(folder) = path_between(line, b"/", b"/") {
                cone.listed.insert(folder);
            }
        }
        Ok(cone)
    }

    pub fn holds_all_of(&self, folder: &RepoPath) -> bool {
        let mut upwards = folder.folders().chain([folder.clone()]);
        upwards.any(|outer| self.listed.contains(&outer) && !self.shallow.contains(&outer))
    }

    pub fn holds_file(&self, file: &RepoPath) -> bool {
        match file.folders().last() {
            Some(folder) => self.listed.contains(&folder) || self.holds_all_of(&folder),
            None => true,
        }
    }
}

/// Returns the path in a line of the stored cone, without git's backslashes.
fn path_between(line: &[u8], start: &[u8], end: &[u8]) -> Option<RepoPath> {
    let mut escaped = line.strip_prefix(start)?.strip_suffix(end)?.iter();
    let mut path = Vec::new();
    while let Some(&byte) = escaped.next() {
        path.push(if byte == b'\\' {
            *escaped.next()?
        } else {
            byte
        });
    }
    Some(RepoPath::new(path))
}

impl WorkTree<'_> {
    /// Makes a worktree sparse before it has any files.
    pub fn start_cone(self, git_dir: &Path, folders: &[RepoPath]) -> Result<()> {
        self.store_cone(git_dir, &["set", "--cone", "--no-sparse-index"], folders)
    }

    /// Adds folders to the cone and checks their files out. It overwrites and deletes nothing.
    pub fn widen_cone(self, git_dir: &Path, folders: &[RepoPath]) -> Result<()> {
        self.store_cone(git_dir, &["add"], folders)
    }

    /// Checks out the files of the cone that the index still has as left out, and counts them.
    ///
    /// Each is written before its mark goes, so that after a crash none looks deleted.
    pub fn fill_cone(self, cone: &Cone) -> Result<usize> {
        let listing = self.git().args(["ls-files", "-z", "-t"]).bytes()?;
        let left_out = listing
            .split_str("\0")
            .filter_map(|record| record.strip_prefix(b"S "));
        let mut paths: Vec<RepoPath> = left_out.map(RepoPath::new).collect();
        paths.retain(|path| cone.holds_file(path));
        if paths.is_empty() {
            return Ok(0);
        }
        let missing = paths
            .iter()
            .filter(|path| !disk::exists(&self.top().join(path)));
        self.write_left_out(missing)?;
        self.git()
            .args(["update-index", "--no-skip-worktree", "-z", "--stdin"])
            .paths(&paths)
            .run()?;
        Ok(paths.len())
    }

    /// Writes files that the index marks as left out, and overwrites none.
    pub(super) fn write_left_out<'p>(
        self,
        paths: impl IntoIterator<Item = &'p RepoPath>,
    ) -> Result<()> {
        let options = ["--ignore-skip-worktree-bits", "-z", "--stdin"];
        self.git()
            .arg("checkout-index")
            .args(options)
            .paths(paths)
            .run()
    }

    /// Has git store the cone, and nothing else.
    ///
    /// `git sparse-checkout` also deletes the ignored files in folders that it leaves out, such as
    /// an edited `.env`. It skips that when it finds no index, so it is shown none.
    fn store_cone(self, git_dir: &Path, action: &[&str], folders: &[RepoPath]) -> Result<()> {
        let mut lines = Vec::new();
        // The stored cone has one folder on each line.
        for folder in folders
            .iter()
            .filter(|folder| !folder.as_bytes().contains(&b'\n'))
        {
            let escaped = folder
                .as_bytes()
                .replace("\\", "\\\\")
                .replace("\"", "\\\"");
            lines.extend([b"\"", &escaped[..], b"\"\n"].concat());
        }
        self.git()
            .env("GIT_INDEX_FILE", git_dir.join("no-index"))
            .arg("sparse-checkout")
            .args(action)
            .args(["--skip-checks", "--stdin"])
            .input(lines)
            .run()
    }
}
