//! `check` tells which changes of each teammate a merge would refuse, committed or not.

use schemars::JsonSchema;
use serde::Serialize;

use super::{Identity, Outcome, across};
use crate::error::{Error, Result};
use crate::integrate::gate::Violation;
use crate::integrate::{Assessment, Survey};
use crate::names::Name;
use crate::paths::RepoPath;
use crate::problem::Checkout;
use crate::store::{State, Teammate};
use crate::system::processes::Callers;
use crate::team::Repository;

/// The verdict on each teammate.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "CheckReport")]
pub struct Report {
    pub teammates: Vec<Entry>,
}

/// The verdict on one teammate.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "CheckEntry")]
pub struct Entry {
    #[serde(flatten)]
    pub identity: Identity,
    pub passed: bool,
    pub changed: Vec<RepoPath>,
    pub violations: Vec<Violation>,
}

pub fn check(repository: &Repository, names: &[Name]) -> Result<Outcome<Report>> {
    across::each(repository, names, check_here)
}

fn check_here(repository: &Repository, names: &[Name]) -> Result<Outcome<Report>> {
    let state = repository.store.read()?;
    let mates = state.select(names, &repository.team(&state))?;
    let survey = Survey::around(repository, &state, &mates, Callers::Count)?;
    let mut teammates = Vec::new();
    let mut errors = Vec::new();
    for assessment in survey.select(&mates) {
        let refusal = match assessment.status.tip {
            Some(_) => survey.refusal(assessment, &assessment.violations),
            None => Ok(assessment.status.out_of_order()),
        };
        // What could not be inspected does not pass.
        let objection = match refusal {
            Ok(Some(error)) | Err(error) => Some(error),
            Ok(None) => assessment.unknown(),
        };
        teammates.push(Entry {
            identity: assessment.mate().into(),
            passed: objection.is_none(),
            changed: assessment.unlanded.iter().cloned().collect(),
            violations: assessment.violations.clone(),
        });
        if let Some(error) = objection {
            errors.push(error);
        }
    }
    Ok(Outcome::new(Report { teammates }, errors))
}

/// Tells why a teammate that says it is done should go back to work, if it should.
pub fn send_back_reason(
    repository: &Repository,
    state: &State,
    mate: &Teammate,
) -> Result<Option<Error>> {
    let reasons = repository.ask_each(state, mate, |repository, state, mate| {
        Ok(reason_here(repository, state, mate)?.map(|reason| mate.explain(reason)))
    })?;
    Ok(Error::combine(reasons.into_iter().flatten()))
}

fn reason_here(repository: &Repository, state: &State, mate: &Teammate) -> Result<Option<Error>> {
    let survey = Survey::of(repository, state, &[mate], Callers::OnlyTheWork)?;
    let assessment = survey.get(mate)?;
    if let Some(objection) = objection(&survey, assessment)? {
        return Ok(Some(objection));
    }
    let paths = assessment.status.known_uncommitted();
    if paths.is_empty() {
        return Ok(None);
    }
    Ok(Some(Checkout::CommitFirst { paths }.into()))
}

/// Tells why a teammate's work is not fit to hand in, even if all of it were committed.
pub(super) fn objection(survey: &Survey, assessment: &Assessment) -> Result<Option<Error>> {
    // A rival may write anything, but its work is meant to land.
    let violations = if assessment.mate().is_rival {
        survey.violations_on_landing(assessment)
    } else {
        assessment.violations.clone()
    };
    let refusal = survey.refusal(assessment, &violations)?;
    Ok(refusal.or_else(|| assessment.status.out_of_order()))
}
