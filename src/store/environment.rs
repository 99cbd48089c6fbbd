//! The variables and ports that a worktree's commands get.

use std::ffi::OsString;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;

use super::{State, Worktree};
use crate::config;
use crate::limits::PORTS_EACH;
use crate::names::Name;

impl Worktree {
    /// The variables of every command that runs for it.
    pub fn environment(&self, state: &State) -> Vec<(String, OsString)> {
        let settings = state.settings(self);
        let ours: [(&str, OsString); 7] = [
            ("TEAMTREE_NAME", self.name.as_str().into()),
            (
                "TEAMTREE_TEAM",
                self.team.as_ref().map_or("", Name::as_str).into(),
            ),
            ("TEAMTREE_PATH", self.path.as_os_str().into()),
            ("TEAMTREE_LEAD", self.lead.as_os_str().into()),
            ("TEAMTREE_OUT", self.out().into()),
            ("TEAMTREE_PORT", self.port.to_string().into()),
            (
                "COMPOSE_PROJECT_NAME",
                format!("{}-{}", self.name.as_str().trim_start_matches('_'), self.id)
                    .trim_start_matches('-')
                    .to_lowercase()
                    .into(),
            ),
        ];
        let filled = settings.env.iter().map(|(name, value)| {
            (
                name.as_str(),
                config::fill(value, self.name.as_str(), self.path.as_os_str(), self.port),
            )
        });
        ours.into_iter()
            .chain(filled)
            .map(|(name, value)| (name.to_owned(), value))
            .collect()
    }
}

/// The first of ten ports that no teammate has and nothing listens on.
///
/// The search starts at a place that depends on the lead's path, so that teams in different
/// repositories rarely meet. The range lies below the ports that systems hand out themselves.
pub fn free_port(lead: &Path, state: &State) -> u16 {
    const FIRST: u16 = 20_000;
    const BLOCKS: u16 = 1_000;
    let mut hasher = DefaultHasher::new();
    lead.hash(&mut hasher);
    let start = (hasher.finish() % u64::from(BLOCKS)) as u16;
    let blocks = (0..BLOCKS).map(|n| FIRST + (start + n) % BLOCKS * PORTS_EACH);
    let mut untaken = blocks.filter(|port| state.worktrees().all(|mate| mate.port != *port));
    let fallback = untaken.clone().next().unwrap_or(FIRST);
    let is_idle = |port: &u16| std::net::TcpListener::bind(("127.0.0.1", *port)).is_ok();
    untaken.find(is_idle).unwrap_or(fallback)
}
