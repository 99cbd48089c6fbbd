//! Decides the next step of `start --land`, from what has been observed so far.
//!
//! It does no I/O, so its test is a table of cases.

use crate::error::{Error, Problem};
use crate::names::Name;
use crate::problem::{AgentProblem, ForgeProblem};

/// All that the decision depends on.
pub struct Observed {
    pub is_interrupted: bool,
    /// The agents whose work is to land or, in an open race, may be picked.
    pub agents: Vec<Agent>,
    /// Whether the teammates are rivals, of which none has been picked yet.
    pub is_open_race: bool,
    pub work: WorkState,
    pub rounds_used: usize,
    pub rounds_allowed: usize,
    /// The agents that were held up and have been started again, since the last round.
    pub released: Vec<Name>,
}

pub struct Agent {
    pub name: Name,
    pub progress: Progress,
}

/// How far one agent is.
pub enum Progress {
    Busy,
    /// It waits in its pane for the user.
    AtDialog(Error),
    /// It has not started, since the work before it was not ready.
    HeldUp(Error),
    /// It has failed, was stopped, or has asked a question.
    Unfinished(Error),
    Done,
}

/// What is known of the work, since the agents last ran.
pub enum WorkState {
    Unchecked,
    /// This is the best rival that passes.
    Winner(Name),
    /// Nothing stops it, short of running `verify`.
    Clear,
    Blocked(Error),
    /// `verify` fails on the target without any teammate's work.
    TargetFails(Error),
    /// It has landed, or it is pushed and nobody follows it.
    Shipped,
    /// It has just been pushed, and is to be followed.
    Pushed,
    /// Its pull requests are open, and ask for nothing new.
    InReview,
    /// The pull requests of these teammates have a failed check, a comment or a conflict.
    ChangesAsked(Vec<Name>),
    /// All of its pull requests are merged.
    Merged,
    /// None of them is open any more, and some were not merged.
    Closed(Error),
}

/// The next step.
#[derive(Debug)]
pub enum Action {
    Wait,
    StopAgents,
    JudgeRivals,
    Pick(Name),
    /// Commit what the agents have left, and plan the landing.
    Check,
    /// Start the agents that were held up.
    Release(Vec<Name>),
    SendBack(Vec<(Name, Error)>),
    Ship,
    AskForge,
    /// Let some time pass, and then ask the forge again.
    Pause,
    /// Sync these teammates, and give their agents the feedback.
    PassOnReview(Vec<Name>),
    CleanUp,
    Finish,
    GiveUp(Error),
}

pub fn next_action(seen: &Observed) -> Action {
    if matches!(seen.work, WorkState::Shipped) {
        return Action::Finish;
    }
    if seen.is_interrupted {
        return Action::StopAgents;
    }
    if let Some(action) = about_the_agents(seen) {
        return action;
    }
    match &seen.work {
        WorkState::Unchecked if seen.is_open_race => Action::JudgeRivals,
        WorkState::Unchecked => Action::Check,
        WorkState::Winner(name) => Action::Pick(name.clone()),
        WorkState::Clear => release_or_ship(seen),
        WorkState::Blocked(error) => send_back(seen, error),
        // The task may be to mend the target, so everyone is told once.
        WorkState::TargetFails(error) if seen.rounds_used == 0 => {
            let names: Vec<Name> = seen.agents.iter().map(|agent| agent.name.clone()).collect();
            send_back(
                seen,
                &error
                    .clone()
                    .edit(|problem| problem.teammates.clone_from(&names)),
            )
        }
        WorkState::TargetFails(error) => Action::GiveUp(error.clone()),
        WorkState::Shipped => Action::Finish,
        WorkState::Pushed => Action::AskForge,
        WorkState::InReview => Action::Pause,
        WorkState::ChangesAsked(names) => pass_on_review(seen, names),
        WorkState::Merged => Action::CleanUp,
        WorkState::Closed(error) => Action::GiveUp(error.clone()),
    }
}

fn pass_on_review(seen: &Observed, names: &[Name]) -> Action {
    if seen.rounds_used < seen.rounds_allowed {
        return Action::PassOnReview(names.to_vec());
    }
    let fault = |name: &Name| (name.clone(), ForgeProblem::ChangesAsked { name }.into());
    let problem = AgentProblem::OutOfRounds {
        rounds: seen.rounds_used,
        faults: names.iter().map(fault).collect(),
    };
    Action::GiveUp(problem.into())
}

/// Returns a step unless the agents are as far as they can get.
fn about_the_agents(seen: &Observed) -> Option<Action> {
    let (mut at_dialog, mut unfinished) = (Vec::new(), Vec::new());
    let (mut is_any_busy, mut is_any_done) = (false, false);
    for agent in &seen.agents {
        match &agent.progress {
            Progress::Busy => is_any_busy = true,
            Progress::AtDialog(error) => at_dialog.push(error.clone()),
            Progress::Unfinished(error) => unfinished.push(error.clone()),
            Progress::Done => is_any_done = true,
            Progress::HeldUp(_) => {}
        }
    }
    if let Some(error) = Error::combine(at_dialog) {
        return Some(Action::GiveUp(error));
    }
    if is_any_busy {
        return Some(Action::Wait);
    }
    // A race needs only one rival to finish.
    if seen.is_open_race && is_any_done {
        return None;
    }
    Error::combine(unfinished).map(Action::GiveUp)
}

fn release_or_ship(seen: &Observed) -> Action {
    let (mut names, mut errors) = (Vec::new(), Vec::new());
    for agent in &seen.agents {
        if let Progress::HeldUp(error) = &agent.progress {
            names.push(agent.name.clone());
            errors.push(error.clone());
        }
    }
    match Error::combine(errors) {
        None => Action::Ship,
        // What holds them up is not among the work that is to land.
        Some(error) if names == seen.released => Action::GiveUp(error),
        Some(_) => Action::Release(names),
    }
}

/// Gives each problem to those who can mend it. A round is of no use while one needs the user.
fn send_back(seen: &Observed, error: &Error) -> Action {
    let is_ours = |name: &Name| seen.agents.iter().any(|agent| agent.name == *name);
    let can_be_mended = |problem: &Problem| problem.menders().iter().any(is_ours);
    let problems = error.problems();
    let is_worth_a_round = if seen.is_open_race {
        problems.iter().any(can_be_mended)
    } else {
        problems.iter().all(can_be_mended)
    };
    if !is_worth_a_round {
        return Action::GiveUp(error.clone());
    }
    let mut faults = Vec::new();
    for Agent { name, .. } in &seen.agents {
        let own = problems
            .iter()
            .filter(|problem| problem.menders().contains(name));
        if let Some(own) = Error::combine(own.cloned().map(Error::from)) {
            faults.push((name.clone(), own));
        }
    }
    if seen.rounds_used >= seen.rounds_allowed {
        let rounds = seen.rounds_used;
        return Action::GiveUp(AgentProblem::OutOfRounds { rounds, faults }.into());
    }
    Action::SendBack(faults)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::error::Kind;
    use crate::text;

    fn name(text: &str) -> Name {
        text.parse().unwrap()
    }

    fn problem(kind: Kind) -> Error {
        Error::failed(<&str>::from(kind)).with_kind(kind)
    }

    fn blocked(problems: &[(Kind, &str)]) -> WorkState {
        let errors = problems.iter().map(|(kind, teammate)| match *teammate {
            "" => problem(*kind),
            teammate => problem(*kind).of_teammate(&name(teammate)),
        });
        WorkState::Blocked(Error::combine(errors).unwrap())
    }

    /// `situation` has a word for the agents `a` and `b`, and then words for whatever else holds.
    fn observed(situation: &str, work: WorkState) -> Observed {
        let words: Vec<&str> = situation.split(' ').collect();
        let agent = |(teammate, word): (&str, &&str)| Agent {
            name: name(teammate),
            progress: match *word {
                "busy" => Progress::Busy,
                "dialog" => Progress::AtDialog(problem(Kind::AgentNeedsAnswer)),
                "held" => Progress::HeldUp(problem(Kind::AgentFailed)),
                "asks" => Progress::Unfinished(problem(Kind::AgentAsks)),
                _ => Progress::Done,
            },
        };
        Observed {
            is_interrupted: words.contains(&"interrupted"),
            agents: ["a", "b"].into_iter().zip(&words).map(agent).collect(),
            is_open_race: words.contains(&"race"),
            work,
            rounds_used: usize::from(words.contains(&"last-round")),
            rounds_allowed: 1,
            released: Vec::from_iter(words.contains(&"released").then(|| name("b"))),
        }
    }

    fn describe(action: Action) -> String {
        match action {
            Action::Pick(name) => format!("Pick {name}"),
            Action::Release(names) => format!("Release {}", text::list(names)),
            Action::PassOnReview(names) => format!("PassOnReview {}", text::list(names)),
            Action::SendBack(faults) => {
                let faults = faults
                    .iter()
                    .map(|(name, fault)| format!("{name}: {}", fault.message()));
                format!("SendBack {}", text::list(faults))
            }
            Action::GiveUp(error) => format!("GiveUp {:?}", error.problems()[0].kind),
            plain => format!("{plain:?}"),
        }
    }

    #[test]
    fn each_situation_has_its_next_action() {
        use Kind::{Blamed, Conflict, InTheWay, MayBeCopied, MayNotWrite, VerifyFailed};
        use WorkState::{Clear, Shipped, Unchecked};
        let target_fails = || WorkState::TargetFails(problem(Blamed));
        for (situation, work, expected) in [
            ("busy done", Unchecked, "Wait"),
            ("busy asks", Unchecked, "Wait"),
            ("busy dialog", Unchecked, "GiveUp AgentNeedsAnswer"),
            ("busy done interrupted", Unchecked, "StopAgents"),
            ("done asks", Unchecked, "GiveUp AgentAsks"),
            ("asks held", Unchecked, "GiveUp AgentAsks"),
            ("done done", Unchecked, "Check"),
            ("done done", Clear, "Ship"),
            ("done done interrupted", Shipped, "Finish"),
            ("done held", Unchecked, "Check"),
            ("done held", Clear, "Release b"),
            ("done held released", Clear, "GiveUp AgentFailed"),
            (
                "done held",
                blocked(&[(MayNotWrite, "a")]),
                "SendBack a: may-not-write",
            ),
            (
                "done done",
                blocked(&[(Conflict, "b"), (MayNotWrite, "a")]),
                "SendBack a: may-not-write, b: conflict",
            ),
            (
                "done done",
                blocked(&[(Blamed, "a"), (Blamed, "b")]),
                "SendBack a: blamed, b: blamed",
            ),
            (
                "done done last-round",
                blocked(&[(Conflict, "b")]),
                "GiveUp OutOfRounds",
            ),
            (
                "done done",
                blocked(&[(InTheWay, ""), (Conflict, "b")]),
                "GiveUp InTheWay",
            ),
            (
                "done done",
                blocked(&[(MayBeCopied, "a")]),
                "GiveUp MayBeCopied",
            ),
            (
                "done done",
                blocked(&[(Conflict, "stranger")]),
                "GiveUp Conflict",
            ),
            ("done done", target_fails(), "SendBack a: blamed, b: blamed"),
            ("done done last-round", target_fails(), "GiveUp Blamed"),
            ("done done", WorkState::Pushed, "AskForge"),
            ("done done", WorkState::InReview, "Pause"),
            ("done done interrupted", WorkState::InReview, "StopAgents"),
            (
                "done done",
                WorkState::ChangesAsked(vec![name("b")]),
                "PassOnReview b",
            ),
            (
                "done done last-round",
                WorkState::ChangesAsked(vec![name("b")]),
                "GiveUp OutOfRounds",
            ),
            ("done done", WorkState::Merged, "CleanUp"),
            (
                "done done",
                WorkState::Closed(problem(Kind::PullRequestClosed)),
                "GiveUp PullRequestClosed",
            ),
            ("busy done race", Unchecked, "Wait"),
            ("asks done race", Unchecked, "JudgeRivals"),
            ("asks asks race", Unchecked, "GiveUp AgentAsks"),
            ("asks done race", WorkState::Winner(name("b")), "Pick b"),
            (
                "done done race",
                blocked(&[(InTheWay, "a"), (VerifyFailed, "b")]),
                "SendBack b: verify-failed",
            ),
        ] {
            let action = next_action(&observed(situation, work));
            assert_eq!(describe(action), expected, "{situation}");
        }
    }
}
