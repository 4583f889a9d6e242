//! Bit streams: one bit for each byte of a window, lowest bit first.
//!
//! A *class* has a bit on each byte of some sort, such as a digit. A set of *markers* has at most
//! one bit in each field, and moving them all costs a few operations per 64 bytes, however many
//! fields there are. The loops are plain so that the compiler vectorises them for each kernel,
//! which it can only do if they are inlined into the dispatched function.

use fearless_simd::prelude::*;
use fearless_simd::{mask8x64, u8x64};

/// Sets `class` to the bytes that pass `test`. Bytes past the end count as zeros.
#[inline(always)]
pub fn classify<S: Simd>(
    simd: S,
    bytes: &[u8],
    class: &mut Vec<u64>,
    test: impl Fn(u8x64<S>) -> mask8x64<S>,
) {
    class.resize(bytes.len().div_ceil(64), 0);
    let (chunks, rest) = bytes.as_chunks::<64>();
    for (word, chunk) in class.iter_mut().zip(chunks) {
        *word = test(u8x64::load_array_ref(simd, chunk)).to_bitmask();
    }
    if !rest.is_empty() {
        let mut padded = [0; 64];
        padded[..rest.len()].copy_from_slice(rest);
        class[chunks.len()] = test(u8x64::load_array(simd, padded)).to_bitmask();
    }
}

#[inline(always)]
pub fn equal_to<S: Simd>(simd: S, bytes: &[u8], class: &mut Vec<u64>, byte: u8) {
    classify(
        simd,
        bytes,
        class,
        #[inline(always)]
        |bytes| bytes.simd_eq(byte),
    );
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

/// Moves each marker that stands on `class` on by one byte.
#[inline(always)]
pub fn step(markers: &mut [u64], class: &[u64]) {
    let mut before = 0;
    for (word, class) in markers.iter_mut().zip(class) {
        let moving = *word & class;
        *word = *word ^ moving | advanced(moving, before);
        before = moving;
    }
}

/// Moves each marker to the first byte that is not in `class`, by letting an addition carry it.
///
/// A carry crosses one word boundary at most, so no word of `class` may be all ones.
#[inline(always)]
pub fn run(markers: &mut [u64], class: &[u64]) {
    let mut carry = 0;
    for (word, &class) in markers.iter_mut().zip(class) {
        let sum = word.wrapping_add(class);
        *word = sum.wrapping_add(carry) & !class;
        carry = (class & !sum) >> 63;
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

/// The position of each set bit, in a list that only ever grows.
#[derive(Default)]
pub struct Positions {
    list: Vec<u32>,
    len: usize,
}

impl Positions {
    #[inline(always)]
    pub fn find(&mut self, bits: &[u64]) {
        self.reset(bits);
        self.append(bits, 0);
    }

    /// As `find`, but faster where most words are empty.
    #[inline(always)]
    pub fn find_sparse(&mut self, bits: &[u64]) {
        self.reset(bits);
        let (chunks, rest) = bits.as_chunks::<16>();
        for (index, chunk) in chunks.iter().enumerate() {
            if chunk.iter().fold(0, |any, word| any | word) != 0 {
                self.append(chunk, index * 16);
            }
        }
        self.append(rest, chunks.len() * 16);
    }

    #[inline(always)]
    fn reset(&mut self, bits: &[u64]) {
        self.len = 0;
        if self.list.len() < bits.len() * 64 + 64 {
            self.list.resize(bits.len() * 64 + 64, 0);
        }
    }

    #[inline(always)]
    fn append(&mut self, bits: &[u64], first_index: usize) {
        let mut len = self.len;
        for (index, &word) in (first_index..).zip(bits) {
            let (base, count, mut word) = (index as u32 * 64, word.count_ones() as usize, word);
            let slots: &mut [u32; 64] = self.list[len..].first_chunk_mut().expect("the list has room");
            // Writing past the count is cheaper than a mispredicted branch.
            let mut fill = |slots: &mut [u32]| {
                for slot in slots {
                    *slot = base + word.trailing_zeros();
                    word &= word.wrapping_sub(1);
                }
            };
            fill(&mut slots[..2]);
            if count > 2 {
                fill(&mut slots[2..8]);
                for more in slots[8..count.next_multiple_of(4).max(8)].as_chunks_mut::<4>().0 {
                    fill(more);
                }
            }
            len += count;
        }
        self.len = len;
    }

    #[inline(always)]
    pub fn list(&self) -> &[u32] {
        &self.list[..self.len]
    }
}
