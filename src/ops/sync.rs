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
use crate::integrate::catch_up::{CatchUp, Conflict};
use crate::integrate::regenerate::Regeneration;
use crate::integrate::{self, Assessment, Reading, Survey, review, twins};
use crate::names::Name;
use crate::ownership::Mode;
use crate::paths::RepoPath;
use crate::problem::{Checkout, Merge};
use crate::remote;
use crate::safety::branch::{Moved, checkout_to_move, move_branch};
use crate::safety::displaced;
use crate::safety::recover::recover;
use crate::store::{Import, Landing, State, TargetMove, Teammate, Worktree, log};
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

impl Syncing<'_> {
    /// Plans the sync, applies it unless this is a dry run, and notes in `entry` what came in.
    fn run(&self, other: Option<&Teammate>, effect: Effect, entry: &mut Entry) -> Result<()> {
        let plan = self.plan(other)?;
        if effect == Effect::Apply {
            entry.refreshed = self.apply(&plan)?;
        }
        entry.merged = plan
            .merged
            .iter()
            .map(|source| source.label.clone())
            .collect();
        let Some(conflict) = plan.conflict else {
            entry.regenerated = plan.regenerate;
            return Ok(());
        };
        entry.conflicts = conflict.merged.conflicts;
        let mate = self.assessment.mate();
        let rules = &self.survey.history.merger.regenerate;
        let commands = rules.commands_for(&mate.lead, &plan.regenerate);
        let mut error = Error::from(Merge::ConflictToResolve {
            name: &mate.name,
            git: mate.git(),
            other: &conflict.sources[0].label,
            paths: &entry.conflicts,
            regenerate: (&plan.regenerate, commands),
        });
        // A dry run has left no merge to finish or to call off.
        if effect == Effect::DryRun {
            error.hints = vec!["To start on it, run this without --dry-run.".into()];
        }
        Err(error)
    }

    fn plan(&self, other: Option<&Teammate>) -> Result<CatchUp> {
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
            && work.doubt().is_some_and(|doubt| doubt.is_about_dropped)
        {
            authority::require(
                ws,
                survey.state,
                "bring back what was dropped",
                Scope::Repository,
            )?;
        }
        let plan = CatchUp::plan(survey, assessment, other, request.assume)?;
        let mut result = plan.merged.last().map(|source| source.tree);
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
    fn check_may_leave(&self, conflict: &Conflict) -> Result<()> {
        let name = self.assessment.name();
        let paths = &conflict.merged.conflicts;
        if self.request.with.is_none() && self.request.assume.is_none() {
            // `--with` the target leaves any conflict to be resolved, also one with a reviewer.
            let source = &conflict.sources[0];
            let other = match &self.assessment.mate().target {
                Some(target) if source.is_review => target.as_str(),
                _ => source.label.as_str(),
            };
            return Err(Merge::Conflict {
                name,
                side: &source.label,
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

    /// Makes the teammate's commits again if the branch holds others that must not stay in it.
    fn restack(&self, plan: &CatchUp, tip: Oid) -> Result<Option<Oid>> {
        let Syncing {
            ws,
            survey,
            assessment,
            request,
        } = *self;
        let mate = assessment.mate();
        let leaves_out =
            assessment.work()?.has_undecided_withdrawn() && request.assume != Some(Reading::New);
        let may_need_it = leaves_out || mate.ships_by_push();
        if plan.conflict.is_some() || !may_need_it {
            return Ok(None);
        }
        let Some(restacked) = CatchUp::restack(survey, assessment, tip)? else {
            return Ok(None);
        };
        displaced::keep(survey.history.repo, tip)?;
        // A reviewer's commits are among those that were made again, so a push may replace them.
        if let Some(seen) = review::reviewers_tip(survey.history.repo, mate)?
            && survey.history.repo.contains(tip, seen)?
        {
            ws.store.update(|state| {
                if let Some(review) = &mut state.by_id_mut(mate.id)?.review {
                    review.pushed = seen;
                }
                Ok(())
            })?;
        }
        Ok(Some(restacked))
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

        let mut imports = Vec::new();
        for source in plan.sources() {
            if !source.is_review {
                imports.push(Import {
                    commit: source.commit,
                    onto: Some(start),
                });
            }
            if let Some(worktree) = source.worktree.as_deref().and_then(Location::at) {
                submodules::hand_over(repo, &lead, &worktree, &[source.commit])?;
            }
        }
        let mut tip = plan.commit(repo, mate, start)?;
        if plan.conflict.is_none() && !plan.regenerate.is_empty() {
            let regeneration = Regeneration {
                model: mate,
                start: assessment.work()?.target,
                merged: tip,
                paths: &plan.regenerate,
            };
            let tree = regeneration.run(ws, survey.state)?;
            tip = repo.copy_commit(mate.work_tree(), tip, tree, &repo.parents(tip)?)?;
        }
        let mut landings = survey.history.observed.clone();
        if let Some(restacked) = self.restack(plan, tip)? {
            // An entry in the ledger would tie the withdrawn commits to the branch again.
            if assessment.work()?.withdrawn.is_empty() {
                landings.push(Landing::observed(mate, tip, restacked));
            }
            tip = restacked;
        }
        if !imports.is_empty() || tip != start {
            integrate::record(ws, &landings)?;
            ws.store.update(|state| {
                state.by_id_mut(mate.id)?.imports.extend(imports);
                Ok(())
            })?;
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
            let labels = text::list(plan.merged.iter().map(|source| &source.label));
            ws.log(
                survey.state,
                log::Kind::Sync,
                format!("{labels} into {}", mate.name),
            );
        }
        if let Some(conflict) = &plan.conflict {
            let others: Vec<Oid> = conflict
                .sources
                .iter()
                .map(|source| source.commit)
                .collect();
            checkout::sparse::widen_for(ws, mate, &conflict.merged.conflicts)?;
            let git_dir = &ws.admin(mate)?.0;
            mate.work_tree().enter_conflict(
                repo,
                git_dir,
                tip,
                &others,
                &conflict.merged,
                &conflict.message,
            )?;
            return Ok(Vec::new());
        }
        checkout::refresh(ws, mate, start, tip)
    }
}
