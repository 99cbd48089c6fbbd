//! Random histories, judged by an oracle that knows nothing of merges.
//!
//! Each edit writes a token of its own, on a line or in a file that nothing else touches. The
//! oracle only remembers whether anyone has taken that token back since. At the end, `cleanup`
//! must give the target exactly the live tokens, or refuse. It may refuse only if someone has
//! rewritten or copied history.

use std::cell::Cell;
use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::test_runner::TestRunner;

use crate::support::{Ran, Sandbox, seeded};

const TEAMMATES: [&str; 3] = ["w", "x", "y"];

/// Where an edit goes. Line `5 * n` of each `lines` file is kept for the nth token.
#[derive(Clone, Copy, Debug)]
enum Place {
    OwnLines,
    SharedLines,
    NewFile,
}

/// One step of a history. A number picks a teammate.
#[derive(Clone, Copy, Debug)]
enum Move {
    Edit(usize, Place),
    Revert(usize),
    MergePeer(usize, usize),
    MergeTarget(usize),
    Pull(usize),
    Sync(usize),
    Land,
    LeadEdit(Place),
    LeadRevert,
    LeadPull,
    ColleagueEdit,
    Rebase(usize),
    LeadAmend,
    LeadSquash(usize),
    LeadPick(usize),
}

fn any_move(with_rewrites: bool) -> impl Strategy<Value = Move> {
    let mate = || 0..TEAMMATES.len();
    let place = || prop::sample::select(&[Place::OwnLines, Place::SharedLines, Place::NewFile][..]);
    let rewrite = prop_oneof![
        mate().prop_map(Move::Rebase),
        Just(Move::LeadAmend),
        mate().prop_map(Move::LeadSquash),
        mate().prop_map(Move::LeadPick),
    ];
    let plain = prop_oneof![
        7 => (mate(), place()).prop_map(|(mate, place)| Move::Edit(mate, place)),
        3 => mate().prop_map(Move::Revert),
        3 => (mate(), mate()).prop_map(|(mate, peer)| Move::MergePeer(mate, peer)),
        1 => mate().prop_map(Move::MergeTarget),
        1 => mate().prop_map(Move::Pull),
        2 => mate().prop_map(Move::Sync),
        2 => Just(Move::Land),
        3 => place().prop_map(Move::LeadEdit),
        1 => Just(Move::LeadRevert),
        1 => Just(Move::LeadPull),
        1 => Just(Move::ColleagueEdit),
    ];
    if with_rewrites {
        prop_oneof![4 => plain, 1 => rewrite].boxed()
    } else {
        plain.boxed()
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Verdict {
    Live,
    TakenBack,
    /// The lead amended it away, so it must not even be in the target's history.
    Purged,
    /// Someone's own use of git has made its fate a matter of opinion.
    Open,
}

struct Token {
    /// The checkout in which it was written.
    home: String,
    file: String,
    verdict: Verdict,
}

struct World {
    repo: Sandbox,
    tokens: Vec<Token>,
    refusals: usize,
}

fn home_of(mate: usize) -> String {
    format!("$T/{}", TEAMMATES[mate])
}

const LEAD: &str = "$S/repo";

impl World {
    fn new(strategy: &str) -> World {
        let repo = Sandbox::new().team_file(&format!(
            "strategy = '{strategy}'
            shared = 'lines'
            teammates.w.owns = 'w/'
            teammates.x.owns = 'x/'
            teammates.y = {{ owns = 'y/', after = 'w' }}"
        ));
        repo.sh(r#"for folder in . w x y; do put $folder/lines "$(seq 200)"; done; save"#);
        let repo = repo.with_origin().after("teamtree up");
        World {
            repo,
            tokens: Vec::new(),
            refusals: 0,
        }
    }

    fn tokens_in(&self, home: &str) -> BTreeSet<usize> {
        let found = self
            .repo
            .sh(&format!("git -C {home} grep -h ^token- HEAD || true"));
        found
            .lines()
            .map(|line| line.split('-').nth(1).unwrap().parse().unwrap())
            .collect()
    }

    fn write(&mut self, home: &str, folder: &str, place: Place) {
        let number = self.tokens.len();
        let file = match place {
            Place::OwnLines => format!("{folder}/lines"),
            Place::SharedLines => "lines".into(),
            Place::NewFile => format!("{folder}/new-{number}"),
        };
        let line = 5 * (number + 1);
        self.repo.sh(&format!(
            r#"cd {home}; [ -e {file} ] && text=$(sed '{line}s/.*/token-{number}-/' {file})
            put {file} "${{text:-token-{number}-}}"; save edit-{number}"#
        ));
        self.tokens.push(Token {
            home: home.into(),
            file,
            verdict: Verdict::Live,
        });
    }

    /// Takes back the newest live token that was written in this checkout and is still in it.
    fn take_back(&mut self, home: &str) {
        let present = self.tokens_in(home);
        let is_own = |number: &&usize| {
            self.tokens[**number].home == home && self.tokens[**number].verdict == Verdict::Live
        };
        let Some(&number) = present.iter().rfind(is_own) else {
            return;
        };
        let file = &self.tokens[number].file;
        let line = 5 * (number + 1);
        self.repo.sh(&if file.ends_with("lines") {
            format!(r#"cd {home}; put {file} "$(sed s/token-{number}-/{line}/ {file})"; save back-{number}"#)
        } else {
            format!("cd {home}; rm {file}; save back-{number}")
        });
        self.tokens[number].verdict = Verdict::TakenBack;
    }

    /// Runs git as a person would, and gives up on a conflict. If git itself drops a live token,
    /// or brings one back to where it was taken out, then that is no fault of teamtree's.
    fn by_hand(&mut self, home: &str, command: &str) {
        let before = self.tokens_in(home);
        self.repo.sh(&format!(
            "cd {home}; {{ {command}; }} || git rebase --abort || git reset -q --hard"
        ));
        let after = self.tokens_in(home);
        for (number, token) in self.tokens.iter_mut().enumerate() {
            let has_come = !before.contains(&number) && after.contains(&number);
            let has_gone = before.contains(&number) && !after.contains(&number);
            let is_undone = match token.verdict {
                Verdict::Live => has_gone,
                _ => has_come && (home == token.home || home == LEAD),
            };
            if is_undone {
                token.verdict = Verdict::Open;
            } else if has_come && home == LEAD && token.home == "$S/other" {
                token.verdict = Verdict::Live;
            }
        }
    }

    fn amend_last_edit_away(&mut self) {
        let subject = self.repo.sh("git log -1 --format=%s");
        let number = subject
            .strip_prefix("edit-")
            .map(|number| number.parse::<usize>().unwrap());
        if let Some(number) = number.filter(|number| self.tokens[*number].home == LEAD) {
            self.repo.sh(
                "git restore --source HEAD~ -SW .; git commit -q --amend --allow-empty -m purged",
            );
            self.tokens[number].verdict = Verdict::Purged;
        }
    }

    #[track_caller]
    fn teamtree(&mut self, command: &str) -> Ran {
        let before = self.repo.sh("git rev-parse main");
        let ran = self.repo.run(&format!("exec teamtree {command}"));
        assert!([0, 3, 4, 5].contains(&ran.code), "{ran:?}");
        if ran.code != 0 {
            println!("{}", ran.stderr);
            assert_eq!(self.repo.sh("git rev-parse main"), before, "{ran:?}");
            self.refusals += 1;
        }
        ran
    }

    fn play(&mut self, step: Move) {
        let branch = |mate: usize| format!("teamtree/{}", TEAMMATES[mate]);
        match step {
            Move::Edit(mate, place) => self.write(&home_of(mate), TEAMMATES[mate], place),
            Move::Revert(mate) => self.take_back(&home_of(mate)),
            Move::MergePeer(mate, peer) => {
                self.by_hand(&home_of(mate), &format!("git merge {}", branch(peer)))
            }
            Move::MergeTarget(mate) => self.by_hand(&home_of(mate), "git merge main"),
            Move::Pull(mate) => self.by_hand(&home_of(mate), "git pull --no-rebase origin main"),
            Move::Sync(mate) => drop(self.teamtree(&format!("sync {}", TEAMMATES[mate]))),
            Move::Land => drop(self.teamtree("merge")),
            Move::LeadEdit(place) => self.write(LEAD, "w", place),
            Move::LeadRevert => self.take_back(LEAD),
            Move::LeadPull => self.by_hand(LEAD, "git pull --no-rebase"),
            Move::ColleagueEdit => {
                self.write("$S/other", "x", Place::OwnLines);
                self.repo.sh("git -C $S/other push -q");
                // It is due on the target only once the lead has pulled it.
                self.tokens.last_mut().unwrap().verdict = Verdict::Open;
            }
            Move::Rebase(mate) => self.by_hand(&home_of(mate), "git rebase main"),
            Move::LeadAmend => self.amend_last_edit_away(),
            Move::LeadSquash(mate) => self.by_hand(
                LEAD,
                &format!("git merge --squash {} && save squash", branch(mate)),
            ),
            Move::LeadPick(mate) => {
                self.by_hand(LEAD, &format!("git cherry-pick -x {}", branch(mate)))
            }
        }
    }

    #[track_caller]
    fn assert_target_is_as_the_oracle_says(&self) {
        let landed = self.tokens_in(LEAD);
        let history = self.repo.sh("git log -p -m main");
        for (number, token) in self.tokens.iter().enumerate() {
            let is_right = match token.verdict {
                Verdict::Live => landed.contains(&number),
                Verdict::TakenBack => !landed.contains(&number),
                Verdict::Purged => !history.contains(&format!("token-{number}-")),
                Verdict::Open => true,
            };
            assert!(
                is_right,
                "token {number} is {:?}\n{}",
                token.verdict,
                self.repo.sh("git log --graph --oneline --all")
            );
        }
    }
}

/// Plays histories, and returns how many of them met a refusal. `HISTORIES=N` plays more.
fn refused_histories(with_rewrites: bool) -> (u32, u32) {
    let cases = std::env::var("HISTORIES").map_or(10, |count| count.parse().unwrap());
    let strategy = prop::sample::select(&["merge", "squash"][..]);
    let histories = (
        strategy,
        prop::collection::vec(any_move(with_rewrites), 10..26),
    );
    let refused = Cell::new(0);
    let outcome = TestRunner::new(seeded(cases)).run(&histories, |(strategy, moves)| {
        let mut world = World::new(strategy);
        for step in moves {
            // To git a squash is a copy, so a merge by hand after one counts among the rewrites.
            let avoids_git = strategy == "squash" && !with_rewrites;
            world.play(match step {
                Move::MergePeer(mate, _) | Move::MergeTarget(mate) if avoids_git => {
                    Move::Sync(mate)
                }
                other => other,
            });
        }
        if world.teamtree("cleanup").code == 0 {
            world.assert_target_is_as_the_oracle_says();
        }
        prop_assert!(with_rewrites || world.refusals == 0);
        refused.set(refused.get() + u32::from(world.refusals > 0));
        Ok(())
    });
    outcome.unwrap();
    println!("{} of {cases} histories met a refusal", refused.get());
    (refused.get(), cases)
}

#[test]
fn a_history_without_rewrites_lands_as_the_oracle_says_with_no_refusal() {
    assert_eq!(refused_histories(false).0, 0);
}

#[test]
fn a_history_with_rewrites_lands_as_the_oracle_says_or_is_refused() {
    let (refused, played) = refused_histories(true);

    assert!(refused <= played / 2, "{refused} of {played} were refused");
}
