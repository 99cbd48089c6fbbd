//! Finds the checkout that holds a path, from the files alone: the edit guard starts no process.

use std::fs;
use std::path::{Path, PathBuf};

use super::{found, open_library};
use crate::error::Result;
use crate::paths::{RepoPath, as_path};
use crate::system::disk;

/// A checkout, or a bare repository. All paths are free of links.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Location {
    pub top: PathBuf,
    pub git_dir: PathBuf,
    pub common: PathBuf,
}

impl Location {
    /// Every checkout that holds the path, innermost first.
    pub fn around(path: &Path) -> impl Iterator<Item = Location> {
        path.ancestors().filter_map(Location::at)
    }

    /// The checkout whose top is exactly here.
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
        git_dir.join("HEAD").exists().then(|| Location {
            top: top.to_owned(),
            git_dir,
            common,
        })
    }

    /// Where the folder's `.git` file points, whether or not anything is there.
    pub fn link_in(top: &Path) -> Option<PathBuf> {
        read_path(&top.join(".git"), b"gitdir: ")
    }

    /// Where git takes the files of a linked worktree to be.
    pub fn registered_top(admin: &Path) -> Option<PathBuf> {
        Some(read_path(&admin.join("gitdir"), b"")?.parent()?.to_owned())
    }

    pub fn is_submodule_of(&self, outer: &Location) -> bool {
        self.git_dir.starts_with(outer.git_dir.join("modules"))
    }

    /// Whether there are files here, and not just a repository.
    pub fn has_work_tree(&self) -> Result<bool> {
        Ok(self.top != self.git_dir
            && (self.git_dir != self.common || !open_library(&self.git_dir)?.is_bare()))
    }
}

/// A file that holds one path, absolute or relative to the file's folder.
fn read_path(file: &Path, prefix: &[u8]) -> Option<PathBuf> {
    let content = fs::read(file).ok()?;
    let path = content.strip_prefix(prefix)?;
    let path = path
        .strip_suffix(b"\r\n")
        .or(path.strip_suffix(b"\n"))
        .unwrap_or(path);
    Some(disk::resolve(&file.parent()?.join(as_path(path))))
}

/// Whether git would overlook this file: a rule ignores it and HEAD does not track it.
pub fn is_ignored(top: &Path, path: &RepoPath) -> Result<bool> {
    let library = open_library(top)?;
    if !library.is_path_ignored(path.as_path())? {
        return Ok(false);
    }
    Ok(found(library.head()?.peel_to_tree()?.get_path(path.as_path()))?.is_none())
}
