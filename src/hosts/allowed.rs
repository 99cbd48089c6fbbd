//! The commands that a headless agent may run, since nobody is there to approve them.
//!
//! Each host's `launch_args` puts these in that host's terms, on top of the user's own rules. They
//! cover all that the brief and teamtree's hints tell an agent to do.

use serde::{Deserialize, Serialize};

use super::publishing;
use crate::store::{State, Teammate};
use crate::{command, shell};

const GIT_SUBCOMMANDS: &str =
    "add, commit, status, diff, log, show, ls-files, mv, rm, restore, clean, checkout,
    switch, reset --quiet, merge, cherry-pick, revert --abort,
    revert --continue, rebase --abort, rebase --continue, rebase --onto, bisect reset";
const TEAMTREE_SUBCOMMANDS: &str = "brief, check, claim, diff, done, drop, give, list, ls, owner, path, send, status, sync, unclaim";

/// The programs that work on files. The host itself keeps them to the folders that it may use.
pub(super) const ON_FILES: [&str; 8] = ["ls", "cat", "grep", "mkdir", "touch", "cp", "mv", "rm"];

/// This has the [`Allowed`] as JSON, for a host whose hook or plugin applies it.
pub(super) const HEADLESS_VARIABLE: &str = "TEAMTREE_HEADLESS";

/// What one teammate's agent may run.
#[derive(Default, Serialize, Deserialize)]
pub struct Allowed {
    /// A command may start with the words of any of these.
    pub starts: Vec<String>,
    /// These may be run only as they are, since further arguments could name any program.
    pub exact: Vec<String>,
}

impl Allowed {
    pub fn of(state: &State, teammate: &Teammate) -> Allowed {
        let mut starts = teammate.allow(state);
        starts.extend(
            TEAMTREE_SUBCOMMANDS
                .split(',')
                .map(|subcommand| format!("teamtree {}", subcommand.trim())),
        );
        let name = &teammate.name;
        let mut exact = vec!["teamtree try".into(), format!("teamtree try {name}")];
        let mut git_prefixes = vec![command!["git"]];
        let others = teammate.counterparts().unwrap_or_default();
        for (state, teammate) in [(state, teammate)]
            .into_iter()
            .chain(others.iter().map(|(state, teammate)| (state, teammate)))
        {
            git_prefixes.extend([
                teammate.git_command(),
                teammate.git_command().arg("--literal-pathspecs"),
            ]);
            if let Some(multi_repo) = &teammate.multi_repo {
                git_prefixes.push(command![
                    "git",
                    "-C",
                    multi_repo.layout.name_of(multi_repo.number)
                ]);
            }
            for (_, script) in &state.settings(teammate).regenerate {
                let run = command!["teamtree", "run", name]
                    .in_this_repository()
                    .args(["--", "sh", "-ec", script]);
                exact.push(run.spelled_for(&teammate.place()).to_string());
            }
        }
        for git in git_prefixes {
            starts.extend(
                GIT_SUBCOMMANDS
                    .split(',')
                    .map(|subcommand| format!("{git} {}", subcommand.trim())),
            );
        }
        Allowed { starts, exact }
    }

    /// Lists the commands of a shell line that are not allowed, as words.
    pub fn missing_in(&self, line: &str) -> Vec<Vec<String>> {
        let words_of = |entry: &String| shell::commands(entry).concat();
        let is_allowed = |words: &Vec<String>| {
            self.starts
                .iter()
                .any(|start| words.starts_with(&words_of(start)))
                || self.exact.iter().any(|exact| *words == words_of(exact))
        };
        let mut commands = shell::commands(line);
        for words in &mut commands {
            words.retain(|word| !word.is_empty());
            words.drain(..harmless_prefix_length(words));
        }
        commands.retain(|words| !words.is_empty() && !is_allowed(words));
        commands
    }

    /// Tells whether a line runs only what is allowed. It may expand nothing, and write no file.
    pub fn covers(&self, line: &str) -> bool {
        let is_plain = !line
            .replace("2>&1", "")
            .replace("$?", "")
            .contains(['$', '`', '<', '>']);
        is_plain && self.missing_in(line).is_empty() && self.unnamed_publishing(line).is_none()
    }

    /// Finds a command that publishes, deploys or logs in, and that no entry allows in so many words.
    pub fn unnamed_publishing(&self, line: &str) -> Option<String> {
        let is_named =
            |command: &String| self.starts.iter().any(|start| start.starts_with(command));
        let mut commands = publishing::commands_that_publish(line).into_iter();
        commands.find(|command| !is_named(command))
    }

    /// Suggests entries for `allow` that would let these lines run.
    pub fn entries_for(&self, lines: &[String]) -> Vec<String> {
        let mut entries = Vec::new();
        for words in lines.iter().flat_map(|line| self.missing_in(line)) {
            let is_verb = |word: &&String| {
                word.starts_with(char::is_alphabetic) && !word.contains(['/', '.', '=', ' '])
            };
            let verbs = words[1..].iter().take_while(is_verb).count();
            let most_verbs = if words.get(1).is_some_and(|word| word == "run") {
                2
            } else {
                1
            };
            let entry = words[..=verbs.min(most_verbs)].join(" ");
            let is_helper = ON_FILES.contains(&&*words[0]) || ["cd", "echo"].contains(&&*words[0]);
            if !is_helper && !entries.contains(&entry) {
                entries.push(entry);
            }
        }
        entries
    }
}

/// Counts the first words of a command that leave it the same command, as in `CI=1 timeout 60 make`.
fn harmless_prefix_length(words: &[String]) -> usize {
    const VARIABLES: [&str; 6] = [
        "CI=",
        "NODE_ENV=",
        "NO_COLOR=",
        "FORCE_COLOR=",
        "RUST_BACKTRACE=",
        "RUST_LOG=",
    ];
    match words {
        [first, rest @ ..] if VARIABLES.iter().any(|start| first.starts_with(start)) => {
            1 + harmless_prefix_length(rest)
        }
        [first, limit, rest @ ..] if first == "timeout" && limit.starts_with(char::is_numeric) => {
            2 + harmless_prefix_length(rest)
        }
        _ => 0,
    }
}
