//! The report of `status`, as plain data. `--json` prints it as it is.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

use crate::agents::Activity;
use crate::error::Error;
use crate::hint::Hint;
use crate::integrate::PushState;
use crate::integrate::decision::Action;
use crate::integrate::gate::Violation;
use crate::integrate::shared_files::SharedFile;
use crate::names::{Branch, Label, Name};
use crate::ops::Identity;
use crate::paths::DiskPath;
use crate::place::{InRepo, TeamPath};
use crate::store::{CheckState, ReviewState, ReviewVerdict};
use crate::system::processes::Process;

/// The state of each teammate, and what `cleanup` would do next.
#[derive(Default, Serialize, JsonSchema)]
#[schemars(rename = "StatusReport")]
pub struct Report {
    pub teammates: Vec<Entry>,
    /// Shared files that two or more teammates are changing.
    pub shared: Vec<SharedFile>,
    /// Owned files that have changed in a lead checkout since `up`.
    pub lead_edits: Vec<LeadEdit>,
    /// The keys of the team file whose changes take effect only at the next `up`.
    pub awaiting_up: Vec<String>,
    /// What `cleanup` would do for each team, short of running `verify`.
    pub forecasts: Vec<Forecast>,
    /// The teammates of other clones, as the remote last told of them.
    pub colleagues: Vec<RemoteTeammateRow>,
    /// The worktrees that are neither a teammate's nor a lead's.
    pub other_worktrees: Vec<OtherWorktree>,
    pub spares: Spares,
    /// The size of the rescues that `gc` would delete now.
    pub old_rescue_bytes: u64,
}

/// The state of a teammate's worktree and branch, in one word.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Condition {
    Clean,
    Editing,
    /// It has commits to land, and nothing uncommitted.
    Committed,
    Landed,
    /// Its agent is mid-turn.
    AtWork,
    MidOperation,
    OffBranch,
    /// It is being made or removed, or that was cut short.
    Unready,
    Damaged,
}

impl Condition {
    /// Of a teammate's worktrees, the one that ranks highest here speaks for all.
    pub(super) fn gravity(self) -> u8 {
        match self {
            Condition::Clean => 0,
            Condition::Landed => 1,
            Condition::Committed => 2,
            Condition::Editing => 3,
            Condition::AtWork => 4,
            Condition::MidOperation | Condition::OffBranch => 5,
            Condition::Unready | Condition::Damaged => 6,
        }
    }
}

/// The state of one teammate.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "StatusEntry")]
pub struct Entry {
    #[serde(flatten)]
    pub identity: Identity,
    /// Its worktrees, if the team has several repositories.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub repos: Vec<crate::ops::Checkout>,
    pub state: Condition,
    /// How far its commits have come, if its target is a remote's branch.
    pub remote: Option<PushState>,
    /// Its pull requests as of the last fetch, oldest first.
    pub pull_requests: Vec<PullRequestEntry>,
    pub ahead: usize,
    pub behind: usize,
    /// Its own committed changes that have not landed.
    pub changed: Vec<TeamPath>,
    pub uncommitted: Vec<TeamPath>,
    /// Whether it is a task, which claims nothing.
    pub task: bool,
    pub owns: Vec<String>,
    pub claims: Vec<String>,
    /// The patterns of other teammates' files that it may write until it lands.
    pub shares: Vec<String>,
    pub after: Vec<Name>,
    pub port: u16,
    pub violations: Vec<Violation<TeamPath>>,
    pub processes: Vec<Process>,
    /// What its agent is doing, if it has ever had one.
    pub agent: Option<Activity>,
    /// The subject of its last commit, once it has made one.
    pub last_commit: Option<String>,
    pub outlook: super::Blocker,
    /// What `cleanup` would do with it.
    pub action: Action,
    /// Why `cleanup` would keep it.
    pub reason: Option<String>,
}

/// A remote branch that offers a teammate's work.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "PullRequest")]
pub struct PullRequestEntry {
    #[serde(skip_serializing_if = "InRepo::is_none")]
    pub repo: InRepo,
    pub remote: String,
    pub branch: Branch,
    /// The number and the address are known where the forge or its refs tell them.
    pub number: Option<u64>,
    pub url: Option<String>,
    pub state: PullRequestProgress,
    /// Whether someone else has pushed to it since the teammate last pushed or took that in.
    pub reviewer_has_pushed: bool,
    /// When the forge has told what follows. Without a time, none of it is known.
    #[schemars(with = "Option<String>")]
    pub asked: Option<Timestamp>,
    pub can_merge: Option<bool>,
    /// The checks of the pushed commit.
    pub checks: Vec<PullRequestCheck>,
    pub reviews: Vec<ReviewVerdict>,
    /// Why the forge has not answered at the last fetch.
    pub forge_failure: Option<String>,
}

/// One check of a pull request.
#[derive(Serialize, JsonSchema)]
pub struct PullRequestCheck {
    pub name: String,
    pub state: CheckState,
    pub url: Option<String>,
}

impl PullRequestEntry {
    /// Says what keeps it from being merged, as far as the forge has told.
    pub fn trouble(&self) -> Option<&'static str> {
        let mut reviews = self.reviews.iter();
        if self
            .checks
            .iter()
            .any(|check| check.state == CheckState::Failed)
        {
            Some("has a failed check")
        } else if reviews.any(|review| review.state == ReviewState::ChangesRequested) {
            Some("has a request for changes")
        } else if self.can_merge == Some(false) {
            Some("cannot be merged")
        } else {
            None
        }
    }
}

/// What is known of a pull request.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum PullRequestProgress {
    /// The branch is on the remote, and nothing shows that it has a pull request.
    Pushed,
    Open,
    Merged,
    Closed,
}

/// A teammate's file that has changed in the lead checkout.
#[derive(Serialize, JsonSchema)]
pub struct LeadEdit {
    pub path: TeamPath,
    pub owner: Name,
}

/// What `cleanup` would do for one team.
#[derive(Serialize, JsonSchema)]
pub struct Forecast {
    pub team: Label,
    /// The exit status that `cleanup` would give.
    pub exit: u8,
    pub problems: Vec<Error>,
    /// The files that `[regenerate]` would make again.
    pub regenerate: Vec<TeamPath>,
    /// The failures of `verify` on work that has not changed since.
    pub failed_verifies: Vec<FailedVerify>,
    /// What to do next.
    pub next: String,
    /// The same, with its commands as lists of arguments.
    pub remedy: Hint,
    /// The other ways out of the first problem, such as to call off a merge and not to finish it.
    #[serde(skip)]
    pub alternatives: Vec<Hint>,
}

/// A teammate in another clone.
#[derive(Serialize, JsonSchema)]
pub struct RemoteTeammateRow {
    pub name: Name,
    /// The `user.name` of that clone's lead.
    pub who: String,
    pub owns: Vec<String>,
    /// When its files become free, unless its clone is heard from before.
    #[schemars(with = "String")]
    pub lapses: Timestamp,
}

/// A failure of `verify`.
#[derive(Serialize, JsonSchema)]
pub struct FailedVerify {
    pub teammates: Vec<Name>,
    /// The file with all that it printed.
    pub output: DiskPath,
}

/// The clean checkouts that are kept for the next `up`.
#[derive(Default, Serialize, JsonSchema)]
pub struct Spares {
    pub count: usize,
    pub bytes: u64,
}

/// A worktree that git or another tool has made.
#[derive(Serialize, JsonSchema)]
pub struct OtherWorktree {
    pub path: DiskPath,
    /// The command that makes a teammate of it.
    pub adopt: crate::hint::Command,
}
