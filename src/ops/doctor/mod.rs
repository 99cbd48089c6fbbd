//! `doctor` finds damage, and mends what can be mended without deleting anything.

mod findings;
mod isolation;
mod moved;
mod records;
mod worktree;

use schemars::JsonSchema;
use serde::Serialize;

use self::findings::Doctor;
pub use self::findings::Finding;
use super::Outcome;
use crate::command;
use crate::error::{Error, Result};
use crate::place::RepoPlace;
use crate::problem::StartProblem;
use crate::safety::multi_repo_move;
use crate::safety::recover::{self, needs_recovery};
use crate::store::Phase;
use crate::team::{Effect, Team};

/// What `doctor` found.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "DoctorReport")]
pub struct Report {
    pub findings: Vec<Finding>,
}

pub fn doctor(team: &Team, effect: Effect) -> Result<Outcome<Report>> {
    // An inner worktree must go before the one around it, but be made again after it. What this
    // cannot finish is found again below.
    if team.set().is_some_and(|set| !set.layout.is_plain()) {
        let _ = recover::begin(team, effect);
    }
    let mut findings = Vec::new();
    team.in_each(|repository| {
        repository.git()?;
        Doctor {
            repository,
            place: &repository.place,
            effect,
            findings: &mut findings,
        }
        .examine()
    })?;
    let mut doctor = Doctor {
        repository: team.first(),
        place: &RepoPlace::default(),
        effect,
        findings: &mut findings,
    };
    doctor.check_across_repositories(team);
    let unfixed: Vec<&Finding> = findings.iter().filter(|finding| !finding.fixed).collect();
    let problem = StartProblem::DoctorFoundProblems {
        count: unfixed.len(),
        can_fix: effect == Effect::DryRun && unfixed.iter().any(|finding| finding.fixable),
    };
    let error = if unfixed.is_empty() {
        None
    } else {
        Some(Error::from(problem))
    };
    Ok(Outcome::new(Report { findings }, error))
}

impl Doctor<'_> {
    fn examine(&mut self) -> Result<()> {
        // Every other check needs a state that can be read and that is this repository's.
        let Some(state) = self.readable_state()? else {
            return Ok(());
        };
        if !self.check_not_moved(state) {
            return Ok(());
        }
        self.check_unlisted_worktrees()?;
        self.check_interrupted_commands()?;
        self.check_teammates()?;
        Ok(())
    }

    /// Looks at what only a team with several repositories can have wrong.
    fn check_across_repositories(&mut self, team: &Team) {
        let mut problems: Vec<Error> = team.repositories().err().into_iter().collect();
        if let Ok(now) = team.read() {
            problems.extend(now.lost_worktrees(&now.select_in_present(&[]).unwrap_or_default()));
        }
        for error in problems {
            self.advise(
                None,
                error.message(),
                crate::text::join(error.remedies(), " "),
            );
        }
        let half_landed = || multi_repo_move::half_landed(team).unwrap_or_default();
        for problem in half_landed() {
            let settle = || {
                // The lock is released before the landings are looked at again.
                recover::begin(team, Effect::Apply)?;
                Error::all_clear(half_landed())
            };
            self.mend(None, problem.message(), "take back what has landed", settle);
        }
    }

    fn check_interrupted_commands(&mut self) -> Result<()> {
        let repository = self.repository;
        let state = repository.store.read()?;
        let has_dead_move = state
            .moving
            .iter()
            .any(|(run, _)| !repository.is_alive(*run));
        if has_dead_move
            || state
                .worktrees()
                .any(|worktree| needs_recovery(repository, &state, worktree))
        {
            let finish = || recover::recover(repository, Effect::Apply).map(drop);
            self.mend(
                None,
                "a command was cut short".into(),
                "finish its work",
                finish,
            );
        }
        Ok(())
    }

    fn check_teammates(&mut self) -> Result<()> {
        for teammate in self.repository.store.read()?.teammates() {
            let name = Some(&teammate.name);
            match teammate.phase {
                // A failure with one teammate is a finding, and the others are still examined.
                Phase::Ready => {
                    if let Err(error) = self.check_teammate(teammate) {
                        let remedy = match error.remedies().first() {
                            Some(hint) => hint.to_string(),
                            None => "put that right, and run this again".into(),
                        };
                        self.advise(name, error.message(), remedy);
                    }
                }
                Phase::SettingUp { by } if !self.repository.is_alive(by) => {
                    let up = command!["teamtree", "up", teammate.name];
                    self.advise(name, "its `setup` was cut short".into(), up);
                }
                _ => {}
            }
        }
        Ok(())
    }
}
