//! Handing out the cells of a batch of valid records as typed columns.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u8x16};

use super::WINDOW;
use super::bits::Positions;
use super::deposit::Pattern;
use super::grid::Grid;
use super::probe::Probe;
use super::short::{self, CELLS, STRIDE, Spans, UNSURE};
use crate::check::{self, Value};
use crate::hash::{hash, leading_zeros};
use crate::keys::STOP;
use crate::plan::{Column, Kind, Moment, Plan};
use crate::{number, record};

const MOST_PICKED: usize = 8;

/// What to make of each cell of a column. All but `Text` give eight bytes a row.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reading {
    /// An `f64`: NaN if the cell is missing or is no number.
    Number,
    /// An `i64` of microseconds: the least there is if the cell is missing.
    Moment,
    /// A `u64`: zero if the cell is missing.
    Hash,
    /// As `Hash`, but a text that stands for no value is hashed like any other.
    Written,
    /// As `Hash`, of the text without its leading zeros.
    Code,
    /// The text of each cell, followed by the byte 0xFF, which UTF-8 never holds.
    Text,
}

/// Some columns of a plan, each with what to make of its cells.
#[derive(Clone, Default)]
pub struct Wanted {
    pub plan: Plan,
    pub columns: Vec<(usize, Reading)>,
}

/// For each wanted column and reading, the bytes of an array. `data` is as in a `Batch`.
pub fn columns(plan: &Plan, data: &[u8], rows: usize, wanted: &[(usize, Reading)]) -> Vec<Vec<u8>> {
    let mut arrays: Vec<_> = wanted.iter().map(|_| Vec::with_capacity(rows * 8)).collect();
    // Enough rows at a time that going through the columns costs little.
    let window = WINDOW.max(data.len() / rows.max(1) * 256).min(1 << 20);
    Reader::new(plan, wanted).read_records(data, window, &mut arrays);
    arrays
}

/// Appends the wanted cells of valid rows to an array for each column.
pub struct Reader<'a> {
    plan: &'a Plan,
    wanted: &'a [(usize, Reading)],
    sources: Vec<Source<'a>>,
    /// One for each wanted column, if they are few. Picking one out costs as much as listing three.
    patterns: Vec<Pattern>,
    ends: Positions,
    /// The index in `ends` of each row's first field.
    firsts: Vec<usize>,
    fields: Fields,
}

impl<'a> Reader<'a> {
    pub fn new(plan: &'a Plan, wanted: &'a [(usize, Reading)]) -> Self {
        let sources = wanted.iter().map(|&(index, _)| Source::new(plan, index)).collect();
        let width = plan.columns.len() + plan.trailing;
        let picked = if wanted.len() <= (width / 3).min(MOST_PICKED) { wanted } else { &[] };
        let patterns = picked.iter().map(|&(index, _)| Pattern::new(width, |each| each == index)).collect();
        Self {
            plan,
            wanted,
            sources,
            patterns,
            ends: Positions::default(),
            firsts: Vec::new(),
            fields: Fields::default(),
        }
    }

    /// `data` is as in a `Batch`, and is cut about `window` bytes at a time.
    pub fn read_records(&mut self, mut data: &[u8], mut window: usize, arrays: &mut [Vec<u8>]) {
        let (mut grid, mut rows) = (Grid::default(), Positions::default());
        while !data.is_empty() {
            let is_cut = dispatch!(Level::new(), simd => {
                let is_cut = grid.cut(simd, &data[..window.min(data.len())], self.plan);
                if is_cut {
                    rows.find(simd, &grid.rows, rows.list().len());
                }
                is_cut
            });
            if is_cut {
                self.read(data, &grid, rows.list(), false, arrays);
                data = &data[grid.len..];
            } else {
                assert!(window < data.len(), "a batch ends with a line feed");
                window *= 2;
            }
        }
    }

    /// Of the rows that start at `rows`. If they are `aligned`, they are all of the grid's, and it knows the
    /// column of each field.
    #[inline(never)]
    pub(super) fn read(
        &mut self,
        data: &[u8],
        grid: &Grid,
        rows: &[u32],
        aligned: bool,
        arrays: &mut [Vec<u8>],
    ) {
        dispatch!(Level::new(), simd => self.read_with(simd, Window { plan: self.plan, data, grid }, rows, aligned, arrays));
    }

    #[inline(always)]
    fn read_with<S: Simd>(
        &mut self,
        simd: S,
        window: Window,
        rows: &[u32],
        aligned: bool,
        arrays: &mut [Vec<u8>],
    ) {
        let Self { plan, wanted, sources, patterns, ends, firsts, fields } = self;
        let picks = aligned && !patterns.is_empty();
        if !picks {
            ends.find(simd, &window.grid.ends, usize::MAX >> 8);
            // Only trailing fields are optional.
            let (ends, mut field) = (ends.list(), 0);
            firsts.clear();
            for &start in rows {
                while ends[field] < start {
                    field += 1;
                }
                firsts.push(field);
                field += plan.columns.len();
            }
        }
        for (at, ((&(index, reading), array), source)) in wanted.iter().zip(arrays).zip(sources).enumerate() {
            if picks {
                fields.pick(simd, window.grid, &patterns[at], rows.len());
            } else {
                let (Fields { starts, lens, .. }, ends) = (&mut *fields, ends.list());
                starts.clear();
                if index == 0 {
                    starts.extend_from_slice(rows);
                } else {
                    starts.extend(firsts.iter().map(|first| ends[first + index - 1] + 1));
                }
                lens.clear();
                lens.extend(firsts.iter().zip(&*starts).map(|(first, start)| ends[first + index] - start));
            }
            fields.read(simd, window, reading, source, array);
        }
    }
}

/// Bytes whose rows and fields have been found.
#[derive(Clone, Copy)]
pub(super) struct Window<'a> {
    pub plan: &'a Plan,
    pub data: &'a [u8],
    pub grid: &'a Grid,
}

/// A column, with what has been learnt of it.
pub(super) struct Source<'a> {
    column: &'a Column,
    probe: Probe<'a>,
    /// What its texts that stand for no value would be read as. Only one reading may need this.
    doubtful: Option<Vec<u64>>,
}

impl<'a> Source<'a> {
    pub fn new(plan: &'a Plan, index: usize) -> Self {
        Self { column: &plan.columns[index], probe: Probe::new(plan, &plan.columns[index]), doubtful: None }
    }
}

/// Where the fields of one column are in a window.
#[derive(Default)]
pub(super) struct Fields {
    pub starts: Vec<u32>,
    pub lens: Vec<u32>,
    filled: Vec<u32>,
    markers: Vec<u64>,
    found: Positions,
}

impl Fields {
    /// Finds those of the pattern's column, in a grid that has been aligned and has about `rows` rows.
    #[inline(always)]
    pub fn pick<S: Simd>(&mut self, simd: S, grid: &Grid, pattern: &Pattern, rows: usize) {
        grid.select(simd, pattern, &mut self.markers);
        self.found.find(simd, &self.markers, rows);
        self.starts.clear();
        self.starts.extend_from_slice(self.found.list());
        self.lens.resize(self.starts.len(), 0);
        for (len, &start) in self.lens.iter_mut().zip(&self.starts) {
            *len = grid.field_len(start as usize) as u32;
        }
    }

    /// Appends their cells to `array`.
    #[inline(always)]
    pub fn read<S: Simd>(
        &mut self,
        simd: S,
        Window { plan, data, grid }: Window,
        reading: Reading,
        Source { column, probe, doubtful }: &mut Source,
        array: &mut Vec<u8>,
    ) {
        let Self { starts, lens, filled, .. } = self;
        if column.zero_fraction && reading != Reading::Number {
            drop_zero_fractions(simd, data, starts, lens, column, plan);
        }
        let absent = if reading == Reading::Written { &[] } else { plan.missing_in(column) };
        let mut cells = Cells { plan, absent, data, grid, starts, lens, filled, doubtful };
        match reading {
            Reading::Text => cells.texts(array),
            Reading::Moment => {
                let slots = grow(array, starts.len(), 0);
                probe.each::<S, true>(
                    simd,
                    data,
                    grid,
                    starts,
                    #[inline(always)]
                    |row, value| {
                        let micros =
                            if let Some(Value::Moment(Moment::Micros(at))) = value { at } else { i64::MIN };
                        slots[row] = micros.to_ne_bytes();
                    },
                );
            }
            Reading::Number => {
                let column = Column { kind: Kind::Number, symbols: column.symbols, ..Column::default() };
                cells.fill(
                    array,
                    f64::NAN.to_bits(),
                    #[inline(always)]
                    |spans| short::numbers(simd, data, spans, plan.decimal),
                    #[inline(always)]
                    |text, len| number::parse(&text[..len], &column, plan).unwrap_or(f64::NAN).to_bits(),
                );
            }
            Reading::Hash | Reading::Written => cells.fill(
                array,
                0,
                #[inline(always)]
                |spans| short::hashes(data, spans),
                #[inline(always)]
                #[expect(clippy::redundant_closure, reason = "a function would be called, and not inlined")]
                |text, len| hash(text, len),
            ),
            Reading::Code => cells.fill(
                array,
                0,
                #[inline(always)]
                |spans| {
                    let mut spans = *spans;
                    for at in 0..CELLS {
                        let (text, len) = (&data[spans[0][at] as usize..], spans[1][at] as usize);
                        let zeros = leading_zeros(text, len) as u32;
                        (spans[0][at], spans[1][at]) = (spans[0][at] + zeros, spans[1][at] - zeros);
                    }
                    short::hashes(data, &spans)
                },
                #[inline(always)]
                |text, len| {
                    let zeros = leading_zeros(text, len);
                    hash(&text[zeros..], len - zeros)
                },
            ),
        }
    }
}

/// Narrows each field such as `10.0` to its digits.
#[inline(always)]
fn drop_zero_fractions<S: Simd>(
    simd: S,
    data: &[u8],
    starts: &mut [u32],
    lens: &mut [u32],
    column: &Column,
    plan: &Plan,
) {
    for (start, len) in starts.iter_mut().zip(lens) {
        let near = data.get(*start as usize..*start as usize + 16).map(|near| u8x16::from_slice(simd, near));
        let marks = near.map_or(1, |near| near.simd_eq(plan.decimal).to_bitmask() | 1 << 16);
        if marks.trailing_zeros() < *len {
            let field = &data[*start as usize..][..*len as usize];
            let text = record::unpadded(field);
            let digits = check::without_zero_fraction(text, column, plan).len();
            if digits < text.len() && !check::is_among(text, plan.missing_in(column)) {
                *start += field.iter().take_while(|byte| !byte.is_ascii_digit()).count() as u32;
                *len = digits as u32;
            }
        }
    }
}

#[inline(always)]
fn grow(array: &mut Vec<u8>, rows: usize, value: u64) -> &mut [[u8; 8]] {
    let before = array.len();
    array.resize(before + rows * 8, 0);
    let slots = array[before..].as_chunks_mut().0;
    if value != 0 {
        slots.fill(value.to_ne_bytes());
    }
    slots
}

/// One column of a window.
struct Cells<'a> {
    plan: &'a Plan,
    data: &'a [u8],
    grid: &'a Grid,
    /// The texts that stand for no value.
    absent: &'a [String],
    starts: &'a [u32],
    lens: &'a [u32],
    /// Room for the rows whose cell is not empty.
    filled: &'a mut Vec<u32>,
    doubtful: &'a mut Option<Vec<u64>>,
}

impl Cells<'_> {
    /// Appends the text of each cell, and 0xFF after it.
    #[inline(always)]
    fn texts(&self, array: &mut Vec<u8>) {
        let mut at = array.len();
        // No text is longer than its field.
        array.resize(at + self.lens.iter().sum::<u32>() as usize + self.lens.len() + STRIDE, 0);
        let room = array.as_mut_slice();
        if !self.grid.has_escapes
            && let Some(len) = short::texts(self.data, self.starts, self.lens, &mut room[at..])
        {
            return array.truncate(at + len);
        }
        for (&start, &len) in self.starts.iter().zip(self.lens) {
            record::with_text(
                &self.data[start as usize..],
                len as usize,
                self.plan,
                #[inline(always)]
                |text, len| {
                    match text.first_chunk::<STRIDE>() {
                        Some(chunk) if len <= STRIDE => room[at..at + STRIDE].copy_from_slice(chunk),
                        _ => room[at..at + len].copy_from_slice(&text[..len]),
                    }
                    room[at + len] = STOP;
                    at += len + 1;
                },
            );
        }
        array.truncate(at);
    }

    /// `value` reads the text of a cell. `quick` must give the same for bare cells, or else `UNSURE`.
    #[inline(always)]
    fn fill(
        &mut self,
        array: &mut Vec<u8>,
        missing: u64,
        quick: impl Fn(&Spans) -> [u64; CELLS],
        value: impl Fn(&[u8], usize) -> u64,
    ) {
        let slots = grow(array, self.starts.len(), missing);
        // Empty cells are set aside without a branch, which in a sparse column could not be predicted.
        let mut count = 0;
        self.filled.resize(self.lens.len(), 0);
        for (row, &len) in self.lens.iter().enumerate() {
            self.filled[count] = row as u32;
            count += usize::from(len > 0);
        }
        let absent = self.absent;
        let doubtful: &[u64] = match absent {
            [] => &[],
            _ => self.doubtful.get_or_insert_with(|| {
                let values = absent.iter().map(|text| value(text.as_bytes(), text.len()));
                values.filter(|&found| found != UNSURE).collect()
            }),
        };
        let is_bare = |starts: &[u32]| {
            let is_quote = |found, &start: &u32| found | (self.data[start as usize] == b'"');
            !(self.grid.has_escapes || self.grid.quoted && starts.iter().fold(false, is_quote))
        };
        for rows in self.filled[..count].chunks(CELLS) {
            let mut spans = [[0; CELLS]; 2];
            // Neighbouring cells with no quote or escape are taken, and put back, all at once.
            let run = rows[0] as usize..rows[0] as usize + CELLS;
            let is_run = rows.get(CELLS - 1).is_some_and(|&last| last as usize + 1 == run.end)
                && is_bare(&self.starts[run.clone()]);
            if is_run {
                spans[0].copy_from_slice(&self.starts[run.clone()]);
                spans[1].copy_from_slice(&self.lens[run.clone()]);
            } else {
                for (at, &row) in rows.iter().enumerate() {
                    let (start, len) = (self.starts[row as usize], self.lens[row as usize]);
                    let is_quote = |at: u32| self.data[at as usize] == b'"';
                    let quote = u32::from(
                        self.grid.quoted && len > 1 && is_quote(start) && is_quote(start + len - 1),
                    );
                    (spans[0][at], spans[1][at]) = (start + quote, len - 2 * quote);
                }
            }
            let mut values = quick(&spans);
            for &doubtful in doubtful {
                values = values.map(|found| if found == doubtful { UNSURE } else { found });
            }
            if is_run && values.iter().fold(true, |sure, &found| sure & (found != UNSURE)) {
                slots[run].copy_from_slice(&values.map(u64::to_ne_bytes));
                continue;
            }
            for (row, mut found) in rows.iter().map(|&row| row as usize).zip(values) {
                let field = || &self.data[self.starts[row] as usize..][..self.lens[row] as usize];
                if found == UNSURE || (self.grid.has_escapes && record::has_escape(field(), self.plan)) {
                    found = record::with_text(
                        &self.data[self.starts[row] as usize..],
                        self.lens[row] as usize,
                        self.plan,
                        #[inline(always)]
                        |text, len| match len == 0 || check::is_among(&text[..len], absent) {
                            true => missing,
                            false => value(text, len),
                        },
                    );
                }
                slots[row] = found.to_ne_bytes();
            }
        }
    }
}
