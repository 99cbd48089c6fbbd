//! Finds the claim that holds a file, without trying each one.
//!
//! `--split 'posts/*'` may deal out 20,000 files, each as a claim of its own. Those are looked up
//! by name. Only the few claims with a wildcard or a folder in them are tried one by one.

use std::borrow::Cow;
use std::collections::HashMap;

use super::pattern::Pattern;
use crate::paths::RepoPath;
use crate::spelling::Case;

/// The patterns of all claims, each with its number in a list that has the oldest first.
pub struct ClaimIndex<'a> {
    by_file: HashMap<Cow<'a, [u8]>, usize>,
    others: Vec<(usize, &'a Pattern)>,
    case: Case,
}

impl<'a> ClaimIndex<'a> {
    pub fn new(oldest_first: impl Iterator<Item = &'a Pattern>, case: Case) -> ClaimIndex<'a> {
        let mut by_file = HashMap::new();
        let mut others = Vec::new();
        for (number, pattern) in oldest_first.enumerate() {
            for file in pattern.single_files() {
                by_file.insert(case.key(file.as_bytes()), number);
            }
            if pattern.has_globs() {
                others.push((number, pattern));
            }
        }
        ClaimIndex {
            by_file,
            others,
            case,
        }
    }

    /// Returns the number of the latest claim that matches the path.
    pub fn latest(&self, path: &RepoPath) -> Option<usize> {
        let by_name = self.by_file.get(&*self.case.key(path.as_bytes())).copied();
        let by_glob = self
            .others
            .iter()
            .rfind(|(_, pattern)| pattern.matches(path, self.case));
        by_name.max(by_glob.map(|(number, _)| *number))
    }
}
