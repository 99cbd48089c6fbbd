//! Merges two trees without touching any checkout.
//!
//! `status` must tell whether a merge would conflict while people are still editing. So the merge
//! runs in `git merge-tree`, which only writes objects. If `api` and `web` have both changed line 3
//! of `README.md`, the result is a tree with conflict markers in that file, and its path.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use bstr::ByteSlice;

use super::command::{git, records};
use super::{Entry, Oid, Repo};
use crate::error::{Error, Result, cannot};
use crate::paths::RepoPath;
use crate::problem::StateProblem;
use crate::system::disk;

/// The result of a merge, which may have conflicts.
#[derive(Clone)]
pub struct Merged {
    /// The merged files, with conflict markers if there are conflicts.
    pub tree: Oid,
    pub conflicts: Vec<RepoPath>,
    /// The files that both sides have changed, and that a command is still to make again.
    pub to_regenerate: ToRegenerate,
    /// The conflicts as index entries, in the form that `update-index --index-info -z` reads.
    pub(super) stages: Vec<u8>,
    /// The commits by whose ids the conflict markers name the two sides.
    sides: Vec<Oid>,
}

/// Files that a command is still to make again. Each has the merges that it has been through, as
/// its versions in the base and on the two sides.
#[derive(Clone, Default)]
pub struct ToRegenerate(pub BTreeMap<RepoPath, Vec<[Option<Entry>; 3]>>);

impl ToRegenerate {
    pub fn paths(&self) -> Vec<RepoPath> {
        self.0.keys().cloned().collect()
    }

    pub fn contains(&self, path: &RepoPath) -> bool {
        self.0.contains_key(path)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn add(&mut self, more: &ToRegenerate) {
        for (path, merges) in &more.0 {
            self.0.entry(path.clone()).or_default().extend(merges);
        }
    }
}

impl Merged {
    /// Returns the merged tree, with each file that the merge left open as `other` has it.
    pub fn settled_as_in(self, repo: &Repo, other: Oid) -> Result<Oid> {
        let mut versions = BTreeMap::new();
        for path in self.conflicts.into_iter().chain(self.to_regenerate.paths()) {
            let version = repo.file_entry(other, &path)?;
            versions.insert(path, version);
        }
        repo.with_entries(self.tree, &versions)
    }

    pub fn clean(tree: Oid) -> Merged {
        Merged {
            tree,
            conflicts: Vec::new(),
            to_regenerate: ToRegenerate::default(),
            stages: Vec::new(),
            sides: Vec::new(),
        }
    }

    /// Puts names in the place of the commits' ids in the conflict markers.
    pub fn name_sides(&mut self, repo: &Repo, names: [&str; 2]) -> Result<()> {
        let mut named = BTreeMap::new();
        for path in &self.conflicts {
            let Some(file) = repo
                .file_entry(self.tree, path)?
                .filter(|entry| entry.is_file())
            else {
                continue;
            };
            let mut text = repo.blob(file.oid)?;
            for (side, name) in self.sides.iter().zip(names) {
                text = text.replace(side.to_string(), name);
            }
            let oid = repo.write_blob(&text)?;
            named.insert(path.clone(), Some(Entry { oid, ..file }));
        }
        self.tree = repo.with_entries(self.tree, &named)?;
        Ok(())
    }

    /// Puts these versions in the place of whatever the merge has made of their files.
    pub fn resolve(
        &mut self,
        repo: &Repo,
        versions: &BTreeMap<RepoPath, Option<Entry>>,
    ) -> Result<()> {
        self.tree = repo.with_entries(self.tree, versions)?;
        self.conflicts.retain(|path| !versions.contains_key(path));
        let is_unresolved = |stage: &&[u8]| {
            stage
                .split_once_str("\t")
                .is_some_and(|(_, path)| !versions.contains_key(path))
        };
        let unresolved = records(&self.stages).filter(is_unresolved);
        self.stages = unresolved
            .flat_map(|stage| [stage, b"\0"].concat())
            .collect();
        Ok(())
    }
}

/// These are git's defaults. They are forced, so that no setting of the user's moves a file into
/// another owner's folder.
const RENAMES: [&str; 2] = ["merge.renames=true", "merge.directoryRenames=conflict"];

impl Repo {
    /// Merges two trees from a base, under the attributes of `ours`. Merge drivers find the lead's
    /// files where they run.
    pub fn merge(&self, [base, ours, theirs]: [Oid; 3], lead: &Path) -> Result<Merged> {
        if base == theirs || ours == theirs {
            return Ok(Merged::clean(ours));
        } else if base == ours {
            return Ok(Merged::clean(theirs));
        } else if let Some(tree) = self.merge_apart([base, ours, theirs]) {
            return Ok(Merged::clean(tree));
        }
        // Git 2.39 cannot be told a merge base, so it gets commits that have no other.
        let root = self.throwaway(base, &[])?;
        let ours = self.throwaway(ours, &[root])?;
        let theirs = self.throwaway(theirs, &[root])?;
        let scratch = tempfile::tempdir().map_err(cannot("write in", &std::env::temp_dir()))?;
        self.lay_out_attributes(ours, theirs, lead, scratch.path())?;
        let git = git(scratch.path())
            .env("GIT_DIR", &self.common)
            .env("GIT_WORK_TREE", scratch.path())
            .env("GIT_INDEX_FILE", scratch.path().join(".git"))
            .settings(RENAMES)
            .settings(["core.bare=false"]);
        let merge = git.args([
            "merge-tree",
            "--write-tree",
            "-z",
            "--no-messages",
            &ours.to_string(),
            &theirs.to_string(),
        ]);
        let (status, output) = merge.answer(&[0, 1])?;
        let (tree, stages) = output.split_once_str("\0").unwrap_or_default();
        let paths = records(stages).filter_map(|stage| {
            let (_, path) = stage.split_once_str("\t")?;
            Some(RepoPath::new(path))
        });
        let mut conflicts: Vec<RepoPath> = paths.collect();
        conflicts.dedup();
        if status == 1 && conflicts.is_empty() {
            // A folder that was renamed two ways conflicts in no single file.
            conflicts = self.changed_paths(ours, theirs)?;
        }
        Ok(Merged {
            tree: tree.to_str_lossy().parse()?,
            conflicts,
            to_regenerate: ToRegenerate::default(),
            stages: stages.to_vec(),
            sides: vec![ours, theirs],
        })
    }

    /// Merges three versions of a file, and takes the lines of `ours` where they conflict.
    pub fn merge_in_favour(
        &self,
        base: Option<Entry>,
        ours: Entry,
        theirs: Entry,
    ) -> Result<Entry> {
        let base_text = match base {
            Some(entry) if entry.is_file() => self.blob(entry.oid)?,
            _ => Vec::new(),
        };
        let texts = [base_text, self.blob(ours.oid)?, self.blob(theirs.oid)?];
        if texts.iter().any(|text| text.contains(&0)) {
            return Ok(ours);
        }
        let mut inputs = [(); 3].map(|()| git2::MergeFileInput::new());
        for (input, text) in inputs.iter_mut().zip(&texts) {
            input.content(text);
        }
        let mut options = git2::MergeFileOptions::new();
        options.favor(git2::FileFavor::Ours);
        let merged = git2::merge_file(&inputs[0], &inputs[1], &inputs[2], Some(&mut options))?;
        let oid = self.write_blob(merged.content())?;
        Ok(Entry { oid, ..ours })
    }

    /// Fills `scratch` with the `.gitattributes` files of `ours` that could apply. `merge-tree` reads
    /// attributes from the folder that it runs in, and git 2.39 cannot be told otherwise.
    fn lay_out_attributes(
        &self,
        ours: Oid,
        theirs: Oid,
        lead: &Path,
        scratch: &Path,
    ) -> Result<()> {
        let differing = self.changed_paths(ours, theirs)?;
        let folders: BTreeSet<RepoPath> = differing
            .iter()
            .flat_map(RepoPath::folders)
            .chain([RepoPath::default()])
            .collect();
        for file in folders.iter().map(|folder| folder.join(".gitattributes")) {
            if let Some(entry) = self
                .file_entry(ours, &file)?
                .filter(|entry| !entry.is_link())
            {
                let path = scratch.join(&file);
                disk::create_folder(path.parent().unwrap_or(scratch))?;
                disk::replace(&path, &self.blob(entry.oid)?)?;
            }
        }
        let mut drivers = self.config()?.subsections("merge", "driver");
        if drivers.next().is_none() {
            return Ok(());
        }
        // A driver may be a script in the repository, named by a relative path.
        for folder in &folders {
            disk::create_folder(&scratch.join(folder))?;
        }
        for folder in &folders {
            for original in disk::children(&lead.join(folder))? {
                let name = original.file_name().unwrap_or_default();
                let link = scratch.join(folder).join(name);
                if name != ".git" && name != ".gitattributes" && !disk::exists(&link) {
                    disk::create_link(&original, &link)?;
                }
            }
        }
        Ok(())
    }

    /// Returns the error for two commits that have no history in common.
    pub fn unrelated(&self, ours: Oid, theirs: Oid) -> Error {
        StateProblem::UnrelatedHistories {
            commits: [ours.short(), theirs.short()],
            is_shallow: self.is_shallow(),
        }
        .into()
    }
}
