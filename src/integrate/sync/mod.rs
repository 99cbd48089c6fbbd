//! Checks one teammate's sync against its worktree, makes the commits, and moves its branch.

mod commits;
mod viewed;

use std::sync::Mutex;

use self::commits::SyncCommits;
use crate::authority::{self, Scope};
use crate::checkout::{self, Leads, submodules};
use crate::error::{Error, Result};
use crate::git::Location;
use crate::git::Oid;
use crate::integrate::sync_plan::{SyncPlan, SyncStep};
use crate::integrate::{self, Assumption, RepoStatus, Review, TeammateStatus, case_collisions};
use crate::ownership::Origin;
use crate::paths::RepoPath;
use crate::problem::{CheckoutProblem, MergeProblem, SyncProblem};
use crate::safety::branch::{Moved, checkout_to_move, move_branch};
use crate::store::{Import, PullRequest, TargetMove, Teammate, log};
use crate::team::Team;
use crate::team::{Effect, Repository};
use crate::text;

/// What a teammate needs after a round of syncing.
#[derive(PartialEq, Eq)]
pub enum Next {
    Nothing,
    /// Its branch has changed in a way that the rest must be planned from.
    AnotherLook,
}

/// What has come into one worktree.
#[derive(Default)]
pub struct Synced {
    /// The target and the teammates whose commits came in.
    pub merged: Vec<String>,
    pub taken_out: Vec<Oid>,
    pub refreshed: Vec<RepoPath>,
    pub regenerated: Vec<RepoPath>,
    pub conflicts: Vec<RepoPath>,
}

/// The sync of one worktree.
pub struct Syncing<'a> {
    pub repository: &'a Repository,
    pub repo_status: &'a RepoStatus<'a>,
    pub teammate_status: &'a TeammateStatus,
    pub team: &'a Team,
    /// Whether a conflict is left in the worktree to be resolved, as `--with` and `--assume` ask.
    pub leaves_conflict: bool,
    /// The answer to an ambiguity that has stopped a merge.
    pub assume: Option<Assumption>,
    /// The lock that teammates which sync side by side hold for `[regenerate]`, so that one trial
    /// worktree is enough.
    pub regenerating: &'a Mutex<()>,
    pub leads: &'a Leads,
}

impl<'a> Syncing<'a> {
    /// Plans the sync, applies it unless this is a dry run, and notes in `synced` what came in.
    pub fn run(
        &self,
        other: Option<&Teammate>,
        effect: Effect,
        synced: &mut Synced,
    ) -> Result<Next> {
        let Syncing {
            repo_status,
            teammate_status,
            ..
        } = *self;
        if let Some(problem) = teammate_status.worktree.out_of_order() {
            return Err(problem);
        }
        if let Some(viewed) = teammate_status.teammate().only_views()
            && other.is_none()
        {
            self.follow(viewed, effect, synced)?;
            return Ok(Next::Nothing);
        }
        let review = SyncPlan::review(repo_status, teammate_status, self.assume)?;
        // Each review comes in once. A dry run would find the same one for ever.
        let is_new = |plan: &SyncPlan| {
            plan.sources()
                .all(|source| !synced.merged.contains(&source.label))
        };
        let Some(review) = review.filter(is_new) else {
            self.check_authority()?;
            let plan = SyncPlan::plan(repo_status, teammate_status, other, self.assume)?;
            let has_answered = self.has_answered(&plan);
            self.carry_out(plan, effect, synced)?;
            return Ok(if has_answered && effect == Effect::Apply {
                Next::AnotherLook
            } else {
                Next::Nothing
            });
        };
        self.carry_out(review, effect, synced)?;
        Ok(Next::AnotherLook)
    }

    fn carry_out(&self, plan: SyncPlan, effect: Effect, synced: &mut Synced) -> Result<()> {
        self.check(&plan)?;
        if effect == Effect::Apply {
            synced.refreshed.extend(self.apply(&plan)?);
        }
        let merged = plan.steps.iter().flat_map(|step| &step.sources);
        synced
            .merged
            .extend(merged.map(|source| source.label.clone()));
        let Some(conflict) = plan.conflict else {
            synced
                .taken_out
                .extend(plan.review.iter().flat_map(|review| &review.taken_out));
            synced.regenerated.extend(plan.regenerate.paths());
            return Ok(());
        };
        synced.conflicts = conflict.merged.conflicts.clone();
        let teammate = self.teammate_status.teammate();
        let rules = &self.repo_status.history.merger.regenerate;
        let stale = plan.regenerate.paths();
        let commands = rules.commands_for(&teammate.lead, &stale);
        let mut error = Error::from(SyncProblem::ConflictToResolve {
            name: &teammate.name,
            git: teammate.git_command(),
            other: &conflict.label(),
            paths: &synced.conflicts,
            regenerate: (&stale, commands),
            needs_another_sync: plan.review.is_some_and(|review| review.needs_replay),
        });
        // A dry run has left no merge to finish or to call off.
        if effect == Effect::DryRun {
            error = error
                .without_hints()
                .hint("To start on it, run this without --dry-run.");
        }
        Err(error)
    }

    /// Tells whether an answer shows commits to be merged. The next round takes them off the branch.
    pub fn has_answered(&self, plan: &SyncPlan) -> bool {
        !plan.confirmed.is_empty() && self.teammate_status.teammate().ships_by_push()
    }

    fn check_authority(&self) -> Result<()> {
        let suspected = &self.teammate_status.work()?.suspected;
        if self.assume == Some(Assumption::New)
            && suspected.ambiguity.is_some()
            && !suspected.unanswered.is_empty()
        {
            authority::require(
                self.repository,
                self.repo_status.state,
                "bring back what was dropped",
                Scope::Repository,
            )?;
        }
        Ok(())
    }

    /// Passes if the worktree can take the plan's result.
    fn check(&self, plan: &SyncPlan) -> Result<()> {
        let Syncing {
            repository,
            repo_status,
            teammate_status,
            ..
        } = *self;
        let teammate = teammate_status.teammate();
        let work = teammate_status.work()?;
        let mut result = plan.steps.last().map(|step| step.merged.tree);
        if let Some(conflict) = &plan.conflict {
            self.check_may_leave(conflict, plan.review.as_ref())?;
            result = Some(conflict.merged.tree);
        }
        if let Some(tree) = result {
            case_collisions::check(
                repository.git()?,
                teammate,
                &work.paths,
                &[work.target],
                tree,
            )?;
            checkout_to_move(
                repository,
                repo_status.state,
                &teammate.branch(),
                [work.tip, tree],
                &|path| self.makes_way(work.tip, path),
            )?;
        }
        Ok(())
    }

    /// Tells whether a file is no work of the teammate's. It then makes way, and is made again afterwards.
    fn makes_way(&self, tip: Oid, path: &RepoPath) -> bool {
        let (repo, worktree) = (
            self.repo_status.history.repo,
            &self.teammate_status.worktree,
        );
        let changes = worktree.known_changes();
        changes.iter().all(|change| change.path != *path)
            && checkout::makes_way(repo, &worktree.baseline, &worktree.teammate, tip, path)
    }

    /// Passes only if the conflict is to be left in the worktree, and can be.
    fn check_may_leave(&self, conflict: &SyncStep, review: Option<&Review>) -> Result<()> {
        let name = self.teammate_status.name();
        let paths = &conflict.merged.conflicts;
        if !self.leaves_conflict {
            let teammate = conflict
                .sources
                .iter()
                .find_map(|source| source.teammate.as_ref());
            let branch = review
                .map(|review| review.pull_request.place.tracking())
                .or(self.teammate_status.teammate().target.clone());
            let other = match (teammate, &branch) {
                (Some((name, _)), _) => name.as_str(),
                (None, branch) => branch.as_ref().map_or("", |branch| branch.as_str()),
            };
            return Err(MergeProblem::Conflict {
                name,
                side: &conflict.label(),
                other,
                paths,
            }
            .into());
        }
        let changes = self.teammate_status.worktree.known_changes();
        if changes
            .iter()
            .any(|change| change.is_staged || paths.contains(&change.path))
        {
            return Err(SyncProblem::EditsWouldMixIn { name }.into());
        }
        Ok(())
    }

    pub fn change_pull_request(
        &self,
        pull_request: &PullRequest,
        change: impl FnOnce(&mut PullRequest),
    ) -> Result<()> {
        let mut pull_request = pull_request.clone();
        change(&mut pull_request);
        self.repository.store.update(|state| {
            pull_request.put_into(
                &mut state
                    .by_id_mut(self.teammate_status.teammate().id)?
                    .pull_requests,
            );
            Ok(())
        })
    }

    /// Moves the branch, and returns the carried files that it has brought up to date.
    fn apply(&self, plan: &SyncPlan) -> Result<Vec<RepoPath>> {
        let Syncing {
            repository,
            repo_status,
            teammate_status,
            ..
        } = *self;
        let repo = repo_status.history.repo;
        let teammate = teammate_status.teammate();
        let lead = repository.lead_of(teammate)?;
        let start = teammate_status.work()?.tip;

        for source in plan.sources() {
            if let Some((_, path)) = &source.teammate
                && let Some(worktree) = Location::at(path)
            {
                submodules::hand_over(repo, &lead, &worktree, &[source.commit])?;
            }
        }
        repo_status.history.save(repository)?;
        let SyncCommits { tip, with_review } = self.commit(plan)?;
        if tip != start || plan.conflict.is_some() {
            self.note_sources(plan)?;
        }
        let result = plan
            .conflict
            .as_ref()
            .map_or(tip, |conflict| conflict.merged.tree);
        checkout::make_way(repository, teammate, &repo.changed_paths(start, result)?)?;
        if tip != start {
            let change = TargetMove {
                branch: teammate.branch(),
                from: start,
                to: tip,
            };
            if move_branch(repository, &change, |_| Ok(()))? == Moved::Overtaken {
                return Err(CheckoutProblem::ChangedMeanwhile {
                    name: &teammate.name,
                    during: "the sync",
                }
                .into());
            }
            integrate::record(repository, &plan.confirmed)?;
            let labels = text::list(plan.steps.iter().map(SyncStep::label));
            repository.log(
                repo_status.state,
                log::Kind::Sync,
                format!("{labels} into {}", teammate.name),
            );
        }
        let Some(conflict) = &plan.conflict else {
            if let Some(review) = &plan.review {
                self.change_pull_request(review.pull_request, |pull_request| {
                    pull_request.note_review(with_review)
                })?;
            }
            self.forget_ended_upstream()?;
            return checkout::refresh(repository, self.leads, teammate, tip);
        };
        self.leave_conflict(plan, conflict, tip)?;
        Ok(Vec::new())
    }

    /// Leaves the worktree, whose branch is at `tip`, in the middle of the merge that conflicts.
    fn leave_conflict(&self, plan: &SyncPlan, conflict: &SyncStep, tip: Oid) -> Result<()> {
        let Syncing {
            repository,
            repo_status,
            teammate_status,
            ..
        } = *self;
        let repo = repo_status.history.repo;
        let teammate = teammate_status.teammate();
        let other = conflict.other_parent(&repo_status.history, teammate)?;
        if let Some(review) = &plan.review {
            self.change_pull_request(review.pull_request, |pull_request| {
                pull_request.review = Some(other)
            })?;
        }
        checkout::sparse::widen_for(repository, teammate, &conflict.merged.conflicts)?;
        let git_dir = repository.git_dir_of(teammate)?;
        teammate.work_tree().enter_conflict(
            repo,
            &git_dir.path,
            tip,
            other,
            &conflict.merged,
            &conflict.message(teammate),
        )
    }

    /// Keeps a plain `git pull` from bringing back the commits of a pull request that has ended.
    fn forget_ended_upstream(&self) -> Result<()> {
        let history = &self.repo_status.history;
        let teammate = self.teammate_status.teammate();
        if let Some(last) = history
            .pull_requests_of(teammate)
            .last()
            .filter(|last| !last.is_open())
            && history.repo.upstream_place(&teammate.branch())?.as_ref() == Some(&last.place)
            && history.repo.tip(&last.place.tracking())?.is_some()
        {
            history.repo.unset_upstream(&teammate.branch())?;
            checkout::worktree_config::direct_pushes(self.repository, teammate, None)?;
        }
        Ok(())
    }

    /// Records whose commits come in, and the names in the markers of a conflict.
    fn note_sources(&self, plan: &SyncPlan) -> Result<()> {
        self.repository.store.update(|state| {
            // Markers may come along with another teammate's commits, and outlast that teammate.
            let all = state
                .teammates()
                .flat_map(|teammate| teammate.conflict_sides.clone());
            let conflict_sides = all.collect();
            let teammate = state.by_id_mut(self.teammate_status.teammate().id)?;
            teammate.conflict_sides = conflict_sides;
            if plan.review.is_none() {
                teammate.imports.extend(plan.sources().map(|source| Import {
                    commit: source.commit,
                }));
            }
            if let Some(conflict) = &plan.conflict {
                let own = teammate.name.to_string();
                teammate.conflict_sides.extend([own, conflict.label()]);
            }
            Ok(())
        })
    }
}

/// Ends the claims that teammates got by writing a file, once the change has landed without
/// teamtree, as by a pull request.
pub fn release_landed(repo_status: &RepoStatus) -> Result<()> {
    let repo = repo_status.history.repo;
    for teammate_status in &repo_status.teammate_statuses {
        let teammate = teammate_status.teammate();
        let mut written: Vec<_> = teammate.rights.claims.iter().collect();
        written.retain(|claim| claim.origin == Origin::Written);
        if written.is_empty() {
            continue;
        }
        let Ok(work) = &teammate_status.work else {
            continue;
        };
        // A claim comes before its edit, so a file that never changed on the branch is still held.
        let changed = repo.changed_paths(teammate.base, work.tip)?;
        let has_landed = |file| changed.contains(file) && !teammate_status.unlanded.contains(file);
        written.retain(|claim| claim.pattern.single_files().iter().all(has_landed));
        if !written.is_empty() {
            repo_status.repository.store.update(|state| {
                let claims = &mut state.by_id_mut(teammate.id)?.rights.claims;
                claims.retain(|claim| !written.contains(&claim));
                Ok(())
            })?;
        }
    }
    Ok(())
}
