//! An error is data: a list of problems, each with its kind, its place and the ways past it.
//!
//! A `cleanup` may meet a conflict of `api` and an uncommitted file of `web` at once. Its error has
//! both, so `start --land` can send each to the agent that it concerns. They become one message and
//! one exit status only when they are printed.
//!
//! The problems that users can do something about are typed and worded in [`crate::problem`].
//! Code that must tell one from another asks for its [`Kind`], and never reads its message.

mod kind;

use std::fmt::{self, Display};
use std::io;
use std::path::Path;

use schemars::JsonSchema;
use serde::Serialize;

pub use self::kind::Kind;
use crate::hint::{Command, Hint};
use crate::names::Name;
use crate::place::RepoPlace;
use crate::text;

/// A value, or else teamtree's own [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The class of a failure, which decides the exit status.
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

    fn kind(self) -> Kind {
        match self {
            Code::Failed => Kind::Failed,
            Code::Usage => Kind::Usage,
            Code::Ownership => Kind::Ownership,
            Code::Conflict => Kind::Conflict,
            Code::VerifyFailed => Kind::VerifyFailed,
            Code::InTheWay => Kind::InTheWay,
            Code::Unfinished => Kind::Unfinished,
        }
    }
}

/// One thing that is wrong.
#[derive(Clone, Debug)]
pub struct Problem {
    pub kind: Kind,
    pub code: Code,
    pub message: String,
    pub hints: Vec<Hint>,
    /// The repositories that have it, if the team has several.
    pub repos: Vec<RepoPlace>,
    /// The teammates whose work has it, where that is known.
    pub teammates: Vec<Name>,
}

impl Problem {
    /// Lists the teammates whose agents can mend it.
    pub fn menders(&self) -> &[Name] {
        if self.kind.is_for_an_agent() {
            &self.teammates
        } else {
            &[]
        }
    }

    /// Tells whether it may concern this repository.
    pub fn is_in(&self, place: &RepoPlace) -> bool {
        self.repos.is_empty() || self.repos.contains(place)
    }

    fn is_same_but_for_repos(&self, other: &Problem) -> bool {
        (self.kind, &self.message, &self.hints) == (other.kind, &other.message, &other.hints)
            && self.repos.is_empty() == other.repos.is_empty()
    }

    /// Adds the repositories and teammates of a problem that is otherwise the same.
    fn absorb(&mut self, duplicate: Problem) {
        for place in duplicate.repos {
            if !self.repos.contains(&place) {
                self.repos.push(place);
            }
        }
        self.teammates
            .retain(|name| !duplicate.teammates.contains(name));
        self.teammates.extend(duplicate.teammates);
    }

    /// Spells its hints so that they work from the team's folder.
    fn hints_for_the_team(&self) -> Vec<Hint> {
        if self.repos.is_empty() {
            return self.hints.clone();
        }
        let mut hints = Vec::new();
        for place in &self.repos {
            hints.extend(self.hints.iter().map(|hint| hint.spelled_for(place)));
        }
        hints
    }

    fn message_with_repos(&self) -> String {
        let needs_no_name = match &self.repos[..] {
            [] => true,
            // A mistake that every repository has found is one of the command line.
            [first, ..] if self.code == Code::Usage && self.repos.len() == first.listed => true,
            [only] => only.way.is_top(),
            _ => false,
        };
        if needs_no_name {
            return self.message.clone();
        }
        let repos = text::list(self.repos.iter().map(RepoPlace::name));
        let lines = self.message.lines().map(|line| format!("{repos}: {line}"));
        text::join(lines, "\n")
    }
}

/// Equality ignores `teammates`: two commands may find the same problem, while only one of them
/// knows whose work has it.
impl PartialEq for Problem {
    fn eq(&self, other: &Problem) -> bool {
        self.is_same_but_for_repos(other) && self.repos == other.repos
    }
}

/// Why a command failed or was refused, and how to get past that.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(into = "ErrorJson")]
#[schemars(rename = "Error", with = "ErrorJson")]
pub struct Error {
    /// There is at least one. The one with the lowest exit status comes first.
    problems: Vec<Problem>,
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
    #[schemars(with = "Vec<String>")]
    kinds: Vec<Kind>,
}

impl From<Error> for ErrorJson {
    fn from(error: Error) -> ErrorJson {
        let remedies = error.remedies();
        ErrorJson {
            code: error.code(),
            message: error.message(),
            hints: remedies.iter().map(Hint::to_string).collect(),
            remedies,
            kinds: error.problems.iter().map(|problem| problem.kind).collect(),
        }
    }
}

impl From<Problem> for Error {
    fn from(problem: Problem) -> Error {
        Error {
            problems: vec![problem],
        }
    }
}

impl Error {
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Error::from(Problem {
            kind: code.kind(),
            code,
            message: message.into(),
            hints: Vec::new(),
            repos: Vec::new(),
            teammates: Vec::new(),
        })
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

    pub fn problems(&self) -> &[Problem] {
        &self.problems
    }

    /// Returns the code that decides the exit status.
    pub fn code(&self) -> Code {
        self.problems[0].code
    }

    /// Tells whether any of its problems is of this kind.
    pub fn has(&self, kind: Kind) -> bool {
        self.problems.iter().any(|problem| problem.kind == kind)
    }

    /// Tells whether all of its problems are of this kind.
    pub fn is(&self, kind: Kind) -> bool {
        self.problems.iter().all(|problem| problem.kind == kind)
    }

    /// Words all of its problems, without their hints.
    pub fn message(&self) -> String {
        text::join(self.problems.iter().map(Problem::message_with_repos), "\n")
    }

    /// Lists the hints of all of its problems, each once.
    pub fn remedies(&self) -> Vec<Hint> {
        let mut distinct = Vec::new();
        for hint in self.problems.iter().flat_map(Problem::hints_for_the_team) {
            if !distinct.contains(&hint) {
                distinct.push(hint);
            }
        }
        distinct
    }

    /// Changes each of its problems.
    pub fn edit(mut self, mut change: impl FnMut(&mut Problem)) -> Self {
        for problem in &mut self.problems {
            change(problem);
        }
        self
    }

    pub fn with_kind(self, kind: Kind) -> Self {
        self.edit(|problem| problem.kind = kind)
    }

    pub fn without_hints(self) -> Self {
        self.edit(|problem| problem.hints.clear())
    }

    /// Keeps its hints for a whole team to the teammates that the user has named, if any.
    pub fn narrowed_to(self, names: &[Name]) -> Self {
        self.edit(|problem| {
            for command in problem.hints.iter_mut().flat_map(|hint| &mut hint.commands) {
                command.narrow_to(names);
            }
        })
    }

    /// Notes the repository that its problems are in, unless that is known or they are the whole team's.
    pub fn at(self, place: &RepoPlace) -> Self {
        self.edit(|problem| {
            if place.is_listed() && problem.repos.is_empty() && !problem.kind.is_the_teams() {
                problem.repos.push(place.clone());
            }
        })
    }

    /// Notes that its problems lie in this teammate's work.
    pub fn of_teammate(self, name: &Name) -> Self {
        self.edit(|problem| problem.teammates = vec![name.clone()])
    }

    /// Adds a hint at the end. A plain string is advice without a command.
    pub fn hint(mut self, hint: impl Into<Hint>) -> Self {
        let hint = hint.into();
        if let Some(last) = self.problems.last_mut()
            && !last.hints.contains(&hint)
        {
            last.hints.push(hint);
        }
        self
    }

    pub fn hints(self, hints: impl IntoIterator<Item = impl Into<Hint>>) -> Self {
        hints.into_iter().fold(self, Error::hint)
    }

    /// Adds a hint before all others.
    pub fn first_hint(mut self, hint: Hint) -> Self {
        self.problems[0].hints.insert(0, hint);
        self
    }

    /// Adds a hint with one command.
    pub fn suggest(self, text: impl Into<String>, command: Command) -> Self {
        self.hint(Hint::run(text, command))
    }

    /// Says where the cause lies, in front of the message.
    pub fn within(mut self, place: impl Display) -> Self {
        let first = &mut self.problems[0];
        first.message = format!("{place}: {}", first.message);
        self
    }

    /// Adds lines to the end of the message.
    pub fn with_detail(mut self, detail: impl Display) -> Self {
        if let Some(last) = self.problems.last_mut() {
            last.message = format!("{}\n{detail}", last.message);
        }
        self
    }

    /// Fails with all of these errors, unless there are none.
    pub fn all_clear(errors: impl IntoIterator<Item = Error>) -> Result<()> {
        Error::combine(errors).map_or(Ok(()), Err)
    }

    /// Returns all of the values, or else all of the errors.
    pub fn gather<T>(results: impl IntoIterator<Item = Result<T>>) -> Result<Vec<T>> {
        let (mut values, mut errors) = (Vec::new(), Vec::new());
        for result in results {
            match result {
                Ok(value) => values.push(value),
                Err(error) => errors.push(error),
            }
        }
        Error::all_clear(errors).map(|()| values)
    }

    /// Joins errors into one that tells each problem once, under the lowest exit status.
    pub fn combine(errors: impl IntoIterator<Item = Error>) -> Option<Error> {
        let mut problems: Vec<Problem> = Vec::new();
        for problem in errors.into_iter().flat_map(|error| error.problems) {
            match problems
                .iter_mut()
                .find(|known| known.is_same_but_for_repos(&problem))
            {
                Some(known) => known.absorb(problem),
                None => problems.push(problem),
            }
        }
        problems.sort_by_key(|problem| problem.code.exit_status());
        if problems.is_empty() {
            return None;
        }
        Some(Error { problems })
    }
}

/// This is the form for an agent or a log. What the user sees is in `cli::render`.
impl Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message())?;
        for hint in self.remedies() {
            write!(formatter, "\nhint: {}", hint.without_scope())?;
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
