//! Computes the variables that a worktree's commands get.
//!
//! There are four layers, and each outranks the one before it: the inherited variables that name
//! the lead checkout (rewritten to name the worktree), teamtree's own, the team's `[env]`, and the
//! teammate's `env`.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;

use super::{Relocation, State, Worktree};
use crate::config::{self, Variable};
use crate::names::Name;
use crate::paths::as_path;

impl Worktree {
    /// Returns the variables for the commands of its teammate, which run in [`Self::folder`].
    pub fn environment(&self, state: &State) -> Vec<(String, OsString)> {
        self.environment_at(state, &self.folder(), &self.lead_folder())
    }

    /// Returns the variables for its own repository's commands, such as `setup`.
    pub fn own_environment(&self, state: &State) -> Vec<(String, OsString)> {
        self.environment_at(state, &self.path, &self.lead)
    }

    fn environment_at(&self, state: &State, path: &Path, lead: &Path) -> Vec<(String, OsString)> {
        let mut variables = self.relocated_variables(state);
        for (name, value) in self.built_in_variables(path, lead) {
            variables.insert(name.to_owned(), value);
        }
        let folder = self.folder();
        let values = config::Values {
            name: self.name.as_str(),
            path: folder.as_os_str(),
            port: self.port,
            // The trial worktree has everyone's work, so every server runs on its ports.
            port_of: &|name| {
                if state.trials.iter().any(|trial| trial.id == self.id) {
                    Some(self.port)
                } else {
                    Some(state.find(name)?.port)
                }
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
        let declared = state
            .by_id(self.id)
            .and_then(|teammate| teammate.declared.as_ref());
        let own = declared.into_iter().flat_map(|declared| &declared.env);
        let all = state.settings(self).env.iter().chain(own);
        all.map(|(name, template)| (name.as_str(), template.as_str()))
            .collect()
    }

    fn built_in_variables(&self, path: &Path, lead: &Path) -> [(&str, OsString); 7] {
        let team = self.team.as_ref().map_or("", Name::as_str);
        // Compose takes only lower case, and a letter or digit first.
        let id = self
            .multi_repo
            .as_ref()
            .map_or(self.id, |multi_repo| multi_repo.home);
        let project = format!("{}-{id}", self.name).to_lowercase();
        let project = project.trim_start_matches(['_', '-']);
        [
            ("TEAMTREE_NAME", self.name.as_str().into()),
            ("TEAMTREE_TEAM", team.into()),
            ("TEAMTREE_PATH", path.into()),
            ("TEAMTREE_LEAD", lead.into()),
            ("TEAMTREE_OUT", self.out().into()),
            ("TEAMTREE_PORT", self.port.to_string().into()),
            ("COMPOSE_PROJECT_NAME", project.into()),
        ]
    }

    /// Finds the inherited variables that name the lead checkout, or the calling teammate's.
    fn relocated_variables(&self, state: &State) -> IndexMap<String, OsString> {
        let mut relocations = vec![Relocation::from_lead(self, &state.home)];
        if let Some(path) = std::env::var_os("TEAMTREE_PATH").map(PathBuf::from)
            && let Some(caller) = state
                .worktrees()
                .find(|other| path.starts_with(other.home()))
            && caller.id != self.id
        {
            relocations.push(Relocation::from_worktree(caller, self, &state.home));
        }
        let mut variables = IndexMap::new();
        for (name, mut value) in std::env::vars_os() {
            let Some(name) = name.to_str().filter(|name| can_be_relocated(name)) else {
                continue;
            };
            for relocation in &relocations {
                let setting = [name.as_bytes(), b"=", value.as_encoded_bytes()].concat();
                if let Some(relocated) = relocation.apply(&setting) {
                    value = as_path(&relocated[name.len() + 1..]).into();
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
