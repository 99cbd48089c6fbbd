//! Fills submodules from other checkouts on this machine, and never from the network.
//!
//! Each worktree has a clone of its own of every submodule. So a commit that a teammate makes in
//! one must be copied to the lead's clone before the worktree goes.

use std::ffi::OsStr;
use std::path::Path;

use super::command::{Git, git};
use super::{Config, Oid, Repo, WorkTree};
use crate::error::Result;
use crate::paths::{RepoPath, as_path};
use crate::system::disk::replace;

const ALLOW_LOCAL_CLONES: [&str; 2] = ["protocol.file.allow=always", "protocol.version=2"];

/// Lists the name and path of each submodule that a checkout declares.
pub fn declared(checkout: WorkTree) -> Result<Vec<(String, RepoPath)>> {
    if !checkout.top().join(".gitmodules").is_file() {
        return Ok(Vec::new());
    }
    let config = Config::parse(
        &checkout
            .git()
            .args(["config", "--file", ".gitmodules", "-z", "--list"])
            .bytes()?,
    );
    // The file is repository content: its names must not lead out of the checkout.
    let stays_inside = |path: &Path| {
        path.components()
            .all(|part| matches!(part, std::path::Component::Normal(_)))
    };
    let named = config
        .subsections("submodule", "path")
        .filter(|(name, path)| stays_inside(Path::new(name)) && stays_inside(as_path(path)));
    Ok(named
        .map(|(name, path)| (name.to_owned(), path_of(path)))
        .collect())
}

/// Lists the paths of the submodules that a commit declares.
pub fn declared_in(repo: &Repo, commit: Oid) -> Result<Vec<RepoPath>> {
    let Some(file) = repo.file_entry(commit, &RepoPath::new(".gitmodules"))? else {
        return Ok(Vec::new());
    };
    let list = ["config", "--blob", &file.oid.to_string(), "-z", "--list"];
    let config = Config::parse(&repo.git().args(list).bytes()?);
    let paths = config.subsections("submodule", "path");
    Ok(paths.map(|(_, path)| path_of(path)).collect())
}

fn path_of(declared: &[u8]) -> RepoPath {
    RepoPath::new(declared.strip_suffix(b"/").unwrap_or(declared))
}

/// Clones a submodule from another checkout of it, and gives it that checkout's remote.
pub fn clone_from(checkout: WorkTree, name: &str, path: &RepoPath, source: &Path) -> Result<()> {
    let url = [
        OsStr::new(&format!("submodule.{name}.url=")),
        source.as_os_str(),
    ]
    .join(OsStr::new(""));
    let git = checkout
        .git()
        .settings(ALLOW_LOCAL_CLONES)
        .without_hooks()
        .settings([url])
        .settings([format!("submodule.{name}.active=true")]);
    let update = git.env("GIT_LITERAL_PATHSPECS", "1").args([
        "submodule",
        "--quiet",
        "update",
        "--checkout",
        "--no-recommend-shallow",
    ]);
    update.arg("--").arg(path.as_path()).run()?;
    match WorkTree(source).config()?.get("remote.origin.url") {
        Some(url) => self::git(&checkout.top().join(path))
            .args(["config", "remote.origin.url"])
            .arg(as_path(url))
            .run(),
        None => Ok(()),
    }
}

/// Runs git on a submodule's repository, whose files may be anywhere or nowhere.
fn in_module(git_dir: &Path) -> Git {
    git(git_dir)
        .env("GIT_DIR", git_dir)
        .env("GIT_WORK_TREE", git_dir)
        .settings(ALLOW_LOCAL_CLONES)
        .without_hooks()
}

pub fn has_commit(git_dir: &Path, commit: Oid) -> bool {
    in_module(git_dir)
        .args(["cat-file", "-e", &commit.to_string()])
        .run()
        .is_ok()
}

/// Copies a commit between two clones of a submodule, and keeps a ref to it where it arrives.
pub fn copy_commit(commit: Oid, from: &Path, to: &Path) -> Result<()> {
    let options = [
        "--quiet",
        "--no-tags",
        "--no-recurse-submodules",
        "--no-write-fetch-head",
        "--no-auto-gc",
    ];
    in_module(to)
        .arg("fetch")
        .args(options)
        .arg(from)
        .arg(format!("{commit}:refs/teamtree/{commit}"))
        .run()
}

/// Makes a copied submodule repository forget where its files were.
pub fn forget_work_tree(git_dir: &Path) -> Result<()> {
    git(Path::new("/"))
        .args(["config", "--file"])
        .arg(git_dir.join("config"))
        .args(["--unset", "core.worktree"])
        .answer(&[0, 5])
        .map(drop)
}

/// Points a submodule's folder and its repository at each other again, after a move.
pub fn relink(repo: &Repo, git_dir: &Path, top: &Path) -> Result<()> {
    replace(
        &top.join(".git"),
        &[b"gitdir: ", git_dir.as_os_str().as_encoded_bytes(), b"\n"].concat(),
    )?;
    repo.git()
        .args(["config", "--file"])
        .arg(git_dir.join("config"))
        .arg("core.worktree")
        .arg(top)
        .run()
}

/// Checks a commit out in a submodule. Git refuses if that would overwrite a file.
pub fn switch_to(submodule: WorkTree, commit: Oid) -> Result<()> {
    let options = [
        "--quiet",
        "--detach",
        "--no-overwrite-ignore",
        "--no-recurse-submodules",
    ];
    submodule
        .git()
        .arg("checkout")
        .args(options)
        .arg(commit.to_string())
        .run_with_hooks(&|| false)
}

/// Returns the commit that a checkout's index records for a submodule.
pub fn pointer(checkout: WorkTree, path: &RepoPath) -> Option<Oid> {
    let spec = [OsStr::new(":0:"), path.as_path().as_os_str()].join(OsStr::new(""));
    checkout
        .git()
        .args(["rev-parse", "--verify", "--quiet"])
        .arg(spec)
        .parse()
        .ok()
}
