//! Who `up` is about, and what each is to own, from the command line and the team file.

use super::{Request, Setup};
use crate::config::Role;
use crate::error::{Error, Result};
use crate::limits;
use crate::names::Name;
use crate::ownership::{Holder, Mode, Origin, Pattern};
use crate::paths::RepoPath;
use crate::patterns::Reader;
use crate::store::{Crew, State, Teammate};
use indexmap::IndexMap;

/// Who is meant, and the patterns that the command line gives each.
pub fn roster(
    state: &State,
    request: &Request,
    crew: &Crew,
    declared: &IndexMap<Name, Role>,
) -> Result<IndexMap<Name, Vec<String>>> {
    let mut roster: IndexMap<Name, Vec<String>> = IndexMap::new();
    for (name, patterns) in &request.teammates {
        roster
            .entry(name.clone())
            .or_default()
            .extend(patterns.iter().cloned());
    }
    if roster.is_empty() {
        roster.extend(declared.keys().map(|name| (name.clone(), Vec::new())));
    }
    if roster.is_empty() {
        roster.extend(
            state
                .team(&crew.team)
                .filter(|mate| mate.lead == crew.lead)
                .map(|mate| (mate.name.clone(), Vec::new())),
        );
    }
    let total = roster.len()
        + state
            .teammates()
            .filter(|mate| !roster.contains_key(&mate.name))
            .count();
    if roster.is_empty() {
        Err(Error::usage("no teammate is named, here or in a team file")
            .hint("To name some: teamtree up backend=backend/ frontend=frontend/")
            .hint("To write a team file that fits this repository: teamtree init"))
    } else if total > limits::TEAMMATES {
        Err(Error::usage(format!(
            "{total} teammates are more than the limit of {}",
            limits::TEAMMATES
        )))
    } else {
        Ok(roster)
    }
}

/// The command line wins; then what has changed in the file; and the rest stays as it is.
pub fn assign(
    mate: &mut Teammate,
    role: Option<&Role>,
    patterns: &[String],
    request: &Request,
    named: usize,
    reader: &Reader,
) -> Result<()> {
    if let Some(role) = role {
        let old = mate.declared.replace(role.into()).unwrap_or_default();
        if role.owns != old.owns {
            mate.rights.owns = reader.parse_all(&role.owns, &mate.rights.owns)?;
        }
        if role.mode != old.mode {
            mate.rights.mode = role.mode;
        }
        if role.after != old.after {
            mate.after = role.after.clone();
        }
        if role.setup != old.setup {
            mate.setup = role.setup.clone();
        }
    }
    if !patterns.is_empty() {
        mate.rights.owns = reader.parse_all(patterns, &mate.rights.owns)?;
    }
    mate.rights.mode = request.mode.unwrap_or(mate.rights.mode);
    if !request.after.is_empty() {
        // `up api tests --after api` means only that tests is after api.
        mate.after = request
            .after
            .iter()
            .filter(|first| named == 1 || **first != mate.name)
            .cloned()
            .collect();
    }
    match &request.setup {
        Setup::Command(script) => mate.setup = Some(script.clone()),
        Setup::Skip if !mate.is_ready() => mate.runs_commands = false,
        _ => {}
    }
    Ok(())
}

/// Gives each matching file that nobody holds to whoever has the fewest, in runs of neighbours.
pub fn deal(state: &mut State, names: &[&Name], pattern: &Pattern, reader: &Reader) -> Result<()> {
    let hands: Vec<&Name> = names
        .iter()
        .copied()
        .filter(|name| {
            state
                .find(name)
                .is_some_and(|mate| mate.rights.mode == Mode::Write)
        })
        .collect();
    let first = hands
        .first()
        .ok_or_else(|| Error::usage("--split needs a teammate who writes"))?;
    let files: Vec<&RepoPath> = reader.matching(pattern)?.collect();
    if files.is_empty() || pattern.excludes() {
        return Err(
            Error::usage(format!("--split `{pattern}` has no file to deal out"))
                .hints(reader.doubt(pattern)?),
        );
    }
    let (policy, mut held, mut free) = (
        state.policy(&state.get(first)?.target),
        vec![0; hands.len()],
        Vec::new(),
    );
    for file in files {
        match policy.holder(file) {
            Holder::Teammate(owner, _) => match hands.iter().position(|hand| *hand == owner) {
                Some(hand) => held[hand] += 1,
                None => {
                    return Err(Error::ownership(format!(
                        "--split `{pattern}` matches {file}, which {owner} owns"
                    ))
                    .hint("Narrow the pattern."));
                }
            },
            Holder::Nobody => free.push(file),
            Holder::Shared(_) => {}
        }
    }
    let mut shares = vec![0; hands.len()];
    for _ in &free {
        let poorest = (0..hands.len())
            .min_by_key(|hand| held[*hand] + shares[*hand])
            .unwrap_or_default();
        shares[poorest] += 1;
    }
    let mut free = free.into_iter().map(Pattern::exact);
    hands
        .iter()
        .zip(shares)
        .try_for_each(|(name, share)| state.grant(name, free.by_ref().take(share), Origin::Dealt))
}
