//! Lets a dependency on `../kit` resolve from a worktree.
//!
//! A worktree lies one level deeper than the lead checkout, so a link beside it stands in for
//! the folder beside the lead:
//!
//! ```text
//! src/kit
//! src/shop/Cargo.toml                  kit = { path = "../kit" }
//! src/shop.teamtree/api/Cargo.toml
//! src/shop.teamtree/kit -> src/kit
//! ```

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};

use bstr::ByteSlice;

use crate::carry::{CarryPlan, Note, NoteKind};
use crate::error::Result;
use crate::git::index::Index;
use crate::paths::{DiskPath, RepoPath, as_path};
use crate::store::Worktree;
use crate::system::disk;
use crate::team::Repository;
use crate::{text, tools};

/// This file beside the worktrees has the names of the links that teamtree made there.
pub const RECORD: &str = ".teamtree-links.json";

/// Links each folder beside the lead that a manifest of the worktree names, and tells of it.
pub fn link(repository: &Repository, worktree: &Worktree, plan: &CarryPlan) -> Result<Vec<Note>> {
    let mut notes = Vec::new();
    for reference in references(repository, worktree, plan)? {
        let original = disk::resolve(&worktree.lead.join(&reference));
        let place = disk::resolve_folders(&worktree.path.join(&reference));
        let holds_own = |(lead, own): &(PathBuf, PathBuf)| {
            lead.starts_with(&original) || own.starts_with(&place)
        };
        let is_carried = worktree.set().is_some_and(|set| set.layout.is_plain())
            && original.starts_with(worktree.lead_folder())
            && !original.join(".git").exists();
        if !original.exists()
            || original == disk::resolve(worktree.root())
            || is_carried
            || worktree.neighbours().iter().any(holds_own)
        {
            continue;
        }
        if worktree.multi_repo.is_some()
            && place.starts_with(worktree.home())
            && !disk::exists(&place)
        {
            disk::create_link(&original, &place)?;
        }
        // Links go into teamtree's own folder only, and never lead back into the lead checkout.
        if place.parent() == Some(worktree.root()) && original != *worktree.lead {
            repository.store.update(|_| create(&original, &place))?;
        }
        let shown = text::path(&original);
        notes.push(if disk::resolve(&place) == original {
            Note::new(NoteKind::Shared, &reference, format!("leads to {shown}"))
        } else {
            let detail = format!("a manifest names it, and from a worktree it is not {shown}");
            Note::new(NoteKind::Dangling, &reference, detail)
        });
    }
    Ok(notes)
}

/// Lists the links that teamtree has made in the folder of the worktrees.
pub fn recorded(root: &Path) -> Result<Vec<PathBuf>> {
    let names = read_names(root)?;
    let paths = names.iter().map(|name| root.join(name));
    Ok(paths.filter(|path| path.is_symlink()).collect())
}

fn read_names(root: &Path) -> Result<BTreeSet<DiskPath>> {
    Ok(disk::read_json(&root.join(RECORD))?.unwrap_or_default())
}

fn create(original: &Path, link: &Path) -> Result<()> {
    let (Some(root), Some(name)) = (link.parent(), link.file_name()) else {
        return Ok(());
    };
    if disk::exists(link) {
        return Ok(());
    }
    let mut names = read_names(root)?;
    names.insert(Path::new(name).into());
    disk::write_json(&root.join(RECORD), &names)?;
    disk::create_link(original, link)
}

/// Finds the places outside the checkout that its manifests name, each as `../NAME`.
fn references(
    repository: &Repository,
    worktree: &Worktree,
    plan: &CarryPlan,
) -> Result<BTreeSet<RepoPath>> {
    let mut files: Vec<RepoPath> = plan.paths().cloned().collect();
    let index_file = repository.git_dir_of(worktree)?.path.join("index");
    match Index::read(&index_file, worktree.base.width())?.filter(Index::is_whole) {
        Some(index) => {
            files.extend((0..index.len()).map(|number| RepoPath::new(index.path(number))))
        }
        None => files.extend(repository.git()?.files(worktree.base)?),
    }
    let mut found = BTreeSet::new();
    for manifest in files.iter().filter(|file| may_name_dependencies(file)) {
        let file = worktree.path.join(manifest);
        let is_plain_file = file.symlink_metadata().is_ok_and(|meta| meta.is_file());
        // A manifest that cannot be read is for the build tool to complain about.
        if is_plain_file && let Ok(Some(content)) = disk::read_text(&file) {
            let words = content.split(|character: char| {
                character.is_whitespace() || "\"'`=:,;()<>[]{}".contains(character)
            });
            let paths = words.filter(|word| word.starts_with(".."));
            found.extend(paths.filter_map(|path| first_step_outside(manifest, path)));
        }
    }
    Ok(found)
}

fn may_name_dependencies(file: &RepoPath) -> bool {
    let name = file.file_name();
    // A lock file is large, and only repeats its manifest.
    let is_manifest = tools::is_project_file(file) && !name.contains_str("lock");
    is_manifest || name == b"tsconfig.json" || file.as_bytes() == b".cargo/config.toml"
}

/// Follows a path from a manifest's folder, and returns its first step outside the checkout.
fn first_step_outside(manifest: &RepoPath, path: &str) -> Option<RepoPath> {
    let mut depth = manifest.folders().count();
    let mut outside = RepoPath::default();
    for component in as_path(path.replace('\\', "/").as_bytes()).components() {
        match component {
            Component::ParentDir if depth > 0 => depth -= 1,
            Component::ParentDir => outside = outside.join(".."),
            Component::Normal(_) if outside.is_top() => depth += 1,
            Component::Normal(name) => return Some(outside.join(name.as_encoded_bytes())),
            _ => {}
        }
    }
    None
}
