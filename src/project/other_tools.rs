//! Takes over the set-up that a project has written for another worktree tool.
//!
//! ```text
//! conductor.json                                    teamtree.toml
//! "setup": "cp $CONDUCTOR_ROOT_PATH/.key . && make"    setup = "make"
//!                                                   [carry] copy = ["/.key"]
//! ```
//!
//! Only the steps that end are taken, and so none that the other tool runs in the background.

use serde_json::Value;

use super::files::Project;
use crate::{shell, text};

/// The variables that these tools give their scripts, and what each is in teamtree.
const VARIABLES: [(&str, &str); 8] = [
    ("CONDUCTOR_ROOT_PATH", "TEAMTREE_LEAD"),
    ("CONDUCTOR_WORKSPACE_PATH", "TEAMTREE_PATH"),
    ("CONDUCTOR_WORKSPACE_NAME", "TEAMTREE_NAME"),
    ("CONDUCTOR_PORT", "TEAMTREE_PORT"),
    ("ROOT_WORKTREE_PATH", "TEAMTREE_LEAD"),
    ("WM_PROJECT_ROOT", "TEAMTREE_LEAD"),
    ("WM_WORKTREE_PATH", "TEAMTREE_PATH"),
    ("WM_HANDLE", "TEAMTREE_NAME"),
];

/// worktrunk's placeholders, without their spaces, and what each is in teamtree.
const PLACEHOLDERS: [(&str, &str); 8] = [
    ("repo_path", "TEAMTREE_LEAD"),
    ("primary_worktree_path", "TEAMTREE_LEAD"),
    ("worktree_path", "TEAMTREE_PATH"),
    ("worktree_name", "TEAMTREE_NAME"),
    ("branch", "TEAMTREE_NAME"),
    ("branch|sanitize", "TEAMTREE_NAME"),
    ("branch|sanitize_db", "TEAMTREE_NAME"),
    ("branch|hash_port", "TEAMTREE_PORT"),
];

/// What another tool's file says, in teamtree's terms.
#[derive(Default)]
pub struct ImportedSetup {
    pub file: &'static str,
    pub setup: Vec<String>,
    pub teardown: Vec<String>,
    pub verify: Vec<String>,
    /// Patterns for `[carry] copy`.
    pub copy: Vec<String>,
    /// The steps that work only in the other tool.
    pub left_out: Vec<String>,
}

/// Takes the text of one tool's file, and returns nothing if it cannot be parsed.
type Reader = fn(&str) -> Option<ImportedSetup>;

/// Reads the first such file that says anything.
pub fn find(project: &Project) -> Option<ImportedSetup> {
    let readers: [(&str, Reader); 5] = [
        (".config/wt.toml", worktrunk),
        (".workmux.yaml", workmux),
        (".conductor/settings.toml", |source| {
            conductor(toml::from_str(source).ok()?)
        }),
        ("conductor.json", |source| {
            conductor(serde_json::from_str(source).ok()?)
        }),
        (".cursor/worktrees.json", cursor),
    ];
    readers.into_iter().find_map(|(file, read)| {
        let found = ImportedSetup {
            file,
            ..read(&project.read(file))?
        }
        .translated(project);
        let says_nothing =
            found.setup.is_empty() && found.copy.is_empty() && found.verify.is_empty();
        (!says_nothing).then_some(found)
    })
}

/// Lists the strings of a value, which may be one string, or lists and tables of them.
fn strings(value: &Value) -> Vec<String> {
    match value {
        Value::String(text) => vec![text.clone()],
        Value::Array(items) => items.iter().flat_map(strings).collect(),
        Value::Object(table) => table.values().flat_map(strings).collect(),
        _ => Vec::new(),
    }
}

fn worktrunk(source: &str) -> Option<ImportedSetup> {
    let file: Value = toml::from_str(source).ok()?;
    Some(ImportedSetup {
        setup: [strings(&file["pre-start"]), strings(&file["post-create"])].concat(),
        teardown: [strings(&file["pre-remove"]), strings(&file["post-remove"])].concat(),
        verify: strings(&file["pre-merge"]),
        left_out: strings(&file["post-start"]),
        ..ImportedSetup::default()
    })
}

fn workmux(source: &str) -> Option<ImportedSetup> {
    let file: Value = serde_norway::from_str(source).ok()?;
    let own = |list: &Value| {
        let mut items = strings(list);
        items.retain(|item| item != "<global>");
        items
    };
    // A link to the lead's file would let one teammate change it for all, so each gets a copy.
    let mut files = own(&file["files"]);
    files.retain(|path| !path.contains("node_modules"));
    Some(ImportedSetup {
        setup: own(&file["post_create"]),
        teardown: own(&file["pre_remove"]),
        verify: own(&file["pre_merge"]),
        copy: files
            .iter()
            .map(|path| format!("/{}", path.trim_start_matches("./")))
            .collect(),
        ..ImportedSetup::default()
    })
}

fn conductor(file: Value) -> Option<ImportedSetup> {
    Some(ImportedSetup {
        setup: strings(&file["scripts"]["setup"]),
        teardown: strings(&file["scripts"]["archive"]),
        ..ImportedSetup::default()
    })
}

fn cursor(source: &str) -> Option<ImportedSetup> {
    let file: Value = serde_json::from_str(source).ok()?;
    let setup = match file
        .get("setup-worktree-unix")
        .or(file.get("setup-worktree"))?
    {
        // A single string is the path of a script, from the file's own folder.
        Value::String(script) => vec![format!("bash {}", text::quote(format!(".cursor/{script}")))],
        // The commands share one shell, so a `cd` or a variable holds for those after it.
        commands => {
            let mut steps = strings(commands);
            let plain = steps.iter().take_while(|step| is_plain_chain(step)).count();
            let rest = steps.split_off(plain);
            steps.push(rest.join("\n"));
            steps
        }
    };
    Some(ImportedSetup {
        setup,
        ..ImportedSetup::default()
    })
}

impl ImportedSetup {
    /// Tells whether a step of `setup` does the job of this command, as `npm ci` does that of `npm install`.
    pub fn installs_in_place_of(&self, install: &str) -> bool {
        let program = install.split(' ').next();
        self.setup.iter().any(|step| {
            let mut words = step.split_whitespace();
            words.next() == program
                && matches!(words.next(), None | Some("install" | "i" | "ci" | "sync"))
                && words.all(|word| word.starts_with('-') && !matches!(word, "-g" | "--global"))
        })
    }

    fn translated(mut self, project: &Project) -> ImportedSetup {
        for steps in [&mut self.setup, &mut self.teardown, &mut self.verify] {
            let mut translated = Vec::new();
            for step in steps.iter().flat_map(|step| split_steps(step)) {
                match without_placeholders(&step) {
                    Some(step) if let Some(path) = copied_from_lead(&step) => {
                        self.copy.push(format!("/{path}"))
                    }
                    Some(step) if !is_left_out(&step) => translated.push(step),
                    _ => self.left_out.push(step),
                }
            }
            let all_text = with_scripts(project, &translated);
            let used = VARIABLES
                .iter()
                .filter(|(theirs, _)| all_text.contains(theirs));
            *steps = used
                .map(|(theirs, ours)| format!("export {theirs}=\"${ours}\""))
                .collect();
            steps.extend(translated);
        }
        self
    }
}

/// Recognises a call of the other tool itself, and a server that would never end.
fn is_left_out(step: &str) -> bool {
    let words: Vec<&str> = step.split_whitespace().collect();
    match words[..] {
        ["wt" | "workmux", ..] => true,
        ["npm" | "pnpm" | "yarn" | "bun", "run", script]
        | ["npm" | "pnpm" | "yarn" | "bun", script] => {
            matches!(script, "dev" | "start" | "serve" | "watch")
        }
        _ => false,
    }
}

fn words_of(script: &str) -> impl Iterator<Item = &str> {
    script.split(|character: char| character.is_whitespace() || "'\";&|()".contains(character))
}

/// Returns the text of some steps, and of the project's scripts that they name.
fn with_scripts(project: &Project, steps: &[String]) -> String {
    let words = steps.iter().flat_map(|step| words_of(step));
    let paths = words.map(|word| word.trim_start_matches("./"));
    let scripts = paths
        .filter(|path| project.has(path))
        .map(|path| project.read(path));
    text::join(steps.iter().cloned().chain(scripts), "\n")
}

/// Splits a plain chain of commands. Anything with more of the shell's grammar stays whole.
fn split_steps(script: &str) -> Vec<String> {
    if is_plain_chain(script) {
        links_of_chain(script).map(str::to_owned).collect()
    } else {
        // It may well have been written for bash or zsh, and a `cd` in it must end with it.
        vec![format!("bash -ec {}", text::quote_for_sh(script.trim()))]
    }
}

fn links_of_chain(script: &str) -> impl Iterator<Item = &str> {
    let steps = script.split(['\n', ';']).flat_map(|part| part.split("&&"));
    steps.map(str::trim).filter(|step| !step.is_empty())
}

fn is_plain_chain(script: &str) -> bool {
    const KEYWORDS: [&str; 12] = [
        "if", "for", "while", "until", "case", "test", "[", "[[", "{", "cd", "source", "set",
    ];
    links_of_chain(script).all(|step| {
        let is_closed = |quote: char| step.matches(quote).count() % 2 == 0;
        let first_word = step.split(' ').next().unwrap_or_default();
        is_closed('"')
            && is_closed('\'')
            && !step.contains(['(', '<', '\\', '#'])
            && !step.contains("||")
            && !first_word.contains('=')
            && !KEYWORDS.contains(&first_word)
    })
}

/// Returns nothing if a step has a placeholder for which teamtree has no variable.
fn without_placeholders(step: &str) -> Option<String> {
    let Some((before, rest)) = step.split_once("{{") else {
        return (!step.contains("{%")).then(|| step.to_owned());
    };
    let (placeholder, after) = rest.split_once("}}")?;
    let placeholder = placeholder.replace(' ', "");
    let (_, variable) = PLACEHOLDERS
        .iter()
        .find(|(known, _)| *known == placeholder)?;
    Some(format!(
        "{before}\"${variable}\"{}",
        without_placeholders(after)?
    ))
}

/// Recognises a step that copies or links a file of the lead's to the same place here.
fn copied_from_lead(step: &str) -> Option<String> {
    let mut words = shell::commands(step).concat();
    words.retain(|word| !word.is_empty() && !word.starts_with('-'));
    let [program, from, to] = &words[..] else {
        return None;
    };
    let (top, path) = from.split_once('/')?;
    let variable = top.trim_matches(['$', '{', '}']);
    let is_lead = variable == "TEAMTREE_LEAD" || VARIABLES.contains(&(variable, "TEAMTREE_LEAD"));
    let to = to.trim_start_matches("./");
    let is_same_place = to == path || (matches!(to, "" | ".") && !path.contains('/'));
    (matches!(program.as_str(), "cp" | "ln") && is_lead && is_same_place).then(|| path.to_owned())
}
