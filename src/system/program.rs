//! Keeps a copy of teamtree for hooks to run.
//!
//! An agent host blocks every edit if its guard cannot be started. The program that the user ran
//! may well be gone by then: `uvx` runs it from a cache, and an upgrade may move it. With npm, the
//! `teamtree` on PATH is also a launcher that takes many times as long as the guard itself.
//!
//! So hooks look in `~/.local/share/teamtree/bin` first, and every command keeps that copy up to
//! date. An older teamtree leaves a newer copy alone, since it may not read the newer one's state.

use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{child, disk, lookup, stat};
use crate::error::{Error, Result, cannot};

/// The folder of the copy, from the user's home.
pub const FOLDER: &str = ".local/share/teamtree/bin";
const NAME: &str = "teamtree";

/// What becomes of a copy whose version is newer than this program's.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum IfNewer {
    Stays,
    IsReplaced,
}

/// The facts about a program that show whether the copy was made from it.
#[derive(PartialEq, Eq, Serialize, Deserialize)]
struct Stamp {
    version: Vec<u32>,
    size: u64,
    modified: i64,
}

impl Stamp {
    fn of_own(program: &Path) -> Result<Stamp> {
        let meta = program.metadata().map_err(cannot("inspect", program))?;
        let numbers = env!("CARGO_PKG_VERSION").split(['.', '-']).take(3);
        Ok(Stamp {
            version: numbers.filter_map(|number| number.parse().ok()).collect(),
            size: meta.len(),
            modified: stat::modified_nanoseconds(&meta),
        })
    }
}

fn path_of_copy() -> Option<PathBuf> {
    let home = std::env::home_dir().filter(|home| home.is_absolute())?;
    Some(home.join(FOLDER).join(NAME))
}

/// Returns the copy if there is one, and this program otherwise.
pub fn lasting() -> Result<PathBuf> {
    match path_of_copy().filter(|copy| copy.is_file()) {
        Some(copy) => Ok(copy),
        None => child::own_program(),
    }
}

/// Makes sure that hooks will find teamtree. Where no copy can be made, one on PATH will do.
pub fn keep(newer: IfNewer) -> Result<()> {
    let outcome = match path_of_copy() {
        Some(copy) => copy_to(&copy, newer),
        None => Err(Error::failed("HOME is not set")),
    };
    match outcome {
        Err(cause) if which::which(NAME).is_err() => Err(cause
            .within("hooks would not find teamtree")
            .hint("Put teamtree on your PATH, or make your home folder writable.")),
        _ => Ok(()),
    }
}

/// Brings the copy up to date, if there is one. After a failure, hooks go on with the old one.
pub fn refresh() {
    if let Some(copy) = path_of_copy().filter(|copy| copy.is_file()) {
        let _ = copy_to(&copy, IfNewer::Stays);
    }
}

fn copy_to(copy: &Path, newer: IfNewer) -> Result<()> {
    let own = disk::resolve(&child::own_program()?);
    if lookup::is_same_file(&own, copy) {
        return Ok(());
    }
    let ours = Stamp::of_own(&own)?;
    let stamp_file = copy.with_file_name(".stamp.json");
    if let Ok(Some(theirs)) = disk::read_json::<Stamp>(&stamp_file)
        && copy.is_file()
        && (theirs == ours || newer == IfNewer::Stays && theirs.version > ours.version)
    {
        return Ok(());
    }
    let folder = copy.parent().unwrap_or(copy);
    disk::create_folder(folder)?;
    // A hook may be running the old copy, or starting it. A rename disturbs neither.
    let drafts = tempfile::tempdir_in(folder).map_err(cannot("write in", folder))?;
    let draft = drafts.path().join(NAME);
    disk::copy_file(&own, &draft)?;
    let synced = fs::File::open(&draft).and_then(|file| file.sync_all());
    synced.map_err(cannot("write", copy))?;
    disk::rename(&draft, copy)?;
    disk::write_json(&stamp_file, &ours)
}
