//! `brief` prints what a teammate must know before it starts.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;

use super::Identity;
use crate::agents::brief::for_teammate;
use crate::error::Result;
use crate::names::Name;
use crate::team::Repository;

/// A teammate's brief, with the variables that its commands get.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "BriefReport")]
pub struct Report {
    #[serde(flatten)]
    pub identity: Identity,
    pub brief: String,
    pub env: BTreeMap<String, String>,
}

pub fn brief(repository: &Repository, name: &Name) -> Result<Report> {
    let state = repository.store.read()?;
    let teammate = state.get(name)?;
    let env = teammate
        .environment(&state)
        .into_iter()
        .map(|(name, value)| (name, value.to_string_lossy().into_owned()));
    Ok(Report {
        identity: teammate.into(),
        brief: for_teammate(&state, teammate),
        env: env.collect(),
    })
}
