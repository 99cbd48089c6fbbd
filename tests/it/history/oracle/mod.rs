//! Random histories, judged by an oracle that knows nothing of merges.
//!
//! Three teammates, the lead and a colleague commit, revert, amend, merge, rebase, squash and pull.
//! Each `merge` and `sync` must give the right result. It may stop only where plain git would be
//! wrong, and the hints must then lead to the right result.
//!
//! `HISTORIES=N` plays N histories for each strategy, and `FIRST_HISTORY=SEED` says where to start.

mod forge;
mod judge;
mod pull_requests;
mod resolutions;
mod tokens;
mod world;

use std::panic::catch_unwind;

use fastrand::Rng;

use self::judge::{Ending, Task};
use self::tokens::{Fate, Party};
use self::world::{Place, TEAMMATES, World};

/// One history that is being played.
struct Player {
    world: World,
    random: Rng,
    /// The target's tip after each landing that `undo` can take back, the latest last.
    landings: Vec<String>,
    stops: usize,
    is_spoilt: bool,
}

impl Player {
    fn any_teammate(&mut self) -> &'static str {
        self.random.choice(["w", "w", "x", "y"]).unwrap()
    }

    fn any_place(&mut self) -> Place {
        let places = [Place::OwnLines, Place::SharedLines, Place::NewFile];
        self.random.choice(places).unwrap()
    }

    fn target(&self) -> String {
        self.world.ask("git rev-parse main").stdout
    }

    fn is_target_pushed(&self) -> bool {
        let ask = "git merge-base --is-ancestor main origin/main";
        self.world.ask(ask).code == 0
    }

    fn carry_out(&mut self, task: Task) {
        let before = self.target();
        let ending = self.world.carry_out(task);
        self.stops += usize::from(ending != Ending::AtOnce);
        self.is_spoilt |= ending == Ending::Spoilt;
        if self.target() != before {
            self.landings.push(self.target());
        }
    }

    fn teammate_moves(&mut self) {
        let name = self.any_teammate();
        let peer = self.any_teammate();
        let place = self.any_place();
        let party = Party::Teammate(name);
        let world = &mut self.world;
        match self.random.u8(..30) {
            0..8 => world.edit(party, place),
            8..10 => world.revert(party),
            10..12 => world.overwrite(party),
            12..15 => world.amend(party),
            15..17 => world.by_hand(party, &format!("git merge -q teamtree/{peer}")),
            17 => world.by_hand(party, "git merge -q main"),
            18 => world.by_hand(party, "git rebase -q main"),
            19 => world.by_hand(party, "git pull -q --no-rebase origin main"),
            20..23 => self.carry_out(Task::Sync(name)),
            23..25 => self.carry_out(Task::Merge(vec![name])),
            25..28 => self.carry_out(Task::Merge(TEAMMATES.to_vec())),
            _ => {
                self.carry_out(Task::Sync(name));
                if !self.is_spoilt {
                    let way = self.random.choice(resolutions::WAYS).unwrap();
                    self.stops += usize::from(self.world.resolve_a_conflict(name, way));
                }
            }
        }
    }

    fn lead_moves(&mut self) {
        let name = self.any_teammate();
        let place = self.any_place();
        match self.random.u8(..19) {
            0..3 => self.world.edit(Party::Lead, place),
            3 => self.world.revert(Party::Lead),
            4..6 if !self.is_target_pushed() => self.world.amend(Party::Lead),
            6 => self.pull("--no-rebase"),
            7..10 => self.pull("--rebase"),
            10 => drop(self.world.step("git push -q")),
            11 => {
                let squash = format!("git merge -q --squash teamtree/{name} && save squash");
                self.world.by_hand(Party::Lead, &squash);
            }
            12 => {
                let pick = format!("git cherry-pick -x teamtree/{name}");
                self.world.by_hand(Party::Lead, &pick);
            }
            13..16 => self.undo(),
            16 => self.discard(name),
            _ => self.replace_what_was_taken_in(place),
        }
    }

    /// The lead or `w` amends a commit that `y` has just taken in. That must not stop `y`.
    fn replace_what_was_taken_in(&mut self, place: Place) {
        let author = self.random.choice([Party::Lead, Party::Teammate("w")]);
        let author = author.unwrap();
        self.world.edit(author, place);
        for name in ["w", "y"] {
            if !self.is_spoilt {
                self.carry_out(Task::Sync(name));
            }
        }
        if self.is_spoilt {
            return;
        }
        self.world.amend(author);
        let stops = self.stops;
        self.carry_out(Task::Sync("y"));
        if self.stops > stops {
            self.world.fail("a question about an amend");
        }
    }

    fn pull(&mut self, how: &str) {
        self.world.step("git -C $S/other pull -q").exits(0);
        self.world.edit(Party::Colleague, Place::OwnLines);
        self.world.step("git -C $S/other push -q").exits(0);
        self.world
            .by_hand(Party::Lead, &format!("git pull -q {how}"));
    }

    fn undo(&mut self) {
        if self.landings.last() == Some(&self.target()) && !self.is_target_pushed() {
            self.landings.pop();
            self.world.step("teamtree undo").exits(0);
        }
    }

    /// Discards a teammate, and brings up a new one of its name.
    fn discard(&mut self, name: &'static str) {
        let script = format!("teamtree cleanup --discard {name}; teamtree up");
        self.world.step(&script).exits(0);
        self.landings.clear();
        let on_target = self.world.tokens_at("main");
        for (number, token) in self.world.tokens.iter_mut().enumerate() {
            if token.author != Some(Party::Teammate(name)) {
                continue;
            }
            token.author = None;
            token.fate = match token.fate {
                Fate::Live if on_target.contains(&number) => Fate::Live,
                Fate::Live => Fate::Erased,
                _ if on_target.contains(&number) => Fate::Open,
                fate => fate,
            };
        }
    }
}

/// Plays one history, and returns the number of commands that stopped.
fn play(strategy: &str, seed: u64) -> usize {
    let mut random = Rng::with_seed(seed);
    let mut player = Player {
        world: World::new(&format!("strategy = '{strategy}'"), random.u64(..3)),
        random,
        landings: Vec::new(),
        stops: 0,
        is_spoilt: false,
    };
    for _ in 0..player.random.usize(12..28) {
        if player.is_spoilt {
            return player.stops;
        } else if player.random.u8(..3) == 0 {
            player.lead_moves();
        } else {
            player.teammate_moves();
        }
    }
    if !player.is_spoilt {
        player.carry_out(Task::Merge(TEAMMATES.to_vec()));
    }
    if !player.is_spoilt && player.world.step("teamtree cleanup").code != 0 {
        player.world.fail("all has landed, and cleanup refuses");
    }
    player.stops
}

/// Plays histories with a seed for each, and fails if any does.
pub fn play_all(first_seed: u64, play: impl Fn(u64) -> usize + std::panic::RefUnwindSafe) {
    let setting = |name| std::env::var(name).ok().map(|text| text.parse().unwrap());
    let first = setting("FIRST_HISTORY").unwrap_or(first_seed);
    let count = setting("HISTORIES").unwrap_or(8);
    let mut failed = Vec::new();
    let mut stops = 0;
    for seed in first..first + count {
        match catch_unwind(|| play(seed)) {
            Ok(count) => stops += count,
            Err(_) => {
                eprintln!("That was history {seed}.\n");
                failed.push(seed);
            }
        }
    }
    println!("{count} histories had {stops} fair stops");
    assert!(failed.is_empty(), "these histories fail: {failed:?}");
}

#[test]
fn histories_that_land_by_merge_commits_go_as_the_oracle_says() {
    play_all(0, |seed| play("merge", seed));
}

#[test]
fn histories_that_land_by_squashes_go_as_the_oracle_says() {
    play_all(10_000, |seed| play("squash", seed));
}

#[test]
fn histories_that_land_by_rebases_go_as_the_oracle_says() {
    play_all(20_000, |seed| play("rebase", seed));
}
