//! `status` shows the lead what each teammate has done, and what `cleanup` would do next.
//!
//! A forecast that was worked out apart from `cleanup` could be wrong, so it is `cleanup`'s own
//! plan. If `api` and `web` conflict, it has the error and exit status that `cleanup` would give.

mod blocker;
pub mod board;
mod forecast;
mod report;
mod row;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

pub use self::blocker::Blocker;
pub use self::report::{
    Condition, Entry, FailedVerify, Forecast, LeadEdit, OtherWorktree, PullRequestCheck,
    PullRequestEntry, PullRequestProgress, RemoteTeammateRow, Report, Spares,
};
use super::gc;
use crate::agents::AgentState;
use crate::checkout::spares;
use crate::error::{Error, Result};
use crate::git::{Change, Extent, Location};
pub use crate::integrate::shared_files::SharedFile;
use crate::integrate::{TeamStatus, shared_files};
use crate::names::Label;
use crate::safety::multi_repo_move;
use crate::store::{PullRequest, State, TeamSettings, Teammate};
use crate::system::processes::Callers;
use crate::team::{InRepository, Member, Repository, Snapshot, Team, teammates_in};
use crate::{remote, team_plan};

/// How often a view that stays open fetches.
pub const FETCH_INTERVAL: Duration = Duration::from_secs(60);

/// Fetches for the teammates that `status` reports on, and asks their forges.
pub fn fetch(team: &Team) -> Result<()> {
    let now = team.read()?;
    remote::fetch_for(team, &wanted_members(&now))
}

/// Tells whether any of those teammates has an open pull request, as far as is recorded.
pub fn has_open_pull_requests(team: &Team) -> Result<bool> {
    let now = team.read()?;
    let members = wanted_members(&now);
    let mut pull_requests = members
        .iter()
        .flat_map(Member::teammates)
        .flat_map(|teammate| &teammate.pull_requests);
    Ok(pull_requests.any(PullRequest::is_open))
}

fn wanted_members<'s>(now: &'s Snapshot) -> Vec<Member<'s>> {
    let wanted = &now.team.first().label;
    now.members_where(|teammate| wanted.is_none() || teammate.team == *wanted)
}

/// Reports on all teams, unless `--team` names one.
pub fn status(team: &Team) -> Result<Report> {
    let now = team.read()?;
    let (report, _) = report_and_status(&now)?;
    Ok(report)
}

/// Returns the report, with the status that it is made from.
fn report_and_status<'s>(now: &'s Snapshot) -> Result<(Report, TeamStatus<'s>)> {
    let wanted = &now.team.first().label;
    let members = wanted_members(now);
    let (team_status, report) = rayon::join(
        || TeamStatus::around(now, &members, Callers::Count),
        || report_on_repositories(now, &members),
    );
    let (team_status, mut report) = (team_status?, report?);
    let shared_in =
        |repo_status| shared_files::list(repo_status).in_repository(repo_status.repository);
    let shared = Error::gather(team_status.repo_statuses.iter().map(shared_in))?;

    let stops = problems_of_the_set(now, &members)?;
    let mut labels: BTreeSet<&Label> = members.iter().map(|member| &member.first().team).collect();
    if stops.iter().any(|stop| stop.code().exit_status() > 1) {
        labels.insert(wanted);
    }
    for label in labels {
        let (entries, forecast) =
            forecast::of_team(now, &team_status, label, &shared, stops.clone())?;
        report.teammates.extend(entries);
        report.forecasts.push(forecast);
    }
    report.shared = shared.into_iter().flatten().collect();
    let needs_you = |entry: &Entry| {
        entry
            .agent
            .as_ref()
            .is_some_and(|agent| agent.state == AgentState::NeedsYou)
    };
    report.teammates.sort_by_key(|entry| !needs_you(entry));
    Ok((report, team_status))
}

/// Lists the repositories that are missing or have lost a worktree, and the landings that are half done.
fn problems_of_the_set(now: &Snapshot, members: &[Member]) -> Result<Vec<Error>> {
    let mut problems: Vec<Error> = now.team.repositories().err().into_iter().collect();
    problems.extend(now.lost_worktrees(members));
    problems.extend(multi_repo_move::half_landed(now.team)?);
    Ok(problems)
}

/// Fills in all that is not about one teammate's work.
fn report_on_repositories(now: &Snapshot, members: &[Member]) -> Result<Report> {
    let mut report = Report::default();
    for (repository, state) in now.repositories() {
        let teammates = teammates_in(members, repository);
        for team_settings in &state.teams {
            if !teammates.iter().any(|teammate| {
                teammate.team == team_settings.team && teammate.lead == team_settings.lead
            }) {
                continue;
            }
            for key in state.keys_awaiting_up(team_settings) {
                if !report.awaiting_up.contains(&key) {
                    report.awaiting_up.push(key);
                }
            }
            report
                .lead_edits
                .extend(lead_edits(repository, state, team_settings).unwrap_or_default());
        }
        report
            .colleagues
            .extend(colleagues(repository, state, &teammates));
        // `--adopt` is for a team with one repository.
        if !repository.place.is_listed() {
            report.other_worktrees = other_worktrees(repository, state)?;
        }
        for spare in spares::list(&repository.store)? {
            report.spares.count += 1;
            report.spares.bytes += spare.bytes;
        }
        report.old_rescue_bytes += gc::old_rescue_bytes(repository)?;
    }
    Ok(report)
}

/// Lists the owned files that have changed in the lead checkout. Such a change suggests that an
/// agent has written to the wrong folder.
fn lead_edits(
    repository: &Repository,
    state: &State,
    team_settings: &TeamSettings,
) -> Result<Vec<LeadEdit>> {
    let teammates: Vec<&Teammate> = state
        .team(&team_settings.team)
        .filter(|teammate| teammate.lead == team_settings.lead)
        .collect();
    let lead: Location = repository.lead_of(teammates[0])?;
    if !lead.has_work_tree()? {
        return Ok(Vec::new());
    }
    let changes = repository
        .git()?
        .status(&lead.top, &lead.git_dir, Extent::Everything)?
        .changes;
    let targets: BTreeSet<_> = teammates.iter().map(|teammate| &teammate.target).collect();
    let policies: Vec<_> = targets
        .into_iter()
        .map(|target| state.policy(target))
        .collect();
    let mut edits = Vec::new();
    for Change { path, .. } in changes {
        if team_settings
            .left_behind
            .contains(&team_settings.stamp(&path))
        {
            continue;
        }
        let owner = policies
            .iter()
            .find_map(|policy| policy.holder(&path).owner());
        if let Some(owner) = owner
            && teammates.iter().any(|teammate| teammate.name == *owner)
        {
            edits.push(LeadEdit {
                owner: owner.clone(),
                path: repository.place.path(&path),
            });
        }
    }
    Ok(edits)
}

/// Lists the teammates of other clones that share a target with these.
fn colleagues(
    repository: &Repository,
    state: &State,
    teammates: &[&Teammate],
) -> Vec<RemoteTeammateRow> {
    let sharing = teammates
        .iter()
        .filter(|teammate| state.settings(teammate).remote_ownership);
    let targets: BTreeSet<_> = sharing
        .filter_map(|teammate| teammate.target.as_ref())
        .collect();
    let known = targets
        .into_iter()
        .flat_map(|target| state.colleagues(target));
    known
        .map(|colleague| RemoteTeammateRow {
            name: colleague.name.clone(),
            who: colleague.who.clone(),
            owns: repository.place.patterns(colleague.rights.owned_patterns()),
            lapses: colleague.lapses(),
        })
        .collect()
}

fn other_worktrees(repository: &Repository, state: &State) -> Result<Vec<OtherWorktree>> {
    let git_dirs = repository.git()?.worktree_git_dirs()?;
    let tops = git_dirs
        .iter()
        .filter_map(|git_dir| Location::registered_top(git_dir));
    let is_known = |top: &PathBuf| {
        state
            .worktrees()
            .any(|worktree| *worktree.path == **top || *worktree.lead == **top)
    };
    let others = tops.filter(|top| top.exists() && !is_known(top));
    let describe = |top: PathBuf| OtherWorktree {
        adopt: team_plan::command_to_adopt(state, &top),
        path: top.into(),
    };
    Ok(others.map(describe).collect())
}
