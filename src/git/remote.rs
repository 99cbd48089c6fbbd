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
use crate::names::{Branch, RemoteBranch};
use crate::problem::Shipping;
use crate::system::unattended;
use crate::text;

const PATIENCE: Duration = Duration::from_secs(45);
/// A `pre-push` hook may run the tests, and say nothing meanwhile.
const PATIENCE_WITH_HOOK: Duration = Duration::from_secs(15 * 60);

/// A change of one ref on a remote, which is made only if the ref is still as expected.
pub struct RemoteUpdate {
    pub reference: String,
    /// `None` means that the ref must not exist yet.
    pub expected: Option<Oid>,
    pub to: Oid,
}

/// Whether the repository's `pre-push` hook has a say.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum PushHook {
    Runs,
    Skipped,
}

impl Repo {
    /// Reads a target as it was typed. A name that starts with that of a remote means its branch.
    pub fn target_named(&self, typed: &Branch) -> Result<Branch> {
        let as_remote = Branch::remote(typed.as_str());
        Ok(match self.split_remote(&as_remote)? {
            Some(_) => as_remote,
            None => typed.clone(),
        })
    }

    /// Finds the remote branch that a target is, or that a local one has as its upstream.
    pub fn remote_of(&self, target: &Branch) -> Result<Option<RemoteBranch>> {
        match self.upstream(target) {
            Some(upstream) if upstream.is_same_branch => {
                self.split_remote(&Branch::new(&upstream.reference))
            }
            _ => self.split_remote(target),
        }
    }

    fn split_remote(&self, branch: &Branch) -> Result<Option<RemoteBranch>> {
        if !branch.is_remote() {
            return Ok(None);
        }
        // A remote's name may have a slash in it too, so the longest one that fits is meant.
        let splits = self
            .config()?
            .subsections("remote", "url")
            .filter_map(|(remote, _)| {
                let rest = branch.as_str().strip_prefix(remote)?.strip_prefix('/')?;
                Some(RemoteBranch {
                    remote: remote.to_owned(),
                    branch: Branch::new(rest),
                })
            });
        Ok(splits.max_by_key(|split| split.remote.len()))
    }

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
        talk(fetch.args(["--", remote]).args(refspecs), remote, PATIENCE).map(drop)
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
        let output = talk(list, remote, PATIENCE)?;
        let refs = output.lines().filter_map(|line| {
            let (oid, name) = line.to_str().ok()?.split_once('\t')?;
            Some((name.to_owned(), oid.parse().ok()?))
        });
        Ok(refs.collect())
    }

    /// Makes all of the updates, or none.
    pub fn push(
        &self,
        lead: &Path,
        remote: &str,
        updates: &[RemoteUpdate],
        hook: PushHook,
    ) -> Result<()> {
        let mut push = unattended_git(lead).args(["push", "--progress", "--no-follow-tags"]);
        let mut patience = PATIENCE;
        if hook == PushHook::Skipped {
            push = push.args(["--no-verify", "--no-recurse-submodules", "--no-signed"]);
        } else if WorkTree(lead).hooks_folder()?.join("pre-push").exists() {
            patience = PATIENCE_WITH_HOOK;
        }
        if updates.len() > 1 {
            push = push.arg("--atomic");
        }
        for update in updates {
            let expected = update.expected.map(String::from).unwrap_or_default();
            push = push.arg(format!(
                "--force-with-lease={}:{expected}",
                update.reference
            ));
        }
        let refspecs = updates
            .iter()
            .map(|update| format!("{}:{}", update.to, update.reference));
        talk(push.args(["--", remote]).args(refspecs), remote, patience).map(drop)
    }
}

fn unattended_git(dir: &Path) -> Git {
    git(dir)
        .env("SSH_ASKPASS_REQUIRE", "never")
        .env("GCM_INTERACTIVE", "never")
        .settings(["credential.interactive=false"])
}

/// Runs git and returns its standard output. `TEAMTREE_NETWORK_TIMEOUT` replaces the patience.
fn talk(mut git: Git, remote: &str, patience: Duration) -> Result<Vec<u8>> {
    let seconds = std::env::var("TEAMTREE_NETWORK_TIMEOUT")
        .ok()
        .and_then(|typed| typed.parse().ok());
    let patience = seconds.map_or(patience, Duration::from_secs);
    let Some(output) = git.traced(|git| unattended::run(git, patience))? else {
        let cause = format!("it has said nothing for {} seconds", patience.as_secs());
        return Err(Shipping::RemoteFailed { remote, cause }.into());
    };
    if output.status.success() {
        return Ok(output.stdout);
    }
    let said = without_passwords(&output.stderr.to_str_lossy());
    let is_progress = |line: &&str| {
        line.contains('\r') || line.ends_with(", done.") || line.starts_with("Total ")
    };
    let lines: Vec<&str> = said
        .lines()
        .filter(|line| !is_progress(line) && !line.trim().is_empty())
        .collect();
    let cause = lines[lines.len().saturating_sub(text::LISTED)..].join("\n");
    Err(Shipping::RemoteFailed { remote, cause }.into())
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
