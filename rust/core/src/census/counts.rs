//! How often each key occurs. `tallies.py` and `buckets.py` explain the two structures.

use hashbrown::HashTable;

use crate::hash::mix;

const TABLES: usize = 3;

#[derive(Clone, Copy)]
pub struct Sizes {
    pub values: usize,
    pub buckets: usize,
    pub register_bits: u32,
    pub table_bits: u32,
}

#[inline(always)]
fn scrambled(key: i64) -> u64 {
    let hash = mix(key as u64);
    hash ^ hash >> 32
}

/// The rows of each key.
#[derive(Default)]
pub struct Counter(HashTable<(i64, u64)>);

impl Counter {
    /// Whether the key is new.
    #[inline(always)]
    fn add(&mut self, key: i64, hash: u64, rows: u64) -> bool {
        let found = self.0.find_mut(hash, |entry| entry.0 == key).map(|entry| entry.1 += rows);
        if found.is_none() {
            self.0.insert_unique(hash, (key, rows), |entry| scrambled(entry.0));
        }
        found.is_none()
    }

    pub fn in_order(&self) -> (Vec<i64>, Vec<u64>) {
        let mut entries: Vec<_> = self.0.iter().copied().collect();
        entries.sort_unstable_by_key(|entry| entry.0);
        entries.into_iter().unzip()
    }
}

pub enum Values {
    Exact(Counter),
    /// The registers, and the tables one after another.
    Sketch(Vec<u8>, Vec<u64>),
}

impl Default for Values {
    fn default() -> Self {
        Self::Exact(Counter::default())
    }
}

impl Values {
    /// `each` hears the place and hash of every key, and `new` the place of one that is first listed.
    #[inline(always)]
    pub(super) fn add(
        &mut self,
        keys: &[i64],
        sizes: Sizes,
        mut each: impl FnMut(usize, u64),
        mut new: impl FnMut(usize),
    ) {
        let mut keys = keys.iter().copied().enumerate();
        if let Self::Exact(counter) = self {
            loop {
                let Some((at, key)) = keys.next() else { return };
                let hash = scrambled(key);
                each(at, hash);
                if counter.add(key, hash, 1) {
                    new(at);
                    if counter.0.len() > sizes.values {
                        break;
                    }
                }
            }
            let mut registers = vec![0; 1 << sizes.register_bits];
            let mut tables = vec![0; TABLES << sizes.table_bits];
            for &(key, rows) in &counter.0 {
                sketch(&mut registers, &mut tables, scrambled(key), rows);
            }
            *self = Self::Sketch(registers, tables);
        }
        if let Self::Sketch(registers, tables) = self {
            let (registers, tables) = (&mut registers[..], &mut tables[..]);
            for (at, key) in keys {
                let hash = scrambled(key);
                each(at, hash);
                sketch(registers, tables, hash, 1);
            }
        }
    }
}

#[inline(always)]
fn sketch(registers: &mut [u8], tables: &mut [u64], hash: u64, rows: u64) {
    let (size, width) = (registers.len(), tables.len() / TABLES);
    let register = &mut registers[(hash >> 40) as usize & (size - 1)];
    *register = (*register).max(((hash | 1) << 24).leading_zeros() as u8 + 1);
    for table in 0..TABLES {
        tables[table * width + ((hash >> (10 * table)) as usize & (width - 1))] += rows;
    }
}

#[derive(Default)]
pub struct Buckets {
    shift: u32,
    counter: Counter,
    /// Plain arrays are faster, so there is one for the keys from each base, of either sign.
    near: Vec<u64>,
    bases: [i64; 2],
}

impl Buckets {
    #[inline(always)]
    pub(super) fn add(&mut self, keys: &[i64], limit: usize) {
        for keys in keys.chunks(limit / 2) {
            for key in keys {
                self.count(key >> self.shift, 1);
            }
            if self.counter.0.len() > limit {
                self.widen(limit);
            }
        }
    }

    /// The least shift that leaves at most `limit` keys, those keys in order, and the rows of each.
    pub fn in_order(&self, limit: usize) -> (u32, Vec<i64>, Vec<u64>) {
        let sides = self.near.chunks((self.near.len() / 2).max(1)).zip(self.bases);
        let near =
            sides.flat_map(|(side, base)| (0..).zip(side).map(move |(at, &n)| (base.wrapping_add(at), n)));
        let mut entries: Vec<_> = self.counter.0.iter().copied().collect();
        entries.sort_unstable_by_key(|entry| entry.0);
        entries.extend(near.filter(|entry| entry.1 > 0));
        entries.sort_by_key(|entry| entry.0);
        // Two neighbours fall into one bucket once the shift passes the highest bit in which they differ.
        let mut differences: Vec<_> = entries.windows(2).map(|two| (two[0].0 ^ two[1].0) as u64).collect();
        let excess = differences.len().checked_sub(limit);
        let more = excess.map_or(0, |at| differences.select_nth_unstable(at).1.ilog2() + 1);
        let buckets = entries.chunk_by(|a, b| a.0 >> more == b.0 >> more);
        let (keys, rows) =
            buckets.map(|all| (all[0].0 >> more, all.iter().map(|one| one.1).sum::<u64>())).unzip();
        (self.shift + more, keys, rows)
    }

    #[cold]
    fn widen(&mut self, limit: usize) {
        let (shift, keys, counts) = self.in_order(limit);
        let (below, above) = keys.split_at(keys.partition_point(|&key| key < 0));
        let base = |side: &[i64]| side.get(side.len() / 2).map_or(0, |key| key.saturating_sub(limit as i64));
        (self.shift, self.bases, self.near) = (shift, [base(below), base(above)], vec![0; 4 * limit]);
        self.counter.0.clear();
        for (key, rows) in keys.into_iter().zip(counts) {
            self.count(key, rows);
        }
    }

    #[inline(always)]
    fn count(&mut self, key: i64, rows: u64) {
        let (side, span) = (usize::from(key >= 0), self.near.len() / 2);
        match key.wrapping_sub(self.bases[side]) as u64 {
            at if at < span as u64 => self.near[side * span + at as usize] += rows,
            _ => _ = self.counter.add(key, scrambled(key), rows),
        }
    }
}
