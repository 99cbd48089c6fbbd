//! Decides who owns a file that the patterns of two teammates match.
//!
//! ```text
//! api   = "backend/"          `tests` lies strictly inside `api`, so it owns backend/tests/.
//! tests = "backend/tests/"
//!
//! api   = "backend/"          Neither lies inside the other, and both match backend/x.md.
//! docs  = "**/*.md"           The team is refused.
//! ```
//!
//! Comparing patterns is slow, so it is done once, when the team is planned. The answer is kept as
//! a rank in each pattern, and the guards only compare ranks.

use bstr::ByteSlice;

use super::pattern::{Outline, Pattern};
use super::policy::{Mode, Rights};
use super::search::Search;
use crate::error::{Error, Result};
use crate::limits;
use crate::names::Name;
use crate::paths::RepoPath;
use crate::spelling::Case;

/// Where a pattern is: the index of its teammate, and its index in that teammate's `owns`.
#[derive(Clone, Copy)]
struct Position {
    member: usize,
    index: usize,
}

/// Two patterns of different teammates, of which one lies strictly inside the other.
struct Nesting {
    inner: Position,
    outer: Position,
}

/// A pattern that gives files to a teammate.
struct Rule<'a> {
    position: Position,
    owner: &'a Name,
    pattern: &'a Pattern,
    outline: Outline<'a>,
    /// The owner's whole list, whose `!` patterns take files away again.
    owns: &'a [Pattern],
}

/// Ranks the patterns of the teammates that share a target, or refuses their overlap.
pub fn rank(team: &mut [(&Name, &mut Rights)], shared: &[&[Pattern]], case: Case) -> Result<()> {
    let owned_count: usize = team.iter().map(|(_, rights)| rights.owns.len()).sum();
    let shared_count: usize = shared.iter().map(|list| list.len()).sum();
    let total = owned_count + shared_count;
    if total > limits::PATTERNS {
        return Err(Error::usage(format!(
            "{total} patterns are more than the limit of {}",
            limits::PATTERNS
        )));
    }
    let nestings = find_nestings(&rules_of(team), shared, case)?;
    for (_, rights) in team.iter_mut() {
        for pattern in &mut rights.owns {
            pattern.rank = 0;
        }
    }
    // No pattern lies strictly inside itself, however indirectly, so the ranks stop rising.
    let mut has_risen = true;
    while has_risen {
        has_risen = false;
        for Nesting { inner, outer } in &nestings {
            let (_, outer_rights) = &team[outer.member];
            let outer_rank = outer_rights.owns[outer.index].rank;
            let (_, inner_rights) = &mut team[inner.member];
            let inner = &mut inner_rights.owns[inner.index];
            if inner.rank <= outer_rank {
                inner.rank = outer_rank + 1;
                has_risen = true;
            }
        }
    }
    Ok(())
}

fn rules_of<'a>(team: &'a [(&Name, &mut Rights)]) -> Vec<Rule<'a>> {
    let mut rules = Vec::new();
    for (member, (owner, rights)) in team.iter().enumerate() {
        for (index, pattern) in rights.owns.iter().enumerate() {
            if rights.mode == Mode::Write && !pattern.excludes() {
                rules.push(Rule {
                    position: Position { member, index },
                    owner,
                    pattern,
                    outline: pattern.outline(),
                    owns: &rights.owns,
                });
            }
        }
    }
    rules
}

/// Compares each pair of rules that match a common file, and fails at one that is not nested.
fn find_nestings(rules: &[Rule], shared: &[&[Pattern]], case: Case) -> Result<Vec<Nesting>> {
    let shared_patterns: Vec<&Pattern> = shared.iter().copied().flatten().collect();
    let is_unshared = |path: &RepoPath| {
        shared
            .iter()
            .all(|list| Pattern::find_in(list, path, case).is_none())
    };
    let mut search = Search::new(case);
    let mut nestings = Vec::new();
    for (index, one) in rules.iter().enumerate() {
        for other in &rules[index..] {
            if one.position.member == other.position.member
                || !one.outline.may_meet(other.outline, case)
            {
                continue;
            }
            let both = [one.pattern, other.pattern];
            let excluded = exclusions(one, other);
            let Some(path) = search.find(&both, &excluded, &shared_patterns, &is_unshared)? else {
                continue;
            };
            let one_is_inside = search.is_inside(one.pattern, other.pattern)?;
            let other_is_inside = search.is_inside(other.pattern, one.pattern)?;
            let (inner, outer) = match (one_is_inside, other_is_inside) {
                (true, false) => (one, other),
                (false, true) => (other, one),
                (true, true) => {
                    return Err(overlap_error(one, other, path, case).hint(
                        "Give it to one of them, or list it under `shared` in teamtree.toml.",
                    ));
                }
                (false, false) => {
                    let hints = [how_to_leave(one, other), how_to_leave(other, one)];
                    return Err(overlap_error(one, other, path, case).hints(hints));
                }
            };
            nestings.push(Nesting {
                inner: inner.position,
                outer: outer.position,
            });
        }
    }
    Ok(nestings)
}

fn exclusions<'a>(one: &Rule<'a>, other: &Rule<'a>) -> Vec<&'a Pattern> {
    let all = one.owns.iter().chain(other.owns);
    all.filter(|pattern| pattern.excludes()).collect()
}

fn how_to_leave(loser: &Rule, winner: &Rule) -> String {
    format!(
        "To leave those files to {}, add \"!{}\" to the `owns` of {}.",
        winner.owner, winner.pattern, loser.owner
    )
}

fn overlap_error(one: &Rule, other: &Rule, shortest: RepoPath, case: Case) -> Error {
    // The shortest example is often `backend/.spec.ts`, and `backend/x.spec.ts` reads better.
    let named = RepoPath::new(shortest.as_bytes().replace("/.", "/x."));
    let fits = |pattern: &Pattern| pattern.matches(&named, case);
    let is_example =
        fits(one.pattern) && fits(other.pattern) && !exclusions(one, other).into_iter().any(fits);
    let example = if is_example { named } else { shortest };
    Error::ownership(format!(
        "{}'s `{}` and {}'s `{}` overlap: both match {example}",
        one.owner, one.pattern, other.owner, other.pattern
    ))
}
