//! Reads the entries of git's index, and fills in their stat data.
//!
//! After the fast checkout has written the files, git would read them all again unless the index
//! had their sizes and mtimes. This knows just enough of the format (gitformat-index, versions 2 to
//! 4) to put those in. Git still builds every index, and so checks every path in it.

use std::ops::Range;
use std::path::Path;

use bstr::ByteSlice;
use sha1::{Digest, Sha1};
use sha2::Sha256;

use super::{Entry, Oid};
use crate::error::{Result, cannot};
use crate::paths::RepoPath;
use crate::system::disk;
pub use crate::system::stat::Stat;

const HEADER: usize = 12;
const STAT: usize = 40;
const MODE: Range<usize> = 24..28;
const ASSUME_UNCHANGED: u16 = 0x8000;
const EXTENDED: u16 = 0x4000;
const STAGE: u16 = 0x3000;

/// Where one entry lies in the file, and where its path lies in `Index::paths`.
struct Slot {
    offset: usize,
    path: Range<usize>,
    flags: u16,
}

/// The bytes of git's index file, with the place of each entry in them.
pub struct Index {
    bytes: Vec<u8>,
    oid_width: usize,
    slots: Vec<Slot>,
    paths: Vec<u8>,
    /// Some entries are in another file, or stand for whole folders.
    is_partial: bool,
    /// Where the `TREE` extension lies in the file.
    trees: Range<usize>,
}

impl Index {
    /// Returns `None` if there is no index, or one that this reader does not understand.
    pub fn read(file: &Path, oid_width: usize) -> Result<Option<Index>> {
        Ok(disk::read(file)?.and_then(|bytes| Index::parse(bytes, oid_width)))
    }

    fn parse(bytes: Vec<u8>, oid_width: usize) -> Option<Index> {
        let version = read_u32(&bytes, 4)
            .filter(|version| bytes.starts_with(b"DIRC") && (2..=4).contains(version))?;
        let mut slots = Vec::<Slot>::new();
        let mut paths = Vec::new();
        let mut at = HEADER;
        for _ in 0..read_u32(&bytes, 8)? {
            let offset = at;
            at += STAT + oid_width;
            let flags = u16::from_be_bytes(*bytes.get(at..)?.first_chunk()?);
            at += if flags & EXTENDED == 0 { 2 } else { 4 };
            let start = paths.len();
            if version == 4 {
                let previous = slots.last().map_or(0..0, |slot| slot.path.clone());
                let shared = previous.len().checked_sub(read_varint(&bytes, &mut at)?)?;
                paths.extend_from_within(previous.start..previous.start + shared);
            }
            let name = std::ffi::CStr::from_bytes_until_nul(bytes.get(at..)?)
                .ok()?
                .to_bytes();
            paths.extend_from_slice(name);
            at += name.len() + 1;
            if version < 4 {
                at = offset + (at - offset).next_multiple_of(8);
            }
            slots.push(Slot {
                offset,
                path: start..paths.len(),
                flags,
            });
        }
        // An extension whose name starts in lower case changes what the entries mean.
        let mut is_partial = false;
        let mut trees = 0..0;
        while at + oid_width < bytes.len() {
            let content = at + 8..at + 8 + read_u32(&bytes, at + 4)? as usize;
            if bytes[at..].starts_with(b"TREE") {
                trees = content.clone();
            }
            is_partial |= bytes[at].is_ascii_lowercase();
            at = content.end;
        }
        (at + oid_width == bytes.len()).then_some(Index {
            bytes,
            oid_width,
            slots,
            paths,
            is_partial,
            trees,
        })
    }

    pub fn len(&self) -> usize {
        self.slots.len()
    }

    pub fn is_empty(&self) -> bool {
        self.slots.is_empty()
    }

    pub fn is_whole(&self) -> bool {
        !self.is_partial
    }

    /// Tells whether the index is whole, with no flag that hides a file from `git status`.
    pub fn is_ordinary(&self) -> bool {
        self.is_whole() && self.slots.iter().all(|slot| self.is_unflagged(slot))
    }

    /// Tells whether git's cached tree says that the entries are exactly those of this tree.
    pub fn holds_tree(&self, tree: Oid) -> bool {
        // The first record is the top folder's. A count of -1 marks it as out of date.
        let record = self.bytes[self.trees.clone()].strip_prefix(b"\0");
        let Some((counts, rest)) = record.and_then(|record| record.split_once_str("\n")) else {
            return false;
        };
        if counts.starts_with(b"-") {
            return false;
        }
        let cached = rest.get(..self.oid_width);
        cached.and_then(|bytes| Oid::from_bytes(bytes).ok()) == Some(tree)
    }

    pub fn submodules(&self) -> Vec<RepoPath> {
        let numbers = (0..self.len()).filter(|number| self.mode(&self.slots[*number]) == 0o160000);
        numbers
            .map(|number| RepoPath::new(self.path(number)))
            .collect()
    }

    fn is_unflagged(&self, slot: &Slot) -> bool {
        slot.flags & (ASSUME_UNCHANGED | EXTENDED | STAGE) == 0
    }

    fn mode(&self, slot: &Slot) -> u32 {
        read_u32(&self.bytes, slot.offset + MODE.start).unwrap_or_default()
    }

    pub fn path(&self, number: usize) -> &[u8] {
        &self.paths[self.slots[number].path.clone()]
    }

    pub fn entry(&self, number: usize) -> Result<Entry> {
        Ok(Entry {
            mode: self.mode(&self.slots[number]),
            oid: Oid::from_bytes(self.oid_bytes(number))?,
        })
    }

    fn oid_bytes(&self, number: usize) -> &[u8] {
        &self.bytes[self.slots[number].offset + STAT..][..self.oid_width]
    }

    pub fn stat(&self, number: usize) -> Stat {
        let offset = self.slots[number].offset;
        Stat(std::array::from_fn(|field| {
            if field * 4 == MODE.start {
                0
            } else {
                read_u32(&self.bytes, offset + 4 * field).unwrap_or_default()
            }
        }))
    }

    /// Returns the number of the first entry whose path is not before this one.
    fn first_from(&self, path: &[u8]) -> usize {
        self.slots
            .partition_point(|slot| &self.paths[slot.path.clone()] < path)
    }

    pub fn find(&self, path: &[u8]) -> Option<usize> {
        let number = self.first_from(path);
        let slot = self.slots.get(number)?;
        if self.path(number) == path && self.is_unflagged(slot) {
            Some(number)
        } else {
            None
        }
    }

    pub fn has_unchanged(&self, path: &[u8], stat: Stat) -> bool {
        self.find(path)
            .is_some_and(|number| self.stat(number) == stat)
    }

    pub fn has_folder(&self, path: &[u8]) -> bool {
        !self.entries_in(path).is_empty()
    }

    /// Returns the numbers of the entries below a folder.
    fn entries_in(&self, folder: &[u8]) -> Range<usize> {
        if folder.is_empty() {
            return 0..self.len();
        }
        // The byte after `/` is `0`.
        self.first_from(&[folder, b"/"].concat())..self.first_from(&[folder, b"0"].concat())
    }

    /// Finds the entry with the same path, mode and content as an entry of another index.
    pub fn find_same(&self, other: &Index, theirs: usize) -> Option<usize> {
        let path = other.path(theirs);
        // Two indexes mostly have the same files, and so have each at the same place.
        let is_in_place = theirs < self.len() && self.path(theirs) == path;
        let found = if is_in_place && self.is_unflagged(&self.slots[theirs]) {
            Some(theirs)
        } else {
            self.find(path)
        };
        found.filter(|&ours| {
            self.oid_bytes(ours) == other.oid_bytes(theirs)
                && self.mode(&self.slots[ours]) == other.mode(&other.slots[theirs])
        })
    }

    /// Writes this index to a new file, with the stat data of files that hold what its entries say.
    pub fn write_with_stats(
        &self,
        file: &Path,
        stats: impl Iterator<Item = (usize, Stat)>,
    ) -> Result<()> {
        let mut bytes = self.bytes[..self.bytes.len() - self.oid_width].to_vec();
        for (number, Stat(values)) in stats {
            let fields = bytes[self.slots[number].offset..][..STAT].chunks_exact_mut(4);
            for (field_number, field) in fields.enumerate() {
                if field_number * 4 != MODE.start {
                    field.copy_from_slice(&values[field_number].to_be_bytes());
                }
            }
        }
        let checksum = if self.oid_width == 20 {
            Sha1::digest(&bytes).to_vec()
        } else {
            Sha256::digest(&bytes).to_vec()
        };
        bytes.extend(checksum);
        disk::remove_all(file)?;
        std::fs::write(file, bytes).map_err(cannot("write", file))
    }
}

fn read_u32(bytes: &[u8], at: usize) -> Option<u32> {
    Some(u32::from_be_bytes(*bytes.get(at..)?.first_chunk()?))
}

fn read_varint(bytes: &[u8], at: &mut usize) -> Option<usize> {
    let mut value = 0_usize;
    loop {
        let byte = *bytes.get(*at)?;
        *at += 1;
        value |= usize::from(byte & 0x7f);
        if byte & 0x80 == 0 {
            return Some(value);
        }
        value = value.checked_add(1)?.checked_mul(128)?;
    }
}
