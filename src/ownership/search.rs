//! Finds a path, existing or not, that some patterns match and others do not.
//!
//! It walks the product of their automata breadth first, so an answer is the shortest example and
//! no answer is a proof. The product can grow exponentially, so each search draws on a budget.

use std::collections::{HashSet, VecDeque};

use super::glob::{Automaton, Case, Token};
use super::pattern::Pattern;
use crate::error::{Error, Result};
use crate::paths::RepoPath;
use crate::{limits, text};

/// How the last segment of a path stands. Only `Name` may end one: git has no `//`, `.` or `..`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Segment {
    Empty,
    Dot,
    DotDot,
    Name,
}

impl Segment {
    fn then(self, byte: u8) -> Option<Segment> {
        match (self, byte) {
            (Segment::Name, b'/') => Some(Segment::Empty),
            (_, b'/') => None,
            (Segment::Empty, b'.') => Some(Segment::Dot),
            (Segment::Dot, b'.') => Some(Segment::DotDot),
            _ => Some(Segment::Name),
        }
    }
}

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

    /// Whether every path that `inner` matches, `outer` matches too.
    pub fn is_inside(&mut self, inner: &Pattern, outer: &Pattern) -> Result<bool> {
        Ok(inner.outline().may_meet(outer.outline(), self.case)
            && self.find(&[inner], &[outer], &[], &|_| true)?.is_none())
    }

    /// A path that matches `all`, matches `none` not, and passes `test`.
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
        let matters = |other: &&&Pattern| {
            outlines
                .iter()
                .all(|outline| outline.may_meet(other.outline(), self.case))
        };
        let none: Vec<&&Pattern> = none.iter().filter(matters).collect();
        let (required, banned) = (0..all.len(), all.len()..all.len() + none.len());
        let mut automaton = Automaton::new(self.case);
        let mut spans = Vec::new();
        for (number, pattern) in all
            .iter()
            .chain(none)
            .chain(watched.iter().filter(matters))
            .enumerate()
        {
            let start = automaton.tokens.len();
            pattern.add_to(&mut automaton, number);
            spans.push(start..automaton.tokens.len());
        }
        self.spend(automaton.tokens.len() + watched.len(), all)?;
        let tokens = &automaton.tokens;
        let bans =
            |at: usize| matches!(tokens[at], Token::Accept(number) if banned.contains(&number));
        let is_hopeless = |state: &[usize]| {
            !spans[required.clone()]
                .iter()
                .all(|span| state.iter().any(|at| span.contains(at)))
                || state
                    .iter()
                    .any(|&at| tokens[at] == Token::Any && bans(at + 1))
        };
        let is_answer = |state: &[usize]| {
            required
                .clone()
                .all(|number| state.iter().any(|&at| tokens[at] == Token::Accept(number)))
                && !state.iter().any(|&at| bans(at))
        };

        let mut seen = HashSet::new();
        let mut queue = VecDeque::from([(automaton.start(), Segment::Empty, Vec::new())]);
        while let Some((state, segment, path)) = queue.pop_front() {
            if segment == Segment::Name && is_answer(&state) && test(&RepoPath::new(path.clone())) {
                return Ok(Some(RepoPath::new(path)));
            }
            for byte in telling_bytes(tokens, &state) {
                let Some(segment) = segment.then(byte) else {
                    continue;
                };
                self.spend(state.len(), all)?;
                let next = automaton.step(&state, byte);
                if !is_hopeless(&next) && seen.insert((next.clone(), segment)) {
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

/// The bytes that some position waits for, a slash, and one that stands for all the others.
fn telling_bytes(tokens: &[Token], state: &[usize]) -> Vec<u8> {
    let awaited = state.iter().filter_map(|&at| {
        if let Token::Byte(byte) = tokens[at] {
            Some(byte)
        } else {
            None
        }
    });
    let mut bytes: Vec<u8> = awaited.chain([b'/']).collect();
    bytes.sort_unstable();
    bytes.dedup();
    let other = (b'x'..=b'z')
        .chain(b'a'..b'x')
        .chain(b'0'..=b'9')
        .chain(128..=255)
        .find(|byte| !bytes.contains(byte));
    other.into_iter().chain(bytes).collect()
}
