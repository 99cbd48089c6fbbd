//! The short commands for one task: `land`, `remove` and `cd`. Each is a few lines over a use case.
//!
//! Inside a worktree, `land`, `remove` and `path` act on that worktree unless they are given a name.

use std::path::{Path, PathBuf};

use clap::Subcommand;

use super::args::Cleanup;
use super::options::{DryRun, examples, teammates};
use super::render::{self, Page};
use super::{Format, start, terminal, warning_if_untested};
use crate::error::Result;
use crate::hint::Hint;
use crate::integrate::decision::Finish;
use crate::names::Name;
use crate::ops::merge::Landing;
use crate::ops::{Identity, cleanup};
use crate::problem::StateProblem;
use crate::system::disk;
use crate::system::processes::Callers;
use crate::team::Team;
use crate::{command, text};

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Test and merge work, and remove its worktrees. Inside a worktree, it means that one
    ///
    /// Each teammate lands as a merge commit. For one plain commit, set `strategy = "squash"` in teamtree.toml.
    #[command(after_help = examples!("teamtree land fix-login", "teamtree land --commit"))]
    Land(Cleanup),
    /// Remove a teammate without merging its work
    #[command(visible_alias = "rm", after_help = examples!("teamtree remove spike", "teamtree remove spike --force"))]
    Remove {
        /// The teammates; this worktree's by default
        #[arg(value_name = "NAME", add = teammates())]
        names: Vec<Name>,
        /// Remove it even if it has work, and save that for `teamtree restore`
        #[arg(short, long)]
        force: bool,
        #[command(flatten)]
        dry_run: DryRun,
    },
    /// Take your shell to a teammate's worktree, or back to the lead checkout
    #[command(after_help = examples!("teamtree cd fix-login", "teamtree cd"))]
    Cd {
        /// The teammate; the lead checkout by default
        #[arg(add = teammates())]
        name: Option<Name>,
    },
    /// Print the path of a teammate's worktree
    #[command(after_help = examples!("code \"$(teamtree path backend)\""))]
    Path {
        /// The teammate; this worktree's by default
        #[arg(add = teammates())]
        name: Option<Name>,
    },
}

/// `cd_file` is where the function of `teamtree shell` looks for a folder to go to.
pub(super) fn dispatch(
    team: &Team,
    command: Command,
    cd_file: Option<&Path>,
    format: Format,
) -> Result<u8> {
    let repository = team.first();
    let state = repository.store.read()?;
    let here = state.at_home(&repository.cwd).or(repository.caller(&state));
    let named_or_here = |names: Vec<Name>| match here {
        Some(teammate) if names.is_empty() => vec![teammate.name.clone()],
        _ => names,
    };
    let lead = repository.lead_folder(&state);
    // With `-C`, this is not the folder that the command acts in.
    let shell_folder = std::env::current_dir();
    let status = match command {
        Command::Land(args) => {
            let mut request = args.request(Callers::OverlookShell);
            request.names = named_or_here(request.names);
            request.lands_scratch = true;
            let outcome = cleanup::cleanup(team, &request, args.merge.dry_run.effect())?;
            let mut warning = warning_if_untested(team, &outcome.report.landed);
            if warning.is_empty() && outcome.report.landed.iter().any(Landing::is_untested) {
                warning = Page::with(render::not_tested);
            }
            let status = format.outcome(outcome)?;
            terminal::tell(&warning);
            status
        }
        Command::Remove {
            names,
            force,
            dry_run,
        } => {
            let names = named_or_here(names);
            if names.is_empty() {
                return Err(state.nobody_named("remove"));
            }
            let mut request = cleanup::Request::without_merging(names, Callers::OverlookShell);
            if force {
                request.finish = Finish::Discard;
            }
            format.outcome(cleanup::remove(team, &request, dry_run.effect())?)?
        }
        Command::Path { name } => {
            let name = named_or_here(name.into_iter().collect()).pop();
            let teammate = state.get(&name.ok_or_else(|| state.nobody_named("path"))?)?;
            return print_path(&teammate.into(), format);
        }
        Command::Cd { name } => {
            let teammate = name.as_ref().map(|name| state.get(name)).transpose()?;
            return match (cd_file, teammate) {
                (Some(file), Some(teammate)) => move_shell_to(file, &teammate.folder()),
                (Some(file), None) => move_shell_to(file, &lead?),
                (None, Some(teammate)) => {
                    announce_shell(&teammate.folder());
                    start::open_shell_for(team, &teammate.name)
                }
                (None, None) if let Some(teammate) = repository.runs_for(&state) => {
                    Err(StateProblem::ShellIsATeammates {
                        name: &teammate.name,
                    }
                    .into())
                }
                (None, None) => {
                    let lead: PathBuf = lead?;
                    announce_shell(&lead);
                    start::open_shell_in(&lead)
                }
            };
        }
    };
    if let Ok(lead) = lead
        && shell_folder.is_ok_and(|folder| !folder.exists())
    {
        leave_removed_folder(cd_file, &lead)?;
    }
    Ok(status)
}

fn print_path(identity: &Identity, format: Format) -> Result<u8> {
    if format == Format::Text {
        terminal::print_exactly(&[identity.path.as_os_str().as_encoded_bytes(), b"\n"].concat())?;
    } else {
        format.print(identity, |_| {})?;
    }
    Ok(0)
}

fn move_shell_to(cd_file: &Path, folder: &Path) -> Result<u8> {
    disk::replace(cd_file, folder.as_os_str().as_encoded_bytes())?;
    Ok(0)
}

fn announce_shell(folder: &Path) {
    terminal::tell(&format!(
        "This is a new shell in {}. To leave it: exit\n\
         To have `cd` move your own shell, see: teamtree help shell\n",
        text::path(folder)
    ));
}

fn leave_removed_folder(cd_file: Option<&Path>, lead: &Path) -> Result<()> {
    match cd_file {
        Some(file) => {
            move_shell_to(file, lead)?;
        }
        None => {
            let hint = Hint::run(
                "This folder is gone. To go to the lead checkout",
                command!["cd", lead],
            );
            terminal::tell(&Page::with(|page| render::hint(page, &hint)));
        }
    }
    Ok(())
}
