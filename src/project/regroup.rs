//! Moves and swaps parts between teammates, so that what changes together is in one share.
//!
//! No share becomes larger than the largest was, or smaller than the smallest.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

/// One part of the code, and the share that it is in.
#[derive(Clone, Copy)]
pub struct Placed {
    pub size: usize,
    pub share: usize,
}

/// The move of one part to another share.
#[derive(Clone, Copy)]
struct Exchange {
    mover: usize,
    to: usize,
    /// The part that goes the other way, in a swap.
    partner: Option<usize>,
}

/// Makes the best exchange again and again, until none makes more commits fit in one share.
///
/// Each of the `commits` has the numbers of the parts that it changes.
pub fn regroup(parts: &mut [Placed], commits: &[BTreeSet<usize>]) {
    let commits: Vec<_> = commits.iter().filter(|touched| touched.len() > 1).collect();
    let share_count = parts.iter().map(|part| part.share + 1).max().unwrap_or(0);
    let first_loads = loads(parts, share_count);
    let (Some(&least), Some(&most)) = (first_loads.iter().min(), first_loads.iter().max()) else {
        return;
    };
    let search = Search {
        movers: commits.iter().copied().flatten().copied().collect(),
        commits,
        share_count,
        allowed_loads: least..=most,
    };
    while let Some(exchange) = search.best_exchange(parts) {
        exchange.apply(parts);
    }
}

/// What stays the same while parts are exchanged.
struct Search<'a> {
    /// The commits that change more than one part.
    commits: Vec<&'a BTreeSet<usize>>,
    /// The parts that those commits change.
    movers: BTreeSet<usize>,
    share_count: usize,
    allowed_loads: RangeInclusive<usize>,
}

impl Search<'_> {
    /// Finds the exchange that makes the most commits fit, if any is better than none.
    ///
    /// Each exchange is tried on `parts` and then undone.
    fn best_exchange(&self, parts: &mut [Placed]) -> Option<Exchange> {
        let mut most_fitting = self.count_fitting(parts);
        let mut best = None;
        for exchange in self.allowed_exchanges(parts) {
            let way_back = Exchange {
                to: parts[exchange.mover].share,
                ..exchange
            };
            exchange.apply(parts);
            let fitting = self.count_fitting(parts);
            way_back.apply(parts);
            if fitting > most_fitting {
                most_fitting = fitting;
                best = Some(exchange);
            }
        }
        best
    }

    /// Lists the moves and swaps after which both shares still have an allowed load.
    fn allowed_exchanges(&self, parts: &[Placed]) -> Vec<Exchange> {
        let loads = loads(parts, self.share_count);
        let mut exchanges = Vec::new();
        for &mover in &self.movers {
            let Placed { size, share: from } = parts[mover];
            for to in (0..self.share_count).filter(|share| *share != from) {
                let partners = (0..parts.len()).filter(|part| parts[*part].share == to);
                for partner in [None].into_iter().chain(partners.map(Some)) {
                    let partner_size = partner.map_or(0, |part| parts[part].size);
                    if self
                        .allowed_loads
                        .contains(&(loads[from] + partner_size - size))
                        && self
                            .allowed_loads
                            .contains(&(loads[to] + size - partner_size))
                    {
                        exchanges.push(Exchange { mover, to, partner });
                    }
                }
            }
        }
        exchanges
    }

    /// Counts the commits whose parts are all in one share.
    fn count_fitting(&self, parts: &[Placed]) -> usize {
        let fits = |touched: &BTreeSet<usize>| {
            let mut shares = touched.iter().map(|part| parts[*part].share);
            shares
                .next()
                .is_some_and(|first| shares.all(|share| share == first))
        };
        self.commits.iter().filter(|touched| fits(touched)).count()
    }
}

impl Exchange {
    fn apply(self, parts: &mut [Placed]) {
        let from = std::mem::replace(&mut parts[self.mover].share, self.to);
        if let Some(partner) = self.partner {
            parts[partner].share = from;
        }
    }
}

/// Adds up the sizes of the parts in each share.
fn loads(parts: &[Placed], share_count: usize) -> Vec<usize> {
    let mut loads = vec![0; share_count];
    for part in parts {
        loads[part.share] += part.size;
    }
    loads
}
