//! Builds the command that runs a program for a teammate.
//!
//! Any program gets the worktree and the teammate's variables. An agent host also gets what its
//! `launch_args` says it needs there, so `codex` becomes `codex --no-daemon --add-dir=…`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::error::Result;
use crate::git::Head;
use crate::hosts::{Allowed, Host, HostWorktree, RunMode};
use crate::paths::RepoPath;
use crate::store::{State, Store, Teammate};
use crate::system::processes::Reach;
use crate::system::program::{self, IfNewer};
use crate::system::{child, disk, processes};
use crate::team::{Repository, WorktreeGitDir};

/// Builds the command for any program. `words` has the program first.
pub fn plain(state: &State, teammate: &Teammate, words: &[OsString]) -> Command {
    let mut command = child::command(&words[0], &teammate.folder());
    command.args(&words[1..]).envs(teammate.environment(state));
    command
}

/// Every process that an agent starts inherits this variable, which holds the teammate's id.
pub const MARK: &str = "TEAMTREE_AGENT";

/// Marks a command as the teammate's agent.
pub fn mark(command: &mut Command, teammate: &Teammate) {
    command.env(MARK, teammate.id.to_string());
}

/// Tells whether an agent has started this process.
pub fn is_inside_one() -> bool {
    std::env::var_os(MARK).is_some()
}

/// Ends what the teammate's agent has left running. `session` is that of its supervisor.
///
/// A daemon that has left both that session and the worktree, such as Gradle's, may be serving
/// others by now, and stays. A daemon that was started in the fence could only fail them,
/// so it is ended wherever it is.
pub fn end_leftovers(state: &State, teammate: &Teammate, session: Option<u32>) {
    let reach = if state.settings(teammate).fence {
        Reach::Everywhere
    } else {
        Reach::Near {
            folder: teammate.home(),
            session,
        }
    };
    processes::end_marked(format!("{MARK}={}", teammate.id).as_ref(), reach);
}

/// Returns the checkout that has the repository in it, from which hosts take their trust.
pub fn main_checkout(repository: &Repository, lead_folder: &Path) -> PathBuf {
    let is_plain = repository
        .set
        .as_ref()
        .is_some_and(|set| set.layout.is_plain());
    match repository.here.common.parent() {
        Some(checkout) if !is_plain => checkout.to_owned(),
        _ => lead_folder.to_owned(),
    }
}

/// Builds the command for an agent host. `words` has the program first.
pub fn for_host(
    repository: &Repository,
    state: &State,
    teammate: &Teammate,
    host: Host,
    attendance: RunMode,
    words: &[OsString],
) -> Result<Command> {
    program::keep(IfNewer::Stays)?;
    let (lead, folder) = (teammate.lead_folder(), teammate.folder());
    let is_plain = teammate.keeps_plain_folder();
    let worktrees_beside: Vec<PathBuf> = teammate
        .neighbours()
        .into_iter()
        .map(|(_, path)| path)
        .filter(|path| !path.starts_with(&folder))
        .collect();
    disk::create_folder(&teammate.out())?;
    let place = HostWorktree {
        lead: &lead,
        worktree: &folder,
        is_plain,
        other_folders: [vec![teammate.out()], worktrees_beside].concat(),
        git_folders: repository
            .ask_each(state, teammate, |repository, _, teammate| {
                git_folders(repository, teammate)
            })?
            .concat(),
        main_checkout: &main_checkout(repository, &lead),
        caches: repository.store.path(Store::TOOL_CACHES),
        notes: repository.git_dir_of(teammate)?.note(""),
        allowed: Allowed::of(state, teammate),
        attendance,
        deserves_leads_trust: unseen_host_settings(repository, teammate)?.is_empty(),
    };
    let invocation = (host.launch_args)(&place, &words[1..])?;
    let mut command = plain(state, teammate, &words[..1]);
    command
        .args(invocation.arguments)
        .envs(invocation.variables);
    Ok(command)
}

/// Lists the folders in git's directory that a commit, a claim or a sync writes in.
///
/// It makes those that are missing, since git removes the empty ones when it packs refs.
fn git_folders(repository: &Repository, teammate: &Teammate) -> Result<Vec<PathBuf>> {
    let common = &repository.here.common;
    let WorktreeGitDir { path: git_dir } = repository.git_dir_of(teammate)?;
    let mut folders = vec![git_dir];
    // `try` registers a worktree, and `send` writes in another teammate's notes.
    let mut names = Vec::from(["objects", "worktrees", Store::FOLDER].map(PathBuf::from));
    if common.join("reftable").is_dir() {
        names.push("reftable".into());
    } else {
        let own_branch = PathBuf::from(teammate.branch().reference());
        for refs in [
            Path::new("refs/heads/teamtree"),
            own_branch.parent().unwrap_or(&own_branch),
        ] {
            names.extend([refs.to_owned(), Path::new("logs").join(refs)]);
        }
        names.push("refs/teamtree".into());
    }
    if repository.git()?.config()?.is_on("rerere.enabled") || common.join("rr-cache").is_dir() {
        names.push("rr-cache".into());
    }
    if common.join("lfs").is_dir() {
        names.push("lfs".into());
    }
    for folder in names.iter().map(|name| common.join(name)) {
        disk::create_folder(&folder)?;
        if !folders.contains(&folder) {
            folders.push(folder);
        }
    }
    Ok(folders)
}

/// Lists the files with settings for a host that someone else may have put in the worktree.
///
/// A teammate without `setup` may be on a stranger's code, such as a pull request. A host that
/// starts there would run the stranger's hooks and plugins, with the trust that the user has given
/// to the lead checkout.
pub fn unseen_host_settings(repository: &Repository, teammate: &Teammate) -> Result<Vec<RepoPath>> {
    if teammate.runs_commands {
        return Ok(Vec::new());
    }
    let repo = repository.git()?;
    let lead_commit = Head::read(&repository.lead_of(teammate)?.git_dir)?.commit;
    let bases = match lead_commit {
        Some(commit) => repo.merge_bases(commit, teammate.base)?,
        None => Vec::new(),
    };
    let mut changed = match bases.first() {
        Some(base) => repo.changed_paths(*base, teammate.base)?,
        None => repo.files(teammate.base)?,
    };
    // A link in the place of `.github` changes `.github/hooks` too, and case may not count.
    let is_for_host = |path: &RepoPath| {
        let path = RepoPath::new(path.as_bytes().to_ascii_lowercase());
        let mut known = Host::all().flat_map(|host| host.project_files);
        known.any(|known| {
            let known = RepoPath::new(*known);
            path.is_within(&known) || known.is_within(&path)
        })
    };
    changed.retain(is_for_host);
    Ok(changed)
}
