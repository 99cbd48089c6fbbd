//! Makes copies that are whole, name the worktree, and cannot make a build stale.
//!
//! Build tools take output for current if it is newer than its source. The lead's output may come
//! from code that was never committed, so its copy gets an mtime before every file of the checkout:
//!
//! ```text
//! carried output, in its own order  <  the checked-out sources  <  what the teammate writes
//! ```
//!
//! The tool then rebuilds the project's own code, and keeps the dependencies.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::{Duration, SystemTime};

use rayon::prelude::*;

use super::links::target_in_worktree;
use super::{Matcher, rules};
use crate::error::{Error, Result, cannot};
use crate::paths::RepoPath;
use crate::store::{Relocation, Worktree};
use crate::system::stat::Stat;
use crate::system::{dates, disk, interrupt};

/// How often a copy is tried of something that keeps changing.
pub(super) const ATTEMPTS: usize = 3;
/// A checkout sets its mtimes two seconds back, and some file systems round to two seconds.
const BEFORE_THE_CHECKOUT: Duration = Duration::from_secs(4);
/// A file is binary if it has a NUL byte. Nearly all such files show one this early.
const FIRST_BYTES: u64 = 1 << 10;
/// A larger file is data, and is not searched for the lead's path.
const LARGEST_TEXT: u64 = 16 << 20;

/// What a copy says about the lead checkout.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Content {
    /// It is binary, or does not name the lead checkout.
    Unchanged,
    Rewritten,
    /// The worktree's path has a character that would need quoting, so the text was left alone.
    NamesTheLead,
}

/// Makes the copies for one worktree.
pub(super) struct Copier<'a> {
    worktree: &'a Worktree,
    relocation: Relocation,
    /// No file of the checkout is as old as this.
    latest_output: SystemTime,
}

impl<'a> Copier<'a> {
    pub fn new(worktree: &'a Worktree, common: &Path, oldest_source: SystemTime) -> Copier<'a> {
        Copier {
            worktree,
            relocation: Relocation::from_lead(worktree, common),
            latest_output: oldest_source - BEFORE_THE_CHECKOUT,
        }
    }

    /// Rewrites the lead's path in a file that has just been copied, and sets the file's mtime.
    pub fn adapt(&self, path: &RepoPath) -> Result<Content> {
        let copy = self.worktree.path.join(path);
        // "Never edit files in /src/shop" would become its own opposite.
        let content = if rules::is_prose(path) {
            Content::Unchanged
        } else {
            self.rewrite(&copy)?
        };
        // A setting that changes in a worktree in use must look newer than what was built from it.
        if !self.worktree.is_ready() || looks_like_output(&self.worktree.path, path) {
            self.backdate(path, &copy)?;
        }
        Ok(content)
    }

    /// Copies a cache. It appears in the worktree only once it is whole.
    pub fn copy_cache(&self, cache: &RepoPath) -> Result<()> {
        let draft = self.worktree.cache_draft();
        let copied = self.copy_cache_to(cache, &draft);
        let placed = copied.and_then(|()| disk::rename(&draft, &self.worktree.path.join(cache)));
        disk::remove_all(&draft)?;
        placed
    }

    fn copy_cache_to(&self, cache: &RepoPath, draft: &Path) -> Result<()> {
        let mut listing = self.list(cache)?;
        for _ in 0..ATTEMPTS {
            disk::remove_all(draft)?;
            let copied = self.copy_listed(cache, &listing, draft);
            interrupt::check()?;
            let before = std::mem::replace(&mut listing, self.list(cache)?);
            if listing == before {
                return copied;
            }
        }
        Err(Error::failed("it kept changing while it was copied"))
    }

    /// Lists all that a cache holds, with each folder before its contents.
    fn list(&self, cache: &RepoPath) -> Result<Vec<(RepoPath, Entry)>> {
        let lead = &self.worktree.lead;
        let top = lead.join(cache);
        // With a `root` such as `target/trees`, the worktrees themselves lie in the cache.
        let is_needed = |entry: &walkdir::DirEntry| entry.path() != self.worktree.root();
        let walk = walkdir::WalkDir::new(&top).sort_by_file_name().into_iter();
        let mut listing = Vec::new();
        for found in walk.filter_entry(is_needed) {
            let file = match found {
                Ok(entry) => entry.into_path(),
                Err(cause) if has_vanished(&cause) => continue,
                Err(cause) => return Err(cannot("read", &top)(cause)),
            };
            let Some(meta) = disk::metadata(&file)? else {
                continue;
            };
            let entry = match meta.file_type() {
                kind if kind.is_dir() => Entry::Folder(disk::mode(&meta)),
                kind if kind.is_file() => Entry::File(Stat::of(&meta)),
                kind if kind.is_symlink() => Entry::Link(Stat::of(&meta)),
                _ => continue,
            };
            if let Some(path) = RepoPath::below(lead, &file) {
                listing.push((path, entry));
            }
        }
        Ok(listing)
    }

    fn copy_listed(
        &self,
        cache: &RepoPath,
        listing: &[(RepoPath, Entry)],
        draft: &Path,
    ) -> Result<()> {
        let place = |path: &RepoPath| -> PathBuf {
            let inside = path.as_path().iter().skip(cache.as_path().iter().count());
            draft.iter().chain(inside).collect()
        };
        for (path, entry) in listing {
            if let Entry::Folder(_) = entry {
                disk::create_private_folder(&place(path))?;
            }
        }
        listing.par_iter().try_for_each(|(path, entry)| {
            interrupt::check()?;
            match entry {
                Entry::Folder(_) => Ok(()),
                Entry::File(_) => self.copy_output(path, &place(path)),
                Entry::Link(_) => self.copy_link(path, &place(path)),
            }
        })?;
        for (path, entry) in listing.iter().rev() {
            if let Entry::Folder(mode) = entry {
                disk::set_mode(&place(path), *mode)?;
            }
        }
        Ok(())
    }

    fn copy_output(&self, path: &RepoPath, copy: &Path) -> Result<()> {
        disk::copy_file(&self.worktree.lead.join(path), copy)?;
        if self.rewrite(copy)? == Content::NamesTheLead {
            return Err(Error::failed(UNQUOTABLE));
        }
        self.backdate(path, copy)
    }

    fn copy_link(&self, path: &RepoPath, copy: &Path) -> Result<()> {
        let lead = &self.worktree.lead;
        let target = target_in_worktree(lead, path, &disk::read_link(&lead.join(path))?);
        disk::create_link(&target, copy)
    }

    fn rewrite(&self, copy: &Path) -> Result<Content> {
        let Some(text) = read_text(copy).map_err(cannot("read", copy))? else {
            return Ok(Content::Unchanged);
        };
        match self.relocation.apply(&text) {
            None => Ok(Content::Unchanged),
            Some(_) if !self.relocation.keeps_quoting() => Ok(Content::NamesTheLead),
            Some(rewritten) => {
                disk::replace(copy, &rewritten)?;
                Ok(Content::Rewritten)
            }
        }
    }

    fn backdate(&self, path: &RepoPath, copy: &Path) -> Result<()> {
        let original = dates::mtime_of(&self.worktree.lead.join(path));
        let mtime = original.unwrap_or(self.latest_output);
        dates::set_mtime(copy, mtime.min(self.latest_output))
    }
}

pub(super) const UNQUOTABLE: &str =
    "it names the lead checkout, and the worktree's path would need quoting in its place";

/// One thing in a cache, with enough about it to see that it has changed.
#[derive(PartialEq)]
enum Entry {
    /// A folder, with its mode.
    Folder(u32),
    File(Stat),
    Link(Stat),
}

fn has_vanished(cause: &walkdir::Error) -> bool {
    let kind = cause.io_error().map(std::io::Error::kind);
    kind == Some(std::io::ErrorKind::NotFound)
}

/// Tells whether a file is more likely a build's output than a setting, by its name and content.
pub fn looks_like_output(top: &Path, path: &RepoPath) -> bool {
    let is_text = matches!(read_text(&top.join(path)), Ok(Some(_)));
    !is_text || has_name_of_output(path)
}

pub fn has_name_of_output(path: &RepoPath) -> bool {
    static NAMES: LazyLock<Matcher> = LazyLock::new(|| {
        Matcher::built_in(&[rules::BUILD_FOLDERS, rules::OUTPUT_FILES])
            .expect("the built-in patterns are valid")
    });
    NAMES.covers(path, false)
}

/// Returns the content of a file, unless it is binary or very large.
fn read_text(file: &Path) -> std::io::Result<Option<Vec<u8>>> {
    let mut file = File::open(file)?;
    let mut content = Vec::new();
    file.by_ref().take(FIRST_BYTES).read_to_end(&mut content)?;
    if content.contains(&0) || file.metadata()?.len() > LARGEST_TEXT {
        return Ok(None);
    }
    file.read_to_end(&mut content)?;
    Ok((!content.contains(&0)).then_some(content))
}
