//! Choosing a new teammate's branch.
//!
//! It is `teamtree/NAME` unless the user names another. A named branch that exists already is taken
//! on, even if only the remote has it. The teammate starts at its tip, and its commits count as the
//! teammate's work, unless others have pushed them to its pull request.

use super::Request;
use super::adopt::Adoption;
use crate::command;
use crate::error::Result;
use crate::git::{BranchUse, Head, Location, Oid, RemoteBranch, Repo};
use crate::hint::Command;
use crate::hint::Hint;
use crate::names::Branch;
use crate::problem::{RemoteProblem, StartProblem};
use crate::store::{Phase, PullRequest, State, Teammate};
use crate::team::Repository;
use crate::text;

/// Refuses a `--branch` that is not for exactly one teammate, or that would change one's branch.
pub fn check_request(state: &State, request: &Request) -> Result<()> {
    let Some(branch) = &request.branch else {
        return Ok(());
    };
    match &request.teammates[..] {
        [(name, _)] if state.find(name).is_none_or(|old| old.branch() == *branch) => Ok(()),
        _ => Err(RemoteProblem::BranchNeedsOne.into()),
    }
}

/// Gives a new teammate its branch, and moves its base to where an existing branch has forked.
pub fn assign(
    repository: &Repository,
    state: &State,
    teammate: &mut Teammate,
    typed: Option<&Branch>,
    adoption: Option<&Adoption>,
) -> Result<()> {
    let typed = adoption
        .and_then(|adoption| adoption.branch.as_ref())
        .or(typed);
    let branch = &match typed {
        Some(typed) => typed.clone(),
        None => with_user(
            repository,
            state.settings(teammate).branch_of(&teammate.name),
        )?,
    };
    if typed.is_none() && adoption.is_none() && *branch == teammate.name.branch() {
        return Ok(());
    }
    let repo = repository.git()?;
    repo.check_branch_name(branch)?;
    repo.check_branch_spelling(branch)?;
    if let Some(why) = why_not_allowed(repo, state, teammate, branch)? {
        return Err(RemoteProblem::BranchNotAllowed { branch, why }.into());
    }
    match repo.use_of(branch, &[&teammate.lead])? {
        BranchUse::Free => {}
        BranchUse::CheckedOut(checkout) if checkout.top == *teammate.path => {}
        BranchUse::CheckedOut(checkout) if checkout.git_dir != checkout.common => {
            let (name, path) = (&teammate.name, &checkout.top);
            return Err(StartProblem::BranchInWorktree { name, branch, path }.into());
        }
        _ => {
            let why = "it is checked out elsewhere";
            return Err(RemoteProblem::BranchNotAllowed { branch, why }.into());
        }
    }
    teammate.branch_name = Some(branch.clone());

    let local_tip = adoption.map(|adoption| adoption.tip).or(repo.tip(branch)?);
    // A name from the team file may well be a colleague's too, so only a typed one is looked for.
    let remote = if typed.is_some() {
        on_remote(repo, branch, teammate.target.as_ref())?
    } else {
        None
    };
    let Some(tip) = local_tip.or(remote.as_ref().map(|(_, tip)| *tip)) else {
        return Ok(());
    };
    if let Some((place, remote_tip)) = remote
        && teammate.ships_by_push()
        && repo.contains(remote_tip, tip)?
        && !repo.contains(teammate.base, remote_tip)?
    {
        let pull_request = adopted_pull_request(repo, place, teammate.base, remote_tip)?;
        teammate.pull_requests.push(pull_request);
    }
    let forks = repo.merge_bases(teammate.base, tip)?;
    teammate.base = *forks
        .first()
        .ok_or_else(|| repo.unrelated(teammate.base, tip))?;
    let base = teammate.base;
    for import in &mut teammate.imports {
        import.commit = base;
    }
    teammate.has_adopted_branch = true;
    if let Phase::Creating { makes_branch, .. } = &mut teammate.phase {
        *makes_branch =
            local_tip.is_none() || adoption.is_some_and(|adoption| adoption.branch.is_none());
    }
    Ok(())
}

/// Records a remote branch as a pull request, in which the user's commits are the teammate's work.
fn adopted_pull_request(
    repo: &Repo,
    place: RemoteBranch,
    base: Oid,
    remote_tip: Oid,
) -> Result<PullRequest> {
    let mut pull_request = PullRequest::new(place, base, remote_tip);
    // A user without an identity has written nothing.
    let email = repo.own_email().unwrap_or_default();
    for commit in repo.commits_only_in(remote_tip, &[base])? {
        let (author_email, _) = &repo.signature(commit)?.written;
        if author_email == email.as_bytes() {
            pull_request.adopted.push(commit);
        }
    }
    Ok(pull_request)
}

/// Puts the first part of the user's mail address in the place of `{user}`.
fn with_user(repository: &Repository, branch: Branch) -> Result<Branch> {
    if !branch.as_str().contains("{user}") {
        return Ok(branch);
    }
    let email = repository
        .git()?
        .own_email()
        .map_err(|_| RemoteProblem::NoUserForBranch)?;
    let (user, host) = email.split_once('@').unwrap_or((&email, ""));
    // GitHub's private addresses have a number in front, as in `1234+ada@users.noreply.github.com`.
    let user = match user.split_once('+') {
        Some((_, name)) if host.starts_with("users.noreply.") => name,
        Some((name, _)) => name,
        None => user,
    };
    let words = user.split(|letter: char| !letter.is_alphanumeric() && letter != '_');
    let user = text::join(words.filter(|word| !word.is_empty()), "-").to_lowercase();
    if user.is_empty() {
        return Err(RemoteProblem::NoUserForBranch.into());
    }
    Ok(Branch::new(&branch.as_str().replace("{user}", &user)))
}

/// Lists where a branch may be: where git would push it, and beside the target.
pub fn places(repo: &Repo, branch: &Branch, target: Option<&Branch>) -> Result<Vec<RemoteBranch>> {
    let Some(target) = target else {
        return Ok(Vec::new());
    };
    let Some(remote_target) = repo.remote_of(target)? else {
        return Ok(Vec::new());
    };
    let mut places = repo.places_of(branch, &remote_target)?;
    places.push(remote_target.beside(branch));
    Ok(places)
}

/// Finds a branch on a remote, as it was last fetched.
pub fn on_remote(
    repo: &Repo,
    branch: &Branch,
    target: Option<&Branch>,
) -> Result<Option<(RemoteBranch, Oid)>> {
    for place in places(repo, branch, target)? {
        if let Some(tip) = repo.tip(&place.tracking())? {
            return Ok(Some((place, tip)));
        }
    }
    Ok(None)
}

/// Says why the teammate may not have this branch, if it may not.
fn why_not_allowed(
    repo: &Repo,
    state: &State,
    teammate: &Teammate,
    branch: &Branch,
) -> Result<Option<&'static str>> {
    let mut targets: Vec<Branch> = state
        .teammates()
        .chain([teammate])
        .filter_map(|teammate| teammate.target.clone())
        .collect();
    if let Some(target) = &teammate.target {
        targets.extend(repo.remote_of(target)?.map(|remote| remote.branch));
    }
    let case = repo.case_of_branches()?;
    let is_same = |other: &Branch| case.same(other.reference(), branch.reference());
    Ok(if repo.target_named(branch)?.is_remote() {
        Some("it is named like a remote's branch")
    } else if targets.iter().any(is_same) {
        Some("it is a target")
    } else if state.worktrees().any(|other| is_same(&other.branch())) {
        Some("another teammate has it")
    } else {
        None
    })
}

/// Says so if a local target lacks commits of its upstream, or is merely an older state of HEAD.
pub fn target_behind_hint(repo: &Repo, lead: &Location, into: &Branch) -> Result<Option<Hint>> {
    let Some(tip) = repo.tip(into)? else {
        return Ok(None);
    };
    if into.is_remote() {
        return Ok(None);
    }
    let upstream = repo
        .upstream(into)
        .map(|upstream| (Branch::new(&upstream.reference), upstream.tip));
    let head = Head::read(&lead.git_dir)?;
    for (other, other_tip) in upstream.into_iter().chain(head.branch.zip(head.commit)) {
        let lacking = repo.commits_only_in(other_tip, &[tip])?.len();
        if lacking > 0 {
            let commits = text::count(lacking, "commit");
            let text = format!(
                "{into} is {commits} behind {other}, and the teammates lack them too. To see them"
            );
            return Ok(Some(Hint::run(
                text,
                Command::git_in_lead()
                    .arg("log")
                    .arg(format!("{into}..{other}")),
            )));
        }
    }
    Ok(None)
}

/// Points out a branch that has a new teammate's name. Other tools would have checked that out.
pub fn same_name_hint(repo: &Repo, teammate: &Teammate) -> Result<Option<Hint>> {
    let name = &teammate.name;
    let branch = &Branch::new(name.as_str());
    let is_chosen = teammate.has_adopted_branch || teammate.branch() == *branch;
    if is_chosen || teammate.multi_repo.is_some() || teammate.target.as_ref() == Some(branch) {
        return Ok(None);
    }
    let exists = repo.tip(branch)?.is_some()
        || repo
            .tip(&Branch::remote(&format!("origin/{name}")))?
            .is_some();
    if !exists || !matches!(repo.use_of(branch, &[&teammate.lead])?, BranchUse::Free) {
        return Ok(None);
    }
    let text =
        format!("{name} is on a new branch, and not on the branch {branch}. To work on that one");
    let again = command!["teamtree", "up", name, "--branch", branch];
    Ok(Some(
        Hint::run(text, command!["teamtree", "remove", name]).then(again),
    ))
}
