//! Proving cells valid by moving a marker through each, all fields at once.
//!
//! A cell is proved if its marker arrives at the field's end. Steps that plain cells do not need
//! (padding, quotes, signs, exponents) run only in windows where some marker is stuck, and a class
//! of bytes is worked out only when a step asks for it.

use fearless_simd::prelude::*;

use super::bits::{advanced, any_outside, classify, equal_to, run, step, update, update2};
use super::grid::Grid;
use crate::plan::Kind;

/// A form of number that needs no look at its value.
#[derive(Clone, Copy, PartialEq)]
pub struct Numeral {
    pub kind: Kind,
    pub required: bool,
    pub signed: bool,
    pub symbols: bool,
}

#[derive(Clone, Copy)]
enum Class {
    Digit,
    Zero,
    Space,
    /// Above the space: neither padding nor a control byte.
    Visible,
    Point,
    Minus,
    Plus,
    Dollar,
    Exponent,
}

#[derive(Default)]
struct Classes {
    streams: [Vec<u64>; 9],
    known: [bool; 9],
    decimal: u8,
}

impl Classes {
    #[inline(always)]
    fn get<S: Simd>(&mut self, simd: S, window: &[u8], ends: &[u64], class: Class) -> &[u64] {
        if !std::mem::replace(&mut self.known[class as usize], true) {
            simd.vectorize(
                #[inline(always)]
                || self.compute(simd, window, ends, class),
            );
        }
        &self.streams[class as usize]
    }

    #[inline(always)]
    fn compute<S: Simd>(&mut self, simd: S, window: &[u8], ends: &[u64], class: Class) {
        let stream = &mut self.streams[class as usize];
        match class {
            Class::Digit => classify(
                simd,
                window,
                stream,
                #[inline(always)]
                |bytes| (bytes - b'0').simd_le(9),
            ),
            Class::Visible => classify(
                simd,
                window,
                stream,
                #[inline(always)]
                |bytes| bytes.simd_ge(b'!'),
            ),
            Class::Exponent => classify(
                simd,
                window,
                stream,
                #[inline(always)]
                |bytes| (bytes | 0x20).simd_eq(b'e'),
            ),
            _ => {
                let byte = match class {
                    Class::Zero => b'0',
                    Class::Space => b' ',
                    Class::Minus => b'-',
                    Class::Plus => b'+',
                    Class::Dollar => b'$',
                    _ => self.decimal,
                };
                equal_to(simd, window, stream, byte);
            }
        }
        // No marker may pass its field's end. A full word is emptied, as `run` demands; a marker
        // then sticks there, which also keeps any proved number finite.
        let runs = !matches!(class, Class::Visible);
        update(stream, ends, |class, ends| if runs && class == u64::MAX { 0 } else { class & !ends });
    }
}

#[derive(Default)]
pub struct Grammar {
    classes: Classes,
    /// Markers that skip some steps and rejoin the others later.
    empties: Vec<u64>,
    exponents: Vec<u64>,
}

impl Grammar {
    /// Forgets the classes of the last window.
    pub fn reset(&mut self, decimal: u8) {
        (self.classes.known, self.classes.decimal) = (Default::default(), decimal);
    }

    /// Moves markers over leading spaces and an opening quote.
    #[inline(always)]
    fn enter<S: Simd>(&mut self, simd: S, window: &[u8], grid: &Grid, markers: &mut [u64]) {
        if any_outside(markers, self.classes.get(simd, window, &grid.ends, Class::Visible)) {
            run(markers, self.classes.get(simd, window, &grid.ends, Class::Space));
        }
        if grid.quoted {
            step(markers, &grid.quotes);
        }
    }

    /// Takes out the markers of cells that are exactly the digit zero.
    #[inline(always)]
    pub fn drop_zeros<S: Simd>(&mut self, simd: S, window: &[u8], grid: &Grid, markers: &mut [u64]) {
        let zeros = self.classes.get(simd, window, &grid.ends, Class::Zero);
        let last = markers.len() - 1;
        for ((word, zeros), (ends, next)) in
            markers.iter_mut().zip(zeros).zip(grid.ends.iter().zip(&grid.ends[1..]))
        {
            *word &= !(zeros & (ends >> 1 | next << 63));
        }
        markers[last] &= !(zeros[last] & grid.ends[last] >> 1);
    }

    /// Doubts each marked cell that may be empty.
    #[inline(always)]
    pub fn filled<S: Simd>(&mut self, simd: S, window: &[u8], grid: &mut Grid, markers: &mut [u64]) {
        self.enter(simd, window, grid, markers);
        let visible = self.classes.get(simd, window, &grid.ends, Class::Visible);
        update2(&mut grid.doubts, markers, visible, |doubts, markers, visible| doubts | markers & !visible);
        if grid.quoted {
            update2(&mut grid.doubts, markers, &grid.quotes, |doubts, markers, quotes| {
                doubts | markers & quotes
            });
        }
    }

    /// Doubts each marked cell that may not be empty.
    #[inline(always)]
    pub fn empty<S: Simd>(&mut self, simd: S, window: &[u8], grid: &mut Grid, markers: &mut [u64]) {
        if grid.quoted {
            step(markers, &grid.quotes);
        }
        self.leave(simd, window, grid, markers);
    }

    /// Doubts each marked cell that may not be a number of this form.
    #[inline(always)]
    pub fn numeral<S: Simd>(
        &mut self,
        simd: S,
        window: &[u8],
        grid: &mut Grid,
        markers: &mut [u64],
        form: Numeral,
    ) {
        macro_rules! class {
            ($class:ident) => {
                self.classes.get(simd, window, &grid.ends, Class::$class)
            };
        }
        let plain = !any_outside(markers, class!(Digit));
        if !plain {
            self.enter(simd, window, grid, markers);
            self.empties.clear();
            if !form.required {
                self.empties.extend_from_slice(markers);
                let closers = if grid.quoted { &grid.quotes } else { &grid.ends };
                update2(&mut self.empties, &grid.ends, closers, |markers, ends, closers| {
                    markers & (ends | closers)
                });
                update(markers, &self.empties, |markers, empties| markers ^ empties);
            }
            if form.symbols {
                step(markers, class!(Dollar));
            }
            if form.signed {
                step(markers, class!(Minus));
            }
            update2(&mut grid.doubts, markers, class!(Digit), |doubts, markers, digits| {
                doubts | markers & !digits
            });
        }
        run(markers, class!(Digit));
        if form.kind != Kind::Digits && any_outside(markers, &grid.ends) {
            step(markers, class!(Point));
            let fraction = if form.kind == Kind::Number { Class::Digit } else { Class::Zero };
            run(markers, self.classes.get(simd, window, &grid.ends, fraction));
        }
        if !plain {
            update(markers, &self.empties, |markers, empties| markers | empties);
        }
        if !any_outside(markers, &grid.ends) {
            return;
        }
        let closers = if grid.quoted { &grid.quotes } else { &grid.ends };
        let streams = markers.iter().zip(&grid.ends).zip(closers);
        let stuck = streams.fold(0, |any, ((markers, ends), closers)| any | markers & !(ends | closers)) != 0;
        if stuck && form.kind == Kind::Number {
            self.exponents.resize(markers.len(), 0);
            let mut before = 0;
            for ((moved, markers), letters) in
                self.exponents.iter_mut().zip(&mut *markers).zip(class!(Exponent))
            {
                let moving = *markers & letters;
                (*moved, *markers, before) = (advanced(moving, before), *markers ^ moving, moving);
            }
            if self.exponents.iter().any(|&word| word != 0) {
                // A sign and at most two digits, so that the value is finite.
                self.empties.clear();
                self.empties.extend_from_slice(class!(Minus));
                update(&mut self.empties, class!(Plus), |minus, plus| minus | plus);
                step(&mut self.exponents, &self.empties);
                let digits = class!(Digit);
                update2(&mut grid.doubts, &self.exponents, digits, |doubts, markers, digits| {
                    doubts | markers & !digits
                });
                step(&mut self.exponents, digits);
                step(&mut self.exponents, digits);
                update(markers, &self.exponents, |markers, exponents| markers | exponents);
            }
        }
        self.leave(simd, window, grid, markers);
    }

    /// Moves markers over a closing quote and trailing spaces, and doubts those not then at an end.
    #[inline(always)]
    fn leave<S: Simd>(&mut self, simd: S, window: &[u8], grid: &mut Grid, markers: &mut [u64]) {
        if grid.quoted {
            step(markers, &grid.quotes);
        }
        if any_outside(markers, &grid.ends) {
            run(markers, self.classes.get(simd, window, &grid.ends, Class::Space));
            update2(&mut grid.doubts, markers, &grid.ends, |doubts, markers, ends| doubts | markers & !ends);
        }
    }
}
