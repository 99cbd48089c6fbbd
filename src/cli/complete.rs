//! Shell completion. The script calls teamtree back, so it knows the names of the moment.

use std::collections::BTreeSet;
use std::path::Path;

use clap::CommandFactory;
use clap_complete::env::{Bash, EnvCompleter, Fish, Zsh};
use clap_complete::{CompleteEnv, CompletionCandidate};

use super::args::{Cli, Shell};
use crate::error::Result;
use crate::names::Name;
use crate::safety::rescue::Rescue;
use crate::workspace::Workspace;

const VARIABLE: &str = "TEAMTREE_COMPLETE";

/// Exits if this run is a shell's call for completions.
pub fn answer_shell() {
    CompleteEnv::with_factory(Cli::command)
        .var(VARIABLE)
        .complete();
}

pub fn script(shell: Shell) -> Vec<u8> {
    let completer: &dyn EnvCompleter = match shell {
        Shell::Bash => &Bash,
        Shell::Zsh => &Zsh,
        Shell::Fish => &Fish,
    };
    let mut script = Vec::new();
    // Writing to memory cannot fail.
    let _ = completer.write_registration(VARIABLE, "teamtree", "teamtree", "teamtree", &mut script);
    script
}

fn candidates(
    names: impl FnOnce(&Workspace) -> Result<BTreeSet<Name>>,
) -> Vec<CompletionCandidate> {
    // The line that is being completed is among our arguments.
    let folder = std::env::args_os()
        .skip_while(|word| word != "-C")
        .nth(1)
        .unwrap_or_else(|| ".".into());
    let names = Workspace::open(Path::new(&folder), None, |_| {}).and_then(|ws| names(&ws));
    names
        .unwrap_or_default()
        .iter()
        .map(|name| CompletionCandidate::new(name.as_str()))
        .collect()
}

pub fn teammates() -> Vec<CompletionCandidate> {
    candidates(|ws| {
        Ok(ws
            .store
            .read()?
            .teammates()
            .map(|mate| mate.name.clone())
            .collect())
    })
}

pub fn rescued() -> Vec<CompletionCandidate> {
    candidates(|ws| {
        Ok(Rescue::restorable(&ws.store)?
            .into_iter()
            .map(|rescue| rescue.teammate.worktree.name)
            .collect())
    })
}
