//! Reads the output of `claude -p --output-format stream-json`.

use serde_json::Value;

use crate::hosts::output::{Count, OutputEvent, calls, sum, text};

const TOKENS: [&str; 4] = [
    "input_tokens",
    "output_tokens",
    "cache_creation_input_tokens",
    "cache_read_input_tokens",
];

pub(super) fn remarks(event: &Value) -> Vec<OutputEvent> {
    let items = |list: &Value| list.as_array().cloned().unwrap_or_default();
    let mut remarks = Vec::new();
    match (event["type"].as_str(), event["subtype"].as_str()) {
        (Some("system"), Some("init")) => {
            remarks.push(OutputEvent::Session(text(&event["session_id"])))
        }
        (Some("system"), Some("permission_denied")) => {
            remarks.push(OutputEvent::Denied(text(&event["tool_use_id"])))
        }
        (Some("assistant"), _) => {
            for block in items(&event["message"]["content"]) {
                match block["type"].as_str() {
                    Some("text") => remarks.push(OutputEvent::Said(text(&block["text"]))),
                    Some("tool_use") => {
                        remarks.push(calls(&block["id"], &block["name"], &block["input"]))
                    }
                    _ => {}
                }
            }
        }
        (Some("result"), subtype) => {
            remarks.push(OutputEvent::Tokens(Count::More(sum(
                &event["usage"],
                &TOKENS,
            ))));
            if let Some(dollars) = event["total_cost_usd"].as_f64() {
                remarks.push(OutputEvent::Dollars(Count::Total(dollars)));
            }
            for denial in items(&event["permission_denials"]) {
                remarks.push(OutputEvent::Denied(text(&denial["tool_use_id"])));
            }
            if event["is_error"] == true {
                let why = event["result"].as_str().or(subtype).unwrap_or_default();
                remarks.push(OutputEvent::Failed(why.to_owned()));
            }
            remarks.push(OutputEvent::Finished);
        }
        _ => {}
    }
    remarks
}
