//! Keeps paths inside a repository apart from paths on disk.
//!
//! `src/main.rs` names the same file in every worktree, and `/src/shop/src/main.rs` names one copy
//! of it. Each has a type, so that one cannot be used for the other by mistake.
//!
//! Both are bytes. In JSON they are strings, or arrays of bytes where they are not UTF-8.

use std::borrow::{Borrow, Cow};

use std::fmt::{self, Display};
use std::ops::Deref;

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use bstr::{BString, ByteSlice};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::text;

/// The name of the team file, which lies at the top of the lead checkout.
pub const TEAM_FILE: &str = "teamtree.toml";

pub fn as_path(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

/// A path from the top of a checkout, with no slash at either end.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RepoPath(Vec<u8>);

impl RepoPath {
    pub fn new(bytes: impl Into<Vec<u8>>) -> RepoPath {
        RepoPath(bytes.into())
    }

    /// Returns the part of `path` below `top`, if it lies there.
    pub fn below(top: &Path, path: &Path) -> Option<RepoPath> {
        Some(RepoPath::new(
            path.strip_prefix(top).ok()?.as_os_str().as_encoded_bytes(),
        ))
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    pub fn as_path(&self) -> &Path {
        as_path(&self.0)
    }

    pub fn is_top(&self) -> bool {
        self.0.is_empty()
    }

    pub fn file_name(&self) -> &[u8] {
        self.0
            .rsplit_once_str("/")
            .map_or(&self.0, |(_, name)| name)
    }

    pub fn join(&self, rest: impl AsRef<[u8]>) -> RepoPath {
        let slash: &[u8] = if self.is_top() { b"" } else { b"/" };
        RepoPath([&self.0, slash, rest.as_ref()].concat())
    }

    /// Lists the folders that hold this path, outermost first and without the top.
    pub fn folders(&self) -> impl Iterator<Item = RepoPath> {
        self.0
            .find_iter("/")
            .map(|end| RepoPath::new(&self.0[..end]))
    }

    /// Tells whether this is `folder` or lies in it.
    pub fn is_within(&self, folder: &RepoPath) -> bool {
        let rest = self.0.strip_prefix(folder.as_bytes());
        folder.is_top() || rest.is_some_and(|rest| rest.is_empty() || rest[0] == b'/')
    }

    /// Tells whether a path is this one, or lies below it.
    pub fn covers(&self, path: &RepoPath) -> bool {
        self.is_top() || self == path || path.is_within(self)
    }

    /// Returns the path as one shell word that no program takes for an option or an exclusion.
    pub fn quoted(&self) -> String {
        let guard: &[u8] = if matches!(self.0.first(), Some(b'-' | b'!' | b':')) {
            b"./"
        } else {
            b""
        };
        text::quote([guard, &self.0].concat())
    }
}

impl AsRef<Path> for RepoPath {
    fn as_ref(&self) -> &Path {
        self.as_path()
    }
}

impl Borrow<[u8]> for RepoPath {
    fn borrow(&self) -> &[u8] {
        &self.0
    }
}

impl Display for RepoPath {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        text::printable(&self.0).fmt(formatter)
    }
}

/// A path on disk that can be stored and shown.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct DiskPath(PathBuf);

impl DiskPath {
    pub fn quoted(&self) -> String {
        text::quote_path(self)
    }
}

impl From<PathBuf> for DiskPath {
    fn from(path: PathBuf) -> DiskPath {
        DiskPath(path)
    }
}

impl From<&Path> for DiskPath {
    fn from(path: &Path) -> DiskPath {
        DiskPath(path.to_owned())
    }
}

impl Deref for DiskPath {
    type Target = Path;

    fn deref(&self) -> &Path {
        &self.0
    }
}

impl AsRef<Path> for DiskPath {
    fn as_ref(&self) -> &Path {
        &self.0
    }
}

impl Display for DiskPath {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        text::path(self).fmt(formatter)
    }
}

macro_rules! json_as_text_or_bytes {
    ($path:ident, $from_bytes:expr) => {
        impl Serialize for $path {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                let path: &Path = self.as_ref();
                match path.to_str() {
                    Some(text) => serializer.serialize_str(text),
                    None => serializer.serialize_bytes(path.as_os_str().as_encoded_bytes()),
                }
            }
        }

        impl<'de> Deserialize<'de> for $path {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                BString::deserialize(deserializer).map(Vec::from).map($from_bytes)
            }
        }

        impl JsonSchema for $path {
            fn schema_name() -> Cow<'static, str> {
                stringify!($path).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!({
                    "description": "A path: a string, or its bytes where it is not UTF-8.",
                    "type": ["string", "array"],
                    "items": {"type": "integer"},
                })
            }
        }
    };
}

json_as_text_or_bytes!(RepoPath, RepoPath);
json_as_text_or_bytes!(DiskPath, |bytes| as_path(&bytes).into());
