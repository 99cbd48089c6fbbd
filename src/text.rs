//! Puts other people's text into messages and commands, so that it stays text.
//!
//! A file may be called `a; rm -rf ~`, or have a terminal's escape code in its name. A hint that
//! names it must still be safe to print and to paste.

use std::fmt::{Display, Write};

use std::path::Path;

use bstr::ByteSlice;

/// A message lists this many items, and only counts the rest.
pub const LISTED: usize = 10;

/// Writes bytes in hexadecimal.
pub fn hex(bytes: &[u8]) -> String {
    join(bytes.iter().map(|byte| format!("{byte:02x}")), "")
}

fn is_unsafe(character: char) -> bool {
    // The ranges reorder the text around them on screen.
    character.is_control() || matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Returns the bytes as one printable line, with control characters and stray bytes escaped.
pub fn printable(bytes: &[u8]) -> String {
    let mut shown = String::new();
    for chunk in bytes.utf8_chunks() {
        for character in chunk.valid().chars() {
            if is_unsafe(character) {
                let _ = write!(
                    shown,
                    "{}",
                    character.encode_utf8(&mut [0; 4]).as_bytes().escape_ascii()
                );
            } else {
                shown.push(character);
            }
        }
        let _ = write!(shown, "{}", chunk.invalid().escape_ascii());
    }
    shown
}

/// Returns the start of a text, with an ellipsis if more follows.
pub fn first_line(text: &str, width: usize) -> String {
    let text = text.trim();
    let line = text.chars().take_while(|character| *character != '\n');
    let start: String = line.take(width).collect();
    let more = if start.len() < text.len() { "…" } else { "" };
    start + more
}

/// Returns the first line of a text as a heading. One that is too long is cut between words.
pub fn headline(text: &str, width: usize) -> String {
    let line = text.trim().lines().next().unwrap_or_default();
    if line.chars().count() <= width {
        return line.to_owned();
    }
    let start: String = line.chars().take(width).collect();
    let words = start.rsplit_once(' ').map_or(&*start, |(words, _)| words);
    format!("{words}…")
}

/// Spells out each NUL, which no argument or variable of a program can hold.
pub fn without_nul(text: &str) -> String {
    text.replace('\0', r"\0")
}

/// Cuts the middle out of a text that has more than `bytes`. Output says most at its two ends.
pub fn shorten(text: &str, bytes: usize) -> String {
    const GAP: &str = "\n[…]\n";
    if text.len() <= bytes {
        return text.to_owned();
    }
    let room = bytes.saturating_sub(GAP.len());
    let start = &text[..text.floor_char_boundary(room / 3)];
    let end = &text[text.ceil_char_boundary(text.len() - (room - room / 3))..];
    [start, GAP, end].concat()
}

/// Takes the terminal's escape sequences out of a program's output.
pub fn without_colours(line: &[u8]) -> String {
    anstream::adapter::strip_str(&String::from_utf8_lossy(line)).to_string()
}

/// Makes a line of a program's output safe to show. Colours go, and other control codes are spelled.
pub fn output_line(line: &[u8]) -> String {
    printable(
        without_colours(line)
            .trim_end()
            .replace('\t', "    ")
            .as_bytes(),
    )
}

pub fn path(path: &Path) -> String {
    printable(path.as_os_str().as_encoded_bytes())
}

/// Makes one shell word. What cannot be printed takes the `$'…'` form of bash and zsh.
pub fn quote(word: impl AsRef<[u8]>) -> String {
    let bytes = word.as_ref();
    let needs_no_quotes = |byte: &u8| byte.is_ascii_alphanumeric() || b"_-./:@+,".contains(byte);
    match str::from_utf8(bytes) {
        Ok(text) if !text.is_empty() && bytes.iter().all(needs_no_quotes) => text.to_owned(),
        Ok(text) if !text.chars().any(is_unsafe) => quote_for_sh(text),
        _ => format!(
            "$'{}'",
            printable(&bytes.replace("\\", r"\\").replace("'", r"\'"))
        ),
    }
}

/// Makes one word for a script that `sh` runs. Line breaks stay as they are, since dash has no `$'…'`.
pub fn quote_for_sh(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

pub fn quote_path(path: &Path) -> String {
    quote(path.as_os_str().as_encoded_bytes())
}

/// Puts a number before a noun, as in `1 file` and `2 files`.
pub fn count(number: usize, noun: &str) -> String {
    let plural = match number {
        1 => "",
        _ if noun.ends_with('s') => "es",
        _ => "s",
    };
    format!("{number} {noun}{plural}")
}

pub fn join<T: Display>(items: impl IntoIterator<Item = T>, separator: &str) -> String {
    items
        .into_iter()
        .map(|item| item.to_string())
        .collect::<Vec<_>>()
        .join(separator)
}

/// Joins items as in `a, b, c`, and puts a count in the place of a long tail.
pub fn list<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    let mut items = items.into_iter();
    let head = join(items.by_ref().take(LISTED), ", ");
    match items.count() {
        0 => head,
        rest => format!("{head} and {rest} more"),
    }
}

/// Asks "Did you mean …?" if the word is close to a known one.
pub fn suggest<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> Option<String> {
    let typed = typed.to_lowercase();
    let scored = known
        .into_iter()
        .map(|word| (strsim::jaro(&typed, &word.to_lowercase()), word));
    let (score, word) = scored.max_by(|(left, _), (right, _)| left.total_cmp(right))?;
    if score <= 0.75 {
        return None;
    }
    Some(format!("Did you mean `{word}`?"))
}

/// Drops the byte order mark that some editors put in front of a text.
pub fn without_bom(text: &str) -> &str {
    text.trim_start_matches('\u{feff}')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quoting_keeps_a_word_whole() {
        assert_eq!(quote("a/b.rs"), "a/b.rs");
        assert_eq!(quote("it's $HOME"), r"'it'\''s $HOME'");
        assert_eq!(quote(b"a\n'\xff"), r"$'a\n\'\xff'");
        assert_eq!(quote("検\\\n"), r"$'検\\\n'");
        assert_eq!(quote(""), "''");
    }

    #[test]
    fn control_characters_are_escaped_and_accents_are_not() {
        assert_eq!(printable("é\x1b[31m\n".as_bytes()), r"é\x1b[31m\n");
    }
}
