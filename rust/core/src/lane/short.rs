//! Reading many short cells at once, in loops without branches that the compiler turns into vectors.
//!
//! Like the lane, this only accepts: a cell that it is unsure of is left to the scalar reader.

use crate::hash::{ODD, mix};

pub const CELLS: usize = 32;
/// The NaN that stands for a missing number. No other number, and in practice no hash, has these bits.
pub const UNSURE: u64 = f64::NAN.to_bits();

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

/// The bits of what `number::parse` gives for digits with at most a minus sign and a decimal mark.
#[inline(always)]
pub fn numbers(data: &[u8], spans: &Spans, decimal: u8) -> [u64; CELLS] {
    match spans[1].iter().fold(0, |most, &len| len.max(most)) {
        0..=8 => numbers_of::<1>(data, spans, decimal),
        9..=16 => numbers_of::<2>(data, spans, decimal),
        _ => numbers_of::<3>(data, spans, decimal),
    }
}

#[inline(always)]
fn numbers_of<const WORDS: usize>(data: &[u8], [starts, lens]: &Spans, decimal: u8) -> [u64; CELLS] {
    // The words that end with each cell, the last one first. Zero bytes are no number.
    let (mut words, mut firsts) = ([[0u64; CELLS]; WORDS], [0u32; CELLS]);
    for at in 0..CELLS {
        let end = starts[at] as usize + lens[at] as usize;
        if let Some(bytes) = data.get(end.wrapping_sub(8 * WORDS)..end) {
            for (word, bytes) in words.iter_mut().zip(bytes.as_chunks().0.iter().rev()) {
                word[at] = u64::from_le_bytes(*bytes);
            }
            firsts[at] = data[starts[at] as usize].into();
        }
    }
    let mut found = [0; CELLS];
    for at in 0..CELLS {
        let sign = u64::from(firsts[at] == b'-'.into());
        let len = i64::from(lens[at]) - sign as i64;
        let digits: [u64; WORDS] = std::array::from_fn(
            #[inline(always)]
            |word| (words[word][at] ^ (0x30 * ONES)) & !low_bytes(8 * (word as i64 + 1) - len),
        );
        let (mut value, mut odd, mut passed, mut before_mark) = (0u64, 0, 0u64, 0);
        for word in 0..WORDS {
            let (own, earlier) = (digits[word], if word + 1 < WORDS { digits[word + 1] } else { 0 });
            let mark = equal(own, decimal ^ 0x30);
            let others = (((own & !TOPS) + 0x76 * ONES) | own) & TOPS;
            odd |= (others ^ mark) | (mark & (mark.wrapping_sub(1) | passed));
            // The bytes up to the mark move along by one, to close its gap.
            let moved = if mark == 0 { passed } else { (mark << 1).wrapping_sub(1) };
            passed = if moved == 0 { 0 } else { u64::MAX };
            before_mark += u64::from(moved.count_ones());
            let closed = own & !moved | (own << 8 | earlier >> 56) & moved;
            let pairs = (closed.wrapping_mul(10 << 8 | 1) >> 8) & 0x00FF_00FF_00FF_00FF;
            let fours = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_FFFF_0000_FFFF;
            let eight = (fours & 0xFFFF) * 10_000 + (fours >> 32);
            value = value.wrapping_add(eight.wrapping_mul([1, 100_000_000, 10u64.pow(16)][word]));
        }
        // Digits that fit a float exactly, divided by a power of ten that does too, round correctly.
        let places = (8 * WORDS as u64 - before_mark / 8) & passed;
        let number = value as i64 as f64 / TENS[places as usize % 32];
        let sure = (odd == 0) & (len > (passed & 1) as i64) & (len <= 19) & (value <= 1 << 53);
        found[at] = if sure { number.to_bits() | sign << 63 } else { UNSURE };
    }
    found
}
