//! Reads from the reflogs where each branch has been, and who made which commit.
//!
//! A *line* is a branch with the tips that it has had. A *rewrite* is a move to a commit that does
//! not descend from the one before, as by an amend, a rebase or a reset.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use super::Link;
use crate::error::Result;
use crate::git::{CommitOrigin, Oid, RefMove, Repo};
use crate::names::Id;
use crate::store::{State, Teammate};
use crate::team::Repository;

/// What a branch went through during a teammate's life. All lists have the oldest first.
#[derive(Default)]
pub struct Line {
    /// Each move, from one commit to another.
    pub moves: Vec<[Oid; 2]>,
    /// Those of the moves that `git reset` made.
    pub resets: Vec<[Oid; 2]>,
    /// Those that went back in another way, as `undo` does.
    pub undone: Vec<[Oid; 2]>,
    /// The merge commits that `git merge` has made without stopping.
    pub merges: Vec<Oid>,
    /// The tips that a rewrite has left behind.
    pub left: Vec<Oid>,
    /// Each rewrite, as the link that it would be if it had lost nothing.
    pub rewrites: Vec<Link>,
    /// Those of the rewrites that say what they mean: the new commits are to replace the old.
    pub replacements: Vec<Link>,
}

impl Line {
    fn of(repo: &Repo, newest_first: &[RefMove]) -> Result<Line> {
        let mut line = Line::default();
        // A reset and the commit after it are one rewrite, as in a squash with `reset --soft`.
        let mut reset_from = None;
        for entry in newest_first.iter().rev() {
            let [from, to] = entry.commits[..] else {
                continue;
            };
            if !repo.has_commit(from)? || !repo.has_commit(to)? {
                continue;
            }
            line.moves.push([from, to]);
            if entry.is_reset {
                line.resets.push([from, to]);
            }
            if entry.is_merge {
                line.merges.push(to);
            }
            if !repo.contains(to, from)? {
                line.left.push(from);
                if repo.contains(from, to)? {
                    if !entry.is_reset {
                        line.undone.push([from, to]);
                    }
                    reset_from.get_or_insert(from);
                    continue;
                }
                let rewrite = Link {
                    holder: to,
                    held: from,
                };
                line.rewrites.push(rewrite);
                if entry.is_amend_or_rebase {
                    line.replacements.push(rewrite);
                }
            }
            if let Some(held) = reset_from.take() {
                line.rewrites.push(Link { holder: to, held });
            }
        }
        Ok(line)
    }
}

/// The lines that have been read so far. Teammates of the same age share those of their target.
pub struct Lines<'a> {
    repo: &'a Repo,
    reflogs: Mutex<HashMap<String, Reflog>>,
}

struct Reflog {
    newest_first: Vec<RefMove>,
    /// The lines made from it, by their numbers of entries.
    lines: HashMap<usize, Arc<Line>>,
}

impl<'a> Lines<'a> {
    pub fn new(repo: &'a Repo) -> Lines<'a> {
        let reflogs = Mutex::default();
        Lines { repo, reflogs }
    }

    pub fn of_teammate(&self, teammate: &Teammate) -> Result<Arc<Line>> {
        self.since(teammate, &teammate.branch().reference(), None)
    }

    pub fn of_target(&self, teammate: &Teammate) -> Result<Arc<Line>> {
        match &teammate.target {
            Some(target) => {
                self.since(teammate, &target.reference(), teammate.earlier_target_moves)
            }
            None => Ok(Arc::default()),
        }
    }

    /// Reads a ref's line since the teammate was made. The reflog had `earlier` entries then.
    pub fn since(
        &self,
        teammate: &Teammate,
        reference: &str,
        earlier: Option<usize>,
    ) -> Result<Arc<Line>> {
        let mut reflogs = self.reflogs.lock().unwrap_or_else(PoisonError::into_inner);
        let reflog = match reflogs.get_mut(reference) {
            Some(known) => known,
            None => reflogs.entry(reference.to_owned()).or_insert(Reflog {
                newest_first: self.repo.reflog(reference)?,
                lines: HashMap::new(),
            }),
        };
        // The count is exact unless old entries have expired, and the time is exact to a second.
        let entries = &reflog.newest_first;
        let by_count = entries.len().saturating_sub(earlier.unwrap_or(0));
        let is_later = |entry: &&RefMove| entry.time > teammate.created.as_second();
        let count = by_count.max(entries.iter().take_while(is_later).count());
        if let Some(line) = reflog.lines.get(&count) {
            return Ok(line.clone());
        }
        let line = Arc::new(Line::of(self.repo, &entries[..count])?);
        reflog.lines.insert(count, line.clone());
        Ok(line)
    }
}

/// A teammate in whose worktree a commit was made.
#[derive(PartialEq)]
pub struct Maker {
    pub id: Id,
    pub making: CommitOrigin,
}

/// The makers of each commit.
pub type Makers = HashMap<Oid, Vec<Maker>>;

/// Lists the teammates that made each commit. A commit that no reflog names has no maker, and
/// counts for whoever has it.
pub fn makers(repository: &Repository, state: &State) -> Result<Makers> {
    let mut makers = Makers::new();
    for teammate in state.teammates() {
        // A worktree that git no longer lists has no reflog. Its status reports it as damaged.
        let Ok(git_dir) = repository.git_dir_of(teammate) else {
            continue;
        };
        let mut made = repository.git()?.commits_made_in(&git_dir.path)?;
        made.extend(
            teammate
                .remade
                .iter()
                .map(|commit| (*commit, CommitOrigin::Written)),
        );
        for (commit, making) in made {
            makers.entry(commit).or_default().push(Maker {
                id: teammate.id,
                making,
            });
        }
    }
    Ok(makers)
}
