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
use crate::problem::{Shipping, Start};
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
        _ => Err(Shipping::BranchNeedsOne.into()),
    }
}

pub fn assign(
    repository: &Repository,
    state: &State,
    mate: &mut Teammate,
    typed: Option<&Branch>,
    adoption: Option<&Adoption>,
) -> Result<()> {
    let typed = adoption.and_then(|it| it.branch.as_ref()).or(typed);
    let branch = &match typed {
        Some(typed) => typed.clone(),
        None => with_user(repository, state.settings(mate).branch_of(&mate.name))?,
    };
    if typed.is_none() && adoption.is_none() && *branch == mate.name.branch() {
        return Ok(());
    }
    let repo = repository.git()?;
    repo.check_branch_name(branch)?;
    repo.check_branch_spelling(branch)?;
    if let Some(why) = objection(repo, state, mate, branch)? {
        return Err(Shipping::BranchNotAllowed { branch, why }.into());
    }
    match repo.use_of(branch, &[&mate.lead])? {
        BranchUse::Free => {}
        BranchUse::CheckedOut(checkout) if checkout.top == *mate.path => {}
        BranchUse::CheckedOut(checkout) if checkout.git_dir != checkout.common => {
            let (name, path) = (&mate.name, &checkout.top);
            return Err(Start::BranchInWorktree { name, branch, path }.into());
        }
        _ => {
            let why = "it is checked out elsewhere";
            return Err(Shipping::BranchNotAllowed { branch, why }.into());
        }
    }
    mate.branch_name = Some(branch.clone());

    let local = adoption.map(|it| it.tip).or(repo.tip(branch)?);
    // A name from the team file may well be a colleague's too, so only a typed one is looked for.
    let remote = if typed.is_some() {
        on_remote(repo, branch, mate.target.as_ref())?
    } else {
        None
    };
    let Some(tip) = local.or(remote.as_ref().map(|(_, tip)| *tip)) else {
        return Ok(());
    };
    if let Some((place, theirs)) = remote.filter(|_| mate.ships_by_push())
        && repo.contains(theirs, tip)?
        && !repo.contains(mate.base, theirs)?
    {
        let mut pull_request = PullRequest::new(place, mate.base, theirs);
        // A user without an identity has written nothing.
        let email = repo.own_email().unwrap_or_default();
        for commit in repo.commits_only_in(theirs, &[mate.base])? {
            pull_request
                .adopted
                .extend((repo.signature(commit)?.written.0 == email.as_bytes()).then_some(commit));
        }
        mate.pull_requests.push(pull_request);
    }
    let forks = repo.merge_bases(mate.base, tip)?;
    mate.base = *forks
        .first()
        .ok_or_else(|| repo.unrelated(mate.base, tip))?;
    let base = mate.base;
    for import in &mut mate.imports {
        import.commit = base;
    }
    mate.has_adopted_branch = true;
    if let Phase::Creating { makes_branch, .. } = &mut mate.phase {
        *makes_branch = local.is_none() || adoption.is_some_and(|it| it.branch.is_none());
    }
    Ok(())
}

/// Puts the first part of the user's mail address in the place of `{user}`.
fn with_user(repository: &Repository, branch: Branch) -> Result<Branch> {
    if !branch.as_str().contains("{user}") {
        return Ok(branch);
    }
    let email = repository
        .git()?
        .own_email()
        .map_err(|_| Shipping::NoUserForBranch)?;
    let (user, host) = email.split_once('@').unwrap_or((&email, ""));
    // GitHub's private addresses have a number in front, as in `1234+ada@users.noreply.github.com`.
    let user = match user.split_once('+') {
        Some((_, name)) if host.starts_with("users.noreply.") => name,
        Some((name, _)) => name,
        None => user,
    };
    let words = user.split(|c: char| !c.is_alphanumeric() && c != '_');
    let user = text::join(words.filter(|word| !word.is_empty()), "-").to_lowercase();
    if user.is_empty() {
        return Err(Shipping::NoUserForBranch.into());
    }
    Ok(Branch::new(&branch.as_str().replace("{user}", &user)))
}

/// Lists where a branch may be: where git would push it, and beside the target.
pub fn places(repo: &Repo, branch: &Branch, target: Option<&Branch>) -> Result<Vec<RemoteBranch>> {
    let Some(target) = target.map(|it| repo.remote_of(it)).transpose()?.flatten() else {
        return Ok(Vec::new());
    };
    Ok([
        repo.places_of(branch, &target)?,
        vec![target.beside(branch)],
    ]
    .concat())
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

fn objection(
    repo: &Repo,
    state: &State,
    mate: &Teammate,
    branch: &Branch,
) -> Result<Option<&'static str>> {
    let mut targets: Vec<Branch> = state
        .teammates()
        .chain([mate])
        .filter_map(|it| it.target.clone())
        .collect();
    if let Some(target) = &mate.target {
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
pub fn fallen_behind(repo: &Repo, lead: &Location, into: &Branch) -> Result<Option<Hint>> {
    let Some(tip) = repo.tip(into)?.filter(|_| !into.is_remote()) else {
        return Ok(None);
    };
    let upstream = repo
        .upstream(into)
        .map(|it| (Branch::new(&it.reference), it.tip));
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
pub fn of_the_same_name(repo: &Repo, mate: &Teammate) -> Result<Option<Hint>> {
    let name = &mate.name;
    let branch = &Branch::new(name.as_str());
    let is_chosen = mate.has_adopted_branch || mate.branch() == *branch;
    if is_chosen || mate.seat.is_some() || mate.target.as_ref() == Some(branch) {
        return Ok(None);
    }
    let exists = repo.tip(branch)?.is_some()
        || repo
            .tip(&Branch::remote(&format!("origin/{name}")))?
            .is_some();
    if !exists || !matches!(repo.use_of(branch, &[&mate.lead])?, BranchUse::Free) {
        return Ok(None);
    }
    let text =
        format!("{name} is on a new branch, and not on the branch {branch}. To work on that one");
    let again = command!["teamtree", "up", name, "--branch", branch];
    Ok(Some(
        Hint::run(text, command!["teamtree", "remove", name]).then(again),
    ))
}
