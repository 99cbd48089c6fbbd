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
//!
//! Each command adds to the lock file what the manifests ask for, and moves no other version.

use std::path::Path;

use serde_json::Value;

use super::project::{Project, join, parent, run_in};

/// More files of one name than this become one pattern.
const LISTED: usize = 4;
/// The most lock files of one name that get a command. Those nearest to the top come first.
const REGENERATED: usize = 12;

/// A kind of lock file.
struct LockFile {
    name: &'static str,
    /// The files that it is made from. They lie beside it, or in a workspace's members below it.
    manifests: &'static [&'static str],
    regenerate: Option<&'static str>,
}

const fn made_by(
    name: &'static str,
    manifests: &'static [&'static str],
    command: &'static str,
) -> LockFile {
    LockFile {
        name,
        manifests,
        regenerate: Some(command),
    }
}

const fn only_shared(name: &'static str, manifests: &'static [&'static str]) -> LockFile {
    LockFile {
        name,
        manifests,
        regenerate: None,
    }
}

const NPM: &str = "npm install --package-lock-only --ignore-scripts --no-audit --no-fund";
/// Where `CI` is set, pnpm would otherwise refuse to change the lock file.
const PNPM: &str = "pnpm install --lockfile-only --no-frozen-lockfile --ignore-scripts";
const BUN: &str = "bun install --lockfile-only --ignore-scripts";
/// `tidy` edits `go.mod` too, which holds the versions that the teammates chose. So that is put
/// back, and `download` adds the sums of the modules that `tidy` would have dropped from it.
/// Without `-e`, `tidy` fails at an import from another module of a `go.work`.
const GO: &str = "go mod tidy -e && git checkout -q go.mod && go mod download";

const LOCK_FILES: [LockFile; 14] = [
    made_by("Cargo.lock", &["Cargo.toml"], "cargo update --workspace"),
    made_by("uv.lock", &["pyproject.toml"], "uv lock"),
    only_shared("poetry.lock", &["pyproject.toml"]),
    only_shared("pdm.lock", &["pyproject.toml"]),
    made_by(
        "pnpm-lock.yaml",
        &["package.json", "pnpm-workspace.yaml"],
        PNPM,
    ),
    made_by("bun.lock", &["package.json"], BUN),
    made_by("bun.lockb", &["package.json"], BUN),
    only_shared("yarn.lock", &["package.json"]),
    made_by("package-lock.json", &["package.json"], NPM),
    made_by("go.sum", &["go.mod"], GO),
    made_by("go.work.sum", &["go.work"], "go mod download"),
    only_shared("Gemfile.lock", &["Gemfile"]),
    only_shared("composer.lock", &["composer.json"]),
    only_shared("mix.lock", &["mix.exs"]),
];
const ALSO_SHARED: [&str; 2] = ["flake.lock", "CHANGELOG.md"];

/// Lists the patterns for `shared`.
pub fn shared(project: &Project) -> Vec<String> {
    let mut patterns = Vec::new();
    for lock_file in &LOCK_FILES {
        let folders = project.folders_with(lock_file.name);
        patterns.extend(patterns_for(lock_file.name, &folders));
        let mut workspaces = folders.clone();
        workspaces.retain(|folder| is_workspace(project, lock_file, folder));
        let is_locked = |folder: &&str| {
            folders.contains(folder) || workspaces.iter().any(|top| is_at_or_below(folder, top))
        };
        for manifest in lock_file.manifests {
            let mut locked = project.folders_with(manifest);
            locked.retain(is_locked);
            for pattern in patterns_for(manifest, &locked) {
                if !patterns.contains(&pattern) {
                    patterns.push(pattern);
                }
            }
        }
    }
    let also_shared = ALSO_SHARED.into_iter().filter(|file| project.has(file));
    patterns.extend(also_shared.map(str::to_owned));
    patterns
}

/// Lists the entries for `[regenerate]`: each lock file, with its command.
pub fn regenerate(project: &Project) -> Vec<(String, String)> {
    let mut entries = Vec::new();
    for lock_file in &LOCK_FILES {
        let Some(command) = lock_file.regenerate else {
            continue;
        };
        let mut folders = project.folders_with(lock_file.name);
        folders.sort_by_key(|folder| depth(folder));
        for folder in folders.into_iter().take(REGENERATED) {
            entries.push((join(folder, lock_file.name), run_in(folder, command)));
        }
    }
    entries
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
fn is_workspace(project: &Project, lock_file: &LockFile, folder: &str) -> bool {
    lock_file.manifests.iter().any(|manifest| {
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
