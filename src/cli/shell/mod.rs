//! What users load into their shells: tab completion, and a function through which `cd` works.
//!
//! The script for completion calls teamtree back, so it knows the current teammates.

use clap::CommandFactory;
use clap_complete::CompleteEnv;
use clap_complete::env::{Bash, EnvCompleter, Fish, Zsh};

use super::args::{Cli, Shell};

const COMPLETE_VARIABLE: &str = "TEAMTREE_COMPLETE";

/// zsh has no completion at all until this has run.
const START_ZSH_COMPLETION: &str =
    "(( $+functions[compdef] )) || { autoload -Uz compinit && compinit -i; }\n";

/// Exits if this run is a shell's call for completions.
pub fn answer_completion() {
    CompleteEnv::with_factory(Cli::command)
        .var(COMPLETE_VARIABLE)
        .complete();
}

/// Returns the function and the completions together.
pub fn integration(shell: Shell) -> Vec<u8> {
    let function = match shell {
        Shell::Bash => include_str!("function.sh").to_owned(),
        Shell::Zsh => include_str!("function.sh").to_owned() + START_ZSH_COMPLETION,
        Shell::Fish => include_str!("function.fish").to_owned(),
    };
    [function.into_bytes(), completions(shell)].concat()
}

pub fn completions(shell: Shell) -> Vec<u8> {
    let completer: &dyn EnvCompleter = match shell {
        Shell::Bash => &Bash,
        Shell::Zsh => &Zsh,
        Shell::Fish => &Fish,
    };
    let mut script = Vec::new();
    // Writing to memory cannot fail.
    let _ = completer.write_registration(
        COMPLETE_VARIABLE,
        "teamtree",
        "teamtree",
        "teamtree",
        &mut script,
    );
    script
}
