//! Problems with names that differ only in letter case or Unicode form.

use macro_rules_attribute::macro_rules_derive;

use crate::error::{Code, Error};
use crate::hint::Command;
use crate::names::{Branch, Name};
use crate::paths::RepoPath;
use crate::text;

/// Git would keep two names apart that the disk takes for one.
#[macro_rules_derive(super::IntoError)]
pub enum CaseProblem<'a> {
    BranchMisspelled {
        typed: &'a Branch,
        stored: String,
    },
    TwinNames {
        name: &'a Name,
        /// The start of a git command that runs in the teammate's worktree.
        git: Command,
        /// Each of the teammate's new names, with the one that it clashes with.
        pairs: &'a [(RepoPath, RepoPath)],
    },
}

impl CaseProblem<'_> {
    fn describe(self) -> Error {
        match self {
            CaseProblem::BranchMisspelled { typed, stored } => Error::usage(format!(
                "this repository cannot tell the branch {typed} from {stored}"
            ))
            .hint(format!("Write it as {stored}, or choose another name.")),
            CaseProblem::TwinNames { name, git, pairs } => {
                let listed = pairs.iter().map(|(new, old)| format!("{new} beside {old}"));
                let (first_new, _) = &pairs[0];
                Error::new(
                    Code::Conflict,
                    format!(
                        "{name} adds names that this disk cannot tell from others: {}",
                        text::list(listed)
                    ),
                )
                .suggest(
                    "Give each another name, and commit that. For the first",
                    git.args(["mv", "--"])
                        .arg(first_new.as_path())
                        .arg("NEW-NAME"),
                )
            }
        }
    }
}
