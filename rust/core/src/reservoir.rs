//! The sampling rule: Algorithm R for each class, on one mulberry32 stream.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u8x64};

use crate::error::Fault;
use crate::mulberry::Mulberry32;

/// So many rows are passed over at once when none of the next draws can win.
const RUN: usize = 64;
const PERIOD: u64 = 1 << 32;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Winner {
    pub id: u64,
    pub positive: bool,
    pub record: Vec<u8>,
}

pub struct Reservoirs {
    random: Mulberry32,
    /// Each of these is indexed by class: negative, positive.
    capacity: [u64; 2],
    seen: [u64; 2],
    slots: [Vec<Winner>; 2],
    bytes: usize,
    max_bytes: usize,
    /// The row and slot of each winner of the latest rows.
    wins: Vec<(usize, usize)>,
}

impl Reservoirs {
    /// `capacity` is for negatives, then positives; `max_bytes` bounds the records held.
    pub fn new(seed: u32, capacity: [u32; 2], max_bytes: usize) -> Self {
        Self {
            random: Mulberry32::new(seed),
            capacity: capacity.map(u64::from),
            seen: [0; 2],
            slots: Default::default(),
            bytes: 0,
            max_bytes,
            wins: Vec::new(),
        }
    }

    /// Offers the next rows of the file. `record` gives the bytes of a row that wins a slot.
    pub fn offer<'d>(
        &mut self,
        verdicts: &[u8],
        first_id: u64,
        mut record: impl FnMut(usize) -> &'d [u8],
    ) -> Result<(), Fault> {
        self.wins.clear();
        dispatch!(Level::new(), simd => self.draw(simd, verdicts));
        if self.seen[0] + self.seen[1] > PERIOD {
            return Err(Fault::TooManyRows);
        }
        for &(row, slot) in &self.wins {
            let slots = &mut self.slots[usize::from(verdicts[row])];
            if slot == slots.len() {
                slots.push(Winner { id: 0, positive: verdicts[row] == 1, record: Vec::new() });
            }
            let (winner, bytes) = (&mut slots[slot], record(row));
            self.bytes = self.bytes - winner.record.len() + bytes.len();
            winner.id = first_id + row as u64;
            bytes.clone_into(&mut winner.record);
            winner.record.shrink_to(2 * bytes.len());
            if self.bytes > self.max_bytes {
                return Err(Fault::LargeSample);
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn draw<S: Simd>(&mut self, simd: S, verdicts: &[u8]) {
        let (mut random, mut seen, capacity) = (self.random, self.seen, self.capacity);
        // `seen` only grows, so in these rows none of a class wins with a draw above its bar.
        let bars = [0, 1].map(|class| (capacity[class] << 32) / seen[class].max(1));
        for (index, run) in verdicts.chunks(RUN).enumerate() {
            if let Some(run) = run.first_chunk::<RUN>() {
                let run = u8x64::load_array_ref(simd, run);
                let negatives = run.simd_eq(0).to_bitmask().count_ones();
                let positives = run.simd_eq(1).to_bitmask().count_ones();
                let bar = (bars[0] * u64::from(negatives > 0)).max(bars[1] * u64::from(positives > 0));
                let lowest = (0..RUN as u32).fold(u32::MAX, |low, ahead| low.min(random.peek(ahead)));
                if u64::from(lowest) > bar {
                    random.skip(negatives + positives);
                    seen = [seen[0] + u64::from(negatives), seen[1] + u64::from(positives)];
                    continue;
                }
            }
            for (offset, &verdict) in run.iter().enumerate().filter(|&(_, &verdict)| verdict < 2) {
                let class = usize::from(verdict);
                seen = [seen[0] + 1 - u64::from(verdict), seen[1] + u64::from(verdict)];
                let count = seen[class];
                let slot = if count <= capacity[class] { count - 1 } else { random.below(count.min(PERIOD)) };
                if slot < capacity[class] {
                    self.wins.push((index * RUN + offset, slot as usize));
                }
            }
        }
        (self.random, self.seen) = (random, seen);
    }

    /// The sample in output order. `balanced` cuts both classes to the shorter one.
    pub fn finish(mut self, balanced: bool) -> Vec<Winner> {
        let [mut negatives, mut positives] = self.slots;
        self.random.shuffle(&mut positives);
        self.random.shuffle(&mut negatives);
        if balanced {
            positives.truncate(negatives.len());
            negatives.truncate(positives.len());
        }
        positives.append(&mut negatives);
        self.random.shuffle(&mut positives);
        positives
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn refuses_more_rows_than_the_period() {
        let mut reservoirs = Reservoirs::new(1, [0, 0], 100);
        reservoirs.seen = [PERIOD - 3, 1];
        assert_eq!(reservoirs.offer(&[0, 1, 4], 1, |_| b""), Ok(()));
        assert_eq!(reservoirs.offer(&[0], 4, |_| b""), Err(Fault::TooManyRows));
    }
}
