//! What is recorded about one teammate.

use std::ffi::OsString;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Crew, State};
use crate::config::{Role, TeamFile};
use crate::git::{Oid, WorkTree};
use crate::limits::PORTS_EACH;
use crate::names::{Branch, Id, Name, Team};
use crate::ownership::Rights;
use crate::paths::DiskPath;

/// Where a teammate is in its life. `by` is the run that is moving it on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Phase {
    /// Its files are incomplete, so it looks as if they had been deleted.
    Creating {
        by: Id,
        makes_branch: bool,
    },
    SettingUp {
        by: Id,
    },
    Ready,
    Removing {
        by: Id,
        rescue: String,
    },
}

impl Phase {
    /// The same phase in the hands of another run.
    pub fn taken_over(&self, run: Id) -> Phase {
        let mut phase = self.clone();
        if let Phase::Creating { by, .. } | Phase::SettingUp { by } | Phase::Removing { by, .. } = &mut phase {
            *by = run;
        }
        phase
    }

    pub fn run(&self) -> Option<Id> {
        match self {
            Phase::Creating { by, .. } | Phase::SettingUp { by } | Phase::Removing { by, .. } => Some(*by),
            Phase::Ready => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Purpose {
    Member,
    /// Made at an agent host's request, for a session or subagent that the host moves into it.
    Hosted,
    /// The worktree in which `verify` runs.
    Verify,
}

/// Other people's history that `up` or `sync` put into a teammate's branch.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Intake {
    pub commit: Oid,
    /// The branch's tip before that; none for its base.
    pub onto: Option<Oid>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Teammate {
    pub id: Id,
    pub name: Name,
    pub team: Team,
    pub purpose: Purpose,
    pub phase: Phase,
    pub created: Timestamp,
    pub lead: DiskPath,
    pub path: DiskPath,
    /// The name of its folder under `worktrees/` in the common directory, once it is whole.
    pub admin: Option<String>,
    pub base: Oid,
    /// Oldest first.
    pub intakes: Vec<Intake>,
    pub target: Option<Branch>,
    pub rights: Rights,
    pub after: Vec<Name>,
    pub port: u16,
    /// In place of the team's.
    pub setup: Option<String>,
    /// Off after `--no-setup`, for `teardown` too: both would run the code that is checked out.
    pub runs_commands: bool,
    pub carries: bool,
    /// What the team file said at the last `up`, so that the next applies only what has changed.
    pub declared: Option<Role>,
}

impl Teammate {
    /// A teammate to be made by the run `by`, with no patterns and no target yet.
    pub fn new(name: &Name, crew: &Crew, root: &Path, base: Oid, by: Id, state: &State) -> Teammate {
        Teammate {
            id: Id::random(),
            name: name.clone(),
            team: crew.team.clone(),
            purpose: Purpose::Member,
            phase: Phase::Creating { by, makes_branch: true },
            created: Timestamp::now(),
            lead: crew.lead.clone(),
            path: root.join(name.as_str()).into(),
            admin: None,
            base,
            intakes: Vec::new(),
            target: None,
            rights: Rights::default(),
            after: Vec::new(),
            port: Teammate::free_port(&crew.lead, state),
            setup: None,
            runs_commands: true,
            carries: true,
            declared: None,
        }
    }

    pub fn branch(&self) -> Branch {
        self.name.branch()
    }

    pub fn work_tree(&self) -> WorkTree<'_> {
        WorkTree(&self.path)
    }

    /// The folder that holds the team's worktrees.
    pub fn root(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    /// Where it leaves reports.
    pub fn out(&self) -> PathBuf {
        self.root().join(format!("{}.out", self.name))
    }

    pub fn is_ready(&self) -> bool {
        self.phase == Phase::Ready
    }

    /// The start of a git command for its worktree, for hints.
    pub fn git_hint(&self) -> String {
        format!("git -C {}", self.path.quoted())
    }

    /// The variables of every command that runs for it.
    pub fn environment(&self, settings: &TeamFile) -> Vec<(String, OsString)> {
        let ours: [(&str, OsString); 7] = [
            ("TEAMTREE_NAME", self.name.as_str().into()),
            ("TEAMTREE_TEAM", self.team.as_ref().map_or("", Name::as_str).into()),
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
        let filled = settings
            .env
            .iter()
            .map(|(name, value)| (name.as_str(), value.fill(self.name.as_str(), self.path.as_os_str(), self.port)));
        ours.into_iter().chain(filled).map(|(name, value)| (name.to_owned(), value)).collect()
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
        let mut untaken = blocks.filter(|port| state.everyone().all(|mate| mate.port != *port));
        let fallback = untaken.clone().next().unwrap_or(FIRST);
        let is_idle = |port: &u16| std::net::TcpListener::bind(("127.0.0.1", *port)).is_ok();
        untaken.find(is_idle).unwrap_or(fallback)
    }
}
