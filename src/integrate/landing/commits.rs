//! Turns a planned route into real commits, in the shape that the team's strategy asks for.
//!
//! The plan has fixed each tree already, so no strategy can change what lands. If `main` is at B,
//! and a teammate has made C and D, these all end with the same files:
//!
//! ```text
//! merge     A---B---M      squash    A---B---S      rebase    A---B---C'--D'
//!            \     /
//!             C---D
//! ```
//!
//! To add a strategy, add it to `config::Strategy`, which the team file is read into. The compiler
//! then asks for it in `store::Strategy`, and at each place where strategies differ.

use super::route::{LandingStep, PulledCommit};
use crate::checkout::submodules;
use crate::error::Result;
use crate::git::{Location, Oid, WorkTree};
use crate::integrate::replay::replay;
use crate::integrate::{RepoStatus, Route, Work};
use crate::names::Name;
use crate::store::{Landing, LandingKind, Strategy};
use crate::text;
use crate::trial::TrialSetting;

/// The commits of one route.
pub struct LandingCommits {
    /// The commit that the target is to move to.
    pub tip: Oid,
    /// The entries that the ledger gains with the move.
    pub landings: Vec<Landing>,
    /// The teammates whose own commits could not land as they were, since their history has
    /// commits that the target has dropped or replaced.
    pub rewritten: Vec<Name>,
}

/// Makes the commits of a route, and moves no branch. `message` is that of `-m`.
pub fn build(
    repo_status: &RepoStatus,
    setting: &TrialSetting,
    route: &Route,
    message: Option<&str>,
) -> Result<LandingCommits> {
    let repository = repo_status.repository;
    let mut built = LandingCommits {
        tip: route.from,
        landings: Vec::new(),
        rewritten: Vec::new(),
    };
    for (number, step) in route.steps.iter().enumerate() {
        let Some(teammate_status) = repo_status.find(&step.teammate.name) else {
            continue;
        };
        let builder = StepBuilder {
            repo_status,
            route,
            step,
            message,
            work: teammate_status.work()?,
            lead: repository.lead_of(&step.teammate)?,
        };
        builder.add_step(&mut built, &route.steps[..number])?;
    }
    if !route.regenerate.is_empty()
        && let Some(last) = route.steps.last()
    {
        add_regenerated_files(repo_status, setting, route, last, &mut built)?;
    }
    Ok(built)
}

/// Puts the regenerated files into the last commit if this landing has made that commit, and into
/// a new one otherwise.
fn add_regenerated_files(
    repo_status: &RepoStatus,
    setting: &TrialSetting,
    route: &Route,
    last: &LandingStep,
    built: &mut LandingCommits,
) -> Result<()> {
    let repo = repo_status.history.repo;
    let stale = built.tip;
    let tree = route.final_tree(repo_status, setting)?;
    let lead = repo_status.repository.lead_of(&last.teammate)?.top;
    built.tip = if tree == repo.tree_of(stale)? {
        stale
    } else if stale == route.from || route.steps.iter().any(|step| step.tip == stale) {
        let message = format!(
            "Regenerate {}\n",
            text::list(repo.changed_paths(stale, tree)?)
        );
        repo.commit(WorkTree(&lead), tree, &[stale], &message)?
    } else {
        repo.copy_commit(WorkTree(&lead), stale, tree, &repo.parents(stale)?)?
    };
    for landing in &mut built.landings {
        if landing.commit == stale {
            landing.commit = built.tip;
        }
    }
    Ok(())
}

/// What it takes to make the commits of one step.
struct StepBuilder<'a> {
    repo_status: &'a RepoStatus<'a>,
    route: &'a Route,
    step: &'a LandingStep,
    work: &'a Work,
    /// The message that the user has given with `-m`.
    message: Option<&'a str>,
    lead: Location,
}

impl StepBuilder<'_> {
    fn add_step(&self, built: &mut LandingCommits, earlier: &[LandingStep]) -> Result<()> {
        let repo = self.repo_status.history.repo;
        let LandingStep {
            teammate,
            tip,
            tree,
            ..
        } = self.step;
        built.tip = self.with_pulled(built.tip)?;
        let from = built.tip;

        let known: Vec<Oid> = earlier
            .iter()
            .map(|step| step.tip)
            .chain(self.step.pulled.iter().map(|pulled| pulled.commit))
            .chain([built.tip])
            .collect();
        let merger = &self.repo_status.history.merger;
        let mut commits = merger.not_held(&self.work.commits_to_land(), &known)?;
        // A teammate that a push of `--together` leaves out takes part with an earlier tip.
        let later = repo.commits_only_in(self.work.tip, &[*tip])?;
        commits.retain(|commit| !later.contains(commit));
        if let Some(worktree) = Location::at(&teammate.path) {
            submodules::hand_over(repo, &self.lead, &worktree, &commits)?;
        }

        let kind = if repo.tree_of(from)? == *tree && self.step.regenerate.is_empty() {
            LandingKind::Observed
        } else {
            built.tip = self.commit_work(built, &commits)?;
            if repo.contains(built.tip, *tip)? {
                LandingKind::Merged { from: Some(from) }
            } else {
                LandingKind::Copied { from: Some(from) }
            }
        };
        built
            .landings
            .push(Landing::new(teammate, *tip, built.tip, kind));
        for (teammate, tip) in &self.step.idle {
            built.landings.push(Landing::new(
                teammate,
                *tip,
                built.tip,
                LandingKind::Observed,
            ));
        }
        Ok(())
    }

    /// Brings in the upstream's commits first, so that no squash makes them a teammate's. Where history
    /// is to stay linear, they come as copies, which a later `git pull --rebase` knows and drops.
    fn with_pulled(&self, mut onto: Oid) -> Result<Oid> {
        let merger = &self.repo_status.history.merger;
        let message = format!("Bring the upstream into {}\n", self.route.target);
        for &PulledCommit { commit, tree } in &self.step.pulled {
            onto = if merger.repo.contains(commit, onto)? {
                commit
            } else if self.strategy().copies_commits() {
                let commits = merger.repo.commits_only_in(commit, &[onto])?;
                let commits = merger.not_held(&commits, &[onto])?;
                match replay(merger, &self.lead.top, &commits, onto, tree)? {
                    Some(tip) => tip,
                    None => self.commit(tree, &[onto], &message)?,
                }
            } else {
                self.commit(tree, &[onto, commit], &message)?
            };
        }
        Ok(onto)
    }

    fn strategy(&self) -> Strategy {
        self.repo_status
            .state
            .settings(&self.step.teammate)
            .strategy
    }

    fn commit_work(&self, built: &mut LandingCommits, commits: &[Oid]) -> Result<Oid> {
        let onto = built.tip;
        let strategy = self.strategy();
        match strategy {
            Strategy::Squash => self.squash(onto, commits),
            Strategy::Merge => match self.tip_to_land(built, commits, strategy)? {
                Some(tip) => self.merge_commit(onto, tip, commits),
                None => self.squash(onto, commits),
            },
            Strategy::Rebase => match self.tip_to_land(built, commits, strategy)? {
                Some(tip) => Ok(tip),
                None => self.squash(onto, commits),
            },
        }
    }

    /// Returns the teammate's tip, or that of its commits replayed on the target. There is none if
    /// the work can land only as a squash.
    fn tip_to_land(
        &self,
        built: &mut LandingCommits,
        commits: &[Oid],
        strategy: Strategy,
    ) -> Result<Option<Oid>> {
        let onto = built.tip;
        let suspected = &self.work.suspected;
        // A merge commit would bring along all that the branch has, whether it is to land or not.
        let all = self
            .repo_status
            .history
            .repo
            .commits_only_in(self.step.tip, &[onto])?;
        let has_unwanted_history = all.len() > commits.len() && !strategy.copies_commits()
            || self.work.unlanded.len() > self.work.commits_to_land().len()
            || suspected.has_dropped_changes;
        if has_unwanted_history {
            built.rewritten.push(self.step.teammate.name.clone());
        }
        let tip = if suspected.has_dropped_changes {
            None
        } else if has_unwanted_history || strategy.copies_commits() {
            let merger = &self.repo_status.history.merger;
            replay(merger, &self.lead.top, commits, onto, self.step.tree)?
        } else {
            Some(self.step.tip)
        };
        Ok(tip.filter(|tip| *tip != onto))
    }

    fn merge_commit(&self, onto: Oid, tip: Oid, commits: &[Oid]) -> Result<Oid> {
        let name = &self.step.teammate.name;
        let subject = format!("Merge teammate {name} into {}", self.route.target);
        let default_message = format!("{subject}\n\n{}", self.subject_list(commits)?);
        self.commit(
            self.step.tree,
            &[onto, tip],
            self.message.unwrap_or(&default_message),
        )
    }

    /// Unless there is a message from `-m`, the first commit's message leads and the others follow.
    /// Each has passed the repository's own hooks, so the whole keeps to its conventions.
    fn squash(&self, onto: Oid, commits: &[Oid]) -> Result<Oid> {
        let repo = self.repo_status.history.repo;
        let mut messages = Vec::new();
        for &commit in commits {
            if repo.parents(commit)?.len() < 2 {
                messages.push(repo.message(commit)?.trim_end().to_owned());
            }
        }
        if messages.is_empty() {
            messages.push(repo.subject(self.step.tip)?);
        }
        let default_message = messages.join("\n\n* ");
        self.commit(
            self.step.tree,
            &[onto],
            self.message.unwrap_or(&default_message),
        )
    }

    fn subjects(&self, commits: &[Oid]) -> Result<Vec<String>> {
        let repo = self.repo_status.history.repo;
        let mut subjects = Vec::new();
        for &commit in commits {
            if repo.parents(commit)?.len() < 2 {
                subjects.push(repo.subject(commit)?);
            }
        }
        Ok(subjects)
    }

    fn subject_list(&self, commits: &[Oid]) -> Result<String> {
        Ok(self
            .subjects(commits)?
            .iter()
            .map(|subject| format!("* {subject}\n"))
            .collect())
    }

    fn commit(&self, tree: Oid, parents: &[Oid], message: &str) -> Result<Oid> {
        self.repo_status.history.repo.commit(
            WorkTree(&self.lead.top),
            tree,
            parents,
            &format!("{}\n", message.trim_end()),
        )
    }
}
