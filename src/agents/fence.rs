//! Works out a teammate's fence, which keeps a shell from writing in other checkouts.
//!
//! The edit guard sees only a host's edit tools, so `echo x > LEAD/file` would get past it. The
//! fence closes the lead checkout, every other worktree, and the folders beside the lead that `up`
//! has linked. It leaves git's directory open, since a commit writes there.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::checkout::siblings;
use crate::error::Result;
use crate::git::Location;
use crate::hosts::{Fencing, Host};
use crate::inventory::Baseline;
use crate::store::{State, Store, Teammate};
use crate::system::disk;
use crate::system::fence::Fence;
use crate::team::Repository;
use crate::tools;

/// Fences this thread, and with it the command, which is still to be started.
pub fn raise(
    repository: &Repository,
    state: &State,
    teammate: &Teammate,
    command: &mut Command,
) -> Result<()> {
    let closed = repository.ask_each(state, teammate, other_checkouts)?;
    let open = repository.ask_each(state, teammate, |repository, _, teammate| {
        own_folders(repository, teammate)
    })?;
    let fence = Fence {
        closed: closed.concat(),
        open: open.concat(),
    };
    if fence.is_on_the_way(&disk::resolve(&std::env::temp_dir())) {
        let own_temp = repository.git_dir_of(teammate)?.note("tmp");
        disk::create_private_folder(&own_temp)?;
        command.env("TMPDIR", own_temp);
    }
    keep_daemons_apart(repository, teammate, command);
    fence.raise()
}

/// Gives the command build daemons that nobody else finds.
///
/// A daemon that starts in the fence stays in it, and would fail the lead's builds. A daemon that
/// runs outside would write past the fence.
fn keep_daemons_apart(repository: &Repository, teammate: &Teammate, command: &mut Command) {
    let folder = repository.store.path(Store::TOOL_CACHES);
    for (variable, template) in tools::all().flat_map(|tool| &tool.own_daemon) {
        let declared = command
            .get_envs()
            .find(|(name, _)| *name == variable.as_str());
        let old = match declared {
            Some((_, value)) => value.map(ToOwned::to_owned),
            None => std::env::var_os(variable),
        };
        let value = template
            .replace("{id}", &teammate.id.to_string())
            .replace("{folder}", &folder.to_string_lossy())
            .replace("{old}", &old.unwrap_or_default().to_string_lossy());
        command.env(variable, value.trim_start());
    }
}

/// Says why an agent on this host will run without the fence, if it will.
pub fn obstacle(host: Option<Host>, teammate: &Teammate) -> Option<String> {
    if let Some(host) = host
        && (host.fencing)(&teammate.folder()) == Fencing::OwnSandbox
    {
        let host = host.name;
        return Some(format!(
            "{host} runs without the fence. Its own sandbox takes that place."
        ));
    }
    if Fence::check_support().is_ok() {
        return None;
    }
    Some("Agents run without the fence, which needs Linux 6.2 or later, with Landlock on.".into())
}

fn other_checkouts(
    repository: &Repository,
    state: &State,
    teammate: &Teammate,
) -> Result<Vec<PathBuf>> {
    let common = &repository.here.common;
    let git_dirs = repository.git()?.worktree_git_dirs()?;
    let mut tops: Vec<PathBuf> = git_dirs
        .iter()
        .filter_map(|git_dir| Location::registered_top(git_dir))
        .collect();
    tops.extend(
        state
            .teams
            .iter()
            .map(|team_settings| team_settings.lead.to_path_buf()),
    );
    if common.ends_with(".git")
        && let Some(main) = common.parent()
    {
        tops.push(main.to_owned());
    }
    for link in siblings::recorded(teammate.root())? {
        tops.push(disk::resolve(&link));
    }
    if teammate.multi_repo.is_some() {
        tops.extend(
            state
                .worktrees()
                .map(|worktree| worktree.home().to_owned())
                .chain([teammate.lead_folder()]),
        );
        let beside = disk::children(teammate.path.parent().unwrap_or(&teammate.path))?;
        let links = beside
            .iter()
            .filter(|path| path.is_symlink() && path.join(".git").exists());
        tops.extend(links.map(|link| disk::resolve(link)));
    }
    let is_own = |top: &PathBuf| *top == *teammate.path || *top == teammate.home();
    tops.retain(|top| !is_own(top) && top != common && !top.starts_with(teammate.out()));
    Ok(tops)
}

fn own_folders(repository: &Repository, teammate: &Teammate) -> Result<Vec<PathBuf>> {
    let mut open = vec![
        teammate.home().to_owned(),
        teammate.out(),
        repository.here.common.clone(),
    ];
    // The links that `[carry] link` has asked for lead into the lead checkout.
    let git_dir = repository.git_dir_of(teammate)?;
    let places = [
        (
            git_dir.clone(),
            teammate.lead.to_path_buf(),
            teammate.path.to_path_buf(),
        ),
        (
            crate::carry::folder::notes(&git_dir),
            teammate.lead_folder(),
            teammate.folder(),
        ),
    ];
    for (notes, lead, worktree) in places {
        let baseline = Baseline::read(&notes)?;
        let linked = baseline
            .copies
            .keys()
            .filter(|path| links_to(&worktree.join(path), &lead.join(path)));
        open.extend(linked.map(|path| lead.join(path)));
    }
    Ok(open)
}

fn links_to(link: &Path, target: &Path) -> bool {
    disk::read_link(link).is_ok_and(|found| found == target)
}
