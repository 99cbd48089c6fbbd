//! The lists of commands in the help: a short one for `--help`, and all of them for `help --all`.
//!
//! clap prints all commands as one list, in which a newcomer cannot tell the few that everyone
//! needs from the rest. So the lists are written here, and take the place of clap's.

use clap::CommandFactory;

use super::args::Cli;

/// A heading, with its commands.
type Group = (&'static str, &'static [&'static str]);

/// Every command that is not hidden must be in one group.
pub const GROUPS: &[Group] = &[
    (
        "One task",
        &["new", "status", "cd", "diff", "land", "remove", "undo"],
    ),
    ("A team", &["init", "up", "start", "cleanup"]),
    (
        "Steer agents",
        &[
            "wait", "done", "send", "stop", "attach", "claude", "run", "brief",
        ],
    ),
    (
        "Decide who writes what",
        &["owner", "check", "claim", "unclaim", "give", "drop"],
    ),
    (
        "Bring the work together",
        &["sync", "try", "merge", "push", "feedback"],
    ),
    ("Look back and repair", &["log", "restore", "doctor", "gc"]),
    (
        "Set up your tools",
        &[
            "shell",
            "completions",
            "path",
            "install",
            "uninstall",
            "hook",
            "help",
        ],
    ),
];

/// `--help` shows this many of the groups.
const SHOWN_AT_FIRST: usize = 2;

/// Returns the definition of the command line, with the short list of commands.
pub fn command() -> clap::Command {
    let more = "\nFor the other commands: teamtree help --all\n";
    with_groups(&GROUPS[..SHOWN_AT_FIRST], more)
}

/// Prints the help of one command, or the list of commands, and exits.
pub fn show(name: Option<&str>, all: bool) -> ! {
    let mut cli = if all {
        with_groups(GROUPS, "")
    } else {
        command()
    };
    let words = ["teamtree"].into_iter().chain(name).chain(["--help"]);
    match cli.try_get_matches_from_mut(words) {
        Err(help) => help.exit(),
        Ok(_) => std::process::exit(2),
    }
}

fn with_groups(groups: &[Group], footer: &str) -> clap::Command {
    let cli = Cli::command();
    let heading = cli.get_styles().get_header();
    let literal = cli.get_styles().get_literal();
    let mut template = String::from("{about-with-newline}\n{usage-heading} {usage}\n");
    for (title, names) in groups {
        template += &format!("\n{heading}{title}:{heading:#}\n");
        for command in names.iter().filter_map(|name| cli.find_subcommand(name)) {
            let name = command.get_name();
            let mut about = command.get_about().cloned().unwrap_or_default().to_string();
            let aliases = crate::text::join(command.get_visible_aliases(), ", ");
            if !aliases.is_empty() {
                about += &format!(" (also: {aliases})");
            }
            template += &format!("  {literal}{name:11}{literal:#}  {about}\n");
        }
    }
    template += &format!("{footer}\n{heading}Options:{heading:#}\n{{options}}{{after-help}}");
    cli.help_template(template)
}
