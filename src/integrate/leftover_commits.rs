//! Finding teammates that had synced work which is then discarded or undone.
//!
//! Left alone, that work would stop them at the merge.

use schemars::JsonSchema;
use serde::Serialize;

use crate::error::Result;
use crate::git::{Oid, Repo};
use crate::integrate::{Assessment, Survey, Work};
use crate::names::Name;
use crate::store::{Operation, State, TargetMove, Teammate};

#[derive(Serialize, JsonSchema)]
pub struct AffectedTeammate {
    pub name: Name,
    /// The command that clears it.
    pub command: String,
}

/// Replays the teammate's own commits, and so drops every commit up to `withdrawn`.
fn taint(mate: &Teammate, onto: Oid, withdrawn: Oid) -> AffectedTeammate {
    AffectedTeammate {
        name: mate.name.clone(),
        command: format!(
            "{} rebase --onto {} {}",
            mate.git_hint(),
            onto.short(),
            withdrawn.short()
        ),
    }
}

pub fn by_discard<'a>(
    survey: &Survey,
    discarded: &[(&Teammate, Oid)],
    staying: impl Iterator<Item = &'a Assessment>,
) -> Result<Vec<AffectedTeammate>> {
    let (repo, mut tainted) = (survey.merger.repo, Vec::new());
    for (assessment, tip) in
        staying.filter_map(|assessment| Some((assessment, assessment.status.tip?)))
    {
        let (target, mut synced) = (assessment.work.target, Vec::new());
        for &(gone, gone_tip) in discarded {
            // What the discarded one had itself synced, or had landed, is not withdrawn.
            let sources = Work::sources(repo, survey.state, gone)?
                .into_iter()
                .map(|(_, tip)| tip);
            let kept: Vec<Oid> = sources
                .chain(survey.merger.pins(target, gone_tip)?)
                .chain([target, gone.base])
                .collect();
            let own = repo.commits_only_in(gone_tip, &kept)?;
            synced.extend(
                own.into_iter()
                    .rfind(|commit| repo.contains(tip, *commit).unwrap_or(false)),
            );
        }
        if !synced.is_empty() {
            let landed = survey.merger.with_pins(target, tip)?;
            tainted.push(taint(
                assessment.mate(),
                target,
                repo.tie(&[synced, vec![landed]].concat())?,
            ));
        }
    }
    Ok(tainted)
}

pub fn by_undo(
    repo: &Repo,
    state: &State,
    operation: &Operation,
    undone: &TargetMove,
) -> Result<Vec<AffectedTeammate>> {
    let mut tainted = Vec::new();
    for mate in state.teammates() {
        if repo
            .tip(&mate.branch())?
            .is_some_and(|tip| repo.contains(tip, undone.to).unwrap_or(false))
        {
            let own_tip = operation
                .landed
                .iter()
                .rfind(|(name, _)| *name == mate.name)
                .map(|(_, tip)| *tip);
            tainted.push(taint(mate, own_tip.unwrap_or(undone.from), undone.to));
        }
    }
    Ok(tainted)
}
