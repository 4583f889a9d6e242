//! Proving cells valid by moving a marker through each, all fields at once.
//!
//! A cell is proved if its marker arrives at the field's end. Steps that plain cells do not need
//! (padding, quotes, signs, exponents) run only in windows where some marker is stuck, and a class
//! of bytes is worked out only when a step asks for it.

use fearless_simd::prelude::*;

use super::bits::{Carry, Words, advanced, any, any_outside, combine, load, run, step, update, update2};
use super::grid::Grid;
use super::sorting::{classify, equal_to};
use crate::check::is_among;
use crate::plan::Kind;

/// After a window whose numbers are not all plain, so many more are taken to be like it.
const RETRY_PLAIN: u8 = 3;

/// A form of number that needs no look at its value.
#[derive(Clone, Copy, PartialEq)]
pub struct Numeral {
    pub kind: Kind,
    pub required: bool,
    pub signed: bool,
    pub symbols: bool,
}

/// No class holds the end of a field, so no marker can pass one.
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
    Open,
    Close,
    /// Letters and the backslash, among others: what `NA`, `NULL` and `\N` start with.
    Wordy,
}

#[derive(Default)]
struct Classes {
    streams: [Vec<u64>; 12],
    known: [bool; 12],
}

impl Classes {
    #[inline(always)]
    fn get<S: Simd>(&mut self, simd: S, window: &[u8], grid: &Grid, class: Class) -> &[u64] {
        if !std::mem::replace(&mut self.known[class as usize], true) {
            simd.vectorize(
                #[inline(always)]
                || self.compute(simd, window, grid, class),
            );
        }
        &self.streams[class as usize]
    }

    #[inline(always)]
    fn compute<S: Simd>(&mut self, simd: S, window: &[u8], grid: &Grid, class: Class) {
        let (stream, sorted) = (&mut self.streams[class as usize], &grid.sorted);
        let (byte, ignored) = match class {
            Class::Digit => return combine(stream, &sorted.digits, &grid.ends, |digits, _| runnable(digits)),
            Class::Zero => return combine(stream, &sorted.round, &sorted.digits, |a, b| runnable(a & b)),
            Class::Point => {
                combine(stream, &sorted.round, &sorted.digits, |round, digits| round & !digits);
                return update(stream, &grid.ends, |points, ends| points & !ends);
            }
            Class::Visible if sorted.is_ascii => {
                return combine(stream, &sorted.solid, &grid.ends, |solid, ends| solid & !ends);
            }
            Class::Visible => {
                classify(
                    simd,
                    window,
                    stream,
                    #[inline(always)]
                    |bytes| bytes.simd_lt(0),
                );
                return update2(stream, &sorted.solid, &grid.ends, |high, solid, ends| {
                    (high | solid) & !ends
                });
            }
            Class::Wordy => {
                return classify(
                    simd,
                    window,
                    stream,
                    #[inline(always)]
                    |bytes| bytes.simd_ge(b'A' as i8),
                );
            }
            Class::Open => (b'(', 0),
            Class::Close => (b')', 0),
            Class::Space => (b' ', 0),
            Class::Minus => (b'-', 0),
            Class::Plus => (b'+', 0),
            Class::Dollar => (b'$', 0),
            Class::Exponent => (b'e', 0x20),
        };
        equal_to(simd, window, stream, byte, ignored);
        update(stream, &grid.ends, |class, ends| runnable(class & !ends));
    }
}

/// A full word is emptied, as `run` demands. A marker then sticks there, which also keeps any
/// proved number finite.
#[inline(always)]
fn runnable(class: u64) -> u64 {
    if class == u64::MAX { 0 } else { class }
}

/// Whether every marked cell is digits, perhaps after a sign, with a fraction or in quotes. This is
/// the usual case of `Grammar::numeral`, in one pass that writes nothing.
#[inline(always)]
fn all_plain<S: Simd, const SIGNS: bool, const FRACTIONS: bool, const QUOTES: bool>(
    simd: S,
    grid: &Grid,
    markers: &[u64],
    signs: &[u64],
    required: bool,
) -> bool {
    let [mut open, mut sign, mut whole, mut point, mut fraction, mut close] = [Carry::new(simd); 6];
    let len = markers.len() / 8 * 8;
    let (ends, all_digits, round) =
        (&grid.ends[..len], &grid.sorted.digits[..len], &grid.sorted.round[..len]);
    let (signs, quotes) =
        (if SIGNS { &signs[..len] } else { ends }, if QUOTES { &grid.quotes[..len] } else { ends });
    let (none, optional) = (Words::splat(simd, 0), if required { 0 } else { u64::MAX });
    let mut stuck = none;
    for at in (0..len / 8).map(|index| index * 8) {
        let (ends, all_digits) = (load(simd, ends, at), load(simd, all_digits, at));
        let digits = all_digits.simd_eq(u64::MAX).select(none, all_digits);
        let mut marks = load(simd, markers, at) & !(ends & optional);
        if QUOTES {
            marks = open.step(marks, load(simd, quotes, at));
        }
        if SIGNS {
            marks = sign.step(marks, load(simd, signs, at));
        }
        stuck |= marks & !digits;
        marks = whole.run(marks, digits);
        if FRACTIONS {
            marks = fraction.run(point.step(marks, load(simd, round, at) & !(all_digits | ends)), digits);
        }
        if QUOTES {
            marks = close.step(marks, load(simd, quotes, at));
        }
        stuck |= marks & !ends;
    }
    stuck.simd_eq(0).all_true()
}

#[derive(Default)]
pub struct Grammar {
    classes: Classes,
    /// Markers that skip some steps and rejoin the others later.
    empties: Vec<u64>,
    exponents: Vec<u64>,
    /// The cells that are negative by a parenthesis, by a minus first and by a minus last.
    opened: Vec<u64>,
    minus_first: Vec<u64>,
    minus_last: Vec<u64>,
}

impl Grammar {
    /// Forgets the classes of the last window.
    pub fn reset(&mut self) {
        self.classes.known = Default::default();
    }

    /// Moves markers over leading spaces and an opening quote.
    #[inline(always)]
    fn enter<S: Simd>(&mut self, simd: S, window: &[u8], grid: &Grid, markers: &mut [u64]) {
        if any_outside(markers, self.classes.get(simd, window, grid, Class::Visible)) {
            run(simd, markers, self.classes.get(simd, window, grid, Class::Space));
        }
        if grid.quoted {
            step(simd, markers, &grid.quotes);
        }
    }

    /// Takes out the markers of cells that are exactly the digit zero.
    #[inline(always)]
    pub fn drop_zeros(grid: &Grid, markers: &mut [u64]) {
        let classes = grid.sorted.round.iter().zip(&grid.sorted.digits);
        // The last word has no next, and keeps its markers.
        for ((word, (round, digits)), (ends, next)) in
            markers.iter_mut().zip(classes).zip(grid.ends.iter().zip(&grid.ends[1..]))
        {
            *word &= !(round & digits & (ends >> 1 | next << 63));
        }
    }

    /// Takes out the markers of bare cells that are one of the `missing` words.
    #[inline(always)]
    pub fn drop_missing<S: Simd>(
        &mut self,
        simd: S,
        window: &[u8],
        grid: &Grid,
        markers: &mut [u64],
        missing: &[String],
    ) {
        if !any_outside(markers, &grid.sorted.digits) {
            return;
        }
        let wordy = self.classes.get(simd, window, grid, Class::Wordy);
        for (index, (word, &wordy)) in markers.iter_mut().zip(wordy).enumerate() {
            let mut left = *word & wordy;
            while left != 0 {
                let at = index * 64 + left.trailing_zeros() as usize;
                let cell = &window[at..at + grid.field_len(at)];
                if is_among(cell, missing) {
                    *word ^= 1 << (at % 64);
                }
                left &= left - 1;
            }
        }
    }

    /// Doubts each marked cell that may be empty.
    #[inline(always)]
    pub fn filled<S: Simd>(&mut self, simd: S, window: &[u8], grid: &mut Grid, markers: &mut [u64]) {
        let streams = markers.iter().zip(&grid.sorted.solid).zip(&grid.ends);
        if !grid.quoted
            && streams.fold(0, |any, ((markers, solid), ends)| any | markers & (ends | !solid)) == 0
        {
            return;
        }
        self.enter(simd, window, grid, markers);
        let visible = self.classes.get(simd, window, grid, Class::Visible);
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
            step(simd, markers, &grid.quotes);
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
        unplain: &mut u8,
    ) {
        macro_rules! class {
            ($class:ident) => {
                self.classes.get(simd, window, grid, Class::$class)
            };
        }
        let fractions = form.kind == Kind::Number;
        if *unplain > 0 {
            *unplain -= 1;
        } else {
            let signs =
                if form.signed && any_outside(markers, &grid.sorted.digits) { class!(Minus) } else { &[] };
            macro_rules! with_constants {
                ([$($known:literal)*]) => { all_plain::<S, $($known),*>(simd, grid, markers, signs, form.required) };
                ([$($known:literal)*] $next:expr $(, $rest:expr)*) => {
                    if $next { with_constants!([$($known)* true] $($rest),*) } else { with_constants!([$($known)* false] $($rest),*) }
                };
            }
            if with_constants!([] !signs.is_empty(), fractions, grid.quoted) {
                return;
            }
            *unplain = RETRY_PLAIN;
        }
        let plain = !any_outside(markers, class!(Digit));
        let accounting = form.symbols && form.signed;
        if accounting {
            for cells in [&mut self.opened, &mut self.minus_first] {
                cells.clear();
                cells.resize(markers.len(), 0);
            }
        }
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
            if accounting {
                combine(&mut self.opened, markers, class!(Open), |markers, open| markers & open);
                step(simd, markers, &self.opened);
            }
            if form.symbols {
                step(simd, markers, class!(Dollar));
            }
            if accounting {
                combine(&mut self.minus_first, markers, class!(Minus), |markers, minus| markers & minus);
            }
            if form.signed {
                step(simd, markers, class!(Minus));
            }
            let digits = class!(Digit);
            update2(&mut grid.doubts, markers, digits, |doubts, markers, digits| doubts | markers & !digits);
        }
        run(simd, markers, class!(Digit));
        if form.kind != Kind::Digits && any_outside(markers, &grid.ends) {
            step(simd, markers, class!(Point));
            let fraction = if fractions { Class::Digit } else { Class::Zero };
            run(simd, markers, self.classes.get(simd, window, grid, fraction));
        }
        if !plain {
            update(markers, &self.empties, |markers, empties| markers | empties);
        }
        if accounting && (any(&self.opened) || any_outside(markers, &grid.ends)) {
            self.close_negatives(simd, window, grid, markers);
        }
        if !any_outside(markers, &grid.ends) {
            return;
        }
        let closers = if grid.quoted { &grid.quotes } else { &grid.ends };
        let streams = markers.iter().zip(&grid.ends).zip(closers);
        let stuck = streams.fold(0, |any, ((markers, ends), closers)| any | markers & !(ends | closers)) != 0;
        if stuck && fractions {
            self.exponents.resize(markers.len(), 0);
            let mut before = 0;
            for ((moved, markers), letters) in
                self.exponents.iter_mut().zip(&mut *markers).zip(class!(Exponent))
            {
                let moving = *markers & letters;
                (*moved, *markers, before) = (advanced(moving, before), *markers ^ moving, moving);
            }
            if any(&self.exponents) {
                // A sign and at most two digits, so that the value is finite.
                self.empties.clear();
                self.empties.extend_from_slice(class!(Minus));
                update(&mut self.empties, class!(Plus), |minus, plus| minus | plus);
                step(simd, &mut self.exponents, &self.empties);
                let digits = class!(Digit);
                update2(&mut grid.doubts, &self.exponents, digits, |doubts, markers, digits| {
                    doubts | markers & !digits
                });
                step(simd, &mut self.exponents, digits);
                step(simd, &mut self.exponents, digits);
                update(markers, &self.exponents, |markers, exponents| markers | exponents);
            }
        }
        self.leave(simd, window, grid, markers);
    }

    /// Moves markers over a closing parenthesis or a last minus. Doubts the cells in which those do
    /// not pair up, that are negative twice, or that go on with an exponent.
    #[inline(always)]
    fn close_negatives<S: Simd>(&mut self, simd: S, window: &[u8], grid: &mut Grid, markers: &mut [u64]) {
        let Self { classes, opened, minus_first, minus_last, exponents: closed, .. } = self;
        combine(closed, markers, classes.get(simd, window, grid, Class::Close), |markers, close| {
            markers & close
        });
        combine(minus_last, markers, classes.get(simd, window, grid, Class::Minus), |markers, minus| {
            markers & minus
        });
        if !(any(opened) || any(closed) || any(minus_last)) {
            return;
        }
        let letters = classes.get(simd, window, grid, Class::Exponent);
        let mut before = 0;
        for at in 0..markers.len() {
            let moving = closed[at] | minus_last[at];
            let moved = advanced(moving, before);
            markers[at] = markers[at] ^ moving | moved;
            grid.doubts[at] |= moved & letters[at];
            before = moving;
        }
        for cells in [&mut *opened, &mut *closed, &mut *minus_first, &mut *minus_last] {
            if any(cells) {
                grid.move_to_ends(cells);
            }
        }
        for (at, doubts) in grid.doubts.iter_mut().enumerate() {
            *doubts |= (opened[at] ^ closed[at]) | minus_first[at] & (opened[at] | minus_last[at]);
        }
    }

    /// Moves markers over a closing quote and trailing spaces, and doubts those not then at an end.
    #[inline(always)]
    fn leave<S: Simd>(&mut self, simd: S, window: &[u8], grid: &mut Grid, markers: &mut [u64]) {
        if grid.quoted {
            step(simd, markers, &grid.quotes);
        }
        if any_outside(markers, &grid.ends) {
            run(simd, markers, self.classes.get(simd, window, grid, Class::Space));
            update2(&mut grid.doubts, markers, &grid.ends, |doubts, markers, ends| doubts | markers & !ends);
        }
    }
}
