//! Chooses what to carry, from what git ignores in the lead checkout.
//!
//! The user's patterns decide where they speak, in the order `skip`, `link`, `copy` and
//! `.worktreeinclude`. Where they say nothing, the lists in [`super::rules`] decide.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::links::{Destination, destination, relative_target};
use super::{CarryPlan, Item, Matcher, Note, NoteKind, not_carried, rules};
use crate::error::Result;
use crate::git::{ChangeKind, Status};
use crate::paths::RepoPath;
use crate::store::CarrySettings;
use crate::system::disk;
use crate::text;
use crate::tools::{is_made_by_a_tool, is_marked_cache};

pub const INCLUDE_FILE: &str = ".worktreeinclude";

/// What becomes of a path of which the user's patterns say nothing.
#[derive(Clone, Copy, PartialEq, Eq)]
enum ByDefault {
    Carry,
    Leave,
}

/// The patterns of the user and of teamtree, and the plan that they have led to so far.
struct Selection<'a> {
    lead: &'a Path,
    ignored: &'a [RepoPath],
    included: Matcher,
    copy: Matcher,
    link: Matcher,
    skip: Matcher,
    never: Matcher,
    local: Matcher,
    settings: Matcher,
    plan: CarryPlan,
}

/// Makes the plan. `hooks` is the lead's hooks folder, which is carried if git ignores it.
pub fn select(
    lead: &Path,
    status: &Status,
    settings: &CarrySettings,
    hooks: &Path,
) -> Result<CarryPlan> {
    // Only cleanup uses these patterns, but a fault in them should show now.
    Matcher::of_key("disposable", &settings.disposable)?;
    let include_file = disk::read_text(&lead.join(INCLUDE_FILE))?.unwrap_or_default();
    let include_lines = include_file.lines().flat_map(|line| line.split('\r'));
    let mut selection = Selection {
        lead,
        ignored: &status.ignored,
        included: Matcher::new(INCLUDE_FILE, include_lines)?.on_disk_of(lead)?,
        copy: Matcher::of_key("copy", &settings.copy)?.on_disk_of(lead)?,
        link: Matcher::of_key("link", &settings.link)?.on_disk_of(lead)?,
        skip: Matcher::of_key("skip", &settings.skip)?.on_disk_of(lead)?,
        never: Matcher::built_in(&rules::running_state())?,
        local: Matcher::built_in(&[rules::LOCAL_BY_CONVENTION])?,
        settings: Matcher::built_in(&rules::settings())?,
        plan: CarryPlan::default(),
    };
    let ignored = selection.candidates(status, hooks)?;
    let ignored = selection.with_whole_caches(&ignored);
    selection.consider_ignored(&ignored, hooks)?;
    for change in &status.changes {
        if change.kind == ChangeKind::Untracked && selection.cache_around(&change.path).is_none() {
            selection.consider_untracked(&change.path)?;
        }
    }
    for pipe in pipes(lead) {
        if selection.local.covers(&pipe, false) || selection.settings.covers(&pipe, false) {
            selection.consider(&pipe, ByDefault::Carry)?;
        }
    }
    let unwanted = [&selection.skip, &selection.never];
    selection.plan.not_carried = not_carried::list(lead, &ignored, &selection.plan, &unwanted)?;
    Ok(selection.plan)
}

/// Finds the pipes and sockets near the top, and in a monorepo's members. Git does not list those.
fn pipes(lead: &Path) -> impl Iterator<Item = RepoPath> {
    let groups = ["apps", "packages", "services"].map(|name| lead.join(name));
    let tops = [lead.to_owned()].into_iter().chain(groups);
    let entries = tops
        .flat_map(|top| walkdir::WalkDir::new(top).max_depth(2))
        .flatten();
    let pipes = entries.filter(|entry| {
        let kind = entry.file_type();
        !kind.is_file() && !kind.is_dir() && !kind.is_symlink()
    });
    pipes.filter_map(move |entry| RepoPath::below(lead, entry.path()))
}

impl Selection<'_> {
    /// Lists the ignored paths, less the compiled files that no pattern asks for.
    ///
    /// A build beside its sources leaves hundreds of thousands of those, so their names decide. One
    /// stays for each folder, since that folder may be a cache.
    fn candidates(&self, status: &Status, hooks: &Path) -> Result<Vec<RepoPath>> {
        let output = Matcher::built_in(&[rules::OUTPUT_FILES])?;

        let wanted = [
            &self.local,
            &self.settings,
            &self.included,
            &self.copy,
            &self.link,
        ];
        let hooks = disk::resolve(hooks);
        let is_in_same_folder = |left: &RepoPath, right: &RepoPath| {
            left.as_bytes().strip_suffix(left.file_name())
                == right.as_bytes().strip_suffix(right.file_name())
        };
        let pick_in_folder = |neighbours: &[RepoPath]| {
            let first = &neighbours[0];
            let folder = first.folders().last().unwrap_or_default();
            let is_all_wanted = self.lead.join(&folder).starts_with(&hooks)
                || !folder.is_top() && wanted.iter().any(|matcher| matcher.covers(&folder, true));
            let is_candidate = |path: &&RepoPath| {
                if is_all_wanted || *path == first || status.ignored_folders.contains(*path) {
                    true
                } else if rules::is_compiled(path) {
                    self.any_user_pattern(|matcher| matcher.matches_itself(path))
                } else {
                    !output.matches_itself(path)
                        || wanted.iter().any(|matcher| matcher.matches_itself(path))
                }
            };
            neighbours
                .iter()
                .filter(is_candidate)
                .cloned()
                .collect::<Vec<_>>()
        };
        Ok(status
            .ignored
            .chunk_by(is_in_same_folder)
            .flat_map(pick_in_folder)
            .collect())
    }

    /// Puts each cache in the place of its contents.
    ///
    /// Git lists the contents when the rule is `target/*`, or when a `.venv` ignores itself.
    fn with_whole_caches(&self, ignored: &[RepoPath]) -> BTreeSet<RepoPath> {
        let whole = |path: &RepoPath| self.cache_around(path).unwrap_or_else(|| path.clone());
        ignored.iter().map(whole).collect()
    }

    fn cache_around(&self, path: &RepoPath) -> Option<RepoPath> {
        path.folders()
            .find(|folder| is_marked_cache(&self.lead.join(folder)))
    }

    fn consider_ignored(&mut self, ignored: &BTreeSet<RepoPath>, hooks: &Path) -> Result<()> {
        let output = Matcher::built_in(&[rules::BUILD_FOLDERS, rules::OUTPUT_FILES])?;
        let hooks = RepoPath::below(self.lead, &disk::resolve(hooks));
        let hooks = hooks.filter(|hooks| !hooks.is_top());
        for path in ignored {
            let on_disk = self.lead.join(path);
            let is_wanted = self.local.covers(path, true)
                || self.settings.covers(path, true)
                || hooks.as_ref().is_some_and(|hooks| path.is_within(hooks))
                || (on_disk.is_symlink() && !output.matches_itself(path));
            if is_wanted {
                self.consider(path, ByDefault::Carry)?;
            } else {
                self.consider(path, ByDefault::Leave)?;
            }
        }
        match hooks {
            Some(hooks) if self.is_ignored(&hooks) => self.consider(&hooks, ByDefault::Carry),
            _ => Ok(()),
        }
    }

    fn consider_untracked(&mut self, path: &RepoPath) -> Result<()> {
        let on_disk = self.lead.join(path);
        let is_folder = on_disk.is_dir();
        let is_asked = self.copy.covers(path, is_folder) || self.link.covers(path, is_folder);
        // A rule such as `datasets/` misses a link, so that git takes the link for untracked.
        let is_asked_link = is_asked && is_folder && on_disk.is_symlink();
        if self.local.matches_itself(path) || is_asked_link {
            self.consider(path, ByDefault::Carry)?;
        } else if is_asked {
            self.note(NoteKind::Skipped, path, "git does not ignore it");
        }
        Ok(())
    }

    fn consider(&mut self, path: &RepoPath, by_default: ByDefault) -> Result<()> {
        let on_disk = self.lead.join(path);
        let Some(meta) = disk::metadata_in(self.lead, path)? else {
            return Ok(());
        };
        let acts_as_folder = on_disk.is_dir();
        if self.plan.items.contains_key(path)
            || self.skip.covers(path, acts_as_folder)
            || self.never.covers(path, true)
        {
            return Ok(());
        }
        if self.link.covers(path, acts_as_folder) {
            self.add_shared_link(path, on_disk);
            return Ok(());
        }
        if meta.is_dir() && is_made_by_a_tool(&on_disk) {
            self.consider_cache(path, by_default);
            return Ok(());
        }
        let is_wanted = match self.users_verdict(path, acts_as_folder) {
            Some(is_asked) => is_asked,
            None if rules::is_for_production(path) => false,
            None if meta.is_symlink() && is_made_by_a_tool(&disk::resolve(&on_disk)) => false,
            None => by_default == ByDefault::Carry,
        };
        match (is_wanted, meta.file_type()) {
            (true, kind) if kind.is_dir() => self.consider_folder(path, ByDefault::Carry)?,
            (false, kind) if kind.is_dir() => self.consider_folder(path, ByDefault::Leave)?,
            (false, _) => {}
            (true, kind) if kind.is_symlink() => self.add_link(path)?,
            (true, kind) if kind.is_file() => self.add(path, Item::File),
            // A secrets manager may serve `.env` through a pipe.
            (true, _) if disk::is_pipe(&meta) => self.add_shared_link(path, on_disk),
            (true, _) => self.note(NoteKind::Skipped, path, "it is not a regular file"),
        }
        Ok(())
    }

    fn users_verdict(&self, path: &RepoPath, is_folder: bool) -> Option<bool> {
        self.copy
            .verdict(path, is_folder)
            .or(self.included.verdict(path, is_folder))
    }

    fn any_user_pattern(&self, test: impl Fn(&Matcher) -> bool) -> bool {
        [&self.included, &self.copy, &self.link]
            .into_iter()
            .any(test)
    }

    /// A tool that finds half of its folder takes it for whole or for broken, so it is all or none.
    fn consider_cache(&mut self, path: &RepoPath, by_default: ByDefault) {
        let is_marked = is_marked_cache(&self.lead.join(path));
        let is_named = self
            .any_user_pattern(|matcher| matcher.matches_itself(path) || matcher.takes_all_in(path));
        let verdict = self.users_verdict(path, true);
        // A carried folder around it takes build output along, but not dependencies.
        let is_covered = !is_marked && verdict.unwrap_or(by_default == ByDefault::Carry);
        if self.link.takes_all_in(path) {
            self.add_shared_link(path, self.lead.join(path));
        } else if is_covered || (is_named && verdict != Some(false)) {
            self.add(path, Item::Cache);
        } else if self
            .any_user_pattern(|matcher| matcher.mentions(path) && matcher.may_reach_into(path))
        {
            let detail = "a pattern names a part of this cache, which goes whole or not at all";
            self.note(NoteKind::Skipped, path, detail);
        }
    }

    fn consider_folder(&mut self, path: &RepoPath, by_default: ByDefault) -> Result<()> {
        let is_wanted = by_default == ByDefault::Carry;
        if !is_wanted && !self.any_user_pattern(|matcher| matcher.may_reach_into(path)) {
            return Ok(());
        }
        let on_disk = self.lead.join(path);
        let children = if disk::exists(&on_disk.join(".git")) {
            Err("it is another checkout")
        } else {
            disk::children(&on_disk).map_err(|_| "it cannot be read")
        };
        match children {
            Err(why) if is_wanted => self.note(NoteKind::Skipped, path, why),
            Ok(_) if is_wanted => self.add(path, Item::Folder),
            _ => {}
        }
        for child in children.unwrap_or_default() {
            if let Some(child) = RepoPath::below(self.lead, &child) {
                self.consider(&child, by_default)?;
            }
        }
        Ok(())
    }

    fn add_link(&mut self, path: &RepoPath) -> Result<()> {
        match destination(self.lead, path)? {
            Destination::Inside(target) => {
                self.add(path, Item::Link(relative_target(path, &target)));
                let is_in_cache = target.folders().any(|folder| {
                    self.is_ignored(&folder) && is_made_by_a_tool(&self.lead.join(folder))
                });
                if self.is_ignored(&target) && !is_in_cache && self.cache_around(&target).is_none()
                {
                    self.consider(&target, ByDefault::Carry)?;
                }
            }
            Destination::Outside(target) if target.exists() => self.add_shared_link(path, target),
            Destination::Outside(target) => self.add(path, Item::Link(target)),
        }
        Ok(())
    }

    fn add_shared_link(&mut self, path: &RepoPath, target: PathBuf) {
        let detail = format!("links to {}", text::path(&target));
        self.note(NoteKind::Shared, path, detail);
        self.add(path, Item::Link(target));
    }

    fn is_ignored(&self, path: &RepoPath) -> bool {
        self.ignored.iter().any(|ignored| path.is_within(ignored))
    }

    fn add(&mut self, path: &RepoPath, item: Item) {
        self.plan.items.insert(path.clone(), item);
    }

    fn note(&mut self, kind: NoteKind, path: &RepoPath, detail: impl Into<String>) {
        self.plan.notes.push(Note::new(kind, path, detail));
    }
}
