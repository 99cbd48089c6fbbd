//! `status`: the lead's dashboard. Its forecast is `cleanup`'s own plan.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::Serialize;

use super::Identity;
use crate::agents::{self, Activity, AgentState};
use crate::checkout::spares;
use crate::command;
use crate::error::{Error, Result};
use crate::git::{Location, WorkTree};
use crate::hint::Hint;
use crate::integrate::decision::{Action, CleanupDecision, Finish};
use crate::integrate::gate::Violation;
use crate::integrate::review::{self, Shipment};
use crate::integrate::{Assessment, Plan, Route, Survey, Uncommitted, verify};
use crate::names::{Name, Team};
use crate::ownership::{Mode, Verdict};
use crate::paths::DiskPath;
use crate::paths::RepoPath;
use crate::store::{Crew, Phase, State, Teammate};
use crate::system::processes::{Callers, Process};
use crate::workspace::Workspace;

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "StatusReport")]
pub struct Report {
    pub teammates: Vec<Entry>,
    /// Shared files that two or more teammates are changing.
    pub shared: Vec<SharedFile>,
    /// Owned files that have changed in a lead checkout since `up`.
    pub lead_edits: Vec<LeadEdit>,
    /// What `cleanup` would do for each team, short of running `verify`.
    pub forecasts: Vec<Forecast>,
    /// The teammates of other clones, as the remote last told of them.
    pub colleagues: Vec<Colleague>,
    pub spares: Spares,
    /// The size of the rescues that `gc` would delete now.
    pub old_rescue_bytes: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Condition {
    Clean,
    Editing,
    /// It has commits to land, and nothing uncommitted.
    Committed,
    Landed,
    /// Its agent is mid-turn.
    AtWork,
    MidOperation,
    OffBranch,
    /// It is being made or removed, or that was cut short.
    Unready,
    Damaged,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "StatusEntry")]
pub struct Entry {
    #[serde(flatten)]
    pub identity: Identity,
    pub state: Condition,
    /// How far its commits have come, if its target is a remote's branch.
    pub remote: Option<Shipment>,
    pub ahead: usize,
    pub behind: usize,
    /// Its own committed changes that have not landed.
    pub changed: Vec<RepoPath>,
    pub uncommitted: Vec<RepoPath>,
    pub owns: Vec<String>,
    pub claims: Vec<String>,
    /// The patterns of other teammates' files that it may write until it lands.
    pub shares: Vec<String>,
    pub after: Vec<Name>,
    pub port: u16,
    pub violations: Vec<Violation>,
    pub processes: Vec<Process>,
    /// What its agent is doing, if it has ever had one.
    pub agent: Option<Activity>,
    /// The subject of its last commit, once it has made one.
    pub last_commit: Option<String>,
    /// What `cleanup` would do with it.
    pub action: Action,
    /// Why `cleanup` would keep it.
    pub reason: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct SharedFile {
    pub path: RepoPath,
    pub teammates: Vec<Name>,
    pub conflict: bool,
    /// Whether `[regenerate]` will make it again.
    pub regenerated: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct LeadEdit {
    pub path: RepoPath,
    pub owner: Name,
}

#[derive(Serialize, JsonSchema)]
pub struct Forecast {
    pub team: Team,
    /// The exit status that `cleanup` would give.
    pub exit: u8,
    pub problems: Vec<Error>,
    /// The files that `[regenerate]` would make again.
    pub regenerate: Vec<RepoPath>,
    /// The failures of `verify` on work that has not changed since.
    pub failed_verifies: Vec<FailedVerify>,
    /// What to do next.
    pub next: String,
    /// The same, with its commands as lists of arguments.
    pub remedy: Hint,
}

/// A teammate in another clone.
#[derive(Serialize, JsonSchema)]
pub struct Colleague {
    pub name: Name,
    /// The `user.name` of that clone's lead.
    pub who: String,
    pub owns: Vec<String>,
    /// When its files become free, unless its clone is heard from before.
    #[schemars(with = "String")]
    pub lapses: jiff::Timestamp,
}

fn colleagues(state: &State, mates: &[&Teammate]) -> Vec<Colleague> {
    let sharing = mates
        .iter()
        .filter(|mate| state.settings(mate).remote_ownership);
    let targets: BTreeSet<_> = sharing.filter_map(|mate| mate.target.as_ref()).collect();
    let known = targets
        .into_iter()
        .flat_map(|target| state.colleagues(target));
    known
        .map(|it| Colleague {
            name: it.name.clone(),
            who: it.who.clone(),
            owns: it.rights.owned_patterns(),
            lapses: it.lapses(),
        })
        .collect()
}

/// A failure of `verify`.
#[derive(Serialize, JsonSchema)]
pub struct FailedVerify {
    pub teammates: Vec<Name>,
    /// The file with all that it printed.
    pub output: DiskPath,
}

/// The clean checkouts that are kept for the next `up`.
#[derive(Serialize, JsonSchema)]
pub struct Spares {
    pub count: usize,
    pub bytes: u64,
}

/// All teams, unless `--team` names one.
pub fn status(ws: &Workspace) -> Result<Report> {
    let state = ws.store.read()?;
    let mates: Vec<&Teammate> = state
        .teammates()
        .filter(|mate| ws.label.is_none() || mate.team == ws.label)
        .collect();
    let crews = state.crews.iter().filter(|crew| {
        mates
            .iter()
            .any(|mate| mate.team == crew.team && mate.lead == crew.lead)
    });
    let (survey, lead_edits) = rayon::join(
        || Survey::around(ws, &state, &mates, Callers::Count),
        || {
            crews
                .flat_map(|crew| lead_edits(ws, &state, crew).unwrap_or_default())
                .collect()
        },
    );
    let (survey, spares) = (survey?, spares::list(&ws.store)?);
    let spares = Spares {
        count: spares.len(),
        bytes: spares.iter().map(|spare| spares::size(spare)).sum(),
    };
    let mut report = Report {
        teammates: Vec::new(),
        shared: shared_files(&survey)?,
        lead_edits,
        forecasts: Vec::new(),
        colleagues: colleagues(&state, &mates),
        old_rescue_bytes: super::gc::old_rescue_bytes(ws)?,
        spares,
    };
    for team in mates.iter().map(|mate| &mate.team).collect::<BTreeSet<_>>() {
        let members: Vec<&Teammate> = state.team(team).collect();
        let writers: Vec<&Teammate> = members
            .iter()
            .copied()
            .filter(|mate| mate.rights.mode == Mode::Write)
            .collect();
        let mut plan = Plan::make(ws, &survey, &writers, Uncommitted::Stops)?;
        let mut failed_verifies = Vec::new();
        for failure in verify::current_failures(&survey) {
            let teammates: Vec<Name> = failure.tips.iter().map(|(name, _)| name.clone()).collect();
            let is_the_same_work = |route: &Route| {
                route
                    .steps
                    .iter()
                    .map(|step| &step.mate.name)
                    .eq(&teammates)
            };
            if plan.routes.iter().any(is_the_same_work) {
                plan.stops.push(verify::problem(failure));
            }
            if members.iter().any(|mate| teammates.contains(&mate.name)) {
                failed_verifies.push(FailedVerify {
                    teammates,
                    output: failure.output.clone(),
                });
            }
        }
        let mut problems = plan.stops.clone();
        for assessment in survey.select(&members) {
            let is_landing = plan.lands(assessment.name()) && !assessment.mate().ships_by_push();
            let decision = match CleanupDecision::of(
                assessment,
                &survey.assessments,
                Finish::Merge,
                is_landing,
            ) {
                CleanupDecision::HasCommits if assessment.mate().ships_by_push() => {
                    CleanupDecision::for_review(&survey, assessment)
                }
                decision => decision,
            };
            problems.extend(decision.untold_error(assessment, &plan.stops));
            report
                .teammates
                .push(entry(ws, &survey, assessment, &decision)?);
        }
        let regenerate = plan
            .routes
            .iter()
            .flat_map(|route| route.regenerate.clone())
            .collect();
        report.forecasts.push(Forecast {
            regenerate,
            failed_verifies,
            ..forecast(
                team,
                problems,
                members.iter().any(|mate| mate.review.is_some()),
            )
        });
    }
    let needs_you = |mate: &Entry| {
        mate.agent
            .as_ref()
            .is_some_and(|it| it.state == AgentState::NeedsYou)
    };
    report.teammates.sort_by_key(|mate| !needs_you(mate));
    Ok(report)
}

fn forecast(team: &Team, mut problems: Vec<Error>, is_in_review: bool) -> Forecast {
    problems.sort_by_key(|problem| problem.code.exit_status());
    let label = team.iter().flat_map(|team| ["--team", team.as_str()]);
    let when = if is_in_review {
        "When the pull requests are merged"
    } else {
        "When the work is done"
    };
    let finish = Hint::run(when, command!["teamtree", "cleanup"].args(label));
    let remedy = problems
        .iter()
        .find_map(|problem| problem.hints.first().cloned())
        .unwrap_or(finish);
    let exit = problems
        .first()
        .map_or(0, |problem| problem.code.exit_status());
    Forecast {
        team: team.clone(),
        exit,
        next: remedy.to_string(),
        remedy,
        problems,
        regenerate: Vec::new(),
        failed_verifies: Vec::new(),
    }
}

fn entry(
    ws: &Workspace,
    survey: &Survey,
    assessment: &Assessment,
    decision: &CleanupDecision,
) -> Result<Entry> {
    let mate = assessment.mate();
    let mut ahead = 0;
    let mut behind = 0;
    let mut changed = Vec::new();
    let mut last_commit = None;
    if let Ok(work) = assessment.work() {
        ahead = work.unlanded.len() - work.withdrawn.len();
        behind = survey
            .history
            .repo
            .commits_only_in(work.target, &[work.tip])?
            .len();
        changed = work.paths.clone();
        if work.tip != mate.base {
            last_commit = Some(survey.history.repo.subject(work.tip)?);
        }
    }
    Ok(Entry {
        identity: mate.into(),
        state: condition(survey.state, assessment),
        remote: review::shipment(survey.history.repo, assessment),
        ahead,
        behind,
        changed,
        uncommitted: assessment.status.known_uncommitted(),
        owns: mate.rights.owned_patterns(),
        claims: mate.rights.claimed_patterns(),
        shares: mate
            .rights
            .shares
            .iter()
            .map(|pattern| pattern.text.clone())
            .collect(),
        after: mate.after.clone(),
        port: mate.port,
        violations: assessment.violations.clone(),
        processes: assessment.status.processes.clone(),
        agent: agents::activity(ws, mate),
        last_commit,
        action: decision.action(),
        reason: decision.reason(assessment),
    })
}

fn condition(state: &State, assessment: &Assessment) -> Condition {
    let status = &assessment.status;
    let mate = assessment.mate();
    if mate.phase != Phase::Ready {
        return Condition::Unready;
    }
    let (Ok(inspection), Ok(work), Some(tip)) =
        (status.inspection(), assessment.work(), status.tip)
    else {
        return Condition::Damaged;
    };
    if inspection.operation.is_some() {
        Condition::MidOperation
    } else if inspection.head.branch != Some(mate.branch()) {
        Condition::OffBranch
    } else if status.host.is_some() {
        Condition::AtWork
    } else if !inspection.status.changes.is_empty() {
        Condition::Editing
    } else if work.is_to_land() {
        Condition::Committed
    } else if tip == mate.base
        || tip == work.target
            && !state
                .ledger
                .iter()
                .any(|it| it.tip == tip && it.is_of(mate))
    {
        Condition::Clean
    } else {
        Condition::Landed
    }
}

/// Merges the teammates in order, with their uncommitted versions of just these files.
fn shared_files(survey: &Survey) -> Result<Vec<SharedFile>> {
    let writers: Vec<&Teammate> = survey
        .assessments
        .iter()
        .filter(|assessment| assessment.mode() == Mode::Write && assessment.work.is_ok())
        .map(Assessment::mate)
        .collect();
    let ordered = survey.select(&survey.state.in_order(&writers)?);
    let mut files = Vec::new();
    for target in writers
        .iter()
        .map(|mate| &mate.target)
        .collect::<BTreeSet<_>>()
    {
        let (policy, peers) = (
            survey.state.policy(target),
            ordered
                .iter()
                .filter(|assessment| assessment.mate().target == *target),
        );
        let mut changers: BTreeMap<&RepoPath, Vec<Name>> = BTreeMap::new();
        for assessment in peers.clone() {
            assessment.unlanded.iter().for_each(|path| {
                changers
                    .entry(path)
                    .or_default()
                    .push(assessment.name().clone())
            });
        }
        changers.retain(|path, names| {
            let may_write = |name| policy.may_land(name, path) == Verdict::Allowed;
            names.len() > 1 && names.iter().all(may_write)
        });
        let mut so_far = None;
        let mut conflicts = Vec::new();
        let mut regenerated = Vec::new();
        for assessment in peers.filter(|assessment| {
            assessment
                .unlanded
                .iter()
                .any(|path| changers.contains_key(path))
        }) {
            let snapshot = survey.snapshot(assessment, |path| changers.contains_key(path))?;
            let (joined, merged) = survey.history.merger.join(
                so_far.unwrap_or(assessment.work()?.target),
                snapshot,
                &assessment.mate().lead,
            )?;
            so_far = Some(joined);
            conflicts.extend(merged.conflicts);
            regenerated.extend(merged.to_regenerate);
        }
        files.extend(changers.into_iter().map(|(path, teammates)| SharedFile {
            conflict: conflicts.contains(path),
            regenerated: regenerated.contains(path),
            path: path.clone(),
            teammates,
        }));
    }
    Ok(files)
}

/// The mark of an agent that wrote to the wrong folder.
fn lead_edits(ws: &Workspace, state: &State, crew: &Crew) -> Result<Vec<LeadEdit>> {
    let mates: Vec<&Teammate> = state
        .team(&crew.team)
        .filter(|mate| mate.lead == crew.lead)
        .collect();
    let lead: Location = ws.lead_of(mates[0])?;
    if !lead.has_work_tree()? {
        return Ok(Vec::new());
    }
    let changes = WorkTree(&lead.top)
        .status(&lead.git_dir, mates[0].base.width())?
        .changes;
    let targets: BTreeSet<_> = mates.iter().map(|mate| &mate.target).collect();
    let policies: Vec<_> = targets
        .into_iter()
        .map(|target| state.policy(target))
        .collect();
    let edits = changes
        .into_iter()
        .filter(|change| !crew.left_behind.contains(&crew.stamp(&change.path)))
        .filter_map(|change| {
            let owner = policies
                .iter()
                .find_map(|policy| policy.holder(&change.path).owner())?;
            mates
                .iter()
                .any(|mate| mate.name == *owner)
                .then(|| LeadEdit {
                    path: change.path,
                    owner: owner.clone(),
                })
        });
    Ok(edits.collect())
}
