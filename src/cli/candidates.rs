//! The names that tab completion offers.

use std::collections::BTreeSet;
use std::path::Path;

use clap_complete::CompletionCandidate;

use crate::error::Result;
use crate::names::Name;
use crate::safety::rescue::Rescue;
use crate::team::{Options, Repository, Team, TeamLookup};

fn candidates(
    names: impl FnOnce(&Repository) -> Result<BTreeSet<Name>>,
) -> Vec<CompletionCandidate> {
    // The line that is being completed is among our arguments.
    let folder = std::env::args_os()
        .skip_while(|word| word != "-C")
        .nth(1)
        .unwrap_or_else(|| ".".into());
    let team = Team::open(
        Path::new(&folder),
        None,
        TeamLookup::FolderOnly,
        Options::default(),
    );
    let names = team.and_then(|team| names(team.first()));
    names
        .unwrap_or_default()
        .iter()
        .map(|name| CompletionCandidate::new(name.as_str()))
        .collect()
}

pub fn teammates() -> Vec<CompletionCandidate> {
    candidates(|repository| {
        Ok(repository
            .store
            .read()?
            .teammates()
            .map(|teammate| teammate.name.clone())
            .collect())
    })
}

pub fn rescued() -> Vec<CompletionCandidate> {
    candidates(|repository| {
        Ok(Rescue::restorable(&repository.store)?
            .into_iter()
            .map(|rescue| rescue.teammate.worktree.name)
            .collect())
    })
}
