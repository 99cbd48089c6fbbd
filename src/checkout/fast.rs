//! Checking out several worktrees at once: each blob is inflated once and written to all of them.
//!
//! Git builds the index, and writes every file whose bytes on disk differ from its blob. Where
//! that may be any file, or libgit2 may lack one, git does the whole checkout.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;
use std::sync::Mutex;
use std::time::SystemTime;

use bstr::ByteSlice;
use rayon::prelude::*;
use rustix::fs::{Mode, OFlags, openat, symlinkat};

use super::reflink::Donor;
use super::{dating, spares};
use crate::error::{Error, Result, cannot};
use crate::git::index::{Index, Stat};
use crate::git::{Blobs, Config, Entry, Location, Oid, WorkTree};
use crate::paths::{RepoPath, as_path};
use crate::system::prune::{Choice, prune};
use crate::system::{disk, interrupt};
use crate::workspace::{Admin, Workspace};

/// libgit2 holds a blob whole in memory, where git streams it.
const LARGEST_BLOB: u64 = 32 << 20;
/// Larger ones are inflated one at a time, however many cores there are.
const LARGE_BLOB: u64 = 4 << 20;
static ONE_LARGE_BLOB: Mutex<()> = Mutex::new(());
/// Worktrees written in one pass. It bounds the stat data held in memory.
const BATCH: usize = 8;

pub struct Site<'a> {
    pub top: &'a Path,
    pub admin: Admin,
}

/// Fills worktrees that are empty or hold a spare. Returns the tracked links.
pub fn check_out(
    ws: &Workspace,
    lead: &Location,
    sites: &[Site],
    commit: Oid,
) -> Result<Vec<RepoPath>> {
    let first = WorkTree(sites[0].top);
    let read_index = || Index::read(&sites[0].admin.0.join("index"), commit.width());
    let (config, built) = rayon::join(|| first.config(), || first.read_tree(commit));
    let (config, ()) = (config?, built?);
    let index = read_index()?;
    let links = index
        .iter()
        .flat_map(|index| paths_where(index, |n| index.entry(n).is_ok_and(Entry::is_link)))
        .collect();
    match index.filter(|index| index.is_whole() && is_predictable(&config)) {
        Some(index) => {
            let converted = first.converted(&config, (0..index.len()).map(|n| index.path(n)))?;
            let is_plain = (0..index.len())
                .map(|n| !converted.contains(index.path(n)))
                .collect();
            let donor = Donor::find(lead, sites[0].top, commit.width());
            let job = Job {
                index,
                is_plain,
                donor,
                written_at: dating::just_before(),
                commit,
            };
            sites
                .chunks(BATCH)
                .try_for_each(|batch| job.run(ws, batch))?;
        }
        None => sites.par_iter().try_for_each(|site| by_git(site, commit))?,
    }
    Ok(links)
}

fn is_predictable(config: &Config) -> bool {
    let is_partial = config.get("extensions.partialclone").is_some()
        || config.subsections("remote", "promisor").next().is_some();
    let converts_lines = config.is_on("core.autocrlf") && !config.is("core.autocrlf", "input");
    let marks_entries = config.is_on("core.sparsecheckout") || config.is_on("core.ignorestat");
    !is_partial && !converts_lines && !marks_entries && config.flag("core.symlinks") != Some(false)
}

fn by_git(site: &Site, commit: Oid) -> Result<()> {
    prune(site.top, &|path, _| {
        Ok(if path.as_bytes() == b".git" {
            Choice::Keep
        } else {
            Choice::Delete
        })
    })?;
    disk::remove_all(&site.admin.note(spares::PRISTINE))?;
    disk::remove_all(&site.admin.0.join("index"))?;
    WorkTree(site.top).check_out(commit)?;
    dating::settle(site, commit.width())
}

fn paths_where(index: &Index, wanted: impl Fn(usize) -> bool) -> Vec<RepoPath> {
    (0..index.len())
        .filter(|n| wanted(*n))
        .map(|n| RepoPath::new(index.path(n)))
        .collect()
}

/// A worktree with its folder open, so that the kernel looks up only the rest of each path.
type Top<'a> = (&'a Path, File);

struct Job {
    index: Index,
    /// For each entry: its bytes on disk are those of its blob.
    is_plain: Vec<bool>,
    donor: Option<Donor>,
    written_at: SystemTime,
    commit: Oid,
}

impl Job {
    fn run(&self, ws: &Workspace, sites: &[Site]) -> Result<()> {
        match self.write_files(ws, sites) {
            Ok(stats) => {
                let finish = |(number, site)| {
                    self.finish(site, stats.iter().skip(number).step_by(sites.len()))
                };
                sites.par_iter().enumerate().try_for_each(finish)
            }
            Err(error) if interrupt::requested() => Err(error),
            // Two names that one file system takes for the same, or an object that libgit2 cannot
            // find: git either copes or says why not.
            Err(_) => sites
                .par_iter()
                .try_for_each(|site| by_git(site, self.commit)),
        }
    }

    /// The stat data of each entry at each site, entry by entry. It is `None` where git must write.
    fn write_files<'a>(&self, ws: &Workspace, sites: &[Site<'a>]) -> Result<Vec<Option<Stat>>> {
        let prepare = |site: &Site| {
            let reused = spares::reuse(site, &self.index, &self.is_plain, self.commit.width())?;
            self.make_folders(site.top, !reused.is_empty())
                .map(|()| reused)
        };
        let mut stats = vec![None; self.index.len() * sites.len()];
        for (number, reused) in sites
            .par_iter()
            .map(prepare)
            .collect::<Result<Vec<_>>>()?
            .into_iter()
            .enumerate()
        {
            reused
                .into_iter()
                .for_each(|(n, stat)| stats[n * sites.len() + number] = Some(stat));
        }
        let open = |site: &Site<'a>| {
            Ok((
                site.top,
                File::open(site.top).map_err(cannot("open", site.top))?,
            ))
        };
        let tops: Vec<Top> = sites.iter().map(open).collect::<Result<_>>()?;
        let (blobs, entries) = (
            ws.repo()?.blobs(),
            stats
                .par_chunks_mut(sites.len())
                .enumerate()
                .with_min_len(32),
        );
        let missing = entries.filter(|(n, stats)| self.is_plain[*n] && stats.contains(&None));
        missing.try_for_each(|(n, stats)| self.write_entry(&blobs, n, &tops, stats))?;
        Ok(stats)
    }

    fn make_folders(&self, top: &Path, may_exist: bool) -> Result<()> {
        let mut previous: &[u8] = b"";
        for n in 0..self.index.len() {
            let path = self.index.path(n);
            let shared = path
                .iter()
                .zip(previous)
                .take_while(|(a, b)| a == b)
                .count();
            let own_folder = self.index.entry(n)?.is_submodule().then_some(path.len());
            for end in path[shared..]
                .find_iter("/")
                .map(|at| shared + at)
                .chain(own_folder)
            {
                let folder = top.join(as_path(&path[..end]));
                match fs::create_dir(&folder) {
                    Err(_) if may_exist && disk::is_folder(&folder) => {}
                    made => made.map_err(cannot("create", &folder))?,
                }
            }
            previous = path;
        }
        Ok(())
    }

    fn write_entry(
        &self,
        blobs: &Blobs,
        n: usize,
        tops: &[Top],
        stats: &mut [Option<Stat>],
    ) -> Result<()> {
        interrupt::check()?;
        let (entry, path) = (self.index.entry(n)?, as_path(self.index.path(n)));
        if entry.is_submodule() {
            return Ok(());
        }
        let size = blobs.size(entry.oid)?;
        let mut write_each = |write: &dyn Fn(&Top) -> io::Result<Stat>| {
            for (top, stat) in tops
                .iter()
                .zip(&mut *stats)
                .filter(|(_, stat)| stat.is_none())
            {
                *stat = Some(write(top).map_err(cannot("write", path))?);
            }
            Ok::<(), Error>(())
        };
        let create = |(_, folder): &Top, fill: &dyn Fn(&File) -> io::Result<()>| {
            let mode = Mode::from_raw_mode(if entry.is_executable() { 0o777 } else { 0o666 });
            let file = File::from(openat(
                folder,
                path,
                OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC,
                mode,
            )?);
            fill(&file)?;
            file.set_modified(self.written_at)?;
            Ok(Stat::of(&file.metadata()?))
        };
        if let Some(original) = self
            .donor
            .as_ref()
            .and_then(|donor| donor.open(&self.index, n, size))
        {
            write_each(&|top| create(top, &|copy| original.clone_into(copy)))
        } else if size > LARGEST_BLOB {
            Ok(())
        } else if entry.is_link() {
            blobs.with_content(entry.oid, |target| {
                write_each(&|(top, folder)| {
                    symlinkat(target, folder, path)?;
                    Ok(Stat::of(&top.join(path).symlink_metadata()?))
                })
            })
        } else {
            let _turn = (size > LARGE_BLOB).then(|| ONE_LARGE_BLOB.lock());
            blobs.with_content(entry.oid, |content| {
                write_each(&|top| create(top, &|mut file| file.write_all(content)))
            })
        }
    }

    fn finish<'a>(&self, site: &Site, stats: impl Iterator<Item = &'a Option<Stat>>) -> Result<()> {
        let stats: Vec<Option<Stat>> = stats.copied().collect();
        let (index, pristine) = (
            site.admin.0.join("index"),
            site.admin.note(spares::PRISTINE),
        );
        disk::remove_all(&pristine)?;
        self.index.write_with_stats(
            &index,
            stats
                .iter()
                .enumerate()
                .filter_map(|(n, stat)| Some((n, (*stat)?))),
        )?;
        // Git replaces an index and never edits it. Without hard links there are just no spares.
        let _ = fs::hard_link(&index, &pristine);

        let rest = paths_where(&self.index, |n| {
            stats[n].is_none() && !self.index.entry(n).is_ok_and(Entry::is_submodule)
        });
        if !rest.is_empty() {
            WorkTree(site.top).check_out_paths(&rest)?;
            dating::settle(site, self.commit.width())?;
        }
        let _ = fs::hard_link(&index, site.admin.first_index(self.commit));
        Ok(())
    }
}
