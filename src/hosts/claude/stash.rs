//! Telling whether a shell command uses `git stash`, whose one stack all worktrees share.

use super::shell;

/// Whether the command line changes the stash. It catches a slip, not a disguise.
pub fn stashes(line: &str) -> bool {
    shell::commands(line).iter().any(|words| is_stash(words))
}

fn is_stash(words: &[String]) -> bool {
    const PRELUDES: &str =
        "if then else elif while until do { ! command env exec time timeout nice nohup sudo xargs";
    const OPTIONS_WITH_VALUE: [&str; 4] = ["-C", "-c", "--git-dir", "--work-tree"];
    let is_prelude = |word: &&str| {
        PRELUDES.split(' ').any(|known| known == *word)
            || word.contains('=')
            || word.starts_with(|c: char| c == '-' || c.is_ascii_digit())
    };
    let mut words = words
        .iter()
        .map(String::as_str)
        .filter(|word| !word.is_empty())
        .skip_while(is_prelude);
    match words
        .next()
        .map(|program| program.rsplit('/').next().unwrap_or(program))
    {
        Some("sh" | "bash" | "zsh") => words
            .skip_while(|word| !word.starts_with('-') || !word.ends_with('c'))
            .nth(1)
            .is_some_and(stashes),
        Some("git") => {
            while let Some(word) = words.next() {
                if OPTIONS_WITH_VALUE.contains(&word) {
                    words.next();
                } else if !word.starts_with('-') {
                    return word == "stash"
                        && !matches!(words.next(), Some("list" | "show" | "-h" | "--help"));
                }
            }
            false
        }
        _ => false,
    }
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
            ("saved=\"$(git stash)\"", true),
            (
                "git commit -m \"$(cat <<'EOF'\nIt's done :)\nEOF\n)\" && git \\\n stash",
                true,
            ),
            ("case x in x) git stash;; esac", true),
            (
                "git commit -m \"$(cat <<'EOF'\nNo \"more\"\ngit stash\nEOF\n)\"",
                false,
            ),
            ("echo '$(git stash)' \"(git stash)\"", false),
            (&"\"$(".repeat(100_000), false),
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
