//! Arguments in, text or JSON out: the only code that prints.

mod agents;
pub mod args;
mod candidates;
mod everyday;
mod habits;
pub mod help;
mod options;
mod render;
mod shell;
mod start;
mod terminal;
mod view;

use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use clap::FromArgMatches;
use serde::Serialize;
use serde_json::json;

use self::args::{Cli, Command};
use self::render::{Page, Render};
use crate::error::{Error, Result};
use crate::git::Oid;
use crate::names::{Branch, Label, Name};
use crate::ops::claim::{Files, Transfer};
use crate::ops::{self, Outcome};
use crate::store::RepoSet;
use crate::system::disk;
use crate::system::processes::Callers;
use crate::team::{Effect, Repository, Tense};
use crate::text;
use crate::trash;

pub fn main() -> ExitCode {
    shell::answer_completion();
    if let Ok(Ok(level)) = std::env::var("TEAMTREE_LOG").map(|it| it.parse::<tracing::Level>()) {
        let log = tracing_subscriber::fmt().with_writer(std::io::stderr);
        log.with_max_level(level)
            .without_time()
            .with_target(false)
            .init();
    }
    let (cli, names) = help::command()
        .try_get_matches()
        .and_then(|matches| Ok((Cli::from_arg_matches(&matches)?, names_in(&matches))))
        .unwrap_or_else(|error| exit_with_usage(&error));
    crate::system::program::refresh();
    let format = match (cli.text_and_json, cli.json) {
        (true, _) => Format::Both,
        (false, true) => Format::Json,
        (false, false) => Format::Text,
    };
    ExitCode::from(dispatch(cli, &names, format).unwrap_or_else(|error| {
        let _ = format.print(&json!({"error": error}), |_| {});
        complain(&error)
    }))
}

/// Lists the teammates that a command names. They tell which team it is for.
fn names_in(matches: &clap::ArgMatches) -> Vec<Name> {
    let Some((_, given)) = matches.subcommand() else {
        return Vec::new();
    };
    let raw =
        ["name", "names", "teammates", "first"].map(|id| given.try_get_raw(id).ok().flatten());
    let words = raw
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(|it| it.to_str());
    words
        .filter_map(|word| word.split('=').next()?.parse().ok())
        .collect()
}

/// Prints the help, the version or a mistake in the arguments. A mistake goes into the JSON too.
fn exit_with_usage(error: &clap::Error) -> ! {
    let wants_json = std::env::args_os()
        .take_while(|argument| argument != "--")
        .any(|argument| argument == "--json");
    let cli = help::command();
    let words = std::env::args_os().skip(1);
    let command = words.filter_map(|word| cli.find_subcommand(word)).next();
    if let Some(habit) = habits::explain(error, command.map_or("", clap::Command::get_name)) {
        if wants_json {
            let _ = Format::Json.print(&json!({"error": habit}), |_| {});
        }
        std::process::exit(complain(&habit).into());
    }
    if error.use_stderr() && wants_json {
        let message = error.to_string();
        let mut paragraphs = message.trim_start_matches("error: ").split("\n\n");
        let mistake = Error::usage(paragraphs.next().unwrap_or_default())
            .suggest("For the usage", crate::command!["teamtree", "--help"]);
        let _ = Format::Json.print(&json!({"error": mistake}), |_| {});
    }
    error.exit()
}

fn complain(error: &Error) -> u8 {
    terminal::tell(&Page::of(error));
    error.code().exit_status()
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Format {
    Text,
    Json,
    /// The text, a zero byte and the JSON. The live view shows the one and acts on the other.
    Both,
}

impl Format {
    /// Whether anyone is still reading.
    fn print(self, data: &impl Serialize, render: impl FnOnce(&mut Page)) -> Result<bool> {
        if self != Format::Json {
            let is_read = terminal::print(&Page::with(render))?;
            if self == Format::Text {
                return Ok(is_read);
            }
            terminal::print_exactly(b"\0")?;
        }
        let json = serde_json::to_string(data)
            .map_err(|cause| Error::failed(format!("cannot encode the report: {cause}")))?;
        terminal::print_exactly(format!("{json}\n").as_bytes())
    }

    fn outcome(self, outcome: Outcome<impl Serialize + Render>) -> Result<u8> {
        self.print(&outcome, |page| outcome.report.render(page))?;
        Ok(outcome.error.as_ref().map_or(0, complain))
    }

    fn report(self, report: impl Serialize + Render) -> Result<u8> {
        self.outcome(report.into())
    }
}

fn dispatch(cli: Cli, names: &[Name], format: Format) -> Result<u8> {
    let folder = cli.directory.unwrap_or_else(|| PathBuf::from("."));
    let label: Result<Label> = cli
        .team
        .filter(|label| !label.is_empty())
        .map(|label| label.parse())
        .transpose();
    match cli.command {
        Command::Completions { shell } => {
            terminal::print_exactly(&shell::completions(shell)).map(|_| 0)
        }
        Command::Shell { shell } => terminal::print_exactly(&shell::integration(shell)).map(|_| 0),
        Command::Help { command, all } => help::show(command.as_deref(), all),
        Command::Agents(command) => {
            agents::dispatch(command, &folder, names, label, cli.offline, format)
        }
        command => {
            let mut repository = open(&command, &folder, names, label?)?;
            repository.is_offline |= cli.offline;
            repository.takes_unfinished = command.takes_unfinished();
            repository.is_called_by_git = matches!(command, Command::GuardCommit);
            for part in repository.present_parts() {
                if !repository.is_called_by_git {
                    crate::checkout::follow_renames(part)?;
                }
                crate::checkout::commit_guard::follow_program(part);
            }
            in_repository(&repository, command, cli.cd_file.as_deref(), format)
        }
    }
}

/// Opens the workspace of the team that a command is for.
fn open(command: &Command, folder: &Path, names: &[Name], label: Label) -> Result<Repository> {
    if let Command::Start(command) = command
        && let Ok(cwd) = folder.canonicalize().map(|it| disk::resolve(&it))
        && let Some((folder, repos)) = command.repositories(&cwd)?
    {
        let set = RepoSet::declared(&folder, &repos, &label)?;
        return Repository::of_set(set, cwd, terminal::show_progress);
    }
    let repository = Repository::open(folder, label, terminal::show_progress)?;
    match command {
        Command::GuardCommit
        | Command::EmptyTrash
        | Command::Check { range: Some(_), .. }
        | Command::Start(start::Command::Init(_)) => Ok(repository),
        Command::Undo(_) | Command::Restore { .. } | Command::Log { .. } | Command::Gc { .. } => {
            repository.for_team(&[], Tense::Past)
        }
        _ => repository.for_team(names, Tense::Present),
    }
}

fn in_repository(
    repository: &Repository,
    command: Command,
    cd_file: Option<&Path>,
    format: Format,
) -> Result<u8> {
    let transfer = |transfer, args: args::Acquire| {
        let files = if args.changed {
            Files::Changed
        } else {
            Files::Typed(&args.patterns)
        };
        format.report(ops::claim::transfer(
            repository,
            transfer,
            &args.name,
            files,
            args.dry_run.effect(),
        )?)
    };
    match command {
        Command::Start(command) => start::dispatch(repository, command, format),
        Command::Status { watch: false } => format.report(ops::status::status(repository)?),
        Command::Status { watch: true } => watch(repository, format),
        Command::Everyday(command) => everyday::dispatch(repository, command, cd_file, format),
        Command::Diff(args) => diff(repository, args, format),
        Command::Owner { paths } => format.report(ops::owner::owner(repository, &paths)?),
        Command::Check { names, range: None } => {
            format.outcome(ops::check::check(repository, &names.names)?)
        }
        Command::Check {
            names,
            range: Some(range),
        } => match &names.names[..] {
            [name] => format.outcome(ops::check_range::check_range(repository, name, &range)?),
            _ => Err(Error::usage(
                "--range needs the one teammate whose work the range is",
            )),
        },
        Command::Push {
            names,
            together,
            again,
            landing,
            dry_run,
        } => {
            let together = together.as_deref().map(Branch::new);
            let request = ops::push::Request {
                names: names.names,
                together,
                again,
                merge: landing.options(),
            };
            format.outcome(ops::push::push(repository, &request, dry_run.effect())?)
        }
        Command::Claim(args) => transfer(Transfer::Claim, args),
        Command::Unclaim(args) => {
            let files = Files::Typed(&args.patterns);
            format.report(ops::claim::transfer(
                repository,
                Transfer::Unclaim,
                &args.name,
                files,
                args.dry_run.effect(),
            )?)
        }
        Command::Drop {
            teammate,
            paths,
            dry_run,
        } => format.report(ops::drop::drop(
            repository,
            &teammate.name,
            &paths,
            dry_run.effect(),
        )?),
        Command::Give {
            files,
            share: false,
        } => transfer(Transfer::Give, files),
        Command::Give { files, share: true } => transfer(Transfer::Share, files),
        Command::Try {
            names,
            blame,
            dry_run,
            command,
        } => {
            let request = ops::try_out::Request {
                names: names.names,
                command,
                blame,
                reserves_stdout: format == Format::Json,
            };
            let outcome = ops::try_out::try_out(repository, &request, dry_run.effect())?;
            let status = outcome.report.status;
            format.outcome(outcome).map(|ours| status.unwrap_or(ours))
        }
        Command::Sync {
            names,
            with,
            assume,
            repo,
            dry_run,
        } => {
            let request = ops::sync::Request {
                names: names.names,
                with,
                assume,
                repo,
            };
            format.outcome(ops::sync::sync(repository, &request, dry_run.effect())?)
        }
        Command::Merge(args) => format.outcome(ops::merge::merge(
            repository,
            &args.names.names,
            &args.options(),
            args.dry_run.effect(),
        )?),
        Command::Cleanup(args) => {
            let request = args.request(Callers::Count);
            format.outcome(ops::cleanup::cleanup(
                repository,
                &request,
                args.merge.dry_run.effect(),
            )?)
        }
        Command::Log { limit, all } => {
            let limit = if all { usize::MAX } else { limit };
            format.report(ops::log::log(repository, limit)?)
        }
        Command::Undo(dry_run) => format.outcome(ops::undo::undo(repository, dry_run.effect())?),
        Command::Restore { name, dry_run } => {
            format.report(ops::restore::restore(repository, &name, dry_run.effect())?)
        }
        Command::Doctor { fix, dry_run } => format.outcome(ops::doctor::doctor(
            repository,
            if fix {
                dry_run.effect()
            } else {
                Effect::DryRun
            },
        )?),
        Command::Gc {
            older_than,
            dry_run,
        } => format.outcome(ops::gc::gc(repository, older_than, dry_run.effect())?),
        Command::GuardCommit => ops::guard::commit(
            repository,
            std::env::var_os("GIT_INDEX_FILE").as_deref().map(Path::new),
        )
        .map(|()| 0),
        Command::EmptyTrash => {
            // Whatever the user does next matters more.
            crate::system::child::lower_own_priority();
            trash::empty(&repository.store, trash::Busy::Skip).map(|()| 0)
        }
        Command::Completions { .. }
        | Command::Shell { .. }
        | Command::Help { .. }
        | Command::Agents(_) => {
            unreachable!("these need no repository")
        }
    }
}

fn watch(repository: &Repository, format: Format) -> Result<u8> {
    if format == Format::Text && std::io::stdout().is_terminal() && std::io::stdin().is_terminal() {
        return view::run(repository);
    }
    loop {
        let status = ops::status::status(repository);
        if format == Format::Text && std::io::stdout().is_terminal() {
            terminal::print_exactly(b"\x1b[H\x1b[2J")?;
        }
        let is_read = match &status {
            Ok(report) => format.print(report, |page| report.render(page))?,
            Err(error) => format.print(&json!({"error": error}), |page| error.render(page))?,
        };
        if !is_read {
            return Ok(0);
        }
        std::thread::sleep(Duration::from_secs(2));
    }
}

fn diff(repository: &Repository, args: args::Diff, format: Format) -> Result<u8> {
    let request = ops::diff::Request {
        names: args.name.into_iter().chain(args.other).collect(),
        paths: args.paths,
        lists_commits: args.commits,
    };
    let report = ops::diff::diff(repository, &request)?;
    if format == Format::Json || args.commits {
        return format.report(report);
    }
    let changed = Vec::from_iter(
        report
            .diffs
            .iter()
            .filter(|it| repository.set.is_none() || !it.files.is_empty()),
    );
    for diff in &changed {
        let repository = diff
            .repo
            .0
            .as_ref()
            .map_or(Ok(repository), |it| repository.part_named(it))?;
        let folder = repository.prefix();
        let options = match (args.stat, args.name_only) {
            (true, _) => vec!["--stat".into()],
            (_, true) => vec!["--name-only".into(), format!("--line-prefix={folder}")],
            _ if folder.is_empty() => Vec::new(),
            _ => vec![
                format!("--src-prefix=a/{folder}"),
                format!("--dst-prefix=b/{folder}"),
            ],
        };
        if changed.iter().any(|it| it.teammates != diff.teammates)
            || args.stat && repository.set.is_some()
        {
            terminal::tell(&format!(
                "Changes of {}{}:\n",
                text::list(&diff.teammates),
                diff.repo
            ));
        }
        if !args.stat && !args.name_only && show_with_escapes(repository, [diff.old, diff.new])? {
            continue;
        }
        // No code means a signal, such as that of a closed pipe.
        if repository
            .git()?
            .show_diff(&options, diff.old, diff.new)?
            .code()
            .is_some_and(|code| !matches!(code, 0 | 141))
        {
            return Ok(1);
        }
    }
    Ok(0)
}

/// Prints a diff whose files would steer the terminal, since git passes them on as they are.
/// Tells whether this diff is one.
fn show_with_escapes(repository: &Repository, trees: [Oid; 2]) -> Result<bool> {
    if !std::io::stdout().is_terminal() {
        return Ok(false);
    }
    let lines = repository
        .git()?
        .diff_lines(trees, &repository.prefix(), usize::MAX)?;
    let steers = |c: char| c.is_control() && !matches!(c, '\t' | '\x0c');
    if !lines.iter().any(|line| line.contains(steers)) {
        return Ok(false);
    }
    let escaped = |line: &String| text::printable(line.replace('\t', "    ").as_bytes()) + "\n";
    terminal::print(&String::from_iter(lines.iter().map(escaped))).map(|_| true)
}
