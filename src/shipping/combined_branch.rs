//! Plans and builds the combined work of several teammates as one pull request.
//!
//! ```text
//! the remote branch   A---W---R---N    W is the combined work of the last push, and R a review.
//! the work, built anew  \--W'          N adds the change from W to W', so the review stays.
//! ```
//!
//! A branch that nobody has reviewed is replaced by W' if a teammate has rewritten or lost its work.

use indexmap::IndexSet;

use super::plan::{Destination, teammates_named};
use super::push::PushRecord;
use super::remote_branch::{check_reviews, check_sources_elsewhere};
use super::{Pushed, ShipRequest, TargetPlan, Unit};
use crate::error::Result;
use crate::git::{Oid, ToRegenerate};
use crate::integrate::{
    self, LandingPlan, LandingStep, RepoStatus, Route, TeamStatus, audit, restack,
};
use crate::names::{Branch, Name};
use crate::problem::{MergeProblem, RemoteProblem};
use crate::store::{CombinedPush, Landing, LandingKind, PullRequest, Strategy, Teammate};
use crate::team::InRepository;
use crate::trial::TrialSetting;

/// A teammate whose work is on the combined branch, with its record of that.
#[derive(Clone, Copy)]
struct BranchMember<'s> {
    teammate: &'s Teammate,
    pull_request: &'s PullRequest,
    combined: &'s CombinedPush,
}

/// A push to the combined branch of one repository.
pub(super) struct CombinedPushPlan<'s> {
    repo_status: &'s RepoStatus<'s>,
    /// The branch as the user has named it.
    asked: Branch,
    /// The teammates that this push is about.
    selected: Vec<&'s Teammate>,
    members: Vec<BranchMember<'s>>,
    /// The branch's pull request, if it has an open one.
    open: Option<&'s PullRequest>,
    /// The record of the last push, if the new work goes on top of that.
    builds_on: Option<BranchMember<'s>>,
}

pub(super) fn plan<'s>(
    team_status: &'s TeamStatus<'s>,
    request: &ShipRequest,
    asked: &Branch,
    unit: &mut Unit<'s>,
) -> Result<()> {
    for repo_status in &team_status.repo_statuses {
        let mut selected = teammates_named(repo_status, request.members);
        selected.retain(|teammate| teammate.ships_by_push());
        if !selected.is_empty()
            && let Err(stop) =
                CombinedPushPlan::new(repo_status, asked, selected).add_target(request, unit)
        {
            unit.block(repo_status, [stop]);
        }
    }
    check_sources_elsewhere(team_status, request, &[], unit)
}

/// Finds the name given to `--together`, if the teammate's work has an open pull request there and
/// nowhere else.
pub(super) fn open_branch_of<'s>(
    team_status: &'s TeamStatus,
    name: &Name,
) -> Result<Option<&'s Branch>> {
    for (repo_status, teammate_status) in team_status.worktrees_of(name) {
        if let Some(pull_request) = repo_status
            .history
            .open_pull_request(teammate_status.teammate())?
        {
            return Ok(pull_request
                .combined
                .as_ref()
                .map(|combined| &combined.asked));
        }
    }
    Ok(None)
}

impl<'s> CombinedPushPlan<'s> {
    fn new(
        repo_status: &'s RepoStatus<'s>,
        asked: &Branch,
        selected: Vec<&'s Teammate>,
    ) -> CombinedPushPlan<'s> {
        let mut members = Vec::new();
        for teammate in repo_status.state.peers(&selected[0].target) {
            for pull_request in repo_status.history.pull_requests_of(teammate) {
                if let Some(combined) = &pull_request.combined
                    && pull_request.is_open()
                    && [&combined.asked, &pull_request.place.branch].contains(&asked)
                {
                    members.push(BranchMember {
                        teammate,
                        pull_request,
                        combined,
                    });
                }
            }
        }
        // Format 2 did not tell the members that a push left out, so one record may be newer.
        let last = members
            .iter()
            .max_by_key(|member| member.combined.parts.len())
            .copied();
        CombinedPushPlan {
            repo_status,
            asked: asked.clone(),
            selected,
            members,
            open: last.map(|last| last.pull_request),
            builds_on: last,
        }
    }

    pub(super) fn is_selected(&self, name: &Name) -> bool {
        self.selected.iter().any(|teammate| teammate.name == *name)
    }

    fn add_target(mut self, request: &ShipRequest, unit: &mut Unit<'s>) -> Result<()> {
        let repo_status = self.repo_status;
        let Some(route) = self.plan_route(request, unit)? else {
            return Ok(());
        };
        let teammates: Vec<&Teammate> = route.steps.iter().map(|step| &step.teammate).collect();
        let mut pushed = Pushed::aim(repo_status, self.open, &self.asked, &teammates, route.from)?;
        pushed.is_combined = true;
        if self.has_all_of(&route) {
            pushed.to = pushed.from;
            unit.up_to_date.push(pushed);
            return Ok(());
        }
        if let Some(last) = self.builds_on {
            let lost = repo_status
                .history
                .repo
                .commits_between(&last.combined.parts, &tips_of(&route))?;
            if last.pull_request.is_reviewed() || lost.is_empty() {
                self.merge_with(&last, &route, route.merged)?;
            } else {
                self.builds_on = None;
            }
        }
        unit.targets.push(TargetPlan {
            repo_status,
            route,
            destination: Destination::CombinedBranch(pushed, self),
        });
        Ok(())
    }

    /// Plans the combined work. The members that this push leaves out stay as they were pushed.
    fn plan_route(&self, request: &ShipRequest, unit: &mut Unit) -> Result<Option<Route>> {
        let repo_status = self.repo_status;
        let left_out = self
            .members
            .iter()
            .filter(|member| !self.is_selected(&member.teammate.name));
        let extras: Vec<_> = left_out
            .map(|member| (member.teammate, member.pull_request.own_tip()))
            .collect();
        let mut plan =
            LandingPlan::with_extras(repo_status, &self.selected, &extras, request.uncommitted)?;
        let route = plan.routes.pop();
        for teammate_status in repo_status.select(&self.selected) {
            // This push takes a member's work off the combined branch, if any other work stays
            // there.
            let is_member = self
                .members
                .iter()
                .any(|member| member.teammate.id == teammate_status.teammate().id);
            if let Some(retraction) = &teammate_status.retraction
                && (route.is_none() || !is_member)
            {
                let mut remark = retraction.clone().in_repository(repo_status.repository);
                if is_member {
                    // No work would stay on the branch, so only the last hint holds: to give it up.
                    remark = remark
                        .edit(|problem| problem.hints = problem.hints.pop().into_iter().collect());
                }
                unit.remarks.push(remark);
            }
            if teammate_status.has_commits_to_land() {
                plan.stops
                    .extend(check_reviews(repo_status, teammate_status, self.open).err());
            }
        }
        unit.warn(repo_status, plan.warnings);
        if plan.stops.is_empty() {
            return Ok(route);
        }
        unit.block(repo_status, plan.stops);
        Ok(None)
    }

    /// Tells whether the last push had just this work.
    fn has_all_of(&self, route: &Route) -> bool {
        let is_pushed = |step: &LandingStep| {
            self.members.iter().any(|member| {
                member.teammate.id == step.teammate.id
                    && [member.combined.own, member.pull_request.own_tip()].contains(&step.tip)
            })
        };
        self.builds_on
            .is_some_and(|last| last.combined.parts.len() == route.steps.len())
            && route.steps.iter().all(is_pushed)
    }

    /// Merges the change from the last push to `work` into the remote branch. It returns a throwaway
    /// commit, and the files that are still to be made again.
    fn merge_with(
        &self,
        last: &BranchMember,
        route: &Route,
        work: Oid,
    ) -> Result<(Oid, ToRegenerate)> {
        let history = &self.repo_status.history;
        let (repo, merger, lead) = (history.repo, &history.merger, &last.teammate.lead);
        let theirs = last.pull_request.tip();
        let forks = [&last.combined.work[..], &merger.bases(route.from, theirs)?].concat();
        let mut base = merger.join_all(&forks, lead)?.unwrap_or(theirs);
        for BranchMember { combined, .. } in &self.members {
            if let Some(with_review) = combined.with_review {
                base = repo.throwaway(
                    merger
                        .merge_from(combined.own, base, with_review, lead)?
                        .tree,
                    &[base],
                )?;
            }
        }
        let merged = merger.merge_from(base, theirs, work, lead)?;
        let paths = &merged.conflicts;
        if paths.is_empty() {
            return Ok((
                repo.throwaway(merged.tree, &[theirs, work])?,
                merged.to_regenerate,
            ));
        }
        let tracking = last.pull_request.place.tracking();
        for teammate_status in self.repo_status.select(&self.selected) {
            for review in history.reviews(teammate_status.teammate(), teammate_status.work()?)? {
                let reviewed = repo.changed_paths(review.base, review.incoming)?;
                if paths.iter().any(|path| reviewed.contains(path)) {
                    let side = &format!("the review of {}", last.pull_request.place.branch);
                    return Err(MergeProblem::Conflict {
                        name: teammate_status.name(),
                        side,
                        other: tracking.as_str(),
                        paths,
                    }
                    .into());
                }
            }
        }
        Err(RemoteProblem::JointConflicts {
            place: &last.pull_request.place,
            paths,
        }
        .into())
    }

    /// Puts what is new in `work` on top of the remote branch, and returns the new tip.
    pub(super) fn put_on_branch(
        &self,
        setting: &TrialSetting,
        route: &Route,
        work: Oid,
        message: Option<&str>,
    ) -> Result<Oid> {
        let Some(last) = &self.builds_on else {
            return Ok(work);
        };
        let repo_status = self.repo_status;
        let history = &repo_status.history;
        let (merged, to_regenerate) = self.merge_with(last, route, work)?;
        let tree = route.regenerated(repo_status, setting, merged, &to_regenerate)?;

        let mut published = last.combined.parts.clone();
        published.extend(
            self.members
                .iter()
                .map(|member| member.pull_request.own_tip()),
        );
        let originals =
            history.authorships(&history.repo.commits_between(&published, &[route.from])?)?;
        let mut commits = IndexSet::new();
        let mut messages = Vec::new();
        for step in &route.steps {
            let unlanded = repo_status.get(&step.teammate)?.work()?.commits_to_land();
            for commit in history.repo.commits_only_in(step.tip, &published)? {
                if unlanded.contains(&commit)
                    && history.repo.parents(commit)?.len() == 1
                    && !originals.contains(&history.repo.authorship(commit)?)
                    && commits.insert(commit)
                {
                    messages.push(history.repo.message(commit)?.trim_end().to_owned());
                }
            }
        }
        if repo_status.state.settings(last.teammate).strategy == Strategy::Squash {
            commits.clear();
        }
        if messages.is_empty() {
            messages.push("Update the work of the team".into());
        }
        let default_message = messages.join("\n\n* ");
        let message = message.unwrap_or(&default_message);
        let bases = [last.pull_request.tip(), route.from];
        let tip = restack(
            &history.merger,
            last.teammate,
            &bases,
            &commits.into_iter().collect::<Vec<_>>(),
            tree,
            message,
        )?;
        let parts: Vec<_> = route
            .steps
            .iter()
            .map(|step| (&step.teammate, step.tip))
            .collect();
        audit::sync(repo_status.repository, route.from, &parts, tip)?;
        Ok(tip)
    }

    /// Returns each teammate's record of a push of `tip`, and notes in the ledger what that holds.
    pub(super) fn record<'r>(
        &self,
        route: &'r Route,
        pushed: &Pushed,
        work: Oid,
        tip: Oid,
    ) -> Result<Vec<PushRecord<'r>>> {
        let mut pull_request = match self.open {
            Some(open) => open.clone(),
            None => PullRequest::new(pushed.place(), route.from, tip),
        };
        let was_reviewed = pull_request.is_reviewed();
        let was_forced = self.repo_status.history.is_forced(&pull_request)?;
        pull_request.note_push(tip);
        let mut records = Vec::new();
        // These entries also keep git from collecting the commits that the next push starts from.
        let mut links = vec![Landing::new(
            &route.steps[0].teammate,
            work,
            tip,
            LandingKind::Observed,
        )];
        for step in &route.steps {
            pull_request.combined = Some(CombinedPush {
                asked: self.asked.clone(),
                own: step.tip,
                with_review: None,
                parts: tips_of(route),
                work: vec![work],
                was_reviewed,
                was_forced,
            });
            records.push(PushRecord {
                teammate: &step.teammate,
                pull_request: pull_request.clone(),
            });
            links.push(Landing::new(
                &step.teammate,
                step.tip,
                tip,
                LandingKind::Observed,
            ));
        }
        integrate::record(self.repo_status.repository, &links)?;
        Ok(records)
    }
}

fn tips_of(route: &Route) -> Vec<Oid> {
    route.steps.iter().map(|step| step.tip).collect()
}
