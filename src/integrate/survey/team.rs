//! The surveys of all of a team's repositories, made at one time.

use super::{Assessment, Survey};
use crate::error::Result;
use crate::names::Name;
use crate::system::processes::Callers;
use crate::team::{InRepository, Member, Snapshot, Team, mates_in};

/// A survey of each repository that is there, in their order.
pub struct TeamSurvey<'a> {
    pub team: &'a Team,
    pub surveys: Vec<Survey<'a>>,
}

impl<'a> TeamSurvey<'a> {
    /// Surveys these members, and all who share a target with one of them.
    pub fn around(
        now: &'a Snapshot,
        members: &[Member],
        callers: Callers,
    ) -> Result<TeamSurvey<'a>> {
        let surveys = now.team.in_all_at_once(|repository| {
            let mates = mates_in(members, repository);
            Survey::around(repository, now.state(repository), &mates, callers)
        })?;
        Ok(TeamSurvey {
            team: now.team,
            surveys,
        })
    }

    /// Goes on with the assessments of an earlier survey, which are still current.
    pub fn from_assessments(
        now: &'a Snapshot,
        all: Vec<Vec<Assessment>>,
    ) -> Result<TeamSurvey<'a>> {
        let mut surveys = Vec::new();
        for ((repository, state), assessments) in now.repositories().zip(all) {
            let survey = Survey::from_assessments(repository, state, assessments);
            surveys.push(survey.in_repository(repository)?);
        }
        Ok(TeamSurvey {
            team: now.team,
            surveys,
        })
    }

    pub fn into_assessments(self) -> Vec<Vec<Assessment>> {
        let surveys = self.surveys.into_iter();
        surveys.map(|survey| survey.assessments).collect()
    }

    /// Lists the assessment of each of a teammate's worktrees, with the survey that it is part of.
    pub fn worktrees_of(&self, name: &Name) -> Vec<(&Survey<'a>, &Assessment)> {
        self.surveys
            .iter()
            .filter_map(|survey| Some((survey, survey.find(name)?)))
            .collect()
    }

    /// Adds to these teammates all with unlanded work that one of them builds on, in any repository.
    pub fn with_prerequisites(&self, names: &[Name]) -> Result<Vec<Name>> {
        let mut all = names.to_vec();
        for name in names {
            for (survey, assessment) in self.worktrees_of(name) {
                for needed in survey.with_prerequisites(assessment)? {
                    if !all.contains(needed) {
                        all.push(needed.clone());
                    }
                }
            }
        }
        Ok(all)
    }

    /// Moves each teammate behind those whose commits it has, in any repository. The list comes in
    /// `after` order, which decides where two have merged each other.
    pub fn sources_first(&self, names: &[Name]) -> Result<Vec<Name>> {
        let mut waiting = Vec::new();
        for name in names {
            let mut sources = Vec::new();
            for (survey, assessment) in self.worktrees_of(name) {
                sources.extend(
                    survey
                        .sources(assessment)?
                        .into_iter()
                        .map(Assessment::name),
                );
            }
            waiting.push((name, sources));
        }
        Ok(super::behind_their_sources(waiting)
            .into_iter()
            .cloned()
            .collect())
    }
}
