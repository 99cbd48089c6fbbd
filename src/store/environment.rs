//! Computes the variables that a worktree's commands get.
//!
//! There are four layers, and each outranks the one before it: the inherited variables that name
//! the lead checkout (rewritten to name the worktree), teamtree's own, the team's `[env]`, and the
//! teammate's `env`.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::Path;

use indexmap::IndexMap;

use super::{Relocation, State, Worktree};
use crate::config::{self, Variable};
use crate::names::Name;
use crate::paths::as_path;

impl Worktree {
    /// Returns the variables to set for every command that runs for this worktree.
    pub fn environment(&self, state: &State) -> Vec<(String, OsString)> {
        let mut variables = self.relocated_variables(state);
        for (name, value) in self.built_in_variables() {
            variables.insert(name.to_owned(), value);
        }
        let values = config::Values {
            name: self.name.as_str(),
            path: self.path.as_os_str(),
            port: self.port,
            // The trial worktree has everyone's work, so all servers are its own.
            port_of: &|name| match state.trials.iter().any(|trial| trial.id == self.id) {
                true => Some(self.port),
                false => Some(state.find(name)?.port),
            },
        };
        for (name, template) in self.templates(state) {
            // A value with the port of a teammate that is not up is left unset.
            if let Some(value) = config::fill(template, &values) {
                variables.insert(name.to_owned(), value);
            }
        }
        variables.into_iter().collect()
    }

    /// Returns the variables of the team file that apply here, with their values not yet filled in.
    pub fn templates<'a>(&self, state: &'a State) -> BTreeMap<&'a str, &'a str> {
        let declared = state.by_id(self.id).and_then(|mate| mate.declared.as_ref());
        let own = declared.into_iter().flat_map(|declared| &declared.env);
        let all = state.settings(self).env.iter().chain(own);
        all.map(|(name, template)| (name.as_str(), template.as_str()))
            .collect()
    }

    fn built_in_variables(&self) -> [(&str, OsString); 7] {
        let team = self.team.as_ref().map_or("", Name::as_str);
        // Compose takes only lower case, and a letter or digit first.
        let project = format!("{}-{}", self.name, self.id).to_lowercase();
        let project = project.trim_start_matches(['_', '-']);
        [
            ("TEAMTREE_NAME", self.name.as_str().into()),
            ("TEAMTREE_TEAM", team.into()),
            ("TEAMTREE_PATH", self.path.as_os_str().into()),
            ("TEAMTREE_LEAD", self.lead.as_os_str().into()),
            ("TEAMTREE_OUT", self.out().into()),
            ("TEAMTREE_PORT", self.port.to_string().into()),
            ("COMPOSE_PROJECT_NAME", project.into()),
        ]
    }

    /// Finds the inherited variables that name the lead checkout, or the calling teammate's.
    fn relocated_variables(&self, state: &State) -> IndexMap<String, OsString> {
        let mut relocations = vec![Relocation::new(&self.lead, self, &state.home)];
        if let Some(path) = std::env::var_os("TEAMTREE_PATH")
            && let Some(caller) = state.worktree_at(Path::new(&path))
            && caller.id != self.id
        {
            relocations.push(Relocation::new(&caller.path, self, &state.home));
        }
        let mut variables = IndexMap::new();
        for (name, mut value) in std::env::vars_os() {
            let Some(name) = name.to_str().filter(|name| can_be_relocated(name)) else {
                continue;
            };
            for relocation in &relocations {
                if let Some(relocated) = relocation.apply(value.as_encoded_bytes()) {
                    value = as_path(&relocated).into();
                    variables.insert(name.to_owned(), value.clone());
                }
            }
        }
        variables
    }
}

/// The shell keeps its own variables right, and those that git sets for a hook are not passed on.
fn can_be_relocated(name: &str) -> bool {
    const NOT_OURS: [&str; 6] = [
        "PWD",
        "OLDPWD",
        "_",
        "GIT_DIR",
        "GIT_WORK_TREE",
        "GIT_INDEX_FILE",
    ];
    !NOT_OURS.contains(&name) && Variable::try_from(name.to_owned()).is_ok()
}
