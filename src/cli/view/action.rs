//! Runs the ordinary commands for the view's keys, and reads their refusals.

use std::io::Read;
use std::process::{self, Stdio};
use std::sync::mpsc::Sender;
use std::thread::{self, JoinHandle};

use serde::Deserialize;

use super::Place;
use super::model::{News, Notice};
use crate::command;
use crate::error::Result;
use crate::hint::{Command, Hint};
use crate::names::Name;
use crate::system::{child, interrupt, session};

pub struct Runner {
    place: Place,
    news: Sender<News>,
    thread: Option<JoinHandle<()>>,
}

#[derive(Deserialize)]
struct Answer {
    error: Refusal,
}

#[derive(Deserialize)]
struct Refusal {
    message: String,
    remedies: Vec<Hint>,
}

impl Runner {
    pub fn new(place: Place, news: Sender<News>) -> Runner {
        Runner {
            place,
            news,
            thread: None,
        }
    }

    /// Runs the commands in order, until one fails.
    pub fn start(&mut self, commands: Vec<Command>) {
        let (place, news) = (self.place.clone(), self.news.clone());
        self.thread = Some(thread::spawn(move || {
            let mut outcome = Ok(String::new());
            for command in &commands {
                outcome = outcome.and_then(|_| place.run(command));
            }
            let _ = news.send(News::Ended(outcome));
        }));
    }

    pub fn wait(&mut self) {
        let _ = self.thread.take().map(JoinHandle::join);
    }

    /// Gives the terminal to `attach`, and returns its complaint if it has one.
    pub fn attach(&self, name: &Name) -> Option<String> {
        let follow = || {
            let mut command = self
                .place
                .prepare(&command!["teamtree", "attach", name], &[])?;
            let spawned = command.stderr(Stdio::piped()).spawn();
            let mut process = spawned.map_err(|cause| child::cannot_start(&command, cause))?;
            let mut complaint = String::new();
            let _ = process
                .stderr
                .take()
                .map(|mut it| it.read_to_string(&mut complaint));
            child::wait(&mut process).map(|_| complaint)
        };
        match interrupt::leave_to_child(follow) {
            Ok(complaint) => Some(complaint).filter(|it| !it.is_empty()),
            Err(error) => Some(error.message()),
        }
    }
}

impl Place {
    /// `options` go to teamtree, and to no other program.
    fn prepare(&self, command: &Command, options: &[&str]) -> Result<process::Command> {
        let mut words = command.words();
        let program = words.next().unwrap_or_default();
        let mut prepared = child::command(&program, &self.folder);
        if program == "teamtree" {
            prepared = child::command(child::own_program()?, &self.folder);
            prepared.args(options);
            if self.options.is_offline {
                prepared.arg("--offline");
            }
        }
        prepared.args(words).envs(
            self.team
                .iter()
                .map(|team| ("TEAMTREE_TEAM", team.as_str())),
        );
        Ok(prepared)
    }

    /// Returns what the command has printed for people.
    pub fn run(&self, command: &Command) -> Result<String, Notice> {
        let mut prepared = self
            .prepare(command, &["--text-and-json"])
            .map_err(|it| Notice::of(it.message()))?;
        let output = session::without_terminal(&mut prepared)
            .stdin(Stdio::null())
            .output();
        let output =
            output.map_err(|cause| Notice::of(child::cannot_start(&prepared, cause).message()))?;
        let printed = String::from_utf8_lossy(&output.stdout);
        let (words, json) = printed.rsplit_once('\0').unwrap_or((&printed, ""));
        if let Ok(Answer { error }) = serde_json::from_str(json) {
            Err(Notice {
                text: error.message,
                remedies: error.remedies,
            })
        } else if output.status.success() {
            Ok(words.into())
        } else {
            Err(Notice::of(format!(
                "{command} failed:\n{words}{}",
                String::from_utf8_lossy(&output.stderr)
            )))
        }
    }
}
