//! Gives each kind of name a type.
//!
//! The teammate `api` becomes a folder and the branch `teamtree/api`. A [`Name`] is checked once,
//! when it is made, so no later use has to ask whether it is safe in a path or a ref.

use std::ffi::OsString;
use std::fmt::{self, Display};
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::hint::Argument;
use crate::{limits, text};

/// A teammate's name or a team's label: ASCII letters, digits, `-` and `_`.
#[derive(
    Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(try_from = "String")]
pub struct Name(String);

/// A team's label. `None` is the unlabelled team.
pub type Label = Option<Name>;

fn fits_a_name(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '-' || character == '_'
}

impl Name {
    /// The valid name nearest to one that another program chose.
    pub fn nearest(raw: &str) -> Name {
        let replaced = raw.replace(|character| !fits_a_name(character), "-");
        let trimmed: String = replaced
            .trim_start_matches('-')
            .chars()
            .take(limits::NAME_BYTES)
            .collect();
        Name(if trimmed.is_empty() {
            "teammate".into()
        } else {
            trimmed
        })
    }

    /// Returns the name nearest to `raw` that is free, with a number behind it if need be.
    pub fn first_free(raw: &str, is_free: impl Fn(&Name) -> bool) -> Name {
        let stem = Name::nearest(raw);
        let short = &stem.0[..stem.0.len().min(limits::NAME_BYTES - 8)];
        let numbered = (2..).map(|number| Name(format!("{short}-{number}")));
        let mut candidates = [stem.clone()].into_iter().chain(numbered);
        candidates.find(is_free).unwrap_or(stem)
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Tells whether the two differ at most in case, and so would share a folder on a Mac.
    pub fn clashes_with(&self, other: &Name) -> bool {
        self.0.eq_ignore_ascii_case(&other.0)
    }

    pub fn branch(&self) -> Branch {
        Branch(format!("{}{self}", Branch::TEAMMATES))
    }
}

impl TryFrom<String> for Name {
    type Error = Error;

    fn try_from(raw: String) -> Result<Name> {
        if raw.is_empty()
            || raw.len() > limits::NAME_BYTES
            || raw.starts_with('-')
            || !raw.chars().all(fits_a_name)
        {
            return Err(Error::usage(format!(
                "`{}` is not a valid name: use 1 to {} ASCII letters, digits, `-` and `_`, with no `-` in front",
                text::printable(raw.as_bytes()),
                limits::NAME_BYTES
            )));
        }
        Ok(Name(raw))
    }
}

impl FromStr for Name {
    type Err = Error;

    fn from_str(raw: &str) -> Result<Name> {
        raw.to_owned().try_into()
    }
}

impl Display for Name {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

/// A local branch such as `main`, or a remote's branch such as `origin/main`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, JsonSchema)]
pub struct Branch(String);

/// Reports show the short name. The state uses [`Branch::store`], which tells the two kinds apart.
impl Serialize for Branch {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.as_str().serialize(serializer)
    }
}

impl Branch {
    const TEAMMATES: &str = "teamtree/";
    const REMOTES: &str = "refs/remotes/";

    pub fn new(name: &str) -> Branch {
        Branch(name.strip_prefix("refs/heads/").unwrap_or(name).to_owned())
    }

    /// Names a remote-tracking branch, as in `Branch::remote("origin/main")`.
    pub fn remote(name: &str) -> Branch {
        Branch(format!("{}{name}", Branch::REMOTES))
    }

    pub fn is_remote(&self) -> bool {
        self.0.starts_with(Branch::REMOTES)
    }

    pub fn as_str(&self) -> &str {
        self.0.strip_prefix(Branch::REMOTES).unwrap_or(&self.0)
    }

    pub fn reference(&self) -> String {
        if self.is_remote() {
            self.0.clone()
        } else {
            format!("refs/heads/{self}")
        }
    }

    /// Serializes a branch so that a remote one is still remote when it is read again.
    pub fn store<S: serde::Serializer>(branch: &Branch, serializer: S) -> Result<S::Ok, S::Error> {
        branch.0.serialize(serializer)
    }

    pub fn store_optional<S: serde::Serializer>(
        branch: &Option<Branch>,
        serializer: S,
    ) -> Result<S::Ok, S::Error> {
        branch
            .as_ref()
            .map(|branch| &branch.0)
            .serialize(serializer)
    }

    pub fn is_a_teammates(&self) -> bool {
        // On a Mac, `Teamtree/x` would lie in the same folder of refs.
        self.0.to_ascii_lowercase().starts_with(Branch::TEAMMATES)
    }

    pub fn quoted(&self) -> String {
        text::quote(self.as_str())
    }
}

impl Display for Branch {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_str().fmt(formatter)
    }
}

/// A random id of a worktree, a run or an operation. Unlike a name, an id is not used again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Id(u32);

impl Id {
    pub fn random() -> Id {
        Id(fastrand::u32(..))
    }
}

impl Display for Id {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:08x}", self.0)
    }
}

/// A branch on a remote.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct RemoteBranch {
    pub remote: String,
    /// The branch as the remote itself names it.
    pub branch: Branch,
}

impl RemoteBranch {
    /// Returns the remote-tracking branch, such as `origin/main`.
    pub fn tracking(&self) -> Branch {
        Branch::remote(&format!("{}/{}", self.remote, self.branch))
    }

    /// Names another branch on the same remote.
    pub fn beside(&self, branch: &Branch) -> RemoteBranch {
        RemoteBranch {
            remote: self.remote.clone(),
            branch: branch.clone(),
        }
    }
}

impl Argument for Name {
    fn to_argument(&self) -> OsString {
        self.as_str().into()
    }
}

impl Argument for Branch {
    fn to_argument(&self) -> OsString {
        self.as_str().into()
    }
}
