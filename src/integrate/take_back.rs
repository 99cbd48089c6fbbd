//! Finds what a bad commit has undone besides the files that its teammate may not write.
//!
//! ```text
//! main      A---L        web has squashed with `git reset --soft main`. So S has the files of W,
//!            \   \       and undoes all of L: in api's files, and in the shared ones too.
//! web         W   S
//! ```
//!
//! The gate sees only api's files. The rest comes back by a merge from where S really started.

use std::collections::BTreeMap;

use super::{Assessment, Survey};
use crate::error::Result;
use crate::git::{Entry, Oid};
use crate::paths::RepoPath;

/// Returns the versions that the teammate's files have without that damage, where they differ.
///
/// If the teammate has changed the very lines that it undid, the whole file goes back.
pub fn without_damage(
    survey: &Survey,
    assessment: &Assessment,
    forbidden: &[RepoPath],
) -> Result<BTreeMap<RepoPath, Option<Entry>>> {
    let (repo, merger) = (survey.history.repo, &survey.history.merger);
    let mate = assessment.mate();
    let work = assessment.work()?;
    let mut mended = work.tip;
    for commit in work.commits_to_land() {
        // Of a merge, it is the other side that may have been undone.
        let Some(&before) = repo.parents(commit)?.last() else {
            continue;
        };
        let changed = repo.changed_paths(before, commit)?;
        if !changed.iter().any(|path| forbidden.contains(path)) {
            continue;
        }
        let Some(start) = real_start(survey, assessment, [before, commit], forbidden)? else {
            continue;
        };
        let right = favouring(survey, assessment, [start, commit, before])?;
        mended = favouring(survey, assessment, [commit, mended, right])?;
    }
    // Only what the target has is put back. The rest is for the teammate to decide.
    let mut versions = BTreeMap::new();
    for path in repo.changed_paths(work.tip, mended)? {
        let base = merger.base(work.context.commit, work.tip, &mate.lead)?;
        if repo.file_entry(base, &path)? != repo.file_entry(work.tip, &path)? {
            versions.insert(path.clone(), repo.file_entry(mended, &path)?);
        }
    }
    Ok(versions)
}

/// Merges from a base, and takes the second side's version of each file that conflicts.
fn favouring(
    survey: &Survey,
    assessment: &Assessment,
    [base, one, other]: [Oid; 3],
) -> Result<Oid> {
    let repo = survey.history.repo;
    let merged = survey
        .history
        .merger
        .merge_from(base, one, other, &assessment.mate().lead)?;
    let mut versions = BTreeMap::new();
    for path in merged.conflicts.into_iter().chain(merged.to_regenerate) {
        let version = repo.file_entry(other, &path)?;
        versions.insert(path, version);
    }
    repo.throwaway(repo.with_entries(merged.tree, &versions)?, &[])
}

/// Finds the state of others' work that a commit's files come from, if that is older than `before`.
///
/// The candidates are where the branch has stood, and `before` without one of its commits. The
/// nearest one counts if it accounts for some of the forbidden changes.
fn real_start(
    survey: &Survey,
    assessment: &Assessment,
    [before, commit]: [Oid; 2],
    forbidden: &[RepoPath],
) -> Result<Option<Oid>> {
    let history = &survey.history;
    let (repo, merger) = (history.repo, &history.merger);
    let mate = assessment.mate();
    let mut candidates = Vec::new();
    for tip in history.tips_of(mate)? {
        if !repo.contains(tip, commit)? && !merger.bases(before, tip)?.is_empty() {
            candidates.push([tip, merger.base(before, tip, &mate.lead)?]);
        }
    }
    let since_base = repo.commits_only_in(before, &[mate.base])?;
    for undone in repo.commits_touching(&since_base, |path| forbidden.contains(path))? {
        let earlier = repo.parents(undone)?[0];
        let without = favouring(survey, assessment, [undone, before, earlier])?;
        candidates.extend([[earlier, earlier], [without, without]]);
    }

    let count_forbidden = |from: Oid| -> Result<usize> {
        let changed = repo.changed_paths(from, commit)?;
        Ok(changed.iter().filter(|it| forbidden.contains(it)).count())
    };
    let mut nearest = None;
    for [state, start] in candidates {
        let distance = (
            count_forbidden(start)?,
            repo.changed_paths(state, commit)?.len(),
        );
        if distance.0 < count_forbidden(before)?
            && nearest.is_none_or(|(least, _)| distance < least)
        {
            nearest = Some((distance, start));
        }
    }
    Ok(nearest.map(|(_, start)| start))
}
