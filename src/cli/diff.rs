//! Has git show the changes that `diff` has found, with the user's pager and colours.

use std::io::IsTerminal;

use super::{Format, args, terminal};
use crate::error::Result;
use crate::git::Oid;
use crate::ops;
use crate::team::{Repository, Team};
use crate::text;

pub(super) fn show(team: &Team, args: args::Diff, format: Format) -> Result<u8> {
    let request = ops::diff::Request {
        names: args.name.into_iter().chain(args.other).collect(),
        paths: args.paths,
        lists_commits: args.commits,
    };
    let report = ops::diff::diff(team, &request)?;
    if format == Format::Json || args.commits {
        return format.report(report);
    }
    let changed: Vec<_> = report
        .diffs
        .iter()
        .filter(|diff| team.set().is_none() || !diff.files.is_empty())
        .collect();
    for diff in &changed {
        let repository = &team.present()[diff.repository];
        let folder = repository.place.prefix();
        let options = match (args.stat, args.name_only) {
            (true, _) => vec!["--stat".into()],
            (_, true) => vec!["--name-only".into(), format!("--line-prefix={folder}")],
            _ if folder.is_empty() => Vec::new(),
            _ => vec![
                format!("--src-prefix=a/{folder}"),
                format!("--dst-prefix=b/{folder}"),
            ],
        };
        if changed
            .iter()
            .any(|other| other.teammates != diff.teammates)
            || args.stat && team.set().is_some()
        {
            terminal::tell(&format!(
                "Changes of {}{}:\n",
                text::list(&diff.teammates),
                diff.repo
            ));
        }
        if !args.stat && !args.name_only && show_with_escapes(repository, [diff.old, diff.new])? {
            continue;
        }
        let status = repository.git()?.show_diff(&options, diff.old, diff.new)?;
        // No code means a signal, such as that of a closed pipe.
        if status.code().is_some_and(|code| !matches!(code, 0 | 141)) {
            return Ok(1);
        }
    }
    Ok(0)
}

/// Prints the diff with its control characters escaped, if it has any, and tells whether it did.
///
/// Git would pass those characters on as they are, and they could steer the terminal.
fn show_with_escapes(repository: &Repository, trees: [Oid; 2]) -> Result<bool> {
    if !std::io::stdout().is_terminal() {
        return Ok(false);
    }
    let lines = repository
        .git()?
        .diff_lines(trees, &repository.place.prefix(), usize::MAX)?;
    let steers_terminal =
        |character: char| character.is_control() && !matches!(character, '\t' | '\x0c');
    if !lines.iter().any(|line| line.contains(steers_terminal)) {
        return Ok(false);
    }
    let escaped = |line: &String| text::printable(line.replace('\t', "    ").as_bytes()) + "\n";
    let diff: String = lines.iter().map(escaped).collect();
    terminal::print(&diff)?;
    Ok(true)
}
