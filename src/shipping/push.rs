//! Pushes verified work, and records that. A remote branch moves only if it is still where the fetch
//! saw it.
//!
//! A crash may come between the push and its record. So each teammate first notes the pull request
//! as it is to be, and the next command looks whether that has reached the remote.

use std::path::Path;

use super::build::{BuiltTarget, Payload};
use super::{Pushed, Verified};
use crate::checkout::worktree_config;
use crate::error::{Error, Result};
use crate::git::{Oid, PushHook, RefChange, RemoteUpdate, Repo, WorkTree};
use crate::hint::{Command, Hint};
use crate::integrate::RepoStatus;
use crate::store::journal::step;
use crate::store::{PullRequest, Teammate, log};
use crate::team::{InRepository, Progress, Repository};
use crate::trial::{Trial, TrialSetting};
use crate::{command, text};

/// A teammate whose work a push has, with its pull request as it is to be after the push.
pub(super) struct PushRecord<'a> {
    pub teammate: &'a Teammate,
    pub pull_request: PullRequest,
}

impl Verified<'_> {
    /// Pushes, and lists the remote branches that have the work now. After a failure, those may be
    /// some of them.
    pub fn push(self) -> (Vec<Pushed>, Result<()>) {
        let built = self.into_built();
        let mut done = built.up_to_date;
        let check = |target_plan: &BuiltTarget| {
            check_still_offered(target_plan).in_repository(target_plan.repo_status.repository)
        };
        if let Err(refusal) = built.targets.iter().try_for_each(check) {
            return (done, Err(refusal));
        }
        let mut failures = Vec::new();
        for target_plan in &built.targets {
            match push_to_target(target_plan, &built.setting)
                .in_repository(target_plan.repo_status.repository)
            {
                Ok(pushed) => done.extend(pushed),
                Err(failure) => failures.push(failure),
            }
        }
        (done, Error::all_clear(failures))
    }
}

/// Fails if a teammate has taken back a commit that is about to be pushed for it.
fn check_still_offered(target_plan: &BuiltTarget) -> Result<()> {
    for step in &target_plan.route.steps {
        let is_pushed_for = match &target_plan.payload {
            Payload::OwnBranch(pushed) => pushed.teammates.contains(&step.teammate.name),
            Payload::CombinedBranch { combined, .. } => combined.is_selected(&step.teammate.name),
            Payload::Landing(_) | Payload::Nothing => false,
        };
        if is_pushed_for {
            step.check_still_offered(target_plan.repo_status.repository, "the push")?;
        }
    }
    Ok(())
}

fn push_to_target(target_plan: &BuiltTarget, setting: &TrialSetting) -> Result<Option<Pushed>> {
    let repo_status = target_plan.repo_status;
    match &target_plan.payload {
        Payload::OwnBranch(pushed) => {
            let teammate = repo_status.state.get(&pushed.teammates[0])?;
            let work = repo_status.get(teammate)?.work()?;
            let tip = pushed.to.unwrap_or(work.tip);
            let mut pull_request = match repo_status.history.own_pull_request(teammate)? {
                Some(open) => open.clone(),
                None => PullRequest::new(pushed.place(), work.target, tip),
            };
            pull_request.note_push(tip);
            send(
                repo_status,
                pushed,
                &teammate.path,
                vec![PushRecord {
                    teammate,
                    pull_request,
                }],
            )?;
            Ok(Some(pushed.clone()))
        }
        Payload::CombinedBranch {
            pushed,
            combined,
            work,
            tip,
        } => {
            let records = combined.record(&target_plan.route, pushed, *work, *tip)?;
            send_from_trial(repo_status, setting, pushed, records, *tip)?;
            Ok(Some(pushed.clone()))
        }
        Payload::Landing(_) | Payload::Nothing => Ok(None),
    }
}

/// No teammate has the combined work checked out, so a `pre-push` hook gets a trial worktree.
fn send_from_trial(
    repo_status: &RepoStatus,
    setting: &TrialSetting,
    pushed: &Pushed,
    records: Vec<PushRecord>,
    tip: Oid,
) -> Result<()> {
    let (repository, model) = (repo_status.repository, records[0].teammate);
    let lead = repository.lead_of(model)?.top;
    if !WorkTree(&lead).has_pre_push_hook()? {
        return send(repo_status, pushed, &lead, records);
    }
    let setting = setting.clone().with(repository, tip);
    let mut trial = Trial::open(&setting, model)?;
    trial.switch_to(&setting)?;
    trial.set_up()?;
    let outcome = send(
        repo_status,
        pushed,
        &trial.worktree_of(repository)?.path,
        records,
    );
    trial.note_as_left()?;
    outcome
}

/// Suggests the other remotes, after a first push to the target's own remote has failed.
fn hints_at_forks(repo: &Repo, teammate: &Teammate, pushed: &Pushed) -> Result<Vec<Hint>> {
    let target = match &teammate.target {
        Some(target) => repo.remote_of(target)?,
        None => None,
    };
    if pushed.from.is_some() || target.is_none_or(|target| target.remote != pushed.remote) {
        return Ok(Vec::new());
    }
    let mut others = repo.remotes()?;
    others.retain(|remote| *remote != pushed.remote);
    let hint = |fork: &String| {
        let text = format!(
            "If you may not write to {}, and {fork} is your fork",
            pushed.remote
        );
        Hint::run(
            text,
            Command::git_in_lead().args(["config", "remote.pushDefault", fork]),
        )
        .then(command!["teamtree", "push"].args(&pushed.teammates))
    };
    Ok(others.iter().take(text::LISTED).map(hint).collect())
}

/// Pushes one branch from `checkout`. There is one of the `records` for each of its teammates.
fn send(
    repo_status: &RepoStatus,
    pushed: &Pushed,
    checkout: &Path,
    mut records: Vec<PushRecord>,
) -> Result<()> {
    let repository = repo_status.repository;
    let history = &repo_status.history;
    let (first, to) = (records[0].teammate, records[0].pull_request.last_synced_tip);
    history.save(repository)?;
    repository.store.update(|state| {
        for PushRecord {
            teammate,
            pull_request,
        } in &mut records
        {
            let work = repo_status.get(teammate)?.work()?;
            let commits = history
                .merger
                .not_held(&work.commits_to_land(), &[work.context.commit])?;
            let teammate = state.by_id_mut(teammate.id)?;
            // On the remote, a commit that no reflog names would pass for a reviewer's.
            teammate
                .remade
                .extend(history.own_among(teammate, &commits)?);
            pull_request.shares = teammate.rights.shares.clone();
            teammate.pushing = Some(pull_request.clone());
        }
        Ok(())
    })?;

    step();
    repository.report(Progress::Working(&format!("Pushing to {}", pushed.remote)));
    let show = |line: &[u8]| repository.report(Progress::Output(&first.name, line));
    let update = RemoteUpdate {
        reference: pushed.branch.reference(),
        expected: pushed.from,
        to,
    };
    let hook = PushHook::RunsIn(checkout, &show);
    let outcome = history.repo.push(
        &repository.lead_of(first)?.top,
        &pushed.remote,
        &update,
        hook,
    );
    if let Err(error) = outcome {
        let error = error.within(format!("{} is not pushed", pushed.branch));
        return Err(error.hints(hints_at_forks(history.repo, first, pushed)?));
    }
    step();

    // Git does not track the branch in a clone of a single one.
    history
        .repo
        .change_refs([RefChange::Set(pushed.place().tracking().reference(), to)])?;
    repository.log(
        repo_status.state,
        log::Kind::Push,
        format!("{} to {}", pushed.branch, pushed.remote),
    );
    repository.store.update(|state| {
        for teammate in &mut state.teammates {
            match records
                .iter()
                .find(|record| record.teammate.id == teammate.id)
            {
                Some(PushRecord { pull_request, .. }) => {
                    pull_request.clone().put_into(&mut teammate.pull_requests);
                    teammate.pushing = None;
                }
                // Its work has come off a combined branch.
                None => teammate.pull_requests.retain(|known| {
                    known.combined.is_none() || !known.is_same(&records[0].pull_request)
                }),
            }
        }
        Ok(())
    })
}

impl Pushed {
    /// Makes a plain `git pull` and `git push` in the teammate's worktree use this remote branch.
    pub fn track(&self, repository: &Repository, teammate: &Teammate) -> Result<()> {
        let place = self.place();
        repository.git()?.set_upstream(&teammate.branch(), &place)?;
        worktree_config::direct_pushes(repository, teammate, Some(&place))
    }
}
