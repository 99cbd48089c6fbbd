//! Decides overlap once, at planning, and leaves the answer in each pattern's rank.
//!
//! Where two teammates' patterns meet, one must lie strictly inside the other and outranks it. The
//! guards then only compare ranks.

use bstr::ByteSlice;

use super::glob::Case;
use super::pattern::Pattern;
use super::policy::{Mode, Rights};
use super::search::Search;
use crate::error::{Error, Result};
use crate::limits;
use crate::names::Name;
use crate::paths::RepoPath;

/// A pattern, by the numbers of its teammate and of its place in `owns`.
type Place = (usize, usize);

/// Ranks the patterns of the teammates that share a target, or refuses their overlap.
pub fn rank(team: &mut [(&Name, &mut Rights)], shared: &[&[Pattern]], case: Case) -> Result<()> {
    let total = team
        .iter()
        .map(|(_, rights)| rights.owns.len())
        .chain(shared.iter().map(|list| list.len()))
        .sum::<usize>();
    if total > limits::PATTERNS {
        return Err(Error::usage(format!(
            "{total} patterns are more than the limit of {}",
            limits::PATTERNS
        )));
    }
    let nested = nested_pairs(team, shared, case)?;
    team.iter_mut()
        .flat_map(|(_, rights)| &mut rights.owns)
        .for_each(|pattern| pattern.rank = 0);
    // Strict containment has no cycles, so this settles.
    let mut settled = false;
    while !settled {
        settled = true;
        for &(inner, outer) in &nested {
            let least = team[outer.0].1.owns[outer.1].rank + 1;
            let rank = &mut team[inner.0].1.owns[inner.1].rank;
            settled &= *rank >= least;
            *rank = least.max(*rank);
        }
    }
    Ok(())
}

/// Each pair of patterns that meet, the narrower first.
fn nested_pairs(
    team: &[(&Name, &mut Rights)],
    shared: &[&[Pattern]],
    case: Case,
) -> Result<Vec<(Place, Place)>> {
    let mut rules = Vec::new();
    for (member, (_, rights)) in team
        .iter()
        .enumerate()
        .filter(|(_, (_, rights))| rights.mode == Mode::Write)
    {
        let including = rights
            .owns
            .iter()
            .enumerate()
            .filter(|(_, pattern)| !pattern.excludes());
        rules.extend(
            including.map(|(number, pattern)| ((member, number), pattern, pattern.outline())),
        );
    }
    let watched: Vec<&Pattern> = shared.iter().copied().flatten().collect();
    let is_unshared = |path: &RepoPath| {
        shared
            .iter()
            .all(|list| Pattern::find_in(list, path, case).is_none())
    };
    let (mut search, mut nested) = (Search::new(case), Vec::new());
    for (index, &(here, a, outline)) in rules.iter().enumerate() {
        let rivals = rules[index..]
            .iter()
            .filter(|(there, _, other)| there.0 != here.0 && outline.may_meet(*other, case));
        for &(there, b, _) in rivals {
            let both = team[here.0].1.owns.iter().chain(&team[there.0].1.owns);
            let excluded: Vec<&Pattern> = both.filter(|pattern| pattern.excludes()).collect();
            let Some(path) = search.find(&[a, b], &excluded, &watched, &is_unshared)? else {
                continue;
            };
            let is_example = |path: &RepoPath| {
                a.matches(path, case)
                    && b.matches(path, case)
                    && !excluded.iter().any(|p| p.matches(path, case))
            };
            let refusal = || {
                overlap(
                    (team[here.0].0, a),
                    (team[there.0].0, b),
                    &lifelike(&path, is_example),
                )
            };
            match (search.is_inside(a, b)?, search.is_inside(b, a)?) {
                (true, false) => nested.push((here, there)),
                (false, true) => nested.push((there, here)),
                (true, true) => {
                    return Err(refusal().hint(
                        "Give it to one of them, or list it under `shared` in teamtree.toml.",
                    ));
                }
                (false, false) => {
                    let cede = |loser: Place, winner: Place, pattern: &Pattern| {
                        format!(
                            "To leave those files to {}, add to the `owns` of {}: \"!{pattern}\"",
                            team[winner.0].0, team[loser.0].0
                        )
                    };
                    return Err(refusal().hints([cede(here, there, b), cede(there, here, a)]));
                }
            }
        }
    }
    Ok(nested)
}

fn overlap(a: (&Name, &Pattern), b: (&Name, &Pattern), example: &RepoPath) -> Error {
    Error::ownership(format!(
        "{}'s `{}` and {}'s `{}` overlap: both match {example}",
        a.0, a.1, b.0, b.1
    ))
}

/// The shortest example is often `backend/.spec.ts`; `backend/x.spec.ts` reads better.
fn lifelike(path: &RepoPath, is_example: impl Fn(&RepoPath) -> bool) -> RepoPath {
    let named = RepoPath::new(path.as_bytes().replace("/.", "/x."));
    if is_example(&named) {
        named
    } else {
        path.clone()
    }
}
