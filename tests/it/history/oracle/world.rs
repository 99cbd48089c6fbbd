//! A repository with a team, and the things that people do in it with git.

use std::cell::{Cell, RefCell};

use super::tokens::{Fate, Party, Token, Tokens};
use crate::support::{Ran, Sandbox};

/// `y` is after `w`.
pub const TEAMMATES: [&str; 3] = ["w", "x", "y"];

/// Where an edit goes.
#[derive(Clone, Copy)]
pub enum Place {
    OwnLines,
    SharedLines,
    NewFile,
}

pub struct World {
    repo: Sandbox,
    pub tokens: Vec<Token>,
    /// Whether a merge by hand has kept a token that its other side had taken out. A stop is fair
    /// from then on, even where a second mistake of git's would make up for that one.
    pub has_wrong_merge: bool,
    /// Each step is this many seconds after the one before.
    pace: u64,
    clock: Cell<u64>,
    /// All that has been done, for a failure to show.
    script: RefCell<String>,
}

impl World {
    pub fn new(settings: &str, pace: u64) -> World {
        let repo = Sandbox::new().team_file(&format!(
            "{settings}
            shared = 'lines'
            teammates.w.owns = 'w/'
            teammates.x.owns = 'x/'
            teammates.y = {{ owns = 'y/', after = 'w' }}"
        ));
        repo.sh(r#"for folder in . w x y; do put $folder/lines "$(seq 300)"; done; save"#);
        World {
            repo: repo.with_origin().after("teamtree up"),
            tokens: Vec::new(),
            has_wrong_merge: false,
            pace,
            clock: Cell::new(jiff::Timestamp::now().as_second() as u64),
            script: RefCell::new(format!("# {settings}\n")),
        }
    }

    /// Runs a step of the history.
    pub fn step(&self, script: &str) -> Ran {
        self.clock.set(self.clock.get() + self.pace);
        let date = format!("'{} +0000'", self.clock.get());
        let dated = format!("export GIT_AUTHOR_DATE={date} GIT_COMMITTER_DATE={date}; {script}");
        let ran = self.repo.run(if self.pace > 0 { &dated } else { script });
        let said = ran.stderr.lines().filter(|line| line.starts_with("error"));
        let said: String = said.map(|line| format!("# {line}\n")).collect();
        *self.script.borrow_mut() += &format!("( {script} )\n{said}");
        ran
    }

    /// Asks something that changes nothing.
    pub fn ask(&self, script: &str) -> Ran {
        self.repo.run(script)
    }

    #[track_caller]
    pub fn fail(&self, why: &str) -> ! {
        let graph = self.ask("git log --graph --oneline --decorate --branches --remotes");
        panic!("{why}\n{}\n{}", self.script.borrow(), graph.stdout)
    }

    pub fn tokens_on_remote(&self, revision: &str) -> Tokens {
        let grep = format!("git -C $S/origin.git grep -h ^token- {revision}");
        tokens_among(&self.ask(&grep).stdout)
    }

    pub fn tokens_at(&self, revision: &str) -> Tokens {
        tokens_among(&self.ask(&format!("git grep -h ^token- {revision}")).stdout)
    }

    pub fn tokens_of(&self, party: Party) -> Tokens {
        let grep = format!("git -C {} grep -h ^token- HEAD", party.folder());
        tokens_among(&self.ask(&grep).stdout)
    }

    /// Makes up a new token, and returns the script that writes it.
    pub fn new_token(&mut self, author: Party, file: String, line: usize) -> String {
        let word = format!("token-{}-", self.tokens.len());
        let script = if file.ends_with("lines") {
            format!(r#"put {file} "$(sed '{line}s/.*/{word}/' {file})""#)
        } else {
            format!("put {file} {word}")
        };
        self.tokens.push(Token {
            author: Some(author),
            file,
            line,
            fate: Fate::Live,
        });
        script
    }

    pub fn edit(&mut self, author: Party, place: Place) {
        let number = self.tokens.len();
        let folder = match author {
            Party::Teammate(name) => name,
            Party::Lead => "w",
            Party::Colleague => "x",
        };
        let file = match place {
            Place::OwnLines => format!("{folder}/lines"),
            Place::SharedLines => "lines".into(),
            Place::NewFile => format!("{folder}/new-{number}"),
        };
        let write = self.new_token(author, file, 5 * (number + 1));
        let home = author.folder();
        self.step(&format!("cd {home}; {write}; save edit-{number}"))
            .exits(0);
    }

    fn newest_live_token(&self, author: Party) -> Option<usize> {
        let is_its = |number: &usize| {
            let token = &self.tokens[*number];
            token.author == Some(author) && token.fate == Fate::Live
        };
        self.tokens_of(author).into_iter().rfind(is_its)
    }

    pub fn revert(&mut self, author: Party) {
        let Some(number) = self.newest_live_token(author) else {
            return;
        };
        let Token { file, line, .. } = &self.tokens[number];
        let remove = if file.ends_with("lines") {
            format!(r#"put {file} "$(sed s/token-{number}-/{line}/ {file})""#)
        } else {
            format!("rm {file}")
        };
        let home = author.folder();
        self.step(&format!("cd {home}; {remove}; save back-{number}"))
            .exits(0);
        self.tokens[number].fate = Fate::Reverted;
    }

    /// Writes a new token over an earlier one. From a wrong merge base, that is a conflict.
    pub fn overwrite(&mut self, author: Party) {
        let Some(old) = self.newest_live_token(author) else {
            return;
        };
        self.tokens[old].fate = Fate::Reverted;
        let Token { file, line, .. } = &self.tokens[old];
        let write = self.new_token(author, file.clone(), *line);
        let home = author.folder();
        self.step(&format!("cd {home}; {write}; save over-{old}"))
            .exits(0);
    }

    /// Amends the author's last commit, if that is an edit of its own, to have another edit instead.
    pub fn amend(&mut self, author: Party) {
        let home = author.folder();
        let last = self
            .ask(&format!("git -C {home} log -1 --format=%s"))
            .stdout;
        let number = last.trim().strip_prefix("edit-");
        let Some(old) = number.map(|number| number.parse::<usize>().unwrap()) else {
            return;
        };
        // A squash bears the subject of its first commit, and may hold more than that.
        let added = self.ask(&format!(
            "git -C {home} show --format= -U0 | grep '^[-+]token'"
        ));
        let token = &self.tokens[old];
        if token.author != Some(author)
            || token.fate != Fate::Live
            || added.stdout != format!("+token-{old}-\n")
        {
            return;
        }
        let new = self.tokens.len();
        let write = self.new_token(author, token.file.clone(), 5 * (new + 1));
        self.step(&format!(
            "cd {home}; git restore --source HEAD~ -SW .; {write}; git add -A
            git commit -q --amend -m edit-{new}"
        ))
        .exits(0);
        self.tokens[old].fate = Fate::Erased;
    }

    /// Runs git as a person would, and gives up on a conflict. If git itself drops a live token,
    /// or brings in a dead one, then that is no fault of teamtree's.
    pub fn by_hand(&mut self, party: Party, command: &str) {
        let before = self.tokens_of(party);
        let on_target = self.tokens_at("main");
        let home = party.folder();
        self.step(&format!(
            "cd {home}; {{ {command}; }} || git rebase --abort || git reset -q --hard"
        ))
        .exits(0);
        let after = self.tokens_of(party);
        if let Some(other) = command.strip_prefix("git merge -q teamtree/") {
            let other = format!("teamtree/{other}");
            let history = self.ask(&format!(
                "git log -p -m {other} | sed -n 's/^-token/token/p'"
            ));
            let taken_out = &tokens_among(&history.stdout) - &self.tokens_at(&other);
            self.has_wrong_merge |= !taken_out.is_disjoint(&after);
        }
        let has_target = party == Party::Lead || command.ends_with(" main");
        for (number, token) in self.tokens.iter_mut().enumerate() {
            let has_come = !before.contains(&number) && after.contains(&number);
            let was_due = before.contains(&number) || has_target && on_target.contains(&number);
            let is_spoilt = match token.fate {
                Fate::Live => was_due && !after.contains(&number),
                _ => has_come && (token.author == Some(party) || party == Party::Lead),
            };
            if is_spoilt {
                token.fate = Fate::Open;
            }
        }
    }
}

fn tokens_among(lines: &str) -> Tokens {
    let number = |line: &str| line.split('-').nth(1).unwrap().parse().unwrap();
    lines.lines().map(number).collect()
}
