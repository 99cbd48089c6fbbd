//! Deciding that a worktree may go, and what its rescue must hold.

use super::WorktreeStatus;
use super::leftovers::Leftovers;
use super::rescue::{Rescue, RescueKind};
use crate::carry::Matcher;
use crate::checkout::submodules;
use crate::error::{Error, Result};
use crate::git::{Head, Location, Oid};
use crate::names::Id;
use crate::paths::RepoPath;
use crate::store::{FORMAT, Phase, State, Worktree};
use crate::workspace::{Admin, Workspace};
use jiff::Timestamp;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Intent {
    /// Its branch holds all of its work.
    Finished,
    /// The same, and the branch stays.
    KeepBranch,
    /// Whatever it holds goes to the rescue.
    Discard,
    /// It never became ready, and whoever was making it has given up.
    Abandon,
}

/// Leave to remove one teammate.
pub struct Clearance<'a> {
    status: &'a WorktreeStatus,
    rescue: Rescue,
}

impl WorktreeStatus {
    /// It changes nothing.
    pub fn clear(&self, ws: &Workspace, state: &State, intent: Intent) -> Result<Clearance<'_>> {
        let (mate, crew) = (&self.mate, state.crew(&self.mate));
        let objection = match intent {
            Intent::Finished | Intent::KeepBranch => self.in_use().or_else(|| self.unfinished()),
            Intent::Discard => self.in_use(),
            Intent::Abandon => mate
                .is_ready()
                .then(|| Error::failed(format!("{} is ready, and cannot be abandoned", mate.name))),
        };
        objection.map_or(Ok(()), Err)?;
        let admin = ws.admin(mate).ok();
        let leftovers = match (&self.worktree, &admin) {
            (Ok(worktree), _) => Leftovers::sort(
                ws.repo()?,
                &mate.path,
                worktree,
                &Matcher::of_key("disposable", &crew.settings.carry.disposable)?,
            )?,
            (Err(_), Some(admin)) if admin.is_linked_from(&mate.path) => {
                Leftovers::everything(&mate.path)?
            }
            _ => Leftovers::default(),
        };
        let time = Timestamp::now();
        let rescue = Rescue {
            version: FORMAT,
            id: format!(
                "{}-{}-{}",
                time.strftime("%Y%m%d-%H%M%S"),
                mate.name,
                Id::random()
            ),
            time,
            operation: None,
            teammate: mate.clone(),
            crew: crew.clone(),
            tip: self.tip,
            head: self.worktree.as_ref().map_or_else(
                |_| admin.as_ref().and_then(head_of),
                |worktree| worktree.head.commit,
            ),
            other_branch: admin
                .as_ref()
                .and_then(|admin| Head::read(&admin.0).ok()?.branch)
                .filter(|branch| *branch != mate.branch()),
            keeper: mate.base,
            leftovers,
            kind: match (intent, owns_branch(mate, admin.as_ref())) {
                (Intent::Abandon, true) => RescueKind::NeverReady,
                (Intent::Abandon, false) => RescueKind::FilesOnly,
                (Intent::KeepBranch, _) | (_, false) => RescueKind::BranchKept,
                _ if self.unfinished().is_some() => RescueKind::Unfinished,
                _ => RescueKind::Finished,
            },
            inspected: self.since,
        };
        Ok(Clearance {
            status: self,
            rescue,
        })
    }
}

impl<'a> Clearance<'a> {
    /// Gathers what the rescue must pin, and gives its record.
    pub(super) fn redeem(mut self, ws: &Workspace) -> Result<(&'a WorktreeStatus, Rescue)> {
        preserve_commits(ws, self.status, &mut self.rescue)?;
        Ok((self.status, self.rescue))
    }

    pub fn to_rescue(&self) -> &[RepoPath] {
        &self.rescue.leftovers.kept
    }
}

pub(super) fn head_of(admin: &Admin) -> Option<Oid> {
    Head::read(&admin.0).ok()?.commit
}

/// Without our worktree, a branch of that name may be someone else's.
pub(super) fn owns_branch(mate: &Worktree, admin: Option<&Admin>) -> bool {
    match mate.phase {
        Phase::Creating { makes_branch, .. } => makes_branch,
        _ => admin.is_some(),
    }
}

/// Makes sure that no commit or staged file depends on the worktree or its branch.
fn preserve_commits(ws: &Workspace, status: &WorktreeStatus, rescue: &mut Rescue) -> Result<()> {
    let (repo, mate) = (ws.repo()?, &status.mate);
    let tip = rescue.tip.or(rescue.head).unwrap_or(mate.base);
    let (mut commits, mut index_tree) = (vec![mate.base], None);
    if let Ok(admin) = ws.admin(mate) {
        match repo.commits_seen_by(&admin.0, rescue.tip.map(|_| mate.branch()).as_ref()) {
            Ok(seen) => commits.extend(seen),
            Err(error) if status.worktree.is_ok() => return Err(error),
            Err(_) => {}
        }
        index_tree = rescue
            .kind
            .keeps_index()
            .then(|| repo.index_tree(&admin.0))
            .flatten();
    }
    if rescue.kind.keeps_index() && status.worktree.is_err() && index_tree.is_none() {
        rescue.kind = RescueKind::Finished;
    }
    commits.extend(rescue.head);
    commits.sort();
    commits.dedup();
    commits.retain(|commit| !repo.contains(tip, *commit).unwrap_or(false));
    let blobs: Vec<Oid> = status
        .changes()
        .iter()
        .flat_map(|change| change.blobs.iter().copied())
        .collect();
    rescue.keeper = match (&commits[..], index_tree, &blobs[..]) {
        ([], None, []) if !(rescue.kind.keeps_index() && rescue.kind.is_restorable()) => tip,
        _ => repo.throwaway(
            repo.bundle(index_tree.as_slice(), &blobs)?,
            &[&[tip], &commits[..]].concat(),
        )?,
    };
    if let Some((lead, worktree)) = ws
        .lead_of(mate)
        .ok()
        .zip(Location::at(&mate.path))
        .filter(|_| status.worktree.is_ok())
    {
        submodules::hand_over(
            repo,
            &lead,
            &worktree,
            &repo.commits_only_in(tip, &[mate.base])?,
        )?;
    }
    Ok(())
}
