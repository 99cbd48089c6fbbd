//! Tells whether a teammate's work is fit to hand in, and commits what its agent has left.

use super::commit;
use crate::error::{Error, Kind, Result};
use crate::integrate::{Assessment, Survey};
use crate::place::TeamPath;
use crate::problem::{Checkout, Secret};
use crate::store::{State, Teammate};
use crate::system::processes::Callers;
use crate::team::{Effect, InRepository, Repository};

/// Tells why a teammate that says it is done should go back to work, if it should.
pub fn send_back_reason(
    repository: &Repository,
    state: &State,
    mate: &Teammate,
) -> Result<Option<Error>> {
    let reasons = repository.ask_each(state, mate, |repository, state, mate| {
        Ok(reason_in(repository, state, mate)?.map(|reason| reason.in_repository(repository)))
    })?;
    Ok(Error::combine(reasons.into_iter().flatten()))
}

fn reason_in(repository: &Repository, state: &State, mate: &Teammate) -> Result<Option<Error>> {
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
fn objection(survey: &Survey, assessment: &Assessment) -> Result<Option<Error>> {
    // A rival may write anything, but its work is meant to land.
    let violations = if assessment.mate().is_rival {
        survey.violations_on_landing(assessment)
    } else {
        assessment.violations.clone()
    };
    let refusal = survey.refusal(assessment, &violations)?;
    Ok(refusal.or_else(|| assessment.status.out_of_order()))
}

/// Commits a teammate's uncommitted files in all of its worktrees, and lists them. It fails if the
/// work could not land as it is.
pub fn commit_what_is_left(
    repository: &Repository,
    state: &State,
    mate: &Teammate,
    effect: Effect,
) -> Result<Vec<TeamPath>> {
    let commit_in = |repository: &Repository, state: &State, mate: &Teammate| {
        // Only the others' work shows whether a file that it would claim is contested.
        let mut survey = if mate.rights.claims_by_writing() && effect == Effect::DryRun {
            Survey::around(repository, state, &[mate], Callers::OnlyTheWork)?
        } else {
            Survey::of(repository, state, &[mate], Callers::OnlyTheWork)?
        };
        if effect == Effect::Apply && survey.get(mate)?.status.is_merge_resolved() {
            survey.get(mate)?.status.prove(repository)?;
            mate.work_tree().conclude_merge()?;
            survey = Survey::of(repository, state, &[mate], Callers::OnlyTheWork)?;
        }
        let assessment = survey.get(mate)?;
        Error::all_clear(objection_to_commit(&survey, assessment)?)?;
        let paths = match effect {
            Effect::Apply => commit::commit_for(repository, &survey, assessment, None, effect)?,
            Effect::DryRun => assessment.status.known_uncommitted(),
        };
        Ok(repository.place.paths(&paths))
    };
    Ok(repository.ask_each(state, mate, commit_in)?.concat())
}

/// Tells why the uncommitted work could not be committed and handed in.
fn objection_to_commit(survey: &Survey, assessment: &Assessment) -> Result<Option<Error>> {
    if let Some(objection) = objection(survey, assessment)? {
        // An agent that cannot sign can resolve a conflict, but not commit the merge.
        let lacks_only_the_commit =
            objection.is(Kind::MidOperation) && assessment.status.is_merge_resolved();
        if !lacks_only_the_commit {
            return Ok(Some(objection));
        }
    }
    let leaks = &survey.uncommitted_secrets(assessment)?;
    if !leaks.is_empty() {
        let name = assessment.name();
        return Ok(Some(Secret::SecretCopied { name, leaks }.into()));
    }
    let status = &assessment.status;
    if status
        .known_changes()
        .iter()
        .all(|change| change.can_be_committed())
    {
        return Ok(None);
    }
    Ok(status.unfinished())
}
