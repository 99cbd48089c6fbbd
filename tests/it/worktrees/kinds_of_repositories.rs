//! A team's whole life in each kind of repository that git has.

use crate::support::Sandbox;

/// Runs a team in the lead at `$S/repo`, through a refused commit, a discard and a restore.
fn assert_a_team_works(repo: &Sandbox) {
    repo.sh("teamtree up w=a/ x=b/");
    assert_eq!(repo.sh("git -C $T/w status --porcelain"), "");
    repo.sh("work w a/f 1; put $T/w/a/g 2; git -C $T/w add a/g");
    repo.fails("cd $T/x; put top 1; git add top; git commit -qm stray", 1)
        .says("may not write");
    repo.sh("git -C $T/x rm -qf top; land c lead");

    repo.sh("teamtree cleanup --discard w; teamtree restore w; teamtree doctor");
    repo.sh("teamtree cleanup --commit");

    assert_eq!(repo.sh("cat a/f a/g; git status --porcelain"), "1\n2");
    repo.assert_no_trace();
}

/// The usual repository is at `$S/origin`, with two commits, and `$S/repo` is empty.
fn with_origin() -> Sandbox {
    Sandbox::new()
        .after("land b/f second; git config uploadpack.allowFilter true")
        .after("cd ..; mv repo origin; mkdir repo")
}

fn made_by(git_init: &str) -> Sandbox {
    Sandbox::empty().after(git_init).filled()
}

#[test]
fn a_team_works_with_each_index_format() {
    for setting in [
        "git config core.splitIndex true; git update-index --split-index",
        "git config feature.manyFiles true; git update-index --index-version 4",
        "git config core.autocrlf input; git config core.fileMode false
        git config extensions.worktreeConfig true",
    ] {
        assert_a_team_works(&Sandbox::new().after(setting));
    }
}

#[test]
fn sparse_checkouts_stay_sparse() {
    for index in ["--no-sparse-index", "--sparse-index"] {
        let repo = Sandbox::new().after(&format!("git sparse-checkout set {index} a"));

        repo.sh("teamtree up probe; test ! -e $T/probe/b; teamtree cleanup");

        assert_a_team_works(&repo);
        assert_eq!(repo.sh("git show main:b/f; test ! -e b"), "b");
    }
}

#[test]
fn a_team_works_in_partial_and_shallow_clones() {
    for options in ["--filter=blob:none", "--filter=tree:0", "--depth 1"] {
        let clone = format!("git clone -q {options} file://$S/origin .");

        assert_a_team_works(&with_origin().after(&clone));
    }
}

#[test]
fn a_partial_clone_fetches_the_files_of_an_older_base() {
    let repo = with_origin().after("git clone -q --filter=blob:none file://$S/origin .");

    repo.sh("teamtree up w --base HEAD~1");

    assert_eq!(repo.sh("cat $T/w/b/f"), "b");
}

#[test]
fn a_shallow_history_without_a_merge_base_is_refused() {
    let repo = with_origin()
        .after("git -C $S/origin branch old HEAD~1")
        .after("git clone -q --depth 1 --no-single-branch file://$S/origin .");

    let at_up = repo.fails("teamtree up w --base origin/old --into main", 1);
    repo.sh("teamtree up w --base origin/old; work w a/f 1");
    let at_cleanup = repo.fails("teamtree cleanup --into main", 1);

    at_up.says("no history in common").says("--unshallow");
    at_cleanup.says("no history in common");
    assert!(repo.worktree("w").exists());
}

#[test]
fn a_team_works_with_sha_256() {
    assert_a_team_works(&made_by("git init -q --object-format=sha256"));
}

#[test]
#[ignore = "needs git 2.45 or later"]
fn a_team_works_with_reftable() {
    let repo = Sandbox::empty().after("git init -q --ref-format=reftable");
    let repo = repo.filled();
    assert_a_team_works(&repo);

    repo.sh("teamtree up w=a/; work w a/f 3; land a/f 4");
    repo.fails("git -C $T/w cherry-pick main", 1);

    repo.fails("teamtree cleanup --no-merge", 5)
        .says("cherry-pick");
}

#[test]
fn a_team_works_with_relative_worktree_paths() {
    // Git 2.48 and later use the setting. Earlier ones pass over it.
    assert_a_team_works(&Sandbox::new().after("git config worktree.useRelativePaths true"));
}

#[test]
fn a_team_works_with_a_separate_git_dir() {
    assert_a_team_works(&made_by("git init -q --separate-git-dir $S/store"));
}

#[test]
fn the_lead_can_be_a_linked_worktree() {
    let repo = with_origin().after("git -C $S/origin worktree add -q -b feature $S/repo");

    assert_a_team_works(&repo);
}

#[test]
fn the_lead_can_be_a_bare_repository_or_one_of_its_worktrees() {
    let repo = with_origin()
        .after("git clone -q --bare $S/origin $S/bare.git")
        .after("git -C $S/bare.git worktree add -q $S/repo main");
    assert_a_team_works(&repo);

    repo.sh(
        "cd $S/bare.git; teamtree up y=b/; T=$S/bare.teamtree work y b/f bare
        teamtree status; teamtree cleanup",
    );

    assert_eq!(repo.sh("cat b/f"), "bare");
}

#[test]
fn the_lead_can_be_a_submodule() {
    let repo = with_origin().after("git init -q; git submodule -q add $S/origin sub; save");

    repo.sh("cd sub; teamtree up w=a/; T=$S/repo-sub.teamtree work w a/f 1; teamtree cleanup");

    assert_eq!(repo.sh("cat sub/a/f"), "1");
}

#[test]
fn odd_bytes_can_be_in_the_repositorys_path_and_in_file_names() {
    let mut names = vec![r#"'with "spaces" é [x]*'"#, r"$'line\nbreak\\'"];
    // A Mac's disk takes only names in UTF-8.
    if Sandbox::empty().run(r"touch $'bad\xff'").code == 0 {
        names.push(r"$'bad\xff'");
    }
    for name in names {
        let repo = Sandbox::new().after("hook post-commit 'echo ran >> $S/hooks'");
        repo.sh(&format!("cp -a . $S/{name}"));
        let in_copy = |script: &str| {
            repo.run(&format!(
                r#"n={name}; cd "$S/$n"; w="$S/$n.teamtree/w"; {script}"#
            ))
        };

        in_copy(r#"put "$n.local" 1; teamtree up w=a/; test -f "$w/$n.local""#).exits(0);
        in_copy(r#"cd "$w"; put "a/$n" 1; save; put "scratch/$n" 2; put "b/$n" 3"#).exits(0);
        in_copy(&in_copy("teamtree cleanup").exits(3).hint("claim")).exits(0);
        in_copy("teamtree status --json; teamtree cleanup --commit; teamtree restore w").exits(0);

        let contents = in_copy(r#"cat "a/$n" "$w/scratch/$n" "b/$n" $S/hooks | xargs"#);
        assert_eq!(contents.stdout, "1 2 3 ran ran\n");
    }
}

#[test]
#[ignore = "needs git-lfs"]
fn a_team_works_with_git_lfs() {
    let repo = Sandbox::new().after("git lfs install; git lfs track 'a/*'");
    repo.sh("git add --renormalize .; save");

    assert_a_team_works(&repo);

    repo.run("git show main:a/f")
        .says("version https://git-lfs");
}

#[test]
#[ignore = "needs git-crypt"]
fn a_team_works_with_git_crypt_and_no_key_stays_behind() {
    let repo = Sandbox::new()
        .after("git-crypt init; put .gitattributes 'a/* filter=git-crypt diff=git-crypt'")
        .after("git add --renormalize .; save");

    assert_a_team_works(&repo);

    repo.run("git cat-file blob main:a/f").says("GITCRYPT");
    assert_eq!(repo.sh("find .git/teamtree -name git-crypt"), "");
}

/// The lead has `a/lib` with `inner` in it, and has not checked out `b/other`. No remote is there.
fn with_submodules() -> Sandbox {
    Sandbox::new().after(
        "for it in inner lib other; do
            git init -q $S/$it; (cd $S/$it; put f $it; put .gitignore notes; save)
        done
        (cd $S/lib; git submodule -q add $S/inner inner; save)
        git submodule -q add $S/lib a/lib; git submodule -q add $S/other b/other
        git submodule -q update --init --recursive; save
        git submodule -q deinit b/other; git -C a/lib switch -q --detach
        mkdir $S/offline; mv $S/inner $S/lib $S/other $S/offline
        git config --global protocol.file.allow user
        teamtree up w=a/",
    )
}

#[test]
fn submodules_are_checked_out_where_the_lead_has_them() {
    let repo = with_submodules();

    assert_eq!(repo.sh("cd $T/w; cat a/lib/f a/lib/inner/f"), "lib\ninner");
    assert_eq!(repo.sh("cd $T/w; ls b/other; git status --porcelain"), "");
    let remote = repo.sh("git -C $T/w/a/lib remote get-url origin");
    assert_eq!(remote, repo.top.join("lib").to_str().unwrap());
}

#[test]
fn the_commits_of_a_submodule_come_back_and_its_ignored_files_are_rescued() {
    let repo = with_submodules()
        .after("cd $T/w/a/lib; put f new; save; put notes mine; teamtree path w")
        .after("cd $T/w; save; put b/other/stray 1");

    let cleanup = repo.run("teamtree cleanup").exits(0);
    repo.sh("teamtree gc --older-than 0; git -C a/lib gc -q --prune=now");

    cleanup.says("a/lib/notes").says("b/other");
    assert_eq!(repo.sh("cat a/lib/f; git status --porcelain"), "new");
    assert_eq!(repo.sh("git config submodule.a/lib.active"), "true");
}

#[test]
fn unfinished_work_in_a_submodule_is_kept_and_can_be_restored() {
    let repo = with_submodules()
        .after("git config submodule.a/lib.ignore all")
        .after("cd $T/w/a/lib; put g committed; save; put inner/f draft");

    repo.fails("teamtree cleanup", 5).says("a/lib");
    repo.sh("teamtree cleanup --discard; teamtree restore w");

    assert_eq!(
        repo.sh("cd $T/w/a/lib; git show HEAD:g; cat inner/f; git status --porcelain"),
        "committed\ndraft\n M inner"
    );
}

#[test]
fn doctor_checks_a_deleted_worktrees_submodules_out_again() {
    let repo = with_submodules().after("rm -rf $T/w");

    repo.sh("teamtree doctor --fix");

    assert_eq!(
        repo.sh("cat $T/w/a/lib/f; git -C $T/w status --porcelain"),
        "lib"
    );
}

#[test]
fn a_submodule_that_a_teammate_adds_reaches_the_lead() {
    let repo = Sandbox::new().after("git init -q $S/lib; (cd $S/lib; put f 1; save)");
    repo.sh("teamtree up w; cd $T/w; git submodule -q add $S/lib lib");
    repo.sh("cd $T/w; (cd lib; put f 2; save); save");

    repo.sh("teamtree cleanup; teamtree gc --older-than 0; git submodule -q update --init");

    assert_eq!(repo.sh("cat lib/f"), "2");
}

#[test]
fn git_works_for_those_who_cannot_enter_the_store() {
    let repo = Sandbox::new().after("git worktree add -q --detach $S/own");
    let repo = repo.for_an_ordinary_user();
    repo.sh("umask 077; as teamtree up w=a/");

    repo.sh("chmod 0 .git/teamtree");
    let others = repo.run("as git status --short; as git -C $S/own status --short");
    repo.sh("chmod 700 .git/teamtree");

    others.exits(0);
}

#[test]
fn a_lead_that_reaches_the_target_by_another_name_gets_the_merged_files() {
    let alias = "git symbolic-ref refs/heads/master refs/heads/main";
    for (before, after) in [
        (alias, "git symbolic-ref HEAD refs/heads/master"),
        (
            &format!("{alias}; git symbolic-ref HEAD refs/heads/master"),
            "git checkout -q main",
        ),
        (":", "ln -sf refs/heads/main .git/HEAD"),
        (
            "git config core.preferSymlinkRefs true; ln -sf refs/heads/main .git/HEAD",
            ":",
        ),
    ] {
        let repo = Sandbox::new()
            .after(before)
            .after("teamtree up w=a/; work w a/f 1");

        repo.sh(&format!("{after}; teamtree cleanup"));

        repo.assert_prints("git status --short; cat a/f; git show main:a/f", "1\n1");
    }
}

#[test]
fn up_puts_back_the_line_that_keeps_reflogs() {
    let repo = Sandbox::with_w().after("git config --remove-section 'gc.?*'");

    repo.sh("teamtree up");

    repo.assert_prints("git config 'gc.?*.reflogExpire'", "never");
}
