//! Commits a teammate's uncommitted work for it, as `--commit` and `done` ask.

use crate::agents::record::Stage;
use crate::agents::{AgentRecord, Ending};
use crate::error::{Error, Result};
use crate::integrate::{RepoStatus, TeamStatus, TeammateStatus};
use crate::names::Name;
use crate::paths::RepoPath;
use crate::place::TeamPath;
use crate::problem::CheckoutProblem;
use crate::safety::displaced;
use crate::system::processes::Callers;
use crate::team::{
    Effect, InRepository, Member, MemberWorktree, Progress, RepoId, Repository, Snapshot,
    teammates_in,
};
use crate::text;

/// The files that have been committed for each teammate, in all repositories.
#[derive(Default)]
pub struct Committed {
    by_worktree: Vec<CommittedFiles>,
}

struct CommittedFiles {
    name: Name,
    repository: RepoId,
    paths: Vec<RepoPath>,
}

impl Committed {
    /// Lists a teammate's files in one repository.
    pub fn in_worktree(&self, name: &Name, repository: &Repository) -> &[RepoPath] {
        let is_of_worktree =
            |files: &&CommittedFiles| files.name == *name && files.repository == repository.id;
        self.by_worktree
            .iter()
            .find(is_of_worktree)
            .map_or(&[], |files| &files.paths)
    }

    pub fn of(&self, member: &Member) -> Vec<TeamPath> {
        let mut all = Vec::new();
        for MemberWorktree { repository, .. } in &member.worktrees {
            all.extend(
                repository
                    .place
                    .paths(self.in_worktree(member.name, repository)),
            );
        }
        all
    }
}

/// Commits what these members have left and may write. The repositories' hooks run, as for any commit.
pub fn commit_all(
    snapshot: &Snapshot,
    members: &[Member],
    message: Option<&str>,
    effect: Effect,
) -> Result<Committed> {
    let mut committed = Committed::default();
    for repo_status in &TeamStatus::around(snapshot, members, Callers::Count)?.repo_statuses {
        let repository = repo_status.repository;
        for teammate_status in repo_status.select(&teammates_in(members, repository)) {
            let paths = commit_for(repository, repo_status, teammate_status, message, effect);
            committed.by_worktree.push(CommittedFiles {
                name: teammate_status.name().clone(),
                repository: repository.id,
                paths: paths.in_repository(repository)?,
            });
        }
    }
    Ok(committed)
}

/// Commits what one teammate has left and may write, and lists those files.
pub(super) fn commit_for(
    repository: &Repository,
    repo_status: &RepoStatus,
    teammate_status: &TeammateStatus,
    message: Option<&str>,
    effect: Effect,
) -> Result<Vec<RepoPath>> {
    let (repo, worktree, name) = (
        repository.git()?,
        &teammate_status.worktree,
        teammate_status.name(),
    );
    let paths = repo_status.committable(teammate_status)?;
    let Some(selection) = worktree.select(|change| paths.contains(&change.path)) else {
        return Ok(Vec::new());
    };
    if effect == Effect::Apply {
        worktree.prove(repository)?;
        displaced::keep_staged(repo, worktree, &paths)?;
        let message = match message {
            Some(message) => message.to_owned(),
            None => message_of_agent(repository, repo_status, teammate_status)?,
        };
        if let Err(cause) = selection.commit(repo, &message) {
            // A commit that runs no hook shows whether git can commit at all, as with a signature.
            let tree = repo.tree_of(selection.head)?;
            return Err(
                match repo.commit(selection.work_tree, tree, &[], &message) {
                    Ok(_) => Error::from(CheckoutProblem::CommitRefused { name, cause }).of_teammate(name),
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
    repo_status: &RepoStatus,
    teammate_status: &TeammateStatus,
) -> Result<String> {
    let record = AgentRecord::read(&repository.agents_git_dir(teammate_status.teammate())?)
        .unwrap_or_default();
    if let Some(message) = record.commit_message() {
        let target = teammate_status.work()?.target;
        if repo_status
            .secrets()
            .values_in(repository.git()?, target, message.as_bytes())?
            .is_empty()
        {
            return Ok(text::without_nul(&message));
        }
    }
    Ok(format!(
        "Commit the remaining work of {}",
        teammate_status.name()
    ))
}

/// Commits what agents that are done have left, in all repositories, and says so.
pub fn commit_leftovers(snapshot: &Snapshot, members: &[Member]) -> Result<()> {
    let committed = commit_all(snapshot, members, None, Effect::Apply)?;
    for member in members {
        let paths = committed.of(member);
        if paths.is_empty() {
            continue;
        }
        let notice = format!("committed what it had left: {}", text::list(paths));
        snapshot
            .team
            .report(Progress::Output(member.name, notice.as_bytes()));
        let MemberWorktree {
            repository,
            teammate,
            ..
        } = member.worktrees[0];
        // An agent that had said `done` has failed only for lack of this commit.
        AgentRecord::update(&repository.agents_git_dir(teammate)?, |record| {
            if record.done.is_some() && record.run.stage == Stage::Ended(Ending::Failed) {
                (record.run.stage, record.run.why) = (Stage::Ended(Ending::Done), None);
            }
        })?;
    }
    Ok(())
}
