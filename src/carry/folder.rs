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
use crate::problem::Across;
use crate::store::{Relocation, Worktree};
use crate::system::disk;
use crate::team::WorktreeGitDir;
use crate::tools;

/// Returns the place of the baseline, among the notes of the home's first worktree.
pub fn notes(admin: &WorktreeGitDir) -> WorktreeGitDir {
    WorktreeGitDir(admin.note("folder"))
}

/// Tells whether a file is a program, whose text is no secret although a value in it may be.
pub(super) fn is_script(file: &Path) -> bool {
    let has_shebang = |mut opened: std::fs::File| {
        let mut start = [0; 2];
        opened.read_exact(&mut start).is_ok() && start == *b"#!"
    };
    file.extension().is_some_and(|it| it == "sh")
        || file.is_file() && std::fs::File::open(file).is_ok_and(has_shebang)
}

/// Lists the files to carry, each with whether it is to be a link to the lead's.
pub fn list(worktree: &Worktree) -> Result<Vec<(RepoPath, bool)>> {
    let folder = &worktree.lead_folder();
    let file = TeamFile::read(&folder.join(TEAM_FILE))?.unwrap_or_default();
    let copy = Matcher::of_key("copy", &file.carry.copy)?;
    let link = Matcher::of_key("link", &file.carry.link)?;
    let skip = Matcher::of_key("skip", &file.carry.skip)?;
    let never = Matcher::built_in(&rules::running_state())?;
    let (mut files, mut bytes) = (Vec::new(), 0);
    let mut walk = walkdir::WalkDir::new(folder).min_depth(1).into_iter();
    while let Some(entry) = walk.next() {
        let entry = entry.map_err(cannot("read", folder))?;
        let (on_disk, kind) = (entry.path(), entry.file_type());
        let path = RepoPath::below(folder, on_disk).unwrap_or_default();
        // Git ignores nothing here, so any file that is not for reading or running may be a setting.
        let is_setting = !kind.is_dir() && !rules::is_prose(&path) && !is_script(on_disk);
        let is_foreign = on_disk.join(".git").exists()
            || on_disk == worktree.root()
            || on_disk.extension().is_some_and(|it| it == "teamtree");
        let is_unusual = tools::is_made_by_a_tool(on_disk)
            || never.covers(&path, kind.is_dir())
            || is_desktop_litter(on_disk)
            || is_setting && rules::is_for_production(&path);
        let is_linked = link.covers(&path, kind.is_dir());
        let is_left = is_foreign
            || skip.covers(&path, kind.is_dir())
            || is_setting && !worktree.carries
            || is_unusual && !is_linked && !copy.covers(&path, kind.is_dir());
        if kind.is_dir() && (is_left || is_linked) {
            walk.skip_current_dir();
        }
        if !is_left && (is_linked || kind.is_file() || kind.is_symlink()) {
            bytes += entry
                .metadata()
                .map_or(0, |it| if is_linked { 0 } else { it.len() });
            files.push((path, is_linked));
        }
        if files.len() > limits::FOLDER_FILES || bytes > limits::FOLDER_BYTES {
            return Err(Across::FolderTooLarge { folder }.into());
        }
    }
    files.sort();
    Ok(files)
}

/// Copies the files that the home lacks, and brings the untouched copies up to date.
pub fn deliver(worktree: &Worktree, admin: &WorktreeGitDir, common: &Path) -> Result<()> {
    let notes = notes(admin);
    disk::create_private_folder(&notes.note(""))?;
    Baseline::update(&notes, |baseline| copy_files(worktree, baseline, common))?
}

fn copy_files(worktree: &Worktree, baseline: &mut Baseline, common: &Path) -> Result<()> {
    let (lead, own) = (worktree.lead_folder(), worktree.folder());
    let relocation = Relocation::from_lead(worktree, common);
    for (path, is_linked) in list(worktree)? {
        let (original, copy) = (lead.join(&path), own.join(&path));
        if baseline.kind_of_copy(&own, &lead, &path) == Some(Kind::Copy(Original::Changed)) {
            disk::remove_all(&copy)?;
        } else if disk::exists(&copy) {
            continue;
        }
        disk::create_folder(copy.parent().unwrap_or(&own))?;
        let is_small = original
            .metadata()
            .is_ok_and(|it| it.len() <= LARGEST_SEARCHED);
        if is_linked {
            disk::create_link(&original, &copy)?;
        } else if original.is_symlink() {
            let stays_inside = disk::resolve(&original).starts_with(&lead);
            let target = disk::read_link(&original)?;
            let target = if stays_inside && target.is_relative() {
                target
            } else {
                disk::resolve(&original)
            };
            disk::create_link(&target, &copy)?;
        } else {
            disk::copy_file(&original, &copy)?;
            if is_small && !rules::is_prose(&path) && relocation.keeps_quoting() {
                let text = disk::read(&copy)?.filter(|it| !it.contains(&0));
                if let Some(text) = text.and_then(|it| relocation.apply(&it)) {
                    disk::replace(&copy, &text)?;
                }
            }
        }
        if let Some(made) = Fingerprint::of(&own, &path)? {
            let source = Fingerprint::of(&lead, &path)?.filter(|_| !copy.is_symlink());
            baseline.add_copy(&path, source.unwrap_or(made.clone()), Some(made));
        }
        if !rules::is_prose(&path) && !copy.is_symlink() {
            baseline
                .secret_values
                .extend(SecretHash::all_in(&own, &path)?);
        }
    }
    Ok(())
}
