//! Recognises the folders that tools fill.
//!
//! A name is no proof of what is inside. `node_modules` is npm's own, but people write
//! `dist/index.html` by hand, and a `build` that lies beside no manifest may be anything.

use std::cell::LazyCell;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use super::{Names, Tool, fits};
use crate::system::disk::{self, FsTime};

/// What a tool keeps in a folder.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FolderKind {
    /// The folder is the tool's own. The tool keeps it up to date, and can fill it again.
    Cache,
    /// It has installed packages under an everyday name, such as `vendor`.
    Dependencies,
    /// It has a build's results under an everyday name, such as `dist`.
    Output,
}

/// Tells what a folder that git ignores holds, if a tool has filled it.
pub fn made_by_a_tool(folder: &Path) -> Option<FolderKind> {
    if has_real_marker(folder) {
        return Some(FolderKind::Cache);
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
            (&tool.caches, FolderKind::Cache),
            (&tool.dependencies, FolderKind::Dependencies),
            (&tool.output, FolderKind::Output),
        ];
        let found = kinds.into_iter().find(|(names, _)| is_among(tool, names));
        found.map(|(_, made)| made)
    })
}

/// Tells whether a folder had better not be carried, or searched for settings. A name is enough for that.
pub fn is_made_by_a_tool(folder: &Path) -> bool {
    is_marked_cache(folder) || made_by_a_tool(folder).is_some()
}

/// Tells whether a folder looks like a cache whatever git thinks of it.
pub fn is_marked_cache(folder: &Path) -> bool {
    matches!(name_of(folder), b"node_modules" | b"__pycache__")
        || is_virtual_environment(folder)
        || folder.join("CACHEDIR.TAG").is_file()
}

fn has_real_marker(folder: &Path) -> bool {
    match name_of(folder) {
        b"__pycache__" => true,
        b"node_modules" => {
            folder.with_file_name("package.json").is_file() || installed_at(folder).is_some()
        }
        _ => is_virtual_environment(folder) || has_cache_tag(folder),
    }
}

/// The signature is that of the Cache Directory Tagging Specification.
fn has_cache_tag(folder: &Path) -> bool {
    const SIGNATURE: &[u8] = b"Signature: 8a477f597d28d172789f06886806bc55";
    let tag = folder.join("CACHEDIR.TAG");
    tag.is_file() && std::fs::read(tag).is_ok_and(|text| text.starts_with(SIGNATURE))
}

pub fn is_virtual_environment(folder: &Path) -> bool {
    folder.join("pyvenv.cfg").is_file()
}

/// Tells whether a cache holds installed packages, which no build brings up to date.
pub fn holds_packages(folder: &Path) -> bool {
    name_of(folder) == b"node_modules" || is_virtual_environment(folder)
}

/// Tells whether a folder has installed packages, under any name.
pub fn holds_dependencies(folder: &Path) -> bool {
    holds_packages(folder) || made_by_a_tool(folder) == Some(FolderKind::Dependencies)
}

/// Tells when a folder's packages were last installed, if their manager has noted that there.
pub fn installed_at(folder: &Path) -> Option<FsTime> {
    let mut records: Vec<PathBuf> = install_records().map(|name| folder.join(name)).collect();
    // Python's installers end each package with the list of its files.
    for python in disk::children(&folder.join("lib")).unwrap_or_default() {
        let packages = disk::children(&python.join("site-packages")).unwrap_or_default();
        let is_metadata = |part: &&PathBuf| part.extension().is_some_and(|end| end == "dist-info");
        records.extend(
            packages
                .iter()
                .filter(is_metadata)
                .map(|part| part.join("RECORD")),
        );
    }
    let found = records.iter().filter_map(|record| record.metadata().ok());
    found.map(|meta| FsTime::of_write(&meta).just_after()).max()
}

fn install_records() -> impl Iterator<Item = &'static str> {
    let traces = super::all().flat_map(|tool| tool.trace.iter());
    traces.filter_map(|trace| trace.strip_prefix("node_modules/"))
}

/// Tells whether tools write this among installed packages as they run, as with `.cache`.
pub fn is_written_in_use(name: &[u8]) -> bool {
    // This is asked of every installed file.
    static NAMES: LazyLock<Vec<&str>> = LazyLock::new(|| {
        let listed = super::all().flat_map(|tool| tool.written_in_use.iter());
        listed.chain(install_records()).collect()
    });
    matches!(name.first(), Some(b'.' | b'_')) && NAMES.iter().any(|pattern| fits(pattern, name))
}

/// Tells whether a tool writes a file or folder of this name whenever it finds it missing.
pub fn is_always_written_anew(name: &[u8]) -> bool {
    super::all().any(|tool| tool.written_anew.has(name))
}

pub fn is_standard_in_venv(name: &[u8]) -> bool {
    const STANDARD: &str = "bin lib lib64 include share etc man Lib Scripts Include pyvenv.cfg
        CACHEDIR.TAG .gitignore .lock";
    STANDARD.split_whitespace().any(|part| fits(part, name))
}

fn name_of(path: &Path) -> &[u8] {
    path.file_name().unwrap_or_default().as_encoded_bytes()
}
