//! The repository, as `init` looks at it.

use std::path::Path;

use crate::paths::RepoPath;
use crate::system::disk;
use crate::tools;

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

    /// Lists the files at any depth below a folder, which may be the top, by their paths from there.
    pub fn files_below(&self, folder: &str) -> impl Iterator<Item = &str> {
        let (files, start) = match folder {
            "" => (&self.files[..], 0),
            _ => (self.files_in(folder), folder.len() + 1),
        };
        files.iter().map(move |file| &file[start..])
    }

    /// Tells whether a file below a folder fits one of the `patterns`, which have spaces between
    /// them. One with a `*` is for a file's name at any depth, and any other is a path.
    pub fn has_any(&self, folder: &str, patterns: &str) -> bool {
        patterns.split_whitespace().any(|pattern| {
            if pattern.contains('*') {
                let mut names = self.files_below(folder).map(last_segment);
                names.any(|name| tools::fits(pattern, name.as_bytes()))
            } else {
                self.has(&join(folder, pattern))
            }
        })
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
