//! Refusals: what a teammate may not write or land, and the commands that get it past that.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;

use crate::carry::Manifest;
use crate::error::{Error, Result};
use crate::git::{Oid, Repo};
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
    violations.iter().for_each(|violation| groups.entry(&violation.denial).or_default().push(&violation.path));
    Error::combine(groups.into_iter().map(|(denial, paths)| {
        let (files, words) = (text::list(&paths), text::join(paths.iter().map(|path| path.quoted()), " "));
        let claim = format!("To take it: teamtree claim {name} {words}");
        let (why, hint) = match denial {
            Denial::Owned { owner } => (
                format!("{owner} owns it"),
                format!("To hand it over, {owner} or the lead runs: teamtree give {name} {words}"),
            ),
            Denial::Unowned => ("nobody owns it, and it is outside its patterns".into(), claim),
            Denial::Contested { rival } => (format!("nobody has claimed it, and {rival} has changed it too"), claim),
            Denial::ReadOnly => {
                ("it is read-only".into(), format!("To let it write, the lead runs: teamtree up {name} --mode write"))
            }
        };
        Error::ownership(format!("{name} may not write {files}: {why}")).hint(hint)
    }))
}

/// The start of a git command in the teammate's worktree that takes these paths as they are.
pub fn git_on<'a>(mate: &Teammate, paths: impl IntoIterator<Item = &'a RepoPath>) -> (String, String) {
    let words = text::join(paths.into_iter().map(RepoPath::quoted), " ");
    let literal = if words.contains(['*', '?', '[', '\\']) { " --literal-pathspecs" } else { "" };
    (format!("{}{literal}", mate.git_hint()), words)
}

/// The commands that make a teammate's changes to these files as if they had never been made.
pub fn take_back(
    mate: &Teammate,
    baseline: Oid,
    committed: &[&RepoPath],
    edited: &[&RepoPath],
    new: &[&RepoPath],
) -> String {
    let on = |paths: &[&RepoPath], command: &str| {
        let (git, words) = git_on(mate, paths.iter().copied());
        (!paths.is_empty()).then(|| format!("{git} {command} -- {words}"))
    };
    let commands = [
        on(new, "clean --force -d"),
        on(edited, "restore --source=HEAD --staged --worktree"),
        on(committed, &format!("restore --source={} --staged --worktree", baseline.short())),
        on(committed, "commit -m 'Take back changes outside my files'"),
    ];
    format!("To drop those changes: {}", text::join(commands.into_iter().flatten(), " && "))
}

/// Refuses a branch on which any commit that the target lacks holds a carried file.
pub fn check_secrets(
    repo: &Repo,
    mate: &Teammate,
    manifest: &Manifest,
    target: Oid,
    tip: Oid,
) -> Result<Option<Error>> {
    if manifest.paths().next().is_none() {
        return Ok(None);
    }
    let (mut leaked, mut last_clean) = (Vec::new(), None);
    for commit in repo.commits_only_in(tip, &[target])? {
        let parent = repo.parents(commit)?.first().copied().unwrap_or(target);
        for path in repo.changed_paths(parent, commit)? {
            if manifest.has(&path)
                && !leaked.contains(&path)
                && repo.file_entry(commit, &path)?.is_some()
                && repo.file_entry(target, &path)?.is_none()
            {
                leaked.push(path);
                last_clean.get_or_insert(parent);
            }
        }
    }
    Ok(last_clean.map(|clean| {
        let ((git, words), name) = (git_on(mate, &leaked), &mate.name);
        let commands = [
            format!("{git} reset --soft {}", clean.short()),
            format!("{git} rm --quiet --cached --ignore-unmatch -- {words}"),
            format!("{git} commit --allow-empty -m 'Work of {name}'"),
        ];
        Error::ownership(format!(
            "{name} has committed {}, which was carried in and must stay out of history",
            text::list(&leaked)
        ))
        .hint(format!("To make its commits again without it: {}", commands.join(" && ")))
    }))
}
