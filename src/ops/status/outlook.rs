//! Says in a few words what stands between a teammate and landing.
//!
//! What only the lead can settle comes first, such as a conflict that is coming. What passes by
//! itself comes last, such as an agent that is still at work.

use schemars::JsonSchema;
use serde::Serialize;

use super::report::{Condition, Entry, FailedVerify, SharedFile};
use crate::agents::Ending;
use crate::error::{Code, Error, Kind, Problem};
use crate::integrate::Shipment;
use crate::integrate::decision::Action;
use crate::names::Name;
use crate::ownership::Mode;
use crate::text;

/// What stands between a teammate and landing.
#[derive(Clone, Default, Serialize, JsonSchema)]
pub struct Outlook {
    pub words: String,
    /// Whether it will not pass by itself.
    pub is_trouble: bool,
    /// Whether the trouble is a failure of `verify`, which lies in no one repository.
    #[serde(skip)]
    pub is_failed_verify: bool,
}

/// What is known of the whole team.
pub(super) struct Team<'a> {
    pub stops: &'a [Error],
    pub shared: &'a [SharedFile],
    pub failed_verifies: &'a [FailedVerify],
}

impl Team<'_> {
    pub fn outlook_of(&self, mate: &Entry) -> Outlook {
        let name = &mate.identity.name;
        let has_failed = self
            .failed_verifies
            .iter()
            .any(|failure| failure.teammates.contains(name));
        let clash = self.clash_of(mate);
        let is_failed_verify = clash.is_none() && has_failed;
        let trouble = if is_failed_verify {
            Some("verify failed".into())
        } else {
            clash.or_else(|| self.obstacle_of(mate))
        };
        Outlook {
            is_failed_verify,
            is_trouble: trouble.is_some(),
            words: trouble.unwrap_or_else(|| self.progress_of(mate)),
        }
    }

    fn problems(&self) -> impl Iterator<Item = &Problem> + Clone {
        self.stops.iter().flat_map(Error::problems)
    }

    /// Tells of a change that clashes with another teammate's files or changes.
    fn clash_of(&self, mate: &Entry) -> Option<String> {
        let name = &mate.identity.name;
        let rivals_in = |file: &SharedFile| {
            let own = file.clashes.iter().filter(|pair| pair.contains(name));
            let others: Vec<Name> = own
                .flatten()
                .filter(|other| *other != name)
                .cloned()
                .collect();
            (!others.is_empty()).then_some(others)
        };
        if let Some(violation) = mate.violations.first() {
            return Some(format!("may not write {}", violation.path));
        }
        let others = self.shared.iter().find_map(rivals_in)?;
        Some(format!("will conflict with {}", text::list(others)))
    }

    fn obstacle_of(&self, mate: &Entry) -> Option<String> {
        let name = &mate.identity.name;
        let mut own = self
            .problems()
            .filter(|problem| problem.teammates.contains(name));
        if mate
            .agent
            .as_ref()
            .and_then(|agent| agent.outcome)
            .is_some_and(Ending::is_question)
        {
            return Some("its agent needs an answer".into());
        }
        if own
            .clone()
            .any(|problem| problem.kind == Kind::WorkCutShort)
        {
            return Some("its agent did not finish".into());
        }
        Some(match mate.state {
            Condition::MidOperation => "a git command is half done".into(),
            Condition::OffBranch => "is off its branch".into(),
            Condition::Damaged => "needs `teamtree doctor`".into(),
            _ => {
                let problem = own.find(|problem| problem.code != Code::Unfinished)?;
                let line = problem.message.lines().next()?;
                line.strip_prefix(&format!("{name} "))
                    .unwrap_or(line)
                    .into()
            }
        })
    }

    fn progress_of(&self, mate: &Entry) -> String {
        let pull = mate.pull_requests.last();
        let number = pull.and_then(|it| it.number).map(|it| format!("#{it}"));
        let request = number.as_deref().unwrap_or("its pull request");
        let mut others = self
            .problems()
            .flat_map(|problem| &problem.teammates)
            .collect::<Vec<_>>();
        others.dedup();
        match (mate.state, mate.remote, mate.identity.mode) {
            (Condition::Unready, ..) => "is being made or removed".into(),
            (Condition::AtWork, ..) => "its agent is at work".into(),
            (_, _, Mode::ReadOnly) => "only reads".into(),
            (_, _, Mode::Scratch) if mate.state != Condition::Landed => {
                "lands if you pick it".into()
            }
            (Condition::Editing, ..) => {
                format!("{} to commit", text::count(mate.uncommitted.len(), "file"))
            }
            _ if pull.is_some_and(|it| it.reviewer_has_pushed) => {
                format!("{request} has a reviewer's push")
            }
            (_, Some(Shipment::Unpushed), _) => "ready to push".into(),
            (_, Some(Shipment::Pushed), _) if number.is_none() => "is pushed".into(),
            (_, Some(Shipment::Pushed), _) => format!("{request} is open"),
            (_, Some(Shipment::Closed), _) => format!("{request} was closed"),
            (_, Some(Shipment::Merged), _) => format!("{request} is merged"),
            _ if mate.action == Action::Merge => "ready to land".into(),
            (Condition::Committed, ..) if !others.is_empty() => {
                format!("waits for {}", text::list(others))
            }
            _ if !mate.processes.is_empty() => "a program is running in it".into(),
            (Condition::Committed, ..) => "waits for the team".into(),
            (Condition::Landed, ..) => "has landed".into(),
            _ => "nothing to land".into(),
        }
    }
}
