//! Shell completion. The script calls teamtree back, so it knows the names of the moment.

use clap::CommandFactory;
use clap_complete::CompleteEnv;
use clap_complete::env::{Bash, EnvCompleter, Fish, Zsh};

use super::args::{Cli, Shell};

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
