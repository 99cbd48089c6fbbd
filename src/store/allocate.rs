//! Gives a new worktree its id, its folder and ten ports that no other worktree has.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::net::TcpListener;
use std::path::Path;

use jiff::Timestamp;

use super::{Phase, State, TeamSettings, Worktree};
use crate::git::Oid;
use crate::limits::PORTS_EACH;
use crate::names::{Id, Name};

impl Worktree {
    /// Describes a worktree that the run `by` is about to make in the folder `root`.
    pub fn new(
        name: &Name,
        team_settings: &TeamSettings,
        root: &Path,
        base: Oid,
        by: Id,
        state: &State,
    ) -> Worktree {
        Worktree {
            id: Id::random(),
            name: name.clone(),
            team: team_settings.team.clone(),
            phase: Phase::Creating {
                by,
                makes_branch: true,
            },
            created: Timestamp::now(),
            lead: team_settings.lead.clone(),
            path: root.join(name.as_str()).into(),
            adopted_into: None,
            git_dir: None,
            branch_name: None,
            has_adopted_branch: false,
            has_copied_branch: false,
            base,
            port: free_port(
                &team_settings.lead,
                state.worktrees().map(|worktree| worktree.port),
            ),
            setup: None,
            runs_commands: true,
            carries: true,
            follows_guess: false,
            sparse: Vec::new(),
            multi_repo: None,
        }
    }
}

/// Returns the first of ten ports that are not taken, if possible one that nothing listens on.
///
/// The search starts at a place that depends on the lead's path, so that teams in different
/// repositories rarely meet. The range lies below the ports that systems hand out themselves.
pub fn free_port(lead: &Path, taken: impl Iterator<Item = u16> + Clone) -> u16 {
    const FIRST: u16 = 20_000;
    const BLOCKS: u16 = 1_000;
    let mut hasher = DefaultHasher::new();
    lead.hash(&mut hasher);
    let start = (hasher.finish() % u64::from(BLOCKS)) as u16;
    let blocks = (0..BLOCKS).map(|step| FIRST + (start + step) % BLOCKS * PORTS_EACH);
    let mut untaken = blocks.filter(|port| taken.clone().all(|other| other != *port));
    let fallback = untaken.clone().next().unwrap_or(FIRST);
    let is_idle = |port: &u16| TcpListener::bind(("127.0.0.1", *port)).is_ok();
    untaken.find(is_idle).unwrap_or(fallback)
}
