//! The `env` tables, whose values differ from teammate to teammate.
//!
//! ```toml
//! [env]
//! DATABASE_URL = "postgres://localhost:{port+1}/app_{name}"
//! API_URL = "http://localhost:{port:api}"
//! ```

use std::ffi::{OsStr, OsString};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::limits::PORTS_EACH;
use crate::names::Name;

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
        let starts_well = name.starts_with(|character: char| !character.is_ascii_digit());
        if !starts_well
            || !name
                .chars()
                .all(|character| character.is_ascii_alphanumeric() || character == '_')
        {
            return Err(format!(
                "`{name}` is not a variable's name: use letters, digits and `_`"
            ));
        }
        if name.starts_with("TEAMTREE_") {
            return Err(format!(
                "`{name}` cannot be set: variables that start with TEAMTREE_ are teamtree's own"
            ));
        }
        Ok(Variable(name))
    }
}

/// Text in which `{name}`, `{path}`, `{port}` and `{port+N}` stand for the teammate's, and
/// `{port:NAME}` and `{port:NAME+N}` for the ports of another.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "toml::Value")]
#[schemars(schema_with = "scalar")]
pub struct Template(String);

fn scalar(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
    schemars::json_schema!({"type": ["string", "integer", "boolean"]})
}

impl Template {
    /// Makes `{path}` stand for a folder below the teammate's, or beside it.
    pub fn below(&self, way: &str) -> Template {
        match way {
            "" => self.clone(),
            way => Template(self.0.replace("{path}", &format!("{{path}}/{way}"))),
        }
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<toml::Value> for Template {
    type Error = String;

    fn try_from(value: toml::Value) -> Result<Template, String> {
        let text = match value {
            toml::Value::String(text) if !text.contains('\0') => text,
            toml::Value::Integer(_) | toml::Value::Boolean(_) => value.to_string(),
            _ => {
                let kinds = "text in quotes, a whole number, or true or false";
                return Err(format!("a variable's value must be {kinds}"));
            }
        };
        if has_misspelt_port(&text) {
            let last = PORTS_EACH - 1;
            return Err(format!(
                "each teammate has the ports {{port}} to {{port+{last}}}, and names another's as \
                 {{port:NAME}} or {{port:NAME+1}}, all written without spaces"
            ));
        }
        Ok(Template(text))
    }
}

/// What the placeholders of a template stand for.
pub struct Values<'a> {
    pub name: &'a str,
    pub path: &'a OsStr,
    pub port: u16,
    /// Returns the first port of another teammate, if that one is up.
    pub port_of: &'a dyn Fn(&Name) -> Option<u16>,
}

/// A part of a template. Braces that are no placeholder, as in JSON, are text.
enum Piece<'a> {
    Text(&'a str),
    Name,
    Path,
    Port { teammate: Option<Name>, offset: u16 },
}

/// Fills in a template. Returns `None` if it has the port of a teammate that is not up.
pub fn fill(template: &str, values: &Values) -> Option<OsString> {
    let mut filled = OsString::new();
    for piece in pieces(template) {
        match piece {
            Piece::Text(text) => filled.push(text),
            Piece::Name => filled.push(values.name),
            Piece::Path => filled.push(values.path),
            Piece::Port { teammate, offset } => {
                let first = match teammate {
                    Some(name) => (values.port_of)(&name)?,
                    None => values.port,
                };
                filled.push((first + offset).to_string());
            }
        }
    }
    Some(filled)
}

/// Lists the teammates whose ports a template has.
pub fn teammates_in(template: &str) -> Vec<Name> {
    let teammate = |piece| match piece {
        Piece::Port { teammate, .. } => teammate,
        _ => None,
    };
    pieces(template).into_iter().filter_map(teammate).collect()
}

fn pieces(template: &str) -> Vec<Piece<'_>> {
    let mut pieces = Vec::new();
    let mut text_start = 0;
    for (open, _) in template.match_indices('{') {
        if let Some((inside, _)) = template[open + 1..].split_once('}')
            && let Some(placeholder) = placeholder(inside)
        {
            pieces.push(Piece::Text(&template[text_start..open]));
            pieces.push(placeholder);
            text_start = open + inside.len() + 2;
        }
    }
    pieces.push(Piece::Text(&template[text_start..]));
    pieces
}

fn placeholder(inside: &str) -> Option<Piece<'static>> {
    match inside {
        "name" => return Some(Piece::Name),
        "path" => return Some(Piece::Path),
        _ => {}
    }
    let (port, offset) = inside.split_once('+').unwrap_or((inside, "0"));
    let offset = (0..PORTS_EACH).find(|known| known.to_string() == offset)?;
    let teammate = match port.strip_prefix("port")? {
        "" => None,
        rest => Some(rest.strip_prefix(':')?.parse().ok()?),
    };
    Some(Piece::Port { teammate, offset })
}

/// Finds what was meant as a port and is none, such as `{port + 1}` or `{port:api+10}`.
fn has_misspelt_port(template: &str) -> bool {
    let is_meant_as_port = |rest: &str| {
        let has_name = rest
            .strip_prefix(':')
            .and_then(|rest| rest.split_once('+'))
            .is_some_and(|(name, _)| name.trim().parse::<Name>().is_ok());
        has_name || rest.trim_start().starts_with(['+', '-'])
    };
    pieces(template).iter().any(|piece| match piece {
        Piece::Text(text) => text.split("{port").skip(1).any(is_meant_as_port),
        _ => false,
    })
}
