//! Everything that `up` decides and checks before its first change.

use super::roles::{assign, deal, roster};
use super::{Change, Request, origin};
use crate::carry::CarryPlan;
use crate::checkout::{self, Lead};
use crate::error::{Error, Result};
use crate::git::Oid;
use crate::integrate::check_nothing_stranded;
use crate::integrate::recover::needs_recovery;
use crate::names::{Branch, Id, Name};
use crate::ownership::{Case, Mode, Pattern, Search};
use crate::patterns::Reader;
use crate::store::{Crew, Import, Phase, State, Teammate};
use crate::text;
use crate::workspace::Workspace;

pub struct Plan {
    pub before: State,
    pub after: State,
    pub crew: Crew,
    pub lead: Lead,
    pub carry_plan: CarryPlan,
    pub base: Oid,
    /// A target that `--into` names and that does not exist yet.
    pub new_target: Option<Branch>,
    changes: Vec<(Id, Change)>,
    pub hints: Vec<String>,
}

impl Plan {
    /// `lead` saves a second look at the lead checkout.
    pub fn make(
        ws: &Workspace,
        before: &State,
        request: &Request,
        lead: Option<Lead>,
    ) -> Result<Plan> {
        let repo = ws.repo()?;
        let (team, location) = origin::team_and_lead(ws, before, request)?;
        let (mut crew, declared) = origin::crew(ws, before, request, team, &location.top)?;
        let recorded = before.find_crew(&crew.team, &crew.lead);
        let into = request
            .into
            .clone()
            .or(crew.settings.into.as_deref().map(Branch::new));
        let (base, target) =
            origin::base_and_target(repo, &location, request.base.as_deref(), into.as_ref())?;
        // A base that is ahead of its target was chosen to land with the work.
        let target_tip = target
            .as_ref()
            .map(|target| repo.tip(target))
            .transpose()?
            .flatten();
        let is_on_target = target.is_some() && repo.contains(target_tip.unwrap_or(base), base)?;
        let root = origin::root(&location, &crew.settings)?;
        let roster = roster(before, request, &crew, &declared)?;
        let (lead, config) = rayon::join(
            || lead.map_or_else(|| Lead::inspect(&location, base), Ok),
            || repo.config(),
        );
        let (lead, mut after) = (lead?, before.clone());
        let carry_plan = if request.no_carry {
            CarryPlan::default()
        } else {
            lead.plan_carry(&crew.settings.carry)?
        };

        after.case = if config?.is_on("core.ignorecase") {
            Case::Ignored
        } else {
            Case::Sensitive
        };
        let reader = Reader::new(repo, base, after.case);
        crew.shared = reader.parse_all(&crew.settings.shared, &crew.shared)?;
        if recorded.is_none() {
            crew.left_behind = lead
                .status
                .changes
                .iter()
                .map(|change| crew.stamp(&change.path))
                .collect();
        }

        after.set_crew(crew.clone());
        let is_retargeted = request.into.is_some()
            || recorded.is_some_and(|old| old.settings.into != crew.settings.into);
        for (name, patterns) in &roster {
            let old = before.find(name);
            let mut mate = match old {
                Some(old) if old.team != crew.team || old.lead != crew.lead => {
                    return Err(belongs_elsewhere(old));
                }
                Some(old) => Teammate {
                    target: into
                        .clone()
                        .filter(|_| is_retargeted)
                        .or(old.target.clone()),
                    ..old.clone()
                },
                // The run that is to make it gets its id only once the plan holds.
                None => Teammate {
                    target: target.clone(),
                    imports: is_on_target
                        .then_some(Import {
                            commit: base,
                            onto: None,
                        })
                        .into_iter()
                        .collect(),
                    purpose: request.purpose(),
                    ..Teammate::new(crate::store::Worktree {
                        carries: !request.no_carry,
                        ..crate::store::Worktree::new(
                            name,
                            &crew,
                            &root,
                            base,
                            Id::random(),
                            &after,
                        )
                    })
                },
            };
            assign(
                &mut mate,
                declared.get(name),
                patterns,
                request,
                roster.len(),
                &reader,
            )?;
            match old {
                Some(old) => *after.by_id_mut(old.id)? = mate,
                None => {
                    checkout::check_free(ws, &after, &mate).map(|()| after.teammates.push(mate))?
                }
            }
        }
        let is_known = |name: &&Name| after.find(name).is_some() || declared.contains_key(*name);
        request
            .after
            .iter()
            .find(|name| !is_known(name))
            .map_or(Ok(()), |name| Err(after.unknown(name)))?;

        let new_target = into.filter(|into| {
            after
                .teammates()
                .any(|mate| mate.target.as_ref() == Some(into))
                && matches!(repo.tip(into), Ok(None))
        });
        let mut plan = Plan {
            before: before.clone(),
            after,
            crew,
            lead,
            carry_plan,
            base,
            new_target,
            changes: Vec::new(),
            hints: Vec::new(),
        };
        plan.settle_ownership(ws, &roster.keys().collect::<Vec<_>>(), request, &reader)?;
        Ok(plan)
    }

    fn settle_ownership(
        &mut self,
        ws: &Workspace,
        names: &[&Name],
        request: &Request,
        reader: &Reader,
    ) -> Result<()> {
        let mates: Vec<&Teammate> = names
            .iter()
            .map(|name| self.after.get(name))
            .collect::<Result<_>>()?;
        self.after.in_order(&mates)?;
        let mut targets: Vec<Option<Branch>> = self
            .after
            .team(&self.crew.team)
            .map(|mate| mate.target.clone())
            .collect();
        targets.extend(
            names
                .iter()
                .filter_map(|name| self.before.find(name))
                .map(|mate| mate.target.clone()),
        );
        targets.sort();
        targets.dedup();
        targets
            .iter()
            .try_for_each(|target| self.after.rank(target))?;
        request.split.iter().try_for_each(|pattern| {
            deal(&mut self.after, names, &reader.parse(pattern)?, reader)
        })?;

        let mut search = Search::new(self.after.case);
        for name in names {
            let (old, mate) = (self.before.find(name), self.after.get(name)?);
            let change = match old {
                None => Change::Created,
                Some(old) if matches!(old.phase, Phase::SettingUp { by } if !ws.is_alive(by)) => {
                    Change::Resumed
                }
                Some(old) if duties(old) == duties(mate) => Change::Unchanged,
                Some(_) => Change::Updated,
            };
            self.changes.push((mate.id, change));
            if old.is_some_and(|old| old.is_ready())
                && !ws
                    .admin(mate)
                    .is_ok_and(|admin| admin.is_linked_from(&mate.path))
            {
                return Err(Error::failed(format!(
                    "{name}'s worktree is no longer at {}",
                    mate.path
                ))
                .hint("To mend it: teamtree doctor --fix"));
            } else if old.is_some() && request.base.is_some() && mate.base != self.base {
                self.hints.push(format!(
                    "{name} was there already, and keeps its base {}.",
                    mate.base.short()
                ));
            }
            let is_new = |pattern: &&Pattern| {
                old.is_none_or(|old| {
                    old.rights
                        .owns
                        .iter()
                        .all(|known| known.text != pattern.text)
                })
            };
            for pattern in mate.rights.owns.iter().filter(is_new) {
                check_unclaimed(&self.after, mate, pattern, &mut search)?;
                if self.hints.len() < text::LISTED {
                    self.hints.extend(
                        reader
                            .doubt(pattern)?
                            .map(|doubt| format!("{name}'s {doubt}")),
                    );
                }
            }
        }
        self.check_caller(ws, request)?;
        let has_new_rights = self
            .with(Change::Created)
            .any(|mate| mate.rights.mode == Mode::Write && !mate.rights.claims_by_writing());
        let has_new_shared = self
            .before
            .find_crew(&self.crew.team, &self.crew.lead)
            .is_some_and(|old| old.shared != self.crew.shared);
        if has_new_rights
            || has_new_shared
            || self
                .with(Change::Updated)
                .chain(self.with(Change::Resumed))
                .next()
                .is_some()
        {
            check_nothing_stranded(
                ws,
                &self.before,
                &self.after,
                &targets.iter().collect::<Vec<_>>(),
            )?;
        }
        Ok(())
    }

    /// A teammate may start helpers, on free files or its own. It may change nobody's rights.
    fn check_caller(&self, ws: &Workspace, request: &Request) -> Result<()> {
        let Some(caller) = ws.caller(&self.before) else {
            return Ok(());
        };
        let refuse = |what: String| {
            Err(Error::ownership(format!(
                "{} is a teammate, and only the lead can {what}",
                caller.name
            ))
            .hint(format!(
                "To take files that nobody owns: teamtree claim {} PATTERN",
                caller.name
            )))
        };
        let is_changed = |(mate, _): &(&Teammate, Change)| {
            self.before
                .by_id(mate.id)
                .is_some_and(|old| duties(old) != duties(mate))
        };
        if let Some((mate, _)) = self.members().find(is_changed) {
            return refuse(format!("change {}", mate.name));
        } else if !request.split.is_empty() {
            return refuse("deal files out".into());
        }
        let mut search = Search::new(self.after.case);
        for mate in self
            .with(Change::Created)
            .filter(|mate| mate.rights.mode == Mode::Write)
        {
            if caller.rights.mode != Mode::Write {
                return refuse(format!("start {}, who writes", mate.name));
            }
            for pattern in mate
                .rights
                .owns
                .iter()
                .filter(|pattern| !pattern.excludes())
            {
                if let Some((owner, path)) =
                    self.before
                        .policy(&mate.target)
                        .find_owned(&mut search, pattern, |name| *name != caller.name)?
                {
                    return refuse(format!("give {owner}'s {path} to {}", mate.name));
                }
            }
        }
        Ok(())
    }

    pub fn members(&self) -> impl Iterator<Item = (&Teammate, Change)> {
        self.changes
            .iter()
            .filter_map(|(id, change)| Some((self.after.by_id(*id)?, *change)))
    }

    pub fn with(&self, change: Change) -> impl Iterator<Item = &Teammate> {
        self.members()
            .filter(move |member| member.1 == change)
            .map(|(mate, _)| mate)
    }

    /// A named teammate that another run is making or removing, unless that run is waiting for us.
    pub fn held_elsewhere(&self, ws: &Workspace) -> Option<&Name> {
        let parent = ws
            .caller(&self.before)
            .and_then(|caller| caller.phase.run());
        let is_held = |mate: &&Teammate| {
            needs_recovery(ws, &self.before, mate)
                || mate
                    .phase
                    .run()
                    .is_some_and(|run| Some(run) != parent && ws.is_alive(run))
        };
        self.members()
            .filter_map(|(mate, _)| self.before.by_id(mate.id))
            .find(is_held)
            .map(|mate| &mate.name)
    }
}

/// Claims outrank `owns`, so a pattern that lies within another's claim would give nothing.
fn check_unclaimed(
    state: &State,
    mate: &Teammate,
    pattern: &Pattern,
    search: &mut Search,
) -> Result<()> {
    let others = state.peers(&mate.target).filter(|other| {
        other.id != mate.id && mate.rights.mode == Mode::Write && !pattern.excludes()
    });
    for (other, claim) in others.flat_map(|other| {
        other
            .rights
            .claims
            .iter()
            .map(move |claim| (&other.name, &claim.pattern))
    }) {
        if search.is_inside(pattern, claim)? {
            return Err(Error::ownership(format!(
                "{}'s `{pattern}` lies within `{claim}`, which {other} has claimed",
                mate.name
            ))
            .hint(format!(
                "To free it: teamtree unclaim {other} {}",
                text::quote(&claim.text)
            )));
        }
    }
    Ok(())
}

/// What `up` can change in a teammate.
fn duties(mate: &Teammate) -> impl PartialEq {
    let owns: Vec<&str> = mate
        .rights
        .owns
        .iter()
        .map(|pattern| pattern.text.as_str())
        .collect();
    (
        owns,
        mate.rights.mode,
        mate.rights.claims.len(),
        &mate.after,
        &mate.target,
    )
}

fn belongs_elsewhere(mate: &Teammate) -> Error {
    let team = mate
        .team
        .as_ref()
        .map_or("the unlabelled team".into(), |team| {
            format!("the team {team}")
        });
    Error::usage(format!(
        "the name {} is taken by a teammate of {team}, led from {}",
        mate.name, mate.lead
    ))
    .hint("Choose another name.")
}
