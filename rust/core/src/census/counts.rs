//! How often each key occurs. `frequencies.py` and `buckets.py` explain the two structures.
//!
//! Hashes and slots are worked out for a run of keys before any is counted. That part takes vectors, and
//! leaves loops so short that the CPU can wait for many counters at once.

use hashbrown::HashTable;

use crate::hash::mix;

const TABLES: usize = 3;
/// The most keys in a run. They stay in the nearest cache from step to step.
pub const RUN: usize = 256;
const FAR: usize = usize::MAX;

#[derive(Clone, Copy)]
pub struct Sizes {
    pub values: usize,
    pub buckets: usize,
    pub register_bits: u32,
    pub table_bits: u32,
}

#[inline(always)]
pub fn scrambled(key: i64) -> u64 {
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
            self.insert(key, hash, rows);
        }
        found.is_none()
    }

    #[cold]
    fn insert(&mut self, key: i64, hash: u64, rows: u64) {
        self.0.insert_unique(hash, (key, rows), |entry| scrambled(entry.0));
    }

    /// `new` hears the place of each key that is first listed.
    #[inline(never)]
    fn add_each(&mut self, keys: &[i64], hashes: &[u64], mut new: impl FnMut(usize)) {
        for (at, (&key, &hash)) in keys.iter().zip(hashes).enumerate() {
            if self.add(key, hash, 1) {
                new(at);
            }
        }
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
    /// `hashes` are the `scrambled` keys, and `new` hears the place of one that is first listed.
    #[inline(always)]
    pub(super) fn add(&mut self, keys: &[i64], hashes: &[u64], sizes: Sizes, new: impl FnMut(usize)) {
        match self {
            Self::Sketch(registers, tables) => sketch(registers, tables, hashes, 1),
            Self::Exact(counter) => {
                counter.add_each(keys, hashes, new);
                if counter.0.len() > sizes.values {
                    let mut registers = vec![0; 1 << sizes.register_bits];
                    let mut tables = vec![0; TABLES << sizes.table_bits];
                    for &(key, rows) in &counter.0 {
                        sketch(&mut registers, &mut tables, &[scrambled(key)], rows);
                    }
                    *self = Self::Sketch(registers, tables);
                }
            }
        }
    }
}

#[inline(always)]
fn sketch(registers: &mut [u8], tables: &mut [u64], hashes: &[u64], rows: u64) {
    let last = registers.len().checked_sub(1).expect("there are registers");
    for &hash in hashes {
        let register = &mut registers[(hash >> 40) as usize & last];
        // Few hashes start with more zeros than all before them.
        if (hash << 24).leading_zeros() >= u32::from(*register) {
            *register = ((hash | 1) << 24).leading_zeros() as u8 + 1;
        }
    }
    for (table, cells) in tables.chunks_exact_mut(tables.len() / TABLES).enumerate() {
        let last = cells.len() - 1;
        for &hash in hashes {
            cells[(hash >> (10 * table)) as usize & last] += rows;
        }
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
    /// Takes one run.
    #[inline(always)]
    pub(super) fn add(&mut self, keys: &[i64], limit: usize) {
        let mut slots = [0; RUN];
        for (slot, key) in slots.iter_mut().zip(keys) {
            *slot = self.slot(key >> self.shift);
        }
        let (near, mut far) = (&mut self.near[..], false);
        for &slot in &slots[..keys.len()] {
            match near.get_mut(slot) {
                Some(rows) => *rows += 1,
                None => far = true,
            }
        }
        if far {
            for (key, _) in keys.iter().zip(slots).filter(|&(_, slot)| slot == FAR) {
                self.counter.add(key >> self.shift, scrambled(key >> self.shift), 1);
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
            match self.slot(key) {
                FAR => _ = self.counter.add(key, scrambled(key), rows),
                slot => self.near[slot] = rows,
            }
        }
    }

    /// A key's place in `near`, or `FAR`.
    #[inline(always)]
    fn slot(&self, key: i64) -> usize {
        let (span, [below, above]) = (self.near.len() as u64 / 2, self.bases);
        let (base, start) = if key < 0 { (below, 0) } else { (above, span) };
        let at = key.wrapping_sub(base) as u64;
        if at < span { (start + at) as usize } else { FAR }
    }
}
