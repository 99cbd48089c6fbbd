//! Adding to a host's JSON settings, and taking just that out again.

use serde_json::Value;

use super::Host;
use crate::error::{Error, Result};

/// Objects gain keys, lists gain what they lack, and other values are replaced.
pub fn merge_into(settings: &mut Value, more: &Value) -> Result<()> {
    match (settings, more) {
        (Value::Object(settings), Value::Object(more)) => {
            for (key, value) in more {
                merge_into(settings.entry(key).or_insert(Value::Null), value)
                    .map_err(|error| error.within(key))?;
            }
        }
        (Value::Array(list), Value::Array(more)) => list.extend(
            more.iter()
                .filter(|item| !list.contains(item))
                .cloned()
                .collect::<Vec<_>>(),
        ),
        (present, Value::Object(_) | Value::Array(_)) if !present.is_null() => {
            return Err(Error::usage(format!(
                "expected {}, and found {present}",
                if more.is_object() {
                    "an object"
                } else {
                    "a list"
                }
            )));
        }
        (present, _) => *present = more.clone(),
    }
    Ok(())
}

/// The reverse of `merge_into`: what `original` had stays. Says whether nothing is left.
pub fn take_out(settings: &mut Value, added: &Value, original: &Value) -> bool {
    match (settings, added) {
        (Value::Object(settings), Value::Object(added)) => {
            settings.retain(|key, value| {
                added
                    .get(key)
                    .is_none_or(|added| !take_out(value, added, &original[key]))
            });
            settings.is_empty() && original.is_null()
        }
        (Value::Array(list), Value::Array(added)) => {
            list.retain(|item| {
                !added.contains(item)
                    || original
                        .as_array()
                        .is_some_and(|original| original.contains(item))
            });
            list.is_empty() && original.is_null()
        }
        (value, _) if value == added => {
            *value = original.clone();
            original.is_null()
        }
        _ => false,
    }
}

/// Removes every hook that runs teamtree, wherever the program was then. Says whether that empties it.
pub fn drop_our_hooks(value: &mut Value, host: Host) -> bool {
    let is_program = |word: &str| {
        let quoted = word
            .strip_prefix('\'')
            .and_then(|word| word.strip_suffix('\''));
        let path = quoted
            .filter(|path| !path.contains('\''))
            .or((!word.contains(' ')).then_some(word));
        path.is_some_and(|path| path.rsplit('/').next() == Some("teamtree"))
    };
    let is_ours = |command: &str| {
        command
            .strip_suffix(&format!(" hook {}", host.name()))
            .is_some_and(is_program)
    };
    match value {
        Value::Object(hook)
            if hook
                .get("command")
                .and_then(Value::as_str)
                .is_some_and(is_ours) =>
        {
            true
        }
        Value::Object(group) if group.get("hooks").is_some_and(Value::is_array) => {
            drop_our_hooks(&mut group["hooks"], host)
        }
        Value::Object(events) if !events.is_empty() => {
            events.retain(|_, groups| !drop_our_hooks(groups, host));
            events.is_empty()
        }
        Value::Array(list) if !list.is_empty() => {
            list.retain_mut(|item| !drop_our_hooks(item, host));
            list.is_empty()
        }
        _ => false,
    }
}

pub fn parse(text: Option<&str>) -> Result<Value> {
    let object = text
        .filter(|text| !text.trim().is_empty())
        .map_or(Ok(serde_json::Map::new()), serde_json::from_str);
    object
        .map(Value::Object)
        .map_err(|cause| Error::usage(format!("it is not a JSON object: {cause}")))
}
