//! `check NAME --range BASE...HEAD`: the ownership of a pull request, as CI checks it.
//!
//! It needs no team and stores nothing. The rules come from the team file as it is at BASE, so a
//! pull request cannot give itself more files.

use super::check::{Entry, Report};
use super::{Identity, Outcome};
use crate::config::TeamFile;
use crate::error::{Error, Result};
use crate::git::{Oid, Repo, WorkTree};
use crate::integrate::gate::{self, Violation};
use crate::limits;
use crate::names::Name;
use crate::ownership::Verdict;
use crate::paths::RepoPath;
use crate::paths::TEAM_FILE;
use crate::patterns::Reader;
use crate::problem::{RemoteProblem, StateProblem};
use crate::store::{RepoSet, Settings, layers};
use crate::system::disk;
use crate::team::Repository;

pub fn check_range(repository: &Repository, name: &Name, typed: &str) -> Result<Outcome<Report>> {
    let repo = repository.git()?;
    let bad_range = || Error::from(RemoteProblem::BadRange { typed });
    let (typed_base, typed_head) = typed.split_once("...").ok_or_else(bad_range)?;
    let resolve = |revision: &str| {
        let revision = if revision.is_empty() {
            "HEAD"
        } else {
            revision
        };
        WorkTree(&repository.here.top)
            .resolve(revision)?
            .ok_or_else(bad_range)
    };
    let base = resolve(typed_base)?;
    let head = resolve(typed_head)?;
    let fork = *repo
        .merge_bases(base, head)?
        .first()
        .ok_or_else(|| repo.unrelated(base, head))?;

    let mut file =
        team_file_at(repo, base)?.ok_or(RemoteProblem::NoTeamFileAt { base: typed_base })?;
    if !file.repos.is_empty() {
        let set = RepoSet::declared(&repository.here.top, &file.repos, &None)?;
        file = layers::files_of_repositories(&set, &file)?.swap_remove(0);
    }
    let Some(config) = file.teammates.get(name) else {
        let known = file.teammates.keys().map(Name::as_str).collect();
        return Err(StateProblem::UnknownTeammate { name, known }.into());
    };
    let settings = Settings::from(&file);
    let case = repo.case_in(&repository.here.top)?;
    let team = Reader::new(repo, base, case).plan_team(&file)?;
    let policy = team.policy();

    let changed = repo.changed_paths(fork, head)?;
    let mut violations = Vec::new();
    for path in &changed {
        if let Verdict::Denied(denial) = policy.may_land(name, path) {
            violations.push(Violation {
                path: path.clone(),
                denial,
            });
        }
    }
    // The usual hints are commands for a team that is up, which CI does not have.
    let refusal = gate::refusal_unseen(name, &violations).map(Error::without_hints);
    let identity = Identity {
        name: name.clone(),
        path: repository.here.top.clone().into(),
        branch: settings.branch_of(name),
        team: None,
        mode: config.mode,
        target: None,
    };
    let entry = Entry {
        identity,
        passed: violations.is_empty(),
        changed: repository.place.paths(&changed),
        violations: violations
            .iter()
            .map(|violation| violation.for_report(&repository.place))
            .collect(),
    };
    Ok(Outcome::new(
        Report {
            teammates: vec![entry],
        },
        refusal,
    ))
}

fn team_file_at(repo: &Repo, commit: Oid) -> Result<Option<TeamFile>> {
    let Some(entry) = repo.file_entry(commit, &RepoPath::new(TEAM_FILE))? else {
        return Ok(None);
    };
    let source = disk::read_limited(&repo.blob(entry.oid)?[..], limits::FILE_BYTES);
    let file = source.and_then(|source| TeamFile::parse(&source));
    file.map(Some).map_err(|error| error.within(TEAM_FILE))
}
