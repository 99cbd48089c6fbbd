//! The list of commands in `--help`, grouped by what the user wants to do.
//!
//! clap prints all commands as one list, in which a newcomer cannot tell the four that everyone
//! needs from the rest. So the list is written here, and takes the place of clap's.

use clap::CommandFactory;

use super::args::Cli;

/// Each heading, with its commands. Every command that is not hidden must be in one group.
pub const GROUPS: &[(&str, &[&str])] = &[
    ("Start here", &["init", "up", "status", "cleanup"]),
    (
        "Run agents",
        &[
            "start", "wait", "done", "send", "stop", "attach", "claude", "run", "brief",
        ],
    ),
    ("Look at the work", &["diff", "path", "log"]),
    (
        "Decide who writes what",
        &["owner", "check", "claim", "unclaim", "give", "drop"],
    ),
    ("Bring the work together", &["sync", "try", "merge", "push"]),
    ("Take back and repair", &["undo", "restore", "doctor", "gc"]),
    (
        "Set up your tools",
        &["install", "uninstall", "hook", "completions"],
    ),
];

/// Returns the definition of the command line, with the grouped help.
pub fn command() -> clap::Command {
    let cli = Cli::command();
    let heading = cli.get_styles().get_header();
    let literal = cli.get_styles().get_literal();
    let mut template = String::from("{about-with-newline}\n{usage-heading} {usage}\n");
    for (title, names) in GROUPS {
        template += &format!("\n{heading}{title}:{heading:#}\n");
        for command in names.iter().filter_map(|name| cli.find_subcommand(name)) {
            let name = command.get_name();
            let about = command.get_about().cloned().unwrap_or_default();
            template += &format!("  {literal}{name:11}{literal:#}  {about}\n");
        }
    }
    template += &format!("\n{heading}Options:{heading:#}\n{{options}}{{after-help}}");
    cli.help_template(template)
}
