//! The repository, as `init` looks at it.

use std::path::Path;

use crate::paths::RepoPath;
use crate::system::disk;

/// The lead checkout and the files that it tracks.
pub struct Project<'a> {
    /// These are sorted.
    pub files: Vec<String>,
    pub top: &'a Path,
}

impl<'a> Project<'a> {
    pub fn new(top: &'a Path, tracked: &[RepoPath]) -> Project<'a> {
        // A name that a pattern could not spell is left for the user.
        let mut files: Vec<String> = tracked
            .iter()
            .filter_map(|path| str::from_utf8(path.as_bytes()).ok())
            .filter(|path| !path.contains(['*', '{', ',', '\\', '!']))
            .map(str::to_owned)
            .collect();
        files.sort();
        Project { files, top }
    }

    pub fn has(&self, file: &str) -> bool {
        let found = self
            .files
            .binary_search_by(|known| known.as_str().cmp(file));
        found.is_ok()
    }

    /// Returns nothing for a file that is missing or unreadable, since `init` only suggests.
    pub fn read(&self, file: &str) -> String {
        match disk::read_text(&self.top.join(file)) {
            Ok(Some(content)) => content,
            _ => String::new(),
        }
    }

    /// Lists the files at any depth below a folder.
    pub fn files_in(&self, folder: &str) -> &[String] {
        let prefix = format!("{folder}/");
        let rest = &self.files[self.files.partition_point(|file| *file < prefix)..];
        &rest[..rest.partition_point(|file| file.starts_with(&prefix))]
    }

    /// Lists the folders that hold a file of this name. The top is the empty string.
    pub fn folders_with(&self, name: &str) -> Vec<&str> {
        let with_name = self.files.iter().filter(|file| last_segment(file) == name);
        with_name.map(|file| parent(file)).collect()
    }
}

pub fn last_segment(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

pub fn parent(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

pub fn join(folder: &str, name: &str) -> String {
    match folder {
        "" => name.to_owned(),
        _ => format!("{folder}/{name}"),
    }
}
