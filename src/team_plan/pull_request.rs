//! Turns `up NAME --pr N` into the request for a teammate that starts at that pull request.
//!
//! A writer takes on the pull request's own branch, so that `push` updates it. A fork's code is a
//! stranger's, so no `setup` runs on it and no secret is carried to it, unless the user trusts it.

use std::path::Path;

use super::{Request, Setup, origin};
use crate::config::ForgeKind;
use crate::error::{Error, Kind, Result};
use crate::git::{Head, Oid, RemoteBranch, Repo};
use crate::names::{Branch, Name};
use crate::ownership::Mode;
use crate::problem::ForgeProblem;
use crate::store::{PullRequestState, ViewedPullRequest};
use crate::team::{Progress, Repository, Snapshot};
use crate::{forge, remote};

/// The pull request that `up` is to start from.
#[derive(Clone)]
pub struct WantedPullRequest {
    pub number: u64,
    /// By default this is the target's remote, or `origin`.
    pub remote: Option<String>,
    /// Whether a fork's code gets `setup` and the carried files too.
    pub is_trusted: bool,
}

/// What is known of that pull request.
struct Found {
    head: Oid,
    reference: String,
    /// Its branch, if it is open and the remote itself has that.
    branch: Option<Branch>,
    base_branch: Option<Branch>,
    /// Unless something shows that the repository's own people have written it, it counts as a fork's.
    is_from_fork: bool,
}

/// Fetches the pull request, and returns the request with its branch or its commit filled in.
pub fn resolve(now: &Snapshot, request: &Request, wanted: &WantedPullRequest) -> Result<Request> {
    let repository = now.team.first();
    if now.team.set().is_some() || repository.options.is_offline {
        return Err(Error::usage(
            "--pr needs the network, and a team with one repository",
        ));
    }
    let repo = repository.git()?;
    let (label, lead) = origin::team_and_lead(repository, now.first(), request)?;
    let (team_settings, _) =
        origin::team_settings(repository, now.first(), request, label, &lead.top)?;
    let target = match origin::into(repo, request, &team_settings)? {
        Some(into) => repo.remote_of(&into)?,
        None => None,
    };
    let remote = wanted.remote.clone().or(target.map(|target| target.remote));
    let remote = &remote.unwrap_or("origin".into());
    let number = wanted.number;
    let found = find(
        repository,
        &lead.top,
        remote,
        team_settings.settings.forge,
        number,
    )?
    .ok_or(ForgeProblem::NoSuchPullRequest { remote, number })?;
    if !repo.has_commit(found.head)? {
        repo.fetch(&lead.top, remote, std::slice::from_ref(&found.reference))?;
    }

    let mut request = request.clone();
    let is_viewer = |(name, _): &(Name, _)| {
        let teammate = now.first().find(name);
        teammate.is_some_and(|teammate| teammate.viewed.is_some())
    };
    let is_writer =
        request.mode.unwrap_or_default() == Mode::Write && !request.teammates.iter().any(is_viewer);
    let mut base_branch = found.base_branch;
    // A review lands nothing, and needs a target only for its diff. So the lead's upstream will do.
    if base_branch.is_none()
        && request.mode == Some(Mode::ReadOnly)
        && origin::into(repo, &request, &team_settings)?.is_none()
        && let Some(branch) = Head::read(&lead.git_dir)?.branch
    {
        let upstream = repo.remote_of(&branch)?;
        base_branch = upstream
            .filter(|upstream| upstream.remote == *remote)
            .map(|upstream| upstream.branch);
    }
    if request.into.is_none()
        && repo.has_remote(remote)?
        && let Some(branch) = base_branch
    {
        let base = RemoteBranch {
            remote: remote.clone(),
            branch,
        };
        remote::fetch_places(repository, &lead.top, std::slice::from_ref(&base))?;
        request.into = Some(base.tracking());
    }
    let is_for_review =
        origin::into(repo, &request, &team_settings)?.is_some_and(|into| into.is_remote());
    match found.branch {
        Some(branch) if is_writer && is_for_review && request.teammates.len() == 1 => {
            request.branch = Some(branch)
        }
        _ => {
            request.base = Some(found.head.to_string());
            request.viewed = Some(ViewedPullRequest {
                remote: remote.clone(),
                number,
                reference: found.reference,
            });
        }
    }
    if found.is_from_fork && !wanted.is_trusted {
        request.no_carry = true;
        if request.setup == Setup::AsDeclared {
            request.setup = Setup::Skip;
            repository.report(Progress::Notice(&format!(
                "Pull request {number} is from a fork, so it gets no setup and no carried files. For both, remove it and make it again with --trust."
            )));
        }
    }
    Ok(request)
}

fn find(
    repository: &Repository,
    lead: &Path,
    remote: &str,
    kind: Option<ForgeKind>,
    number: u64,
) -> Result<Option<Found>> {
    let repo = repository.git()?;
    let url = repo.url_of(remote)?.unwrap_or(remote.to_owned());
    let asked = forge::detect(&url, kind, lead).and_then(|forge| {
        let answer = forge.pull_request(number)?;
        if answer
            .as_ref()
            .is_some_and(|info| info.state != PullRequestState::Open)
        {
            repository.report(Progress::Notice(&format!(
                "Pull request {number} is no longer open."
            )));
        }
        Ok(answer.map(|info| Found {
            head: info.head,
            reference: forge.head_ref(number),
            branch: (info.state == PullRequestState::Open && !info.is_from_fork)
                .then_some(info.head_branch),
            base_branch: Some(info.base_branch),
            is_from_fork: info.is_from_fork,
        }))
    });
    match asked {
        Ok(Some(found)) => return Ok(Some(found)),
        Err(failure) if failure.is(Kind::ForgeFailed) => {
            repository.report(Progress::Notice(&failure.message()))
        }
        Ok(None) | Err(_) => {}
    }
    find_in_refs(repo, lead, remote, number)
}

/// Without a forge, a pull request is the repository's own if one of its branches is at the same commit.
fn find_in_refs(repo: &Repo, lead: &Path, remote: &str, number: u64) -> Result<Option<Found>> {
    let names = ["pull", "merge-requests"].map(|folder| format!("refs/{folder}/{number}/head"));
    let refs = repo.remote_refs(lead, remote, &[&names[0], &names[1], "refs/heads/*"])?;
    let Some((reference, head)) = refs.iter().find(|(name, _)| names.contains(name)).cloned()
    else {
        return Ok(None);
    };
    let mut branches = Vec::new();
    for (name, tip) in &refs {
        if *tip == head && name.starts_with("refs/heads/") {
            branches.push(Branch::new(name));
        }
    }
    Ok(Some(Found {
        head,
        reference,
        is_from_fork: branches.is_empty(),
        branch: if branches.len() == 1 {
            branches.pop()
        } else {
            None
        },
        base_branch: None,
    }))
}
