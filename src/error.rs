//! An error is data: a code that picks the exit status, the problems behind it, and hints.
//!
//! The problems that users can do something about are typed and worded in [`crate::problem`].
//! Code that must tell one from another asks for its kind, and never reads its message.

use std::fmt::{self, Display};
use std::io;
use std::path::Path;

use schemars::JsonSchema;
use serde::Serialize;

use crate::hint::{Command, Hint};
use crate::text;

/// A value, or else teamtree's own [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The class of a failure, which decides the exit status.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema, strum::IntoStaticStr)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Code {
    Failed,
    Usage,
    Ownership,
    Conflict,
    VerifyFailed,
    InTheWay,
    Unfinished,
}

impl Code {
    pub fn exit_status(self) -> u8 {
        match self {
            Code::Failed => 1,
            Code::Usage => 2,
            Code::Ownership => 3,
            Code::Conflict | Code::VerifyFailed | Code::InTheWay => 4,
            Code::Unfinished => 5,
        }
    }
}

/// Why a command failed or was refused, and how to get past that.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(into = "ErrorJson")]
#[schemars(rename = "Error")]
pub struct Error {
    pub code: Code,
    pub message: String,
    pub hints: Vec<Hint>,
    /// The name of each typed problem that the message tells of.
    pub kinds: Vec<&'static str>,
}

/// Why a command failed or was refused, and how to get past that.
#[derive(Serialize, JsonSchema)]
struct ErrorJson {
    code: Code,
    message: String,
    /// Each hint as one line, for people to read.
    hints: Vec<String>,
    /// The same hints, with each command as a list of arguments.
    remedies: Vec<Hint>,
    /// The kind of each problem, such as "uncommitted-work".
    kinds: Vec<&'static str>,
}

impl From<Error> for ErrorJson {
    fn from(error: Error) -> ErrorJson {
        ErrorJson {
            code: error.code,
            message: error.message,
            hints: error.hints.iter().map(Hint::to_string).collect(),
            remedies: error.hints,
            kinds: error.kinds,
        }
    }
}

impl Error {
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Error {
            code,
            message: message.into(),
            hints: Vec::new(),
            kinds: vec![code.into()],
        }
    }

    pub fn failed(message: impl Into<String>) -> Self {
        Error::new(Code::Failed, message)
    }

    pub fn usage(message: impl Into<String>) -> Self {
        Error::new(Code::Usage, message)
    }

    pub fn ownership(message: impl Into<String>) -> Self {
        Error::new(Code::Ownership, message)
    }

    pub fn unfinished(message: impl Into<String>) -> Self {
        Error::new(Code::Unfinished, message)
    }

    /// Adds a hint. A plain string is advice without a command.
    pub fn hint(mut self, hint: impl Into<Hint>) -> Self {
        let hint = hint.into();
        if !self.hints.contains(&hint) {
            self.hints.push(hint);
        }
        self
    }

    pub fn hints(self, hints: impl IntoIterator<Item = impl Into<Hint>>) -> Self {
        hints.into_iter().fold(self, Error::hint)
    }

    /// Adds a hint with one command.
    pub fn suggest(self, text: impl Into<String>, command: Command) -> Self {
        self.hint(Hint::run(text, command))
    }

    /// Says where the cause lies, in front of the message.
    pub fn within(mut self, place: impl Display) -> Self {
        self.message = format!("{place}: {}", self.message);
        self
    }

    /// Fails with all of these errors, unless there are none.
    pub fn all_clear(errors: impl IntoIterator<Item = Error>) -> Result<()> {
        Error::combine(errors).map_or(Ok(()), Err)
    }

    /// Joins errors into one that tells each of them once, under the lowest exit status.
    pub fn combine(errors: impl IntoIterator<Item = Error>) -> Option<Error> {
        let mut distinct: Vec<Error> = Vec::new();
        for error in errors {
            if !distinct.contains(&error) {
                distinct.push(error);
            }
        }
        distinct.sort_by_key(|error| error.code.exit_status());
        distinct.into_iter().reduce(|mut all, next| {
            all.message = format!("{}\n{}", all.message, next.message);
            all.kinds.extend(next.kinds);
            all.hints(next.hints)
        })
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        for hint in &self.hints {
            write!(f, "\nhint: {hint}")?;
        }
        Ok(())
    }
}

impl std::error::Error for Error {}

/// Returns a function for `map_err` that names the action and the file of an I/O failure.
pub fn cannot<E: Display>(verb: &str, path: &Path) -> impl FnOnce(E) -> Error {
    move |cause| Error::failed(format!("cannot {verb} {}: {cause}", text::path(path)))
}

/// Turns "no such file" into `None`, and keeps every other failure.
pub fn if_found<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    use io::ErrorKind::{NotADirectory, NotFound};
    match result {
        Ok(value) => Ok(Some(value)),
        Err(cause) if matches!(cause.kind(), NotFound | NotADirectory) => Ok(None),
        Err(cause) => Err(cause),
    }
}
