//! The team's settings, as the state records them at `up`.
//!
//! These types are apart from those of the team file on purpose. The team file refuses unknown
//! keys and checks what people type. Here every field has a default and unknown fields are
//! ignored, so a new key in the team file needs no new format.

use std::collections::BTreeMap;

use jiff::SignedDuration;
use serde::{Deserialize, Serialize};

use crate::config::{self, ForgeKind, TeamFile, TeammateConfig};
use crate::names::{Branch, Name};
use crate::ownership::Mode;

/// What the team file said about the whole team.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Settings {
    /// The patterns of `shared`, and those of `[regenerate]`, whose files anyone may write too.
    pub shared: Vec<String>,
    /// Each pattern with the command that makes its files.
    pub regenerate: Vec<(String, String)>,
    pub setup: Option<String>,
    pub teardown: Option<String>,
    pub verify: Option<String>,
    pub strategy: Strategy,
    pub into: Option<String>,
    pub branch: Option<String>,
    pub on_push: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub forge: Option<ForgeKind>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub reviewers: Vec<String>,
    pub remote_ownership: bool,
    pub root: Option<String>,
    pub spares: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub task_spares: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub spare_megabytes: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub spare_days: Option<u32>,
    /// The name of each variable, with the template of its value.
    pub env: BTreeMap<String, String>,
    pub carry: CarrySettings,
    pub agent: Option<Agent>,
    pub allow: Vec<String>,
    pub fence: bool,
    /// Whether teamtree has guessed these from the project's files, and nobody has looked at them.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_guessed: bool,
}

impl Settings {
    /// Returns these settings with the rules for landing and for agents that `file` has.
    pub fn with_rules_of(&self, file: &Settings) -> Settings {
        Settings {
            shared: file.shared.clone(),
            regenerate: file.regenerate.clone(),
            verify: file.verify.clone(),
            strategy: file.strategy,
            on_push: file.on_push.clone(),
            forge: file.forge,
            reviewers: file.reviewers.clone(),
            agent: file.agent.clone(),
            allow: file.allow.clone(),
            fence: file.fence,
            carry: CarrySettings {
                public: file.carry.public.clone(),
                ..self.carry.clone()
            },
            ..self.clone()
        }
    }

    /// Names the keys of the team file, besides those rules, in which two settings differ.
    pub fn keys_that_differ(&self, other: &Settings) -> Vec<&'static str> {
        let keys = [
            ("setup", self.setup != other.setup),
            ("teardown", self.teardown != other.teardown),
            ("into", self.into != other.into),
            ("branch", self.branch != other.branch),
            (
                "remote-ownership",
                self.remote_ownership != other.remote_ownership,
            ),
            ("root", self.root != other.root),
            ("spares", self.spares != other.spares),
            ("task-spares", self.task_spares != other.task_spares),
            (
                "spare-megabytes",
                self.spare_megabytes != other.spare_megabytes,
            ),
            ("spare-days", self.spare_days != other.spare_days),
            ("env", self.env != other.env),
            ("carry", self.carry != other.carry),
        ];
        let changed = keys.into_iter().filter(|(_, differs)| *differs);
        changed.map(|(key, _)| key).collect()
    }

    /// Returns how much all spares may take together.
    pub fn spare_bytes(&self) -> u64 {
        u64::from(self.spare_megabytes.unwrap_or(20_000)) * 1_000_000
    }

    /// Returns how long an unused spare is kept.
    pub fn spare_age(&self) -> SignedDuration {
        SignedDuration::from_hours(i64::from(self.spare_days.unwrap_or(14)) * 24)
    }
}

/// The agent that `start` runs: a host by its name, or a program with its arguments.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Agent {
    Host(String),
    Command(Vec<String>),
}

/// How a teammate's commits join the target. `integrate/landing/commits.rs` makes each shape.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Strategy {
    #[default]
    Merge,
    Squash,
    Rebase,
}

impl Strategy {
    /// Tells whether the target gets copies of a teammate's commits, even where the commits
    /// themselves could land.
    pub fn copies_commits(self) -> bool {
        match self {
            Strategy::Merge => false,
            Strategy::Squash | Strategy::Rebase => true,
        }
    }

    /// Tells whether a landing ends in a commit of teamtree's own, whose message `-m` can give.
    pub fn takes_message(self) -> bool {
        match self {
            Strategy::Merge | Strategy::Squash => true,
            Strategy::Rebase => false,
        }
    }
}

impl Settings {
    /// Names the branch that a new teammate gets.
    pub fn branch_of(&self, name: &Name) -> Branch {
        match &self.branch {
            Some(template) => Branch::new(&template.replace("{name}", name.as_str())),
            None => name.branch(),
        }
    }
}

/// The patterns of the `[carry]` table.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct CarrySettings {
    pub copy: Vec<String>,
    pub link: Vec<String>,
    pub skip: Vec<String>,
    pub disposable: Vec<String>,
    pub public: Vec<String>,
}

/// What the team file said about one teammate. The next `up` applies only what differs from this.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Declared {
    pub owns: Vec<String>,
    pub after: Vec<Name>,
    pub sparse: Vec<String>,
    pub mode: Mode,
    pub setup: Option<String>,
    pub env: BTreeMap<String, String>,
    pub agent: Option<Agent>,
    pub allow: Vec<String>,
    pub task: Option<String>,
}

impl Declared {
    /// Tells whether two declarations differ at most in what they say about the agent.
    pub fn makes_same_worktree(&self, other: &Declared) -> bool {
        let with_same_agent = Declared {
            agent: self.agent.clone(),
            allow: self.allow.clone(),
            task: self.task.clone(),
            ..other.clone()
        };
        *self == with_same_agent
    }
}

impl From<&TeamFile> for Settings {
    fn from(file: &TeamFile) -> Settings {
        let mut shared = file.shared.clone();
        shared.extend(
            file.regenerate
                .keys()
                .filter(|pattern| !file.shared.contains(pattern))
                .cloned(),
        );
        Settings {
            shared,
            regenerate: file.regenerate.clone().into_iter().collect(),
            setup: file.setup.clone(),
            teardown: file.teardown.clone(),
            verify: file.verify.clone(),
            strategy: match file.strategy.unwrap_or_default() {
                config::Strategy::Merge => Strategy::Merge,
                config::Strategy::Squash => Strategy::Squash,
                config::Strategy::Rebase => Strategy::Rebase,
            },
            into: file.into.clone(),
            branch: file.branch.clone(),
            on_push: file.on_push.clone(),
            forge: file.forge,
            reviewers: file.reviewers.clone(),
            remote_ownership: file.remote_ownership,
            root: file.root.clone(),
            spares: file.spares.unwrap_or(0),
            task_spares: file.task_spares.or(file.spares.filter(|count| *count == 0)),
            spare_megabytes: file.spare_megabytes,
            spare_days: file.spare_days,
            env: variables(&file.env),
            agent: file.agent.as_ref().map(Agent::from),
            allow: file.allow.clone(),
            fence: file.fence,
            is_guessed: false,
            carry: CarrySettings {
                copy: file.carry.copy.clone(),
                link: file.carry.link.clone(),
                skip: file.carry.skip.clone(),
                disposable: file.carry.disposable.clone(),
                public: file.carry.public.clone(),
            },
        }
    }
}

impl From<&TeammateConfig> for Declared {
    fn from(teammate: &TeammateConfig) -> Declared {
        Declared {
            owns: teammate.owns.clone(),
            after: teammate.after.clone(),
            sparse: teammate.sparse.clone(),
            mode: teammate.mode,
            setup: teammate.setup.clone(),
            env: variables(&teammate.env),
            agent: teammate.agent.as_ref().map(Agent::from),
            allow: teammate.allow.clone(),
            task: teammate.task.clone(),
        }
    }
}

impl From<&config::Agent> for Agent {
    fn from(agent: &config::Agent) -> Agent {
        match agent {
            config::Agent::Host(name) => Agent::Host(name.clone()),
            config::Agent::Command(words) => Agent::Command(words.clone()),
        }
    }
}

fn variables(env: &BTreeMap<config::Variable, config::Template>) -> BTreeMap<String, String> {
    env.iter()
        .map(|(name, value)| (name.as_str().into(), value.as_str().into()))
        .collect()
}
