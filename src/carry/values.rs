//! Finds the passwords and keys in a settings file.
//!
//! ```text
//! API_KEY=sk-live-4f9a81c2              The value follows a name that ends in `key`.
//! DB=postgres://shop:hunter2hunter2@db  The value is the password of a URL.
//! ```

use bstr::ByteSlice;

/// A larger file is not searched.
pub(super) const LARGEST_SEARCHED: u64 = 1 << 20;

const NAME_ENDINGS: [&str; 5] = ["password", "passwd", "secret", "token", "key"];
const SHORTEST: usize = 12;

fn words(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.fields_with(|c| c.is_whitespace() || "=:\"'`,;{}()<>".contains(c))
}

fn is_hard_to_guess(value: &&[u8]) -> bool {
    value.len() >= SHORTEST && value.iter().any(u8::is_ascii_digit)
}

fn before_host(word: &[u8]) -> Option<&[u8]> {
    word.rsplit_once_str("@").map(|(password, _)| password)
}

/// Lists the values that what stands before them shows to be secret.
pub(super) fn named(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let values = text.lines().flat_map(|line| {
        words(line)
            .zip(words(line).skip(1))
            .filter_map(|(name, value)| {
                let name = name.to_ascii_lowercase();
                if name.starts_with(b"//") {
                    return before_host(value);
                }
                let is_secret = NAME_ENDINGS.iter().any(|it| name.ends_with_str(it));
                is_secret.then_some(value)
            })
    });
    values.filter(is_hard_to_guess)
}

/// Lists every word of any text that could be such a value.
pub(super) fn candidates(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let words = words(text).flat_map(|word| [Some(word), before_host(word)]);
    words.flatten().filter(is_hard_to_guess)
}
