//! Looking at cells one by one, for checks that depend on a cell's value.
//!
//! A probe knows no rule of its own. It remembers what the scalar checker said of the same bytes,
//! or for dates of the same shape, and asks it again otherwise.

use fearless_simd::Simd;

use super::grid::Grid;
use super::shape::{LONGEST, Shape};
use crate::check::{self, Value};
use crate::moment::Form;
use crate::plan::{Column, Kind, Moment, Plan};
use crate::record;

const MEMO_BITS: u32 = 9;
/// A key holds this many bytes of a field, and its length in the last byte.
const KEY_BYTES: usize = 15;

pub struct Probe<'a> {
    plan: &'a Plan,
    column: &'a Column,
    memo: Vec<(u128, Option<Value>)>,
    /// The shape last seen for each length of field. Empty if the column holds no dates or times.
    shapes: Vec<Option<Box<Shape>>>,
}

impl<'a> Probe<'a> {
    pub fn new(plan: &'a Plan, column: &'a Column, by_shape: bool) -> Self {
        let by_shape = by_shape && matches!(column.kind, Kind::Date | Kind::Time | Kind::DateTime);
        Self { plan, column, memo: Vec::new(), shapes: vec![None; if by_shape { LONGEST + 1 } else { 0 }] }
    }

    /// Calls `found` with the start of each field in `starts` and its value, or `None` if it fails.
    /// Without `VALUES`, fields that pass may be left out.
    #[inline(always)]
    pub fn each<S: Simd, const VALUES: bool>(
        &mut self,
        simd: S,
        data: &[u8],
        grid: &Grid,
        starts: &[u32],
        mut found: impl FnMut(usize, Option<Value>),
    ) {
        if self.shapes.is_empty() {
            for &start in starts {
                let start = start as usize;
                found(start, self.recall(&data[start..], grid.field_len(start)));
            }
            return;
        }
        let mut rest = starts;
        while let Some(&start) = rest.first() {
            let len = grid.field_len(start as usize);
            let mut fitted = 0;
            if let Some(Some(shape)) = self.shapes.get(len) {
                fitted = shape.count_fitting(simd, data, rest);
                for &start in rest[..fitted].iter().filter(|_| VALUES) {
                    let micros = shape.form.micros(&data[start as usize..]);
                    found(start as usize, micros.map(|micros| Value::Moment(Moment::Micros(micros))));
                }
            }
            if fitted == 0 {
                found(start as usize, self.learn(&data[start as usize..][..=len]));
            }
            rest = &rest[fitted.max(1)..];
        }
    }

    #[inline(never)]
    fn ask(&self, field: &[u8]) -> Option<Value> {
        check::cell(&record::text(field), self.column, self.plan).ok()
    }

    /// The checker's word on the first `len` bytes of `data`.
    #[inline(always)]
    fn recall(&mut self, data: &[u8], len: usize) -> Option<Value> {
        let (Some(bytes), 0..=KEY_BYTES) = (data.first_chunk(), len) else {
            return self.ask(&data[..len]);
        };
        let key = u128::from_le_bytes(*bytes) & ((1 << (8 * len)) - 1) | (len as u128 + 1) << (8 * KEY_BYTES);
        let hash = (key as u64 ^ (key >> 64) as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15);
        let slot = (hash >> (64 - MEMO_BITS)) as usize;
        match self.memo.get(slot) {
            Some(&(known, value)) if known == key => value,
            _ => {
                let value = self.ask(&data[..len]);
                self.memo.resize(1 << MEMO_BITS, (0, None));
                self.memo[slot] = (key, value);
                value
            }
        }
    }

    /// Asks about a field, given with the byte that ends it, and keeps its shape if it is valid.
    #[inline(never)]
    fn learn(&mut self, field: &[u8]) -> Option<Value> {
        let len = field.len() - 1;
        let value = self.ask(&field[..len])?;
        if let (Value::Moment(_), Some(slot)) = (value, self.shapes.get_mut(len)) {
            let at = field.iter().position(u8::is_ascii_digit)?;
            let text = &field[..at + record::text(&field[..len]).len()];
            let form = Form::read(text, at, self.column.kind, self.plan.dayfirst)?;
            *slot = Some(Box::new(Shape::new(field, form)));
        }
        Some(value)
    }
}
