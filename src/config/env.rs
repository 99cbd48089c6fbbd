//! `[env]`: variables whose values differ from teammate to teammate.

use std::ffi::{OsStr, OsString};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::limits;

/// The name of an environment variable.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct Variable(String);

impl Variable {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for Variable {
    type Error = String;

    fn try_from(name: String) -> Result<Variable, String> {
        let starts_well = name.starts_with(|c: char| !c.is_ascii_digit());
        if !starts_well || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
            return Err(format!(
                "`{name}` is not a variable's name: use letters, digits and `_`"
            ));
        } else if name.starts_with("TEAMTREE_") {
            return Err(format!(
                "`{name}` cannot be set: variables that start with TEAMTREE_ are teamtree's own"
            ));
        }
        Ok(Variable(name))
    }
}

/// Text in which `{name}`, `{path}`, `{port}` and `{port+N}` stand for the teammate's.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "toml::Value")]
#[schemars(schema_with = "scalar")]
pub struct Template(String);

fn scalar(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
    schemars::json_schema!({"type": ["string", "integer", "boolean"]})
}

impl Template {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

/// Puts a teammate's values into a template. Other braces, as in JSON, stay as they are.
pub fn fill(template: &str, name: &str, path: &OsStr, port: u16) -> OsString {
    let mut text = template
        .replace("{name}", name)
        .replace("{port}", "{port+0}");
    for offset in 0..limits::PORTS_EACH {
        text = text.replace(&format!("{{port+{offset}}}"), &(port + offset).to_string());
    }
    text.split("{path}")
        .map(OsStr::new)
        .collect::<Vec<_>>()
        .join(path)
}

impl TryFrom<toml::Value> for Template {
    type Error = String;

    fn try_from(value: toml::Value) -> Result<Template, String> {
        let template =
            Template(match value {
                toml::Value::String(text) if !text.contains('\0') => text,
                toml::Value::Integer(_) | toml::Value::Boolean(_) => value.to_string(),
                _ => return Err(
                    "a variable's value must be text in quotes, a whole number, or true or false"
                        .into(),
                ),
            });
        let filled = fill(template.as_str(), "", OsStr::new(""), 0);
        let is_offset = |rest: &str| rest.trim_start().starts_with(['+', '-']);
        if filled
            .to_string_lossy()
            .split("{port")
            .skip(1)
            .any(is_offset)
        {
            return Err(format!(
                "each teammate has the ports {{port}} to {{port+{}}}, written without spaces",
                limits::PORTS_EACH - 1
            ));
        }
        Ok(template)
    }
}
