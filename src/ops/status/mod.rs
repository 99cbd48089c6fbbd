//! `status` shows the lead what each teammate has done, and what `cleanup` would do next.
//!
//! A forecast that was worked out apart from `cleanup` could be wrong, so it is `cleanup`'s own
//! plan. If `api` and `web` conflict, it has the error and exit status that `cleanup` would give.

pub mod board;
mod outlook;
mod report;
mod whole;

use std::collections::{BTreeMap, BTreeSet};

pub use self::outlook::Outlook;
pub use self::report::{
    Colleague, Condition, Entry, FailedVerify, Forecast, LeadEdit, OtherWorktree, PullRequest,
    Report, SharedFile, Spares,
};
use super::gc;
use crate::agents;
use crate::checkout::spares;
use crate::command;
use crate::error::{Error, Result};
use crate::git::Extent;
use crate::git::Oid;
use crate::git::{Change, Location};
use crate::hint::Hint;
use crate::integrate::decision::{CleanupDecision, Finish};
use crate::integrate::{Assessment, Plan, Route, Survey, Uncommitted, verify};
use crate::names::{Label, Name};
use crate::ownership::{Mode, Verdict};
use crate::paths::RepoPath;
use crate::remote::address::Address;
use crate::store::{Crew, Offer, Phase, State, Teammate};
use crate::system::processes::Callers;
use crate::team::Repository;

/// Reports on all teams, unless `--team` names one.
pub fn status(repository: &Repository) -> Result<Report> {
    whole::status_and(repository, |_, _| ()).map(|(report, _)| report)
}

/// Also returns what `more` makes of the same look at the teammates.
fn status_here<T>(repository: &Repository, more: impl FnOnce(&Survey) -> T) -> Result<(Report, T)> {
    let state = repository.store.read()?;
    let mates: Vec<&Teammate> = state
        .teammates()
        .filter(|mate| repository.label.is_none() || mate.team == repository.label)
        .collect();
    let crews = state.crews.iter().filter(|crew| {
        mates
            .iter()
            .any(|mate| mate.team == crew.team && mate.lead == crew.lead)
    });
    let awaiting_up = crews
        .clone()
        .flat_map(|crew| state.keys_awaiting_up(crew))
        .collect();
    let (survey, lead_edits) = rayon::join(
        || Survey::around(repository, &state, &mates, Callers::Count),
        || {
            crews
                .flat_map(|crew| lead_edits(repository, &state, crew).unwrap_or_default())
                .collect()
        },
    );
    let survey = survey?;
    let spares = spares::list(&repository.store)?;
    let spares = Spares {
        count: spares.len(),
        bytes: spares.iter().map(|spare| spare.bytes).sum(),
    };
    let mut report = Report {
        teammates: Vec::new(),
        shared: shared_files(&survey)?,
        lead_edits,
        awaiting_up,
        forecasts: Vec::new(),
        colleagues: colleagues(&state, &mates),
        other_worktrees: other_worktrees(repository, &state)?,
        old_rescue_bytes: gc::old_rescue_bytes(repository)?,
        spares,
    };
    for team in mates.iter().map(|mate| &mate.team).collect::<BTreeSet<_>>() {
        add_team(&mut report, repository, &survey, team)?;
    }
    Ok((report, more(&survey)))
}

/// Adds the entries of a team's members, and its forecast, to the report.
fn add_team(
    report: &mut Report,
    repository: &Repository,
    survey: &Survey,
    team: &Label,
) -> Result<()> {
    let members: Vec<&Teammate> = survey.state.team(team).collect();
    let writers: Vec<&Teammate> = members
        .iter()
        .copied()
        .filter(|mate| mate.rights.mode == Mode::Write)
        .collect();
    let (by_push, by_merge): (Vec<_>, Vec<_>) =
        writers.into_iter().partition(|it| it.ships_by_push());
    let mut plan = Plan::make(repository, survey, &by_merge, Uncommitted::Stops)?;
    for mate in by_push {
        let tip_of =
            |source: &Assessment| Ok(source.work().map_or(source.mate().base, |work| work.tip));
        let mut alone = Plan::alone(repository, survey, mate, Uncommitted::Stops, tip_of)?;
        alone.stops.retain(|stop| !plan.stops.contains(stop));
        plan.stops.extend(alone.stops);
        plan.routes.extend(alone.routes);
    }
    let failed_verifies = add_failed_verifies(&mut plan, survey, &members);
    let mut problems = plan.stops.clone();
    let known = outlook::Team {
        stops: &plan.stops,
        shared: &report.shared,
        failed_verifies: &failed_verifies,
    };
    for assessment in survey.select(&members) {
        let is_landing = plan.lands(assessment.name()) && !assessment.mate().ships_by_push();
        let decision =
            CleanupDecision::of(assessment, &survey.assessments, Finish::Merge, is_landing);
        let decision = match decision {
            CleanupDecision::HasCommits if assessment.mate().ships_by_push() => {
                CleanupDecision::for_review(assessment)
            }
            decision => decision,
        };
        problems.extend(decision.untold_error(assessment, &plan.stops));
        let mut entry = entry(repository, survey, assessment, &decision)?;
        entry.outlook = known.outlook_of(&entry);
        report.teammates.push(entry);
    }
    let regenerate = plan
        .routes
        .iter()
        .flat_map(|route| route.regenerate.paths())
        .collect();
    let is_in_review = members
        .iter()
        .any(|mate| survey.history.offers_of(mate).iter().any(Offer::is_open));
    report.forecasts.push(Forecast {
        regenerate,
        failed_verifies,
        is_stopped: !plan.stops.is_empty(),
        ..forecast(team, problems, is_in_review)
    });
    Ok(())
}

/// Lists the members' failures of `verify`. A failure of the very work in the plan stops the plan.
fn add_failed_verifies(
    plan: &mut Plan,
    survey: &Survey,
    members: &[&Teammate],
) -> Vec<FailedVerify> {
    let mut failed_verifies = Vec::new();
    for failure in verify::current_failures(survey) {
        let teammates: Vec<Name> = failure.tips.iter().map(|(name, _)| name.clone()).collect();
        let is_the_same_work = |route: &Route| {
            route
                .steps
                .iter()
                .map(|step| &step.mate.name)
                .eq(&teammates)
        };
        // With several repositories, this one may have had no part in the work.
        if plan.routes.iter().any(is_the_same_work) || !failure.elsewhere.is_empty() {
            plan.stops.push(verify::problem(failure));
        }
        if members.iter().any(|mate| teammates.contains(&mate.name)) {
            failed_verifies.push(FailedVerify {
                teammates,
                output: failure.output.clone(),
            });
        }
    }
    failed_verifies
}

fn forecast(team: &Label, mut problems: Vec<Error>, is_in_review: bool) -> Forecast {
    problems.sort_by_key(|problem| problem.code().exit_status());
    let label = team.iter().flat_map(|team| ["--team", team.as_str()]);
    let when = if is_in_review {
        "When the pull requests are merged"
    } else {
        "When the work is done"
    };
    let finish = Hint::run(when, command!["teamtree", "cleanup"].args(label));
    let remedy = problems
        .iter()
        .find_map(|problem| problem.remedies().into_iter().next())
        .unwrap_or(finish);
    let exit = problems
        .first()
        .map_or(0, |problem| problem.code().exit_status());
    Forecast {
        team: team.clone(),
        exit,
        next: remedy.to_string(),
        remedy,
        problems,
        regenerate: Vec::new(),
        failed_verifies: Vec::new(),
        is_stopped: false,
    }
}

fn entry(
    repository: &Repository,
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
        ahead = work.commits_to_land().len();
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
        repos: super::Checkout::of(mate),
        state: condition(survey, assessment),
        remote: assessment.shipment,
        pull_requests: pull_requests(survey, mate)?,
        ahead,
        behind,
        changed,
        uncommitted: assessment.status.known_uncommitted(),
        task: mate.rights.is_task(),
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
        agent: agents::activity(repository, mate),
        last_commit,
        outlook: Outlook::default(),
        action: decision.action(),
        reason: decision.reason(assessment),
    })
}

fn pull_requests(survey: &Survey, mate: &Teammate) -> Result<Vec<PullRequest>> {
    let repo = survey.history.repo;
    let offers = survey.history.offers_of(mate);
    let mut url = None;
    if let Some(target) = mate.target.as_ref().filter(|_| !offers.is_empty())
        && let Some(target) = repo.remote_of(target)?
    {
        url = repo.url_of(&target.remote)?;
    }
    let address = url.as_deref().and_then(Address::of);
    let describe = |offer: &Offer| PullRequest {
        repo: Default::default(),
        remote: offer.place.remote.clone(),
        branch: offer.place.branch.clone(),
        number: offer.pull.as_ref().map(|pull| pull.number),
        url: offer
            .pull
            .as_ref()
            .and_then(|pull| address.as_ref()?.of_pull(pull)),
        state: offer.state,
        reviewer_has_pushed: offer.is_open() && offer.tip() != offer.seen,
    };
    Ok(offers.iter().map(describe).collect())
}

fn condition(survey: &Survey, assessment: &Assessment) -> Condition {
    let status = &assessment.status;
    let mate = assessment.mate();
    if mate.phase != Phase::Ready {
        return Condition::Unready;
    }
    let Ok(inspection) = status.inspection() else {
        return Condition::Damaged;
    };
    let Ok(work) = assessment.work() else {
        return Condition::Damaged;
    };
    let Some(tip) = status.tip else {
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
    } else if tip == mate.base || (tip == work.target && !survey.history.has_landed_at(mate, tip)) {
        Condition::Clean
    } else {
        Condition::Landed
    }
}

/// Lists the shared files that several teammates are changing. To find conflicts, it merges the
/// teammates in order, with their uncommitted versions of just these files.
fn shared_files(survey: &Survey) -> Result<Vec<SharedFile>> {
    let writers: Vec<&Teammate> = survey
        .assessments
        .iter()
        .filter(|assessment| assessment.mode() == Mode::Write && assessment.work.is_ok())
        .map(Assessment::mate)
        .collect();
    let ordered = survey.select(&survey.state.in_order(&writers)?);
    let mut files = Vec::new();
    let targets: BTreeSet<_> = writers.iter().map(|mate| &mate.target).collect();
    for target in targets {
        let policy = survey.state.policy(target);
        let peers = ordered
            .iter()
            .filter(|assessment| assessment.mate().target == *target);
        let mut changers: BTreeMap<&RepoPath, Vec<Name>> = BTreeMap::new();
        for assessment in peers.clone() {
            for path in &assessment.unlanded {
                changers
                    .entry(path)
                    .or_default()
                    .push(assessment.name().clone());
            }
        }
        changers.retain(|path, names| {
            let may_write = |name| policy.may_land(name, path) == Verdict::Allowed;
            let yields = |task| {
                names
                    .iter()
                    .any(|other| policy.goes_before(other, task, path))
            };
            names.len() > 1 && names.iter().all(may_write) && !names.iter().any(yields)
        });
        let mut so_far = None;
        let mut conflicts = Vec::new();
        let mut regenerated = Vec::new();
        let is_shared = |path: &RepoPath| changers.contains_key(path);
        let mut snapshots = Vec::new();
        for assessment in peers {
            if !assessment.unlanded.iter().any(is_shared) {
                continue;
            }
            let snapshot = survey.snapshot(assessment, is_shared)?;
            snapshots.push((assessment.mate(), snapshot));
            let onto = so_far.unwrap_or(assessment.work()?.target);
            let lead = &assessment.mate().lead;
            let (joined, merged) = survey.history.merger.join(onto, snapshot, lead)?;
            so_far = Some(joined);
            conflicts.extend(merged.conflicts);
            regenerated.extend(merged.to_regenerate.paths());
        }
        for (path, teammates) in changers {
            let conflict = conflicts.contains(path);
            let mut clashes = Vec::new();
            if conflict {
                let mut versions = snapshots.clone();
                versions.retain(|(mate, _)| teammates.contains(&mate.name));
                clashes = clashing_pairs(survey, &versions, path)?;
            }
            files.push(SharedFile {
                conflict,
                regenerated: regenerated.contains(path),
                path: path.clone(),
                teammates,
                clashes,
            });
        }
    }
    Ok(files)
}

/// Merges the teammates two by two, to find which of them conflict in a file.
fn clashing_pairs(
    survey: &Survey,
    versions: &[(&Teammate, Oid)],
    path: &RepoPath,
) -> Result<Vec<[Name; 2]>> {
    let mut pairs = Vec::new();
    for (number, (mate, ours)) in versions.iter().enumerate() {
        for (other, theirs) in &versions[number + 1..] {
            let (_, merged) = survey.history.merger.join(*ours, *theirs, &mate.lead)?;
            if merged.conflicts.contains(path) {
                pairs.push([mate.name.clone(), other.name.clone()]);
            }
        }
    }
    Ok(pairs)
}

/// Lists the owned files that have changed in the lead checkout. Such a change suggests that an
/// agent has written to the wrong folder.
fn lead_edits(repository: &Repository, state: &State, crew: &Crew) -> Result<Vec<LeadEdit>> {
    let mates: Vec<&Teammate> = state
        .team(&crew.team)
        .filter(|mate| mate.lead == crew.lead)
        .collect();
    let lead: Location = repository.lead_of(mates[0])?;
    if !lead.has_work_tree()? {
        return Ok(Vec::new());
    }
    let changes = repository
        .git()?
        .status(&lead.top, &lead.git_dir, Extent::Everything)?
        .changes;
    let targets: BTreeSet<_> = mates.iter().map(|mate| &mate.target).collect();
    let policies: Vec<_> = targets
        .into_iter()
        .map(|target| state.policy(target))
        .collect();
    let mut edits = Vec::new();
    for Change { path, .. } in changes {
        if crew.left_behind.contains(&crew.stamp(&path)) {
            continue;
        }
        let owner = policies
            .iter()
            .find_map(|policy| policy.holder(&path).owner());
        if let Some(owner) = owner
            && mates.iter().any(|mate| mate.name == *owner)
        {
            edits.push(LeadEdit {
                owner: owner.clone(),
                path,
            });
        }
    }
    Ok(edits)
}

/// Lists the teammates of other clones that share a target with these.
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

fn other_worktrees(repository: &Repository, state: &State) -> Result<Vec<OtherWorktree>> {
    let admins = repository.git()?.admin_folders()?;
    let tops = admins.iter().filter_map(|it| Location::registered_top(it));
    let is_known = |top: &std::path::PathBuf| {
        state
            .worktrees()
            .any(|it| *it.path == **top || *it.lead == **top)
    };
    let others = tops.filter(|top| top.exists() && !is_known(top));
    let describe = |top: std::path::PathBuf| OtherWorktree {
        adopt: super::up::command_to_adopt(state, &top),
        path: top.into(),
    };
    Ok(others.map(describe).collect())
}
