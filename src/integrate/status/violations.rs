//! Finds the changes that each teammate may not make, and excuses those that are not its own doing.

use std::collections::{BTreeSet, HashMap};

use super::{RepoStatus, TeammateStatus, Violation};
use crate::error::Result;
use crate::integrate::Permissions;
use crate::names::{Branch, Name};
use crate::ownership::{Denial, Mode, Verdict};
use crate::paths::RepoPath;
use crate::store::Teammate;

/// For each target and free file, the teammates that would claim the file by their change.
type Claimants = HashMap<(Option<Branch>, RepoPath), Vec<Name>>;

impl RepoStatus<'_> {
    /// Fills in the `violations` of each teammate.
    pub(super) fn find_violations(&mut self) -> Result<()> {
        let claimants = self.add_denied_writes();
        self.add_overlaps();
        self.add_contested_files(claimants);
        for teammate_status in &mut self.teammate_statuses {
            teammate_status
                .violations
                .sort_by(|one, other| one.path.cmp(&other.path));
        }
        self.excuse_copies()?;
        self.excuse_reviewers()
    }

    /// Adds the changes that the policy denies, and returns who would claim each free file.
    fn add_denied_writes(&mut self) -> Claimants {
        let mut claimants = Claimants::new();
        for teammate_status in &mut self.teammate_statuses {
            let teammate = &teammate_status.worktree.teammate;
            let permissions = Permissions::of(self.repository, self.state, teammate);
            for path in teammate_status.unlanded.iter().cloned() {
                match permissions.may_write(&path) {
                    Verdict::Allowed => {}
                    Verdict::Claims => claimants
                        .entry((teammate.target.clone(), path))
                        .or_default()
                        .push(teammate.name.clone()),
                    Verdict::Denied(denial) => {
                        teammate_status.violations.push(Violation { path, denial })
                    }
                }
            }
        }
        claimants
    }

    /// Adds each task's changes to files that their owners are changing too.
    fn add_overlaps(&mut self) {
        let overlaps: Vec<Vec<Violation>> = self
            .teammate_statuses
            .iter()
            .map(|teammate_status| {
                self.overlap_with_owners(teammate_status.teammate(), &teammate_status.unlanded)
            })
            .collect();
        for (teammate_status, overlap) in self.teammate_statuses.iter_mut().zip(overlaps) {
            if teammate_status.mode() == Mode::Write {
                teammate_status.violations.extend(overlap);
            }
        }
    }

    /// Adds the free files that two teammates would each claim by their change.
    fn add_contested_files(&mut self, mut claimants: Claimants) {
        claimants.retain(|_, names| names.len() > 1);
        for teammate_status in &mut self.teammate_statuses {
            let name = &teammate_status.worktree.teammate.name;
            for ((_, path), names) in claimants.iter().filter(|(_, names)| names.contains(name)) {
                let rival = if names[0] == *name {
                    &names[1]
                } else {
                    &names[0]
                };
                let denial = Denial::Contested {
                    rival: rival.clone(),
                };
                teammate_status.violations.push(Violation {
                    path: path.clone(),
                    denial,
                });
            }
        }
    }

    /// Picks those of a task's files that their owners are changing too, or may be.
    pub(super) fn overlap_with_owners<'p>(
        &self,
        task: &Teammate,
        paths: impl IntoIterator<Item = &'p RepoPath>,
    ) -> Vec<Violation> {
        if !task.rights.is_task() {
            return Vec::new();
        }
        let policy = self.state.policy(&task.target);
        let is_changing = |other: &TeammateStatus, path: &RepoPath| {
            let may_be = other.unknown().is_some() && policy.holder(path).owner().is_some();
            (other.unlanded.contains(path) || may_be)
                && policy.goes_before(other.name(), &task.name, path)
        };
        let mut overlap = Vec::new();
        for path in paths {
            if let Some(owner) = self
                .teammate_statuses
                .iter()
                .find(|other| is_changing(other, path))
                && policy.may_land(&task.name, path) == Verdict::Allowed
            {
                let owner = owner.name().clone();
                let denial = Denial::OwnerIsChanging { owner };
                overlap.push(Violation {
                    path: path.clone(),
                    denial,
                });
            }
        }
        overlap
    }

    /// Excuses a change to another's file if the owner has made it too. The teammate then
    /// builds on that owner, and its copy adds nothing.
    fn excuse_copies(&mut self) -> Result<()> {
        for teammate_status in &mut self.teammate_statuses {
            let uncommitted = teammate_status.worktree.known_uncommitted();
            let Ok(work) = &mut teammate_status.work else {
                continue;
            };
            let violations = teammate_status.violations.iter();
            let owners: BTreeSet<&Name> = violations
                .filter_map(|violation| violation.denial.owner())
                .collect();
            let mut copied = Vec::new();
            for owner in owners {
                let owner = self.state.get(owner)?;
                copied.extend(work.leave_copies_to(
                    &self.history,
                    &teammate_status.worktree.teammate,
                    owner,
                )?);
            }
            copied.retain(|path| !uncommitted.contains(path));
            teammate_status
                .violations
                .retain(|violation| !copied.contains(&violation.path));
            teammate_status
                .unlanded
                .retain(|path| !copied.contains(path));
        }
        Ok(())
    }

    /// Takes the changes that reviewers have made on a remote branch out of the violations.
    fn excuse_reviewers(&mut self) -> Result<()> {
        let repo = self.history.repo;
        for teammate_status in &mut self.teammate_statuses {
            if let Ok(work) = &teammate_status.work
                && !teammate_status.violations.is_empty()
                && let Some(reviewed) = self
                    .history
                    .baseline_with_reviews(&teammate_status.worktree.teammate, work)?
            {
                let mut own = repo.changed_paths(reviewed, work.tip)?;
                own.extend(teammate_status.worktree.known_uncommitted());
                teammate_status
                    .violations
                    .retain(|violation| own.contains(&violation.path));
            }
        }
        Ok(())
    }
}
