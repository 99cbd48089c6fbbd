//! What a worktree holds and who is using it. What cannot be seen is never taken for clean.

use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::{turn, untouched};
use crate::carry::Manifest;
use crate::error::{Error, Result};
use crate::git::{self, Change, ChangeKind, Head, Location, Oid, Selection, Status, WorkTree};
use crate::paths::RepoPath;
use crate::store::{Phase, Teammate};
use crate::system::disk::{self, Moment};
use crate::system::processes::{Callers, Census, Process};
use crate::text;
use crate::workspace::{Admin, Workspace};

#[derive(Clone)]
pub struct Inspection {
    pub admin: Admin,
    pub head: Head,
    pub operation: Option<&'static str>,
    /// With the ignored files of submodules, and with untracked carried files among the ignored.
    pub status: Status,
    pub manifest: Manifest,
}

#[derive(Clone)]
pub struct WorktreeStatus {
    pub mate: Teammate,
    /// Of its branch.
    pub tip: Option<Oid>,
    pub worktree: Result<Inspection>,
    pub processes: Vec<Process>,
    /// The agent host in which it is mid-turn.
    pub host: Option<Process>,
    /// Worktrees of this repository that lie inside it.
    nested: Vec<PathBuf>,
    /// Another command is making or removing it.
    is_busy: bool,
    /// Anything that changed from here on may have been missed.
    pub(super) since: Moment,
}

pub fn look(ws: &Workspace, mates: &[&Teammate], callers: Callers) -> Result<Vec<WorktreeStatus>> {
    if mates.is_empty() {
        return Ok(Vec::new());
    }
    let repo = ws.repo()?;
    // Where nothing can be written, every file counts as changed since, and nothing is deleted unseen.
    let since = Moment::now_in(&ws.store.path("")).unwrap_or(Moment::EVER);
    let census = Census::take(callers)?;
    let registered: Vec<PathBuf> = repo
        .admin_folders()?
        .iter()
        .filter_map(|admin| Location::registered_top(admin))
        .collect();
    let own_turn = std::env::var_os("TEAMTREE_PATH").map(PathBuf::from);
    let look_at = |mate: &&Teammate| {
        let is_nested =
            |top: &&PathBuf| top.starts_with(&mate.path) && **top != *mate.path && top.exists();
        let is_asking = callers == Callers::Overlook || own_turn.as_deref() == Some(&*mate.path);
        Ok(WorktreeStatus {
            mate: (*mate).clone(),
            tip: repo.tip(&mate.branch())?,
            worktree: inspect(ws, mate),
            processes: census.inside(&mate.path),
            host: ws
                .admin(mate)
                .ok()
                .and_then(|admin| turn::host(&admin))
                .filter(|_| !is_asking),
            nested: registered.iter().filter(is_nested).cloned().collect(),
            is_busy: mate
                .phase
                .run()
                .is_some_and(|run| !ws.is_own_run(run) && ws.is_alive(run)),
            since,
        })
    };
    mates.par_iter().map(look_at).collect()
}

fn inspect(ws: &Workspace, mate: &Teammate) -> Result<Inspection> {
    if matches!(mate.phase, Phase::Creating { .. } | Phase::Removing { .. }) {
        return Err(Error::failed("it is not whole"));
    }
    let admin = ws.admin(mate)?;
    if !disk::exists(&mate.path) {
        return Err(Error::failed(format!("its folder {} is gone", mate.path)));
    } else if !admin.is_linked_from(&mate.path) {
        return Err(Error::failed(format!(
            "{} is not linked to its repository",
            mate.path
        )));
    }
    let manifest = Manifest::read(&admin)?;
    let head = Head::read(&admin.0)?;
    let narrowed = head
        .commit
        .and_then(|commit| untouched::status(&mate.path, &admin, commit));
    let mut status =
        narrowed.unwrap_or_else(|| deep_status(&mate.path, &admin.0, mate.base.width()))?;
    let is_carried =
        |change: &mut Change| change.kind == ChangeKind::Untracked && manifest.has(&change.path);
    status.ignored.extend(
        status
            .changes
            .extract_if(.., is_carried)
            .map(|change| change.path),
    );
    Ok(Inspection {
        head,
        operation: git::operation_in(&admin.0),
        admin,
        status,
        manifest,
    })
}

/// `git status` tells nothing of what submodules ignore or hide, or of files in an empty one.
fn deep_status(top: &Path, git_dir: &Path, oid_width: usize) -> Result<Status> {
    let mut status = WorkTree(top).status(git_dir, oid_width)?;
    for path in status.submodules.clone() {
        if status.changes.iter().any(|change| change.path == path)
            || !disk::metadata_in(top, &path)?.is_some_and(|meta| meta.is_dir())
        {
            continue;
        }
        let Some(module) = Location::at(&top.join(&path)) else {
            status.ignored.push(path);
            continue;
        };
        let inner = deep_status(&module.top, &module.git_dir, oid_width)?;
        if inner.changes.is_empty() && git::operation_in(&module.git_dir).is_none() {
            status.ignored.extend(
                inner
                    .ignored
                    .iter()
                    .map(|ignored| path.join(ignored.as_bytes())),
            );
        } else {
            status.changes.push(Change {
                path,
                kind: ChangeKind::Submodule,
                is_staged: false,
                is_unstaged: false,
                blobs: Vec::new(),
            });
        }
    }
    Ok(status)
}

impl WorktreeStatus {
    pub fn changes(&self) -> &[Change] {
        self.worktree
            .as_ref()
            .map_or(&[], |worktree| &worktree.status.changes)
    }

    /// Each uncommitted path once.
    pub fn uncommitted(&self) -> Vec<RepoPath> {
        let paths: std::collections::BTreeSet<&RepoPath> =
            self.changes().iter().map(|change| &change.path).collect();
        paths.into_iter().cloned().collect()
    }

    /// The `wanted` ones among its changes. `None` if there are none.
    pub fn select(&self, wanted: impl Fn(&Change) -> bool) -> Option<Selection<'_>> {
        let worktree = self.worktree.as_ref().ok()?;
        let (taken, left): (Vec<_>, _) = self.changes().iter().partition(|change| wanted(change));
        let head = worktree.head.commit.filter(|_| !taken.is_empty())?;
        Some(Selection {
            work_tree: self.mate.work_tree(),
            git_dir: &worktree.admin.0,
            head,
            taken,
            left,
        })
    }

    /// Why the worktree cannot be taken from under its users, if so.
    pub fn in_use(&self) -> Option<Error> {
        let name = &self.mate.name;
        if let Some(top) = self.nested.first() {
            let outside = self
                .mate
                .root()
                .with_file_name(top.file_name().unwrap_or_default());
            let how = format!(
                "{} worktree move {} {}",
                self.mate.git_hint(),
                text::quote_path(top),
                text::quote_path(&outside)
            );
            return Some(
                Error::unfinished(format!(
                    "{name} holds another worktree, {}",
                    text::path(top)
                ))
                .hint(format!("To move it out: {how}")),
            );
        }
        let inside = (!self.processes.is_empty()).then(|| {
            Error::unfinished(format!(
                "{name} is in use by {}",
                text::list(&self.processes)
            ))
            .hint(format!(
                "End it, or leave the folder, and then: teamtree cleanup {name}"
            ))
        });
        self.at_work().or(inside)
    }

    pub fn at_work(&self) -> Option<Error> {
        let name = &self.mate.name;
        if self.is_busy {
            return Some(
                Error::unfinished(format!(
                    "another teamtree command is making or removing {name}"
                ))
                .hint("Wait for it to end."),
            );
        }
        let error = |host| Error::unfinished(format!("{name}'s agent is at work in {host}"));
        self.host
            .as_ref()
            .map(|host| error(host).hint("Wait until it is idle, or end its host."))
    }

    /// Why its branch does not tell the whole of its work, if so.
    pub fn unfinished(&self) -> Option<Error> {
        let name = &self.mate.name;
        let way_on = match self
            .changes()
            .iter()
            .find(|change| !change.can_be_committed())
        {
            None => {
                format!("To commit what it may write, and land it: teamtree merge --commit {name}")
            }
            Some(Change {
                path,
                kind: ChangeKind::Unmerged,
                ..
            }) => {
                format!("Settle the conflict in {path}, and commit.")
            }
            Some(Change {
                path,
                kind: ChangeKind::Submodule,
                ..
            }) => {
                format!("Commit inside the submodule {path} first.")
            }
            Some(Change { path, .. }) => {
                format!("{path} is a repository. Move it out, ignore it, or add it as a submodule.")
            }
        };
        let uncommitted = (!self.changes().is_empty()).then(|| {
            Error::unfinished(format!(
                "{name} has uncommitted work in {}",
                text::list(self.uncommitted())
            ))
            .hint(way_on)
            .hint(self.discard_hint())
        });
        self.out_of_order().or(uncommitted)
    }

    /// Why no commit can simply be added to its branch, if so.
    pub fn out_of_order(&self) -> Option<Error> {
        let (mate, branch) = (&self.mate, self.mate.branch());
        let (name, git) = (&mate.name, mate.git_hint());
        let doctor = "To mend it: teamtree doctor --fix".to_owned();
        let (what, hint) = match &self.worktree {
            _ if self.is_busy => return self.at_work(),
            _ if matches!(mate.phase, Phase::Creating { .. }) => (
                "was never finished".into(),
                format!("To finish it: teamtree up {name}"),
            ),
            Err(cause) => (format!("cannot be inspected: {}", cause.message), doctor),
            Ok(_) if self.tip.is_none() => (format!("has lost its branch {branch}"), doctor),
            Ok(Inspection {
                operation: Some(operation),
                ..
            }) => {
                let abort = if *operation == "bisect" {
                    "reset"
                } else {
                    "--abort"
                };
                (
                    format!("is in the middle of a {operation}"),
                    format!("Finish it there, or call it off: {git} {operation} {abort}"),
                )
            }
            Ok(Inspection { head, .. }) if head.branch.as_ref() != Some(&branch) => {
                let place = head
                    .branch
                    .as_ref()
                    .map_or("a detached HEAD".into(), |other| other.to_string());
                let bring = head
                    .commit
                    .filter(|commit| Some(*commit) != self.tip)
                    .map(|commit| format!(" && {git} merge --no-edit {commit}"));
                let how = format!("{git} switch {branch}{}", bring.unwrap_or_default());
                (
                    format!("is on {place}, not on its branch"),
                    format!("To go back, with the commits made there: {how}"),
                )
            }
            Ok(_) => return None,
        };
        Some(
            Error::unfinished(format!("{name} {what}"))
                .hint(hint)
                .hint(self.discard_hint()),
        )
    }

    fn discard_hint(&self) -> String {
        format!(
            "To rescue its work and remove it: teamtree cleanup --discard {}",
            self.mate.name
        )
    }
}
