//! Recognises the folders that tools fill.
//!
//! A name is no proof of what is inside. `node_modules` is npm's own, but people write
//! `dist/index.html` by hand, and a `build` that lies beside no manifest may be anything.

use std::cell::LazyCell;
use std::ffi::OsStr;
use std::path::Path;
use std::time::SystemTime;

use super::{Names, Tool, fits};
use crate::system::{dates, disk};

/// What a tool keeps in a folder.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Made {
    /// The folder is the tool's own. The tool keeps it up to date, and can fill it again.
    Cache,
    /// It has installed packages under an everyday name, such as `vendor`.
    Dependencies,
    /// It has a build's results under an everyday name, such as `dist`.
    Output,
}

/// Tells what a folder that git ignores holds, if a tool has filled it.
pub fn made_by_a_tool(folder: &Path) -> Option<Made> {
    if is_marked_cache(folder) {
        return Some(Made::Cache);
    }
    let name = name_of(folder);
    let neighbours = LazyCell::new(|| disk::children(folder.parent()?).ok());
    let is_among = |tool: &Tool, folders: &Names| {
        folders.iter().any(|entry| match entry.split_once('/') {
            Some((pattern, marker)) => fits(pattern, name) && folder.join(marker).is_file(),
            None => {
                let is_manifest = |file: &_| tool.manifests.has(name_of(Path::new(file)));
                fits(entry, name) && neighbours.iter().flatten().any(is_manifest)
            }
        })
    };
    super::all().find_map(|tool| {
        let kinds = [
            (&tool.caches, Made::Cache),
            (&tool.dependencies, Made::Dependencies),
            (&tool.output, Made::Output),
        ];
        let found = kinds.into_iter().find(|(names, _)| is_among(tool, names));
        found.map(|(_, made)| made)
    })
}

pub fn is_made_by_a_tool(folder: &Path) -> bool {
    made_by_a_tool(folder).is_some()
}

/// Tells whether a folder is a cache whatever git thinks of it. Nobody keeps sources in these.
pub fn is_marked_cache(folder: &Path) -> bool {
    matches!(name_of(folder), b"node_modules" | b"__pycache__")
        || folder.join("pyvenv.cfg").is_file()
        || folder.join("CACHEDIR.TAG").is_file()
}

/// Tells whether a cache holds installed packages, which no build brings up to date.
pub fn holds_packages(folder: &Path) -> bool {
    name_of(folder) == b"node_modules" || folder.join("pyvenv.cfg").is_file()
}

/// Tells when a folder's packages were last installed, if their manager has noted that there.
pub fn installed_at(folder: &Path) -> Option<SystemTime> {
    let traces = super::all().flat_map(|tool| tool.trace.iter());
    let records = traces.filter_map(|trace| trace.strip_prefix("node_modules/"));
    let noted = records.filter_map(|record| dates::date_of(&folder.join(record)).ok());
    noted.max()
}

/// Tells whether tools write this among installed packages as they run, as with `.cache`.
pub fn is_written_in_use(name: &OsStr) -> bool {
    let name = name.as_encoded_bytes();
    name == b"__pycache__" || name.starts_with(b".") && !matches!(name, b".pnpm" | b".bun")
}

/// If the path lies directly in a virtual environment, tells whether it is a standard part of one.
pub fn venv_part(path: &Path) -> Option<bool> {
    const STANDARD: &str = "bin lib lib64 include share etc man Lib Scripts Include pyvenv.cfg
        CACHEDIR.TAG .gitignore .lock";
    let is_in_venv = path.parent()?.join("pyvenv.cfg").is_file();
    is_in_venv.then(|| {
        STANDARD
            .split_whitespace()
            .any(|it| fits(it, name_of(path)))
    })
}

fn name_of(path: &Path) -> &[u8] {
    path.file_name().unwrap_or_default().as_encoded_bytes()
}
