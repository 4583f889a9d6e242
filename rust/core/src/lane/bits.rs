//! Bit streams: one bit for each byte of a window, lowest bit first.
//!
//! A *class* has a bit on each byte of some sort, such as a digit. A set of *markers* has at most
//! one bit in each field, and moving them all costs a few operations per 64 bytes, however many
//! fields there are. The loops are plain so that the compiler vectorises them for each kernel,
//! which it can only do if they are inlined into the dispatched function.

use fearless_simd::prelude::*;
use fearless_simd::{mask8x64, u8x64, u64x8};

/// Sets `target` to `make(a, b)`, word by word.
#[inline(always)]
pub fn combine(target: &mut Vec<u64>, a: &[u64], b: &[u64], make: impl Fn(u64, u64) -> u64) {
    target.resize(a.len().min(b.len()), 0);
    update2(target, a, b, |_, a, b| make(a, b));
}

/// `target = change(target, other)`, word by word.
#[inline(always)]
pub fn update(target: &mut [u64], other: &[u64], change: impl Fn(u64, u64) -> u64) {
    for (word, &other) in target.iter_mut().zip(other) {
        *word = change(*word, other);
    }
}

/// `target = change(target, a, b)`, word by word.
#[inline(always)]
pub fn update2(target: &mut [u64], a: &[u64], b: &[u64], change: impl Fn(u64, u64, u64) -> u64) {
    for ((word, &a), &b) in target.iter_mut().zip(a).zip(b) {
        *word = change(*word, a, b);
    }
}

/// Whether any marker stands on a byte that is not in `class`.
#[inline(always)]
pub fn any_outside(markers: &[u64], class: &[u64]) -> bool {
    markers.iter().zip(class).fold(0, |any, (markers, class)| any | markers & !class) != 0
}

/// `word` moved on by one byte, given the word before it.
#[inline(always)]
pub fn advanced(word: u64, before: u64) -> u64 {
    word << 1 | before >> 63
}

/// Eight words of a stream. Every stream is a whole number of these.
pub type Words<S> = u64x8<S>;

#[inline(always)]
pub fn load<S: Simd>(simd: S, stream: &[u64], at: usize) -> Words<S> {
    Words::from_slice(simd, &stream[at..at + 8])
}

/// What one move hands from each word to the next. Compilers do not vectorise a chain of these.
#[derive(Clone, Copy)]
pub struct Carry<S: Simd>(Words<S>);

impl<S: Simd> Carry<S> {
    #[inline(always)]
    pub fn new(simd: S) -> Self {
        Self(Words::splat(simd, 0))
    }

    /// For each of `words`, the top bit of the one before it.
    #[inline(always)]
    fn pass_on(&mut self, words: Words<S>) -> Words<S> {
        std::mem::replace(&mut self.0, words).slide::<7>(words) >> 63
    }

    /// Moves each marker that stands on `class` on by one byte.
    #[inline(always)]
    pub fn step(&mut self, markers: Words<S>, class: Words<S>) -> Words<S> {
        let moving = markers & class;
        (markers ^ moving) | (moving << 1) | self.pass_on(moving)
    }

    /// Moves each marker to the first byte that is not in `class`, by letting an addition carry it.
    ///
    /// A carry crosses one word boundary at most, so no word of `class` may be all ones.
    #[inline(always)]
    pub fn run(&mut self, markers: Words<S>, class: Words<S>) -> Words<S> {
        let sum = markers + class;
        (sum + self.pass_on(class & !sum)) & !class
    }
}

#[inline(always)]
pub fn step<S: Simd>(simd: S, markers: &mut [u64], class: &[u64]) {
    let mut carry = Carry::new(simd);
    for (words, class) in markers.as_chunks_mut::<8>().0.iter_mut().zip(class.as_chunks::<8>().0) {
        carry.step(load(simd, words, 0), load(simd, class, 0)).store_array(words);
    }
}

#[inline(always)]
pub fn run<S: Simd>(simd: S, markers: &mut [u64], class: &[u64]) {
    let mut carry = Carry::new(simd);
    for (words, class) in markers.as_chunks_mut::<8>().0.iter_mut().zip(class.as_chunks::<8>().0) {
        carry.run(load(simd, words, 0), load(simd, class, 0)).store_array(words);
    }
}

/// Each bit becomes the parity of the bits up to and including it.
#[inline(always)]
pub fn prefix_parity(mut word: u64) -> u64 {
    for shift in [1, 2, 4, 8, 16, 32] {
        word ^= word << shift;
    }
    word
}

/// The position of each set bit.
#[derive(Default)]
pub struct Positions {
    /// Only ever grows, so that it is never cleared.
    list: Vec<u32>,
    len: usize,
}

impl Positions {
    /// `expected`, about how many bits are set, only picks the fastest way.
    #[inline(always)]
    pub fn find<S: Simd>(&mut self, simd: S, bits: &[u64], expected: usize) {
        if self.list.len() < bits.len() * 64 + 64 {
            self.list.resize(bits.len() * 64 + 64, 0);
        }
        self.len = 0;
        match (expected * 16).div_ceil(bits.len()) {
            _ if expected < 4 => {
                for (index, chunk) in bits.chunks(16).enumerate() {
                    if any(chunk) {
                        self.append::<1>(chunk, index * 16);
                    }
                }
            }
            ..=12 if self.append_singles(bits) => {}
            ..=12 => self.append::<1>(bits, 0),
            _ if S::u8s::LEN == 64 => self.append_compressed(simd, bits),
            13..=28 => self.append::<2>(bits, 0),
            _ => self.append::<4>(bits, 0),
        }
    }

    /// Succeeds if no word has two bits, as when rows are longer than 64 bytes.
    #[inline(always)]
    fn append_singles(&mut self, bits: &[u64]) -> bool {
        if bits.iter().fold(0, |any, word| any | word & word.wrapping_sub(1)) != 0 {
            return false;
        }
        let (list, mut len) = (&mut self.list[..bits.len()], 0);
        for (index, words) in bits.as_chunks::<8>().0.iter().enumerate() {
            let slots: &mut [u32; 8] = list[len..].first_chunk_mut().expect("a word adds one at most");
            let mut taken = 0;
            for (at, &word) in words.iter().enumerate() {
                slots[taken] = (index * 8 + at) as u32 * 64 + word.trailing_zeros();
                taken += usize::from(word != 0);
            }
            len += taken;
        }
        self.len = len;
        true
    }

    /// For CPUs that can pack the chosen bytes of 64 in one instruction.
    #[inline(always)]
    fn append_compressed<S: Simd>(&mut self, simd: S, bits: &[u64]) {
        let places = u8x64::load_array(simd, std::array::from_fn(|place| place as u8));
        let (list, mut len) = (self.list.as_mut_slice(), 0);
        for (index, &word) in bits.iter().enumerate() {
            let (near, far) = places.compress(mask8x64::from_bitmask(simd, word)).widen();
            let (base, count) = (index as u32 * 64, word.count_ones() as usize);
            let slots = &mut list[len..len + 64];
            let first = near.widen().0 + base;
            first.split().0.store_slice(&mut slots[..8]);
            if count > 8 {
                first.store_slice(&mut slots[..16]);
            }
            if count > 16 {
                (near.widen().1 + base).store_slice(&mut slots[16..32]);
                (far.widen().0 + base).store_slice(&mut slots[32..48]);
                (far.widen().1 + base).store_slice(&mut slots[48..]);
            }
            len += count;
        }
        self.len = len;
    }

    /// Writes `N` positions at a time: writing past the count is cheaper than a mispredicted branch.
    #[inline(always)]
    fn append<const N: usize>(&mut self, bits: &[u64], first_word: usize) {
        let (list, mut len, mut base) = (self.list.as_mut_slice(), self.len, first_word as u32 * 64);
        for &word in bits {
            let (end, mut word) = (len + word.count_ones() as usize, word);
            loop {
                for slot in &mut list[len..len + N] {
                    *slot = base + word.trailing_zeros();
                    word &= word.wrapping_sub(1);
                }
                len += N;
                if len >= end {
                    break;
                }
            }
            (len, base) = (end, base + 64);
        }
        self.len = len;
    }

    #[inline(always)]
    pub fn list(&self) -> &[u32] {
        &self.list[..self.len]
    }
}

/// Whether any bit is set.
#[inline(always)]
pub fn any(bits: &[u64]) -> bool {
    bits.iter().fold(0, |any, word| any | word) != 0
}

#[inline(always)]
pub fn count(bits: &[u64]) -> usize {
    bits.iter().map(|word| word.count_ones() as usize).sum()
}
