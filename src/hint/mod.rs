//! A hint tells the user how to get past a problem: a sentence, and the commands that do it.
//!
//! ```text
//! hint: To hand it over, api or the lead runs: teamtree give web 'api/my file.py'
//! ```
//!
//! A command is kept as a list of arguments until it is printed, so a file name in it can never
//! become a second argument or a second command. An argument that depends on the repository keeps its
//! type until then too. In a team with several, `src/lib.rs` is printed as `kit/src/lib.rs`.

mod typed;

use std::ffi::{OsStr, OsString};
use std::fmt::{self, Display};
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::typed::{Scope, set_leads_scope, set_scope};
use crate::names::{Label, Name};
use crate::paths::{DiskPath, RepoPath};
use crate::place::RepoPlace;
use crate::text;

/// One way past a problem.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Hint {
    /// What to do, or what the commands achieve.
    pub text: String,
    /// The commands to run in order. The list is empty if the hint is only advice.
    pub commands: Vec<Command>,
}

impl Hint {
    /// Makes a hint with a command. The text has no colon or full stop at its end.
    pub fn run(text: impl Into<String>, command: Command) -> Hint {
        Hint {
            text: text.into(),
            commands: vec![command],
        }
    }

    /// Adds a command that runs once the earlier ones have succeeded.
    pub fn then(mut self, command: Command) -> Hint {
        self.commands.push(command);
        self
    }

    /// Spells a hint about one repository so that it works from the team's folder.
    pub fn spelled_for(&self, place: &RepoPlace) -> Hint {
        let commands = self
            .commands
            .iter()
            .map(|command| command.spelled_for(place));
        Hint {
            text: self.text.clone(),
            commands: commands.collect(),
        }
    }

    /// Returns the commands as one line for the user's shell.
    pub fn shell_line(&self) -> String {
        text::join(self.commands.iter().map(Command::in_scope), " && ")
    }

    /// Words the hint without the user's `-C` and `--team`, for an agent or a log.
    pub fn without_scope(&self) -> String {
        self.text_with(&text::join(&self.commands, " && "))
    }

    fn text_with(&self, shell_line: &str) -> String {
        if self.commands.is_empty() {
            self.text.clone()
        } else {
            format!("{}: {shell_line}", self.text)
        }
    }
}

impl From<String> for Hint {
    fn from(text: String) -> Hint {
        Hint {
            text,
            commands: Vec::new(),
        }
    }
}

impl From<&str> for Hint {
    fn from(text: &str) -> Hint {
        text.to_owned().into()
    }
}

impl Display for Hint {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.text_with(&self.shell_line()))
    }
}

/// A program and its arguments. An argument that is not UTF-8 is an array of bytes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(from = "Vec<DiskPath>", into = "Vec<DiskPath>")]
pub struct Command {
    words: Vec<Word>,
    scoping: Scoping,
}

/// How a command gets the user's `-C` and `--team` when it is shown.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Scoping {
    #[default]
    AsTyped,
    /// A `-C` names the lead's folder, even if the user's has named a teammate's worktree.
    ForLead,
    /// Its words have all that it needs.
    Complete,
}

/// Tells whether these arguments are for a command that manages the team. A teammate's worktree is
/// never needed for one of those, and teamtree may refuse it there.
fn starts_with_leads_command(arguments: &[OsString]) -> bool {
    const COMMANDS: [&str; 8] = [
        "init", "up", "give", "cleanup", "undo", "restore", "doctor", "gc",
    ];
    arguments
        .first()
        .is_some_and(|word| COMMANDS.iter().any(|command| word == command))
}

/// A part of a command.
#[derive(Clone, Debug, PartialEq, Eq)]
enum Word {
    Plain(OsString),
    /// A file of the repository, for a command of teamtree's.
    Path(RepoPath),
    Pattern(String),
    /// A sentence that names a file of the repository.
    Mention {
        before: &'static str,
        path: RepoPath,
        after: &'static str,
    },
    /// The `--repo` option, which limits a teamtree command to the repository.
    RepoOption,
    /// The `-C` option, which runs git in the lead's checkout of the repository.
    CheckoutOption,
    /// Stands for all teammates of a team, until [`Command::narrow_to`] names some.
    WholeTeam(Label),
}

impl Word {
    fn spell(&self, place: &RepoPlace) -> Vec<OsString> {
        match self {
            Word::Plain(word) => vec![word.clone()],
            Word::Path(path) => vec![place.path(path).to_argument()],
            Word::Pattern(pattern) => vec![place.pattern(pattern).into()],
            Word::Mention {
                before,
                path,
                after,
            } => {
                vec![format!("{before}{}{after}", place.path(path)).into()]
            }
            Word::RepoOption | Word::CheckoutOption if !place.is_listed() => Vec::new(),
            Word::RepoOption => vec![format!("--repo={}", place.name()).into()],
            Word::CheckoutOption => vec!["-C".into(), place.checkout.clone().into()],
            Word::WholeTeam(None) => Vec::new(),
            Word::WholeTeam(Some(team)) => vec!["--team".into(), team.as_str().into()],
        }
    }
}

impl Command {
    /// Starts a git command for the lead's checkout of the repository that the hint is about.
    pub fn git_in_lead() -> Command {
        let git = Command::default().arg("git");
        git.with(Word::CheckoutOption).for_lead()
    }

    /// Starts a command that is to repeat the user's words, and so has their `-C` and `--team`.
    fn repeat() -> Command {
        Command::default().arg("teamtree").without_scope()
    }

    /// Repeats the running command with an option that all commands take.
    pub fn typed_with_global(option: &str) -> Command {
        Command::repeat().arg(option).args(typed::arguments())
    }

    /// Repeats the running command with one more of its own options.
    pub fn typed_with(option: &str) -> Command {
        let mut typed = typed::arguments();
        let end_of_options = typed.iter().position(|word| word == "--");
        typed.insert(end_of_options.unwrap_or(typed.len()), option.into());
        Command::repeat().args(typed)
    }

    /// Adds the user's `-C` and `--team`, so that it acts where the running command has.
    pub fn in_scope(&self) -> Command {
        let words: Vec<OsString> = self.words().collect();
        let Some((program, arguments)) = words.split_first() else {
            return self.clone();
        };
        let scope = match self.scoping {
            Scoping::Complete => return self.clone(),
            Scoping::AsTyped if !starts_with_leads_command(arguments) => typed::scope(),
            Scoping::AsTyped | Scoping::ForLead => typed::leads_scope(),
        };
        let Some(scope) = scope else {
            return self.clone();
        };
        let mut scoped = Command::default().arg(program);
        let has_folder = arguments.first().is_some_and(|word| word == "-C");
        if (program == "teamtree" || program == "git")
            && !has_folder
            && let Some(directory) = &scope.directory
        {
            scoped = scoped.arg("-C").arg(directory);
        }
        let has_team = arguments.iter().any(|word| word == "--team");
        if program == "teamtree"
            && !has_team
            && let Some(team) = &scope.team
        {
            scoped = scoped.arg("--team").arg(team);
        }
        scoped.scoping = Scoping::Complete;
        scoped.args(arguments)
    }

    /// Lists the words as they are in a team with one repository.
    pub fn words(&self) -> impl Iterator<Item = OsString> {
        self.words
            .iter()
            .flat_map(|word| word.spell(&RepoPlace::default()))
    }

    pub fn spelled_for(&self, place: &RepoPlace) -> Command {
        let words = self.words.iter().flat_map(|word| word.spell(place));
        Command {
            words: words.map(Word::Plain).collect(),
            scoping: self.scoping,
        }
    }

    fn with(mut self, word: Word) -> Command {
        self.words.push(word);
        self
    }

    pub fn arg(self, argument: impl Argument) -> Command {
        self.with(Word::Plain(argument.to_argument()))
    }

    pub fn args(self, arguments: impl IntoIterator<Item = impl Argument>) -> Command {
        arguments.into_iter().fold(self, Command::arg)
    }

    /// Adds a file of the repository to a command of teamtree's.
    pub fn path(self, path: &RepoPath) -> Command {
        self.with(Word::Path(path.clone()))
    }

    /// Adds a pattern of the repository's files.
    pub fn pattern(self, pattern: &str) -> Command {
        self.with(Word::Pattern(pattern.to_owned()))
    }

    /// Adds a sentence that names a file of the repository.
    pub fn mention(self, before: &'static str, path: &RepoPath, after: &'static str) -> Command {
        let path = path.clone();
        self.with(Word::Mention {
            before,
            path,
            after,
        })
    }

    /// Keeps a `teamtree run` or `teamtree sync` to the repository that the hint is about.
    pub fn in_this_repository(self) -> Command {
        self.with(Word::RepoOption)
    }

    /// Has the lead run it, outside the teammates' worktrees. Commands that manage the team need no such mark.
    pub fn for_lead(self) -> Command {
        Command {
            scoping: Scoping::ForLead,
            ..self
        }
    }

    /// Keeps the user's `-C` and `--team` out of it, for a hint that says where to run it.
    pub fn without_scope(self) -> Command {
        Command {
            scoping: Scoping::Complete,
            ..self
        }
    }

    /// Makes it a command for all teammates of a team.
    pub fn for_whole_team(self, team: &Label) -> Command {
        self.with(Word::WholeTeam(team.clone()))
    }

    /// Keeps a command for the whole team to these teammates. With no names, it stays as it is.
    pub fn narrow_to(&mut self, names: &[Name]) {
        let is_whole_team = |word: &Word| matches!(word, Word::WholeTeam(_));
        if let Some(position) = self.words.iter().position(is_whole_team)
            && !names.is_empty()
        {
            let names = names.iter().map(|name| Word::Plain(name.to_argument()));
            self.words.splice(position..=position, names);
        }
    }
}

impl From<Vec<DiskPath>> for Command {
    fn from(words: Vec<DiskPath>) -> Command {
        Command::default().args(words)
    }
}

impl From<Command> for Vec<DiskPath> {
    fn from(command: Command) -> Vec<DiskPath> {
        command
            .in_scope()
            .words()
            .map(|word| PathBuf::from(word).into())
            .collect()
    }
}

impl Display for Command {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let words = self.words().map(|word| text::quote_path(Path::new(&word)));
        formatter.write_str(&text::join(words, " "))
    }
}

/// Builds the [`Command`] of a hint, as in `command!["teamtree", "sync", name]`.
#[macro_export]
macro_rules! command {
    ($($argument:expr),+ $(,)?) => {
        $crate::hint::Command::default()$(.arg(&$argument))+
    };
}

/// A value that can be one argument of a [`Command`].
pub trait Argument {
    fn to_argument(&self) -> OsString;
}

impl<T: Argument + ?Sized> Argument for &T {
    fn to_argument(&self) -> OsString {
        T::to_argument(self)
    }
}

macro_rules! arguments_as_they_are {
    ($($kind:ty),+) => {$(
        impl Argument for $kind {
            fn to_argument(&self) -> OsString {
                OsStr::new(self).to_owned()
            }
        }
    )+};
}

arguments_as_they_are!(str, String, OsStr, OsString, Path, PathBuf);

impl Argument for DiskPath {
    fn to_argument(&self) -> OsString {
        self.as_os_str().to_owned()
    }
}

impl Argument for RepoPath {
    /// Puts `./` before a name that a program would take for an option or an exclusion.
    fn to_argument(&self) -> OsString {
        match self.as_bytes().first() {
            Some(b'-' | b'!' | b':') => Path::new(".").join(self).into(),
            _ => self.as_path().into(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_name_cannot_become_a_command() {
        let file = RepoPath::new("-x: rm y");
        let hint = Hint::run("To read it", command!["cat", file]);

        assert_eq!(hint.shell_line(), "cat './-x: rm y'");
    }
}
