//! Dating new files back.
//!
//! Git hashes a file that is no older than its index on every `status`, until one rewrites the
//! index. teamtree's never does, since an agent may be committing.

use std::fs::File;
use std::time::{Duration, SystemTime};

use super::fast::Site;
use crate::error::Result;
use crate::git::index::{Index, Stat};
use crate::paths::as_path;
use crate::system::disk;

/// Git may compare whole seconds.
pub fn just_before() -> SystemTime {
    SystemTime::now() - Duration::from_secs(2)
}

/// Dates back what git wrote in the second of its index. Nobody else has been in the worktree yet.
pub fn settle(site: &Site, oid_width: usize) -> Result<()> {
    let file = site.admin.0.join("index");
    let Some((index, meta)) = Index::read(&file, oid_width)?
        .filter(Index::is_whole)
        .zip(disk::metadata(&file)?)
    else {
        return Ok(());
    };
    let ((second, _), earlier) = (Stat::of(&meta).modified(), just_before());
    let date_back = |n: usize| {
        let path = site.top.join(as_path(index.path(n)));
        path.symlink_metadata()
            .ok()
            .filter(|meta| meta.is_file() && Stat::of(meta) == index.stat(n))?;
        let file = File::open(path).ok()?;
        file.set_modified(earlier)
            .and_then(|()| file.metadata())
            .ok()
            .map(|meta| (n, Stat::of(&meta)))
    };
    let too_new = (0..index.len()).filter(|n| index.stat(*n).modified().0 >= second);
    index.write_with_stats(&file, too_new.filter_map(date_back))
}
