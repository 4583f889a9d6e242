//! Where the rows and fields of a window are.
//!
//! The boundaries found here are exactly those of `record::cut`, stray quotes included, so a
//! doubtful row can be handed to the scalar checker without disturbing its neighbours.

use fearless_simd::prelude::*;
use memchr::{memchr, memchr2};

use super::bits::{advanced, equal_to, prefix_parity, update};
use super::deposit::{Depositor, Pattern};

/// All streams are as long as `ends`, and have no bits past the last whole record.
#[derive(Default)]
pub struct Grid {
    /// The delimiter or line break after each field.
    pub ends: Vec<u64>,
    /// The quotes that are not text. Valid only if `quoted`.
    pub quotes: Vec<u64>,
    pub quoted: bool,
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
    pub fn cut<S: Simd>(&mut self, simd: S, window: &[u8], delimiter: u8) -> bool {
        equal_to(simd, window, &mut self.starts, delimiter);
        equal_to(simd, window, &mut self.breaks, b'\n');
        self.doubts.clear();
        self.doubts.resize(self.starts.len(), 0);
        let special = memchr2(b'"', b'\r', window).map_or(&[][..], |at| &window[at..]);

        // `rows` holds the first byte of each line break until the rows are known.
        self.rows.clone_from(&self.breaks);
        if memchr(b'\r', special).is_some() {
            equal_to(simd, window, &mut self.scratch, b'\r');
            let mut before = 0;
            for (line, &returns) in self.rows.iter_mut().zip(&self.scratch) {
                *line = *line & !advanced(returns, before) | returns;
                before = returns;
            }
            update(&mut self.breaks, &self.scratch, |feeds, returns| feeds | returns);
        }
        self.ends.clone_from(&self.starts);
        update(&mut self.ends, &self.breaks, |delimiters, breaks| delimiters | breaks);
        self.quoted = memchr(b'"', special).is_some();
        if self.quoted {
            equal_to(simd, window, &mut self.quotes, b'"');
            self.hide_quoted(window, delimiter);
            update(&mut self.breaks, &self.ends, |breaks, ends| breaks & ends);
        }

        let Some(last) = self.breaks.iter().rposition(|&word| word != 0) else {
            return false;
        };
        let kept = u64::MAX >> self.breaks[last].leading_zeros();
        self.len = last * 64 + kept.count_ones() as usize;
        for stream in [&mut self.ends, &mut self.rows, &mut self.starts, &mut self.doubts] {
            stream.truncate(last + 1);
            stream[last] &= kept;
        }
        self.lines = self.rows.iter().map(|word| u64::from(word.count_ones())).sum();

        let mut before = u64::MAX;
        for (rows, &breaks) in self.rows.iter_mut().zip(&self.breaks) {
            *rows = advanced(breaks, before) & !breaks;
            before = breaks;
        }
        self.rows[last] &= kept;
        let mut before = 0;
        for ((starts, &ends), &rows) in self.starts.iter_mut().zip(&self.ends).zip(&self.rows) {
            let delimiters = *starts & ends;
            *starts = advanced(delimiters, before) | rows;
            before = delimiters;
        }
        true
    }

    /// Drops from `ends` all that is inside quotes, and from `quotes` those that are text.
    #[inline(always)]
    fn hide_quoted(&mut self, window: &[u8], delimiter: u8) {
        // Of the word before: whether it ended inside quotes, its ends, and its closing quotes.
        let (mut open, mut ends_before, mut closing_before) = (0, u64::MAX, 0);
        let streams = self.ends.iter_mut().zip(&mut self.quotes).zip(&mut self.doubts);
        for (index, ((ends, quotes), doubts)) in streams.enumerate() {
            let mut settled = advanced(*ends, ends_before);
            let (inside, closing) = loop {
                let inside = prefix_parity(*quotes) ^ open;
                let closing = *quotes & !inside;
                let odd = *quotes & inside & !(settled | advanced(closing, closing_before));
                if odd == 0 {
                    break (inside, closing);
                }
                let first = odd & odd.wrapping_neg();
                if opens_field(&window[..index * 64 + odd.trailing_zeros() as usize], delimiter) {
                    settled |= first;
                } else {
                    *quotes ^= first;
                }
            };
            *ends &= !inside;
            *doubts = advanced(closing, closing_before) & !(*ends | *quotes);
            (open, ends_before, closing_before) = (((inside as i64) >> 63) as u64, *ends, closing);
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
        let counts = self.rows_before.iter_mut().zip(&mut self.phases);
        for ((rows_before, slot), (&rows, &starts)) in counts.zip(self.rows.iter().zip(&self.starts)) {
            (*rows_before, *slot) = (row, phase.min(width));
            row += rows.count_ones();
            // Counting anew from each row's start keeps a short or long row from shifting the rest.
            let since_last_row = (starts >> (rows | 1).ilog2()).count_ones();
            phase = since_last_row + std::hint::select_unpredictable(rows == 0, phase, 0);
        }
        if phase != width {
            doubt(row as usize - 1..row as usize);
        }

        self.depositor.prepare(simd, &self.starts);
        self.depositor.deposit(simd, first, &self.phases, &self.starts, &mut self.scratch);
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

    /// The row that the byte at `at` belongs to.
    #[inline(always)]
    pub fn row_of(&self, at: usize) -> usize {
        (self.rows_before[at / 64] + (self.rows[at / 64] << (63 - at % 64)).count_ones()) as usize - 1
    }

    /// The length of the field that starts at `at`.
    #[inline(always)]
    pub fn field_len(&self, at: usize) -> usize {
        let next = self.ends.get(at / 64 + 1).copied().unwrap_or(0);
        let near = ((u128::from(next) << 64 | u128::from(self.ends[at / 64])) >> (at % 64)) as u64;
        if near != 0 {
            return near.trailing_zeros() as usize;
        }
        let (skipped, word) = (self.ends[at / 64 + 1..].iter().enumerate())
            .find(|&(_, &word)| word != 0)
            .expect("every field has an end");
        (at / 64 + 1 + skipped) * 64 + word.trailing_zeros() as usize - at
    }
}

/// Whether a quote after `before`, which ends outside quotes, has only spaces before it in its field.
fn opens_field(before: &[u8], delimiter: u8) -> bool {
    let last = before.iter().rfind(|&&byte| byte != b' ');
    last.is_none_or(|&byte| byte == delimiter || crate::record::is_newline(byte))
}
