//! Finds a path, existing or not, that some patterns match and others do not.
//!
//! `backend/` and `**/*.md` overlap even in a repository with no such file yet. The search shows
//! that by finding `backend/.md`.
//!
//! It tries paths byte by byte on all patterns at once, shortest first, and skips a path that
//! leaves them in a state that it has seen. So an answer is the shortest example, and no answer
//! proves that there is none. The states can grow exponentially, so all searches share a budget.

use std::collections::{HashSet, VecDeque};
use std::ops::Range;

use super::glob::{Automaton, Token};
use super::pattern::Pattern;
use crate::error::{Error, Result};
use crate::paths::RepoPath;
use crate::spelling::Case;
use crate::{limits, text};

/// The last segment of a path so far. Only a `Name` may end a path: git has no `//`, `.` or `..`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Segment {
    Empty,
    Dot,
    DotDot,
    Name,
}

impl Segment {
    fn followed_by(self, byte: u8) -> Option<Segment> {
        match (self, byte) {
            (Segment::Name, b'/') => Some(Segment::Empty),
            (_, b'/') => None,
            (Segment::Empty, b'.') => Some(Segment::Dot),
            (Segment::Dot, b'.') => Some(Segment::DotDot),
            _ => Some(Segment::Name),
        }
    }
}

/// The patterns of one search, in one automaton.
struct Goal {
    automaton: Automaton,
    /// The tokens of each pattern that must match. These patterns are numbered from zero.
    required: Vec<Range<usize>>,
    /// The numbers of the patterns that must not match.
    banned: Range<usize>,
}

impl Goal {
    fn new(all: &[&Pattern], none: &[&Pattern], watched: &[&Pattern], case: Case) -> Goal {
        let mut automaton = Automaton::new(case);
        let mut required = Vec::new();
        for (number, pattern) in all.iter().chain(none).chain(watched).enumerate() {
            let start = automaton.tokens.len();
            pattern.add_to(&mut automaton, number);
            if number < all.len() {
                required.push(start..automaton.tokens.len());
            }
        }
        Goal {
            automaton,
            required,
            banned: all.len()..all.len() + none.len(),
        }
    }

    fn ends_banned_pattern(&self, at: usize) -> bool {
        matches!(self.automaton.tokens[at], Token::Accept(number) if self.banned.contains(&number))
    }

    /// Tells whether a required pattern has failed, or a banned one matches whatever follows.
    fn is_hopeless(&self, state: &[usize]) -> bool {
        let is_alive = |tokens: &Range<usize>| state.iter().any(|at| tokens.contains(at));
        let bans_the_rest = |&at: &usize| {
            self.automaton.tokens[at] == Token::Any && self.ends_banned_pattern(at + 1)
        };
        !self.required.iter().all(is_alive) || state.iter().any(bans_the_rest)
    }

    fn is_met(&self, state: &[usize]) -> bool {
        let tokens = &self.automaton.tokens;
        let is_matched = |number| state.iter().any(|&at| tokens[at] == Token::Accept(number));
        let is_banned = state.iter().any(|&at| self.ends_banned_pattern(at));
        !is_banned && (0..self.required.len()).all(is_matched)
    }
}

/// A series of searches, with the budget that they share.
pub struct Search {
    case: Case,
    steps_left: usize,
}

impl Search {
    pub fn new(case: Case) -> Search {
        Search {
            case,
            steps_left: limits::COMPARISON_STEPS,
        }
    }

    /// Tells whether `outer` matches every path that `inner` matches.
    pub fn is_inside(&mut self, inner: &Pattern, outer: &Pattern) -> Result<bool> {
        Ok(inner.outline().may_meet(outer.outline(), self.case)
            && self.find(&[inner], &[outer], &[], &|_| true)?.is_none())
    }

    /// Finds a path that matches each of `all` and none of `none`, and passes `test`.
    ///
    /// `test` may depend only on which of the given patterns, `watched` included, match the path.
    pub(super) fn find(
        &mut self,
        all: &[&Pattern],
        none: &[&Pattern],
        watched: &[&Pattern],
        test: &dyn Fn(&RepoPath) -> bool,
    ) -> Result<Option<RepoPath>> {
        let outlines: Vec<_> = all.iter().map(|pattern| pattern.outline()).collect();
        let may_matter = |other: &&Pattern| {
            outlines
                .iter()
                .all(|outline| outline.may_meet(other.outline(), self.case))
        };
        let none: Vec<&Pattern> = none.iter().copied().filter(may_matter).collect();
        let nearby: Vec<&Pattern> = watched.iter().copied().filter(may_matter).collect();
        let goal = Goal::new(all, &none, &nearby, self.case);
        let automaton = &goal.automaton;
        self.spend(automaton.tokens.len() + watched.len(), all)?;

        let mut seen = HashSet::new();
        let mut queue = VecDeque::from([(automaton.start(), Segment::Empty, Vec::new())]);
        while let Some((state, segment, path)) = queue.pop_front() {
            if segment == Segment::Name && goal.is_met(&state) {
                let candidate = RepoPath::new(path.clone());
                if test(&candidate) {
                    return Ok(Some(candidate));
                }
            }
            for byte in bytes_worth_trying(&automaton.tokens, &state) {
                let Some(segment) = segment.followed_by(byte) else {
                    continue;
                };
                self.spend(state.len(), all)?;
                let next = automaton.step(&state, byte);
                if !goal.is_hopeless(&next) && seen.insert((next.clone(), segment)) {
                    queue.push_back((next, segment, [&path[..], &[byte]].concat()));
                }
            }
        }
        Ok(None)
    }

    fn spend(&mut self, steps: usize, on: &[&Pattern]) -> Result<()> {
        self.steps_left = self.steps_left.checked_sub(steps + 8).ok_or_else(|| {
            Error::usage(format!(
                "the patterns are too intricate to compare; the limit was reached at `{}`",
                text::join(on, "` and `")
            ))
            .hint("Use fewer wildcards and choices, or start the patterns with a folder.")
        })?;
        Ok(())
    }
}

/// Returns the bytes that some token waits for, a slash, and one that stands for all the others.
fn bytes_worth_trying(tokens: &[Token], state: &[usize]) -> Vec<u8> {
    let mut bytes = vec![b'/'];
    for &at in state {
        if let Token::Byte(byte) = tokens[at] {
            bytes.push(byte);
        }
    }
    bytes.sort_unstable();
    bytes.dedup();
    let other = (b'x'..=b'z')
        .chain(b'a'..b'x')
        .chain(b'0'..=b'9')
        .chain(128..=255)
        .find(|byte| !bytes.contains(byte));
    other.into_iter().chain(bytes).collect()
}
