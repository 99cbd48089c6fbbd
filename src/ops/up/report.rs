//! What `up` tells its user.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Serialize;

use crate::carry::{self, Delivery, NotCarried, Note};
use crate::error::Error;
use crate::git::Oid;
use crate::hint::Hint;
use crate::names::Name;
use crate::ops::{Checkout, Identity};
use crate::paths::{DiskPath, TEAM_FILE};
use crate::place::TeamPath;
use crate::team::RepoId;
use crate::team_plan::{Change, Handover, RepoPlan, TeamPlan};

/// The teammates that `up` was about, and what the new ones have and have not been given.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "UpReport")]
pub struct Report {
    pub dry_run: bool,
    pub teammates: Vec<Allocation>,
    /// What was carried into each new worktree. A cache is one path.
    pub carried: Vec<TeamPath>,
    /// The ignored files and folders that were not carried, except caches and compiled output.
    pub not_carried: Vec<NotCarried<TeamPath>>,
    pub notes: Vec<Note<TeamPath>>,
    /// The lead's changes that `--take-changes` has moved.
    pub taken: Vec<Taken>,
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
    pub repos: Vec<Checkout>,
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
    pub path: TeamPath,
    pub owner: Option<Name>,
}

/// The lead's changes that went to one teammate.
#[derive(Serialize, JsonSchema)]
pub struct Taken {
    pub name: Name,
    pub paths: Vec<TeamPath>,
    /// The folder of the rescue that has them too. A dry run has none.
    pub rescue: Option<DiskPath>,
}

/// Returns, for each repository, a hint for each new pattern that matches no file.
pub(super) fn unmatched_pattern_hints(plan: &TeamPlan) -> Vec<Vec<Hint>> {
    plan.repositories
        .iter()
        .map(RepoPlan::unmatched_pattern_hints)
        .collect()
}

impl Report {
    pub(super) fn of_dry_run(plan: &TeamPlan, fetch_failures: &[Option<Error>]) -> Report {
        let expected = |repo_plan: &RepoPlan| {
            let delivery = Delivery {
                written: repo_plan.carry_plan.paths().cloned().collect(),
                notes: repo_plan.carry_plan.notes.clone(),
            };
            (repo_plan.repository.id, delivery)
        };
        let deliveries = plan.repositories.iter().map(expected).collect();
        Report {
            dry_run: true,
            ..Report::new(
                plan,
                deliveries,
                unmatched_pattern_hints(plan),
                fetch_failures,
            )
        }
    }

    pub(super) fn new(
        plan: &TeamPlan,
        deliveries: Vec<(RepoId, Delivery)>,
        pattern_hints: Vec<Vec<Hint>>,
        fetch_failures: &[Option<Error>],
    ) -> Report {
        let mut report = Report {
            dry_run: false,
            teammates: allocations(plan),
            carried: Vec::new(),
            not_carried: Vec::new(),
            notes: Vec::new(),
            taken: Vec::new(),
            left_behind: Vec::new(),
            hints: Vec::new(),
        };
        for repo_plan in &plan.repositories {
            let (id, place) = (repo_plan.repository.id, &repo_plan.repository.place);
            let hints = pattern_hints
                .get(id)
                .into_iter()
                .flatten()
                .chain(&repo_plan.hints);
            report
                .hints
                .extend(hints.map(|hint| place.sentence(hint.spelled_for(place))));
            if fetch_failures[id].is_some() {
                let stale = match &repo_plan.new_target {
                    Some(target) => format!("A remote cannot be reached, and may have a {target} that this clone has not fetched."),
                    None => "The remote cannot be reached, so the base is the tip that was last fetched.".into(),
                };
                report.hints.push(place.sentence(stale));
            }
            if repo_plan.with(Change::Created).next().is_some() {
                let delivered = deliveries.iter().filter(|(to, _)| *to == id);
                report.add_carried(repo_plan, delivered.map(|(_, delivery)| delivery).collect());
                report.add_left_behind(repo_plan, &[]);
            }
        }
        report.add_files_of_folder(&plan.repositories[0]);
        report
    }

    fn add_carried(&mut self, plan: &RepoPlan, deliveries: Vec<&Delivery>) {
        let place = &plan.repository.place;
        if let Some(first) = deliveries.first() {
            self.carried.extend(place.paths(&first.written));
        }
        let mut notes: Vec<&Note> = deliveries
            .iter()
            .flat_map(|delivery| &delivery.notes)
            .collect();
        notes.sort();
        notes.dedup();
        self.notes.extend(notes.into_iter().map(|note| Note {
            kind: note.kind,
            path: place.path(&note.path),
            detail: note.detail.clone(),
        }));
        // The team's other repositories may lie in this one, which then ignores them.
        let inner_repositories = plan
            .with(Change::Created)
            .next()
            .map(|teammate| teammate.inner_repositories());
        for left in &plan.carry_plan.not_carried {
            if !inner_repositories
                .iter()
                .flatten()
                .any(|other| other.is_within(&left.path))
            {
                self.not_carried.push(NotCarried {
                    path: place.path(&left.path),
                    line: place.sentence(&left.line),
                    production: left.production,
                });
            }
        }
    }

    /// Lists what a new teammate has got from a plain folder. The plan has checked already that the
    /// folder can be listed.
    fn add_files_of_folder(&mut self, first: &RepoPlan) {
        let Some(teammate) = first
            .with(Change::Created)
            .find(|teammate| teammate.keeps_plain_folder())
        else {
            return;
        };
        for (path, _) in carry::folder::list(teammate).unwrap_or_default() {
            if path.as_bytes() != TEAM_FILE.as_bytes() {
                self.carried.push(TeamPath::in_folder(path));
            }
        }
    }

    pub(super) fn note_taken(&mut self, plan: &TeamPlan, handovers: &[Handover]) {
        for handover in handovers {
            let place = &plan.repositories[handover.repository].repository.place;
            let paths = place.paths(&handover.paths);
            match self
                .taken
                .iter_mut()
                .find(|taken| taken.name == handover.name)
            {
                Some(taken) => taken.paths.extend(paths),
                None => self.taken.push(Taken {
                    name: handover.name.clone(),
                    paths,
                    rescue: handover.rescue.clone(),
                }),
            }
        }
        self.left_behind.clear();
        for repo_plan in &plan.repositories {
            self.add_left_behind(repo_plan, handovers);
        }
    }

    fn add_left_behind(&mut self, plan: &RepoPlan, handovers: &[Handover]) {
        let repository = plan.repository;
        let mut teammates = plan
            .with(Change::Created)
            .chain(plan.teammates().map(|(teammate, _)| teammate));
        let policy = plan.after.policy(
            &teammates
                .next()
                .and_then(|teammate| teammate.target.clone()),
        );
        for change in &plan.lead.status.changes {
            let path = &change.path;
            let has_moved = |handover: &Handover| {
                handover.repository == repository.id && handover.paths.contains(path)
            };
            if plan.after.at(&plan.team_settings.lead.join(path)).is_none()
                && !plan.carry_plan.items.contains_key(path)
                && !handovers.iter().any(has_moved)
            {
                self.left_behind.push(LeftBehind {
                    path: repository.place.path(path),
                    owner: policy.holder(path).owner().cloned(),
                });
            }
        }
    }
}

/// Makes one row for each teammate.
fn allocations(plan: &TeamPlan) -> Vec<Allocation> {
    let mut rows: IndexMap<&Name, Allocation> = IndexMap::new();
    for repo_plan in &plan.repositories {
        let place = &repo_plan.repository.place;
        for (teammate, member) in repo_plan.teammates() {
            let row = rows.entry(&teammate.name).or_insert_with(|| Allocation {
                identity: teammate.into(),
                repos: Vec::new(),
                change: member.change,
                adopted: teammate.adopted_into.is_some(),
                set_up_again: false,
                task: teammate.rights.is_task(),
                base: teammate.base,
                owns: Vec::new(),
                claims: Vec::new(),
                after: teammate.after.clone(),
                port: teammate.port,
                out: teammate.out().into(),
            });
            row.repos
                .extend(Checkout::of(repo_plan.repository, teammate));
            row.change = row.change.min(member.change);
            row.set_up_again |= member.sets_up_again;
            row.owns
                .extend(place.patterns(teammate.rights.owned_patterns()));
            row.claims
                .extend(place.patterns(teammate.rights.claimed_patterns()));
        }
    }
    rows.into_values().collect()
}
