//! Shows reports as text for people.
//!
//! Each command returns plain data, which `--json` prints as it is. Here each report implements
//! [`Render`], and puts lines and tables on a [`Page`].

mod agents;
mod feedback;
mod finish;
mod small;
mod status;
mod up;

use std::fmt::{Display, Write};

use anstyle::{AnsiColor, Style};

pub use self::agents::{after_session, hint, log_line, not_tested, up_if_changed};
use crate::error::Error;
use crate::text;

const WIDTH: usize = 80;
const PLAIN: Style = Style::new();
const BOLD: Style = Style::new().bold();
const DIM: Style = Style::new().dimmed();
const GOOD: Style = AnsiColor::Green.on_default();
const WARN: Style = AnsiColor::Yellow.on_default();
const BAD: Style = AnsiColor::Red.on_default().bold();

/// A report that can be shown as text.
pub trait Render {
    fn render(&self, page: &mut Page);
}

/// Text with colour. Everything that is added to a page is made printable, wherever it came from.
#[derive(Default)]
pub struct Page {
    text: String,
}

/// One cell of a table.
struct Cell {
    style: Style,
    content: String,
}

fn cell(style: Style, content: impl Display) -> Cell {
    Cell {
        style,
        content: content.to_string(),
    }
}

impl Page {
    pub fn with(fill: impl FnOnce(&mut Page)) -> String {
        let mut page = Page::default();
        fill(&mut page);
        page.text
    }

    pub fn of(report: &impl Render) -> String {
        Page::with(|page| report.render(page))
    }

    fn put(&mut self, style: Style, content: &str) {
        let _ = write!(
            self.text,
            "{style}{}{style:#}",
            text::printable(content.replace('\t', "    ").as_bytes())
        );
    }

    /// Adds lines without wrapping them, which keeps a command whole for copying.
    fn line(&mut self, content: impl Display) {
        self.labelled(PLAIN, "", content);
    }

    /// Adds a label and its content. Further lines of the content start below the first.
    fn labelled(&mut self, style: Style, label: &str, content: impl Display) {
        for (number, line) in content.to_string().split('\n').enumerate() {
            if number == 0 {
                self.put(style, label)
            } else {
                self.put(PLAIN, &" ".repeat(label.len()))
            }
            self.put(PLAIN, line);
            self.text.push('\n');
        }
    }

    /// Adds a label and its content, broken at spaces to fit the width.
    fn wrapped(&mut self, style: Style, label: &str, content: impl Display) {
        let mut lines: Vec<String> = Vec::new();
        for paragraph in content.to_string().split('\n') {
            let start = lines.len();
            for word in paragraph.split(' ') {
                match lines[start..].last_mut() {
                    Some(line)
                        if label.len() + line.chars().count() + word.chars().count() < WIDTH =>
                    {
                        *line = format!("{line} {word}")
                    }
                    _ => lines.push(word.to_owned()),
                }
            }
        }
        self.labelled(style, label, lines.join("\n"));
    }

    fn heading(&mut self, title: &str) {
        if !self.text.is_empty() {
            self.text.push('\n');
        }
        self.labelled(BOLD, title, "");
    }

    fn table(&mut self, header: &[&str], rows: impl IntoIterator<Item = Vec<Cell>>) {
        let mut rows: Vec<Vec<Cell>> = rows.into_iter().collect();
        if !header.is_empty() {
            rows.insert(0, header.iter().map(|title| cell(DIM, title)).collect());
        }
        let width = |column: usize| {
            rows.iter()
                .filter_map(|row| row.get(column))
                .map(|cell| cell.content.chars().count())
                .max()
                .unwrap_or(0)
        };
        let widths: Vec<usize> = (0..rows.iter().map(Vec::len).max().unwrap_or(0))
            .map(width)
            .collect();
        for row in &rows {
            let mut gap = 0;
            for (Cell { style, content }, width) in row.iter().zip(&widths) {
                if !content.is_empty() {
                    self.text.push_str(&" ".repeat(std::mem::take(&mut gap)));
                    self.put(*style, content);
                }
                gap += width + 2 - content.chars().count();
            }
            self.text.push('\n');
        }
    }

    fn dry_run(&mut self, is_dry_run: bool) {
        if is_dry_run {
            self.labelled(DIM, "Dry run: nothing has changed.", "");
        }
    }
}

/// Picks the words for what happened or, in a dry run, for what would happen.
fn tense<'a>(is_dry_run: bool, done: &'a str, would: &'a str) -> &'a str {
    if is_dry_run { would } else { done }
}

fn bytes(size: u64) -> impl Display {
    indicatif::HumanBytes(size)
}

impl Render for Error {
    fn render(&self, page: &mut Page) {
        page.labelled(BAD, "error: ", self.message());
        for hint in self.remedies() {
            page.labelled(WARN, "hint: ", hint);
        }
    }
}
