//! What the state records about one teammate.

use std::ops::{Deref, DerefMut};

use serde::{Deserialize, Serialize};

use super::{Declared, Worktree};
use crate::git::Oid;
use crate::names::{Branch, Name};
use crate::ownership::Rights;

/// Who asked for a teammate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Purpose {
    /// The lead brought it up as a member of the team.
    Member,
    /// An agent host asked for a worktree, for a session or subagent that it moves there.
    Hosted,
}

/// Other people's history that `up` or `sync` put into a teammate's branch.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Import {
    pub commit: Oid,
    /// The branch's tip before the import. The base has none.
    pub onto: Option<Oid>,
}

/// A member of a team: a worktree, with the files that it may write and the place where they land.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Teammate {
    #[serde(flatten)]
    pub worktree: Worktree,
    pub purpose: Purpose,
    /// The oldest comes first. Format 1 has another name for the list.
    #[serde(alias = "intakes")]
    pub imports: Vec<Import>,
    pub target: Option<Branch>,
    /// How many entries the target's reflog had when the teammate was made.
    #[serde(default)]
    pub earlier_target_moves: Option<usize>,
    pub rights: Rights,
    pub after: Vec<Name>,
    pub declared: Option<Declared>,
}

impl Teammate {
    /// Makes a teammate that has no patterns and no target yet.
    pub fn new(worktree: Worktree) -> Teammate {
        Teammate {
            worktree,
            purpose: Purpose::Member,
            imports: Vec::new(),
            target: None,
            earlier_target_moves: None,
            rights: Rights::default(),
            after: Vec::new(),
            declared: None,
        }
    }
}

impl Deref for Teammate {
    type Target = Worktree;

    fn deref(&self) -> &Worktree {
        &self.worktree
    }
}

impl DerefMut for Teammate {
    fn deref_mut(&mut self) -> &mut Worktree {
        &mut self.worktree
    }
}
