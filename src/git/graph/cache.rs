//! Keeps a long history in a file, so that only the first command has to read it.
//!
//! A commit's id fixes its date, its parents and its files, so nothing in the file can go out of
//! date. It may be deleted at any time. One that is damaged is passed over, and written anew.

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{Commit, Graph};
use crate::git::Oid;
use crate::paths::RepoPath;
use crate::system::disk;

/// The checksum covers this too, so that a file with another layout counts as damaged.
const LAYOUT: &str = "teamtree history 1";
/// With fewer new reads than this, the file would save less than it costs to write.
const WORTH_SAVING: usize = 500;
/// A larger file would take too much memory, so it is not kept.
const MOST_BYTES: usize = 16 << 20;

/// A commit as the file has it. Its parents are places in the file's list.
#[derive(Serialize, Deserialize)]
struct Record<'a> {
    oid: &'a [u8],
    time_and_parents: Option<(i64, Vec<usize>)>,
    #[serde(borrow)]
    touched: Option<Vec<&'a [u8]>>,
}

fn checksum(content: &[u8]) -> [u8; 32] {
    let hasher = Sha256::new().chain_update(LAYOUT).chain_update(content);
    hasher.finalize().into()
}

impl Graph {
    /// Adds the commits of the cache file to the graph. Only the first call reads the file.
    pub(super) fn load(&mut self) {
        if !std::mem::replace(&mut self.has_loaded, true) {
            self.add_from_file();
        }
    }

    fn add_from_file(&mut self) -> Option<()> {
        let bytes = std::fs::read(self.cache.as_ref()?).ok()?;
        let (sum, content) = bytes.split_first_chunk()?;
        if *sum != checksum(content) {
            return None;
        }
        let records: Vec<Record> = postcard::from_bytes(content).ok()?;
        self.nodes.reserve(records.len());
        self.numbers.reserve(records.len());
        let mut numbers = Vec::new();
        for record in &records {
            numbers.push(self.number(Oid::from_bytes(record.oid).ok()?));
        }
        for (record, &number) in records.into_iter().zip(&numbers) {
            let node = &mut self.nodes[number];
            if let Some((time, mut parents)) = record.time_and_parents {
                for parent in &mut parents {
                    *parent = *numbers.get(*parent)?;
                }
                node.commit = Some(Commit { time, parents });
            }
            if let Some(paths) = record.touched {
                node.touched = Some(paths.into_iter().map(RepoPath::new).collect());
            }
        }
        Some(())
    }

    /// Writes the cache file, if it lacks much of what has been read. A failure only costs time later.
    pub fn save(&mut self) {
        if self.reads < WORTH_SAVING {
            return;
        }
        let Some(file) = &self.cache else {
            return;
        };
        self.reads = 0;
        let mut records = Vec::new();
        for node in &self.nodes {
            let commit = node.commit.as_ref();
            let touched = node.touched.as_ref();
            records.push(Record {
                oid: node.oid.0.as_bytes(),
                time_and_parents: commit.map(|commit| (commit.time, commit.parents.clone())),
                touched: touched.map(|paths| paths.iter().map(RepoPath::as_bytes).collect()),
            });
        }
        let _ = match postcard::to_stdvec(&records) {
            Ok(content) if content.len() <= MOST_BYTES => {
                disk::replace(file, &[&checksum(&content)[..], &content].concat())
            }
            _ => disk::remove_all(file),
        };
    }
}
