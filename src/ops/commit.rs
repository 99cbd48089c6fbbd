//! Commits a teammate's uncommitted work for it, as `--commit` and `done` ask.

use super::merge::Options;
use crate::agents::record::Stage;
use crate::agents::{AgentRecord, Ending};
use crate::error::{Error, Result};
use crate::integrate::{Assessment, Survey, Uncommitted};
use crate::names::Name;
use crate::paths::RepoPath;
use crate::problem::Checkout;
use crate::safety::displaced;
use crate::store::{State, Teammate};
use crate::system::processes::Callers;
use crate::team::{Effect, Progress, Repository};
use crate::text;

/// Applies `--commit`, if it was given. The repository's hooks run, as for any commit.
pub(super) fn commit_all(
    repository: &Repository,
    state: &State,
    mates: &[&Teammate],
    options: &Options,
    effect: Effect,
) -> Result<Vec<(Name, Vec<RepoPath>)>> {
    let mut committed = Vec::new();
    if options.uncommitted == Uncommitted::Stops {
        return Ok(committed);
    }
    let survey = Survey::around(repository, state, mates, Callers::Count)?;
    for assessment in survey.select(mates) {
        let paths = commit_for(
            repository,
            &survey,
            assessment,
            options.message.as_deref(),
            effect,
        )?;
        if !paths.is_empty() {
            committed.push((assessment.name().clone(), paths));
        }
    }
    Ok(committed)
}

/// Commits what one teammate has left and may write, and lists those files.
pub(super) fn commit_for(
    repository: &Repository,
    survey: &Survey,
    assessment: &Assessment,
    message: Option<&str>,
    effect: Effect,
) -> Result<Vec<RepoPath>> {
    let (repo, status, name) = (repository.git()?, &assessment.status, assessment.name());
    let paths = survey.committable(assessment)?;
    let Some(selection) = status.select(|change| paths.contains(&change.path)) else {
        return Ok(Vec::new());
    };
    if effect == Effect::Apply {
        status.prove(repository)?;
        displaced::keep_staged(repo, status, &paths)?;
        let message = match message {
            Some(message) => message.to_owned(),
            None => message_of_agent(repository, survey, assessment)?,
        };
        if let Err(cause) = selection.commit(repo, &message) {
            // A commit that runs no hook shows whether git can commit at all, as with a signature.
            let tree = repo.tree_of(selection.head)?;
            return Err(
                match repo.commit(selection.work_tree, tree, &[], &message) {
                    Ok(_) => Error::from(Checkout::CommitRefused { name, cause }).of_teammate(name),
                    Err(_) => cause.within(format!("cannot commit for {name}")).hint(
                        "Git cannot commit here at all. The work is kept, so set git right and run this again.",
                    ),
                },
            );
        }
    }
    Ok(paths.into_iter().collect())
}

/// Returns the agent's summary or its task, unless there is neither or it has a secret in it.
fn message_of_agent(
    repository: &Repository,
    survey: &Survey,
    assessment: &Assessment,
) -> Result<String> {
    let record =
        AgentRecord::read(&repository.agents_admin(assessment.mate())?).unwrap_or_default();
    if let Some(message) = record.commit_message() {
        let target = assessment.work()?.target;
        if survey
            .secrets()
            .values_in(repository.git()?, target, message.as_bytes())?
            .is_empty()
        {
            return Ok(text::without_nul(&message));
        }
    }
    Ok(format!(
        "Commit the remaining work of {}",
        assessment.name()
    ))
}

/// Commits what agents that are done have left, in all repositories, and says so.
pub(super) fn commit_leftovers(repository: &Repository, mates: &[&Teammate]) -> Result<()> {
    let options = Options {
        uncommitted: Uncommitted::Joins,
        ..Options::default()
    };
    for part in repository.parts()? {
        let state = part.store.read()?;
        let mates: Vec<&Teammate> = mates
            .iter()
            .filter_map(|mate| state.find(&mate.name))
            .collect();
        for (name, paths) in commit_all(part, &state, &mates, &options, Effect::Apply)? {
            let paths = paths.iter().map(|path| format!("{}{path}", part.prefix()));
            let news = format!("committed what it had left: {}", text::list(paths));
            repository.report(Progress::Output(&name, news.as_bytes()));
            // An agent that had said `done` has failed only for lack of this commit.
            AgentRecord::update(&part.agents_admin(state.get(&name)?)?, |record| {
                if record.done.is_some() && record.run.stage == Stage::Ended(Ending::Failed) {
                    (record.run.stage, record.run.why) = (Stage::Ended(Ending::Done), None);
                }
            })?;
        }
    }
    Ok(())
}
