//! Finds merge bases and ranges of commits, in the way that git does.
//!
//! A walk takes the newest commit from a queue, and passes its marks on to its parents. To find the
//! merge base of `B` and `C`, it marks one as left and the other as right:
//!
//! ```text
//! Z---A---B      A gets both marks, so it is a merge base. Z is then marked as done, and the
//!      \         walk ends, since its queue holds nothing else.
//!       C
//! ```

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use git2::Repository;

use super::Graph;
use crate::error::Result;
use crate::git::Oid;

const LEFT: u8 = 1;
const RIGHT: u8 = 2;
/// Neither this commit nor any below it can be part of the answer.
const DONE: u8 = 4;
const QUEUED: u8 = 8;

/// A range's walk goes on for this many commits after it seems over, as git's does. A wrong clock
/// may have dated a commit before its parents.
const EXTRA_STEPS: usize = 5;

/// A walk that has come this far is a long one, and what earlier commands have read will pay.
const LONG_WALK: usize = 200;

struct Walk<'a> {
    graph: &'a mut Graph,
    library: &'a Repository,
    marks: Vec<u8>,
    /// The newest commit comes out first, and of two that are as new, the one that went in first.
    queue: BinaryHeap<(i64, Reverse<usize>, usize)>,
    arrivals: usize,
    /// How many commits in the queue are not done.
    open: usize,
}

impl<'a> Walk<'a> {
    fn new(graph: &'a mut Graph, library: &'a Repository) -> Walk<'a> {
        Walk {
            graph,
            library,
            marks: Vec::new(),
            queue: BinaryHeap::new(),
            arrivals: 0,
            open: 0,
        }
    }

    /// Marks a commit, and queues it if that is news to it.
    fn mark(&mut self, number: usize, marks: u8) -> Result<()> {
        if number >= self.marks.len() {
            self.marks.resize(self.graph.nodes.len(), 0);
        }
        let old = self.marks[number];
        if old & marks == marks {
            return Ok(());
        }
        self.marks[number] |= marks | QUEUED;
        if old & QUEUED == 0 {
            self.arrivals += 1;
            if self.arrivals == LONG_WALK {
                self.graph.load();
            }
            let time = self.graph.read(self.library, number)?;
            self.queue.push((time, Reverse(self.arrivals), number));
        } else if old & DONE == 0 {
            self.open -= 1;
        }
        if self.marks[number] & DONE == 0 {
            self.open += 1;
        }
        Ok(())
    }

    fn mark_parents(&mut self, number: usize, marks: u8) -> Result<()> {
        let mut which = 0;
        while let Some(parent) = self.graph.parent(number, which) {
            self.mark(parent, marks)?;
            which += 1;
        }
        Ok(())
    }

    /// Takes the newest commit from the queue, and returns its time and its number.
    fn next(&mut self) -> Option<(i64, usize)> {
        let (time, _, number) = self.queue.pop()?;
        self.marks[number] &= !QUEUED;
        if self.marks[number] & DONE == 0 {
            self.open -= 1;
        }
        Some((time, number))
    }

    /// Lists the merge bases of two commits, the newest first. If dates are out of order, it may
    /// list some of their ancestors too.
    fn meet(mut self, [left, right]: [usize; 2]) -> Result<Vec<usize>> {
        self.mark(left, LEFT)?;
        self.mark(right, RIGHT)?;
        let mut common = Vec::new();
        while self.open > 0
            && let Some((time, number)) = self.next()
        {
            let mut marks = self.marks[number];
            if marks == LEFT | RIGHT {
                common.push((time, number));
                marks |= DONE;
            }
            self.mark_parents(number, marks)?;
        }
        common.retain(|(_, number)| self.marks[*number] & DONE == 0);
        common.sort_by_key(|(time, _)| Reverse(*time));
        Ok(common.into_iter().map(|(_, number)| number).collect())
    }

    /// Lists the commits of `tips` that none of `others` has, parents first.
    fn range(&mut self, tips: &[Oid], others: &[Oid]) -> Result<Vec<usize>> {
        for (commits, marks) in [(others, DONE), (tips, LEFT)] {
            for &commit in commits {
                let number = self.graph.number(commit);
                self.mark(number, marks)?;
            }
        }
        let mut oldest_wanted = i64::MAX;
        let mut steps_left = EXTRA_STEPS;
        while steps_left > 0
            && let Some((time, number)) = self.next()
        {
            if self.marks[number] & DONE == 0 {
                oldest_wanted = oldest_wanted.min(time);
            }
            self.mark_parents(number, self.marks[number])?;
            if self.open > 0 || time >= oldest_wanted {
                steps_left = EXTRA_STEPS;
            } else {
                steps_left -= 1;
            }
        }
        self.parents_first(tips)
    }

    /// Lists the commits below `tips` that are marked as left alone. Each comes behind the line of
    /// its first parent, and then behind that of its second.
    fn parents_first(&mut self, tips: &[Oid]) -> Result<Vec<usize>> {
        let mut dated = Vec::new();
        for &tip in tips {
            let number = self.graph.number(tip);
            dated.push((self.graph.read(self.library, number)?, number));
        }
        dated.sort_by_key(|(time, _)| *time);

        // Each commit on the stack is paired with the number of its parents that have had a turn.
        let mut stack: Vec<(usize, usize)> = dated.iter().rev().map(|(_, it)| (*it, 0)).collect();
        let mut ordered = Vec::new();
        while let Some((number, turns)) = stack.pop() {
            if turns == 0 && self.marks[number] != LEFT {
                continue;
            }
            self.marks[number] = DONE;
            match self.graph.parent(number, turns) {
                Some(parent) => stack.extend([(number, turns + 1), (parent, 0)]),
                None => ordered.push(number),
            }
        }
        Ok(ordered)
    }
}

impl Graph {
    /// Lists the merge bases of two commits, the newest first.
    pub fn merge_bases(&mut self, library: &Repository, pair: [Oid; 2]) -> Result<Vec<Oid>> {
        let pair = pair.map(|commit| self.number(commit));
        let bases = self.bases_of(library, pair)?;
        Ok(self.oids(&bases))
    }

    fn bases_of(&mut self, library: &Repository, [a, b]: [usize; 2]) -> Result<Vec<usize>> {
        let key = [a.min(b), a.max(b)];
        if let Some(bases) = self.bases.get(&key) {
            return Ok(bases.clone());
        }
        let common = Walk::new(self, library).meet([a, b])?;
        let mut bases = Vec::new();
        'candidates: for &one in &common {
            for &other in common.iter().filter(|other| **other != one) {
                if Walk::new(self, library).meet([one, other])?.contains(&one) {
                    continue 'candidates;
                }
            }
            bases.push(one);
        }
        self.bases.insert(key, bases.clone());
        Ok(bases)
    }

    /// Lists the commits of `tips` that none of `others` has, parents first.
    pub fn range(
        &mut self,
        library: &Repository,
        tips: &[Oid],
        others: &[Oid],
    ) -> Result<Vec<Oid>> {
        let range = Walk::new(self, library).range(tips, others)?;
        Ok(self.oids(&range))
    }

    /// Picks from that range the commits that `tip` reaches by first parents alone.
    pub fn line(&mut self, library: &Repository, tip: Oid, others: &[Oid]) -> Result<Vec<Oid>> {
        let range = Walk::new(self, library).range(&[tip], others)?;
        let mut next = Some(self.number(tip));
        let mut line = Vec::new();
        for &number in range.iter().rev() {
            if next == Some(number) {
                line.push(number);
                next = self.parent(number, 0);
            }
        }
        line.reverse();
        Ok(self.oids(&line))
    }
}
