//! Fast must mean the same: each way of making a worktree against `git worktree add`.

use crate::support::Sandbox;

const ODD_FILES: &str = r"put bin/run '#!/bin/sh'; chmod +x bin/run; ln -s ../a/f bin/link; ln -s nowhere gone; : > empty; put 'sp ace/é' 1
    put deep/er/est/f 1; put deep.txt 1; put deep-x/f 1; printf 'one\r\ntwo\r\n' > dos.txt; printf '\0\1\n' > binary; put id.c '$Id$'; put x.bat 1
    save odd; git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),module; git commit -qm module; mkdir module";

/// Bytes, modes, links and index entries. The status is from a new index, which trusts no stat data.
fn portrait(repo: &Sandbox, folder: &str) -> String {
    repo.sh(&format!(
        r#"cd {folder}; git ls-files -sv; (export GIT_INDEX_FILE=$S/index; git read-tree HEAD; git status --porcelain --ignored; rm $S/index)
        find . -name .git -prune -o -print | sort | while read -r f; do echo "$f" $(ls -ld "$f" | cut -c1-10) $(readlink "$f" || test -d "$f" || cksum < "$f"); done"#
    ))
}

#[track_caller]
fn assert_same_as_git(repo: &Sandbox, situation: &str) {
    repo.sh("teamtree up p q --no-carry; git worktree add -q --detach $S/plain");
    let changes =
        repo.sh("for w in p q; do git -C $T/$w diff-files --name-only; git -C $T/$w status --porcelain; done");
    assert_eq!(changes, "", "{situation}");
    let expected = portrait(repo, "$S/plain");
    assert_eq!(
        [portrait(repo, "$T/p"), portrait(repo, "$T/q")],
        [expected.clone(), expected],
        "{situation}"
    );
    repo.sh("git worktree remove --force $S/plain");
}

const SITUATIONS: [&str; 11] = [
    "",
    "land .gitattributes '* text=auto\n*.bat eol=crlf\n*.c ident'; land deep/.gitattributes 'f working-tree-encoding=UTF-16LE eol=lf'",
    "head -c 34000000 /dev/zero > huge; head -c 5000000 huge > large; save",
    "git config core.autocrlf true",
    "git config core.eol crlf; land .gitattributes '*.txt text'",
    "put .git/info/attributes 'a/* filter=up'; git config filter.up.smudge 'tr a-z A-Z'; git config filter.up.clean 'tr A-Z a-z'",
    "git lfs install; git lfs track binary; git add --renormalize .; save",
    "put a/f x; chmod +x b/f; rm empty; put deep.txt 2; git add deep.txt; put .gitattributes '* eol=crlf'",
    "land .gitattributes '* text=auto'; printf 'a\\r\\n' > a/f; sleep 0.1; git add a/f",
    "git config core.symlinks false",
    "git config index.version 4; git gc -q",
];

fn in_every_situation(sandbox: impl Fn() -> Sandbox) {
    for situation in SITUATIONS {
        assert_same_as_git(
            &sandbox()
                .after("git init -q")
                .filled()
                .after(ODD_FILES)
                .after(situation),
            situation,
        );
    }
}

#[test]
fn a_fresh_worktree_equals_gits() {
    in_every_situation(Sandbox::empty);
}

#[test]
#[ignore = "needs REFLINK_DIR, a folder on XFS or btrfs; .ci/run mounts one"]
fn a_cloned_worktree_equals_gits_and_shares_its_blocks() {
    let folder = std::env::var("REFLINK_DIR").unwrap();
    in_every_situation(|| Sandbox::empty_in(folder.as_ref()));
    let repo = Sandbox::empty_in(folder.as_ref())
        .after("git init -q; seq 9999 > f; sleep 0.1; save; teamtree up w");
    assert!(repo.sh("filefrag -v $T/w/f").contains("shared"));
}

fn with_spares() -> Sandbox {
    Sandbox::new()
        .team_file("spares = 2")
        .after(ODD_FILES)
        .after("git rm -q --cached module; rmdir module; git commit -qm plain; teamtree up p q")
}

#[test]
fn a_worktree_from_a_spare_equals_gits_whatever_changed_since() {
    let moved_on = "git mv deep deeper; rm -r bin; put bin file; rm a/f; put a/f/now-a-folder 1; chmod +x b/f; put dos.txt 2; save";
    for situation in SITUATIONS.into_iter().chain([moved_on]) {
        assert_same_as_git(
            &with_spares().after("teamtree cleanup").after(situation),
            situation,
        );
    }
}

#[test]
fn a_tampered_spare_does_no_harm() {
    for tampering in [
        "cp -p a/f $S/time; echo x > a/f; touch -r $S/time a/f",
        "chmod 600 b/f; chmod 700 deep; rm empty; put extra 1; mkdir -p hollow/er",
        "mv a x; mv b a; mv x b",
        "rm -r a; ln -s $S/repo/b a",
        "echo junk > ../index",
        "rm ../index",
        "mkdir .git",
    ] {
        let repo = with_spares().after(&format!(
            "teamtree cleanup; for spare in $PWD/.git/teamtree/spares/*; do cd $spare/tree; {tampering}; done"
        ));
        assert_same_as_git(&repo, tampering);
        assert_eq!(repo.sh("git status --porcelain"), "");
    }
}

#[test]
fn spares_hold_tracked_files_only_and_are_really_used() {
    let repo = with_spares().after(
        "teamtree up r; work p a/f changed; put $T/p/scratch/n 1; put $T/q/node_modules/m 1",
    );
    let inodes = "ls -i $T/p/b/f $T/q/b/f | awk '{print $1}' | sort";
    let before = repo.sh(inodes);
    repo.sh("teamtree cleanup");
    repo.assert_no_trace();
    assert_eq!(
        repo.sh("find .git/teamtree/spares -name .env -o -name scratch -o -name node_modules -o -name .git"),
        ""
    );
    assert_eq!(repo.json("status")["spares"]["count"], 2);
    assert_eq!(repo.sh(&format!("teamtree up p q >&2; {inodes}")), before);
    assert_eq!(
        repo.sh(
            "teamtree cleanup >&2; teamtree gc >&2; ls .git/teamtree/spares .git/teamtree/trash | grep -v : || true"
        ),
        ""
    );
}

#[test]
fn post_checkout_runs_as_it_does_for_git() {
    let repo = Sandbox::new()
        .team_file("spares = 1")
        .after("hook post-checkout 'echo $@ $(cat a/f) >> $S/calls'; git worktree add -q $S/plain");
    assert_eq!(
        repo.sh(
            "teamtree up p >&2; teamtree cleanup >&2; teamtree up q >&2; uniq -c $S/calls | awk '{print $1, $4, $5}'"
        ),
        "3 1 a"
    );
}

#[test]
fn nothing_is_hashed_again_and_an_edit_in_the_same_instant_is_seen() {
    let repo = Sandbox::with_w()
        .after("put .git/info/attributes 'b/f filter=spy'; git config filter.spy.clean 'touch $S/hashed; cat'");
    assert_eq!(
        repo.sh("put $T/w/a/f x; git -C $T/w status --porcelain; test ! -e $S/hashed"),
        " M a/f"
    );
}

#[test]
fn what_git_wrote_is_not_hashed_again_either() {
    for whole_checkout in ["", "git config core.autocrlf true"] {
        let repo = Sandbox::new()
            .after("land .gitattributes '*/f filter=spy'; git config filter.spy.clean 'touch hashed; cat'")
            .after(whole_checkout);
        repo.sh("teamtree up w; teamtree status; test ! -e $T/w/hashed");
        assert_eq!(
            repo.sh("put $T/w/a/f x; git -C $T/w diff-files --name-only"),
            "a/f"
        );
    }
}

#[test]
fn a_large_deletion_finishes_in_the_background_even_if_it_is_cut_short() {
    let repo =
        Sandbox::new().after("mkdir many; (cd many; touch $(seq 1100)); save; teamtree up w");
    repo.sh("teamtree cleanup");
    repo.assert_no_trace();
    repo.sh("for i in $(seq 3000); do test -z \"$(ls .git/teamtree/trash)\" && exit; sleep 0.02; done; false");
    repo.sh(r#"put .git/teamtree/trash/cut/tree/f 1
        echo "{\"aside\": \"$PWD/.git/teamtree/trash/cut\", \"rescue\": \"cut\", \"inspected\": [99999999999, 0]}" > .git/teamtree/trash/cut.json"#);
    assert_eq!(repo.sh("teamtree gc >&2; ls .git/teamtree/trash"), "");
}

#[test]
fn the_short_cut_for_an_untouched_index_sees_what_git_sees() {
    for change in [
        "cp -p a/f $S/time; echo x > a/f; touch -r $S/time a/f",
        "touch a/f; put a/new/deep 1; put 'a/:(top)*' 1; put scratch/x/y 1; put a/node_modules/m 1; put b/.env 1; mkdir hollow",
        "rm a/f",
        "rm -r a; put a file; chmod +x b/f",
        "rm a/f; put a/f/inner 1",
        "put a/.gitignore 'f*'; put a/f2 1; put a/f 2; git init -q b/repo",
        "git update-ref HEAD main~1",
    ] {
        let repo = Sandbox::new()
            .after("land c 1; teamtree up w; sleep 1")
            .after(&format!("cd $T/w; {change}"));
        let seen = || {
            (
                repo.status_of("w")["uncommitted"].clone(),
                repo.json("cleanup --discard --dry-run")["teammates"][0]["rescued"].clone(),
            )
        };
        let narrowed = seen();
        repo.sh("test .git/worktrees/w/index -ef .git/worktrees/w/teamtree/index-of-*; rm .git/worktrees/w/teamtree/index-of-*");
        assert_ne!(narrowed.0, serde_json::json!([]), "{change}");
        assert_eq!(narrowed, seen(), "{change}");
    }
}
