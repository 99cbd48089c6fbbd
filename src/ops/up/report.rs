//! What `up` tells.

use schemars::JsonSchema;
use serde::Serialize;

use super::Plan;
use crate::carry::{Delivery, Note};
use crate::git::Oid;
use crate::names::Name;
use crate::ops::Identity;
use crate::ownership::Mode;
use crate::paths::{DiskPath, RepoPath};
use crate::workspace::Effect;

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "UpReport")]
pub struct Report {
    pub dry_run: bool,
    pub teammates: Vec<Allocation>,
    /// Into each new worktree.
    pub carried: Vec<RepoPath>,
    pub notes: Vec<Note>,
    /// The lead's uncommitted files, which no worktree gets.
    pub left_behind: Vec<LeftBehind>,
    pub hints: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Change {
    Created,
    /// Its `setup` had been cut short, and has now run.
    Resumed,
    Updated,
    Unchanged,
}

#[derive(Serialize, JsonSchema)]
pub struct Allocation {
    #[serde(flatten)]
    pub identity: Identity,
    pub change: Change,
    pub base: Oid,
    pub owns: Vec<String>,
    pub claims: Vec<String>,
    pub after: Vec<Name>,
    /// The first of its ten.
    pub port: u16,
    pub out: DiskPath,
}

#[derive(Serialize, JsonSchema)]
pub struct LeftBehind {
    pub path: RepoPath,
    pub owner: Option<Name>,
}

impl Report {
    pub(super) fn new(plan: &Plan, delivery: &Delivery, effect: Effect) -> Report {
        let teammates = plan.members().map(|(mate, change)| Allocation {
            identity: mate.into(),
            change,
            base: mate.base,
            owns: mate.rights.owned_patterns(),
            claims: mate.rights.claimed_patterns(),
            after: mate.after.clone(),
            port: mate.port,
            out: mate.out().into(),
        });
        let mut report = Report {
            dry_run: effect == Effect::DryRun,
            teammates: teammates.collect(),
            carried: Vec::new(),
            notes: Vec::new(),
            left_behind: Vec::new(),
            hints: plan.hints.clone(),
        };
        if let Some(first) = plan.with(Change::Created).next() {
            let policy = plan.after.policy(&first.target);
            let uncommitted = plan.lead.status.changes.iter().map(|change| &change.path);
            let left = uncommitted.filter(|path| !plan.carry_plan.items.contains_key(*path));
            report.left_behind = left
                .map(|path| LeftBehind {
                    path: path.clone(),
                    owner: policy.holder(path).owner().cloned(),
                })
                .collect();
            (report.carried, report.notes) = (delivery.written.clone(), delivery.notes.clone());
            report.notes.sort();
            report.notes.dedup();
        }
        if plan
            .members()
            .any(|(mate, _)| mate.target.is_none() && mate.rights.mode == Mode::Write)
        {
            report.hints.push(
                "There is no target branch yet: name one with --into, here or at `merge`.".into(),
            );
        }
        report
    }
}
