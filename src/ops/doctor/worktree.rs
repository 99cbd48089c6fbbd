//! Damage to one teammate: its lead, its folder, its branch, its guard, and ways out of its worktree.

use std::path::{Path, PathBuf};

use bstr::ByteSlice;

use super::Doctor;
use crate::carry::{self, Matcher};
use crate::checkout::{Lead, commit_guard, submodules};
use crate::error::Result;
use crate::git::{Head, Location, RefChange};
use crate::paths::RepoPath;
use crate::store::{State, Teammate};
use crate::system::disk;
use crate::text;
use crate::workspace::{Admin, Workspace};

impl Doctor<'_> {
    pub(super) fn check_teammate(&mut self, mate: &Teammate) -> Result<()> {
        let (ws, name) = (self.ws, Some(&mate.name));
        let current = || ws.store.read()?.get(&mate.name).cloned();
        if ws.lead_of(&current()?.worktree).is_err() {
            let problem = format!("its lead checkout is no longer at {}", mate.lead);
            if ws.store.read()?.at(&ws.here.top).is_some() {
                self.advise(
                    name,
                    problem,
                    "run `teamtree doctor --fix` in the checkout that is to lead".into(),
                );
            } else {
                self.mend(name, problem, "make this checkout its lead", || {
                    ws.store.update(|state| {
                        change_lead(state, &mate.lead, &ws.here.top);
                        Ok(())
                    })
                });
            }
        }
        let Ok(admin) = ws.admin(mate) else {
            self.advise(
                name,
                format!("git no longer has its worktree {}", mate.path),
                format!(
                    "to forget it, and leave its folder and branch as they are: teamtree cleanup --discard {}",
                    mate.name
                ),
            );
            return Ok(());
        };
        if self.check_branch(mate, &admin)? && self.check_folder(&current()?, &admin)? {
            let mate = current()?;
            if !commit_guard::is_on(ws, &mate)? {
                self.mend(name, "its commit guard is off".into(), "turn it on", || {
                    ws.store.update(|_| commit_guard::reinstall(ws, &mate))
                });
            }
            self.check_ways_out(&mate)?;
        }
        if let Some(target) = mate
            .target
            .as_ref()
            .filter(|target| matches!(ws.repo().and_then(|repo| repo.tip(target)), Ok(None)))
        {
            self.advise(
                name,
                format!("its target {target} no longer exists"),
                format!("teamtree up {} --into BRANCH", mate.name),
            );
        }
        Ok(())
    }

    fn check_branch(&mut self, mate: &Teammate, admin: &Admin) -> Result<bool> {
        let (repo, branch) = (self.ws.repo()?, mate.branch());
        if repo.tip(&branch)?.is_some() {
            return Ok(true);
        }
        let tip = Head::read(&admin.0)?
            .commit
            .or(repo.last_head(&admin.0))
            .unwrap_or(mate.base);
        let remedy = format!(
            "make it again at {}, where its worktree last was",
            tip.short()
        );
        Ok(self.mend(
            Some(&mate.name),
            format!("its branch {branch} is gone"),
            &remedy,
            || repo.change_refs([RefChange::Create(branch.reference(), tip)]),
        ))
    }

    fn check_folder(&mut self, mate: &Teammate, admin: &Admin) -> Result<bool> {
        let (ws, repo, name) = (self.ws, self.ws.repo()?, Some(&mate.name));
        if admin.is_linked_from(&mate.path) {
            return Ok(true);
        }
        let settle_at = |top: &Path| {
            repo.relink(&admin.0, top)?;
            submodules::relink(repo, &admin.0, top)?;
            ws.store
                .update(|state| state.by_id_mut(mate.id).map(|mate| mate.path = top.into()))
        };
        Ok(if let Some(top) = find_moved(ws, mate, admin) {
            self.mend(
                name,
                format!("its worktree was moved to {}", text::path(&top)),
                "follow it there",
                || settle_at(&top),
            )
        } else if !disk::exists(&mate.path) {
            self.mend(
                name,
                format!("its folder {} is gone", mate.path),
                "check it out again, with what was committed and staged",
                || {
                    disk::create_folder(&mate.path)?;
                    settle_at(&mate.path)?;
                    refill(ws, mate, admin)
                },
            )
        } else if disk::is_folder(&mate.path) && Location::at(&mate.path).is_none() {
            self.mend(
                name,
                format!("{} has lost its link to the repository", mate.path),
                "link it again",
                || settle_at(&mate.path),
            )
        } else {
            self.advise(
                name,
                format!("something else is at {}", mate.path),
                "move that away, and run this again".into(),
            );
            false
        })
    }

    /// Links and virtual environments through which the worktree runs or writes another's files.
    fn check_ways_out(&mut self, mate: &Teammate) -> Result<()> {
        let state = self.ws.store.read()?;
        let asked = Matcher::of_key("link", &state.settings(mate).carry.link)?;
        let others: Vec<&Path> = state
            .worktrees()
            .filter(|other| other.id != mate.id)
            .map(|other| &*other.path)
            .chain([&*mate.lead])
            .collect();
        for entry in disk::walk(&mate.path) {
            let (file, Some(path)) = (entry.path(), RepoPath::below(&mate.path, entry.path()))
            else {
                continue;
            };
            let leads_out = |target: &Path| {
                !target.starts_with(&mate.path)
                    && !target.starts_with(&self.ws.here.common)
                    && others.iter().any(|top| target.starts_with(top))
            };
            if entry.path_is_symlink()
                && leads_out(&disk::resolve(file))
                && (!asked.covers(&path, true) || carry::is_cache(&disk::resolve(file)))
            {
                let problem = format!(
                    "the link {path} leads into another checkout, to {}",
                    text::path(&disk::resolve(file))
                );
                self.advise(
                    Some(&mate.name),
                    problem,
                    "point it at the worktree's own file, or let `setup` make one".into(),
                );
            } else if file.ends_with("pyvenv.cfg")
                && let Some(other) = file
                    .parent()
                    .and_then(|venv| foreign_checkout(venv, &mate.path, &others))
            {
                let problem = format!(
                    "the virtual environment of {path} runs code from {}",
                    text::path(other)
                );
                self.advise(
                    Some(&mate.name),
                    problem,
                    "delete it, and let `setup` make one in the worktree".into(),
                );
            }
        }
        Ok(())
    }
}

fn change_lead(state: &mut State, old: &Path, new: &Path) {
    for crew in state.crews.iter_mut().filter(|crew| *crew.lead == *old) {
        crew.lead = new.into();
    }
    for worktree in state
        .worktrees_mut()
        .filter(|worktree| *worktree.lead == *old)
    {
        worktree.lead = new.into();
    }
}

/// Looks where git last heard of it, where the command runs, and two levels around its old place.
fn find_moved(ws: &Workspace, mate: &Teammate, admin: &Admin) -> Option<PathBuf> {
    let children = |folder: &Path| disk::children(folder).unwrap_or_default();
    let near = mate.root().parent().map(children).unwrap_or_default();
    let nearby = near
        .iter()
        .cloned()
        .chain(near.iter().flat_map(|folder| children(folder)));
    Location::registered_top(&admin.0)
        .into_iter()
        .chain([ws.here.top.clone()])
        .chain(nearby)
        .find(|top| admin.is_linked_from(top))
}

fn refill(ws: &Workspace, mate: &Teammate, admin: &Admin) -> Result<()> {
    mate.work_tree().check_out_index()?;
    submodules::populate(&mate.lead, &mate.path)?;
    let head = Head::read(&admin.0)?.commit.unwrap_or(mate.base);
    if mate.carries {
        carry::Manifest::forget(admin)?;
        let carry_plan = Lead::inspect(&ws.lead_of(mate)?, head)?
            .plan_carry(&ws.store.read()?.settings(mate).carry)?;
        carry::deliver(ws, std::slice::from_ref(&mate.worktree), head, &carry_plan)?;
    }
    disk::create_folder(&mate.out())
}

/// A copied environment still names its old place, in its scripts and its editable installs.
fn foreign_checkout<'a>(venv: &Path, own: &Path, others: &[&'a Path]) -> Option<&'a Path> {
    let names_places = |file: &Path| {
        let is_editable = file
            .file_name()
            .is_some_and(|name| name.as_encoded_bytes().starts_with(b"__editable__"));
        is_editable
            || file.ends_with("bin/activate")
            || file
                .extension()
                .is_some_and(|ext| ext == "pth" || ext == "egg-link")
    };
    let texts = disk::walk(venv)
        .filter(|entry| names_places(entry.path()))
        .filter_map(|entry| std::fs::read(entry.path()).ok());
    let all = texts
        .collect::<Vec<_>>()
        .join(&b'\n')
        .replace(own.as_os_str().as_encoded_bytes(), "");
    let is_named = |top: &&Path| {
        [b"/", b"\n", b"\"", b"'"].iter().any(|end| {
            [&all[..], b"\n"]
                .concat()
                .contains_str([top.as_os_str().as_encoded_bytes(), &end[..]].concat())
        })
    };
    others.iter().copied().find(is_named)
}
