//! Files that come from the code. `UPDATE=1 cargo test generated` writes them anew.

use std::fmt::Write;
use std::path::Path;

use clap::CommandFactory;
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema};
use teamtree::cli::args::Cli;
use teamtree::cli::help::GROUPS;
use teamtree::hosts::{Host, Installation, Settings};
use teamtree::ops::*;

use crate::support::{PROJECT, Sandbox};

#[track_caller]
fn assert_current(file: &str, content: &str) {
    let path = Path::new(PROJECT).join(file);
    if std::env::var_os("UPDATE").is_some() {
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, content).unwrap();
    }
    assert!(
        std::fs::read_to_string(path).is_ok_and(|old| old == content),
        "{file} is out of date: UPDATE=1 cargo test generated"
    );
}

/// Lists the commands in the order of the help.
fn commands() -> Vec<clap::Command> {
    let cli = Cli::command();
    let names = GROUPS.iter().flat_map(|(_, names)| *names);
    names
        .map(|name| cli.find_subcommand(name).expect(name).clone())
        .collect()
}

#[test]
fn each_command_is_in_one_group_of_the_help() {
    let cli = Cli::command();
    let visible = cli.get_subcommands().filter(|it| !it.is_hide_set());
    let mut defined: Vec<&str> = visible.map(clap::Command::get_name).collect();
    let mut grouped: Vec<&str> = GROUPS.iter().flat_map(|group| group.1).copied().collect();

    defined.sort();
    grouped.sort();

    assert_eq!(grouped, defined, "GROUPS is in src/cli/help.rs");
}

#[test]
fn the_help_shows_the_commands_for_every_day_and_all_on_request() {
    let repo = Sandbox::empty();
    let listed = |help: &str| -> Vec<String> {
        let (commands, _) = help.split_once("Options:").unwrap();
        let entries = commands.lines().filter(|line| line.starts_with("  "));
        entries
            .map(|line| line.split_whitespace().next().unwrap().to_owned())
            .collect()
    };

    let help = repo.sh("teamtree help --all");

    assert_eq!(
        listed(&repo.sh("teamtree --help")).join(" "),
        "new status cd diff land remove undo init up start cleanup"
    );
    assert_eq!(listed(&help).len(), commands().len());
    assert!(help.lines().all(|line| line.len() <= 100), "{help}");
}

#[test]
fn the_command_reference_is_the_help_and_each_has_an_example() {
    let repo = Sandbox::empty();
    let mut page = format!(
        "# Commands\n\nGenerated from `--help`.\n\n```text\n{}\n```\n",
        repo.sh("teamtree help --all")
    );
    for name in commands().iter().map(clap::Command::get_name) {
        let help = repo.sh(&format!("teamtree {name} -h"));
        let (own, rest) = help.split_once("Global options:").unwrap();
        let examples = &rest[rest.find("Examples:").unwrap()..];
        assert!(
            examples.contains(&format!("teamtree {name}")),
            "{name} has no example"
        );
        write!(page, "\n## {name}\n\n```text\n{own}{examples}\n```\n").unwrap();
    }
    assert_current("docs/commands.md", &page);
}

#[test]
fn the_man_page_has_every_command() {
    let mut page = Vec::new();
    let mut cli = Cli::command().disable_help_subcommand(true);
    for (place, command) in commands().iter().enumerate() {
        cli = cli.mut_subcommand(command.get_name(), |it| it.display_order(place));
    }
    clap_mangen::Man::new(cli).render(&mut page).unwrap();
    let mut page = String::from_utf8(page)
        .unwrap()
        .replace("teamtree\\-", "teamtree ")
        .replace("(1)\n", "\n")
        .replace(".SH EXTRA\n", ".SH EXAMPLES\n.nf\n");
    for command in commands() {
        let (name, mut section) = (command.get_name().to_owned(), Vec::new());
        let man = clap_mangen::Man::new(command.bin_name(format!("teamtree {name}")));
        man.render_synopsis_section(&mut section)
            .and(man.render_description_section(&mut section))
            .and(man.render_options_section(&mut section))
            .unwrap();
        let text = String::from_utf8(section).unwrap();
        let lines = text
            .lines()
            .filter(|line| !line.contains(".ds Aq"))
            .map(|line| if line.starts_with(".SH") { ".PP" } else { line });
        writeln!(
            page,
            ".fi\n.SH \"TEAMTREE {}\"\n{}",
            name.to_uppercase(),
            lines.collect::<Vec<_>>().join("\n")
        )
        .unwrap();
    }
    assert_current("docs/teamtree.1", &page);
}

fn schema<T: JsonSchema>(settings: SchemaSettings) -> Schema {
    settings.into_generator().into_root_schema_for::<T>()
}

/// What `--json` prints: the report of the command, or only an error.
#[derive(JsonSchema)]
#[schemars(untagged, title = "teamtree --json")]
#[expect(dead_code)]
enum Output {
    Failure { error: teamtree::error::Error },
    Init(init::Report),
    Up(up::Report),
    Status(status::Report),
    Path(Identity),
    Done(teamtree::ops::done::Report),
    Diff(diff::Report),
    Owner(owner::Report),
    Check(Outcome<check::Report>),
    ClaimUnclaimGive(claim::Report),
    Sync(Outcome<sync::Report>),
    Merge(Outcome<merge::Report>),
    Cleanup(Outcome<cleanup::Report>),
    Log(log::Report),
    Push(Outcome<teamtree::ops::push::Report>),
    Undo(Outcome<undo::Report>),
    Restore(restore::Report),
    Start(Box<Outcome<start::Report>>),
    Send(send::Report),
    Stop(Outcome<stop::Report>),
    Wait(Outcome<wait::Report>),
    Brief(brief::Report),
    InstallUninstall(install::Report),
    Doctor(Outcome<doctor::Report>),
    Gc(Outcome<gc::Report>),
    Drop(teamtree::ops::drop::Report),
    Try(Outcome<teamtree::ops::try_out::Report>),
}

#[test]
fn the_schemas_are_current() {
    let team_file = schema::<teamtree::config::TeamFile>(SchemaSettings::draft07());
    assert_current(
        "docs/schemas/team-file.json",
        &format!("{:#}\n", team_file.as_value()),
    );
    assert_current(
        "docs/schemas/output.json",
        &format!(
            "{:#}\n",
            schema::<Output>(SchemaSettings::draft07().for_serialize()).as_value()
        ),
    );
}

#[test]
fn the_plugin_has_the_hooks_that_install_writes_and_the_packages_version() {
    let installation = Installation {
        common: Default::default(),
        roots: Vec::new(),
    };
    let Settings::Json(settings) =
        (Host::CLAUDE.hooks.settings)(&installation, &Default::default())
    else {
        panic!("Claude Code's settings are JSON");
    };
    let hooks = serde_json::json!({"hooks": settings["hooks"]});
    assert_current("plugin/hooks/hooks.json", &format!("{hooks:#}\n"));
    let manifest = Sandbox::empty()
        .run("cat $PROJECT/plugin/.claude-plugin/plugin.json")
        .json();
    assert_eq!(manifest["version"], env!("CARGO_PKG_VERSION"));
}
