//! The vector lane: proves ordinary rows valid, a window of some kilobytes at a time.
//!
//! The lane only accepts. A row that it cannot prove valid is marked [`DOUBT`] and left to the
//! scalar checker, so no two kernels can disagree and an odd row slows only itself. The algorithm
//! is written once and compiled for each instruction set.

mod bits;
mod deposit;
mod grammar;
mod grid;
mod probe;
mod rules;
mod shape;
mod sorting;
#[cfg(test)]
mod tests;

use fearless_simd::{Level, Simd, dispatch};

use self::bits::Positions;
use self::deposit::Pattern;
use self::grammar::Grammar;
use self::grid::Grid;
use self::rules::{Group, Rule};
use crate::check::{self, Value, Verdict};
use crate::piece::Piece;
use crate::plan::Plan;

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
    zero_is_negative: bool,
    window: usize,
    /// How many labels of the last window were not a plain zero.
    odd_labels: usize,
    grid: Grid,
    grammar: Grammar,
    markers: Vec<u64>,
    rows: Positions,
    cells: Positions,
    /// For each row, the values of `Plan::time`.
    times: Vec<[Value; 4]>,
}

impl<'a> Lane<'a> {
    pub fn new(plan: &'a Plan, level: Level) -> Self {
        let zero = check::cell(b"0", &plan.columns[plan.label], plan);
        Self {
            plan,
            level,
            groups: rules::groups(plan),
            first_column: Pattern::new(plan.columns.len() + plan.trailing, |index| index == 0),
            zero_is_negative: matches!(zero, Ok(Value::Class(Verdict::Negative))),
            window: WINDOW,
            odd_labels: 0,
            grid: Grid::default(),
            grammar: Grammar::default(),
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

    #[inline(always)]
    fn advance_with<S: Simd>(&mut self, simd: S, data: &[u8], piece: &mut Piece) -> bool {
        // No record that fits a window is past the limit.
        let reach = data.len().min(LARGEST_WINDOW).min(self.plan.max_record);
        while !self.grid.cut(simd, &data[..reach.min(self.window)], self.plan.delimiter, self.plan.decimal) {
            if self.window >= reach {
                return false;
            }
            self.window *= 4;
        }
        self.rows.find(&self.grid.rows, self.grid.lines as usize);
        piece.is_ascii &= self.grid.sorted.is_ascii;
        let (first_row, base) = (piece.verdicts.len(), piece.end as u32);
        piece.starts.extend(self.rows.list().iter().map(|start| base + start));
        piece.verdicts.resize(piece.starts.len(), Verdict::Negative as u8);
        piece.end += self.grid.len;
        piece.lines += self.grid.lines;
        if !self.rows.list().is_empty() {
            self.prove(simd, data, &mut piece.verdicts[first_row..]);
        }
        true
    }

    #[inline(always)]
    fn prove<S: Simd>(&mut self, simd: S, data: &[u8], verdicts: &mut [u8]) {
        let Self { plan, grid, grammar, markers, rows, cells, times, odd_labels, .. } = self;
        let window = &data[..data.len().min(grid.ends.len() * 64)];
        let width = (plan.columns.len() + plan.trailing) as u32;
        grid.align(simd, width, &self.first_column, |rows| verdicts[rows].fill(DOUBT));
        grammar.reset();
        if plan.needs_moments() {
            times.resize(verdicts.len(), Default::default());
        }

        for Group { rule, pattern, leads, probe } in &mut self.groups {
            let by_cell = matches!(rule, Rule::Probe(_) | Rule::Time(_));
            let mut starts = rows.list();
            if !(by_cell && *leads) {
                grid.select(simd, pattern, markers);
                if by_cell {
                    cells.find(markers, verdicts.len());
                    starts = cells.list();
                }
            }
            match *rule {
                Rule::Filled => grammar.filled(simd, window, grid, markers),
                Rule::Empty => grammar.empty(simd, window, grid, markers),
                Rule::Numeral(form) => grammar.numeral(simd, window, grid, markers, form),
                Rule::Probe(_) => probe.each::<S, false>(simd, data, grid, starts, |start, value| {
                    if value.is_none() {
                        verdicts[grid.row_of(start)] = DOUBT;
                    }
                }),
                Rule::Time(part) => probe.each::<S, true>(
                    simd,
                    data,
                    grid,
                    starts,
                    #[inline(always)]
                    |start, value| match value {
                        Some(value) => times[grid.row_of(start)][part] = value,
                        None => verdicts[grid.row_of(start)] = DOUBT,
                    },
                ),
                Rule::Label => {
                    if self.zero_is_negative {
                        Grammar::drop_zeros(grid, markers);
                    }
                    cells.find(markers, *odd_labels);
                    *odd_labels = cells.list().len();
                    probe.each::<S, true>(
                        simd,
                        data,
                        grid,
                        cells.list(),
                        #[inline(always)]
                        |start, value| {
                            let class =
                                if let Some(Value::Class(class)) = value { class as u8 } else { DOUBT };
                            let verdict = &mut verdicts[grid.row_of(start)];
                            *verdict = class.max(*verdict);
                        },
                    );
                }
            }
        }

        cells.find(&grid.doubts, 0);
        for &at in cells.list() {
            verdicts[grid.row_of(at as usize)] = DOUBT;
        }
        if plan.needs_moments() {
            for (verdict, parts) in verdicts.iter_mut().zip(&*times).filter(|(verdict, _)| **verdict != DOUBT)
            {
                *verdict = match check::moment_of(&parts[..plan.time.len()]) {
                    Some(moment) if plan.in_window(moment) => *verdict,
                    Some(_) => Verdict::Outside as u8,
                    None => DOUBT,
                };
            }
        }
    }
}
