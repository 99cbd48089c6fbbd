//! Tells whether a shell command uses `git stash`.
//!
//! All worktrees share one stash. If `api` stashes and then `web` does, `api`'s `git stash pop`
//! takes `web`'s work.

use crate::shell;

const GIT_OPTIONS_WITH_VALUE: [&str; 4] = ["-C", "-c", "--git-dir", "--work-tree"];

/// Tells whether the command line changes the stash. This catches a mistake, and not an
/// attempt to hide the command.
pub fn stashes(line: &str) -> bool {
    shell::commands(line).iter().any(|words| is_stash(words))
}

fn is_stash(words: &[String]) -> bool {
    let words = shell::from_program_on(words).iter().map(String::as_str);
    let mut words = words.filter(|word| !word.is_empty());
    let program = words.next().and_then(|path| path.rsplit('/').next());
    match program {
        Some("sh" | "bash" | "zsh") => {
            let takes_script = |word: &str| word.starts_with('-') && word.ends_with('c');
            let script = words.skip_while(|word| !takes_script(word)).nth(1);
            script.is_some_and(stashes)
        }
        Some("git") => is_git_stash(words),
        _ => false,
    }
}

fn is_git_stash<'a>(mut arguments: impl Iterator<Item = &'a str>) -> bool {
    while let Some(word) = arguments.next() {
        if GIT_OPTIONS_WITH_VALUE.contains(&word) {
            arguments.next();
        } else if !word.starts_with('-') {
            let only_looks = matches!(arguments.next(), Some("list" | "show" | "-h" | "--help"));
            return word == "stash" && !only_looks;
        }
    }
    false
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
