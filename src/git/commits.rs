//! History: walking it and adding to it.

use std::process::ExitStatus;

use bstr::ByteSlice;
use git2::{Signature, Sort, Time};

use super::command::records;
use super::{Oid, Repo, WorkTree, found};
use crate::error::Result;
use crate::paths::RepoPath;

impl Repo {
    /// Whether `commit` is `tip` or one of its ancestors. One that is gone is neither.
    pub fn contains(&self, tip: Oid, commit: Oid) -> Result<bool> {
        Ok(tip == commit
            || found(self.library().graph_descendant_of(tip.0, commit.0))? == Some(true))
    }

    pub fn merge_bases(&self, a: Oid, b: Oid) -> Result<Vec<Oid>> {
        let bases = found(self.library().merge_bases(a.0, b.0))?;
        Ok(bases
            .iter()
            .flat_map(|bases| bases.iter().copied().map(Oid))
            .collect())
    }

    /// Whether `a` and `b` have a commit in common that `known` lacks.
    pub fn share_beyond(&self, a: Oid, b: Oid, known: Oid) -> Result<bool> {
        Ok(self
            .merge_bases(a, b)?
            .iter()
            .any(|fork| !self.contains(known, *fork).unwrap_or(true)))
    }

    /// The commits of `tip` that none of `others` has, parents first.
    pub fn commits_only_in(&self, tip: Oid, others: &[Oid]) -> Result<Vec<Oid>> {
        let library = self.library();
        let mut walk = library.revwalk()?;
        walk.set_sorting(Sort::TOPOLOGICAL | Sort::REVERSE)?;
        walk.push(tip.0)?;
        others.iter().try_for_each(|other| walk.hide(other.0))?;
        walk.map(|commit| Ok(Oid(commit?))).collect()
    }

    pub fn parents(&self, commit: Oid) -> Result<Vec<Oid>> {
        Ok(self
            .library()
            .find_commit(commit.0)?
            .parent_ids()
            .map(Oid)
            .collect())
    }

    /// The paths at which it differs from its first parent, if it has one.
    pub fn touched_by(&self, commit: Oid) -> Result<Vec<RepoPath>> {
        self.changed_paths(
            self.parents(commit)?.first().copied().unwrap_or(commit),
            commit,
        )
    }

    pub fn author_date(&self, commit: Oid) -> Result<i64> {
        Ok(self
            .library()
            .find_commit(commit.0)?
            .author()
            .when()
            .seconds())
    }

    pub fn subject(&self, commit: Oid) -> Result<String> {
        Ok(self
            .library()
            .find_commit(commit.0)?
            .summary_bytes()
            .unwrap_or_default()
            .to_str_lossy()
            .into_owned())
    }

    /// A commit that only serves to join histories. The same input gives the same commit, so
    /// asking for `status` again adds nothing to the repository.
    pub fn throwaway(&self, tree: Oid, parents: &[Oid]) -> Result<Oid> {
        let library = self.library();
        let parents = parents
            .iter()
            .map(|parent| library.find_commit(parent.0))
            .collect::<Result<Vec<_>, _>>()?;
        // History is walked by date, so it must not seem older than its parents.
        let time = Time::new(
            parents
                .iter()
                .map(|parent| parent.time().seconds())
                .max()
                .unwrap_or(0)
                + 1,
            0,
        );
        let nobody = Signature::new("teamtree", "teamtree@localhost", &time)?;
        let parents: Vec<_> = parents.iter().collect();
        Ok(Oid(library.commit(
            None,
            &nobody,
            &nobody,
            "teamtree\n",
            &library.find_tree(tree.0)?,
            &parents,
        )?))
    }

    /// A throwaway commit with the same files, and these in its history too.
    pub fn graft(&self, commit: Oid, others: &[Oid]) -> Result<Oid> {
        self.throwaway(self.tree_of(commit)?, &[&[commit], others].concat())
    }

    /// One commit that has all of these in its history, for git's ranges that take only one.
    pub fn tie(&self, commits: &[Oid]) -> Result<Oid> {
        self.throwaway(self.bundle(&[], &[])?, commits)
    }

    /// A commit by the user, signed if the checkout's settings say so.
    pub fn commit(
        &self,
        checkout: WorkTree,
        tree: Oid,
        parents: &[Oid],
        message: &str,
    ) -> Result<Oid> {
        // Unlike `git commit`, `commit-tree` does not read this setting.
        let sign = checkout.config()?.is_on("commit.gpgsign").then_some("-S");
        let parents = parents
            .iter()
            .flat_map(|parent| ["-p".to_owned(), parent.to_string()]);
        checkout
            .git()
            .arg("commit-tree")
            .args(sign)
            .args(parents)
            .arg(tree.to_string())
            .input(message)
            .oid()
    }

    /// Lines added and removed in each file; none for a binary one.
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
    pub fn show_diff(&self, options: &[&str], old: Oid, new: Oid) -> Result<ExitStatus> {
        self.git()
            .arg("diff")
            .args(options)
            .args([old.to_string(), new.to_string()])
            .arg("--")
            .show()
    }
}
