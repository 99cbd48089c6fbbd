//! Reads what a host's pane shows, so that teamtree types only at an empty prompt.
//!
//! Keys that go into a dialog would answer it, and an Enter after the user's draft would submit
//! that. Each host keeps the terminal's cursor where the next letter goes:
//!
//! ```text
//! ❯ █                          an empty prompt
//! ❯ Please also delete the█    a draft
//! ```

use crate::hosts::InputLine;
use crate::text;

/// Hosts put one of these under the choices of a dialog.
const DIALOG_FOOTERS: [&str; 4] = [
    "enter to confirm",
    "enter confirm",
    "enter to select",
    "enter to continue",
];
/// Hosts put one of these before the numbered choice that is selected.
const SELECTION_SIGNS: [char; 3] = ['❯', '›', '●'];
/// Text after a gap like this belongs to a side bar.
const GAP: &str = "    ";
const DIM: &str = "\x1b[2m";

/// What a pane shows.
pub struct Screen {
    /// The lines, with their escape sequences.
    pub lines: Vec<String>,
    pub cursor_column: usize,
    pub cursor_line: usize,
    pub is_cursor_shown: bool,
}

impl Screen {
    fn plain_line(&self, number: usize) -> String {
        let line = self.lines.get(number).map_or("", String::as_str);
        text::without_colours(line.as_bytes()).replace('\u{a0}', " ")
    }

    pub fn shows_a_dialog(&self) -> bool {
        (0..self.lines.len()).any(|number| {
            let line = self.plain_line(number).to_lowercase();
            let content = line.trim_start_matches([' ', '│']);
            let choice = content.strip_prefix(SELECTION_SIGNS).unwrap_or_default();
            choice.starts_with(" 1. ") || DIALOG_FOOTERS.iter().any(|footer| line.contains(footer))
        })
    }

    /// Tells whether the cursor is in the host's line for prompts, and nothing is typed there.
    pub fn shows_an_empty_prompt(&self, input: &InputLine) -> bool {
        let line = self.plain_line(self.cursor_line);
        let before: String = line.chars().take(self.cursor_column).collect();
        let after: String = line.chars().skip(self.cursor_column).collect();
        if self.cursor_column == 0 {
            // This is a program that reads plain lines.
            return self.is_cursor_shown && after.trim().is_empty() && !self.shows_a_dialog();
        }
        let after = after.split(GAP).next().unwrap_or_default().trim();
        let is_placeholder = input
            .placeholder
            .is_some_and(|start| after.starts_with(start))
            || self
                .lines
                .get(self.cursor_line)
                .is_some_and(|line| line.contains(DIM));
        before.trim() == input.sign
            && (after.is_empty() || is_placeholder)
            && !self.has_draft_nearby(input)
    }

    /// A draft of several lines may have the cursor on an empty one.
    fn has_draft_nearby(&self, input: &InputLine) -> bool {
        let has_text_at_cursor = |line: &str| {
            let rest: String = line.chars().skip(self.cursor_column).take(1).collect();
            rest.contains(char::is_alphanumeric)
        };
        let above = self.plain_line(self.cursor_line.wrapping_sub(1));
        let below = self.plain_line(self.cursor_line + 1);
        has_text_at_cursor(&below)
            || (above.trim_start().starts_with(input.sign) && has_text_at_cursor(&above))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::hosts::Host;

    /// In `picture`, a `█` stands before the character that the cursor is on.
    fn screen(picture: &str) -> Screen {
        let plain = text::without_colours(picture.as_bytes());
        let (before, _) = plain.split_once('█').unwrap();
        let last_line = before.rsplit('\n').next().unwrap();
        Screen {
            lines: picture
                .replace('█', "")
                .split('\n')
                .map(str::to_owned)
                .collect(),
            cursor_column: last_line.chars().count(),
            cursor_line: before.matches('\n').count(),
            is_cursor_shown: false,
        }
    }

    #[test]
    fn only_an_empty_prompt_may_be_typed_at() {
        for (host, picture, is_empty) in [
            ("claude", "──\n❯\u{a0}█\n──", true),
            ("claude", "──\n❯ delete the old█\n──", false),
            ("claude", "──\n❯ █delete the old\n──", false),
            ("claude", "❯ delete\n  █\n──", false),
            ("claude", "❯ █\n  delete\n──", false),
            ("claude", "Do you want to proceed?\n █❯ No\n   Yes", false),
            ("codex", "› █\x1b[2mAsk Codex to do anything\x1b[0m", true),
            ("gemini", " > █  Type your message or @path/to/file", true),
            ("gemini", " │ ● 1. Yes\n ╰──\n█", false),
            ("opencode", "  ┃\n  ┃  █          Context\n  ┃", true),
            ("opencode", "  ┃  delete\n  ┃  █\n  ┃", false),
        ] {
            let host = Host::named(host).unwrap();
            assert_eq!(
                screen(picture).shows_an_empty_prompt(&host.input_line),
                is_empty,
                "{picture}"
            );
        }
    }

    #[test]
    fn a_dialog_is_known_by_its_choices_or_its_footer() {
        assert!(screen("› 1. Review hooks\n  2. Trust all█").shows_a_dialog());
        assert!(screen(" Enter to confirm · Esc to cancel█").shows_a_dialog());
        assert!(!screen("● hi\n❯ █").shows_a_dialog());
    }
}
