//! Proving dates and times valid by their likeness to one that the scalar checker accepted.
//!
//! A shape gives each byte a range, and each pair of digits a range as a number. So it checks month,
//! hour and minute in two compares. Only a day past the 28th needs the calendar.

use fearless_simd::prelude::*;
use fearless_simd::u8x32;

use crate::moment::{Form, Part, month_number};

/// A shape covers a field and the byte that ends it.
pub const LONGEST: usize = 63;
/// How many bytes of a field are looked at.
const REACH: usize = LONGEST + 2;

/// The lowest value allowed at each place, and how much higher it may be.
#[derive(Clone, Copy)]
struct Ranges {
    low: [u8; 64],
    span: [u8; 64],
}

impl Ranges {
    const ANY: Self = Self { low: [0; 64], span: [u8::MAX; 64] };

    fn set(&mut self, at: usize, low: u8, high: u8) {
        (self.low[at], self.span[at]) = (low, high - low);
    }

    #[inline(always)]
    fn load<S: Simd>(&self, simd: S, at: usize) -> [u8x32<S>; 2] {
        [u8x32::from_slice(simd, &self.low[at..at + 32]), u8x32::from_slice(simd, &self.span[at..at + 32])]
    }
}

/// The ranges of 32 bytes and of the pairs that start at them, held in registers.
struct Half<S: Simd>([u8x32<S>; 2], [u8x32<S>; 2]);

impl<S: Simd> Half<S> {
    /// How far each byte, and each pair, is out of its range.
    #[inline(always)]
    fn excess(&self, simd: S, bytes: &[u8]) -> (u8x32<S>, u8x32<S>) {
        let (first, second) = (u8x32::from_slice(simd, &bytes[..32]), u8x32::from_slice(simd, &bytes[1..33]));
        let pairs = first * 10 + second - b'0'.wrapping_mul(11);
        ((first - self.0[0]).saturating_sub(self.0[1]), (pairs - self.1[0]).saturating_sub(self.1[1]))
    }
}

#[derive(Clone, Copy)]
pub struct Shape {
    bytes: Ranges,
    pairs: Ranges,
    long: bool,
    pub form: Form,
}

impl Shape {
    /// The shape of `field`, whose last byte is the one that ends it, and whose parts `form` gives.
    pub fn new(field: &[u8], form: Form) -> Self {
        let mut shape = Self { bytes: Ranges::ANY, pairs: Ranges::ANY, long: field.len() > 32, form };
        for (at, &byte) in field.iter().enumerate() {
            shape.bytes.set(at, byte, byte);
        }
        let (first_hour, last_hour) = if form.afternoon.is_some() { (1, 12) } else { (0, 23) };
        // No zone can push these centuries out of the calendar.
        let (first_year, last_year) = if form.year.len == 4 { (10, 98) } else { (0, 99) };
        shape.allow(form.year, first_year, last_year);
        // The first digit stays, since it tells seconds since 1970 from a date.
        shape.allow(Part { at: form.epoch.at + 1, len: form.epoch.len.saturating_sub(1) }, 0, 99);
        if form.abbreviated {
            (form.month_name.at..).take(3).for_each(|at| shape.bytes.set(at, b'A', b'z'));
        }
        shape.allow(form.month, 1, 12);
        shape.allow(form.day, 1, 28);
        shape.allow(form.hour, first_hour, last_hour);
        shape.allow(form.minute, 0, 59);
        shape.allow(form.second, 0, 59);
        shape.allow(form.fraction, 0, 99);
        shape
    }

    /// Lets `part` be any digits whose first one or two are within a range.
    fn allow(&mut self, part: Part, low: u8, high: u8) {
        (part.at..part.at + part.len).for_each(|at| self.bytes.set(at, b'0', b'9'));
        match part.len {
            0 => {}
            1 => self.bytes.set(part.at, b'0' + low, b'9'),
            _ => self.pairs.set(part.at, low, high),
        }
    }

    /// How many of the fields at `starts`, from the first on, have this shape and are valid.
    #[inline(always)]
    pub fn count_fitting<S: Simd>(&self, simd: S, data: &[u8], starts: &[u32]) -> usize {
        let near = Half(self.bytes.load(simd, 0), self.pairs.load(simd, 0));
        let far = Half(self.bytes.load(simd, 32), self.pairs.load(simd, 32));
        let (Some(last), long) = (data.len().checked_sub(REACH), self.long) else { return 0 };
        for (index, &start) in starts.iter().enumerate() {
            if start as usize > last {
                return index;
            }
            let bytes = &data[start as usize..start as usize + REACH];
            let (mut unlike, mut beyond) = near.excess(simd, bytes);
            if long {
                let rest = far.excess(simd, &bytes[32..]);
                (unlike, beyond) = (unlike | rest.0, beyond | rest.1);
            }
            if !((unlike | beyond).simd_eq(0).all_true()
                || unlike.simd_eq(0).all_true() && self.in_calendar(bytes))
            {
                return index;
            }
            if self.form.abbreviated && month_number(&bytes[self.form.month_name.at..]) == 0 {
                return index;
            }
        }
        starts.len()
    }

    #[cold]
    #[inline(never)]
    fn in_calendar(&self, bytes: &[u8]) -> bool {
        self.form.micros(bytes).is_some()
    }
}
