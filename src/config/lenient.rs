//! Reads lists as people type them, so that `owns = "api/"` means `owns = ["api/"]`.

use std::fmt;
use std::marker::PhantomData;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::value::{SeqAccessDeserializer, StrDeserializer};
use serde::de::{Deserialize, Deserializer, Error, SeqAccess, Visitor};

use crate::limits;
use crate::ownership::{Existing, Pattern, split_list};

/// The schema of such a list.
pub struct OneOrMany;

impl JsonSchema for OneOrMany {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "OneOrMany".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": ["string", "array"], "items": {"type": "string"}})
    }
}

/// The reader of a list that may be written as one string.
struct List<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for List<T> {
    type Value = Vec<T>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a string or a list of strings")
    }

    fn visit_str<E: Error>(self, one: &str) -> Result<Vec<T>, E> {
        Ok(vec![T::deserialize(StrDeserializer::<E>::new(one))?])
    }

    fn visit_seq<A: SeqAccess<'de>>(self, many: A) -> Result<Vec<T>, A::Error> {
        let items = Vec::deserialize(SeqAccessDeserializer::new(many))?;
        if items.len() > limits::PATTERNS {
            return Err(Error::custom(format!(
                "this list is longer than the limit of {}",
                limits::PATTERNS
            )));
        }
        Ok(items)
    }
}

pub fn list<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    deserializer: D,
) -> Result<Vec<T>, D::Error> {
    deserializer.deserialize_any(List(PhantomData))
}

/// Reads ownership patterns. They are checked here, so that an error has its line number.
///
/// A comma is refused, since it could divide a list or be part of a name.
pub fn patterns<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    let items: Vec<String> = list(deserializer)?;
    if let Some(item) = items.iter().find(|item| split_list(item).len() > 1) {
        let how = "write each pattern as a string of its own, or `*` for a comma in a file's name";
        return Err(Error::custom(format!("`{item}` has a comma in it: {how}")));
    }
    for item in &items {
        // What exists is not known yet, and only a file that does may have a backslash in its name.
        // Whether `..` may stand there depends on `repos`, so the whole file is checked for that.
        Pattern::parse(&item.replace("../", "x/"), &|_| Existing::File)
            .map_err(|error| Error::custom(error.message()))?;
    }
    Ok(items)
}
