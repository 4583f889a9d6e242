//! Where the rows and fields of a window are.
//!
//! The boundaries found here are exactly those of `record::cut`, stray quotes included, so a
//! doubtful row can be handed to the scalar checker without disturbing its neighbours.

use std::hint::select_unpredictable;

use fearless_simd::prelude::*;

use super::bits::{advanced, any, combine, count, prefix_parity, update, update2};
use super::deposit::{Depositor, Pattern};
use super::sorting::{Sorted, equal_to};
use crate::plan::Plan;

/// All streams are as long as `ends`, and have no bits past the last whole record.
#[derive(Default)]
pub struct Grid {
    pub sorted: Sorted,
    /// The delimiter or line break after each field.
    pub ends: Vec<u64>,
    /// The quotes that are not text. Valid only if `quoted`.
    pub quotes: Vec<u64>,
    pub quoted: bool,
    /// The bytes after an escape that is not itself escaped. Valid only if `has_escapes`.
    escaped: Vec<u64>,
    pub has_escapes: bool,
    /// The first byte of each row.
    pub rows: Vec<u64>,
    /// The first byte of each field, which for an empty one is its end.
    starts: Vec<u64>,
    /// A bit anywhere in a row, up to its line break, sends it to the scalar checker.
    pub doubts: Vec<u64>,
    /// The length of the whole records, and the line breaks in them.
    pub len: usize,
    pub lines: u64,
    /// For each word: the rows that start before it, and the fields that its first row has had.
    rows_before: Vec<u32>,
    phases: Vec<u32>,
    breaks: Vec<u64>,
    scratch: Vec<u64>,
    depositor: Depositor,
}

impl Grid {
    /// Finds the records of `window`, which starts at one. False if none is complete.
    #[inline(always)]
    pub fn cut<S: Simd>(&mut self, simd: S, window: &[u8], plan: &Plan) -> bool {
        self.sorted.sort(simd, window, plan.delimiter, plan.decimal);
        std::mem::swap(&mut self.ends, &mut self.sorted.separators);
        combine(&mut self.breaks, &self.ends, &self.sorted.solid, |ends, solid| ends & !solid);
        self.doubts.clear();
        self.doubts.resize(self.ends.len(), 0);
        self.quoted = self.sorted.has_quotes;
        self.has_escapes = plan.escape.is_some_and(
            #[inline(always)]
            |escape| self.find_escaped(simd, window, escape),
        );

        // Until the rows are known, `rows` holds the first byte of each line break, if that differs.
        let plain = !(self.sorted.has_returns || self.quoted || self.has_escapes);
        if !plain {
            self.rows.clone_from(&self.breaks);
        }
        if self.has_escapes {
            if plan.delimiter == b'\t' {
                // An escaped tab is padding, so its cell may be empty though it looks filled.
                combine(&mut self.doubts, &self.ends, &self.escaped, |ends, escaped| ends & escaped);
            }
            update(&mut self.ends, &self.escaped, |ends, escaped| ends & !escaped);
            update(&mut self.breaks, &self.escaped, |breaks, escaped| breaks & !escaped);
        }
        if self.sorted.has_returns {
            equal_to(simd, window, &mut self.scratch, b'\r', 0);
            let mut before = 0;
            for (line, &returns) in self.rows.iter_mut().zip(&self.scratch) {
                *line = *line & !advanced(returns, before) | returns;
                before = returns;
            }
            update(&mut self.breaks, &self.scratch, |feeds, returns| feeds | returns);
            update(&mut self.ends, &self.scratch, |ends, returns| ends | returns);
            if self.has_escapes {
                update2(&mut self.doubts, &self.scratch, &self.escaped, |doubts, returns, escaped| {
                    doubts | returns & escaped
                });
            }
        }
        if self.quoted {
            equal_to(simd, window, &mut self.quotes, b'"', 0);
            if self.has_escapes {
                update(&mut self.quotes, &self.escaped, |quotes, escaped| quotes & !escaped);
            }
            // A delimiter inside quotes is no end, and if it is a tab it is not text either.
            update(&mut self.sorted.solid, &self.ends, |solid, ends| solid & !ends);
            self.hide_quoted(window);
            update(&mut self.breaks, &self.ends, |breaks, ends| breaks & ends);
        }

        let Some(last) = self.breaks.iter().rposition(|&word| word != 0) else {
            return false;
        };
        let kept = u64::MAX >> self.breaks[last].leading_zeros();
        self.len = last * 64 + kept.count_ones() as usize;
        let trim = |stream: &mut [u64]| {
            stream[last] &= kept;
            stream[last + 1..].fill(0);
        };
        self.rows.resize(self.ends.len(), 0);
        self.starts.resize(self.ends.len(), 0);
        [&mut self.ends, &mut self.rows, &mut self.doubts].into_iter().for_each(|stream| trim(stream));
        self.lines = count(if plain { &self.breaks } else { &self.rows }) as u64;

        let (mut breaks_before, mut ends_before) = (u64::MAX, u64::MAX);
        let found = self.rows.iter_mut().zip(&mut self.starts);
        for ((rows, starts), (&ends, &breaks)) in found.zip(self.ends.iter().zip(&self.breaks)) {
            // A run of line breaks ends one row: the empty lines in it have no fields.
            let after_break = advanced(breaks, breaks_before);
            *rows = after_break & !breaks;
            *starts = advanced(ends, ends_before) & !(after_break & breaks);
            (breaks_before, ends_before) = (breaks, ends);
        }
        trim(&mut self.rows);
        trim(&mut self.starts);
        true
    }

    /// Sets `escaped`, and returns whether there is any. Escapes are rare, so they are taken one by one.
    #[inline(always)]
    fn find_escaped<S: Simd>(&mut self, simd: S, window: &[u8], escape: u8) -> bool {
        equal_to(simd, window, &mut self.escaped, escape, 0);
        if !any(&self.escaped) {
            return false;
        }
        let mut before = 0;
        for word in &mut self.escaped {
            let (mut left, mut active) = (*word & !(before >> 63), 0);
            while left != 0 {
                let first = left.isolate_lowest_one();
                active |= first;
                left &= !(first | first << 1);
            }
            (*word, before) = (advanced(active, before), active);
        }
        true
    }

    /// Drops from `ends` all that is inside quotes, and doubts text after a closing quote.
    #[inline(always)]
    fn hide_quoted(&mut self, window: &[u8]) {
        self.find_insides();
        let (mut before, mut odd) = (u64::MAX, 0);
        for ((&quotes, &inside), &ends) in self.quotes.iter().zip(&self.scratch).zip(&self.ends) {
            let (found, leading) = odd_quotes(quotes, inside, ends, before);
            (odd, before) = (odd | found, leading);
        }
        if odd != 0 {
            self.drop_text_quotes(window);
            self.find_insides();
        }
        let mut before = 0;
        let streams = self.quotes.iter().zip(&self.scratch);
        for ((ends, doubts), (&quotes, &inside)) in self.ends.iter_mut().zip(&mut self.doubts).zip(streams) {
            let closing = quotes & !inside;
            *ends &= !inside;
            *doubts |= advanced(closing, before) & !(*ends | quotes);
            before = closing;
        }
    }

    /// Sets `scratch` to the bytes from each opening quote up to its closing one.
    #[inline(always)]
    fn find_insides(&mut self) {
        combine(&mut self.scratch, &self.quotes, &self.quotes, |quotes, _| prefix_parity(quotes));
        let mut open = 0;
        for words in self.scratch.as_chunks_mut::<8>().0 {
            for word in words {
                (*word, open) = (*word ^ open, open ^ spread_top(*word));
            }
        }
    }

    /// Goes through the odd quotes in order, since each that is text changes what all others mean.
    #[inline(always)]
    fn drop_text_quotes(&mut self, window: &[u8]) {
        let (mut open, mut before) = (0, u64::MAX);
        for (index, (quotes, &ends)) in self.quotes.iter_mut().zip(&self.ends).enumerate() {
            let mut settled = 0;
            (open, before) = loop {
                let inside = prefix_parity(*quotes) ^ open;
                let (odd, leading) = odd_quotes(*quotes, inside, ends, before);
                if odd & !settled == 0 {
                    break (spread_top(inside), leading);
                }
                let at = (odd & !settled).trailing_zeros() as usize;
                if opens_field(&window[..index * 64 + at], &self.ends) {
                    settled |= 1 << at;
                } else {
                    *quotes ^= 1 << at;
                }
            };
        }
    }

    /// Gives each field its column, and calls `doubt` with rows that may not have `width` fields.
    /// `first` is the pattern of the first column.
    #[inline(always)]
    pub fn align<S: Simd>(
        &mut self,
        simd: S,
        width: u32,
        first: &Pattern,
        mut doubt: impl FnMut(std::ops::Range<usize>),
    ) {
        self.rows_before.resize(self.rows.len(), 0);
        self.phases.resize(self.rows.len(), 0);
        let (mut row, mut phase) = (0, width);
        let counts =
            self.rows_before.as_chunks_mut::<4>().0.iter_mut().zip(self.phases.as_chunks_mut::<4>().0);
        let streams = self.rows.as_chunks::<4>().0.iter().zip(self.starts.as_chunks::<4>().0);
        for ((rows_before, phases), (rows, starts)) in counts.zip(streams) {
            for (at, (&rows, &starts)) in rows.iter().zip(starts).enumerate() {
                (rows_before[at], phases[at]) = (row, phase);
                row += rows.count_ones();
                // Counting anew from each row's start keeps a short or long row from shifting the rest.
                let from_last_row = (i64::MIN >> (rows | 1).leading_zeros()) as u64;
                phase = (starts & from_last_row).count_ones() + select_unpredictable(rows == 0, phase, 0);
            }
        }
        if phase != width {
            doubt(row as usize - 1..row as usize);
        }

        self.depositor.prepare(simd, first, &self.phases, [&self.starts, &self.rows], &mut self.scratch);
        if self.scratch == self.rows {
            return;
        }
        update(&mut self.scratch, &self.rows, |expected, rows| expected ^ rows);
        for (index, _) in self.scratch.iter().enumerate().filter(|&(_, &word)| word != 0) {
            let before = self.rows_before[index] as usize;
            doubt(before.saturating_sub(1)..before + self.rows[index].count_ones() as usize);
        }
    }

    /// Sets `markers` to the first byte of each field of the pattern's columns.
    #[inline(always)]
    pub fn select<S: Simd>(&self, simd: S, pattern: &Pattern, markers: &mut Vec<u64>) {
        self.depositor.deposit(simd, pattern, &self.phases, &self.starts, markers);
    }

    /// Moves each marker from the start of its field to the end.
    #[inline(always)]
    pub fn move_to_ends(&self, markers: &mut [u64]) {
        let mut carry = 0;
        for (word, &ends) in markers.iter_mut().zip(&self.ends) {
            // No field starts where one goes on, so a carry and a marker never share a bit.
            let (sum, overflowed) = (*word | carry).overflowing_add(!ends);
            (*word, carry) = (sum & ends, u64::from(overflowed));
        }
    }

    /// The start of the field that ends at `end`.
    #[inline(always)]
    pub fn field_start(&self, end: usize) -> usize {
        let (mut index, mut word) = (end / 64, self.starts[end / 64] & u64::MAX >> (63 - end % 64));
        while word == 0 {
            index -= 1;
            word = self.starts[index];
        }
        index * 64 + word.ilog2() as usize
    }

    /// The row that the byte at `at` belongs to.
    #[inline(always)]
    pub fn row_of(&self, at: usize) -> usize {
        (self.rows_before[at / 64] + (self.rows[at / 64] << (63 - at % 64)).count_ones()) as usize - 1
    }

    /// The length of the field that starts at `at`.
    #[inline(always)]
    pub fn field_len(&self, at: usize) -> usize {
        if let Some(&[word, next]) = self.ends[at / 64..].first_chunk() {
            let near = word >> (at % 64) | next << 1 << (63 - at % 64);
            if near != 0 {
                return near.trailing_zeros() as usize;
            }
        }
        self.far_field_len(at)
    }

    #[cold]
    fn far_field_len(&self, at: usize) -> usize {
        (0..)
            .find(|len| self.ends[(at + len) / 64] >> ((at + len) % 64) & 1 != 0)
            .expect("a field has an end")
    }
}

/// The quotes that would open a field, yet follow neither an end nor a closing quote. Also returns
/// those ends and closing quotes, which are `before` for the next word.
#[inline(always)]
fn odd_quotes(quotes: u64, inside: u64, ends: u64, before: u64) -> (u64, u64) {
    let leading = ends | quotes & !inside;
    (quotes & inside & !advanced(leading, before), leading)
}

/// All ones if the top bit is set.
#[inline(always)]
fn spread_top(word: u64) -> u64 {
    (word as i64 >> 63) as u64
}

/// Whether a quote after `before`, which ends outside quotes, has only spaces before it in its field.
fn opens_field(before: &[u8], ends: &[u64]) -> bool {
    let last = before.iter().rposition(|&byte| byte != b' ');
    last.is_none_or(|at| ends[at / 64] >> (at % 64) & 1 != 0)
}
