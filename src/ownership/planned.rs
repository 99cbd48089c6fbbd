//! The rights that `up` would give a team, for those who ask before it is up.

use super::{Case, Pattern, Policy, Rights, rank};
use crate::error::Result;
use crate::names::Name;

/// A team that exists only on paper.
pub struct PlannedTeam {
    members: Vec<(Name, Rights)>,
    shared: Vec<Pattern>,
    case: Case,
}

impl PlannedTeam {
    /// Fails, as `up` would, if two teammates' patterns cross.
    pub fn new(
        mut members: Vec<(Name, Rights)>,
        shared: Vec<Pattern>,
        case: Case,
    ) -> Result<PlannedTeam> {
        let mut team: Vec<_> = members
            .iter_mut()
            .map(|(name, rights)| (&*name, rights))
            .collect();
        rank(&mut team, &[&shared], case)?;
        Ok(PlannedTeam {
            members,
            shared,
            case,
        })
    }

    pub fn policy(&self) -> Policy<'_> {
        let members = self.members.iter().map(|(name, rights)| (name, rights));
        Policy::new(members.collect(), vec![&self.shared], self.case)
    }
}
