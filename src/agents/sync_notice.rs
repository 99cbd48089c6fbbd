//! Tells a teammate, once, that there are commits which it should sync.
//!
//! ```text
//! api     A---B---C     `tests` is after `api`, and was told of B.
//!          \
//! tests     T           It is now told of the files that C changed.
//! ```

use std::collections::BTreeMap;

use crate::error::Result;
use crate::git::{Oid, Repo};
use crate::ownership::Mode;
use crate::paths::RepoPath;
use crate::store::{State, Teammate};
use crate::system::disk;
use crate::team::Repository;
use crate::text;

/// This note has the last commit of each branch that the teammate was told of.
const FILE: &str = "told.json";

/// Returns what the teammate has not been told yet, and notes it as told.
pub fn take(repository: &Repository, state: &State, teammate: &Teammate) -> Result<Option<String>> {
    if teammate.rights.mode == Mode::ReadOnly || !teammate.is_ready() {
        return Ok(None);
    }
    let lines = repository
        .ask_each(state, teammate, take_in_repository)?
        .concat();
    if lines.is_empty() {
        return Ok(None);
    }
    let (news, name) = (lines.join("\n"), &teammate.name);
    Ok(Some(format!(
        "teamtree: {news}\nTo get them, commit your work and run: teamtree sync {name}"
    )))
}

fn take_in_repository(
    repository: &Repository,
    state: &State,
    teammate: &Teammate,
) -> Result<Vec<String>> {
    let repo = repository.git()?;
    let Some(own_tip) = repo.tip(&teammate.branch())? else {
        return Ok(Vec::new());
    };
    let mut sources = Vec::new();
    if let Some(target) = &teammate.target {
        sources.push((target.to_string(), target.clone()));
    }
    for earlier in state.before(teammate)? {
        sources.push((earlier.name.to_string(), earlier.branch()));
    }

    let file = repository.git_dir_of(teammate)?.note(FILE);
    let told_before: BTreeMap<String, Oid> =
        disk::read_json(&file).ok().flatten().unwrap_or_default();
    let mut told = told_before.clone();
    let mut lines = Vec::new();
    for (label, branch) in sources {
        let Some(tip) = repo.tip(&branch)? else {
            continue;
        };
        let last_told = told.insert(branch.to_string(), tip);
        let files = new_files(repo, own_tip, tip, last_told)?;
        if !files.is_empty() {
            lines.push(format!(
                "{label} has new commits, which change {}.",
                text::list(files.iter().map(|file| repository.place.path(file)))
            ));
        }
    }
    if told != told_before {
        disk::write_json(&file, &told)?;
    }
    Ok(lines)
}

/// Lists the files that have changed between `last_told` and `tip`, and that the teammate lacks.
fn new_files(repo: &Repo, own_tip: Oid, tip: Oid, last_told: Option<Oid>) -> Result<Vec<RepoPath>> {
    if last_told == Some(tip) || repo.contains(own_tip, tip)? {
        return Ok(Vec::new());
    }
    let Some(&base) = repo.merge_bases(own_tip, tip)?.first() else {
        return Ok(Vec::new());
    };
    let known = match last_told {
        Some(commit) if repo.contains(commit, base)? && repo.contains(tip, commit)? => commit,
        _ => base,
    };
    let mut files = Vec::new();
    for path in repo.changed_paths(known, tip)? {
        // The teammate's own work, once it has landed, is no news to it.
        if repo.file_entry(tip, &path)? != repo.file_entry(own_tip, &path)? {
            files.push(path);
        }
    }
    Ok(files)
}
