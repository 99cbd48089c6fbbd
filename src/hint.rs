//! A hint tells the user how to get past a problem: a sentence, and the commands that do it.
//!
//! ```text
//! hint: To hand it over, api or the lead runs: teamtree give web 'api/my file.py'
//! ```
//!
//! A command is kept as a list of arguments until it is printed, so a file name in it can never
//! become a second argument or a second command.

use std::ffi::{OsStr, OsString};
use std::fmt::{self, Display};
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::paths::{DiskPath, RepoPath};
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
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)?;
        if self.commands.is_empty() {
            return Ok(());
        }
        write!(f, ": {}", self.shell_line())
    }
}

/// A program and its arguments. An argument that is not UTF-8 is an array of bytes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Command(Vec<DiskPath>);

impl Command {
    pub fn words(&self) -> impl Iterator<Item = &OsStr> {
        self.0.iter().map(|word| word.as_os_str())
    }

    pub fn arg(mut self, argument: impl Argument) -> Command {
        self.0.push(PathBuf::from(argument.to_argument()).into());
        self
    }

    pub fn args(self, arguments: impl IntoIterator<Item = impl Argument>) -> Command {
        arguments.into_iter().fold(self, Command::arg)
    }
}

impl Display for Command {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let words = self.0.iter().map(DiskPath::quoted);
        f.write_str(&text::join(words, " "))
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
