//! Problems with agents and their hosts: hook calls, settings, and starting and awaiting agents.

use std::fmt::Display;
use std::path::Path;

use macro_rules_attribute::macro_rules_derive;

use super::state::doctor_fix;
use crate::error::{Code, Error};
use crate::hint::{Command, Hint};
use crate::names::Name;
use crate::paths::RepoPath;
use crate::{command, limits, text};

/// Something is wrong with a call from an agent host, or with an agent.
#[macro_rules_derive(super::IntoError)]
pub enum AgentProblem<'a> {
    UnreadableCall {
        cause: &'a dyn Display,
    },
    UnreadableToolInput,
    CallWithoutEvent,
    CallWithoutWorktree,
    EditWithoutFile {
        tool: &'a str,
    },
    ShortPath {
        file: &'a str,
        cwd: &'a Path,
    },
    HookPanicked,
    SharedStash {
        git: Command,
    },
    MovesWholeTeam {
        worktree: &'a Path,
    },
    WorktreeGone {
        name: &'a Name,
    },
    WorktreeNotWhole {
        name: &'a Name,
    },
    ForeignWorktree {
        path: &'a Path,
    },
    WorktreeKept {
        name: &'a Name,
        path: &'a Path,
        reason: &'a str,
    },
    BadHostSettings {
        file: &'a Path,
        cause: Error,
    },
    NoSettingsFile {
        file: &'a str,
    },
    SettingsNotJson {
        cause: &'a dyn Display,
    },
    ProgramMissing {
        program: &'a str,
    },
    EmptyTeam,
    NoTmux,
    TmuxFailed {
        status: &'a dyn Display,
    },
    NoAgent {
        name: &'a Name,
        hosts: Vec<&'a str>,
    },
    NoAgentInstalled {
        programs: Vec<&'a str>,
    },
    /// The tests that teamtree has found by itself fail without any teammate's work.
    GuessedTestsFail {
        script: &'a str,
        cause: Error,
        land: Command,
    },
    Publishes {
        command: &'a str,
    },
    UnknownHost {
        typed: &'a str,
        hosts: Vec<&'a str>,
    },
    NoTask {
        name: &'a Name,
    },
    UnseenHostSettings {
        name: &'a Name,
        files: &'a [RepoPath],
    },
    NothingToSupervise,
    /// The agent has not ended by its own choice, so its work may be half done.
    WorkCutShort {
        name: &'a Name,
        why: &'a str,
        go_on: Command,
    },
    /// The agent has ended with a question, so its work may be half done.
    WorkAwaitsAnswer {
        name: &'a Name,
    },
    /// A headless host has ended without a `done` that passed, although it was reminded.
    AgentAsks {
        name: &'a Name,
        why: &'a str,
    },
    DoneWithoutTeammate,
    SecondAgent {
        name: &'a Name,
    },
    HostIsReadOnly {
        host: &'a str,
        program: &'a str,
        lead: &'a Path,
    },
    TaskTooLong {
        name: &'a Name,
    },
    /// `allow` is the line for the team file that would have let it go on.
    AgentDenied {
        name: &'a Name,
        denied: Vec<&'a String>,
        allow: Option<&'a str>,
    },
    NobodyToTell,
    NotOursToStop {
        name: &'a Name,
    },
    NothingToAttach {
        name: &'a Name,
    },
    OutOfRounds {
        rounds: usize,
        faults: Vec<(Name, Error)>,
    },
    LandingInterrupted,
    RaceWithoutVerify,
    NowhereToLand,
    NoRivalHasWork,
    AgentFailed {
        name: &'a Name,
        why: &'a str,
        log: Option<&'a Path>,
        go_on: Command,
    },
    AgentNeedsAnswer {
        name: &'a Name,
    },
    AgentsStillWorking {
        names: Vec<&'a Name>,
        seconds: u64,
    },
}

fn answer(name: &Name) -> Hint {
    Hint::run("To answer it", command!["teamtree", "send", name, "ANSWER"])
}

impl AgentProblem<'_> {
    fn describe(self) -> Error {
        match self {
            AgentProblem::UnreadableCall { cause } => {
                Error::usage(format!("it is not the JSON of a hook call: {cause}"))
            }
            AgentProblem::UnreadableToolInput => Error::usage("the tool's input cannot be read"),
            AgentProblem::CallWithoutEvent => Error::usage("the call names no event and no tool"),
            AgentProblem::CallWithoutWorktree => Error::usage("the call names no worktree"),
            AgentProblem::EditWithoutFile { tool } => {
                Error::usage(format!("the call of {tool} names no file"))
            }
            AgentProblem::ShortPath { file, cwd } => Error::usage(format!(
                "there is no {} in {}",
                text::printable(file.as_bytes()),
                text::path(cwd)
            ))
            .hint("Give the whole path of the file."),
            AgentProblem::HookPanicked => {
                Error::failed("teamtree's hook has crashed, which is a bug in teamtree")
            }
            AgentProblem::SharedStash { git } => Error::ownership(
                "all worktrees share one stash, so teammates would pop each other's work",
            )
            .suggest(
                "Commit instead",
                git.args(["commit", "-am", "Work in progress"]),
            ),
            AgentProblem::MovesWholeTeam { worktree } => {
                Error::ownership("this would move the whole team, since it shares one process")
                    .hint(format!(
                        "Your shell commands run in your worktree. Edit its files under {}.",
                        text::path(worktree)
                    ))
            }
            AgentProblem::WorktreeGone { name } => {
                Error::failed(format!("{name}'s worktree is gone"))
                    .suggest("The lead runs", doctor_fix())
            }
            AgentProblem::WorktreeNotWhole { name } => {
                Error::failed(format!("{name}'s worktree is incomplete or damaged"))
                    .suggest("To see why", command!["teamtree", "status"])
            }
            AgentProblem::ForeignWorktree { path } => {
                Error::failed(format!("{} is not teamtree's, and stays", text::path(path)))
            }
            AgentProblem::WorktreeKept { name, path, reason } => {
                Error::unfinished(format!("{} stays: {reason}", text::path(path))).suggest(
                    "To land its work and remove it",
                    command!["teamtree", "cleanup", "--commit", name],
                )
            }
            AgentProblem::BadHostSettings { file, cause } => cause
                .within(text::path(file))
                .hint("It was left as it is. Mend it, and run this again."),
            AgentProblem::NoSettingsFile { file } => {
                Error::usage(format!("there is no settings file {file}"))
            }
            AgentProblem::SettingsNotJson { cause } => {
                Error::usage(format!("--settings is not JSON: {cause}"))
            }
            AgentProblem::ProgramMissing { program } => {
                Error::failed(format!("cannot start {program}: there is no such program"))
                    .hint("Install it, and put it on PATH.")
            }
            AgentProblem::EmptyTeam => Error::usage("the team has no teammates to run this for")
                .suggest("To start some", command!["teamtree", "up"]),
            AgentProblem::NoTmux => {
                Error::failed("the agents' panes need tmux, which is not on PATH")
                    .hint("Install it, or add --headless to run them in the background.")
            }
            AgentProblem::TmuxFailed { status } => {
                Error::failed(format!("tmux failed with {status}"))
            }
            AgentProblem::NoAgent { name, hosts } => Error::usage(format!(
                "{name} has no agent, and several are installed: {}",
                text::list(hosts)
            ))
            .hint("Choose one with --agent, or with `agent` in teamtree.toml."),
            AgentProblem::NoAgentInstalled { programs } => Error::usage(format!(
                "no coding agent is installed. teamtree looked on PATH for {}",
                text::list(programs)
            ))
            .hint("Install one, or name another program in teamtree.toml: agent = [\"my-agent\"]")
            .hint("For a worktree without an agent, use `teamtree up NAME`."),
            AgentProblem::GuessedTestsFail {
                script,
                cause,
                land,
            } => Error::new(
                Code::VerifyFailed,
                format!(
                    "`{}` fails even without the work, which is kept and has not landed",
                    text::printable(script.as_bytes())
                ),
            )
            .hints(cause.remedies())
            .suggest("To land it untested", land)
            .suggest(
                "To write the command into a team file, and correct it there",
                command!["teamtree", "init"],
            ),
            AgentProblem::Publishes { command } => Error::ownership(format!(
                "`{command}` publishes, deploys or logs in, which a headless agent leaves to the \
                 lead"
            ))
            .hint(format!(
                "The lead can permit it by adding \"{command}\" to `allow` in teamtree.toml, \
                 which `teamtree init` writes."
            )),
            AgentProblem::UnknownHost { typed, hosts } => Error::usage(format!(
                "`{typed}` is not an agent host that teamtree knows"
            ))
            .hints(text::suggest(typed, hosts.iter().copied()))
            .hint(format!("The agent hosts are {}.", text::list(hosts)))
            .hint("For another program, write `agent` as a list, such as [\"my-agent\"]."),
            AgentProblem::NoTask { name } => Error::usage(format!(
                "{name} has no task, and a headless agent cannot ask for one"
            ))
            .hint("Give one with --task, or with `task` in teamtree.toml."),
            AgentProblem::UnseenHostSettings { name, files } => Error::usage(format!(
                "{name} was brought up without `setup`, so its code may be a stranger's, and an \
                 agent host would run the commands in {}",
                text::list(files)
            ))
            .hint(Hint::run(
                "Read those files first. If you trust them, start the host yourself",
                command!["teamtree", "run", name, "--", "HOST"],
            )),
            AgentProblem::NowhereToLand => {
                Error::usage("the work could not land, since the lead checkout is on no branch")
                    .suggest(
                        "To put it on one",
                        Command::git_in_lead().arg("switch").arg("-c").arg("BRANCH"),
                    )
            }
            AgentProblem::NothingToSupervise => {
                Error::usage("no agent is waiting to be started here")
            }
            AgentProblem::WorkCutShort { name, why, go_on } => Error::unfinished(format!(
                "{name}'s work is unfinished, since its agent did not finish: {why}"
            ))
            .suggest(format!("To have {name} go on"), go_on)
            .hint(
                "To take the work as it is, give --unfinished --commit to `land`, `merge` or \
                 `push`.",
            ),
            AgentProblem::WorkAwaitsAnswer { name } => Error::unfinished(format!(
                "{name}'s work is unfinished, since its agent needs an answer from you"
            ))
            .suggest("To read what it said", command!["teamtree", "wait", name])
            .hint(answer(name))
            .hint(
                "To take the work as it is, give --unfinished --commit to `land`, `merge` or \
                 `push`.",
            ),
            AgentProblem::AgentAsks { name, why } => {
                Error::unfinished(format!("{name}'s agent needs you: {why}")).hint(answer(name))
            }
            AgentProblem::DoneWithoutTeammate => {
                Error::usage("`done` is for a teammate, and this is no teammate's worktree")
                    .suggest("To land the team's work", command!["teamtree", "cleanup"])
            }
            AgentProblem::SecondAgent { name } => Error::unfinished(format!(
                "{name} has an agent that is running, and a worktree has only one"
            ))
            .suggest("To go to it", command!["teamtree", "attach", name])
            .suggest("To end it", command!["teamtree", "stop", name]),
            AgentProblem::HostIsReadOnly {
                host,
                program,
                lead,
            } => Error::usage(format!(
                "{host} would run read-only, so it could neither change a file nor say that it is \
                 done"
            ))
            .hint(
                Hint::run(
                    "It does so in a repository that you have not trusted. To trust this one",
                    command!["cd", lead],
                )
                .then(command![program]),
            )
            .hint(
                "To let it write in its worktree all the same, add: -- --sandbox workspace-write",
            ),
            AgentProblem::TaskTooLong { name } => Error::usage(format!(
                "{name}'s task has more than {} bytes",
                limits::TASK_BYTES
            ))
            .hint("Put the details in a file, and name that file in the task."),
            AgentProblem::AgentDenied {
                name,
                denied,
                allow,
            } => {
                let denied = text::printable(text::list(denied).as_bytes());
                let hint = allow.map(|line| {
                    Hint::run(
                        format!("To let it, put {line} in teamtree.toml, and run"),
                        command!["teamtree", "send", name, "That is allowed now. Go on."],
                    )
                });
                Error::unfinished(format!(
                    "{name}'s agent has changed nothing, and was denied: {denied}"
                ))
                .hints(hint)
                .hint(answer(name))
            }
            AgentProblem::NobodyToTell => Error::usage("no other teammate has had an agent")
                .suggest("To start some", command!["teamtree", "start"]),
            AgentProblem::NotOursToStop { name } => Error::failed(format!(
                "teamtree has not started {name}'s agent, whose process may hold others too"
            ))
            .hint("End it in its host."),
            AgentProblem::NothingToAttach { name } => {
                Error::usage(format!("{name} has no pane and no log"))
                    .suggest("To start its agent", command!["teamtree", "start", name])
            }
            AgentProblem::OutOfRounds { rounds, faults } => {
                let mut message =
                    format!("nothing has landed after {}", text::count(rounds, "round"));
                for (name, fault) in &faults {
                    message += &format!("\n{name} is stuck on this: {}", fault.message());
                }
                Error::unfinished(message)
                    .hint("To give them more rounds, run this again.")
                    .suggest(
                        "To see how to mend it yourself",
                        command!["teamtree", "status"],
                    )
            }
            AgentProblem::RaceWithoutVerify => Error::usage(
                "--land cannot pick among rivals, since there is no `verify`",
            )
            .hint("Set `verify` in teamtree.toml, or leave out --land and pick one yourself."),
            AgentProblem::NoRivalHasWork => {
                Error::unfinished("no rival has finished a change, so nothing has landed")
                    .suggest("To see what they said", command!["teamtree", "status"])
            }
            AgentProblem::LandingInterrupted => {
                Error::unfinished("interrupted, so the agents were stopped")
                    .hint("To go on from here, run this again.")
            }
            AgentProblem::AgentFailed {
                name,
                why,
                log,
                go_on,
            } => {
                let read = |log| Hint::run(format!("To read {name}'s log"), command!["cat", log]);
                Error::unfinished(format!("{name}'s agent has not finished: {why}"))
                    .hints(log.map(read))
                    .suggest(format!("To have {name} go on"), go_on)
            }
            AgentProblem::AgentNeedsAnswer { name } => {
                Error::unfinished(format!("{name}'s agent needs an answer from you")).suggest(
                    "Answer it in its pane, and then run",
                    command!["teamtree", "wait"],
                )
            }
            AgentProblem::AgentsStillWorking { names, seconds } => Error::unfinished(format!(
                "the time ran out after {seconds} s, before {} finished",
                text::list(names)
            ))
            .suggest(
                "The agents go on. To wait again",
                command!["teamtree", "wait"],
            ),
        }
    }
}
