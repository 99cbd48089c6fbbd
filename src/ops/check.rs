//! `check`: what the merge gate would hold against each teammate, committed or not.

use schemars::JsonSchema;
use serde::Serialize;

use super::{Identity, Outcome};
use crate::error::Result;
use crate::integrate::Survey;
use crate::integrate::gate::Violation;
use crate::names::Name;
use crate::paths::RepoPath;
use crate::system::processes::Callers;
use crate::workspace::Workspace;

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "CheckReport")]
pub struct Report {
    pub teammates: Vec<Entry>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "CheckEntry")]
pub struct Entry {
    #[serde(flatten)]
    pub identity: Identity,
    pub passed: bool,
    pub changed: Vec<RepoPath>,
    pub violations: Vec<Violation>,
}

pub fn check(ws: &Workspace, names: &[Name]) -> Result<Outcome<Report>> {
    let state = ws.store.read()?;
    let mates = state.select(names, &ws.team(&state))?;
    let survey = Survey::around(ws, &state, &mates, Callers::Count)?;
    let (mut teammates, mut errors) = (Vec::new(), Vec::new());
    for assessment in survey.select(&mates) {
        let unseen = assessment
            .status
            .worktree
            .is_err()
            .then(|| assessment.status.out_of_order())
            .flatten();
        let objection = survey.refusal(assessment, &assessment.violations)?;
        let objection = objection
            .or(assessment.tangle.clone())
            .or(assessment.fault.clone())
            .or(unseen);
        teammates.push(Entry {
            identity: assessment.mate().into(),
            passed: objection.is_none(),
            changed: assessment.unlanded.iter().cloned().collect(),
            violations: assessment.violations.clone(),
        });
        errors.extend(objection);
    }
    Ok(Outcome::new(Report { teammates }, errors))
}

/// Tells why a teammate that says it is done should go back to work, if it should.
pub fn send_back_reason(
    ws: &Workspace,
    state: &crate::store::State,
    mate: &crate::store::Teammate,
) -> Result<Option<crate::error::Error>> {
    let survey = Survey::of(ws, state, &[mate], Callers::Count)?;
    let assessment = &survey.assessments[0];
    if let Some(refusal) = survey.refusal(assessment, &assessment.violations)? {
        return Ok(Some(refusal));
    }
    let paths = assessment.status.uncommitted();
    let commit = crate::hint::Hint::run("To commit it", mate.git().args(["add", "--all"]))
        .then(mate.git().args(["commit", "-m", "MESSAGE"]));
    Ok((!paths.is_empty()).then(|| {
        crate::error::Error::unfinished(format!(
            "you have uncommitted work in {}",
            crate::text::list(paths)
        ))
        .hint(commit)
    }))
}
