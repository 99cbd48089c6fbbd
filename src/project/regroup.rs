//! Moves and swaps parts between teammates, so that what changes together is in one share.
//!
//! No share becomes larger than the largest was, or smaller than the smallest.

use std::collections::BTreeSet;

/// One part of the code, and the share that it is in.
#[derive(Clone, Copy)]
pub struct Placed {
    pub size: usize,
    pub share: usize,
}

/// Each of the `commits` has the numbers of the parts that it changes.
pub fn regroup(parts: &mut [Placed], commits: &[BTreeSet<usize>]) {
    let commits = Vec::from_iter(commits.iter().filter(|touched| touched.len() > 1));
    let movers = BTreeSet::from_iter(commits.iter().copied().flatten().copied());
    let count = parts.iter().map(|part| part.share + 1).max().unwrap_or(0);
    let loads = |parts: &[Placed]| {
        let mut loads = vec![0; count];
        parts.iter().for_each(|part| loads[part.share] += part.size);
        loads
    };
    let fitting = |parts: &[Placed]| {
        let fits = |touched: &&&BTreeSet<usize>| {
            let mut shares = touched.iter().map(|part| parts[*part].share);
            shares
                .next()
                .is_some_and(|first| shares.all(|it| it == first))
        };
        commits.iter().filter(fits).count()
    };
    let first_loads = loads(parts);
    let (Some(&least), Some(&most)) = (first_loads.iter().min(), first_loads.iter().max()) else {
        return;
    };
    loop {
        let (before, now) = (fitting(parts), loads(parts));
        let mut best = (before, None);
        for (mover, to) in movers
            .iter()
            .flat_map(|it| (0..count).map(move |to| (*it, to)))
        {
            let from = parts[mover].share;
            let partners = (0..parts.len())
                .filter(|it| parts[*it].share == to)
                .map(Some);
            for partner in Vec::from_iter([None].into_iter().chain(partners)) {
                let back = partner.map_or(0, |it| parts[it].size);
                let size = parts[mover].size;
                let is_even = |load: usize| (least..=most).contains(&load);
                if from != to && is_even(now[from] + back - size) && is_even(now[to] + size - back)
                {
                    exchange(parts, (mover, to), partner);
                    let after = fitting(parts);
                    exchange(parts, (mover, from), partner);
                    if after > best.0 {
                        best = (after, Some(((mover, to), partner)));
                    }
                }
            }
        }
        match best.1 {
            Some((moved, partner)) => exchange(parts, moved, partner),
            None => return,
        }
    }
}

/// Moves a part to a share, and its partner to where it was.
fn exchange(parts: &mut [Placed], (mover, to): (usize, usize), partner: Option<usize>) {
    let from = std::mem::replace(&mut parts[mover].share, to);
    if let Some(partner) = partner {
        parts[partner].share = from;
    }
}
