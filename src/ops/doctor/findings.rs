//! What `doctor` has found so far, and whether it could mend each thing.

use schemars::JsonSchema;
use serde::Serialize;

use crate::error::Result;
use crate::names::Name;
use crate::place::RepoPlace;
use crate::team::{Effect, Repository};

/// One problem, with its remedy.
#[derive(Serialize, JsonSchema)]
pub struct Finding {
    pub teammate: Option<Name>,
    pub problem: String,
    /// What `--fix` does about it, or what you can do.
    pub remedy: String,
    pub fixable: bool,
    pub fixed: bool,
}

/// One examination. A repair is made as soon as it is found, since later checks rely on it.
pub struct Doctor<'a> {
    pub repository: &'a Repository,
    /// This is `Apply` with `--fix`.
    pub effect: Effect,
    /// The repository that the findings name.
    pub place: &'a RepoPlace,
    pub findings: &'a mut Vec<Finding>,
}

impl Doctor<'_> {
    /// Records a problem that `--fix` can fix, and returns whether it is fixed now.
    pub fn mend(
        &mut self,
        teammate: Option<&Name>,
        problem: String,
        remedy: &str,
        fix: impl FnOnce() -> Result<()>,
    ) -> bool {
        let mut remedy = remedy.to_owned();
        let mut fixed = false;
        if self.effect == Effect::Apply {
            match fix() {
                Ok(()) => fixed = true,
                Err(error) => remedy = format!("{remedy}, which failed: {error}"),
            }
        }
        self.findings.push(Finding {
            teammate: teammate.cloned(),
            problem: self.place.sentence(problem),
            remedy,
            fixable: true,
            fixed,
        });
        fixed
    }

    /// Records a problem that only the user can deal with.
    pub fn advise(&mut self, teammate: Option<&Name>, problem: String, remedy: impl ToString) {
        self.findings.push(Finding {
            teammate: teammate.cloned(),
            problem: self.place.sentence(problem),
            remedy: remedy.to_string(),
            fixable: false,
            fixed: false,
        });
    }
}
