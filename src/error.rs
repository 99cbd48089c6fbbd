//! Errors as data: a code that picks the exit status, the cause, and the ways on.

use std::fmt::{self, Display};
use std::io;
use std::path::Path;

use schemars::JsonSchema;
use serde::Serialize;

use crate::text;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The kind of a failure.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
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

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Error {
    pub code: Code,
    pub message: String,
    /// Ways on. A command, where there is one, follows the first ": ".
    pub hints: Vec<String>,
}

impl Error {
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Error { code, message: message.into(), hints: Vec::new() }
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

    pub fn hint(self, hint: impl Into<String>) -> Self {
        self.hints([hint.into()])
    }

    pub fn hints(mut self, hints: impl IntoIterator<Item = String>) -> Self {
        for hint in hints {
            if !self.hints.contains(&hint) {
                self.hints.push(hint);
            }
        }
        self
    }

    /// Says where the cause lies, in front of the message.
    pub fn within(mut self, place: impl Display) -> Self {
        self.message = format!("{place}: {}", self.message);
        self
    }

    /// One error that tells them all, under the lowest exit status.
    pub fn combine(errors: impl IntoIterator<Item = Error>) -> Option<Error> {
        let mut errors: Vec<Error> = errors.into_iter().collect();
        errors.sort_by_key(|error| error.code.exit_status());
        errors.into_iter().reduce(|mut all, next| {
            if !all.message.contains(&next.message) {
                all.message = format!("{}\n{}", all.message, next.message);
            }
            all.hints(next.hints)
        })
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        self.hints.iter().try_for_each(|hint| write!(f, "\nhint: {hint}"))
    }
}

impl std::error::Error for Error {}

/// For `map_err`: names the action and the file of an I/O failure.
pub fn cannot<E: Display>(verb: &str, path: &Path) -> impl FnOnce(E) -> Error {
    move |cause| Error::failed(format!("cannot {verb} {}: {cause}", text::path(path)))
}

/// Turns "no such file" into `None`, and keeps every other failure.
pub fn if_found<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(e) if matches!(e.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => Ok(None),
        Err(e) => Err(e),
    }
}
