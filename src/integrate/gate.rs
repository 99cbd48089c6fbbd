//! A violation, in the words that every guard uses for it.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;

use crate::error::Error;
use crate::names::Name;
use crate::ownership::Denial;
use crate::paths::RepoPath;
use crate::store::Teammate;
use crate::text;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Violation {
    pub path: RepoPath,
    #[serde(flatten)]
    pub denial: Denial,
}

/// Names each file and its owner, and says how the teammate can come by it.
pub fn refusal(mate: &Teammate, violations: &[Violation]) -> Option<Error> {
    let name = &mate.name;
    let mut groups: BTreeMap<&Denial, Vec<&RepoPath>> = BTreeMap::new();
    violations.iter().for_each(|violation| {
        groups
            .entry(&violation.denial)
            .or_default()
            .push(&violation.path)
    });
    Error::combine(groups.into_iter().map(|(denial, paths)| {
        let (files, words) = (
            text::list(&paths),
            text::join(paths.iter().map(|path| path.quoted()), " "),
        );
        let claim = format!("To take it: teamtree claim {name} {words}");
        let (why, hint) = match denial {
            Denial::Owned { owner } => (
                format!("{owner} owns it"),
                hand_over_hint(owner, name, &words),
            ),
            Denial::Unowned => (
                "nobody owns it, and it is outside its patterns".into(),
                claim,
            ),
            Denial::Contested { rival } => (
                format!("nobody has claimed it, and {rival} has changed it too"),
                claim,
            ),
            Denial::ReadOnly => (
                "it is read-only".into(),
                format!("To let it write, the lead runs: teamtree up {name} --mode write"),
            ),
        };
        Error::ownership(format!("{name} may not write {files}: {why}")).hint(hint)
    }))
}

/// The start of a git command in the teammate's worktree that takes these paths as they are.
pub fn git_on<'a>(
    mate: &Teammate,
    paths: impl IntoIterator<Item = &'a RepoPath>,
) -> (String, String) {
    let words = text::join(paths.into_iter().map(RepoPath::quoted), " ");
    let literal = if words.contains(['*', '?', '[', '\\']) {
        " --literal-pathspecs"
    } else {
        ""
    };
    (format!("{}{literal}", mate.git_hint()), words)
}

pub fn hand_over_hint(owner: &Name, name: &Name, words: &str) -> String {
    format!("To hand it over, {owner} or the lead runs: teamtree give {name} {words}")
}
