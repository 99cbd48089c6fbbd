//! The commands that connect a team to agent hosts.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::{Args, Subcommand};

use super::args::{DryRun, One, examples};
use super::render::{self, Page};
use super::{Format, complain, terminal};
use crate::error::Result;
use crate::hosts::claude::{environment, launch};
use crate::hosts::install::{self, Direction};
use crate::hosts::{self, Host};
use crate::names::Team;
use crate::workspace::{Effect, Workspace};
use crate::{ops, text};

#[derive(Subcommand)]
pub enum Command {
    /// Print what to tell a teammate: its folder, files, ports and how to finish
    #[command(after_help = examples!("teamtree run backend -- codex \"$(teamtree brief backend)\""))]
    Brief(One),
    /// Start Claude Code as the team's lead, with the guards on
    #[command(after_help = examples!("teamtree claude -- 'Add search, with the team'"))]
    Claude {
        #[command(flatten)]
        dry_run: DryRun,
        /// For Claude Code
        #[arg(last = true, value_name = "ARGS")]
        arguments: Vec<OsString>,
    },
    /// Put teamtree's hooks in an agent host's settings
    #[command(after_help = examples!("teamtree install claude"))]
    Install(HostEdit),
    /// Take teamtree's hooks out of an agent host's settings
    #[command(after_help = examples!("teamtree uninstall claude"))]
    Uninstall(HostEdit),
    /// Answer an agent host's hook call on standard input
    #[command(after_help = examples!("teamtree hook claude < payload.json"))]
    Hook {
        /// The agent host
        host: Host,
    },
    /// The variables of the teammate whose worktree this is, for Claude Code's shell
    #[command(hide = true)]
    Exports,
}

#[derive(Args)]
pub struct HostEdit {
    /// The agent host
    pub host: Host,
    #[command(flatten)]
    pub dry_run: DryRun,
}

pub(super) fn dispatch(
    command: Command,
    folder: &Path,
    label: Result<Team>,
    format: Format,
) -> Result<u8> {
    let open = || Workspace::open(folder, label.clone()?, terminal::show_progress);
    match command {
        Command::Brief(one) => format.report(ops::brief::brief(&open()?, &one.name)?),
        Command::Claude { dry_run, arguments } => claude(&open()?, &arguments, dry_run.effect()),
        Command::Install(args) => format.report(install::edit(
            &open()?,
            args.host,
            Direction::Install,
            args.dry_run.effect(),
        )?),
        Command::Uninstall(args) => format.report(install::edit(
            &open()?,
            args.host,
            Direction::Uninstall,
            args.dry_run.effect(),
        )?),
        Command::Hook { host } => {
            let start = std::path::absolute(folder).unwrap_or_else(|_| PathBuf::from("/"));
            let answer = hosts::hook(
                host,
                &start,
                &label.clone().unwrap_or_default(),
                std::io::stdin().lock(),
            );
            terminal::print_exactly(&answer.stdout)?;
            terminal::tell(&answer.stderr);
            Ok(answer.exit)
        }
        Command::Exports => {
            let ws = open()?;
            let state = ws.store.read()?;
            let exports = state
                .at(&ws.cwd)
                .map(|mate| environment::exports(mate, &state));
            terminal::print_exactly(exports.unwrap_or_default().as_bytes()).map(|_| 0)
        }
    }
}

/// Standard output is Claude Code's, so all that teamtree says goes to standard error.
fn claude(ws: &Workspace, theirs: &[OsString], effect: Effect) -> Result<u8> {
    launch::arguments(ws, theirs)?;
    let is_news = |report: &ops::up::Report| {
        report
            .teammates
            .iter()
            .any(|mate| mate.change != ops::up::Change::Unchanged)
    };
    launch::allocate(ws, effect)?
        .filter(is_news)
        .inspect(|report| terminal::tell(&Page::of(report)));
    let arguments = launch::arguments(ws, theirs)?;
    if effect == Effect::DryRun {
        let words = arguments
            .iter()
            .map(|argument| text::quote(argument.as_encoded_bytes()));
        return terminal::print_exactly(format!("claude {}\n", text::join(words, " ")).as_bytes())
            .map(|_| 0);
    }
    terminal::end_progress();
    let status = launch::run(ws, &arguments);
    match launch::tidy(ws) {
        Ok(outcome) => terminal::tell(&Page::with(|page| {
            render::after_session(page, &outcome.report)
        })),
        Err(error) => drop(complain(&error)),
    }
    status
}
