//! Counting the values of a typed column by class: exactly while they are few, else in a sketch.
//!
//! `amlfast/dataset/profiling/census.py` is the twin, and says what the results mean.

use crate::hash::mix;
use crate::lane::columns::Reading;

const CLASSES: usize = 3;
const TABLES: usize = 3;

/// The most values to list, and the bits of the number of registers and of a table's width.
pub type Sizes = (usize, u32, u32);

pub enum Census {
    /// The keys in order, the rows of each, and the first row of each.
    Exact(Vec<i64>, Vec<i64>, Vec<i64>),
    /// The registers, and the tables one after another.
    Sketch(Vec<u8>, Vec<u32>),
}

/// Counts each class of one column of `columns`, and folds each cell into its row's fingerprint.
pub fn census(
    cells: &[u8],
    reading: Reading,
    verdicts: &[u8],
    sizes: Sizes,
    fingerprints: &mut [u64],
) -> [Census; CLASSES] {
    let cells = cells.as_chunks().0.iter().map(|&bytes| i64::from_ne_bytes(bytes));
    // No number and no moment has the key `i64::MIN`.
    let (keys, missing): (Vec<i64>, _) = match reading {
        Reading::Number => (cells.map(ordinal).collect(), i64::MIN),
        Reading::Moment => (cells.collect(), i64::MIN),
        _ => (cells.collect(), 0),
    };
    for (state, &key) in fingerprints.iter_mut().zip(&keys) {
        *state = mix(*state ^ key as u64);
    }
    std::array::from_fn(|class| {
        let Some(first) = memchr::memchr(class as u8, verdicts) else {
            return Census::Exact(Vec::new(), Vec::new(), Vec::new());
        };
        let (keys, verdicts) = (&keys[first..], &verdicts[first..]);
        // Searching for the rows of a rare class beats looking at every row.
        if memchr::memchr_iter(class as u8, verdicts).count() < verdicts.len() / 16 {
            let rows = || memchr::memchr_iter(class as u8, verdicts).map(|row| (first + row, keys[row]));
            count(|| rows().filter(|&(_, key)| key != missing), keys.len() / 16, sizes)
        } else {
            let rows = || (first..).zip(keys.iter().copied()).zip(verdicts);
            let wanted =
                |&((_, key), &verdict): &((_, i64), &u8)| (verdict == class as u8) & (key != missing);
            count(|| rows().filter(wanted).map(|(cell, _)| cell), keys.len(), sizes)
        }
    })
}

fn ordinal(bits: i64) -> i64 {
    let key = if bits < 0 { -(bits & i64::MAX) } else { bits };
    if f64::from_bits(bits as u64).is_nan() { i64::MIN } else { key }
}

fn count<Rows: Iterator<Item = (usize, i64)>>(rows: impl Fn() -> Rows, most: usize, sizes: Sizes) -> Census {
    exact(rows(), sizes.0.min(most)).unwrap_or_else(|| sketch(rows(), sizes))
}

/// `None` if there are more than `limit` values.
fn exact(rows: impl Iterator<Item = (usize, i64)>, limit: usize) -> Option<Census> {
    let size = (4 * limit + 4).next_power_of_two();
    // Each slot is a place in `found`, counted from one, or zero while it is free.
    let (mut slots, mut found) = (vec![0u32; size], Vec::<(i64, i64, i64)>::new());
    for (row, key) in rows {
        let mut at = (mix(key as u64) >> 32) as usize & (size - 1);
        loop {
            let full = found.len() == limit;
            match found.get_mut((slots[at] as usize).wrapping_sub(1)) {
                Some(entry) if entry.0 == key => break entry.1 += 1,
                Some(_) => at = (at + 1) & (size - 1),
                None if full => return None,
                None => {
                    found.push((key, 1, row as i64));
                    break slots[at] = found.len() as u32;
                }
            }
        }
    }
    found.sort_unstable_by_key(|entry| entry.0);
    let (keys, counts, firsts) = found.into_iter().collect();
    Some(Census::Exact(keys, counts, firsts))
}

fn sketch(rows: impl Iterator<Item = (usize, i64)>, (_, register_bits, table_bits): Sizes) -> Census {
    let (size, width) = (1usize << register_bits, 1usize << table_bits);
    let (mut registers, mut tables) = (vec![0u8; size], vec![0u32; TABLES * width]);
    for (_, key) in rows {
        let hash = mix(key as u64);
        let hash = hash ^ hash >> 32;
        let register = &mut registers[(hash >> 40) as usize & (size - 1)];
        *register = (*register).max(((hash | 1) << 24).leading_zeros() as u8 + 1);
        for table in 0..TABLES {
            tables[table * width + ((hash >> (10 * table)) as usize & (width - 1))] += 1;
        }
    }
    Census::Sketch(registers, tables)
}
