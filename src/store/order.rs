//! Sorts teammates by `after`, so that each comes behind the ones whose work it builds on.

use super::{State, Teammate};
use crate::error::Result;
use crate::names::Name;
use crate::problem::StateProblem;

impl State {
    /// Sorts teammates so that each comes behind those that it is after. A cycle is an error.
    pub fn in_order<'a>(&'a self, teammates: &[&'a Teammate]) -> Result<Vec<&'a Teammate>> {
        let mut ordered = self.with_predecessors(teammates)?;
        ordered.retain(|teammate| teammates.iter().any(|wanted| wanted.id == teammate.id));
        Ok(ordered)
    }

    /// Lists the given teammates and everyone that they are after, each behind those it is after.
    pub fn with_predecessors<'a>(
        &'a self,
        teammates: &[&'a Teammate],
    ) -> Result<Vec<&'a Teammate>> {
        let mut ordered = Vec::new();
        for teammate in teammates {
            self.visit(teammate, &mut Vec::new(), &mut ordered)?;
        }
        Ok(ordered)
    }

    /// Lists everyone that a teammate is after, directly or not, in order.
    pub fn before<'a>(&'a self, teammate: &'a Teammate) -> Result<Vec<&'a Teammate>> {
        let mut ordered = Vec::new();
        self.visit(teammate, &mut Vec::new(), &mut ordered)?;
        ordered.pop();
        Ok(ordered)
    }

    /// Adds a teammate to `ordered`, behind its predecessors. `trail` has the teammates that are
    /// waiting for this one, so meeting one of them again shows a cycle.
    fn visit<'a>(
        &'a self,
        teammate: &'a Teammate,
        trail: &mut Vec<&'a Name>,
        ordered: &mut Vec<&'a Teammate>,
    ) -> Result<()> {
        if let Some(start) = trail.iter().position(|name| **name == teammate.name) {
            let cycle = trail[start..]
                .iter()
                .copied()
                .chain([&teammate.name])
                .collect();
            return Err(StateProblem::AfterCycle { cycle }.into());
        }
        if ordered.iter().all(|done| done.id != teammate.id) {
            trail.push(&teammate.name);
            for predecessor in teammate.after.iter().filter_map(|name| self.find(name)) {
                self.visit(predecessor, trail, ordered)?;
            }
            trail.pop();
            ordered.push(teammate);
        }
        Ok(())
    }
}
