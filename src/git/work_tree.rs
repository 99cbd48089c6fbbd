//! Git commands that read or write the files of one checkout.

use std::collections::{HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;

use super::command::{Git, git, records};
use super::status::ScratchIndex;
use super::{Config, Entry, Merged, Oid, Repo};
use crate::error::{Result, cannot};
use crate::names::Branch;
use crate::paths::{RepoPath, as_path};
use crate::system::{disk, interrupt};

/// The top folder of a checkout.
#[derive(Clone, Copy)]
pub struct WorkTree<'a>(pub &'a Path);

/// With these, git streams a large file, and maps only a part of a pack at a time.
const LOW_MEMORY: [&str; 3] = ["core.bigFileThreshold=8m", "core.packedGitWindowSize=16m", "core.packedGitLimit=96m"];
const NO_HOOKS: [&str; 1] = ["core.hooksPath=/dev/null"];

fn setting(key: &str, value: impl AsRef<OsStr>) -> OsString {
    [key.as_ref(), value.as_ref()].join(OsStr::new("="))
}

impl WorkTree<'_> {
    pub(super) fn git(self) -> Git {
        git(self.0)
    }

    pub fn config(self) -> Result<Config> {
        Config::read(self.git())
    }

    /// Fills the index only.
    pub fn read_tree(self, commit: Oid) -> Result<()> {
        self.git().settings(NO_HOOKS).args(["read-tree", "--no-recurse-submodules", &commit.to_string()]).run()
    }

    /// Fills an empty work tree and its index.
    pub fn check_out(self, commit: Oid) -> Result<()> {
        let git = self.git().settings(LOW_MEMORY).settings(NO_HOOKS);
        git.args(["read-tree", "--reset", "-u", "--no-recurse-submodules", &commit.to_string()]).run()
    }

    /// Writes these files from the index, through their filters.
    pub fn check_out_paths(self, paths: &[RepoPath]) -> Result<()> {
        let git = self.git().settings(LOW_MEMORY).settings(NO_HOOKS);
        git.args(["checkout-index", "--force", "--index", "-z", "--stdin"]).paths(paths).run()
    }

    /// Writes every file of the index that is missing.
    pub fn check_out_index(self) -> Result<()> {
        self.git().settings(LOW_MEMORY).args(["checkout-index", "--all", "--index", "--quiet"]).run()
    }

    /// Brings the index's stat data up to date, so that the next status hashes nothing.
    pub fn refresh_index(self) -> Result<()> {
        self.git().settings(NO_HOOKS).args(["update-index", "-q", "--unmerged", "--refresh"]).run()
    }

    /// The paths among these whose bytes on disk would differ from their blobs.
    pub fn converted<'p>(self, config: &Config, paths: impl Iterator<Item = &'p [u8]>) -> Result<HashSet<RepoPath>> {
        let input: Vec<u8> = paths.flat_map(|path| path.iter().copied().chain([0])).collect();
        let output = self.git().args(["check-attr", "--cached", "--all", "-z", "--stdin"]).input(input).bytes()?;
        let native_crlf = config.is("core.eol", "crlf");
        let fields: Vec<&[u8]> = records(&output).collect();
        let converts = |attribute: &&[&[u8]]| match (attribute[1], attribute[2]) {
            (_, b"unset") => false,
            (b"filter" | b"ident" | b"working-tree-encoding", _) => true,
            (b"eol", value) => value != b"lf",
            (b"text" | b"crlf", _) => native_crlf,
            _ => false,
        };
        Ok(fields.chunks_exact(3).filter(converts).map(|attribute| RepoPath::new(attribute[0])).collect())
    }

    pub fn not_ignored(self, paths: &[RepoPath]) -> Result<Vec<RepoPath>> {
        // With `./` in front, no name is taken for pathspec magic.
        let plain: Vec<RepoPath> = paths.iter().map(|path| RepoPath::new(".").join(path.as_bytes())).collect();
        let (_, output) =
            self.git().args(["check-ignore", "--no-index", "-z", "--stdin"]).paths(&plain).answer(&[0, 1])?;
        let ignored: HashSet<&[u8]> = records(&output).map(|path| path.strip_prefix(b"./").unwrap_or(path)).collect();
        Ok(paths.iter().filter(|path| !ignored.contains(path.as_bytes())).cloned().collect())
    }

    pub fn hooks_folder(self) -> Result<PathBuf> {
        let output = self.git().args(["rev-parse", "--git-path", "hooks"]).bytes()?;
        Ok(self.0.join(as_path(output.strip_suffix(b"\n").unwrap_or(&output))))
    }

    /// As `git worktree add` does: the hook is the lead's, and it runs in the new worktree.
    pub fn run_post_checkout(self, repo: &Repo, hooks: &Path, commit: Oid) -> Result<()> {
        let hook = self.git().settings([setting("core.hooksPath", hooks)]).args(["hook", "run", "--ignore-missing"]);
        let args = ["post-checkout", "--", &repo.null_oid().to_string(), &commit.to_string(), "1"];
        hook.args(args).run_with_hooks(&interrupt::requested).map_err(|error| error.within("the post-checkout hook"))
    }

    /// What a commit from this index would change, against `commit`.
    pub fn staged(self, index: Option<&Path>, commit: Oid) -> Result<Vec<(RepoPath, Option<Entry>)>> {
        let git = index.into_iter().fold(self.git(), |git, index| git.env("GIT_INDEX_FILE", index));
        let options = ["--cached", "-z", "--no-renames", "--ignore-submodules=none", "--ita-invisible-in-index"];
        let output = git.arg("diff-index").args(options).arg(commit.to_string()).arg("--").bytes()?;
        let fields: Vec<&[u8]> = records(&output).collect();
        let changes = fields.chunks_exact(2).filter_map(|change| {
            let about: Vec<&[u8]> = change[0].fields().collect();
            Some((RepoPath::new(change[1]), Entry::parse(about.get(1)?, about.get(3)?)))
        });
        Ok(changes.collect())
    }

    /// Commits these files as they are on disk, and nothing else that is staged.
    pub fn commit_only(self, head: Oid, paths: &[RepoPath], message: &str) -> Result<()> {
        let tracked = self.index_entries(self.git())?;
        for flag in ["--no-assume-unchanged", "--no-skip-worktree"] {
            let known = paths.iter().filter(|path| tracked.contains_key(*path));
            self.git().args(["update-index", flag, "-z", "--stdin"]).paths(known).run()?;
        }
        stage(self.git(), paths)?;
        let wanted: HashSet<&RepoPath> = paths.iter().collect();
        let staged = self.staged(None, head)?;
        let differing: Vec<&RepoPath> =
            staged.iter().map(|(path, _)| path).filter(|path| wanted.contains(path)).collect();
        if differing.is_empty() {
            return Ok(());
        }
        let mut list = tempfile::NamedTempFile::new().map_err(cannot("write in", &std::env::temp_dir()))?;
        let specs: Vec<u8> =
            differing.iter().flat_map(|path| [b":(literal)", path.as_bytes(), b"\0"].concat()).collect();
        list.write_all(&specs).map_err(cannot("write", list.path()))?;
        let commit = self.git().args(["commit", "--quiet", "--only", "--message", message, "--pathspec-file-nul"]);
        commit.arg(setting("--pathspec-from-file", list.path())).run_with_hooks(&interrupt::requested)
    }

    /// The tree of `commit` with these files as they are on disk.
    pub fn snapshot(self, commit: Oid, paths: &[RepoPath]) -> Result<Oid> {
        let index = ScratchIndex::empty()?;
        let git = || index.git(self).settings(["core.sparseCheckout=false"]);
        git().args(["read-tree", &commit.to_string()]).run()?;
        stage(git(), paths)?;
        git().args(["write-tree", "--missing-ok"]).oid()
    }

    /// What these files would be in an index. It writes no object.
    pub fn hash_files(self, paths: &[RepoPath]) -> Result<HashMap<RepoPath, Entry>> {
        let index = ScratchIndex::empty()?;
        let git = || index.git(self).settings(["core.sparseCheckout=false"]);
        git().args(["update-index", "--add", "--info-only", "-z", "--stdin"]).paths(paths).run()?;
        self.index_entries(git())
    }

    fn index_entries(self, git: Git) -> Result<HashMap<RepoPath, Entry>> {
        let output = git.args(["ls-files", "--stage", "-z"]).bytes()?;
        let entries = records(&output).filter_map(|record| {
            let (about, path) = record.split_once_str("\t")?;
            let mut about = about.fields();
            Some((RepoPath::new(path), Entry::parse(about.next()?, about.next()?)?))
        });
        Ok(entries.collect())
    }

    /// Puts these index entries in place, and leaves the files alone. `None` removes one.
    pub fn set_index_entries(self, repo: &Repo, entries: &[(RepoPath, Option<Entry>)]) -> Result<()> {
        let line = |(path, entry): &(RepoPath, Option<Entry>)| {
            let Entry { mode, oid } = entry.unwrap_or(Entry { mode: 0, oid: repo.null_oid() });
            [format!("{mode:o} {oid}\t").as_bytes(), path.as_bytes(), b"\0"].concat()
        };
        self.git()
            .args(["update-index", "-z", "--index-info"])
            .input(entries.iter().flat_map(line).collect::<Vec<u8>>())
            .run()
    }

    /// Moves the checked-out branch forward with its files, and overwrites nothing, ignored or not.
    pub fn fast_forward(self, branch: &Branch, to: Oid) -> Result<()> {
        let git = self.git().uninterruptible().env("GIT_REFLOG_ACTION", "teamtree");
        let plain = git.settings(["submodule.recurse=false", "gc.auto=0", "maintenance.auto=false"]);
        let options = ["--ff-only", "--quiet", "--no-overwrite-ignore", "--no-autostash", "--no-verify-signatures"];
        let merge = plain.blank_setting(&format!("branch.{branch}.mergeOptions")).arg("merge");
        merge.args(options).arg(to.to_string()).run_with_hooks(&|| false)
    }

    /// Changes the files and the index from one tree to another, and leaves other edits alone.
    /// It overwrites ignored files: look for those first.
    pub fn switch_files(self, from: Oid, to: Oid) -> Result<()> {
        self.refresh_index()?;
        let git = self.git().uninterruptible();
        git.args(["read-tree", "-m", "-u", "--no-recurse-submodules", &from.to_string(), &to.to_string()]).run()
    }

    /// Leaves the checkout as `git merge` does when it stops at a conflict.
    pub fn enter_conflict(
        self,
        repo: &Repo,
        git_dir: &Path,
        [head, other]: [Oid; 2],
        merged: &Merged,
        message: &str,
    ) -> Result<()> {
        // With MERGE_HEAD there first, `git merge --abort` gets out of any crash below.
        disk::replace(&git_dir.join("MERGE_MSG"), message.as_bytes())?;
        disk::replace(&git_dir.join("MERGE_HEAD"), format!("{other}\n").as_bytes())?;
        self.switch_files(head, merged.tree).inspect_err(|_| drop(disk::remove_all(&git_dir.join("MERGE_HEAD"))))?;
        let cleared = merged
            .conflicts
            .iter()
            .map(|path| [format!("0 {}\t", repo.null_oid()).as_bytes(), path.as_bytes(), b"\0"].concat());
        let input: Vec<u8> = cleared.flatten().chain(merged.stages.iter().copied()).collect();
        self.git().args(["update-index", "-z", "--index-info"]).input(input).run()
    }
}

fn stage(git: Git, paths: &[RepoPath]) -> Result<()> {
    git.args(["update-index", "--add", "--remove", "--replace", "-z", "--stdin"]).paths(paths).run()
}
