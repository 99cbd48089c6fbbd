//! What a headless host reports as it works, in words that hold for every host.
//!
//! Each host prints one JSON object for each line, and its `remarks` turns that into [`OutputEvent`]s.

use jiff::Timestamp;
use serde_json::Value;

/// One thing that a host has reported.
pub enum OutputEvent {
    Session(String),
    /// A whole message of the agent's.
    Said(String),
    /// A further piece of a message.
    SaidMore(String),
    /// The agent calls a tool.
    Calls(Call),
    /// The host has refused the call with this id.
    Denied(String),
    Tokens(Count<u64>),
    Dollars(Count<f64>),
    Failed(String),
    /// The host has given its result. It may live on for the sake of a command that it has started.
    Finished,
}

/// A call of a tool.
pub struct Call {
    pub id: String,
    pub tool: String,
    /// The line that it runs, if it is a call of the shell.
    pub command: Option<String>,
    pub file: Option<String>,
}

/// Some hosts count for one run or one step, and some for the whole session.
pub enum Count<T> {
    More(T),
    Total(T),
}

pub(super) fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

pub(super) fn time_of(entry: &Value) -> Option<Timestamp> {
    entry["timestamp"].as_str()?.parse().ok()
}

/// Adds up the numbers that an object has under these keys.
pub(super) fn sum(usage: &Value, keys: &[&str]) -> u64 {
    keys.iter().filter_map(|key| usage[key].as_u64()).sum()
}

pub(super) fn calls(id: &Value, tool: &Value, input: &Value) -> OutputEvent {
    let mut files = ["file_path", "filePath", "path"].iter();
    OutputEvent::Calls(Call {
        id: text(id),
        tool: text(tool),
        command: input["command"].as_str().map(str::to_owned),
        file: files.find_map(|key| input[key].as_str()).map(str::to_owned),
    })
}
