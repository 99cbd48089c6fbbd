//! The policy at the moment of writing: before an agent's edit, and before a commit.
//!
//! Both can be skipped, so they only spare the teammate a refusal at the merge gate.

use std::path::Path;

use crate::carry::{Matcher, Secrets};
use crate::error::{Error, Result};
use crate::git::{self, Location, Oid};
use crate::integrate::gate::{self, Violation};
use crate::integrate::{Context, History, Permissions, Sides};
use crate::ownership::{Origin, Pattern, Verdict};
use crate::paths::RepoPath;
use crate::problem::{self, OwnershipProblem, SecretProblem};
use crate::store::{PullRequest, State, Teammate, log};
use crate::system::disk;
use crate::team::Repository;
use crate::text;

/// Who is about to edit a file.
#[derive(Clone, Copy)]
pub enum Actor<'a> {
    Lead,
    Teammate(&'a Teammate),
    /// The path alone says whose rules apply.
    Unknown,
}

/// Returns the refusal of an edit to the file at this absolute path, if any. It starts no process.
pub fn edit(
    repository: &Repository,
    state: &State,
    actor: Actor,
    file: &Path,
) -> Result<Option<Error>> {
    let resolved = disk::resolve(file);
    // The worktree of another of the teammate's repositories may lie inside this one.
    let is_in_inner_worktree = |teammate: &&Teammate| {
        let neighbours = teammate.neighbours();
        neighbours.iter().any(|(_, worktree)| {
            resolved.starts_with(worktree) && worktree.starts_with(&teammate.path)
        })
    };
    let refusal = match (
        state
            .at(&resolved)
            .filter(|teammate| !is_in_inner_worktree(teammate)),
        actor,
    ) {
        (Some(holder), Actor::Teammate(teammate)) if holder.id != teammate.id => {
            Some(wrong_folder(
                teammate,
                &resolved,
                &holder.path,
                &format!("{}'s worktree", holder.name),
            ))
        }
        (Some(holder), _) => edit_in_worktree(repository, state, actor, holder, &resolved)?
            .map(|refusal| refusal.at(&holder.place())),
        (None, Actor::Teammate(teammate))
            if teammate.multi_repo.is_some()
                && Location::around(&resolved)
                    .next()
                    .is_none_or(|checkout| checkout.common != repository.here.common) =>
        {
            edit_in_folder(state, teammate, file, &resolved)
        }
        (None, _) => {
            match Location::around(&resolved)
                .find(|checkout| checkout.common == repository.here.common)
            {
                Some(checkout) if state.at(&checkout.top).is_none() => {
                    edit_in_lead(state, actor, &checkout.top, file, &resolved)?
                }
                _ => None,
            }
        }
    };
    if let Some(refusal) = &refusal {
        let by = match actor {
            Actor::Teammate(teammate) => Some(&teammate.name),
            Actor::Lead | Actor::Unknown => None,
        };
        repository.store.log(
            log::Kind::Refusal,
            by,
            format!("edit: {}", refusal.message()),
        );
    }
    Ok(refusal)
}

/// Judges an edit outside this repository, by a teammate that has several.
fn edit_in_folder(state: &State, teammate: &Teammate, asked: &Path, file: &Path) -> Option<Error> {
    let (top, place) = match state.at_home(file) {
        Some(holder) if holder.id == teammate.id => return None,
        Some(holder) => (holder.folder(), format!("{}'s folder", holder.name)),
        None => (teammate.lead_folder(), "the lead's folder".into()),
    };
    // Each repository judges its own files, and `[carry] link` leads to the lead's on purpose.
    let is_in_repository = Location::around(file)
        .next()
        .is_some_and(|checkout| checkout.top.starts_with(&top));
    let is_through_own_link = asked
        .ancestors()
        .any(|folder| disk::resolve(folder) == teammate.home());
    if !file.starts_with(&top)
        || file.starts_with(teammate.out())
        || is_in_repository
        || is_through_own_link
    {
        return None;
    }
    let (name, home) = (&teammate.name, &teammate.folder());
    let own_copy = &home.join(file.strip_prefix(&top).ok()?);
    Some(
        OwnershipProblem::WrongFolder {
            name,
            home,
            file,
            place,
            own_copy,
        }
        .into(),
    )
}

fn wrong_folder(teammate: &Teammate, file: &Path, top: &Path, place: &str) -> Error {
    let own_copy = teammate.path.join(file.strip_prefix(top).unwrap_or(file));
    OwnershipProblem::WrongFolder {
        name: &teammate.name,
        home: &teammate.path,
        file,
        place: place.to_owned(),
        own_copy: &own_copy,
    }
    .into()
}

/// Returns the path as git tracks it: a file in a submodule counts as the submodule.
fn tracked_path(top: &Path, file: &Path) -> Result<Option<RepoPath>> {
    let Some(path) = RepoPath::below(top, file).filter(|path| !path.is_top()) else {
        return Ok(None);
    };
    let submodule = path
        .folders()
        .find(|folder| disk::exists(&top.join(folder).join(".git")));
    Ok(Some(submodule.unwrap_or(path)))
}

fn edit_in_worktree(
    repository: &Repository,
    state: &State,
    actor: Actor,
    teammate: &Teammate,
    file: &Path,
) -> Result<Option<Error>> {
    let Some(path) = tracked_path(&teammate.path, file)? else {
        return Ok(None);
    };
    let is_lead = matches!(actor, Actor::Lead);
    if path.as_bytes() == b".git" {
        return Ok(Some(OwnershipProblem::GitsOwnFile { file }.into()));
    }
    let is_allowed = !is_lead
        && state
            .policy(&teammate.target)
            .may_write(&teammate.name, &path)
            == Verdict::Allowed;
    if is_allowed && teammate.sparse.is_empty() || git::is_ignored(&teammate.path, &path)? {
        return Ok(None);
    }
    if is_lead {
        let name = &teammate.name;
        return Ok(Some(OwnershipProblem::LeadInWorktree { name, file }.into()));
    }
    let violations = judge_and_claim(repository, state, teammate, std::slice::from_ref(&path))?;
    if violations.is_empty() {
        crate::checkout::sparse::widen_for(repository, teammate, &[path])?;
    }
    Ok(gate::refusal_unseen(&teammate.name, &violations))
}

fn edit_in_lead(
    state: &State,
    actor: Actor,
    top: &Path,
    asked: &Path,
    file: &Path,
) -> Result<Option<Error>> {
    let Some(path) = tracked_path(top, file)? else {
        return Ok(None);
    };
    if let Actor::Teammate(teammate) = actor {
        if path.is_within(&RepoPath::new(".git")) {
            return Ok(Some(OwnershipProblem::GitsOwnFile { file }.into()));
        }
        let is_through_own_link = asked
            .ancestors()
            .any(|folder| disk::resolve(folder) == *teammate.path)
            && Matcher::of_key("link", &state.settings(teammate).carry.link)?
                .on_disk_of(top)?
                .covers(&path, true);
        if is_through_own_link {
            return Ok(None);
        }
        return Ok(Some(wrong_folder(teammate, file, top, "the lead checkout")));
    }
    let mut targets: Vec<_> = state
        .teammates()
        .filter(|teammate| *teammate.lead == *top)
        .map(|teammate| &teammate.target)
        .collect();
    targets.dedup();
    let Some(owner) = targets
        .into_iter()
        .find_map(|target| state.policy(target).holder(&path).owner())
    else {
        return Ok(None);
    };
    if git::is_ignored(top, &path)? {
        return Ok(None);
    }
    let owners_copy = &state
        .get(owner)?
        .path
        .join(file.strip_prefix(top).unwrap_or(file));
    Ok(Some(
        OwnershipProblem::LeadEditsOwned {
            owner,
            path: &path,
            theirs: owners_copy,
        }
        .into(),
    ))
}

/// Judges writes, and records the claims that they make unless any of them is refused.
fn judge_and_claim(
    repository: &Repository,
    state: &State,
    teammate: &Teammate,
    paths: &[RepoPath],
) -> Result<Vec<Violation>> {
    let judge = |state: &State| {
        let permissions = Permissions::of(repository, state, teammate);
        let (mut violations, mut free) = (Vec::new(), Vec::new());
        for path in paths {
            match permissions.may_write(path) {
                Verdict::Allowed => {}
                Verdict::Claims => free.push(Pattern::exact(path)),
                Verdict::Denied(denial) => violations.push(Violation {
                    path: path.clone(),
                    denial,
                }),
            }
        }
        (violations, free)
    };
    let (violations, free) = judge(state);
    if !violations.is_empty() || free.is_empty() {
        return Ok(violations);
    }
    // Again under the lock: another teammate may be claiming the same file.
    repository.store.update(|state| {
        let (violations, free) = judge(state);
        if violations.is_empty() && !free.is_empty() {
            repository.store.log(
                log::Kind::Claim,
                Some(&teammate.name),
                format!("{} {}, by writing it", teammate.name, text::list(&free)),
            );
            state.grant(&teammate.name, free, Origin::Written)?;
        }
        Ok(violations)
    })
}

/// The pre-commit check. `index` is the one that git is about to commit from.
pub fn commit(repository: &Repository, index: Option<&Path>) -> Result<()> {
    let state = repository.store.read()?;
    let Some(teammate) = state
        .teammates()
        .find(|teammate| *teammate.path == repository.here.top)
    else {
        return Ok(());
    };
    let repo = repository.git()?;
    let Some(head) = repo.head_of(&repository.here.git_dir)?.commit else {
        return Ok(());
    };
    let secrets = Secrets::of(repository, &state, teammate)?;
    let target = match &teammate.target {
        Some(target) => repo.tip(target)?,
        None => None,
    };
    let tracked = [target.unwrap_or(teammate.base), teammate.base];

    // Most commits hold only the teammate's own files, and need no look at history.
    let policy = state.policy(&teammate.target);
    let mut suspects = Vec::new();
    let index_file = match index {
        Some(given) => teammate.path.join(given),
        None => repository.here.git_dir.join("index"),
    };
    for (path, entry) in teammate.work_tree().staged(Some(&index_file), head)? {
        let leaks = match entry {
            Some(entry) => secrets.in_entry(repo, &tracked, &path, entry)?,
            None => Vec::new(),
        };
        if !leaks.is_empty() || policy.may_write(&teammate.name, &path) != Verdict::Allowed {
            suspects.push((path, entry, leaks));
        }
    }
    if suspects.is_empty() {
        return Ok(());
    }

    // A version that comes from another parent, or from the target, is not the teammate's writing.
    crate::checkout::follow_renames(repository)?;
    let state = repository.store.read()?;
    let teammate = state.get(&teammate.name)?;
    let sources = other_sources(repository, &state, teammate, head)?;
    let mut written = Vec::new();
    let mut carried = Vec::new();
    let mut leaks = Vec::new();
    'files: for (path, entry, found) in suspects {
        for &commit in &sources.all {
            if repo.file_entry(commit, &path)? == entry {
                continue 'files;
            }
        }
        if found.is_empty() {
            written.push(path);
        } else {
            carried.push(path);
            leaks.extend(found);
        }
    }
    let (refusal, paths) = if carried.is_empty() {
        let written = crate::carry::unstage_not_work(repository, teammate, index, head, written)?;
        let violations = judge_and_claim(repository, &state, teammate, &written)?;
        let Some(refusal) = gate::refusal(repository, &state, &teammate.name, &violations) else {
            return Ok(());
        };
        (
            refusal,
            violations
                .into_iter()
                .map(|violation| violation.path)
                .collect(),
        )
    } else {
        let (name, leaks) = (&teammate.name, &leaks);
        (SecretProblem::SecretStaged { name, leaks }.into(), carried)
    };
    repository.store.log(
        log::Kind::Refusal,
        Some(&teammate.name),
        format!("commit: {}", refusal.message()),
    );
    let unstage = problem::unstage(
        teammate.git_command(),
        sources.merged_tree.map(Oid::short),
        &paths,
    );
    // `commit --all` works on a copy of the index, under the name of its lock.
    let hint = if index_file.ends_with("index.lock") {
        problem::without_all(unstage, teammate.git_command(), &paths)
    } else {
        unstage
    };
    Err(refusal.at(&teammate.place()).hint(hint))
}

/// The places whose versions of a file are not the teammate's own writing.
struct OtherSources {
    /// The commits that are being merged, the one that the teammate's work starts from, the tips of
    /// the target and of the pull request, and `merged_tree`.
    all: Vec<Oid>,
    /// The result of the merge that is in progress, if one is.
    merged_tree: Option<Oid>,
}

fn other_sources(
    repository: &Repository,
    state: &State,
    teammate: &Teammate,
    head: Oid,
) -> Result<OtherSources> {
    let merge_heads =
        disk::read_text(&repository.here.git_dir.join("MERGE_HEAD"))?.unwrap_or_default();
    let mut sources = merge_heads
        .split_whitespace()
        .map(str::parse)
        .collect::<Result<Vec<Oid>>>()?;
    let history = History::gather(repository, state, &[teammate])?;
    history.check_readable(teammate)?;
    let mut merged_tree = None;
    if !sources.is_empty() {
        let joined = history
            .merger
            .join_all(&[&[head], &sources[..]].concat(), &teammate.lead)?;
        if let Some(commit) = joined {
            merged_tree = Some(history.repo.tree_of(commit)?);
        }
    }
    let sides = Sides {
        teammate,
        tip: head,
        target: history.target_of(teammate)?,
    };
    let context = Context::of(&history, sides, history.upstream_of(teammate).as_ref())?.commit;
    sources.push(history.merger.base(context, head, &teammate.lead)?);
    sources.push(sides.target);
    // A squash takes in what reviewers have done to the pull request.
    sources.extend(history.open_pull_request(teammate)?.map(PullRequest::tip));
    sources.extend(merged_tree);
    Ok(OtherSources {
        all: sources,
        merged_tree,
    })
}
