//! Talking to remotes, through git and with the user's own credentials.
//!
//! Agents and scripts run these commands, so nobody is there to answer a prompt. Git runs without
//! a terminal, and is stopped if the remote stays silent for too long.

use std::path::Path;
use std::time::Duration;

use bstr::ByteSlice;

use super::command::{Git, git};
use super::{Oid, Repo, WorkTree};
use crate::error::Result;
use crate::problem::RemoteProblem;
use crate::system::unattended;
use crate::text;

const TIMEOUT: Duration = Duration::from_secs(45);
/// A `pre-push` hook may run the tests, and say nothing meanwhile.
const TIMEOUT_WITH_HOOK: Duration = Duration::from_secs(15 * 60);

/// A change of one ref on a remote, which is made only if the ref is still as expected.
pub struct RemoteUpdate {
    pub reference: String,
    /// `None` means that the ref must not exist yet.
    pub expected: Option<Oid>,
    pub to: Oid,
}

type ShowLine<'a> = &'a dyn Fn(&[u8]);

/// Whether the repository's `pre-push` hook has a say.
#[derive(Clone, Copy)]
pub enum PushHook<'a> {
    /// It runs in this checkout, and all that it and the remote say is passed on, line by line.
    RunsIn(&'a Path, ShowLine<'a>),
    Skipped,
}

impl Repo {
    /// Fetches by these refspecs. A ref that a pattern no longer finds on the remote is deleted
    /// here.
    pub fn fetch(&self, lead: &Path, remote: &str, refspecs: &[String]) -> Result<()> {
        let options = [
            "--progress",
            "--prune",
            "--no-prune-tags",
            "--no-tags",
            "--no-recurse-submodules",
            "--no-write-fetch-head",
            "--no-auto-gc",
            "--refmap=",
        ];
        let fetch = unattended_git(lead).arg("fetch").args(options);
        run_against_remote(
            fetch.args(["--", remote]).args(refspecs),
            remote,
            TIMEOUT,
            None,
        )
        .map(drop)
    }

    /// Lists the remote's refs that match any of the patterns.
    pub fn remote_refs(
        &self,
        lead: &Path,
        remote: &str,
        patterns: &[&str],
    ) -> Result<Vec<(String, Oid)>> {
        let list = unattended_git(lead)
            .args(["ls-remote", "--", remote])
            .args(patterns);
        let output = run_against_remote(list, remote, TIMEOUT, None)?;
        let refs = output.lines().filter_map(|line| {
            let (oid, name) = line.to_str().ok()?.split_once('\t')?;
            Some((name.to_owned(), oid.parse().ok()?))
        });
        Ok(refs.collect())
    }

    pub fn push(
        &self,
        lead: &Path,
        remote: &str,
        update: &RemoteUpdate,
        hook: PushHook,
    ) -> Result<()> {
        let RemoteUpdate {
            reference,
            expected,
            to,
        } = update;
        let expected = expected.map(String::from).unwrap_or_default();
        let lease = format!("--force-with-lease={reference}:{expected}");
        let push = ["push", "--quiet", "--progress", "--no-follow-tags", &lease];
        let place = ["--", remote, &format!("{to}:{reference}")];
        let PushHook::RunsIn(checkout, show) = hook else {
            let unchecked = ["--no-verify", "--no-recurse-submodules", "--no-signed"];
            let git = unattended_git(lead).args(push).args(unchecked).args(place);
            return run_against_remote(git, remote, TIMEOUT, None).map(drop);
        };
        let mut git = unattended_git(checkout);
        // Git looks for a remote with a relative path from the checkout that it runs in.
        if let Some(url) = self.url_of(remote)?.filter(|url| url.starts_with('.')) {
            git = git.settings([format!("url.{}.insteadOf={url}", lead.join(&url).display())]);
        }
        let has_hook = WorkTree(lead).has_pre_push_hook()?;
        let timeout = if has_hook { TIMEOUT_WITH_HOOK } else { TIMEOUT };
        run_against_remote(git.args(push).args(place), remote, timeout, Some(show)).map(drop)
    }
}

impl WorkTree<'_> {
    pub fn has_pre_push_hook(self) -> Result<bool> {
        let config = super::Config::read(self.git())?;
        let mut events = config.subsections("hook", "event");
        Ok(events.any(|(_, event)| event == b"pre-push")
            || self.hooks_folder()?.join("pre-push").exists())
    }
}

fn unattended_git(dir: &Path) -> Git {
    git(dir)
        .env("SSH_ASKPASS_REQUIRE", "never")
        .env("GCM_INTERACTIVE", "never")
        .settings(["credential.interactive=false"])
}

/// Runs git and returns its standard output. `TEAMTREE_NETWORK_TIMEOUT` replaces `timeout`.
///
/// `show` gets each line that git prints, except progress and the lines that go into the error.
fn run_against_remote(
    mut git: Git,
    remote: &str,
    timeout: Duration,
    show: Option<ShowLine>,
) -> Result<Vec<u8>> {
    let timeout = unattended::network_patience(timeout);
    let Some(output) = git.traced(|git| unattended::run(git, timeout))? else {
        let cause = format!("it has said nothing for {} seconds", timeout.as_secs());
        return Err(RemoteProblem::RemoteFailed { remote, cause }.into());
    };
    let stderr = without_passwords(&output.stderr.to_str_lossy());
    let mut lines: Vec<&str> = stderr.lines().filter(|line| !is_progress(line)).collect();
    let lines_for_error = if output.status.success() {
        0
    } else {
        text::LISTED
    };
    let last = lines.split_off(lines.len().saturating_sub(lines_for_error));
    if let Some(show) = show {
        let stdout = without_passwords(&output.stdout.to_str_lossy());
        for line in stdout.lines().chain(lines) {
            show(line.as_bytes());
        }
    }
    if output.status.success() {
        return Ok(output.stdout);
    }
    let cause = last.join("\n");
    Err(RemoteProblem::RemoteFailed { remote, cause }.into())
}

fn is_progress(line: &str) -> bool {
    let words = line.strip_prefix("remote:").unwrap_or(line).trim();
    words.is_empty()
        || words.contains('\r')
        || words.ends_with(", done.")
        || ["Total ", "Delta compression "]
            .iter()
            .any(|start| words.starts_with(start))
}

/// Takes the user and the password out of each URL. A token often stands in the user's place.
pub(super) fn without_passwords(text: &str) -> String {
    let mut parts = text.split("://");
    let mut shown = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let word = part.split(char::is_whitespace).next().unwrap_or_default();
        let start = word.rfind('@').map_or(0, |at| at + 1);
        shown = format!("{shown}://{}", &part[start..]);
    }
    shown
}

#[cfg(test)]
mod tests {
    #[test]
    fn no_part_of_a_password_is_shown() {
        let said = "cannot reach 'https://me:p@ss/w@example.com/r.git' or http://example.com/x";

        assert_eq!(
            super::without_passwords(said),
            "cannot reach 'https://example.com/r.git' or http://example.com/x"
        );
    }
}
