//! Reads and writes trees and blobs, and names them by their ids.

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::str::FromStr;

use git2::{ObjectFormat, Repository, Tree};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Repo, found};
use crate::error::{Error, Result};
use crate::paths::RepoPath;

/// An object's id, in hexadecimal.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(try_from = "String", into = "String")]
pub struct Oid(pub(super) git2::Oid);

impl Oid {
    pub fn short(self) -> String {
        self.to_string()[..10].to_owned()
    }

    /// Returns its length in bytes: 20 for SHA-1, and 32 for SHA-256.
    pub fn width(self) -> usize {
        self.0.as_bytes().len()
    }

    /// Computes the id that a regular file would have as a blob, with the same hash as this one.
    pub fn hash_likewise(self, file: &std::path::Path) -> Result<Oid> {
        let format = self.0.object_format();
        Ok(Oid(git2::Oid::hash_file_ext(
            git2::ObjectType::Blob,
            file,
            format,
        )?))
    }

    pub(super) fn from_bytes(bytes: &[u8]) -> Result<Oid> {
        Ok(Oid(git2::Oid::from_bytes(bytes)?))
    }
}

impl FromStr for Oid {
    type Err = Error;

    fn from_str(hex: &str) -> Result<Oid> {
        let format = match hex.len() {
            40 => ObjectFormat::Sha1,
            64 => ObjectFormat::Sha256,
            _ => return Err(Error::failed(format!("`{hex}` is not an object id"))),
        };
        Ok(Oid(git2::Oid::from_str_ext(hex, format)?))
    }
}

impl TryFrom<String> for Oid {
    type Error = Error;

    fn try_from(hex: String) -> Result<Oid> {
        hex.parse()
    }
}

impl From<Oid> for String {
    fn from(oid: Oid) -> String {
        oid.to_string()
    }
}

impl Display for Oid {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

/// What a tree or an index has at a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Entry {
    pub mode: u32,
    pub oid: Oid,
}

impl Entry {
    pub(super) const FOLDER: u32 = 0o040000;
    pub(super) const FILE: u32 = 0o100644;

    /// Describes a file that is not executable.
    pub fn file(oid: Oid) -> Entry {
        Entry {
            mode: Entry::FILE,
            oid,
        }
    }

    pub fn is_folder(self) -> bool {
        self.mode == Entry::FOLDER
    }

    /// Tells whether it is a regular file, executable or not.
    pub fn is_file(self) -> bool {
        self.mode & 0o170000 == 0o100000
    }

    pub fn is_executable(self) -> bool {
        self.mode == 0o100755
    }

    pub fn is_link(self) -> bool {
        self.mode == 0o120000
    }

    pub fn is_submodule(self) -> bool {
        self.mode == 0o160000
    }

    pub(super) fn of(entry: &git2::TreeEntry) -> Entry {
        Entry {
            mode: entry.filemode() as u32,
            oid: Oid(entry.id()),
        }
    }

    /// Reads an entry from git's text output. Mode zero means that nothing is there.
    pub(super) fn parse(mode: &[u8], oid: &[u8]) -> Option<Entry> {
        let mode = u32::from_str_radix(str::from_utf8(mode).ok()?, 8)
            .ok()
            .filter(|mode| *mode != 0)?;
        Some(Entry {
            mode,
            oid: str::from_utf8(oid).ok()?.parse().ok()?,
        })
    }
}

/// The names in which a tree differs from another, each with the old and the new entry.
pub(super) type Differences = BTreeMap<Vec<u8>, [Option<Entry>; 2]>;

/// Compares the entries directly in two trees.
pub(super) fn differences(old: Option<&Tree>, new: Option<&Tree>) -> Differences {
    let mut old = old.into_iter().flatten().peekable();
    let mut new = new.into_iter().flatten().peekable();
    let mut found = Differences::new();
    loop {
        // Both lists are sorted, so the lesser of the two heads has no equal in the other list.
        let side = match (old.peek(), new.peek()) {
            (None, None) => break,
            (Some(old_entry), Some(new_entry))
                if old_entry.name_bytes() == new_entry.name_bytes()
                    && Entry::of(old_entry) == Entry::of(new_entry) =>
            {
                old.next();
                new.next();
                continue;
            }
            (Some(old_entry), Some(new_entry)) => usize::from(old_entry > new_entry),
            (Some(_), None) => 0,
            (None, Some(_)) => 1,
        };
        let lesser = if side == 0 { old.next() } else { new.next() };
        if let Some(entry) = lesser {
            found.entry(entry.name_bytes().to_vec()).or_default()[side] = Some(Entry::of(&entry));
        }
    }
    found.retain(|_, [old, new]| old != new);
    found
}

pub(super) fn peel(libgit2: &Repository, commit_or_tree: Oid) -> Result<Tree<'_>> {
    Ok(libgit2
        .find_object(commit_or_tree.0, None)?
        .peel_to_tree()?)
}

/// Methods that take a `tree` take a commit as well.
impl Repo {
    pub fn tree_of(&self, commit: Oid) -> Result<Oid> {
        Ok(Oid(self.libgit2().find_commit(commit.0)?.tree_id()))
    }

    pub fn entry(&self, tree: Oid, path: &RepoPath) -> Result<Option<Entry>> {
        let libgit2 = self.libgit2();
        let entry = found(peel(&libgit2, tree)?.get_path(path.as_path()))?;
        Ok(entry.map(|entry| Entry::of(&entry)))
    }

    /// Looks up a path. A folder counts as nothing, as it does in an index.
    pub fn file_entry(&self, tree: Oid, path: &RepoPath) -> Result<Option<Entry>> {
        Ok(self.entry(tree, path)?.filter(|entry| !entry.is_folder()))
    }

    /// Pairs each path with its version in a tree.
    pub fn versions(
        &self,
        tree: Oid,
        paths: &[RepoPath],
    ) -> Result<Vec<(RepoPath, Option<Entry>)>> {
        let version = |path: &RepoPath| Ok((path.clone(), self.file_entry(tree, path)?));
        paths.iter().map(version).collect()
    }

    /// Lists every file, link and submodule, in order.
    pub fn files(&self, tree: Oid) -> Result<Vec<RepoPath>> {
        self.differing_paths([None, Some(tree)])
    }

    /// Lists the paths at which two trees differ in any way. A rename counts as two paths.
    pub fn changed_paths(&self, old: Oid, new: Oid) -> Result<Vec<RepoPath>> {
        self.differing_paths([Some(old), Some(new)])
    }

    fn differing_paths(&self, trees: [Option<Oid>; 2]) -> Result<Vec<RepoPath>> {
        let libgit2 = self.libgit2();
        let mut pending = vec![(RepoPath::default(), trees)];
        let mut paths = Vec::new();
        while let Some((folder, trees)) = pending.pop() {
            let [old, new] = trees.map(|tree| tree.map(|tree| peel(&libgit2, tree)).transpose());
            for (name, pair) in differences(old?.as_ref(), new?.as_ref()) {
                let subtrees = pair.map(|entry| {
                    entry
                        .filter(|entry| entry.is_folder())
                        .map(|entry| entry.oid)
                });
                if subtrees != [None, None] {
                    pending.push((folder.join(&name), subtrees));
                }
                if pair.iter().flatten().any(|entry| !entry.is_folder()) {
                    paths.push(folder.join(&name));
                }
            }
        }
        paths.sort();
        Ok(paths)
    }

    /// Reads a blob. If it is not here, git is asked, since git fetches what a partial clone lacks.
    pub fn blob(&self, oid: Oid) -> Result<Vec<u8>> {
        let local = found(self.libgit2().find_blob(oid.0))?.map(|blob| blob.content().to_vec());
        match local {
            Some(content) => Ok(content),
            None => self
                .git()
                .args(["cat-file", "blob", &oid.to_string()])
                .bytes(),
        }
    }

    /// Lists what a tree holds directly, without a look into its folders.
    pub fn top_entries(&self, tree: Oid) -> Result<Vec<(RepoPath, Entry)>> {
        let libgit2 = self.libgit2();
        let tree = peel(&libgit2, tree)?;
        Ok(tree
            .iter()
            .map(|entry| (RepoPath::new(entry.name_bytes()), Entry::of(&entry)))
            .collect())
    }

    /// Writes a tree of files that lie in no folder. It leaves out any name that git would refuse.
    pub fn flat_tree(&self, entries: &[(RepoPath, Entry)]) -> Result<Oid> {
        let libgit2 = self.libgit2();
        let mut builder = libgit2.treebuilder(None)?;
        for (name, entry) in entries {
            let _ = builder.insert(name.as_path(), entry.oid.0, entry.mode as i32);
        }
        Ok(Oid(builder.write()?))
    }

    pub fn blob_size(&self, oid: Oid) -> Result<u64> {
        let local = found(self.libgit2().odb()?.read_header(oid.0))?;
        match local {
            Some((size, _)) => Ok(size as u64),
            None => Ok(self.blob(oid)?.len() as u64),
        }
    }

    pub fn write_blob(&self, content: &[u8]) -> Result<Oid> {
        Ok(Oid(self.libgit2().blob(content)?))
    }

    /// Computes the id that these bytes would have as a blob. It writes nothing.
    pub fn hash_blob(&self, content: &[u8]) -> Result<Oid> {
        let format = self.libgit2().object_format();
        Ok(Oid(git2::Oid::hash_object_ext(
            git2::ObjectType::Blob,
            content,
            format,
        )?))
    }

    /// Computes the id that a regular file would have as a blob. It reads the file piece by piece,
    /// and through no filter.
    pub fn hash_file(&self, file: &std::path::Path) -> Result<Oid> {
        let format = self.libgit2().object_format();
        Ok(Oid(git2::Oid::hash_file_ext(
            git2::ObjectType::Blob,
            file,
            format,
        )?))
    }

    /// Tells whether any of the trees has a file with exactly this content.
    pub fn tracks_content(&self, trees: &[Oid], content: &[u8]) -> Result<bool> {
        let wanted = self.hash_blob(content)?;
        let libgit2 = self.libgit2();
        let mut is_found = false;
        for tree in trees.iter().filter_map(|tree| peel(&libgit2, *tree).ok()) {
            tree.walk(git2::TreeWalkMode::PreOrder, |_, entry| {
                is_found |= entry.id() == wanted.0;
                git2::TreeWalkResult::Ok
            })?;
        }
        Ok(is_found)
    }

    /// Tells whether any file of the commit has this line or part of a line in it.
    pub fn tracks_text(&self, commit: Oid, text: &[u8]) -> Result<bool> {
        let grep = self.git().args([
            "grep",
            "--quiet",
            "--fixed-strings",
            "--no-recurse-submodules",
            "-f",
            "-",
        ]);
        let (status, _) = grep.arg(commit.to_string()).input(text).answer(&[0, 1])?;
        Ok(status == 0)
    }

    /// Writes a tree whose only purpose is to keep git from collecting these objects.
    pub fn bundle(&self, trees: &[Oid], blobs: &[Oid]) -> Result<Oid> {
        let libgit2 = self.libgit2();
        let mut builder = libgit2.treebuilder(None)?;
        for (objects, mode) in [(trees, Entry::FOLDER), (blobs, Entry::FILE)] {
            for object in objects {
                builder.insert(object.to_string(), object.0, mode as i32)?;
            }
        }
        // An index entry from `git add -N` names the empty blob.
        builder.insert("empty", libgit2.blob(b"")?, Entry::FILE as i32)?;
        Ok(Oid(builder.write()?))
    }

    pub(super) fn null_oid(&self) -> Oid {
        if self.libgit2().object_format() == ObjectFormat::Sha1 {
            Oid(git2::Oid::ZERO_SHA1)
        } else {
            Oid(git2::Oid::ZERO_SHA256)
        }
    }
}
