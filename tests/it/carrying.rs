use serde_json::json;

use crate::support::Sandbox;

fn ignoring(rules: &str) -> Sandbox {
    Sandbox::new().after(&format!(
        "printf '%s\\n' {rules} >> .gitignore; save ignore"
    ))
}

fn notes(report: &serde_json::Value) -> Vec<String> {
    let notes = report["notes"].as_array().unwrap().iter();
    notes
        .map(|note| {
            format!(
                "{} {}",
                note["kind"].as_str().unwrap(),
                note["path"].as_str().unwrap()
            )
        })
        .collect()
}

#[test]
fn settings_work_in_every_worktree_with_no_configuration() {
    let repo = ignoring("CLAUDE.local.md .claude/ '.env.*'");
    repo.sh("put CLAUDE.local.md notes; put .claude/settings.local.json {}; put $S/skills/s skill; ln -s ../../skills .claude/skills
        put a/.env.test deep; put .claude/worktrees/old/f no; put scratch/.env no; put node_modules/m no; teamtree up p q");
    for name in ["p", "q"] {
        let seen = repo.sh(&format!("cd $T/{name}; cat CLAUDE.local.md .claude/settings.local.json .env .claude/skills/s a/.env.test; git status --porcelain; ls -A . .claude"));
        assert_eq!(
            seen,
            "notes\n{}\nSECRET=1\nskill\ndeep\n.:\n.claude\n.env\n.git\n.gitignore\nCLAUDE.local.md\na\nb\n\n.claude:\nsettings.local.json\nskills"
        );
    }
    assert_eq!(repo.json("cleanup")["teammates"][0]["rescued"], json!([]));
    repo.fails("git cat-file -e $(git hash-object .env)", 1);
}

#[test]
fn an_untracked_local_file_is_carried_and_ignored_until_the_last_teammate_goes() {
    let repo = Sandbox::new()
        .after("put 'a/my [1].local.json' 1; put a/draft 2; printf mine > .git/info/exclude; teamtree up w");
    assert_eq!(
        repo.sh("ls $T/w/a; git -C $T/w status --porcelain"),
        "f\nmy [1].local.json"
    );
    assert_eq!(
        repo.sh("teamtree cleanup >&2; cat .git/info/exclude"),
        "mine"
    );
}

#[test]
fn a_linked_node_modules_is_ignored_although_the_rule_misses_links() {
    let repo = Sandbox::new()
        .team_file("[carry]\nlink = ['node_modules']")
        .after("put node_modules/m real; teamtree up w");
    repo.sh("test -L $T/w/node_modules; work w a/f 1; teamtree cleanup; test ! -L node_modules");
    assert_eq!(
        repo.sh("cat node_modules/m; git ls-files node_modules"),
        "real"
    );
}

#[test]
fn a_link_that_stands_for_dependencies_stays_behind() {
    let repo = ignoring("node_modules env").after(
        "put $S/deps/m 1; ln -s $S/deps node_modules; put $S/v/pyvenv.cfg 1; ln -s $S/v env",
    );
    assert_eq!(repo.json("up w")["carried"], json!([".env"]));
}

#[test]
fn an_absolute_link_into_the_lead_is_retargeted() {
    let repo = ignoring("a/link to-notes").after("ln -s repo $S/alias; ln -s $S/alias/b/f a/link; put scratch/notes 1; ln -s $PWD/scratch/notes to-notes; teamtree up w");
    repo.sh("echo mine > $T/w/a/link; echo mine > $T/w/to-notes");
    assert_eq!(
        repo.sh("cat b/f scratch/notes $T/w/b/f $T/w/scratch/notes; readlink $T/w/a/link"),
        "b\n1\nmine\nmine\n../b/f"
    );
}

#[test]
fn links_that_leave_or_dangle_are_kept_and_reported() {
    let repo = ignoring("out-link gone dep").after("put $S/outside 1; ln -s ../outside out-link; ln -s nowhere gone; put node_modules/m 1; ln -s node_modules/m dep");
    repo.sh("put scratch/x 1; ln -s scratch/x tracked; save link");
    assert_eq!(
        notes(&repo.json("up w")),
        [
            "dangling dep",
            "dangling gone",
            "dangling tracked",
            "shared out-link"
        ]
    );
    assert_eq!(
        repo.sh("cat $T/w/out-link; readlink $T/w/gone; test ! -e $T/w/node_modules"),
        "1\nnowhere"
    );
}

#[test]
fn dependency_folders_are_carried_only_when_asked_for() {
    let repo = ignoring(".venv/ target/ .claude/")
        .after("put .venv/pyvenv.cfg 1; put target/CACHEDIR.TAG 1; put target/x.cfg 1; put .claude/t/node_modules/m 1");
    assert_eq!(
        repo.sh(
            "put .worktreeinclude '*.cfg'; teamtree up p >&2; ls $T/p $T/p/.claude/t -A | xargs"
        ),
        format!(
            "{0}: .claude .env .git .gitignore a b {0}/.claude/t:",
            repo.worktree("p").display()
        )
    );
    assert_eq!(
        repo.sh("put .worktreeinclude .venv/; teamtree up q >&2; ls $T/q/.venv"),
        "pyvenv.cfg"
    );
}

#[test]
fn include_patterns_match_ignored_files_at_any_depth() {
    let repo = ignoring("'*.key' 'é*'")
        .after("put a/x/k.key 1; put scratch/deep/cfg.yml 1; put scratch/other 1; put été 1; put plain.txt 1");
    repo.sh(r"printf '%s\n' '**/*.key' scratch/deep/cfg.yml été plain.txt > .worktreeinclude");
    assert_eq!(
        repo.json("up w")["carried"],
        json!([".env", "a/x/k.key", "scratch/deep/cfg.yml", "été"])
    );
}

#[test]
fn skip_and_no_carry_leave_files_behind() {
    let repo =
        ignoring("'.env.*'").team_file("[carry]\nskip = '.env.production'\ncopy = 'scratch/'");
    repo.sh("put .env.production 1; put scratch/x 1; ln -s .env.production .env.link");
    assert_eq!(
        repo.json("up p")["carried"],
        json!([".env", ".env.link", "scratch/x"])
    );
    assert_eq!(repo.json("up q --no-carry")["carried"], json!([]));
    repo.sh("teamtree sync q; test ! -e $T/q/.env");
}

#[test]
fn nothing_is_written_through_a_link_or_over_a_tracked_file() {
    let repo = Sandbox::new().after("mkdir $S/elsewhere; git switch -qc other; ln -s $S/elsewhere conf; put .env tracked; git add -f .env; save; git switch -q main");
    repo.sh(
        "echo conf/ >> .gitignore; put conf/key 1; put .env mine; put .worktreeinclude conf/key",
    );
    assert_eq!(
        notes(&repo.json("up w --base other")),
        ["skipped .env", "skipped conf/key"]
    );
    assert_eq!(repo.sh("ls $S/elsewhere; cat $T/w/.env"), "tracked");
}

#[test]
fn modes_are_kept() {
    let repo = ignoring(".claude/")
        .after("chmod 600 .env; put .claude/run 1; chmod 755 .claude/run; chmod 700 .claude; umask 077; teamtree up w");
    assert_eq!(
        repo.sh("cd $T/w; ls -ld .claude .claude/run .env | cut -c1-10"),
        "drwx------\n-rwxr-xr-x\n-rw-------"
    );
}

#[test]
fn other_checkouts_and_special_files_are_skipped_and_reported() {
    let repo = ignoring(".claude/")
        .after("mkdir .claude; mkfifo .claude/pipe; git worktree add -q .claude/tree; ln -s . .claude/loop");
    assert_eq!(
        notes(&repo.json("up w")),
        ["skipped .claude/pipe", "skipped .claude/tree"]
    );
}

#[test]
fn a_file_that_git_cannot_be_made_to_ignore_is_not_carried() {
    let repo = ignoring("'!x.local'").after("put x.local 1");
    assert_eq!(notes(&repo.json("up w")), ["skipped x.local"]);
    assert_eq!(repo.sh("git -C $T/w status --porcelain"), "");
}
