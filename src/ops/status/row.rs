//! Makes one teammate's row of `status` from all of its worktrees.

use super::outlook::{self, Outlook};
use super::report::{CheckEntry, Condition, Entry, PullRequest, PullRequestState};
use crate::agents;
use crate::error::Result;
use crate::forge::Address;
use crate::integrate::decision::{Action, CleanupDecision};
use crate::integrate::{Assessment, Survey};
use crate::ops::Checkout;
use crate::store::{Offer, OfferState, Phase, Teammate};

/// One worktree of a teammate, with what `cleanup` would do about it.
pub(super) struct Seen<'a> {
    pub survey: &'a Survey<'a>,
    pub assessment: &'a Assessment,
    pub decision: CleanupDecision,
    pub condition: Condition,
    pub pull_requests: Vec<PullRequest>,
}

impl<'a> Seen<'a> {
    pub fn new(
        survey: &'a Survey<'a>,
        assessment: &'a Assessment,
        decision: CleanupDecision,
    ) -> Result<Seen<'a>> {
        Ok(Seen {
            survey,
            assessment,
            decision,
            condition: condition(survey, assessment),
            pull_requests: pull_requests(survey, assessment.mate())?,
        })
    }
}

/// There is at least one worktree.
pub(super) fn entry(worktrees: Vec<Seen>, known: &outlook::Known) -> Result<Entry> {
    let first = &worktrees[0];
    let mate = first.assessment.mate();
    let mut entry = Entry {
        identity: mate.into(),
        repos: Vec::new(),
        state: first.condition,
        remote: first.assessment.shipment,
        pull_requests: Vec::new(),
        ahead: 0,
        behind: 0,
        changed: Vec::new(),
        uncommitted: Vec::new(),
        task: mate.rights.is_task(),
        owns: Vec::new(),
        claims: Vec::new(),
        shares: Vec::new(),
        after: mate.after.clone(),
        port: mate.port,
        violations: Vec::new(),
        processes: Vec::new(),
        agent: agents::activity(first.survey.repository, mate),
        last_commit: None,
        outlook: Outlook::default(),
        action: Action::Remove,
        reason: None,
    };
    entry.outlook = known.outlook_of(&worktrees, entry.agent.as_ref());
    for worktree in worktrees {
        entry.add(worktree)?;
    }
    Ok(entry)
}

impl Entry {
    fn add(&mut self, seen: Seen) -> Result<()> {
        let Seen {
            survey, assessment, ..
        } = seen;
        let (mate, place) = (assessment.mate(), &survey.repository.place);
        if let Ok(work) = assessment.work() {
            let repo = survey.history.repo;
            self.ahead += work.commits_to_land().len();
            self.behind += repo.commits_only_in(work.target, &[work.tip])?.len();
            self.changed.extend(place.paths(&work.paths));
            if work.tip != mate.base && self.last_commit.is_none() {
                self.last_commit = Some(repo.subject(work.tip)?);
            }
        }
        if seen.condition.gravity() > self.state.gravity() {
            (self.state, self.remote) = (seen.condition, assessment.shipment);
        }
        let rights = &mate.rights;
        self.repos.extend(Checkout::of(survey.repository, mate));
        self.pull_requests.extend(seen.pull_requests);
        self.uncommitted
            .extend(place.paths(&assessment.status.known_uncommitted()));
        self.owns.extend(place.patterns(rights.owned_patterns()));
        self.claims
            .extend(place.patterns(rights.claimed_patterns()));
        self.shares
            .extend(place.patterns(rights.shares.iter().map(|pattern| &pattern.text)));
        let violations = assessment.violations.iter();
        self.violations
            .extend(violations.map(|violation| violation.for_report(place)));
        self.processes
            .extend(assessment.status.processes.iter().cloned());
        self.action = self.action.or_weightier(seen.decision.action());
        if self.reason.is_none() {
            self.reason = seen
                .decision
                .reason(assessment)
                .map(|reason| place.sentence(reason));
        }
        Ok(())
    }
}

fn pull_requests(survey: &Survey, mate: &Teammate) -> Result<Vec<PullRequest>> {
    let repo = survey.history.repo;
    let offers = survey.history.offers_of(mate);
    let mut url = None;
    if let Some(target) = mate.target.as_ref().filter(|_| !offers.is_empty())
        && let Some(target) = repo.remote_of(target)?
    {
        url = repo.url_of(&target.remote)?;
    }
    let address = url.as_deref().and_then(Address::of);
    let describe = |offer: &Offer| {
        let mut pull_request = PullRequest {
            repo: survey.repository.place.in_repo(),
            remote: offer.place.remote.clone(),
            branch: offer.place.branch.clone(),
            number: offer.pull.as_ref().map(|pull| pull.number),
            url: match &offer.answer {
                Some(answer) => Some(answer.info.url.clone()),
                None => offer
                    .pull
                    .as_ref()
                    .and_then(|pull| address.as_ref()?.of_pull(pull)),
            },
            state: match offer.info().map_or(offer.state, |info| info.state) {
                _ if offer.state == OfferState::Merged => PullRequestState::Merged,
                OfferState::Open if !offer.is_open() => PullRequestState::Closed,
                OfferState::Open if offer.pull.is_none() => PullRequestState::Pushed,
                OfferState::Open => PullRequestState::Open,
                OfferState::Merged => PullRequestState::Merged,
                OfferState::Closed => PullRequestState::Closed,
            },
            reviewer_has_pushed: offer.is_open() && offer.tip() != offer.seen,
            asked: None,
            can_merge: None,
            checks: Vec::new(),
            reviews: Vec::new(),
            forge_failure: offer.forge_failure.clone(),
        };
        if pull_request.state == PullRequestState::Open {
            add_answer(&mut pull_request, offer);
        }
        pull_request
    };
    Ok(offers.iter().map(describe).collect())
}

/// Adds what the forge has said. The checks of an earlier commit are left out.
fn add_answer(pull_request: &mut PullRequest, offer: &Offer) {
    if let Some(answer) = &offer.answer {
        pull_request.asked = Some(answer.time);
        pull_request.reviews.clone_from(&answer.info.reviews);
    }
    if let Some(info) = offer.info() {
        pull_request.can_merge = info.can_merge;
        for check in &info.checks {
            pull_request.checks.push(CheckEntry {
                name: check.name.clone(),
                state: check.state,
                url: check.url.clone(),
            });
        }
    }
}

fn condition(survey: &Survey, assessment: &Assessment) -> Condition {
    let status = &assessment.status;
    let mate = assessment.mate();
    if mate.phase != Phase::Ready {
        return Condition::Unready;
    }
    let Ok(inspection) = status.inspection() else {
        return Condition::Damaged;
    };
    let Ok(work) = assessment.work() else {
        return Condition::Damaged;
    };
    let Some(tip) = status.tip else {
        return Condition::Damaged;
    };
    if inspection.operation.is_some() {
        Condition::MidOperation
    } else if inspection.head.branch != Some(mate.branch()) {
        Condition::OffBranch
    } else if status.host.is_some() {
        Condition::AtWork
    } else if !inspection.status.changes.is_empty() {
        Condition::Editing
    } else if work.is_to_land() {
        Condition::Committed
    } else if tip == mate.base || (tip == work.target && !survey.history.has_landed_at(mate, tip)) {
        Condition::Clean
    } else {
        Condition::Landed
    }
}
