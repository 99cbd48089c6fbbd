//! Suggests how to ship by pull request: the remote target, and the `on-push` line for its host.
//!
//! The host's name tells which program opens a pull request there. A company's own host may have
//! any name, and then a login of `tea` or the repository's CI files tell.

use super::files::Project;
use crate::config::ForgeKind;
use crate::error::Result;
use crate::forge::{Address, is_known_to_tea, kind_of_host};
use crate::git::{RemoteBranch, Repo};
use crate::names::Branch;

/// How a pull request is opened on one kind of forge.
struct PullRequestCommand {
    kind: ForgeKind,
    /// Files and folders that only such a forge reads.
    files: &'static [&'static str],
    /// The command, up to the option for the body.
    command: &'static str,
}

/// Gitea reads `.github` too, so GitHub comes last.
///
/// None of the commands has `--fill`. With it, `glab` pushes the worktree's own branch, and `gh`
/// needs a local branch, which `push --together` does not make.
const OPENERS: [PullRequestCommand; 3] = [
    PullRequestCommand {
        kind: ForgeKind::Gitea,
        files: &[".gitea", ".forgejo"],
        command: r#"tea pulls create --head "$TEAMTREE_HEAD" --base "$TEAMTREE_BASE_BRANCH" --description"#,
    },
    PullRequestCommand {
        kind: ForgeKind::GitLab,
        files: &[".gitlab", ".gitlab-ci.yml"],
        command: r#"glab mr create --yes -s "$TEAMTREE_BRANCH" -b "$TEAMTREE_BASE_BRANCH" --description"#,
    },
    PullRequestCommand {
        kind: ForgeKind::GitHub,
        files: &[".github"],
        command: r#"gh pr create --head "$TEAMTREE_HEAD" --base "$TEAMTREE_BASE_BRANCH" --body"#,
    },
];
const BODY_AND_TITLE: &str = r#""$TEAMTREE_BODY" --title "$TEAMTREE_TITLE""#;

/// The two settings that turn pull requests on.
pub struct Suggestion {
    pub into: Branch,
    /// There is none for a host of an unknown kind.
    pub on_push: Option<String>,
}

/// Makes a suggestion if the lead's branch has an upstream, or the repository has an `origin`.
pub fn suggest(repo: &Repo, project: &Project, branch: &Branch) -> Result<Option<Suggestion>> {
    let target = repo.remote_of(branch)?.unwrap_or(RemoteBranch {
        remote: "origin".into(),
        branch: branch.clone(),
    });
    let Some(url) = repo.url_of(&target.remote)?.map(|url| url.to_lowercase()) else {
        return Ok(None);
    };
    let opener = Address::of(&url).and_then(|address| opener_for(&address, project));
    Ok(Some(Suggestion {
        into: target.tracking(),
        on_push: opener.map(|opener| format!("{} {BODY_AND_TITLE}", opener.command)),
    }))
}

fn opener_for(address: &Address, project: &Project) -> Option<&'static PullRequestCommand> {
    let is_tracked = |path: &&str| project.has(path) || !project.files_in(path).is_empty();
    let mut kind = kind_of_host(address.host);
    if kind.is_none() && is_known_to_tea(address, project.top) {
        kind = Some(ForgeKind::Gitea);
    }
    OPENERS.iter().find(|opener| match kind {
        Some(kind) => opener.kind == kind,
        None => opener.files.iter().any(is_tracked),
    })
}
