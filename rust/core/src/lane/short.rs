//! Reading many short cells at once, in loops without branches that the compiler turns into vectors.
//!
//! Like the lane, this only accepts: a cell that it is unsure of is left to the scalar reader.

use std::hint::select_unpredictable;

use fearless_simd::prelude::*;
use fearless_simd::{u8x32, u16x16, u32x8, u64x4};

use crate::hash::{ODD, mix};
use crate::keys::STOP;

pub const CELLS: usize = 32;
/// Texts are copied so many bytes at a time: a fixed size is much faster than a call to `memcpy`.
pub const STRIDE: usize = 32;
/// The NaN that stands for a missing number. No other number, and in practice no hash, has these bits.
pub const UNSURE: u64 = f64::NAN.to_bits();

/// A float holds each power of ten exactly up to the 22nd.
const LONGEST_NUMBER: usize = 23;
const ONES: u64 = 0x0101_0101_0101_0101;
const TOPS: u64 = 0x80 * ONES;
const TENS: [f64; 32] = {
    let (mut tens, mut power) = ([1.0; 32], 1);
    while power < 32 {
        tens[power] = tens[power - 1] * 10.0;
        power += 1;
    }
    tens
};

/// The start and length of each cell in some bytes. A length of 0 marks a place that is not in use.
pub type Spans = [[u32; CELLS]; 2];

/// The top bit of each byte of `word` that equals `byte`.
#[inline(always)]
fn equal(word: u64, byte: u8) -> u64 {
    let apart = word ^ (u64::from(byte) * ONES);
    !(((apart & !TOPS) + !TOPS) | apart) & TOPS
}

/// The lowest `count` bytes, where `count` may be below 0 or above 8.
#[inline(always)]
fn low_bytes(count: i64) -> u64 {
    !u64::MAX.unbounded_shl(8 * count.clamp(0, 8) as u32)
}

/// What `hash::hash` gives for cells of up to 16 bytes that have no quote and no padding.
#[inline(always)]
pub fn hashes(data: &[u8], [starts, lens]: &Spans) -> [u64; CELLS] {
    let (mut words, mut edges) = ([[0u64; CELLS]; 2], [0u32; CELLS]);
    for at in 0..CELLS {
        if let Some(bytes) = data.get(starts[at] as usize..).and_then(<[u8]>::first_chunk::<16>) {
            let both = u128::from_le_bytes(*bytes);
            (words[0][at], words[1][at]) = (both as u64, (both >> 64) as u64);
            edges[at] = bytes[0].min(bytes[lens[at].wrapping_sub(1) as usize % 16]).into();
        }
    }
    let mut found = [0; CELLS];
    for at in 0..CELLS {
        let len = i64::from(lens[at]);
        let (first, second) = (words[0][at] & low_bytes(len), words[1][at] & low_bytes(len - 8));
        let state = mix(mix(first.wrapping_add((len as u64).wrapping_mul(ODD))) ^ second);
        let quotes = equal(first, b'"') | equal(second, b'"');
        let sure = (1..=16).contains(&len) & (edges[at] > b' '.into()) & (quotes == 0);
        found[at] = if sure { (state ^ state >> 32).max(1) } else { UNSURE };
    }
    found
}

/// Copies the cells to `room`, each followed by `STOP`, unless one is long, quoted or padded. Returns the length.
#[inline(always)]
pub fn texts(data: &[u8], starts: &[u32], lens: &[u32], room: &mut [u8]) -> Option<usize> {
    let mut at = 0;
    for (&start, &len) in starts.iter().zip(lens) {
        let (bytes, len) = (data.get(start as usize..start as usize + STRIDE)?, len as usize);
        if len >= STRIDE || (len > 0) & (bytes[0].min(bytes[len.wrapping_sub(1) % STRIDE]) <= b'"') {
            return None;
        }
        let slot = &mut room[at..at + STRIDE];
        slot.copy_from_slice(bytes);
        slot[len] = STOP;
        at += len + 1;
    }
    Some(at)
}

/// Ones in the last `count` places.
#[inline(always)]
fn last<S: Simd>(simd: S, count: usize) -> u8x32<S> {
    const RAMP: [[u8; 32]; 2] = [[0; 32], [u8::MAX; 32]];
    u8x32::from_slice(simd, &RAMP.as_flattened()[count % 32..][..32])
}

/// The bits of what `number::parse` gives for digits with at most a minus sign and a decimal mark.
#[inline(always)]
pub fn numbers<S: Simd>(simd: S, data: &[u8], [starts, lens]: &Spans, decimal: u8) -> [u64; CELLS] {
    // For each cell: four numbers of eight digits, and what they are to be divided by.
    let (mut eights, mut scales) = ([[0u64; 4]; CELLS], [f64::NAN; CELLS]);
    let weights = u32x8::load_array(simd, [10_000, 1, 10_000, 1, 10_000, 1, 10_000, 1]);
    for at in 0..CELLS {
        let (end, len) = (starts[at] as usize + lens[at] as usize, lens[at] as usize);
        let (Some(bytes), 1..=LONGEST_NUMBER) = (data.get(end.wrapping_sub(33)..end), len) else { continue };
        let sign = usize::from(bytes[33 - len] == b'-');
        let (own, earlier) = (u8x32::from_slice(simd, &bytes[1..]), u8x32::from_slice(simd, &bytes[..32]));
        let after_mark = (own.simd_eq(decimal).to_bitmask() as u32 | 1).leading_zeros() as usize;
        let has_mark = usize::from(after_mark < len - sign);
        // The bytes before the mark move along by one, to close its gap.
        let stay = last(simd, after_mark);
        let digits = ((own & stay | earlier & !stay) - b'0') & last(simd, len - sign - has_mark);
        let sure = (len > sign + has_mark) & digits.min(9).simd_eq(digits).all_true();
        let pairs = (digits.bitcast::<u16x16<S>>() * (10 << 8 | 1)) >> 8;
        let fours = (pairs.bitcast::<u32x8<S>>() * (100 << 16 | 1)) >> 16;
        let halves = (fours * weights).bitcast::<u64x4<S>>();
        ((halves + (halves << 32)) >> 32).store_array(&mut eights[at]);
        let scale = TENS[after_mark * has_mark % 32].to_bits() | (sign as u64) << 63;
        scales[at] = f64::from_bits(select_unpredictable(sure, scale, UNSURE));
    }
    let mut found = [0; CELLS];
    for at in 0..CELLS {
        let [_, high, middle, low] = eights[at].map(|eight| f64::from(eight as i32));
        // Digits that fit a float exactly, divided by a power of ten that does too, round correctly.
        let value = (high * 1e8 + middle) * 1e8 + low;
        let number = value / scales[at];
        found[at] = if (value < (1u64 << 53) as f64) & !number.is_nan() { number.to_bits() } else { UNSURE };
    }
    found
}
