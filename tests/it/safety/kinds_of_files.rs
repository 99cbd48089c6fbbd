//! Each kind of file, in each kind of place, written at each moment of a removal, is kept.

use crate::support::Sandbox;

const PROJECT: &str = r#"printf 'dist\n.venv\ntarget\nnotes\n' >> .gitignore; put package.json {}; save
    git init -q $S/kit; (cd $S/kit; put k 1; save)"#;

const SETUP: &str = "mkdir -p node_modules/dep .venv/lib target notes dist scratch
    touch node_modules/dep/index.js .venv/pyvenv.cfg .venv/lib/it.py dist/app.js notes/CACHEDIR.TAG
    echo 'Signature: 8a477f597d28d172789f06886806bc55' > target/CACHEDIR.TAG";

/// Each of these leaves the word ONLY-COPY and its own number in the folder `$p`.
const FILES: [&str; 3] = [
    "put $p/new ONLY-COPY-0",
    "put $p/deep/er/new ONLY-COPY-1",
    "mv $S/prepared $p/moved-in",
];
const REPOSITORIES: [&str; 2] = [
    "git init -q $p/clone; put $p/clone/f ONLY-COPY-3",
    "git -C $S/kit worktree add -q --detach $PWD/$p/linked; put $p/linked/k ONLY-COPY-4",
];

#[derive(Clone, Copy, PartialEq)]
enum Place {
    Ordinary,
    Packages,
    /// A tool's own folder is deleted with all the files in it.
    BuildCache,
}

const PLACES: [(&str, Place); 8] = [
    ("a", Place::Ordinary),
    ("scratch", Place::Ordinary),
    ("dist", Place::Ordinary),
    ("notes", Place::Ordinary),
    ("node_modules/dep", Place::Packages),
    (".venv", Place::Packages),
    (".venv/lib", Place::Packages),
    ("target", Place::BuildCache),
];

/// `remove` is a script that runs `$S/write` in the worktree's files at some moment of their removal.
fn assert_all_is_kept(remove: &str, is_after_the_inventory: bool) {
    for spares in [0, 1] {
        for (folder, place) in PLACES {
            let keeps_files =
                place == Place::Ordinary || place == Place::Packages && !is_after_the_inventory;
            let writes = [FILES.join("\n"), REPOSITORIES.join("\n")].join("\n");
            let repo = Sandbox::new()
                .after(PROJECT)
                .team_file(&format!("spares = {spares}\nsetup = '''{SETUP}'''"))
                .after("teamtree up w; put $S/prepared/f ONLY-COPY-2");
            let script = format!(
                "unset GIT_DIR; put() {{ mkdir -p $(dirname $1); echo $2 > $1; }}
                p={folder}; mkdir -p $p; sleep 0.02\n{writes}"
            );
            std::fs::write(repo.top.join("write"), script).unwrap();

            repo.sh(remove);
            repo.sh("test ! -e $T/w; teamtree up w; teamtree cleanup --discard");
            repo.sh(r#"until [ -z "$(ls .git/teamtree/trash)" ]; do sleep 0.02; done"#);

            let found =
                repo.sh("cd .git/teamtree; grep -rho 'ONLY-COPY-.' . | cut -c11 | sort -u | xargs");
            let expected = if keeps_files { "0 1 2 3 4" } else { "3 4" };
            assert!(
                found.ends_with(expected),
                "{folder}, {spares} spares: {found}"
            );
        }
    }
}

/// Has a hook write in a folder, once, when git has changed a ref with this text in its line.
fn when_git_changes(reference: &str, folder: &str) -> String {
    format!(
        "hook reference-transaction '
            grep -q \"{reference}\" && test $1 = committed && mkdir $S/once || exit 0
            cd {folder} && sh -e $S/write'
        teamtree cleanup --discard; test -d $S/once"
    )
}

#[test]
fn before_the_removal() {
    assert_all_is_kept(
        "(cd $T/w; sh -e $S/write); teamtree cleanup --discard",
        false,
    );
}

#[test]
fn between_the_inspection_and_the_rename() {
    assert_all_is_kept(&when_git_changes("refs/teamtree/rescues", "$T/w"), false);
}

#[test]
fn between_the_rename_and_the_inventory_with_a_crash() {
    let remove = "(TEAMTREE_CRASH_AT=3 exec teamtree cleanup --discard) || true
        (cd .git/teamtree/rescues/*/tree; sh -e $S/write); teamtree cleanup --discard";

    assert_all_is_kept(remove, false);
}

#[test]
fn after_the_inventory() {
    let tree = "$S/repo/.git/teamtree/trash/*/tree";

    assert_all_is_kept(&when_git_changes("refs/heads/teamtree/w", tree), true);
}

#[test]
fn a_folder_that_is_renamed_at_the_last_moment_is_rescued_under_its_new_name() {
    let repo =
        Sandbox::with_w().after("put $T/w/scratch/notes mine; put $S/write 'mv scratch old'");

    repo.sh(&when_git_changes("refs/teamtree/rescues", "$T/w"));

    repo.assert_prints("cat .git/teamtree/rescues/*/files/old/notes", "mine");
}

#[test]
fn a_commit_that_cannot_be_read_is_not_taken_for_one_that_is_gone() {
    for objects in [
        "git rev-parse teamtree/w | sed 's|..|&/|'",
        "git gc -q; echo pack/*.pack",
    ] {
        let repo = Sandbox::with_w().after("work w a/f 1");
        let tip = repo.sh("git rev-parse teamtree/w");
        let files = repo.sh(objects);
        let repo = repo.for_an_ordinary_user();

        repo.run(&format!(
            "chmod 000 .git/objects/{files}; as teamtree cleanup --discard w"
        ));

        repo.sh(&format!("chmod 444 .git/objects/{files}"));
        assert_ne!(
            repo.sh(&format!("as git for-each-ref --contains {tip}")),
            ""
        );
    }
}
