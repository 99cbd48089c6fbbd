//! The oracle's whole knowledge: a token for each edit, and whether anyone has taken it back.
//!
//! Each token has a line or a file that nothing else touches. So the right result of any merge is
//! a set of tokens, and takes no merge to work out.

use std::collections::BTreeSet;

/// Some tokens, by their numbers.
pub type Tokens = BTreeSet<usize>;

/// Someone with a checkout.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Party {
    Lead,
    Colleague,
    Teammate(&'static str),
}

impl Party {
    pub fn folder(self) -> String {
        match self {
            Party::Lead => "$S/repo".into(),
            Party::Colleague => "$S/other".into(),
            Party::Teammate(name) => format!("$T/{name}"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    Live,
    /// Its author took it back in a later commit.
    Reverted,
    /// Its author amended it away, or was discarded.
    Erased,
    /// Someone's own use of git has made its fate a matter of opinion.
    Open,
}

#[derive(Debug)]
pub struct Token {
    /// The author is gone once a teammate has been discarded.
    pub author: Option<Party>,
    pub file: String,
    /// The line of a `lines` file that it stands on.
    pub line: usize,
    pub fate: Fate,
}

impl Token {
    pub fn is_dead(&self) -> bool {
        matches!(self.fate, Fate::Reverted | Fate::Erased)
    }
}

/// What a result must have, and must not have.
#[derive(Debug)]
pub struct Expectation {
    present: Tokens,
    absent: Tokens,
}

impl Expectation {
    /// Works out what bringing the target and these teammates together must give.
    ///
    /// `kept` are the tokens that may stay although they are dead, since the revert or amend is another
    /// teammate's, and has not come in yet.
    pub fn of(tokens: &[Token], members: &[Party], offered: &Tokens, kept: &Tokens) -> Expectation {
        let is_heard = |token: &Token| {
            token
                .author
                .is_none_or(|author| author == Party::Lead || members.contains(&author))
        };
        let is_live = |number: &usize| tokens[*number].fate == Fate::Live;
        let must_go = |number: &usize| {
            let token = &tokens[*number];
            token.is_dead() && (is_heard(token) || !kept.contains(number))
        };
        Expectation {
            present: offered.iter().copied().filter(is_live).collect(),
            absent: (0..tokens.len()).filter(must_go).collect(),
        }
    }

    pub fn is_met_by(&self, result: &Tokens) -> bool {
        self.present.is_subset(result) && self.absent.is_disjoint(result)
    }
}
