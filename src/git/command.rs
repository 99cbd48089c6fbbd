//! Runs the `git` program, and turns a failure into an error that repeats what git said.
//!
//! ```text
//! git(folder).settings(["gc.auto=0"]).args(["rev-parse", "HEAD"]).parse()
//! ```

use std::ffi::OsStr;
use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::process::{Command, ExitStatus, Output, Stdio};
use std::sync::OnceLock;
use std::thread;
use std::time::Instant;

use bstr::ByteSlice;

use crate::error::{Error, Result};
use crate::paths::RepoPath;
use crate::system::child;
use crate::text;

/// A git command that is being put together.
pub(super) struct Git {
    command: Command,
    input: Option<Vec<u8>>,
    /// An error message names the command by this word.
    subcommand: Option<String>,
}

/// An error repeats at most this many lines of git's complaint.
const MAX_ERROR_LINES: usize = 20;

static RUN_LOCK: OnceLock<File> = OnceLock::new();

/// Gives git this empty, locked file for its input from now on. A lock lasts while any process has
/// the file open, so it tells whether a git has outlived a teamtree that was killed.
pub fn inherit_run_lock(file: File) {
    let _ = RUN_LOCK.set(file);
}

fn empty_input() -> Stdio {
    RUN_LOCK
        .get()
        .and_then(|file| file.try_clone().ok())
        .map_or_else(Stdio::null, Stdio::from)
}

pub(super) fn git(dir: &Path) -> Git {
    let mut command = child::command("git", dir);
    command.env("GIT_TERMINAL_PROMPT", "0");
    Git {
        command,
        input: None,
        subcommand: None,
    }
}

impl Git {
    /// Overrides settings, each `key=value`. It must come before the subcommand.
    pub fn settings<S: AsRef<OsStr>>(mut self, settings: impl IntoIterator<Item = S>) -> Git {
        for setting in settings {
            self.command.arg("-c").arg(setting);
        }
        self
    }

    /// Turns off the hooks that a checkout or a fetch runs, both files and those set in the config.
    pub fn without_hooks(self) -> Git {
        const EVENTS: [&str; 3] = [
            "post-checkout",
            "post-index-change",
            "reference-transaction",
        ];
        self.settings(["core.hooksPath=/dev/null"])
            .settings(EVENTS.map(|event| format!("hook.{event}.enabled=false")))
    }

    /// Sets a setting to nothing. Unlike `-c`, it copes with a `=` in the key.
    pub fn blank_setting(mut self, key: &str) -> Git {
        self.command
            .env("TEAMTREE_BLANK", "")
            .arg(format!("--config-env={key}=TEAMTREE_BLANK"));
        self
    }

    pub fn arg(mut self, arg: impl AsRef<OsStr>) -> Git {
        self.subcommand
            .get_or_insert_with(|| arg.as_ref().to_string_lossy().into_owned());
        self.command.arg(arg);
        self
    }

    pub fn args<S: AsRef<OsStr>>(self, args: impl IntoIterator<Item = S>) -> Git {
        args.into_iter().fold(self, Git::arg)
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Git {
        self.command.env(name, value);
        self
    }

    pub fn input(mut self, bytes: impl Into<Vec<u8>>) -> Git {
        self.input = Some(bytes.into());
        self
    }

    /// Passes paths on standard input, as `-z --stdin` expects them.
    pub fn paths<'a>(self, paths: impl IntoIterator<Item = &'a RepoPath>) -> Git {
        let mut input = Vec::new();
        for path in paths {
            input.extend(path.as_bytes());
            input.push(0);
        }
        self.input(input)
    }

    /// Keeps Ctrl-C from stopping git halfway through someone's checkout.
    pub fn uninterruptible(mut self) -> Git {
        child::detach(&mut self.command);
        self
    }

    /// Returns the exit status and standard output. Any status but the expected ones is an error.
    pub fn answer(mut self, expected: &[i32]) -> Result<(i32, Vec<u8>)> {
        let output = self.output()?;
        match output.status.code() {
            Some(code) if expected.contains(&code) => Ok((code, output.stdout)),
            _ => Err(self.failure(output.status, &output.stderr.to_str_lossy())),
        }
    }

    /// Returns standard output, and whether git warned of anything although it succeeded.
    pub fn bytes_and_warned(mut self) -> Result<(Vec<u8>, bool)> {
        let output = self.output()?;
        if !output.status.success() {
            return Err(self.failure(output.status, &output.stderr.to_str_lossy()));
        }
        Ok((output.stdout, !output.stderr.is_empty()))
    }

    pub fn bytes(self) -> Result<Vec<u8>> {
        let (_status, output) = self.answer(&[0])?;
        Ok(output)
    }

    pub fn run(self) -> Result<()> {
        self.bytes().map(drop)
    }

    pub fn line(self) -> Result<String> {
        Ok(self.bytes()?.trim_end().to_str_lossy().into_owned())
    }

    /// Parses the one line of output, such as an object's id.
    pub fn parse<T: std::str::FromStr<Err = Error>>(self) -> Result<T> {
        self.line()?.parse()
    }

    /// Runs a command that runs the user's hooks. It does not wait for processes that a hook leaves
    /// behind.
    pub fn run_with_hooks(mut self, stop: &dyn Fn() -> bool) -> Result<()> {
        let finished = self.traced(|git| child::follow(git.stdin(empty_input()), &|_| {}, stop))?;
        if finished.status.success() {
            Ok(())
        } else {
            Err(self.failure(finished.status, &finished.tail))
        }
    }

    /// Runs the command with `run`, and writes it to the debug log with its time.
    pub fn traced<T>(&mut self, run: impl FnOnce(&mut Command) -> T) -> T {
        let started = Instant::now();
        let outcome = run(&mut self.command);
        let milliseconds = started.elapsed().as_secs_f64() * 1000.0;
        tracing::debug!("{milliseconds:.1} ms: git {}", self.arguments_to_show());
        outcome
    }

    /// Lists the arguments, without a commit's message or the password in a URL.
    fn arguments_to_show(&self) -> String {
        let arguments = self
            .command
            .get_args()
            .take_while(|argument| *argument != "--message");
        let line = text::join(
            arguments.map(|argument| text::path(Path::new(argument))),
            " ",
        );
        super::remote::without_passwords(&line)
    }

    /// Runs git with teamtree's own standard streams.
    pub fn show(mut self) -> Result<ExitStatus> {
        self.traced(Command::status)
            .map_err(|cause| child::cannot_start(&self.command, cause))
    }

    fn output(&mut self) -> Result<Output> {
        let stdin = if self.input.is_some() {
            Stdio::piped()
        } else {
            empty_input()
        };
        let input = self.input.take();
        let output = self.traced(|git| {
            let git = git
                .stdin(stdin)
                .stdout(Stdio::piped())
                .stderr(Stdio::piped());
            let mut process = git.spawn()?;
            thread::scope(|scope| {
                if let Some(mut stdin) = process.stdin.take()
                    && let Some(input) = input
                {
                    // A git that stops reading has failed, and says why.
                    scope.spawn(move || stdin.write_all(&input));
                }
                process.wait_with_output()
            })
        });
        output.map_err(|cause| child::cannot_start(&self.command, cause))
    }

    fn failure(&self, status: ExitStatus, stderr: &str) -> Error {
        let cause = if stderr.trim().is_empty() {
            status.to_string()
        } else {
            // Git may complain of each of thousands of files. Its verdict comes last.
            let lines: Vec<&str> = stderr.trim().lines().collect();
            lines[lines.len().saturating_sub(MAX_ERROR_LINES)..].join("\n")
        };
        Error::failed(format!(
            "git {} failed: {cause}",
            self.subcommand.as_deref().unwrap_or_default()
        ))
    }
}

/// Splits the output of `-z` into its records.
pub(super) fn records(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output
        .strip_suffix(b"\0")
        .into_iter()
        .flat_map(|output| output.split(|byte| *byte == 0))
}
