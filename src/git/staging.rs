//! Turns some of a work tree's uncommitted changes into a tree or a commit.
//!
//! `git commit --all` would take too much. If a teammate has edited `api/a.rs` and has staged a
//! file that it may not write, `merge --commit` must commit the first and leave the second staged.
//! So the commit is made from a copy of the index, in which the second file is as HEAD has it.

use std::collections::HashMap;
use std::path::Path;

use bstr::ByteSlice;

use super::command::{Git, records};
use super::status::ScratchIndex;
use super::{Change, ChangeKind, Entry, Oid, Repo, WorkTree};
use crate::error::Result;
use crate::paths::{RepoPath, as_path};
use crate::system::{disk, interrupt};

/// A work tree's changes, divided into those to take and those to leave as they are.
pub struct Selection<'a> {
    pub work_tree: WorkTree<'a>,
    pub git_dir: &'a Path,
    pub head: Oid,
    pub taken: Vec<&'a Change>,
    pub left: Vec<&'a Change>,
}

impl Selection<'_> {
    /// Writes the tree that [`Selection::commit`] would commit. It leaves the index alone.
    pub fn tree(&self, repo: &Repo) -> Result<Oid> {
        let index = self.index_without_the_rest(repo)?;
        self.stage(&|| index.git(self.work_tree))?;
        index
            .git(self.work_tree)
            .args(["write-tree", "--missing-ok"])
            .parse()
    }

    /// Commits the taken changes, and runs the repository's hooks. What is staged and not taken
    /// stays staged.
    pub fn commit(&self, repo: &Repo, message: &str) -> Result<()> {
        self.stage(&|| self.work_tree.git())?;
        // A file that was staged and then changed back leaves nothing to commit.
        let staged = self.work_tree.staged(None, self.head)?;
        let is_taken = |path: &RepoPath| self.taken.iter().any(|change| change.path == *path);
        if !staged.iter().any(|(path, _)| is_taken(path)) {
            return Ok(());
        }
        let mut git = self.work_tree.git();
        // The copy of the index is deleted when this variable goes, so it must outlive the commit.
        let partial_index;
        if self.left.iter().any(|change| change.is_staged) {
            partial_index = self.index_without_the_rest(repo)?;
            git = git.env("GIT_INDEX_FILE", partial_index.file());
        }
        git.args(["commit", "--quiet", "--message", message])
            .run_with_hooks(&interrupt::requested)
    }

    fn index_without_the_rest(&self, repo: &Repo) -> Result<ScratchIndex> {
        let index = ScratchIndex::copy_of(&self.git_dir.join("index"))?;
        let mut entries = Vec::new();
        for change in self.left.iter().filter(|change| change.is_staged) {
            let committed = repo.file_entry(self.head, &change.path)?;
            entries.push((change.path.clone(), committed));
        }
        set_entries(index.git(self.work_tree), repo, &entries)?;
        Ok(index)
    }

    /// Stages the taken changes, as `git add --all` would. A change that is only staged is taken as
    /// it is, because the file of a staged deletion may live on, ignored, with a secret in it.
    fn stage(&self, git: &dyn Fn() -> Git) -> Result<()> {
        let is_there = |change: &&&Change| {
            let meta = disk::metadata_in(self.work_tree.top(), &change.path)
                .ok()
                .flatten();
            meta.is_some_and(|meta| !meta.is_dir() || change.kind == ChangeKind::Submodule)
        };
        let (present, gone): (Vec<&&Change>, Vec<_>) = self
            .taken
            .iter()
            .filter(|change| change.is_unstaged)
            .partition(is_there);
        let tracked: Vec<&&Change> = present
            .iter()
            .copied()
            .filter(|change| change.kind == ChangeKind::Tracked)
            .collect();
        let steps: [(&[&str], _); 4] = [
            (&["--force-remove"], &gone),
            (&["--no-assume-unchanged"], &tracked),
            (&["--no-skip-worktree"], &tracked),
            (&["--add", "--replace"], &present),
        ];
        for (options, changes) in steps {
            if changes.is_empty() {
                continue;
            }
            git()
                .arg("update-index")
                .args(options)
                .args(["-z", "--stdin"])
                .paths(changes.iter().map(|change| &change.path))
                .run()?;
        }
        Ok(())
    }
}

fn set_entries(git: Git, repo: &Repo, entries: &[(RepoPath, Option<Entry>)]) -> Result<()> {
    let line = |(path, entry): &(RepoPath, Option<Entry>)| {
        let Entry { mode, oid } = entry.unwrap_or(Entry {
            mode: 0,
            oid: repo.null_oid(),
        });
        [
            format!("{mode:o} {oid}\t").as_bytes(),
            path.as_bytes(),
            b"\0",
        ]
        .concat()
    };
    if entries.is_empty() {
        return Ok(());
    }
    git.args(["update-index", "-z", "--index-info"])
        .input(entries.iter().flat_map(line).collect::<Vec<u8>>())
        .run()
}

impl WorkTree<'_> {
    /// Puts these index entries in place, and leaves the files alone. `None` removes one.
    pub fn set_index_entries(
        self,
        repo: &Repo,
        entries: &[(RepoPath, Option<Entry>)],
    ) -> Result<()> {
        set_entries(self.git(), repo, entries)
    }

    /// Lists what a commit from this index would change, compared with `commit`.
    pub fn staged(
        self,
        index: Option<&Path>,
        commit: Oid,
    ) -> Result<Vec<(RepoPath, Option<Entry>)>> {
        let mut git = self.git();
        if let Some(index) = index {
            git = git.env("GIT_INDEX_FILE", index);
        }
        let options = [
            "--cached",
            "-z",
            "--no-renames",
            "--ignore-submodules=none",
            "--ita-invisible-in-index",
        ];
        let output = git
            .arg("diff-index")
            .args(options)
            .arg(commit.to_string())
            .arg("--")
            .bytes()?;
        let fields: Vec<&[u8]> = records(&output).collect();
        let changes = fields.chunks_exact(2).filter_map(|change| {
            let about: Vec<&[u8]> = change[0].fields().collect();
            Some((
                RepoPath::new(change[1]),
                Entry::parse(about.get(1)?, about.get(3)?),
            ))
        });
        Ok(changes.collect())
    }

    /// Computes the index entry that each of these files or links would get. It writes no object.
    pub fn hash_files<'p>(
        self,
        paths: impl IntoIterator<Item = &'p RepoPath>,
    ) -> Result<HashMap<RepoPath, Entry>> {
        let is_file = |path: &&RepoPath| {
            disk::metadata_in(self.top(), path)
                .is_ok_and(|meta| meta.is_some_and(|meta| !meta.is_dir()))
        };
        let index = ScratchIndex::empty()?;
        let git = || index.git(self).settings(["core.sparseCheckout=false"]);
        git()
            .args(["update-index", "--add", "--info-only", "-z", "--stdin"])
            .paths(paths.into_iter().filter(is_file))
            .run()?;
        let output = git().args(["ls-files", "--stage", "-z"]).bytes()?;
        let entries = records(&output).filter_map(|record| {
            let (about, path) = record.split_once_str("\t")?;
            let mut about = about.fields();
            Some((
                RepoPath::new(path),
                Entry::parse(about.next()?, about.next()?)?,
            ))
        });
        Ok(entries.collect())
    }

    /// Returns the bytes that a checkout would write for this version of a file, after all filters.
    pub fn as_checked_out(self, git_dir: &Path, path: &RepoPath, entry: Entry) -> Result<Vec<u8>> {
        let with_path = [b"--path=", path.as_bytes()].concat();
        // The checkout may have been renamed, so git cannot be left to find its repository.
        let git = self
            .git()
            .env("GIT_DIR", git_dir)
            .env("GIT_WORK_TREE", self.top());
        let git = git.args(["cat-file", "--filters"]);
        git.arg(as_path(&with_path))
            .arg(entry.oid.to_string())
            .bytes()
    }
}
