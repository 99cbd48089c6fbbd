//! Carrying out a plan: make the commits, verify them, and move each target once.

use super::branch::{Moved, move_branch};
use super::plan::Step;
use super::{Plan, Route, Survey};
use crate::checkout::submodules;

use crate::error::{Error, Result};
use crate::git::{Location, Oid, WorkTree};
use crate::names::Id;
use crate::ownership::{Origin, Pattern, Verdict};
use crate::store::journal::step;
use crate::store::{State, Strategy, TargetMove, log};
use crate::text;
use crate::workspace::Workspace;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verify {
    Run,
    Skip,
}

pub enum Landed {
    All,
    /// A target moved meanwhile: plan again.
    Overtaken,
}

struct Built<'a> {
    route: &'a Route,
    tip: Oid,
    /// Tips that git's history will not show as landed, each with the commit that lands it.
    squashes: Vec<(Oid, Oid)>,
}

/// Calls `on_move` for each target as it moves.
pub fn land(
    ws: &Workspace,
    survey: &Survey,
    plan: &Plan,
    verify: Verify,
    operation: Id,
    on_move: &mut dyn FnMut(&Route, Oid),
) -> Result<Landed> {
    let all: Vec<Built> = plan
        .routes
        .iter()
        .map(|route| build(ws, survey, route))
        .collect::<Result<_>>()?;
    if verify == Verify::Run {
        all.iter().try_for_each(|built| {
            super::verify::run_verify(
                ws,
                survey.state,
                &built
                    .route
                    .steps
                    .iter()
                    .map(|step| &step.mate)
                    .collect::<Vec<_>>(),
                &super::verify::Candidate {
                    target: &built.route.target,
                    tip: built.tip,
                },
            )
        })?;
    }
    for Built {
        route,
        tip,
        squashes,
    } in all
    {
        step();
        route
            .steps
            .iter()
            .try_for_each(|step| survey.merger.remember(&ws.store, &step.mate))?;
        let pins = squashes
            .into_iter()
            .map(|(tip, commit)| survey.merger.pin(tip, commit));
        let landings = pins.collect::<Result<Vec<_>>>()?;
        let change = TargetMove {
            branch: route.target.clone(),
            from: route.from,
            to: tip,
        };
        let record = |state: &mut State| {
            route
                .steps
                .iter()
                .try_for_each(|step| claim_for(state, step))?;
            state.ledger.extend(landings);
            if let Some(operation) = state
                .operations
                .iter_mut()
                .find(|known| known.id == operation)
            {
                operation.moves.push(change.clone());
                operation.landed.extend(
                    route
                        .steps
                        .iter()
                        .map(|step| (step.mate.name.clone(), step.tip)),
                );
            }
            Ok(())
        };
        if move_branch(ws, &change, record)? == Moved::Overtaken {
            return Ok(Landed::Overtaken);
        }
        let names = text::list(route.steps.iter().map(|step| &step.mate.name));
        ws.log(
            survey.state,
            log::Kind::Merge,
            format!("{names} into {} at {}", route.target, tip.short()),
        );
        on_move(route, tip);
    }
    Ok(Landed::All)
}

fn build<'a>(ws: &Workspace, survey: &Survey, route: &'a Route) -> Result<Built<'a>> {
    let (repo, mut built) = (
        ws.repo()?,
        Built {
            route,
            tip: route.from,
            squashes: Vec::new(),
        },
    );
    for Step {
        mate,
        tip,
        idle,
        tree,
        ..
    } in &route.steps
    {
        let lead = ws.lead_of(mate)?;
        let earlier = route
            .steps
            .iter()
            .map(|step| step.tip)
            .take_while(|earlier| earlier != tip);
        let known: Vec<Oid> = survey
            .merger
            .pins(route.from, *tip)?
            .into_iter()
            .chain(earlier)
            .chain([route.from])
            .collect();
        let commits = repo.commits_only_in(*tip, &known)?;
        if let Some(worktree) = Location::at(&mate.path) {
            submodules::hand_over(repo, &lead, &worktree, &commits)?;
        }
        let mut subjects = Vec::new();
        for commit in commits {
            subjects.extend(
                (repo.parents(commit)?.len() < 2)
                    .then(|| repo.subject(commit))
                    .transpose()?,
            );
        }
        let body = text::join(subjects.iter().map(|subject| format!("* {subject}\n")), "");
        let (name, strategy) = (&mate.name, survey.state.settings(mate).strategy);
        let (parents, message) = match (strategy, &subjects[..]) {
            (Strategy::Merge, _) => (
                vec![built.tip, *tip],
                format!("Merge teammate {name} into {}\n\n{body}", route.target),
            ),
            (Strategy::Squash, [only]) => (
                vec![built.tip],
                format!("{only}\n\nSquashed from teammate {name}.\n"),
            ),
            (Strategy::Squash, _) => (
                vec![built.tip],
                format!("Work of teammate {name}\n\n{body}"),
            ),
        };
        built.tip = repo.commit(WorkTree(&lead.top), *tree, &parents, &message)?;
        let unrecorded = idle
            .iter()
            .chain((strategy == Strategy::Squash).then_some(tip));
        built
            .squashes
            .extend(unrecorded.map(|tip| (*tip, built.tip)));
    }
    Ok(built)
}

/// Asks the policy once more, under the lock, and records what the teammate claims by landing it.
fn claim_for(state: &mut State, Step { mate, paths, .. }: &Step) -> Result<()> {
    let changed = || {
        Error::unfinished(format!("{} changed during the merge", mate.name))
            .hint("Run the command again.")
    };
    state
        .by_id(mate.id)
        .filter(|now| now.phase == mate.phase && now.target == mate.target)
        .ok_or_else(changed)?;
    let (policy, mut claimed) = (state.policy(&mate.target), Vec::new());
    for path in paths {
        match policy.may_land(&mate.name, path) {
            Verdict::Allowed => {}
            Verdict::Claims => claimed.push(Pattern::exact(path)),
            Verdict::Denied(denial) => {
                return Err(super::gate::refusal(
                    mate,
                    &[super::gate::Violation {
                        path: path.clone(),
                        denial,
                    }],
                )
                .unwrap_or_else(changed));
            }
        }
    }
    state.grant(&mate.name, claimed, Origin::Claimed)
}
