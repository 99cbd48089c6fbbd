//! Teammates whose worktrees hold only a part of the repository.

use crate::support::Sandbox;

fn monorepo() -> Sandbox {
    Sandbox::new().after(
        "put libs/net/f 1; put libs/ui/f 1; put web/package.json 1; put web/src/f 1
        put docs/deep/x.md 1; put docs/deep/other/f 1; put 'odd [name]/f' 1; put top 1
        save",
    )
}

fn files_of(repo: &Sandbox, name: &str) -> String {
    repo.sh(&format!(
        "cd $T/{name}; find . -type f ! -name '.*' | cut -c3- | LC_ALL=C sort | paste -sd, -"
    ))
}

#[test]
fn it_holds_its_folders_what_it_may_write_and_the_top_level_files() {
    let repo = monorepo().team_file(
        "shared = 'web/package.json'
        teammates.w = { owns = ['a/', '**/*.md'], sparse = ['libs/net/'] }
        teammates.whole.owns = 'b/f'",
    );

    repo.sh("teamtree up");

    assert_eq!(
        files_of(&repo, "w"),
        "a/f,docs/deep/x.md,libs/net/f,top,web/package.json"
    );
    assert_eq!(
        repo.sh("git -C $T/w status --porcelain; ls $T/whole/libs/ui libs/ui | grep -c ^f"),
        "2"
    );
    repo.sh("teamtree cleanup; rm teamtree.toml");
    repo.assert_no_trace();
}

#[test]
fn it_is_what_git_would_have_checked_out() {
    let repo = monorepo().after("teamtree up w=a/ --sparse 'libs/net,odd [name]'");
    repo.sh("git worktree add -q --detach $S/gits
        git -C $S/gits sparse-checkout set --cone --skip-checks a libs/net 'odd [name]'");

    let ours = repo.sh("git -C $T/w ls-files -t --stage");

    assert_eq!(ours, repo.sh("git -C $S/gits ls-files -t --stage"));
    repo.sh("diff -r -x .git -x .env $T/w $S/gits");
}

#[test]
fn it_widens_with_its_rights_and_keeps_what_is_there() {
    let repo = monorepo().after("teamtree up w=a/ x=b/ --sparse libs/net");
    repo.sh("put $T/w/web/src/.env MINE; put $T/w/a/f staged; git -C $T/w add a");

    repo.sh("teamtree claim w docs/deep/x.md 'odd [name]/'");
    repo.sh("teamtree give w b/f; teamtree up w --sparse libs/ui");

    assert_eq!(
        files_of(&repo, "w"),
        "a/f,b/f,docs/deep/x.md,libs/net/f,libs/ui/f,odd [name]/f,top"
    );
    assert_eq!(
        repo.sh("cat $T/w/web/src/.env; git -C $T/w status --porcelain"),
        "MINE\nM  a/f"
    );
}

#[test]
fn it_widens_for_a_file_that_its_agent_may_write() {
    let repo = monorepo().after("teamtree up w='**/*.md' --sparse a");
    let payload = serde_json::json!({
        "tool_name": "write_file",
        "cwd": repo.worktree("w"),
        "tool_input": {"file_path": "web/src/new.md"},
    });

    repo.sh(&format!("echo '{payload}' | teamtree hook gemini"));
    repo.sh("work w web/src/new.md 1");

    assert_eq!(
        repo.sh("git diff --name-status main teamtree/w"),
        "A\tweb/src/new.md"
    );
}

#[test]
fn sync_brings_new_files_of_its_own_and_no_others() {
    let repo = monorepo().after("teamtree up w='**/*.md' --sparse a");
    repo.sh("land new/y.md 1; land web/src/f 2");

    repo.sh("teamtree sync");

    assert_eq!(files_of(&repo, "w"), "a/f,docs/deep/x.md,new/y.md,top");
}

#[test]
fn verify_sees_everything_and_nothing_left_out_lands_as_deleted() {
    let repo = monorepo().team_file(
        "verify = 'test -f web/src/f -a -f a/new'
        teammates.w = { owns = 'a/', sparse = 'libs' }",
    );
    repo.sh("save; teamtree up; put $T/w/a/new 1");

    repo.sh("teamtree cleanup --commit");

    assert_eq!(repo.sh("git diff --name-status HEAD~"), "A\ta/new");
    repo.assert_no_trace();
}

#[test]
fn it_comes_back_sparse_and_leaves_no_sparse_spare() {
    let repo = monorepo().team_file("spares = 1").after("save");
    repo.sh("teamtree up w=a/ --sparse libs/net; put $T/w/a/f draft");

    repo.sh("teamtree cleanup --discard; teamtree up x=b/; teamtree restore w");

    assert_eq!(files_of(&repo, "w"), "a/f,libs/net/f,teamtree.toml,top");
    assert_eq!(repo.sh("cat $T/w/a/f $T/x/web/src/f"), "draft\n1");
}

#[test]
fn it_works_beside_a_bare_repository() {
    let repo = monorepo().after("git clone -q --bare . $S/bare.git");

    repo.sh("cd $S/bare.git; teamtree up w=a/ --sparse libs/net; teamtree up x=b/");

    assert_eq!(
        repo.sh("cd $S/bare.git; teamtree run w -- ls | xargs"),
        "a libs top"
    );
    repo.sh("cd $S/bare.git; teamtree cleanup");
}

#[test]
fn a_whole_worktree_is_not_cut_down() {
    let repo = monorepo().after("teamtree up w=a/");

    repo.run("teamtree up w --sparse libs")
        .exits(0)
        .says("keeps all of its files");

    repo.sh("test -f $T/w/web/src/f");
}

#[test]
fn only_tracked_folders_are_taken() {
    let repo = monorepo();

    for typed in ["top", "'*.md'", "'!libs'"] {
        repo.fails(&format!("teamtree up w --sparse {typed}"), 2)
            .says("takes tracked folders");
    }
    repo.fails("teamtree up w --sparse lbis/", 2)
        .says("Did you mean `libs`?");
}

#[test]
fn a_conflict_outside_its_folders_is_checked_out() {
    let repo = monorepo().after("teamtree up w=a/ --sparse a");
    repo.sh("seq 20 > a/f; save; teamtree sync; cd $T/w; echo mine >> a/f; save");
    repo.sh("git mv a/f web/src/moved; echo theirs >> web/src/moved; save");

    repo.fails("teamtree sync w --with main", 4);

    repo.sh("cd $T/w; grep mine web/src/moved; git add --all -- web/src/moved");
}
