//! Works out who `up` is about and what each is to own, from the command line and the team file.

use indexmap::IndexMap;

use super::origin::TeammateConfigs;
use super::request::{Request, Setup};
use crate::config::TeammateConfig;
use crate::error::Result;
use crate::limits;
use crate::names::Name;
use crate::ownership::{Holder, Mode, Origin, Pattern};
use crate::paths::{RepoPath, TEAM_FILE};
use crate::patterns::Reader;
use crate::problem::StartProblem;
use crate::store::{State, TeamSettings, Teammate};

/// The teammates that are meant, each with the patterns that the command line gives it.
pub type Roster = IndexMap<Name, Vec<String>>;

/// Takes the teammates from the command line, or else the team file, or else those that exist.
pub fn roster(
    state: &State,
    request: &Request,
    team_settings: &TeamSettings,
    configs: &TeammateConfigs,
) -> Result<Roster> {
    let mut roster = Roster::new();
    for (name, patterns) in &request.teammates {
        let all_patterns = roster.entry(name.clone()).or_default();
        all_patterns.extend(patterns.iter().cloned());
    }
    if roster.is_empty() {
        roster.extend(configs.keys().map(|name| (name.clone(), Vec::new())));
    }
    if roster.is_empty() {
        let existing = state
            .team(&team_settings.team)
            .filter(|teammate| teammate.lead == team_settings.lead);
        roster.extend(existing.map(|teammate| (teammate.name.clone(), Vec::new())));
    }
    if roster.is_empty() {
        let has_team_file = team_settings.lead.join(TEAM_FILE).exists();
        return Err(StartProblem::NoTeammateNamed { has_team_file }.into());
    }
    let others = state
        .teammates()
        .filter(|teammate| !roster.contains_key(&teammate.name));
    let total = roster.len() + others.count();
    if total > limits::TEAMMATES {
        return Err(StartProblem::TooManyTeammates { total }.into());
    }
    Ok(roster)
}

/// Applies what has changed in the teammate's role since the last `up`, and leaves the rest.
pub fn apply_config(
    teammate: &mut Teammate,
    config: &TeammateConfig,
    reader: &Reader,
) -> Result<()> {
    let old = teammate.declared.replace(config.into()).unwrap_or_default();
    if config.owns != old.owns {
        teammate.rights.owns = reader.parse_all(&config.owns, &teammate.rights.owns)?;
    }
    if config.mode != old.mode {
        teammate.rights.mode = config.mode;
    }
    if config.after != old.after {
        teammate.after = config.after.clone();
    }
    if config.sparse != old.sparse {
        add_sparse_folders(teammate, &config.sparse, reader)?;
    }
    if config.setup != old.setup {
        teammate.setup = config.setup.clone();
    }
    Ok(())
}

/// Applies the command line, which outranks the team file.
pub fn apply_request(
    teammate: &mut Teammate,
    request: &Request,
    roster: &Roster,
    reader: &Reader,
) -> Result<()> {
    let patterns = &roster[&teammate.name];
    if !patterns.is_empty() {
        teammate.rights.owns = reader.parse_all(patterns, &teammate.rights.owns)?;
    }
    add_sparse_folders(teammate, &request.sparse, reader)?;
    if let Some(mode) = request.mode {
        teammate.rights.mode = mode;
    }
    if !request.after.is_empty() {
        let mut after = request.after.clone();
        // `up api tests --after api` means only that tests is after api.
        if roster.len() > 1 {
            after.retain(|first| *first != teammate.name);
        }
        teammate.after = after;
    }
    match &request.setup {
        // With several repositories, the command is for the team's folder.
        Setup::Command(_)
            if request
                .share
                .as_ref()
                .is_some_and(|share| !share.is_teams_folder) => {}
        Setup::Command(script) => {
            teammate.setup = Some(script.clone());
            teammate.runs_commands = true;
        }
        Setup::Skip if !teammate.is_ready() => teammate.runs_commands = false,
        _ => {}
    }
    Ok(())
}

/// Makes a new teammate sparse, or widens one that is. A whole worktree is never cut down.
fn add_sparse_folders(teammate: &mut Teammate, typed: &[String], reader: &Reader) -> Result<()> {
    let is_whole_already =
        (teammate.is_ready() || teammate.adopted_into.is_some()) && teammate.sparse.is_empty();
    for typed in typed {
        let pattern = reader.parse(typed)?;
        let folders = pattern.whole_folders().unwrap_or_default();
        if pattern.excludes()
            || folders.is_empty()
            || !folders.iter().all(|folder| reader.has_folder(folder))
        {
            let warning = reader.doubt(&pattern)?;
            return Err(StartProblem::SparseWithoutFolder {
                pattern: &pattern,
                doubt: warning,
            }
            .into());
        }
        for folder in folders {
            if !is_whole_already && !teammate.sparse.contains(&folder) {
                teammate.sparse.push(folder);
            }
        }
    }
    Ok(())
}

/// Deals the files of a `--split` pattern out among the teammates who write.
///
/// Each file that nobody holds counts for whoever has the fewest. Each teammate then gets its
/// share as a run of neighbouring files.
pub fn deal(state: &mut State, names: &[&Name], pattern: &Pattern, reader: &Reader) -> Result<()> {
    let writes = |name: &&Name| {
        state
            .find(name)
            .is_some_and(|teammate| teammate.rights.mode == Mode::Write)
    };
    let writers: Vec<&Name> = names.iter().copied().filter(writes).collect();
    let first = writers.first().ok_or(StartProblem::SplitWithoutWriter)?;
    let files: Vec<&RepoPath> = reader.matching(pattern)?.collect();
    if files.is_empty() || pattern.excludes() {
        let warning = reader.doubt(pattern)?;
        return Err(StartProblem::SplitWithoutFiles {
            pattern,
            doubt: warning,
        }
        .into());
    }
    let policy = state.policy(&state.get(first)?.target);
    let mut held = vec![0; writers.len()];
    let mut free = Vec::new();
    for file in files {
        match policy.holder(file) {
            Holder::Teammate(owner, _) => {
                match writers.iter().position(|writer| *writer == owner) {
                    Some(writer) => held[writer] += 1,
                    None => {
                        return Err(StartProblem::SplitOfOwnedFile {
                            pattern,
                            file,
                            owner,
                        }
                        .into());
                    }
                }
            }
            Holder::Nobody => free.push(file),
            Holder::Shared(_) => {}
        }
    }
    let mut shares = vec![0; writers.len()];
    for _ in &free {
        let poorest = (0..writers.len()).min_by_key(|writer| held[*writer] + shares[*writer]);
        shares[poorest.unwrap_or_default()] += 1;
    }
    let mut free = free.into_iter().map(Pattern::exact);
    for (name, share) in writers.iter().zip(shares) {
        state.grant(name, free.by_ref().take(share), Origin::Dealt)?;
    }
    Ok(())
}
