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
//!
//! Dates only set the order of a walk. Unlike in `git rev-list`, a wrong clock changes no answer.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};

use git2::Repository;

use super::{Grafts, Graph};
use crate::error::Result;
use crate::git::Oid;

type Marks = u64;
const QUEUED: Marks = 1;
/// Neither this commit nor any below it can be part of the answer.
const DONE: Marks = 2;
const RIGHT: Marks = 4;
/// Where a walk has several commits on its left, the others get the bits above this one.
const LEFT: Marks = 8;
const MOST_ON_THE_LEFT: usize = 60;

/// Once a walk has queued this many commits, the cache file is worth loading.
const LONG_WALK: usize = 200;

/// Teammates mostly share a few long ranges, so no more than this many are remembered.
const MOST_RANGES: usize = 32;

struct Walk<'a> {
    graph: &'a mut Graph,
    libgit2: &'a Repository,
    grafts: &'a Grafts,
    /// The parents of the commits so far that the grafts name.
    grafted: HashMap<usize, Vec<usize>>,
    marks: Vec<Marks>,
    /// The newest commit comes out first, and of two that are as new, the one that went in first.
    queue: BinaryHeap<(i64, Reverse<usize>, usize)>,
    arrivals: usize,
    /// How many commits in the queue are not done.
    open: usize,
}

impl<'a> Walk<'a> {
    fn new(graph: &'a mut Graph, libgit2: &'a Repository, grafts: &'a Grafts) -> Walk<'a> {
        Walk {
            graph,
            libgit2,
            grafts,
            grafted: HashMap::new(),
            marks: Vec::new(),
            queue: BinaryHeap::new(),
            arrivals: 0,
            open: 0,
        }
    }

    /// Marks a commit, and queues it if any of the marks is new.
    fn mark(&mut self, number: usize, marks: Marks) -> Result<()> {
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
            let time = self.graph.read(self.libgit2, number)?;
            if let Some(parents) = self
                .graph
                .grafted_parents(self.libgit2, self.grafts, number)
            {
                self.grafted.insert(number, parents);
            }
            self.queue.push((time, Reverse(self.arrivals), number));
        } else if old & DONE == 0 {
            self.open -= 1;
        }
        if self.marks[number] & DONE == 0 {
            self.open += 1;
        }
        Ok(())
    }

    /// Returns a marked commit's first parent, or its second and so on.
    fn parent(&self, number: usize, parent_index: usize) -> Option<usize> {
        match self.grafted.get(&number) {
            Some(parents) => parents.get(parent_index).copied(),
            None => self.graph.parents(number).get(parent_index).copied(),
        }
    }

    fn mark_parents(&mut self, number: usize, marks: Marks) -> Result<()> {
        let mut parent_index = 0;
        while let Some(parent) = self.parent(number, parent_index) {
            self.mark(parent, marks)?;
            parent_index += 1;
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

    /// Walks down to the commits that every one of `lefts` and any of `rights` has, and lists
    /// those, the newest first. If dates are out of order, it may list some of their ancestors too.
    fn meet(&mut self, lefts: &[usize], rights: &[usize]) -> Result<Vec<usize>> {
        let mut all_marks = RIGHT;
        for (place, &left) in lefts.iter().enumerate() {
            self.mark(left, LEFT << place)?;
            all_marks |= LEFT << place;
        }
        for &right in rights {
            self.mark(right, RIGHT)?;
        }
        let mut common = Vec::new();
        while self.open > 0
            && let Some((time, number)) = self.next()
        {
            let mut marks = self.marks[number];
            if marks == all_marks {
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
        let mut found = Vec::new();
        let mut found_wrongly: Vec<usize> = Vec::new();
        loop {
            while (self.open > 0 || !found_wrongly.is_empty())
                && let Some((_, number)) = self.next()
            {
                if self.marks[number] == LEFT {
                    found.push(number);
                }
                self.mark_parents(number, self.marks[number])?;
                found_wrongly.retain(|number| self.marks[*number] & DONE == 0);
            }
            found.retain(|number| self.marks[*number] == LEFT);
            found_wrongly = self.reachable_from_queue(&found)?;
            if found_wrongly.is_empty() {
                return self.parents_first(tips);
            }
        }
    }

    /// Picks the oldest of these commits that something in the queue still leads to.
    ///
    /// The walk has passed them too early, since a descendant has the same date or an older one.
    fn reachable_from_queue(&mut self, commits: &[usize]) -> Result<Vec<usize>> {
        let waiting: Vec<usize> = self.queue.iter().map(|(.., number)| *number).collect();
        if waiting.is_empty() {
            return Ok(Vec::new());
        }
        let is_oldest = |number: &usize| {
            let mut parents = (0..).map_while(|parent_index| self.parent(*number, parent_index));
            parents.all(|parent| self.marks[parent] != LEFT)
        };
        let oldest: Vec<usize> = commits.iter().copied().filter(is_oldest).collect();
        let mut reached = Vec::new();
        for batch in oldest.chunks(MOST_ON_THE_LEFT) {
            let mut walk = Walk::new(self.graph, self.libgit2, self.grafts);
            walk.meet(batch, &waiting)?;
            reached.extend(
                batch
                    .iter()
                    .filter(|number| walk.marks[**number] & RIGHT != 0),
            );
        }
        Ok(reached)
    }

    /// Lists the commits below `tips` that are marked as left alone. Each comes behind the line of
    /// its first parent, and then behind that of its second.
    fn parents_first(&mut self, tips: &[Oid]) -> Result<Vec<usize>> {
        let mut dated = Vec::new();
        for &tip in tips {
            let number = self.graph.number(tip);
            dated.push((self.graph.read(self.libgit2, number)?, number));
        }
        dated.sort_by_key(|(time, _)| *time);

        // Each commit on the stack is paired with how many of its parents have been visited.
        let mut stack: Vec<(usize, usize)> =
            dated.iter().rev().map(|(_, number)| (*number, 0)).collect();
        let mut ordered = Vec::new();
        while let Some((number, visited_parents)) = stack.pop() {
            if visited_parents == 0 && self.marks[number] != LEFT {
                continue;
            }
            self.marks[number] = DONE;
            match self.parent(number, visited_parents) {
                Some(parent) => stack.extend([(number, visited_parents + 1), (parent, 0)]),
                None => ordered.push(number),
            }
        }
        Ok(ordered)
    }
}

impl Graph {
    /// Lists the merge bases of two commits, the newest first.
    pub fn merge_bases(
        &mut self,
        libgit2: &Repository,
        grafts: &Grafts,
        pair: [Oid; 2],
    ) -> Result<Vec<Oid>> {
        let [left, right] = pair.map(|commit| self.number(commit));
        let key = [left.min(right), left.max(right)];
        if grafts.is_empty()
            && let Some(bases) = self.bases.get(&key)
        {
            return Ok(self.oids(bases));
        }
        let common = Walk::new(self, libgit2, grafts).meet(&[left], &[right])?;
        let mut bases = Vec::new();
        'candidates: for &one in &common {
            for &other in common.iter().filter(|other| **other != one) {
                let mut walk = Walk::new(self, libgit2, grafts);
                if walk.meet(&[one], &[other])?.contains(&one) {
                    continue 'candidates;
                }
            }
            bases.push(one);
        }
        if grafts.is_empty() {
            self.bases.insert(key, bases.clone());
        }
        Ok(self.oids(&bases))
    }

    /// Lists the commits of `tips` that none of `others` has, parents first.
    pub fn range(
        &mut self,
        libgit2: &Repository,
        grafts: &Grafts,
        tips: &[Oid],
        others: &[Oid],
    ) -> Result<Vec<Oid>> {
        let range = if grafts.is_empty() {
            self.plain_range(libgit2, tips, others)?
        } else {
            Walk::new(self, libgit2, grafts).range(tips, others)?
        };
        Ok(self.oids(&range))
    }

    fn plain_range(
        &mut self,
        libgit2: &Repository,
        tips: &[Oid],
        others: &[Oid],
    ) -> Result<Vec<usize>> {
        let key = [tips.to_vec(), others.to_vec()];
        if let Some(range) = self.ranges.get(&key) {
            return Ok(range.clone());
        }
        let range = Walk::new(self, libgit2, &Grafts::default()).range(tips, others)?;
        if range.len() >= LONG_WALK && self.ranges.len() < MOST_RANGES {
            self.ranges.insert(key, range.clone());
        }
        Ok(range)
    }

    /// Picks from a range without grafts the commits that `tip` reaches by first parents alone.
    pub fn line(&mut self, libgit2: &Repository, tip: Oid, others: &[Oid]) -> Result<Vec<Oid>> {
        let range = self.plain_range(libgit2, &[tip], others)?;
        let mut next = Some(self.number(tip));
        let mut line = Vec::new();
        for &number in range.iter().rev() {
            if next == Some(number) {
                line.push(number);
                next = self.parents(number).first().copied();
            }
        }
        line.reverse();
        Ok(self.oids(&line))
    }
}
