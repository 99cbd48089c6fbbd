//! What teamtree must know about an agent host.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::allowed::Allowed;
use super::event::{Caller, Event, Reply, Turn, Verdict};
use super::output::OutputEvent;
use super::payload::Payload;
use crate::command;
use crate::error::Result;
use crate::hint::Hint;
use crate::system::program;

/// A host that runs teams gets git's common directory in this variable. In that repository, the
/// first teammate that it starts brings the team up.
pub const ENLIST_VARIABLE: &str = "TEAMTREE_ENLIST";

/// In the arguments of a host, these stand for the prompt, the session's id and the user's own.
pub(super) const PROMPT: &str = "{prompt}";
pub(super) const SESSION: &str = "{session}";
pub(super) const ARGUMENTS: &str = "{arguments}";

/// All that teamtree knows of one host: constants, and a function wherever hosts differ in more.
pub struct HostSpec {
    /// The name that users type.
    pub name: &'static str,
    pub program: &'static str,
    /// A command whose program has this file name is the host.
    pub file_name: &'static str,
    /// The file that `install` edits, from the top of the lead checkout.
    pub settings_file: &'static str,
    /// The files and folders of a checkout from which the host loads code to run, in lower case.
    pub project_files: &'static [&'static str],

    /// The arguments that start it on a prompt in a terminal.
    pub interactive: &'static [&'static str],
    pub headless: &'static [&'static str],
    /// The words that make it headless, which a user may have written in the team file too.
    pub headless_words: &'static [&'static str],
    /// The arguments that give a further prompt to a headless session that has exited.
    pub resume: &'static [&'static str],
    /// Whether two of its processes can fail by starting at the same moment.
    pub must_start_alone: bool,
    pub permissions: Permissions,
    /// Whether it spawns teammates of its own, which all start in the lead's folder.
    pub runs_teams: bool,
    pub input_line: InputLine,
    pub hooks: Hooks,

    /// Adds what the host needs to work in a teammate's worktree to the arguments that it has.
    pub launch_args: fn(&HostWorktree, &[OsString]) -> Result<Invocation>,
    /// Tells how its shell is kept from writing in other checkouts than this one.
    pub fencing: fn(&Path) -> Fencing,
    pub is_read_only: Option<ReadOnlyCheck>,
    /// Tells what one line of a headless run's output means.
    pub remarks: fn(&Value) -> Vec<OutputEvent>,
    /// Where the host notes the ends of turns that its hooks are not told of.
    pub turn_log: Option<TurnLog>,
}

/// Tells whether a host could write nothing, if it ran with these arguments. The folders are the
/// main checkout and the worktree that the host would run in.
pub type ReadOnlyCheck = fn([&Path; 2], &[OsString]) -> bool;

/// How teamtree's hooks get into a host, and how they talk to it.
pub struct Hooks {
    /// Whether `launch_args` gives the host its hooks, so that they need not be installed.
    pub come_as_arguments: bool,
    /// Whether other hosts run the hooks in this host's settings too.
    pub are_run_by_others: bool,
    /// Whether the host calls none until it has had its first prompt.
    pub wait_for_a_prompt: bool,
    /// Whether the model gets their answer to a new prompt.
    pub are_heard_at_prompts: bool,
    /// Why the user must start the host once in the lead checkout before it runs them, if so.
    pub activation: Option<&'static str>,

    /// Returns what `install` adds to the settings that the user has. Each hook should run
    /// `hook_command`, by which teamtree finds its own hooks again.
    pub settings: fn(&Installation, &Value) -> Settings,
    /// Tells who a call is from, and in which folder.
    pub caller: fn(&Payload) -> Caller,
    /// Tells what a call from this folder means. It fails for an edit whose files cannot be told.
    pub event: fn(&Payload, &Path) -> Result<Event>,
    /// Puts a verdict into the host's words. Most hosts allow an edit unless the reply denies it.
    pub reply: fn(&Payload, Verdict) -> Reply,
    /// Tells whether this host has sent a payload that came through another host's hooks.
    pub has_sent: Option<fn(&Payload) -> bool>,
}

/// What decides which commands a headless agent may run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Permissions {
    /// `launch_args` passes on the commands that are allowed.
    AllowList,
    /// Any command may run, in a sandbox that has no network.
    Sandbox,
    /// Only the user's own rules count.
    UsersRules,
}

/// How the line looks in which the user types a prompt.
pub struct InputLine {
    /// This stands to the left of the text.
    pub sign: &'static str,
    /// An empty line may show a text that starts like this. One that is dim need not be named.
    pub placeholder: Option<&'static str>,
}

/// A file of the host's own, with one JSON object on each line.
pub struct TurnLog {
    /// Finds the file of the session that has made a hook call.
    pub file: fn(&Payload, &Caller) -> Option<PathBuf>,
    /// Tells what a line says of the turn, and when that was.
    pub entry: fn(&Value) -> Option<(Timestamp, Turn)>,
}

impl HostSpec {
    /// Returns the arguments that start the host on a prompt, or resume a session with one.
    pub fn arguments(&self, start: Start, users_arguments: &[String]) -> Vec<String> {
        let (template, prompt, session) = match start {
            Start::WithoutPrompt => return users_arguments.to_vec(),
            Start::Interactive { prompt } => (self.interactive, prompt, ""),
            Start::Headless { prompt } => (self.headless, prompt, ""),
            Start::Resume { prompt, session } => (self.resume, prompt, session),
        };
        let mut arguments = Vec::new();
        for word in template {
            match *word {
                PROMPT => arguments.push(prompt.to_owned()),
                ARGUMENTS => arguments.extend_from_slice(users_arguments),
                _ => arguments.push(word.replace(SESSION, session)),
            }
        }
        arguments
    }

    /// Returns the step that makes the host run the hooks, if installing them is not enough.
    pub fn activation(&self, lead: &Path) -> Option<Hint> {
        let purpose = self.hooks.activation?;
        Some(Hint::run(purpose, command!["cd", lead]).then(command![self.program]))
    }
}

/// How a host is started.
#[derive(Clone, Copy)]
pub enum Start<'a> {
    WithoutPrompt,
    Interactive { prompt: &'a str },
    Headless { prompt: &'a str },
    Resume { prompt: &'a str, session: &'a str },
}

/// What `install` puts in a host's settings file.
pub enum Settings {
    /// This is merged into the file, which the user may have put other settings in.
    Json(Value),
    /// The file is teamtree's alone.
    WholeFile(String),
}

/// The facts that a host's settings are made from.
pub struct Installation {
    /// Git's common directory.
    pub common: PathBuf,
    /// The folders that hold the worktrees, if the host runs teams.
    pub roots: Vec<PathBuf>,
}

/// Returns the line that a host's shell runs for a hook.
///
/// It finds the copy that teamtree keeps for hooks, or else the program on PATH. The text is the
/// same on every machine, so git may track it, and a host that gets it twice runs it once.
pub(super) fn hook_command(host: &str) -> String {
    format!(
        r#"PATH="$HOME/{}:$PATH" teamtree hook {host}"#,
        program::FOLDER
    )
}

/// Whether someone can answer an agent's questions.
#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum RunMode {
    #[default]
    Interactive,
    Headless,
}

/// The worktree that a host is about to start in.
pub struct HostWorktree<'a> {
    pub lead: &'a Path,
    pub worktree: &'a Path,
    /// The checkout that has the repository in it. The lead may be a linked worktree.
    pub main_checkout: &'a Path,
    /// A folder of the worktree's for files that the host is to read.
    pub notes: PathBuf,
    /// A folder for the caches of tools, which a sandbox lets the agent write.
    pub caches: PathBuf,
    pub allowed: Allowed,
    /// Whether `worktree` is no repository, but a folder that holds several.
    pub is_plain: bool,
    /// The folder for the teammate's reports, and its worktrees that lie beside this one.
    pub other_folders: Vec<PathBuf>,
    /// The folders in git's directory that a commit or a claim writes in.
    pub git_folders: Vec<PathBuf>,
    pub attendance: RunMode,
    /// This is false if the worktree has settings for a host that the user has not seen.
    pub deserves_leads_trust: bool,
}

/// The arguments and the extra variables that a host is started with.
pub struct Invocation {
    pub arguments: Vec<OsString>,
    pub variables: Vec<(&'static str, OsString)>,
}

impl Invocation {
    /// Puts our arguments first, since theirs may end in a subcommand or a `--`.
    pub fn of(ours: impl IntoIterator<Item = OsString>, theirs: &[OsString]) -> Invocation {
        Invocation {
            arguments: ours.into_iter().chain(theirs.iter().cloned()).collect(),
            variables: Vec::new(),
        }
    }
}

/// How a host's shell is kept from writing in other checkouts.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fencing {
    /// The host runs inside the fence.
    WholeProcess,
    /// The hook fences each shell command.
    EachCommand,
    /// The host has a sandbox, which could not start inside the fence.
    OwnSandbox,
}

/// A shell command of a teammate's, with where it must run.
pub struct ShellCommand<'a> {
    pub line: &'a str,
    /// The folder in which the host would run it.
    pub cwd: &'a Path,
    /// The folder in the teammate's worktree in which it must run.
    pub folder: &'a Path,
    /// The teammate's variables. The list is empty if the host has them already.
    pub variables: Vec<(String, OsString)>,
    pub is_fenced: bool,
    /// The folder for notes on the session.
    pub notes: &'a Path,
}

/// What a host's shell needs in order to run a script for a teammate.
#[derive(Default)]
pub struct ShellEntry {
    /// The folder to run it in. There is none if the script is not a teammate's after all.
    pub folder: Option<PathBuf>,
    /// A file of the host's that the script must be able to write.
    pub host_file: Option<PathBuf>,
    /// The variables that tell the shell that it has been entered.
    pub variables: Vec<(&'static str, &'static str)>,
}

/// Joins an option and a path into one argument, so that the option cannot take further ones.
pub(super) fn option(name: &str, path: &Path) -> OsString {
    let mut argument = OsString::from(format!("{name}="));
    argument.push(path);
    argument
}

/// Finds the folder of a host's settings for this user. The variable can name another one.
pub(super) fn user_folder(variable: &str, in_home: &str) -> Option<PathBuf> {
    match std::env::var_os(variable) {
        Some(folder) => Some(folder.into()),
        None => Some(std::env::home_dir()?.join(in_home)),
    }
}
