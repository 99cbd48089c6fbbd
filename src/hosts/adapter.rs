//! What teamtree must know about an agent host.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::allowed::Allowed;
use super::event::{Caller, Event, Reply, Verdict};
use super::output::Remark;
use super::payload::Payload;
use crate::command;
use crate::error::Result;
use crate::hint::Hint;
use crate::names::Team;
use crate::system::program;

/// A host that runs teams gets git's common directory in this variable. In that repository, the
/// first teammate that it starts brings the team up.
pub const ENLIST_VARIABLE: &str = "TEAMTREE_ENLIST";

/// The translation between one host and teamtree. The methods with a body suit most hosts.
pub trait Adapter: Sync {
    /// Returns the name that users type.
    fn name(&self) -> &'static str;

    /// Returns the file that `install` edits, from the top of the lead checkout.
    fn settings_file(&self) -> &'static str;

    /// Returns the files and folders of a checkout from which the host loads code to run. The
    /// names must be in lower case.
    fn project_files(&self) -> &'static [&'static str];

    /// Returns what `install` adds to `theirs`, the settings that the user has. Each hook should
    /// run `hook_command`, by which teamtree finds its own hooks again.
    fn settings(&self, installation: &Installation, theirs: &Value) -> Settings;

    /// Tells who a call is from, and in which folder.
    fn caller(&self, payload: &Payload) -> Caller;

    /// Tells what a call means. It fails for an edit whose files cannot be told.
    fn event(&self, payload: &Payload, cwd: &Path) -> Result<Event>;

    /// Puts a verdict into the host's words. Most hosts allow an edit unless the reply denies it.
    fn reply(&self, payload: &Payload, verdict: Verdict) -> Reply;

    /// Returns the program and arguments that start the host on a prompt.
    fn start_command(&self, prompt: Option<&str>, attendance: Attendance) -> Vec<String>;

    /// Adds what the host needs to work in a teammate's worktree to the arguments that it has.
    fn equip(&self, _place: &Workplace, arguments: &[OsString]) -> Result<Invocation> {
        Ok(Invocation::of([], arguments))
    }

    /// Returns the step that makes the host run the hooks, if installing them is not enough.
    fn activation(&self, _lead: &Path) -> Option<Hint> {
        None
    }

    /// Tells whether `equip` gives the host its hooks, so that they need not be installed.
    fn takes_hooks_as_arguments(&self) -> bool {
        false
    }

    /// Tells whether a program with this file name is the host.
    fn is_program(&self, file_name: &str) -> bool {
        file_name == self.name()
    }

    /// Tells whether other hosts run the hooks in this host's settings too.
    fn lends_hooks(&self) -> bool {
        false
    }

    /// Tells whether this host has sent a payload that came through another host's hooks.
    fn has_sent(&self, _payload: &Payload) -> bool {
        false
    }

    /// Tells how the host's shell is kept from writing in other checkouts.
    fn fencing(&self, _worktree: &Path) -> Fencing {
        Fencing::WholeProcess
    }

    /// Tells whether the host calls no hook until it has had its first prompt.
    fn is_silent_until_prompted(&self) -> bool {
        false
    }

    /// Tells whether two of the host's processes can fail by starting at the same moment.
    fn must_start_alone(&self) -> bool {
        false
    }

    /// Tells whether a headless run exits before a hook could send it back to work.
    fn is_resumed_to_send_back(&self) -> bool {
        false
    }

    /// Returns the command that gives a prompt to a headless session that has exited.
    fn resume_command(&self, session: &str, prompt: &str) -> Vec<String> {
        let mut words = self.start_command(Some(prompt), Attendance::Headless);
        words.push(format!("--resume={session}"));
        words
    }

    /// Tells what one line of a headless run's output means.
    fn remarks(&self, _event: &Value) -> Vec<Remark> {
        Vec::new()
    }

    /// Tells whether `equip` passes `allow` on. A host that has a sandbox instead needs none.
    fn takes_allowed_commands(&self) -> bool {
        true
    }

    /// Tells whether the model gets the hook's answer to a new prompt.
    fn hears_hooks_at_prompts(&self) -> bool {
        true
    }

    // The methods below are for a host that runs teammates of its own in the lead's folder.

    /// Tells whether the host can spawn teammates, and so must be able to write in `roots`.
    fn runs_teams(&self) -> bool {
        false
    }

    /// Adds what the host needs to lead a team to the user's arguments. Files start at `cwd`.
    fn equip_lead(
        &self,
        _installation: &Installation,
        _team: &Team,
        _cwd: &Path,
        arguments: &[OsString],
    ) -> Result<Invocation> {
        Ok(Invocation::of([], arguments))
    }

    /// Prepares a new session for `redirect_shell`, which gets the same folder for its notes.
    fn prepare_session(&self, _notes: &Path) -> Result<()> {
        Ok(())
    }

    /// Answers a teammate's shell command so that it runs in the teammate's worktree.
    fn redirect_shell(&self, payload: &Payload, _command: &ShellCommand) -> Result<Reply> {
        Ok(self.reply(payload, Verdict::Proceed))
    }

    /// Reads back what `redirect_shell` has put into a script that the host's shell is running.
    fn shell_entry(&self, _script: &[u8]) -> ShellEntry {
        ShellEntry::default()
    }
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
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Attendance {
    Interactive,
    Headless,
}

/// The worktree that a host is about to start in.
pub struct Workplace<'a> {
    pub lead: &'a Path,
    pub worktree: &'a Path,
    /// The checkout that has the repository in it. The lead may be a linked worktree.
    pub main_checkout: &'a Path,
    /// A folder of the worktree's for files that the host is to read.
    pub notes: PathBuf,
    pub allowed: Allowed,
    /// Whether `worktree` is no repository, but a folder that holds several.
    pub is_plain: bool,
    /// The folder for the teammate's reports, and its worktrees that lie beside this one.
    pub other_folders: Vec<PathBuf>,
    /// The folders in git's directory that a commit or a claim writes in.
    pub git_folders: Vec<PathBuf>,
    pub attendance: Attendance,
    /// This is false if the worktree has settings for a host that the user has not seen.
    pub deserves_leads_trust: bool,
}

/// The arguments and the extra variables that a host is started with.
pub struct Invocation {
    pub arguments: Vec<OsString>,
    pub variables: Vec<(&'static str, String)>,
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

/// Makes the hint to start a host once in the lead checkout, where it asks for the user's trust.
pub(super) fn run_once_in(lead: &Path, program: &str, purpose: &str) -> Hint {
    Hint::run(purpose, command!["cd", lead]).then(command![program])
}

/// Finds the folder of a host's settings for this user. The variable can name another one.
pub(super) fn user_folder(variable: &str, in_home: &str) -> Option<PathBuf> {
    match std::env::var_os(variable) {
        Some(folder) => Some(folder.into()),
        None => Some(std::env::home_dir()?.join(in_home)),
    }
}

/// Makes a command from its program and arguments.
pub(super) fn words<const N: usize>(words: [&str; N]) -> Vec<String> {
    words.map(str::to_owned).to_vec()
}
