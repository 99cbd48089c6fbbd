//! Puts a worktree's path in the place of the lead checkout's.
//!
//! Settings and variables often name the checkout that they were made for. Passed on as they are,
//! they make a teammate's tools read and write the lead's files:
//!
//! ```text
//! in the lead      DATABASE=/src/shop/dev.sqlite
//! in the worktree  DATABASE=/src/shop.teamtree/api/dev.sqlite
//! ```
//!
//! Only the whole path counts, so `/src/shop-old` and `/mnt/src/shop` stay as they are. In a container the
//! lead is often at `/app`, which is also a usual path on a web site. So `LOGIN_URL=/app/login` stays too.

use std::path::{Path, PathBuf};

use bstr::ByteSlice;

use super::Worktree;
use crate::system::{child, disk};

/// The replacement of the paths of some checkouts by those of a teammate's worktrees.
pub struct Relocation(Vec<Replacement>);

impl Relocation {
    /// Prepares to replace the lead's paths. Git's common directory, `common`, stays where it is.
    pub fn from_lead(worktree: &Worktree, common: &Path) -> Relocation {
        let mut pairs = worktree.neighbours();
        pairs.push((worktree.lead.to_path_buf(), worktree.path.to_path_buf()));
        // An inner repository goes first, and keeps its `.git` from the folder around it too.
        pairs.sort_by(|one, other| other.cmp(one));
        let mut unmoved: Vec<PathBuf> = pairs.iter().map(|(lead, _)| lead.join(".git")).collect();
        unmoved.extend([common.to_owned(), worktree.root().to_owned()]);
        let folder = worktree.lead_folder();
        if pairs.iter().all(|(lead, _)| *lead != folder) {
            // What a plain folder holds besides, such as other repositories, is not in a home.
            let mut other_repositories = disk::children(&folder).unwrap_or_default();
            other_repositories.retain(|child| {
                child.join(".git").exists()
                    && pairs.iter().all(|(lead, _)| *lead != disk::resolve(child))
            });
            unmoved.extend(other_repositories);
            pairs.push((folder, worktree.folder()));
        }
        let replacement = |(old, new): &(PathBuf, PathBuf)| Replacement::new(old, new, &unmoved);
        Relocation(pairs.iter().map(replacement).collect())
    }

    /// Prepares to replace the paths of another teammate's worktrees.
    pub fn from_worktree(old: &Worktree, new: &Worktree, common: &Path) -> Relocation {
        let unmoved = [old.path.join(".git"), common.to_owned()];
        let replacement = if old.set() == new.set() {
            Replacement::new(old.home(), new.home(), &unmoved)
        } else {
            Replacement::new(&old.path, &new.path, &unmoved)
        };
        Relocation(vec![replacement])
    }

    /// Returns the text with the new paths in it, or `None` if it names none of the old ones.
    pub fn apply(&self, text: &[u8]) -> Option<Vec<u8>> {
        let mut result: Option<Vec<u8>> = None;
        for replacement in &self.0 {
            for spelling in &replacement.spellings {
                let so_far = result.as_deref().unwrap_or(text);
                result = replacement.replace(spelling, so_far).or(result);
            }
        }
        result
    }

    /// Tells whether the new paths can stand wherever the old ones do, without new quoting.
    pub fn keeps_quoting(&self) -> bool {
        self.0.iter().all(Replacement::keeps_quoting)
    }
}

/// The replacement of one path.
struct Replacement {
    /// The ways to write the old path.
    spellings: Vec<Vec<u8>>,
    new_path: Vec<u8>,
    /// The paths below the old one that have no counterpart in the worktree, such as `/.git`.
    exceptions: Vec<Vec<u8>>,
}

impl Replacement {
    /// The `unmoved` paths have no counterpart in the worktree, and are not replaced.
    fn new(checkout: &Path, new: &Path, unmoved: &[PathBuf]) -> Replacement {
        // Hooks call teamtree by its full path, and must still find it.
        let program = child::own_program().ok();
        let exceptions = unmoved
            .iter()
            .chain(&program)
            .filter(|path| path.starts_with(checkout))
            .map(|path| bytes(path)[bytes(checkout).len()..].to_vec())
            .collect();
        Replacement {
            spellings: spellings(checkout),
            new_path: bytes(new).to_vec(),
            exceptions,
        }
    }

    fn keeps_quoting(&self) -> bool {
        let is_in_old_path = |byte: &u8| {
            self.spellings
                .first()
                .is_some_and(|spelling| spelling.contains(byte))
        };
        self.new_path
            .iter()
            .filter(|byte| b" \t\n\"'`\\$#;&|<>()".contains(byte))
            .all(is_in_old_path)
    }

    fn replace(&self, old_path: &[u8], text: &[u8]) -> Option<Vec<u8>> {
        let mut result = Vec::new();
        let mut copied = 0;
        for start in text.find_iter(old_path) {
            let end = start + old_path.len();
            let (before, after) = (&text[..start], &text[end..]);
            if can_precede_path(before)
                && self.should_replace(after)
                && !is_web_path(before, old_path, after)
            {
                result.extend(&text[copied..start]);
                result.extend(&self.new_path);
                copied = end;
            }
        }
        if copied == 0 {
            return None;
        }
        result.extend(&text[copied..]);
        Some(result)
    }

    /// Tells from the text that follows the old path whether to replace it.
    fn should_replace(&self, rest: &[u8]) -> bool {
        let is_exception = self
            .exceptions
            .iter()
            .any(|path| rest.strip_prefix(&path[..]).is_some_and(can_follow_name));
        can_follow_name(rest) && !is_exception
    }
}

fn bytes(path: &Path) -> &[u8] {
    path.as_os_str().as_encoded_bytes()
}

fn spellings(checkout: &Path) -> Vec<Vec<u8>> {
    let home = std::env::home_dir().map(|home| disk::resolve(&home));
    // In a repository of dotfiles, such paths name the user's tools and not the project's files.
    if checkout.parent().is_none() || home.as_ref().is_some_and(|home| home.starts_with(checkout)) {
        return Vec::new();
    }
    let mut paths = vec![checkout.to_owned()];
    if let Some(alias) = path_through_link(checkout) {
        paths.push(alias);
    }
    if let Some(below_home) = home.and_then(|home| checkout.strip_prefix(home).ok()) {
        paths.extend(["~", "$HOME", "${HOME}"].map(|home| Path::new(home).join(below_home)));
    }
    paths.iter().map(|path| bytes(path).to_vec()).collect()
}

/// Returns the checkout's path as the user's shell has it, if that goes through a link.
fn path_through_link(checkout: &Path) -> Option<PathBuf> {
    let current = PathBuf::from(std::env::var_os("PWD")?);
    let alias = current
        .ancestors()
        .find(|folder| folder.is_absolute() && disk::resolve(folder) == checkout)?;
    (alias != checkout).then(|| alias.to_owned())
}

fn is_in_name(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || !byte.is_ascii() || b"_-.~+".contains(&byte)
}

fn can_precede_path(before: &[u8]) -> bool {
    match before {
        [] => true,
        // This is `file:///path`, or a default as in `${DATA:-/path}`.
        [.., b'/', b'/'] | [.., b':', b'-'] => true,
        // In `redis://app`, the name is a host's.
        [.., b':', b'/'] => false,
        [rest @ .., b'/'] | [rest @ .., b'-', b'I' | b'L'] => can_precede_path(rest),
        [.., last] => !is_in_name(*last) && !b"})*".contains(last),
    }
}

/// Tells whether a setting's name says that its value is a path on a web site, as in `BASE_PATH=/app`.
///
/// A longer path is no coincidence, and nor is a file's ending, as in `DATABASE_URL=/app/dev.sqlite`.
fn is_web_path(before: &[u8], path: &[u8], after: &[u8]) -> bool {
    const ENDINGS_OF_NAMES: [&str; 12] = [
        "url",
        "uri",
        "href",
        "route",
        "redirect",
        "endpoint",
        "urlprefix",
        "pathprefix",
        "basepath",
        "contextpath",
        "scriptname",
        "urlroot",
    ];
    if path.rfind_byte(b'/') != Some(0) {
        return false;
    }
    let is_in_path = |byte: &&u8| is_in_name(**byte) || **byte == b'/';
    if after
        .iter()
        .take_while(is_in_path)
        .any(|byte| *byte == b'.')
    {
        return false;
    }
    let line = before.rsplit_str("\n").next().unwrap_or_default();
    let [name @ .., b'=' | b':'] = line.trim_end_with(|letter| " \t\"'".contains(letter)) else {
        return false;
    };
    let mut name = name.to_ascii_lowercase();
    name.retain(u8::is_ascii_alphanumeric);
    ENDINGS_OF_NAMES
        .iter()
        .any(|ending| name.ends_with_str(ending))
}

fn can_follow_name(rest: &[u8]) -> bool {
    match rest {
        [] | [b'.'] => true,
        [b'.', next, ..] => next.is_ascii_whitespace(),
        [next, ..] => !is_in_name(*next),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn relocated(text: &str) -> String {
        let relocation = Relocation(vec![Replacement {
            spellings: vec![b"/app".to_vec()],
            new_path: b"/w".to_vec(),
            exceptions: vec![b"/.git".to_vec()],
        }]);
        let result = relocation.apply(text.as_bytes());
        String::from_utf8(result.unwrap_or(text.into())).unwrap()
    }

    #[test]
    fn the_whole_path_is_replaced_wherever_a_path_can_stand() {
        assert_eq!(relocated("A=/app/db:/app\n"), "A=/w/db:/w\n");
        assert_eq!(relocated(r#"["/app"] in /app."#), r#"["/w"] in /w."#);
        assert_eq!(relocated("sqlite:////app/db"), "sqlite:////w/db");
        assert_eq!(relocated("cc -I/app/h ${D:-/app}"), "cc -I/w/h ${D:-/w}");
        assert_eq!(relocated("/app/.gitignore"), "/w/.gitignore");
    }

    #[test]
    fn the_name_of_a_setting_tells_a_web_page_from_a_folder() {
        for (text, expected) in [
            ("NEXT_PUBLIC_BASE_PATH=/app", "NEXT_PUBLIC_BASE_PATH=/app"),
            ("LOGIN_URL = '/app/login'", "LOGIN_URL = '/app/login'"),
            (r#"{"baseHref": "/app/"}"#, r#"{"baseHref": "/app/"}"#),
            ("URL=/app\nPYTHONPATH=/app\n", "URL=/app\nPYTHONPATH=/w\n"),
            ("DATABASE_URL=/app/dev.db", "DATABASE_URL=/w/dev.db"),
            ("STORE_URL=file:/app/data", "STORE_URL=file:/w/data"),
        ] {
            assert_eq!(relocated(text), expected);
        }
    }

    #[test]
    fn text_that_only_looks_like_the_path_stays() {
        for text in [
            "/app-old /app.teamtree/api /apple",
            "/mnt/app ./app ${ROOT}/app",
            "redis://app:6379 https://host/app",
            "/app/.git /app/.git/hooks",
        ] {
            assert_eq!(relocated(text), text);
        }
    }
}
