//! A sandbox that tests drive with short shell scripts.

use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;

/// Every script starts with these functions, and runs in the lead checkout. `$S` is the top of the
/// sandbox, and `$T` is the folder of the worktrees.
///
/// - `put FILE TEXT` writes a file, and `save` commits everything.
/// - `land FILE TEXT` commits one file as the lead.
/// - `work NAME FILE TEXT` commits as a teammate, and `sneak` does so past the commit guard.
/// - `colleague FILE TEXT` pushes a commit from another clone.
/// - `hook NAME SCRIPT` installs a git hook.
const PRELUDE: &str = r##"set -euo pipefail
put() { mkdir -p -- "$(dirname -- "$1")"; printf '%s\n' "$2" > "$1"; }
save() { git add -A; git commit -q -m "${1:-work}"; }
land() { put "$1" "$2"; git add -- "$1"; git commit -q -m "lead: $1" -- "$1"; }
work() ( cd "$T/$1"; put "$2" "$3"; save "$1: $2" )
colleague() ( cd "$S/other"; git pull -q; put "$1" "$2"; save "colleague: $1"; git push -q )
sneak() ( cd "$T/$1"; put "$2" "$3"; git add -A; git commit -q -n -m "$1: $2" )
# Root may read and delete anything, so `as` runs a command as an ordinary user.
as() {
    if [ "$(id -u)" = 0 ]; then set -- setpriv --reuid=65534 --regid=65534 --clear-groups "$@"; fi
    "$@"
}
hook() { put ".git/hooks/$1" "#!/bin/sh
$2"; chmod +x ".git/hooks/$1"; }
"##;

const GIT_CONFIG: &str = r#"[user]
name = Lead
email = lead@example.invalid
[init]
defaultBranch = main
[protocol "file"]
allow = always
[maintenance]
auto = false
[advice]
detachedHead = false
"#;

pub const PROGRAM: &str = env!("CARGO_BIN_EXE_teamtree");
pub const PROJECT: &str = env!("CARGO_MANIFEST_DIR");

/// A scratch folder with a home, a repository and room for worktrees. It goes with the test.
pub struct Sandbox {
    folder: tempfile::TempDir,
    pub top: PathBuf,
}

/// A script that has ended, with what it printed.
#[derive(Debug)]
pub struct Ran {
    pub script: String,
    /// The exit status, or -1 for a death by signal.
    pub code: i32,
    pub signal: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

/// A process that ends with the test.
pub struct Running(pub Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

impl Sandbox {
    /// Makes a sandbox with an empty folder `repo`, in which scripts run.
    pub fn empty() -> Sandbox {
        Sandbox::empty_in(&std::env::temp_dir())
    }

    pub fn empty_in(parent: &Path) -> Sandbox {
        let folder = tempfile::tempdir_in(parent).unwrap();
        let top = folder.path().canonicalize().unwrap();
        for name in ["home", "repo", "tmp"] {
            std::fs::create_dir(top.join(name)).unwrap();
        }
        std::fs::write(top.join("home/.gitconfig"), GIT_CONFIG).unwrap();
        Sandbox { folder, top }
    }

    /// Makes a repository on `main` that tracks `a/f` and `b/f`, and has an ignored `.env`.
    pub fn new() -> Sandbox {
        Sandbox::empty().after("git init -q").filled()
    }

    pub fn filled(self) -> Sandbox {
        self.after(
            r"put a/f a
            put b/f b
            printf '.env\nnode_modules/\nscratch/\n' > .gitignore
            put .env SECRET=1
            save start",
        )
    }

    /// Makes the usual repository, with a teammate `w` that owns `a/`.
    pub fn with_w() -> Sandbox {
        Sandbox::new().after("teamtree up w=a/")
    }

    /// Makes the usual repository, commits this team file, and brings its team up.
    pub fn with_team(file: &str) -> Sandbox {
        Sandbox::new()
            .team_file(file)
            .after("save team; teamtree up")
    }

    pub fn team_file(self, content: &str) -> Sandbox {
        std::fs::write(self.lead().join("teamtree.toml"), content).unwrap();
        self
    }

    /// Hands the sandbox to the user of `as`, with a copy of the program that this user can reach.
    pub fn for_an_ordinary_user(self) -> Sandbox {
        self.after(
            r#"mkdir -p $S/bin; cp "$(command -v teamtree)" $S/bin/
        if [ "$(id -u)" = 0 ]; then chown -R 65534:65534 $S; fi"#,
        )
    }

    /// Gives the lead a remote `origin`, which `main` tracks, and a colleague's clone in
    /// `$S/other`.
    pub fn with_origin(self) -> Sandbox {
        self.after(
            "git clone -q --bare . $S/origin.git; git clone -q $S/origin.git $S/other
        git remote add origin $S/origin.git; git fetch -q; git branch -qu origin/main",
        )
    }

    pub fn after(self, script: &str) -> Sandbox {
        self.sh(script);
        self
    }

    pub fn lead(&self) -> PathBuf {
        self.top.join("repo")
    }

    pub fn worktree(&self, name: &str) -> PathBuf {
        self.top.join("repo.teamtree").join(name)
    }

    pub fn command(&self, script: &str) -> Command {
        let inherited = std::env::var_os("PATH").unwrap();
        // A folder that this user cannot enter would turn "not found" into "permission denied".
        let searchable =
            std::env::split_paths(&inherited).filter(|folder| folder.read_dir().is_ok());
        let ours = Path::new(PROGRAM).parent().unwrap().to_owned();
        let path = std::env::join_paths([self.top.join("bin"), ours].into_iter().chain(searchable));
        let mut command = Command::new("bash");
        command
            .arg("-c")
            .arg(format!("{PRELUDE}{script}"))
            .current_dir(self.lead())
            .stdin(Stdio::null())
            .env_clear();
        command
            .env("PATH", path.unwrap())
            .env("HOME", self.top.join("home"))
            .env("TMPDIR", self.folder.path().join("tmp"));
        command
            .env("S", &self.top)
            .env("T", self.top.join("repo.teamtree"))
            .env("PROJECT", PROJECT);
        command.envs([
            ("GIT_CONFIG_NOSYSTEM", "1"),
            ("GIT_EDITOR", "true"),
            ("LC_ALL", "C"),
            ("TZ", "UTC"),
        ]);
        command
    }

    pub fn run(&self, script: &str) -> Ran {
        let output = self.command(script).output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr]
            .map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        Ran {
            script: script.into(),
            code: output.status.code().unwrap_or(-1),
            signal: std::os::unix::process::ExitStatusExt::signal(&output.status),
            stdout,
            stderr,
        }
    }

    /// The script must succeed. Returns what it printed, trimmed.
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        self.run(script).exits(0).stdout.trim_end().to_owned()
    }

    /// The script must succeed, and print this but for white space at the end.
    #[track_caller]
    pub fn assert_prints(&self, script: &str, expected: &str) {
        assert_eq!(self.sh(script), expected, "\n$ {script}");
    }

    /// The script must exit with this status.
    #[track_caller]
    pub fn fails(&self, script: &str, code: i32) -> Ran {
        self.run(script).exits(code)
    }

    /// Returns what a teamtree command prints with `--json`, whatever its status.
    #[track_caller]
    pub fn json(&self, arguments: &str) -> Value {
        self.run(&format!("teamtree --json {arguments}")).json()
    }

    #[track_caller]
    pub fn status_of(&self, name: &str) -> Value {
        self.json("status")["teammates"]
            .as_array()
            .unwrap()
            .iter()
            .find(|teammate| teammate["name"] == name)
            .unwrap()
            .clone()
    }

    pub fn start(&self, script: &str) -> Running {
        Running(
            self.command(script)
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .spawn()
                .unwrap(),
        )
    }

    /// Waits until a script makes this file in the sandbox's top.
    #[track_caller]
    pub fn await_file(&self, name: &str) {
        let deadline = Instant::now() + Duration::from_secs(120);
        while !self.top.join(name).exists() {
            assert!(Instant::now() < deadline, "{name} never appeared");
            std::thread::sleep(Duration::from_millis(10));
        }
    }

    /// Runs teamtree with each of these argument lines, and returns what a user would see. Whatever
    /// differs from run to run is replaced by a word in capitals.
    pub fn transcript(&self, commands: &[&str]) -> String {
        let mut script = String::new();
        for command in commands {
            script += &format!("cat <<'END'\n$ teamtree {command}\nEND\n");
            script += &format!("teamtree {command} 2>&1 || echo \"[exit $?]\"\n");
        }
        self.sh(&format!(
            r#"{{ {script} }} | sed -E -e "s|$S|/src|g" -e 's/WORKTREE +/WORKTREE  /' \
        -e 's/[0-9]{{8}}-[0-9]{{6}}-([a-z]+)-[0-9a-f]{{8}}/TIME-\1-ID/g' \
        -e 's/[0-9]{{4}}-[0-9-]{{5}} [0-9:]{{8}}/DATE TIME/g' \
        -e 's/[0-9a-f]{{10,}}/COMMIT/g' -e 's/2[0-9]{{3}}0/PORT0/g' -e 's/2[0-9]{{3}}9/PORT9/g'"#
        )) + "\n"
    }

    /// Lists the refs, settings and files that a refused command must leave alone.
    pub fn fingerprint(&self) -> String {
        self.sh(r#"git for-each-ref
            git worktree list
            cat .git/config .git/info/exclude
            git status --porcelain --ignored
            ls -A "$S" "$T" 2>&1 || true"#)
    }

    /// Expects that no worktree, branch, folder or line of teamtree's is left.
    #[track_caller]
    pub fn assert_no_trace(&self) {
        let traces = self.sh(r#"git worktree list | grep teamtree || true
            git for-each-ref refs/heads/teamtree
            common=$(git rev-parse --git-common-dir)
            ls -d "$T" "$common"/teamtree-* 2>/dev/null || true
            cat "$common/config" "$common/info/exclude" 2>/dev/null | grep teamtree || true"#);
        assert_eq!(traces, "");
    }
}

impl Ran {
    #[track_caller]
    pub fn exits(self, code: i32) -> Ran {
        assert_eq!(
            self.code, code,
            "\n$ {}\n{}{}",
            self.script, self.stdout, self.stderr
        );
        self
    }

    #[track_caller]
    pub fn says(self, words: &str) -> Ran {
        assert!(
            self.stdout.contains(words) || self.stderr.contains(words),
            "no `{words}` in\n$ {}\n{}{}",
            self.script,
            self.stdout,
            self.stderr
        );
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|_| {
            panic!(
                "not JSON:\n$ {}\n{}{}",
                self.script, self.stdout, self.stderr
            )
        })
    }

    /// Returns the command of the printed hint that has these words.
    #[track_caller]
    pub fn hint(&self, words: &str) -> String {
        let mut hints = self
            .stderr
            .lines()
            .chain(self.stdout.lines())
            .filter_map(|line| line.strip_prefix("hint: "));
        let hint = hints
            .find(|hint| hint.contains(words))
            .unwrap_or_else(|| panic!("no hint with `{words}` in\n{}{}", self.stdout, self.stderr));
        hint.split_once(": ").unwrap().1.to_owned()
    }
}

pub fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(7);
    proptest::test_runner::Config {
        cases,
        rng_seed,
        failure_persistence: None,
        max_shrink_iters: 40,
        ..Default::default()
    }
}
