//! Telling whether a shell command uses `git stash`, whose one stack all worktrees share.

/// Whether the command line changes the stash. It catches a slip, not a disguise.
pub fn stashes(line: &str) -> bool {
    commands(line).iter().any(|words| is_stash(words))
}

fn is_stash(words: &[String]) -> bool {
    const PRELUDES: &str = "if then else elif while until do { ! command env exec time timeout nice nohup sudo xargs";
    const OPTIONS_WITH_VALUE: [&str; 4] = ["-C", "-c", "--git-dir", "--work-tree"];
    let is_prelude = |word: &&str| {
        PRELUDES.split(' ').any(|known| known == *word)
            || word.contains('=')
            || word.starts_with(|c: char| c == '-' || c.is_ascii_digit())
    };
    let unredirected =
        words.iter().map(|word| if word.contains(' ') { word } else { word.split('>').next().unwrap_or(word) });
    let mut words = unredirected.skip_while(is_prelude);
    match words.next().map(|program| program.rsplit('/').next().unwrap_or(program)) {
        Some("sh" | "bash" | "zsh") => {
            words.skip_while(|word| !word.starts_with('-') || !word.ends_with('c')).nth(1).is_some_and(stashes)
        }
        Some("git") => {
            while let Some(word) = words.next() {
                if OPTIONS_WITH_VALUE.contains(&word) {
                    words.next();
                } else if !word.starts_with('-') {
                    return word == "stash" && !matches!(words.next(), Some("list" | "show" | "-h" | "--help"));
                }
            }
            false
        }
        _ => false,
    }
}

/// The words of each simple command, without quotes, comments and here-documents.
fn commands(line: &str) -> Vec<Vec<String>> {
    let (mut commands, mut words, mut word) = (Vec::new(), Vec::<String>::new(), String::new());
    let (mut chars, mut quote, mut document_end) = (line.chars().chain(['\n']), None, None);
    while let Some(c) = chars.next() {
        match (quote, c) {
            (Some(open), _) if c == open => quote = None,
            (None | Some('"'), '\\') => word.extend(chars.next().filter(|next| *next != '\n')),
            (Some(_), _) => word.push(c),
            (None, '\'' | '"') => quote = Some(c),
            (None, ' ' | '\t' | '\n' | ';' | '&' | '|' | '(' | ')' | '`') | (None, '#')
                if c != '#' || word.is_empty() =>
            {
                let marker = word
                    .split_once("<<")
                    .map(|(_, end)| end)
                    .or(words.last().filter(|last| last.trim_end_matches('-').ends_with("<<")).map(|_| word.as_str()));
                document_end = marker
                    .map(|end| end.trim_start_matches('-').to_owned())
                    .filter(|end| !end.is_empty() && !end.starts_with('<'))
                    .or(document_end);
                words.extend((!word.is_empty()).then(|| std::mem::take(&mut word)));
                let mut rest_of_line = || {
                    let first = chars.next()?;
                    Some([first].into_iter().chain(&mut chars).take_while(|c| *c != '\n').collect::<String>())
                };
                if c == '#' {
                    rest_of_line();
                }
                if let Some(end) = document_end.take_if(|_| matches!(c, '\n' | '#')) {
                    while rest_of_line().is_some_and(|line| line.trim() != end) {}
                }
                commands.extend((!matches!(c, ' ' | '\t')).then(|| std::mem::take(&mut words)));
            }
            (None, _) => word.push(c),
        }
    }
    commands
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_a_real_stash_is_caught() {
        for (line, expected) in [
            ("git stash", true),
            ("make && git -C 'a b' stash push -u; make", true),
            ("A=1 /usr/bin/git --no-pager stash pop", true),
            ("if true; then (git stash); fi", true),
            ("bash -lc 'git stash'", true),
            ("# it's needed\ngit stash", true),
            ("cat <<EOF\nit's\n\nEOF\ngit stash", true),
            ("timeout 5 git stash>/dev/null", true),
            ("git stash list>x", false),
            ("git commit -m 'no; git stash'", false),
            ("echo git stash # git stash", false),
            ("git log stash", false),
            ("cat > notes << 'END'\ngit stash\nEND", false),
        ] {
            assert_eq!(super::stashes(line), expected, "{line}");
        }
    }
}
