//! Commits on a teammate's branch that are not its own, and content that must never land.

use crate::support::Sandbox;

fn two(strategy: &str) -> Sandbox {
    Sandbox::with_team(&format!(
        "strategy = '{strategy}'
        teammates.x.owns = 'b/'
        teammates.w.owns = 'a/'"
    ))
}

const X_MERGES_W: &str = "git -C $T/x merge -q --no-edit teamtree/w";
const W_MERGES_X: &str = "git -C $T/w merge -q --no-edit teamtree/x";

#[test]
fn teammates_that_merge_each_other_land_together() {
    for strategy in ["merge", "squash"] {
        let repo = two(strategy)
            .after("work w a/1 1; work x b/1 1")
            .after(X_MERGES_W);
        repo.sh(&format!(
            "work x b/2 2; {W_MERGES_X}; work w a/2 2; teamtree check"
        ));

        repo.sh(&repo.fails("teamtree merge x", 5).hint("together"));

        assert_eq!(repo.sh("cat a/1 a/2 b/1 b/2 | xargs"), "1 2 1 2");
        repo.sh("teamtree cleanup");
    }
}

#[test]
fn a_borrowed_commit_that_its_maker_takes_back_counts_against_nobody() {
    for strategy in ["merge", "squash", "rebase"] {
        let repo = Sandbox::with_team(&format!(
            "strategy = '{strategy}'
            teammates.w.owns = 'a/'
            teammates.x = {{ owns = 'b/', after = 'w' }}"
        ));
        repo.sh(&format!(
            "work w a/1 1; work x b/draft 1; {W_MERGES_X}
            git -C $T/x rm -q b/draft; work x b/2 2"
        ));

        repo.sh("teamtree cleanup");

        repo.assert_prints("test ! -e b/draft; cat a/1 b/2", "1\n2");
    }
}

#[test]
fn a_teammate_cannot_erase_work_that_it_merged() {
    for erase in [
        "git merge -q --no-edit teamtree/w; git rm -q a/new; git commit -qnm drop",
        "git merge -q --no-edit --strategy=ours teamtree/w",
    ] {
        let repo = two("merge").after("work w a/new feature; work x b/f 1");
        repo.sh(&format!("cd $T/x; {erase}"));

        repo.fails("teamtree merge x", 3)
            .says("x may not write a/new");
        repo.sh(&repo.fails("teamtree cleanup", 3).hint("To drop"));
        repo.sh("teamtree cleanup");

        assert_eq!(repo.sh("cat a/new b/f"), "feature\n1");
    }
}

#[test]
fn a_violation_is_not_excused_because_the_owner_merged_it() {
    let repo = two("merge")
        .after("sneak x a/f theirs; work w a/g 1")
        .after(W_MERGES_X);
    repo.sh(&format!("work w a/h 1; {X_MERGES_W}"));

    repo.fails("teamtree cleanup", 3)
        .says("x may not write a/f");
}

#[test]
fn commits_from_the_upstream_are_nobodys_violation() {
    for (strategy, pull) in [("merge", "--rebase"), ("squash", "--no-rebase")] {
        let repo = two(strategy)
            .with_origin()
            .after("work w a/f 1; colleague b/f theirs");
        repo.sh(&format!("git -C $T/w pull -q {pull} origin main"));

        repo.sh("teamtree check; teamtree cleanup");

        assert_eq!(repo.sh("cat a/f b/f"), "1\ntheirs");
        assert_eq!(repo.sh("git log -1 --format=%s -- b/f"), "colleague: b/f");
    }
}

#[test]
fn work_on_an_upstream_of_another_name_has_not_landed() {
    let repo = Sandbox::new()
        .with_origin()
        .after("git switch -qc release origin/main");
    repo.sh("colleague a/f fix; colleague b/f feature; git fetch -q; teamtree up w=a/");
    repo.sh("git -C $T/w cherry-pick -x origin/main~1");

    repo.sh("teamtree cleanup");

    assert_eq!(repo.sh("cat a/f b/f"), "fix\nb");
}

#[test]
fn a_base_ahead_of_the_target_shows_at_once_and_is_not_offered_for_a_revert() {
    let repo = Sandbox::new().after("git switch -qc old; land b/f earlier; git switch -q main");
    repo.sh("teamtree up w=a/ --base old --into main");
    assert_eq!(repo.sh("teamtree diff w --name-only"), "b/f");
    assert_eq!(repo.status_of("w")["ahead"], 1);

    let refusal = repo.fails("work w a/f 1; teamtree merge", 3);
    repo.sh(&refusal.hint("just its commits"));

    assert!(!refusal.stderr.contains("teamtree drop"));
    assert_eq!(repo.sh("teamtree cleanup >&2; cat a/f b/f"), "1\nb");
}

#[test]
fn a_stray_core_bare_does_not_leave_the_leads_files_behind() {
    let repo = Sandbox::with_w().after("work w a/new 1; git config core.bare true");

    repo.sh(&repo.fails("teamtree cleanup", 4).hint("core.bare"));

    assert_eq!(
        repo.sh("teamtree cleanup >&2; git status --porcelain; cat a/new"),
        "1"
    );
}

const SECRET: &str = "password = hunter2-0123456789";

#[test]
fn carried_content_is_refused_under_any_name_by_every_guard() {
    for copy in [
        "mv a/db.local a/db.conf",
        "cp a/db.local a/copy",
        "{ echo '# notes'; cat a/db.local; } > a/notes",
        r"sed 's/$/\r/' a/db.local > a/windows",
    ] {
        let repo = Sandbox::new().after(&format!("put a/db.local '{SECRET}'; teamtree up w=a/"));
        repo.sh(&format!("work w a/f 1; cd $T/w; {copy}"));

        repo.fails("teamtree cleanup --commit", 3)
            .says("carried in");
        repo.fails("cd $T/w; save", 1).says("carried in");
        repo.sh("cd $T/w; git commit -qnm sneaked");
        repo.sh(&repo.fails("teamtree cleanup", 3).hint("without it"));

        assert_eq!(repo.sh("teamtree cleanup >&2; cat a/f"), "1");
        assert!(!repo.sh("git log -p -m main").contains("hunter2"), "{copy}");
    }
}

#[test]
fn carried_content_stays_secret_after_the_lead_has_changed_its_own() {
    let repo = Sandbox::new().after("put .env PASSWORD=hunter2; teamtree up w=a/; put .env OTHER=2; cd $T/w; mv .env a/settings");

    repo.fails("cd $T/w; save", 1).says("carried in");
}

#[test]
fn a_key_stays_secret_after_the_lead_has_replaced_it() {
    let settings = "API_KEY=old-key-0123456789\nDB=postgres://shop:hunter2hunter2@db/shop";
    for then in [
        ":",
        "teamtree sync",
        "teamtree cleanup --discard; teamtree restore w",
    ] {
        let repo = Sandbox::new().after(&format!("put .env '{settings}'; teamtree up w=a/"));
        repo.sh(&format!("put .env API_KEY=new-key-9876543210; {then}"));

        for leak in [
            "key = \"old-key-0123456789\"",
            "https://host/?key=old-key-0123456789&page=1",
            "pg://me:hunter2hunter2@host",
        ] {
            repo.fails(&format!("work w a/f '{leak}'"), 1)
                .says("was carried in");
        }
    }
}

#[test]
fn a_copy_stays_secret_through_a_restore_that_carries_a_newer_version() {
    let repo = Sandbox::new()
        .after("put .env PASSWORD=hunter2; teamtree up w=a/; cp .env $T/w/a/copy; sneak w a/f 1");

    repo.sh("teamtree cleanup --discard; put .env SECRET=2; teamtree restore w");

    repo.fails("teamtree merge", 3).says("a/copy");
}

#[test]
fn of_a_url_only_the_password_or_token_is_a_secret() {
    let token = "ghp_0123456789abcdefghijklmnopqrstuvwxyz";
    let repo = Sandbox::new().after(&format!(
        "put .env 'A=https://host:8443/npm/react18@18.2.0 B=docker://image:v1.2.3-alpine3@sha256:ab
        C=ssh://deploy-user-01@host D=https://{token}@host'; teamtree up w=a/"
    ));

    repo.sh("work w a/f '8443/npm/react18 v1.2.3-alpine3 deploy-user-01'");

    repo.fails(&format!("work w a/f {token}"), 1)
        .says("was carried in");
}

#[test]
fn a_key_in_a_commit_message_does_not_land() {
    let repo = Sandbox::new().after("put .env API_KEY=sk-0123456789abc; teamtree up w=a/");
    repo.sh("cd $T/w; put a/f 1; save 'Use sk-0123456789abc'");

    repo.sh(&repo.fails("teamtree cleanup", 3).hint("again without it"));
    repo.sh("teamtree cleanup");

    repo.assert_prints("git log -p | grep sk-0123 || cat a/f", "1");
}

#[test]
fn a_copy_of_something_tracked_or_trivial_is_no_secret() {
    let repo = Sandbox::new().after(&format!("land b/example '{SECRET}'; cp b/example .env"));
    repo.sh("put empty.local '{}'; teamtree up w=a/");

    repo.sh("cp .env $T/w/a/example; work w a/empty.json '{}'; teamtree cleanup");

    assert_eq!(repo.sh("cat a/example"), SECRET);
}

#[test]
fn the_result_is_checked_apart_from_the_merge_that_made_it() {
    let repo = two("merge").after("seq 9 > a/f; save; teamtree sync w");
    repo.sh("land a/f \"$(seq 0 9)\"; work w a/f \"$(seq 10)\"; work w a/two 2");
    // This git merges wrongly: it leaves out w's last commit.
    repo.sh(
        r##"wrong=$(git merge-tree --write-tree main teamtree/w~); real=$(command -v git)
        put $S/bin/git "#!/bin/sh
        case \"\$*\" in *merge-tree*) printf '%s\\0' $wrong; exit;; esac
        exec $real \"\$@\""; chmod +x $S/bin/git"##,
    );
    let before = repo.sh("git rev-parse main");

    repo.fails("teamtree cleanup", 4)
        .says("would lack w's changes to a/two");

    assert_eq!(repo.sh("git rev-parse main"), before);
}

#[test]
fn merges_at_the_same_time_queue_and_all_land() {
    let repo = Sandbox::new().team_file("verify = 'echo run >> $S/runs'");
    repo.sh("teamtree up $(for n in $(seq 10); do echo m$n=d$n/; done)");
    repo.sh("for n in $(seq 10); do work m$n d$n/f 1; done");

    repo.sh(
        "for n in $(seq 10); do teamtree cleanup m$n & pids=\"${pids-} $!\"; done
        for pid in $pids; do wait $pid; done",
    );

    assert_eq!(
        repo.sh("cat d*/f | wc -l; wc -l < $S/runs")
            .replace(' ', ""),
        "10\n10"
    );
}

#[test]
fn a_commit_that_landed_inside_anothers_work_can_be_reverted() {
    let repo = two("merge").after("teamtree up x --after w; work x b/new 1; work w a/1 1");
    repo.sh(&format!(
        "{W_MERGES_X}; teamtree merge; git -C $T/x revert HEAD"
    ));

    repo.sh("teamtree cleanup");

    repo.assert_prints("ls b", "f");
}
