//! Stops a merge that would give two migrations the same number.
//!
//! ```text
//! api adds db/migrations/0003_orders.sql
//! web adds db/migrations/0003_search.sql
//! ```
//!
//! Git merges these without a conflict. The migration tool then refuses to run, or skips one.

use std::collections::BTreeSet;

use bstr::ByteSlice;

use super::LandingStep;
use crate::error::Result;
use crate::git::{Oid, Repo};
use crate::paths::RepoPath;
use crate::problem::MergeProblem;

/// Longer numbers are dates, and are nobody's "next number".
const MOST_DIGITS: usize = 6;

/// A file or folder with a name such as `0003_orders.up.sql` or `V3__orders.sql`.
struct Migration {
    name: String,
    /// Flyway's `V3_1__orders.sql` has two parts.
    number: Vec<u32>,
    /// The rest of the name up to its first dot, which a migration's `up` and `down` have in common.
    title: String,
}

impl Migration {
    fn parse(name: &[u8]) -> Option<Migration> {
        let name = name.to_str().ok()?;
        let (number, rest) = match name.strip_prefix('V') {
            Some(rest) => rest.split_once("__")?,
            None => name.split_once(['_', '-'])?,
        };
        let is_date = number.len() > MOST_DIGITS
            || rest.starts_with(|character: char| character.is_ascii_digit());
        if is_date {
            return None;
        }
        let parts = number.split(['_', '.']).map(|part| part.parse().ok());
        Some(Migration {
            name: name.to_owned(),
            number: parts.collect::<Option<_>>()?,
            title: rest.split('.').next()?.to_owned(),
        })
    }

    fn is_in(&self, migrations: &[Migration]) -> bool {
        migrations.iter().any(|other| other.name == self.name)
    }

    fn renumbered(&self, number: u32) -> String {
        let is_digit = |character: char| character.is_ascii_digit();
        let start = self.name.find(is_digit).unwrap_or_default();
        let rest = self.name[start..].trim_start_matches(is_digit);
        let width = self.name.len() - start - rest.len();
        format!("{}{number:0width$}{rest}", &self.name[..start])
    }
}

/// Refuses a step that adds a number which `before` has gained since the teammate started.
pub(super) fn check(repo: &Repo, before: Oid, step: &LandingStep) -> Result<()> {
    let folders: BTreeSet<RepoPath> = step
        .paths
        .iter()
        .flat_map(RepoPath::folders)
        .filter(crate::tools::is_of_migrations)
        .collect();
    for folder in folders {
        check_folder(repo, before, step, &folder)?;
    }
    Ok(())
}

fn check_folder(repo: &Repo, before: Oid, step: &LandingStep, folder: &RepoPath) -> Result<()> {
    let merged = migrations_in(repo, step.tree, folder)?;
    let earlier = migrations_in(repo, before, folder)?;
    let at_start = migrations_in(repo, step.teammate.base, folder)?;
    let added: Vec<&Migration> = merged
        .iter()
        .filter(|migration| !migration.is_in(&earlier))
        .collect();
    for new in &added {
        let clashes = |other: &&Migration| {
            other.number == new.number
                && other.title != new.title
                && other.is_in(&earlier)
                && !other.is_in(&at_start)
        };
        // Django lets two branches stand, once a later migration merges them.
        let joins_branches =
            |later: &Migration| later.number > new.number && later.title.starts_with("merge");
        if let Some(rival) = merged.iter().find(clashes)
            && !merged.iter().any(joins_branches)
        {
            let highest = earlier
                .iter()
                .map(|migration| migration.number[0])
                .max()
                .unwrap_or_default();
            let shift = highest + 1 - new.number[0];
            // The teammate's later migrations move too, so that they stay in order.
            let to_move = added
                .iter()
                .filter(|migration| migration.number >= new.number);
            let renames = to_move.map(|migration| {
                let new_name = migration.renumbered(migration.number[0] + shift);
                (folder.join(&migration.name), folder.join(new_name))
            });
            return Err(MergeProblem::SameMigrationNumber {
                name: &step.teammate.name,
                git: step.teammate.git_command(),
                rival: folder.join(&rival.name),
                renames: renames.collect(),
            }
            .into());
        }
    }
    Ok(())
}

fn migrations_in(repo: &Repo, tree: Oid, folder: &RepoPath) -> Result<Vec<Migration>> {
    let Some(entry) = repo.entry(tree, folder)?.filter(|entry| entry.is_folder()) else {
        return Ok(Vec::new());
    };
    let entries = repo.top_entries(entry.oid)?.into_iter();
    Ok(entries
        .filter_map(|(name, _)| Migration::parse(name.as_bytes()))
        .collect())
}
