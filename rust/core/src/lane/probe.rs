//! Looking at cells one by one, for checks that depend on a cell's value.
//!
//! A probe knows no rule of its own. It remembers what the scalar checker said of the same bytes,
//! or for dates of the same shape, and asks it again otherwise.

use std::borrow::Cow;

use fearless_simd::Simd;

use super::grid::Grid;
use super::shape::{LONGEST, Shape};
use crate::check::{self, Value};
use crate::hash::LOW_BYTES;
use crate::moment::Form;
use crate::plan::{Column, Kind, Moment, Plan};
use crate::record;

const MEMO_BITS: u32 = 9;

type Memo = [(u128, Option<Value>); 1 << MEMO_BITS];

#[cold]
fn new_memo() -> Box<Memo> {
    Box::new([(0, None); _])
}

#[cold]
#[inline(never)]
fn ask(field: &[u8], column: &Column, plan: &Plan) -> Option<Value> {
    check::cell(&record::text(field, plan), column, plan).ok()
}

/// Whether a text that stands for no value could pass for a number or a date.
pub fn has_disguised_missing(plan: &Plan, column: &Column) -> bool {
    plan.missing_in(column).iter().any(|text| text.bytes().any(|byte| byte.is_ascii_digit()))
}

pub struct Probe<'a> {
    plan: &'a Plan,
    column: &'a Column,
    /// Made on first use.
    memo: Option<Box<Memo>>,
    /// The shape last seen for each length of field. Empty if the column holds no dates or times.
    shapes: Vec<Option<Box<Shape>>>,
}

impl<'a> Probe<'a> {
    pub fn new(plan: &'a Plan, column: &'a Column) -> Self {
        let by_shape = !has_disguised_missing(plan, column)
            && matches!(column.kind, Kind::Date | Kind::Time | Kind::DateTime);
        Self { plan, column, memo: None, shapes: vec![None; if by_shape { LONGEST + 1 } else { 0 }] }
    }

    /// Calls `found` with the index of each field in `starts` and its value, or `None` if it fails.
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
            for (index, &start) in starts.iter().enumerate() {
                found(index, self.one(data, grid, start as usize).1);
            }
            return;
        }
        let mut rest = starts;
        while let Some(&start) = rest.first() {
            let len = grid.field_len(start as usize);
            let (first, mut fitted) = (starts.len() - rest.len(), 0);
            if let Some(Some(shape)) = self.shapes.get(len) {
                fitted = shape.count_fitting(simd, data, rest);
                for (index, &start) in (first..).zip(&rest[..fitted]).filter(|_| VALUES) {
                    let micros = shape.form.micros(&data[start as usize..]);
                    found(index, micros.map(|micros| Value::Moment(Moment::Micros(micros))));
                }
            }
            if fitted == 0 {
                found(first, self.learn(&data[start as usize..][..=len]));
            }
            rest = &rest[fitted.max(1)..];
        }
    }

    /// The length of the field at `start`, and the checker's verdict on it.
    #[inline(always)]
    pub fn one(&mut self, data: &[u8], grid: &Grid, start: usize) -> (usize, Option<Value>) {
        let (data, len, plan, column) = (&data[start..], grid.field_len(start), self.plan, self.column);
        // A key is the field and the byte that ends it.
        let (Some(bytes), Some(mask)) = (data.first_chunk(), LOW_BYTES.get(len + 1)) else {
            return (len, ask(&data[..len], column, plan));
        };
        let key = u128::from_le_bytes(*bytes) & mask;
        let hash = (key as u64 ^ (key >> 64) as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15);
        let entry = &mut self.memo.get_or_insert_with(new_memo)[(hash >> (64 - MEMO_BITS)) as usize];
        if entry.0 != key {
            *entry = (key, ask(&data[..len], column, plan));
        }
        (len, entry.1)
    }

    /// Asks about a field, given with the byte that ends it, and keeps its shape if it is valid.
    #[inline(never)]
    fn learn(&mut self, field: &[u8]) -> Option<Value> {
        let len = field.len() - 1;
        let value = ask(&field[..len], self.column, self.plan)?;
        if let (Value::Moment(_), Some(slot)) = (value, self.shapes.get_mut(len))
            && let Cow::Borrowed(text) = record::text(&field[..len], self.plan)
            && let Some(at) = field.iter().position(|&byte| byte == text[0])
            && let Some(form) = Form::read(&field[..at + text.len()], at, self.column, self.plan.dayfirst)
        {
            *slot = Some(Box::new(Shape::new(field, form)));
        }
        Some(value)
    }
}
