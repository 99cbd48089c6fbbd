//! Runs the git commands that read or write the files of one checkout.

use std::collections::{HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use super::command::{Git, git, records};
use super::{Config, Merged, Oid, Repo};
use crate::error::Result;
use crate::names::Branch;
use crate::paths::{RepoPath, as_path};
use crate::system::{disk, interrupt};

/// The top folder of a checkout.
#[derive(Clone, Copy)]
pub struct WorkTree<'a>(pub &'a Path);

/// Why a file's bytes on disk differ from those of its blob.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Conversion {
    /// Git changes its line endings, its encoding or its `$Id$`, the same in every worktree.
    BuiltIn,
    /// A program of the user's has a say.
    Filter,
}

/// With these, git streams a large file, and maps only a part of a pack at a time.
const LOW_MEMORY: [&str; 3] = [
    "core.bigFileThreshold=8m",
    "core.packedGitWindowSize=16m",
    "core.packedGitLimit=96m",
];

fn setting(key: &str, value: impl AsRef<OsStr>) -> OsString {
    [key.as_ref(), value.as_ref()].join(OsStr::new("="))
}

impl<'a> WorkTree<'a> {
    pub(super) fn top(self) -> &'a Path {
        self.0
    }

    pub(super) fn git(self) -> Git {
        git(self.top())
    }

    pub fn config(self) -> Result<Config> {
        Config::read(self.git())
    }

    /// Fills the index from a commit, and writes no file.
    pub fn read_tree(self, commit: Oid) -> Result<()> {
        self.git()
            .without_hooks()
            .args(["read-tree", "--no-recurse-submodules", &commit.to_string()])
            .run()
    }

    /// Gives the work tree and its index the files of a commit, whatever they held before.
    pub fn check_out(self, commit: Oid) -> Result<()> {
        let git = self.git().settings(LOW_MEMORY).without_hooks();
        git.args([
            "read-tree",
            "--reset",
            "-u",
            "--no-recurse-submodules",
            &commit.to_string(),
        ])
        .run()
    }

    /// Has git look at these files again, if it was told to pass over them.
    pub fn stop_hiding(self, paths: &[RepoPath]) -> Result<()> {
        for flag in ["--no-skip-worktree", "--no-assume-unchanged"] {
            let git = self.git().without_hooks();
            git.args(["update-index", flag, "-z", "--stdin"])
                .paths(paths)
                .run()?;
        }
        Ok(())
    }

    /// Writes these files from the index, through their filters.
    pub fn check_out_paths(self, paths: &[RepoPath]) -> Result<()> {
        let git = self.git().settings(LOW_MEMORY).without_hooks();
        git.args(["checkout-index", "--force", "--index", "-z", "--stdin"])
            .paths(paths)
            .run()
    }

    /// Writes every file of the index that is missing.
    pub fn check_out_index(self) -> Result<()> {
        self.git()
            .settings(LOW_MEMORY)
            .args(["checkout-index", "--all", "--index", "--quiet"])
            .run()
    }

    /// Brings the index's stat data up to date, so that the next status hashes nothing.
    pub fn refresh_index(self) -> Result<()> {
        self.git()
            .without_hooks()
            .args(["update-index", "-q", "--unmerged", "--refresh"])
            .run()
    }

    /// Picks the paths whose bytes on disk would differ from their blobs, as a filter makes them.
    pub fn converted<'p>(
        self,
        config: &Config,
        paths: impl Iterator<Item = &'p [u8]>,
    ) -> Result<HashMap<RepoPath, Conversion>> {
        let input: Vec<u8> = paths
            .flat_map(|path| path.iter().copied().chain([0]))
            .collect();
        let output = self
            .git()
            .args(["check-attr", "--cached", "--all", "-z", "--stdin"])
            .input(input)
            .bytes()?;
        let native_crlf = config.is("core.eol", "crlf");
        let fields: Vec<&[u8]> = records(&output).collect();
        let is_defined = |filter: &[u8]| {
            ["smudge", "clean", "process", "required"]
                .iter()
                .any(|key| {
                    config
                        .subsections("filter", key)
                        .any(|(defined, _)| defined.as_bytes() == filter)
                })
        };
        let converts = |attribute: &[u8], value: &[u8]| match (attribute, value) {
            (_, b"unset") => false,
            // Git ignores a filter that no setting defines.
            (b"filter", name) => is_defined(name),
            (b"ident" | b"working-tree-encoding", _) => true,
            (b"eol", value) => value != b"lf",
            (b"text" | b"crlf", _) => native_crlf,
            _ => false,
        };
        let mut converted = HashMap::new();
        let (triples, _) = fields.as_chunks();
        for &[path, attribute, value] in triples {
            if !converts(attribute, value) {
                continue;
            }
            let conversion = converted
                .entry(RepoPath::new(path))
                .or_insert(Conversion::BuiltIn);
            if attribute == b"filter" {
                *conversion = Conversion::Filter;
            }
        }
        Ok(converted)
    }

    /// Picks the paths that no ignore rule matches.
    pub fn not_ignored(self, paths: &[RepoPath]) -> Result<Vec<RepoPath>> {
        // With `./` in front, no name is taken for pathspec magic.
        let plain: Vec<RepoPath> = paths
            .iter()
            .map(|path| RepoPath::new(".").join(path.as_bytes()))
            .collect();
        let (_, output) = self
            .git()
            .args(["check-ignore", "--no-index", "-z", "--stdin"])
            .paths(&plain)
            .answer(&[0, 1])?;
        let ignored: HashSet<&[u8]> = records(&output)
            .map(|path| path.strip_prefix(b"./").unwrap_or(path))
            .collect();
        Ok(paths
            .iter()
            .filter(|path| !ignored.contains(path.as_bytes()))
            .cloned()
            .collect())
    }

    pub fn hooks_folder(self) -> Result<PathBuf> {
        let output = self
            .git()
            .args(["rev-parse", "--git-path", "hooks"])
            .bytes()?;
        Ok(self
            .top()
            .join(as_path(output.strip_suffix(b"\n").unwrap_or(&output))))
    }

    /// Runs the lead's `post-checkout` hook in the new worktree, as `git worktree add` does.
    pub fn run_post_checkout(self, repo: &Repo, hooks: &Path, commit: Oid) -> Result<()> {
        let hook = self
            .git()
            .settings([setting("core.hooksPath", hooks)])
            .args(["hook", "run", "--ignore-missing"]);
        let args = [
            "post-checkout",
            "--",
            &repo.null_oid().to_string(),
            &commit.to_string(),
            "1",
        ];
        hook.args(args)
            .run_with_hooks(&interrupt::requested)
            .map_err(|error| error.within("the post-checkout hook"))
    }

    /// Detaches HEAD at a commit, and leaves the files and the index as they are.
    pub fn detach_head(self, commit: Oid) -> Result<()> {
        self.git()
            .args(["update-ref", "--no-deref", "HEAD", &commit.to_string()])
            .run()
    }

    /// Puts HEAD on a branch that is at the same commit.
    pub fn attach_head(self, branch: &Branch) -> Result<()> {
        self.git()
            .args(["symbolic-ref", "HEAD", &branch.reference()])
            .run()
    }

    /// Tells whether a fast-forward here would run only stand-ins, for hooks that do not exist.
    fn has_nothing_to_pass_on(self, repo: &Repo, stand_ins: &Path) -> Result<bool> {
        let exists = |hook: &&str| repo.common.join("hooks").join(hook).exists();
        let hooks = ["reference-transaction", "post-index-change", "post-merge"];
        if !self.top().join(".git").is_file() || hooks.iter().any(exists) {
            return Ok(false);
        }
        let config = super::Config::read(self.git())?;
        let mut folders = config.entries().filter(|(key, _)| *key == "core.hookspath");
        let has_configured_hooks = config.subsections("hook", "event").next().is_some();
        Ok(!has_configured_hooks && folders.all(|(_, folder)| as_path(folder) == stand_ins))
    }

    /// Moves the checked-out branch forward with its files, and overwrites nothing, ignored or not.
    /// `stand_ins` is the folder of teamtree's own hooks, which pass each call on to the repository's.
    pub fn fast_forward(
        self,
        repo: &Repo,
        stand_ins: &Path,
        branch: &Branch,
        to: Oid,
    ) -> Result<()> {
        let mut git = self
            .git()
            .uninterruptible()
            .env("GIT_REFLOG_ACTION", "teamtree");
        // Git would start nine of them, which takes longer than the merge.
        if self.has_nothing_to_pass_on(repo, stand_ins)? {
            git = git.settings(["core.hooksPath=/dev/null"]);
        }
        let plain = git.settings(LOW_MEMORY).settings([
            "submodule.recurse=false",
            "gc.auto=0",
            "maintenance.auto=false",
            "pull.twohead=ort",
        ]);
        let options = [
            "--ff-only",
            "--quiet",
            "--no-overwrite-ignore",
            "--no-autostash",
            "--no-verify-signatures",
        ];
        let merge = plain
            .blank_setting(&format!("branch.{branch}.mergeOptions"))
            .arg("merge");
        merge
            .args(options)
            .arg(to.to_string())
            .run_with_hooks(&|| false)
    }

    /// Changes the files and the index from one tree to another, and leaves other edits alone. It
    /// overwrites ignored files, so the caller must look for those first.
    pub fn switch_files(self, from: Oid, to: Oid) -> Result<()> {
        self.refresh_index()?;
        let git = self.git().uninterruptible().settings(LOW_MEMORY);
        git.args([
            "read-tree",
            "-m",
            "-u",
            "--no-recurse-submodules",
            &from.to_string(),
            &to.to_string(),
        ])
        .run()
    }

    /// Leaves the checkout as `git merge` does when it stops at a conflict.
    pub fn enter_conflict(
        self,
        repo: &Repo,
        git_dir: &Path,
        head: Oid,
        other: Oid,
        merged: &Merged,
        message: &str,
    ) -> Result<()> {
        // With MERGE_HEAD there first, `git merge --abort` gets out of any crash below.
        disk::replace(&git_dir.join("MERGE_MSG"), message.as_bytes())?;
        disk::replace(&git_dir.join("MERGE_HEAD"), format!("{other}\n").as_bytes())?;
        if let Err(error) = self.switch_files(head, merged.tree) {
            let _ = disk::remove_all(&git_dir.join("MERGE_HEAD"));
            return Err(error);
        }
        // A sparse checkout may have left a conflicted file out, and `git add` would then delete
        // it.
        let mut left_out = Vec::new();
        for path in &merged.conflicts {
            if !disk::exists(&self.top().join(path))
                && repo.file_entry(merged.tree, path)?.is_some()
            {
                left_out.push(path);
            }
        }
        if !left_out.is_empty() {
            self.write_left_out(left_out)?;
        }
        // Each conflicted file leaves the index, and its unmerged versions take its place.
        let mut input = Vec::new();
        for path in &merged.conflicts {
            input.extend(format!("0 {}\t", repo.null_oid()).as_bytes());
            input.extend(path.as_bytes());
            input.push(0);
        }
        input.extend(&merged.stages);
        self.git()
            .args(["update-index", "-z", "--index-info"])
            .input(input)
            .run()
    }

    /// Commits a merge whose conflicts are resolved. The repository's hooks run.
    pub fn conclude_merge(self) -> Result<()> {
        let commit = ["commit", "--quiet", "--no-edit", "--cleanup=strip"];
        self.git()
            .args(commit)
            .run_with_hooks(&interrupt::requested)
    }
}
