//! Lets every teammate add a dependency.
//!
//! That takes two edits: one to a manifest, and one to the lock file. So both are shared, and the
//! lock file, which cannot be merged by lines, gets a command that makes it again:
//!
//! ```toml
//! shared = ["web/pnpm-lock.yaml", "web/package.json", "web/packages/ui/package.json"]
//!
//! [regenerate]
//! "web/pnpm-lock.yaml" = "(cd web && pnpm install --lockfile-only …)"
//! ```

use std::path::Path;

use serde_json::Value;

use super::files::{Project, join, parent};
use crate::shell::run_in;
use crate::tools::{self, Tool};

/// More files of one name than this become one pattern.
const LISTED: usize = 4;

/// Lists the patterns for `shared`.
pub fn shared(project: &Project) -> Vec<String> {
    let mut patterns = Vec::new();
    for (tool, name) in lock_files() {
        let folders = project.folders_with(name);
        patterns.extend(patterns_for(name, &folders));
        let mut workspaces = folders.clone();
        workspaces.retain(|folder| is_workspace(project, tool, folder));
        let is_locked = |folder: &&str| {
            // The top manifest is everyone's even in a project without a lock file.
            folder.is_empty()
                || folders.contains(folder)
                || workspaces.iter().any(|top| is_at_or_below(folder, top))
        };
        for manifest in tool.manifests.iter() {
            let mut locked = project.folders_with(manifest);
            locked.retain(is_locked);
            for pattern in patterns_for(manifest, &locked) {
                if !patterns.contains(&pattern) {
                    patterns.push(pattern);
                }
            }
        }
    }
    if project.has("CHANGELOG.md") {
        patterns.push("CHANGELOG.md".into());
    }
    patterns
}

/// Lists the entries for `[regenerate]`: each lock file, with its command.
pub fn regenerate(project: &Project) -> Vec<(String, String)> {
    let mut entries = Vec::new();
    for (tool, name) in lock_files().filter(|(tool, _)| !tool.regenerate.is_empty()) {
        let mut folders = project.folders_with(name);
        folders.sort_by_key(|folder| depth(folder));
        for folder in folders {
            entries.push((join(folder, name), run_in(folder, &tool.regenerate)));
        }
    }
    entries
}

fn lock_files() -> impl Iterator<Item = (&'static Tool, &'static str)> {
    tools::all().flat_map(|tool| tool.lock.iter().map(move |name| (tool, name)))
}

/// Warns of a nameless package, for which npm writes the folder's name into the lock file.
pub fn advice(project: &Project) -> Option<String> {
    let manifest: Value = serde_json::from_str(&project.read("package.json")).ok()?;
    if !project.has("package-lock.json") || manifest.get("name").is_some() {
        return None;
    }
    Some(
        "Give package.json a `name`, or npm writes each worktree's name into its lock file.".into(),
    )
}

/// Cargo, uv, npm, pnpm and bun all use this word, in a manifest or in its name.
fn is_workspace(project: &Project, tool: &Tool, folder: &str) -> bool {
    tool.manifests.iter().any(|manifest| {
        let file = join(folder, manifest);
        project.has(&file)
            && (manifest.contains("workspace") || project.read(&file).contains("workspace"))
    })
}

/// Names the file in each of the folders, or in all that lies below what they have in common.
fn patterns_for(name: &str, folders: &[&str]) -> Vec<String> {
    if folders.len() <= LISTED {
        return folders.iter().map(|folder| join(folder, name)).collect();
    }
    let mut common = folders[0];
    while !folders.iter().all(|folder| is_at_or_below(folder, common)) {
        common = parent(common);
    }
    vec![join(common, &format!("**/{name}"))]
}

fn is_at_or_below(inner: &str, outer: &str) -> bool {
    Path::new(inner).starts_with(outer)
}

fn depth(folder: &str) -> usize {
    Path::new(folder).components().count()
}
