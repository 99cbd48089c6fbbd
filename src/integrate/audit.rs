//! Checks each commit that teamtree has made, before a branch moves there.
//!
//! The planner works out a result by merging, and a mistake in it would be silent. So this check
//! takes nothing from the planner but the result, and merges nothing. It reads the ledger and the
//! reflogs for itself, asks git which commits touched which files, and holds the result against two
//! rules:
//!
//! 1. A file that no teammate has touched is as the target has it.
//! 2. A file that only one teammate has touched is as that teammate has it.
//!
//! If only `api` lands, a result that changes `web/g` breaks the first rule. A result that lacks
//! api's edit of `api/f` breaks the second.

use std::collections::{BTreeSet, HashSet};

use super::Permissions;
use super::regenerate::Rules;
use crate::error::Result;
use crate::git::{Oid, Repo};
use crate::hint::Command;
use crate::ownership::Verdict;
use crate::paths::RepoPath;
use crate::problem::MergeProblem;
use crate::store::{Landing, PullRequest, State, Teammate};
use crate::team::Repository;
use crate::tools;

/// A teammate whose work the result is said to hold, with the commit that has that work.
pub type Part<'a> = (&'a Teammate, Oid);

type Paths = BTreeSet<RepoPath>;
/// Pairs of commits, each of which stands for the files in which the two differ.
type Steps = Vec<[Oid; 2]>;

/// Checks a commit that is to follow `target`. A change counts only if its teammate may land it.
pub fn landing(repository: &Repository, target: Oid, parts: &[Part], result: Oid) -> Result<()> {
    Audit::new(repository, target, Counted::Rightful)?.check(parts, result)
}

/// Checks the new tip of a teammate's branch, which holds `target` and all of the parts.
pub fn sync(repository: &Repository, target: Oid, parts: &[Part], result: Oid) -> Result<()> {
    Audit::new(repository, target, Counted::All)?.check(parts, result)
}

/// Checks the new tip of a branch from which changes have been dropped.
///
/// The result may differ only in files that the branch has touched and that the teammate may not
/// land, or that the target has changed too. The files in `told` may differ in any case, since the
/// user has been told that they go.
pub fn drop(
    repository: &Repository,
    (teammate, tip): Part,
    told: &[RepoPath],
    result: Oid,
) -> Result<()> {
    let target = match &teammate.target {
        Some(branch) => repository.git()?.tip(branch)?.unwrap_or(teammate.base),
        None => teammate.base,
    };
    let audit = Audit::new(repository, target, Counted::Rightful)?;
    let [changed, touched, on_target] = audit.changed_paths([
        vec![[tip, result]],
        audit.steps(&[tip], &[target])?,
        audit.steps(&[target], &[teammate.base])?,
    ])?;
    let permissions = Permissions::of(repository, &audit.state, teammate);
    let is_rightful_work = |path: &RepoPath| {
        permissions.may_land(path) == Verdict::Allowed && !on_target.contains(path)
    };
    let is_wrong = |path: &RepoPath| {
        !told.contains(path) && (is_rightful_work(path) || !touched.contains(path))
    };
    let paths: Vec<RepoPath> = changed.into_iter().filter(is_wrong).collect();
    if paths.is_empty() {
        return Ok(());
    }
    let name = &teammate.name;
    Err(MergeProblem::ResultLacksWork {
        name,
        paths,
        by_hand: None,
    }
    .into())
}

/// Which of a teammate's changes can explain a result.
#[derive(PartialEq, Eq)]
enum Counted {
    /// Only those that the teammate may land.
    Rightful,
    All,
}

/// The files that one teammate's branch has a say in.
struct TeammateFiles {
    /// Those that the branch has touched, as far as that counts.
    touched: Paths,
    /// Those of them that its own commits have changed, and that differ in the result.
    differing: Paths,
}

struct Audit<'a> {
    repository: &'a Repository,
    repo: &'a Repo,
    state: State,
    target: Oid,
    counted: Counted,
}

impl<'a> Audit<'a> {
    fn new(repository: &'a Repository, target: Oid, counted: Counted) -> Result<Audit<'a>> {
        let (repo, state) = (repository.git()?, repository.store.read()?);
        Ok(Audit {
            repository,
            repo,
            state,
            target,
            counted,
        })
    }

    fn check(&self, parts: &[Part], result: Oid) -> Result<()> {
        let outside = self.steps_of_outsiders(parts)?;
        let mut questions = vec![vec![[self.target, result]], outside.clone()];
        for &(teammate, tip) in parts {
            questions.push(self.all_steps_of(teammate, tip)?);
            questions.push(self.own_steps_of(teammate, tip)?);
            questions.push(vec![[tip, result]]);
        }
        let answers = self.repo.paths_changed_by(&questions)?;
        let (changed, by_outsiders) = (&answers[0], &answers[1]);
        let mut unexplained = changed - by_outsiders;
        let mut files_of_parts = Vec::new();
        for (&(teammate, _), answer) in parts.iter().zip(answers[2..].chunks(3)) {
            let [touched, by_own_commits, unlike_in_result] = answer else {
                continue;
            };
            let touched = self.countable(teammate, touched);
            unexplained = &unexplained - &touched;
            let differing = &(&touched & by_own_commits) & unlike_in_result;
            files_of_parts.push(TeammateFiles { touched, differing });
        }

        let rules = Rules::of(&self.state);
        for (&(teammate, tip), TeammateFiles { touched, differing }) in
            parts.iter().zip(files_of_parts)
        {
            if differing.is_empty() && unexplained.is_empty() {
                continue;
            }
            let by_others = &self.touched_by_others((teammate, tip), parts)? | by_outsiders;
            let mut missing = &differing - &by_others;
            let by_both = &touched & &by_others;
            // Git carries one side's edit along the other's rename, into a file that it never
            // touched.
            if !self.absent_from(result, &by_both)?.is_empty() {
                unexplained = &unexplained - &self.countable(teammate, &by_others);
                missing = self.absent_from(result, &missing)?;
            }
            // A command of `[regenerate]` may write any of its files, after a change to one or to a manifest.
            let is_input =
                |path| rules.covers(&teammate.lead, path) || tools::is_project_file(path);
            if touched.iter().any(is_input) && (self.target != teammate.base || parts.len() > 1) {
                unexplained.retain(|path| !rules.covers(&teammate.lead, path));
                missing.retain(|path| !rules.covers(&teammate.lead, path));
            }
            if !missing.is_empty() {
                let (name, paths) = (&teammate.name, missing.into_iter().collect());
                let by_hand = merge_by_hand(teammate);
                return Err(MergeProblem::ResultLacksWork {
                    name,
                    paths,
                    by_hand,
                }
                .into());
            }
        }
        if unexplained.is_empty() {
            return Ok(());
        }
        let paths = unexplained.into_iter().collect();
        let by_hand = parts
            .first()
            .and_then(|(teammate, _)| merge_by_hand(teammate));
        Err(MergeProblem::ResultUnexplained { paths, by_hand }.into())
    }

    /// Lists, for each of the questions, the files that its steps change.
    fn changed_paths<const N: usize>(&self, questions: [Steps; N]) -> Result<[Paths; N]> {
        let mut answers = self.repo.paths_changed_by(&questions)?.into_iter();
        Ok(questions.map(|_| answers.next().unwrap_or_default()))
    }

    /// Pairs each commit that only `tips` have with its parents.
    ///
    /// A merge may take back either side's work. But what it takes from a commit that `known` has
    /// is no change of its own, so it is then compared with that commit alone.
    fn steps(&self, tips: &[Oid], known: &[Oid]) -> Result<Steps> {
        let commits = self.repo.commits_between(tips, known)?;
        let among: HashSet<&Oid> = commits.iter().collect();
        let mut steps = Vec::new();
        for &commit in &commits {
            let mut parents = self.repo.parents(commit)?;
            if parents.iter().any(|parent| !among.contains(parent)) {
                parents.retain(|parent| !among.contains(parent));
            } else if parents.is_empty() {
                parents.push(self.target);
            }
            steps.extend(parents.into_iter().map(|parent| [parent, commit]));
        }
        Ok(steps)
    }

    /// Lists the steps of a branch, and of the commits that it has amended or reset away.
    fn all_steps_of(&self, teammate: &Teammate, tip: Oid) -> Result<Steps> {
        let mut former = self.former_tips(&teammate.branch().reference())?;
        former.extend(
            self.ledger_since(teammate)
                .filter(|landing| landing.is_of(teammate))
                .map(|landing| landing.tip),
        );
        let mut steps = self.steps(&[tip], &[self.target])?;
        steps.extend(self.steps(&former, &[tip])?);
        Ok(steps)
    }

    /// Lists the steps of the branch's commits that were made in its worktree, but for merges.
    fn own_steps_of(&self, teammate: &Teammate, tip: Oid) -> Result<Steps> {
        let made = self.made_by(teammate)?;
        let mut steps = Vec::new();
        for commit in self.repo.commits_between(&[tip], &[self.target])? {
            if let [parent] = self.repo.parents(commit)?[..]
                && made.contains(&commit)
            {
                steps.push([parent, commit]);
            }
        }
        Ok(steps)
    }

    /// Lists the steps of what the branches have from the target's upstream, or from reviewers.
    fn steps_of_outsiders(&self, parts: &[Part]) -> Result<Steps> {
        let mut pulled = Vec::new();
        let mut reviewed = Vec::new();
        for &(teammate, tip) in parts {
            if let Some(upstream) = teammate
                .target
                .as_ref()
                .and_then(|target| self.repo.upstream(target))
            {
                pulled.extend(self.repo.merge_bases(upstream.tip, tip)?);
            }
            let peers = self.state.peers(&teammate.target);
            reviewed.extend(
                peers
                    .flat_map(|peer| &peer.pull_requests)
                    .map(PullRequest::tip),
            );
        }
        let mut steps = self.steps(&reviewed, &[self.target])?;
        if !steps.is_empty() {
            for teammate in self.state.teammates() {
                let made = self.made_by(teammate)?;
                steps.retain(|[_, commit]| !made.contains(commit));
            }
        }
        steps.extend(self.steps(&pulled, &[self.target])?);
        // A reviewer may have forced work off a remote branch, or off one that is gone since.
        for pull_request in parts
            .iter()
            .flat_map(|(teammate, _)| &teammate.pull_requests)
        {
            let pushed = pull_request
                .combined
                .as_ref()
                .map_or(pull_request.last_synced_tip, |combined| combined.own);
            let kept = if pull_request.may_have_been_merged() {
                self.target
            } else {
                pull_request.tip()
            };
            steps.extend(self.steps(&[pushed], &[kept, self.target])?);
        }
        Ok(steps)
    }

    /// Lists the files that anyone but the teammate may have changed.
    fn touched_by_others(&self, (teammate, tip): Part, parts: &[Part]) -> Result<Paths> {
        let made = self.made_by(teammate)?;
        let mut own_landings = HashSet::new();
        let mut steps = Vec::new();
        let mut public = vec![self.target];
        for landing in self.ledger_since(teammate) {
            if !landing.is_of(teammate) || !landing.is_by_teamtree() {
                public.push(landing.tip);
                // Two teammates can make the very same commit, which then counts for both.
                steps.extend(self.steps(&[landing.commit], &[landing.start(self.repo)?])?);
            } else if !self.repo.contains(self.target, landing.commit)? {
                steps.extend(self.steps(&[landing.commit], &[self.target])?);
            } else if self.repo.contains(tip, landing.tip)? {
                own_landings.extend(landing.commits(self.repo)?);
                // What the landing merged into the teammate's files is others' work.
                if !self.repo.contains(tip, landing.commit)? {
                    steps.push([landing.tip, landing.commit]);
                }
            }
        }
        let mut on_target = self.steps(&public, &[tip])?;
        on_target.retain(|[_, commit]| !own_landings.contains(commit));
        steps.extend(on_target);
        if let Some(target) = &teammate.target {
            steps.extend(self.steps(&self.former_tips(&target.reference())?, &[self.target])?);
        }
        for [parent, commit] in self.steps(&[tip], &[self.target])? {
            if !made.contains(&commit) && self.repo.parents(commit)?.len() == 1 {
                steps.push([parent, commit]);
            }
        }

        let others: Vec<&Part> = parts
            .iter()
            .filter(|(other, _)| other.id != teammate.id)
            .collect();
        let mut questions = vec![steps];
        for &&(other, theirs) in &others {
            let mut steps = self.steps(&[theirs], &[tip, self.target])?;
            steps.extend(self.own_steps_of(other, theirs)?);
            questions.push(steps);
        }
        let mut answers = self.repo.paths_changed_by(&questions)?.into_iter();
        let mut touched = answers.next().unwrap_or_default();
        for ((other, _), paths) in others.into_iter().zip(answers) {
            touched.extend(self.countable(other, &paths));
        }
        Ok(touched)
    }

    fn ledger_since(&self, teammate: &Teammate) -> impl Iterator<Item = &Landing> {
        self.state
            .ledger
            .iter()
            .filter(|landing| landing.time >= teammate.created)
    }

    fn former_tips(&self, reference: &str) -> Result<Vec<Oid>> {
        let moves = self.repo.reflog(reference)?.into_iter();
        Ok(moves.flat_map(|entry| entry.commits).collect())
    }

    fn made_by(&self, teammate: &Teammate) -> Result<HashSet<Oid>> {
        let mut made: HashSet<Oid> = teammate.remade.iter().copied().collect();
        // A worktree that git no longer lists has no reflog.
        if let Ok(git_dir) = self.repository.git_dir_of(teammate) {
            made.extend(self.repo.commits_made_in(&git_dir.path)?.into_keys());
        }
        Ok(made)
    }

    /// Picks the paths at which a change by this teammate can explain the result.
    fn countable(&self, teammate: &Teammate, paths: &Paths) -> Paths {
        let permissions = Permissions::of(self.repository, &self.state, teammate);
        let counts = |path: &&RepoPath| {
            self.counted == Counted::All
                || !matches!(permissions.may_land(path), Verdict::Denied(_))
        };
        paths.iter().filter(counts).cloned().collect()
    }

    fn absent_from(&self, commit: Oid, paths: &Paths) -> Result<Paths> {
        let mut absent = Paths::new();
        for path in paths {
            if self.repo.file_entry(commit, path)?.is_none() {
                absent.insert(path.clone());
            }
        }
        Ok(absent)
    }
}

fn merge_by_hand(teammate: &Teammate) -> Option<Command> {
    Some(
        teammate
            .git_command()
            .args(["merge", "--no-edit", teammate.target.as_ref()?.as_str()]),
    )
}
