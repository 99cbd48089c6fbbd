//! Each fast way of making a worktree must give the same result as `git worktree add`.

use serde_json::json;
use teamtree::git::index::{Index, Stat};

use crate::support::Sandbox;

const ODD_FILES: &str = r"
    put bin/run '#!/bin/sh'; chmod +x bin/run; ln -s ../a/f bin/link; ln -s nowhere gone
    : > empty; put 'sp ace/é' 1; put deep/er/est/f 1; put deep.txt 1; put deep-x/f 1
    printf 'one\r\ntwo\r\n' > dos.txt; printf '\0\1\n' > binary; put id.c '$Id$'; put x.bat 1
    save odd
    git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),module
    git commit -qm module; mkdir module";

/// Prints the index entries, and the bytes, mode and link target of each file.
///
/// The status is from a new index, so that it trusts no stat data.
const DESCRIBE: &str = r#"
    git ls-files -sv
    (export GIT_INDEX_FILE=$S/index; git read-tree HEAD; git status --porcelain --ignored)
    rm $S/index
    find . -name .git -prune -o -print | sort | while read -r f; do
        echo "$f" $(ls -ld "$f" | cut -c1-10) $(readlink "$f" || test -d "$f" || cksum < "$f")
    done"#;

const SITUATIONS: [&str; 12] = [
    "",
    "land .gitattributes '* eol=crlf\ndos.txt -text\nbinary -text'",
    "land .gitattributes '* text=auto\n*.bat eol=crlf\n*.c ident'
    land deep/.gitattributes 'f working-tree-encoding=UTF-16LE eol=lf'",
    "head -c 34000000 /dev/zero > huge; head -c 5000000 huge > large; save",
    "git config core.autocrlf true",
    "land .gitattributes '* filter=undefined'",
    "git config core.eol crlf; land .gitattributes '*.txt text'",
    "put .git/info/attributes 'a/* filter=up'
    git config filter.up.smudge 'tr a-z A-Z'; git config filter.up.clean 'tr A-Z a-z'",
    "put a/f x; chmod +x b/f; rm empty; put deep.txt 2; git add deep.txt
    put .gitattributes '* eol=crlf'",
    "land .gitattributes '* text=auto'; printf 'a\\r\\n' > a/f; sleep 0.1; git add a/f",
    "git config core.symlinks false",
    "git config index.version 4; git gc -q",
];
const WITH_LFS: &str = "git lfs install; git lfs track binary; git add --renormalize .; save";

#[track_caller]
fn assert_same_as_git(repo: &Sandbox, situation: &str) {
    repo.sh("teamtree up p q --no-carry; git worktree add -q --detach $S/plain");
    let expected = repo.sh(&format!("cd $S/plain; {DESCRIBE}"));
    for name in ["p", "q"] {
        let in_worktree = |script: &str| repo.sh(&format!("cd $T/{name}; {script}"));
        in_worktree("cd $(git rev-parse --git-dir); test index -ef teamtree/index-of-*");
        let changes = in_worktree("git diff-files --name-only; git status --porcelain");
        assert_eq!(changes, "", "{situation}");
        assert_eq!(in_worktree(DESCRIBE), expected, "{situation}");
    }
    repo.sh("git worktree remove --force $S/plain");
}

fn with_odd_files(empty: Sandbox) -> Sandbox {
    empty.after("git init -q").filled().after(ODD_FILES)
}

/// The teammates `p` and `q` are up, and their files become spares at cleanup.
fn with_spares() -> Sandbox {
    Sandbox::new()
        .team_file("spares = 2")
        .after(ODD_FILES)
        .after("git rm -q --cached module; rmdir module; git commit -qm plain; teamtree up p q")
}

#[test]
fn a_fresh_worktree_equals_gits() {
    for situation in SITUATIONS {
        let repo = with_odd_files(Sandbox::empty()).after(situation);

        assert_same_as_git(&repo, situation);
    }
}

#[test]
#[ignore = "needs git-lfs"]
fn a_worktree_with_lfs_files_equals_gits_whether_fresh_or_from_a_spare() {
    let fresh = with_odd_files(Sandbox::empty());
    let from_spares = with_spares().after("teamtree cleanup");

    assert_same_as_git(&fresh.after(WITH_LFS), "fresh");
    assert_same_as_git(&from_spares.after(WITH_LFS), "from spares");
}

#[test]
#[ignore = "needs REFLINK_DIR, a folder on XFS or btrfs; .ci/run mounts one"]
fn a_cloned_worktree_equals_gits_and_shares_its_blocks() {
    let folder = std::env::var("REFLINK_DIR").unwrap();
    let empty = || Sandbox::empty_in(folder.as_ref());
    for situation in SITUATIONS {
        assert_same_as_git(&with_odd_files(empty()).after(situation), situation);
    }

    let repo = empty().after("git init -q; seq 9999 > f; sleep 0.1; save; teamtree up w");

    repo.run("filefrag -v $T/w/f").says("shared");
}

#[test]
fn a_worktree_from_a_spare_equals_gits_whatever_changed_since() {
    let moved_on = "git mv deep deeper; rm -r bin; put bin file; rm a/f; put a/f/now-a-folder 1
        chmod +x b/f; put dos.txt 2; save";
    for situation in SITUATIONS.into_iter().chain([moved_on]) {
        let repo = with_spares().after("teamtree cleanup").after(situation);

        assert_same_as_git(&repo, situation);
    }
}

#[test]
fn a_spare_that_was_changed_does_no_harm() {
    for change in [
        "cp -p a/f $S/time; echo x > a/f; touch -r $S/time a/f",
        "chmod 600 b/f; chmod 700 deep; rm empty; put extra 1",
        "mv a x; mv b a; mv x b",
        "rm -r a; ln -s $S/repo/b a",
        "echo junk > ../index",
        "rm ../index",
        "mkdir .git",
        "echo junk > ../spare.json",
    ] {
        let repo = with_spares().after("teamtree cleanup");

        repo.sh(&format!(
            "for it in $PWD/.git/teamtree/spares/*; do cd $it/tree; {change}; done"
        ));

        assert_same_as_git(&repo, change);
        assert_eq!(repo.sh("git status --porcelain"), "");
    }
}

#[test]
fn spares_hold_nothing_of_a_teammates_own_and_are_really_used() {
    let repo = with_spares().after("work p a/f changed; put $T/p/scratch/n 1");
    let inodes = || repo.sh("ls -i $T/p/b/f $T/q/b/f | awk '{print $1}' | sort");
    let before = inodes();

    repo.sh("teamtree cleanup");

    repo.assert_no_trace();
    let untracked = "-name .env -o -name scratch -o -name .git";
    assert_eq!(
        repo.sh(&format!("find .git/teamtree/spares {untracked}")),
        ""
    );
    assert_eq!(repo.json("status")["spares"]["count"], 2);

    repo.sh("teamtree up p q");

    assert_eq!(inodes(), before);
    repo.sh("teamtree cleanup; teamtree gc");
    assert_eq!(
        repo.sh("ls .git/teamtree/spares; ls .git/teamtree/trash"),
        ""
    );
}

/// Prints what git has recorded of the worktree `$1`, with that name left out.
const DESCRIBE_REGISTRATION: &str = r#"cd $T/$1; admin=$(git rev-parse --git-dir)
    { git symbolic-ref HEAD; git rev-parse HEAD HEAD@{0} @{0}; cat .git; ls -ld . .git | cut -c1-10
      cd $admin; cat gitdir commondir
      find . -name teamtree -prune -o -print | sort | while read -r f; do
          echo "$f" $(ls -ld "$f" | cut -c1-10)
      done
    } | sed -E -e "s/\/$1[0-9]*(\/|$)/\/NAME\1/" -e 's/0x[0-9a-fx-]*//'"#;

#[test]
fn later_teammates_are_registered_just_as_git_registers_the_first() {
    for situation in [
        "",
        "git config core.sharedRepository group",
        "git config worktree.useRelativePaths true",
        "git config extensions.worktreeConfig true; git config --worktree user.name Other",
        "git sparse-checkout set a",
        "git worktree add -q --detach $S/second",
        "mkdir -p $T/second",
    ] {
        let repo = Sandbox::new().after(situation);
        let describe = |name| repo.sh(&format!("set -- {name}; {DESCRIBE_REGISTRATION}"));

        repo.sh("teamtree up first second third; git worktree prune; teamtree doctor");

        assert_eq!(describe("second"), describe("first"), "{situation}");
        assert_eq!(describe("third"), describe("first"), "{situation}");
        repo.assert_prints("git worktree list --porcelain | grep -c ^locked", "3");
        repo.sh("work second a/f 2; teamtree cleanup; grep -q 2 a/f");
    }
}

#[test]
fn a_folder_that_git_has_registered_for_a_missing_worktree_is_not_registered_again() {
    let repo = Sandbox::new().after(
        "git worktree add -q --detach $S/mine; mkdir $T; git worktree move $S/mine $T/q
        rm -r $T/q",
    );

    repo.fails("teamtree up p q", 1).says("already registered");

    repo.assert_prints(
        "git worktree list | grep -c .; git branch | xargs",
        "2\n* main",
    );
}

#[test]
fn a_registration_that_was_killed_between_two_writes_is_cleared() {
    for left in [
        "mkdir .git/worktrees/q",
        "mkdir .git/worktrees/q; : > .git/worktrees/q/locked",
        "mkdir $T/q; : > $T/q/.git",
    ] {
        let repo = Sandbox::new();
        repo.fails("TEAMTREE_CRASH_AT=3 exec teamtree up p q", -1);

        repo.sh(&format!("{left}; teamtree up p q"));

        repo.assert_prints("ls .git/worktrees | xargs", "p q");
    }
}

#[test]
fn a_spare_from_another_umask_is_not_used() {
    let repo = with_spares().after("teamtree cleanup");

    repo.sh("umask 077; teamtree up p");

    repo.assert_prints("ls -l $T/p/empty | cut -c1-10", "-rw-------");
}

#[test]
fn a_larger_team_starts_no_more_git_processes() {
    let processes = |team: &str| {
        Sandbox::new().sh(&format!(
            "GIT_TRACE=$S/trace teamtree up {team} > /dev/null; grep -c built-in $S/trace"
        ))
    };

    let [few, many] = ["p q", "p q r s t u v w x y"].map(|names| processes(names).parse::<u32>());

    // The lead's status needs a git only if its index is too new to be trusted.
    assert!(many.unwrap() <= few.unwrap() + 1);
}

#[test]
fn an_edit_that_left_no_trace_in_the_stat_data_is_seen() {
    let repo = Sandbox::with_w().after("work w a/f 1; echo 2 > $T/w/a/f");
    let index_file = repo.lead().join(".git/worktrees/w/index");
    let index = Index::read(&index_file, 20).unwrap().unwrap();
    let edited = Stat::of(&repo.worktree("w").join("a/f").metadata().unwrap());

    // This is how the index looks after an edit in the same tick of the clock as `git add`.
    let entry = index.find(b"a/f").unwrap();
    index
        .write_with_stats(&index_file, [(entry, edited)].into_iter())
        .unwrap();
    repo.sh("touch -r $T/w/a/f .git/worktrees/w/index");

    assert_eq!(repo.status_of("w")["uncommitted"], json!(["a/f"]));
}

#[test]
fn post_checkout_runs_as_it_does_for_git() {
    let repo = Sandbox::new()
        .team_file("spares = 1")
        .after("hook post-checkout 'echo $@ $(cat a/f) >> $S/calls'");

    repo.sh("git worktree add -q $S/plain; teamtree up p; teamtree cleanup; teamtree up q");

    let calls = repo.sh("cat $S/calls");
    let gits_call = calls.lines().next().unwrap();
    assert!(gits_call.ends_with(" 1 a"));
    assert_eq!(calls, [gits_call; 3].join("\n"));
}

#[test]
fn nothing_is_hashed_again_and_an_edit_in_the_same_instant_is_seen() {
    let repo = Sandbox::with_w()
        .after("put .git/info/attributes 'b/f filter=spy'")
        .after("git config filter.spy.clean 'touch $S/hashed; cat'");

    let status = repo.sh("put $T/w/a/f x; git -C $T/w status --porcelain");

    assert_eq!(status, " M a/f");
    assert!(!repo.top.join("hashed").exists());
}

#[test]
fn what_git_wrote_is_not_hashed_again_either() {
    for whole_checkout in ["", "git config core.autocrlf true"] {
        let repo = Sandbox::new()
            .after("land .gitattributes '*/f filter=spy'")
            .after("git config filter.spy.clean 'touch hashed; cat'")
            .after(whole_checkout);

        repo.sh("teamtree up w; teamtree status");

        assert!(!repo.worktree("w").join("hashed").exists());
        assert_eq!(
            repo.sh("put $T/w/a/f x; git -C $T/w diff-files --name-only"),
            "a/f"
        );
    }
}

#[test]
fn a_large_deletion_finishes_in_the_background() {
    let repo = Sandbox::new().after("mkdir many; (cd many; touch $(seq 1100)); save");

    repo.sh("teamtree up w; teamtree cleanup");

    repo.assert_no_trace();
    repo.sh(r#"for i in $(seq 3000); do
            test -z "$(ls .git/teamtree/trash)" && exit; sleep 0.02
        done; false"#);
}

#[test]
fn gc_finishes_a_deletion_that_was_cut_short() {
    let repo = Sandbox::with_w().after("teamtree cleanup; put .git/teamtree/trash/cut/tree/f 1");
    let folder = repo.lead().join(".git/teamtree/trash/cut");
    let job = json!({"aside": folder, "rescue": "cut", "inspected": [99_999_999_999_u64, 0]});
    std::fs::write(folder.with_extension("json"), job.to_string()).unwrap();

    repo.sh("teamtree gc");

    assert_eq!(repo.sh("ls .git/teamtree/trash"), "");
}

#[test]
fn the_short_cut_for_an_untouched_index_sees_what_git_sees() {
    for change in [
        "cp -p a/f $S/time; echo x > a/f; touch -r $S/time a/f",
        "touch a/f; put a/new/deep 1; put 'a/:(top)*' 1; put scratch/x/y 1
        put a/node_modules/m 1; put b/.env 1; mkdir hollow",
        "rm a/f",
        "rm -r a; put a file; chmod +x b/f",
        "rm a/f; put a/f/inner 1",
        "put a/.gitignore 'f*'; put a/f2 1; put a/f 2; git init -q b/repo",
        "git update-ref HEAD main~1",
    ] {
        let repo = Sandbox::new().after("land c 1; teamtree up w; sleep 1");
        repo.sh(&format!("cd $T/w; {change}"));
        let seen = || {
            let cleanup = repo.json("cleanup --discard --dry-run");
            let uncommitted = &repo.status_of("w")["uncommitted"];
            json!({"uncommitted": uncommitted, "rescued": cleanup["teammates"][0]["rescued"]})
        };

        let with_short_cut = seen();
        repo.sh("cd .git/worktrees/w; test index -ef teamtree/index-of-*; rm teamtree/index-of-*");

        assert_ne!(with_short_cut["uncommitted"], json!([]), "{change}");
        assert_eq!(with_short_cut, seen(), "{change}");
    }
}
