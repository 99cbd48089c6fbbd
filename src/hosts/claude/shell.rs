//! Just enough of the shell's grammar to tell which commands a line runs. Nothing is expanded.

/// Of `"$(…)"` within `"$(…)"`. Deeper ones are taken for text.
const DEEPEST: usize = 16;
const BLANKS: [char; 2] = [' ', '\t'];
const OPERATORS: [char; 9] = ['\n', ';', '&', '|', '(', ')', '`', '<', '>'];

/// The words of each simple command, without quotes, comments, redirections and here-documents.
pub fn commands(line: &str) -> Vec<Vec<String>> {
    let mut reader = Reader {
        rest: line,
        commands: Vec::new(),
        depth: 0,
    };
    while !reader.rest.is_empty() {
        reader.script();
    }
    reader.commands
}

struct Reader<'a> {
    rest: &'a str,
    commands: Vec<Vec<String>>,
    depth: usize,
}

impl<'a> Reader<'a> {
    fn next_if(&mut self, wanted: impl Fn(char) -> bool) -> Option<char> {
        let next = self.rest.chars().next().filter(|next| wanted(*next))?;
        self.rest = &self.rest[next.len_utf8()..];
        Some(next)
    }

    fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> &'a str {
        let taken;
        (taken, self.rest) = self
            .rest
            .split_at(self.rest.find(|c| !wanted(c)).unwrap_or(self.rest.len()));
        taken
    }

    /// Reads to the end, or past a `)` that closes nothing.
    fn script(&mut self) {
        let (mut words, mut document_end, mut open) = (Vec::new(), None, 0_usize);
        while !self.rest.is_empty() {
            self.take_while(|c| BLANKS.contains(&c));
            if self.rest.starts_with('#') {
                self.take_while(|c| c != '\n');
            } else if self.rest.starts_with(['<', '>']) {
                document_end = self.redirection().or(document_end);
            } else if let Some(operator) = self.next_if(|c| OPERATORS.contains(&c)) {
                self.commands
                    .extend((!words.is_empty()).then(|| std::mem::take(&mut words)));
                match operator {
                    '\n' => document_end
                        .take()
                        .into_iter()
                        .for_each(|end| self.skip_document(&end)),
                    '(' => open += 1,
                    ')' if open == 0 => return,
                    ')' => open -= 1,
                    _ => {}
                }
            } else {
                words.push(self.word());
            }
        }
        self.commands.push(words);
    }

    /// Gives the word that ends its here-document, if it starts one.
    fn redirection(&mut self) -> Option<String> {
        let operator = self.take_while(|c| "<>&-".contains(c));
        self.take_while(|c| BLANKS.contains(&c));
        Some(self.word()).filter(|_| matches!(operator, "<<" | "<<-"))
    }

    fn skip_document(&mut self, end: &str) {
        while self.take_while(|c| c != '\n').trim() != end && self.next_if(|_| true).is_some() {}
    }

    fn word(&mut self) -> String {
        let (mut word, mut quote) = (String::new(), None);
        while let Some(c) =
            self.next_if(|c| quote.is_some() || !BLANKS.contains(&c) && !OPERATORS.contains(&c))
        {
            match (quote, c) {
                (Some(open), _) if c == open => quote = None,
                (None, '\'' | '"') => quote = Some(c),
                (None | Some('"'), '\\') => {
                    word.extend(self.next_if(|_| true).filter(|next| *next != '\n'))
                }
                (Some('"'), '$')
                    if self.depth < DEEPEST && self.next_if(|c| c == '(').is_some() =>
                {
                    self.depth += 1;
                    self.script();
                    self.depth -= 1;
                }
                _ => word.push(c),
            }
        }
        word
    }
}
