//! Walks history, and writes commits without touching any checkout or branch.

use std::collections::BTreeSet;
use std::process::ExitStatus;
use std::sync::Arc;

use bstr::ByteSlice;
use git2::Time;
use indexmap::IndexSet;

use super::command::{Git, records};
use super::graph::{Grafts, Graph};
use super::{Oid, Repo, WorkTree};
use crate::error::Result;
use crate::paths::{RepoPath, as_path};

/// Who wrote a commit and when, with what subject. A rebase keeps that, and so do most amends.
#[derive(PartialEq, Eq, Hash)]
pub struct Signature {
    /// The author's mail address, and the date.
    pub written: (Vec<u8>, i64),
    subject: Vec<u8>,
}

/// A commit's signature, with the files that it touches.
pub type Authorship = (Signature, Arc<[RepoPath]>);

fn commit_tree(checkout: WorkTree, tree: Oid, parents: &[Oid]) -> Result<Git> {
    let mut git = checkout.git().arg("commit-tree");
    // Unlike `git commit`, `commit-tree` does not read this setting.
    if checkout.config()?.is_on("commit.gpgsign") {
        git = git.arg("-S");
    }
    for parent in parents {
        git = git.arg("-p").arg(parent.to_string());
    }
    Ok(git.arg(tree.to_string()))
}

impl Repo {
    /// Tells whether `commit` is `tip` or one of its ancestors. A commit that git has collected is
    /// neither.
    pub fn contains(&self, tip: Oid, commit: Oid) -> Result<bool> {
        if tip == commit {
            return Ok(true);
        }
        Ok(self.merge_bases(tip, commit)?.contains(&commit))
    }

    /// Lists the merge bases, the newest first. A commit that git has collected has none.
    pub fn merge_bases(&self, one: Oid, other: Oid) -> Result<Vec<Oid>> {
        self.merge_bases_under(&Grafts::default(), one, other)
    }

    pub fn merge_bases_under(&self, grafts: &Grafts, one: Oid, other: Oid) -> Result<Vec<Oid>> {
        if !self.has_commit(one)? || !self.has_commit(other)? {
            return Ok(Vec::new());
        }
        self.graph()
            .merge_bases(&self.libgit2(), grafts, [one, other])
    }

    /// Picks the commits that are not an ancestor of any other in the list, each once.
    pub fn newest_of(&self, commits: &[Oid]) -> Result<Vec<Oid>> {
        let mut parents = Vec::new();
        for &commit in commits {
            parents.extend(self.parents(commit)?);
        }
        let unreached = self.commits_between(commits, &parents)?;
        let newest = commits.iter().filter(|commit| unreached.contains(commit));
        let distinct: IndexSet<Oid> = newest.copied().collect();
        Ok(distinct.into_iter().collect())
    }

    /// Lists the commits of `tip` that none of `others` has, parents first.
    pub fn commits_only_in(&self, tip: Oid, others: &[Oid]) -> Result<Vec<Oid>> {
        // A tip that is gone is an error, and not a tip without commits.
        self.tree_of(tip)?;
        if others.contains(&tip) {
            return Ok(Vec::new());
        }
        match others {
            // The answer is the same from the merge bases, and the walk to those is shorter.
            &[other] if self.has_commit(other)? => {
                self.commits_between(&[tip], &self.merge_bases(tip, other)?)
            }
            _ => self.commits_between(&[tip], others),
        }
    }

    /// Lists the commits of `tips` that none of `others` has, parents first. It passes over commits
    /// that git has collected.
    pub fn commits_between(&self, tips: &[Oid], others: &[Oid]) -> Result<Vec<Oid>> {
        self.commits_between_under(&Grafts::default(), tips, others)
    }

    pub fn commits_between_under(
        &self,
        grafts: &Grafts,
        tips: &[Oid],
        others: &[Oid],
    ) -> Result<Vec<Oid>> {
        if tips.is_empty() {
            return Ok(Vec::new());
        }
        let tips = self.existing(tips.iter().copied())?;
        let others = self.existing(others.iter().copied())?;
        self.graph().range(&self.libgit2(), grafts, &tips, &others)
    }

    /// Lists the states that a branch went through and that `other` lacks, oldest first.
    pub fn first_parents_only_in(&self, tip: Oid, other: Oid) -> Result<Vec<Oid>> {
        let bases = self.merge_bases(tip, other)?;
        self.graph().line(&self.libgit2(), tip, &bases)
    }

    /// Keeps what the walks so far have read for later commands, if that was much.
    pub fn save_history(&self) {
        self.graph().save();
    }

    /// Tells whether git still has a commit. A commit that cannot be read is an error.
    pub fn has_commit(&self, commit: Oid) -> Result<bool> {
        Ok(super::found(self.libgit2().find_commit(commit.0).map(drop))?.is_some())
    }

    /// Leaves out the commits that git has collected.
    pub fn existing(&self, commits: impl IntoIterator<Item = Oid>) -> Result<Vec<Oid>> {
        let mut existing = Vec::new();
        for commit in commits {
            if self.has_commit(commit)? {
                existing.push(commit);
            }
        }
        Ok(existing)
    }

    pub fn message(&self, commit: Oid) -> Result<String> {
        Ok(self
            .libgit2()
            .find_commit(commit.0)?
            .message_bytes()
            .to_str_lossy()
            .into_owned())
    }

    /// Returns when a commit was committed, in seconds since 1970.
    pub fn time_of(&self, commit: Oid) -> Result<i64> {
        Ok(self.libgit2().find_commit(commit.0)?.time().seconds())
    }

    /// Returns what a commit has in common with its copies from a rebase.
    pub fn authorship(&self, commit: Oid) -> Result<Authorship> {
        Ok((self.signature(commit)?, self.touched_by(commit)?))
    }

    pub fn signature(&self, commit: Oid) -> Result<Signature> {
        let libgit2 = self.libgit2();
        let found = libgit2.find_commit(commit.0)?;
        Ok(Signature {
            written: (
                found.author().email_bytes().to_vec(),
                found.author().when().seconds(),
            ),
            subject: found.summary_bytes().unwrap_or_default().to_vec(),
        })
    }

    /// Returns the mail address under which the user commits.
    pub fn own_email(&self) -> Result<String> {
        let identity = self.git().args(["var", "GIT_AUTHOR_IDENT"]).line()?;
        Ok(identity
            .split(['<', '>'])
            .nth(1)
            .unwrap_or_default()
            .to_owned())
    }

    pub fn parents(&self, commit: Oid) -> Result<Vec<Oid>> {
        Ok(self
            .libgit2()
            .find_commit(commit.0)?
            .parent_ids()
            .map(Oid)
            .collect())
    }

    /// Lists the paths at which a commit differs from its first parent. A root commit has none.
    pub fn touched_by(&self, commit: Oid) -> Result<Arc<[RepoPath]>> {
        self.touched_in(&mut self.graph(), commit)
    }

    /// Lists the paths of each of the latest commits, without merges and root commits.
    pub fn recent_changes(&self, tip: Oid, count: usize) -> Result<Vec<Arc<[RepoPath]>>> {
        let list = self
            .git()
            .args(["rev-list", "--no-merges", "--min-parents=1"]);
        let commits = list
            .args([format!("--max-count={count}"), tip.to_string()])
            .bytes()?;
        let commits = commits
            .lines()
            .filter_map(|line| line.to_str().ok()?.parse().ok());
        commits.map(|commit| self.touched_by(commit)).collect()
    }

    /// Picks the commits that touch a wanted path.
    pub fn commits_touching(
        &self,
        commits: &[Oid],
        is_wanted: impl Fn(&RepoPath) -> bool,
    ) -> Result<Vec<Oid>> {
        // The lock is held for the whole loop, since other threads mostly need the same commits.
        let mut graph = self.graph();
        let mut picked = Vec::new();
        for &commit in commits {
            if self.touched_in(&mut graph, commit)?.iter().any(&is_wanted) {
                picked.push(commit);
            }
        }
        Ok(picked)
    }

    fn touched_in(&self, graph: &mut Graph, commit: Oid) -> Result<Arc<[RepoPath]>> {
        if let Some(paths) = graph.touched_by(commit) {
            return Ok(paths.clone());
        }
        let parent = self.parents(commit)?.first().copied();
        let paths: Arc<[RepoPath]> = self.changed_paths(parent.unwrap_or(commit), commit)?.into();
        graph.note_touched(commit, paths.clone());
        Ok(paths)
    }

    pub fn subject(&self, commit: Oid) -> Result<String> {
        Ok(self
            .libgit2()
            .find_commit(commit.0)?
            .summary_bytes()
            .unwrap_or_default()
            .to_str_lossy()
            .into_owned())
    }

    /// Writes a commit that only serves to join histories. The same input gives the same commit, so
    /// a second `status` adds nothing to the repository.
    pub fn throwaway(&self, tree: Oid, parents: &[Oid]) -> Result<Oid> {
        let libgit2 = self.libgit2();
        let parents = parents
            .iter()
            .map(|parent| libgit2.find_commit(parent.0))
            .collect::<Result<Vec<_>, _>>()?;
        // History is walked by date, so it must not seem older than its parents.
        let newest = parents.iter().map(|parent| parent.time().seconds()).max();
        let time = Time::new(newest.unwrap_or(0) + 1, 0);
        let nobody = git2::Signature::new("teamtree", "teamtree@localhost", &time)?;
        let parents: Vec<_> = parents.iter().collect();
        let tree = libgit2.find_tree(tree.0)?;
        let commit = libgit2.commit(None, &nobody, &nobody, "teamtree\n", &tree, &parents)?;
        Ok(Oid(commit))
    }

    /// Writes a throwaway commit with these parents, for a git command that takes only one commit.
    pub fn octopus_commit(&self, commits: &[Oid]) -> Result<Oid> {
        self.throwaway(self.bundle(&[], &[])?, commits)
    }

    /// Writes a commit as the user, and signs it if the checkout's settings say so.
    pub fn commit(
        &self,
        checkout: WorkTree,
        tree: Oid,
        parents: &[Oid],
        message: &str,
    ) -> Result<Oid> {
        commit_tree(checkout, tree, parents)?.input(message).parse()
    }

    /// Makes a commit with the author, date and message of `original`, as a rebase does.
    pub fn copy_commit(
        &self,
        checkout: WorkTree,
        original: Oid,
        tree: Oid,
        parents: &[Oid],
    ) -> Result<Oid> {
        let git = commit_tree(checkout, tree, parents)?;
        let libgit2 = self.libgit2();
        let original = libgit2.find_commit(original.0)?;
        let author = original.author();
        let when = author.when();
        let minutes = when.offset_minutes().abs();
        let date = format!(
            "@{} {}{:02}{:02}",
            when.seconds(),
            when.sign(),
            minutes / 60,
            minutes % 60
        );
        git.env("GIT_AUTHOR_NAME", as_path(author.name_bytes()))
            .env("GIT_AUTHOR_EMAIL", as_path(author.email_bytes()))
            .env("GIT_AUTHOR_DATE", date)
            .input(original.message_raw_bytes())
            .parse()
    }

    /// Asks git itself which paths differ. Each question is a list of `[old, new]` commits, and its
    /// answer holds every path at which any of those pairs differ.
    pub fn paths_changed_by(&self, questions: &[Vec<[Oid; 2]>]) -> Result<Vec<BTreeSet<RepoPath>>> {
        let input: String = questions
            .iter()
            .flatten()
            .map(|[old, new]| format!("{new} {old}\n"))
            .collect();
        let options = [
            "--stdin",
            "--always",
            "-r",
            "-z",
            "--raw",
            "--no-renames",
            "--ignore-submodules=none",
        ];
        let output = self
            .git()
            .arg("diff-tree")
            .args(options)
            .input(input)
            .bytes()?;

        // Each pair starts with a record of its own, and each change is a description and a path.
        let mut records = records(&output).peekable();
        let mut answers = Vec::new();
        for question in questions {
            let mut paths = BTreeSet::new();
            for _ in question {
                records.next();
                while records.next_if(|record| record.starts_with(b":")).is_some() {
                    paths.extend(records.next().map(RepoPath::new));
                }
            }
            answers.push(paths);
        }
        Ok(answers)
    }

    /// Counts the lines added and removed in each file. Both counts are zero for a binary file.
    pub fn line_counts(&self, old: Oid, new: Oid) -> Result<Vec<(RepoPath, usize, usize)>> {
        let trees = [old.to_string(), new.to_string()];
        let output = self
            .git()
            .args(["diff-tree", "-r", "-z", "--numstat", "--no-renames"])
            .args(trees)
            .bytes()?;
        let number = |field: &[u8]| field.to_str_lossy().parse().unwrap_or(0);
        let counts = records(&output).filter_map(|record| {
            let (added, rest) = record.split_once_str("\t")?;
            let (removed, path) = rest.split_once_str("\t")?;
            Some((RepoPath::new(path), number(added), number(removed)))
        });
        Ok(counts.collect())
    }

    /// Lets git print a diff, with the user's pager and colours.
    pub fn show_diff(&self, options: &[String], old: Oid, new: Oid) -> Result<ExitStatus> {
        self.git()
            .arg("diff")
            .args(options)
            .args([old.to_string(), new.to_string()])
            .arg("--")
            .show()
    }

    /// Returns the first lines of a diff, as git prints it without the user's settings.
    /// `folder` goes in front of each name.
    pub fn diff_lines(
        &self,
        [old, new]: [Oid; 2],
        folder: &str,
        most: usize,
    ) -> Result<Vec<String>> {
        let git = self.git().args(["diff-tree", "--patch", "--find-renames"]);
        let git = git.args([
            format!("--src-prefix=a/{folder}"),
            format!("--dst-prefix=b/{folder}"),
        ]);
        let patch = git.args([old.to_string(), new.to_string()]).bytes()?;
        Ok(patch
            .lines()
            .take(most)
            .map(|line| line.to_str_lossy().into_owned())
            .collect())
    }
}
