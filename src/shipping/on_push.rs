//! Runs `on-push` once for each new pull request, until it has succeeded for that one.

use std::process::Stdio;

use super::{Pushed, description};
use crate::error::{Error, Result};
use crate::forge::Address;
use crate::hint::Command;
use crate::problem::RemoteProblem;
use crate::remote;
use crate::store::{PullRequest, State, Teammate};
use crate::system::{child, interrupt};
use crate::team::{InRepository, Progress, Repository};

/// Runs `on-push` for this repository's `branches`, and returns the failures. `retry` gives the
/// command that pushes a branch again.
pub fn announce_all(
    repository: &Repository,
    teammates: &[&Teammate],
    branches: &[Pushed],
    retry: &dyn Fn(&Pushed) -> Command,
) -> Vec<Error> {
    let mut failures = Vec::new();
    let mut opened = None;
    for pushed in branches
        .iter()
        .filter(|pushed| pushed.repository == repository.id)
    {
        match announce(repository, pushed, retry) {
            Ok(true) => opened = Some(pushed),
            Ok(false) => {}
            Err(failure) => failures.push(failure),
        }
    }
    if let Some(pushed) = opened {
        failures.extend(remote::look_up_pull_requests(repository, &pushed.target, teammates).err());
    }
    failures
        .into_iter()
        .map(|failure| failure.in_repository(repository))
        .collect()
}

/// Runs `on-push` for one branch if that is due, and tells whether the script has run.
fn announce(
    repository: &Repository,
    pushed: &Pushed,
    retry: &dyn Fn(&Pushed) -> Command,
) -> Result<bool> {
    let state = repository.store.read()?;
    let teammate = state.get(&pushed.teammates[0])?;
    let is_due = |pull_request: &PullRequest| {
        pull_request.is_open() && !pull_request.is_announced && pull_request.place == pushed.place()
    };
    if !teammate.pull_requests.iter().any(is_due) {
        return Ok(false);
    }
    let script = &state.settings(teammate).on_push;
    if let Some(script) = script
        && let Some(status) = run_script(repository, &state, teammate, pushed, script)?
    {
        let problem = RemoteProblem::OnPushFailed {
            again: retry(pushed),
            branch: &pushed.branch,
            cause: format!("on-push failed with status {status}"),
        };
        return Err(problem.into());
    }
    repository.store.update(|state| {
        for pull_request in state
            .teammates
            .iter_mut()
            .flat_map(|teammate| &mut teammate.pull_requests)
        {
            pull_request.is_announced |= is_due(pull_request);
        }
        Ok(script.is_some())
    })
}

/// Runs the script, and returns its exit status if it has failed.
fn run_script(
    repository: &Repository,
    state: &State,
    teammate: &Teammate,
    pushed: &Pushed,
    script: &str,
) -> Result<Option<u8>> {
    let mut head = pushed.branch.to_string();
    if pushed.remote != pushed.target.remote
        && let Some(fork) = repository.git()?.url_of(&pushed.remote)?
        && let Some(owner) = Address::of(&fork).and_then(|address| address.owner())
    {
        head = format!("{owner}:{head}");
    }
    let mut command = child::command("sh", &teammate.path);
    command
        .args(["-e", "-c", script])
        .envs(teammate.own_environment(state))
        .envs(description::variables(repository, state, pushed)?)
        .env("TEAMTREE_BRANCH", pushed.branch.as_str())
        .env("TEAMTREE_HEAD", head)
        .env("TEAMTREE_BASE_BRANCH", pushed.base_branch.as_str())
        .stdin(Stdio::null());
    let show = |line: &[u8]| repository.report(Progress::Output(&teammate.name, line));
    let finished = child::follow(&mut command, &show, &interrupt::requested)?;
    // gh, glab and tea all fail with these words if the branch has a pull request.
    let exists = |line: &str| line.contains("request") && line.contains("already exists");
    if finished.status.success() || finished.tail.lines().any(exists) {
        return Ok(None);
    }
    Ok(Some(child::exit_code(finished.status)))
}
