//! The checks of `up` that compare a teammate as it is planned with the rest of the team.

use super::origin::TeammateConfigs;
use super::request::{Request, Setup};
use crate::error::{Error, Result};
use crate::hint::Hint;
use crate::ownership::{Mode, Pattern, Search};
use crate::problem::StartProblem;
use crate::store::{State, Teammate};
use crate::{command, config};

/// Tells whether `up` has changed what a teammate may write, or where and when its work lands.
pub fn has_new_duties(old: &Teammate, new: &Teammate) -> bool {
    old.rights.owned_patterns() != new.rights.owned_patterns()
        || old.rights.mode != new.rights.mode
        || old.rights.claims.len() != new.rights.claims.len()
        || old.after != new.after
        || old.target != new.target
}

/// Refuses a pattern that lies within another's claim. Claims outrank it, so it would give nothing.
pub fn check_unclaimed(
    state: &State,
    teammate: &Teammate,
    pattern: &Pattern,
    search: &mut Search,
) -> Result<()> {
    if teammate.rights.mode != Mode::Write || pattern.excludes() {
        return Ok(());
    }
    for other in state
        .peers(&teammate.target)
        .filter(|peer| peer.id != teammate.id)
    {
        for claim in &other.rights.claims {
            if search.is_inside(pattern, &claim.pattern)? {
                let problem = StartProblem::PatternWithinClaim {
                    name: &teammate.name,
                    pattern,
                    other: &other.name,
                    claim: &claim.pattern,
                };
                return Err(problem.into());
            }
        }
    }
    Ok(())
}

/// Lets a teammate start helpers on free files or on its own, and change nothing else.
pub fn check_caller(
    caller: &Teammate,
    before: &State,
    planned: &[&Teammate],
    request: &Request,
) -> Result<()> {
    let refuse = |action: &str| {
        let caller = &caller.name;
        let claim = format!("Files that nobody owns can be taken with `teamtree claim {caller}`.");
        Err(Error::from(StartProblem::ReservedForLead { caller, action }).hint(claim))
    };
    if !request.split.is_empty() {
        return refuse("deal files out");
    }
    let mut search = Search::new(before.case);
    for teammate in planned {
        let name = &teammate.name;
        if let Some(old) = before.by_id(teammate.id) {
            if has_new_duties(old, teammate) || matches!(request.setup, Setup::Command(_)) {
                return refuse(&format!("change {name}"));
            }
            continue;
        }
        if teammate.rights.mode != Mode::Write {
            continue;
        }
        if caller.rights.mode != Mode::Write {
            return refuse(&format!("start {name}, who writes"));
        }
        let policy = before.policy(&teammate.target);
        for pattern in teammate
            .rights
            .owns
            .iter()
            .filter(|pattern| !pattern.excludes())
        {
            let taken = policy.find_owned(&mut search, pattern, |owner| *owner != caller.name)?;
            if let Some((owner, path)) = taken {
                return refuse(&format!("give {owner}'s {path} to {name}"));
            }
        }
    }
    Ok(())
}

/// Returns a hint for each variable with the port of a teammate that is not up.
///
/// If the team file lists teammates and the name is not among them, it is a typo, and an error.
pub fn check_ports(
    state: &State,
    teammate: &Teammate,
    configs: &TeammateConfigs,
) -> Result<Vec<Hint>> {
    let mut hints = Vec::new();
    for (variable, template) in teammate.templates(state) {
        for name in &config::teammates_in(template) {
            if state.find(name).is_some() {
                continue;
            }
            if !configs.is_empty() && !configs.contains_key(name) {
                let known = configs.keys().map(|name| name.as_str()).collect();
                return Err(StartProblem::UnknownPort {
                    variable,
                    name,
                    known,
                }
                .into());
            }
            let text = format!("{variable} has the port of {name}, and is not set until you run");
            hints.push(Hint::run(text, command!["teamtree", "up", name]));
        }
    }
    Ok(hints)
}
