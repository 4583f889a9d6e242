//! Proving dates and times valid by their likeness to one that the scalar checker accepted.
//!
//! A shape gives each byte a range, and each pair of digits a range as a number. So it checks month,
//! hour and minute in two compares. Only a day past the 28th needs the calendar.

use fearless_simd::prelude::*;
use fearless_simd::u8x32;

use crate::moment::{Form, Part};

/// A shape covers a field and the byte that ends it.
pub const LONGEST: usize = 63;
/// How many bytes `Shape::fits` looks at.
pub const REACH: usize = LONGEST + 2;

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
    fn holds<S: Simd>(&self, values: u8x32<S>, at: usize) -> u32 {
        let load = |bytes: &[u8; 64]| u8x32::from_slice(values.simd, &bytes[at..at + 32]);
        (values - load(&self.low)).simd_le(load(&self.span)).to_bitmask() as u32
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
        shape.allow(form.year, 10, 98);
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

    /// Whether the field that `bytes` begins with has this shape and is valid.
    #[inline(always)]
    pub fn fits<S: Simd>(&self, simd: S, bytes: &[u8; REACH]) -> bool {
        let (mut alike, mut in_range) = self.compare(simd, bytes, 0);
        if self.long {
            let rest = self.compare(simd, bytes, 32);
            (alike, in_range) = (alike & rest.0, in_range & rest.1);
        }
        alike & in_range == u32::MAX || alike == u32::MAX && self.in_calendar(bytes)
    }

    #[inline(always)]
    fn compare<S: Simd>(&self, simd: S, bytes: &[u8; REACH], at: usize) -> (u32, u32) {
        let first = u8x32::from_slice(simd, &bytes[at..at + 32]);
        let second = u8x32::from_slice(simd, &bytes[at + 1..at + 33]);
        let twice = first + first;
        let four_times = twice + twice;
        let pairs = four_times + four_times + twice + second - b'0'.wrapping_mul(11);
        (self.bytes.holds(first, at), self.pairs.holds(pairs, at))
    }

    #[inline(never)]
    fn in_calendar(&self, bytes: &[u8]) -> bool {
        self.form.micros(bytes).is_some()
    }
}
