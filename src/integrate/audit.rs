//! Checks a result before a target moves, or before a teammate goes because its work has landed.
//!
//! The planner works out a result by merging, and a mistake in it would be silent. So this check
//! shares none of its code, and merges nothing. It only asks git which commits touched which
//! files, and holds the result against two rules:
//!
//! 1. Each file that changes was touched by a teammate who may write it, by a reviewer, or by
//!    the upstream.
//! 2. Each file that a teammate touched, and may write, ends up as that teammate has it, unless
//!    someone else with the right to do so has touched it too.
//!
//! If only `api` lands, a result that changes `web/g` breaks the first rule. A result that lacks
//! api's edit of `api/f` breaks the second.

use std::collections::{BTreeSet, HashMap};

use crate::error::Result;
use crate::git::{Oid, Repo};
use crate::names::Id;
use crate::ownership::Verdict;
use crate::paths::RepoPath;
use crate::problem::Merge;
use crate::store::{Evidence, State, Teammate};

/// A move of a target, with everyone who is said to have a part in it.
pub struct Audit<'a> {
    pub repo: &'a Repo,
    pub state: &'a State,
    pub from: Oid,
    pub result: Oid,
    /// The teammates whose work the result holds, with their tips.
    pub parts: Vec<(&'a Teammate, Oid)>,
    /// The commits of the upstream that the result holds.
    pub pulled: Vec<Oid>,
    /// The tips of the teammates' remote branches. What no teammate made there is a reviewer's.
    pub reviewed: Vec<Oid>,
    /// Commits that two teammates made apart, and that so count as another's for both.
    pub coincidences: Vec<Oid>,
    /// The teammates in whose worktrees each commit was made, as far as the reflogs tell.
    pub makers: &'a HashMap<Oid, Vec<Id>>,
}

type Paths = BTreeSet<RepoPath>;

impl Audit<'_> {
    /// Fails if the result breaks either rule.
    pub fn check(&self) -> Result<()> {
        let mut by_outsiders = self.all_steps_of_reviewers()?;
        by_outsiders.extend(self.steps(&self.pulled, &[self.from])?);
        let mut questions = vec![vec![(self.from, self.result)], by_outsiders];
        for &(mate, tip) in &self.parts {
            questions.push(self.all_steps(tip, &[self.from])?);
            questions.push(self.own_steps(mate, tip)?);
            questions.push(vec![(tip, self.result)]);
        }
        let answers = self.repo.paths_changed_by(&questions)?;

        let changed_on_target = &answers[0];
        let touched_by_outsiders = &answers[1];
        let mut unexplained = changed_on_target - touched_by_outsiders;
        for (&(mate, tip), answer) in self.parts.iter().zip(answers[2..].chunks(3)) {
            let touched_on_branch = &answer[0];
            let touched_by_own_commits = &answer[1];
            let unlike_in_result = &answer[2];
            let written = self.writable(mate, touched_on_branch);
            unexplained = &unexplained - &written;
            let differing = &(&written & touched_by_own_commits) & unlike_in_result;
            if differing.is_empty() {
                continue;
            }
            let by_others = self.touched_by_others(mate, tip)?;
            let mut missing = &differing - &by_others;
            // Git carries one side's edit along the other's rename, into a file that it never
            // touched.
            for path in written.intersection(&by_others) {
                if self.repo.file_entry(self.result, path)?.is_none() {
                    unexplained = &unexplained - &self.writable(mate, &by_others);
                    missing = self.lacking_in_result(missing)?;
                    break;
                }
            }
            if !missing.is_empty() {
                return Err(Merge::ResultLacksWork {
                    name: &mate.name,
                    paths: missing.into_iter().collect(),
                }
                .into());
            }
        }
        if unexplained.is_empty() {
            return Ok(());
        }
        let names = self.parts.iter().map(|(mate, _)| &mate.name).collect();
        Err(Merge::ResultUnexplained {
            names,
            paths: unexplained.into_iter().collect(),
        }
        .into())
    }

    /// Pairs each commit that only `tips` have with its first parent.
    fn steps(&self, tips: &[Oid], known: &[Oid]) -> Result<Vec<(Oid, Oid)>> {
        let mut pairs = Vec::new();
        for commit in self.repo.commits_between(tips, known)? {
            let parent = self.repo.parents(commit)?.first().copied();
            pairs.push((parent.unwrap_or(self.from), commit));
        }
        Ok(pairs)
    }

    /// Pairs each such commit with all of its parents, since a merge may take back either side's
    /// work.
    fn all_steps(&self, tip: Oid, known: &[Oid]) -> Result<Vec<(Oid, Oid)>> {
        let mut pairs = Vec::new();
        for (first_parent, commit) in self.steps(&[tip], known)? {
            let others = self.repo.parents(commit)?.into_iter().skip(1);
            pairs.extend(others.chain([first_parent]).map(|parent| (parent, commit)));
        }
        Ok(pairs)
    }

    fn all_steps_of_reviewers(&self) -> Result<Vec<(Oid, Oid)>> {
        let mut pairs = self.steps(&self.reviewed, &[self.from])?;
        pairs.retain(|(_, commit)| !self.makers.contains_key(commit));
        Ok(pairs)
    }

    /// Pairs the teammate's commits with their parents, less merges and what another teammate made.
    fn own_steps(&self, mate: &Teammate, tip: Oid) -> Result<Vec<(Oid, Oid)>> {
        let mut pairs = Vec::new();
        for (parent, commit) in self.steps(&[tip], &[self.from])? {
            let is_own = self
                .makers
                .get(&commit)
                .is_none_or(|makers| makers.contains(&mate.id));
            if is_own && self.repo.parents(commit)?.len() < 2 {
                pairs.push((parent, commit));
            }
        }
        Ok(pairs)
    }

    fn writable(&self, mate: &Teammate, paths: &Paths) -> Paths {
        let policy = self.state.policy(&mate.target);
        let may_write =
            |path: &&RepoPath| !matches!(policy.may_land(&mate.name, path), Verdict::Denied(_));
        paths.iter().filter(may_write).cloned().collect()
    }

    fn lacking_in_result(&self, paths: Paths) -> Result<Paths> {
        let mut lacking = Paths::new();
        for path in paths {
            if self.repo.file_entry(self.result, &path)?.is_none() {
                lacking.insert(path);
            }
        }
        Ok(lacking)
    }

    /// Lists the files that others have rightfully touched, in commits that the teammate lacks.
    fn touched_by_others(&self, mate: &Teammate, tip: Oid) -> Result<Paths> {
        let recent = || {
            self.state
                .ledger
                .iter()
                .filter(|landing| landing.time >= mate.created)
        };
        let mut public = [&[self.from], &self.pulled[..]].concat();
        for landing in recent() {
            let is_by_others = !landing.is_of(mate) || landing.evidence == Evidence::Observed;
            if is_by_others && self.repo.contains(self.from, landing.commit)? {
                public.push(landing.tip);
            }
        }
        let mut on_target = self.steps(&public, &[tip])?;
        for &commit in &self.pulled {
            on_target.extend(self.all_steps(commit, &[tip, self.from])?);
        }
        on_target.retain(|(_, commit)| {
            !recent().any(|landing| landing.is_by_teamtree_for(mate, *commit))
        });

        for &commit in &self.coincidences {
            for parent in self.repo.parents(commit)? {
                on_target.push((parent, commit));
            }
        }

        let others: Vec<_> = self
            .parts
            .iter()
            .filter(|(other, _)| other.id != mate.id)
            .collect();
        let mut questions = vec![on_target];
        for (_, other_tip) in &others {
            questions.push(self.all_steps(*other_tip, &[tip, self.from])?);
        }
        let mut answers = self.repo.paths_changed_by(&questions)?.into_iter();
        let mut touched = answers.next().unwrap_or_default();
        for ((other, _), paths) in others.into_iter().zip(answers) {
            touched.extend(self.writable(other, &paths));
        }
        Ok(touched)
    }
}
