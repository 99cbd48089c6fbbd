//! Reads the names and values in a settings file, whatever its format.
//!
//! ```text
//! DB_PASS=abc        db_pass: abc        "db_pass": "abc"        define('DB_PASS', 'abc');
//! <db_pass>abc</db_pass>                 <key>DB_PASS</key> <string>abc</string>
//! ```
//!
//! Settings come in too many formats for a parser each, and some are programs. So this goes by
//! lines, and also looks inside values, where a connection string has pairs of its own.

/// One line of a settings file.
pub(super) struct Line<'a> {
    pub text: &'a str,
    /// Each name with its value.
    pub pairs: Vec<(&'a str, &'a str)>,
    /// The first name on this line, or else on the last line that has one.
    pub heading: Option<&'a str>,
}

const QUOTES: [char; 3] = ['"', '\'', '`'];

pub(super) fn lines(text: &str) -> impl Iterator<Item = Line<'_>> {
    let mut label = None;
    let mut heading = None;
    text.lines().map(move |text| {
        let mut pairs = pairs_in(text);
        // A name may itself be given as a value, and be followed by `value` or `string`.
        for (name, value) in &mut pairs {
            match *name {
                "key" | "name" => label = Some(*value),
                "value" | "string" => *name = label.take().unwrap_or(name),
                _ => {}
            }
        }
        let mut names = pairs.iter().map(|(name, _)| *name);
        // The `=` that pads a line of base64 makes no heading.
        heading = names.find(|name| name.len() < 64).or(heading);
        Line {
            text,
            pairs,
            heading,
        }
    })
}

/// Tells whether a text consists of settings, as a key or a page of notes does not.
pub(super) fn is_structured(text: &str) -> bool {
    let is_free_text = |line: &Line| {
        let start = line.text.trim_start();
        line.pairs.is_empty()
            && start.starts_with(|character: char| {
                character.is_alphanumeric() || "-*+".contains(character)
            })
    };
    let with_pairs = lines(text).filter(|line| !line.pairs.is_empty()).count();
    !text.contains('\0') && with_pairs >= lines(text).filter(is_free_text).count()
}

fn pairs_in(line: &str) -> Vec<(&str, &str)> {
    let mut pairs = Vec::new();
    for (at, sign) in line.match_indices(['=', ':', ',', '>']) {
        let (before, after) = (&line[..at], &line[at + 1..]);
        let name = last_name(before);
        let rest = after.trim_start_matches([' ', '\t', '=', '>']);
        let is_pair = match sign {
            "," => before.ends_with(QUOTES) && before.contains('(') && rest.starts_with(QUOTES),
            ">" => before
                .strip_suffix(name)
                .is_some_and(|start| start.ends_with('<')),
            ":" => !after.starts_with("//"),
            _ => !(rest.is_empty() && is_base64(before.trim())),
        };
        if !is_pair || name.is_empty() {
            continue;
        }
        let value = match rest.chars().next() {
            _ if sign == ">" => rest.split('<').next(),
            Some(quote) if QUOTES.contains(&quote) => Some(up_to_quote(&rest[1..], quote)),
            _ if pairs.is_empty() && !before.contains(QUOTES) => rest.split(" #").next(),
            _ => rest.split([';', '&', ',', ' ', '"', '\'', '}', ']']).next(),
        };
        pairs.push((name, value.unwrap_or_default().trim()));
    }
    pairs
}

fn last_name(text: &str) -> &str {
    let text = text.trim_end_matches([' ', '\t', '"', '\'', ']']);
    let is_in_name =
        |character: char| character.is_ascii_alphanumeric() || "_-.".contains(character);
    let name = &text[text.trim_end_matches(is_in_name).len()..];
    name.trim_start_matches(|character: char| !character.is_ascii_alphabetic() && character != '_')
}

fn is_base64(text: &str) -> bool {
    text.len() >= 16 && !text.contains(['_', ' ', '.']) && text.contains(char::is_lowercase)
}

fn up_to_quote(text: &str, quote: char) -> &str {
    let mut ends = text.match_indices(quote).map(|(at, _)| &text[..at]);
    ends.find(|value| !value.ends_with('\\')).unwrap_or(text)
}
