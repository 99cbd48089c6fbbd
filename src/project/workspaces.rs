//! Finds the members of Cargo, npm, pnpm, uv and Go workspaces.

use std::collections::BTreeSet;

use serde_json::Value;

use super::files::Project;
use crate::ownership::{Case, Existing, Pattern};
use crate::paths::RepoPath;

const MANIFESTS: [&str; 4] = ["Cargo.toml", "package.json", "pyproject.toml", "go.mod"];

/// Returns the folders that have a manifest and that a workspace at the top lists.
pub fn members<'a>(project: &'a Project) -> BTreeSet<&'a str> {
    let patterns: Vec<Pattern> = member_globs(project)
        .iter()
        .filter_map(|glob| Pattern::parse(glob.trim_end_matches('/'), &|_| Existing::File).ok())
        .filter(|pattern| !pattern.excludes() && pattern.text != ".")
        .collect();
    let is_listed = |folder: &&str| {
        let folder = RepoPath::new(*folder);
        let matches = |pattern: &Pattern| pattern.matches(&folder, Case::Sensitive);
        !folder.is_top() && patterns.iter().any(matches)
    };
    let with_manifest = MANIFESTS.iter().flat_map(|name| project.folders_with(name));
    with_manifest.filter(is_listed).collect()
}

fn member_globs(project: &Project) -> Vec<String> {
    let read_toml = |file| toml::from_str::<Value>(&project.read(file)).unwrap_or_default();
    let package: Value = serde_json::from_str(&project.read("package.json")).unwrap_or_default();
    let mut globs = [
        strings_at(&read_toml("Cargo.toml"), "/workspace/members"),
        strings_at(&read_toml("pyproject.toml"), "/tool/uv/workspace/members"),
        strings_at(&package, "/workspaces"),
        strings_at(&package, "/workspaces/packages"),
    ]
    .concat();

    let pnpm = serde_norway::from_str(&project.read("pnpm-workspace.yaml")).unwrap_or_default();
    globs.extend(strings_at(&pnpm, "/packages"));
    // Every word of this file is tried as a glob. The others match no folder.
    globs.extend(
        project
            .read("go.work")
            .split_whitespace()
            .map(str::to_owned),
    );
    globs
}

fn strings_at(document: &Value, pointer: &str) -> Vec<String> {
    let list = document.pointer(pointer).cloned().unwrap_or_default();
    serde_json::from_value(list).unwrap_or_default()
}
