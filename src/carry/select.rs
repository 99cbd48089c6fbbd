//! Choosing what to carry, from what git ignores in the lead checkout.

use std::path::Path;

use bstr::ByteSlice;

use super::links::{Destination, destination, relative_target};
use super::rules::{self, Matcher, is_cache};
use super::{CarryPlan, Item, Note, NoteKind};
use crate::error::Result;
use crate::git::{ChangeKind, Status};
use crate::paths::RepoPath;
use crate::store::CarrySettings;
use crate::system::disk;
use crate::text;

const INCLUDE_FILE: &str = ".worktreeinclude";

/// Why a path is looked at, if no pattern of the user's speaks of it.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Reason {
    /// Something below it may match a pattern.
    Searching,
    Wanted,
    /// It is in a dependency folder that the user asked for, and so are the caches in there.
    InsideCache,
}

struct Selection<'a> {
    lead: &'a Path,
    ignored: &'a [RepoPath],
    included: Matcher,
    copy: Matcher,
    link: Matcher,
    skip: Matcher,
    never: Matcher,
    carry_plan: CarryPlan,
}

/// `hooks` is the lead's hooks folder, which is carried if it is an ignored part of the checkout.
pub fn select(
    lead: &Path,
    status: &Status,
    settings: &CarrySettings,
    hooks: &Path,
) -> Result<CarryPlan> {
    let include_file = disk::read_text(&lead.join(INCLUDE_FILE))?.unwrap_or_default();
    Matcher::of_key("disposable", &settings.disposable)?;
    let mut selection = Selection {
        lead,
        ignored: &status.ignored,
        included: Matcher::new(
            INCLUDE_FILE,
            include_file.lines().flat_map(|line| line.split('\r')),
        )?,
        copy: Matcher::of_key("copy", &settings.copy)?,
        link: Matcher::of_key("link", &settings.link)?,
        skip: Matcher::of_key("skip", &settings.skip)?,
        never: Matcher::built_in(rules::NEVER)?,
        carry_plan: CarryPlan::default(),
    };
    let (local, usual) = (
        Matcher::built_in(rules::LOCAL_BY_CONVENTION)?,
        Matcher::built_in(rules::SETTINGS)?,
    );
    let build_folders = Matcher::built_in(rules::BUILD_FOLDERS)?;
    let hooks = RepoPath::below(lead, &disk::resolve(hooks)).filter(|hooks| !hooks.is_top());

    for path in &status.ignored {
        let on_disk = lead.join(path);
        let is_setting_link = on_disk.is_symlink()
            && !build_folders.matches_itself(path)
            && !is_cache(&disk::resolve(&on_disk));
        let is_hook = hooks.as_ref().is_some_and(|hooks| path.is_within(hooks));
        let is_wanted =
            is_setting_link || is_hook || local.covers(path, true) || usual.covers(path, true);
        selection.consider(
            path,
            if is_wanted {
                Reason::Wanted
            } else {
                Reason::Searching
            },
        )?;
    }
    if let Some(hooks) = hooks.filter(|hooks| selection.is_ignored(hooks)) {
        selection.consider(&hooks, Reason::Wanted)?;
    }
    for change in status
        .changes
        .iter()
        .filter(|change| change.kind == ChangeKind::Untracked)
    {
        let (path, on_disk) = (&change.path, lead.join(&change.path));
        let is_asked = |matcher: &Matcher| matcher.covers(path, on_disk.is_dir());
        // A rule such as `datasets/` misses a link, so that git takes it for untracked.
        let is_asked_link = on_disk.is_symlink()
            && on_disk.is_dir()
            && (is_asked(&selection.link) || is_asked(&selection.copy));
        if local.matches_itself(path) || is_asked_link {
            selection.consider(path, Reason::Wanted)?;
        } else if is_asked(&selection.copy) || is_asked(&selection.link) {
            selection.note(NoteKind::Skipped, path, "git does not ignore it");
        }
    }
    Ok(selection.carry_plan)
}

impl Selection<'_> {
    fn consider(&mut self, path: &RepoPath, reason: Reason) -> Result<()> {
        let on_disk = self.lead.join(path);
        let Some(meta) = disk::metadata_in(self.lead, path)? else {
            return Ok(());
        };
        let acts_as_folder = meta.is_dir() || meta.is_symlink() && on_disk.is_dir();
        if self.carry_plan.items.contains_key(path)
            || self.skip.covers(path, acts_as_folder)
            || self.never.covers(path, true)
        {
            return Ok(());
        }
        if self.link.covers(path, acts_as_folder) {
            self.note(
                NoteKind::Shared,
                path,
                format!("links to {}", text::path(&on_disk)),
            );
            self.carry_plan
                .items
                .insert(path.clone(), Item::Link(on_disk));
            return Ok(());
        }
        let asked = self
            .copy
            .verdict(path, acts_as_folder)
            .or(self.included.verdict(path, acts_as_folder));
        let is_wanted = asked.unwrap_or(reason != Reason::Searching);
        if meta.is_dir() {
            self.consider_folder(
                path,
                if is_wanted && reason == Reason::Searching {
                    Reason::Wanted
                } else {
                    reason
                },
                is_wanted,
            )
        } else if !is_wanted {
            Ok(())
        } else if meta.is_symlink() {
            self.add_link(path, reason, asked)
        } else {
            if meta.is_file() {
                self.carry_plan.items.insert(path.clone(), Item::File);
            } else {
                self.note(NoteKind::Skipped, path, "it is not a regular file");
            }
            Ok(())
        }
    }

    fn consider_folder(&mut self, path: &RepoPath, reason: Reason, is_wanted: bool) -> Result<()> {
        let on_disk = self.lead.join(path);
        let asked = [&self.included, &self.copy, &self.link];
        let reason = if is_wanted { reason } else { Reason::Searching };
        let reason = match reason {
            Reason::InsideCache => reason,
            _ if !is_cache(&on_disk) => reason,
            _ if asked.iter().any(|matcher| matcher.matches_itself(path)) => Reason::InsideCache,
            _ if asked.iter().any(|matcher| matcher.mentions(path)) => Reason::Searching,
            _ => return Ok(()),
        };
        if reason == Reason::Searching && !asked.iter().any(|matcher| matcher.may_reach_into(path))
        {
            return Ok(());
        }
        let children = match disk::children(&on_disk) {
            Ok(_) if reason != Reason::InsideCache && disk::exists(&on_disk.join(".git")) => {
                Err("it is another checkout")
            }
            Ok(children) => Ok(children),
            Err(_) => Err("it cannot be read"),
        };
        if reason != Reason::Searching {
            match children {
                Ok(_) => drop(self.carry_plan.items.insert(path.clone(), Item::Folder)),
                Err(why) => self.note(NoteKind::Skipped, path, why),
            }
        }
        let inner = children
            .unwrap_or_default()
            .into_iter()
            .filter_map(|child| RepoPath::below(self.lead, &child));
        inner
            .collect::<Vec<_>>()
            .iter()
            .try_for_each(|child| self.consider(child, reason))
    }

    fn add_link(&mut self, path: &RepoPath, reason: Reason, asked: Option<bool>) -> Result<()> {
        let on_disk = self.lead.join(path);
        if reason != Reason::InsideCache && asked.is_none() && is_cache(&disk::resolve(&on_disk)) {
            return Ok(());
        }
        match destination(self.lead, path)? {
            Destination::Inside(target) => {
                self.carry_plan
                    .items
                    .insert(path.clone(), Item::Link(relative_target(path, &target)));
                let is_dependency = target
                    .folders()
                    .any(|folder| is_cache(&self.lead.join(folder)));
                if self.is_ignored(&target) && !is_dependency {
                    self.consider(&target, Reason::Wanted)?;
                }
            }
            Destination::Outside(target) => {
                if target.exists() {
                    self.note(
                        NoteKind::Shared,
                        path,
                        format!("links to {}", text::path(&target)),
                    );
                }
                self.carry_plan
                    .items
                    .insert(path.clone(), Item::Link(target));
            }
        }
        Ok(())
    }

    fn is_ignored(&self, path: &RepoPath) -> bool {
        !path.as_bytes().starts_with_str(".git/")
            && self.ignored.iter().any(|ignored| path.is_within(ignored))
    }

    fn note(&mut self, kind: NoteKind, path: &RepoPath, detail: impl Into<String>) {
        self.carry_plan.notes.push(Note::new(kind, path, detail));
    }
}
