//! Checks out several worktrees at once. Each blob is inflated once and written to all of them.
//!
//! Git still builds the index, and writes every file whose bytes on disk differ from its blob, as
//! those of LFS do. If it only converts a file's line endings or the like, it does so once, and the
//! other worktrees get copies. Where any file may differ, or libgit2 may lack a blob, git does the
//! whole checkout.

use std::fs::{self, File};
use std::io::{self, Write};
use std::sync::{Mutex, OnceLock};
use std::time::SystemTime;

use bstr::ByteSlice;
use rayon::prelude::*;

use super::reflink::CloneSource;
use super::site::Site;
use super::{mtimes, rules};
use crate::error::{Result, cannot};
use crate::git::index::{Index, Stat};
use crate::git::{Blobs, Config, Conversion, Entry, Location, Oid, WorkTree};
use crate::paths::{RepoPath, as_path};
use crate::system::open_folder::{OpenFolder, open_plain_file};
use crate::system::{disk, interrupt};
use crate::team::Repository;

/// Git writes the blobs above this size. It streams them, where libgit2 holds them in memory.
const LARGEST_BLOB: u64 = 32 << 20;
/// Blobs above this size are inflated one at a time, however many cores there are.
const LARGE_BLOB: u64 = 4 << 20;
static ONE_LARGE_BLOB: Mutex<()> = Mutex::new(());
/// This many worktrees are written in one pass, which bounds the stat data held in memory.
const BATCH: usize = 8;
/// By itself rayon makes a few large jobs, and the last of those would leave the other cores idle.
const FILES_PER_JOB: usize = 32;

/// Fills one or more empty worktrees. Returns the hash of the [rules](super::rules) that it went by.
pub fn check_out(
    repository: &Repository,
    lead: &Location,
    sites: &[Site],
    commit: Oid,
) -> Result<Option<u64>> {
    let first = WorkTree(&sites[0].worktree.path);
    let (config, index_built) = rayon::join(|| first.config(), || first.read_tree(commit));
    let config = config?;
    index_built?;
    let Some(index) = Index::read(&sites[0].index_file(), commit.width())? else {
        check_out_by_git(sites, commit)?;
        return Ok(None);
    };
    let rules = Some(rules::of_index(repository, &index, &config)?);
    if !index.is_whole() || !is_predictable(&config) {
        check_out_by_git(sites, commit)?;
        return Ok(rules);
    }
    let checkout = Checkout {
        first,
        config,
        conversions: OnceLock::new(),
        index,
        clone_source: CloneSource::find(lead, &sites[0].worktree.path, commit.width()),
        commit,
    };
    for batch in sites.chunks(BATCH) {
        checkout.run(repository, batch)?;
    }
    Ok(rules)
}

/// Tells whether the attributes alone say which files differ from their blobs.
fn is_predictable(config: &Config) -> bool {
    let is_partial = config.get("extensions.partialclone").is_some()
        || config.subsections("remote", "promisor").next().is_some();
    let converts_lines = config.is_on("core.autocrlf") && !config.is("core.autocrlf", "input");
    let marks_entries = config.is_on("core.sparsecheckout") || config.is_on("core.ignorestat");
    !is_partial && !converts_lines && !marks_entries && config.flag("core.symlinks") != Some(false)
}

pub fn check_out_by_git(sites: &[Site], commit: Oid) -> Result<()> {
    sites.par_iter().try_for_each(|site| {
        for child in disk::children(&site.worktree.path)? {
            if !child.ends_with(".git") {
                disk::remove_all(&child)?;
            }
        }
        disk::remove_all(&site.index_file())?;
        WorkTree(&site.worktree.path).check_out(commit)?;
        mtimes::backdate_gits_files(site, commit.width())?;
        site.keep_first_index(commit);
        Ok(())
    })
}

/// Returns the mode of a new file, before the umask narrows it.
fn mode_of(entry: Entry) -> u16 {
    if entry.is_executable() { 0o777 } else { 0o666 }
}

/// Gives a finished file its mtime, and returns its stat data.
fn set_mtime_and_stat(file: &File, mtime: SystemTime) -> io::Result<Stat> {
    file.set_modified(mtime)?;
    Ok(Stat::of(&file.metadata()?))
}

fn paths_where(index: &Index, wanted: impl Fn(usize) -> bool) -> Vec<RepoPath> {
    (0..index.len())
        .filter(|number| wanted(*number))
        .map(|number| RepoPath::new(index.path(number)))
        .collect()
}

/// The checkout of one commit. Its entries go by their numbers in the index.
struct Checkout<'a> {
    /// The worktree whose index git has built.
    first: WorkTree<'a>,
    config: Config,
    index: Index,
    conversions: OnceLock<Result<Vec<Option<Conversion>>>>,
    clone_source: Option<CloneSource>,
    commit: Oid,
}

impl Checkout<'_> {
    /// Tells for each entry why its bytes on disk are not those of its blob. Git is asked once.
    fn conversions(&self) -> Result<&Vec<Option<Conversion>>> {
        let ask = || {
            let paths = (0..self.index.len()).map(|number| self.index.path(number));
            let converted = self.first.converted(&self.config, paths.clone())?;
            Ok(paths.map(|path| converted.get(path).copied()).collect())
        };
        let answer = self.conversions.get_or_init(ask);
        answer.as_ref().map_err(Clone::clone)
    }

    fn run(&self, repository: &Repository, sites: &[Site]) -> Result<()> {
        let table = match self.write_files(repository, sites) {
            Ok(table) => table,
            Err(error) if interrupt::requested() => return Err(error),
            // The file system may take two names for the same, or libgit2 may not find an object.
            // Git either copes or says why not.
            Err(_) => return check_out_by_git(sites, self.commit),
        };
        let finish = |column: usize, model: Option<&Site>| {
            let stats = table.iter().skip(column).step_by(sites.len());
            self.finish(&sites[column], stats.copied().collect(), model)
        };
        let columns = (0..sites.len()).into_par_iter();
        if !self.conversions()?.contains(&Some(Conversion::BuiltIn)) {
            return columns.try_for_each(|column| finish(column, None));
        }
        finish(0, None)?;
        columns
            .skip(1)
            .try_for_each(|column| finish(column, Some(&sites[0])))
    }

    /// Returns a table of stat data, with a row for each entry and a column for each site.
    ///
    /// A cell is `None` where git must write the file.
    fn write_files(&self, repository: &Repository, sites: &[Site]) -> Result<Vec<Option<Stat>>> {
        let make_all_folders = || {
            sites
                .par_iter()
                .try_for_each(|site| self.make_folders(site))
        };
        let (conversions, made) = rayon::join(|| self.conversions(), make_all_folders);
        let conversions = conversions?;
        made?;
        let is_plain = |number: usize| conversions[number].is_none();
        let mut table = vec![None; self.index.len() * sites.len()];
        let tops: Vec<_> = sites
            .iter()
            .map(|site| Ok((OpenFolder::open(&site.worktree.path)?, site.mtime)))
            .collect::<Result<_>>()?;
        let blobs = repository.git()?.blobs();
        table
            .par_chunks_mut(sites.len())
            .enumerate()
            .with_min_len(FILES_PER_JOB / 2)
            .with_max_len(FILES_PER_JOB)
            .filter(|(number, _)| is_plain(*number))
            .try_for_each(|(number, row)| self.write_entry(&blobs, number, &tops, row))?;
        Ok(table)
    }

    fn make_folders(&self, site: &Site) -> Result<()> {
        let mut previous: &[u8] = b"";
        for number in 0..self.index.len() {
            // The paths are sorted, so only the folders past the part in common can be new.
            let path = self.index.path(number);
            let in_common = path
                .iter()
                .zip(previous)
                .take_while(|(byte, previous_byte)| byte == previous_byte)
                .count();
            let slashes = path[in_common..].find_iter("/").map(|at| in_common + at);
            let own_folder = self
                .index
                .entry(number)?
                .is_submodule()
                .then_some(path.len());
            for end in slashes.chain(own_folder) {
                let folder = site.worktree.path.join(as_path(&path[..end]));
                fs::create_dir(&folder).map_err(cannot("create", &folder))?;
            }
            previous = path;
        }
        Ok(())
    }

    /// Writes an entry at each site, and puts its stat data in `row`.
    fn write_entry(
        &self,
        blobs: &Blobs,
        number: usize,
        tops: &[(OpenFolder, SystemTime)],
        row: &mut [Option<Stat>],
    ) -> Result<()> {
        interrupt::check()?;
        let entry = self.index.entry(number)?;
        if entry.is_submodule() {
            return Ok(());
        }
        let path = as_path(self.index.path(number));
        let size = blobs.size(entry.oid)?;
        let mut write_each =
            |write: &dyn Fn(&OpenFolder, SystemTime) -> io::Result<Stat>| -> Result<()> {
                for ((top, mtime), cell) in tops.iter().zip(&mut *row) {
                    *cell = Some(write(top, *mtime).map_err(cannot("write", path))?);
                }
                Ok(())
            };
        let mode = mode_of(entry);
        if let Some(source) = &self.clone_source
            && let Some(original) = source.open(&self.index, number, size)
        {
            write_each(&|top, mtime| {
                set_mtime_and_stat(&original.clone_to(&top.path.join(path), mode)?, mtime)
            })
        } else if size > LARGEST_BLOB {
            Ok(())
        } else if entry.is_link() {
            blobs.with_content(entry.oid, |target| {
                write_each(&|top, _| {
                    top.create_link(path, target)?;
                    Ok(Stat::of(&top.path.join(path).symlink_metadata()?))
                })
            })
        } else {
            let _held = (size > LARGE_BLOB).then(|| ONE_LARGE_BLOB.lock());
            blobs.with_content(entry.oid, |content| {
                write_each(&|top, mtime| {
                    let mut file = top.create_file(path, mode)?;
                    file.write_all(content)?;
                    set_mtime_and_stat(&file, mtime)
                })
            })
        }
    }

    /// Writes the site's index, and the files that have no stat data yet.
    ///
    /// Git writes those, but for the ones that it has already converted for `model`.
    fn finish(
        &self,
        site: &Site,
        mut stats: Vec<Option<Stat>>,
        model: Option<&Site>,
    ) -> Result<()> {
        if let Some(model) = model {
            let top = OpenFolder::open(&site.worktree.path)?;
            for (number, conversion) in self.conversions()?.iter().enumerate() {
                if *conversion == Some(Conversion::BuiltIn) {
                    // Git writes what cannot be copied, such as a link.
                    stats[number] = self.copy_entry(number, model, &top, site.mtime);
                }
            }
        }
        self.write_index(site, &stats)?;
        let rest = paths_where(&self.index, |number| {
            stats[number].is_none() && !self.index.entry(number).is_ok_and(Entry::is_submodule)
        });
        if !rest.is_empty() {
            WorkTree(&site.worktree.path).check_out_paths(&rest)?;
            mtimes::backdate_gits_files(site, self.commit.width())?;
        }
        site.keep_first_index(self.commit);
        Ok(())
    }

    fn write_index(&self, site: &Site, stats: &[Option<Stat>]) -> Result<()> {
        let known = stats.iter().enumerate();
        let known = known.filter_map(|(number, stat)| Some((number, (*stat)?)));
        self.index.write_with_stats(&site.index_file(), known)
    }

    fn copy_entry(
        &self,
        number: usize,
        model: &Site,
        top: &OpenFolder,
        mtime: SystemTime,
    ) -> Option<Stat> {
        let entry = self
            .index
            .entry(number)
            .ok()
            .filter(|entry| entry.is_file())?;
        let path = as_path(self.index.path(number));
        let mut original = open_plain_file(&model.worktree.path.join(path)).ok()?;
        let mut copy = top.create_file(path, mode_of(entry)).ok()?;
        io::copy(&mut original, &mut copy).ok()?;
        set_mtime_and_stat(&copy, mtime).ok()
    }
}
