//! Puts what the forge says about pull requests into the teammates' records of them.
//!
//! The forge's word outranks what the refs suggest. If it says that number 12 was merged as the commit M,
//! then M holds that work, even if the reviewer has changed all of it.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use indexmap::map::Entry;
use jiff::Timestamp;

use super::pulls::Waiting;
use crate::config::ForgeKind;
use crate::error::{Kind, Result};
use crate::forge::{self, Forge};
use crate::git::RemoteBranch;
use crate::integrate::History;
use crate::limits::FEEDBACK_BYTES;
use crate::problem::ForgeProblem;
use crate::store::{
    CheckState, ForgeAnswer, PullRequest, PullRequestInfo, PullRequestRef, PullRequestState, State,
    Teammate,
};
use crate::system::threads;
use crate::team::Repository;
use crate::text;

/// Forges refuse many requests at once.
const REQUESTS_AT_ONCE: usize = 4;
/// Of the open pull requests from branches of one name, this many are looked at.
const CANDIDATES: usize = 3;

/// Finds the forge that has a teammate's target.
pub fn forge_of(
    repository: &Repository,
    state: &State,
    teammate: &Teammate,
) -> Result<Box<dyn Forge>> {
    let repo = repository.git()?;
    if let Some(target) = &teammate.target
        && let Some(target) = repo.remote_of(target)?
        && let Some(url) = repo.url_of(&target.remote)?
    {
        return forge::detect(&url, state.settings(teammate).forge, &teammate.lead);
    }
    Err(ForgeProblem::NoForge.into())
}

/// Asks about the teammates' open pull requests, and neither fetches nor records anything. There is no
/// answer unless the forge has one for each of them.
pub fn ask_again(
    repository: &Repository,
    state: &State,
    teammates: &[&Teammate],
) -> Option<Vec<PullRequestInfo>> {
    // After `push --together`, several teammates have the same pull request.
    let mut answers = IndexMap::new();
    for teammate in teammates {
        for pull_request in &teammate.pull_requests {
            if !pull_request.is_open() {
                continue;
            }
            let number = pull_request.pull.as_ref()?.number;
            if let Entry::Vacant(unasked) = answers.entry((&teammate.target, number)) {
                let forge = forge_of(repository, state, teammate).ok()?;
                unasked.insert(forge.pull_request(number).ok()??);
            }
        }
    }
    Some(answers.into_values().collect())
}

/// Brings the records up to date from the forge. It returns false if there is no forge to ask.
pub(super) fn ask(
    repository: &Repository,
    history: &mut History,
    target: &RemoteBranch,
    waiting: &mut [Waiting],
) -> Result<bool> {
    let (state, first) = (history.state, waiting[0].teammate);
    let asked = forge_of(repository, state, first).and_then(|forge| {
        let answers = candidates_of_each(forge.as_ref(), target, waiting)?;
        Ok((forge, answers))
    });
    let (forge, answers) = match asked {
        Ok(asked) => asked,
        // Whoever has never set a forge up is not told of it at each fetch.
        Err(error)
            if (error.is(Kind::NoForge) || error.is(Kind::NotLoggedIn))
                && matches!(state.settings(first).forge, None | Some(ForgeKind::None))
                && waiting.iter().all(|one| one.pull_request.answer.is_none()) =>
        {
            return Ok(false);
        }
        Err(error) if error.is(Kind::NoForge) => {
            for one in waiting {
                one.pull_request.answer = None;
            }
            return Ok(false);
        }
        Err(error) => return Err(error),
    };
    let recorder = Recorder {
        repository,
        forge: forge.as_ref(),
        target,
    };
    for (one, candidates) in waiting.iter_mut().zip(answers) {
        match recorder.pick(history, one, candidates)? {
            Some(info) => recorder.record(history, one, info)?,
            None if one.pull_request.is_open() => {
                one.pull_request.confirmed = Some(one.pull_request.last_synced_tip)
            }
            None => {}
        }
    }
    Ok(true)
}

/// Returns the [`candidates`] in the order of `waiting`. A branch that teammates share is asked about once.
fn candidates_of_each(
    forge: &dyn Forge,
    target: &RemoteBranch,
    waiting: &[Waiting],
) -> Result<Vec<Vec<PullRequestInfo>>> {
    let question = |one: &Waiting| {
        let number = one.pull_request.pull.as_ref().map(|pull| pull.number);
        let place = one.pull_request.place.clone();
        (place, number, one.first_possible_number)
    };
    let distinct: BTreeMap<_, _> = waiting.iter().map(|one| (question(one), one)).collect();
    let distinct: Vec<&Waiting> = distinct.into_values().collect();
    let mut answers = BTreeMap::new();
    for some in distinct.chunks(REQUESTS_AT_ONCE) {
        let answered = threads::side_by_side(some, |one| candidates(forge, target, one));
        for (one, answer) in some.iter().zip(answered) {
            answers.insert(question(one), answer?);
        }
    }
    Ok(waiting
        .iter()
        .map(|one| answers[&question(one)].clone())
        .collect())
}

/// Asks about the branch's pull request, or about those that may be it: the open ones, or else the newest.
fn candidates(
    forge: &dyn Forge,
    target: &RemoteBranch,
    one: &Waiting,
) -> Result<Vec<PullRequestInfo>> {
    let pull_request = &one.pull_request;
    if let Some(pull) = &pull_request.pull {
        return Ok(forge.pull_request(pull.number)?.into_iter().collect());
    }
    let is_on_fork = pull_request.place.remote != target.remote;
    let mut listed = forge.pull_requests_from(&pull_request.place.branch)?;
    listed.retain(|listed| {
        listed.is_from_fork == is_on_fork && listed.number >= one.first_possible_number
    });
    if listed.iter().any(|listed| listed.is_open) {
        listed.retain(|listed| listed.is_open);
        listed.truncate(CANDIDATES);
    } else {
        listed.truncate(1);
    }
    let mut candidates = Vec::new();
    for listed in listed {
        candidates.extend(forge.pull_request(listed.number)?);
    }
    Ok(candidates)
}

struct Recorder<'a> {
    repository: &'a Repository,
    forge: &'a dyn Forge,
    target: &'a RemoteBranch,
}

impl Recorder<'_> {
    /// Picks the branch's own pull request. An earlier teammate or a stranger may have used the name too.
    fn pick(
        &self,
        history: &History,
        one: &Waiting,
        candidates: Vec<PullRequestInfo>,
    ) -> Result<Option<PullRequestInfo>> {
        let pull_request = &one.pull_request;
        for info in candidates {
            let is_its = if pull_request.pull.is_some() || pull_request.tips().contains(&info.head)
            {
                true
            } else if pull_request.is_open() {
                info.state == PullRequestState::Open && !info.is_from_fork
            } else {
                self.fetch_head(one.teammate, &info)?
                    && history.is_head_of(pull_request, info.head)?
            };
            if is_its {
                return Ok(Some(info));
            }
        }
        Ok(None)
    }

    fn record(
        &self,
        history: &mut History,
        one: &mut Waiting,
        info: PullRequestInfo,
    ) -> Result<()> {
        let (teammate, pull_request) = (one.teammate, &mut one.pull_request);
        let repo = history.repo;
        if info.state == PullRequestState::Open {
            if repo.tip(&pull_request.place.tracking())? == Some(pull_request.tip()) {
                pull_request.state = PullRequestState::Open;
                pull_request.confirmed = Some(pull_request.last_synced_tip);
            }
        } else if self.fetch_head(teammate, &info)? {
            // A pull request that was merged into another, or just after the fetch, is not on the target yet.
            match info.merge_commit {
                Some(merge)
                    if info.state == PullRequestState::Merged
                        && repo.has_commit(merge)?
                        && history.merger.holds(history.target_of(teammate)?, merge)? =>
                {
                    history.note_merge(teammate, pull_request, info.head, merge)?;
                }
                _ => history.note_head(teammate, pull_request, info.head)?,
            }
        }
        // A merge into the pull request below, after that has ended, never reaches the target.
        let is_merged_too_late = pull_request.is_open()
            && info.state == PullRequestState::Merged
            && history.has_merged_base(teammate, &info);
        if is_merged_too_late
            || info.state != PullRequestState::Open && pull_request.has_outrun(info.head)
        {
            if pull_request.pull.is_some() {
                pull_request.forget_pull();
            }
            return Ok(());
        }
        self.keep(pull_request, info);
        Ok(())
    }

    fn keep(&self, pull_request: &mut PullRequest, mut info: PullRequestInfo) {
        for check in &mut info.checks {
            check.summary = match (&check.summary, check.state) {
                (Some(summary), CheckState::Failed) => Some(text::shorten(summary, FEEDBACK_BYTES)),
                _ => None,
            };
        }
        pull_request.pull = Some(PullRequestRef {
            number: info.number,
            reference: self.forge.head_ref(info.number),
        });
        pull_request.is_announced = true;
        pull_request.answer = Some(ForgeAnswer {
            time: Timestamp::now(),
            info,
        });
    }

    /// Makes sure that the last commit of a pull request is here, and tells whether it is.
    fn fetch_head(&self, teammate: &Teammate, info: &PullRequestInfo) -> Result<bool> {
        let repo = self.repository.git()?;
        if !repo.has_commit(info.head)? {
            // A forge may have deleted the ref of an old pull request, which then tells nothing.
            let _ = repo.fetch(
                &teammate.lead,
                &self.target.remote,
                &[self.forge.head_ref(info.number)],
            );
        }
        repo.has_commit(info.head)
    }
}
