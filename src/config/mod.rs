//! Reads the team file, `teamtree.toml`.
//!
//! ```toml
//! shared = ["Cargo.lock"]
//!
//! [teammates.api]
//! owns = ["src/api/"]
//! ```
//!
//! People type this file, so an unknown key is an error, and each error names its line. The
//! comments on the types below become the descriptions in the file's JSON schema.

mod env;
mod lenient;

use std::collections::BTreeMap;
use std::path::Path;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::env::{Template, Values, Variable, fill, teammates_in};
use crate::error::{Error, Result};
use crate::names::Name;
use crate::ownership::{Existing, Mode, Pattern};
use crate::system::disk;
use crate::text;

/// A team and its settings. Every key is optional.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(title = "teamtree.toml")]
pub struct TeamFile {
    /// The team's repositories, if it has several. These and all patterns start at this file's folder.
    #[serde(deserialize_with = "lenient::list")]
    #[schemars(with = "lenient::OneOrMany")]
    pub repos: Vec<String>,
    /// Patterns of files that anyone may edit.
    #[serde(deserialize_with = "lenient::patterns")]
    #[schemars(with = "lenient::OneOrMany")]
    pub shared: Vec<String>,
    /// A shell command to run in each new worktree.
    pub setup: Option<String>,
    /// A shell command to run in each worktree before it goes.
    pub teardown: Option<String>,
    /// A shell command that must pass on the merged result before the target moves.
    pub verify: Option<String>,
    pub strategy: Option<Strategy>,
    /// The branch that the work lands on: a local one, or a remote's, such as `origin/main`.
    pub into: Option<String>,
    /// The name of each teammate's branch, in which `{name}` stands for the teammate's name,
    /// and `{user}` for the first part of your `user.email`.
    #[serde(deserialize_with = "branch_template")]
    pub branch: Option<String>,
    /// A shell command to run after a branch's first push, such as one that opens a pull request.
    #[serde(rename = "on-push")]
    pub on_push: Option<String>,
    /// The kind of host that the remote is on, if its name does not tell.
    pub forge: Option<ForgeKind>,
    /// The accounts whose comments reach an agent, besides those that may write to the repository.
    #[serde(deserialize_with = "lenient::list")]
    #[schemars(with = "lenient::OneOrMany")]
    pub reviewers: Vec<String>,
    /// Keep ownership among all clones that share the target, in a ref on the remote.
    #[serde(rename = "remote-ownership")]
    pub remote_ownership: bool,
    /// The folder that holds the worktrees, from the lead checkout.
    pub root: Option<String>,
    /// How many teammates' clean checkouts to keep, with their tools' caches, for the next `up`.
    pub spares: Option<usize>,
    /// The same for tasks. The default is 2, unless `spares` is 0.
    #[serde(rename = "task-spares")]
    pub task_spares: Option<usize>,
    /// How many megabytes all spares may take together. The default is 20,000.
    #[serde(rename = "spare-megabytes")]
    pub spare_megabytes: Option<u32>,
    /// After how many days an unused spare is dropped. The default is 14.
    #[serde(rename = "spare-days")]
    pub spare_days: Option<u32>,
    /// Variables for every command that runs for a teammate.
    pub env: BTreeMap<Variable, Template>,
    pub carry: Carry,
    /// Files that are made again, and not merged by lines, when more than one side has changed
    /// them. Each key is a pattern, and its value is the shell command that makes those files.
    #[serde(deserialize_with = "regenerate")]
    #[schemars(with = "BTreeMap<String, String>")]
    pub regenerate: IndexMap<String, String>,
    /// The agent that `teamtree start` runs for each teammate.
    pub agent: Option<Agent>,
    /// The commands that a headless agent may run, each by its first words, such as `npm test`.
    #[serde(deserialize_with = "commands")]
    #[schemars(with = "lenient::OneOrMany")]
    pub allow: Vec<String>,
    /// Have the kernel refuse teammates' shell writes to the lead checkout and to other worktrees.
    pub fence: bool,
    #[serde(skip_serializing)]
    #[schemars(with = "BTreeMap<Name, TeammateConfig>")]
    pub teammates: IndexMap<Name, TeammateConfig>,
}

/// How a teammate's commits join the target.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Strategy {
    /// A merge commit for each teammate.
    #[default]
    Merge,
    /// One plain commit for each teammate.
    Squash,
    /// Each commit as it is, with its author and message, in linear history.
    Rebase,
}

/// A kind of host for repositories and their pull requests.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ForgeKind {
    /// GitHub, which is asked through `gh`.
    GitHub,
    /// GitLab, which is asked through `glab`.
    GitLab,
    /// Gitea or Forgejo, which is asked through `tea`.
    #[serde(alias = "forgejo")]
    Gitea,
    /// No forge is asked.
    None,
}

/// An agent that teamtree can start.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(
    untagged,
    expecting = "the name of an agent host, or a command as a list of strings"
)]
pub enum Agent {
    /// The name of an agent host.
    Host(String),
    /// A program and its arguments. It gets the task as its last argument.
    Command(Vec<String>),
}

/// What to carry into worktrees, in gitignore syntax.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(
    default,
    deny_unknown_fields,
    expecting = "a [carry] table, with `copy` in it"
)]
pub struct Carry {
    /// Ignored files to copy, besides the defaults.
    #[serde(deserialize_with = "lenient::list")]
    #[schemars(with = "lenient::OneOrMany")]
    pub copy: Vec<String>,
    /// Ignored files to link to, so that all teammates share the lead's.
    #[serde(deserialize_with = "lenient::list")]
    #[schemars(with = "lenient::OneOrMany")]
    pub link: Vec<String>,
    /// Files never to carry.
    #[serde(deserialize_with = "lenient::list")]
    #[schemars(with = "lenient::OneOrMany")]
    pub skip: Vec<String>,
    /// Ignored output that cleanup need not save.
    #[serde(deserialize_with = "lenient::list")]
    #[schemars(with = "lenient::OneOrMany")]
    pub disposable: Vec<String>,
    /// The names of variables, and the paths of carried files, whose values may be committed.
    #[serde(deserialize_with = "lenient::list")]
    #[schemars(with = "lenient::OneOrMany")]
    pub public: Vec<String>,
}

/// One teammate.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(
    default,
    deny_unknown_fields,
    expecting = "a table such as [teammates.NAME], with `owns` in it"
)]
#[schemars(rename = "Role")]
pub struct TeammateConfig {
    /// Patterns of the files that only this teammate may write.
    #[serde(deserialize_with = "lenient::patterns")]
    #[schemars(with = "lenient::OneOrMany")]
    pub owns: Vec<String>,
    /// Teammates whose work this one builds on, and lands after.
    #[serde(deserialize_with = "lenient::list")]
    #[schemars(with = "lenient::OneOrMany")]
    pub after: Vec<Name>,
    /// Check out only these folders, what the teammate may write, and the top-level files.
    #[serde(deserialize_with = "lenient::patterns")]
    #[schemars(with = "lenient::OneOrMany")]
    pub sparse: Vec<String>,
    pub mode: Mode,
    /// A shell command that replaces the team's `setup` for this teammate.
    pub setup: Option<String>,
    /// Variables for this teammate's commands. They are added to the team's, and outrank them.
    pub env: BTreeMap<Variable, Template>,
    /// The agent that replaces the team's for this teammate.
    pub agent: Option<Agent>,
    /// The commands that its headless agent may run, besides the team's.
    #[serde(deserialize_with = "commands")]
    #[schemars(with = "lenient::OneOrMany")]
    pub allow: Vec<String>,
    /// What `teamtree start` tells this teammate's agent to do.
    pub task: Option<String>,
}

impl TeamFile {
    pub fn read(path: &Path) -> Result<Option<TeamFile>> {
        let Some(source) = disk::read_text(path)? else {
            return Ok(None);
        };
        let file = TeamFile::parse(&source).map_err(|error| error.within(text::path(path)))?;
        Ok(Some(file))
    }

    pub fn parse(source: &str) -> Result<TeamFile> {
        let file: TeamFile = toml::from_str(source).map_err(|cause| explain(&cause, source))?;
        file.check_parent_segments(source)?;
        file.check_teammates(source)?;
        Ok(file)
    }

    /// Refuses `../` in a pattern, unless `repos` is there to give it a meaning.
    fn check_parent_segments(&self, source: &str) -> Result<()> {
        if !self.repos.is_empty() {
            return Ok(());
        }
        let patterns = self
            .teammates
            .values()
            .flat_map(|teammate| teammate.owns.iter().chain(&teammate.sparse))
            .chain(&self.shared);
        for typed in patterns.filter(|typed| typed.contains("../")) {
            Pattern::parse(typed, &|_| Existing::File)
                .map_err(|error| at_line(error, source, source.find(typed.as_str())))?;
        }
        Ok(())
    }

    /// Refuses names that differ only in case, and an `after` that names nobody in the file.
    fn check_teammates(&self, source: &str) -> Result<()> {
        let names = || self.teammates.keys();
        for (name, teammate) in &self.teammates {
            if let Some(other) = names().find(|other| *other != name && other.clashes_with(name)) {
                return Err(Error::usage(format!(
                    "the teammates {name} and {other} differ only in letter case"
                )));
            }
            let is_unknown = |other: &&Name| !self.teammates.contains_key(*other);
            if let Some(unknown) = teammate.after.iter().find(is_unknown) {
                let error = Error::usage(format!(
                    "{name} is after `{unknown}`, who is not in the file"
                ));
                let mention = ['"', '\'']
                    .iter()
                    .find_map(|quote| source.find(&format!("{quote}{unknown}{quote}")));
                return Err(at_line(error, source, mention)
                    .hints(text::suggest(unknown.as_str(), names().map(Name::as_str))));
            }
        }
        Ok(())
    }
}

fn branch_template<'de, D: serde::Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<String>, D::Error> {
    let template = String::deserialize(deserializer)?;
    if !template.contains("{name}") {
        return Err(serde::de::Error::custom(
            "`branch` must have {name} in it, so that each teammate gets its own",
        ));
    }
    Ok(Some(template))
}

fn commands<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    let typed: Vec<String> = lenient::list(deserializer)?;
    let mut commands = Vec::new();
    for entry in &typed {
        // Further arguments are always allowed, and some hosts' rules say that with a star.
        let command = entry
            .trim()
            .trim_end_matches('*')
            .trim_end_matches([' ', ':']);
        if command.is_empty() || command.contains(|character| "*&|;<>()`$\n".contains(character)) {
            return Err(serde::de::Error::custom(format!(
                "`{entry}` is not the first words of one command, such as \"npm test\""
            )));
        }
        commands.push(command.to_owned());
    }
    Ok(commands)
}

fn regenerate<'de, D: serde::Deserializer<'de>>(
    deserializer: D,
) -> Result<IndexMap<String, String>, D::Error> {
    use serde::de::Error as _;
    let mut entries = IndexMap::new();
    for (pattern, command) in toml::Table::deserialize(deserializer)? {
        let parsed = Pattern::parse(&pattern, &|_| Existing::File);
        parsed.map_err(|error| D::Error::custom(error.message()))?;
        let problem = match command {
            // To TOML, `uv.lock = "…"` is the key `lock` of a table `uv`.
            toml::Value::Table(_) => {
                format!("put the file name that starts with `{pattern}.` in quotes")
            }
            _ if pattern.trim().starts_with('!') => {
                format!("`{pattern}` excludes, which only `owns` and `shared` can")
            }
            toml::Value::String(command) if !command.trim().is_empty() => {
                entries.insert(pattern, command);
                continue;
            }
            _ => format!("`{pattern}` needs a shell command, in quotes"),
        };
        return Err(D::Error::custom(problem));
    }
    Ok(entries)
}

fn at_line(error: Error, source: &str, offset: Option<usize>) -> Error {
    let Some(offset) = offset else { return error };
    let breaks = source.bytes().take(offset).filter(|byte| *byte == b'\n');
    error.within(format!("line {}", breaks.count() + 1))
}

/// Rewords the parser's error for someone who does not know serde.
fn explain(cause: &toml::de::Error, source: &str) -> Error {
    let mut message = text::printable(cause.message().trim().as_bytes());
    for (term, plain_word) in [
        ("unknown field", "unknown key"),
        ("unknown variant", "unknown value"),
        ("usize", "a whole number"),
        ("sequence", "list"),
    ] {
        message = message.replace(term, plain_word);
    }
    let mut error = Error::usage(message.as_str());
    // serde quotes the unknown word first, and the known ones after it.
    let mut quoted = message.split('`').skip(1).step_by(2);
    if message.starts_with("unknown")
        && let Some(typed) = quoted.next()
    {
        error = error.hints(text::suggest(typed, quoted));
    }
    let offset = cause.span().map(|span| span.start);
    at_line(error, source, offset).hints(paste_hint(source, offset))
}

/// Points out characters in the failing line that come from pasting it from a document.
fn paste_hint(source: &str, offset: Option<usize>) -> Option<String> {
    let before = offset
        .and_then(|offset| source.get(..offset))
        .unwrap_or_default();
    let line = source[before.rfind('\n').map_or(0, |at| at + 1)..]
        .lines()
        .next()
        .unwrap_or_default();
    let paste_marks = [
        ("“”‘’", "curly quotes, where TOML takes straight ones"),
        ("\u{a0}", "a non-breaking space"),
        ("`", "backticks, as from Markdown"),
    ];
    paste_marks
        .iter()
        .find(|(marks, _)| line.contains(|character| marks.contains(character)))
        .map(|(_, what)| format!("This line has {what}."))
}
