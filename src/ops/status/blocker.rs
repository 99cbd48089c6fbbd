//! Says in a few words what stands between a teammate and landing.
//!
//! What only the lead can settle comes first, such as a conflict that is coming. What passes by
//! itself comes last, such as an agent that is still at work.

use indexmap::IndexSet;
use schemars::JsonSchema;
use serde::Serialize;

use super::report::{Condition, FailedVerify};
use super::row::WorktreeRow;
use crate::agents::{Activity, Ending};
use crate::error::{Code, Error, Kind, Problem};
use crate::integrate::decision::Action;
use crate::integrate::shared_files::SharedFile;
use crate::integrate::{PushState, RepoStatus, TeamStatus};
use crate::names::Name;
use crate::ownership::Mode;
use crate::text;

/// What stands between a teammate and landing.
#[derive(Clone, Default, Serialize, JsonSchema)]
#[schemars(rename = "Outlook")]
pub struct Blocker {
    pub words: String,
    /// Whether it will not pass by itself.
    pub is_trouble: bool,
}

/// What is known of the whole team.
pub(super) struct TeamFacts<'a> {
    pub team_status: &'a TeamStatus<'a>,
    pub stops: &'a [Error],
    /// There is one list for each of the repositories in `team_status`.
    pub shared: &'a [Vec<SharedFile>],
    pub failed_verifies: &'a [FailedVerify],
}

impl TeamFacts<'_> {
    /// Tells of the worktree that is in trouble, or else of the one with the most going on.
    pub fn blocker_of(&self, worktrees: &[WorktreeRow], agent: Option<&Activity>) -> Blocker {
        let blockers = worktrees
            .iter()
            .map(|row| (self.blocker_of_worktree(row, agent), row.condition));
        blockers
            .rev()
            .max_by_key(|(blocker, condition)| (blocker.is_trouble, condition.gravity()))
            .map(|(blocker, _)| blocker)
            .unwrap_or_default()
    }

    fn blocker_of_worktree(&self, row: &WorktreeRow, agent: Option<&Activity>) -> Blocker {
        let (name, place) = (
            row.teammate_status.name(),
            &row.repo_status.repository.place,
        );
        let has_failed = self
            .failed_verifies
            .iter()
            .any(|failure| failure.teammates.contains(name));
        let trouble = match self.clash_of(row) {
            Some(clash) => Some(place.sentence(clash)),
            // A failure of `verify` belongs to no one repository, so none is named.
            None if has_failed => Some("verify failed".into()),
            None => self
                .obstacle_of(row, agent)
                .map(|obstacle| place.sentence(obstacle)),
        };
        Blocker {
            is_trouble: trouble.is_some(),
            words: trouble.unwrap_or_else(|| self.progress_of(row)),
        }
    }

    fn problems(&self) -> impl Iterator<Item = &Problem> + Clone {
        self.stops.iter().flat_map(Error::problems)
    }

    /// Tells of a change that clashes with another teammate's files or changes.
    fn clash_of(&self, row: &WorktreeRow) -> Option<String> {
        let name = row.teammate_status.name();
        let rivals_in = |file: &SharedFile| {
            let own_clashes = file.clashes.iter().filter(|pair| pair.contains(name));
            let others: Vec<Name> = own_clashes
                .flatten()
                .filter(|other| *other != name)
                .cloned()
                .collect();
            (!others.is_empty()).then_some(others)
        };
        if let Some(violation) = row.teammate_status.violations.first() {
            return Some(format!("may not write {}", violation.path));
        }
        let is_here =
            |repo_status: &RepoStatus| repo_status.repository.id == row.repo_status.repository.id;
        let shared = &self.shared[self.team_status.repo_statuses.iter().position(is_here)?];
        let others = shared.iter().find_map(rivals_in)?;
        Some(format!("will conflict with {}", text::list(others)))
    }

    fn obstacle_of(&self, row: &WorktreeRow, agent: Option<&Activity>) -> Option<String> {
        let name = row.teammate_status.name();
        let mut own_problems = self.problems().filter(|problem| {
            problem.teammates.contains(name) && problem.is_in(&row.repo_status.repository.place)
        });
        if agent
            .and_then(|agent| agent.outcome)
            .is_some_and(Ending::is_question)
        {
            return Some("its agent needs an answer".into());
        }
        if own_problems
            .clone()
            .any(|problem| problem.kind == Kind::WorkCutShort)
        {
            return Some("its agent did not finish".into());
        }
        Some(match row.condition {
            Condition::MidOperation => "a git command is half done".into(),
            Condition::OffBranch => "is off its branch".into(),
            Condition::Damaged => "needs `teamtree doctor`".into(),
            _ => {
                let Some(problem) = own_problems.find(|problem| problem.code != Code::Unfinished)
                else {
                    return trouble_in_review(row);
                };
                let line = problem.message.lines().next()?;
                line.strip_prefix(&format!("{name} "))
                    .unwrap_or(line)
                    .into()
            }
        })
    }

    fn progress_of(&self, row: &WorktreeRow) -> String {
        let teammate_status = row.teammate_status;
        let pull_request = row.pull_requests.last();
        let number = pull_request
            .and_then(|entry| entry.number)
            .map(|number| format!("#{number}"));
        let request = number.as_deref().unwrap_or("its pull request");
        let others: IndexSet<&Name> = self
            .problems()
            .flat_map(|problem| &problem.teammates)
            .collect();
        match (
            row.condition,
            teammate_status.push_state,
            teammate_status.mode(),
        ) {
            (Condition::Unready, ..) => "is being made or removed".into(),
            (Condition::AtWork, ..) => "its agent is at work".into(),
            (_, _, Mode::ReadOnly) => "only reads".into(),
            (_, _, Mode::Scratch) if row.condition != Condition::Landed => {
                "lands if you pick it".into()
            }
            (Condition::Editing, ..) => {
                format!(
                    "{} to commit",
                    text::count(teammate_status.worktree.known_uncommitted().len(), "file")
                )
            }
            _ if pull_request.is_some_and(|entry| entry.reviewer_has_pushed) => {
                format!("{request} has a reviewer's push")
            }
            (_, Some(PushState::Unpushed), _) => "ready to push".into(),
            (_, Some(PushState::Pushed), _) if number.is_none() => "is pushed".into(),
            (_, Some(PushState::Pushed), _) => format!("{request} is open"),
            (_, Some(PushState::Closed), _) => format!("{request} was closed"),
            (_, Some(PushState::Merged), _) => format!("{request} is merged"),
            _ if row.decision.action() == Action::Merge => "ready to land".into(),
            (Condition::Committed, ..) if !others.is_empty() => {
                format!("waits for {}", text::list(others))
            }
            _ if !teammate_status.worktree.processes.is_empty() => {
                "a program is running in it".into()
            }
            (Condition::Committed, ..) => "waits for the team".into(),
            (Condition::Landed, ..) => "has landed".into(),
            _ => "nothing to land".into(),
        }
    }
}

/// Tells what keeps the pull request from being merged, unless the teammate is on its way to a fix.
fn trouble_in_review(row: &WorktreeRow) -> Option<String> {
    if row.condition != Condition::Committed
        || row.teammate_status.push_state != Some(PushState::Pushed)
    {
        return None;
    }
    let pull_request = row.pull_requests.last()?;
    Some(format!(
        "#{} {}",
        pull_request.number?,
        pull_request.trouble()?
    ))
}
