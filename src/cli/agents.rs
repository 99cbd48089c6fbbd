//! The commands that start agents, wait for them, and connect a team to agent hosts.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::builder::RangedI64ValueParser;
use clap::{Args, Subcommand};

use super::options::{DryRun, NamesArgs, One, examples, teammates};
use super::render::{self, Page};
use super::{Format, complain, terminal};
use crate::error::{Result, cannot};
use crate::hosts::{Host, RunMode};
use crate::names::{Branch, Label, Name};
use crate::ops::install::{self, Direction};
use crate::ops::start::foreground;
use crate::ops::{attach, brief, done, enter, hook, launch, send, start, stop, wait};
use crate::shipping::Verify;
use crate::team::{Effect, Options, Team, TeamLookup};
use crate::text;

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Give a task to an agent, in a new worktree
    #[command(after_help = examples!(
        "teamtree new 'Fix the login redirect'",
        "teamtree new 'Fix the login redirect' --land",
        "teamtree new 'Fix the login redirect' --land --follow",
        "teamtree new 'Cache the search' --race 3 --agent claude,codex --land"
    ))]
    New(New),
    /// Start an agent on its task in each teammate's worktree
    #[command(after_help = examples!(
        "teamtree start",
        "teamtree start backend --agent codex --task 'Add search'",
        "teamtree start --land",
        "teamtree start --new 'Fix the login redirect' --race 3 --land"
    ))]
    Start(Start),
    /// Wait until the teammates' agents have finished
    #[command(after_help = examples!("teamtree wait", "teamtree wait backend --timeout 600"))]
    Wait {
        #[command(flatten)]
        names: NamesArgs,
        /// Give up after this long, and leave the agents running
        #[arg(long, value_name = "SECONDS")]
        timeout: Option<u64>,
    },
    /// Say that this teammate's task is finished, and have what is left committed
    #[command(after_help = examples!("teamtree done 'Send users to their last page'"))]
    Done {
        /// What was done. It is the message for the files that are not committed yet
        #[arg(allow_hyphen_values = true)]
        summary: Option<String>,
        #[command(flatten)]
        dry_run: DryRun,
    },
    /// Give a message to a teammate's agent
    #[command(after_help = examples!("teamtree send backend 'Use the new schema'", "teamtree send --all 'Run the tests'"))]
    Send {
        /// The teammate. With --all, this is the message
        #[arg(value_name = "NAME", allow_hyphen_values = true, add = teammates())]
        first: String,
        /// The message
        #[arg(
            required_unless_present = "all",
            conflicts_with = "all",
            allow_hyphen_values = true
        )]
        text: Option<String>,
        /// Send it to each of the team that has had an agent
        #[arg(long)]
        all: bool,
        #[command(flatten)]
        dry_run: DryRun,
    },
    /// End the teammates' agents, and keep their work
    #[command(after_help = examples!("teamtree stop", "teamtree stop backend"))]
    Stop {
        #[command(flatten)]
        names: NamesArgs,
        #[command(flatten)]
        dry_run: DryRun,
    },
    /// Go to an agent's pane, or follow its log
    #[command(after_help = examples!("teamtree attach backend"))]
    Attach(One),
    /// Print what to tell a teammate: its folder, files, ports and how to finish
    #[command(after_help = examples!("teamtree brief backend"))]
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
    /// Run the agent that `start` has ordered for this worktree
    #[command(hide = true)]
    Supervise,
    /// Run a host's shell script in the worktree that the hook has marked it with
    #[command(hide = true)]
    Enter {
        host: Host,
        shell: OsString,
        script: OsString,
    },
}

#[derive(Args)]
pub struct Start {
    #[command(flatten)]
    names: NamesArgs,
    /// Make one more teammate for this task
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true, conflicts_with_all = ["names", "task"], value_parser = parse_task)]
    new: Option<String>,
    /// With --new, give the task to this many rivals, of which one lands
    #[arg(long, value_name = "N", requires = "new", value_parser = rival_count_parser())]
    race: Option<u16>,
    /// With --new, move your uncommitted changes to that teammate
    #[arg(long, requires = "new", conflicts_with = "race")]
    take_changes: bool,
    /// With --new, the branch that the work is for
    #[arg(long, value_name = "BRANCH", requires = "new")]
    into: Option<String>,
    /// What each is to do, in place of the team file's `task`
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    task: Option<String>,
    #[command(flatten)]
    how: HowToRun,
}

#[derive(Args)]
pub struct New {
    /// The task, after which the teammate is named
    #[arg(value_parser = parse_task)]
    text: String,
    /// Give the task to this many rivals, of which one lands
    #[arg(long, value_name = "N", value_parser = rival_count_parser())]
    race: Option<u16>,
    /// Move your uncommitted changes to the task, for its agent to finish
    #[arg(long, conflicts_with = "race")]
    take_changes: bool,
    /// The branch that the work is for, such as a release branch or origin/main
    #[arg(long, value_name = "BRANCH")]
    into: Option<String>,
    #[command(flatten)]
    how: HowToRun,
}

#[derive(Args)]
struct HowToRun {
    /// The agent host, in place of the team file's `agent`. The teammates take turns among several
    #[arg(long, value_name = "HOST,…", value_delimiter = ',')]
    agent: Vec<Host>,
    /// Run each agent in the background, with a log
    #[arg(long)]
    headless: bool,
    /// Run headless, send back each agent whose work cannot land, and then land the work
    #[arg(long)]
    land: bool,
    /// With --land, stay after the push: pass failed checks and reviews on, and clean up after the merge
    #[arg(long, requires = "land")]
    follow: bool,
    /// With --land, send agents back at most this often
    #[arg(long, value_name = "N", default_value_t = 3, requires = "land")]
    rounds: usize,
    /// With --land, do not run the tests
    #[arg(long, requires = "land", conflicts_with = "race")]
    no_verify: bool,
    #[command(flatten)]
    dry_run: DryRun,
    /// More arguments for each agent
    #[arg(last = true, value_name = "ARGS")]
    arguments: Vec<String>,
}

fn parse_task(typed: &str) -> Result<String, &'static str> {
    if typed.trim().is_empty() {
        Err("a task cannot be empty")
    } else {
        Ok(typed.to_owned())
    }
}

fn rival_count_parser() -> RangedI64ValueParser<u16> {
    clap::value_parser!(u16).range(2..=crate::limits::TEAMMATES as i64)
}

impl From<Start> for start::Request {
    fn from(args: Start) -> start::Request {
        let how = args.how;
        start::Request {
            names: args.names.names,
            is_new: args.new.is_some(),
            race: args.race.map(usize::from),
            take_changes: args.take_changes,
            into: args.into.as_deref().map(Branch::new),
            hosts: how.agent,
            task: args.new.or(args.task),
            attendance: if how.headless || how.land {
                RunMode::Headless
            } else {
                RunMode::Interactive
            },
            arguments: how.arguments,
            follows: how.follow,
            rounds: how.land.then_some(how.rounds),
            verify: if how.no_verify {
                Verify::Skip
            } else {
                Verify::Run
            },
            in_this_terminal: false,
            guess: None,
        }
    }
}

impl From<New> for start::Request {
    fn from(args: New) -> start::Request {
        let mut request = start::Request::from(Start {
            names: NamesArgs { names: Vec::new() },
            new: Some(args.text),
            race: args.race,
            take_changes: args.take_changes,
            into: args.into,
            task: None,
            how: args.how,
        });
        // Rivals cannot share one terminal, so they get panes.
        request.in_this_terminal =
            request.attendance == RunMode::Interactive && request.race.is_none();
        request
    }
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
    names: &[Name],
    label: Result<Label>,
    options: Options,
    format: Format,
) -> Result<u8> {
    let open = || Team::open(folder, label.clone()?, TeamLookup::Current(names), options);
    let edit = |args: HostEdit, direction| {
        format.report(install::edit(
            open()?.first(),
            args.host,
            direction,
            args.dry_run.effect(),
        )?)
    };
    match command {
        Command::Start(args) => {
            let effect = args.how.dry_run.effect();
            format.outcome(start::start(&open()?, &args.into(), effect)?)
        }
        Command::New(args) => {
            let effect = args.how.dry_run.effect();
            start_new_task(&open()?, &args.into(), effect, format)
        }
        Command::Wait { names, timeout } => {
            let timeout = timeout.map(Duration::from_secs);
            format.outcome(wait::wait(&open()?, &names.names, timeout)?)
        }
        Command::Send {
            first,
            text,
            dry_run,
            ..
        } => {
            let (name, text) = match text {
                Some(text) => (Some(first.parse()?), text),
                None => (None, first),
            };
            format.report(send::send(
                open()?.first(),
                name.as_ref(),
                &text,
                dry_run.effect(),
            )?)
        }
        Command::Done { summary, dry_run } => format.report(done::done(
            open()?.first(),
            summary.as_deref(),
            dry_run.effect(),
        )?),
        Command::Stop { names, dry_run } => {
            format.outcome(stop::stop(open()?.first(), &names.names, dry_run.effect())?)
        }
        Command::Attach(one) => attach::attach(open()?.first(), &one.name, &mut |line| {
            terminal::print(&render::log_line(line)).unwrap_or(false)
        }),
        Command::Brief(one) => format.report(brief::brief(open()?.first(), &one.name)?),
        Command::Claude { dry_run, arguments } => {
            run_claude_as_lead(&open()?, &arguments, dry_run.effect())
        }
        Command::Install(args) => edit(args, Direction::Install),
        Command::Uninstall(args) => edit(args, Direction::Uninstall),
        Command::Hook { host } => {
            answer_hook(host, folder, &label.clone().unwrap_or_default(), options)
        }
        Command::Supervise => crate::ops::supervise::supervise(&open()?, |line| {
            let _ = terminal::print_exactly(format!("{line}\n").as_bytes());
        }),
        Command::Enter { shell, script, .. } => {
            let cause = enter::exec(&shell, &script, options)?;
            Err(cannot("run", Path::new(&shell))(cause))
        }
    }
}

fn start_new_task(
    team: &Team,
    request: &start::Request,
    effect: Effect,
    format: Format,
) -> Result<u8> {
    let outcome = start::start(team, request, effect)?;
    let name = outcome
        .report
        .teammates
        .first()
        .map(|entry| entry.identity.name.clone());
    let status = format.outcome(outcome)?;
    match name {
        Some(name) if request.in_this_terminal && effect == Effect::Apply => {
            let status = foreground::attend(team.first(), &name)?;
            for step in foreground::next_steps(team.first(), &name)? {
                terminal::tell(&Page::with(|page| render::hint(page, &step)));
            }
            Ok(status)
        }
        _ => Ok(status),
    }
}

fn answer_hook(host: Host, folder: &Path, label: &Label, options: Options) -> Result<u8> {
    let start = std::path::absolute(folder).unwrap_or_else(|_| PathBuf::from("/"));
    let reply = hook::answer(
        host,
        &start,
        label,
        options.quiet(),
        std::io::stdin().lock(),
    );
    terminal::print_exactly(&reply.stdout)?;
    terminal::tell(&reply.stderr);
    Ok(reply.exit)
}

/// Runs Claude Code as the lead. Standard output is the host's, so teamtree speaks on standard error.
fn run_claude_as_lead(team: &Team, arguments: &[OsString], effect: Effect) -> Result<u8> {
    // A first plan refuses bad arguments before any teammate is made. The second knows the team.
    let first_plan = launch::LaunchPlan::make(team, arguments)?;
    if effect == Effect::Apply {
        first_plan.check_installed()?;
    }
    if let Some(report) = launch::bring_up_roster(team, effect)? {
        terminal::tell(&Page::with(|page| render::up_if_changed(page, &report)));
    }
    let plan = launch::LaunchPlan::make(team, arguments)?;
    if effect == Effect::DryRun {
        let words = plan.invocation.arguments.iter();
        let quoted = text::join(words.map(|word| text::quote(word.as_encoded_bytes())), " ");
        terminal::print_exactly(format!("{} {quoted}\n", plan.program).as_bytes())?;
        return Ok(0);
    }
    terminal::end_progress();
    let status = plan.run(team);
    match launch::tidy(team) {
        Ok(outcome) => {
            terminal::tell(&Page::with(|page| {
                render::after_session(page, &outcome.report)
            }));
        }
        Err(error) => {
            complain(&error);
        }
    }
    status
}
