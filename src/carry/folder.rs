//! Carries the files of a plain folder of repositories, such as `AGENTS.md` and `e2e.sh`.
//!
//! Git knows nothing of these, so all of them are carried but other repositories, tools' caches,
//! settings for production, and what `[carry] skip` names. The copies never land. One that was
//! edited is rescued, like any file that a teammate has added there.

use std::io::Read;
use std::path::Path;

use super::values::LARGEST_SEARCHED;
use super::{Matcher, SecretHash, rules};
use crate::config::TeamFile;
use crate::error::{Result, cannot};
use crate::inventory::{Baseline, Fingerprint, Kind, Original, is_desktop_litter};
use crate::limits;
use crate::paths::RepoPath;
use crate::paths::TEAM_FILE;
use crate::problem::RepositoriesProblem;
use crate::store::{Relocation, Worktree};
use crate::system::disk;
use crate::team::WorktreeGitDir;
use crate::tools;

/// Returns the place of the baseline, among the notes of the home's first worktree.
pub fn notes(git_dir: &WorktreeGitDir) -> WorktreeGitDir {
    WorktreeGitDir::at(git_dir.note("folder"))
}

/// Tells whether a file is a program, whose text is no secret although a value in it may be.
pub(super) fn is_script(file: &Path) -> bool {
    let has_shebang = |mut opened: std::fs::File| {
        let mut start = [0; 2];
        opened.read_exact(&mut start).is_ok() && start == *b"#!"
    };
    file.extension().is_some_and(|extension| extension == "sh")
        || file.is_file() && std::fs::File::open(file).is_ok_and(has_shebang)
}

/// The patterns that decide which files of a plain folder are carried.
struct Patterns {
    copy: Matcher,
    link: Matcher,
    skip: Matcher,
    never: Matcher,
}

/// What is done with one file or folder.
#[derive(Clone, Copy, PartialEq, Eq)]
enum CopyAction {
    Copy,
    Link,
    LeaveBehind,
}

impl Patterns {
    fn read(folder: &Path) -> Result<Patterns> {
        let team_file = TeamFile::read(&folder.join(TEAM_FILE))?.unwrap_or_default();
        Ok(Patterns {
            copy: Matcher::of_key("copy", &team_file.carry.copy)?,
            link: Matcher::of_key("link", &team_file.carry.link)?,
            skip: Matcher::of_key("skip", &team_file.carry.skip)?,
            never: Matcher::built_in(&rules::running_state())?,
        })
    }

    fn treatment(
        &self,
        worktree: &Worktree,
        entry: &walkdir::DirEntry,
        path: &RepoPath,
    ) -> CopyAction {
        let on_disk = entry.path();
        let is_folder = entry.file_type().is_dir();
        // Git ignores nothing here, so any file that is not for reading or running may be a setting.
        let is_setting = !is_folder && !rules::is_prose(path) && !is_script(on_disk);
        let is_foreign = on_disk.join(".git").exists()
            || on_disk == worktree.root()
            || on_disk
                .extension()
                .is_some_and(|extension| extension == "teamtree");
        let is_unusual = tools::is_made_by_a_tool(on_disk)
            || self.never.covers(path, is_folder)
            || is_desktop_litter(on_disk)
            || is_setting && rules::is_for_production(path);
        if is_foreign || self.skip.covers(path, is_folder) || is_setting && !worktree.carries {
            CopyAction::LeaveBehind
        } else if self.link.covers(path, is_folder) {
            CopyAction::Link
        } else if is_unusual && !self.copy.covers(path, is_folder) {
            CopyAction::LeaveBehind
        } else {
            CopyAction::Copy
        }
    }
}

/// Lists the files to carry, each with whether it is to be a link to the lead's.
pub fn list(worktree: &Worktree) -> Result<Vec<(RepoPath, bool)>> {
    let folder = &worktree.lead_folder();
    let patterns = Patterns::read(folder)?;
    let (mut files, mut bytes) = (Vec::new(), 0);
    let mut walk = walkdir::WalkDir::new(folder).min_depth(1).into_iter();
    while let Some(entry) = walk.next() {
        let entry = entry.map_err(cannot("read", folder))?;
        let kind = entry.file_type();
        let path = RepoPath::below(folder, entry.path()).unwrap_or_default();
        let treatment = patterns.treatment(worktree, &entry, &path);
        if kind.is_dir() && treatment != CopyAction::Copy {
            walk.skip_current_dir();
        }
        match treatment {
            CopyAction::Link => files.push((path, true)),
            CopyAction::Copy if kind.is_file() || kind.is_symlink() => {
                bytes += entry.metadata().map_or(0, |meta| meta.len());
                files.push((path, false));
            }
            CopyAction::Copy | CopyAction::LeaveBehind => {}
        }
        if files.len() > limits::FOLDER_FILES || bytes > limits::FOLDER_BYTES {
            return Err(RepositoriesProblem::FolderTooLarge { folder }.into());
        }
    }
    files.sort();
    Ok(files)
}

/// Copies the files that the home lacks, and brings the untouched copies up to date.
pub fn deliver(worktree: &Worktree, git_dir: &WorktreeGitDir, common: &Path) -> Result<()> {
    let notes = notes(git_dir);
    disk::create_private_folder(&notes.note(""))?;
    Baseline::update(&notes, |baseline| copy_files(worktree, baseline, common))?
}

fn copy_files(worktree: &Worktree, baseline: &mut Baseline, common: &Path) -> Result<()> {
    let (lead, own_folder) = (worktree.lead_folder(), worktree.folder());
    let relocation = Relocation::from_lead(worktree, common);
    for (path, is_linked) in list(worktree)? {
        let (original, copy) = (lead.join(&path), own_folder.join(&path));
        if baseline.kind_of_copy(&own_folder, &lead, &path) == Some(Kind::Copy(Original::Changed)) {
            disk::remove_all(&copy)?;
        } else if disk::exists(&copy) {
            continue;
        }
        disk::create_folder(copy.parent().unwrap_or(&own_folder))?;
        let is_small = original
            .metadata()
            .is_ok_and(|meta| meta.len() <= LARGEST_SEARCHED);
        if is_linked {
            disk::create_link(&original, &copy)?;
        } else if original.is_symlink() {
            copy_link(&lead, &original, &copy)?;
        } else {
            disk::copy_file(&original, &copy)?;
            if is_small && !rules::is_prose(&path) && relocation.keeps_quoting() {
                rewrite_lead_paths(&relocation, &copy)?;
            }
        }
        if let Some(made) = Fingerprint::of(&own_folder, &path)? {
            let source = match Fingerprint::of(&lead, &path)? {
                Some(source) if !copy.is_symlink() => source,
                _ => made.clone(),
            };
            baseline.add_copy(&path, source, Some(made));
        }
        if !rules::is_prose(&path) && !copy.is_symlink() {
            baseline
                .secret_values
                .extend(SecretHash::all_in(&own_folder, &path)?);
        }
    }
    Ok(())
}

/// Copies a link. Only a relative link that stays inside the lead's folder is kept as written.
fn copy_link(lead: &Path, original: &Path, copy: &Path) -> Result<()> {
    let stays_inside = disk::resolve(original).starts_with(lead);
    let written = disk::read_link(original)?;
    if stays_inside && written.is_relative() {
        disk::create_link(&written, copy)
    } else {
        disk::create_link(&disk::resolve(original), copy)
    }
}

/// Makes a copied text file name the teammate's folder in place of the lead's.
fn rewrite_lead_paths(relocation: &Relocation, copy: &Path) -> Result<()> {
    if let Some(text) = disk::read(copy)?
        && !text.contains(&0)
        && let Some(rewritten) = relocation.apply(&text)
    {
        disk::replace(copy, &rewritten)?;
    }
    Ok(())
}
