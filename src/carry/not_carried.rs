//! Lists the ignored files that are not carried, so that the user can see why a setting is missing.

use std::collections::BTreeSet;
use std::path::Path;

use schemars::JsonSchema;
use serde::Serialize;

use super::deliver::belongs_to_database;
use super::{CarryPlan, Item, Matcher, NoteKind, exclude, rules};
use crate::error::Result;
use crate::inventory::is_desktop_litter;
use crate::paths::RepoPath;
use crate::system::disk;
use crate::tools::is_made_by_a_tool;

/// A file of more bytes is hardly a setting.
const LARGEST_SETTINGS_FILE: u64 = 256 << 10;

/// An ignored file or folder that no worktree gets.
#[derive(Clone, Serialize, JsonSchema)]
#[schemars(rename = "NotCarried")]
pub struct NotCarried<P = RepoPath> {
    pub path: P,
    /// The line for `.worktreeinclude` that would carry it.
    pub line: String,
    /// Its name says that it is for production.
    pub production: bool,
}

/// Lists the small files first. Caches, compiled output and what is `unwanted` are left out.
pub(super) fn list(
    lead: &Path,
    ignored: &BTreeSet<RepoPath>,
    plan: &CarryPlan,
    unwanted: &[&Matcher],
) -> Result<Vec<NotCarried>> {
    let output = Matcher::built_in(&[rules::OUTPUT_FILES])?;
    let skipped = plan
        .notes
        .iter()
        .filter(|note| note.kind == NoteKind::Skipped);
    let skipped: BTreeSet<&RepoPath> = skipped.map(|note| &note.path).collect();
    let mut found = Vec::new();
    let mut to_visit: Vec<RepoPath> = ignored.iter().cloned().collect();
    while let Some(path) = to_visit.pop() {
        let on_disk = lead.join(&path);
        let Ok(meta) = on_disk.symlink_metadata() else {
            continue;
        };
        let is_explained = skipped.contains(&path)
            || unwanted
                .iter()
                .any(|matcher| matcher.covers(&path, on_disk.is_dir()))
            || is_desktop_litter(&on_disk)
            || belongs_to_database(&path, plan)
            || (!meta.is_dir() && output.matches_itself(&path))
            || (on_disk.is_dir() && is_made_by_a_tool(&disk::resolve(&on_disk)));
        if is_explained {
            continue;
        }
        let is_planned = plan.items.contains_key(&path);
        if meta.is_dir() && is_partly_carried(plan, &path) {
            let children = disk::children(&on_disk).unwrap_or_default();
            to_visit.extend(
                children
                    .iter()
                    .filter_map(|child| RepoPath::below(lead, child)),
            );
        } else if !is_planned {
            let is_unlikely = meta.is_dir() || meta.len() > LARGEST_SETTINGS_FILE;
            found.push((is_unlikely, path));
        }
    }
    found.sort();
    let describe = |(_, path): (bool, RepoPath)| NotCarried {
        line: String::from_utf8_lossy(&exclude::pattern_for(&path)).into_owned(),
        production: rules::is_for_production(&path),
        path,
    };
    Ok(found.into_iter().map(describe).collect())
}

/// Tells whether the plan takes single things from the folder, so that others may stay behind.
fn is_partly_carried(plan: &CarryPlan, folder: &RepoPath) -> bool {
    let first_inside = plan.items.range(folder.join("")..).next();
    matches!(plan.items.get(folder), Some(Item::Folder))
        || first_inside.is_some_and(|(path, _)| path.is_within(folder))
}
