//! Random histories of work that ships by pull request.
//!
//! The teammates push with teamtree and with git. Reviewers add, amend, rebase, purge and merge.
//! Nothing that was taken back may be offered again, nobody's edit may be lost, no teammate may go
//! before its work is merged, and a command may stop only for something that has really happened.

use std::collections::BTreeSet;

use fastrand::Rng;
use serde_json::Value;

use super::forge::Forge;
use super::judge::remedy;
use super::play_all;
use super::tokens::{Fate, Party, Tokens};
use super::world::{Place, TEAMMATES, World};

struct Player {
    world: World,
    forge: Forge,
    random: Rng,
    is_together: bool,
    /// The teammates for which something has happened elsewhere since their last sync.
    behind: BTreeSet<&'static str>,
    /// Whether anything has happened that the history does not show, so that a question is fair.
    is_unclear: bool,
    stops: usize,
}

impl Player {
    fn any_place(&mut self) -> Place {
        self.random
            .choice([Place::OwnLines, Place::SharedLines, Place::NewFile])
            .unwrap()
    }

    fn tokens_by(&self, names: &[&'static str], is_wanted: impl Fn(Fate) -> bool) -> Tokens {
        let all = self.world.tokens.iter().enumerate();
        let own = all.filter(|(_, it)| {
            names
                .iter()
                .any(|name| it.author == Some(Party::Teammate(name)))
        });
        own.filter(|(_, it)| is_wanted(it.fate))
            .map(|(number, _)| number)
            .collect()
    }

    fn is_in_review(&self, name: &'static str) -> bool {
        self.forge
            .pulls
            .iter()
            .any(|pull| pull.is_open && pull.teammates.contains(&name))
    }

    /// Notes that a teammate's work has changed under it, and so under the one stacked on it.
    fn fall_behind(&mut self, names: &[&'static str]) {
        self.behind.extend(names);
        self.behind.extend(names.contains(&"w").then_some("y"));
    }

    /// Runs a command, and follows its hints for as long as it stops. It returns the last report.
    fn run(&mut self, command: &str) -> Value {
        self.run_within(command, 8)
    }

    /// A hint's command may stop too, and may get one hint less than the command before it.
    fn run_within(&mut self, command: &str, most_hints: usize) -> Value {
        for _ in 0..most_hints {
            let ran = self.world.step(&format!("teamtree --json {command}"));
            let report = ran.json();
            self.open_what_was_pushed(&report);
            let error = &report["error"];
            let kinds = Vec::from_iter(
                error["kinds"]
                    .as_array()
                    .into_iter()
                    .flatten()
                    .filter_map(Value::as_str),
            );
            let has = |kind| kinds.contains(&kind);
            let is_question = has("may-be-copied") || has("brings-back-dropped");
            let is_fair = |kind: &&str| match *kind {
                "may-be-copied" | "brings-back-dropped" => self.is_unclear,
                "remote-has-more" | "holds-stale-commits" => !self.behind.is_empty(),
                "may-not-write" | "conflict" => is_question,
                "held-up" | "source-left-out" | "still-offered" | "unpushed" => true,
                _ => false,
            };
            if !kinds.iter().all(is_fair) {
                self.world.fail(&format!("a needless stop: {kinds:?}"));
            }
            let answer = [
                "--assume landed",
                "To bring that in",
                "To put its own",
                "together",
                "To take it off",
                "To give up",
            ];
            let Some(answer) = answer.iter().find_map(|words| remedy(error, words)) else {
                return report;
            };
            self.stops += usize::from(!has("source-left-out"));
            match answer.strip_prefix("teamtree ") {
                Some(answer) => drop(self.run_within(answer, most_hints - 1)),
                None => self.give_up(&answer),
            }
        }
        self.world.fail("the hints do not get past the stop")
    }

    /// Deletes a branch that offers only what was taken back. What reviewers added goes with it.
    fn give_up(&mut self, delete: &str) {
        self.world.step(delete).exits(0);
        for pull in &mut self.forge.pulls {
            if pull.is_open && delete.ends_with(&format!(" {}", pull.branch)) {
                pull.is_open = false;
                for &number in &pull.added {
                    self.world.tokens[number].fate = Fate::Open;
                }
            }
        }
        self.is_unclear = true;
    }

    fn open_what_was_pushed(&mut self, report: &Value) {
        for pushed in report["branches"].as_array().into_iter().flatten() {
            let branch = pushed["branch"].as_str().unwrap();
            let is_on_it = |name: &&str| {
                pushed["teammates"]
                    .as_array()
                    .unwrap()
                    .contains(&Value::from(*name))
            };
            let is_new = self
                .forge
                .open(branch, TEAMMATES.into_iter().filter(is_on_it).collect());
            if is_new && self.world.ask(&format!("grep -x {branch} $S/opened")).code != 0 {
                self.world
                    .fail(&format!("no pull request was opened for {branch}"));
            }
            self.judge(branch, pushed["from"] != pushed["to"]);
        }
        if report["branches"].is_array() {
            self.world.ask(": > $S/opened");
            self.forge.update_heads(&self.world);
        }
    }

    /// Checks a pull request that teamtree has pushed, or has found to be up to date.
    fn judge(&self, branch: &str, has_moved: bool) {
        let pull = self
            .forge
            .pulls
            .iter()
            .rfind(|pull| pull.branch == branch)
            .unwrap();
        let Some(outcome) = Forge::outcome(&self.world, branch) else {
            if has_moved {
                self.world.fail("the pull request conflicts");
            }
            return;
        };
        let mut present = self.tokens_by(&pull.teammates, |fate| fate == Fate::Live);
        let mut absent = self.tokens_by(&pull.teammates, |fate| {
            matches!(fate, Fate::Reverted | Fate::Erased)
        });
        present.extend(
            pull.added
                .iter()
                .filter(|token| self.world.tokens[**token].fate == Fate::Live),
        );
        if has_moved {
            absent.extend(&self.forge.purged);
        }
        if !present.is_subset(&outcome) || !absent.is_disjoint(&outcome) {
            self.world.fail(&format!(
                "{branch} gives {outcome:?}; it needs {present:?} and not {absent:?}"
            ));
        }
        let log = self
            .world
            .ask(&format!("git -C $S/origin.git log -p main..{branch}"))
            .stdout;
        let is_back = |number: &usize| log.contains(&format!("\n+token-{number}-"));
        if has_moved && !self.is_together && self.forge.purged.iter().any(is_back) {
            self.world
                .fail(&format!("{branch} has a purged commit again"));
        }
    }

    fn sync(&mut self, names: &[&'static str]) {
        self.run(&format!("sync {}", names.join(" ")));
        // y takes w as it is, so it stays behind for as long as w does.
        let is_w_behind = self.behind.contains("w") && !names.contains(&"w");
        self.behind
            .retain(|name| !names.contains(name) || *name == "y" && is_w_behind);
        for name in names {
            let own = self.tokens_by(&[name], |fate| fate == Fate::Live);
            if !own.is_subset(&self.world.tokens_of(Party::Teammate(name))) {
                self.world
                    .fail(&format!("the sync has lost work of {name}"));
            }
        }
    }

    fn push(&mut self, name: &str) {
        match self.is_together {
            true => self.run("push --together all"),
            false => self.run(&format!("push {name}")),
        };
    }

    /// Pushes as an agent does with git, where that takes nothing from anyone and brings nothing back.
    fn push_with_git(&mut self, name: &'static str) {
        let own = self.world.tokens_of(Party::Teammate(name));
        let has_work = !self
            .tokens_by(&[name], |fate| fate == Fate::Live)
            .is_subset(&self.world.tokens_on_remote("main"));
        if self.is_together
            || name == "y"
            || self.behind.contains(name)
            || !has_work
            || !own.is_disjoint(&self.forge.purged)
        {
            return;
        }
        let pushed = self.world.step(&format!(
            "cd $T/{name}; git push -qf 2> /dev/null || git push -qu origin HEAD
            git config branch.teamtree/{name}.merge"
        ));
        if let Some(branch) = pushed.stdout.trim().strip_prefix("refs/heads/") {
            self.forge.open(branch, vec![name]);
            self.forge.update_heads(&self.world);
        }
    }

    /// Takes any review in, and offers the same files as one commit. The teammate is in no stack.
    fn squash(&mut self, name: &'static str) {
        self.sync(&[name]);
        self.push(name);
        let squashed = self.world.step(&format!(
            "cd $T/{name}; git diff --quiet origin/main && exit 1
            git reset -q --soft origin/main; git commit -qnm squash"
        ));
        if squashed.code != 0 {
            return;
        }
        let stops = self.stops;
        self.push(name);
        let count = "git rev-list --count origin/main..@{upstream}";
        let offered = self.world.ask(&format!("cd $T/{name}; {count}"));
        if self.stops > stops || offered.stdout.trim() != "1" {
            self.world.fail("a squash that loses nothing is not pushed");
        }
    }

    fn clean_up(&mut self) {
        let report = self.run("cleanup");
        let on_target = self.world.tokens_on_remote("main");
        for name in TEAMMATES {
            let is_merged = self
                .tokens_by(&[name], |fate| fate == Fate::Live)
                .is_subset(&on_target)
                && self
                    .tokens_by(&[name], |fate| {
                        matches!(fate, Fate::Reverted | Fate::Erased)
                    })
                    .is_disjoint(&on_target);
            let is_there = self.world.ask(&format!("test -d $T/{name}")).code == 0;
            if !is_there && !is_merged {
                self.world.fail(&format!(
                    "{name} has gone, and the target has only {on_target:?}"
                ));
            }
            if is_there && is_merged && !self.is_in_review(name) && name != "y" {
                self.world
                    .fail(&format!("{name} is merged, and stays: {report}"));
            }
            if !is_there {
                let is_its =
                    |it: &&mut super::tokens::Token| it.author == Some(Party::Teammate(name));
                self.world
                    .tokens
                    .iter_mut()
                    .filter(is_its)
                    .for_each(|token| token.author = None);
                self.forge
                    .pulls
                    .iter_mut()
                    .for_each(|pull| pull.teammates.retain(|other| *other != name));
            }
        }
        self.world.step("teamtree up").exits(0);
    }

    fn teammate_moves(&mut self) {
        let name = self.random.choice(["w", "w", "x", "y"]).unwrap();
        let (party, place) = (Party::Teammate(name), self.any_place());
        match self.random.u8(..35) {
            0..9 => self.world.edit(party, place),
            9 => self.world.revert(party),
            10..12 => self.world.overwrite(party),
            12..14 => {
                let count = self.world.tokens.len();
                self.world.amend(party);
                if self.world.tokens.len() > count {
                    self.is_unclear = true;
                    self.behind.extend((name == "w").then_some("y"));
                }
            }
            14..17 => self.push_with_git(name),
            17 if !self.behind.contains(name) && name != "y" => {
                self.world
                    .by_hand(party, "git fetch -q && git rebase -q origin/main");
                self.behind.extend((name == "w").then_some("y"));
            }
            18 => drop(self.world.step("git fetch -q --prune")),
            19..21 => self.sync(&[name]),
            21 => self.sync(&TEAMMATES),
            22..25 => self.push(name),
            25..29 => self.push(""),
            29..32 if self.is_in_review(name) && !self.is_together => {
                let how = self.random.choice(["--rebase", "--no-rebase"]).unwrap();
                self.world.by_hand(party, &format!("git pull -q {how}"));
                self.behind.extend((name == "w").then_some("y"));
            }
            29..32 => self.push(""),
            32..34 if self.is_in_review(name) && !self.is_together && name == "x" => {
                self.squash(name)
            }
            _ => self.clean_up(),
        }
    }

    fn reviewer_moves(&mut self) {
        let pulls = self.forge.pulls.iter().enumerate();
        let open: Vec<usize> = pulls
            .filter(|(_, it)| it.is_open)
            .map(|(index, _)| index)
            .collect();
        let Some(index) = self.random.choice(open) else {
            return self.colleague_moves();
        };
        let (place, choice) = (self.any_place(), self.random.usize(..100));
        let (forge, world) = (&mut self.forge, &mut self.world);
        let is_stacked = !self.is_together && forge.pulls[index].teammates == ["y"];
        let has_acted = match self.random.u8(..13) {
            0..3 => forge.add(world, index, place),
            3 if !is_stacked => forge.update(world, index, "rebase"),
            4 if !is_stacked => forge.update(world, index, "merge"),
            5..8 => forge.purge(world, index, choice, choice % 3 == 0),
            8..12 => self.merge(index),
            _ => return self.colleague_moves(),
        };
        if has_acted {
            self.is_unclear |= !self.forge.purged.is_empty();
            self.fall_behind(&self.forge.pulls[index].teammates.clone());
            self.forge.update_heads(&self.world);
        }
    }

    fn colleague_moves(&mut self) {
        self.world.step("git -C $S/other pull -q").exits(0);
        self.world.edit(Party::Colleague, Place::OwnLines);
        self.world.step("git -C $S/other push -q").exits(0);
    }

    /// Merges a pull request, if it has only the work of its own teammates and reviewers.
    fn merge(&mut self, index: usize) -> bool {
        let pull = &self.forge.pulls[index];
        let Some(outcome) = Forge::outcome(&self.world, &pull.branch) else {
            return false;
        };
        let own = &self.tokens_by(&pull.teammates, |_| true) | &pull.added;
        let on_target = self.world.tokens_on_remote("main");
        if outcome == on_target || !(&outcome ^ &on_target).is_subset(&own) {
            return false;
        }
        let method = self.random.choice(["merge", "squash", "rebase"]).unwrap();
        let deletes = self.random.bool();
        // Without the forge's refs, nothing could ever tell what a reviewer did to a deleted branch.
        if !self.forge.keeps_heads && !self.forge.purged.is_empty() {
            self.world.step("teamtree push --dry-run || :");
        }
        self.forge.merge(&self.world, index, method, deletes)
    }
}

fn play(seed: u64) -> usize {
    let mut random = Rng::with_seed(seed);
    let strategy = random.choice(["merge", "squash", "rebase"]).unwrap();
    let settings = format!(
        "strategy = '{strategy}'\ninto = 'origin/main'
        on-push = 'echo $TEAMTREE_BRANCH >> $S/opened'"
    );
    let mut player = Player {
        world: World::new(&settings, random.u64(..3)),
        forge: Forge {
            pulls: Vec::new(),
            keeps_heads: random.u8(..4) > 0,
            purged: Tokens::new(),
        },
        is_together: random.u8(..4) == 0,
        random,
        behind: BTreeSet::new(),
        is_unclear: false,
        stops: 0,
    };
    for _ in 0..player.random.usize(16..36) {
        if player.forge.pulls.iter().any(|pull| pull.is_open) && player.random.u8(..5) < 2 {
            player.reviewer_moves();
        } else {
            player.teammate_moves();
        }
    }
    // In the end all is merged, a stack from the bottom up.
    for _ in 0..2 {
        player.sync(&TEAMMATES);
        player.push("");
        for index in 0..player.forge.pulls.len() {
            if player.forge.pulls[index].is_open && (0..4).any(|_| player.merge(index)) {
                player.fall_behind(&TEAMMATES);
            }
        }
    }
    player.clean_up();
    player.stops
}

#[test]
fn histories_of_pull_requests_go_as_the_oracle_says() {
    play_all(40_000, play);
}
