//! Arguments in, text or JSON out: the only code that prints.

mod agents;
pub mod args;
mod candidates;
mod diff;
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
use std::time::{Duration, Instant};

use clap::FromArgMatches;
use clap::parser::ValueSource;
use serde::Serialize;
use serde_json::json;

use self::args::{Cli, Command};
use self::render::{Page, Render};
use crate::command;
use crate::error::{Error, Result};
use crate::hint::{self, Hint, Scope};
use crate::names::{Branch, Label, Name};
use crate::ops::claim::{Files, Transfer};
use crate::ops::feedback::FeedbackDelivery;
use crate::ops::merge::Landing;
use crate::ops::undo::IfMoved;
use crate::ops::{self, Outcome};
use crate::store::RepoSet;
use crate::system::disk;
use crate::system::processes::Callers;
use crate::team::{Effect, Options, Repository, Team, TeamLookup};
use crate::trash;

pub fn main() -> ExitCode {
    shell::answer_completion();
    start_logging();
    let matches = help::command()
        .try_get_matches()
        .unwrap_or_else(|error| exit_with_usage(&error));
    let cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| exit_with_usage(&error));
    let names = names_in(&matches);
    hint::set_scope(typed_scope(&cli, &matches));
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

/// Logs to stderr, if `TEAMTREE_LOG` names a level.
fn start_logging() {
    if let Ok(value) = std::env::var("TEAMTREE_LOG")
        && let Ok(level) = value.parse::<tracing::Level>()
    {
        tracing_subscriber::fmt()
            .with_writer(std::io::stderr)
            .with_max_level(level)
            .without_time()
            .with_target(false)
            .init();
    }
}

/// Returns what hints must repeat. A team that comes from the environment holds for them anyway.
fn typed_scope(cli: &Cli, matches: &clap::ArgMatches) -> Scope {
    let is_team_typed = matches.value_source("team") == Some(ValueSource::CommandLine);
    Scope {
        directory: cli.directory.clone(),
        team: match &cli.team {
            Some(team) if is_team_typed => team.parse().ok(),
            _ => None,
        },
    }
}

/// Returns the `-C` and `--team` with which the lead reaches the team of the running command.
fn leads_scope(repository: &Repository) -> Result<Scope> {
    let state = repository.store.read()?;
    Ok(Scope {
        directory: Some(repository.lead_folder(&state)?),
        team: repository.team_label(&state),
    })
}

/// Lists the teammates that a command names. They tell which team it is for.
fn names_in(matches: &clap::ArgMatches) -> Vec<Name> {
    let Some((_, given)) = matches.subcommand() else {
        return Vec::new();
    };
    // With `send --all`, the first word is the message.
    let is_for_all = matches!(given.try_get_one("all"), Ok(Some(true)));
    ["name", "names", "teammates", "first"]
        .into_iter()
        .filter(|id| *id != "first" || !is_for_all)
        .filter_map(|id| given.try_get_raw(id).ok().flatten())
        .flatten()
        .filter_map(|word| word.to_str()?.split('=').next()?.parse().ok())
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

/// Prints an error on stderr, and returns its exit status.
fn complain(error: &Error) -> u8 {
    terminal::tell(&Page::of(error));
    error.code().exit_status()
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Format {
    Text,
    Json,
    /// The text, a zero byte and the JSON. The live view shows the text and acts on the JSON.
    Both,
}

impl Format {
    /// Prints an answer in this format, and tells whether anyone is still reading.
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
    let options = Options {
        is_offline: cli.offline
            || std::env::var_os("TEAMTREE_OFFLINE").is_some_and(|value| !value.is_empty()),
        takes_unfinished: cli.command.takes_unfinished(),
        is_called_by_git: matches!(cli.command, Command::GuardCommit),
        on_progress: terminal::show_progress,
    };
    let has_typed_folder = cli.directory.is_some();
    let folder = cli.directory.unwrap_or_else(|| PathBuf::from("."));
    let label: Result<Label> = match cli.team {
        Some(typed) if !typed.is_empty() => typed.parse().map(Some),
        _ => Ok(None),
    };
    match cli.command {
        Command::Completions { shell } => {
            terminal::print_exactly(&shell::completions(shell)).map(|_| 0)
        }
        Command::Shell { shell } => terminal::print_exactly(&shell::integration(shell)).map(|_| 0),
        Command::Help { command, all } => help::show(command.as_deref(), all),
        Command::Agents(command) => {
            agents::dispatch(command, &folder, names, label, options, format)
        }
        command => {
            let team = open_team(&command, &folder, names, label?, options)?;
            for repository in team.present() {
                if !options.is_called_by_git {
                    crate::checkout::follow_renames(repository)?;
                }
                crate::checkout::commit_guard::follow_program(repository);
            }
            // A damaged state is for the command to report, or for `doctor` to mend.
            if has_typed_folder && let Ok(scope) = leads_scope(team.first()) {
                hint::set_leads_scope(scope);
            }
            run_for_team(&team, command, cli.cd_file.as_deref(), format)
        }
    }
}

/// Opens the team that a command is for.
fn open_team(
    command: &Command,
    folder: &Path,
    names: &[Name],
    label: Label,
    options: Options,
) -> Result<Team> {
    if let Command::Start(command) = command
        && let Ok(cwd) = folder.canonicalize()
        && let Some(named) = command.repositories(&disk::resolve(&cwd))?
    {
        let set = RepoSet::declared(&named.folder, &named.repos, &label)?;
        return Team::open(folder, label, TeamLookup::Listed(set), options);
    }
    let lookup = match command {
        Command::GuardCommit
        | Command::EmptyTrash
        | Command::Check { range: Some(_), .. }
        | Command::Start(start::Command::Init(_)) => TeamLookup::FolderOnly,
        Command::Undo { .. }
        | Command::Restore { .. }
        | Command::Log { .. }
        | Command::Gc { .. } => TeamLookup::Past,
        _ => TeamLookup::Current(names),
    };
    Team::open(folder, label, lookup, options)
}

fn run_for_team(
    team: &Team,
    command: Command,
    cd_file: Option<&Path>,
    format: Format,
) -> Result<u8> {
    let acquire = |transfer, args: args::ClaimArgs| {
        let files = if args.changed {
            Files::Changed
        } else {
            Files::Typed(&args.patterns)
        };
        format.report(ops::claim::transfer(
            team,
            transfer,
            &args.name,
            files,
            args.dry_run.effect(),
        )?)
    };
    match command {
        Command::Start(command) => start::dispatch(team, command, format),
        Command::Status { watch: true, fetch } => watch(team, format, fetch),
        Command::Status { fetch: false, .. } => format.report(ops::status::status(team)?),
        Command::Status { fetch: true, .. } => {
            let fetch_error = ops::status::fetch(team).err();
            format.outcome(Outcome::new(ops::status::status(team)?, fetch_error))
        }
        Command::Feedback {
            names,
            send,
            dry_run,
        } => {
            let purpose = if send {
                FeedbackDelivery::Send
            } else {
                FeedbackDelivery::Show
            };
            format.report(ops::feedback::feedback(
                team,
                &names.names,
                purpose,
                dry_run.effect(),
            )?)
        }
        Command::Everyday(command) => everyday::dispatch(team, command, cd_file, format),
        Command::Diff(args) => diff::show(team, args, format),
        Command::Owner { paths } => format.report(ops::owner::owner(team, &paths)?),
        Command::Check { names, range: None } => {
            format.outcome(ops::check::check(team, &names.names)?)
        }
        Command::Check {
            names,
            range: Some(range),
        } => match &names.names[..] {
            [name] => format.outcome(ops::check_range::check_range(team.first(), name, &range)?),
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
                skips_closed: false,
                merge: landing.options(),
            };
            format.outcome(ops::push::push(team, &request, dry_run.effect())?)
        }
        Command::Claim(args) => acquire(Transfer::Claim, args),
        Command::Unclaim(args) => {
            let files = Files::Typed(&args.patterns);
            format.report(ops::claim::transfer(
                team,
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
            team,
            &teammate.name,
            &paths,
            dry_run.effect(),
        )?),
        Command::Give {
            files,
            share: false,
        } => acquire(Transfer::Give, files),
        Command::Give { files, share: true } => acquire(Transfer::Share, files),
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
            let outcome = ops::try_out::try_out(team, &request, dry_run.effect())?;
            let command_status = outcome.report.status;
            format
                .outcome(outcome)
                .map(|own_status| command_status.unwrap_or(own_status))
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
            format.outcome(ops::sync::sync(team, &request, dry_run.effect())?)
        }
        Command::Merge(args) => {
            let effect = args.dry_run.effect();
            let outcome = ops::merge::merge(team, &args.names.names, &args.options(), effect)?;
            let warning = warning_if_untested(team, &outcome.report.landed);
            let status = format.outcome(outcome);
            terminal::tell(&warning);
            status
        }
        Command::Cleanup(args) => {
            let request = args.request(Callers::Count);
            let outcome = ops::cleanup::cleanup(team, &request, args.merge.dry_run.effect())?;
            let warning = warning_if_untested(team, &outcome.report.landed);
            let status = format.outcome(outcome);
            terminal::tell(&warning);
            status
        }
        Command::Log { limit, all } => {
            let limit = if all { usize::MAX } else { limit };
            format.report(ops::log::log(team, limit)?)
        }
        Command::Undo { revert, dry_run } => {
            let if_moved = if revert {
                IfMoved::Revert
            } else {
                IfMoved::Refuse
            };
            format.outcome(ops::undo::undo(team, if_moved, dry_run.effect())?)
        }
        Command::Restore { name, dry_run } => {
            format.report(ops::restore::restore(team, &name, dry_run.effect())?)
        }
        Command::Doctor { fix, dry_run } => {
            let effect = if fix {
                dry_run.effect()
            } else {
                Effect::DryRun
            };
            format.outcome(ops::doctor::doctor(team, effect)?)
        }
        Command::Gc {
            older_than,
            dry_run,
        } => format.outcome(ops::gc::gc(team, older_than, dry_run.effect())?),
        Command::GuardCommit => ops::guard::commit(
            team.first(),
            std::env::var_os("GIT_INDEX_FILE").as_deref().map(Path::new),
        )
        .map(|()| 0),
        Command::EmptyTrash => {
            // Whatever the user does next matters more.
            crate::system::child::lower_own_priority();
            trash::empty(&team.first().store, trash::Busy::Skip).map(|()| 0)
        }
        Command::Completions { .. }
        | Command::Shell { .. }
        | Command::Help { .. }
        | Command::Agents(_) => {
            unreachable!("these need no repository")
        }
    }
}

fn watch(team: &Team, format: Format, fetches: bool) -> Result<u8> {
    if format == Format::Text && std::io::stdout().is_terminal() && std::io::stdin().is_terminal() {
        return view::run(team);
    }
    let mut next_fetch = Instant::now();
    loop {
        if fetches && Instant::now() >= next_fetch {
            if let Err(fetch_error) = ops::status::fetch(team) {
                complain(&fetch_error);
            }
            next_fetch = Instant::now() + ops::status::FETCH_INTERVAL;
        }
        // After the first fetch, Ctrl-C is caught and no longer ends the process by itself.
        crate::system::interrupt::check()?;
        let status = ops::status::status(team);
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

/// Returns a warning if work has landed untested, although the project has tests that `init` would find.
fn warning_if_untested(team: &Team, landed: &[Landing]) -> String {
    if !landed.iter().any(Landing::is_untested) {
        return String::new();
    }
    // The work has landed, so a failure here costs only the warning.
    let guess = crate::project::guess_without_team_file(team).ok().flatten();
    let Some(tests) = guess.and_then(|guess| guess.file.verify) else {
        return String::new();
    };
    Page::with(|page| {
        render::not_tested(page);
        let text = format!("To have `{tests}` run before each merge");
        render::hint(page, &Hint::run(text, command!["teamtree", "init"]));
    })
}
