//! Matches globs with a small automaton over bytes.
//!
//! The glob `a/*` becomes the tokens `a`, `/`, `Star` and `Accept`. A state is the set of tokens
//! that the bytes read so far can have reached, and a path matches if it ends on an `Accept`.
//!
//! A regex engine would match faster, but the edit guard asks about one path and exits, so the
//! time to compile is all that counts. Matching and comparing share these steps and cannot
//! disagree.

use bstr::ByteSlice;

use crate::spelling::Case;

/// One step of a glob.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Token {
    Byte(u8),
    /// `*` matches any bytes but a slash.
    Star,
    /// `**` matches any bytes.
    Any,
    /// This comes before `**/` and skips it, since that may match no folder at all.
    Optional,
    /// The end of a glob, with the number of the pattern that it belongs to.
    Accept(usize),
}

/// The tokens of any number of globs, end to end. A state is a sorted set of positions in them.
pub(super) struct Automaton {
    pub tokens: Vec<Token>,
    starts: Vec<usize>,
    case: Case,
}

impl Automaton {
    pub fn new(case: Case) -> Automaton {
        Automaton {
            tokens: Vec::new(),
            starts: Vec::new(),
            case,
        }
    }

    pub fn add_literal(&mut self, path: &[u8], pattern: usize) {
        self.starts.push(self.tokens.len());
        let path = self.case.key(path);
        self.tokens.extend(path.iter().copied().map(Token::Byte));
        self.tokens.push(Token::Accept(pattern));
    }

    pub fn add_glob(&mut self, glob: &[u8], pattern: usize) {
        self.starts.push(self.tokens.len());
        let glob = self.case.key(glob);
        let mut at = 0;
        while at < glob.len() {
            let stars = glob[at..].iter().take_while(|byte| **byte == b'*').count();
            let is_segment =
                (at == 0 || glob[at - 1] == b'/') && glob.get(at + stars) == Some(&b'/');
            match stars {
                0 => self.tokens.push(Token::Byte(glob[at])),
                1 => self.tokens.push(Token::Star),
                _ if is_segment => self.tokens.extend([Token::Optional, Token::Any]),
                _ => self.tokens.push(Token::Any),
            }
            at += stars.max(1);
        }
        self.tokens.push(Token::Accept(pattern));
    }

    pub fn start(&self) -> Vec<usize> {
        self.with_empty_moves(self.starts.iter().copied())
    }

    pub fn step(&self, state: &[usize], byte: u8) -> Vec<usize> {
        let byte = self.case.fold(byte);
        self.with_empty_moves(state.iter().filter_map(|&at| match self.tokens[at] {
            Token::Byte(expected) if expected == byte => Some(at + 1),
            Token::Star if byte != b'/' => Some(at),
            Token::Any => Some(at),
            _ => None,
        }))
    }

    /// Adds the positions that can be reached without reading a byte. `positions` must ascend.
    fn with_empty_moves(&self, positions: impl Iterator<Item = usize>) -> Vec<usize> {
        let mut state: Vec<usize> = Vec::new();
        for mut at in positions {
            // Each position leads only to the run that follows it, so a known one adds nothing.
            while state.last().is_none_or(|last| *last < at) {
                state.push(at);
                match self.tokens[at] {
                    Token::Optional => {
                        state.extend([at + 1, at + 2]);
                        at += 3;
                    }
                    Token::Star | Token::Any => at += 1,
                    _ => break,
                }
            }
        }
        state
    }

    pub fn accepts(&self, path: &[u8]) -> bool {
        let state = self
            .case
            .key(path)
            .iter()
            .fold(self.start(), |state, byte| self.step(&state, *byte));
        state
            .iter()
            .any(|at| matches!(self.tokens[*at], Token::Accept(_)))
    }
}

/// Tells whether a path has each run of text that stands between a glob's stars, as any match must.
pub(super) fn has_fixed_parts(glob: &[u8], path: &[u8]) -> bool {
    // The slash of `**/` may match nothing.
    let is_there = |part: &[u8]| path.contains_str(part.strip_prefix(b"/").unwrap_or(part));
    glob.split(|byte| *byte == b'*').all(is_there)
}

/// Returns the text that every match of a glob starts and ends with.
pub(super) fn fixed_ends(glob: &[u8]) -> (&[u8], &[u8]) {
    let start = glob.split(|byte| *byte == b'*').next().unwrap_or_default();
    let end = glob.rsplit(|byte| *byte == b'*').next().unwrap_or_default();
    (start, end.strip_prefix(b"/").unwrap_or(end))
}
