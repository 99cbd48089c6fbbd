//! What users see from `init`, `up`, `restore` and `doctor`, as snapshots for a reviewer to read.

use crate::support::Sandbox;

/// Runs each command after its preparation, and returns the commands with all that they printed.
fn transcript(repo: &Sandbox, steps: &[(&str, &str)]) -> String {
    let mut text = String::new();
    for (preparation, command) in steps {
        repo.sh(preparation);
        text += &repo.transcript(&[command]);
    }
    text
}

#[test]
fn reports_read_well() {
    let repo = Sandbox::new().after(
        "land .gitignore '.env*\n*.txt'; land Cargo.toml 'kit = { path = \"../kit\" }'
        put ../kit/f 1; put .env DB=$PWD/db; put .env.production 1; put notes.txt 1; put a/f draft
        put $S/bin/cargo ''; chmod +x $S/bin/cargo",
    );
    let steps = [
        ("", "init --dry-run"),
        ("", "up w=a/ --dry-run"),
        ("", "up w=a/ x=c/"),
        ("", "up w --setup true"),
        ("rm -rf $T/x", "up"),
        ("", "doctor"),
        ("", "doctor --fix"),
        ("put $T/w/mine.txt 1; teamtree cleanup w", "restore w"),
    ];

    insta::assert_snapshot!("reports", transcript(&repo, &steps));
}

#[test]
fn refusals_read_well() {
    let repo = Sandbox::new();
    let steps = [
        ("", "up"),
        ("", "up w --file none.toml"),
        ("", "up w --base nowhere"),
        ("", "up w --into teamtree/x"),
        ("", "up w --setup 'echo no such package; false'"),
        ("", "up w --mode read-only --split 'a/*'"),
        ("", "up w --split '*.none'"),
        ("teamtree up w=a/; teamtree claim w c/", "up W"),
        ("", "up w --team other"),
        ("", "up x=c/d/"),
        ("", "up x --split 'a/*'"),
        ("git branch teamtree/x", "up x"),
        ("put $T/y/f 1", "up y"),
        ("", "-C $T/w up w=b/"),
        ("", "restore nobody"),
        ("teamtree cleanup w; teamtree up w", "restore w"),
        ("rm -rf $T/w", "up w"),
        ("put teamtree.toml \"root = 'in'\"", "up z"),
        (
            "put teamtree.toml \"env.A = '{port:apii}'\n[teammates.api]\"",
            "up",
        ),
        ("", "init"),
    ];

    insta::assert_snapshot!("refusals", transcript(&repo, &steps));
}
