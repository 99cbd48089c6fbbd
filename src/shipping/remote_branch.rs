//! What the pushes to a teammate's own branch and to a combined one have in common: where the work
//! goes on the remote, and what others have done there.

use schemars::JsonSchema;
use serde::Serialize;

use super::plan::{first_of_one_target, teammates_named};
use super::{ShipRequest, Unit};
use crate::error::{Error, Result};
use crate::git::{Oid, RemoteBranch};
use crate::integrate::{PushState, RepoStatus, TeamStatus, TeammateStatus};
use crate::names::{Branch, Name};
use crate::place::InRepo;
use crate::problem::{MergeProblem, RemoteProblem};
use crate::store::{PullRequest, Teammate};
use crate::team::{RepoId, Repository};

/// One branch on the remote.
#[derive(Clone, Serialize, JsonSchema)]
pub struct Pushed {
    #[serde(skip_serializing_if = "InRepo::is_none")]
    pub repo: InRepo,
    #[serde(skip)]
    pub repository: RepoId,
    pub remote: String,
    pub branch: Branch,
    /// The name that the branch would have had, if this push found it taken.
    pub instead_of: Option<Branch>,
    /// The branch that its pull request is to be merged into.
    pub base_branch: Branch,
    /// The branch that the work is for in the end.
    #[serde(skip)]
    pub target: RemoteBranch,
    pub teammates: Vec<Name>,
    /// Whether it is a branch of `--together`.
    #[serde(skip)]
    pub is_combined: bool,
    /// Its tip before the push. A new branch has none.
    pub from: Option<Oid>,
    /// Its tip after the push. A dry run of `--together` has none, unless it is up to date.
    pub to: Option<Oid>,
}

impl Pushed {
    /// Describes a push to an open pull request, or else to a free name as near to `wanted` as
    /// there is.
    pub(super) fn aim(
        repo_status: &RepoStatus,
        open: Option<&PullRequest>,
        wanted: &Branch,
        teammates: &[&Teammate],
        tip: Oid,
    ) -> Result<Pushed> {
        let repo = repo_status.history.repo;
        let target = target_on_remote(repo_status.repository, teammates[0])?;
        let place = match open {
            Some(pull_request) => pull_request.place.clone(),
            None => free_place(
                repo_status,
                &repo.push_place(wanted, &target)?,
                &target,
                teammates,
                tip,
            )?,
        };
        let is_renamed = open.is_none() && *wanted != place.branch;
        Ok(Pushed {
            repo: repo_status.repository.place.in_repo(),
            repository: repo_status.repository.id,
            from: repo.tip(&place.tracking())?,
            to: None,
            instead_of: is_renamed.then(|| wanted.clone()),
            base_branch: target.branch.clone(),
            target,
            teammates: teammates
                .iter()
                .map(|teammate| teammate.name.clone())
                .collect(),
            is_combined: false,
            remote: place.remote,
            branch: place.branch,
        })
    }

    pub(super) fn place(&self) -> RemoteBranch {
        RemoteBranch {
            remote: self.remote.clone(),
            branch: self.branch.clone(),
        }
    }
}

/// Checks that all of the teammates' work is for one remote branch, and that no push would go there.
pub fn check_remote_target(
    repository: &Repository,
    teammates: &[&Teammate],
    combined: Option<&Branch>,
) -> Result<()> {
    let first = first_of_one_target(teammates)?;
    if repository.options.is_offline {
        return Err(RemoteProblem::Offline.into());
    }
    let target = target_on_remote(repository, first)?;
    let own_branches = teammates.iter().map(|teammate| teammate.branch());
    for branch in own_branches.chain(combined.cloned()) {
        repository.git()?.check_branch_name(&branch)?;
        if branch == target.branch || branch.is_remote() {
            return Err(RemoteProblem::WouldPushToTarget { branch: &branch }.into());
        }
    }
    Ok(())
}

fn target_on_remote(repository: &Repository, teammate: &Teammate) -> Result<RemoteBranch> {
    let remote = match &teammate.target {
        Some(target) => repository.git()?.remote_of(target)?,
        None => None,
    };
    let example = match remote {
        Some(target) if teammate.ships_by_push() => return Ok(target),
        Some(upstream) => upstream.tracking().to_string(),
        None => "origin/main".into(),
    };
    let (team, name) = (&teammate.team, &teammate.name);
    Err(RemoteProblem::TargetIsLocal {
        team,
        name,
        example,
    }
    .into())
}

/// Finds a name for the remote branch that is not taken by other work, or by an earlier pull
/// request.
fn free_place(
    repo_status: &RepoStatus,
    wanted: &RemoteBranch,
    target: &RemoteBranch,
    teammates: &[&Teammate],
    tip: Oid,
) -> Result<RemoteBranch> {
    let history = &repo_status.history;
    let mut place = wanted.clone();
    for number in 2.. {
        let present = history.repo.tip(&place.tracking())?;
        let mut is_free = match present {
            Some(theirs) => history.repo.contains(tip, theirs)?,
            None => true,
        };
        let is_done_with = |pull_request: &PullRequest| {
            present.is_none() && !pull_request.is_open() && !pull_request.may_have_been_merged()
        };
        for teammate in repo_status.state.teammates() {
            let mut pull_requests = history.pull_requests_of(teammate).iter();
            is_free &= pull_requests
                .all(|pull_request| pull_request.place != place || is_done_with(pull_request));
            is_free &= teammate.branch() != place.branch
                || teammates.iter().any(|own| own.id == teammate.id);
        }
        if is_free && place.branch != target.branch {
            break;
        }
        place.branch = Branch::new(&format!("{}-{number}", wanted.branch));
    }
    Ok(place)
}

/// Refuses work that would undo what others have done to any of the teammate's pull requests.
/// A push to the branch of `combined` goes on top of the review there.
pub(super) fn check_reviews(
    repo_status: &RepoStatus,
    teammate_status: &TeammateStatus,
    combined: Option<&PullRequest>,
) -> Result<()> {
    let history = &repo_status.history;
    let (teammate, work) = (teammate_status.teammate(), teammate_status.work()?);
    let name = &teammate.name;
    for review in history.reviews(teammate, work)? {
        if history.is_half_done(review.pull_request, work)? {
            return Err(RemoteProblem::HoldsStaleCommits { name }.into());
        }
        if combined.is_none_or(|combined| !combined.is_same(review.pull_request)) {
            let tracking = &review.pull_request.place.tracking();
            return Err(RemoteProblem::RemoteHasMore {
                name,
                tracking,
                above: None,
            }
            .into());
        }
    }
    match history.pull_requests_of(teammate).last() {
        Some(pull_request) if history.is_replaced(pull_request, work)? => {
            Err(RemoteProblem::BranchReplaced {
                name,
                git: teammate.git_command(),
                tracking: &pull_request.place.tracking(),
            }
            .into())
        }
        _ => Ok(()),
    }
}

/// Blocks a unit that builds on unpushed work in a repository where it pushes nothing itself.
/// `planned` are the pushes that go before it.
pub(super) fn check_sources_elsewhere(
    team_status: &TeamStatus,
    request: &ShipRequest,
    planned: &[Pushed],
    unit: &mut Unit,
) -> Result<()> {
    if unit.targets.is_empty() {
        return Ok(());
    }
    for repo_status in &team_status.repo_statuses {
        let id = repo_status.repository.id;
        if unit
            .targets
            .iter()
            .any(|target_plan| target_plan.repo_status.repository.id == id)
        {
            continue;
        }
        let stays_unpushed = |name: &&Name| {
            let is_planned =
                |pushed: &Pushed| pushed.repository == id && pushed.teammates.contains(name);
            let push_state = repo_status.find(name).and_then(|source| source.push_state);
            push_state == Some(PushState::Unpushed) && !planned.iter().any(is_planned)
        };
        for teammate_status in repo_status.select(&teammates_named(repo_status, &unit.members)) {
            let name = teammate_status.name();
            let mut missed = repo_status.with_prerequisites(teammate_status)?;
            missed.retain(|other| !unit.members.contains(other) && stays_unpushed(other));
            let problem: Error = match missed.iter().find(|other| request.members.contains(other)) {
                Some(below) => RemoteProblem::HeldUp { name, below }.into(),
                None if missed.is_empty() => continue,
                None => MergeProblem::SourceLeftOut {
                    name,
                    missed,
                    selected: request.members.iter().collect(),
                    by_push: true,
                }
                .into(),
            };
            unit.block(repo_status, [problem]);
        }
    }
    Ok(())
}
