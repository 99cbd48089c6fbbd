//! The commands that start a team and run things in its worktrees: `init`, `up` and `run`.

use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::path::{Path, PathBuf};

use clap::{Args, Subcommand};

use super::options::{DryRun, examples, teammates};
use super::{Format, complain, terminal};
use crate::agents::job::{Job, Writes};
use crate::agents::tmux::Terminal;
use crate::config::TeamFile;
use crate::error::{Result, cannot};
use crate::names::{Branch, Name};
use crate::ops::run::Stream;
use crate::ops::{self, up};
use crate::ownership::{Mode, split_list};
use crate::system::{child, disk, session};
use crate::team::{Repository, Team};

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Write a teamtree.toml that fits the repository
    #[command(after_help = examples!("teamtree init", "teamtree init --dry-run"))]
    Init(DryRun),
    /// Give each teammate a worktree, a branch and the files that it owns
    #[command(after_help = examples!(
        "teamtree up",
        "teamtree up api=backend/ tests=backend/tests/,e2e/",
        "teamtree up a b c --split 'posts/*.md'"
    ))]
    Up(Box<Up>),
    /// Run a command in a teammate's worktree, with its environment
    #[command(after_help = examples!(
        "teamtree run backend",
        "teamtree run backend -- make test",
        "teamtree run --all --tmux --fence -- codex"
    ))]
    Run(Run),
}

#[derive(Args)]
pub struct Up {
    /// The teammates and what each owns; those in the team file by default
    #[arg(value_name = "NAME[=PATTERN,…]", value_parser = parse_teammate, add = teammates())]
    teammates: Vec<(Name, Vec<String>)>,
    /// The team's repositories, if it has several, in place of the team file's `repos`
    #[arg(long, value_name = "FOLDER,…", value_delimiter = ',')]
    repos: Vec<String>,
    /// The commit to start from; a local branch becomes the target
    #[arg(long, value_name = "REV")]
    base: Option<String>,
    /// The branch that the work is for, such as origin/main. A local one is made if it is new
    #[arg(long, value_name = "BRANCH")]
    into: Option<String>,
    /// The teammate's own branch. If it exists already, it is used and never deleted
    #[arg(long, value_name = "BRANCH")]
    branch: Option<String>,
    /// Start at this pull request. A writer takes on its branch, unless that is a fork's
    #[arg(long, value_name = "N", requires = "teammates", conflicts_with_all = ["base", "branch", "adopt"])]
    pr: Option<u64>,
    /// With --pr, the remote that has the pull request; the target's or origin by default
    #[arg(long, value_name = "NAME", requires = "pr")]
    remote: Option<String>,
    /// With --pr, run `setup` and carry your settings in even if it is from a fork
    #[arg(long, requires = "pr")]
    trust: bool,
    /// Make the teammate of this worktree, which stays where it is
    #[arg(long, value_name = "PATH", conflicts_with_all = ["branch", "sparse"])]
    adopt: Option<PathBuf>,
    /// Move your uncommitted changes to the teammates that own the files
    #[arg(long)]
    take_changes: bool,
    /// What they may write
    #[arg(long)]
    mode: Option<Mode>,
    /// The teammates whose work they build on
    #[arg(long, value_name = "NAME,…", value_delimiter = ',', add = teammates())]
    after: Vec<Name>,
    /// Divide the matching files evenly among the teammates
    #[arg(long, value_name = "PATTERN")]
    split: Vec<String>,
    /// Check out only these folders, what each may write, and the top-level files
    #[arg(long, value_name = "FOLDER,…", value_delimiter = ',')]
    sparse: Vec<String>,
    /// The team file, in place of teamtree.toml
    #[arg(long, value_name = "FILE")]
    file: Option<PathBuf>,
    /// Run this in each worktree, new or not, in place of the file's `setup`
    #[arg(long, value_name = "CMD", conflicts_with = "no_setup")]
    setup: Option<String>,
    /// Run no `setup`, and later no `teardown`
    #[arg(long)]
    no_setup: bool,
    /// Do not copy ignored settings, such as .env, into the worktrees
    #[arg(long)]
    no_carry: bool,
    #[command(flatten)]
    pub dry_run: DryRun,
}

impl From<Up> for up::Request {
    fn from(args: Up) -> up::Request {
        let setup = match args.setup {
            Some(script) => up::Setup::Command(script),
            None if args.no_setup => up::Setup::Skip,
            None => up::Setup::AsDeclared,
        };
        up::Request {
            teammates: args.teammates,
            repos: args.repos,
            base: args.base,
            into: args.into.as_deref().map(Branch::new),
            branch: args.branch.as_deref().map(Branch::new),
            pull_request: args.pr.map(|number| up::WantedPullRequest {
                number,
                remote: args.remote,
                is_trusted: args.trust,
            }),
            mode: args.mode,
            after: args.after,
            split: args.split,
            sparse: args.sparse,
            file: args.file,
            setup,
            no_carry: args.no_carry,
            adopt: args.adopt,
            take_changes: args.take_changes,
            ..up::Request::default()
        }
    }
}

fn parse_teammate(typed: &str) -> Result<(Name, Vec<String>)> {
    let Some((name, patterns)) = typed.split_once('=') else {
        return Ok((typed.parse()?, Vec::new()));
    };
    // A comma at the end is a slip that can mean nothing else.
    let patterns = split_list(patterns.trim_end_matches(','));
    Ok((
        name.parse()?,
        patterns.into_iter().map(str::to_owned).collect(),
    ))
}

#[derive(Args)]
pub struct Run {
    /// The teammate
    #[arg(required_unless_present = "all", conflicts_with = "all", add = teammates())]
    pub name: Option<Name>,
    /// Run it for each of the team at once, with its name before each line
    #[arg(long)]
    pub all: bool,
    /// Give each a tmux pane
    #[arg(long)]
    pub tmux: bool,
    /// Have the kernel refuse writes to the lead checkout and to other worktrees
    #[arg(long)]
    pub fence: bool,
    /// Run it in this one of the team's repositories
    #[arg(long, value_name = "FOLDER")]
    pub repo: Option<String>,
    /// For a tmux pane: a file of variables, which is then deleted
    #[arg(long, hide = true)]
    pub variables: Option<PathBuf>,
    /// The program and its arguments; your shell by default
    #[arg(last = true, required_if_eq("all", "true"), value_name = "CMD")]
    pub command: Vec<OsString>,
}

/// A team's repositories, as a command line or its team file names them.
pub(super) struct NamedRepositories {
    /// The team's folder, at which relative paths in `repos` start.
    pub folder: PathBuf,
    pub repos: Vec<String>,
}

impl Command {
    /// Returns the repositories that the command itself names, if it names any.
    pub(super) fn repositories(&self, cwd: &Path) -> Result<Option<NamedRepositories>> {
        let checkout = Repository::locate(cwd);
        let (folder, repos) = match self {
            Command::Init(_) if checkout.is_none() => {
                (cwd.to_owned(), crate::project::repositories_in(cwd)?)
            }
            Command::Up(up) if !up.repos.is_empty() => {
                let repos: Vec<String> = up
                    .repos
                    .iter()
                    .filter(|typed| !typed.trim().is_empty())
                    .map(|typed| cwd.join(typed).to_string_lossy().into_owned())
                    .collect();
                // A folder that holds them all is the team's, even inside some repository.
                let holds_all = repos
                    .iter()
                    .all(|repo| disk::resolve(Path::new(repo)).starts_with(cwd));
                match checkout {
                    Some(checkout) if !holds_all => (checkout.top, repos),
                    _ => (cwd.to_owned(), repos),
                }
            }
            Command::Up(up) if let Some(file) = &up.file => {
                let file = disk::resolve(&cwd.join(file));
                let repos = TeamFile::read(&file)?.unwrap_or_default().repos;
                (file.parent().unwrap_or(cwd).to_owned(), repos)
            }
            _ => return Ok(None),
        };
        Ok((!repos.is_empty()).then_some(NamedRepositories { folder, repos }))
    }
}

pub(super) fn dispatch(team: &Team, command: Command, format: Format) -> Result<u8> {
    match command {
        Command::Init(dry_run) => format.report(ops::init::init(team, dry_run.effect())?),
        Command::Up(args) => {
            let effect = args.dry_run.effect();
            format.report(ops::up::up(team, &(*args).into(), effect)?)
        }
        Command::Run(args) => run(team, &args),
    }
}

fn run(team: &Team, args: &Run) -> Result<u8> {
    let shell = [users_shell()];
    let command = if args.command.is_empty() {
        &shell[..]
    } else {
        &args.command
    };
    let job = Job {
        command,
        variables: args.variables.as_deref(),
        repo: args.repo.as_deref(),
        writes: if args.fence {
            Writes::Fenced
        } else {
            Writes::Anywhere
        },
    };
    if args.tmux {
        if let Some(session) = ops::run::in_tmux(
            team.first(),
            args.name.as_slice(),
            &job,
            Terminal::MayAttach,
        )? {
            terminal::print(&format!("To see the panes: tmux attach -t {session}\n"))?;
        }
        return Ok(0);
    }
    let Some(name) = &args.name else {
        return ops::run::all(team.first(), &job, &|name, stream, line| match stream {
            Stream::Out => {
                terminal::print_exactly(&terminal::prefixed(name, line)).unwrap_or(false)
            }
            Stream::Err => std::io::stderr()
                .write_all(&terminal::prefixed(name, line))
                .is_ok(),
        });
    };
    Ok(report_not_started(
        &command[0],
        ops::run::exec(team, name, &job)?,
    ))
}

/// Becomes the user's shell, in a teammate's worktree and with its variables.
pub(super) fn open_shell_for(team: &Team, name: &Name) -> Result<u8> {
    let shell = [users_shell()];
    Ok(report_not_started(
        &shell[0],
        ops::run::exec(team, name, &Job::of(&shell))?,
    ))
}

pub(super) fn open_shell_in(folder: &Path) -> Result<u8> {
    let shell = users_shell();
    Ok(report_not_started(
        &shell,
        session::replace_with(&mut child::command(&shell, folder)),
    ))
}

/// Reports a program that could not be started, and returns the status that a shell would give.
fn report_not_started(program: &OsStr, cause: std::io::Error) -> u8 {
    let status = if cause.kind() == std::io::ErrorKind::NotFound {
        127
    } else {
        126
    };
    complain(&cannot("run", Path::new(program))(cause));
    status
}

fn users_shell() -> OsString {
    match std::env::var_os("SHELL") {
        Some(shell) if !shell.is_empty() => shell,
        _ => "sh".into(),
    }
}
