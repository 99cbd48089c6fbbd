//! What the state records about one teammate.

use std::collections::BTreeSet;
use std::fmt::{self, Display};
use std::ops::{Deref, DerefMut};

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::{Declared, PullRequest, State, Worktree};
use crate::git::Oid;
use crate::names::{Branch, Name};
use crate::ownership::{Mode, Rights};

/// Who asked for a teammate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Purpose {
    /// The lead brought it up as a member of the team.
    Member,
    /// An agent host asked for a worktree, for a session or subagent that it moves there.
    Hosted,
}

/// Other people's history that `up`, `sync` or `undo` put into a teammate's branch.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Import {
    pub commit: Oid,
}

/// A member of a team: a worktree, with the files that it may write and the place where they land.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Teammate {
    #[serde(flatten)]
    pub worktree: Worktree,
    pub purpose: Purpose,
    /// Whether it is one of several attempts at one task.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_rival: bool,
    /// The oldest comes first. Format 1 has another name for the list.
    #[serde(alias = "intakes")]
    pub imports: Vec<Import>,
    /// The commits that teamtree has made in its name. Git's reflog knows only of the others.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub remade: Vec<Oid>,
    /// The names that the markers have in the conflicts that `sync` has left, as far as they
    /// can be in its files.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub conflict_sides: BTreeSet<String>,
    #[serde(serialize_with = "Branch::store_optional")]
    pub target: Option<Branch>,
    /// Its pull requests, oldest first, as they were at the last fetch or push.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[serde(rename = "offers")]
    pub pull_requests: Vec<PullRequest>,
    /// The pull request as it will be if a push that has begun gets through. It outlives a crash.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pushing: Option<PullRequest>,
    /// The pull request that `up --pr` has started it at, if it has not taken on that one's branch.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub viewed: Option<ViewedPullRequest>,
    /// How many entries the target's reflog had when the teammate was made.
    #[serde(default)]
    pub earlier_target_moves: Option<usize>,
    pub rights: Rights,
    pub after: Vec<Name>,
    pub declared: Option<Declared>,
}

/// Someone else's pull request, and the remote's ref that follows its last commit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ViewedPullRequest {
    pub remote: String,
    pub number: u64,
    pub reference: String,
}

impl Teammate {
    /// Makes a teammate that has no patterns and no target yet.
    pub fn new(worktree: Worktree) -> Teammate {
        Teammate {
            worktree,
            purpose: Purpose::Member,
            is_rival: false,
            imports: Vec::new(),
            remade: Vec::new(),
            conflict_sides: BTreeSet::new(),
            target: None,
            pull_requests: Vec::new(),
            pushing: None,
            viewed: None,
            earlier_target_moves: None,
            rights: Rights::default(),
            after: Vec::new(),
            declared: None,
        }
    }

    /// Returns the pull request that it is there to show, if it is a read-only teammate of one.
    pub fn only_views(&self) -> Option<&ViewedPullRequest> {
        let is_read_only = self.rights.mode == Mode::ReadOnly;
        self.viewed.as_ref().filter(|_| is_read_only)
    }

    /// Returns what the team file says about it now.
    pub fn config<'a>(&'a self, state: &'a State) -> Option<&'a Declared> {
        let edited = state.team_settings(self).edited_file();
        let config = edited.and_then(|file| file.configs.get(&self.name));
        config.or(self.declared.as_ref())
    }

    /// Lists the commands that the team file lets its headless agent run.
    pub fn allow(&self, state: &State) -> Vec<String> {
        let own = self
            .config(state)
            .into_iter()
            .flat_map(|config| &config.allow);
        state
            .settings(self)
            .allow
            .iter()
            .chain(own)
            .cloned()
            .collect()
    }

    /// Tells whether its work reaches the target by pull request, and not by a merge here.
    pub fn ships_by_push(&self) -> bool {
        self.target.as_ref().is_some_and(Branch::is_remote)
    }

    pub fn imported_commits(&self) -> Vec<Oid> {
        self.imports.iter().map(|import| import.commit).collect()
    }
}

/// A teammate in another clone, as the remote last told of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RemoteTeammate {
    #[serde(serialize_with = "Branch::store")]
    pub target: Branch,
    /// The `user.name` of that clone's lead.
    pub who: String,
    pub name: Name,
    pub rights: Rights,
    pub renewed: Timestamp,
}

impl RemoteTeammate {
    /// How long a clone holds its files without a word to the remote.
    pub const LEASE: SignedDuration = SignedDuration::from_hours(14 * 24);

    pub fn lapses(&self) -> Timestamp {
        self.renewed + RemoteTeammate::LEASE
    }
}

impl Display for RemoteTeammate {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} in the clone of {}", self.name, self.who)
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
