//! `sync` brings the target and the `after` teammates into a teammate's branch.
//!
//! A plain `git merge` knows of no squash, and would bring back what the target has dropped. If
//! `tests` is after `api`, `sync tests` merges `main` and then `api`, with the ledger's help. At a
//! conflict it changes nothing, unless `--with` or `--assume` asks to resolve it in the worktree.

use schemars::JsonSchema;
use serde::Serialize;

use super::{Identity, Outcome};
use crate::authority::{self, Scope};
use crate::checkout::{self, commit_guard, submodules};
use crate::error::{Error, Result};
use crate::git::{Location, Oid};
use crate::integrate::catch_up::{self, CatchUp, Step};
use crate::integrate::regenerate::Regeneration;
use crate::integrate::{self, Assessment, Reading, Survey, audit, review, twins};
use crate::names::Name;
use crate::ownership::Mode;
use crate::paths::RepoPath;
use crate::problem::{Checkout, Merge};
use crate::remote;
use crate::safety::branch::{Moved, checkout_to_move, move_branch};
use crate::safety::displaced;
use crate::safety::recover::recover;
use crate::store::{Import, Landing, LandingKind, State, TargetMove, Teammate, Worktree, log};
use crate::system::processes::Callers;
use crate::text;
use crate::workspace::{Effect, Workspace};

/// Who is to sync, and how.
#[derive(Default)]
pub struct Request {
    /// With no names, a teammate syncs itself and the lead syncs the team.
    pub names: Vec<Name>,
    /// A teammate or the target. A conflict with it is left in the worktree to be resolved.
    pub with: Option<String>,
    /// The answer to a doubt that has stopped a merge.
    pub assume: Option<Reading>,
}

impl Request {
    /// Asks for a plain sync of these teammates.
    pub fn of(names: &[Name]) -> Request {
        Request {
            names: names.to_vec(),
            ..Request::default()
        }
    }
}

/// What came into each teammate's branch.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "SyncReport")]
pub struct Report {
    pub dry_run: bool,
    pub teammates: Vec<Entry>,
}

/// What came into one teammate's branch.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "SyncEntry")]
pub struct Entry {
    #[serde(flatten)]
    pub identity: Identity,
    /// The target and the teammates whose commits came in.
    pub merged: Vec<String>,
    /// The carried files that were brought up to date.
    pub refreshed: Vec<RepoPath>,
    /// The files that `[regenerate]` made again.
    pub regenerated: Vec<RepoPath>,
    /// The files in which a conflict was left to be resolved.
    pub conflicts: Vec<RepoPath>,
    /// This is false if an error stopped the sync.
    pub synced: bool,
}

/// Syncs each teammate in `after` order. A teammate that fails to sync does not stop the others.
pub fn sync(ws: &Workspace, request: &Request, effect: Effect) -> Result<Outcome<Report>> {
    let state = recover(ws, effect)?;
    let mut names = request.names.clone();
    if names.is_empty() {
        names.extend(ws.caller(&state).map(|caller| caller.name.clone()));
    }
    if (request.with.is_some() || request.assume.is_some()) && names.len() != 1 {
        return Err(Merge::WithNeedsOne.into());
    }
    let mates = state.in_order(&state.select(&names, &ws.team(&state))?)?;
    let mut report = Report {
        dry_run: effect == Effect::DryRun,
        teammates: Vec::new(),
    };
    // With the remote out of reach, what was fetched earlier still comes in.
    let fetched = remote::fetch(ws, &state.with_predecessors(&mates)?, None);
    let mut errors = Vec::from_iter(fetched.err());
    if mates
        .iter()
        .any(|mate| mate.ships_by_push() || !mate.after.is_empty())
    {
        // A sync may rebuild a branch, so each teammate takes a new look at those that it is after.
        for mate in &mates {
            errors.extend(sync_some(ws, request, &[mate], effect, &mut report)?);
        }
    } else {
        errors.extend(sync_some(ws, request, &mates, effect, &mut report)?);
    }
    if effect == Effect::Apply {
        repair_guards(ws, &mates)?;
        remote::owners::refresh(ws, &state);
    }
    Ok(Outcome::new(report, errors))
}

/// Syncs these teammates from one survey, and returns the errors of those that failed.
fn sync_some(
    ws: &Workspace,
    request: &Request,
    mates: &[&Teammate],
    effect: Effect,
    report: &mut Report,
) -> Result<Vec<Error>> {
    let state = ws.store.read()?;
    let mates: Vec<&Teammate> = mates
        .iter()
        .filter_map(|mate| state.by_id(mate.id))
        .collect();
    let other = match (&request.with, mates.first()) {
        (Some(other), Some(mate)) => other_teammate(&state, mate, other)?,
        _ => None,
    };
    let mut needed = mates.clone();
    needed.extend(other);
    let survey = Survey::of(
        ws,
        &state,
        &state.with_predecessors(&needed)?,
        Callers::Count,
    )?;

    let mut errors = Vec::new();
    for assessment in survey.select(&mates) {
        let mut entry = Entry {
            identity: assessment.mate().into(),
            merged: Vec::new(),
            refreshed: Vec::new(),
            regenerated: Vec::new(),
            conflicts: Vec::new(),
            synced: false,
        };
        let syncing = Syncing {
            ws,
            survey: &survey,
            assessment,
            request,
        };
        let outcome = syncing.run(other, effect, &mut entry);
        entry.synced = outcome.is_ok();
        errors.extend(outcome.err());
        report.teammates.push(entry);
    }
    Ok(errors)
}

fn repair_guards(ws: &Workspace, mates: &[&Teammate]) -> Result<()> {
    let whole = mates
        .iter()
        .filter(|mate| mate.is_ready() && ws.admin(mate).is_ok());
    let worktrees: Vec<Worktree> = whole.map(|mate| mate.worktree.clone()).collect();
    if worktrees.is_empty() {
        return Ok(());
    }
    ws.store.update(|_| commit_guard::install(ws, &worktrees))
}

/// Finds the teammate that `--with` names. There is none if it names the target.
fn other_teammate<'a>(
    state: &'a State,
    mate: &Teammate,
    typed: &str,
) -> Result<Option<&'a Teammate>> {
    let names_target = mate
        .target
        .as_ref()
        .is_some_and(|target| target.as_str() == typed);
    if names_target && state.teammates().all(|other| other.name.as_str() != typed) {
        return Ok(None);
    }
    let name = &mate.name;
    let other = state.get(&typed.parse()?)?;
    if other.target != mate.target || other.rights.mode != Mode::Write || other.id == mate.id {
        return Err(Merge::WithWrongTeammate { name }.into());
    }
    if state
        .before(other)?
        .iter()
        .any(|earlier| earlier.id == mate.id)
    {
        return Err(Merge::WithWrongWayRound {
            name,
            other: &other.name,
        }
        .into());
    }
    Ok(Some(other))
}

/// The sync of one teammate.
struct Syncing<'a> {
    ws: &'a Workspace,
    survey: &'a Survey<'a>,
    assessment: &'a Assessment,
    request: &'a Request,
}

impl<'a> Syncing<'a> {
    /// Plans the sync, applies it unless this is a dry run, and notes in `entry` what came in.
    fn run(&self, other: Option<&Teammate>, effect: Effect, entry: &mut Entry) -> Result<()> {
        let plan = self.plan(other)?;
        if effect == Effect::Apply {
            entry.refreshed = self.apply(&plan)?;
        }
        let merged = plan.steps.iter().flat_map(|step| &step.sources);
        entry.merged = merged.map(|source| source.label.clone()).collect();
        let Some(conflict) = plan.conflict else {
            entry.regenerated = plan.regenerate;
            return Ok(());
        };
        entry.conflicts = conflict.merged.conflicts.clone();
        let mate = self.assessment.mate();
        let rules = &self.survey.history.merger.regenerate;
        let commands = rules.commands_for(&mate.lead, &plan.regenerate);
        let mut error = Error::from(Merge::ConflictToResolve {
            name: &mate.name,
            git: mate.git(),
            other: &conflict.label(),
            paths: &entry.conflicts,
            regenerate: (&plan.regenerate, commands),
        });
        // A dry run has left no merge to finish or to call off.
        if effect == Effect::DryRun {
            error.hints = vec!["To start on it, run this without --dry-run.".into()];
        }
        Err(error)
    }

    fn plan(&self, other: Option<&Teammate>) -> Result<CatchUp<'a>> {
        let Syncing {
            ws,
            survey,
            assessment,
            request,
        } = *self;
        let mate = assessment.mate();
        if let Some(problem) = assessment.status.out_of_order() {
            return Err(problem);
        }
        let work = assessment.work()?;
        if request.assume == Some(Reading::New)
            && work.suspicion.doubt.is_some()
            && !work.suspicion.unanswered.is_empty()
        {
            authority::require(
                ws,
                survey.state,
                "bring back what was dropped",
                Scope::Repository,
            )?;
        }
        let plan = CatchUp::plan(survey, assessment, other, request.assume)?;
        let mut result = plan.steps.last().map(|step| step.merged.tree);
        if let Some(conflict) = &plan.conflict {
            self.check_may_leave(conflict)?;
            result = Some(conflict.merged.tree);
        }
        if let Some(tree) = result {
            twins::check(
                ws.repo()?,
                mate,
                &Vec::from_iter(work.paths.iter().cloned()),
                &[work.target],
                tree,
            )?;
            // What is no work of the teammate's makes way, and is made again afterwards.
            let inspection = assessment.status.inspection()?;
            let makes_way = |path: &RepoPath| {
                assessment.status.manifest.is_untouched(&mate.path, path)
                    || inspection.not_work.is_reproducible(&mate.path, path)
            };
            checkout_to_move(
                ws,
                survey.state,
                &mate.branch(),
                [work.tip, tree],
                &makes_way,
            )?;
        }
        Ok(plan)
    }

    /// Passes only if the conflict is to be left in the worktree, and can be.
    fn check_may_leave(&self, conflict: &Step) -> Result<()> {
        let name = self.assessment.name();
        let paths = &conflict.merged.conflicts;
        if self.request.with.is_none() && self.request.assume.is_none() {
            // `--with` the target leaves any conflict to be resolved, also one with a reviewer.
            let teammate = conflict.sources.iter().find_map(|it| it.teammate.as_ref());
            let other = match (teammate, &self.assessment.mate().target) {
                (Some((name, _)), _) => name.as_str(),
                (None, target) => target.as_ref().map_or("", |target| target.as_str()),
            };
            return Err(Merge::Conflict {
                name,
                side: &conflict.label(),
                other,
                paths,
            }
            .into());
        }
        let changes = self.assessment.status.known_changes();
        if changes
            .iter()
            .any(|change| change.is_staged || paths.contains(&change.path))
        {
            return Err(Merge::EditsWouldMixIn { name }.into());
        }
        Ok(())
    }

    /// Makes the commits of the clean merges, with their regenerated files, and checks the last.
    fn commit(&self, plan: &CatchUp) -> Result<Oid> {
        let Syncing {
            ws,
            survey,
            assessment,
            ..
        } = *self;
        let repo = survey.history.repo;
        let mate = assessment.mate();
        let work = assessment.work()?;
        let mut tip = plan.commit()?;
        if plan.conflict.is_none() && !plan.regenerate.is_empty() {
            let regeneration = Regeneration {
                model: mate,
                start: work.target,
                merged: tip,
                paths: &plan.regenerate,
            };
            let tree = regeneration.run(ws, survey.state)?;
            tip = repo.copy_commit(mate.work_tree(), tip, tree, &repo.parents(tip)?)?;
        }
        if plan.conflict.is_none() {
            tip = self.rebuild(tip)?;
        }
        if tip == work.tip {
            return Ok(tip);
        }
        let mut parts = vec![(mate, work.tip)];
        for source in plan.steps.iter().flat_map(|step| &step.sources) {
            if let Some((name, _)) = &source.teammate {
                parts.push((survey.state.get(name)?, source.commit));
            }
        }
        // A conflict with the target leaves the branch where it last took the target in.
        let forks = repo.merge_bases(work.target, tip)?;
        audit::sync(ws, *forks.first().unwrap_or(&work.target), &parts, tip)?;
        Ok(tip)
    }

    /// Makes the teammate's commits again if the branch holds others that must not stay in it.
    fn rebuild(&self, tip: Oid) -> Result<Oid> {
        let Syncing {
            ws,
            survey,
            assessment,
            request,
        } = *self;
        let repo = survey.history.repo;
        let mate = assessment.mate();
        let suspicion = &assessment.work()?.suspicion;
        let is_wanted = if suspicion.doubt.is_some() && request.assume == Some(Reading::New) {
            false
        } else {
            !suspicion.unanswered.is_empty()
                || suspicion.has_replaced_commits && suspicion.dropped.is_empty()
        };
        if !is_wanted && !mate.ships_by_push() {
            return Ok(tip);
        }
        let Some(rebuilt) = catch_up::rebuild(survey, assessment, tip)? else {
            return Ok(tip);
        };
        displaced::keep(repo, tip)?;
        // A reviewer's commits are among those that were made again, so a push may replace them.
        let seen = match review::reviewers_tip(repo, mate)? {
            Some(seen) if repo.contains(tip, seen)? => Some(seen),
            _ => None,
        };
        if mate.ships_by_push() && suspicion.dropped.is_empty() {
            integrate::record(
                ws,
                &[Landing::new(mate, tip, rebuilt.tip, LandingKind::Observed)],
            )?;
        }
        ws.store.update(|state| {
            let mate = state.by_id_mut(mate.id)?;
            if !mate.ships_by_push() {
                mate.remade.extend(&rebuilt.commits);
            }
            if let (Some(review), Some(seen)) = (&mut mate.review, seen) {
                review.pushed = seen;
            }
            Ok(rebuilt.tip)
        })
    }

    /// Moves the branch, and returns the carried files that it has brought up to date.
    fn apply(&self, plan: &CatchUp) -> Result<Vec<RepoPath>> {
        let Syncing {
            ws,
            survey,
            assessment,
            ..
        } = *self;
        let repo = survey.history.repo;
        let mate = assessment.mate();
        let lead = ws.lead_of(mate)?;
        let start = assessment.work()?.tip;

        for source in plan.sources() {
            if let Some(worktree) = source
                .teammate
                .as_ref()
                .and_then(|(_, path)| Location::at(path))
            {
                submodules::hand_over(repo, &lead, &worktree, &[source.commit])?;
            }
        }
        integrate::record(ws, &survey.history.observed)?;
        let tip = self.commit(plan)?;
        if tip != start || plan.conflict.is_some() {
            self.note_sources(plan)?;
        }
        let result = plan
            .conflict
            .as_ref()
            .map_or(tip, |conflict| conflict.merged.tree);
        checkout::clear_untouched_copies(ws, mate, &repo.changed_paths(start, result)?)?;
        if tip != start {
            let change = TargetMove {
                branch: mate.branch(),
                from: start,
                to: tip,
            };
            if move_branch(ws, &change, |_| Ok(()))? == Moved::Overtaken {
                return Err(Checkout::ChangedMeanwhile {
                    name: &mate.name,
                    during: "the sync",
                }
                .into());
            }
            integrate::record(ws, &plan.confirmed)?;
            let labels = text::list(plan.steps.iter().map(Step::label));
            ws.log(
                survey.state,
                log::Kind::Sync,
                format!("{labels} into {}", mate.name),
            );
        }
        let Some(conflict) = &plan.conflict else {
            return checkout::refresh(ws, mate, start, tip);
        };
        checkout::sparse::widen_for(ws, mate, &conflict.merged.conflicts)?;
        mate.work_tree().enter_conflict(
            repo,
            &ws.admin(mate)?.0,
            tip,
            conflict.other_parent(&survey.history, mate)?,
            &conflict.merged,
            &conflict.message(mate),
        )?;
        Ok(Vec::new())
    }

    /// Records whose commits come in, and the names in the markers of a conflict.
    fn note_sources(&self, plan: &CatchUp) -> Result<()> {
        self.ws.store.update(|state| {
            // Markers may come along with another teammate's commits, and outlast that teammate.
            let all = state.teammates().flat_map(|it| it.conflict_sides.clone());
            let conflict_sides = all.collect();
            let mate = state.by_id_mut(self.assessment.mate().id)?;
            mate.conflict_sides = conflict_sides;
            let imported = plan.sources().filter(|source| !source.is_review);
            mate.imports.extend(imported.map(|source| Import {
                commit: source.commit,
            }));
            if let Some(conflict) = &plan.conflict {
                let own = mate.name.to_string();
                mate.conflict_sides.extend([own, conflict.label()]);
            }
            Ok(())
        })
    }
}
