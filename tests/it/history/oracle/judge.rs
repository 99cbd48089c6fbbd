//! Runs `merge` or `sync`, answers each stop as its hints say, and judges the result.

use serde_json::Value;

use super::tokens::{Expectation, Fate, Party, Tokens};
use super::world::{TEAMMATES, World};

/// A command needs no more answers than this.
const MOST_STOPS: usize = 8;

/// A command that brings branches together.
pub enum Task {
    Merge(Vec<&'static str>),
    Sync(&'static str),
}

impl Task {
    fn command(&self) -> String {
        match self {
            Task::Merge(names) => format!("merge {}", names.join(" ")),
            Task::Sync(name) => format!("sync {name}"),
        }
    }

    /// Lists the teammates whose branches come together with the target.
    fn members(&self) -> Vec<&'static str> {
        match self {
            Task::Merge(names) => names.clone(),
            Task::Sync("y") => vec!["w", "y"],
            Task::Sync(name) => vec![name],
        }
    }

    fn result(&self) -> String {
        match self {
            Task::Merge(_) => "main".into(),
            Task::Sync(name) => format!("teamtree/{name}"),
        }
    }
}

/// How a command has ended.
#[derive(PartialEq, Eq)]
pub enum Ending {
    AtOnce,
    AfterAnswers,
    /// A use of git by hand has left a conflict that has no right answer.
    Spoilt,
}

impl World {
    pub fn carry_out(&mut self, mut task: Task) -> Ending {
        let mut ending = Ending::AtOnce;
        let mut expected = self.expectation(&task);
        for _ in 0..MOST_STOPS {
            let target = self.ask("git rev-parse main").stdout;
            let ran = self.step(&format!("teamtree --json {}", task.command()));
            if ran.code == 0 {
                let result = self.tokens_at(&task.result());
                if !expected.is_met_by(&result) {
                    self.fail(&format!("wrong result {result:?} for {expected:?}"));
                }
                return ending;
            }
            if self.ask("git rev-parse main").stdout != target {
                self.fail("the target moved although the command stopped");
            }
            let error = &ran.json()["error"];
            let kinds = error["kinds"].as_array().unwrap();
            if kinds.iter().all(|kind| kind == "source-left-out") {
                let hint = remedy(error, "together").unwrap();
                let is_named = |name: &&str| hint.split(' ').any(|word| word == *name);
                task = Task::Merge(TEAMMATES.into_iter().filter(is_named).collect());
                expected = self.expectation(&task);
                continue;
            }
            let is_spoilt = self.tokens.iter().any(|token| token.fate == Fate::Open);
            let may_be_needless = !is_spoilt && !self.has_wrong_merge && ending == Ending::AtOnce;
            if may_be_needless && self.is_plain_git_right(&task, &expected) {
                self.fail("a needless stop");
            }
            ending = Ending::AfterAnswers;
            let answers = ["--assume landed", "teamtree drop", "git pull"];
            let Some(answer) = answers.iter().find_map(|words| remedy(error, words)) else {
                if is_spoilt || kinds == &["conflict"] && self.has_anothers_amend(&task) {
                    return Ending::Spoilt;
                }
                self.fail("a stop that has no answer");
            };
            if answer == "git pull" {
                self.by_hand(Party::Lead, "git pull -q --no-rebase");
                expected = self.expectation(&task);
            } else if self.step(&answer).code != 0 && is_spoilt {
                return Ending::Spoilt;
            }
        }
        self.fail("the answers do not get past the stop")
    }

    fn expectation(&self, task: &Task) -> Expectation {
        let members: Vec<Party> = task.members().into_iter().map(Party::Teammate).collect();
        let on_target = self.tokens_at("main");
        let mut offered = on_target.clone();
        for &member in &members {
            offered.extend(self.tokens_of(member));
        }
        let is_taken_back = |number: &usize| self.tokens[*number].is_dead();
        let kept: Tokens = match task {
            Task::Merge(_) => on_target,
            Task::Sync(_) => &on_target | &offered.iter().copied().filter(is_taken_back).collect(),
        };
        // A teammate that has nothing to land is not merged, nor is what it has taken from others.
        offered.retain(|number| {
            self.tokens[*number]
                .author
                .is_some_and(|member| members.contains(&member))
        });
        offered.extend(self.tokens_at(&format!("main {}", task.result())));
        Expectation::of(&self.tokens, &members, &offered, &kept)
    }

    /// Tells whether each member merges with the target, and all in turn give the right result.
    fn is_plain_git_right(&self, task: &Task, expected: &Expectation) -> bool {
        let merged = self.ask(&format!(
            "tip=main
            for name in {}; do
                git merge-tree --write-tree main teamtree/$name > /dev/null
                tree=$(git merge-tree --write-tree $tip teamtree/$name)
                tip=$(git commit-tree -m plain -p $tip -p teamtree/$name $tree)
            done
            echo $tip",
            task.members().join(" ")
        ));
        merged.code == 0
            && expected.is_met_by(&self.tokens_at(merged.stdout.trim()))
            && !task
                .members()
                .iter()
                .any(|name| self.would_undo_the_leads_amend(name))
    }

    /// Tells whether git's merge of this teammate alone brings back what the lead has amended away. That
    /// another teammate's merge takes it out again is luck.
    fn would_undo_the_leads_amend(&self, name: &str) -> bool {
        let merged = self.ask(&format!("git merge-tree --write-tree main teamtree/{name}"));
        self.tokens_at(merged.stdout.trim())
            .into_iter()
            .any(|number| {
                let token = &self.tokens[number];
                token.author == Some(Party::Lead) && token.fate == Fate::Erased
            })
    }

    /// Tells whether a teammate has merged another's amend of work that is still on the target.
    /// Until that amend lands, the two really conflict.
    fn has_anothers_amend(&self, task: &Task) -> bool {
        let Task::Sync(name) = task else { return false };
        let own = self.tokens_of(Party::Teammate(name));
        self.tokens_at("main").into_iter().any(|number| {
            let token = &self.tokens[number];
            token.fate == Fate::Erased
                && token.author != Some(Party::Teammate(name))
                && !own.contains(&number)
        })
    }
}

/// Finds the command of the first remedy that has these words.
pub fn remedy(error: &Value, words: &str) -> Option<String> {
    error["remedies"].as_array()?.iter().find_map(|remedy| {
        let arguments = remedy["commands"].get(0)?.as_array()?;
        let arguments: Vec<&str> = arguments.iter().filter_map(Value::as_str).collect();
        let command = arguments.join(" ");
        let has_words = command.contains(words) || remedy["text"].as_str()?.contains(words);
        has_words.then_some(command)
    })
}
