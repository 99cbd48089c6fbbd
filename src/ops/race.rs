//! Judges rival attempts at one task, by `verify` and by their size.

use schemars::JsonSchema;
use serde::Serialize;

use super::diff::Stat;
use super::try_out;
use crate::agents::{Activity, AgentRecord};
use crate::error::{Error, Result};
use crate::integrate::RepoStatus;
use crate::names::Name;
use crate::ownership::Mode;
use crate::shipping::{commit, failures};
use crate::store::Teammate;
use crate::system::interrupt;
use crate::system::processes::Callers;
use crate::team::{Effect, Team, teammates_in};

/// How one attempt has turned out.
#[derive(Serialize, JsonSchema)]
pub struct Rival {
    pub name: Name,
    /// Whether its agent has finished the task. No other can win.
    pub is_done: bool,
    /// This is null if there is no `verify`, or no finished change to run it on.
    pub passed: Option<bool>,
    /// Why it has not passed.
    pub error: Option<Error>,
    pub diffstat: Stat,
    pub seconds: u64,
    pub cost: Option<f64>,
}

/// Judges the rivals among some agents that have all stopped. The best comes first.
pub(super) fn judge(team: &Team, agents: &[(&Name, &Activity)]) -> Result<Vec<Rival>> {
    let now = team.read()?;
    let mut rivals = Vec::new();
    for (name, activity) in agents {
        let Some(member) = now
            .members_where(|teammate| teammate.name == **name && teammate.is_rival)
            .pop()
        else {
            continue;
        };
        let teammate = member.first();
        let is_done = activity.failure.is_none() || activity.has_said_done;
        let mut error = None;
        if is_done {
            error = commit::commit_leftovers(&now, std::slice::from_ref(&member)).err();
        }
        let mut diffstat = Stat::default();
        for worktree in &member.worktrees {
            let repo_status = RepoStatus::of(
                worktree.repository,
                worktree.state,
                &[worktree.teammate],
                Callers::OnlyTheWork,
            )?;
            diffstat += Stat::of(&repo_status, repo_status.get(worktree.teammate)?)?;
        }
        let mut rival = Rival {
            name: teammate.name.clone(),
            passed: None,
            is_done,
            error,
            diffstat,
            seconds: activity.seconds,
            cost: activity.account.cost,
        };
        let has_verify = now.first().settings(teammate).verify.is_some();
        if has_verify && is_done && rival.error.is_none() && rival.diffstat.files > 0 {
            rival.error = verify(team, teammate).err();
            interrupt::check()?;
            rival.passed = Some(rival.error.is_none());
        }
        rivals.push(rival);
    }
    rivals.sort_by_key(|rival| {
        let size = &rival.diffstat;
        (
            rival.passed != Some(true),
            !rival.is_done,
            size.files == 0,
            size.weight(),
            size.files,
        )
    });
    Ok(rivals)
}

fn verify(team: &Team, teammate: &Teammate) -> Result<()> {
    let request = try_out::Request::of(std::slice::from_ref(&teammate.name));
    let Some(mut error) = try_out::try_out(team, &request, Effect::Apply)?.error else {
        return Ok(());
    };
    let now = team.read()?;
    if let Some(failure) = now
        .first()
        .failed_verifies
        .iter()
        .rfind(|failure| failure.tips.iter().any(|(name, _)| *name == teammate.name))
    {
        error = failures::with_output(error, &failure.output);
    }
    Err(error)
}

/// Tells whether these teammates are rivals of which none has been picked, and none has landed.
pub(super) fn is_open(team: &Team, names: &[Name]) -> Result<bool> {
    let now = team.read()?;
    let teammates = teammates_in(&now.select(names)?, team.first());
    let Some(first) = teammates.first() else {
        return Ok(false);
    };
    if !teammates.iter().all(|teammate| teammate.is_rival) {
        return Ok(false);
    }
    let rivals = AgentRecord::read(&team.first().git_dir_of(first)?)?.rivals;
    let has_landed = |name: &&Name| {
        now.repositories()
            .any(|(_, state)| state.has_landed_since(name, first.created))
    };
    if let Some(landed) = rivals.iter().chain(names).find(has_landed) {
        pick(team, names, landed)?;
        return Ok(false);
    }
    Ok(teammates
        .iter()
        .all(|teammate| teammate.rights.mode != Mode::Write))
}

/// Makes the winner a teammate like any other. The rest are scratch, and so never land.
pub(super) fn pick(team: &Team, names: &[Name], winner: &Name) -> Result<()> {
    for repository in team.repositories()? {
        repository.store.update(|state| {
            for teammate in state
                .teammates
                .iter_mut()
                .filter(|teammate| names.contains(&teammate.name))
            {
                teammate.rights.mode = if teammate.name == *winner {
                    Mode::Write
                } else {
                    Mode::Scratch
                };
            }
            Ok(())
        })?;
    }
    Ok(())
}
