//! Finds the passwords and keys in a settings file.
//!
//! ```text
//! API_KEY=sk-live-4f9a81c2              The value follows a name that ends in `key`.
//! DB=postgres://shop:hunter2hunter2@db  The value is the password of a URL.
//! ```

use std::collections::BTreeSet;

use bstr::ByteSlice;
use serde::{Deserialize, Serialize};

use super::fingerprint::digest_of;

/// A larger file is not searched.
pub(super) const LARGEST_SEARCHED: u64 = 1 << 20;

const NAME_ENDINGS: [&str; 5] = ["password", "passwd", "secret", "token", "key"];
const SHORTEST: usize = 12;
const SHORTEST_TOKEN: usize = 32;

fn words(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.fields_with(|c| c.is_whitespace() || "=:\"'`,;{}()<>".contains(c))
}

fn is_hard_to_guess(value: &&[u8]) -> bool {
    value.len() >= SHORTEST && value.iter().any(u8::is_ascii_digit)
}

/// Reads a URL's secret from its word that starts with `//`, and the one behind the next colon.
fn in_url<'a>(start: &'a [u8], next: Option<&'a [u8]>) -> Option<&'a [u8]> {
    let start = start.strip_prefix(b"//")?;
    let secret = match start.split_once_str("@") {
        // A user's name may stand there too, and is shorter.
        Some((token, _)) if token.len() >= SHORTEST_TOKEN => token,
        None if !start.contains(&b'/') => match next?.rsplit_once_str("@")? {
            // This is an image's tag, with its digest.
            (_, b"sha256") => return None,
            (password, _) => password,
        },
        _ => return None,
    };
    Some(secret).filter(|it| !it.contains(&b'/'))
}

/// Lists the values that what stands before them shows to be secret.
pub(super) fn named(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let values = text.lines().flat_map(|line| {
        let followers = words(line).skip(1).map(Some).chain([None]);
        words(line).zip(followers).filter_map(|(word, next)| {
            let name = word.to_ascii_lowercase();
            let is_a_name = NAME_ENDINGS.iter().any(|it| name.ends_with_str(it));
            in_url(word, next).or(next.filter(|_| is_a_name))
        })
    });
    values.filter(is_hard_to_guess)
}

/// Enough of a value to know it again, and too little to tell what it is.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Trace {
    length: usize,
    sha256: String,
}

impl Trace {
    pub fn of(value: &[u8]) -> Trace {
        Trace {
            length: value.len(),
            sha256: digest_of(value),
        }
    }
}

/// Finds the values with these traces in a text, wherever no letter or digit stands before them.
pub(super) fn traced<'a>(text: &'a [u8], traces: &BTreeSet<&Trace>) -> Vec<&'a [u8]> {
    if traces.is_empty() {
        return Vec::new();
    }
    let lengths: BTreeSet<usize> = traces.iter().map(|it| it.length).collect();
    let mut found = Vec::new();
    for word in words(text).filter(is_hard_to_guess) {
        let starts = (0..word.len()).filter(|at| *at == 0 || !word[at - 1].is_ascii_alphanumeric());
        for start in starts {
            let parts = lengths
                .iter()
                .filter_map(|length| word.get(start..start + length));
            found.extend(parts.filter(|part| traces.contains(&Trace::of(part))));
        }
    }
    found
}
