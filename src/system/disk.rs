//! Works on files without following a link or widening a mode.
//!
//! A worktree may hold a link to `~/.ssh`, or a `.env` that only its owner can read. Removing the
//! first must not touch what it points at, and a copy of the second must never be readable to
//! others.

use std::fs::{self, DirBuilder, File, Metadata, OpenOptions, Permissions};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt, symlink};
use std::path::{Component, Path, PathBuf};

use bstr::ByteSlice;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::lookup;
use crate::error::{Error, Result, cannot, if_found};
use crate::paths::RepoPath;
use crate::{limits, text};

/// Tells whether anything is at the path. A link that leads nowhere counts.
pub fn exists(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

/// Tells whether a folder is at the path. A link to a folder does not count.
pub fn is_folder(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|meta| meta.is_dir())
}

/// Inspects a path of a checkout. If the way there leads through a link, nothing is there.
pub fn metadata_in(top: &Path, path: &RepoPath) -> Result<Option<Metadata>> {
    for folder in path.folders() {
        if !metadata(&top.join(folder))?.is_some_and(|meta| meta.is_dir()) {
            return Ok(None);
        }
    }
    metadata(&top.join(path))
}

pub fn metadata(path: &Path) -> Result<Option<Metadata>> {
    if_found(path.symlink_metadata()).map_err(cannot("inspect", path))
}

pub fn is_pipe(meta: &Metadata) -> bool {
    std::os::unix::fs::FileTypeExt::is_fifo(&meta.file_type())
}

pub fn mode(meta: &Metadata) -> u32 {
    meta.mode() & 0o7777
}

pub fn set_mode(path: &Path, mode: u32) -> Result<()> {
    fs::set_permissions(path, Permissions::from_mode(mode)).map_err(cannot("set the mode of", path))
}

/// Lists a folder's entries in order. A folder that does not exist has none.
pub fn children(folder: &Path) -> Result<Vec<PathBuf>> {
    let listing = if_found(fs::read_dir(folder)).map_err(cannot("list", folder))?;
    let mut paths = Vec::new();
    for entry in listing.into_iter().flatten() {
        paths.push(entry.map_err(cannot("list", folder))?.path());
    }
    paths.sort();
    Ok(paths)
}

pub fn create_folder(path: &Path) -> Result<()> {
    fs::create_dir_all(path).map_err(cannot("create", path))
}

pub fn create_private_folder(path: &Path) -> Result<()> {
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(path)
        .map_err(cannot("create", path))
}

pub fn create_link(target: &Path, link: &Path) -> Result<()> {
    symlink(target, link).map_err(cannot("create", link))
}

pub fn read_link(link: &Path) -> Result<PathBuf> {
    fs::read_link(link).map_err(cannot("read", link))
}

pub fn rename(from: &Path, to: &Path) -> Result<()> {
    fs::rename(from, to).map_err(cannot("move", from))
}

pub fn read(path: &Path) -> Result<Option<Vec<u8>>> {
    if_found(fs::read(path)).map_err(cannot("read", path))
}

/// Reads a file that people write, and refuses one past the size limit.
pub fn read_text(path: &Path) -> Result<Option<String>> {
    let Some(file) = if_found(File::open(path)).map_err(cannot("read", path))? else {
        return Ok(None);
    };
    read_limited(file, limits::FILE_BYTES)
        .map(Some)
        .map_err(|error| error.within(text::path(path)))
}

pub fn read_limited(source: impl Read, limit: u64) -> Result<String> {
    let mut bytes = Vec::new();
    source
        .take(limit + 1)
        .read_to_end(&mut bytes)
        .map_err(|cause| Error::usage(cause.to_string()))?;
    if bytes.len() as u64 > limit {
        return Err(Error::usage(format!(
            "it is larger than the limit of {} MiB",
            limit >> 20
        )));
    }
    let text = String::from_utf8(bytes)
        .map_err(|_| Error::usage("it is not UTF-8 text").hint("Save it as UTF-8."))?;
    Ok(text::without_bom(&text).to_owned())
}

pub fn read_json<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    read(path)?
        .map(|bytes| serde_json::from_slice(&bytes).map_err(cannot("parse", path)))
        .transpose()
}

pub fn write_json(path: &Path, value: &impl Serialize) -> Result<()> {
    replace(
        path,
        &serde_json::to_vec(value).map_err(cannot("encode", path))?,
    )
}

/// Writes a file whole or not at all. One that is there keeps its mode.
pub fn replace(path: &Path, bytes: &[u8]) -> Result<()> {
    write_atomically(path, bytes, |_| Ok(()))
}

/// Does what `replace` does, in a way that survives a power cut.
pub fn replace_durably(path: &Path, bytes: &[u8]) -> Result<()> {
    write_atomically(path, bytes, File::sync_data)?;
    // The new name is an entry of the folder, which reaches the disk apart from the file.
    let folder = path.parent().unwrap_or(path);
    File::open(folder)
        .and_then(|folder| folder.sync_all())
        .map_err(cannot("sync", folder))
}

fn write_atomically(path: &Path, bytes: &[u8], finish: fn(&File) -> io::Result<()>) -> Result<()> {
    let write = || -> io::Result<()> {
        let old = if_found(fs::metadata(path))?.map(|meta| meta.permissions());
        let mut builder = tempfile::Builder::new();
        builder.permissions(old.clone().unwrap_or(Permissions::from_mode(0o666)));
        let mut draft = builder.tempfile_in(path.parent().unwrap_or(path))?;
        draft.write_all(bytes)?;
        if let Some(old) = old {
            draft.as_file().set_permissions(old)?;
        }
        finish(draft.as_file())?;
        draft.persist(path).map(drop).map_err(io::Error::from)
    };
    write().map_err(cannot("write", path))
}

/// Copies a regular file to a path where nothing is, by reflink where the file system can.
pub fn copy_file(from: &Path, to: &Path) -> Result<()> {
    let copy = || -> io::Result<()> {
        let mut source = File::open(from)?;
        // macOS clones only to a new path, which gets the source's mode from the start.
        if cfg!(target_os = "macos") && reflink_copy::reflink_file_to_path(&source, to).is_ok() {
            return Ok(());
        }
        let meta = source.metadata()?;
        let mut copy = OpenOptions::new()
            .write(true)
            .create_new(true)
            .mode(meta.mode() & 0o600)
            .open(to)?;
        if reflink_copy::reflink_file(&source, &copy).is_err() {
            io::copy(&mut source, &mut copy)?;
        }
        copy.set_permissions(meta.permissions())
    };
    copy().map_err(cannot("copy", from))
}

/// Copies a file, a link or a folder to a path where nothing is. Sockets and pipes hold no data.
pub fn copy_all(from: &Path, to: &Path) -> Result<()> {
    let meta = from.symlink_metadata().map_err(cannot("inspect", from))?;
    if meta.is_dir() {
        create_private_folder(to)?;
        for child in children(from)? {
            copy_all(&child, &to.join(child.file_name().unwrap_or_default()))?;
        }
        set_mode(to, mode(&meta))
    } else if meta.is_symlink() {
        create_link(&read_link(from)?, to)
    } else if meta.is_file() {
        copy_file(from, to)
    } else {
        Ok(())
    }
}

/// Moves a file or folder to a path where nothing is, also across file systems.
///
/// Across them, `to` appears only when it is whole, so a repeat after a crash can trust it.
pub fn move_all(from: &Path, to: &Path) -> Result<()> {
    let parent = to.parent().unwrap_or(to);
    create_folder(parent)?;
    match rename_despite_modes(from, to) {
        Err(cause)
            if matches!(
                cause.kind(),
                io::ErrorKind::CrossesDevices | io::ErrorKind::PermissionDenied
            ) =>
        {
            let draft = tempfile::tempdir_in(parent).map_err(cannot("write in", parent))?;
            let copy = draft.path().join("copy");
            copy_all(from, &copy)?;
            if exists(&copy) {
                rename(&copy, to)?;
            }
            // A file that stays behind is swept up with the rest of its folder.
            let _ = remove_all(from);
            Ok(())
        }
        moved => moved.map_err(cannot("move", from)),
    }
}

/// Renames a file or folder. If a mode forbids that and is ours to change, it is lifted meanwhile.
fn rename_despite_modes(from: &Path, to: &Path) -> io::Result<()> {
    let denied = match fs::rename(from, to) {
        Err(cause) if cause.kind() == io::ErrorKind::PermissionDenied => cause,
        done => return done,
    };
    let parent = from.parent().ok_or(denied)?;
    let parents_mode = make_writable(parent);
    let own_mode = make_writable(from);
    let renamed = fs::rename(from, to);
    if let Some(mode) = own_mode {
        fs::set_permissions(if renamed.is_ok() { to } else { from }, mode)?;
    }
    if let Some(mode) = parents_mode {
        fs::set_permissions(parent, mode)?;
    }
    renamed
}

/// Lets the owner write in a folder, and returns the mode that it had.
fn make_writable(folder: &Path) -> Option<Permissions> {
    let meta = folder.symlink_metadata().ok().filter(Metadata::is_dir)?;
    let old = meta.permissions();
    fs::set_permissions(folder, Permissions::from_mode(old.mode() | 0o700)).ok()?;
    Some(old)
}

/// Does the same as [`remove_all`], even if the folder around the path is read-only.
pub fn remove_despite_modes(path: &Path) -> Result<()> {
    let parent = path.parent().unwrap_or(path);
    let parents_mode = make_writable(parent);
    let removed = remove_all(path);
    if let Some(mode) = parents_mode {
        fs::set_permissions(parent, mode).map_err(cannot("change the mode of", parent))?;
    }
    removed
}

/// Removes a folder, and those below it, as far as they hold no file. Read-only ones do not stop it.
pub fn remove_empty_tree(folder: &Path) {
    let Some(mode) = make_writable(folder) else {
        return;
    };
    for child in children(folder).unwrap_or_default() {
        remove_empty_tree(&child);
    }
    if !remove_if_empty(folder) {
        // This can hardly fail, since the mode has just been changed.
        let _ = fs::set_permissions(folder, mode);
    }
}

/// Removes a file, a link or a folder, if it is there. Read-only folders do not stop it.
pub fn remove_all(path: &Path) -> Result<()> {
    if !is_folder(path) {
        return if_found(fs::remove_file(path))
            .map(drop)
            .map_err(cannot("remove", path));
    }
    if fs::remove_dir_all(path).is_ok() {
        return Ok(());
    }
    set_mode(path, 0o700)?;
    for child in children(path)? {
        remove_all(&child)?;
    }
    if_found(fs::remove_dir(path))
        .map(drop)
        .map_err(cannot("remove", path))
}

/// Removes a folder if it is empty, and tells whether it is gone afterwards.
pub fn remove_if_empty(folder: &Path) -> bool {
    if_found(fs::remove_dir(folder)).is_ok() && !exists(folder)
}

/// Removes the folders around a path of a checkout, from the inside out, while they are empty.
pub fn remove_empty_folders(top: &Path, path: &RepoPath) {
    let folders: Vec<RepoPath> = path
        .folders()
        .take_while(|folder| is_folder(&top.join(folder)))
        .collect();
    for folder in folders.iter().rev() {
        if !remove_if_empty(&top.join(folder)) {
            break;
        }
    }
}

/// Lists everything below a folder. It follows no link, and leaves out what it cannot read.
pub fn walk(folder: &Path) -> impl Iterator<Item = walkdir::DirEntry> + use<> {
    walkdir::WalkDir::new(folder)
        .follow_root_links(false)
        .into_iter()
        .flatten()
}

pub fn size(folder: &Path) -> u64 {
    walk(folder)
        .filter_map(|entry| entry.metadata().ok())
        .filter(|meta| !meta.is_dir())
        .map(|meta| meta.len())
        .sum()
}

/// Finds where a write to this absolute path would land, whether or not anything is there yet.
///
/// The result has no link and no `..` in it, and is spelled as the disk spells it.
pub fn resolve(path: &Path) -> PathBuf {
    fn follow(mut resolved: PathBuf, rest: &Path, hops: &mut u8) -> PathBuf {
        for component in rest.components() {
            match component {
                Component::CurDir => {}
                Component::ParentDir => {
                    resolved.pop();
                }
                name => resolved.push(name),
            }
            if *hops < 40
                && let Ok(target) = fs::read_link(&resolved)
            {
                *hops += 1;
                resolved.pop();
                resolved = follow(resolved, &target, hops);
            }
        }
        resolved
    }
    match fs::canonicalize(path) {
        // On macOS, `realpath` gives the spelling that the disk has.
        Ok(real) if cfg!(target_os = "macos") => real,
        Ok(real) => lookup::as_stored(&real),
        Err(_) => lookup::as_stored(&follow(PathBuf::new(), path, &mut 0)),
    }
}

/// Does what `resolve` does, but does not follow a link at the end of the path.
pub fn resolve_folders(path: &Path) -> PathBuf {
    match (path.parent(), path.file_name()) {
        (Some(folder), Some(name)) => resolve(folder).join(name),
        _ => resolve(path),
    }
}

/// A time on the file system's own clock, which lags behind the system's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct FsTime(i64, i64);

impl FsTime {
    pub const EVER: FsTime = FsTime(i64::MIN, 0);
    pub const NEVER: FsTime = FsTime(i64::MAX, 0);

    /// Returns when a file's content, mode or name last changed. No program can set this.
    pub fn of_change(meta: &Metadata) -> FsTime {
        FsTime(meta.ctime(), meta.ctime_nsec())
    }

    /// Returns when a file's content was last written, as far as its mtime tells.
    pub fn of_write(meta: &Metadata) -> FsTime {
        FsTime(meta.mtime(), meta.mtime_nsec())
    }

    pub fn just_after(self) -> FsTime {
        let FsTime(seconds, nanoseconds) = self;
        FsTime(seconds, nanoseconds + 1)
    }

    /// Returns a time that comes after every past change in the folder, and no later than any
    /// future one. It waits for the clock to tick.
    pub fn now_in(folder: &Path) -> Result<FsTime> {
        let tick = || -> io::Result<FsTime> {
            let probe = tempfile::tempfile_in(folder)?;
            let start = FsTime::of_change(&probe.metadata()?);
            for _ in 0..12 {
                probe.set_permissions(Permissions::from_mode(0o600))?;
                if FsTime::of_change(&probe.metadata()?) > start {
                    break;
                }
                std::thread::sleep(std::time::Duration::from_millis(1));
            }
            Ok(FsTime::of_change(&probe.metadata()?))
        };
        tick().map_err(cannot("write in", folder))
    }
}

/// The end of a log is read from at most this many bytes back.
const LOOK_BACK: u64 = 64 << 10;

/// Opens a log at the start of a line near its end.
pub fn open_near_end(file: &Path) -> io::Result<BufReader<File>> {
    let mut log = BufReader::new(File::open(file)?);
    let start = log.get_ref().metadata()?.len().saturating_sub(LOOK_BACK);
    if log.seek(SeekFrom::Start(start))? > 0 {
        // One long line may fill all of that. Its end is then better than nothing.
        log.skip_until(b'\n')?;
        if log.fill_buf()?.is_empty() {
            log.seek(SeekFrom::Start(start))?;
        }
    }
    Ok(log)
}

/// Returns the last lines of a log, or none if it cannot be read.
pub fn last_lines(file: &Path, count: usize) -> Vec<String> {
    let mut end = Vec::new();
    let _ = open_near_end(file).and_then(|mut log| log.read_to_end(&mut end));
    let lines = ByteSlice::lines(&end[..]).rev().take(count);
    let mut lines: Vec<String> = lines.map(|line| line.to_str_lossy().into_owned()).collect();
    lines.reverse();
    lines
}
