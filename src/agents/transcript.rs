//! Follows a headless agent's output. It makes a log that people can read, and an account.
//!
//! ```text
//! {"type":"assistant","message":{"content":[{"type":"tool_use",…,"input":{"command":"npm test"}}]}}
//! ```
//!
//! That line of the host's becomes `$ npm test` in the log. A line that is no JSON stays as it is.

use std::collections::HashMap;
use std::time::Instant;

use bstr::ByteSlice;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::hosts::claude;
use crate::hosts::{Call, Count, Host, OutputEvent};

/// A last message is cut off after this many characters. The log has all of it.
const LONGEST_MESSAGE: usize = 100_000;

/// What an agent has said, used and been refused since it got its task.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Account {
    pub last_message: Option<String>,
    /// The tokens in and out, if the host reports them.
    pub tokens: Option<u64>,
    /// The cost in US dollars, if the host reports it.
    pub cost: Option<f64>,
    /// The shell commands that the host has refused, in any run.
    pub denied: Vec<String>,
    /// The other tools that it has refused, each with its file.
    pub denied_tools: Vec<String>,
}

impl Account {
    pub fn all_denied(&self) -> impl Iterator<Item = &String> {
        self.denied.iter().chain(&self.denied_tools)
    }

    pub fn note_denied(&mut self, command: &str) {
        add_once(&mut self.denied, claude::as_written(command).to_owned());
    }
}

fn add_once(list: &mut Vec<String>, entry: String) {
    if !list.contains(&entry) {
        list.push(entry);
    }
}

/// One run's output, as far as it has been read.
pub struct Transcript {
    host: Option<Host>,
    pub account: Account,
    /// The session that the host has opened.
    pub session: Option<String>,
    /// The error with which the host has given up.
    pub failure: Option<String>,
    /// Whether the agent has said or done anything, and so has had its prompt.
    pub has_answered: bool,
    /// When the host gave its result, unless the agent has gone on since.
    pub finished: Option<Instant>,
    calls: HashMap<String, Call>,
    /// The pieces of a message that is not complete yet.
    pieces: String,
}

impl Transcript {
    /// Starts on a run, which adds to the account of the runs before it.
    pub fn new(host: Option<Host>, account: Account) -> Transcript {
        Transcript {
            host,
            account,
            session: None,
            failure: None,
            has_answered: false,
            finished: None,
            calls: HashMap::new(),
            pieces: String::new(),
        }
    }

    /// Reads one line, and returns the lines for the log.
    pub fn read(&mut self, line: &[u8]) -> Vec<String> {
        let event = serde_json::from_slice::<serde_json::Value>(line).ok();
        let (Some(host), Some(event)) = (self.host, event.filter(|json| json["type"].is_string()))
        else {
            let line = line.to_str_lossy();
            if self.host.is_none() {
                self.note_message(&line);
            }
            return vec![line.into_owned()];
        };
        let mut log = Vec::new();
        for remark in (host.remarks)(&event) {
            if !matches!(remark, OutputEvent::SaidMore(_)) {
                log.extend(self.finish());
            }
            log.extend(self.note(remark));
        }
        log
    }

    /// Returns the message whose pieces have come in so far.
    pub fn finish(&mut self) -> Option<String> {
        let message = std::mem::take(&mut self.pieces);
        self.note(OutputEvent::Said(message))
    }

    fn note_message(&mut self, message: &str) {
        if !message.trim().is_empty() {
            self.has_answered = true;
            self.finished = None;
            self.account.last_message =
                Some(message.trim().chars().take(LONGEST_MESSAGE).collect());
        }
    }

    fn note(&mut self, remark: OutputEvent) -> Option<String> {
        let account = &mut self.account;
        match remark {
            OutputEvent::Session(id) if id.is_empty() => self.session = None,
            OutputEvent::Session(id) => self.session = Some(id),
            OutputEvent::Finished => self.finished = Some(Instant::now()),
            OutputEvent::SaidMore(piece) => self.pieces += &piece,
            OutputEvent::Tokens(Count::Total(total)) => account.tokens = Some(total),
            OutputEvent::Tokens(Count::More(more)) => *account.tokens.get_or_insert(0) += more,
            OutputEvent::Dollars(Count::Total(total)) => account.cost = Some(total),
            OutputEvent::Dollars(Count::More(more)) => *account.cost.get_or_insert(0.0) += more,
            OutputEvent::Said(message) => {
                self.note_message(&message);
                if !message.trim().is_empty() {
                    return Some(message);
                }
            }
            OutputEvent::Calls(call) => {
                self.has_answered = true;
                self.finished = None;
                let line = describe(&call);
                self.calls.insert(call.id.clone(), call);
                return Some(line);
            }
            OutputEvent::Denied(id) => {
                let call = self.calls.remove(&id)?;
                let (list, entry) = match &call.command {
                    Some(command) => (&mut account.denied, command.clone()),
                    None => (&mut account.denied_tools, describe(&call)),
                };
                add_once(list, entry);
                return Some(format!("Denied: {}", describe(&call)));
            }
            OutputEvent::Failed(why) => {
                let line = format!("Failed: {why}");
                self.failure = Some(why);
                return Some(line);
            }
        }
        None
    }
}

fn describe(call: &Call) -> String {
    match (&call.command, &call.file) {
        (Some(command), _) => format!("$ {command}"),
        (None, Some(file)) => format!("{} {file}", call.tool),
        (None, None) => call.tool.clone(),
    }
}
