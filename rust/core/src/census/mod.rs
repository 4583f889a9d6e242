//! Counting and summing the cells of batches by column and class, for a profile.
//!
//! Counts do not depend on the order of the rows, so a `Census` keeps them from batch to batch. Sums of
//! floats do, so each batch returns its own, added up in row order.
//! `amlfast/engine/pure/census.py` is the twin, and says what the results mean.

mod counts;
mod sums;

use std::collections::{BTreeMap, HashMap};

use fearless_simd::{Level, dispatch};

use crate::check::without_zero_fraction;
use crate::hash::mix;
use crate::lane::columns::{Reading, columns};
use crate::plan::Plan;
use crate::record;
pub use counts::{Buckets, Sizes, Values};
use sums::Moments;

const CLASSES: usize = 3;
const EXAMPLES: usize = 512;
const LONGEST_EXAMPLE: usize = 16 << 10;
const LONGEST_NAME: usize = 200;

/// A column's index in the file, what tells its values apart, and whether its cells may be numbers.
pub type Subject = (usize, Reading, bool);

/// How often a row came, its tag and its record.
pub type Example = (u64, usize, Vec<u8>);

/// Valid rows, as in a `Batch`. Their `tag` stays with those that become examples.
pub struct Rows<'a> {
    pub data: &'a [u8],
    pub ends: &'a [u32],
    pub verdicts: &'a [u8],
    pub tag: usize,
}

impl Rows<'_> {
    fn record(&self, row: usize) -> &[u8] {
        let start = row.checked_sub(1).map_or(0, |before| self.ends[before]);
        &self.data[start as usize..self.ends[row] as usize - 1]
    }
}

/// One class of one column.
#[derive(Default)]
pub struct Counts {
    pub values: Values,
    /// The text behind each hash, while the values are exact.
    pub names: HashMap<i64, Vec<u8>>,
    pub buckets: Buckets,
}

pub struct Sums {
    pub moments: Vec<[Moments; CLASSES]>,
    /// The places of the correlated columns, and the four matrices of their pairs.
    pub paired: Vec<usize>,
    pub pairs: Vec<f64>,
    /// Each subject's cells, as `columns` gives them.
    pub cells: Vec<Vec<u8>>,
}

pub struct Census {
    pub sizes: Sizes,
    pub counts: Vec<[Counts; CLASSES]>,
    /// The rows with the least fingerprints.
    pub examples: [BTreeMap<u64, Example>; CLASSES],
}

impl Census {
    pub fn new(sizes: Sizes) -> Self {
        Self { sizes, counts: Vec::new(), examples: Default::default() }
    }

    pub fn add(&mut self, plan: &Plan, subjects: &[Subject], most_paired: usize, rows: &Rows) -> Sums {
        let mut wanted: Vec<_> = subjects.iter().map(|&(index, reading, _)| (index, reading)).collect();
        // Where the numbers of each subject are among the arrays.
        let numbers: Vec<_> = (subjects.iter().enumerate())
            .map(|(place, &(index, reading, numeric))| match reading {
                Reading::Number => Some(place),
                _ => numeric.then(|| {
                    wanted.push((index, Reading::Number));
                    wanted.len() - 1
                }),
            })
            .collect();
        let mut cells = columns(plan, rows.data, rows.verdicts.len(), &wanted);
        let arrays: Vec<_> = cells.iter().map(|array| array.as_chunks().0).collect();
        let numbers: Vec<_> = numbers.iter().map(|at| at.map(|at| arrays[at])).collect();
        let moments = dispatch!(Level::new(), _ => self.count(plan, subjects, &arrays, &numbers, rows));

        let (paired, centred): (Vec<_>, Vec<_>) = (numbers.iter().enumerate())
            .filter_map(|(place, cells)| Some((place, (*cells)?)))
            .take(most_paired)
            .filter_map(|(place, cells)| Some((place, (cells, sums::centre(&moments[place])?))))
            .unzip();
        let pairs = dispatch!(Level::new(), simd => sums::pairs(simd, &centred, rows.verdicts.len()));
        cells.truncate(subjects.len());
        Sums { moments, paired, pairs, cells }
    }

    #[inline(always)]
    fn count(
        &mut self,
        plan: &Plan,
        subjects: &[Subject],
        arrays: &[&[[u8; 8]]],
        numbers: &[Option<&[[u8; 8]]>],
        rows: &Rows,
    ) -> Vec<[Moments; CLASSES]> {
        let (len, sizes) = (rows.verdicts.len(), self.sizes);
        self.counts.resize_with(subjects.len(), Default::default);
        let mut moments = vec![[sums::NO_MOMENTS; CLASSES]; subjects.len()];
        let (mut members, mut given, mut keys) = (vec![0u32; len], vec![0u32; len], vec![0i64; len]);
        let (mut values, mut fingerprints, mut unnamed) = (vec![0f64; len], vec![0u64; len], Vec::new());
        for class in (0..CLASSES as u8).map(usize::from) {
            let mut count = 0;
            for (row, &verdict) in rows.verdicts.iter().enumerate() {
                members[count] = row as u32;
                count += usize::from(verdict == class as u8);
            }
            let members = &members[..count];
            for (place, &(_, reading, _)) in subjects.iter().enumerate().filter(|_| count > 0) {
                let counts = &mut self.counts[place][class];
                let mut count = 0;
                if let Some(cells) = numbers[place] {
                    count = gather(cells, members, &mut given, &mut values, f64::from_ne_bytes, f64::is_nan);
                    moments[place][class] = sums::moments(&values[..count]);
                    keys.iter_mut().zip(&values[..count]).for_each(|(key, &value)| *key = ordinal(value));
                    counts.buckets.add(&keys[..count], sizes.buckets);
                }
                if reading != Reading::Number {
                    let missing = if reading == Reading::Moment { i64::MIN } else { 0 };
                    let absent = |key| key == missing;
                    count = gather(arrays[place], members, &mut given, &mut keys, i64::from_ne_bytes, absent);
                }
                let (given, keys) = (&given[..count], &keys[..count]);
                if reading == Reading::Moment {
                    moments[place][class] = sums::range(keys);
                }
                let (weight, named) = (2 * place as u64 + 1, unnamed.len());
                counts.values.add(
                    keys,
                    sizes,
                    #[inline(always)]
                    |at, hash| {
                        let state = &mut fingerprints[given[at] as usize];
                        *state = state.wrapping_add(hash.wrapping_mul(weight));
                    },
                    |at| unnamed.push((given[at] as usize, place, keys[at])),
                );
                if !matches!(reading, Reading::Hash | Reading::Code)
                    || matches!(counts.values, Values::Sketch(..))
                {
                    unnamed.truncate(named);
                    counts.names = HashMap::new();
                }
            }
            self.keep_examples(class, members, &fingerprints, rows);
        }
        self.name(plan, subjects, unnamed, rows);
        moments
    }

    fn keep_examples(&mut self, class: usize, members: &[u32], fingerprints: &[u64], rows: &Rows) {
        let kept = &mut self.examples[class];
        let bar = |kept: &BTreeMap<u64, _>| match kept.last_key_value() {
            Some((&hash, _)) if kept.len() == EXAMPLES => hash,
            _ => u64::MAX,
        };
        let mut most = bar(kept);
        for row in members.iter().map(|&row| row as usize) {
            let hash = mix(fingerprints[row]);
            if hash <= most && rows.record(row).len() < LONGEST_EXAMPLE {
                kept.entry(hash).or_insert_with(|| (0, rows.tag, rows.record(row).to_vec())).0 += 1;
                if kept.len() > EXAMPLES {
                    kept.pop_last();
                }
                most = bar(kept);
            }
        }
    }

    /// Keeps the text of each new hash, given with its row and place. Each row is cut only once.
    fn name(&mut self, plan: &Plan, subjects: &[Subject], mut new: Vec<(usize, usize, i64)>, rows: &Rows) {
        new.sort_unstable();
        let mut fields = Vec::new();
        for cells in new.chunk_by(|a, b| a.0 == b.0) {
            let (record, class) = (rows.record(cells[0].0), rows.verdicts[cells[0].0] as usize);
            record::cut(record, plan, plan.columns.len(), &mut fields);
            for &(_, place, key) in cells {
                let index = subjects[place].0;
                let text = record::text(&record[fields[index].clone()], plan);
                let text = without_zero_fraction(&text, &plan.columns[index], plan);
                self.counts[place][class].names.insert(key, text[..text.len().min(LONGEST_NAME + 1)].into());
            }
        }
    }
}

/// Writes the rows and values of the members' cells that are not absent, and returns how many there are.
/// It takes no branch, which in a sparse column could not be predicted.
#[inline(always)]
fn gather<T: Copy>(
    cells: &[[u8; 8]],
    members: &[u32],
    rows: &mut [u32],
    values: &mut [T],
    read: impl Fn([u8; 8]) -> T,
    absent: impl Fn(T) -> bool,
) -> usize {
    let mut count = 0;
    for &row in members {
        let value = read(cells[row as usize]);
        (rows[count], values[count]) = (row, value);
        count += usize::from(!absent(value));
    }
    count
}

#[inline(always)]
fn ordinal(number: f64) -> i64 {
    let bits = number.to_bits() as i64;
    if bits < 0 { -(bits & i64::MAX) } else { bits }
}
