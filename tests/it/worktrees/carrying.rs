//! Which ignored files reach a worktree, and in what form.

use serde_json::{Value, json};

use crate::support::Sandbox;

/// The usual repository, with these words as further lines of its `.gitignore`.
fn ignoring(rules: &str) -> Sandbox {
    Sandbox::new().after(&format!(
        "printf '%s\\n' {rules} >> .gitignore; save ignore"
    ))
}

/// Returns each note of a report as its kind and its path.
fn notes(report: &Value) -> Vec<String> {
    let line = |note: &Value| format!("{} {}", note["kind"], note["path"]).replace('"', "");
    report["notes"]
        .as_array()
        .unwrap()
        .iter()
        .map(line)
        .collect()
}

fn not_carried(report: &Value) -> Vec<&str> {
    let files = report["not_carried"].as_array().unwrap().iter();
    files.map(|file| file["line"].as_str().unwrap()).collect()
}

#[test]
fn settings_work_in_every_worktree_with_no_configuration() {
    let repo = ignoring("CLAUDE.local.md .claude/ '.env.*'").after(
        "put CLAUDE.local.md notes; put .claude/settings.local.json {}; put a/.env.test deep
        put $S/skills/s skill; ln -s ../../skills .claude/skills
        put .claude/worktrees/old/f no; put scratch/.env no; put node_modules/m no",
    );

    repo.sh("teamtree up p q");

    for name in ["p", "q"] {
        let seen = |script: &str| repo.sh(&format!("cd $T/{name}; {script} | xargs"));
        assert_eq!(
            seen("cat CLAUDE.local.md .env a/.env.test"),
            "notes SECRET=1 deep"
        );
        assert_eq!(
            seen("cat .claude/settings.local.json .claude/skills/s"),
            "{} skill"
        );
        assert_eq!(
            seen("ls -A"),
            ".claude .env .git .gitignore CLAUDE.local.md a b"
        );
        assert_eq!(seen("ls -A .claude"), "settings.local.json skills");
        assert_eq!(seen("git status --porcelain"), "");
    }
    assert_eq!(repo.json("cleanup")["teammates"][0]["rescued"], json!([]));
    repo.fails("git cat-file -e $(git hash-object .env)", 1);
}

#[test]
fn the_settings_of_common_frameworks_are_carried() {
    let files = [
        "Cargo.lock",
        "api/appsettings.Development.json",
        "app/google-services.json",
        "auth.json",
        "config/database.yml",
        "config/master.key",
        "go.work",
        "infra/terraform.tfvars",
        "ios/Secrets.xcconfig",
        "site/local_settings.py",
    ];
    let list = files.join(" ");
    let repo = ignoring(&list).after(&format!("rm .env; for f in {list}; do put $f 1; done"));

    assert_eq!(repo.json("up w")["carried"], json!(files));
}

#[test]
fn production_secrets_stay_behind_until_they_are_asked_for() {
    let repo = ignoring("'.env.*' '*.key' '*.tfvars'").after(
        "put .env.production.local 1; put prod/a.tfvars 1; put .env.products 1
        put config/credentials/production.key 1; put config/credentials/test.key 1",
    );

    let first = repo.json("up p");
    repo.sh("put .worktreeinclude /prod/a.tfvars; teamtree up q");

    let carried = [".env", ".env.products", "config/credentials/test.key"];
    assert_eq!(first["carried"], json!(carried));
    assert_eq!(
        not_carried(&first),
        [
            "/.env.production.local",
            "/config/credentials/production.key",
            "/prod/a.tfvars"
        ]
    );
    assert_eq!(repo.sh("cat $T/q/prod/a.tfvars"), "1");
}

#[test]
fn what_stays_behind_is_named_with_a_line_that_carries_it() {
    let repo = ignoring("'*.odd' '*.o' .DS_Store").after(
        "put 'a/my [1].odd' 1; put scratch/x 2; put a/f.o 1; put .DS_Store 1; put node_modules/m 1",
    );

    let report = repo.json("up p");
    let lines = not_carried(&report);
    std::fs::write(repo.lead().join(".worktreeinclude"), lines.join("\n")).unwrap();

    assert_eq!(lines, [r"/a/my\ \[1].odd", "/scratch"]);
    assert_eq!(
        repo.json("up q")["carried"],
        json!([".env", "a/my [1].odd", "scratch/x"])
    );
}

#[test]
fn compiled_files_are_carried_only_if_a_pattern_asks_for_them() {
    let repo = ignoring("'*.o' '*.log'").after(
        "for name in 0.o asked.o db.local.o db.local.log; do put a/$name 1; done
        echo asked.o > .worktreeinclude",
    );

    let carried = &repo.json("up p")["carried"];

    assert_eq!(*carried, json!([".env", "a/asked.o", "a/db.local.log"]));
}

#[test]
fn an_untracked_local_file_is_carried_and_ignored_until_the_last_teammate_goes() {
    let repo = Sandbox::new().after("put 'a/my [1].local.json' 1; put a/draft 2");

    repo.sh("printf mine > .git/info/exclude; teamtree up w");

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
    let repo = Sandbox::new().team_file("[carry]\nlink = ['node_modules']");

    repo.sh("put node_modules/m real; teamtree up w; test -L $T/w/node_modules");
    repo.sh("work w a/f 1; teamtree cleanup");

    repo.sh("test ! -L node_modules");
    assert_eq!(
        repo.sh("cat node_modules/m; git ls-files node_modules"),
        "real"
    );
}

#[test]
fn a_link_that_stands_for_dependencies_or_output_stays_behind() {
    let repo = ignoring("node_modules env 'lib*'")
        .after("put libx.so.1.2 1; ln -s libx.so.1.2 libx.so.1; ln -s libx.so.1 libx.so")
        .after("put $S/deps/m 1; ln -s $S/deps node_modules")
        .after("put $S/v/pyvenv.cfg 1; ln -s $S/v env");

    assert_eq!(repo.json("up w")["carried"], json!([".env"]));
}

#[test]
fn an_absolute_link_into_the_lead_is_retargeted() {
    let repo = ignoring("a/link to-notes")
        .after("ln -s repo $S/alias; ln -s $S/alias/b/f a/link")
        .after("put scratch/notes 1; ln -s $PWD/scratch/notes to-notes");

    repo.sh("teamtree up w; echo mine > $T/w/a/link; echo mine > $T/w/to-notes");

    assert_eq!(repo.sh("cat b/f scratch/notes"), "b\n1");
    assert_eq!(
        repo.sh("cd $T/w; cat b/f scratch/notes; readlink a/link"),
        "mine\nmine\n../b/f"
    );
}

#[test]
fn links_that_leave_or_dangle_are_kept_and_reported() {
    let repo = ignoring("out-link gone dep").after(
        "put $S/outside 1; ln -s ../outside out-link; ln -s nowhere gone
        put node_modules/m 1; ln -s node_modules/m dep
        put scratch/x 1; ln -s scratch/x tracked; save link",
    );

    let report = repo.json("up w");

    let expected = [
        "dangling dep",
        "dangling gone",
        "dangling tracked",
        "shared out-link",
    ];
    assert_eq!(notes(&report), expected);
    assert_eq!(
        repo.sh("cat $T/w/out-link; readlink $T/w/gone"),
        "1\nnowhere"
    );
    repo.sh("test ! -e $T/w/node_modules");
}

#[test]
fn a_link_whose_target_setup_makes_is_not_reported() {
    let repo = ignoring("dep").after("put node_modules/m 1; ln -s node_modules/m dep");

    let report = repo.json("up w --setup 'mkdir node_modules; touch node_modules/m'");

    assert_eq!(report["notes"], json!([]));
}

#[test]
fn no_part_of_a_cache_is_carried_whatever_ignores_it() {
    let repo = ignoring("'target/*' .claude/").after(
        "put .venv/.gitignore '*'; put .venv/pyvenv.cfg 1; put .venv/lib/x 1; ln -s lib .venv/lib64
        put target/CACHEDIR.TAG 1; put target/x.cfg 1; put target/.env 1
        put .claude/t/node_modules/m 1; put .worktreeinclude '*.cfg\n.venv/lib/x'",
    );

    let report = repo.json("up w");

    assert_eq!(report["carried"], json!([".env"]));
    assert_eq!(notes(&report), ["skipped .venv"]);
    repo.sh("test ! -e $T/w/.venv -a ! -e $T/w/target");
}

#[test]
fn a_cache_that_is_asked_for_is_copied_whole_and_names_the_worktree() {
    for pattern in [".venv/", "/.venv", ".venv/**"] {
        let repo = Sandbox::new().team_file("[carry]\nskip = '*.pth'").after(
            "put .venv/.gitignore '*'; put .venv/pyvenv.cfg 1; put .venv/lib/app.pth $PWD/a
            ln -s lib .venv/lib64; ln -s $PWD/a .venv/app; chmod 555 .venv/lib",
        );

        repo.sh(&format!("put .worktreeinclude '{pattern}'; teamtree up w"));

        let own_code = repo.worktree("w").join("a");
        assert_eq!(
            repo.sh("cat $T/w/.venv/lib64/app.pth"),
            own_code.to_str().unwrap()
        );
        assert_eq!(repo.sh("readlink $T/w/.venv/app"), "../a");
        repo.sh("teamtree doctor");
        assert_eq!(
            repo.json("cleanup")["teammates"][0]["rescued"],
            json!([".venv/app"])
        );
        repo.sh("chmod 755 .venv/lib");
    }
}

#[test]
fn build_output_is_dropped_only_where_a_manifest_shows_what_it_is() {
    let repo = ignoring("build/ .next/").after("land a/build.gradle 1; land a/package.json {}");
    repo.sh("teamtree up w; cd $T/w; put a/build/x 1; put a/.next/x 1; put b/build/notes 1");

    assert_eq!(
        repo.json("cleanup")["teammates"][0]["rescued"],
        json!(["b/build"])
    );
}

#[test]
fn a_database_is_copied_with_its_journal_and_never_gets_an_old_one_back() {
    let repo = ignoring("'dev.db*'")
        .after("put dev.db 1; put dev.db-wal 2; put dev.db-shm 3; put .worktreeinclude dev.db");

    let report = repo.json("up w");
    repo.sh("put $T/w/dev.db checkpointed; rm $T/w/dev.db-wal; teamtree sync");

    assert_eq!(report["carried"], json!([".env", "dev.db", "dev.db-wal"]));
    assert_eq!(report["not_carried"], json!([]));
    assert_eq!(repo.sh("cat $T/w/dev.db*"), "checkpointed");
}

#[test]
fn the_leads_path_is_rewritten_and_the_copy_still_counts_as_untouched() {
    let repo = ignoring(".mcp.json").after(
        r#"put .env "DB=$PWD/dev.db OLD=$PWD-old GIT=$PWD/.git"; put .mcp.json "[\"$PWD\"]""#,
    );

    let report = repo.json("up w");

    let shown = |file: &str| repo.sh(&format!("sed \"s|$S||g\" $T/w/{file}"));
    assert_eq!(notes(&report), ["rewritten .env", "rewritten .mcp.json"]);
    assert_eq!(
        shown(".env"),
        "DB=/repo.teamtree/w/dev.db OLD=/repo-old GIT=/repo/.git"
    );
    assert_eq!(shown(".mcp.json"), r#"["/repo.teamtree/w"]"#);
    repo.sh("put .env NEW=$PWD; teamtree sync");
    assert_eq!(shown(".env"), "NEW=/repo.teamtree/w");
    assert_eq!(repo.json("cleanup")["teammates"][0]["rescued"], json!([]));
}

#[test]
fn a_path_that_would_need_quoting_is_not_put_into_a_setting() {
    let repo = Sandbox::new()
        .team_file("root = '../my $(trees)'")
        .after("put .env DB=$PWD/db");

    assert_eq!(notes(&repo.json("up w")), ["shared .env"]);
    repo.sh(r#"cmp .env "$(teamtree path w)/.env""#);
}

#[test]
fn sync_brings_a_missing_copy_back() {
    let repo = Sandbox::with_w().after("git -C $T/w clean -fdx");

    repo.sh("teamtree sync");

    assert_eq!(repo.sh("cat $T/w/.env"), "SECRET=1");
}

#[test]
fn include_patterns_match_ignored_files_at_any_depth() {
    let repo = ignoring("'*.key' 'é*'").after(
        r"put a/x/k.key 1; put scratch/deep/cfg.yml 1; put scratch/other 1; put été 1; put plain 1
        printf '%s\n' '**/*.key' scratch/deep/cfg.yml été plain > .worktreeinclude",
    );

    let report = repo.json("up w");

    assert_eq!(
        report["carried"],
        json!([".env", "a/x/k.key", "scratch/deep/cfg.yml", "été"])
    );
    assert_eq!(not_carried(&report), ["/scratch/other"]);
}

#[test]
fn skip_and_no_carry_leave_files_behind() {
    let repo = ignoring("'.env.*'")
        .team_file("[carry]\nskip = '.env.mine'\ncopy = 'scratch/'")
        .after("put .env.mine 1; put scratch/x 1; ln -s .env.mine .env.link");

    assert_eq!(
        repo.json("up p")["carried"],
        json!([".env", ".env.link", "scratch/x"])
    );
    assert_eq!(repo.json("up q --no-carry")["carried"], json!([]));
    repo.sh("teamtree sync q; test ! -e $T/q/.env");
}

#[test]
fn nothing_is_written_through_a_link_or_over_a_tracked_file() {
    let repo = Sandbox::new().after(
        "git switch -qc other; mkdir $S/elsewhere; ln -s $S/elsewhere conf
        put .env tracked; git add -f .env; save; git switch -q main
        echo conf/ >> .gitignore; put conf/key 1; put .env mine; put .worktreeinclude conf/key",
    );

    let report = repo.json("up w --base other");

    assert_eq!(notes(&report), ["skipped .env", "skipped conf/key"]);
    assert_eq!(repo.sh("ls $S/elsewhere; cat $T/w/.env"), "tracked");
}

#[test]
fn modes_are_kept() {
    let repo = ignoring(".claude/")
        .after("chmod 600 .env; put .claude/run $PWD; chmod 755 .claude/run; chmod 700 .claude");

    repo.sh("umask 077; teamtree up w");

    assert_eq!(
        repo.sh("cd $T/w; ls -ld .claude .claude/run .env | cut -c1-10"),
        "drwx------\n-rwxr-xr-x\n-rw-------"
    );
}

#[test]
fn other_checkouts_are_skipped_and_pipes_are_linked() {
    let repo = ignoring(".claude/")
        .after("mkdir .claude; mkfifo .claude/pipe; ln -s . .claude/loop")
        .after("git worktree add -q .claude/tree");

    assert_eq!(
        notes(&repo.json("up w")),
        ["skipped .claude/tree", "shared .claude/pipe"]
    );
}

#[test]
fn a_file_that_git_cannot_be_made_to_ignore_is_not_carried() {
    let repo = ignoring("'!x.local'").after("put x.local 1");

    assert_eq!(notes(&repo.json("up w")), ["skipped x.local"]);
    assert_eq!(repo.sh("git -C $T/w status --porcelain"), "");
}
