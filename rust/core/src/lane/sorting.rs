//! Sorting the bytes of a window into classes.
//!
//! Turning a vector compare into bits is the costly step, so the six classes that every file needs
//! are packed into four bit streams in one pass. Rarer classes are worked out only on demand.

use fearless_simd::prelude::*;
use fearless_simd::{i8x64, mask8x64, u8x64};

/// The length of every stream of a window: whole vectors, so that no loop has a ragged end.
#[inline(always)]
fn stream_len(bytes: &[u8]) -> usize {
    bytes.len().div_ceil(64).next_multiple_of(8)
}

/// Calls `each` with the index and the bytes of every word. Bytes past the end count as zeros.
#[inline(always)]
fn words<S: Simd>(simd: S, bytes: &[u8], mut each: impl FnMut(usize, i8x64<S>)) {
    let (chunks, mut rest) = bytes.as_chunks::<64>();
    for (index, chunk) in chunks.iter().enumerate() {
        each(index, u8x64::load_array_ref(simd, chunk).bitcast());
    }
    for index in chunks.len()..stream_len(bytes) {
        let mut padded = [0; 64];
        padded[..rest.len()].copy_from_slice(std::mem::take(&mut rest));
        each(index, u8x64::load_array(simd, padded).bitcast());
    }
}

/// Sets `class` to the bytes that pass `test`. As signed bytes, those past ASCII are negative.
#[inline(always)]
pub fn classify<S: Simd>(
    simd: S,
    bytes: &[u8],
    class: &mut Vec<u64>,
    test: impl Fn(i8x64<S>) -> mask8x64<S>,
) {
    class.resize(stream_len(bytes), 0);
    let class = class.as_mut_slice();
    words(
        simd,
        bytes,
        #[inline(always)]
        |index, bytes| class[index] = test(bytes).to_bitmask(),
    );
}

/// Sets `class` to the bytes that equal `byte` once the bits of `ignored` are set.
#[inline(always)]
pub fn equal_to<S: Simd>(simd: S, bytes: &[u8], class: &mut Vec<u64>, byte: u8, ignored: u8) {
    classify(
        simd,
        bytes,
        class,
        #[inline(always)]
        |bytes| (bytes | ignored as i8).simd_eq(byte as i8),
    );
}

#[derive(Default)]
pub struct Sorted {
    /// Delimiters and line feeds.
    pub separators: Vec<u64>,
    /// Delimiters, and ASCII bytes above the space. So the other separators are line feeds.
    pub solid: Vec<u64>,
    pub digits: Vec<u64>,
    /// Zeros and decimal marks.
    pub round: Vec<u64>,
    pub has_quotes: bool,
    pub has_returns: bool,
    pub is_ascii: bool,
}

impl Sorted {
    #[inline(always)]
    pub fn sort<S: Simd>(&mut self, simd: S, window: &[u8], delimiter: u8, decimal: u8) {
        let len = stream_len(window);
        let [separators, solid, digits, round] =
            [&mut self.separators, &mut self.solid, &mut self.digits, &mut self.round].map(|stream| {
                stream.resize(len, 0);
                &mut stream[..len]
            });
        // Least values seen: a byte past ASCII is negative, and one that equals its XOR is zero.
        let (mut least, mut nearest) = (i8x64::splat(simd, 0), [u8x64::splat(simd, 1); 2]);
        words(
            simd,
            window,
            #[inline(always)]
            |index, bytes| {
                let is = |byte: u8| bytes.simd_eq(byte as i8);
                let delimiters = is(delimiter);
                separators[index] = (delimiters | is(b'\n')).to_bitmask();
                solid[index] = (delimiters | bytes.simd_gt(b' ' as i8)).to_bitmask();
                digits[index] = (bytes + (i8::MAX - b'9' as i8)).simd_gt(i8::MAX - 10).to_bitmask();
                round[index] = (is(b'0') | is(decimal)).to_bitmask();
                least = least.min(bytes);
                let bytes: u8x64<S> = bytes.bitcast();
                nearest = [nearest[0].min(bytes ^ b'"'), nearest[1].min(bytes ^ b'\r')];
            },
        );
        self.is_ascii = !least.simd_lt(0).any_true();
        self.has_quotes = nearest[0].simd_eq(0).any_true();
        self.has_returns = nearest[1].simd_eq(0).any_true();
    }
}
