//! Finds the smallest set of teammates whose work fails together.
//!
//! If `api` renames a function and `web` adds a call to the old name, each passes alone. The answer
//! is then both of them, and nobody else. Each try runs the team's tests, so tries are costly: the
//! search first leaves out one teammate at a time, and then looks among the sets that are smaller.

use std::collections::{BTreeSet, HashSet};

use crate::error::Result;

/// After this many tries, the search stops looking for a still smaller set.
const MOST_RUNS: usize = 40;

/// Some teammates, by their numbers.
pub type Set = BTreeSet<usize>;

/// A set whose work fails, and from which no teammate can be left out.
pub struct Found {
    pub set: Set,
    /// Whether every smaller set is known to pass.
    pub is_smallest: bool,
    /// The number of sets that were tried.
    pub runs: usize,
}

/// Searches for the smallest set that `fails`. There is none if all the work passes together.
///
/// `prerequisites[n]` holds teammate `n` and all that it cannot be tried without.
pub fn smallest_failing_set(
    prerequisites: &[Set],
    fails: &mut dyn FnMut(&Set) -> Result<bool>,
) -> Result<Option<Found>> {
    let mut search = Search {
        fails,
        tried: HashSet::new(),
    };
    let mut set: Set = (0..prerequisites.len()).collect();
    if !search.fails(&set)? {
        return Ok(None);
    }
    if search.fails(&Set::new())? {
        set.clear();
    }
    for left_out in set.clone() {
        let mut rest = set.clone();
        rest.retain(|other| !prerequisites[*other].contains(&left_out));
        if search.fails(&rest)? {
            set = rest;
        }
    }

    // The candidates grow by one teammate at a time, and the smallest is always tried next.
    let mut candidates = BTreeSet::from([(0, Set::new())]);
    while let Some((size, candidate)) = candidates.pop_first()
        && size < set.len()
    {
        if search.tried.len() >= MOST_RUNS {
            return Ok(Some(Found {
                set,
                is_smallest: false,
                runs: search.tried.len(),
            }));
        }
        if search.fails(&candidate)? {
            set = candidate;
            break;
        }
        let larger = prerequisites.iter().map(|more| &candidate | more);
        candidates.extend(
            larger
                .filter(|next| next.len() > size)
                .map(|next| (next.len(), next)),
        );
    }
    Ok(Some(Found {
        set,
        is_smallest: true,
        runs: search.tried.len(),
    }))
}

struct Search<'a> {
    fails: &'a mut dyn FnMut(&Set) -> Result<bool>,
    tried: HashSet<Set>,
}

impl Search<'_> {
    /// A set that was tried before is of no more use, so it counts as passing.
    fn fails(&mut self, set: &Set) -> Result<bool> {
        Ok(self.tried.insert(set.clone()) && (self.fails)(set)?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The work fails if it holds all of any one of the `causes`.
    fn blame(prerequisites: &[&[usize]], causes: &[&[usize]]) -> Option<Vec<usize>> {
        let prerequisites: Vec<Set> = prerequisites
            .iter()
            .map(|set| set.iter().copied().collect())
            .collect();
        let mut fails = |set: &Set| {
            Ok(causes
                .iter()
                .any(|cause| cause.iter().all(|number| set.contains(number))))
        };
        let found = smallest_failing_set(&prerequisites, &mut fails).unwrap();
        found.map(|found| found.set.into_iter().collect())
    }

    const INDEPENDENT: &[&[usize]] = &[&[0], &[1], &[2], &[3]];

    #[test]
    fn it_finds_nobody_one_teammate_or_a_pair() {
        assert_eq!(blame(INDEPENDENT, &[]), None);
        assert_eq!(blame(INDEPENDENT, &[&[]]), Some(vec![]));
        assert_eq!(blame(INDEPENDENT, &[&[2]]), Some(vec![2]));
        assert_eq!(blame(INDEPENDENT, &[&[0, 3]]), Some(vec![0, 3]));
    }

    #[test]
    fn of_two_causes_it_finds_the_smaller() {
        assert_eq!(blame(INDEPENDENT, &[&[1, 2, 3], &[0]]), Some(vec![0]));
    }

    #[test]
    fn a_teammate_is_never_tried_without_those_that_it_builds_on() {
        assert_eq!(blame(&[&[0], &[0, 1], &[2]], &[&[1]]), Some(vec![0, 1]));
    }
}
