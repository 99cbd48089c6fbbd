//! Clears out a trial worktree, so that `verify` passes there only if it would in a new one.
//!
//! Only tools' own caches, the carried files and what `setup` changed stay. What becomes of the rest
//! depends on who may have written it:
//!
//! ```text
//!                        by teamtree or setup   while verify ran   afterwards
//! a tracked file         put back               rescued            rescued
//! dist/, test.log        deleted                deleted            set aside
//! any other file         deleted                set aside          rescued
//! ```

use std::path::Path;

use super::Trial;
use crate::carry::{self, Matcher};
use crate::error::Result;
use crate::git::{ChangeKind, Oid};
use crate::paths::RepoPath;
use crate::safety::rescue::Rescue;
use crate::safety::{Leftovers, WorktreeStatus};
use crate::store::{log, shelf};
use crate::system::disk::{self, Moment};
use crate::text;
use crate::tools::{self, Made, made_by_a_tool};
use crate::workspace::Progress;

impl Trial<'_> {
    /// Lists the ignored paths that are to go before the files of `commit` are used.
    pub(super) fn ignored_to_clear(
        &self,
        status: &WorktreeStatus,
        commit: Oid,
    ) -> Result<Vec<RepoPath>> {
        let sorted = Leftovers::of_ignored(&self.worktree, status.inspection()?, &status.manifest)?;
        let mut paths = [sorted.kept, sorted.set_aside].concat();
        paths.retain(|it| made_by_a_tool(&self.worktree.path.join(it)) != Some(Made::Dependencies));
        // Python would import a package of which only `__pycache__` is left.
        for cache in sorted.caches {
            if let Some(folder) = cache.folders().last()
                && self.ws.repo()?.entry(self.record.tip, &folder)?.is_some()
                && self.ws.repo()?.entry(commit, &folder)?.is_none()
            {
                paths.push(cache);
            }
        }
        Ok(paths)
    }

    /// Tells whether a package manager has run here since teamtree last prepared the worktree.
    pub(super) fn has_other_packages(&self, status: &WorktreeStatus) -> Result<bool> {
        let sorted = Leftovers::of_ignored(&self.worktree, status.inspection()?, &status.manifest)?;
        let traces = tools::all().flat_map(|tool| tool.trace.iter());
        let mut records =
            traces
                .filter_map(|it| it.split_once('/'))
                .flat_map(|(folder, record)| {
                    let installs = sorted
                        .caches
                        .iter()
                        .filter(move |it| it.file_name() == folder.as_bytes());
                    installs.map(move |it| self.worktree.path.join(it).join(record))
                });
        Ok(records.any(|it| has_changed_since(&it, self.record.prepared_at)))
    }

    /// Takes the paths out, and saves what may be someone's work, with any commit made here.
    pub(super) fn clear_out(&self, status: &WorktreeStatus, paths: &[RepoPath]) -> Result<()> {
        let top = &self.worktree.path;
        let state = self.ws.store.read()?;
        let disposable = &state.settings(&self.worktree).carry.disposable;
        let disposable = Matcher::of_key("disposable", disposable)?;
        let mut tracked = Vec::from_iter(status.known_changes());
        tracked.retain(|change| change.kind != ChangeKind::Untracked);
        let (mut to_rescue, mut to_set_aside) = (Vec::new(), Vec::new());
        for path in paths {
            let on_disk = top.join(path);
            let made = made_by_a_tool(&on_disk);
            let is_edit = status.manifest.has(path) || tracked.iter().any(|it| it.path == *path);
            let is_output = made.is_some() || carry::has_name_of_output(&path.join(""))?;
            let is_worthless =
                made == Some(Made::Cache) || disposable.covers(path, on_disk.is_dir());
            let list = match has_changed_since(&on_disk, self.record.verified_at) {
                _ if !has_changed_since(&on_disk, self.record.prepared_at) => continue,
                _ if is_edit => &mut to_rescue,
                _ if is_worthless => continue,
                false if is_output => continue,
                true if !is_output => &mut to_rescue,
                _ => &mut to_set_aside,
            };
            list.push(path.clone());
        }
        self.rescue(status, &to_rescue)?;
        shelf::put(
            &self.ws.store,
            &shelf::new_id(&self.worktree.name),
            top,
            &to_set_aside,
        )?;
        for path in paths {
            if disk::metadata_in(top, path)?.is_some() {
                disk::remove_all(&top.join(path))?;
            }
            disk::remove_empty_folders(top, path);
        }
        Ok(())
    }

    fn rescue(&self, status: &WorktreeStatus, paths: &[RepoPath]) -> Result<()> {
        let head = status.inspection().ok().and_then(|seen| seen.head.commit);
        let mut tips: Vec<Oid> = status.tip.into_iter().chain(head).collect();
        tips.retain(|tip| *tip != self.record.tip);
        if paths.is_empty() && tips.is_empty() {
            return Ok(());
        }
        let state = self.ws.store.read()?;
        tips.dedup();
        let keeper = self.ws.repo()?.tie(&tips)?;
        let rescue = Rescue::set_aside(self.ws, &state, &status.mate, keeper, paths)?;
        let folder = text::path(&rescue.folder(&self.ws.store));
        let note = format!("changes made in {} went to {folder}", self.worktree.name);
        self.ws
            .report(Progress::Output(&self.worktree.name, note.as_bytes()));
        self.ws.log(&state, log::Kind::Rescue, note);
        Ok(())
    }
}

/// Tells whether anything at or below a path has changed. What cannot be read counts as changed.
fn has_changed_since(path: &Path, moment: Moment) -> bool {
    let Ok(meta) = disk::metadata(path) else {
        return true;
    };
    match meta {
        None => false,
        Some(meta) if Moment::of_change(&meta) >= moment => true,
        Some(meta) if !meta.is_dir() => false,
        Some(_) => disk::children(path).map_or(true, |inner| {
            inner.iter().any(|child| has_changed_since(child, moment))
        }),
    }
}
