use crate::support::Sandbox;

/// Up, commit, discard and restore, and cleanup, from the lead at `$S/repo`.
fn whole_life(repo: &Sandbox) {
    repo.sh("teamtree up w=a/ x=b/; test -z \"$(git -C $T/w status --porcelain)\"; work w a/f 1; put $T/w/a/g 2; git -C $T/w add a/g");
    repo.fails("cd $T/x; put top 1; git add top; git commit -qm stray", 1)
        .says("may not write");
    repo.sh("git -C $T/x rm -qf top; land c lead; teamtree cleanup --discard w; teamtree restore w; teamtree doctor; teamtree cleanup --commit");
    assert_eq!(repo.sh("cat a/f a/g; git status --porcelain"), "1\n2");
    repo.assert_no_trace();
}

fn origin() -> Sandbox {
    Sandbox::new().after("land b/f second; git config uploadpack.allowFilter true; cd ..; mv repo origin; mkdir repo")
}

#[test]
fn index_formats() {
    for setting in [
        "git config core.splitIndex true; git update-index --split-index",
        "git config feature.manyFiles true; git update-index --index-version 4",
        "git config core.autocrlf input; git config core.fileMode false; git config extensions.worktreeConfig true",
    ] {
        whole_life(&Sandbox::new().after(setting));
    }
}

#[test]
fn sparse_checkouts_stay_sparse() {
    for index in ["--no-sparse-index", "--sparse-index"] {
        let repo = Sandbox::new().after(&format!(
            "git sparse-checkout set {index} a; teamtree up probe; test ! -e $T/probe/b; teamtree cleanup"
        ));
        whole_life(&repo);
        assert_eq!(repo.sh("git show main:b/f; test ! -e b"), "b");
    }
}

#[test]
fn partial_and_shallow_clones() {
    for options in ["--filter=blob:none", "--filter=tree:0", "--depth 1"] {
        whole_life(&origin().after(&format!("git clone -q {options} file://$S/origin .")));
    }
    let repo = origin()
        .after("git clone -q --filter=blob:none file://$S/origin .; teamtree up w --base HEAD~1");
    assert_eq!(repo.sh("cat $T/w/b/f"), "b");
}

#[test]
fn a_shallow_history_without_a_merge_base_is_refused() {
    let repo = origin()
        .after("git -C $S/origin branch old HEAD~1; git clone -q --depth 1 --no-single-branch file://$S/origin .");
    repo.fails("teamtree up w --base origin/old --into main", 1)
        .says("no history in common")
        .says("--unshallow");
    repo.sh("teamtree up w --base origin/old; work w a/f 1");
    repo.fails("teamtree cleanup --into main", 1)
        .says("no history in common");
    assert!(repo.worktree("w").exists());
}

#[test]
fn sha_256() {
    whole_life(
        &Sandbox::empty()
            .after("git init -q --object-format=sha256")
            .filled(),
    );
}

#[test]
fn reftable() {
    let repo = Sandbox::empty();
    // It came with git 2.45.
    if repo.run("git init -q --ref-format=reftable").code == 0 {
        let repo = repo.filled();
        whole_life(&repo);
        repo.fails(
            "teamtree up w=a/; work w a/f 3; land a/f 4; git -C $T/w cherry-pick main || teamtree cleanup --no-merge",
            5,
        )
        .says("cherry-pick");
    }
}

#[test]
fn relative_worktree_paths() {
    // Git 2.48 and later use the setting; earlier ones pass over it.
    whole_life(&Sandbox::new().after("git config worktree.useRelativePaths true"));
}

#[test]
fn a_separate_git_dir() {
    whole_life(
        &Sandbox::empty()
            .after("git init -q --separate-git-dir $S/store")
            .filled(),
    );
}

#[test]
fn a_lead_that_is_a_linked_worktree() {
    whole_life(&origin().after("git -C $S/origin worktree add -q -b feature $S/repo"));
}

#[test]
fn a_bare_repository_with_worktrees() {
    let repo =
        origin().after("git clone -q --bare $S/origin $S/bare.git; git -C $S/bare.git worktree add -q $S/repo main");
    whole_life(&repo);
    repo.sh("cd $S/bare.git; teamtree up y=b/; T=$S/bare.teamtree work y b/f bare; teamtree status; teamtree cleanup");
    assert_eq!(repo.sh("cat b/f"), "bare");
}

#[test]
fn a_lead_that_is_a_submodule() {
    let repo = origin().after("git init -q; git submodule -q add $S/origin sub; save");
    assert_eq!(
        repo.sh("cd sub; teamtree up w=a/ >&2; T=$S/repo/sub.teamtree work w a/f 1; teamtree cleanup >&2; cat a/f"),
        "1"
    );
}

#[test]
fn odd_bytes_in_the_repositorys_path_and_in_file_names() {
    let names = [r#"'with "spaces" é [x]*'"#, r"$'line\nbreak\\'"]
        .into_iter()
        .chain(cfg!(target_os = "linux").then_some(r"$'bad\xff'"));
    for name in names {
        let repo = Sandbox::new().after("hook post-commit 'echo ran >> $S/hooks'");
        let enter = format!("n={name}; cd \"$S/$n\"; w=\"$S/$n.teamtree/w\"");
        repo.sh(&format!("n={name}; cp -a . \"$S/$n\"; {enter}; put \"$n.local\" 1; teamtree up w=a/; cd \"$w\"; test -f \"$n.local\"; put \"a/$n\" 1; save; put \"scratch/$n\" 2; put \"b/$n\" 3"));
        let claim = repo
            .fails(&format!("{enter}; teamtree cleanup"), 3)
            .hint("claim");
        repo.sh(&format!("{enter}; {claim}; teamtree status --json; teamtree cleanup --commit; teamtree restore w"));
        assert_eq!(
            repo.sh(&format!(
                "{enter}; cat \"a/$n\" \"$w/scratch/$n\" \"b/$n\" $S/hooks | xargs"
            )),
            "1 2 3 ran ran"
        );
    }
}

#[test]
fn git_lfs() {
    let repo =
        Sandbox::new().after("git lfs install; git lfs track 'a/*'; git add --renormalize .; save");
    whole_life(&repo);
    assert!(
        repo.sh("git show main:a/f")
            .starts_with("version https://git-lfs")
    );
}

#[test]
fn git_crypt() {
    let repo = Sandbox::new().after(
        "git-crypt init; put .gitattributes 'a/* filter=git-crypt diff=git-crypt'; git add --renormalize .; save",
    );
    whole_life(&repo);
    repo.sh("git cat-file blob main:a/f | grep -qa GITCRYPT; test -z \"$(find .git/teamtree -name git-crypt)\"");
}

fn with_submodules() -> Sandbox {
    Sandbox::new().after("for r in inner lib other; do git init -q $S/$r; (cd $S/$r; put f $r; put .gitignore notes; save); done
        (cd $S/lib; git submodule -q add $S/inner inner; save)
        git submodule -q add $S/lib a/lib; git submodule -q add $S/other b/other; git submodule -q update --init --recursive; save
        git submodule -q deinit b/other; git -C a/lib switch -q --detach; mkdir $S/offline; mv $S/inner $S/lib $S/other $S/offline
        git config --global protocol.file.allow user; teamtree up w=a/")
}

#[test]
fn submodules_are_checked_out_where_the_lead_has_them_and_their_commits_come_back() {
    let repo = with_submodules();
    assert_eq!(
        repo.sh(
            "cd $T/w; cat a/lib/f a/lib/inner/f; ls b/other; git status --porcelain; git -C a/lib remote get-url origin"
        ),
        format!("lib\ninner\n{}/lib", repo.top.display())
    );
    repo.sh("cd $T/w/a/lib; put f new; save; put notes mine; teamtree path w; cd ../..; save; put b/other/stray 1");
    repo.run("teamtree cleanup")
        .exits(0)
        .says("a/lib/notes")
        .says("b/other");
    assert_eq!(repo.sh("teamtree gc --older-than 0 >&2; git -C a/lib gc -q --prune=now; cat a/lib/f; git status --porcelain; git config submodule.a/lib.active"), "new\ntrue");
}

#[test]
fn unfinished_work_in_a_submodule_is_kept_and_can_be_restored() {
    let repo = with_submodules()
        .after("git config submodule.a/lib.ignore all; cd $T/w/a/lib; put g committed; save; put inner/f draft");
    repo.fails("teamtree cleanup", 5).says("a/lib");
    assert_eq!(repo.sh("teamtree cleanup --discard >&2; teamtree restore w >&2; cd $T/w/a/lib; git show HEAD:g; cat inner/f; git status --porcelain"), "committed\ndraft\n M inner");
}

#[test]
fn doctor_checks_a_deleted_worktrees_submodules_out_again() {
    assert_eq!(
        with_submodules()
            .sh("rm -rf $T/w; teamtree doctor --fix >&2; cat $T/w/a/lib/f; git -C $T/w status --porcelain"),
        "lib"
    );
}

#[test]
fn a_submodule_that_a_teammate_adds_reaches_the_lead() {
    let repo = Sandbox::new().after("git init -q $S/lib; (cd $S/lib; put f 1; save); teamtree up w; cd $T/w; git submodule -q add $S/lib lib; (cd lib; put f 2; save); save");
    assert_eq!(
        repo.sh("teamtree cleanup >&2; teamtree gc --older-than 0 >&2; git submodule -q update --init; cat lib/f"),
        "2"
    );
}
