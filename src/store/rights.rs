//! Reads and changes what the state says about who may write which file.
//!
//! The rules themselves are in [`crate::ownership`], which knows nothing of the state.

use jiff::Timestamp;

use super::{RemoteTeammate, State, TargetMove, TeamSettings, Teammate};
use crate::error::Result;
use crate::names::{Branch, Name};
use crate::ownership::{self, Claim, Origin, Pattern, Policy};

impl State {
    /// Lists the `shared` patterns of each team that has a teammate on this target.
    fn shared_patterns(&self, target: &Option<Branch>) -> Vec<&[Pattern]> {
        let takes_part = |team_settings: &&TeamSettings| {
            self.peers(target).any(|teammate| {
                teammate.team == team_settings.team && teammate.lead == team_settings.lead
            })
        };
        self.teams
            .iter()
            .filter(takes_part)
            .map(TeamSettings::current_shared)
            .collect()
    }

    /// Returns the rules that say who may write what among the teammates of a target.
    pub fn policy(&self, target: &Option<Branch>) -> Policy<'_> {
        let members = self
            .peers(target)
            .map(|teammate| (&teammate.name, &teammate.rights))
            .collect();
        let mut elsewhere = Vec::new();
        let asks_remote = |teammate: &Teammate| self.settings(teammate).remote_ownership;
        if let Some(branch) = target
            && self.peers(target).any(asks_remote)
        {
            for colleague in self.colleagues(branch) {
                elsewhere.push((&colleague.name, colleague.who.as_str(), &colleague.rights));
            }
        }
        let mut policy = Policy::new(members, self.shared_patterns(target), self.case);
        policy.elsewhere = elsewhere;
        policy
    }

    /// Lists the teammates of other clones that hold files on this target.
    pub fn colleagues<'a>(&'a self, target: &Branch) -> impl Iterator<Item = &'a RemoteTeammate> {
        let now = Timestamp::now();
        self.colleagues
            .iter()
            .filter(move |colleague| colleague.target == *target && colleague.lapses() > now)
    }

    /// Decides who gets the files on which the patterns of a target's teammates overlap. It must
    /// run after any change to their `owns`.
    pub fn rank(&mut self, target: &Option<Branch>) -> Result<()> {
        let shared: Vec<Vec<Pattern>> = self
            .shared_patterns(target)
            .into_iter()
            .map(<[Pattern]>::to_vec)
            .collect();
        let peers = self
            .teammates
            .iter_mut()
            .filter(|teammate| teammate.target == *target);
        let mut team: Vec<_> = peers
            .map(|teammate| (&teammate.worktree.name, &mut teammate.rights))
            .collect();
        ownership::rank(
            &mut team,
            &shared.iter().map(Vec::as_slice).collect::<Vec<_>>(),
            self.case,
        )
    }

    /// Records claims that outrank all before them.
    pub fn grant(
        &mut self,
        name: &Name,
        patterns: impl IntoIterator<Item = Pattern>,
        origin: Origin,
    ) -> Result<()> {
        let order = self
            .teammates()
            .flat_map(|teammate| &teammate.rights.claims)
            .map(|claim| claim.order + 1)
            .max()
            .unwrap_or(0);
        let claims = &mut self.get_mut(name)?.rights.claims;
        for pattern in patterns {
            claims.push(Claim {
                pattern,
                origin,
                order,
            });
        }
        Ok(())
    }

    /// Ends the shares, and the claims by writing, of the teammates whose work this move has landed.
    pub fn end_passing_rights(&mut self, change: &TargetMove) {
        let Some(operation) = self
            .operations
            .iter_mut()
            .rfind(|operation| operation.moves.contains(change))
        else {
            return;
        };
        for teammate in &mut self.teammates {
            let has_landed = teammate.target.as_ref() == Some(&change.branch)
                && operation
                    .landed
                    .iter()
                    .any(|(name, _)| *name == teammate.name);
            if has_landed && !teammate.rights.shares.is_empty() {
                let shares = std::mem::take(&mut teammate.rights.shares);
                operation.ended_shares.push((teammate.name.clone(), shares));
            }
            let has_ended = |claim: &mut Claim| has_landed && claim.origin == Origin::Written;
            for claim in teammate.rights.claims.extract_if(.., has_ended) {
                operation
                    .ended_claims
                    .push((teammate.worktree.name.clone(), claim.pattern));
            }
        }
    }
}
