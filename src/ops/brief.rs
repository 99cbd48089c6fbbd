//! `brief`: what to tell a teammate, and what to tell its lead.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;

use super::Identity;
use crate::error::Result;
use crate::names::{Name, Team};
use crate::ownership::Mode;
use crate::store::{Purpose, State, Teammate};
use crate::workspace::Workspace;
use crate::{limits, text};

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "BriefReport")]
pub struct Report {
    #[serde(flatten)]
    pub identity: Identity,
    pub brief: String,
    pub env: BTreeMap<String, String>,
}

pub fn brief(ws: &Workspace, name: &Name) -> Result<Report> {
    let state = ws.store.read()?;
    let mate = state.get(name)?;
    let env = mate
        .environment(&state)
        .into_iter()
        .map(|(name, value)| (name, value.to_string_lossy().into_owned()));
    Ok(Report {
        identity: mate.into(),
        brief: for_teammate(&state, mate),
        env: env.collect(),
    })
}

fn files_of(mate: &Teammate) -> Vec<String> {
    [mate.rights.owned_patterns(), mate.rights.claimed_patterns()].concat()
}

fn summary(mate: &Teammate) -> String {
    match (mate.rights.mode, files_of(mate)) {
        (Mode::Write, files) if files.is_empty() => "claims files by writing them".into(),
        (Mode::Write, files) => format!("owns {}", text::list(files)),
        (mode, _) => mode.to_string(),
    }
}

pub fn for_teammate(state: &State, mate: &Teammate) -> String {
    let (name, shared, files) = (&mate.name, &state.settings(mate).shared, files_of(mate));
    let mut lines = vec![
        format!("You are the teammate {name}, with a git worktree of your own."),
        format!(
            "Your folder is {}, on the branch {}.",
            mate.path,
            mate.branch()
        ),
        format!(
            "Read and edit files there, by absolute path. Never edit the lead checkout ({}) or another worktree.",
            mate.lead
        ),
    ];
    match mate.rights.mode {
        Mode::ReadOnly => lines.push("You are read-only: change no file in the repository.".into()),
        Mode::Scratch => lines.push(
            "Your worktree is scratch: change anything in it. It lands only if the lead picks it."
                .into(),
        ),
        Mode::Write => {
            lines.extend((!files.is_empty()).then(|| format!("Your files: {}", files.join(", "))));
            lines.extend(
                (!shared.is_empty()).then(|| format!("Shared by all: {}", shared.join(", "))),
            );
            lines.push(match mate.rights.claims_by_writing() {
                true => "A file that nobody owns becomes yours when you write it.".into(),
                false => format!("To take a file that nobody owns: teamtree claim {name} PATH"),
            });
            let others = state
                .peers(&mate.target)
                .filter(|other| other.id != mate.id && !files_of(other).is_empty());
            lines.extend(
                others
                    .filter(|other| other.rights.mode == Mode::Write)
                    .map(|other| format!("{} {}.", other.name, summary(other))),
            );
            lines.push(format!(
                "For another's file, ask its owner to make the change or to run: teamtree give {name} PATH"
            ));
        }
    }
    if !mate.after.is_empty() {
        lines.push(format!(
            "You build on {}. To get their commits: teamtree sync {name}",
            text::list(&mate.after)
        ));
    }
    lines.push(format!(
        "Your ports are {} to {}; the first is in $TEAMTREE_PORT.",
        mate.port,
        mate.port + limits::PORTS_EACH - 1
    ));
    lines.push(format!(
        "Leave reports in {} ($TEAMTREE_OUT).",
        text::path(&mate.out())
    ));
    if mate.rights.mode != Mode::ReadOnly {
        lines.push(
            "Never run `git stash`, which all worktrees share; commit instead. Stay on your branch, and do not push."
                .into(),
        );
        lines.push(format!(
            "To finish: commit your work, see that `teamtree check {name}` passes, and tell the lead, who merges."
        ));
    }
    lines.join("\n")
}

pub fn for_lead(state: &State, team: &Team) -> String {
    if state.team(team).all(|mate| mate.purpose != Purpose::Member) {
        return "This repository uses teamtree: each teammate that you spawn gets a git worktree of its own. Spawn those in \
            teamtree.toml, if there is one, under exactly their names. When all have committed, `teamtree cleanup` merges their work."
            .into();
    }
    let label = team
        .as_ref()
        .map(|team| format!(" --team {team}"))
        .unwrap_or_default();
    let roster = state
        .team(team)
        .filter(|mate| mate.purpose == Purpose::Member)
        .map(|mate| {
            let after = if mate.after.is_empty() {
                String::new()
            } else {
                format!(", after {}", text::list(&mate.after))
            };
            format!(
                "- {}: {}{after}; reports in {}",
                mate.name,
                summary(mate),
                text::path(&mate.out())
            )
        });
    let start = "You lead a team whose members each have a git worktree, managed by teamtree. Spawn each as a teammate \
        under exactly its name, without `isolation`; it is then told its folder and files. Any other name gets a \
        worktree on the spot, and claims files by writing them.";
    let end = format!(
        "Do not edit files that a teammate owns: ask it. `teamtree status` shows progress and coming conflicts, and \
        `teamtree give NAME PATH` hands a file over.\nTo finish, once all are idle and have committed: `teamtree cleanup{label}` \
        merges their work and removes the worktrees. If it refuses, follow its hints."
    );
    text::join(
        [start.to_owned()].into_iter().chain(roster).chain([end]),
        "\n",
    )
}
