//! Features fail where they meet, so the main job is done under each pair of options.

use crate::support::Sandbox;

const OPTIONS: [&str; 8] = [
    "squash", "rebase", "remote", "sparse", "spares", "fence", "adopted", "several",
];
/// A team has one strategy, and a team of several repositories adopts no worktree.
const IMPOSSIBLE: [[&str; 2]; 2] = [["squash", "rebase"], ["adopted", "several"]];

/// Makes a repository in the current folder, with a remote of its own.
const REPOSITORY: &str = r#"git init -q; put a/f a; put b/f b; put c/f c
    put .gitignore '.env
node_modules'; put .env A=1; save; remote=$S/$(basename "$PWD").git
    git init -q --bare "$remote"; git remote add origin "$remote"; git push -qu origin main"#;

fn team_file(has: &dyn Fn(&str) -> bool, repo: &str) -> String {
    let keys = [
        ("several", "repos = ['app', 'kit']"),
        ("squash", "strategy = 'squash'"),
        ("rebase", "strategy = 'rebase'"),
        ("spares", "spares = 2"),
        ("fence", "fence = true"),
    ];
    let keys = keys.iter().filter(|(option, _)| has(option));
    let mut lines = Vec::from_iter(keys.map(|(_, line)| line.to_string()));
    lines.push(format!(
        "verify = 'test -f {repo}c/f && test -f {repo}.env'"
    ));
    lines.push(format!("teammates.a.owns = '{repo}a/'"));
    if has("sparse") {
        lines.push(format!("teammates.a.sparse = ['{repo}a', '{repo}c']"));
    }
    lines.join("\n")
}

/// Two teammates work, sync with a target that has moved, and land. Then one comes up again.
fn do_the_job(has: &dyn Fn(&str) -> bool) {
    let either =
        |option: &str, with: &'static str, without| if has(option) { with } else { without };
    let repo = either("several", "app/", "");
    let fill = match has("several") {
        true => format!("for it in app kit; do (mkdir $it; cd $it; {REPOSITORY}) done"),
        false => REPOSITORY.to_owned(),
    };
    let sandbox = Sandbox::empty().after(&fill);
    let sandbox = match has("init") {
        true => sandbox.after(
            "teamtree init; sed '/^.teammates/,$d' teamtree.toml > $S/head
            { cat $S/head; echo \"[teammates.a]\"; echo \"owns = 'a/'\"; } > teamtree.toml",
        ),
        false => sandbox.team_file(&team_file(has, repo)),
    };
    if has("remote") {
        let file = format!("{repo}teamtree.toml");
        sandbox.sh(&format!(
            "(echo \"into = 'origin/main'\"; cat {file} || :) > $S/new; mv $S/new {file}"
        ));
    }
    let adopt = either("adopted", "--adopt $S/old", "");
    let make_old = either("adopted", "git worktree add -q -b old $S/old", ":");
    let publish = either("remote", "git push -q", ":");
    sandbox.sh(&format!(
        r#"teamtree up; {make_old}; teamtree up b={repo}b/ {adopt}
        for it in a b; do
            teamtree run $it -- sh -ec "cd ./{repo}; echo new > $it/f; git commit -qam $it
                mkdir -p node_modules/.cache; touch node_modules/.package-lock.json; echo $it > node_modules/.cache/built"
        done
        (cd ./{repo}; land c/f moved; {publish})
        teamtree run a -- teamtree sync; teamtree sync"#
    ));
    if has("remote") {
        sandbox.sh(&format!(
            "teamtree push; cd ./{repo}
            git merge -q --no-edit $(git branch -r --format='%(refname)' --no-merged); git push -q"
        ));
    }

    sandbox.sh("teamtree cleanup; teamtree undo; teamtree cleanup; teamtree up");

    let files = format!("cat {repo}a/f {repo}b/f {repo}c/f | xargs");
    sandbox.assert_prints(&files, "new new moved");
    let again = format!(
        "cd $T/a/{repo}; git status -s; (cat a/f c/f .env; cat node_modules/.cache/built || true) | xargs"
    );
    let cache = if has("spares") || has("init") {
        " a"
    } else {
        ""
    };
    sandbox.assert_prints(&again, &format!("new moved A=1{cache}"));
}

/// Tries one option with each that comes after it.
fn with_each_later(first: &str) {
    for second in OPTIONS
        .iter()
        .skip_while(|option| **option != first)
        .skip(1)
    {
        if !IMPOSSIBLE.contains(&[first, second]) {
            println!("{first} with {second}");
            do_the_job(&|option| option == first || option == *second);
        }
    }
}

macro_rules! pairs_with {
    ($($option:ident),*) => {$(
        #[test]
        fn $option() {
            with_each_later(stringify!($option));
        }
    )*};
}

pairs_with!(squash, rebase, remote, sparse, spares, fence);

#[test]
fn the_file_that_init_writes() {
    for other in ["", "remote", "adopted"] {
        do_the_job(&|option| option == "init" || option == other);
    }
}
