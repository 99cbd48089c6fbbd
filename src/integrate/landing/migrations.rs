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
use crate::problem::Merge;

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
        let is_date = number.len() > MOST_DIGITS || rest.starts_with(|c: char| c.is_ascii_digit());
        let parts = number.split(['_', '.']).map(|part| part.parse().ok());
        Some(Migration {
            name: name.to_owned(),
            number: parts.collect::<Option<_>>().filter(|_| !is_date)?,
            title: rest.split('.').next()?.to_owned(),
        })
    }

    fn renumbered(&self, number: u32) -> String {
        let is_digit = |c: char| c.is_ascii_digit();
        let start = self.name.find(is_digit).unwrap_or_default();
        let rest = self.name[start..].trim_start_matches(is_digit);
        let width = self.name.len() - start - rest.len();
        format!("{}{number:0width$}{rest}", &self.name[..start])
    }
}

/// Refuses a step that adds a number which `before` has gained since the teammate started.
pub(super) fn check(repo: &Repo, before: Oid, step: &LandingStep) -> Result<()> {
    let folders = step.paths.iter().flat_map(RepoPath::folders);
    for folder in BTreeSet::from_iter(folders.filter(crate::tools::is_of_migrations)) {
        let merged = list(repo, step.tree, &folder)?;
        let [earlier, at_start] = [before, step.mate.base].map(|it| list(repo, it, &folder));
        let (earlier, at_start) = (earlier?, at_start?);
        let is_in = |list: &[Migration], one: &Migration| list.iter().any(|it| it.name == one.name);
        for new in merged.iter().filter(|it| !is_in(&earlier, it)) {
            let clashes = |it: &&Migration| {
                it.number == new.number
                    && it.title != new.title
                    && is_in(&earlier, it)
                    && !is_in(&at_start, it)
            };
            // Django lets two branches stand, once a later migration merges them.
            let is_joined =
                |it: &Migration| it.number > new.number && it.title.starts_with("merge");
            if let Some(rival) = merged
                .iter()
                .find(clashes)
                .filter(|_| !merged.iter().any(is_joined))
            {
                let highest = earlier
                    .iter()
                    .map(|it| it.number[0])
                    .max()
                    .unwrap_or_default();
                let shift = highest + 1 - new.number[0];
                // The teammate's later migrations move too, so that they stay in order.
                let own = merged
                    .iter()
                    .filter(|it| !is_in(&earlier, it) && it.number >= new.number);
                let rename = |it: &Migration| {
                    (
                        folder.join(&it.name),
                        folder.join(it.renumbered(it.number[0] + shift)),
                    )
                };
                return Err(Merge::SameMigrationNumber {
                    name: &step.mate.name,
                    git: step.mate.git_command(),
                    rival: folder.join(&rival.name),
                    renames: own.map(rename).collect(),
                }
                .into());
            }
        }
    }
    Ok(())
}

fn list(repo: &Repo, tree: Oid, folder: &RepoPath) -> Result<Vec<Migration>> {
    let Some(entry) = repo.entry(tree, folder)?.filter(|it| it.is_folder()) else {
        return Ok(Vec::new());
    };
    let entries = repo.top_entries(entry.oid)?.into_iter();
    Ok(entries
        .filter_map(|(name, _)| Migration::parse(name.as_bytes()))
        .collect())
}
