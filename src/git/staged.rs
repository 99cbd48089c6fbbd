//! Lists what is staged without starting git, which would take a third of the commit guard's time.
//!
//! Git notes in the index which tree each folder's entries make up, until one of them changes. So
//! if only `api/f` is staged, the notes show that `docs` and `web` are as HEAD has them, and just
//! the top folder and `api` are compared.

use std::collections::BTreeMap;
use std::path::Path;

use super::index::Index;
use super::{Entry, Oid, Repo, WorkTree};
use crate::error::Result;
use crate::paths::RepoPath;

impl Repo {
    /// Lists what a commit from this index would change in `commit`. `None` stands for a removal.
    pub fn staged(
        &self,
        files: WorkTree,
        index_file: &Path,
        commit: Oid,
    ) -> Result<Vec<(RepoPath, Option<Entry>)>> {
        let Some(index) = Index::read(index_file, commit.width())?.filter(Index::is_ordinary)
        else {
            return files.staged(Some(index_file), commit);
        };
        let noted = index.noted_trees();
        let mut is_compared = vec![true; index.len()];
        let mut committed = BTreeMap::new();
        let mut folders = vec![(RepoPath::default(), self.tree_of(commit)?)];
        while let Some((folder, tree)) = folders.pop() {
            if noted.get(&folder) == Some(&tree) {
                is_compared[index.entries_in(folder.as_bytes())].fill(false);
                continue;
            }
            for (name, entry) in self.top_entries(tree)? {
                let path = folder.join(name.as_bytes());
                if entry.is_folder() {
                    folders.push((path, entry.oid));
                } else {
                    committed.insert(path, entry);
                }
            }
        }

        let mut changes = Vec::new();
        for number in (0..index.len()).filter(|number| is_compared[*number]) {
            let entry = index.entry(number)?;
            if committed.remove(index.path(number)) != Some(entry) {
                changes.push((RepoPath::new(index.path(number)), Some(entry)));
            }
        }
        changes.extend(committed.into_keys().map(|path| (path, None)));
        changes.sort_by(|(a, _), (b, _)| a.cmp(b));
        Ok(changes)
    }
}
