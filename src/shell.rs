//! Reads just enough of the shell's grammar to tell which commands a line runs.
//!
//! `make && git commit -m 'no; git stash' >log` runs `make` and `git commit`, and no `git stash`.
//! Nothing is expanded, so a command in a variable is not seen.

use crate::text;

/// `"$(…)"` is followed to this depth. Deeper ones are taken for text.
const MAX_DEPTH: usize = 16;
/// These words can stand before the program that a command really runs.
const WRAPPERS: [&str; 18] = [
    "if", "then", "else", "elif", "while", "until", "do", "{", "!", "command", "env", "exec",
    "time", "timeout", "nice", "nohup", "sudo", "xargs",
];
const BLANKS: [char; 2] = [' ', '\t'];
const OPERATORS: [char; 9] = ['\n', ';', '&', '|', '(', ')', '`', '<', '>'];

/// Returns the words of each command, without quotes, comments, redirections and here-documents.
pub fn commands(line: &str) -> Vec<Vec<String>> {
    let mut parser = Parser {
        rest: line,
        commands: Vec::new(),
        depth: 0,
    };
    while !parser.rest.is_empty() {
        parser.script();
    }
    parser.commands
}

/// Leaves out what stands before the program that a command really runs, such as `CI=1 timeout 60`.
pub fn from_program_on(words: &[String]) -> &[String] {
    let precedes_program = |word: &&String| {
        let is_argument =
            word.starts_with(|character: char| character == '-' || character.is_ascii_digit());
        word.is_empty() || WRAPPERS.contains(&word.as_str()) || is_argument || word.contains('=')
    };
    &words[words.iter().take_while(precedes_program).count()..]
}

/// Makes a shell command run in a folder.
pub fn run_in(folder: &str, command: &str) -> String {
    match folder {
        "" => command.to_owned(),
        _ if folder.starts_with('-') => run_in(&format!("./{folder}"), command),
        _ => format!("(cd {} && {command})", text::quote(folder)),
    }
}

struct Parser<'a> {
    rest: &'a str,
    commands: Vec<Vec<String>>,
    depth: usize,
}

impl<'a> Parser<'a> {
    fn next_if(&mut self, wanted: impl Fn(char) -> bool) -> Option<char> {
        let next = self.rest.chars().next()?;
        if !wanted(next) {
            return None;
        }
        self.rest = &self.rest[next.len_utf8()..];
        Some(next)
    }

    fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> &'a str {
        let length = self
            .rest
            .find(|character| !wanted(character))
            .unwrap_or(self.rest.len());
        let (taken, rest) = self.rest.split_at(length);
        self.rest = rest;
        taken
    }

    /// Reads to the end, or past a `)` that closes nothing.
    fn script(&mut self) {
        let mut words = Vec::new();
        let mut heredoc_end = None;
        let mut open_parentheses = 0_usize;
        while !self.rest.is_empty() {
            self.take_while(|character| BLANKS.contains(&character));
            if self.rest.starts_with('#') {
                self.take_while(|character| character != '\n');
            } else if self.rest.starts_with(['<', '>']) {
                heredoc_end = self.redirection().or(heredoc_end);
            } else if let Some(operator) = self.next_if(|character| OPERATORS.contains(&character))
            {
                if !words.is_empty() {
                    self.commands.push(std::mem::take(&mut words));
                }
                match operator {
                    '\n' => {
                        if let Some(end) = heredoc_end.take() {
                            self.skip_heredoc(&end);
                        }
                    }
                    '(' => open_parentheses += 1,
                    ')' if open_parentheses == 0 => return,
                    ')' => open_parentheses -= 1,
                    _ => {}
                }
            } else {
                words.push(self.word());
            }
        }
        self.commands.push(words);
    }

    /// Reads a redirection. If it starts a here-document, returns the word that ends the document.
    fn redirection(&mut self) -> Option<String> {
        let operator = self.take_while(|character| "<>&-".contains(character));
        self.take_while(|character| BLANKS.contains(&character));
        let word = self.word();
        match operator {
            "<<" | "<<-" => Some(word),
            _ => None,
        }
    }

    fn skip_heredoc(&mut self, end: &str) {
        while self.take_while(|character| character != '\n').trim() != end
            && self.next_if(|_| true).is_some()
        {}
    }

    fn word(&mut self) -> String {
        let mut word = String::new();
        let mut quote = None;
        while let Some(character) = self.next_if(|character| {
            quote.is_some() || !BLANKS.contains(&character) && !OPERATORS.contains(&character)
        }) {
            match (quote, character) {
                (Some(open), _) if character == open => quote = None,
                (None, '\'' | '"') => quote = Some(character),
                (None | Some('"'), '\\') => match self.next_if(|_| true) {
                    Some('\n') | None => {}
                    Some(escaped) => word.push(escaped),
                },
                (Some('"'), '$')
                    if self.depth < MAX_DEPTH
                        && self.next_if(|character| character == '(').is_some() =>
                {
                    self.depth += 1;
                    self.script();
                    self.depth -= 1;
                }
                _ => word.push(character),
            }
        }
        word
    }
}
