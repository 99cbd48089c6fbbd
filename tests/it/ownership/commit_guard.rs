//! The commit guard, and how it lives beside the repository's own hooks.

use crate::support::Sandbox;

/// Both the repository's hook and the guard run in the worktree, and only the former in the lead.
fn assert_both_run(repo: &Sandbox) {
    repo.sh("rm -f $S/ran; work w a/f 1; rm $S/ran; land b/f lead; rm $S/ran");
    repo.fails("work w b/f 2", 1).says("may not write b/f");
    repo.sh("git -C $T/w reset -q --hard
        teamtree doctor
        teamtree cleanup
        rm -f $S/ran
        land b/f after
        test -e $S/ran");
}

#[test]
fn a_refusal_names_the_file_the_owner_and_ways_on_that_work() {
    let repo = Sandbox::new().after("teamtree up w=a/ x=b/; put $T/w/a/f 1; put $T/w/b/f 2");
    let refused = repo
        .fails("git -C $T/w commit -qam both", 1)
        .says("w may not write b/f: x owns it");
    repo.sh(&format!(
        "git -C $T/w add -A; {}; git -C $T/w commit -qm mine",
        refused.hint("leave it out")
    ));
    repo.sh(&format!(
        "(cd $T/x; {}); git -C $T/w commit -qam theirs",
        refused.hint("give")
    ));
    assert_eq!(repo.sh("teamtree cleanup >&2; cat a/f b/f"), "1\n2");
}

#[test]
fn a_partial_commit_is_judged_by_what_it_commits() {
    let repo = Sandbox::with_w()
        .after("cd $T/w; put a/f 1; put b/f 2; git add -A; cd a; git commit -qm only f");
    assert_eq!(repo.sh("git diff --name-only main teamtree/w"), "a/f");
}

#[test]
fn a_merge_is_judged_by_what_differs_from_every_parent() {
    let repo = Sandbox::with_w()
        .after("work w a/f mine; land b/f lead; land a/f lead; git -C $T/w merge main || true");
    repo.fails("put $T/w/c evil; work w a/f both", 1)
        .says("may not write c:");
    assert_eq!(
        repo.sh("git -C $T/w rm -qf c; work w a/f both; teamtree cleanup >&2; cat a/f b/f"),
        "both\nlead"
    );
}

#[test]
fn a_carried_file_cannot_be_committed() {
    Sandbox::new()
        .fails(
            "teamtree up w; cd $T/w; git add -f .env; git commit -qm secret",
            1,
        )
        .says(".env, which was carried in");
}

#[test]
fn what_skips_the_guard_is_caught_by_the_gate() {
    for skip in [
        "cherry-pick side",
        "revert --no-edit HEAD",
        "rebase -q side",
    ] {
        let repo = Sandbox::new().after(
            "land b/f 2; git switch -qc side; land b/f 3; git switch -q main; teamtree up w=a/",
        );
        repo.sh(&repo
            .fails(&format!("git -C $T/w {skip}; teamtree merge"), 3)
            .hint("To drop"));
        assert_eq!(
            repo.sh("work w a/f 1; teamtree cleanup >&2; cat a/f b/f"),
            "1\n2"
        );
    }
}

#[test]
fn the_repositorys_hooks_run_with_their_arguments_and_input() {
    let repo = Sandbox::with_w().after(
        r#"git init -q --bare $S/remote
        hook commit-msg 'echo tagged >> "$1"'
        hook pre-push 'echo $1 $(cut -d" " -f1) > $S/pushed'"#,
    );
    repo.sh("work w a/f 1; git -C $T/w push -q $S/remote teamtree/w");
    assert_eq!(
        repo.sh("git log -1 --format=%s teamtree/w; cat $S/pushed"),
        format!(
            "w: a/f tagged\n{}/remote refs/heads/teamtree/w",
            repo.top.display()
        )
    );
    repo.fails("hook pre-commit 'echo vetoed; exit 1'; work w a/f 2", 1)
        .says("vetoed");
    repo.fails(
        "hook pre-commit 'echo 2 > b/f; git add b/f'; work w a/f 2",
        1,
    )
    .says("may not write b/f");
    repo.fails("git config core.hooksPath", 1);
}

#[test]
fn a_hooks_path_is_found_when_the_hook_runs() {
    let repo = Sandbox::with_w();
    repo.sh("put ~/hooks/pre-commit 'touch $S/ran'
        chmod +x ~/hooks/*
        git config --global core.hooksPath /none
        git config core.hooksPath '~/hooks'");
    assert_both_run(&repo);
}

#[test]
fn up_and_sync_put_the_guard_back_and_keep_the_hook_that_replaced_it() {
    for command in ["up", "sync"] {
        let repo = Sandbox::with_w().after(&format!(
            "cd $T/w
            echo 'touch $S/ran' > $(git rev-parse --git-path hooks)/pre-commit
            teamtree {command}"
        ));
        assert_both_run(&repo);
    }
}

#[test]
#[ignore = "needs husky on PATH; .ci/run installs it"]
fn husky() {
    for install in [
        "husky; teamtree up w=a/",
        "teamtree up w=a/ --setup husky; husky",
    ] {
        assert_both_run(
            &Sandbox::new()
                .after("put .husky/pre-commit 'touch $S/ran'; save")
                .after(install),
        );
    }
}

#[test]
#[ignore = "needs lefthook on PATH; .ci/run installs it"]
fn lefthook() {
    for install in [
        "lefthook install; teamtree up w=a/",
        "teamtree up w=a/ --setup 'lefthook install'",
        "teamtree up w=a/; (cd $T/w; lefthook install --force); teamtree sync",
    ] {
        let config = "pre-commit:\n  commands:\n    mark:\n      run: touch $S/ran";
        assert_both_run(
            &Sandbox::new()
                .after(&format!("land lefthook.yml '{config}'"))
                .after(install),
        );
    }
}

#[test]
#[ignore = "needs pre-commit on PATH; .ci/run installs it"]
fn pre_commit() {
    for install in [
        "pre-commit install; teamtree up w=a/",
        "teamtree up w=a/ --setup 'pre-commit install'",
    ] {
        let config = "repos: [{repo: local, hooks: [{id: m, name: m, language: system, pass_filenames: false, entry: touch $S/ran}]}]";
        assert_both_run(
            &Sandbox::new()
                .after(&format!("land .pre-commit-config.yaml \"{config}\""))
                .after(install),
        );
    }
}

#[test]
fn the_guard_does_not_take_its_own_folder_for_the_repositorys() {
    for setting in [
        "git config core.hooksPath $PWD/.git/teamtree/hooks",
        "git config core.hooksPath $PWD/.git/teamtree/hooks/",
        "ln -s repo/.git/teamtree/hooks $S/link; git config core.hooksPath $S/link",
    ] {
        let repo = Sandbox::with_w().after("hook pre-commit 'echo ran >> $S/ran'");
        repo.sh(setting);

        repo.sh("work w a/f 1");

        assert_eq!(repo.sh("cat $S/ran"), "ran", "{setting}");
        repo.fails("work w b/f 1", 1).says("may not write b/f");
    }
}

#[test]
fn a_hook_that_leads_back_to_the_guard_comes_to_an_end() {
    for setting in [
        "ln -s ../teamtree/hooks/pre-commit .git/hooks/pre-commit",
        "cp .git/teamtree/hooks/pre-commit .git/hooks/",
        "hook pre-commit 'exec git hook run pre-commit'",
    ] {
        let repo = Sandbox::with_w().after(setting);

        repo.sh("work w a/f 1");

        repo.fails("work w b/f 1", 1).says("may not write b/f");
    }
}

#[test]
fn every_kind_of_staged_change_is_seen() {
    for (change, path) in [
        ("put b/sub/deep/g 2", "b/sub/deep/g"),
        ("put b/sub/new 1", "b/sub/new"),
        ("put b/sub0 1", "b/sub0"),
        ("put top 1", "top"),
        ("chmod +x b/sub.txt", "b/sub.txt"),
        ("rm b/sub/deep/g", "b/sub/deep/g"),
        ("rm -r b", "b/f"),
        ("mv b/sub a/", "b/sub/deep/g"),
        ("rm -r b/sub; put b/sub 1", "b/sub/deep/g"),
        ("rm b/f; put b/f/g 1", "b/f/g"),
        ("rm b/f; ln -s sub b/f", "b/f"),
    ] {
        let repo = Sandbox::new().after("put b/sub/deep/g 1; put b/sub.txt 1; save");
        repo.sh(&format!(
            "teamtree up w=a/; cd $T/w; put a/f 2; {change}; git add -A"
        ));

        // The hook finds git's notes on the trees out of date, and `git commit` renews them first.
        for commit in ["git hook run pre-commit", "git commit -m work"] {
            repo.fails(&format!("cd $T/w; {commit} || exit 1"), 1)
                .says("may not write")
                .says(path);
        }
        repo.sh("cd $T/w; git commit -m own a/f");
    }
}

#[test]
fn only_teammates_are_guarded_and_gits_config_has_no_conditional_include() {
    let repo = Sandbox::new().after("git worktree add -q --detach $S/w");

    repo.sh("teamtree up w=a/ x=b/ y=c/; teamtree cleanup x");

    repo.fails("grep -i includeIf .git/config", 1);
    repo.fails("work y a/f 1", 1).says("may not write a/f");
    repo.fails("work w c/f 1", 1).says("may not write c/f");
    repo.sh("git -C $T/w worktree add -q --detach $S/x");
    for checkout in [".", "$S/w", "$S/x"] {
        repo.fails(&format!("git -C {checkout} config core.hooksPath"), 1);
    }
}

#[test]
fn the_guard_is_on_with_a_linked_config_or_a_section_of_the_users() {
    for situation in [
        "mv .git/config $S/config; ln -s $S/config .git/config",
        r#"git config 'includeIf.gitdir:./worktrees/*.path' mine
        printf '[core]\nhooksPath = theirs\n' >> .git/config"#,
    ] {
        let repo = Sandbox::new().after(situation).after("teamtree up w=a/");

        repo.fails("work w b/f 1", 1).says("may not write b/f");
    }
}

#[test]
fn a_new_teammate_is_guarded_although_a_later_line_sets_the_hooks_folder() {
    let repo = Sandbox::with_w().after(r"printf '[core]\nhooksPath = theirs\n' >> .git/config");

    repo.sh("teamtree up x=b/");

    repo.fails("work x a/f 1", 1).says("may not write a/f");
}

#[test]
fn gits_config_is_as_it_was_once_the_team_has_gone() {
    let submodule =
        "git init -q $S/outer; cd $S/outer; git submodule add -q $S/repo sub; save; cd sub";
    for (lead, meanwhile) in [
        ("true", "true"),
        (
            "git clone -q --bare . $S/bare; cd $S/bare",
            "git rev-parse --is-bare-repository | grep true",
        ),
        (submodule, "git -C .. submodule update"),
    ] {
        Sandbox::new().sh(&format!(
            r#"{lead}; git worktree add -q --detach $S/own; before=$(git config --list --local | sort)
            teamtree up w=a/; {meanwhile}; w=$(teamtree path w)
            test "$(git -C $w rev-parse --show-toplevel)" = $w
            put $w/b/f x; (! git -C $w commit -qam x) 2>&1 | grep 'may not write'; git -C $w checkout -q .
            test "$(git -C $S/own rev-parse --show-toplevel)" = $S/own
            teamtree cleanup
            test "$(git config --list --local | sort)" = "$before""#
        ));
    }
}

#[test]
fn a_submodule_with_a_team_can_be_moved() {
    Sandbox::new().sh(
        "git init -q $S/outer; cd $S/outer; git submodule add -q $S/repo sub; save
        (cd sub; teamtree up w=a/); git mv sub moved; git status; git -C moved status",
    );
}

#[test]
fn a_file_that_equals_the_targets_is_no_change() {
    let repo = Sandbox::with_team("teammates.w.owns = 'a/'\nteammates.x.owns = 'b/'")
        .after("work w a/f 1; work x b/f 2; teamtree merge x; teamtree sync w");

    repo.sh("cd $T/w; git reset -q --soft HEAD~2; git commit -qm all");

    repo.assert_prints("teamtree cleanup >&2; cat a/f b/f | xargs", "1 2");
}
