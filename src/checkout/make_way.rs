//! Takes out what is nobody's work from where a commit is about to write.
//!
//! Git would refuse to overwrite a carried `.env.local` that the target now tracks, or a lock file that
//! `setup` has changed. [`refresh`](super::refresh) makes them again where they still fit.

use std::collections::BTreeSet;

use crate::error::Result;
use crate::git::{Head, Oid, Repo};
use crate::inventory::{Baseline, Fate, Occasion, fate};
use crate::paths::RepoPath;
use crate::store::{Worktree, set_aside};
use crate::system::disk;
use crate::team::Repository;

fn fate_of(baseline: &Baseline, worktree: &Worktree, path: &RepoPath, is_tracked: bool) -> Fate {
    let top = &worktree.path;
    let kind = baseline
        .kind_of_copy(top, &worktree.lead, path)
        .or_else(|| baseline.kind_if_not_work(top, path, is_tracked));
    kind.map_or(Fate::Leave, |kind| fate(kind, Occasion::MakeWay))
}

/// Tells whether [`make_way`] would take a path out of a worktree that is at `head`.
pub fn makes_way(
    repo: &Repo,
    baseline: &Baseline,
    worktree: &Worktree,
    head: Oid,
    path: &RepoPath,
) -> bool {
    repo.file_entry(head, path)
        .is_ok_and(|entry| fate_of(baseline, worktree, path, entry.is_some()) != Fate::Leave)
}

/// Makes way for a move of the branch that writes these paths.
pub fn make_way(repository: &Repository, worktree: &Worktree, paths: &[RepoPath]) -> Result<()> {
    let (git_dir, top) = (repository.git_dir_of(worktree)?, &worktree.path);
    let baseline = Baseline::read(&git_dir)?;
    let head = Head::read(&git_dir.path)?.commit.unwrap_or(worktree.base);
    let mut in_the_way: BTreeSet<RepoPath> = paths.iter().flat_map(RepoPath::folders).collect();
    in_the_way.extend(paths.iter().cloned());
    in_the_way.extend(
        paths
            .iter()
            .flat_map(|path| baseline.copies_in(path))
            .cloned(),
    );

    let id = set_aside::new_id(&worktree.name);
    let (mut to_check_out, mut gone_copies) = (Vec::new(), Vec::new());
    for path in in_the_way {
        let is_tracked = repository.git()?.file_entry(head, &path)?.is_some();
        match fate_of(&baseline, worktree, &path, is_tracked) {
            Fate::Leave | Fate::Rescue => {}
            Fate::Delete if is_tracked => to_check_out.push(path.clone()),
            Fate::Delete => {
                disk::remove_all(&top.join(&path))?;
                disk::remove_empty_folders(top, &path);
            }
            Fate::SetAside => {
                set_aside::put(&repository.store, &id, top, std::slice::from_ref(&path))?;
                disk::remove_empty_folders(top, &path);
            }
        }
        if baseline.has_copy(&path) && disk::metadata_in(top, &path)?.is_none() {
            gone_copies.push(path);
        }
    }
    if !gone_copies.is_empty() {
        Baseline::update(&git_dir, |baseline| {
            for path in &gone_copies {
                baseline.forget_copy(path);
            }
        })?;
    }
    if to_check_out.is_empty() {
        return Ok(());
    }
    worktree.work_tree().stop_hiding(&to_check_out)?;
    worktree.work_tree().check_out_paths(&to_check_out)
}
