//! Tells whether a shell command publishes, deploys or logs in.
//!
//! An agent that may run `npx` or `pnpm` could run `npx wrangler deploy` or `pnpm publish`, and no
//! host's rules can tell those from the rest. Like the check for `git stash`, this catches a
//! mistake, and not an attempt to hide the command.

use crate::shell;

/// These programs publish, deploy or log in when their first word is one of [`VERBS`].
const PROGRAMS_WITH_VERBS: &str = "npm pnpm yarn bun cargo uv poetry pdm hatch flit twine gem rake mvn mvnw gradle
    gradlew composer mix wrangler firebase netlify serverless sst cdk changeset lerna turbo nx supabase";
/// A script of a package counts too if its name starts with one of these and a colon.
const VERBS: &str =
    "publish unpublish deprecate yank upload deploy release login adduser hex.publish";
/// These programs do nothing but publish or deploy.
const PUBLISHING_PROGRAMS: &str = "vercel semantic-release release-it np gh-pages surge";
/// After these words comes the program or the script that really runs.
const RUNNERS: &str =
    "npx pnpx bunx uvx python python3 bundle run run-script exec dlx x tool workspace";

fn is_among(words: &str, word: &str) -> bool {
    words.split_whitespace().any(|known| known == word)
}

/// Lists the commands of a line that publish, each as its words up to the one that shows it.
pub fn commands_that_publish(line: &str) -> Vec<String> {
    let commands = shell::commands(line).into_iter();
    commands
        .filter_map(|words| publishing_prefix(shell::from_program_on(&words)))
        .collect()
}

/// Returns a command's words up to the one which shows that it publishes, if there is one.
fn publishing_prefix(words: &[String]) -> Option<String> {
    let mut takes_verbs = false;
    let mut may_be_a_value = false;
    for (number, word) in words.iter().enumerate() {
        let name = word.rsplit('/').next()?.split(['@', ':']).next()?;
        if is_among(PUBLISHING_PROGRAMS, name)
            || (takes_verbs && is_among(VERBS, word.split(':').next()?))
        {
            return Some(words[..=number].join(" "));
        }
        if word == "--" && takes_verbs {
            return None;
        } else if word.starts_with('-') {
            may_be_a_value = !word.contains('=');
        } else if is_among(PROGRAMS_WITH_VERBS, name) || is_among(RUNNERS, name) {
            takes_verbs |= is_among(PROGRAMS_WITH_VERBS, name);
            may_be_a_value = word == "workspace";
        } else if !std::mem::take(&mut may_be_a_value) || word == "test" {
            return None;
        }
    }
    None
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_a_command_that_publishes_is_caught() {
        for (line, expected) in [
            ("npm publish --tag next", "npm publish"),
            (
                "npm test && CI=1 npm run deploy:prod",
                "npm run deploy:prod",
            ),
            ("pnpm --filter web publish", "pnpm --filter web publish"),
            ("yarn workspace web deploy", "yarn workspace web deploy"),
            ("npx --yes vercel@latest --prod", "npx --yes vercel@latest"),
            ("timeout 60 npx wrangler login", "npx wrangler login"),
            (
                "uv run python -m twine upload dist/*",
                "uv run python -m twine upload",
            ),
            ("./mvnw -q deploy", "./mvnw -q deploy"),
            ("npm test -- login", ""),
            ("cargo -q test login", ""),
            ("cargo build --release", ""),
            ("cargo run -- deploy", ""),
            ("uv run pytest -k login", ""),
            ("npx vitest run login", ""),
            ("npm install vercel", ""),
            ("grep -rn publish deploy; cat vercel.json", ""),
        ] {
            assert_eq!(
                super::commands_that_publish(line).concat(),
                expected,
                "{line}"
            );
        }
    }
}
