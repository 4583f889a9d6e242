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
    pub shift: u32,
    pub counter: Counter,
}

impl Buckets {
    #[inline(always)]
    pub(super) fn add(&mut self, keys: &[i64], limit: usize) {
        for keys in keys.chunks(limit / 2) {
            let shift = self.shift;
            for &key in keys {
                self.counter.add(key >> shift, scrambled(key >> shift), 1);
            }
            if self.counter.0.len() > limit {
                self.widen(limit);
            }
        }
    }

    #[cold]
    fn widen(&mut self, limit: usize) {
        let (keys, counts) = self.counter.in_order();
        // Two neighbours fall into one bucket once the shift passes the highest bit in which they differ.
        let mut differences: Vec<_> = keys.windows(2).map(|pair| (pair[0] ^ pair[1]) as u64).collect();
        let more = differences.select_nth_unstable(keys.len() - 1 - limit).1.ilog2() + 1;
        self.shift += more;
        self.counter.0.clear();
        for (key, rows) in keys.into_iter().zip(counts) {
            self.counter.add(key >> more, scrambled(key >> more), rows);
        }
    }
}
