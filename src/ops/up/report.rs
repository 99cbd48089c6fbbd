//! What `up` tells its user.

use schemars::JsonSchema;
use serde::Serialize;

use super::plan::Plan;
use super::request::Change;
use crate::carry::{Delivery, NotCarried, Note};
use crate::git::Oid;
use crate::hint::Hint;
use crate::names::Name;
use crate::ops::Identity;
use crate::paths::{DiskPath, RepoPath};

/// The teammates that `up` was about, and what the new ones have and have not been given.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "UpReport")]
pub struct Report {
    pub dry_run: bool,
    pub teammates: Vec<Allocation>,
    /// What was carried into each new worktree. A cache is one path.
    pub carried: Vec<RepoPath>,
    /// The ignored files and folders that were not carried, except caches and compiled output.
    pub not_carried: Vec<NotCarried>,
    pub notes: Vec<Note>,
    /// The lead's changes that `--take-changes` has moved.
    pub taken: Vec<super::changes::Taken>,
    /// The lead's uncommitted files, which no worktree gets.
    pub left_behind: Vec<LeftBehind>,
    pub hints: Vec<String>,
}

/// One teammate, as `up` leaves it.
#[derive(Serialize, JsonSchema)]
pub struct Allocation {
    #[serde(flatten)]
    pub identity: Identity,
    /// Its worktrees, if the team has several repositories.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub repos: Vec<crate::ops::Checkout>,
    pub change: Change,
    /// Its worktree was there before it.
    pub adopted: bool,
    /// It was there already, and its `setup` ran again.
    pub set_up_again: bool,
    /// It is a task, which claims nothing.
    pub task: bool,
    pub base: Oid,
    pub owns: Vec<String>,
    pub claims: Vec<String>,
    pub after: Vec<Name>,
    /// The first of its ten ports.
    pub port: u16,
    /// The folder for its reports.
    pub out: DiskPath,
}

/// An uncommitted file of the lead's, and the teammate that now owns its path.
#[derive(Serialize, JsonSchema)]
pub struct LeftBehind {
    pub path: RepoPath,
    pub owner: Option<Name>,
}

impl Report {
    pub(super) fn of_dry_run(plan: &Plan) -> Report {
        let expected = Delivery {
            written: plan.carry_plan.paths().cloned().collect(),
            notes: plan.carry_plan.notes.clone(),
        };
        Report {
            dry_run: true,
            ..Report::new(plan, expected)
        }
    }

    pub(super) fn new(plan: &Plan, delivery: Delivery) -> Report {
        let teammates = plan.teammates().map(|(mate, member)| Allocation {
            identity: mate.into(),
            repos: crate::ops::Checkout::of(mate),
            change: member.change,
            adopted: mate.adopted_into.is_some(),
            set_up_again: member.sets_up_again,
            task: mate.rights.is_task(),
            base: mate.base,
            owns: mate.rights.owned_patterns(),
            claims: mate.rights.claimed_patterns(),
            after: mate.after.clone(),
            port: mate.port,
            out: mate.out().into(),
        });
        let mut report = Report {
            dry_run: false,
            teammates: teammates.collect(),
            carried: Vec::new(),
            not_carried: Vec::new(),
            notes: Vec::new(),
            taken: Vec::new(),
            left_behind: Vec::new(),
            hints: plan.hints.iter().map(Hint::to_string).collect(),
        };
        if plan.with(Change::Created).next().is_none() {
            return report;
        }
        report.list_left_behind(plan);
        report.carried = delivery.written;
        report.not_carried = plan.carry_plan.not_carried.clone();
        report.notes = delivery.notes;
        report.notes.sort();
        report.notes.dedup();
        report
    }

    pub(super) fn list_left_behind(&mut self, plan: &Plan) {
        let first = plan
            .with(Change::Created)
            .chain(plan.teammates().map(|it| it.0))
            .next();
        let policy = plan
            .after
            .policy(&first.and_then(|mate| mate.target.clone()));
        let mut paths = Vec::from_iter(plan.lead.status.changes.iter().map(|it| &it.path));
        paths.retain(|path| {
            plan.after.at(&plan.crew.lead.join(path)).is_none()
                && !plan.carry_plan.items.contains_key(*path)
                && !self.taken.iter().any(|it| it.paths.contains(path))
        });
        let with_owner = |path: &RepoPath| LeftBehind {
            path: path.clone(),
            owner: policy.holder(path).owner().cloned(),
        };
        self.left_behind = paths.into_iter().map(with_owner).collect();
    }
}
