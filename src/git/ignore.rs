//! Tells whether git ignores a path, without starting git: the edit guard starts no process.
//!
//! libgit2 has a function for this, but it drops a `!keep.log` in `web/.gitignore` that negates a
//! `*.log` in the top folder. So the rules are applied here in git's own order.

use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::{found, open_libgit2};
use crate::error::{Result, cannot};
use crate::paths::RepoPath;
use crate::system::disk;
use crate::text;

/// Tells whether git would overlook this file: a rule ignores it, and HEAD does not track it.
pub fn is_ignored(top: &Path, path: &RepoPath) -> Result<bool> {
    let libgit2 = open_libgit2(top)?;
    if found(libgit2.head()?.peel_to_tree()?.get_path(path.as_path()))?.is_some() {
        return Ok(false);
    }
    let config = libgit2.config()?;
    let ignores_case = config.get_bool("core.ignorecase").unwrap_or(false);
    let excludes_file = config
        .get_path("core.excludesfile")
        .ok()
        .or_else(default_excludes_file);

    // A later list outranks an earlier one.
    let mut lists = Vec::new();
    for file in excludes_file
        .into_iter()
        .chain([libgit2.commondir().join("info/exclude")])
    {
        lists.push(read_rules(top, &file, ignores_case)?);
    }
    let mut folder = top.to_owned();
    for step in path.folders().chain([path.clone()]) {
        lists.push(read_rules(
            &folder,
            &folder.join(".gitignore"),
            ignores_case,
        )?);
        folder = top.join(&step);
        let is_folder = step != *path || disk::is_folder(&folder);
        let mut verdicts = lists
            .iter()
            .rev()
            .map(|rules| rules.matched(&folder, is_folder));
        // No rule can bring back a file whose folder is ignored.
        if verdicts
            .find(|verdict| !verdict.is_none())
            .is_some_and(|verdict| verdict.is_ignore())
        {
            return Ok(true);
        }
    }
    Ok(false)
}

fn default_excludes_file() -> Option<PathBuf> {
    let named = std::env::var_os("XDG_CONFIG_HOME").filter(|folder| !folder.is_empty());
    let folder = named
        .map(PathBuf::from)
        .or_else(|| Some(std::env::home_dir()?.join(".config")))?;
    Some(folder.join("git/ignore"))
}

/// Reads the rules of a file that applies to `folder`. Git skips a file that it cannot read too.
fn read_rules(folder: &Path, file: &Path, ignores_case: bool) -> Result<Gitignore> {
    let content = std::fs::read(file).unwrap_or_default();
    let mut builder = GitignoreBuilder::new(folder);
    builder
        .case_insensitive(ignores_case)
        .map_err(cannot("read", file))?;
    for line in text::without_bom(&content.to_str_lossy()).lines() {
        // Braces are plain characters to git, and a malformed pattern matches nothing.
        let _ = builder.add_line(None, &line.replace('{', r"\{").replace('}', r"\}"));
    }
    builder.build().map_err(cannot("read", file))
}
