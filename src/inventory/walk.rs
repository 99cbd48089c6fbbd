//! The walk that gives each path its kind.
//!
//! It reads only the disk and git's objects, so it works on a worktree that has been renamed. No
//! failure here can lead to a deletion, since what cannot be read is [`Kind::Unknown`].

use std::collections::BTreeSet;
use std::fs::{self, DirEntry, Metadata};
use std::io;
use std::path::Path;

use rayon::prelude::*;

use super::committed::{InCommit, Tracked};
use super::packages::{self, Packages};
use super::scan::Findings;
use super::{Baseline, GitView, Inventory, Item, Kind, Original, Reuse, caches, litter};
use crate::carry::{self, Matcher};
use crate::error::Result;
use crate::git::Repo;
use crate::paths::RepoPath;
use crate::system::disk;
use crate::tools::{self, FolderKind};

/// All that an inventory is taken with.
pub struct InventoryRequest<'a> {
    /// Where the files lie now.
    pub top: &'a Path,
    /// The folder that the copies have come from.
    pub lead: &'a Path,
    pub baseline: &'a Baseline,
    /// What `[carry] disposable` names.
    pub disposable: &'a Matcher,
    /// These answer for themselves, as the worktrees of a teammate's other repositories do.
    pub passed_over: &'a [RepoPath],
    pub build_caches: BuildCaches,
}

/// Whether the caches of builds are measured, and searched for repositories.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum BuildCaches {
    Search,
    /// They are mostly to stay where they are, and may have very many files.
    TakeOnTrust,
}

impl InventoryRequest<'_> {
    pub fn of_worktree(&self, repo: &Repo, git_dir: &Path, view: &GitView) -> Result<Inventory> {
        let top = RepoPath::default();
        let tracked = match view.head {
            Some(head) => Some(Tracked::new(repo, self.top, top.clone(), git_dir, head)?),
            None => None,
        };
        let place = Place {
            tracked: tracked.as_ref(),
            is_ignored: false,
            has_stayed: true,
        };
        let walk = Walk {
            request: self,
            view: Some(view),
        };
        Ok(walk.inventory(walk.children(&top, place)))
    }

    /// Takes the inventory of a folder that is in no repository.
    pub fn of_plain_folder(&self) -> Inventory {
        let place = Place {
            tracked: None,
            is_ignored: true,
            has_stayed: true,
        };
        let walk = Walk {
            request: self,
            view: None,
        };
        walk.inventory(walk.children(&RepoPath::default(), place))
    }
}

struct Walk<'a> {
    request: &'a InventoryRequest<'a>,
    /// A plain folder has none.
    view: Option<&'a GitView>,
}

/// What holds for everything in one folder.
#[derive(Clone, Copy)]
struct Place<'a> {
    tracked: Option<&'a Tracked<'a>>,
    is_ignored: bool,
    /// Whether the folder, and each above it, has been in its place since the checkout.
    has_stayed: bool,
}

#[derive(Default)]
struct Found {
    items: Vec<Item>,
    checked_out_bytes: u64,
    /// The paths that a build may have made.
    built: Vec<RepoPath>,
    /// The committed files by whose times an installer tells whether to build again.
    build_stamps: Vec<RepoPath>,
}

impl Found {
    fn one(path: &RepoPath, kind: Kind) -> Found {
        Found {
            items: vec![Item::new(path.clone(), kind)],
            ..Found::default()
        }
    }

    /// Lists something that a cache may count on.
    fn built(path: &RepoPath, kind: Kind) -> Found {
        let mut found = Found::one(path, kind);
        if caches::may_be_built(path) {
            found.built.push(path.clone());
        }
        found
    }

    fn add(mut self, other: Found) -> Found {
        self.items.extend(other.items);
        self.checked_out_bytes += other.checked_out_bytes;
        self.built.extend(other.built);
        self.build_stamps.extend(other.build_stamps);
        self
    }

    fn with_all(mut self, paths: Vec<RepoPath>, kind: Kind) -> Found {
        let items = paths.into_iter().map(|path| Item::new(path, kind));
        self.items.extend(items);
        self
    }
}

impl Walk<'_> {
    fn inventory(&self, mut found: Found) -> Inventory {
        caches::retire_those_without_output(self.request.top, &mut found.items, &found.built);
        caches::retire_build_stamps(&mut found.items, &found.build_stamps, &found.built);
        found
            .items
            .sort_by(|left, right| left.path.cmp(&right.path));
        Inventory {
            items: found.items,
            checked_out_bytes: found.checked_out_bytes,
        }
    }

    fn children(&self, folder: &RepoPath, place: Place) -> Found {
        let listing: io::Result<Vec<DirEntry>> =
            fs::read_dir(self.request.top.join(folder)).and_then(Iterator::collect);
        let entries = match listing {
            Ok(entries) if entries.is_empty() && !folder.is_top() => {
                return Found::one(folder, Kind::Litter);
            }
            Ok(entries) => entries,
            Err(_) => return Found::one(folder, Kind::Unknown),
        };
        let mut found = Found::default();
        let mut inner = Vec::new();
        for entry in entries {
            let path = folder.join(entry.file_name().as_encoded_bytes());
            if self.request.passed_over.contains(&path) {
                continue;
            }
            match entry.metadata() {
                Ok(meta) if meta.is_dir() => inner.push((path, meta)),
                Ok(meta) => found = found.add(self.file(&path, &meta, place)),
                Err(_) => found = found.add(Found::one(&path, Kind::Unknown)),
            }
        }
        let below = inner
            .par_iter()
            .map(|(path, meta)| self.folder(path, meta, place));
        found.add(below.reduce(Found::default, Found::add))
    }

    fn file(&self, path: &RepoPath, meta: &Metadata, place: Place) -> Found {
        let InventoryRequest { top, baseline, .. } = self.request;
        let committed = |is_reusable: bool| {
            let mut found = if is_reusable && place.has_stayed {
                Found {
                    checked_out_bytes: meta.len(),
                    ..Found::default()
                }
            } else {
                Found::one(path, Kind::Committed { is_reusable: false })
            };
            // The worktree's own checkout would not bring back a file of a submodule.
            let is_own = place.tracked.is_some_and(|tracked| tracked.prefix.is_top());
            if is_own && tools::is_build_stamp(path.file_name()) {
                found.build_stamps.push(path.clone());
            }
            found
        };
        // Sockets and pipes hold no data.
        if !meta.is_file() && !meta.is_symlink() {
            return Found::one(path, Kind::Litter);
        }
        if path.as_bytes() == b".git" && self.view.is_some() {
            return Found::default();
        }
        if let Some(tracked) = place.tracked {
            if tracked.is_untouched(path, meta) {
                return committed(true);
            }
            if *path == tracked.prefix.join(".git") {
                return committed(false);
            }
            match tracked.kind_of(path, meta) {
                Ok(None) => {}
                Ok(Some(Kind::Committed { is_reusable })) => return committed(is_reusable),
                Ok(Some(kind)) => {
                    let by_setup = baseline.kind_if_not_work(top, path, true);
                    return Found::one(path, by_setup.unwrap_or(kind));
                }
                Err(_) => return Found::one(path, Kind::Unknown),
            }
        }
        self.untracked_file(path, place)
    }

    fn untracked_file(&self, path: &RepoPath, place: Place) -> Found {
        let InventoryRequest {
            top,
            lead,
            baseline,
            ..
        } = self.request;
        let known = baseline
            .kind_of_copy(top, lead, path)
            .or_else(|| baseline.kind_if_not_work(top, path, false));
        let is_ignored = place.is_ignored || self.is_listed_as_ignored(path);
        match known {
            Some(kind) => Found::one(path, kind),
            None if self.view.is_none() && leads_to_the_same(top, lead, path) => {
                Found::one(path, Kind::Copy(Original::Same))
            }
            None if is_ignored && self.request.disposable.covers(path, false) => {
                Found::built(path, Kind::Cache(Reuse::Never))
            }
            None if carry::has_name_of_output(path) => Found::built(path, Kind::NamedLikeOutput),
            None if is_ignored => Found::built(path, Kind::Unknown),
            None => Found::one(path, Kind::Unknown),
        }
    }

    fn folder(&self, path: &RepoPath, meta: &Metadata, place: Place) -> Found {
        let repository = Kind::Repository { is_in_cache: false };
        if path.file_name() == b".git" {
            return Found::one(path, repository);
        }
        if let Some(tracked) = place.tracked {
            match tracked.folder(path) {
                InCommit::Folder => {
                    let has_stayed = place.has_stayed && tracked.has_stayed_in_place(meta);
                    return self.children(
                        path,
                        Place {
                            has_stayed,
                            ..place
                        },
                    );
                }
                InCommit::Submodule => return self.submodule(path),
                InCommit::NoFolder => {}
            }
        }
        if disk::exists(&self.request.top.join(path).join(".git")) {
            return Found::one(path, repository);
        }

        let is_ignored = place.is_ignored || self.is_listed_as_ignored(path);
        if (is_ignored || self.has_only_ignored_files(path))
            && let Some(found) = self.folder_of_a_tool(path)
        {
            return found.add(self.copies_in(path));
        }
        let has_known_parts = self.request.baseline.copies_in(path).next().is_some()
            || self
                .request
                .passed_over
                .iter()
                .any(|part| part.is_within(path));
        if is_ignored && !has_known_parts && self.view.is_some() {
            return self.ignored_as_a_whole(path);
        }
        self.children(
            path,
            Place {
                is_ignored,
                ..place
            },
        )
    }

    fn is_listed_as_ignored(&self, path: &RepoPath) -> bool {
        self.view.is_some_and(|view| view.ignored.contains(path))
    }

    /// Git lists the contents and not the folder under a rule such as `*.pyc`, and where a cache
    /// hides itself with a `.gitignore` of its own.
    fn has_only_ignored_files(&self, folder: &RepoPath) -> bool {
        let has_any_of = |paths: &BTreeSet<RepoPath>| {
            let first = paths.range(folder.join("")..).next();
            first.is_some_and(|path| path.is_within(folder))
        };
        self.view
            .is_some_and(|view| has_any_of(&view.ignored) && !has_any_of(&view.changed))
    }

    fn ignored_as_a_whole(&self, folder: &RepoPath) -> Found {
        if litter::holds_nothing(&self.request.top.join(folder)) {
            Found::one(folder, Kind::Litter)
        } else if carry::has_name_of_output(&folder.join("")) {
            Found::built(folder, Kind::NamedLikeOutput)
        } else {
            Found::built(folder, Kind::Unknown)
        }
    }

    /// Lists the carried files in a folder that is not walked.
    fn copies_in(&self, folder: &RepoPath) -> Found {
        let InventoryRequest {
            top,
            lead,
            baseline,
            ..
        } = self.request;
        let mut found = Found::default();
        for path in baseline.copies_in(folder) {
            if !matches!(disk::metadata_in(top, path), Ok(None))
                && let Some(kind) = baseline.kind_of_copy(top, lead, path)
            {
                found = found.add(Found::one(path, kind));
            }
        }
        found
    }

    /// Sorts an ignored folder, if a tool has made it or the user has called it disposable.
    fn folder_of_a_tool(&self, folder: &RepoPath) -> Option<Found> {
        let top = self.request.top;
        let on_disk = top.join(folder);
        let is_disposable = self.request.disposable.covers(folder, true);
        if self.request.baseline.packages.contains_key(folder) {
            return Some(self.packages(folder, is_disposable));
        }
        let found = match tools::made_by_a_tool(&on_disk) {
            Some(FolderKind::Cache) if tools::holds_packages(&on_disk) => {
                return Some(self.packages(folder, is_disposable));
            }
            Some(FolderKind::Cache) if self.request.build_caches == BuildCaches::TakeOnTrust => {
                return Some(Found::one(folder, Kind::Cache(Reuse::OnlyHere)));
            }
            Some(FolderKind::Cache) => {
                let findings = Findings::regardless_of_writes(top, folder);
                return Some(cache(folder, findings, true));
            }
            _ if is_disposable => Found::built(folder, Kind::Cache(Reuse::Never)),
            Some(FolderKind::Dependencies) => Found::one(folder, Kind::Dependencies),
            Some(FolderKind::Output) => Found::built(folder, Kind::Output),
            None => return None,
        };
        let findings = Findings::regardless_of_writes(top, folder);
        let is_in_cache = found.items[0].kind == Kind::Dependencies;
        let found = found.with_all(findings.repositories, Kind::Repository { is_in_cache });
        Some(found.with_all(findings.unreadable, Kind::Unknown))
    }

    fn packages(&self, folder: &RepoPath, is_disposable: bool) -> Found {
        let top = self.request.top;
        let install = self.request.baseline.packages.get(folder);
        let mut packages = Packages::examine(top, folder, install);
        let patches = std::mem::take(&mut packages.findings.written);
        let foreign = packages::foreign_parts(top, folder);
        let found = cache(folder, packages.findings, packages.are_intact);
        if is_disposable {
            return found.with_all(foreign, Kind::Cache(Reuse::Never));
        }
        found
            .with_all(patches, Kind::Patch)
            .with_all(foreign, Kind::Unknown)
    }

    /// A submodule with changes is rescued whole. No spare holds any part of one.
    fn submodule(&self, path: &RepoPath) -> Found {
        let Some(mut found) = self.walk_unchanged_submodule(path) else {
            if litter::holds_nothing(&self.request.top.join(path)) {
                return Found::default();
            }
            return Found::one(path, Kind::Repository { is_in_cache: false });
        };
        for item in &mut found.items {
            if item.kind == Kind::Cache(Reuse::InSpare) {
                item.kind = Kind::Cache(Reuse::OnlyHere);
            }
        }
        found
    }

    /// Returns `None` for a submodule that has changes, or whose repository cannot be read.
    fn walk_unchanged_submodule(&self, path: &RepoPath) -> Option<Found> {
        let submodules = &self.view?.submodules;
        let module = submodules.iter().find(|module| module.path == *path)?;
        let repo = Repo::open_without_work_tree(&module.git_dir).ok()?;
        let top = self.request.top;
        let tracked = Tracked::new(&repo, top, path.clone(), &module.git_dir, module.head).ok()?;
        let place = Place {
            tracked: Some(&tracked),
            is_ignored: false,
            has_stayed: false,
        };
        Some(self.children(path, place))
    }
}

/// Lists a cache, and what has been found in it that is none of the tool's.
fn cache(folder: &RepoPath, findings: Findings, is_intact: bool) -> Found {
    let reuse = if !is_intact {
        Reuse::Never
    } else if findings.is_unremarkable() {
        Reuse::InSpare
    } else {
        Reuse::OnlyHere
    };
    let mut found = Found::one(folder, Kind::Cache(reuse));
    found.items[0].bytes = findings.bytes;
    found
        .with_all(
            findings.repositories,
            Kind::Repository { is_in_cache: true },
        )
        .with_all(findings.unreadable, Kind::Unknown)
}

/// Recognises a link that stands in for one of the lead's folders.
fn leads_to_the_same(top: &Path, lead: &Path, path: &RepoPath) -> bool {
    let link = top.join(path);
    link.is_symlink() && disk::resolve(&link) == disk::resolve(&lead.join(path))
}
