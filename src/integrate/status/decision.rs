//! Decides what `cleanup` does with one teammate.
//!
//! `status` and `--dry-run` foretell a cleanup, so they must ask the very same question. Suppose
//! that `api` has commits to land and `web` has an uncommitted file. That file stops the merge, so
//! `api` stays as `HasCommits`, and `web` as `Unfinished`.

use schemars::JsonSchema;
use serde::Serialize;

use crate::command;
use crate::error::{Error, Kind};
use crate::integrate::{PushState, TeammateStatus, gate};
use crate::ownership::{Denial, Mode};
use crate::problem::{OwnershipProblem, RemoteProblem, without_hint_to_wait};
use crate::safety::Intent;

/// What `cleanup` was told to do about work that has not landed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Finish {
    Merge,
    NoMerge,
    KeepBranch,
    Discard,
}

/// What becomes of a teammate, as reports tell it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Action {
    /// Its work lands, and it goes.
    Merge,
    /// It goes, with nothing left to land or with its branch kept.
    Remove,
    /// It goes, and its unlanded work goes into a rescue.
    Rescue,
    /// It stays.
    Keep,
}

impl Action {
    /// Picks the action to report for a teammate whose two worktrees have different ones.
    pub fn or_weightier(self, other: Action) -> Action {
        let order = [Action::Keep, Action::Rescue, Action::Merge];
        let first = order
            .into_iter()
            .find(|action| [self, other].contains(action));
        first.unwrap_or(Action::Remove)
    }
}

/// Whether a teammate goes or stays, and why.
pub enum CleanupDecision {
    Goes(Action, Intent),
    /// It stays because its commits have not landed, which may be just what the user wants.
    HasCommits,
    /// It stays because its work is pushed, and has not been merged yet.
    InReview,
    /// It stays because its branch does not hold all of its work.
    Unfinished(Error),
    /// It stays for any other reason.
    Held(Error),
}

impl CleanupDecision {
    /// Decides about a teammate. `is_landing` says that the merge takes, or would take, all of
    /// the teammate's work.
    pub fn of(
        teammate_status: &TeammateStatus,
        all: &[TeammateStatus],
        finish: Finish,
        is_landing: bool,
    ) -> CleanupDecision {
        let once_idle = CleanupDecision::once_idle(teammate_status, all, finish, is_landing);
        // A shell or a server stops no push, so it is not what stands in the way of such work.
        let awaits_review = teammate_status.teammate().ships_by_push()
            && teammate_status.worktree.at_work().is_none()
            && matches!(
                once_idle,
                CleanupDecision::HasCommits | CleanupDecision::Unfinished(_)
            );
        match teammate_status.worktree.in_use() {
            Some(_) if awaits_review => once_idle,
            Some(error) if finish == Finish::Merge => CleanupDecision::Held(error),
            Some(error) => {
                CleanupDecision::Held(without_hint_to_wait(error, teammate_status.name()))
            }
            None => once_idle,
        }
    }

    /// Decides as if nobody were using the worktree.
    pub fn once_idle(
        teammate_status: &TeammateStatus,
        all: &[TeammateStatus],
        finish: Finish,
        is_landing: bool,
    ) -> CleanupDecision {
        let unfinished = if is_landing {
            None
        } else {
            teammate_status
                .worktree
                .unfinished()
                .or(teammate_status.work().err())
        };
        let has_work = teammate_status.has_commits_to_land() || unfinished.is_some();
        let is_expendable = finish == Finish::Merge
            && !is_landing
            && teammate_status.mode() != Mode::Write
            && teammate_status.unknown().is_none();
        // Nobody could answer the question of a teammate that has gone. A rival needs no answer.
        if let Some(question) = &teammate_status.cut_short
            && question.is(Kind::WorkAwaitsAnswer)
            && !teammate_status.teammate().is_rival
            && matches!(finish, Finish::Merge | Finish::NoMerge)
        {
            return CleanupDecision::Held(question.clone());
        }
        if finish == Finish::Discard || is_expendable {
            let action = if has_work {
                Action::Rescue
            } else {
                Action::Remove
            };
            CleanupDecision::Goes(action, Intent::Discard)
        } else if let Some(error) = unfinished {
            CleanupDecision::Unfinished(with_sync_first(error, teammate_status))
        } else if finish == Finish::KeepBranch {
            CleanupDecision::Goes(Action::Remove, Intent::KeepBranch)
        } else if finish == Finish::NoMerge && teammate_status.has_only_looked {
            CleanupDecision::Goes(Action::Remove, Intent::Finished)
        } else if (has_work && !is_landing) || teammate_status.retraction.is_some() {
            CleanupDecision::HasCommits
        } else if let Some(error) = intrusion(teammate_status, all) {
            CleanupDecision::Held(error)
        } else {
            let action = if is_landing {
                Action::Merge
            } else {
                Action::Remove
            };
            CleanupDecision::Goes(action, Intent::Finished)
        }
    }

    /// Decides about a teammate with commits that are to reach a remote target. `blockers` are what
    /// would stop its push, and their hints take the place of the advice to push.
    pub fn for_review(teammate_status: &TeammateStatus, blockers: &[Error]) -> CleanupDecision {
        let teammate = teammate_status.teammate();
        let ambiguity = || gate::ambiguity_problem(teammate, teammate_status.work.as_ref().ok()?);
        if let Some(error) = teammate_status.retraction.clone().or_else(ambiguity) {
            return CleanupDecision::Held(error);
        }
        if let Some(PushState::Pushed | PushState::Closed) = teammate_status.push_state {
            return CleanupDecision::InReview;
        }
        let mut unpushed = Error::from(RemoteProblem::Unpushed {
            name: &teammate.name,
            team: &teammate.team,
        });
        if !blockers.is_empty() {
            let hints = blockers.iter().flat_map(Error::problems);
            unpushed = unpushed
                .without_hints()
                .hints(hints.flat_map(|problem| problem.hints.clone()));
        }
        CleanupDecision::Held(unpushed)
    }

    pub fn action(&self) -> Action {
        match self {
            CleanupDecision::Goes(action, _) => *action,
            _ => Action::Keep,
        }
    }

    /// Tells why the teammate stays, if it does.
    pub fn reason(&self, teammate_status: &TeammateStatus) -> Option<String> {
        match self {
            CleanupDecision::Goes(..) => None,
            CleanupDecision::InReview if teammate_status.push_state == Some(PushState::Closed) => {
                Some(format!(
                    "{name}'s pull request has ended, and its work is not merged. \
                     To give it up: teamtree cleanup --discard {name}",
                    name = teammate_status.name()
                ))
            }
            CleanupDecision::InReview => Some(format!(
                "{}'s work is pushed, and not merged yet",
                teammate_status.name()
            )),
            CleanupDecision::HasCommits => Some(format!(
                "{} has commits that have not landed",
                teammate_status.name()
            )),
            CleanupDecision::Unfinished(error) | CleanupDecision::Held(error) => {
                Some(error.message())
            }
        }
    }

    /// Returns the error to report, unless the stops of the merge have told of it.
    pub fn untold_error(&self, teammate_status: &TeammateStatus, stops: &[Error]) -> Option<Error> {
        let error = match self {
            CleanupDecision::Unfinished(_)
                if teammate_status.mode() == Mode::Write && !stops.is_empty() =>
            {
                return None;
            }
            CleanupDecision::Unfinished(error) | CleanupDecision::Held(error) => error,
            _ => return None,
        };
        let is_told = stops.contains(error)
            || stops.contains(&error.clone().at(&teammate_status.teammate().place()));
        (!is_told).then(|| error.clone())
    }
}

/// After a merged pull request, `push --commit` works only once the old commits are off the branch.
fn with_sync_first(error: Error, teammate_status: &TeammateStatus) -> Error {
    if teammate_status.push_state != Some(PushState::Merged) || !error.is(Kind::UncommittedWork) {
        return error;
    }
    error.edit(|problem| {
        if let Some(commit_hint) = problem.hints.first_mut()
            && !commit_hint.commands.is_empty()
        {
            commit_hint
                .commands
                .insert(0, command!["teamtree", "sync", teammate_status.name()]);
        }
    })
}

/// Keeps an owner while others have changed its files. With the owner gone, a second `cleanup`
/// would find those files unowned, and might land the changes.
fn intrusion(teammate_status: &TeammateStatus, all: &[TeammateStatus]) -> Option<Error> {
    let name = teammate_status.name();
    let owned_by_this_teammate = Denial::Owned {
        owner: name.clone(),
    };
    let has_intruded = |other: &&TeammateStatus| {
        other
            .violations
            .iter()
            .any(|violation| violation.denial == owned_by_this_teammate)
    };
    let intruders: Vec<_> = all
        .iter()
        .filter(has_intruded)
        .map(TeammateStatus::name)
        .collect();
    if intruders.is_empty() {
        return None;
    }
    Some(OwnershipProblem::OwnerStays { name, intruders }.into())
}
