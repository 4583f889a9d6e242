//! The sampling rule: Algorithm R for each stratum and class, on one mulberry32 stream.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u8x64};

use crate::error::Fault;
use crate::kept::Kept;
use crate::mulberry::Mulberry32;

/// So many rows are passed over at once when none of the next draws can win.
const RUN: usize = 64;
const PERIOD: u64 = 1 << 32;
/// The verdicts of valid rows: negative, positive and unlabelled.
pub const CLASSES: usize = 3;
/// The stratum of the rows that fail a filter, and that of all rows if they are given none.
const FILTERED: usize = 0;
const ONLY: usize = 1;

/// What the reservoirs are asked for. `amlfast/engine/protocol.py` explains each field.
#[derive(Default)]
pub struct Draw {
    pub seed: u32,
    pub capacity: [u32; CLASSES],
    pub max_bytes: usize,
    pub balanced: bool,
    pub stratified: bool,
    pub excluded: Vec<u64>,
}

/// The rows of one class in one stratum.
#[derive(Default)]
struct Pool {
    seen: u64,
    /// With none, its rows are counted and draw nothing.
    capacity: u64,
    excluded: u64,
    /// Places in `Kept`.
    slots: Vec<u32>,
}

struct Win {
    row: usize,
    pool: usize,
    slot: usize,
}

/// The end of a draw. The counts are by stratum and then by class.
#[derive(Debug)]
pub struct Winners {
    pub rows: Kept,
    /// For each row of the sample, its place in `rows`.
    pub order: Vec<u32>,
    pub seen: Vec<u64>,
    pub excluded: Vec<u64>,
}

pub struct Reservoirs {
    draw: Draw,
    random: Mulberry32,
    pools: Vec<Pool>,
    /// The rows that have been offered to a pool with a capacity.
    offered: u64,
    kept: Kept,
    /// The winners of the latest rows.
    wins: Vec<Win>,
}

impl Reservoirs {
    pub fn new(draw: Draw) -> Self {
        let (random, kept) = (Mulberry32::new(draw.seed), Kept::default());
        Self { draw, random, pools: Vec::new(), offered: 0, kept, wins: Vec::new() }
    }

    /// Offers the next rows of the file. `strata` has a number for each, or is empty if all are in one.
    /// `record` gives the bytes of a row that wins a slot.
    pub fn offer<'d>(
        &mut self,
        verdicts: &[u8],
        strata: &[u16],
        first_id: u64,
        mut record: impl FnMut(usize) -> &'d [u8],
    ) -> Result<(), Fault> {
        self.make_pools(strata.iter().copied().max().map_or(ONLY, usize::from));
        self.wins.clear();
        let place_of = |id: u64| self.draw.excluded.partition_point(|&excluded| excluded < id);
        let mut start = 0;
        for place in place_of(first_id)..place_of(first_id + verdicts.len() as u64) {
            let row = (self.draw.excluded[place] - first_id) as usize;
            let stratum = strata.get(row).map_or(ONLY, |&stratum| stratum.into());
            if stratum != FILTERED && usize::from(verdicts[row]) < CLASSES {
                self.pools[stratum * CLASSES + usize::from(verdicts[row])].excluded += 1;
                self.draw_for(verdicts, strata, start..row);
                start = row + 1;
            }
        }
        self.draw_for(verdicts, strata, start..verdicts.len());
        if self.offered > PERIOD {
            return Err(Fault::TooManyRows);
        }
        for &Win { row, pool, slot } in &self.wins {
            let slots = &mut self.pools[pool].slots;
            let place = self.kept.add(first_id + row as u64, verdicts[row], record(row));
            if slot == slots.len() {
                slots.push(place);
            } else {
                self.kept.release(std::mem::replace(&mut slots[slot], place));
            }
            if self.kept.bytes() > self.draw.max_bytes {
                return Err(Fault::LargeSample);
            }
        }
        if self.kept.is_wasteful() {
            self.kept.compact(self.pools.iter_mut().flat_map(|pool| &mut pool.slots));
        }
        Ok(())
    }

    fn make_pools(&mut self, last_stratum: usize) {
        for pool in self.pools.len()..(last_stratum.max(ONLY) + 1) * CLASSES {
            let capacity = if pool / CLASSES == FILTERED { 0 } else { self.draw.capacity[pool % CLASSES] };
            self.pools.push(Pool { capacity: capacity.into(), ..Pool::default() });
        }
    }

    fn draw_for(&mut self, verdicts: &[u8], strata: &[u16], rows: Range<usize>) {
        if strata.is_empty() {
            dispatch!(Level::new(), simd => self.draw_in_runs(simd, verdicts, rows));
        } else {
            self.draw_each(verdicts, |row| strata[row].into(), rows);
        }
    }

    /// The step of Algorithm R, for each valid row.
    #[inline(always)]
    fn draw_each(&mut self, verdicts: &[u8], stratum: impl Fn(usize) -> usize, rows: Range<usize>) {
        let (mut random, mut offered, pools) = (self.random, self.offered, &mut self.pools[..]);
        for row in rows.filter(|&row| usize::from(verdicts[row]) < CLASSES) {
            let pool = stratum(row) * CLASSES + usize::from(verdicts[row]);
            let Pool { seen, capacity, .. } = &mut pools[pool];
            *seen += 1;
            // No branch depends on the pool, since neighbouring rows tell nothing of each other's.
            let slot = (u64::from(random.peek(0)) * (*seen).min(PERIOD)) >> 32;
            random.skip(u32::from((*seen > *capacity) & (*capacity > 0)));
            offered += u64::from(*capacity > 0);
            if slot < *capacity {
                let slot = if seen <= capacity { *seen - 1 } else { slot };
                self.wins.push(Win { row, pool, slot: slot as usize });
            }
        }
        (self.random, self.offered) = (random, offered);
    }

    /// As `draw_each` for rows of the one stratum, but passes over each run in which none can win.
    #[inline(always)]
    fn draw_in_runs<S: Simd>(&mut self, simd: S, verdicts: &[u8], rows: Range<usize>) {
        const FIRST: usize = ONLY * CLASSES;
        // `seen` only grows, so in these rows none of a class wins with a draw above its bar.
        let bar = |pool: &Pool| (pool.capacity << 32) / pool.seen.max(1);
        let bars: [u64; CLASSES] = std::array::from_fn(|class| bar(&self.pools[FIRST + class]));
        for start in rows.clone().step_by(RUN) {
            let end = rows.end.min(start + RUN);
            if let Some(run) = verdicts[start..end].first_chunk::<RUN>() {
                let run = u8x64::load_array_ref(simd, run);
                let (mut counts, mut bar) = ([0; CLASSES], 0);
                for class in 0..CLASSES {
                    counts[class] = run.simd_eq(class as u8).to_bitmask().count_ones();
                    bar = bar.max(bars[class] * u64::from(counts[class] > 0));
                }
                let random = self.random;
                let lowest = (0..RUN as u32).fold(u32::MAX, |low, ahead| low.min(random.peek(ahead)));
                if u64::from(lowest) > bar {
                    for (pool, count) in self.pools[FIRST..].iter_mut().zip(counts) {
                        pool.seen += u64::from(count);
                        if pool.capacity > 0 {
                            self.offered += u64::from(count);
                            self.random.skip(count);
                        }
                    }
                    continue;
                }
            }
            self.draw_each(verdicts, |_| ONLY, start..end);
        }
    }

    pub fn finish(mut self) -> Winners {
        self.make_pools(ONLY);
        let mut order = Vec::new();
        if self.draw.stratified {
            self.pools.iter_mut().for_each(|pool| order.extend(std::mem::take(&mut pool.slots)));
            order.sort_unstable();
        } else {
            let [mut negatives, mut positives] =
                [0, 1].map(|class| std::mem::take(&mut self.pools[ONLY * CLASSES + class].slots));
            self.random.shuffle(&mut positives);
            self.random.shuffle(&mut negatives);
            let length = if self.draw.balanced { positives.len().min(negatives.len()) } else { usize::MAX };
            for class in [positives, negatives] {
                order.extend(class.iter().take(length));
                class.iter().skip(length).for_each(|&place| self.kept.release(place));
            }
        }
        self.random.shuffle(&mut order);
        self.kept.compact(&mut order);
        let seen = self.pools.iter().map(|pool| pool.seen).collect();
        Winners {
            rows: self.kept,
            order,
            seen,
            excluded: self.pools.iter().map(|pool| pool.excluded).collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn refuses_more_rows_than_the_period() {
        let mut reservoirs = Reservoirs::new(Draw { capacity: [1, 1, 0], ..Draw::default() });
        reservoirs.offered = PERIOD - 2;
        assert_eq!(reservoirs.offer(&[0, 1, 2, 4], &[], 1, |_| b""), Ok(()));
        assert_eq!(reservoirs.offer(&[0], &[], 5, |_| b""), Err(Fault::TooManyRows));
    }
}
