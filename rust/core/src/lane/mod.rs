//! The vector lane: proves ordinary rows valid, a window of some kilobytes at a time.
//!
//! The lane only accepts. A row that it cannot prove valid is marked [`DOUBT`] and left to the
//! scalar checker, so no two kernels can disagree and an odd row slows only itself. The algorithm
//! is written once and compiled for each instruction set.

mod bands;
pub mod bits;
mod blanks;
pub mod columns;
mod deposit;
mod grammar;
mod grid;
mod probe;
mod rules;
mod shape;
mod short;
mod signing;
pub mod sorting;
mod spellings;
#[cfg(test)]
mod tests;
mod watch;

use fearless_simd::{Level, Simd, dispatch};

use self::bits::Positions;
use self::columns::{Reader, Window};
use self::deposit::Pattern;
use self::grammar::Grammar;
use self::grid::Grid;
use self::rules::{Group, Rule};
use self::signing::Signer;
use self::spellings::Spellings;
use self::watch::Watch;
use crate::check::{self, Value, Verdict};
use crate::piece::Piece;
use crate::plan::Plan;
use crate::strata::UNSIGNED;

/// Stands in place of a `Verdict`.
pub const DOUBT: u8 = 0x80;
/// Small enough that a window and its bit streams stay in the first-level cache.
const WINDOW: usize = 12 << 10;
/// Longer records are left to the scalar checker.
const LARGEST_WINDOW: usize = 1 << 20;

pub struct Lane<'a> {
    plan: &'a Plan,
    level: Level,
    groups: Vec<Group<'a>>,
    first_column: Pattern,
    watch: Option<(Pattern, Watch)>,
    signer: Signer<'a>,
    /// Whether no label tells rows from blank lines and repeats of the header.
    needs_blank_check: bool,
    window: usize,
    /// Where the last window starts in its piece, and whether each of its rows has a field for each column.
    base: usize,
    aligned: bool,
    grid: Grid,
    grammar: Grammar,
    spellings: Spellings,
    markers: Vec<u64>,
    rows: Positions,
    cells: Positions,
    /// For each row, the values of `Plan::time`.
    times: Vec<[Value; 4]>,
}

impl<'a> Lane<'a> {
    pub fn new(plan: &'a Plan, level: Level) -> Self {
        let width = plan.columns.len() + plan.trailing;
        let watch = || (Pattern::new(width, |index| plan.watch.contains(&index)), Watch::new(&plan.watched));
        // A watch looks at bytes as they stand in the file.
        let may_be_escaped = plan.escape.is_some()
            && plan.watched.iter().flat_map(|text| text.bytes()).any(|byte| plan.is_escapable(byte));
        Self {
            plan,
            watch: (!plan.watch.is_empty() && !may_be_escaped).then(watch),
            needs_blank_check: plan.label.is_none() || check::class_of(b"", plan).is_some(),
            signer: Signer::new(plan),
            level,
            groups: rules::groups(plan),
            first_column: Pattern::new(width, |index| index == 0),
            window: WINDOW,
            base: 0,
            aligned: false,
            grid: Grid::default(),
            grammar: Grammar::default(),
            spellings: Spellings::default(),
            markers: Vec::new(),
            rows: Positions::default(),
            cells: Positions::default(),
            times: Vec::new(),
        }
    }

    /// Adds the rows of the next window of `data` to `piece`. False if it holds no whole record.
    pub fn advance(&mut self, data: &[u8], piece: &mut Piece) -> bool {
        dispatch!(self.level, simd => self.advance_with(simd, &data[piece.end..], piece))
    }

    /// Appends to the columns of `piece` the cells of the last window's valid rows, from `first_row` on.
    pub fn read(&mut self, reader: &mut Reader, data: &[u8], first_row: usize, piece: &mut Piece) {
        let is_valid = |verdict: u8| verdict <= Verdict::Unlabelled as u8;
        let (verdicts, starts) = (&piece.verdicts[first_row..], &piece.starts[first_row..]);
        let data = &data[self.base..];
        if verdicts.len() == self.rows.list().len() && is_valid(verdicts.iter().fold(0, |a, &b| a.max(b))) {
            return reader.read(data, &self.grid, self.rows.list(), self.aligned, &mut piece.columns);
        }
        let valid = starts.iter().zip(verdicts).filter(|&(_, &verdict)| is_valid(verdict));
        let rows: Vec<_> = valid.map(|(start, _)| start - self.base as u32).collect();
        reader.read(data, &self.grid, &rows, false, &mut piece.columns);
    }

    #[inline(always)]
    fn advance_with<S: Simd>(&mut self, simd: S, data: &[u8], piece: &mut Piece) -> bool {
        // No record that fits a window is past the limit.
        let reach = data.len().min(LARGEST_WINDOW).min(self.plan.max_record);
        while !self.grid.cut(simd, &data[..reach.min(self.window)], self.plan) {
            if self.window >= reach {
                return false;
            }
            self.window *= 4;
        }
        self.rows.find(simd, &self.grid.rows, self.rows.list().len());
        piece.is_ascii &= self.grid.sorted.is_ascii;
        piece.has_returns |= self.grid.sorted.has_returns;
        let (first_row, base) = (piece.verdicts.len(), piece.end as u32);
        piece.starts.extend(self.rows.list().iter().map(|start| base + start));
        let verdict = if self.plan.label.is_some() { Verdict::Negative } else { self.plan.verdict };
        piece.verdicts.resize(piece.starts.len(), verdict as u8);
        (self.base, self.aligned) = (piece.end, false);
        piece.end += self.grid.len;
        piece.lines += self.grid.lines;
        if !self.rows.list().is_empty() {
            self.aligned = self.prove(simd, data, &mut piece.verdicts[first_row..]);
            if self.needs_blank_check {
                blanks::doubt(self.plan, data, self.rows.list(), &mut piece.verdicts[first_row..]);
            }
            self.pass_over_unwatched(simd, data, &mut piece.verdicts[first_row..]);
            if self.aligned && !self.plan.hints.is_empty() {
                piece.signatures.resize(piece.verdicts.len(), UNSIGNED);
                let (verdicts, signatures) =
                    (&piece.verdicts[first_row..], &mut piece.signatures[first_row..]);
                let window = Window { plan: self.plan, data, grid: &self.grid };
                self.signer.sign(simd, window, verdicts, signatures);
            }
        }
        true
    }

    #[inline(always)]
    fn pass_over_unwatched<S: Simd>(&mut self, simd: S, data: &[u8], verdicts: &mut [u8]) {
        const WATCHED: u8 = 0x40;
        let Some((pattern, watch)) = &self.watch else { return };
        self.grid.select(simd, pattern, &mut self.markers);
        self.grid.move_to_ends(&mut self.markers);
        self.cells.find(simd, &self.markers, verdicts.len() * self.plan.watch.len());
        let (grid, ends) = (&self.grid, self.cells.list());
        for end in ends.iter().map(|&end| end as usize).filter(|&end| watch.may_end(data, end)) {
            let start = grid.field_start(end);
            if watch.may_hold(&data[start..], end - start, self.plan) {
                verdicts[grid.row_of(start)] |= WATCHED;
            }
        }
        for at in memchr::memchr_iter(b'+', &data[..grid.len]) {
            if ends.binary_search(&((at + grid.field_len(at)) as u32)).is_ok() {
                verdicts[grid.row_of(at)] |= WATCHED;
            }
        }
        for verdict in verdicts {
            *verdict = if *verdict < WATCHED { Verdict::Outside as u8 } else { *verdict & !WATCHED };
        }
    }

    /// Returns whether every row has one field for each column.
    #[inline(always)]
    fn prove<S: Simd>(&mut self, simd: S, data: &[u8], verdicts: &mut [u8]) -> bool {
        let Self { plan, grid, grammar, spellings, markers, rows, cells, times, .. } = self;
        let window = &data[..data.len().min(grid.ends.len() * 64)];
        let width = (plan.columns.len() + plan.trailing) as u32;
        let mut aligned = true;
        grid.align(simd, width, &self.first_column, |rows| {
            verdicts[rows].fill(DOUBT);
            aligned = false;
        });
        grammar.reset();
        let parts = plan.deciding_parts();
        times.resize(if parts > 0 { verdicts.len() } else { 0 }, Default::default());

        for Group { rule, pattern, leads, zero_passes, probe, probed, unplain } in &mut self.groups {
            let mut starts = rows.list();
            if !(*leads && !*zero_passes && matches!(rule, Rule::Probe(_) | Rule::Time(_) | Rule::Label)) {
                grid.select(simd, pattern, markers);
                match *rule {
                    Rule::Filled => grammar.filled(simd, window, grid, markers),
                    Rule::Empty => grammar.empty(simd, window, grid, markers),
                    Rule::Numeral(form, missing) => {
                        if !missing.is_empty() {
                            grammar.drop_missing(simd, window, grid, markers, missing);
                        }
                        grammar.numeral(simd, window, grid, markers, form, unplain);
                    }
                    Rule::Probe(_) | Rule::Time(_) | Rule::Label => {
                        if *zero_passes {
                            Grammar::drop_zeros(grid, markers);
                        }
                        cells.find(simd, markers, *probed);
                        (starts, *probed) = (cells.list(), cells.list().len());
                    }
                }
            }
            // One column has at most one field in each row, so as many fields as rows pair up.
            let paired = aligned && starts.len() == verdicts.len();
            let row_of = |index: usize| if paired { index } else { grid.row_of(starts[index] as usize) };
            match *rule {
                Rule::Filled | Rule::Empty | Rule::Numeral(..) => {}
                Rule::Probe(_) => probe.each::<S, false>(simd, data, grid, starts, |index, value| {
                    if value.is_none() {
                        verdicts[grid.row_of(starts[index] as usize)] = DOUBT;
                    }
                }),
                Rule::Time(part) => probe.each::<S, true>(
                    simd,
                    data,
                    grid,
                    starts,
                    #[inline(always)]
                    |index, value| match value {
                        Some(value) => times[row_of(index)][part] = value,
                        None => verdicts[row_of(index)] = DOUBT,
                    },
                ),
                Rule::Label => {
                    let classes = spellings.classes(data, starts, |start| probe.one(data, grid, start));
                    if paired {
                        verdicts
                            .iter_mut()
                            .zip(classes)
                            .for_each(|(verdict, &class)| *verdict = class.max(*verdict));
                        continue;
                    }
                    for (index, &class) in classes.iter().enumerate() {
                        verdicts[row_of(index)] = class.max(verdicts[row_of(index)]);
                    }
                }
            }
        }

        cells.find(simd, &grid.doubts, 0);
        for &at in cells.list() {
            verdicts[grid.row_of(at as usize)] = DOUBT;
        }
        if parts > 0 {
            for (verdict, values) in
                verdicts.iter_mut().zip(&*times).filter(|(verdict, _)| **verdict != DOUBT)
            {
                *verdict = match check::moment_of(&values[..parts]) {
                    Some(moment) if plan.in_window(moment) => *verdict,
                    Some(_) => Verdict::Outside as u8,
                    None => DOUBT,
                };
            }
        }
        aligned
    }
}
