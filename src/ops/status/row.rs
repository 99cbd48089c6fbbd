//! Makes one teammate's row of `status` from all of its worktrees.

use super::blocker::{Blocker, TeamFacts};
use super::report::{Condition, Entry, PullRequestCheck, PullRequestEntry, PullRequestProgress};
use crate::agents;
use crate::error::Result;
use crate::forge::Address;
use crate::integrate::decision::{Action, CleanupDecision};
use crate::integrate::{RepoStatus, TeammateStatus};
use crate::ops::Checkout;
use crate::store::{Phase, PullRequest, PullRequestState, Teammate};

/// One worktree of a teammate, with what `cleanup` would do about it.
pub(super) struct WorktreeRow<'a> {
    pub repo_status: &'a RepoStatus<'a>,
    pub teammate_status: &'a TeammateStatus,
    pub decision: CleanupDecision,
    pub condition: Condition,
    pub pull_requests: Vec<PullRequestEntry>,
}

impl<'a> WorktreeRow<'a> {
    pub fn new(
        repo_status: &'a RepoStatus<'a>,
        teammate_status: &'a TeammateStatus,
        decision: CleanupDecision,
    ) -> Result<WorktreeRow<'a>> {
        Ok(WorktreeRow {
            repo_status,
            teammate_status,
            decision,
            condition: condition(repo_status, teammate_status),
            pull_requests: pull_requests(repo_status, teammate_status.teammate())?,
        })
    }
}

/// Sums up a teammate's worktrees, of which there must be at least one.
pub(super) fn entry(worktrees: Vec<WorktreeRow>, facts: &TeamFacts) -> Result<Entry> {
    let first = &worktrees[0];
    let teammate = first.teammate_status.teammate();
    let mut entry = Entry {
        identity: teammate.into(),
        repos: Vec::new(),
        state: first.condition,
        remote: first.teammate_status.push_state,
        pull_requests: Vec::new(),
        ahead: 0,
        behind: 0,
        changed: Vec::new(),
        uncommitted: Vec::new(),
        task: teammate.rights.is_task(),
        owns: Vec::new(),
        claims: Vec::new(),
        shares: Vec::new(),
        after: teammate.after.clone(),
        port: teammate.port,
        violations: Vec::new(),
        processes: Vec::new(),
        agent: agents::activity(first.repo_status.repository, teammate),
        last_commit: None,
        outlook: Blocker::default(),
        action: Action::Remove,
        reason: None,
    };
    entry.outlook = facts.blocker_of(&worktrees, entry.agent.as_ref());
    for worktree in worktrees {
        entry.add(worktree)?;
    }
    Ok(entry)
}

impl Entry {
    fn add(&mut self, row: WorktreeRow) -> Result<()> {
        let WorktreeRow {
            repo_status,
            teammate_status,
            ..
        } = row;
        let (teammate, place) = (teammate_status.teammate(), &repo_status.repository.place);
        if let Ok(work) = teammate_status.work() {
            let repo = repo_status.history.repo;
            self.ahead += work.commits_to_land().len();
            self.behind += repo.commits_only_in(work.target, &[work.tip])?.len();
            self.changed.extend(place.paths(&work.paths));
            if work.tip != teammate.base && self.last_commit.is_none() {
                self.last_commit = Some(repo.subject(work.tip)?);
            }
        }
        if row.condition.gravity() > self.state.gravity() {
            (self.state, self.remote) = (row.condition, teammate_status.push_state);
        }
        let rights = &teammate.rights;
        self.repos
            .extend(Checkout::of(repo_status.repository, teammate));
        self.pull_requests.extend(row.pull_requests);
        self.uncommitted
            .extend(place.paths(&teammate_status.worktree.known_uncommitted()));
        self.owns.extend(place.patterns(rights.owned_patterns()));
        self.claims
            .extend(place.patterns(rights.claimed_patterns()));
        self.shares
            .extend(place.patterns(rights.shares.iter().map(|pattern| &pattern.text)));
        let violations = teammate_status.violations.iter();
        self.violations
            .extend(violations.map(|violation| violation.for_report(place)));
        self.processes
            .extend(teammate_status.worktree.processes.iter().cloned());
        self.action = self.action.or_weightier(row.decision.action());
        if self.reason.is_none() {
            self.reason = row
                .decision
                .reason(teammate_status)
                .map(|reason| place.sentence(reason));
        }
        Ok(())
    }
}

fn pull_requests(repo_status: &RepoStatus, teammate: &Teammate) -> Result<Vec<PullRequestEntry>> {
    let repo = repo_status.history.repo;
    let pull_requests = repo_status.history.pull_requests_of(teammate);
    let mut url = None;
    if let Some(target) = &teammate.target
        && !pull_requests.is_empty()
        && let Some(target) = repo.remote_of(target)?
    {
        url = repo.url_of(&target.remote)?;
    }
    let address = url.as_deref().and_then(Address::of);
    let describe = |pull_request: &PullRequest| {
        let mut entry = PullRequestEntry {
            repo: repo_status.repository.place.in_repo(),
            remote: pull_request.place.remote.clone(),
            branch: pull_request.place.branch.clone(),
            number: pull_request.pull.as_ref().map(|pull| pull.number),
            url: match &pull_request.answer {
                Some(answer) => Some(answer.info.url.clone()),
                None => pull_request
                    .pull
                    .as_ref()
                    .and_then(|pull| address.as_ref()?.of_pull(pull)),
            },
            state: progress_of(pull_request),
            reviewer_has_pushed: pull_request.is_open()
                && pull_request.tip() != pull_request.last_synced_tip,
            asked: None,
            can_merge: None,
            checks: Vec::new(),
            reviews: Vec::new(),
            forge_failure: pull_request.forge_failure.clone(),
        };
        if entry.state == PullRequestProgress::Open {
            add_answer(&mut entry, pull_request);
        }
        entry
    };
    Ok(pull_requests.iter().map(describe).collect())
}

fn progress_of(pull_request: &PullRequest) -> PullRequestProgress {
    if pull_request.state == PullRequestState::Merged {
        return PullRequestProgress::Merged;
    }
    match pull_request
        .info()
        .map_or(pull_request.state, |info| info.state)
    {
        PullRequestState::Open if !pull_request.is_open() => PullRequestProgress::Closed,
        PullRequestState::Open if pull_request.pull.is_none() => PullRequestProgress::Pushed,
        PullRequestState::Open => PullRequestProgress::Open,
        PullRequestState::Merged => PullRequestProgress::Merged,
        PullRequestState::Closed => PullRequestProgress::Closed,
    }
}

/// Adds what the forge has said. The checks of an earlier commit are left out.
fn add_answer(entry: &mut PullRequestEntry, pull_request: &PullRequest) {
    if let Some(answer) = &pull_request.answer {
        entry.asked = Some(answer.time);
        entry.reviews.clone_from(&answer.info.reviews);
    }
    if let Some(info) = pull_request.info() {
        entry.can_merge = info.can_merge;
        for check in &info.checks {
            entry.checks.push(PullRequestCheck {
                name: check.name.clone(),
                state: check.state,
                url: check.url.clone(),
            });
        }
    }
}

fn condition(repo_status: &RepoStatus, teammate_status: &TeammateStatus) -> Condition {
    let status = &teammate_status.worktree;
    let teammate = teammate_status.teammate();
    if teammate.phase != Phase::Ready {
        return Condition::Unready;
    }
    let Ok(inspection) = status.inspection() else {
        return Condition::Damaged;
    };
    let Ok(work) = teammate_status.work() else {
        return Condition::Damaged;
    };
    let Some(tip) = status.tip else {
        return Condition::Damaged;
    };
    if inspection.operation.is_some() {
        Condition::MidOperation
    } else if inspection.head.branch != Some(teammate.branch()) {
        Condition::OffBranch
    } else if status.host.is_some() {
        Condition::AtWork
    } else if !inspection.status.changes.is_empty() {
        Condition::Editing
    } else if work.is_to_land() {
        Condition::Committed
    } else if tip == teammate.base
        || (tip == work.target && !repo_status.history.has_landed_at(teammate, tip))
    {
        Condition::Clean
    } else {
        Condition::Landed
    }
}
