//! Counting and summing the cells of batches by column and class, for a profile.
//!
//! Counts do not depend on the order of the rows, so a `Census` keeps them from batch to batch. Sums of
//! floats do, so each batch returns its own, added up in a fixed order.
//! `amlfast/engine/pure/census.py` is the twin, and says what the results mean.

mod counts;
mod sums;

use std::collections::{BTreeMap, HashMap};

use fearless_simd::{Level, dispatch, prelude::*, u8x64};

use crate::check::without_zero_fraction;
use crate::hash::mix;
use crate::lane::columns::Reading;
use crate::plan::Plan;
use crate::record;
pub use counts::{Buckets, Sizes, Values};
use counts::{RUN, scrambled};
use sums::Moments;

const CLASSES: usize = 3;
const EXAMPLES: usize = 512;
const LONGEST_EXAMPLE: usize = 16 << 10;
const LONGEST_NAME: usize = 200;

/// A column's index in the file, what tells its values apart, and whether its cells may be numbers.
pub type Subject = (usize, Reading, bool);

/// How often a row came, its tag and its record.
pub type Example = (u64, usize, Vec<u8>);

/// Records as in a `Batch`. Their `tag` stays with those that become examples.
pub struct Records<'a> {
    pub data: &'a [u8],
    pub ends: &'a [u32],
    /// The row of each record, in order. None if every row has one.
    pub rows: Option<&'a [u32]>,
    pub tag: usize,
}

impl Records<'_> {
    fn of(&self, row: u32) -> &[u8] {
        let at = self.rows.map_or(row as usize, |rows| rows.partition_point(|&each| each < row));
        let start = at.checked_sub(1).map_or(0, |before| self.ends[before]);
        &self.data[start as usize..self.ends[at] as usize - 1]
    }
}

/// What the counting of a batch leaves to be taken from its records.
#[derive(Default)]
pub struct Wanted {
    /// The row, place and class of each cell whose hash is new, and that hash.
    names: Vec<(u32, usize, usize, i64)>,
    /// The row, class and fingerprint of each row that may become an example.
    examples: Vec<(u32, usize, u64)>,
}

impl Wanted {
    pub fn rows(&self) -> Vec<u32> {
        let named = self.names.iter().map(|cell| cell.0);
        let mut rows: Vec<_> = named.chain(self.examples.iter().map(|example| example.0)).collect();
        rows.sort_unstable();
        rows.dedup();
        rows
    }
}

/// The columns to read: each subject's own, and then the numbers of those that are read otherwise.
pub fn readings(subjects: &[Subject]) -> Vec<(usize, Reading)> {
    let own = subjects.iter().map(|&(index, reading, _)| (index, reading));
    let others = subjects.iter().filter(|&&(_, reading, numeric)| numeric && reading != Reading::Number);
    own.chain(others.map(|&(index, ..)| (index, Reading::Number))).collect()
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

    /// `cells` are the arrays of the `readings`. What is wanted of the records must then go to `keep`.
    pub fn add(
        &mut self,
        subjects: &[Subject],
        most_paired: usize,
        cells: &[&[u8]],
        verdicts: &[u8],
    ) -> (Sums, Wanted) {
        let arrays: Vec<_> = cells.iter().map(|array| array.as_chunks().0).collect();
        let mut others = arrays[subjects.len()..].iter().copied();
        let numbers: Vec<_> = (subjects.iter().zip(&arrays))
            .map(|(&(_, reading, numeric), &own)| match reading {
                Reading::Number => Some(own),
                _ if numeric => others.next(),
                _ => None,
            })
            .collect();
        let (moments, wanted) =
            dispatch!(Level::new(), simd => self.count(simd, subjects, &arrays, &numbers, verdicts));

        let (paired, centred): (Vec<_>, Vec<_>) = (numbers.iter().enumerate())
            .filter_map(|(place, cells)| Some((place, (*cells)?)))
            .take(most_paired)
            .filter_map(|(place, cells)| Some((place, sums::Centred::new(cells, &moments[place])?)))
            .unzip();
        let pairs = dispatch!(Level::new(), simd => sums::pairs(simd, &centred, verdicts.len()));
        (Sums { moments, paired, pairs }, wanted)
    }

    #[inline(always)]
    fn count<S: Simd>(
        &mut self,
        simd: S,
        subjects: &[Subject],
        arrays: &[&[[u8; 8]]],
        numbers: &[Option<&[[u8; 8]]>],
        verdicts: &[u8],
    ) -> (Vec<[Moments; CLASSES]>, Wanted) {
        let sizes = self.sizes;
        self.counts.resize_with(subjects.len(), Default::default);
        let mut moments = vec![[sums::NO_MOMENTS; CLASSES]; subjects.len()];
        let (mut present, mut wanted) = (Present::default(), Wanted::default());
        for verdict in 0..CLASSES as u8 {
            let (class, members) = (usize::from(verdict), members(simd, verdicts, verdict));
            let mut fingerprints = vec![0u64; members.len()];
            for (place, &(_, reading, _)) in subjects.iter().enumerate().filter(|_| !members.is_empty()) {
                let counts = &mut self.counts[place][class];
                if let Some(cells) = numbers[place] {
                    present.gather(cells, &members, |bits| f64::from_bits(bits as u64).is_nan());
                    moments[place][class] = sums::moments(simd, &present.keys);
                    for run in present.keys.chunks_mut(RUN) {
                        run.iter_mut().for_each(|key| *key = ordinal(*key));
                        counts.buckets.add(run, sizes.buckets);
                    }
                }
                if reading == Reading::Moment {
                    present.gather(arrays[place], &members, |micros| micros == i64::MIN);
                    moments[place][class] = sums::range(&present.keys);
                } else if reading != Reading::Number {
                    present.gather(arrays[place], &members, |hash| hash == 0);
                }
                let named = wanted.names.len();
                for (start, run) in (0..).step_by(RUN).zip(present.keys.chunks(RUN)) {
                    let mut hashes = [0; RUN];
                    hashes.iter_mut().zip(run).for_each(|(hash, &key)| *hash = scrambled(key));
                    let hashes = &hashes[..run.len()];
                    present.add_to(&mut fingerprints, start, hashes, 2 * place as u64 + 1);
                    counts.values.add(run, hashes, sizes, |at| {
                        wanted.names.push((members[present.member(start + at)], place, class, run[at]));
                    });
                }
                if !matches!(reading, Reading::Hash | Reading::Code)
                    || matches!(counts.values, Values::Sketch(..))
                {
                    wanted.names.truncate(named);
                    counts.names = HashMap::new();
                }
            }
            let bar = self.bar(class);
            let hashed = members.iter().zip(fingerprints).map(|(&row, state)| (row, class, mix(state)));
            wanted.examples.extend(hashed.filter(|example| example.2 <= bar));
        }
        (moments, wanted)
    }

    /// No row with a greater fingerprint can become an example.
    fn bar(&self, class: usize) -> u64 {
        match self.examples[class].last_key_value() {
            Some((&hash, _)) if self.examples[class].len() == EXAMPLES => hash,
            _ => u64::MAX,
        }
    }

    /// Keeps the examples, and the text of each new hash. Each record is cut only once.
    pub fn keep(&mut self, plan: &Plan, subjects: &[Subject], mut wanted: Wanted, records: &Records) {
        for (row, class, hash) in wanted.examples {
            if hash <= self.bar(class) && records.of(row).len() < LONGEST_EXAMPLE {
                let kept = &mut self.examples[class];
                kept.entry(hash).or_insert_with(|| (0, records.tag, records.of(row).to_vec())).0 += 1;
                if kept.len() > EXAMPLES {
                    kept.pop_last();
                }
            }
        }
        wanted.names.sort_unstable();
        let mut fields = Vec::new();
        for cells in wanted.names.chunk_by(|a, b| a.0 == b.0) {
            let record = records.of(cells[0].0);
            record::cut(record, plan, plan.columns.len(), &mut fields);
            for &(_, place, class, key) in cells {
                let index = subjects[place].0;
                let text = record::text(&record[fields[index].clone()], plan);
                let text = without_zero_fraction(&text, &plan.columns[index], plan);
                self.counts[place][class].names.insert(key, text[..text.len().min(LONGEST_NAME + 1)].into());
            }
        }
    }
}

/// The rows of one class.
#[inline(always)]
fn members<S: Simd>(simd: S, verdicts: &[u8], class: u8) -> Vec<u32> {
    let (mut rows, (whole, rest)) = (Vec::with_capacity(verdicts.len()), verdicts.as_chunks::<64>());
    let mut last = [u8::MAX; 64];
    last[..rest.len()].copy_from_slice(rest);
    for (start, verdicts) in (0..).step_by(64).zip(whole.iter().chain([&last])) {
        let mut bits = u8x64::from_slice(simd, verdicts).simd_eq(class).to_bitmask();
        rows.extend((0..bits.count_ones()).map(|_| {
            let row = start + bits.trailing_zeros();
            bits &= bits - 1;
            row
        }));
    }
    rows
}

/// The cells that are not absent, in one class of one column.
#[derive(Default)]
struct Present {
    keys: Vec<i64>,
    /// The place of each among the members of the class. Empty if no cell is absent.
    places: Vec<u32>,
}

impl Present {
    #[inline(always)]
    fn gather(&mut self, cells: &[[u8; 8]], members: &[u32], absent: impl Fn(i64) -> bool) {
        self.keys.clear();
        self.keys.extend(members.iter().map(|&row| i64::from_ne_bytes(cells[row as usize])));
        self.places.clear();
        let mut count = 0;
        match self.keys.iter().fold(0, |gaps, &key| gaps + usize::from(absent(key))) {
            0 => return,
            gaps if gaps == members.len() => {}
            _ => {
                self.places.resize(members.len(), 0);
                // It takes no branch, which in a sparse column could not be predicted.
                let (keys, places) = (&mut self.keys[..], &mut self.places[..]);
                for place in 0..keys.len() {
                    let key = keys[place];
                    (keys[count], places[count]) = (key, place as u32);
                    count += usize::from(!absent(key));
                }
            }
        }
        self.keys.truncate(count);
    }

    fn member(&self, at: usize) -> usize {
        self.places.get(at).map_or(at, |&place| place as usize)
    }

    /// Adds the hashes of the cells from `start` on to the fingerprints of their members.
    #[inline(always)]
    fn add_to(&self, fingerprints: &mut [u64], start: usize, hashes: &[u64], weight: u64) {
        let add = |state: &mut u64, hash: &u64| *state = state.wrapping_add(hash.wrapping_mul(weight));
        if self.places.is_empty() {
            fingerprints[start..].iter_mut().zip(hashes).for_each(|(state, hash)| add(state, hash));
        } else {
            for (&place, hash) in self.places[start..].iter().zip(hashes) {
                add(&mut fingerprints[place as usize], hash);
            }
        }
    }
}

/// The bits of a float, as an integer in the same order.
#[inline(always)]
fn ordinal(bits: i64) -> i64 {
    let sign = bits >> 63;
    ((bits & i64::MAX) ^ sign) - sign
}
