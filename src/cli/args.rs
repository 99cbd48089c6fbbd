//! The command line, as typed. Its doc comments are the help, the man pages and the reference.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum, ValueHint};
use clap_complete::ArgValueCandidates;
use jiff::{SignedDuration, Span, SpanRelativeTo};

use super::candidates;
use super::options::{DryRun, NamesArgs, One, examples, teammates};
use crate::error::Result;
use crate::hint;
use crate::integrate::decision::Finish;
use crate::integrate::{Assumption, Uncommitted};
use crate::names::{Branch, Name};
use crate::ops::{cleanup, merge};
use crate::shipping::Verify;
use crate::system::processes::Callers;

/// A git worktree for each coding agent, with file ownership and a cleanup that loses nothing
#[derive(Parser)]
#[command(
    name = "teamtree",
    version,
    max_term_width = 100,
    disable_help_subcommand = true
)]
#[command(after_help = examples!(
        "teamtree new 'Fix the login redirect' --land",
    "teamtree init && teamtree up",
    "teamtree help land"
))]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    /// Run as if started in DIR
    #[arg(short = 'C', global = true, value_name = "DIR", value_hint = ValueHint::DirPath, help_heading = "Global options")]
    pub directory: Option<PathBuf>,
    /// Act on this team, if the repository has several
    #[arg(
        long,
        global = true,
        env = "TEAMTREE_TEAM",
        hide_env_values = true,
        value_name = "LABEL",
        help_heading = "Global options"
    )]
    pub team: Option<String>,
    /// Print one JSON object
    #[arg(long, global = true, help_heading = "Global options")]
    pub json: bool,
    #[arg(long, hide = true)]
    pub text_and_json: bool,
    /// For the function of `teamtree shell`: a file for the folder that the shell is to go to
    #[arg(long, hide = true)]
    pub cd_file: Option<PathBuf>,
    /// Do not contact remotes, and go by what was last fetched
    #[arg(long, global = true, help_heading = "Global options")]
    pub offline: bool,
}

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Command {
    #[command(flatten)]
    Start(super::start::Command),
    /// Show each teammate's progress, and whether its work would merge
    #[command(visible_aliases = ["list", "ls"], after_help = examples!("teamtree status --watch"))]
    Status {
        /// Show a live view of the team. In a pipe, print the report every two seconds
        #[arg(long)]
        watch: bool,
        /// Fetch first, and ask the forge about the pull requests
        #[arg(long)]
        fetch: bool,
    },
    /// Show the failed checks and the open review comments of a pull request
    #[command(after_help = examples!("teamtree feedback", "teamtree feedback backend --send"))]
    Feedback {
        #[command(flatten)]
        names: NamesArgs,
        /// Give the teammate's agent those that it has not had
        #[arg(long)]
        send: bool,
        #[command(flatten)]
        dry_run: DryRun,
    },
    #[command(flatten)]
    Everyday(super::everyday::Command),
    /// Show what a teammate or the whole team has changed, committed or not
    #[command(after_help = examples!("teamtree diff backend -- backend/api.py", "teamtree diff fix-1 fix-2 --stat"))]
    Diff(Diff),
    /// Tell who may write a path, and by which pattern
    #[command(after_help = examples!("teamtree owner backend/app.py README.md"))]
    Owner {
        /// A path, starting from the current folder. It need not exist
        #[arg(required = true, value_name = "PATH")]
        paths: Vec<PathBuf>,
    },
    /// Check that teammates have changed only the files that they may write
    #[command(after_help = examples!("teamtree check backend", "teamtree check backend --range origin/main...HEAD"))]
    Check {
        #[command(flatten)]
        names: NamesArgs,
        /// Check one teammate's pull request against the team file at BASE. No team has to be up
        #[arg(long, value_name = "BASE...HEAD", requires = "names")]
        range: Option<String>,
    },
    /// Make a teammate the owner of files that nobody owns
    #[command(after_help = examples!("teamtree claim backend docs/api.md"))]
    Claim(ClaimArgs),
    /// Give up files that a teammate has claimed or been given
    #[command(after_help = examples!("teamtree unclaim backend docs/api.md"))]
    Unclaim(Transfer),
    /// Hand files over from their owner to another teammate
    #[command(after_help = examples!("teamtree give frontend backend/openapi.json"))]
    Give {
        #[command(flatten)]
        files: ClaimArgs,
        /// Let the teammate write the files as well as their owner, until its work is merged
        #[arg(long)]
        share: bool,
    },
    /// Take files out of a teammate's work, and save a copy
    #[command(after_help = examples!("teamtree drop frontend", "teamtree drop frontend frontend/debug.js"))]
    Drop {
        #[command(flatten)]
        teammate: One,
        /// The files and folders, starting from the current folder; by default, all that may not land
        #[arg(value_name = "PATH")]
        paths: Vec<PathBuf>,
        #[command(flatten)]
        dry_run: DryRun,
    },
    /// Update a teammate's branch from its target and the teammates that it builds on
    #[command(after_help = examples!("teamtree sync tests", "teamtree sync frontend --with backend"))]
    Sync {
        #[command(flatten)]
        names: NamesArgs,
        /// Merge in this teammate or the target branch, and leave any conflict in the worktree for you to resolve
        #[arg(long, value_name = "OTHER", add = teammates())]
        with: Option<String>,
        /// Answer a merge that has stopped at changes which the target has, or once had
        #[arg(long, value_name = "READING", conflicts_with = "with")]
        assume: Option<Assumption>,
        /// Sync in only this one of the team's repositories
        #[arg(long, value_name = "FOLDER")]
        repo: Option<String>,
        #[command(flatten)]
        dry_run: DryRun,
    },
    /// Run your tests or any command on the combined work, without merging it
    #[command(after_help = examples!("teamtree try", "teamtree try backend frontend -- npm run dev", "teamtree try --blame"))]
    Try {
        #[command(flatten)]
        names: NamesArgs,
        /// Find the smallest set of teammates whose work fails
        #[arg(long)]
        blame: bool,
        #[command(flatten)]
        dry_run: DryRun,
        /// The program and its arguments; the team's `verify` by default
        #[arg(last = true, value_name = "COMMAND")]
        command: Vec<OsString>,
    },
    /// Merge all of the work into the target branch, or none, and keep the worktrees
    #[command(after_help = examples!("teamtree merge backend", "teamtree merge --commit --into feature/search"))]
    Merge(Merge),
    /// Push the teammates' branches for review, each as a pull request of its own
    #[command(after_help = examples!("teamtree push", "teamtree push --together feature/search"))]
    Push {
        #[command(flatten)]
        names: NamesArgs,
        /// Push the combined work as this one branch
        #[arg(long, value_name = "BRANCH")]
        together: Option<String>,
        /// Offer all of the work again, whatever became of a pull request that is closed
        #[arg(long)]
        again: bool,
        #[command(flatten)]
        landing: Landing,
        #[command(flatten)]
        dry_run: DryRun,
    },
    /// Merge the team's work into your branch, and remove the worktrees
    #[command(after_help = examples!("teamtree cleanup", "teamtree cleanup --dry-run", "teamtree cleanup --discard spike"))]
    Cleanup(Cleanup),
    /// List what has happened, and what was rescued from removed worktrees
    #[command(after_help = examples!("teamtree log", "teamtree log --all"))]
    Log {
        /// Show this many of the latest events
        #[arg(short = 'n', long, value_name = "COUNT", default_value_t = 100)]
        limit: usize,
        /// Show all events
        #[arg(long, conflicts_with = "limit")]
        all: bool,
    },
    /// Take back the last merge, cleanup or `up --take-changes`
    #[command(after_help = examples!("teamtree undo", "teamtree undo --revert"))]
    Undo {
        /// If the target has later commits, take the merge back with a new commit
        #[arg(long)]
        revert: bool,
        #[command(flatten)]
        dry_run: DryRun,
    },
    /// Bring a removed teammate back, with all that it had
    #[command(after_help = examples!("teamtree restore backend"))]
    Restore {
        /// The teammate's name, or the id of an older rescue from `teamtree log`
        #[arg(add = ArgValueCandidates::new(candidates::rescued))]
        name: String,
        #[command(flatten)]
        dry_run: DryRun,
    },
    #[command(flatten)]
    Agents(super::agents::Command),
    /// Find damaged worktrees and records, and repair them with --fix
    #[command(after_help = examples!("teamtree doctor --fix"))]
    Doctor {
        /// Repair whatever is safe to repair
        #[arg(long)]
        fix: bool,
        #[command(flatten)]
        dry_run: DryRun,
    },
    /// Free disk space by deleting old rescues and all spare checkouts
    #[command(after_help = examples!("teamtree gc --older-than 7d --dry-run"))]
    Gc {
        /// Delete the rescues that are older than this, such as 12h or 2w. A bare number is days
        #[arg(long, value_name = "AGE", default_value = "30d", value_parser = parse_age)]
        older_than: SignedDuration,
        #[command(flatten)]
        dry_run: DryRun,
    },
    /// Print the script for tab completion in your shell
    #[command(after_help = examples!("eval \"$(teamtree completions bash)\"", "teamtree completions fish | source"))]
    Completions {
        /// The shell
        shell: Shell,
    },
    /// Print the script that sets up `teamtree cd` and tab completion in your shell
    #[command(after_help = examples!(
        "eval \"$(teamtree shell bash)\"    # in ~/.bashrc",
        "eval \"$(teamtree shell zsh)\"     # in ~/.zshrc",
        "teamtree shell fish | source     # in ~/.config/fish/config.fish"
    ))]
    Shell {
        /// The shell
        shell: Shell,
    },
    /// Show the help of a command, or list the commands
    #[command(after_help = examples!("teamtree help land", "teamtree help --all"))]
    Help {
        /// The command
        command: Option<String>,
        /// List all commands, and not only those for every day
        #[arg(long)]
        all: bool,
    },
    /// The pre-commit hook's check
    #[command(hide = true)]
    GuardCommit,
    /// The background part of a large removal
    #[command(hide = true)]
    EmptyTrash,
}

impl Command {
    pub fn takes_unfinished(&self) -> bool {
        match self {
            Command::Merge(merge)
            | Command::Cleanup(Cleanup { merge, .. })
            | Command::Everyday(super::everyday::Command::Land(Cleanup { merge, .. })) => {
                merge.landing.unfinished
            }
            Command::Push { landing, .. } => landing.unfinished,
            // Whoever removes a teammate by name will not answer its agent. Any work still stops that.
            Command::Everyday(super::everyday::Command::Remove { .. }) => true,
            _ => false,
        }
    }
}

fn parse_age(typed: &str) -> Result<SignedDuration, String> {
    let span: Result<Span, _> = if typed.bytes().all(|digit| digit.is_ascii_digit()) {
        format!("{typed}d").parse()
    } else {
        typed.parse()
    };
    let age = span
        .and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()))
        .ok()
        .filter(|age| !age.is_negative());
    age.ok_or_else(|| "give an age such as 30d, 2w, 12h or 0".to_owned())
}

#[derive(Args)]
pub struct Diff {
    /// The teammate; the whole team by default
    #[arg(add = teammates())]
    pub name: Option<Name>,
    /// A teammate to compare it with
    #[arg(add = teammates())]
    pub other: Option<Name>,
    /// Count the changed lines of each file
    #[arg(long, conflicts_with = "name_only")]
    pub stat: bool,
    /// List the changed files
    #[arg(long)]
    pub name_only: bool,
    /// List the commits that have not landed
    #[arg(long, conflicts_with_all = ["stat", "name_only"])]
    pub commits: bool,
    /// Show only these files and folders, starting from the current folder
    #[arg(last = true, value_name = "PATH")]
    pub paths: Vec<PathBuf>,
}

#[derive(Args)]
pub struct Transfer {
    /// The teammate
    #[arg(add = teammates())]
    pub name: Name,
    /// The files, as patterns that start at the top of the repository
    #[arg(required = true, value_name = "PATTERN", value_hint = ValueHint::AnyPath)]
    pub patterns: Vec<OsString>,
    #[command(flatten)]
    pub dry_run: DryRun,
}

#[derive(Args)]
pub struct ClaimArgs {
    /// The teammate
    #[arg(add = teammates())]
    pub name: Name,
    /// The files, as patterns that start at the top of the repository
    #[arg(required_unless_present = "changed", value_name = "PATTERN", value_hint = ValueHint::AnyPath)]
    pub patterns: Vec<OsString>,
    /// In place of patterns, take every file that the teammate has changed and may not write
    #[arg(long, conflicts_with = "patterns")]
    pub changed: bool,
    #[command(flatten)]
    pub dry_run: DryRun,
}

#[derive(Args)]
pub struct Merge {
    #[command(flatten)]
    pub names: NamesArgs,
    /// Merge into this branch from now on. If it is new, it starts where the teammates did
    #[arg(long, value_name = "BRANCH")]
    into: Option<String>,
    #[command(flatten)]
    landing: Landing,
    #[command(flatten)]
    pub dry_run: DryRun,
}

impl Merge {
    pub fn options(&self) -> merge::Options {
        merge::Options {
            into: self.into.as_deref().map(Branch::new),
            ..self.landing.options()
        }
    }
}

#[derive(Args)]
pub struct Landing {
    /// First commit each teammate's uncommitted changes to the files that it may write
    #[arg(long)]
    commit: bool,
    /// Give this message to the commits that teamtree makes
    #[arg(short, long, value_name = "TEXT", allow_hyphen_values = true, value_parser = parse_message)]
    message: Option<String>,
    /// Do not run the team file's `verify` command
    #[arg(long)]
    no_verify: bool,
    /// Take the work of agents that have failed or were stopped, as it is
    #[arg(long)]
    unfinished: bool,
}

fn parse_message(typed: &str) -> Result<String, &'static str> {
    if typed.trim().is_empty() {
        Err("a commit's message cannot be empty")
    } else {
        Ok(typed.to_owned())
    }
}

impl Landing {
    pub fn options(&self) -> merge::Options {
        merge::Options {
            uncommitted: if self.commit {
                Uncommitted::Joins
            } else {
                Uncommitted::Stops
            },
            into: None,
            verify: if self.no_verify {
                Verify::Skip
            } else {
                Verify::Run
            },
            message: self.message.clone(),
            with_commit: (!self.commit).then(|| hint::Command::typed_with("--commit")),
        }
    }
}

#[derive(Args)]
pub struct Cleanup {
    #[command(flatten)]
    pub merge: Merge,
    /// Merge nothing, and keep each worktree that has work
    #[arg(long, conflicts_with = "into")]
    no_merge: bool,
    /// Merge nothing. Remove the worktrees, and keep their branches
    #[arg(long, conflicts_with = "into")]
    keep_branch: bool,
    /// Merge nothing. Remove the worktrees, and save their work for `teamtree restore`
    #[arg(long, conflicts_with_all = ["into", "commit", "keep_branch"])]
    discard: bool,
}

impl Cleanup {
    pub fn request(&self, callers: Callers) -> cleanup::Request {
        cleanup::Request {
            finish: self.finish(),
            merge: self.merge.options(),
            names: self.merge.names.names.clone(),
            callers,
            is_all_or_none: false,
            lands_scratch: false,
        }
    }

    fn finish(&self) -> Finish {
        if self.discard {
            Finish::Discard
        } else if self.keep_branch {
            Finish::KeepBranch
        } else if self.no_merge {
            Finish::NoMerge
        } else {
            Finish::Merge
        }
    }
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Shell {
    Bash,
    Zsh,
    Fish,
}
