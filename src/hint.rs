//! A hint tells the user how to get past a problem: a sentence, and the commands that do it.
//!
//! ```text
//! hint: To hand it over, api or the lead runs: teamtree give web 'api/my file.py'
//! ```
//!
//! A command is kept as a list of arguments until it is printed, so a file name in it can never
//! become a second argument or a second command. An argument that depends on the repository keeps its
//! type until then too. In a team with several, `src/lib.rs` is printed as `kit/src/lib.rs`.

use std::ffi::{OsStr, OsString};
use std::fmt::{self, Display};
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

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

    /// Returns the commands as one line for a shell.
    pub fn shell_line(&self) -> String {
        text::join(&self.commands, " && ")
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
        formatter.write_str(&self.text)?;
        if self.commands.is_empty() {
            return Ok(());
        }
        write!(formatter, ": {}", self.shell_line())
    }
}

/// A program and its arguments. An argument that is not UTF-8 is an array of bytes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(from = "Vec<DiskPath>", into = "Vec<DiskPath>")]
pub struct Command(Vec<Word>);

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
        }
    }
}

impl Command {
    /// Starts a git command for the lead's checkout of the repository that the hint is about.
    pub fn git_in_lead() -> Command {
        Command::default().arg("git").with(Word::CheckoutOption)
    }

    /// Lists the words as they are in a team with one repository.
    pub fn words(&self) -> impl Iterator<Item = OsString> {
        self.0
            .iter()
            .flat_map(|word| word.spell(&RepoPlace::default()))
    }

    pub fn spelled_for(&self, place: &RepoPlace) -> Command {
        let words = self.0.iter().flat_map(|word| word.spell(place));
        Command(words.map(Word::Plain).collect())
    }

    fn with(mut self, word: Word) -> Command {
        self.0.push(word);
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
}

impl From<Vec<DiskPath>> for Command {
    fn from(words: Vec<DiskPath>) -> Command {
        Command::default().args(words)
    }
}

impl From<Command> for Vec<DiskPath> {
    fn from(command: Command) -> Vec<DiskPath> {
        command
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

/// Returns the arguments of the running command, for a hint that repeats it. It leaves out the
/// hidden options that the shell's function and the live view put in front of the user's words.
pub fn typed_arguments() -> Vec<OsString> {
    let mut typed: Vec<OsString> = std::env::args_os().skip(1).collect();
    let hidden = match typed.first().and_then(|word| word.to_str()) {
        Some("--cd-file") => 2,
        Some("--text-and-json") => 1,
        _ => 0,
    };
    typed.split_off(hidden)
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
