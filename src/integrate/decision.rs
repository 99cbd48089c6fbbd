//! What `cleanup` does with one teammate. `status` and `--dry-run` ask the same question.

use schemars::JsonSchema;
use serde::Serialize;

use crate::error::Error;
use crate::integrate::Assessment;
use crate::ownership::{Denial, Mode};
use crate::safety::Intent;
use crate::text;

/// What `cleanup` was told to do about work that has not landed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Finish {
    Merge,
    NoMerge,
    KeepBranch,
    Discard,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Action {
    /// Its work lands, and it goes.
    Merge,
    /// It goes, with nothing left to land or with its branch kept.
    Remove,
    /// It goes, and its unlanded work into a rescue.
    Rescue,
    Keep,
}

pub enum CleanupDecision {
    Goes(Action, Intent),
    /// With the error, unless it stays by the user's wish or another error tells why.
    Stays {
        reason: String,
        error: Option<Error>,
    },
}

impl CleanupDecision {
    pub fn kept_for(error: Error) -> CleanupDecision {
        CleanupDecision::Stays {
            reason: error.message.clone(),
            error: Some(error),
        }
    }

    /// `is_landing` says that the merge takes, or would take, all of the teammate's work.
    pub fn of(
        assessment: &Assessment,
        all: &[Assessment],
        finish: Finish,
        is_landing: bool,
    ) -> CleanupDecision {
        let (status, name) = (&assessment.status, assessment.name());
        let by_wish = |reason: &str| CleanupDecision::Stays {
            reason: format!("{name} {reason}"),
            error: None,
        };
        let unfinished = status.unfinished().filter(|_| !is_landing);
        let has_work = assessment.has_commits_to_land() || unfinished.is_some();
        let is_expendable =
            finish == Finish::Merge && assessment.mode() != Mode::Write && status.worktree.is_ok();
        if let Some(error) = status.in_use() {
            CleanupDecision::kept_for(error)
        } else if finish == Finish::Discard || is_expendable {
            CleanupDecision::Goes(
                if has_work {
                    Action::Rescue
                } else {
                    Action::Remove
                },
                Intent::Discard,
            )
        } else if let Some(error) = unfinished {
            CleanupDecision::kept_for(error)
        } else if finish == Finish::KeepBranch {
            CleanupDecision::Goes(Action::Remove, Intent::KeepBranch)
        } else if has_work && !is_landing {
            by_wish("has commits that have not landed")
        } else if let Some(error) = intrusion(assessment, all) {
            CleanupDecision::kept_for(error)
        } else {
            CleanupDecision::Goes(
                if is_landing {
                    Action::Merge
                } else {
                    Action::Remove
                },
                Intent::Finished,
            )
        }
    }

    pub fn action(&self) -> Action {
        if let CleanupDecision::Goes(action, _) = self {
            *action
        } else {
            Action::Keep
        }
    }

    pub fn reason(&self) -> Option<String> {
        if let CleanupDecision::Stays { reason, .. } = self {
            Some(reason.clone())
        } else {
            None
        }
    }

    /// Its error, unless the stops of the merge have told of the teammate's unfinished work.
    pub fn untold_error(&self, assessment: &Assessment, stops: &[Error]) -> Option<Error> {
        let CleanupDecision::Stays {
            error: Some(error), ..
        } = self
        else {
            return None;
        };
        let is_unfinished = assessment
            .status
            .unfinished()
            .is_some_and(|unfinished| unfinished.message == error.message);
        let is_told = stops.iter().any(|stop| stop.message == error.message)
            || is_unfinished && assessment.mode() == Mode::Write && !stops.is_empty();
        (!is_told).then(|| error.clone())
    }
}

/// With the owner gone, a second `cleanup` would find the files unowned and might land them.
fn intrusion(assessment: &Assessment, all: &[Assessment]) -> Option<Error> {
    let (name, theirs) = (
        assessment.name(),
        Denial::Owned {
            owner: assessment.name().clone(),
        },
    );
    let intruders = all.iter().filter(|other| {
        other
            .violations
            .iter()
            .any(|violation| violation.denial == theirs)
    });
    let names: Vec<_> = intruders.map(Assessment::name).collect();
    (!names.is_empty()).then(|| {
        Error::ownership(format!(
            "{name} stays while {} has changed its files",
            text::list(&names)
        ))
        .hint(format!(
            "To see which, and the ways on: teamtree check {}",
            text::join(&names, " ")
        ))
    })
}
