//! Problems with carried secrets on their way into history. None of them shows a value.

use std::collections::BTreeSet;
use std::fmt::{self, Display};

use macro_rules_attribute::macro_rules_derive;

use super::drop_changes;
use crate::error::Error;
use crate::hint::Hint;
use crate::names::Name;
use crate::paths::RepoPath;
use crate::{command, text};

/// A place that has something from a carried file.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Leak {
    pub path: RepoPath,
    /// The line that has a secret value. With none, the file as a whole was carried in.
    pub line: Option<usize>,
    /// The variable or carried file, as `[carry] public` takes it, if that is still known.
    pub name: Option<String>,
}

impl Display for Leak {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let path = &self.path;
        match (self.line, &self.name) {
            (Some(line), Some(name)) => write!(formatter, "the value of {name} in {path}:{line}"),
            (Some(line), None) => write!(formatter, "a former value in {path}:{line}"),
            (None, Some(name)) if *name != path.to_string() => {
                write!(formatter, "{name} as {path}")
            }
            (None, _) => write!(formatter, "{path}"),
        }
    }
}

/// A secret is in a commit, or is about to be.
#[macro_rules_derive(super::IntoError)]
pub enum SecretProblem<'a> {
    SecretCommitted {
        name: &'a Name,
        leaks: &'a [Leak],
    },
    SecretCopied {
        name: &'a Name,
        leaks: &'a [Leak],
    },
    SecretStaged {
        name: &'a Name,
        leaks: &'a [Leak],
    },
    SecretInMessage {
        name: &'a Name,
        commit: String,
        variables: Vec<String>,
    },
}

const CARRIED_IN: &str = "which was carried in and must stay out of history";

fn remake_commits(name: &Name) -> Hint {
    Hint::run(
        "To make its commits again without it",
        command!["teamtree", "drop", name],
    )
}

fn make_public<'a>(name: &Name, variables: impl IntoIterator<Item = &'a String>) -> Option<Hint> {
    let variables: BTreeSet<&String> = variables.into_iter().collect();
    if variables.is_empty() {
        return None;
    }
    let quoted = variables
        .iter()
        .map(|variable| toml::Value::from(variable.as_str()));
    let text = format!(
        "If it is no secret, the lead adds public = [{}] under [carry] in teamtree.toml, and runs",
        text::join(quoted, ", ")
    );
    Some(Hint::run(text, command!["teamtree", "up", name]))
}

impl SecretProblem<'_> {
    fn describe(self) -> Error {
        let refuse = |name: &Name, verb: &str, leaks: &[Leak], way_out: Option<Hint>| {
            Error::ownership(format!("{name} {verb} {}, {CARRIED_IN}", text::list(leaks)))
                .hints(way_out)
                .hints(make_public(name, leaks.iter().flat_map(|leak| &leak.name)))
        };
        match self {
            SecretProblem::SecretCommitted { name, leaks } => {
                refuse(name, "has committed", leaks, Some(remake_commits(name)))
            }
            SecretProblem::SecretCopied { name, leaks } => {
                refuse(name, "would commit", leaks, Some(drop_changes(name)))
            }
            SecretProblem::SecretStaged { name, leaks } => refuse(name, "has staged", leaks, None),
            SecretProblem::SecretInMessage {
                name,
                commit,
                variables,
            } => {
                let what = if variables.is_empty() {
                    "a former value".into()
                } else {
                    format!("the value of {}", text::list(&variables))
                };
                Error::ownership(format!(
                    "the message of {name}'s commit {commit} has {what}, {CARRIED_IN}"
                ))
                .hint(remake_commits(name))
                .hints(make_public(name, &variables))
            }
        }
    }
}
