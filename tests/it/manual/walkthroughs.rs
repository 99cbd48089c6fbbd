//! Runs the worked examples of the manual, and compares what they print with the page.
//!
//! A page is one shell session, so a `cd` or a variable lasts to its end. These parts of it run:
//!
//! - In a `console` block, each line that starts with `$ `, along with the `> ` lines right below
//!   it. The lines after that are its output, and end in `[exit N]` if it fails.
//! - The lines between `<!-- run` and `-->`. Readers do not see them, and they must succeed.
//! - A block of any language below `<!-- file: PATH -->` is written to that file.
//!
//! The sandbox is `/src`, in commands too. Commit ids, ports, times and spacing may differ.
//! `UPDATE=1 cargo test walkthroughs` writes the real output into each page that is out of date.

use std::path::Path;

use regex::Regex;

use crate::support::{PROJECT, Sandbox};

/// The shell prints this before and after the exit status of each step.
const SEPARATOR: char = '\x1e';

/// A piece of a page.
enum Part {
    Text(String),
    Hidden { script: String },
    Shown { script: String, output: String },
}

fn parse(page: &str) -> Vec<Part> {
    let mut parts = Vec::new();
    let mut lines = page.lines();
    while let Some(line) = lines.next() {
        parts.push(Part::Text(format!("{line}\n")));
        let ahead = lines.clone();
        if line == "```console" {
            parse_session(lines.by_ref().take_while(|line| *line != "```"), &mut parts);
            parts.push(Part::Text("```\n".into()));
        } else if line == "<!-- run" {
            let script = join(ahead.take_while(|line| *line != "-->"));
            parts.push(Part::Hidden { script });
        } else if let Some(path) = line.strip_prefix("<!-- file: ") {
            let path = path.trim_end_matches(" -->");
            let block = ahead.skip_while(|line| !line.starts_with("```")).skip(1);
            let content = join(block.take_while(|line| *line != "```"));
            let script = format!("cat > {path} <<'END_OF_FILE'\n{content}END_OF_FILE\n");
            parts.push(Part::Hidden { script });
        }
    }
    parts
}

fn parse_session<'a>(lines: impl Iterator<Item = &'a str>, parts: &mut Vec<Part>) {
    for line in lines {
        if let Some(command) = line.strip_prefix("$ ") {
            parts.push(Part::Shown {
                script: format!("{command}\n"),
                output: String::new(),
            });
            continue;
        }
        let Some(Part::Shown { script, output }) = parts.last_mut() else {
            panic!("a console block must start with a command, not with `{line}`");
        };
        match line.strip_prefix("> ") {
            Some(more) if output.is_empty() => *script += &format!("{more}\n"),
            _ => *output += &format!("{line}\n"),
        }
    }
}

fn join<'a>(lines: impl Iterator<Item = &'a str>) -> String {
    lines.map(|line| format!("{line}\n")).collect()
}

/// Runs every step in one shell, and returns what each shown command printed.
fn run(sandbox: &Sandbox, parts: &[Part]) -> Vec<String> {
    let mut session = String::from("exec 2>&1; set +e\n");
    for part in parts {
        session += &match part {
            Part::Text(_) => continue,
            Part::Hidden { script } => format!("set -e; {{\n{script}}} > $S/hidden 2>&1; set +e\n"),
            Part::Shown { script, .. } => format!("{script}echo -n {SEPARATOR}$?{SEPARATOR}\n"),
        };
    }
    let top = sandbox.top.to_str().unwrap();
    let ran = sandbox.run(&session.replace(" /src/", &format!(" {top}/")));
    let hidden = std::fs::read_to_string(sandbox.top.join("hidden")).unwrap_or_default();
    assert_eq!(
        ran.code, 0,
        "a step ended the shell:\n{}{hidden}",
        ran.stdout
    );

    let printed = as_if_in_src(&ran.stdout, top);
    let fields: Vec<&str> = printed.split(SEPARATOR).collect();
    let with_status = |step: &[&str]| match step[1] {
        "0" => join(step[0].lines()),
        status => format!("{}[exit {status}]\n", join(step[0].lines())),
    };
    fields.chunks_exact(2).map(with_status).collect()
}

/// Shortens the sandbox's path, and the heading of the column that holds such paths with it.
fn as_if_in_src(printed: &str, top: &str) -> String {
    let padding = " ".repeat(top.len().saturating_sub("/src".len()));
    printed
        .replace(top, "/src")
        .replace(&format!("WORKTREE{padding}"), "WORKTREE")
}

/// Replaces whatever differs from run to run.
fn steady(text: &str) -> String {
    let mut text = text.to_owned();
    for (pattern, replacement) in [
        (r"\b\d{8}-\d{6}\b", "TIME"),
        (r"\b\d{4}-\d\d-\d\d[ T][\d:.]+Z?", "TIME"),
        (r"\b\d{4}-\d\d-\d\d\b", "DATE"),
        (r"\b\d+(\.\d+)? ?(ms|s|seconds?)\b", "TIME"),
        (r"\b\d+:\d\d\b", "TIME"),
        (r"\b[0-9a-f]{7,64}\b", "ID"),
        (r"\b(try|verify)-[0-9a-f]+\b", "try-ID"),
        (r"\b2\d{4}\b", "PORT"),
        (r"\b(pid|process) \d+", "PID"),
        (r"[ \t]+", " "),
        (r" ?\n+", "\n"),
    ] {
        let pattern = Regex::new(pattern).unwrap();
        text = pattern.replace_all(&text, replacement).into_owned();
    }
    text
}

/// Returns the page with the real output in it, and a report of each command that differs.
fn rehearse(sandbox: &Sandbox, page: &str) -> (String, String) {
    let parts = parse(page);
    let mut outputs = run(sandbox, &parts).into_iter();
    assert!(outputs.len() > 0, "the page has no command to run");
    let mut real_page = String::new();
    let mut differences = String::new();
    for part in &parts {
        match part {
            Part::Text(text) => real_page += text,
            Part::Hidden { .. } => {}
            Part::Shown { script, output } => {
                let real = outputs.next().expect("the shell ended early");
                let command = script.trim_end().replace('\n', "\n> ");
                real_page += &format!("$ {command}\n{real}");
                if steady(&real) != steady(output) {
                    differences += &format!("$ {command}\n{real}--- but the page has\n{output}\n");
                }
            }
        }
    }
    (real_page, differences)
}

impl Sandbox {
    /// A repository in `/src/shop` with a back end, its tests, a front end and an ignored `.env`.
    pub fn shop() -> Sandbox {
        Sandbox::empty().after(
            "cd $S; rmdir repo; git init -q shop; ln -s shop repo; cd shop
            put backend/api.py '# The API'; put backend/tests/test_api.py '# Its tests'
            put frontend/app.js '// The app'; put README.md '# Shop'
            put .gitignore .env; put .env API_KEY=9f2Kq7xW4mB8zR1tV6cN; save Start",
        )
    }

    /// Runs a page's examples, starting in the lead checkout. They must print what the page shows.
    #[track_caller]
    pub fn follow(&self, page: &str) {
        let path = Path::new(PROJECT).join(page);
        let (real_page, differences) = rehearse(self, &std::fs::read_to_string(&path).unwrap());
        if differences.is_empty() {
            return;
        }
        if std::env::var_os("UPDATE").is_none() {
            panic!("{page} is out of date: UPDATE=1 cargo test walkthroughs\n\n{differences}");
        }
        std::fs::write(path, real_page).unwrap();
    }
}

#[test]
fn a_page_is_one_session_with_its_files_and_hidden_steps() {
    let page = "<!-- run\ncd backend\n-->\n<!-- file: note -->\n```text\nhello\n```\n\
        ```console\n$ cat note &&\n> pwd\nhello\n/src/shop/backend\n$ false\n[exit 1]\n```\n";

    let (real_page, differences) = rehearse(&Sandbox::shop(), page);

    assert_eq!(differences, "");
    assert_eq!(real_page, page);
}

#[test]
fn other_words_or_another_status_are_a_difference_and_another_commit_id_is_not() {
    let page = "```console\n$ echo new\nold\n$ false\n$ git rev-parse HEAD\n0123abc\n```\n";

    let (_, differences) = rehearse(&Sandbox::shop(), page);

    assert_eq!(
        differences,
        "$ echo new\nnew\n--- but the page has\nold\n\n$ false\n[exit 1]\n--- but the page has\n\n"
    );
}

#[test]
fn the_tutorial_goes_as_its_page_says() {
    Sandbox::shop().follow("docs/tutorial.md");
}

#[test]
fn the_page_on_agents_shows_real_output() {
    Sandbox::shop().follow("docs/agents.md");
}

#[test]
fn each_refusal_has_the_way_out_that_its_page_shows() {
    Sandbox::shop().follow("docs/troubleshooting.md");
}

#[test]
fn the_page_on_worktrees_shows_real_output() {
    Sandbox::shop().follow("docs/worktrees.md");
}

#[test]
fn the_page_on_ownership_shows_real_output() {
    Sandbox::shop().follow("docs/ownership.md");
}

#[test]
fn the_page_on_safety_shows_real_output() {
    Sandbox::shop().follow("docs/safety.md");
}

#[test]
fn the_reference_shows_real_output() {
    let shop = Sandbox::shop();

    shop.follow("docs/reference.md");

    let shown = shop.run("sed -n '/^{$/,/^}$/p' $PROJECT/docs/reference.md");
    assert_eq!(shop.run("cat answer.json").json()["error"], shown.json());
}

#[test]
fn the_readme_shows_real_output() {
    Sandbox::shop().follow("README.md");
}
