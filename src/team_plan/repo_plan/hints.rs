//! The hints of an `up`: what does not stop it, and may still surprise the user.

use super::{Inputs, RepoPlan};
use crate::error::Result;
use crate::git::Repo;
use crate::hint::{Command, Hint};
use crate::names::Name;
use crate::names::{Branch, RemoteBranch};
use crate::ownership::{Mode, Pattern};
use crate::paths::RepoPath;
use crate::patterns::Reader;
use crate::store::Teammate;
use crate::system::disk;
use crate::team_plan::origin::BaseAndTarget;
use crate::team_plan::{Change, Setup, branches, checks, dependencies};
use crate::{command, text};

impl RepoPlan<'_> {
    /// Returns a hint for each new pattern that matches no file. This may look at every file.
    pub fn unmatched_pattern_hints(&self) -> Vec<Hint> {
        let Ok(repo) = self.repository.git() else {
            return Vec::new();
        };
        let reader = Reader::new(repo, self.base, self.after.case);
        let hint_for = |(name, pattern): &(Name, Pattern)| {
            // If the files cannot be listed, the checkout says so.
            let warning = reader.doubt(pattern).ok()??;
            // A pattern for any folder is meant to match in only some of several repositories.
            if pattern.text.starts_with("**") && self.after.find(name)?.multi_repo.is_some() {
                return None;
            }
            Some(format!("{name}'s {warning}").into())
        };
        let hints = self.new_patterns.iter().filter_map(hint_for);
        hints.take(text::LISTED).collect()
    }

    pub(super) fn add_hints(&mut self, repo: &Repo, inputs: &Inputs) -> Result<()> {
        let mut hints = Vec::new();
        for (teammate, member) in self.teammates() {
            hints.extend(self.hints_on_teammate(repo, teammate, member.change, inputs)?);
        }
        if self.with(Change::Created).next().is_some() {
            hints.extend(self.hints_on_new_worktrees(repo, inputs)?);
        }
        for hint in hints {
            if !self.hints.contains(&hint) && self.hints.len() < text::LISTED {
                self.hints.push(hint);
            }
        }
        Ok(())
    }

    fn hints_on_teammate(
        &self,
        repo: &Repo,
        teammate: &Teammate,
        change: Change,
        inputs: &Inputs,
    ) -> Result<Vec<Hint>> {
        let request = inputs.request;
        let name = &teammate.name;
        let config = inputs.configs.get(name);
        let is_new = change == Change::Created;

        let mut hints = checks::check_ports(&self.after, teammate, &inputs.configs)?;
        if !is_new && request.base.is_some() && teammate.base != self.base {
            let base = teammate.base.short();
            let kept = format!("{name} was there already, and keeps its base {base}.");
            if request.viewed.is_some() && request.viewed.as_ref() == teammate.only_views() {
                let text = format!("{kept} To bring it up to date");
                hints.push(Hint::run(text, command!["teamtree", "sync", name]));
            } else {
                hints.push(kept.into());
            }
        }
        if is_new && config.is_none() && !request.for_task && !request.for_host {
            hints.extend(branches::same_name_hint(repo, teammate)?);
        }
        let asks_for_sparse =
            !request.sparse.is_empty() || config.is_some_and(|config| !config.sparse.is_empty());
        if asks_for_sparse && teammate.sparse.is_empty() {
            hints.push(format!("{name} was there already, and keeps all of its files.").into());
        }
        let is_missing = |path: &&RepoPath| !disk::exists(&teammate.path.join(path));
        let missing: Vec<_> = self.carry_plan.paths().filter(is_missing).collect();
        if !is_new && teammate.carries && teammate.path.exists() && !missing.is_empty() {
            let text = format!("{name} lacks {}. To carry that in", text::list(missing));
            hints.push(Hint::run(text, command!["teamtree", "sync", name]));
        }
        if teammate.target.is_none() && teammate.rights.mode == Mode::Write {
            hints
                .push("There is no target yet. Name one with --into, at `up` or at `land`.".into());
        }
        Ok(hints)
    }

    fn hints_on_new_worktrees(&self, repo: &Repo, inputs: &Inputs) -> Result<Vec<Hint>> {
        let mut hints = Vec::new();
        if let Some(target) = &self.new_target
            && inputs.base_and_target.target_tip.is_none()
        {
            hints.push(format!("{target} is a new branch, which starts at the base.").into());
        }
        // The commits of a pull request that is only looked at are not to land from here.
        if self
            .with(Change::Created)
            .any(|teammate| teammate.only_views().is_none())
        {
            hints.extend(base_ahead_hint(repo, &inputs.base_and_target)?);
        }
        hints.extend(self.remote_base_hint(repo, inputs)?);
        if matches!(inputs.request.setup, Setup::AsDeclared) {
            hints.extend(dependencies::hint(repo, self)?);
        }
        if let Some(into) = &inputs.into {
            hints.extend(branches::target_behind_hint(
                repo,
                &self.lead.location,
                into,
            )?);
        }
        if inputs.root.is_fallback {
            let root = text::path(&inputs.root.path);
            let why = "The folder above the repository is not writable";
            hints.push(format!("{why}, so the worktrees are in {root}.").into());
        }
        Ok(hints)
    }

    /// `--base origin/stable` names only a commit, but whoever types it may well mean the target too.
    fn remote_base_hint(&self, repo: &Repo, inputs: &Inputs) -> Result<Option<Hint>> {
        let (Some(typed), None) = (&inputs.request.base, &inputs.into) else {
            return Ok(None);
        };
        let as_remote = Branch::remote(typed);
        if repo.check_branch_name(&Branch::new(typed)).is_err() || repo.tip(&as_remote)?.is_none() {
            return Ok(None);
        }
        let Some(RemoteBranch { branch, .. }) = repo.remote_of(&as_remote)? else {
            return Ok(None);
        };
        if branch.as_str() == "HEAD" || inputs.base_and_target.target.as_ref() == Some(&branch) {
            return Ok(None);
        }
        let names = self.with(Change::Created).map(|teammate| &teammate.name);
        Ok(Some(Hint::run(
            format!("{typed} is only the base. For the work to land on {branch}"),
            command!["teamtree", "up"]
                .args(names)
                .args(["--into", branch.as_str()]),
        )))
    }
}

/// Warns of the commits that the base has and the target lacks, since they land with the work.
fn base_ahead_hint(repo: &Repo, base_and_target: &BaseAndTarget) -> Result<Option<Hint>> {
    let (Some(target), Some(tip)) = (&base_and_target.target, base_and_target.target_tip) else {
        return Ok(None);
    };
    if base_and_target.is_base_on_target(repo)? {
        return Ok(None);
    }
    let commits = text::count(
        repo.commits_only_in(base_and_target.base, &[tip])?.len(),
        "commit",
    );
    let text = format!(
        "The base has {commits} that {target} lacks, which will count as each teammate's work. \
         To see what that is"
    );
    let range = format!("{target}..{}", base_and_target.base.short());
    Ok(Some(Hint::run(
        text,
        Command::git_in_lead().arg("log").arg(&range),
    )))
}
