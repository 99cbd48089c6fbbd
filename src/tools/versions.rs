//! Reads the versions in lock files, to find one that a merge has taken back.
//!
//! ```text
//! base 1.0.0, one side 1.7.7, result 1.0.0    The upgrade is lost.
//! base 1.0.0, one side 1.7.7, result 1.8.0    The other side went further, which is fine.
//! ```
//!
//! It reads lines and no grammar, since a side may itself be a merge that no tool has seen yet.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;

/// How a lock file writes a package and its version.
#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Format {
    /// One line names the package, and a later one has `version`.
    Fields,
    /// `name@1.2.3`
    AtSign,
    /// `name (1.2.3)`
    Brackets,
}

/// The versions of each package in a lock file.
pub struct Locked {
    packages: BTreeMap<String, BTreeSet<String>>,
}

/// A change of a package's version that the result of a merge has not kept.
pub struct LostVersion {
    pub package: String,
    pub wanted: String,
    pub found: String,
}

impl Locked {
    pub fn read(format: Format, text: &str) -> Locked {
        let pairs = match format {
            Format::Fields => in_fields(text),
            Format::AtSign => text.lines().filter_map(at_sign).collect(),
            Format::Brackets => text.lines().filter_map(in_brackets).collect(),
        };
        let mut packages: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
        for (name, version) in pairs {
            packages.entry(name.to_owned()).or_default().insert(version);
        }
        Locked { packages }
    }

    /// Lists the moves from `base` to `side` that this result has taken back, wholly or in part.
    pub fn lost_versions(&self, base: &Locked, side: &Locked) -> Vec<LostVersion> {
        let mut lost_versions = Vec::new();
        for (package, after) in &side.packages {
            let (Some(before), Some(result)) =
                (base.packages.get(package), self.packages.get(package))
            else {
                continue;
            };
            let lost = after
                .difference(before)
                .filter(|version| !result.contains(*version));
            for wanted in lost {
                let falls_short = |found: &&String| {
                    let mut left = before.difference(after);
                    // Beside a later version, a still older one is only another package's need.
                    let counts = |old: &str| result.len() == 1 || rank(old) < rank(found);
                    left.any(|old| old == *found || counts(old) && is_short_of(found, old, wanted))
                };
                if let Some(found) = result.difference(after).find(falls_short) {
                    lost_versions.push(LostVersion {
                        package: package.clone(),
                        wanted: wanted.clone(),
                        found: found.clone(),
                    });
                }
            }
        }
        lost_versions
    }
}

/// Tells whether `version` lies on the side of `new` from which the move from `old` has come.
fn is_short_of(version: &str, old: &str, new: &str) -> bool {
    let [version, old, new] = [version, old, new].map(rank);
    old < new && version < new || new < old && new < version
}

/// Orders by the leading numbers, and puts `1.0.0-rc1` before `1.0.0`.
fn rank(version: &str) -> (Vec<u64>, bool) {
    let version = version.trim_start_matches('v');
    let suffix = version
        .trim_start_matches(|character: char| character.is_ascii_digit() || character == '.');
    let numbers = version[..version.len() - suffix.len()].split('.');
    let numbers = numbers.filter_map(|number| number.parse().ok());
    (numbers.collect(), suffix.is_empty())
}

fn in_fields(text: &str) -> Vec<(&str, String)> {
    let mut pairs: Vec<(&str, String)> = Vec::new();
    let mut name = None;
    for line in text.lines() {
        let mut words = line.split([' ', '"', ',']);
        let mut next = || words.find(|word| !["", "=", ":"].contains(word));
        let (Some(key), value) = (next(), next()) else {
            continue;
        };
        match (key.trim_end_matches(':'), value) {
            ("name", Some(value)) => name = Some(value),
            ("version", Some(value)) => {
                if let Some(package) = name.take() {
                    pairs.push((package, value.into()));
                }
            }
            // A dependency on a git repository moves by its commit, and keeps its version.
            ("source" | "resolved", _) => {
                if let Some((_, version)) = pairs.last_mut()
                    && let Some((_, commit)) = line.rsplit_once('#')
                    && line.contains("git")
                {
                    *version += &format!("#{}", commit.trim_end_matches(['"', ',', ' ', '}']));
                }
            }
            (key, _) if let Some((_, package)) = key.rsplit_once("node_modules/") => {
                name = Some(package);
            }
            // Yarn heads each entry with the ranges that it stands for.
            (key, _) if !line.starts_with(' ') => {
                name = split_at_sign(key).map(|(package, _)| package)
            }
            _ => {}
        }
    }
    pairs
}

fn at_sign(line: &str) -> Option<(&str, String)> {
    let entry = match line.split_once(": [\"") {
        Some((_, rest)) => rest,
        None => line.strip_prefix("  ")?.trim_start_matches(['\'', '/']),
    };
    let (name, version) = split_at_sign(entry.split([' ', '"', '\'', '(']).next()?)?;
    Some((name, version.trim_end_matches(':').into()))
}

/// Splits `name@version`. The name may itself start with an `@`.
fn split_at_sign(entry: &str) -> Option<(&str, &str)> {
    let at = entry.get(1..)?.find('@')? + 1;
    Some((&entry[..at], &entry[at + 1..]))
}

fn in_brackets(line: &str) -> Option<(&str, String)> {
    let (name, version) = line.strip_prefix("    ")?.split_once(" (")?;
    (!name.starts_with(' ')).then(|| (name, version.trim_end_matches(')').into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_lost(format: Format, template: &str, versions: [&str; 3]) -> bool {
        let [base, side, result] =
            versions.map(|version| Locked::read(format, &template.replace('V', version)));
        let lost_versions = result.lost_versions(&base, &side);
        lost_versions
            .iter()
            .any(|lost_version| lost_version.package.ends_with("pad"))
    }

    #[test]
    fn a_move_is_lost_only_if_the_result_falls_short_of_it() {
        for (format, template) in [
            (
                Format::Fields,
                "version = 4\n[[package]]\nname = \"pad\"\nversion = \"V\"\n",
            ),
            (
                Format::Fields,
                "    \"node_modules/@s/pad\": {\n      \"version\": \"V\",\n",
            ),
            (
                Format::Fields,
                "\"@s/pad@^1\", \"@s/pad@^1.1\":\n  version \"V\"\n",
            ),
            (Format::Fields, "\"pad@npm:^1\":\r\n  version: V\r\n"),
            (
                Format::AtSign,
                "packages:\n\n  '@s/pad@V':\n    resolution: {}\n",
            ),
            (
                Format::AtSign,
                "    \"pad\": [\"pad@V\", \"\", {}, \"sha512-x\"],\n",
            ),
            (
                Format::Brackets,
                "  specs:\n    pad (V)\n      rack (>= 1)\n",
            ),
        ] {
            for (versions, expected) in [
                (["1.0.0", "1.10.0", "1.0.0"], true),
                (["1.0.0", "1.10.0", "1.9.0"], true),
                (["1.0.0", "1.10.0", "1.10.0"], false),
                (["1.0.0", "1.10.0", "1.11.0"], false),
                (["1.0.0", "1.0.0", "1.1.0"], false),
                (["1.2.0", "1.1.0", "1.3.0"], true),
                (["1.2.0", "1.3.0", "1.1.0"], true),
                (["1.0.0", "2.0.0", "2.0.0-rc1"], true),
            ] {
                assert_eq!(
                    is_lost(format, template, versions),
                    expected,
                    "{template} {versions:?}"
                );
            }
        }
    }
}
