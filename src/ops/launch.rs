//! `teamtree claude` starts Claude Code as the lead of a team that it runs itself.
//!
//! The host gets its settings on the command line, so no file of the user's is edited.

use std::ffi::OsString;
use std::path::PathBuf;

use super::{Outcome, cleanup, install, up};
use crate::error::Result;
use crate::hosts::{Host, Invocation, claude};
use crate::problem::AgentProblem;
use crate::store::Purpose;
use crate::system::processes::Callers;
use crate::system::program::IfNewer;
use crate::system::{child, disk, interrupt};
use crate::team::{Effect, Team};

/// The command that starts the lead.
pub struct LaunchPlan {
    pub program: String,
    pub invocation: Invocation,
    /// The folders of the worktrees, which the host is allowed to write in.
    roots: Vec<PathBuf>,
}

/// Brings up the team file's teammates, unless this is a labelled team that was made by hand.
pub fn bring_up_roster(team: &Team, effect: Effect) -> Result<Option<up::Report>> {
    let state = team.first().store.read()?;
    let label = team.first().team_label(&state);
    let has_roster = if state
        .team(&label)
        .any(|teammate| teammate.declared.is_some())
    {
        true
    } else if label.is_some()
        && state
            .team(&label)
            .any(|teammate| teammate.purpose == Purpose::Member)
    {
        false
    } else {
        !team.first().team_file(&state)?.teammates.is_empty()
    };
    if !has_roster {
        return Ok(None);
    }
    up::up(team, &up::Request::default(), effect).map(Some)
}

impl LaunchPlan {
    /// Adds teamtree's settings to the user's arguments for the host.
    pub fn make(team: &Team, arguments: &[OsString]) -> Result<LaunchPlan> {
        let host = Host::CLAUDE;
        let installation = install::installation(team.first(), host)?;
        let label = team.first().team_label(&team.first().store.read()?);
        Ok(LaunchPlan {
            program: host.program.to_owned(),
            invocation: claude::launch_args_of_lead(
                &installation,
                &label,
                &team.first().cwd,
                arguments,
            )?,
            roots: installation.roots,
        })
    }

    /// Refuses a host that is not installed, before anything is made or tidied for it.
    pub fn check_installed(&self) -> Result<()> {
        let program = &self.program;
        which::which(program).map_err(|_| AgentProblem::ProgramMissing { program })?;
        Ok(())
    }

    /// Runs the host in the foreground, and returns its exit status.
    pub fn run(self, team: &Team) -> Result<u8> {
        crate::system::program::keep(IfNewer::Stays)?;
        // The host would drop a folder that does not exist when it starts.
        for root in &self.roots {
            disk::create_folder(root)?;
        }
        let program = &self.program;
        let mut command = child::command(program, &team.first().cwd);
        command
            .args(self.invocation.arguments)
            .envs(self.invocation.variables);
        let status = interrupt::leave_to_child(|| match command.spawn() {
            Ok(mut host) => child::wait(&mut host),
            Err(cause) => Err(child::cannot_start(&command, cause)),
        });
        for root in &self.roots {
            crate::checkout::release_root(team.first(), root);
        }
        status
    }
}

/// Removes the worktrees that hold nothing, and leaves the rest for the user to land.
pub fn tidy(team: &Team) -> Result<Outcome<cleanup::Report>> {
    let request = cleanup::Request::without_merging(Vec::new(), Callers::Count);
    cleanup::cleanup(team, &request, Effect::Apply)
}
