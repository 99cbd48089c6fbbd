//! Suggests how to ship by pull request: the remote target, and the `on-push` line for its host.
//!
//! The host's name tells which program opens a pull request there. A company's own host may have
//! any name, and then the repository's CI files tell.

use super::files::Project;
use crate::error::Result;
use crate::git::{RemoteBranch, Repo};
use crate::names::Branch;
use crate::remote::address::Address;

/// A kind of host for repositories.
struct Forge {
    /// One of these words is in the name of such a host.
    host_words: &'static [&'static str],
    /// Files and folders that only such a host reads.
    files: &'static [&'static str],
    /// The command that opens a pull request, but for its title.
    open: &'static str,
}

/// Gitea reads `.github` too, so GitHub comes last.
///
/// None of the commands has `--fill`. With it, `glab` pushes the worktree's own branch, and `gh`
/// needs a local branch, which `push --together` does not make.
const FORGES: [Forge; 3] = [
    Forge {
        host_words: &["gitea", "forgejo", "codeberg"],
        files: &[".gitea", ".forgejo"],
        open: r#"tea pulls create --head "$TEAMTREE_HEAD" --base "$TEAMTREE_BASE_BRANCH""#,
    },
    Forge {
        host_words: &["gitlab"],
        files: &[".gitlab", ".gitlab-ci.yml"],
        open: r#"glab mr create --yes -s "$TEAMTREE_BRANCH" -b "$TEAMTREE_BASE_BRANCH" --description """#,
    },
    Forge {
        host_words: &["github"],
        files: &[".github"],
        open: r#"gh pr create --head "$TEAMTREE_HEAD" --base "$TEAMTREE_BASE_BRANCH" --body """#,
    },
];
const TITLE: &str = r#"--title "$(git log -1 --first-parent --no-merges --format=%s)""#;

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
    let forge = Address::of(&url).and_then(|address| forge_at(address.host, project));
    Ok(Some(Suggestion {
        into: target.tracking(),
        on_push: forge.map(|forge| format!("{} {TITLE}", forge.open)),
    }))
}

fn forge_at(host: &str, project: &Project) -> Option<&'static Forge> {
    let is_named = |forge: &&Forge| forge.host_words.iter().any(|word| host.contains(word));
    let is_tracked = |path: &&str| project.has(path) || !project.files_in(path).is_empty();
    let has_files = |forge: &&Forge| forge.files.iter().any(is_tracked);
    FORGES
        .iter()
        .find(is_named)
        .or(FORGES.iter().find(has_files))
}
