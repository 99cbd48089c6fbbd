//! `claim`, `unclaim` and `give` change who owns a file while the work goes on.
//!
//! ```text
//! teamtree claim api docs/api.md        api takes a file that nobody owns.
//! teamtree unclaim api docs/api.md      api returns it.
//! teamtree give web api/types.ts        web gets a file that api owns.
//! ```
//!
//! Each is refused if it would leave a teammate with changes that it may no longer land.

use std::ffi::OsString;

use schemars::JsonSchema;
use serde::Serialize;

use super::across;
use crate::authority::{self, Scope};
use crate::checkout::sparse;
use crate::command;
use crate::error::{Code, Error, Result};
use crate::hint::{Argument, Hint};
use crate::integrate::Survey;
use crate::integrate::check_nothing_stranded;
use crate::integrate::gate::Violation;
use crate::names::Name;
use crate::ownership::{Claim, Denial, Mode, Origin, Pattern, Search};
use crate::paths::RepoPath;
use crate::patterns::Reader;
use crate::problem::{self, Rights};
use crate::remote::owners;
use crate::store::{State, Teammate, log, split};
use crate::system::processes::Callers;
use crate::team::{Effect, Repository};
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
    mate: &Teammate,
    transfer: Transfer,
) -> Result<Vec<Pattern>> {
    let survey = Survey::around(repository, state, &[mate], Callers::Count)?;
    let giver = repository.caller(state).map(|caller| &caller.name);
    let can_mend = |violation: &&Violation| match &violation.denial {
        Denial::TeamFile => transfer != Transfer::Claim && giver.is_none(),
        Denial::Owned { owner } | Denial::OwnerIsChanging { owner } => {
            transfer != Transfer::Claim && giver.is_none_or(|giver| giver == owner)
        }
        _ => transfer == Transfer::Claim,
    };
    let violations = survey.violations_on_landing(survey.get(mate)?);
    Ok(violations
        .iter()
        .filter(can_mend)
        .map(|violation| Pattern::exact(&violation.path))
        .collect())
}

pub fn transfer(
    repository: &Repository,
    transfer: Transfer,
    name: &Name,
    files: Files,
    effect: Effect,
) -> Result<Report> {
    let Some(set) = &repository.set else {
        return transfer_here(repository, transfer, name, files, effect);
    };
    let mut lists = vec![Vec::new(); set.layout.repos.len()];
    let mate = repository.store.read()?.get(name)?.clone();
    if let Files::Typed(typed) = files {
        for typed in typed {
            // As in one repository, the name of a file means that file.
            let file = mate.folder().join(typed);
            let part = repository.part_with(&file).ok().filter(|_| file.is_file());
            match part.and_then(|part| part.number.zip(part.path_of(&file).ok())) {
                Some((number, path)) => lists[number].push(path.to_argument()),
                None => {
                    let split = split::split(set, &[typed.to_string_lossy()])?;
                    lists
                        .iter_mut()
                        .zip(split)
                        .for_each(|(list, new)| list.extend(new.into_iter().map(OsString::from)));
                }
            }
        }
    }
    let work = repository
        .parts()?
        .iter()
        .zip(&lists)
        .filter_map(|(part, list)| match files {
            Files::Typed(_) if list.is_empty() => None,
            Files::Typed(_) => Some((part, Files::Typed(list))),
            Files::Changed => Some((part, Files::Changed)),
        });
    let work = Vec::from_iter(work);
    let run = |effect| {
        across::join_all(
            work.iter()
                .map(|(part, files)| (*part, transfer_here(part, transfer, name, *files, effect))),
        )
    };
    // A refusal in one repository must come before any change in another.
    if work.len() > 1 {
        run(Effect::DryRun)?;
    }
    run(effect)
}

fn transfer_here(
    repository: &Repository,
    transfer: Transfer,
    name: &Name,
    files: Files,
    effect: Effect,
) -> Result<Report> {
    let state = repository.store.read()?;
    let patterns = match files {
        Files::Typed(typed) => read_patterns(repository, &state, state.get(name)?, typed)?,
        Files::Changed => changed_files(repository, &state, state.get(name)?, transfer)?,
    };
    let change = |state: &mut State| change_rights(repository, state, transfer, name, &patterns);
    let changed = with_other_clones(repository, &state, &change, effect);
    if effect == Effect::Apply {
        log_transfer(
            repository,
            &state,
            transfer,
            name,
            &patterns,
            changed.as_ref().err(),
        );
    }
    if effect == Effect::Apply && changed.is_ok() && !state.get(name)?.sparse.is_empty() {
        let after = repository.store.read()?;
        sparse::widen(repository, &after, after.get(name)?)?;
    }
    Ok(Report {
        dry_run: effect == Effect::DryRun,
        transfer,
        name: name.clone(),
        patterns: patterns.into_iter().map(|pattern| pattern.text).collect(),
        claims: changed?,
    })
}

/// Makes the transfer in `state`, and returns all of the teammate's claims afterwards.
fn change_rights(
    repository: &Repository,
    state: &mut State,
    transfer: Transfer,
    name: &Name,
    patterns: &[Pattern],
) -> Result<Vec<String>> {
    let before = state.clone();
    let mate = before.get(name)?;
    match transfer {
        Transfer::Claim | Transfer::Unclaim => {
            authority::require(repository, &before, "act", Scope::Teammates(vec![name]))?;
        }
        Transfer::Give | Transfer::Share => {
            check_may_give(&before, mate, repository.caller(&before), patterns)?;
        }
    }
    match transfer {
        Transfer::Claim if mate.rights.is_task() && repository.caller(&before).is_some() => {
            return Err(Rights::TaskClaimsNothing { name }.into());
        }
        Transfer::Claim => claim(&before, state, mate, patterns)?,
        Transfer::Unclaim => unclaim(state, mate, patterns)?,
        Transfer::Give => grant(state, name, patterns, Origin::Given)?,
        Transfer::Share => share(&before, state, mate, patterns)?,
    }
    // Sharing takes nothing from anyone, so it cannot strand a change.
    if transfer != Transfer::Share
        && let Err(mut error) = check_nothing_stranded(repository, &before, state, &[&mate.target])
    {
        if transfer == Transfer::Give {
            error = error.hints(offer_to_share(&before, mate, patterns));
        }
        return Err(error);
    }
    Ok(state.get(name)?.rights.claimed_patterns())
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
    mate: &Teammate,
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
        repo.tip(&mate.branch())?.unwrap_or(mate.base),
        state.case,
    );
    let read = |typed: &OsString| {
        let bytes = typed.as_encoded_bytes();
        let file = RepoPath::new(bytes.strip_prefix(b"./").unwrap_or(bytes));
        let is_plain = file
            .as_path()
            .components()
            .all(|part| matches!(part, std::path::Component::Normal(_)));
        let is_file = is_plain
            && mate
                .path
                .join(&file)
                .symlink_metadata()
                .is_ok_and(|meta| !meta.is_dir());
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

fn check_may_hold(mate: &Teammate) -> Result<()> {
    if mate.rights.mode != Mode::ReadOnly {
        return Ok(());
    }
    Err(Rights::ReadOnly { name: &mate.name }.into())
}

/// Records claims in place of the teammate's earlier ones of the same text.
fn grant(state: &mut State, name: &Name, patterns: &[Pattern], origin: Origin) -> Result<()> {
    let is_repeated = |claim: &Claim| {
        claim.origin != Origin::Dealt && patterns.iter().any(|new| new.text == claim.pattern.text)
    };
    state
        .get_mut(name)?
        .rights
        .claims
        .retain(|claim| !is_repeated(claim));
    state.grant(name, patterns.iter().cloned(), origin)
}

fn claim(before: &State, state: &mut State, mate: &Teammate, patterns: &[Pattern]) -> Result<()> {
    check_may_hold(mate)?;
    let name = &mate.name;
    let policy = before.policy(&mate.target);
    let mut search = Search::new(before.case);
    for pattern in patterns {
        if let Some((owner, path)) =
            policy.find_owned(&mut search, pattern, |other| other != name)?
        {
            return Err(Rights::AlreadyOwned {
                name,
                pattern,
                owner,
                path,
            }
            .into());
        }
    }
    grant(state, name, patterns, Origin::Claimed)
}

fn unclaim(state: &mut State, mate: &Teammate, patterns: &[Pattern]) -> Result<()> {
    let mut search = Search::new(state.case);
    let mut remaining = mate.rights.claims.clone();
    for pattern in patterns {
        let mut returned = Vec::new();
        for claim in &mate.rights.claims {
            if claim.pattern.text == pattern.text || search.is_inside(&claim.pattern, pattern)? {
                returned.push(claim);
            }
        }
        let shares = &mut state.by_id_mut(mate.id)?.rights.shares;
        let ended = shares
            .extract_if(.., |share| share.text == pattern.text)
            .count();
        if returned.is_empty() && ended == 0 {
            let claims = mate.rights.claimed_patterns();
            return Err(Rights::NoSuchClaim {
                name: &mate.name,
                pattern,
                claims,
            }
            .into());
        }
        remaining.retain(|claim| !returned.contains(&claim));
    }
    state.by_id_mut(mate.id)?.rights.claims = remaining;
    Ok(())
}

/// Lets the teammate write files that other teammates own. Free files take a claim, except for a task.
fn share(before: &State, state: &mut State, mate: &Teammate, patterns: &[Pattern]) -> Result<()> {
    let name = &mate.name;
    let policy = before.policy(&mate.target);
    let mut search = Search::new(before.case);
    for pattern in patterns {
        let owned = policy.find_owned(&mut search, pattern, |other| other != name)?;
        if owned.is_none() && !mate.rights.is_task() {
            return Err(Rights::NothingToShare { name, pattern }.into());
        }
    }
    let shares = &mut state.get_mut(name)?.rights.shares;
    shares.retain(|old| !patterns.contains(old));
    shares.extend(patterns.iter().cloned());
    Ok(())
}

fn offer_to_share(state: &State, mate: &Teammate, patterns: &[Pattern]) -> Option<Hint> {
    if patterns.len() > text::LISTED {
        return None;
    }
    let policy = state.policy(&mate.target);
    let found = policy.find_owned(&mut Search::new(state.case), patterns.first()?, |other| {
        *other != mate.name
    });
    let (owner, _) = found.ok()??;
    let give =
        command!["teamtree", "give", mate.name].args(patterns.iter().map(|pattern| &pattern.text));
    Some(problem::share(owner, give))
}

/// The lead may give anything away, and a teammate only what is its own.
fn check_may_give(
    before: &State,
    mate: &Teammate,
    caller: Option<&Teammate>,
    patterns: &[Pattern],
) -> Result<()> {
    check_may_hold(mate)?;
    let name = &mate.name;
    let policy = before.policy(&mate.target);
    let mut search = Search::new(before.case);
    let Some(caller) = caller else { return Ok(()) };
    let giver = &caller.name;
    for pattern in patterns {
        if let Some((owner, path)) = policy.find_owned(&mut search, pattern, |other| {
            other != giver && other != name
        })? {
            return Err(Rights::NotTheGivers {
                giver,
                name,
                pattern,
                owner,
                path,
            }
            .into());
        }
        if policy
            .find_owned(&mut search, pattern, |other| other == giver)?
            .is_none()
        {
            return Err(Rights::NothingToGive {
                giver,
                name,
                pattern,
            }
            .into());
        }
    }
    Ok(())
}

/// Ends the claims by writing whose changes have landed without teamtree, as by a pull request.
pub(super) fn release_landed(repository: &Repository, survey: &Survey) -> Result<()> {
    let repo = survey.history.repo;
    for assessment in &survey.assessments {
        let mate = assessment.mate();
        let mut written = Vec::from_iter(&mate.rights.claims);
        written.retain(|claim| claim.origin == Origin::Written);
        let Some(work) = assessment
            .work
            .as_ref()
            .ok()
            .filter(|_| !written.is_empty())
        else {
            continue;
        };
        // A claim comes before its edit, so a file that never changed on the branch is still held.
        let changed = repo.changed_paths(mate.base, work.tip)?;
        let has_landed = |file| changed.contains(file) && !assessment.unlanded.contains(file);
        written.retain(|claim| claim.pattern.single_files().iter().all(has_landed));
        if !written.is_empty() {
            repository.store.update(|state| {
                let claims = &mut state.by_id_mut(mate.id)?.rights.claims;
                claims.retain(|claim| !written.contains(&claim));
                Ok(())
            })?;
        }
    }
    Ok(())
}
