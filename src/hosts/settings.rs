//! Adds to a host's JSON settings, and takes just that out again.
//!
//! ```text
//! the user's   {"hooks": {"Stop": [theirs]}}
//! merged       {"hooks": {"Stop": [theirs, ours], "PreToolUse": [ours]}}
//! ```
//!
//! The user may go on editing the file, so taking ours out cannot just bring the old text back.

use std::path::Path;

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstNode, CstRootNode};
use jsonc_parser::errors::ParseError;
use serde_json::{Map, Value, json};

use super::host::hook_command;
use crate::error::{Error, Result};
use crate::system::disk;

/// This follows the hook's command for a host that would let an edit through if the hook failed.
pub(super) const OR_BLOCK: &str = " || exit 2";

/// Merges settings. Objects gain keys, lists gain what they lack, and other values are replaced.
pub fn merge_into(settings: &mut Value, more: &Value) -> Result<()> {
    let mismatch = |kind: &str, found: &Value| {
        Err(Error::usage(format!("expected {kind}, and found {found}")))
    };
    match (settings, more) {
        (Value::Object(settings), Value::Object(more)) => {
            for (key, value) in more {
                let present = settings.entry(key).or_insert(Value::Null);
                merge_into(present, value).map_err(|error| error.within(key))?;
            }
        }
        (Value::Array(list), Value::Array(more)) => {
            for item in more {
                if !list.contains(item) {
                    list.push(item.clone());
                }
            }
        }
        (present, Value::Object(_)) if !present.is_null() => return mismatch("an object", present),
        (present, Value::Array(_)) if !present.is_null() => return mismatch("a list", present),
        (present, _) => *present = more.clone(),
    }
    Ok(())
}

/// Reverses `merge_into`, keeping what `original` had. Returns true if nothing is left.
pub fn take_out(settings: &mut Value, added: &Value, original: &Value) -> bool {
    match (settings, added) {
        (Value::Object(settings), Value::Object(added)) => {
            settings.retain(|key, value| match added.get(key) {
                Some(added) => !take_out(value, added, &original[key]),
                None => true,
            });
            settings.is_empty() && original.is_null()
        }
        (Value::Array(list), Value::Array(added)) => {
            let was_there =
                |item: &Value| original.as_array().is_some_and(|old| old.contains(item));
            list.retain(|item| !added.contains(item) || was_there(item));
            list.is_empty() && original.is_null()
        }
        (value, _) if value == added => {
            *value = original.clone();
            original.is_null()
        }
        _ => false,
    }
}

/// Removes every hook that runs teamtree for this host, wherever the program was at the time.
pub fn remove_our_hooks(settings: &mut Value, host: &str) {
    if let Value::Object(settings) = settings
        && let Some(hooks) = settings.get_mut("hooks")
        && strip_our_hooks(hooks, host)
    {
        settings.shift_remove("hooks");
    }
}

/// Removes our hooks from a hook, a group or a table of them. Returns true if it had no others.
fn strip_our_hooks(value: &mut Value, host: &str) -> bool {
    let command = value.get("command").or(value.get("bash"));
    if command
        .and_then(Value::as_str)
        .is_some_and(|command| is_ours(command, host))
    {
        return true;
    }
    match value {
        Value::Object(group) if group.get("hooks").is_some_and(Value::is_array) => {
            strip_our_hooks(&mut group["hooks"], host)
        }
        Value::Object(events) if !events.is_empty() => {
            events.retain(|_, groups| !strip_our_hooks(groups, host));
            events.is_empty()
        }
        Value::Array(list) if !list.is_empty() => {
            list.retain_mut(|item| !strip_our_hooks(item, host));
            list.is_empty()
        }
        _ => false,
    }
}

/// Tells whether a command runs teamtree's hook and nothing else.
fn is_ours(command: &str, host: &str) -> bool {
    let command = command.strip_suffix(OR_BLOCK).unwrap_or(command);
    if command == hook_command(host) {
        return true;
    }
    // Earlier versions named the program by its path, or by its plain name.
    let Some(word) = command.strip_suffix(&format!(" hook {host}")) else {
        return false;
    };
    let quoted = word
        .strip_prefix('\'')
        .and_then(|word| word.strip_suffix('\''));
    let program = match quoted {
        Some(path) if !path.contains('\'') => path,
        _ if !word.contains(' ') => word,
        _ => return false,
    };
    program.rsplit('/').next() == Some("teamtree")
}

/// Comments and trailing commas are allowed, as in editors' settings.
const JSONC: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_trailing_commas: true,
    allow_loose_object_property_names: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

fn not_an_object(cause: ParseError) -> Error {
    Error::usage(format!("it is not a JSON object: {cause}"))
}

/// Parses a settings file. A missing or blank one has no settings.
pub fn parse(text: Option<&str>) -> Result<Value> {
    let parsed = jsonc_parser::parse_to_serde_value(text.unwrap_or_default(), &JSONC);
    let object: Option<Map<_, _>> = parsed.map_err(not_an_object)?;
    Ok(Value::Object(object.unwrap_or_default()))
}

/// Makes a file's text say `settings`. What does not change keeps its layout and comments.
pub fn rewrite(text: Option<&str>, settings: &Value) -> Result<String> {
    let Some(text) = text.filter(|text| !text.trim().is_empty()) else {
        return Ok(format!("{settings:#}\n"));
    };
    let root = CstRootNode::parse(text, &JSONC).map_err(not_an_object)?;
    let edited = root
        .value()
        .is_some_and(|node| edit_in_place(&node, settings));
    if !edited {
        root.set_value(to_input(settings));
    }
    Ok(root.to_string())
}

/// Edits a node to say `wanted`. Returns false if the node must be replaced as a whole.
fn edit_in_place(node: &CstNode, wanted: &Value) -> bool {
    match (node.as_object(), node.as_array(), wanted) {
        (Some(object), _, Value::Object(wanted)) => {
            for property in object.properties() {
                match property.decoded_name().and_then(|name| wanted.get(&name)) {
                    None => property.remove(),
                    Some(value)
                        if property
                            .value()
                            .is_some_and(|old| edit_in_place(&old, value)) => {}
                    Some(value) => property.set_value(to_input(value)),
                }
            }
            for (name, value) in wanted.iter().filter(|(name, _)| object.get(name).is_none()) {
                object.append(name, to_input(value));
            }
            true
        }
        (_, Some(list), Value::Array(wanted)) => {
            let mut wanted = wanted.iter().peekable();
            for item in list.elements() {
                if wanted
                    .next_if(|next| item.to_serde_value().as_ref() == Some(next))
                    .is_none()
                {
                    item.remove();
                }
            }
            for value in wanted {
                list.append(to_input(value));
            }
            true
        }
        _ => node.to_serde_value().as_ref() == Some(wanted),
    }
}

fn to_input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => CstInputValue::Bool(*flag),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(list) => CstInputValue::Array(list.iter().map(to_input).collect()),
        Value::Object(object) => CstInputValue::Object(
            object
                .iter()
                .map(|(name, member)| (name.clone(), to_input(member)))
                .collect(),
        ),
    }
}

/// Reads a host's own file to look something up.
///
/// A file that cannot be read gives null, so the caller finds no trust and no sandbox in it.
pub(super) fn look_up(file: &Path) -> Value {
    let settings = disk::read_text(file).and_then(|text| parse(text.as_deref()));
    settings.unwrap_or_default()
}

/// Makes a table of hooks in the nested form, with the same command for each event.
pub(super) fn nested_hooks(events: &[&str], command: &str) -> Value {
    let groups = json!([{"hooks": [{"type": "command", "command": command}]}]);
    let entries = events
        .iter()
        .map(|event| (event.to_string(), groups.clone()));
    Value::Object(entries.collect())
}
