//! `claim`, `unclaim` and `give` change who owns a file while the work goes on.
//!
//! ```text
//! teamtree claim api docs/api.md        api takes a file that nobody owns.
//! teamtree unclaim api docs/api.md      api returns it.
//! teamtree give web api/types.ts        web gets a file that api owns.
//! ```
//!
//! Each is refused if it would leave a teammate with changes that it may no longer land.

mod rights;

use std::ffi::OsString;

use schemars::JsonSchema;
use serde::Serialize;

use self::rights::change_rights;
use crate::checkout::sparse;
use crate::error::{Code, Error, Result};
use crate::hint::Argument;
use crate::integrate::RepoStatus;
use crate::integrate::gate::Violation;
use crate::names::Name;
use crate::ownership::{Denial, Pattern};
use crate::paths::RepoPath;
use crate::patterns::Reader;
use crate::problem::RepositoriesProblem;
use crate::remote::owners;
use crate::store::{State, Teammate, log, split};
use crate::system::processes::Callers;
use crate::team::{Effect, InRepository, Member, MemberWorktree, Repository, Team};
use crate::{limits, text};

/// The way in which files change hands.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Transfer {
    Claim,
    Unclaim,
    Give,
    /// `give --share`: the owner keeps the files, and the teammate may write them until it lands.
    Share,
}

/// Which files changed hands.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "ClaimReport")]
pub struct Report {
    pub dry_run: bool,
    pub transfer: Transfer,
    pub name: Name,
    pub patterns: Vec<String>,
    /// All of its claims afterwards.
    pub claims: Vec<String>,
}

/// The files that are to change hands.
#[derive(Clone, Copy)]
pub enum Files<'a> {
    Typed(&'a [OsString]),
    /// The files that the teammate has changed and may not write.
    Changed,
}

/// Picks the violations that this transfer can mend: free files for a claim, owned ones for a gift.
fn changed_files(
    repository: &Repository,
    state: &State,
    teammate: &Teammate,
    transfer: Transfer,
) -> Result<Vec<Pattern>> {
    let repo_status = RepoStatus::around(repository, state, &[teammate], Callers::Count)?;
    let giver = repository.caller(state).map(|caller| &caller.name);
    let can_mend = |violation: &&Violation| match &violation.denial {
        Denial::TeamFile => transfer != Transfer::Claim && giver.is_none(),
        Denial::Owned { owner } | Denial::OwnerIsChanging { owner } => {
            transfer != Transfer::Claim && giver.is_none_or(|giver| giver == owner)
        }
        _ => transfer == Transfer::Claim,
    };
    let violations = repo_status.violations_on_landing(repo_status.get(teammate)?);
    Ok(violations
        .iter()
        .filter(can_mend)
        .map(|violation| Pattern::exact(&violation.path))
        .collect())
}

pub fn transfer(
    team: &Team,
    transfer: Transfer,
    name: &Name,
    files: Files,
    effect: Effect,
) -> Result<Report> {
    let now = team.read()?;
    let member = now.member(name)?;
    let mut repo_transfers = Vec::new();
    match files {
        Files::Typed(typed) => {
            for (worktree, typed) in sort_by_repository(team, &member, typed)? {
                let MemberWorktree {
                    repository,
                    state,
                    teammate,
                } = worktree;
                let patterns = read_patterns(repository, state, teammate, &typed);
                repo_transfers.push(RepoTransfer {
                    worktree,
                    patterns: patterns.in_repository(repository)?,
                });
            }
        }
        Files::Changed => {
            for &worktree in &member.worktrees {
                let MemberWorktree {
                    repository,
                    state,
                    teammate,
                } = worktree;
                let patterns = changed_files(repository, state, teammate, transfer);
                repo_transfers.push(RepoTransfer {
                    worktree,
                    patterns: patterns.in_repository(repository)?,
                });
            }
        }
    }
    let apply_all = |effect| {
        let apply = |repo_transfer: &RepoTransfer| {
            repo_transfer
                .apply(transfer, effect)
                .in_repository(repo_transfer.worktree.repository)
        };
        Error::gather(repo_transfers.iter().map(apply))
    };
    // A refusal in one repository must come before any change in another.
    if repo_transfers.len() > 1 {
        apply_all(Effect::DryRun)?;
    }
    let mut report = Report {
        dry_run: effect == Effect::DryRun,
        transfer,
        name: name.clone(),
        patterns: Vec::new(),
        claims: Vec::new(),
    };
    for (repo_transfer, claims) in repo_transfers.iter().zip(apply_all(effect)?) {
        let place = &repo_transfer.worktree.repository.place;
        report
            .patterns
            .extend(place.patterns(repo_transfer.patterns.iter().map(|pattern| &pattern.text)));
        report.claims.extend(place.patterns(claims));
    }
    Ok(report)
}

/// Lists the worktrees that the typed patterns reach, each with those patterns as it spells them.
fn sort_by_repository<'s>(
    team: &Team,
    member: &Member<'s>,
    typed: &[OsString],
) -> Result<Vec<(MemberWorktree<'s>, Vec<OsString>)>> {
    let Some(set) = team.set() else {
        return Ok(vec![(member.worktrees[0], typed.to_vec())]);
    };
    let mut lists = vec![Vec::new(); set.layout.repos.len()];
    for typed in typed {
        // As in one repository, the name of a file means that file.
        let file = member.first().folder().join(typed);
        if file.is_file()
            && let Ok((repository, path)) = team.locate(&file)
        {
            lists[repository.id].push(path.to_argument());
            continue;
        }
        for (list, patterns) in lists
            .iter_mut()
            .zip(split::split(set, &[typed.to_string_lossy()])?)
        {
            list.extend(patterns.into_iter().map(OsString::from));
        }
    }
    let mut reached = Vec::new();
    for (repository, list) in team.present().iter().zip(lists) {
        if list.is_empty() {
            continue;
        }
        match member
            .worktrees
            .iter()
            .find(|worktree| worktree.repository.id == repository.id)
        {
            Some(worktree) => reached.push((*worktree, list)),
            None => {
                let problem = RepositoriesProblem::WorktreeLost {
                    name: member.name,
                    left: None,
                };
                return Err(Error::from(problem).in_repository(repository));
            }
        }
    }
    Ok(reached)
}

/// The files that change hands in one repository.
struct RepoTransfer<'s> {
    worktree: MemberWorktree<'s>,
    patterns: Vec<Pattern>,
}

impl RepoTransfer<'_> {
    /// Returns all of the teammate's claims there afterwards.
    fn apply(&self, transfer: Transfer, effect: Effect) -> Result<Vec<String>> {
        let MemberWorktree {
            repository,
            state,
            teammate,
        } = self.worktree;
        let (name, patterns) = (&teammate.name, &self.patterns);
        let change = |state: &mut State| change_rights(repository, state, transfer, name, patterns);
        let claims = with_other_clones(repository, state, &change, effect);
        if effect == Effect::Apply {
            log_transfer(
                repository,
                state,
                transfer,
                name,
                patterns,
                claims.as_ref().err(),
            );
            if claims.is_ok() && !teammate.sparse.is_empty() {
                let after = repository.store.read()?;
                sparse::widen(repository, &after, after.get(name)?)?;
            }
        }
        claims
    }
}

/// Logs a transfer, or its refusal.
fn log_transfer(
    repository: &Repository,
    state: &State,
    transfer: Transfer,
    name: &Name,
    patterns: &[Pattern],
    failure: Option<&Error>,
) {
    let (kind, verb) = match transfer {
        Transfer::Claim => (log::Kind::Claim, "claim"),
        Transfer::Unclaim => (log::Kind::Unclaim, "unclaim"),
        Transfer::Give => (log::Kind::Give, "give"),
        Transfer::Share => (log::Kind::Share, "share"),
    };
    match failure {
        None => repository.log(state, kind, format!("{name} {}", text::list(patterns))),
        Some(error) if error.code() == Code::Ownership => {
            let detail = format!("{verb} for {name}: {}", error.message());
            repository.log(state, log::Kind::Refusal, detail);
        }
        Some(_) => {}
    }
}

/// Makes a change of rights, after the other clones have been asked for any files that it takes.
fn with_other_clones<T>(
    repository: &Repository,
    state: &State,
    change: &dyn Fn(&mut State) -> Result<T>,
    effect: Effect,
) -> Result<T> {
    if !owners::is_on(state) {
        return repository.change_state(effect, change);
    }
    let mut planned = state.clone();
    change(&mut planned)?;
    let reserved = owners::reserve(repository, state, &planned, effect)?;
    let changed = repository.change_state(effect, change);
    let is_published = reserved.is_some() && changed.is_ok();
    drop(reserved);
    if effect == Effect::Apply && !is_published {
        owners::refresh(repository, state);
    }
    changed
}

/// Reads the patterns that the user typed. The name of a file in the teammate's worktree means that
/// file, whatever characters it has.
fn read_patterns(
    repository: &Repository,
    state: &State,
    teammate: &Teammate,
    typed: &[OsString],
) -> Result<Vec<Pattern>> {
    if typed.len() > limits::PATTERNS {
        return Err(Error::usage(format!(
            "{} patterns are more than the limit of {}",
            typed.len(),
            limits::PATTERNS
        )));
    }
    let repo = repository.git()?;
    let reader = Reader::new(
        repo,
        repo.tip(&teammate.branch())?.unwrap_or(teammate.base),
        state.case,
    );
    let read = |typed: &OsString| {
        let bytes = typed.as_encoded_bytes();
        let file = RepoPath::new(bytes.strip_prefix(b"./").unwrap_or(bytes));
        let is_plain = file
            .as_path()
            .components()
            .all(|component| matches!(component, std::path::Component::Normal(_)));
        let is_file = is_plain
            && teammate
                .path
                .join(&file)
                .symlink_metadata()
                .is_ok_and(|metadata| !metadata.is_dir());
        let pattern = match typed.to_str() {
            Some(text) if !is_file => reader.parse(text)?,
            _ => return Ok(Pattern::exact(&file)),
        };
        if pattern.excludes() {
            return Err(Error::usage(format!(
                "`{pattern}` excludes, which only `owns` and `shared` can"
            )));
        }
        Ok(pattern)
    };
    typed.iter().map(read).collect()
}
