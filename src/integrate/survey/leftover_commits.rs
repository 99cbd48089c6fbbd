//! Finds the teammates that still hold work which has just been discarded or undone.
//!
//! If `tests` has synced `api`, and `api` is then discarded, api's commits live on in the branch of
//! `tests`. The merge would stop at them, so the command that discards says so at once.

use schemars::JsonSchema;
use serde::Serialize;

use crate::error::Result;
use crate::git::{Oid, Repo};
use crate::hint::Hint;
use crate::integrate::{Assessment, Survey};
use crate::names::Name;
use crate::problem;
use crate::store::{Import, Operation, State, TargetMove, Teammate};
use crate::workspace::Workspace;

/// A teammate whose branch holds work that went without landing.
#[derive(Serialize, JsonSchema)]
pub struct AffectedTeammate {
    pub name: Name,
    /// The command that takes that work out of its branch, as a line for a shell.
    pub command: String,
    /// The same, as a list of arguments.
    pub remedy: Hint,
    #[serde(skip)]
    commits: Vec<Oid>,
}

impl AffectedTeammate {
    /// The remedy replays the teammate's own commits, and so drops every commit up to `cut`.
    fn new(mate: &Teammate, onto: Oid, cut: Oid, commits: Vec<Oid>) -> AffectedTeammate {
        let remedy = problem::clear_withdrawn(&mate.name, mate.git(), onto.short(), cut.short());
        AffectedTeammate {
            name: mate.name.clone(),
            command: remedy.shell_line(),
            remedy,
            commits,
        }
    }
}

/// Finds the staying teammates whose branches hold commits of the discarded ones.
pub fn by_discard(
    survey: &Survey,
    discarded: &[&Assessment],
    staying: &[&Assessment],
) -> Result<Vec<AffectedTeammate>> {
    let history = &survey.history;
    let mut affected = Vec::new();
    for assessment in staying {
        let Ok(work) = assessment.work() else {
            continue;
        };
        let mut held = Vec::new();
        for gone in discarded {
            let Ok(theirs) = gone.work() else { continue };
            // What the discarded teammate had itself taken from others is not withdrawn.
            let own = history
                .repo
                .commits_only_in(theirs.tip, &[theirs.target, gone.mate().base])?;
            let is_withdrawn = |commit: &Oid| {
                let is_theirs = history
                    .maker(*commit)
                    .is_none_or(|maker| maker.id == gone.mate().id);
                let has_it = |fork: &Oid| history.repo.contains(*fork, *commit) == Ok(true);
                is_theirs && work.unlanded.contains(commit) && !theirs.pulled.iter().any(has_it)
            };
            held.extend(own.into_iter().rfind(is_withdrawn));
        }
        if !held.is_empty() {
            let landed = history.merger.with_squashed(work.target, work.tip)?;
            let cut = history.repo.tie(&[&held[..], &[landed]].concat())?;
            affected.push(AffectedTeammate::new(
                assessment.mate(),
                work.target,
                cut,
                held,
            ));
        }
    }
    Ok(affected)
}

/// Notes where the commits came from, since the proof of that goes with the discarded worktree.
pub fn remember(ws: &Workspace, affected: &[AffectedTeammate]) -> Result<()> {
    for teammate in affected {
        ws.store.update(|state| {
            let imports = teammate
                .commits
                .iter()
                .map(|&commit| Import { commit, onto: None });
            state.get_mut(&teammate.name)?.imports.extend(imports);
            Ok(())
        })?;
    }
    Ok(())
}

/// Finds the teammates whose branches hold the commit that `undo` has taken off the target.
pub fn by_undo(
    repo: &Repo,
    state: &State,
    operation: &Operation,
    undone: &TargetMove,
) -> Result<Vec<AffectedTeammate>> {
    let mut affected = Vec::new();
    for mate in state.teammates() {
        if let Ok(Some(tip)) = repo.tip(&mate.branch())
            && repo.contains(tip, undone.to)?
        {
            let landed = operation
                .landed
                .iter()
                .rfind(|(name, _)| *name == mate.name);
            let onto = landed.map_or(undone.from, |(_, tip)| *tip);
            affected.push(AffectedTeammate::new(mate, onto, undone.to, Vec::new()));
        }
    }
    Ok(affected)
}
