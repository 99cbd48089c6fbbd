//! Writes the briefs: what a teammate must know before it starts, and what its lead must know.

use crate::hosts::{Host, Permissions, RunMode};
use crate::names::{Label, Name};
use crate::ownership::Mode;
use crate::paths::TEAM_FILE;
use crate::store::{Purpose, State, Teammate};
use crate::{limits, text};

/// A teammate's record in each of its repositories, with that repository's state.
type Records<'a> = [(&'a State, &'a Teammate)];

/// Calls `work` with the teammate's records, in the order of the repositories.
fn with_records<T>(state: &State, teammate: &Teammate, work: impl FnOnce(&Records) -> T) -> T {
    let others = teammate.counterparts().unwrap_or_default();
    let mut records: Vec<_> = others
        .iter()
        .map(|(state, teammate)| (state, teammate))
        .chain([(state, teammate)])
        .collect();
    records.sort_by_key(|(_, teammate)| {
        teammate
            .multi_repo
            .as_ref()
            .map(|multi_repo| multi_repo.number)
    });
    work(&records)
}

/// Lists patterns of all of a teammate's repositories, spelled from the team's folder.
fn patterns_in_all_repositories(
    records: &Records,
    patterns: impl Fn(&State, &Teammate) -> Vec<String>,
) -> Vec<String> {
    records
        .iter()
        .flat_map(|(state, teammate)| teammate.place().patterns(patterns(state, teammate)))
        .collect()
}

/// Lists the patterns that `name` owns or has claimed. `records` may be those of another teammate.
fn files_of(records: &Records, name: &Name) -> Vec<String> {
    patterns_in_all_repositories(records, |state, own| {
        match state.peers(&own.target).find(|peer| peer.name == *name) {
            Some(peer) => [peer.rights.owned_patterns(), peer.rights.claimed_patterns()].concat(),
            None => Vec::new(),
        }
    })
}

fn summary(records: &Records, teammate: &Teammate) -> String {
    match (teammate.rights.mode, files_of(records, &teammate.name)) {
        (Mode::Write, _) if teammate.rights.is_task() => "is a task, and owns nothing".into(),
        (Mode::Write, files) if files.is_empty() => "claims files by writing them".into(),
        (Mode::Write, files) => format!("owns {}", text::list(files)),
        (mode, _) => mode.to_string(),
    }
}

/// Returns the text that tells a teammate its folder, its files and how to finish.
pub fn for_teammate(state: &State, teammate: &Teammate) -> String {
    compose(state, teammate, Network::Open)
}

/// Whether the agent's commands can reach the network and listen on a port.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Network {
    Open,
    Closed,
}

/// Writes the brief. The brief gives values and names no variable, since Claude Code denies a
/// command that has a variable in it.
fn compose(state: &State, teammate: &Teammate, network: Network) -> String {
    let name = &teammate.name;
    let mut lines = vec![
        format!("You are the teammate {name}, with a git worktree of your own."),
        format!(
            "Your folder is {}, on the branch {}.",
            text::path(&teammate.folder()),
            teammate.branch()
        ),
        format!(
            "Read and edit files there, by absolute path. \
             Never edit the lead checkout ({}) or another worktree.",
            text::path(&teammate.lead_folder())
        ),
    ];
    lines.extend(describe_repositories(teammate));
    match teammate.rights.mode {
        Mode::ReadOnly => lines.push("You are read-only: change no file in the repository.".into()),
        Mode::Scratch => lines.push(
            "Your worktree is scratch: change anything in it. It lands only if the lead picks it."
                .into(),
        ),
        Mode::Write if teammate.rights.is_task() => {
            lines.extend(with_records(state, teammate, rules_of_a_task))
        }
        Mode::Write => lines.extend(with_records(state, teammate, |records| {
            who_owns_what(records, teammate)
        })),
    }
    if !teammate.after.is_empty() {
        let earlier = text::list(&teammate.after);
        lines.push(format!(
            "You build on {earlier}. To get their commits: teamtree sync {name}"
        ));
    }
    if network == Network::Open {
        let last = teammate.port + limits::PORTS_EACH - 1;
        lines.push(format!("Your ports are {} to {last}.", teammate.port));
    }
    lines.push(format!("Leave reports in {}.", text::path(&teammate.out())));
    if teammate.rights.mode != Mode::ReadOnly {
        lines.push(
            "Never run `git stash`, which all worktrees share; commit instead. \
             Stay on your branch, and do not push."
                .into(),
        );
    }
    if teammate.ships_by_push() && teammate.rights.mode != Mode::ReadOnly {
        lines.push(format!(
            "The lead runs `teamtree push {name}` for a pull request. To get a reviewer's commits: teamtree sync {name}"
        ));
    }
    if let Some(verify) = &state.settings(teammate).verify
        && teammate.rights.mode != Mode::ReadOnly
    {
        let verify = verify.trim().replace('\n', "; ");
        lines.push(format!("Work lands only if this passes: {verify}"));
    }
    lines.push(HOW_TO_FINISH.into());
    lines.join("\n")
}

const HOW_TO_FINISH: &str = "When your task is finished, run `teamtree done 'SUMMARY'` in your folder, and tell \
    the lead. What you have not committed is then committed, with SUMMARY as the message. If you cannot \
    finish, do not run it: say what you need, and stop.";

/// Returns the brief for this host, and for a headless agent what it may run.
pub fn for_agent(state: &State, teammate: &Teammate, host: Host, attendance: RunMode) -> String {
    let name = &teammate.name;
    let allow = teammate.allow(state).join(", ");
    let mut lines = Vec::new();
    match (attendance, host.permissions) {
        (RunMode::Interactive, _) => lines.push(for_teammate(state, teammate)),
        (RunMode::Headless, Permissions::AllowList) => {
            lines.push(for_teammate(state, teammate));
            lines.push(format!(
                "Nobody can approve a command for you. You may run git's commands for your own files and \
                 commits, the teamtree commands above, `teamtree try {name}` to test what you have \
                 committed, and ls, cat, grep, mkdir, touch, cp, mv and rm on relative paths. Give a commit's \
                 message with a plain -m, and use no shell variables."
            ));
            if !allow.is_empty() {
                lines.push(format!("You may also run: {allow}"));
            }
        }
        (RunMode::Headless, Permissions::Sandbox) => {
            lines.push(compose(state, teammate, Network::Closed));
            lines.push(
                "Nobody can approve a command for you. Your sandbox may keep a command from downloading, \
                 from listening on a port and from signing a commit, so leave the commit to `teamtree done`."
                    .into(),
            );
            if !allow.is_empty() {
                lines.push(format!(
                    "As far as they work without the network, the project's commands are: {allow}"
                ));
            }
        }
        (RunMode::Headless, Permissions::UsersRules) => {
            lines.push(for_teammate(state, teammate));
            lines.push("Nobody can approve a command for you.".into());
        }
    }
    lines.join("\n")
}

/// Tells a teammate with several repositories where each is, and where its instructions are.
fn describe_repositories(teammate: &Teammate) -> Vec<String> {
    const INSTRUCTIONS: [&str; 4] = [
        "AGENTS.md",
        "CLAUDE.md",
        "GEMINI.md",
        ".github/copilot-instructions.md",
    ];
    let Some(multi_repo) = &teammate.multi_repo else {
        return Vec::new();
    };
    let numbers = 0..multi_repo.layout.repos.len();
    let names = text::join(
        numbers
            .clone()
            .map(|number| multi_repo.layout.name_of(number)),
        ", ",
    );
    let mut lines = vec![format!(
        "From your folder, your repositories are {names}. Commit in each one that you change, with \
         `git -C FOLDER …`. They land together, and a file outside them does not land."
    )];
    let ways = numbers
        .map(|number| multi_repo.layout.way_to(number))
        .filter(|way| !way.is_top());
    let files = ways.flat_map(|way| INSTRUCTIONS.map(|name| way.join(name)));
    let files: Vec<_> = files
        .filter(|file| teammate.folder().join(file).is_file())
        .collect();
    if !files.is_empty() {
        lines.push(format!(
            "Before you change a repository, read its instructions: {}",
            text::join(files, ", ")
        ));
    }
    lines
}

fn rules_of_a_task(records: &Records) -> Vec<String> {
    let mut lines = vec![format!("You may change any file but {TEAM_FILE}.")];
    lines.extend(generated_files(records));
    lines
}

fn generated_files(records: &Records) -> Option<String> {
    let patterns = patterns_in_all_repositories(records, |state, teammate| {
        let entries = state.settings(teammate).regenerate.iter();
        entries.map(|(pattern, _)| pattern.clone()).collect()
    });
    let list = text::list(&patterns);
    (!patterns.is_empty()).then(|| format!("Generated, so change only with their tools: {list}"))
}

fn who_owns_what(records: &Records, teammate: &Teammate) -> Vec<String> {
    let name = &teammate.name;
    let mut lines = Vec::new();
    let files = files_of(records, name);
    if !files.is_empty() {
        lines.push(format!("Your files: {}", files.join(", ")));
    }
    let shared = patterns_in_all_repositories(records, |state, teammate| {
        state.settings(teammate).shared.clone()
    });
    if !shared.is_empty() {
        lines.push(format!("Shared by all: {}", shared.join(", ")));
    }
    let shares = patterns_in_all_repositories(records, |_, teammate| {
        teammate
            .rights
            .shares
            .iter()
            .map(ToString::to_string)
            .collect()
    });
    if !shares.is_empty() {
        lines.push(format!(
            "Shared with you until your work lands: {}",
            text::list(shares)
        ));
    }
    lines.extend(generated_files(records));
    if records
        .iter()
        .all(|(_, teammate)| teammate.rights.claims_by_writing())
    {
        lines.push("A file that nobody owns becomes yours when you write it.".into());
    } else {
        lines.push(format!(
            "To take a file that nobody owns: teamtree claim {name} PATH"
        ));
    }
    for other in records
        .iter()
        .flat_map(|(state, teammate)| state.peers(&teammate.target))
    {
        let line = format!("{} {}.", other.name, summary(records, other));
        let has_files =
            other.rights.mode == Mode::Write && !files_of(records, &other.name).is_empty();
        if other.name != *name && has_files && !lines.contains(&line) {
            lines.push(line);
        }
    }
    lines.push(format!(
        "For another's file, ask its owner to make the change, or to run `teamtree give {name} PATH`: teamtree send OWNER TEXT"
    ));
    lines
}

const FOR_LEAD_WITHOUT_TEAM: &str = "This repository uses teamtree: each teammate that you spawn \
    gets a git worktree of its own. Spawn those in teamtree.toml, if there is one, under exactly \
    their names. When all have committed, `teamtree cleanup` merges their work.";

const HOW_TO_SPAWN: &str = "You lead a team whose members each have a git worktree, managed by \
    teamtree. Spawn each as a teammate under exactly its name, without `isolation`; it is then \
    told its folder and files. Any other name gets a worktree on the spot, and claims files by \
    writing them.";

const HOW_TO_LEAD: &str = "Do not edit files that a teammate owns: ask it. `teamtree status` \
    shows progress and coming conflicts, and `teamtree give NAME PATH` hands a file over.";

/// Returns the text that tells a lead whom to spawn and how to land their work.
pub fn for_lead(state: &State, team: &Label) -> String {
    let is_member = |teammate: &&Teammate| teammate.purpose == Purpose::Member;
    let members: Vec<&Teammate> = state.team(team).filter(is_member).collect();
    if members.is_empty() {
        return FOR_LEAD_WITHOUT_TEAM.into();
    }
    let mut lines = vec![HOW_TO_SPAWN.to_owned()];
    for teammate in members {
        let mut line = format!(
            "- {}: {}",
            teammate.name,
            with_records(state, teammate, |records| summary(records, teammate))
        );
        if !teammate.after.is_empty() {
            line += &format!(", after {}", text::list(&teammate.after));
        }
        line += &format!("; reports in {}", text::path(&teammate.out()));
        if let Some(task) = teammate
            .config(state)
            .and_then(|config| config.task.as_ref())
        {
            line += &format!("; its task: {task}");
        }
        lines.push(line);
    }
    let cleanup = match team {
        Some(team) => format!("teamtree cleanup --team {team}"),
        None => "teamtree cleanup".into(),
    };
    lines.push(HOW_TO_LEAD.into());
    let steps = if state.team(team).any(Teammate::ships_by_push) {
        format!(
            "`teamtree push` sends their work for review. Once it is merged, `{cleanup}` removes the worktrees"
        )
    } else {
        format!("`{cleanup}` merges their work and removes the worktrees")
    };
    lines.push(format!(
        "To finish, once all are idle and have committed: {steps}. If it refuses, follow its hints."
    ));
    lines.join("\n")
}
