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
    let visible = cli
        .get_subcommands()
        .filter(|command| !command.is_hide_set());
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
        cli = cli.mut_subcommand(command.get_name(), |listed| listed.display_order(place));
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
    Feedback(teamtree::ops::feedback::Report),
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

#[test]
fn the_table_of_fates_is_current() {
    use teamtree::inventory::{Fate, Kind, Occasion, Original, Reuse, Written, fate};

    #[rustfmt::skip]
    let rows = [
        ("A tracked file that a checkout would give back", Kind::Committed { is_reusable: true }),
        ("An edit of a tracked file, or of a carried copy", Kind::Edit),
        ("An untouched copy of a file that you still have", Kind::Copy(Original::Same)),
        ("The same, if you have changed your file since", Kind::Copy(Original::Changed)),
        ("The same, if you have deleted your file", Kind::Copy(Original::Gone)),
        ("What the first `setup` changed among git's files", Kind::BySetup { alone: true }),
        ("What a later `setup` changed", Kind::BySetup { alone: false }),
        ("A [tool's own cache](worktrees.md#caches)", Kind::Cache(Reuse::InSpare)),
        ("A cache that [no longer fits](contributing/details.md#what-a-spare-holds), or what `disposable` names", Kind::Cache(Reuse::Never)),
        ("A file written into installed packages after the install", Kind::Patch),
        ("Packages under an everyday name, such as Composer's `vendor`", Kind::Dependencies),
        ("A tool's output, such as `dist` beside a `package.json`", Kind::Output),
        ("What is only named like output, such as `main.o`", Kind::NamedLikeOutput),
        ("Litter, such as `.DS_Store` or an empty folder", Kind::Litter),
        ("An agent host's notes, such as `.claude/settings.local.json`", Kind::HostFile),
        ("A repository or a linked worktree in a cache", Kind::Repository { is_in_cache: true }),
        ("One anywhere else", Kind::Repository { is_in_cache: false }),
        ("All else, and whatever cannot be read", Kind::Unknown),
    ];
    let occasions = [
        Occasion::Removal,
        Occasion::TrialReset(Written::DuringVerify),
        Occasion::TrialReset(Written::Afterwards),
    ];
    let mut table = "| Kind | When a worktree is removed | In the trial worktree, from `verify` | There, from you |\n|---|---|---|---|\n".to_owned();
    for (description, kind) in rows {
        let cells = occasions.map(|occasion| match (fate(kind, occasion), occasion) {
            (Fate::Leave, Occasion::Removal) => "Kept in a spare, or deleted",
            (Fate::Leave, _) => "Left",
            (Fate::Delete, _) => "Deleted",
            (Fate::SetAside, _) => "Set aside",
            (Fate::Rescue, _) => "Rescued",
        });
        writeln!(table, "| {description} | {} |", cells.join(" | ")).unwrap();
    }

    let page = std::fs::read_to_string(Path::new(PROJECT).join("docs/safety.md")).unwrap();
    let (before, from_table) = page.split_at(page.find("| Kind |").unwrap());
    let (_, after) = from_table.split_once("\n\n").unwrap();
    assert_current("docs/safety.md", &format!("{before}{table}\n{after}"));
}
