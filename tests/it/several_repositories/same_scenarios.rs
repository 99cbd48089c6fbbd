//! The main scenarios, each run with one repository and with two.
//!
//! The lead has the folders `app` and `kit`. They are two repositories, or else two folders of one.
//! Paths start at the team's folder in both, so the same commands must give the same reports.

use serde_json::{Value, json};

use crate::support::Sandbox;

#[derive(Clone, Copy, PartialEq)]
enum Layout {
    OneRepository,
    TwoRepositories,
}

/// `change FOLDER TEXT` commits a new `f` in a folder of any checkout, past the commit guard.
const CHANGE: &str = r#"change() ( cd "$1"; put f "$2"; git add f; git commit -qnm "$2" ); "#;
const LEADS_FILES: &str = "cat {app,kit}/{api,web}/f | xargs";
const ALL_WORK: &str = "change $T/api/app/api 1; change $T/web/app/web 2; change $T/api/kit/api 3";

impl Layout {
    fn repositories(self) -> &'static str {
        match self {
            Layout::OneRepository => ".",
            Layout::TwoRepositories => "app kit",
        }
    }

    /// Each repository has a remote, which the team uses only if `keys` say so.
    fn team(self, keys: &str) -> Sandbox {
        let repos = match self {
            Layout::OneRepository => "",
            Layout::TwoRepositories => "repos = ['app', 'kit']",
        };
        Sandbox::empty()
            .team_file(&format!(
                "{repos}\n{keys}
                teammates.api.owns = ['app/api/', 'kit/api/']
                teammates.web.owns = ['app/web/', 'kit/web/']"
            ))
            .after(&format!(
                r#"for folder in {{app,kit}}/{{api,web}}; do put $folder/f 0; done; put app/.env KEY=1
                for top in {}; do (
                    cd $top; git init -q; put .gitignore .env; save
                    git init -q --bare $S/remote-$top; git remote add origin $S/remote-$top
                    git push -q origin main
                ) done
                teamtree up"#,
                self.repositories()
            ))
    }

    /// Prints the files that any remote has on a branch, in the order of `LEADS_FILES`.
    fn pushed_files(self, branch: &str) -> String {
        let (app, kit) = match self {
            Layout::OneRepository => (".:app/", ".:kit/"),
            Layout::TwoRepositories => ("app:", "kit:"),
        };
        format!(
            "for place in {app} {kit}; do for name in api web; do
                git -C $S/remote-${{place%:*}} show {branch}:${{place#*:}}$name/f 2> /dev/null || echo -
            done; done | xargs"
        )
    }
}

fn run(repo: &Sandbox, script: &str) {
    repo.sh(&format!("{CHANGE}{script}"));
}

fn column(report: &Value, key: &str) -> Value {
    let rows = report["teammates"].as_array().unwrap().iter();
    rows.map(|row| row[key].clone()).collect()
}

macro_rules! with_each_layout {
    ($($scenario:ident),+ $(,)?) => {$(
        mod $scenario {
            #[test]
            fn with_one_repository() {
                super::$scenario(super::Layout::OneRepository);
            }

            #[test]
            fn with_two_repositories() {
                super::$scenario(super::Layout::TwoRepositories);
            }
        }
    )+};
}

with_each_layout!(
    work_lands_and_undo_takes_it_back,
    a_violation_stops_all_until_it_is_dropped,
    a_failure_of_verify_stops_all_and_is_blamed,
    uncommitted_work_is_rescued_and_restored,
    a_conflict_is_foretold_and_resolved,
    a_failed_up_takes_back_only_its_own_changes,
    each_setup_sees_all_files,
    push_sends_just_what_verify_has_seen,
    a_teammate_that_fails_verify_holds_up_only_its_stack,
    offline_holds_for_a_landing_by_start,
);

fn work_lands_and_undo_takes_it_back(layout: Layout) {
    let repo = layout.team("");
    run(&repo, ALL_WORK);
    let changed = json!([["app/api/f", "kit/api/f"], ["app/web/f"]]);
    assert_eq!(column(&repo.json("status"), "changed"), changed);
    assert_eq!(column(&repo.json("check"), "changed"), changed);

    let cleanup = repo.json("cleanup");

    assert_eq!(column(&cleanup, "action"), json!(["merge", "merge"]));
    repo.assert_prints(LEADS_FILES, "1 2 3 0");
    repo.sh("test ! -e $T; teamtree undo");
    repo.assert_prints(LEADS_FILES, "0 0 0 0");
    repo.assert_prints(
        &format!("cd $T/api; {LEADS_FILES}; cat app/.env"),
        "1 0 3 0\nKEY=1",
    );
}

fn a_violation_stops_all_until_it_is_dropped(layout: Layout) {
    let repo = layout.team("");
    run(&repo, &format!("{ALL_WORK}; change $T/web/kit/api 9"));
    assert_eq!(repo.json("status")["forecasts"][0]["exit"], 3);

    let refusal = repo.fails("teamtree cleanup", 3);

    assert_eq!(
        refusal.hint("both write"),
        "teamtree give web kit/api/f --share"
    );
    repo.assert_prints(LEADS_FILES, "0 0 0 0");
    assert_eq!(repo.json("drop web")["dropped"], json!(["kit/api/f"]));
    repo.sh("teamtree cleanup");
    repo.assert_prints(LEADS_FILES, "1 2 3 0");
}

fn a_failure_of_verify_stops_all_and_is_blamed(layout: Layout) {
    let repo = layout.team("verify = 'test $(cat app/web/f)$(cat kit/api/f) != 23'");
    run(&repo, ALL_WORK);

    repo.fails("teamtree cleanup", 4);

    repo.assert_prints(LEADS_FILES, "0 0 0 0");
    assert_eq!(repo.status_of("web")["outlook"]["words"], "verify failed");
    assert_eq!(
        repo.json("try --blame")["blame"]["teammates"],
        json!(["api", "web"])
    );
    repo.sh("teamtree merge api");
    repo.assert_prints(LEADS_FILES, "1 0 3 0");
}

fn uncommitted_work_is_rescued_and_restored(layout: Layout) {
    let repo = layout.team("");
    repo.sh("put $T/api/app/api/f 1; put $T/api/kit/api/new 3");
    repo.fails("teamtree cleanup api", 5);

    let cleanup = repo.json("cleanup --discard");

    assert_eq!(
        column(&cleanup, "rescued"),
        json!([["app/api/f", "kit/api/new"], []])
    );
    repo.sh("teamtree restore api; teamtree cleanup --commit");
    repo.assert_prints("cat app/api/f kit/api/new | xargs", "1 3");
}

fn a_conflict_is_foretold_and_resolved(layout: Layout) {
    let repo = layout.team("");
    run(&repo, &format!("{ALL_WORK}; change kit/api 7"));
    assert_eq!(repo.json("status")["forecasts"][0]["exit"], 4);
    let refusal = repo.fails("teamtree cleanup", 4);

    repo.fails(&refusal.hint("--with"), 4).says("to resolve");
    run(
        &repo,
        "change $T/api/kit/api 37; teamtree sync; teamtree cleanup",
    );

    repo.assert_prints(LEADS_FILES, "1 2 37 0");
}

fn a_failed_up_takes_back_only_its_own_changes(layout: Layout) {
    let repo = layout.team("");
    let setup = "cd $TEAMTREE_LEAD; env -u TEAMTREE_PATH -u TEAMTREE_NAME teamtree give api kit/web/f --share; false";

    repo.fails(
        &format!("teamtree up api=app/api/,kit/api/,kit/more/ --setup '{setup}'"),
        1,
    );

    let api = repo.status_of("api");
    assert_eq!(api["owns"], json!(["app/api/", "kit/api/"]));
    assert_eq!(api["shares"], json!(["kit/web/f"]));
}

fn each_setup_sees_all_files(layout: Layout) {
    let repo = layout.team("branch = 'feat/{name}'");
    let kit = if layout == Layout::OneRepository {
        "."
    } else {
        "kit"
    };
    let app = if layout == Layout::OneRepository {
        "."
    } else {
        "app"
    };
    repo.sh(&format!(
        r#"git -C {kit} branch feat/one; git -C {kit} branch feat/two
        sed -i '1i setup = "test -f $TEAMTREE_PATH/kit/api/f -o -f ../kit/api/f; echo >> $S/runs"' teamtree.toml
        test {app} = . || head -1 teamtree.toml > {app}/teamtree.toml"#
    ));

    repo.sh("teamtree up one two");

    let runs = if layout == Layout::OneRepository {
        "2"
    } else {
        "4"
    };
    repo.assert_prints("wc -l < $S/runs", runs);
}

fn push_sends_just_what_verify_has_seen(layout: Layout) {
    let repo = layout.team(
        "into = 'origin/main'
        verify = 'cd $T/api/kit/api; echo late > f; git commit -qam late'",
    );
    run(&repo, ALL_WORK);

    repo.sh("teamtree push api");

    repo.assert_prints(&layout.pushed_files("teamtree/api"), "1 0 3 0");
}

fn a_teammate_that_fails_verify_holds_up_only_its_stack(layout: Layout) {
    let repo = layout.team("into = 'origin/main'\nverify = '! grep -q 3 kit/api/f'");
    run(
        &repo,
        &format!("{ALL_WORK}; teamtree up docs=app/docs/ --after api; teamtree sync docs"),
    );
    run(&repo, "mkdir $T/docs/app/docs; change $T/docs/app/docs 4");

    let report = repo.json("push");

    assert_eq!(
        report["error"]["kinds"],
        json!(["verify-failed", "held-up"])
    );
    let branches = report["branches"].as_array().unwrap().iter();
    let pushed: Vec<&Value> = branches.map(|branch| &branch["branch"]).collect();
    assert_eq!(pushed, ["teamtree/web"]);
}

fn offline_holds_for_a_landing_by_start(layout: Layout) {
    let repo = layout.team("into = 'origin/main'\nagent = ['sh', '-c', 'echo 1 > kit/api/f']");

    repo.run("teamtree --offline start api --task x --land")
        .says("offline");

    repo.assert_prints(&layout.pushed_files("teamtree/api"), "- - - -");
}

#[test]
fn a_repositorys_own_strategy_outranks_the_teams() {
    let repo = Layout::TwoRepositories.team("strategy = 'squash'");
    run(
        &repo,
        &format!("put kit/teamtree.toml \"strategy = 'merge'\"; {ALL_WORK}"),
    );

    repo.sh("teamtree cleanup api");

    repo.assert_prints(
        "for top in app kit; do git -C $top log -1 --format=%p | wc -w; done | xargs",
        "1 2",
    );
}
