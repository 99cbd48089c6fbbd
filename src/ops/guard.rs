//! The policy at the moment of writing: before an agent's edit, and before a commit.
//!
//! Both can be skipped, so they only spare the teammate a refusal at the merge gate.

use std::path::Path;

use crate::carry::{Manifest, Matcher};
use crate::error::{Error, Result};
use crate::git::{self, Head, Location, Oid};
use crate::integrate::gate::{self, Violation};
use crate::integrate::{Merger, Work};
use crate::ownership::{Origin, Pattern, Verdict};
use crate::paths::RepoPath;
use crate::store::{State, Teammate, log};
use crate::system::disk;
use crate::text;
use crate::workspace::Workspace;

#[derive(Clone, Copy)]
pub enum Actor<'a> {
    Lead,
    Teammate(&'a Teammate),
    /// The path alone says whose rules apply.
    Unknown,
}

/// The refusal of an edit to the file at this absolute path, if any. It starts no process.
pub fn edit(ws: &Workspace, state: &State, actor: Actor, file: &Path) -> Result<Option<Error>> {
    let resolved = disk::resolve(file);
    let refusal = match (state.at(&resolved), actor) {
        (Some(holder), Actor::Teammate(mate)) if holder.id != mate.id => Some(wrong_folder(
            mate,
            &resolved,
            &holder.path,
            &format!("{}'s worktree", holder.name),
        )),
        (Some(holder), _) => edit_in_worktree(ws, state, actor, holder, &resolved)?,
        (None, _) => {
            match Location::around(&resolved).find(|checkout| checkout.common == ws.here.common) {
                Some(checkout) => edit_in_lead(state, actor, &checkout.top, file, &resolved)?,
                None => None,
            }
        }
    };
    if let Some(refusal) = &refusal {
        let by = if let Actor::Teammate(mate) = actor {
            Some(&mate.name)
        } else {
            None
        };
        ws.store
            .log(log::Kind::Refusal, by, format!("edit: {}", refusal.message));
    }
    Ok(refusal)
}

fn wrong_folder(mate: &Teammate, file: &Path, top: &Path, place: &str) -> Error {
    let own_copy = mate.path.join(file.strip_prefix(top).unwrap_or(file));
    Error::ownership(format!(
        "{} is in {place}, and {} works in {}",
        text::path(file),
        mate.name,
        mate.path
    ))
    .hint(format!("Read and edit {} instead.", text::path(&own_copy)))
}

/// The path as git tracks it: a file in a submodule counts as the submodule.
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
    ws: &Workspace,
    state: &State,
    actor: Actor,
    mate: &Teammate,
    file: &Path,
) -> Result<Option<Error>> {
    let Some(path) = tracked_path(&mate.path, file)? else {
        return Ok(None);
    };
    let is_lead = matches!(actor, Actor::Lead);
    if path.as_bytes() == b".git" {
        return Ok(Some(Error::ownership(format!(
            "{} links the worktree to its repository, and is not to be edited",
            text::path(file)
        ))));
    } else if !is_lead
        && state.policy(&mate.target).may_write(&mate.name, &path) == Verdict::Allowed
        || git::is_ignored(&mate.path, &path)?
    {
        return Ok(None);
    } else if is_lead {
        let name = &mate.name;
        return Ok(Some(
            Error::ownership(format!("{} is in {name}'s worktree", text::path(file)))
                .hint(format!("Ask {name} to make the change.")),
        ));
    }
    let violations = judge_and_claim(ws, state, mate, &[path])?;
    Ok(gate::refusal(mate, &violations))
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
    if let Actor::Teammate(mate) = actor {
        if path.is_within(&RepoPath::new(".git")) {
            return Ok(Some(Error::ownership(format!(
                "{} belongs to the repository that all teammates share",
                text::path(file)
            ))));
        }
        let is_through_own_link = asked
            .ancestors()
            .any(|folder| disk::resolve(folder) == *mate.path)
            && Matcher::of_key("link", &state.settings(mate).carry.link)?.covers(&path, true);
        return Ok(
            (!is_through_own_link).then(|| wrong_folder(mate, file, top, "the lead checkout"))
        );
    }
    let mut targets: Vec<_> = state
        .teammates()
        .filter(|mate| *mate.lead == *top)
        .map(|mate| &mate.target)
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
    let theirs = text::path(
        &state
            .get(owner)?
            .path
            .join(file.strip_prefix(top).unwrap_or(file)),
    );
    Ok(Some(
        Error::ownership(format!(
            "{owner} owns {path}, so it is not to be edited in the lead checkout"
        ))
        .hint(format!("Ask {owner} to make the change, in {theirs}."))
        .hint(format!(
            "To land its work and get its files back: teamtree cleanup {owner}"
        )),
    ))
}

/// Judges writes, and records the claims that they make unless any of them is refused.
fn judge_and_claim(
    ws: &Workspace,
    state: &State,
    mate: &Teammate,
    paths: &[RepoPath],
) -> Result<Vec<Violation>> {
    let judge = |state: &State| {
        let (policy, mut violations, mut free) =
            (state.policy(&mate.target), Vec::new(), Vec::new());
        for path in paths {
            match policy.may_write(&mate.name, path) {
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
    ws.store.update(|state| {
        let (violations, free) = judge(state);
        if violations.is_empty() && !free.is_empty() {
            ws.store.log(
                log::Kind::Claim,
                Some(&mate.name),
                format!("{} {}, by writing it", mate.name, text::list(&free)),
            );
            state.grant(&mate.name, free, Origin::Claimed)?;
        }
        Ok(violations)
    })
}

/// The pre-commit check. `index` is the one that git is about to commit from.
pub fn commit(ws: &Workspace, index: Option<&Path>) -> Result<()> {
    let state = ws.store.read()?;
    let Some(mate) = state.teammates().find(|mate| *mate.path == ws.here.top) else {
        return Ok(());
    };
    let Some(head) = Head::read(&ws.here.git_dir)?.commit else {
        return Ok(());
    };
    let (repo, manifest) = (ws.repo()?, Manifest::read(&ws.admin(mate)?)?);
    let merger = Merger::new(repo, &state);
    let work = Work::of(&merger, &state, mate, head)?;
    let merge_heads = disk::read_text(&ws.here.git_dir.join("MERGE_HEAD"))?.unwrap_or_default();
    // A version that comes from another parent, or from the target, is not the teammate's writing.
    let others = merge_heads
        .split_whitespace()
        .map(str::parse)
        .chain([work.baseline(&merger, head)])
        .collect::<Result<Vec<Oid>>>()?;
    let (mut own, mut carried) = (Vec::new(), Vec::new());
    for (path, entry) in mate.work_tree().staged(index, head)? {
        let versions = others
            .iter()
            .map(|commit| repo.file_entry(*commit, &path))
            .collect::<Result<Vec<_>>>()?;
        if versions.contains(&entry) {
            continue;
        }
        let is_secret = entry.is_some()
            && manifest.has(&path)
            && repo.file_entry(work.target, &path)?.is_none();
        if is_secret { &mut carried } else { &mut own }.push(path);
    }
    let violations = if carried.is_empty() {
        judge_and_claim(ws, &state, mate, &own)?
    } else {
        Vec::new()
    };
    let secrets = (!carried.is_empty()).then(|| {
        Error::ownership(format!(
            "{} was carried in, and must stay out of history",
            text::list(&carried)
        ))
    });
    let Some(refusal) = secrets.or_else(|| gate::refusal(mate, &violations)) else {
        return Ok(());
    };
    ws.store.log(
        log::Kind::Refusal,
        Some(&mate.name),
        format!("commit: {}", refusal.message),
    );
    let (git, words) = gate::git_on(
        mate,
        carried
            .iter()
            .chain(violations.iter().map(|violation| &violation.path)),
    );
    Err(refusal.hint(format!(
        "To leave it out of this commit: {git} reset --quiet -- {words}"
    )))
}
