//! Runs the ordinary commands for the view's keys, and reads their refusals.

use std::io::Read;
use std::process::{self, Stdio};
use std::sync::mpsc::Sender;
use std::thread::{self, JoinHandle};

use serde::Deserialize;

use super::Place;
use super::model::{Notice, Update};
use crate::command;
use crate::error::Result;
use crate::hint::{Command, Hint};
use crate::names::Name;
use crate::system::{child, interrupt, session};

pub struct Runner {
    place: Place,
    updates: Sender<Update>,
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
    pub fn new(place: Place, updates: Sender<Update>) -> Runner {
        Runner {
            place,
            updates,
            thread: None,
        }
    }

    /// Runs the commands in order, until one fails.
    pub fn start(&mut self, commands: Vec<Command>) {
        let (place, updates) = (self.place.clone(), self.updates.clone());
        self.thread = Some(thread::spawn(move || {
            let mut outcome = Ok(String::new());
            for command in &commands {
                outcome = place.run(command);
                if outcome.is_err() {
                    break;
                }
            }
            let _ = updates.send(Update::Ended(outcome));
        }));
    }

    pub fn wait(&mut self) {
        if let Some(thread) = self.thread.take() {
            let _ = thread.join();
        }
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
            if let Some(mut stderr) = process.stderr.take() {
                let _ = stderr.read_to_string(&mut complaint);
            }
            child::wait(&mut process).map(|_| complaint)
        };
        match interrupt::leave_to_child(follow) {
            Ok(complaint) if complaint.is_empty() => None,
            Ok(complaint) => Some(complaint),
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
            if self.options.is_offline && command.words().all(|word| word != "--offline") {
                prepared.arg("--offline");
            }
        }
        prepared.args(words);
        if let Some(team) = &self.team {
            prepared.env("TEAMTREE_TEAM", team.as_str());
        }
        Ok(prepared)
    }

    /// Returns what the command has printed for people.
    pub fn run(&self, command: &Command) -> Result<String, Notice> {
        let mut prepared = self
            .prepare(command, &["--text-and-json"])
            .map_err(|error| Notice::of(error.message()))?;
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
