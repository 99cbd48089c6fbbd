//! Two teammates hold each other's work, on top of a commit of the lead's that their target lacks.
//!
//! Each could take that commit for the other's business, and it would land unasked.

use crate::support::Sandbox;

/// Ways for `w` and `x` to get the lead's file `list`, with each other's work before or after it.
const HISTORIES: [&str; 4] = [
    "land list 1; teamtree sync; work w a/1 1; work x b/1 1; teamtree merge; teamtree sync",
    "work w a/1 1; work x b/1 1; teamtree merge; land list 1; teamtree sync",
    "work w a/1 1; work x b/1 1; teamtree merge; land list 1; teamtree undo --revert",
    "land list 1; teamtree sync; work w a/1 1; work x b/1 1
    teamtree sync w --with x; teamtree sync x --with w",
];

const STRATEGIES: [&str; 3] = ["merge", "squash", "rebase"];

fn team_after(strategy: &str, history: &str) -> Sandbox {
    Sandbox::with_team(&format!(
        "strategy = '{strategy}'
        shared = 'list'
        teammates.w.owns = 'a/'
        teammates.x.owns = 'b/'"
    ))
    .after("git branch before")
    .after(history)
}

fn each_strategy_and_history() -> impl Iterator<Item = (&'static str, &'static str)> {
    STRATEGIES
        .into_iter()
        .flat_map(|strategy| HISTORIES.map(|history| (strategy, history)))
}

/// Runs a command that must ask, and follows this hint until it goes through.
fn answer_and_repeat(repo: &Sandbox, command: &str, hint: &str) {
    repo.sh(&repo.fails(command, 4).says("list").hint(hint));
    // Each of the two may be asked about the lead's commit, and then about the other's old work.
    for _ in 0..3 {
        let again = repo.run(command);
        if again.code == 0 {
            return;
        }
        repo.sh(&again.exits(4).hint(hint));
    }
    panic!("`{command}` keeps asking");
}

fn files_on(repo: &Sandbox, branch: &str) -> String {
    repo.sh(&format!(
        "git ls-tree -r --name-only {branch} -- a/1 b/1 list | xargs"
    ))
}

#[test]
fn a_commit_that_the_lead_has_reset_away_stays_out() {
    for (strategy, history) in each_strategy_and_history() {
        println!("{strategy}: {history}");
        let repo = team_after(strategy, history).after("git reset -q --hard before");

        answer_and_repeat(&repo, "teamtree merge", "--assume landed");

        assert_eq!(files_on(&repo, "main"), "a/1 b/1");
    }
}

#[test]
fn a_commit_of_the_former_target_stays_out_of_the_new_one() {
    for (strategy, history) in each_strategy_and_history() {
        println!("{strategy}: {history}");
        let repo = team_after(strategy, history);

        answer_and_repeat(&repo, "teamtree merge --into before", "--assume landed");

        assert_eq!(files_on(&repo, "before"), "a/1 b/1");
    }
}

#[test]
fn the_commit_lands_if_the_lead_calls_it_their_work() {
    for (strategy, history) in each_strategy_and_history() {
        println!("{strategy}: {history}");
        let repo = team_after(strategy, history);

        answer_and_repeat(&repo, "teamtree merge --into before", "--assume new");

        assert_eq!(files_on(&repo, "before"), "a/1 b/1 list");
    }
}

#[test]
fn a_commit_that_the_lead_has_not_pushed_is_not_published() {
    for (strategy, history) in each_strategy_and_history() {
        println!("{strategy}: {history}");
        let repo = team_after(strategy, "git init -q --bare $S/origin.git")
            .after("git remote add origin $S/origin.git; git push -q origin main")
            .after(history)
            .after("teamtree up w x --into origin/main");

        let mut push = repo.fails("teamtree push", 4);
        for _ in 0..3 {
            if push.stderr.contains("--assume landed") {
                repo.sh(&push.hint("--assume landed"));
                push = repo.run("teamtree push");
            }
        }
        if push.code != 0 {
            repo.sh(&push.hint("on one branch"));
        }

        let published = "git log --remotes --full-history --format= --name-only -- a/1 b/1 list";
        repo.assert_prints(&format!("{published} | sort -u | xargs"), "a/1 b/1");
    }
}

#[test]
fn work_that_has_landed_on_the_former_target_lands_on_the_new_one_unasked() {
    for strategy in STRATEGIES {
        let landed = "work w a/1 1; work x b/1 1; teamtree merge; teamtree sync; work w a/2 2";
        let repo = team_after(strategy, landed);

        repo.sh("teamtree merge --into before");

        assert_eq!(files_on(&repo, "before"), "a/1 b/1", "{strategy}");
        repo.assert_prints("git show before:a/2", "2");
    }
}
